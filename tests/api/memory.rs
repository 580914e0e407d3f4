//! What the memory keeps, refuses and gives up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use massive_memory::{Agent, Existing, Memory, Problems, Progress, Recall, Result, Theory};
use serde_json::json;

use crate::cli::{lines, mma};
use crate::{Scratch, file, mentions, precedents, refused};

pub fn cases(numbers: std::ops::Range<u32>) -> String {
    numbers.fold("x,kind,label\n".into(), |text, n| text + &format!("{n}.5,k{},a{n}\n", n % 7))
}

pub fn sql(scratch: &Scratch, statement: &str) -> i64 {
    let database = rusqlite::Connection::open(scratch.path()).unwrap();
    if statement.starts_with("SELECT") {
        database.query_row(statement, [], |row| row.get(0)).unwrap()
    } else {
        database.execute(statement, []).unwrap() as i64
    }
}

/// The bytes of each file in a folder.
pub fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap_or_default())).collect()
}

/// The whole of an agent's export.
pub async fn exported(agent: &Agent) -> Result<String> {
    let (mut export, mut all) = (agent.export().await?, Vec::new());
    while let Some(lines) = export.next().await? {
        all.extend(lines);
    }
    Ok(String::from_utf8(all).unwrap())
}

#[tokio::test]
async fn saved_segments_spare_the_log_and_the_log_replaces_damaged_segments() {
    let scratch = Scratch::new();
    for part in [0..70_000, 70_000..71_500, 71_500..71_510] {
        scratch.teach(&cases(part)).await.unwrap();
    }
    let problem = || json!({"x": 71_505.5, "kind": "k0"});
    let expected = precedents(&scratch.agent, problem()).await;
    assert_eq!((expected.len(), &expected[0]), (71_510, &(json!("a71505"), 0.0)));

    assert!(sql(&scratch, "UPDATE segments SET body = zeroblob(99) WHERE after > 0") > 0);
    assert!(precedents(&scratch.reopened(), problem()).await == expected);
    assert_eq!(sql(&scratch, "SELECT count(*) FROM segments WHERE length(body) = 99"), 0);

    // With the segments sound again, a new process never reads the old part of the log.
    sql(&scratch, "UPDATE log SET body = zeroblob(99) WHERE evidence = 't' AND last < 60000");
    assert!(precedents(&scratch.reopened(), problem()).await == expected);
    sql(&scratch, "DELETE FROM segments");
    refused(scratch.reopened().ask("t", problem()).await, &["damaged", "checksum"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn many_writers_lose_nothing_and_cite_the_right_episodes() {
    let scratch = Scratch::new();
    let writers = (0..4).map(|number| {
        let agent = scratch.reopened();
        tokio::spawn(async move {
            agent
                .load([Theory::read(&format!("w{number}.mma"), &format!("wrote({number})."), 256)
                    .unwrap()])
                .await
                .unwrap();
            agent.teach("t", file(&cases(0..50)), "label").await.unwrap();
            let lived = agent
                .run("t", file(&cases(1000 * (number + 1)..1000 * (number + 1) + 200)), "label")
                .await
                .unwrap();
            lived.rows.into_iter().map(|(answer, _)| answer).step_by(20).collect::<Vec<_>>()
        })
    });
    for writer in writers.collect::<Vec<_>>() {
        for answer in writer.await.unwrap() {
            assert_eq!(scratch.agent.why(answer.episode).await.unwrap().answer, answer);
            assert!(scratch.agent.why(answer.precedents[0]).await.unwrap().heard.is_some());
        }
    }
    assert_eq!(precedents(&scratch.agent, json!({})).await.len(), 50 + 4 * 200);
    mentions(
        &scratch.agent.show(None).await.unwrap(),
        &["wrote(0)", "wrote(1)", "wrote(2)", "wrote(3)"],
    );

    let asks = (0..200).map(|_| scratch.agent.clone()).map(|agent| {
        tokio::spawn(async move { agent.ask("t", json!({"x": 1})).await.unwrap().episode })
    });
    let mut episodes = std::collections::BTreeSet::new();
    for ask in asks.collect::<Vec<_>>() {
        episodes.insert(ask.await.unwrap().position());
    }
    assert_eq!(episodes.len(), 200);
}

#[tokio::test]
async fn a_correction_holds_at_once_in_another_process() {
    let scratch = Scratch::with("t(_, rule).").await;
    let (other, asked) = (scratch.reopened(), scratch.ask(json!({"a": 1})).await);
    other.feedback(asked.episode, "fixed").await.unwrap();
    assert_eq!(scratch.answer(json!({"a": 1})).await, json!(["fixed", "feedback"]));
}

#[tokio::test]
async fn an_id_means_nothing_to_another_agent_or_after_a_restore() {
    let scratch = Scratch::with("t(_, rule).").await;
    let backup = scratch.folder.path().join("backup.db");
    scratch.agent.memory().backup(&backup, Existing::Keep).await.unwrap();
    let asked = scratch.ask(json!({})).await.episode;

    let twin = Memory::new(scratch.path()).agent("twin");
    twin.load([Theory::read("rules.mma", "t(_, rule).", 256).unwrap()]).await.unwrap();
    let restored = Scratch::new();
    restored.agent.memory().restore(&backup, Existing::Keep).await.unwrap();
    for other in [twin, restored.agent.clone()] {
        assert_eq!(other.ask("t", json!({})).await.unwrap().episode.position(), asked.position());
        refused(other.why(asked).await, &["no episode"]);
        refused(other.feedback(asked, "x").await, &["no episode"]);
    }
}

#[tokio::test]
async fn one_record_can_be_removed_and_leaves_no_byte() {
    let scratch = Scratch::new();
    scratch.teach(&(cases(0..3000) + "-1,private-kind,private-answer")).await.unwrap();
    let (other, problem) = (scratch.reopened(), Problems::new([json!({"x": -1})]).unwrap());
    let episode =
        other.recall("t", problem, Recall::default()).await.unwrap()[0].neighbours[0].episode;
    for answer in ["private-first", "private-second"] {
        scratch.agent.feedback(episode, answer).await.unwrap();
    }
    let on_disk = || {
        std::fs::read_dir(scratch.folder.path()).unwrap().any(|file| {
            std::fs::read(file.unwrap().path())
                .unwrap()
                .windows(8)
                .any(|bytes| bytes == b"private-")
        })
    };
    assert!(on_disk());

    scratch.forget(episode).await.unwrap();
    assert!(!on_disk());
    refused(other.why(episode).await, &["no episode"]);
    assert_eq!(precedents(&other, json!({"x": -1})).await.len(), 3000);
}

/// Makes a database, and leaves its write-ahead log beside it as a crash would.
fn abandoned(path: &Path, statements: &str) {
    let database = rusqlite::Connection::open(path).unwrap();
    database
        .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .unwrap();
    database.execute_batch(statements).unwrap();
}

#[tokio::test]
async fn a_file_that_is_not_a_memory_of_this_format_is_left_untouched_by_every_command() {
    let sound = Scratch::new();
    lines(sound.folder.path(), "load theories/domains/routing.mma", "");
    let (elsewhere, export) = (sound.folder.path(), mma(sound.folder.path(), "export", "").1);
    std::fs::write(elsewhere.join("export.jsonl"), export).unwrap();
    let commands = format!(
        "teach t episodes/weather.csv --answer play|run t episodes/weather.csv --answer play|ask t a=1|\
         recall t a=1|learn t|feedback last x|why last|status|answers t|load theories/domains/routing.mma|\
         unload routing|show|query true|forget --text abcd|forget --everything|fork twin|export|agents|verify|\
         rebuild|import {0}/export.jsonl|backup {0}/copy.db|restore {0}/mma.db|restore {0}/mma.db --overwrite",
        elsewhere.display()
    );
    let newer = |scratch: &Scratch| {
        std::fs::copy(sound.path(), scratch.path()).unwrap();
        sql(scratch, "PRAGMA user_version = 2");
    };
    let notes = "PRAGMA journal_mode = WAL; CREATE TABLE notes (text)";
    type Maker<'a> = &'a dyn Fn(&Scratch);
    let makers: [(Maker, &str); 7] = [
        (&|own| std::fs::write(own.path(), "my notes\n".repeat(200)).unwrap(), "not a memory"),
        (&|own| std::fs::write(own.path(), "x").unwrap(), "not a memory"),
        (&|own| std::fs::create_dir(own.path()).unwrap(), "not a memory"),
        (&|own| _ = sql(own, "CREATE TABLE notes (text)"), "not a memory"),
        (&|own| abandoned(&own.path(), notes), "not a memory"),
        (&newer, "format 2"),
        (&|own| (newer(own), abandoned(&own.path(), notes)).1, "format 2"),
    ];
    for (make, part) in makers {
        let scratch = Scratch::new();
        make(&scratch);
        let (folder, before) = (scratch.folder.path(), contents(scratch.folder.path()));
        let as_backup = format!(
            "restore {0}/mma.db --overwrite|backup {0}/mma.db --overwrite",
            folder.display()
        );
        let own = commands.split('|').map(|command| (folder, command));
        for (folder, command) in own.chain(as_backup.split('|').map(|command| (elsewhere, command)))
        {
            let (status, output, errors) = mma(folder, command, "");
            assert_eq!((status, &*output), (1, ""), "{command}");
            mentions(&errors, &["mma.db", part, "untouched"]);
            assert!(contents(scratch.folder.path()) == before, "{command}");
        }
    }
}

#[tokio::test]
async fn a_reload_keeps_the_load_order_and_the_unchanged_clauses() {
    let scratch = Scratch::with("t(P, first) :- P.a = 1.  t(P, gone) :- P.a = 2.").await;
    scratch.agent.load([Theory::read("later.mma", "t(_, later).", 256).unwrap()]).await.unwrap();
    let again = Theory::read(
        "folder/rules.mma",
        "% new\nt(Q, new) :- Q.a = 3.  t(Q, first) :- Q.a = 1.",
        256,
    )
    .unwrap();
    let loaded = &scratch.agent.load([again]).await.unwrap().theories[0];
    assert_eq!((loaded.replaced, loaded.kept), (Some(2), 1));
    assert_eq!(
        (scratch.answer(json!({"a": 3})).await, scratch.answer(json!({"a": 2})).await),
        (json!(["new", "rule"]), json!(["later", "rule"]))
    );
    scratch.agent.unload(&["rules"]).await.unwrap();
    assert_eq!(scratch.answer(json!({"a": 3})).await[0], "later");
    refused(scratch.agent.unload(&["latr"]).await, &["did you mean `later`"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_run_is_not_started_again_by_teaching_another_task() {
    let scratch = Scratch::new();
    scratch.teach(&cases(0..5)).await.unwrap();
    let (other, starts) = (scratch.reopened(), Arc::new(AtomicUsize::new(0)));
    let counted = starts.clone();
    let watcher = move |progress: Progress| {
        if (progress.stage, progress.done) == ("living", 0) {
            let number = 10 + counted.fetch_add(1, Relaxed) as u32;
            let teach = other.teach("t", file(&cases(5..number.min(12))), "label");
            tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(teach))
                .unwrap();
        }
    };
    let lived = scratch
        .agent
        .clone()
        .with_progress(watcher)
        .run("u", file(&cases(0..1100)), "label")
        .await
        .unwrap();
    assert_eq!(starts.load(Relaxed), 1);
    let (last, _) = &lived.rows[1099];
    assert_eq!(scratch.reopened().why(last.episode).await.unwrap().answer, *last);
    assert_eq!(precedents(&scratch.reopened(), json!({})).await.len(), 10);
}
