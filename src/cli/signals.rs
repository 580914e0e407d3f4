//! Ending on a signal.
//!
//! SIGTERM closes the memory, so that work which has been accepted is finished, recorded and printed. Any
//! other command ends at once, as all do at a second SIGTERM.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use massive_memory::Agent;

/// The exit status of a process that SIGTERM has ended.
pub const TERMINATED: u8 = 128 + 15;

/// Whether the command has work that it is to finish.
#[derive(Clone, Default)]
pub struct Accepted(Arc<AtomicBool>);

impl Accepted {
    pub fn set(&self, is_accepted: bool) {
        self.0.store(is_accepted, SeqCst);
    }
}

/// It has a thread of its own, since the command's may be waiting at a prompt. It only borrows the
/// agent at a signal, since a memory is not closed while any handle of it lives.
#[cfg(unix)]
pub fn watch(agent: Weak<Agent>, accepted: Accepted) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut signals = {
        let _within = runtime.enter();
        signal(SignalKind::terminate())?
    };
    let watch = async move {
        signals.recv().await;
        let drain = async {
            match (agent.upgrade(), accepted.0.load(SeqCst)) {
                (Some(agent), false) => return agent.close_tools().await,
                (Some(agent), true) => agent.memory().close().await,
                (None, _) => {}
            }
            std::future::pending().await
        };
        tokio::select! {
            () = drain => {}
            _ = signals.recv() => {}
        }
        std::process::exit(TERMINATED.into())
    };
    std::thread::Builder::new().spawn(move || runtime.block_on(watch)).map(drop)
}

#[cfg(not(unix))]
pub fn watch(_: Weak<Agent>, _: Accepted) -> std::io::Result<()> {
    Ok(())
}
