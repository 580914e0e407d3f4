//! Tools as methods, with closures for tools.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use massive_memory::{
    CancellationToken, Candidate, Effect, Error, Forget, Problems, Replay, Selection, Term, Theory,
    Tool, TryAgain,
};
use serde_json::json;
use tokio::sync::Barrier;

use crate::{Calls, Scratch, cases, exported, imported, mentions, refused, replayed, solutions};

const LADDER: &str = "t(P, A) :- tool(first, P, A).  t(P, A) :- tool(second, P, A).";

fn constant(answer: &'static str) -> Tool {
    Calls::default().tool(move |_| json!(answer))
}

#[tokio::test]
async fn a_reply_is_recorded_and_a_later_condition_can_reject_it() {
    let calls = Calls::default();
    let theory = "t(P, A) :- tool(twice, P.n, A), A < 10.  t(P, large(A)) :- tool(twice, P.n, A).";
    let scratch = Scratch::with(theory)
        .await
        .with_tool("twice", calls.tool(|n| json!(n.as_i64().unwrap() * 2)));
    assert_eq!(scratch.answer(json!({"n": 3})).await, json!([6, "tool"]));
    mentions(
        &scratch.why(json!({"n": 30})).await,
        &["failed on A < 10", "A is 60", "subtask tool(twice) of 30: 60"],
    );
    assert_eq!(calls.take(), 2, "one ask calls a tool once for each input");

    let (_folder, copy) = imported(&exported(&scratch.agent).await).await;
    for agent in [&scratch.agent, &scratch.reopened(), &copy] {
        assert_eq!(replayed(agent).await, [2, 2, 0, 0]);
    }
    assert_eq!(solutions(&scratch.agent, "tool(twice, 4, X)").await.unwrap(), "false");
    assert_eq!(calls.take(), 0);
}

#[tokio::test]
async fn a_tool_that_hangs_panics_or_fails_is_one_failed_method() {
    let faulty = Tool::function(async |input: Term| match input.get("do").and_then(Term::as_str) {
        Some("hang") => std::future::pending().await,
        Some("panic") => panic!("out of paper"),
        Some("fail") => Err("no such file".into()),
        Some("overflow") => Ok(Some(Term::Float(f64::INFINITY))),
        _ => Ok(Some("own".into())),
    });
    let scratch = Scratch::with(LADDER)
        .await
        .with_tool("first", faulty.timeout(Duration::from_millis(50)))
        .with_tool("second", constant("next"));
    let problems = ["hang", "panic", "fail", "overflow", "work"].map(|what| json!({"do": what}));
    let asked = scratch.agent.ask_all("t", Problems::new(problems).unwrap()).await.unwrap();
    assert_eq!(
        json!(Vec::from_iter(asked.answers.iter().map(|own| &own.answer))),
        json!(["next", "next", "next", "next", "own"])
    );
    let failures = ["within 50ms", "out of paper", "no such file", "not finite"];
    mentions(&asked.warnings.join("\n"), &failures);
    for (answer, failure) in asked.answers.iter().zip(failures) {
        mentions(&scratch.agent.why(answer.episode).await.unwrap().to_string(), &[failure]);
    }
    assert_eq!(replayed(&scratch.reopened()).await, [5, 5, 0, 0]);

    let token = CancellationToken::new();
    token.cancel();
    let cancelled = scratch
        .agent
        .clone()
        .with_cancellation(token)
        .ask("t", json!({"do": "hang"}))
        .await
        .unwrap();
    mentions(
        &scratch.agent.why(cancelled.episode).await.unwrap().to_string(),
        &["the tool failed: it was cancelled"],
    );
}

#[tokio::test]
async fn a_tool_that_is_not_bound_is_named() {
    let scratch = Scratch::with(LADDER).await.with_tool("firts", constant("a"));
    refused(
        scratch.agent.ask("t", json!({})).await,
        &["no tool named `first`", "rules.mma:1", "firts"],
    );
}

