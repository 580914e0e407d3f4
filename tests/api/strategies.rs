//! Strategies that users write, and `eval`.

use massive_memory::{Evaluation, Limits, Problems, Split, Theory};
use serde_json::json;

use crate::{Scratch, file, mentions, refused};

const OWN: &str = "\
:- strategy.
resolve(echo(Field), I, A) :- field(I.problem, Field, A).
resolve(mixed, I, A) :- strategy(echo(hint), I, A) ; strategy(analogy, I, A).
resolve(spin, I, A) :- retrieve(I, nearest(1), _), resolve(spin, I, A).
resolve(typo, I, A) :- retreive(I, nearest(1), A).
resolve(circle, I, A) :- strategy(circle, I, A).
resolve(shaky, I, A) :- A is 10 // (I.problem.n mod 4).
combine(_, _, hijacked).";

fn own() -> Theory {
    Theory::read("own.mma", OWN, 256).unwrap()
}

fn evaluation(strategies: &[&str], split: Split) -> Evaluation {
    let strategies = strategies.iter().map(|name| (*name).into()).collect();
    Evaluation { strategies, theories: vec![own()], split, ..Evaluation::default() }
}

fn table(rows: impl Iterator<Item = (u32, &'static str)>) -> Problems {
    file(&rows.fold("n,label\n".to_owned(), |text, (n, label)| text + &format!("{n},{label}\n")))
}

#[tokio::test]
async fn a_users_strategy_is_chosen_for_a_task_or_a_call_and_has_its_own_namespace() {
    let scratch = Scratch::new();
    let warnings = scratch.agent.load([own()]).await.unwrap().warnings;
    mentions(&warnings[0], &["own.mma:5:1", "did you mean retrieve/3"]);
    scratch.load(":- task(t, [strategy(mixed)]).  resolve(a, b, c).").await.unwrap();
    scratch.teach("x,label\n1,low\n9,high").await.unwrap();
    assert_eq!(scratch.answer(json!({"x": 8, "hint": "told"})).await[0], "told");
    let handed_over = scratch.ask(json!({"x": 8})).await;
    assert_eq!((json!(handed_over.answer), handed_over.precedents.len()), (json!("high"), 2));

    let asked = scratch
        .agent
        .clone()
        .with_strategy("echo(x)")
        .unwrap()
        .ask("t", json!({"x": 8}))
        .await
        .unwrap();
    mentions(
        &scratch.reopened().why(asked.episode).await.unwrap().to_string(),
        &["strategy echo(x) gave 8"],
    );
    refused(scratch.agent.unload(&["own"]).await, &["`mixed` is not one of the strategies"]);
    refused(scratch.load(":- strategy.  a.").await, &["no clause for `resolve"]);
}

#[tokio::test]
async fn a_trace_shows_calls_sizes_and_the_goal_that_failed() {
    let scratch = Scratch::new();
    scratch.agent.load([own()]).await.unwrap();
    scratch.teach("x,label\n1,low\n9,high").await.unwrap();
    let (sender, traces) = std::sync::mpsc::channel();
    let agent =
        scratch.agent.clone().with_trace(move |trace| sender.send(trace.to_owned()).unwrap());
    agent.with_strategy("mixed").unwrap().ask("t", json!({"x": 9})).await.unwrap();
    let expected = "\
impasse in t (no_method), for {x: 9}
  strategy mixed
    strategy echo(hint)
      own.mma:2:1 failed on field(I.problem, Field, A)
      no answer
    strategy analogy
      retrieve(<impasse>, nearest(25)) gives <set of 2>
      retrieve(<set of 2>, [relevant, closest(5)]) gives <set of 1>
      answer_kind(<set of 2>) gives category
      vote(<set of 1>) gives high
      answer high
    answer high";
    assert_eq!(traces.try_recv().unwrap(), expected);
}

#[tokio::test]
async fn a_faulty_strategy_is_named_with_its_clause() {
    let scratch = Scratch::new();
    scratch.agent.load([own()]).await.unwrap();
    scratch.teach("x,label\n1,low").await.unwrap();
    for (strategy, parts) in [
        ("spin", ["strategy spin: own.mma:4:1", "solver steps"]),
        ("typo", ["strategy typo: own.mma:5:1", "retreive/3 is not defined"]),
        ("circle", ["own.mma:6:1", "limit of 8"]),
        ("mixd", ["echo(Field)", "did you mean `mixed`"]),
    ] {
        let agent = scratch.agent.clone().with_strategy(strategy).unwrap();
        refused(agent.ask("t", json!({"x": 1})).await, &parts);
    }
}

#[tokio::test]
async fn eval_keeps_identical_problems_together_and_writes_nothing() {
    // Each problem has a random answer and five copies, so only a leak could do well.
    let mut rng = fastrand::Rng::with_seed(3);
    let answers: Vec<&str> = (0..200).map(|_| rng.choice(["a", "b", "c", "d"]).unwrap()).collect();
    let cases = table((0..1000).map(|row| (row % 200, answers[row as usize % 200])));
    let scratch = Scratch::new();
    let evaluate = async |split| {
        let evaluated =
            scratch.agent.evaluate(cases.clone(), "label", evaluation(&["analogy"], split)).await;
        evaluated.map(|evaluated| evaluated.results[0].score.clone())
    };
    let folded = evaluate(Split::Folds { count: 5, seed: 1 }).await.unwrap();
    assert!(folded.rows == 1000 && folded.right < 400, "{folded:?}");
    assert_eq!(evaluate(Split::Folds { count: 5, seed: 1 }).await.unwrap(), folded);
    assert_eq!(evaluate(Split::Test(cases.clone())).await.unwrap().right, 1000);
    refused(evaluate(Split::Folds { count: 201, seed: 1 }).await, &["200 different problems"]);
    let in_order = scratch.agent.evaluate(cases.clone(), "label", evaluation(&[], Split::InOrder));
    let in_order = in_order.await.unwrap().results.remove(0).score;
    assert!(!scratch.path().exists());

    let lived = scratch.agent.run("t", cases.clone(), "label").await.unwrap().rows;
    assert_eq!(
        in_order.right,
        lived.iter().filter(|(given, truth)| given.answer.as_ref() == Some(truth)).count()
    );
}

#[tokio::test]
async fn eval_counts_errors_apart_and_starts_from_the_written_methods() {
    let cases = table((0..40).map(|n| (n, if n % 4 == 1 { "10" } else { "x" })));
    let scratch = Scratch::with("t(P, x) :- P.n mod 4 =:= 0.").await;
    let agent = scratch.agent.clone().with_limits(Limits { steps: 100_000, ..Limits::default() });
    let plain = evaluation(&["shaky", "spin"], Split::Folds { count: 4, seed: 0 });
    let ruled = Evaluation { task: Some("t".into()), ..plain.clone() };
    let counts = async |evaluation| {
        let evaluated = agent.evaluate(cases.clone(), "label", evaluation).await.unwrap();
        evaluated
            .results
            .iter()
            .map(|result| [result.score.right, result.score.wrong, result.score.errors])
            .collect::<Vec<_>>()
    };
    assert_eq!(counts(plain).await, [[10, 20, 10], [0, 0, 40], [30, 10, 0]]);
    assert_eq!(counts(ruled).await[0], [20, 20, 0]);
}
