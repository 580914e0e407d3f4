//! The review queue, and `mma review`.

use massive_memory::Feedback;
use serde_json::json;

use crate::cli::{lines, mma};
use crate::{Scratch, exported, imported, mentions};

#[tokio::test]
async fn the_problem_that_stands_for_most_comes_first_and_its_neighbours_go_last() {
    let scratch = Scratch::with(":- task(t).").await;
    let problem = |kind: &str, n: u32| json!({"kind": kind, "region": kind, "shape": kind, "n": n.to_string()});
    let common = (0..6).map(|n| problem("common", n));
    scratch
        .ask_all(common.chain([problem("rare", 7), problem("twice", 8), problem("twice", 8)]))
        .await;

    let queue = scratch.reopened().queue(None, 3).await.unwrap();
    let told =
        queue.items.iter().map(|item| json!([item.problem.get("kind"), item.times, item.similar]));
    assert_eq!(
        told.collect::<Vec<_>>(),
        [json!(["common", 1, 5]), json!(["twice", 2, 0]), json!(["rare", 1, 0])]
    );
    assert_eq!(queue.unanswered, 8);

    scratch.agent.feedback_all(&[queue.items[0].feedback("a")]).await.unwrap();
    scratch.agent.dismiss(&[queue.items[1].episode]).await.unwrap();
    let (_folder, copy) = imported(&exported(&scratch.agent).await).await;
    let left = copy.queue(Some("t"), 1).await.unwrap();
    assert_eq!((left.unanswered, left.items[0].episode), (6, queue.items[2].episode));

    scratch.load("t(P, known) :- P.kind = rare.").await.unwrap();
    scratch.ask(problem("rare", 7)).await;
    assert_eq!(
        scratch.agent.queue(None, 0).await.unwrap().unanswered,
        5,
        "it has been answered since"
    );
}

#[tokio::test]
async fn a_random_sample_waits_until_it_is_audited_and_then_measures_accuracy() {
    let scratch = Scratch::with(":- task(t, [audit(0.2)]).  t(P, a) :- P.n >= 0.").await;
    scratch.ask_all((0..1000).map(|n| json!({"n": n}))).await;
    let queue = scratch.agent.queue(None, 11).await.unwrap();
    assert!((130..270).contains(&queue.audits) && queue.unanswered == 0, "{queue:?}");

    let (reported, checked) = queue.items.split_first().unwrap();
    let feedback =
        checked.iter().map(|item| item.feedback("a")).chain([Feedback::new(reported.episode, "b")]);
    scratch.agent.feedback_all(&Vec::from_iter(feedback)).await.unwrap();
    assert_eq!(scratch.agent.queue(None, 0).await.unwrap().audits, queue.audits - 10);
    assert_eq!(scratch.agent.status(Some("t")).await.unwrap()[0].overall.measured, 10);
}

#[tokio::test]
async fn the_command_works_through_it() {
    let scratch = Scratch::with(":- task(t, [audit(0)]).").await;
    let folder = scratch.folder.path();
    scratch.ask_all((0..4).map(|n| json!({"name": format!("n{n}")}))).await;
    let listed = lines(folder, "review", "");
    assert_eq!(listed[4], json!({"unanswered": 4, "audits": 0}));

    let (status, output, _) = mma(folder, "review t", "/why\nfirst\n/dismiss\n\n");
    assert_eq!(status, 0);
    mentions(
        &output,
        &["1 of 4", "t: no answer", "Answered 1, and dismissed 1", "2 unanswered problems"],
    );
    assert_eq!(scratch.answer(listed[0]["problem"].clone()).await, json!(["first", "feedback"]));
    lines(
        folder,
        &format!("review --dismiss {} {}", listed[2]["episode"], listed[3]["episode"]),
        "",
    );
    mentions(&mma(folder, "review", "").1, &["Nothing waits"]);
}
