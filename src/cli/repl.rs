//! The prompt. A line is one of the commands, without `mma`, or else a goal.

use clap::{CommandFactory, Parser};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::args::Command;
use crate::commands::Session;
use crate::output::{Failure, Result};

/// A goal typed at the prompt stops after this many solutions.
const SOLUTIONS: usize = 20;

/// Type a command, such as `ask queue channel=card` or `why last`, or a goal, such as
/// `member(X, [1, 2]).` Leave with `quit` or Ctrl-D.
#[derive(Parser)]
#[command(multicall = true)]
struct Line {
    #[command(subcommand)]
    command: Command,
}

pub async fn run(session: &Session) -> Result {
    let unreadable =
        |error: ReadlineError| Failure::Other(format!("the prompt cannot be read: {error}"));
    let mut editor = DefaultEditor::new().map_err(unreadable)?;
    session
        .output
        .notes("mma", ["type a command or a goal; `help` lists the commands, and `quit` leaves"]);
    loop {
        let line = match editor.readline("mma> ") {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            line => line.map_err(unreadable)?,
        };
        editor.add_history_entry(&line).map_err(unreadable)?;
        let done = match line.trim() {
            "" => continue,
            "quit" | "exit" | "halt." => return Ok(()),
            line => perform(session, line).await,
        };
        match done {
            Err(Failure::Closed) => return done,
            Err(failure) => session.output.fail(&failure),
            Ok(()) => {}
        }
    }
}

async fn perform(session: &Session, line: &str) -> Result {
    let first = line.split_whitespace().next().unwrap_or_default();
    if first != "help" && Line::command().find_subcommand(first).is_none() {
        let more = session.query(line, SOLUTIONS).await? == SOLUTIONS;
        session
            .output
            .notes("note", more.then_some("there may be more; `query 'GOAL'` prints them all"));
        return Ok(());
    }
    match Line::try_parse_from(
        words(line).ok_or_else(|| Failure::Other("a quote is not closed".into()))?,
    ) {
        Ok(Line { command }) => session.perform(command).await,
        Err(usage) => Ok(usage.print()?),
    }
}

/// Splits a line as a shell would, except that a JSON object needs no quotes.
fn words(line: &str) -> Option<Vec<String>> {
    match line
        .find(" {")
        .zip(line.rfind('}'))
        .filter(|(open, close)| open < close && shlex::split(&line[..*open]).is_some())
    {
        Some((open, close)) => Some(
            [
                shlex::split(&line[..open])?,
                vec![line[open + 1..=close].into()],
                shlex::split(&line[close + 1..])?,
            ]
            .concat(),
        ),
        None => shlex::split(line),
    }
}
