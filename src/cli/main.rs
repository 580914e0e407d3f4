//! `mma`, the command line: a thin layer over the library's public API.

#![forbid(unsafe_code)]

mod args;
mod chart;
mod commands;
mod destination;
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
mod round_trip;
mod status;
mod transfer;

use std::process::ExitCode;

use clap::Parser;
use massive_memory::Memory;
use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;

use args::{Args, Command};
use commands::Session;
use output::{Failure, Output};

/// Solves make many small, short-lived terms on several threads, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Args { global, command } = Args::parse();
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
    let done = runtime.block_on(async {
        let output = Output::new(global.json);
        let agent = Memory::new(&global.memory)
            .agent(&global.agent)
            .with_limits(global.limits())
            .with_progress(output.watcher());
        let agent = match global.max_error {
            Some(rate) => agent.with_max_error(rate)?,
            None => agent,
        };
        let session = Session { agent, output, global };
        let done = if let Command::Repl = command {
            repl::run(&session).await
        } else {
            session.perform(command).await
        };
        done.inspect_err(|failure| session.output.fail(failure))
    });
    match done {
        Ok(()) | Err(Failure::Closed) => ExitCode::SUCCESS,
        Err(Failure::Usage(_)) => ExitCode::from(2),
        Err(_) => ExitCode::FAILURE,
    }
}
