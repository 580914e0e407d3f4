//! The pool that heavy loops run on.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::oneshot;

/// A pool of our own, so that an embedder's use of rayon cannot starve it.
static POOL: LazyLock<ThreadPool> = LazyLock::new(|| {
    ThreadPoolBuilder::new()
        .thread_name(|number| format!("mma-compute-{number}"))
        .stack_size(16 << 20)
        .build()
        .expect("threads can be started")
});

pub fn threads() -> usize {
    POOL.current_num_threads()
}

/// Starts `work` at once, and gives its result. A panic in it goes on in the task that waits.
pub fn compute<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let ((reply, result), span) = (oneshot::channel(), tracing::Span::current());
    POOL.spawn(move || drop(reply.send(catch_unwind(AssertUnwindSafe(|| span.in_scope(work))))));
    async {
        result.await.expect("the pool runs every job").unwrap_or_else(|panic| resume_unwind(panic))
    }
}
