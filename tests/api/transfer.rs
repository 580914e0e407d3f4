//! Exporting and importing a whole agent.

use massive_memory::{Feedback, Retraction};
use serde_json::{Value, json};

use crate::{Scratch, cases, exported, file, imported, precedents, refused, replayed};

/// An agent with every kind of entry.
async fn eventful() -> Scratch {
    let rules =
        ":- task(half, []).  half(P, H) :- H is P.size / 2.0.  u(P, f(H, [x])) :- half(P, H).";
    let scratch = Scratch::with(rules).await;
    let agent = &scratch.agent;
    scratch.teach(&cases(1, 60, 0)).await.unwrap();
    let bad = agent.run("t", file(&cases(2, 20, 1)), "label").await.unwrap().rows[0].0.episode;
    agent.retract(Retraction::Episode(bad), false).await.unwrap();
    let asked = agent.ask_all("t", file(&cases(3, 5, 0))).await.unwrap().answers;
    agent
        .ask("u", json!({"size": 4, "odd": {"$compound": "é\n\u{2028}"}, "big": 1e300}))
        .await
        .unwrap();
    let audit = Feedback { audited: true, ..Feedback::new(asked[0].episode, "a") };
    agent.feedback_all(&[audit, Feedback::new(asked[1].episode, "b")]).await.unwrap();
    scratch.forget(asked[4].episode).await.unwrap();
    scratch
}

#[tokio::test]
async fn an_imported_agent_is_the_same_agent_with_the_same_ids_and_evidence() {
    let old = eventful().await;
    let text = exported(&old.agent).await;
    let (_folder, new) = imported(&text).await;
    assert_eq!(exported(&new).await, text);
    assert_eq!(replayed(&new).await, [25, 25, 0, 0]);
    assert_eq!(precedents(&new, json!({"size": 1})).await.len(), 62);
    assert_eq!(
        json!(new.status(None).await.unwrap()),
        json!(old.agent.status(None).await.unwrap())
    );
    let last = old.agent.last_episode().await.unwrap().unwrap();
    assert_eq!(json!(new.why(last).await.unwrap()), json!(old.agent.why(last).await.unwrap()));
    for agent in [&old.agent, &new] {
        agent.feedback(last, "heard").await.unwrap();
    }
    let mut answers = Vec::new();
    for agent in [&old.agent, &new] {
        let all = agent.ask_all("t", file(&cases(4, 40, 0))).await.unwrap().answers;
        answers.push(
            all.into_iter()
                .map(|one| (one.answer, one.confidence, one.precedents))
                .collect::<Vec<_>>(),
        );
    }
    assert_eq!(answers[0], answers[1]);
}

#[tokio::test]
async fn the_manual_has_every_field_of_an_export() {
    let manual = include_str!("../../docs/export.md");
    for line in exported(&eventful().await.agent).await.lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        let parts = [&line, &line["asked"], &line["asked"]["snapshot"], &line["asked"]["outcome"]];
        for name in parts.into_iter().filter_map(Value::as_object).flat_map(|part| part.keys()) {
            assert!(manual.contains(&format!("`{name}`")), "{name} is not described");
        }
    }
}

#[tokio::test]
async fn an_export_that_is_cut_short_altered_or_newer_imports_nothing() {
    let text = exported(&eventful().await.agent).await;
    let (lines, scratch): (Vec<&str>, _) = (text.lines().collect(), Scratch::new());
    let without = |gone: usize| [&lines[..gone], &lines[gone + 1..]].concat().join("\n");
    for (text, cause) in [
        (without(lines.len() - 1), "not a whole export"),
        (without(30), "line 31"),
        (without(0), "use `mma teach`"),
        (text[..text.len() - 9].into(), "EOF"),
        (text.replacen("\"export\":1", "\"export\":2", 1), "later release"),
        (text.replacen("\"truth\"", "\"thruth\"", 1), "thruth"),
    ] {
        refused(scratch.agent.import("agent.jsonl", text).await, &["agent.jsonl", cause]);
    }
    assert!(!scratch.path().exists());
    scratch.agent.import("agent.jsonl", text.replace('\n', "\r\n\r\n")).await.unwrap();
    refused(scratch.agent.import("agent.jsonl", text).await, &["exists already"]);
}
