//! The prompt. A line is one of the commands, without `mma`, or else a goal.

use std::io::IsTerminal;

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
    let mut failed = 0;
    loop {
        let line = match editor.readline("mma> ") {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            line => line.map_err(unreadable)?,
        };
        editor.add_history_entry(&line).map_err(unreadable)?;
        let done = match line.trim() {
            "" => continue,
            "quit" | "exit" | "halt." => break,
            line => tokio::select! {
                done = perform(session, line) => done,
                Ok(()) = tokio::signal::ctrl_c() => Err(Failure::Interrupted),
            },
        };
        session.accepted.set(false);
        if session.agent.memory().is_closed() {
            return done;
        }
        match done {
            Err(Failure::Closed) => return done,
            Err(failure) => {
                session.output.fail(&failure);
                failed += 1;
            }
            Ok(()) => {}
        }
    }
    // A script must be able to tell that part of it failed.
    if failed > 0 && !std::io::stdin().is_terminal() {
        return Err(Failure::Other(format!("{failed} of the lines failed")));
    }
    Ok(())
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
        words(line).unwrap_or_else(|| line.split_whitespace().map(String::from).collect()),
    ) {
        Ok(Line { command }) => session.perform(command).await,
        Err(usage) if usage.use_stderr() => {
            Err(Failure::Other(usage.to_string().trim_start_matches("error: ").trim_end().into()))
        }
        Err(help) => Ok(help.print()?),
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
