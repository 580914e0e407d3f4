//! A tool that is reached by posting JSON.

use std::sync::OnceLock;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::{CONTENT_TYPE, HeaderMap, RETRY_AFTER};
use reqwest::{Client, StatusCode, Url};

use super::{Reply, Request, Tool, Transport, TryAgain, read_json, too_long};
use crate::agent::{Error, Limits, Result};
use crate::reflect::Failure;

/// Where a tool is. A redirect is not followed, so neither the input nor the key goes anywhere else.
#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    /// It starts with `http://` or `https://`.
    pub url: String,
    /// The environment variable that holds its key, which is sent as a bearer token.
    pub key_env: Option<String>,
    /// Send the key over plain HTTP, even to another machine.
    pub insecure: bool,
}

pub struct Connection {
    pub url: Url,
    pub key_env: Option<String>,
    /// It is made at the first call, since reading the system's certificates takes a while.
    client: OnceLock<std::result::Result<Client, String>>,
}

impl Endpoint {
    /// One with no key.
    pub fn new(url: &str) -> Endpoint {
        Endpoint { url: url.into(), ..Endpoint::default() }
    }

    pub(super) fn connection(self) -> Result<Connection> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::Input("a tool's URL is written as https://host/path".into()))?;
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let refusal = match &self.key_env {
            _ if url.password().is_some() => {
                "a tool's URL cannot hold a password; `key_env` names a variable that has its key"
            }
            Some(name) if !is_name(name) => {
                "`key_env` is the name of an environment variable, and not the key itself"
            }
            Some(_) if url.scheme() == "http" && !is_local(&url) && !self.insecure => {
                "the key would cross the network unencrypted; use https, or set `insecure = true`"
            }
            _ => return Ok(Connection { url, key_env: self.key_env, client: OnceLock::new() }),
        };
        Err(Error::Input(refusal.into()))
    }
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: std::net::IpAddr| address.is_loopback())
}

impl Tool {
    /// An endpoint that is posted the input as JSON, and replies with JSON: `null`, or status 204, if it
    /// does not suit the input. By default 4 calls run at once, with 2 retries each.
    ///
    /// # Errors
    /// The URL is not one, or the key would be exposed.
    pub fn http(endpoint: Endpoint) -> Result<Tool> {
        Ok(Tool::remote(endpoint.connection()?))
    }

    pub(super) fn remote(transport: impl Transport) -> Tool {
        Tool::new(transport).concurrency(4).retries(2)
    }
}

#[async_trait]
impl Transport for Connection {
    async fn send(&self, request: &Request) -> Reply {
        let body = self.post(serde_json::to_vec(&request.input)?, request.limits).await?;
        body.map_or(Ok(None), |body| read_json(&body, request.limits))
    }

    fn key_variable(&self) -> Option<&str> {
        self.key_env.as_deref()
    }
}

impl Connection {
    fn client(&self) -> std::result::Result<&Client, Failure> {
        let build = || {
            let mut builder = Client::builder().redirect(reqwest::redirect::Policy::none());
            if is_local(&self.url) {
                builder = builder.no_proxy();
            }
            if self.url.scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
            builder
                .user_agent(concat!("mma/", env!("CARGO_PKG_VERSION")))
                .build()
                .map_err(|error| root_cause(&error))
        };
        Ok(self.client.get_or_init(build).as_ref().map_err(String::as_str)?)
    }

    /// The body of a reply that is a success, unless it says that it has none.
    pub async fn post(
        &self,
        body: Vec<u8>,
        limits: Limits,
    ) -> std::result::Result<Option<Vec<u8>>, Failure> {
        let mut request = self
            .client()?
            .post(self.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .body(body);
        if let Some(name) = &self.key_env {
            let key = std::env::var(name).ok().filter(|key| !key.trim().is_empty());
            request = request
                .bearer_auth(key.ok_or("the variable that `key_env` names is not set")?.trim());
        }
        let lost = |error: reqwest::Error| TryAgain {
            cause: format!("its connection failed: {}", root_cause(&error.without_url())),
            after: None,
        };
        let (mut response, mut body) = (request.send().await.map_err(lost)?, Vec::new());
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            body.extend_from_slice(&chunk);
            if body.len() > limits.problem_bytes {
                return Err(too_long(limits));
            }
        }
        let status = response.status();
        if status.is_success() {
            return Ok((status != StatusCode::NO_CONTENT).then_some(body));
        }
        // A refusal of the key tends to quote part of it.
        let said = complaint(&body).filter(|_| !matches!(status.as_u16(), 401 | 403));
        let cause = format!(
            "it replied with status {status}{}",
            said.map(|said| format!(": {said}")).unwrap_or_default()
        );
        Err(match status.as_u16() {
            408 | 429 | 500 | 502..=504 | 529 => {
                TryAgain { cause, after: retry_after(response.headers()) }.into()
            }
            _ => cause.into(),
        })
    }
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// The message of an error in JSON.
fn complaint(body: &[u8]) -> Option<String> {
    let body: serde_json::Value = serde_json::from_slice(body).ok()?;
    Some(body["error"]["message"].as_str().or(body["error"].as_str())?.into())
}

/// It is a number of seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || {
        Some(
            jiff::Timestamp::now()
                .duration_until(jiff::fmt::rfc2822::parse(text).ok()?.timestamp())
                .as_secs_f64(),
        )
    };
    let seconds: f64 = text.parse().ok().or_else(until)?;
    Some(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX))
}
