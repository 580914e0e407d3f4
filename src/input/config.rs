//! `mma.toml`: the tools that a host binds, and how long records are kept.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;
use toml::Spanned;

use super::{Options, read_text};
use crate::{Agent, Error, Result, Retention, Tool};

/// What a configuration file says. Reading one starts nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The tools, by name.
    pub tools: BTreeMap<String, Tool>,
    /// The retention, which is off unless the file has one.
    pub retention: Retention,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    tools: BTreeMap<String, Spanned<Binding>>,
    retention: Keeping,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Binding {
    command: Option<String>,
    url: Option<String>,
    key_env: Option<String>,
    insecure: Option<bool>,
    model: Option<String>,
    instructions: Option<String>,
    answers: Option<Vec<serde_json::Value>>,
    schema: Option<serde_json::Value>,
    examples: Option<u16>,
    options: Option<serde_json::Map<String, serde_json::Value>>,
    timeout: Option<Written<Duration>>,
    concurrency: Option<std::num::NonZeroU16>,
    cost: Option<f32>,
    retries: Option<u8>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Keeping {
    age: Option<Written<Duration>>,
    episodes: Option<std::num::NonZeroU64>,
    size: Option<Written<u64>>,
    precedents: bool,
}

/// A quantity that is written with its unit.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value", bound = "Written<T>: TryFrom<toml::Value, Error = String>")]
struct Written<T>(T);

impl TryFrom<toml::Value> for Written<Duration> {
    type Error = String;

    fn try_from(value: toml::Value) -> std::result::Result<Self, String> {
        duration(value.as_str().unwrap_or_default()).map(Written)
    }
}

impl TryFrom<toml::Value> for Written<u64> {
    type Error = String;

    fn try_from(value: toml::Value) -> std::result::Result<Self, String> {
        size(value.as_str().unwrap_or_default()).map(Written)
    }
}

/// Reads a length of time, such as `30s`, `5 minutes` or `90d`.
///
/// # Errors
/// It is not one, is none at all, or has a unit that could be minutes or months.
pub fn duration(text: &str) -> std::result::Result<Duration, String> {
    if text.trim_end().strip_suffix(['m', 'M']).is_some() {
        return Err(format!(
            "`{text}` could be minutes or months; write `min` for minutes, or give days"
        ));
    }
    let span = text.trim().to_lowercase().parse::<jiff::Span>().ok();
    let time =
        span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    time.filter(|time| time.is_positive()).map(|time| time.unsigned_abs()).ok_or_else(|| {
        "a length of time is above zero and has a unit of up to weeks, as in \"500ms\", \"30s\", \"5min\", \"12h\" or \"90d\"".into()
    })
}

/// Reads a size, such as `500 MB` or `2GiB`, in bytes.
///
/// # Errors
/// It is not one, or has no unit.
pub fn size(text: &str) -> std::result::Result<u64, String> {
    let size = text
        .trim()
        .parse::<bytesize::ByteSize>()
        .ok()
        .filter(|size| size.0 > 0 && text.contains(char::is_alphabetic));
    size.map(|size| size.0)
        .ok_or_else(|| "a size is above zero and has a unit, as in \"500 MB\" or \"2 GiB\"".into())
}

impl Config {
    /// Reads a file. Its commands are started in its folder.
    ///
    /// # Errors
    /// The file cannot be read, or has a mistake. The message names the line and does not quote it, since it may hold a key.
    pub fn read(path: impl AsRef<Path>) -> Result<Config> {
        let (name, text) = read_text(&path, &Options::default())?;
        let refuse = |at: usize, why: &dyn std::fmt::Display| {
            Error::Input(format!(
                "{name}, line {}: {why}",
                text.bytes().take(at).filter(|byte| *byte == b'\n').count() + 1
            ))
        };
        let File { tools, retention: Keeping { age, episodes, size, precedents } } =
            toml::from_str(&text).map_err(|error| {
                refuse(error.span().unwrap_or_default().start, &error.message())
            })?;
        let folder = path
            .as_ref()
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty())
            .unwrap_or(Path::new("."));
        let tool = |(name, binding): (String, Spanned<Binding>)| {
            let at = binding.span().start;
            let tool = binding
                .into_inner()
                .tool(folder)
                .map_err(|why| refuse(at, &format!("tool `{name}`: {why}")))?;
            Ok((name, tool))
        };
        Ok(Config {
            tools: tools.into_iter().map(tool).collect::<Result<_>>()?,
            retention: Retention {
                age: age.map(|age| age.0),
                episodes: episodes.map(u64::from),
                size: size.map(|size| size.0),
                precedents,
            },
        })
    }

    /// An agent with these tools and this retention.
    #[must_use]
    pub fn apply(&self, agent: Agent) -> Agent {
        self.tools.iter().fold(agent.with_retention(self.retention), |agent, (name, tool)| {
            agent.with_tool(name, tool.clone())
        })
    }
}

impl Binding {
    fn tool(self, folder: &Path) -> Result<Tool> {
        let refuse = |why: &str| Err(Error::Input(why.into()));
        let is_for_chat = self.instructions.is_some()
            || self.answers.is_some()
            || self.schema.is_some()
            || self.examples.is_some()
            || self.options.is_some();
        let is_for_http = self.key_env.is_some() || self.insecure.is_some() || self.model.is_some();
        let mut tool = match (&self.command, &self.url) {
            _ if is_for_chat && self.model.is_none() => refuse(
                "`instructions`, `answers`, `schema`, `examples` and `options` need a `model`",
            ),
            _ if self.cost.is_some_and(|cost| !(0.0..f32::MAX).contains(&cost)) => {
                refuse("a cost is a number, and not below 0")
            }
            (Some(_), None) if is_for_http => {
                refuse("`model`, `key_env` and `insecure` need a `url`")
            }
            (Some(command), None) => Tool::command_in(command, folder),
            (None, Some(url)) => self.remote(url),
            _ => refuse("it needs either a `command` or a `url`"),
        }?;
        tool = self.timeout.into_iter().fold(tool, |tool, timeout| tool.timeout(timeout.0));
        tool = self
            .concurrency
            .into_iter()
            .fold(tool, |tool, calls| tool.concurrency(calls.get().into()));
        tool = self.retries.into_iter().fold(tool, |tool, retries| tool.retries(retries.into()));
        Ok(self.cost.into_iter().fold(tool, Tool::cost))
    }

    #[cfg(feature = "http")]
    fn remote(&self, url: &str) -> Result<Tool> {
        let endpoint = crate::Endpoint {
            url: url.into(),
            key_env: self.key_env.clone(),
            insecure: self.insecure.unwrap_or_default(),
        };
        let Some(model) = &self.model else { return Tool::http(endpoint) };
        let mut chat = crate::Chat::new(model, self.instructions.as_deref().unwrap_or_default());
        let answer = |answer: &serde_json::Value| {
            crate::Term::from_json(&answer.to_string(), crate::MAX_NESTING).unwrap_or_default()
        };
        chat.answers = self.answers.iter().flatten().map(answer).collect();
        chat.examples = self.examples.map_or(chat.examples, usize::from);
        (chat.schema, chat.options) =
            (self.schema.clone(), self.options.clone().unwrap_or_default());
        Tool::chat(endpoint, chat)
    }

    #[cfg(not(feature = "http"))]
    fn remote(&self, _: &str) -> Result<Tool> {
        Err(Error::Input("a `url` needs a build with the `http` feature".into()))
    }
}
