//! Tools: programs, endpoints, chat models and closures that a host binds, and theories name.

mod calls;
#[cfg(feature = "http")]
mod chat;
mod command;
#[cfg(feature = "http")]
mod http;

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::{Agent, Limits, Result};
use crate::reflect::Failure;
use crate::term::Term;
pub(super) use calls::Replies;
#[cfg(feature = "http")]
pub use chat::Chat;
#[cfg(feature = "http")]
pub use http::Endpoint;

/// The wait before a first retry, which doubles for each further one.
const BACKOFF: Duration = Duration::from_millis(250);

/// A tool's output, or nothing if it does not suit the input.
type Reply = std::result::Result<Option<Term>, Failure>;

/// Something outside the solver that a clause calls as `tool(Name, Input, Output)`.
///
/// Each reply is recorded with its episode. An error, a panic or a timeout is recorded too, and that
/// call fails. Clones share their processes, connections and limit of concurrency, so one tool can
/// serve many agents.
///
/// ```
/// use massive_memory::{Term, Tool};
///
/// let length = Tool::function(async |input: Term| Ok(input.as_str().map(|text| Term::Int(text.len() as i64))));
/// let ocr = Tool::command("python3 ocr.py")?.cost(20.0).concurrency(2);
/// # Ok::<(), massive_memory::Error>(())
/// ```
#[derive(Clone)]
pub struct Tool {
    transport: Arc<dyn Transport>,
    timeout: Duration,
    retries: u32,
    cost: f32,
    concurrency: usize,
    permits: Arc<Semaphore>,
    /// When it has asked to be left alone until.
    resting: Arc<Mutex<Instant>>,
}

/// The error of a tool that may work if it is tried again.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct TryAgain {
    /// What happened.
    pub cause: String,
    /// How long every call of the tool is to wait, if it has said so.
    pub after: Option<Duration>,
}

/// What a tool is sent.
#[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only a chat model reads all of it"))]
struct Request {
    input: Term,
    /// The problems and answers of the nearest precedents, nearest first.
    examples: Vec<(Term, Term)>,
    /// The task's answers are quantities.
    is_quantity: bool,
    limits: Limits,
}

#[async_trait]
trait Transport: Send + Sync + 'static {
    async fn send(&self, request: &Request) -> Reply;

    /// How many precedents it is to be shown.
    fn examples(&self) -> usize {
        0
    }

    /// The environment variable that holds its key.
    fn key_variable(&self) -> Option<&str> {
        None
    }

    async fn close(&self) {}
}

struct Function<F>(F);

#[async_trait]
impl<F, R> Transport for Function<F>
where
    F: Fn(Term) -> R + Send + Sync + 'static,
    R: Future<Output = Reply> + Send,
{
    async fn send(&self, request: &Request) -> Reply {
        self.0(request.input.clone()).await
    }
}

impl Tool {
    fn new(transport: impl Transport) -> Tool {
        Tool {
            transport: Arc::new(transport),
            timeout: Duration::from_secs(60),
            retries: 0,
            cost: 1.0,
            concurrency: 1,
            permits: Semaphore::new(1).into(),
            resting: Mutex::new(Instant::now()).into(),
        }
    }

    /// A closure, which gives nothing if it does not suit the input. It should wait rather than
    /// block, and can ask for a retry with [`TryAgain`]. By default 64 calls run at once.
    pub fn function<F, R>(function: F) -> Tool
    where
        F: Fn(Term) -> R + Send + Sync + 'static,
        R: Future<Output = std::result::Result<Option<Term>, Failure>> + Send,
    {
        Tool::new(Function(function)).concurrency(64)
    }

    /// A program that reads a line of JSON for each call and writes one back, which is `null` if it
    /// does not suit the input. The line is split into words, and no shell is involved. It is started
    /// at its first call, and again after a fault.
    ///
    /// # Errors
    /// The line is empty, or has a quote that is not closed.
    pub fn command(line: &str) -> Result<Tool> {
        Tool::command_in(line, ".")
    }

    /// The same, to be started in this folder.
    ///
    /// # Errors
    /// As for [`Tool::command`].
    pub fn command_in(line: &str, folder: impl AsRef<Path>) -> Result<Tool> {
        Ok(Tool::new(command::Program::new(line, folder.as_ref())?))
    }

