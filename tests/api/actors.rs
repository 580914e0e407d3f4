//! Inference methods side by side, what a host adds in Rust, and how each of them can stop.

use std::sync::Arc;
use std::time::Duration;

use massive_memory::{
    CancellationToken, Failure, InferenceMethod, Inferred, Inquiry, Limits, Method, Primitive,
    Problems, Source, Term, Theory, async_trait,
};
use serde_json::json;
use tokio::sync::{Barrier, Notify};

use crate::{Scratch, mentions, refused};

/// Answers with the problem's `n`, but panics on 13, hangs on 14, errs on 15 and gives up on 16.
#[derive(Clone, Default)]
struct Unreliable {
    /// Each call holds a copy for as long as it lives.
    alive: Arc<()>,
    hanging: Arc<Notify>,
}

#[async_trait]
impl Method for Unreliable {
    async fn solve(&self, problem: &Term) -> Result<Option<Term>, Failure> {
        let _alive = self.alive.clone();
        match problem.get("n") {
            Some(Term::Int(13)) => std::panic::resume_unwind(Box::new("unlucky")),
            Some(Term::Int(14)) => {
                self.hanging.notify_one();
                std::future::pending().await
            }
            Some(Term::Int(15)) => Err("out of order".into()),
            Some(Term::Int(16)) => Ok(None),
            n => Ok(n.cloned()),
        }
    }
}

#[async_trait]
impl InferenceMethod for Unreliable {
    async fn resolve(&self, inquiry: &Inquiry) -> Result<Option<Inferred>, Failure> {
        Ok(self
            .solve(&inquiry.problem)
            .await?
            .map(|answer| Inferred { answer, ..Inferred::default() }))
    }
}

impl Primitive for Unreliable {
    fn call(&self, args: &[Term]) -> Result<Option<Term>, Failure> {
        match &args[0] {
            Term::Int(13) => std::panic::resume_unwind(Box::new("unlucky")),
            Term::Int(15) => Err("out of order".into()),
            other => Ok(Some(other.clone())),
        }
    }
}

impl Unreliable {
    /// Waits until no call is left. `copies` are the holders that are not calls.
    async fn has_ended(&self, copies: usize) {
        let start = std::time::Instant::now();
        while Arc::strong_count(&self.alive) > copies {
            assert!(start.elapsed() < Duration::from_secs(60), "an actor has leaked");
            tokio::task::yield_now().await;
        }
    }
}

fn strategy(source: &str) -> [Theory; 1] {
    [Theory::read("own.mma", &format!(":- strategy.\n{source}"), 256).unwrap()]
}

fn numbers(range: std::ops::Range<i64>) -> Problems {
    Problems::new(range.map(|n| json!({"n": n}))).unwrap()
}

const BRIEF: Duration = Duration::from_secs(1);

#[tokio::test]
async fn a_panic_a_deadline_or_an_error_is_recorded_and_the_next_preferred_answers() {
    let (scratch, unreliable) = (Scratch::with(":- task(t, []).").await, Unreliable::default());
    scratch.agent.load(strategy("resolve(spare, _, spare).")).await.unwrap();
    let agent = scratch.using("[shaky, spare]").with_inference_method("shaky", unreliable.clone());
    let agent = agent.with_limits(Limits { deadline: BRIEF, ..Limits::default() });
    let answers = agent.ask_all("t", numbers(0..100)).await.unwrap().answers;
    for (n, reply) in (0..).zip(&answers) {
        assert_eq!(
            json!(reply.answer),
            if (13..=16).contains(&n) { json!("spare") } else { json!(n) }
        );
    }
    let told = [
        "failed: it panicked (unlucky)",
        "failed: it passed its deadline of 1s",
        "failed: out of order",
        "had no answer",
    ];
    for (reply, told) in answers[13..].iter().zip(told) {
        let why = scratch.reopened().why(reply.episode).await.unwrap().to_string();
        mentions(&why, &[&format!("✗ inference method shaky {told}"), "✓ inference method spare"]);
    }
    unreliable.has_ended(2).await;
}

#[tokio::test]
async fn a_cancelled_method_is_a_recorded_failure_and_a_dropped_call_leaves_nothing() {
    let (scratch, unreliable, token) = (
        Scratch::with(":- task(t, [fallback(none)]).").await,
        Unreliable::default(),
        CancellationToken::new(),
    );
    let agent = scratch.using("shaky").with_inference_method("shaky", unreliable.clone());
    tokio::select! {
        _ = agent.ask("t", json!({"n": 14})) => panic!("it hangs"),
        () = unreliable.hanging.notified() => {}
    }
    unreliable.has_ended(2).await;
    assert_eq!(agent.last_episode().await.unwrap(), None);

    let agent = agent.with_cancellation(token.clone());
    let cancel = async {
        unreliable.hanging.notified().await;
        token.cancel();
    };
    let reply = tokio::join!(agent.ask("t", json!({"n": 14})), cancel).0.unwrap();
    mentions(
        &agent.why(reply.episode).await.unwrap().to_string(),
        &["it was cancelled", "fallback"],
    );
    unreliable.has_ended(2).await;
}

