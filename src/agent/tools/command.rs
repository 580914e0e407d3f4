//! A tool that is a program, which reads a line of JSON for each call and writes one back.
//!
//! A process only serves another call if it has written no more than one line for each so far. Lines have
//! no ids, so one that comes before its reply is due cannot be told from that reply.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::{Reply, Request, Transport, TryAgain, read_json, too_long};
use crate::agent::{Error, Result};
use crate::reflect::Failure;

/// How long a process has to end once its input or its output is closed.
const GRACE: Duration = Duration::from_secs(1);

pub struct Program {
    words: Vec<String>,
    folder: PathBuf,
    idle: Mutex<Vec<Process>>,
}

struct Process {
    child: Child,
    #[cfg_attr(not(unix), expect(dead_code, reason = "it names a process group"))]
    id: Option<u32>,
    /// It is taken to close it.
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
}

impl Program {
    pub fn new(line: &str, folder: &Path) -> Result<Program> {
        let words = shlex::split(line).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            Error::Input("a tool's command is empty, or has a quote that is not closed".into())
        })?;
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        Ok(Program { words, folder, idle: Mutex::default() })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Process>> {
        self.idle.lock().expect("nothing panics under this lock")
    }

    fn warn_of_surplus(&self) {
        tracing::warn!(
            "`{}` wrote more lines than it had calls, so one of them may have been taken for a reply; anything else belongs on standard error",
            self.words[0]
        );
    }

    /// A process that waits for a call, if there is any.
    fn take(&self) -> Option<Process> {
        loop {
            let mut process = self.idle().pop()?;
            if process.is_quiet() {
                return Some(process);
            }
            if !process.output.buffer().is_empty() {
                self.warn_of_surplus();
            }
        }
    }

    fn start(&self) -> std::result::Result<Process, Failure> {
        let program = Path::new(&self.words[0]);
        let mut command = Command::new(if program.components().count() > 1 {
            self.folder.join(program)
        } else {
            program.into()
        });
        command
            .args(&self.words[1..])
            .current_dir(&self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        #[cfg(unix)]
        command.process_group(0);
        let mut child = command
            .spawn()
            .map_err(|error| format!("`{}` cannot be started: {error}", self.words[0]))?;
        let output = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Process { input: child.stdin.take(), output, id: child.id(), child })
    }
}

#[async_trait]
impl Transport for Program {
    async fn send(&self, request: &Request) -> Reply {
        let mut line = serde_json::to_vec(&request.input)?;
        line.push(b'\n');
        loop {
            let waiting = self.take();
            let is_new = waiting.is_none();
            let mut process = waiting.map_or_else(|| self.start(), Ok)?;
            let (is_sent, reply) = process.exchange(&line, request.limits.problem_bytes).await?;
            if reply.is_empty() {
                let status = tokio::time::timeout(GRACE, process.child.wait()).await;
                let cause = match status {
                    // It was on its way out after its last reply, and never saw this call.
                    Ok(Ok(_))
                        if !is_new
                            && (!is_sent || process.input.as_ref().is_some_and(is_unread)) =>
                    {
                        continue;
                    }
                    Ok(Ok(status)) => format!("it ended with no reply ({status})"),
                    _ => "it closed its output".into(),
                };
                return Err(TryAgain { cause, after: None }.into());
            }
            if reply.len() > request.limits.problem_bytes {
                return Err(too_long(request.limits));
            }
            let reply = read_json(&reply, request.limits)?;
            if !process.output.buffer().trim_ascii().is_empty() {
                return Err(
                    "it wrote more than one line; anything but its reply belongs on standard error"
                        .into(),
                );
            }
            self.idle().push(process);
            return Ok(reply);
        }
    }

    async fn close(&self) {
        let mut all = std::mem::take(&mut *self.idle());
        all.iter_mut().for_each(|process| process.input = None);
        let end = tokio::time::Instant::now() + GRACE;
        for mut process in all {
            let mut rest = Vec::new();
            drop(
                tokio::time::timeout_at(
                    end,
                    (&mut process.output).take(4096).read_to_end(&mut rest),
                )
                .await,
            );
            if !rest.trim_ascii().is_empty() {
                self.warn_of_surplus();
            }
            drop(tokio::time::timeout_at(end, process.child.wait()).await);
        }
    }
}

impl Process {
    /// Whether it has neither ended nor written anything but blanks since its last reply.
    fn is_quiet(&mut self) -> bool {
        loop {
            let polled = std::pin::pin!(self.output.fill_buf())
                .poll(&mut Context::from_waker(Waker::noop()));
            match polled {
                Poll::Pending => return true,
                Poll::Ready(Ok(blanks @ [_, ..])) if blanks.trim_ascii().is_empty() => {
                    let count = blanks.len();
                    self.output.consume(count)
                }
                Poll::Ready(_) => return false,
            }
        }
    }

    /// Whether it took a line, and its next line up to a byte past `most`. That is empty if its output has ended.
    async fn exchange(&mut self, line: &[u8], most: usize) -> std::io::Result<(bool, Vec<u8>)> {
        let (input, mut reply) = (self.input.as_mut().expect("it is open"), Vec::new());
        // A process that has gone is noticed by reading, which also keeps a full pipe from stopping it.
        let write = async { Ok(input.write_all(line).await.is_ok()) };
        let mut output = (&mut self.output).take(most as u64 + 1);
        let (is_sent, _) = tokio::try_join!(write, output.read_until(b'\n', &mut reply))?;
        Ok((is_sent, reply))
    }
}

/// Whatever it has started goes with it.
#[cfg(unix)]
impl Drop for Process {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        if let Some(leader) = self.id.and_then(|id| Pid::from_raw(id as i32)) {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Whether a pipe still holds something that was written to it.
#[cfg(unix)]
fn is_unread(pipe: &ChildStdin) -> bool {
    rustix::io::ioctl_fionread(pipe).is_ok_and(|bytes| bytes > 0)
}

#[cfg(not(unix))]
fn is_unread(_: &ChildStdin) -> bool {
    false
}
