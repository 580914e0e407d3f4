//! `choose(learned)`.

use massive_memory::{Feedback, Moment, Replay};
use serde_json::{Value, json};

use crate::{Calls, Scratch, mentions, replayed};

const THEORY: &str =
    ":- task(t, [choose(learned)]).  t(P, A) :- tool(pdf_text, P, A).  t(P, A) :- tool(ocr, P, A).";

/// Two tools, of which the cheaper only works where this says so.
async fn ladder(theory: &str, works: fn(&Value) -> bool) -> (Scratch, [Calls; 2]) {
    let [cheap, dear] = <[Calls; 2]>::default();
    let scratch = Scratch::with(theory)
        .await
        .with_tool("pdf_text", cheap.tool(move |p| json!(works(&p).then_some("text"))));
    (scratch.with_tool("ocr", dear.tool(|_| json!("image")).cost(2.0)), [cheap, dear])
}

fn problems(seed: u64, count: usize) -> impl Iterator<Item = Value> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(move |_| {
        let name = format!("{}.{}", rng.u32(..), ["pdf", "png"][rng.usize(..2)]);
        json!({"vendor": rng.char('a'..='d'), "layout": rng.char('a'..='b'), "region": rng.char('a'..='c'), "pages": rng.u8(..), "file": name, "era": seed})
    })
}

#[tokio::test]
async fn it_finds_what_decides_among_fields_that_do_not() {
    let concepts: [fn(&Value) -> bool; 3] = [
        |p| (p["vendor"].as_str() < Some("c")) == (p["layout"] == "a"),
        |p| p["pages"].as_u64() < Some(120),
        |p| p["file"].as_str().unwrap().ends_with("pdf"),
    ];
    for works in concepts {
        let (scratch, [cheap, dear]) = ladder(THEORY, works).await;
        scratch.ask_all(problems(1, 600)).await;
        let suited = problems(2, 400).filter(works).count();
        _ = (cheap.take(), dear.take());
        scratch.ask_all(problems(2, 400)).await;
        let (wasted, dear) = (cheap.take(), dear.take());
        let (wasted, needless) = (wasted + dear - 400, dear + suited - 400);
        assert!(
            wasted < 40 && needless < 30,
            "{wasted} calls failed, and {needless} were dearer than need be"
        );
        assert_eq!(replayed(&scratch.reopened()).await, [1000, 1000, 0, 0]);
    }
}

#[tokio::test]
async fn a_cheaper_method_is_skipped_with_its_reason_and_tried_again_now_and_then() {
    let (scratch, [cheap, _]) = ladder(THEORY, |p| p["id"].as_u64() >= Some(1000)).await;
    let asked = scratch.ask_all((0..100).map(|id| json!({"id": id}))).await;
    let tried = cheap.take();
    assert!((3..10).contains(&tried), "{tried}");
    let why = scratch.agent.why(asked[99].episode).await.unwrap().to_string();
    mentions(
        &why,
        &[&format!("skipped pdf_text: failed {tried} of {tried} like this one"), "[ocr, pdf_text]"],
    );

    let mended = scratch.ask_all((1000..1150).map(|id| json!({"id": id}))).await;
    assert!(mended[100..].iter().all(|own| own.answer == Some("text".into())));
    let one = Some(Moment::from(asked[50].episode));
    let found = scratch
        .reopened()
        .replay(Replay { from: one.clone(), to: one, ..Replay::default() })
        .await
        .unwrap();
    assert_eq!([found.tally.episodes, found.tally.same], [1, 1]);
}

#[tokio::test]
async fn a_file_is_answered_as_its_rows_are_one_by_one() {
    let works = |p: &Value| p["vendor"] == "a";
    let [(whole, _), (apart, _)] = [ladder(THEORY, works).await, ladder(THEORY, works).await];
    for (together, problem) in whole.ask_all(problems(3, 80)).await.into_iter().zip(problems(3, 80))
    {
        assert_eq!(together.answer, apart.ask(problem).await.answer);
    }
}

#[tokio::test]
async fn it_goes_by_cost_and_by_feedback_and_leaves_a_catch_all_last() {
    let theory = ":- task(t, [choose(learned)]).  t(P, A) :- tool(ocr, P, A).  t(P, A) :- tool(pdf_text, P, A).  t(_, unknown).";
    let (scratch, [_, dear]) = ladder(theory, |_| true).await;
    let asked = scratch.ask_all(problems(4, 40)).await;
    assert!(dear.take() == 0 && asked.iter().all(|own| own.answer == Some("text".into())));

    let wrong = asked.iter().zip(problems(4, 40)).filter(|(_, problem)| problem["layout"] == "a");
    scratch
        .agent
        .feedback_all(&Vec::from_iter(wrong.map(|(own, _)| Feedback::new(own.episode, "image"))))
        .await
        .unwrap();
    assert_eq!(scratch.answer(json!({"layout": "a"})).await, json!(["image", "tool"]));
    assert_eq!(scratch.answer(json!({"layout": "b"})).await, json!(["text", "tool"]));
}

#[tokio::test]
async fn a_subtask_learns_its_own_choice() {
    let theory = ":- task(read, [choose(learned)]).  read(P, A) :- tool(pdf_text, P, A).  read(P, A) :- tool(ocr, P, A).
        t(P, A) :- read({vendor: P.vendor}, A).";
    let (scratch, [cheap, _]) = ladder(theory, |p| p["vendor"] == "a").await;
    scratch.ask_all(problems(5, 300)).await;
    assert!(cheap.take() < 130);
    assert_eq!(replayed(&scratch.reopened()).await, [300, 300, 0, 0]);
}
