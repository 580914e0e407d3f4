//! Dropping old records.

use std::time::Duration;

use massive_memory::{Feedback, Forget, Limits, Retention, Selection, Source};
use serde_json::{Value, json};

use crate::cli::{lines, mma};
use crate::{Scratch, cases, exported, imported, mentions, refused, replayed};

fn problems(seed: u64, count: usize) -> impl Iterator<Item = Value> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(move |_| json!({"colour": (["red", "green", "blue"][rng.usize(..3)]), "size": rng.f64() * 100.0}))
}

fn latest(episodes: u64, precedents: bool) -> Retention {
    Retention { episodes: Some(episodes), precedents, ..Retention::default() }
}

/// Everything that reads a whole log still does.
async fn is_whole(scratch: &Scratch) {
    let agent = scratch.reopened();
    _ = agent.memory().verify().await.unwrap().sound().unwrap();
    let export = exported(&agent).await;
    let (_folder, copy) = imported(&export).await;
    assert!(exported(&copy).await == export);
    _ = copy.memory().verify().await.unwrap().sound().unwrap();
    assert_eq!(replayed(&copy).await[2], 0);
    assert!(!agent.history(None, 1000).await.unwrap().is_empty());
    assert_eq!(agent.status(Some("t")).await.unwrap().len(), 1);
    agent.lessons(None).await.unwrap();
    let backup = tempfile::tempdir().unwrap();
    agent.memory().backup(backup.path().join("copy.db"), Default::default()).await.unwrap();
}

#[tokio::test]
async fn asks_go_and_precedents_stay_unless_it_is_told_otherwise() {
    let scratch = Scratch::new();
    scratch.teach(&cases(1, 300, 0)).await.unwrap();
    let asked = scratch.ask_all(problems(2, 500)).await;
    scratch.agent.feedback(asked[7].episode, "z").await.unwrap();
    let before = scratch.ask_all(problems(3, 20)).await;

    assert_eq!(scratch.agent.expire(Retention::default(), false).await.unwrap().expired, 0);
    let rehearsed = scratch.agent.expire(latest(100, false), true).await.unwrap();
    let done = scratch.agent.expire(latest(100, false), false).await.unwrap();
    assert_eq!([rehearsed.expired, done.expired, done.precedents], [419, 419, 0]);
    assert!(done.after < done.before && rehearsed.after == done.after);
    assert_eq!(
        scratch.agent.expire(latest(100, false), false).await.unwrap().after,
        scratch.agent.expire(latest(100, false), true).await.unwrap().before
    );

    refused(scratch.agent.why(asked[8].episode).await, &["no episode"]);
    assert_eq!(scratch.agent.why(asked[7].episode).await.unwrap().heard, Some("z".into()));
    assert_eq!(replayed(&scratch.agent).await, [101, 101, 0, 0]);
    for (then, now) in before.iter().zip(scratch.ask_all(problems(3, 20)).await) {
        assert_eq!(
            (&then.answer, then.confidence, &then.precedents),
            (&now.answer, now.confidence, &now.precedents)
        );
    }
    is_whole(&scratch).await;
}

#[tokio::test]
async fn what_was_learned_outlives_its_precedents_until_something_is_forgotten() {
    let scratch = Scratch::new();
    scratch.teach(&cases(1, 400, 0)).await.unwrap();
    let asked = scratch.ask_all(problems(2, 50)).await;
    assert_eq!(scratch.agent.expire(latest(110, true), false).await.unwrap().precedents, 340);
    let after = scratch.ask_all(problems(2, 50)).await;
    assert!(
        after
            .iter()
            .zip(&asked)
            .all(|(now, then)| now.source == Source::Learned && now.answer == then.answer)
    );
    mentions(&scratch.agent.why(asked[0].episode).await.unwrap().to_string(), &["has expired"]);
    let [all, _, changed, erased] = replayed(&scratch.agent).await;
    assert!(all == 100 && changed == 0 && (1..=50).contains(&erased));
    is_whole(&scratch).await;

    // The model still tells the precedents that it has seen from newer ones.
    let learned = scratch.teach(&cases(5, 20, 0)).await.unwrap().learned.unwrap();
    assert_eq!(learned.fit.unwrap().precedents, 80);

    let forget = async |expired| {
        let unknown = Selection::Fields(vec![("colour".into(), "mauve".into())]);
        scratch.agent.forget(unknown, Forget { expired, ..Forget::default() }).await.unwrap()
    };
    let spared = forget(false).await;
    assert!(spared.agents.is_empty() && spared.warnings.concat().contains("--expired"));
    assert_eq!(forget(true).await.agents[0].theories, 1, "the later model rests on none of them");
    assert!(forget(true).await.agents.is_empty());
    is_whole(&scratch).await;
}