/// Waits for the others that share its barrier, and then for its delay, and submits a rule.
struct Meeting(Arc<Barrier>, &'static str, Duration);

#[async_trait]
impl InferenceMethod for Meeting {
    async fn resolve(&self, _: &Inquiry) -> Result<Option<Inferred>, Failure> {
        self.0.wait().await;
        tokio::time::sleep(self.2).await;
        let revision = Some(format!("t(_, {}).", self.1));
        Ok(Some(Inferred { answer: self.1.into(), revision, ..Inferred::default() }))
    }
}

#[tokio::test]
async fn inference_methods_run_at_once_and_preference_picks_whatever_arrives_first() {
    let (scratch, barrier, unreliable) =
        (Scratch::with(":- task(t, []).").await, Arc::new(Barrier::new(2)), Unreliable::default());
    scratch
        .agent
        .load(strategy(
            "resolve(faulty, _, A) :- A is 1 // 0.  resolve(spin, I, A) :- resolve(spin, I, A).",
        ))
        .await
        .unwrap();
    let agent = scratch
        .agent
        .clone()
        .with_inference_method("late", Meeting(barrier.clone(), "late", BRIEF / 10))
        .with_inference_method("early", Meeting(barrier, "early", Duration::ZERO))
        .with_inference_method("shaky", unreliable.clone());
    let declared = ":- task(t, [strategy([late, early, faulty, spin, shaky])]).";
    agent.load([Theory::read("rules.mma", declared, 256).unwrap()]).await.unwrap();
    let reply = agent.ask("t", json!({"n": 14})).await.unwrap();
    assert_eq!(json!(reply.answer), "late");
    assert!(!agent.why(reply.episode).await.unwrap().to_string().contains("✗"));
    assert!(!agent.show(Some("t.learned")).await.unwrap().contains("t(_, early)"));
    assert_eq!(scratch.answer(json!({})).await, json!(["late", Source::Learned]));
    unreliable.has_ended(2).await;
}

#[tokio::test]
async fn a_fault_only_counts_where_its_inference_method_has_a_say() {
    let scratch = Scratch::with(":- task(t, []).").await;
    let source = "resolve(even, I, even) :- I.problem.n mod 2 =:= 0.\nresolve(odd, I, A) :- A is 6 // (I.problem.n mod 2).";
    scratch.agent.load(strategy(source)).await.unwrap();
    let answers = scratch.using("[even, odd]").ask_all("t", numbers(0..8)).await.unwrap().answers;
    assert_eq!(json!([answers[6].answer, answers[7].answer]), json!(["even", 6]));
    refused(
        scratch.using("[odd, even]").ask_all("t", numbers(0..8)).await,
        &["strategy odd: own.mma:3"],
    );
}

#[tokio::test]
async fn a_primitive_that_panics_fails_only_its_own_impasse() {
    let scratch = Scratch::with(":- task(t, []).").await;
    let agent = scratch.using("echo").with_primitive("shaky", 2, Unreliable::default());
    assert_eq!(
        agent
            .load(strategy("resolve(echo, I, A) :- shaky(I.problem.n, A)."))
            .await
            .unwrap()
            .warnings,
        [""; 0]
    );
    for (n, reply) in (0..).zip(agent.ask_all("t", numbers(0..15)).await.unwrap().answers) {
        assert_eq!(reply.answer, (n != 13).then_some(Term::Int(n)));
    }
    refused(
        agent.ask("t", json!({"n": 15})).await,
        &["strategy echo: own.mma:2:1", "shaky/2 failed: out of order"],
    );
    refused(scratch.using("echo").ask("t", json!({"n": 1})).await, &["shaky/2 is not defined"]);
}

#[tokio::test]
async fn a_method_in_rust_is_recorded_so_why_needs_no_code() {
    let scratch = Scratch::with("t(P, A) :- by_method(shaky, P, A).  t(_, next).").await;
    let agent = scratch.agent.clone().with_method("shaky", Unreliable::default());
    for (n, answer, told) in
        [(1, json!(1), "✓ by_method(shaky, P, A)"), (13, json!("next"), "it panicked")]
    {
        let reply = agent.ask("t", json!({"n": n})).await.unwrap();
        assert_eq!(json!(reply.answer), answer);
        mentions(&scratch.reopened().why(reply.episode).await.unwrap().to_string(), &[told]);
    }
    refused(
        scratch.agent.ask("t", json!({"n": 1})).await,
        &["rules.mma:1:1", "no method named `shaky`"],
    );
}