    /// How long one try may take, and the longest wait before another. It is a minute by default.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Tool {
        Tool { timeout: timeout.min(Duration::from_secs(u32::MAX.into())), ..self }
    }

    /// How many calls may be under way at once. A command gets a process for each, and has 1 by default.
    #[must_use]
    pub fn concurrency(self, calls: usize) -> Tool {
        let concurrency = calls.clamp(1, Semaphore::MAX_PERMITS);
        Tool { concurrency, permits: Semaphore::new(concurrency).into(), ..self }
    }

    /// What one try costs, in any unit that all the tools share. It is 1 by default.
    #[must_use]
    pub fn cost(self, cost: f32) -> Tool {
        Tool { cost: if cost.is_nan() { self.cost } else { cost.clamp(0.0, 1e20) }, ..self }
    }

    /// How many more tries follow a failure that may pass: a crash, a lost connection, an overloaded
    /// server, or [`TryAgain`]. A timeout is not tried again, since the work may have been done.
    #[must_use]
    pub fn retries(self, retries: u32) -> Tool {
        Tool { retries, ..self }
    }

    /// Its reply, and how many tries it took.
    async fn call(&self, request: &Request) -> (Reply, u32) {
        let _permit = self.permits.acquire().await.expect("it is never closed");
        let resting = || self.resting.lock().expect("nothing panics under this lock");
        let (mut tries, mut last, mut backoff) = (0, None, Duration::ZERO);
        loop {
            let wait = resting().saturating_duration_since(Instant::now());
            if wait > self.timeout {
                let cause = last.map(|cause| format!("{cause}, and ")).unwrap_or_default();
                return (
                    Err(format!(
                        "{cause}it asked for a longer wait than its timeout of {:?}",
                        self.timeout
                    )
                    .into()),
                    tries,
                );
            }
            if !wait.max(backoff).is_zero() {
                tokio::time::sleep(wait.max(std::mem::take(&mut backoff))).await;
                continue;
            }
            tries += 1;
            let reply = tokio::time::timeout(self.timeout, self.transport.send(request)).await;
            let reply = reply.unwrap_or_else(|_| {
                Err(format!("it did not reply within {:?}", self.timeout).into())
            });
            let Some(TryAgain { cause, after }) =
                reply.as_ref().err().and_then(|error| error.downcast_ref())
            else {
                return (reply, tries);
            };
            if let Some(after) = after {
                let mut resting = resting();
                *resting = resting.max(Instant::now() + Duration::from_hours(24).min(*after));
            }
            let factor = 2_f64.powi(tries.min(20) as i32 - 1) * (1.0 + fastrand::f64() / 2.0);
            backoff = BACKOFF.mul_f64(factor).min(self.timeout);
            if tries > self.retries {
                return (reply, tries);
            }
            last = Some(cause.clone());
        }
    }
}

impl std::fmt::Debug for Tool {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Tool { timeout, retries, cost, concurrency, .. } = self;
        let mut all = f.debug_struct("Tool");
        all.field("timeout", timeout)
            .field("retries", retries)
            .field("cost", cost)
            .field("concurrency", concurrency)
            .finish_non_exhaustive()
    }
}

impl Agent {
    /// The same agent, with a tool that its theories can call as `tool(Name, Input, Output)`, or name as
    /// a task's `teacher(Name)`. Only [`Agent::ask`], [`Agent::ask_all`] and [`Agent::run`] call tools.
    #[must_use]
    pub fn with_tool(mut self, name: &str, tool: Tool) -> Agent {
        Arc::make_mut(&mut self.bound).tools.insert(name.into(), tool.cost);
        Arc::make_mut(&mut self.extensions).tools.insert(name.into(), tool);
        self
    }

    /// Closes the input of each program that its tools have waiting, and gives that a moment to end.
    /// One that is merely dropped is killed.
    pub async fn close_tools(&self) {
        for tool in self.extensions.tools.values() {
            tool.transport.close().await;
        }
    }
}

/// A reply in JSON. What it says is left out of the error, since that is recorded.
fn read_json(bytes: &[u8], limits: Limits) -> Reply {
    let text = str::from_utf8(bytes).map_err(|_| "its reply is not UTF-8")?;
    let reply = Term::from_json(text, limits.nesting)
        .map_err(|error| format!("its reply is not JSON ({error})"))?;
    Ok(Some(reply))
}

fn too_long(limits: Limits) -> Failure {
    format!("its reply is longer than the limit of {} bytes", limits.problem_bytes).into()
}
