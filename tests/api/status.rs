//! How tasks are doing.

use massive_memory::Feedback;
use serde_json::{Value, json};

use crate::cli::{lines, mma};
use crate::{Scratch, file, mentions, refused};

/// Some fields of each task's status.
async fn status(scratch: &Scratch, task: Option<&str>, fields: &str) -> Value {
    let all = json!(scratch.reopened().status(task).await.unwrap());
    picked(&all, fields)
}

fn picked(objects: &Value, fields: &str) -> Value {
    let pick =
        |object: &Value| Value::from_iter(fields.split(' ').map(|field| object[field].clone()));
    objects.as_array().unwrap().iter().map(pick).collect()
}

#[tokio::test]
async fn only_audited_feedback_measures_accuracy() {
    let scratch = Scratch::with("t(P, P.x).").await;
    let mut ids = Vec::new();
    for (n, x) in ["a", "a", "b", "c", "c"].into_iter().enumerate() {
        ids.push(scratch.ask(json!({"n": n, "x": x})).await.episode);
    }
    for (id, truth) in ids.iter().zip(["z", "z", "b"]) {
        scratch.agent.feedback(*id, truth).await.unwrap();
    }
    let fields = "precedents measured accuracy corrections confirmations";
    assert_eq!(status(&scratch, None, fields).await, json!([[3, 0, null, 2, 1]]));

    let audits = [ids[3], ids[4]].map(|id| Feedback { audited: true, ..Feedback::new(id, "c") });
    scratch.agent.feedback_all(&audits).await.unwrap();
    assert_eq!(status(&scratch, None, fields).await, json!([[5, 2, 1.0, 2, 3]]));
    scratch.agent.feedback(ids[4], "y").await.unwrap();
    assert_eq!(status(&scratch, None, fields).await, json!([[5, 2, 0.5, 3, 2]]));
    let confusions = &status(&scratch, None, "confusions").await[0][0];
    assert_eq!(picked(confusions, "given truth count"), json!([["a", "z", 2], ["c", "y", 1]]));

    scratch.forget(ids[4]).await.unwrap();
    assert_eq!(status(&scratch, None, fields).await, json!([[4, 1, 1.0, 2, 2]]));
    scratch.ask(json!({"n": 0, "x": "a"})).await;
    let sources = &status(&scratch, None, "sources").await[0][0];
    assert_eq!(picked(sources, "source share"), json!([["rule", 0.8], ["feedback", 0.2]]));
}

#[tokio::test]
async fn a_run_is_cut_into_periods_by_counts() {
    let scratch = Scratch::with("t(P, yes) :- P.n >= 1.").await;
    let rows: String =
        (0..30).map(|n| format!("{n},{}\n", if n < 25 { "yes" } else { "no" })).collect();
    scratch.agent.run("t", file(&format!("n,label\n{rows}")), "label").await.unwrap();
    let found = status(&scratch, Some("t"), "periods sources lived").await;
    assert_eq!(
        picked(&found[0][0], "precedents asked coverage measured accuracy"),
        json!([[10, 10, 0.9, 9, 1.0], [20, 10, 1.0, 10, 1.0], [30, 10, 1.0, 10, 0.5]])
    );
    assert!(found[0][0][0]["from"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!(picked(&found[0][1], "source answers share"), json!([["rule", 29, 1.0]]));
    assert_eq!(found[0][2], 30);
}

#[tokio::test]
async fn quantities_have_a_mean_error_and_no_confusions() {
    let scratch = Scratch::with("t(_, 2).").await;
    scratch.agent.run("t", file("n,label\n1,1.5\n2,3.5\n"), "label").await.unwrap();
    let found = status(&scratch, None, "quantity mean_error accuracy confusions").await;
    assert_eq!(found, json!([[true, 1.0, null, []]]));
}

#[tokio::test]
async fn tasks_that_were_only_taught_declared_or_called_are_there() {
    let theory = ":- task(idle, []).\n:- task(part, []).\npart(P, P.x).\nwhole(P, A) :- part(P, A).\nhelper(1, 2).";
    let scratch = Scratch::with(theory).await;
    let rows: String = (0..5000).map(|n| format!("{n},a\n")).collect();
    scratch.teach(&format!("n,label\n{rows}")).await.unwrap();
    scratch.agent.run("whole", file("x,label\na,a\n"), "label").await.unwrap();
    scratch.agent.ask("whole", json!({"x": "b"})).await.unwrap();
    assert_eq!(
        status(&scratch, None, "task precedents asked measured coverage").await,
        json!([
            ["idle", 0, 0, 0, null],
            ["part", 0, 2, 0, 1.0],
            ["t", 5000, 0, 0, null],
            ["whole", 1, 2, 1, 1.0]
        ])
    );
    assert_eq!(status(&scratch, Some("part"), "task asked").await, json!([["part", 2]]));
    refused(scratch.agent.status(Some("hole")).await, &["no task named `hole`", "whole"]);
}

#[test]
fn the_program_words_it_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, memory) = (folder.path(), folder.path().join("mma.db"));
    assert_eq!((mma(folder, "status", "").0, memory.exists()), (1, false));
    lines(folder, "teach t - --answer label", "x,label\na,yes\n");
    lines(folder, "ask t x=a", "");
    lines(folder, "feedback last no", "");
    let before = std::fs::read(&memory).unwrap();
    let parts =
        ["2: 1 taught, 1 from feedback", "not measured", "precedent 100.0%", "1  yes -> no"];
    mentions(&mma(folder, "status", "").1, &parts);
    assert_eq!(std::fs::read(&memory).unwrap(), before);
    lines(folder, "feedback last no --audit", "");
    mentions(&mma(folder, "status t", "").1, &["0.0% on 1 checked"]);
}
