//! `mma`, the command line: a thin layer over the library's public API.

#![forbid(unsafe_code)]

mod args;
mod binding;
mod chart;
mod commands;
mod destination;
mod expire;
mod explain;
mod fit;
mod forget;
mod history;
mod keeping;
mod learning;
mod output;
mod plan;
mod repl;
mod replay;
mod report;
mod review;
mod round_trip;
mod signals;
mod status;
mod transfer;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use massive_memory::{Error, Memory};
use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;

use args::{Args, Command};
use commands::Session;
use output::{Failure, Output};

/// Solves make many small, short-lived terms on several threads, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let matches = binding::with_flag(Args::command()).get_matches();
    let Args { global, command } =
        Args::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (level, spans) =
        if global.verbose { (Level::DEBUG, FmtSpan::CLOSE) } else { (Level::WARN, FmtSpan::NONE) };
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_span_events(spans)
        .with_target(false)
        .with_writer(std::io::stderr)
        .init();

    // Threads for the executor cost start-up time, and only pay where lives are led side by side.
    let mut builder = match command {
        Command::Again(_)
        | Command::Learning(learning::Command::Proposals { .. })
        | Command::Repl => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime =
        builder.thread_stack_size(8 << 20).enable_all().build().expect("a runtime can be started");
    let output = Output::new(global.json);
    let done = runtime.block_on(async {
        let config = binding::config(&global, &matches)?;
        let agent = config
            .apply(Memory::new(&global.memory).agent(&global.agent))
            .with_limits(global.limits())
            .with_progress(output.watcher());
        let agent = match global.max_error {
            Some(rate) => agent.with_max_error(rate)?,
            None => agent,
        };
        let (output, accepted, retention) =
            (output.clone(), signals::Accepted::default(), config.retention);
        let watched = std::sync::Arc::new(agent.clone());
        // Without it a signal ends the process at once, which loses nothing that was acknowledged.
        drop(signals::watch(std::sync::Arc::downgrade(&watched), accepted.clone()));
        let session = Session { agent, output, global, accepted, retention };
        let done = match command {
            Command::Repl => repl::run(&session).await,
            Command::Ask { .. } | Command::Run { .. } if !config.tools.is_empty() => {
                tokio::select! {
                    done = session.perform(command) => done,
                    // Tools have process groups of their own, so Ctrl-C does not reach them. Dropping their calls does.
                    Ok(()) = tokio::signal::ctrl_c() => Err(Failure::Interrupted),
                }
            }
            _ => session.perform(command).await,
        };
        session.agent.close_tools().await;
        done
    });
    match done.inspect_err(|failure| output.fail(failure)) {
        Ok(()) | Err(Failure::Closed) => ExitCode::SUCCESS,
        Err(Failure::Usage(_)) => ExitCode::from(2),
        Err(Failure::Interrupted) => {
            runtime.shutdown_timeout(std::time::Duration::from_secs(1));
            ExitCode::from(130)
        }
        Err(Failure::Agent(Error::Closed)) => signals::TERMINATED.into(),
        Err(Failure::Agent(Error::Unfinished { cause, .. })) if matches!(*cause, Error::Closed) => {
            signals::TERMINATED.into()
        }
        Err(_) => ExitCode::FAILURE,
    }
}
