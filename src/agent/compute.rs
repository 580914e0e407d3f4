//! The pools that heavy loops run on.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

/// A pool of our own, so that an embedder's use of rayon cannot starve it.
static POOL: LazyLock<ThreadPool> = LazyLock::new(|| pool("compute"));
/// A step of learning can hold a thread for seconds. On threads of its own it shares the cores with asks.
static LEARNING: LazyLock<ThreadPool> = LazyLock::new(|| pool("learning"));

fn pool(name: &'static str) -> ThreadPool {
    ThreadPoolBuilder::new()
        .thread_name(move |number| format!("mma-{name}-{number}"))
        .stack_size(16 << 20)
        .build()
        .expect("threads can be started")
}

pub fn threads() -> usize {
    POOL.current_num_threads()
}

/// Starts `work` at once, and gives its result. A panic in it goes on in the task that waits.
pub fn compute<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    start(false, work)
}

/// The same for the work of a lesson.
pub fn study<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    start(true, work)
}

pub fn start<T: Send + 'static>(
    is_learning: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let ((reply, result), span) = (oneshot::channel(), tracing::Span::current());
    let pool = if is_learning { &LEARNING } else { &POOL };
    pool.spawn(move || drop(reply.send(catch_unwind(AssertUnwindSafe(|| span.in_scope(work))))));
    async {
        result.await.expect("the pool runs every job").unwrap_or_else(|panic| resume_unwind(panic))
    }
}