#[tokio::test]
async fn retries_are_paid_for_and_calls_keep_to_their_limit() {
    let (tries, at_work, most) =
        <(Arc<AtomicUsize>, Arc<AtomicUsize>, Arc<AtomicUsize>)>::default();
    let seen = most.clone();
    let tool = Tool::function(move |_| {
        let (tries, at_work, most) = (tries.clone(), at_work.clone(), seen.clone());
        async move {
            most.fetch_max(at_work.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(Duration::from_millis(5)).await;
            at_work.fetch_sub(1, SeqCst);
            let busy = TryAgain { cause: "busy".into(), after: Some(Duration::from_millis(1)) };
            if tries.fetch_add(1, SeqCst) < 2 { Err(busy.into()) } else { Ok(Some("done".into())) }
        }
    });
    let scratch =
        Scratch::with(LADDER).await.with_tool("first", tool.retries(2).cost(5.0).concurrency(3));
    mentions(&scratch.why(json!({})).await, &["t: done, by tool", "at a cost of 15"]);
    scratch.ask_all((0..20).map(|n| json!({"n": n}))).await;
    assert_eq!(most.load(SeqCst), 3);
}

#[tokio::test]
async fn a_what_if_replay_says_which_replies_it_lacks() {
    let calls = Calls::default();
    let scratch = Scratch::with(LADDER)
        .await
        .with_tool("first", calls.tool(|p| p["n"].clone()))
        .with_tool("second", calls.tool(|_| json!(0)));
    scratch.ask_all([1, 2, 30].map(|n| json!({"n": n}))).await;
    let stricter =
        Theory::read("rules.mma", &LADDER.replacen("A).", "A), A < 10.", 1), 256).unwrap();
    let candidate = Some(Candidate { theories: vec![stricter], ..Candidate::default() });
    let found = scratch.agent.replay(Replay { candidate, ..Replay::default() }).await.unwrap();
    let effects = found.tally.effects.unwrap();
    assert_eq!([found.tally.same, effects.unrecorded, effects.faults, calls.take()], [2, 1, 0, 3]);
    assert_eq!(found.differences[0].effect, Effect::Unrecorded);
    mentions(&found.differences[0].step.now, &["`second`", "not recorded"]);
}

#[tokio::test]
async fn a_fault_far_into_a_file_keeps_the_replies_before_it() {
    let scratch = Scratch::with("t(P, A) :- tool(first, P, _), A is 10 // P.n.")
        .await
        .with_tool("first", constant("a"));
    let problems = Problems::new((0..100).map(|n| json!({"n": n - 70}))).unwrap();
    let Err(Error::Unfinished { answers, cause }) = scratch.agent.ask_all("t", problems).await
    else {
        panic!("it has a fault")
    };
    assert_eq!(answers.len(), 70);
    mentions(&cause.to_string(), &["zero"]);
    assert_eq!(replayed(&scratch.agent).await, [70, 70, 0, 0]);
}

#[tokio::test]
async fn an_ask_that_starts_again_after_an_erasure_calls_no_tool_again() {
    let scratch = Scratch::with("t(P, A) :- tool(first, P, A).  u(_, a).").await;
    let (other, calls) = (scratch.reopened(), Arc::new(AtomicUsize::new(0)));
    let doomed = other.ask("u", json!({})).await.unwrap().episode;
    let counted = calls.clone();
    let tool = Tool::function(move |_| {
        let (other, calls) = (other.clone(), counted.clone());
        async move {
            other.forget(Selection::Episodes(vec![doomed]), Forget::default()).await?;
            Ok(Some(Term::Int(calls.fetch_add(1, SeqCst) as i64)))
        }
    });
    assert_eq!(scratch.with_tool("first", tool).answer(json!({})).await, json!([0, "tool"]));
    assert_eq!(calls.load(SeqCst), 1);
}

#[tokio::test]
async fn learning_calls_no_tool_and_a_run_does() {
    let calls = Calls::default();
    let scratch = Scratch::with("t(P, A) :- tool(first, P, A).")
        .await
        .with_tool("first", calls.tool(|_| json!(null)));
    let taught = scratch.teach(&cases(1, 200, 0)).await.unwrap();
    assert!(taught.learned.unwrap().fit.is_some());
    assert_eq!(calls.take(), 0);
    scratch.agent.run("t", crate::file(&cases(2, 120, 0)), "label").await.unwrap();
    assert_eq!(calls.take(), 120);
    assert_eq!(replayed(&scratch.agent).await, [120, 120, 0, 0]);
}

#[tokio::test]
async fn forgetting_takes_the_replies_too() {
    let scratch = Scratch::with(LADDER).await.with_tool("first", constant("quixotic-zebra"));
    let episode = scratch.ask(json!({"n": 1})).await.episode;
    scratch.forget(episode).await.unwrap();
    assert!(!exported(&scratch.agent).await.contains("quixotic"));
}

#[tokio::test]
async fn independent_subtasks_run_at_once() {
    // No call returns until all three are under way.
    let barrier = Arc::new(Barrier::new(3));
    let meeting = Tool::function(move |input| {
        let barrier = barrier.clone();
        async move { Ok(Some(barrier.wait().await).map(|_| input)) }
    });
    let theory = ":- task(a).  :- task(b).
        a(P, A) :- tool(meet, P.x, A).  b(P, B) :- tool(meet, P.y, B).
        t(P, [A, B, C]) :- independent([a(P, A), b(P, B), tool(meet, P.z, C)]).";
    let scratch =
        Scratch::with(theory).await.with_tool("meet", meeting.timeout(Duration::from_secs(20)));
    let why = scratch.why(json!({"x": 1, "y": 2, "z": 3})).await;
    mentions(&why, &["t: [1, 2, 3], by tool", "subtask a: 1", "subtask b: 2"]);
    assert!(!why.contains("abandoned"), "{why}");
    assert_eq!(replayed(&scratch.reopened()).await, [1, 1, 0, 0]);
}

#[tokio::test]
async fn independent_goals_mean_what_their_conjunction_does() {
    let calls = Calls::default();
    let theory = ":- task(a).  :- task(b).  :- task(deep).
        a(P, yes) :- tool(count, shared, _), P.n > 0.  b(P, B) :- tool(count, shared, _), B is 1 // P.n.
        t(P, B) :- independent([a(P, yes), b(P, B)]).  t(_, none).
        u(P, B) :- independent([a(P, A), b(A, B)]).  v(P, A) :- independent([t(P, A)]).
        deep(P, x) :- independent([deep({n: [l, P.n]}, _), deep({n: [r, P.n]}, _)]).";
    let scratch = Scratch::with(theory).await.with_tool("count", calls.tool(|_| json!(true)));
    assert_eq!(scratch.answer(json!({"n": 1})).await[0], 1);
    assert_eq!(calls.take(), 1, "the two share a call");
    assert_eq!(scratch.answer(json!({"n": 0})).await[0], "none", "the fault is never reached");
    assert_eq!(replayed(&scratch.agent).await, [2, 2, 0, 0]);
    refused(scratch.agent.ask("u", json!({"n": 1})).await, &["has no value"]);
    refused(scratch.agent.ask("v", json!({"n": 1})).await, &["a declared task"]);
    refused(scratch.agent.ask("deep", json!({"n": 1})).await, &["limit"]);
}

#[tokio::test]
async fn a_rule_is_not_revised_for_a_tool_that_learning_does_not_call() {
    let scratch = Scratch::with("t(P, yes) :- P.age >= 18, tool(first, P, good).")
        .await
        .with_tool("first", constant("bad"));
    let rows = (10..40).map(|age| format!("{age},{}\n", if age >= 18 { "yes" } else { "no" }));
    let taught =
        scratch.teach(&("age,label\n".to_owned() + &rows.collect::<String>())).await.unwrap();
    assert!(
        taught.warnings.is_empty() && scratch.agent.proposals().await.unwrap().is_empty(),
        "{:?}",
        taught.warnings
    );
    refused(scratch.using("either").learn("t").await, &["tool(first)", "cannot be tried on cases"]);
}
