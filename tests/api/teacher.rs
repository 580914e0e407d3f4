//! A tool that a task trusts.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use massive_memory::{Answer, Kind, Source};
use serde_json::{Value, json};

use crate::{Calls, Scratch, exported, imported, mentions, refused, replayed};

const TOPICS: [[&str; 3]; 3] =
    [["card", "charge", "refund"], ["login", "password", "locked"], ["parcel", "late", "courier"]];

fn problems(seed: u64, count: usize) -> impl Iterator<Item = Value> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(move |_| {
        let (topic, filler) =
            (TOPICS[rng.usize(..3)], ["please", "help", "today", "again", "why", "now", "thanks"]);
        let [one, other] =
            [(); 2].map(|()| format!("{} {}", filler[rng.usize(..7)], topic[rng.usize(..3)]));
        json!({"text": format!("{one} about my {other} number {}", rng.u16(..))})
    })
}

fn label(problem: &Value, shift: u64) -> Value {
    let topic = TOPICS.iter().position(|words| {
        words.iter().any(|word| problem["text"].as_str().unwrap().contains(word))
    });
    json!(["billing", "accounts", "shipping"][(topic.unwrap() + shift as usize) % 3])
}

#[tokio::test]
async fn it_is_called_less_and_less_and_again_when_its_answers_change() {
    let (calls, shift) = (Calls::default(), Arc::new(AtomicU64::new(0)));
    let now = shift.clone();
    let teacher = calls.tool(move |problem| label(&problem, now.load(Relaxed)));
    let scratch = Scratch::with(":- task(t, [teacher(oracle), audit(0.1)]).")
        .await
        .with_tool("oracle", teacher);
    let wrong = async |seed, count| {
        let answers = scratch.ask_all(problems(seed, count)).await;
        let is_wrong = |(given, problem): &(&Answer, Value)| {
            json!(given.answer) != label(problem, shift.load(Relaxed))
        };
        answers.iter().zip(problems(seed, count)).filter(is_wrong).count()
    };
    assert_eq!([wrong(1, 50).await, calls.take()], [0, 50]);
    wrong(2, 750).await;
    calls.take();
    let [mistakes, called] = [wrong(3, 400).await, calls.take()];
    assert!(mistakes <= 20 && (15..120).contains(&called), "{mistakes} wrong, in {called} calls");
    let status = scratch.agent.status(Some("t")).await.unwrap().remove(0);
    assert!(status.overall.measured >= 15 && status.corrections == 0, "{status:?}");

    shift.store(1, Relaxed);
    let [at_first, later] = [wrong(4, 300).await, wrong(5, 500).await];
    assert!(at_first < 130 && later <= 25, "{at_first} wrong, and then {later}");
    assert_eq!(replayed(&scratch.reopened()).await, [2000, 2000, 0, 0]);
    _ = scratch.agent.memory().verify().await.unwrap().sound().unwrap();
}

#[tokio::test]
async fn a_problem_is_paid_for_once_and_a_person_outranks_the_teacher() {
    let calls = Calls::default();
    let scratch = Scratch::with(":- task(t, [teacher(oracle), audit(0)]).")
        .await
        .with_tool("oracle", calls.tool(|_| json!("a")));
    let first = scratch.ask(json!({"n": 1})).await;
    mentions(
        &scratch.agent.why(first.episode).await.unwrap().to_string(),
        &["t: a, by tool", "deferred to its teacher, oracle"],
    );
    let again = scratch.ask(json!({"n": 1})).await;
    assert_eq!(
        (again.source, again.precedents, calls.take()),
        (Source::Precedent, vec![first.episode], 1)
    );

    scratch.agent.feedback(first.episode, "b").await.unwrap();
    assert_eq!(scratch.answer(json!({"n": 1})).await, json!(["b", "feedback"]));
    scratch.ask_all([7, 7, 7].map(|n| json!({"n": n}))).await;
    assert_eq!(
        [calls.take(), scratch.agent.status(Some("t")).await.unwrap()[0].from_teacher],
        [1, 2]
    );
    let (_folder, copy) = imported(&exported(&scratch.agent).await).await;
    assert_eq!(replayed(&copy).await, [6, 6, 0, 0]);
    refused(copy.ask("t", json!({"n": 2})).await, &["no tool named `oracle`"]);
}

#[tokio::test]
async fn only_a_teacher_s_sound_answers_are_evidence() {
    let theory = ":- task(t, [teacher(oracle), fallback(0)]).  u(P, A) :- tool(oracle, P, A).";
    let scratch = Scratch::with(theory)
        .await
        .with_tool("oracle", Calls::default().tool(|problem| problem["say"].clone()));
    scratch
        .agent
        .teach("t", crate::file("x,label\na,1.5\nb,2.5").kind("label", Kind::Number), "label")
        .await
        .unwrap();
    assert_eq!(scratch.answer(json!({"say": "7.5"})).await, json!([7.5, "tool"]));
    assert_eq!(scratch.answer(json!({"say": "many"})).await, json!([0, "rule"]));
    assert_eq!(scratch.answer(json!({"quiet": true})).await, json!([0, "rule"]));
    scratch.agent.ask("u", json!({"say": "a"})).await.unwrap();
    let precedents =
        async |task| scratch.agent.status(Some(task)).await.unwrap()[0].overall.precedents;
    assert_eq!([precedents("t").await, precedents("u").await], [3, 0]);
    assert_eq!(scratch.agent.queue(Some("t"), 10).await.unwrap().unanswered, 2);
}
