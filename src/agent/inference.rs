//! Inference-method actors, and their supervisor.
//!
//! An actor takes a small group of impasses, so that their searches share passes over the columns.
//! A group that panics or runs past its deadline is split, so that only the impasse at fault fails,
//! and no result depends on what it was grouped with.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::compute::{self, compute};
use crate::memory::Resolution;
use crate::reflect::{self, Impasse, World};
use crate::solve::SolveError;

const GROUP: usize = 64;

type Resolved = Result<Vec<Resolution>, SolveError>;

/// A way to resolve impasses.
#[async_trait]
pub trait InferenceMethod: Send + Sync + 'static {
    /// One resolution for each impasse. They are all of one task. Once cancelled, the result is unused.
    async fn resolve(
        self: Arc<Self>,
        impasses: Vec<Impasse>,
        cancel: CancellationToken,
    ) -> Resolved;
}

/// Proves each task's strategy.
#[async_trait]
impl InferenceMethod for World {
    async fn resolve(
        self: Arc<Self>,
        impasses: Vec<Impasse>,
        cancel: CancellationToken,
    ) -> Resolved {
        compute(move || reflect::resolve(&self, &impasses, || cancel.is_cancelled()))
            .await
            .map(Option::unwrap_or_default)
    }
}

/// Resolves impasses side by side, and gives the resolutions in their order. Dropping the future
/// cancels the actors.
pub async fn supervise(
    method: &Arc<impl InferenceMethod>,
    impasses: &[Impasse],
    deadline: Duration,
) -> Resolved {
    let size = impasses.len().div_ceil(compute::threads()).clamp(1, GROUP);
    let mut order: Vec<usize> = (0..impasses.len()).collect();
    order.sort_by_key(|number| &impasses[*number].task);
    let by_task = order.chunk_by(|a, b| impasses[*a].task == impasses[*b].task);
    let mut pending: Vec<&[usize]> =
        by_task.flat_map(|numbers| numbers.chunks(size)).rev().collect();

    let mut resolutions = vec![Resolution::default(); impasses.len()];
    let (mut actors, mut groups) = (JoinSet::new(), foldhash::HashMap::default());
    loop {
        // Only a few run at once, so that a deadline is not spent waiting for a core.
        while actors.len() < 4 * compute::threads()
            && let Some(group) = pending.pop()
        {
            let span = tracing::info_span!("impasse", task = %impasses[group[0]].task, count = group.len());
            let (method, taken) =
                (method.clone(), group.iter().map(|number| impasses[*number].clone()).collect());
            let actor = async move {
                let cancel = CancellationToken::new();
                let _cancel_on_exit = cancel.clone().drop_guard();
                tokio::time::timeout(deadline, method.resolve(taken, cancel)).await
            };
            groups.insert(actors.spawn(actor.instrument(span)).id(), group);
        }
        let (actor, failure) = match actors.join_next_with_id().await {
            None => return Ok(resolutions),
            Some(Ok((actor, Ok(resolved)))) => {
                groups[&actor]
                    .iter()
                    .zip(resolved?)
                    .for_each(|(number, resolution)| resolutions[*number] = resolution);
                continue;
            }
            Some(Ok((actor, Err(_)))) => (actor, format!("it passed its deadline of {deadline:?}")),
            Some(Err(error)) => (error.id(), "it panicked".into()),
        };
        match groups[&actor] {
            &[only] => {
                tracing::warn!(task = %impasses[only].task, failure, "an inference method failed");
                resolutions[only].failure = Some(failure.into());
            }
            group => pending.extend(group.chunks(1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::term::Term;

    /// Answers with the problem, except that it panics on 13 and hangs on 14.
    #[derive(Default)]
    struct Unreliable {
        hung: Mutex<Vec<CancellationToken>>,
    }

    #[async_trait]
    impl InferenceMethod for Unreliable {
        async fn resolve(
            self: Arc<Self>,
            impasses: Vec<Impasse>,
            cancel: CancellationToken,
        ) -> Resolved {
            let has = |number| impasses.iter().any(|impasse| impasse.problem == Term::Int(number));
            if has(13) {
                compute(|| std::panic::resume_unwind(Box::new("unlucky"))).await;
            }
            if has(14) {
                self.hung.lock().unwrap().push(cancel);
                std::future::pending::<()>().await;
            }
            Ok(impasses
                .into_iter()
                .map(|impasse| Resolution {
                    answer: Some(impasse.problem),
                    ..Resolution::default()
                })
                .collect())
        }
    }

    #[tokio::test]
    async fn a_panic_or_a_deadline_fails_only_its_own_impasse() {
        let impasses: Vec<Impasse> = (0..200)
            .map(|n| Impasse { task: ["a", "b"][n as usize % 2].into(), problem: Term::Int(n) })
            .collect();
        let method = Arc::new(Unreliable::default());
        let resolutions = supervise(&method, &impasses, Duration::from_secs(2)).await.unwrap();
        for (number, resolution) in (0..).zip(resolutions) {
            let expected = match number {
                13 => (None, Some("it panicked")),
                14 => (None, Some("it passed its deadline of 2s")),
                _ => (Some(Term::Int(number)), None),
            };
            assert_eq!((resolution.answer, resolution.failure.as_deref()), expected);
        }
        let hung = method.hung.lock().unwrap();
        assert!(hung.len() == 2 && hung.iter().all(CancellationToken::is_cancelled));
    }
}
