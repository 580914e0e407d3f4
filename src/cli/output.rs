//! Where text goes: results to standard output, and progress, notes and errors to standard error.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use massive_memory::Progress;
use serde::Serialize;

/// Work that is done sooner than this shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(300);

/// Why a command ended early.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Agent(#[from] massive_memory::Error),
    #[error("{0}")]
    Other(String),
    #[error("{0}")]
    Usage(&'static str),
    #[error("interrupted")]
    Interrupted,
    /// Whoever read the output has had enough.
    #[error("the output was closed")]
    Closed,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        if error.kind() == ErrorKind::BrokenPipe {
            Failure::Closed
        } else {
            Failure::Other(format!("the output cannot be written: {error}"))
        }
    }
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Clone)]
pub struct Output {
    pub json: bool,
    bar: ProgressBar,
}

impl Output {
    pub fn new(json: bool) -> Output {
        Output { json, bar: ProgressBar::hidden() }
    }

    /// Follows an agent's progress on the bar.
    pub fn watcher(&self) -> impl Fn(Progress) + Send + Sync + 'static {
        let bar = self.bar.clone();
        move |Progress { stage, done, total }| {
            if bar.message() != stage {
                let template = if total == 0 {
                    "{spinner} {msg}"
                } else {
                    "{spinner} {msg} {wide_bar} {human_pos}/{human_len}, {eta} left"
                };
                bar.set_style(
                    ProgressStyle::with_template(template).expect("the template is sound"),
                );
                bar.set_message(stage);
                bar.set_length(total as u64);
            }
            bar.set_position(done as u64);
        }
    }

    /// Waits for some work, with the bar showing if it takes long and standard error is a terminal.
    pub async fn during<T>(&self, stage: &'static str, work: impl Future<Output = T>) -> T {
        let start = Instant::now();
        self.bar.reset();
        self.watcher()(Progress { stage, done: 0, total: 0 });
        let mut work = std::pin::pin!(work);
        let done = loop {
            match tokio::time::timeout(PATIENCE / 3, &mut work).await {
                Ok(done) => break done,
                Err(_) if self.bar.is_hidden() && start.elapsed() >= PATIENCE => {
                    self.bar.set_draw_target(ProgressDrawTarget::stderr())
                }
                Err(_) => self.bar.tick(),
            }
        };
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
        done
    }

    /// Prints results: each as a line of JSON, or as `human` words it.
    pub fn each<T: Serialize>(
        &self,
        results: impl IntoIterator<Item = T>,
        mut human: impl FnMut(&T) -> String,
    ) -> Result {
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        for result in results {
            if self.json {
                serde_json::to_writer(&mut out, &result).map_err(io::Error::from)?;
            } else {
                out.write_all(harmless(&human(&result)).as_bytes())?;
            }
            out.write_all(b"\n")?;
        }
        Ok(out.flush()?)
    }

    pub fn one<T: Serialize>(&self, result: T, human: impl FnMut(&T) -> String) -> Result {
        self.each([result], human)
    }

    pub fn notes(&self, label: &str, notes: impl IntoIterator<Item = impl Display>) {
        for note in notes {
            // With standard error gone there is nowhere left to complain.
            drop(writeln!(io::stderr(), "{label}: {}", harmless(&note.to_string())));
        }
    }

    /// Puts a question to whoever is at the terminal, and gives their line unless input has ended.
    pub fn prompt(&self, question: &str) -> Option<String> {
        self.bar.suspend(|| {
            write!(io::stderr(), "{}", harmless(question)).ok()?;
            io::stdin().lines().next()?.ok()
        })
    }

    pub fn fail(&self, failure: &Failure) {
        self.bar.finish_and_clear();
        self.notes("error", Some(failure).filter(|failure| !matches!(failure, Failure::Closed)));
    }
}

/// Users' text must not drive the terminal.
fn harmless(text: &str) -> Cow<'_, str> {
    let harmful = |c: char| c.is_control() && !"\n\t".contains(c);
    if !text.contains(harmful) {
        return text.into();
    }
    text.replace("\r\n", "\n")
        .chars()
        .map(|c| if harmful(c) { c.escape_default().to_string() } else { c.into() })
        .collect::<String>()
        .into()
}