#[tokio::test]
async fn a_size_is_kept_to_through_feedback_and_learning() {
    let (mut scratch, size) = (Scratch::with(":- task(t).").await, 400_000);
    let retention = Retention { size: Some(size), precedents: true, ..Retention::default() };
    scratch.agent = scratch.agent.with_retention(retention);
    for round in 0..60 {
        let asked = scratch.ask_all(problems(round, 200)).await;
        let heard = asked
            .iter()
            .zip(problems(round, 5))
            .map(|(own, problem)| Feedback::new(own.episode, problem["colour"].as_str().unwrap()));
        scratch.agent.feedback_all(&Vec::from_iter(heard)).await.unwrap();
        assert!(
            scratch.agent.expire(retention, true).await.unwrap().before < size * 3 / 2,
            "in round {round}"
        );
    }
    assert!(scratch.agent.status(Some("t")).await.unwrap()[0].overall.asked < 4000);
    assert_eq!(scratch.answer(json!({"colour": "red", "size": 1})).await[0], "red");
    is_whole(&scratch).await;
    let small = scratch
        .agent
        .expire(Retention { size: Some(1000), ..Retention::default() }, false)
        .await
        .unwrap();
    mentions(&small.warnings[0], &["cannot be kept within", "precedents"]);
}

#[tokio::test]
async fn others_may_write_while_it_sweeps() {
    let scratch = Scratch::with(":- task(t).").await;
    let (sweeper, mut kept) = (scratch.reopened(), Vec::new());
    for round in 0..30 {
        let asked = scratch.ask_all(problems(round, 10)).await[0].episode;
        let (swept, heard) = tokio::join!(
            sweeper.expire(latest(0, false), false),
            scratch.agent.feedback(asked, "a")
        );
        swept.unwrap();
        kept.extend(heard.ok().map(|_| asked));
    }
    for episode in kept {
        assert_eq!(scratch.agent.why(episode).await.unwrap().heard, Some("a".into()));
    }
    is_whole(&scratch).await;
}

#[tokio::test]
async fn the_command_drops_by_age_and_makes_room() {
    let scratch = Scratch::with("t(_, a).").await;
    let folder = scratch.folder.path();
    scratch.ask_all(problems(1, 3000)).await;
    let storage = scratch.agent.expire(Retention::default(), true).await.unwrap().before;
    let limited = scratch.agent.clone().with_limits(Limits { storage, ..Limits::default() });
    refused(limited.ask("t", json!({})).await, &["limit", "mma expire"]);

    assert_eq!(mma(folder, "expire", "").0, 2);
    assert_eq!(lines(folder, "expire --age 1h", "")[0]["expired"], 0);
    tokio::time::sleep(Duration::from_millis(2100)).await;
    assert_eq!(lines(folder, "expire --age 1s --all-agents", "")[0]["expired"], 3000);
    assert!(limited.ask("t", json!({})).await.is_ok());
}

#[tokio::test]
async fn a_model_answers_when_all_of_its_precedents_are_gone() {
    let scratch = Scratch::new();
    scratch.teach(&cases(1, 400, 0)).await.unwrap();
    let before = scratch.ask_all(problems(2, 50)).await;
    scratch.agent.expire(latest(0, true), false).await.unwrap();
    let after = scratch.ask_all(problems(2, 50)).await;
    assert!(
        after.iter().zip(&before).filter(|(now, then)| now.answer == then.answer).count() >= 47
    );
    assert_eq!(scratch.answer(json!({"weight": 3})).await, json!([null, "none"]));
}

#[tokio::test]
async fn what_is_left_can_still_be_retracted_corrected_and_left_dismissed() {
    let scratch = Scratch::with(":- task(t, [audit(1)]).").await;
    let (folder, out) = (scratch.folder.path(), scratch.folder.path().join("out.csv"));
    scratch.teach(&cases(1, 100, 0)).await.unwrap();
    lines(
        folder,
        &format!("ask t --file - --out {}", out.display()),
        "colour,size\nred,1\nred,2\nred,3",
    );
    let checked = scratch.agent.last_episode().await.unwrap().unwrap();
    scratch.agent.feedback(checked, "b").await.unwrap();
    scratch.agent.dismiss(&[checked]).await.unwrap();
    scratch
        .agent
        .teach("t", crate::file(&cases(2, 100, 0)).in_file("late.csv", (2..102).collect()), "label")
        .await
        .unwrap();
    scratch.ask(json!({"size": 1})).await;

    scratch.agent.expire(latest(0, false), false).await.unwrap();
    assert_eq!(scratch.agent.queue(None, 1).await.unwrap().audits, 0);
    let reviewed =
        lines(folder, &format!("feedback --file {} --confirm-unchanged", out.display()), "")
            .remove(0);
    mentions(&reviewed["warnings"].to_string(), &["2 of its rows have expired"]);

    scratch.agent.expire(latest(60, true), false).await.unwrap();
    assert_eq!(lines(folder, "retract late.csv", "")[0]["retracted"], 60);
    is_whole(&scratch).await;
}
