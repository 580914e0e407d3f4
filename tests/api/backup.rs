//! Backing up, and restoring.

use std::collections::BTreeSet;
use std::path::PathBuf;

use massive_memory::Existing::{Keep, Overwrite};
use massive_memory::{Memory, Theory};
use serde_json::json;

use crate::cli::{lines, mma};
use crate::memory::{cases, contents, exported, sql};
use crate::{Scratch, file, mentions, precedents, refused};

/// A memory of 1,100 cases that no process has open, and its backup.
fn backed_up() -> (Scratch, PathBuf) {
    let scratch = Scratch::new();
    let (folder, backup) = (scratch.folder.path(), scratch.folder.path().join("backup.db"));
    lines(folder, "teach t - --answer label --no-learn", &cases(0..1100));
    let copied = lines(folder, &format!("backup {}", backup.display()), "");
    assert_eq!(
        copied,
        [json!({"agents": 1, "entries": lines(folder, "agents", "")[0]["entries"]})]
    );
    (scratch, backup)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_made_while_others_write_has_all_that_was_acknowledged_before_it() {
    let scratch = Scratch::with("t(_, rule).").await;
    let (sender, mut acknowledged) = tokio::sync::mpsc::unbounded_channel();
    let writers = [0, 1].map(|_| {
        let (agent, sender) = (scratch.reopened(), sender.clone());
        tokio::spawn(async move {
            while sender.send(agent.ask("t", json!({})).await.unwrap().episode).is_ok() {}
        })
    });
    let (memory, mut copies) = (scratch.agent.memory(), Vec::new());
    for round in 0..5 {
        let (mut before, path) = (Vec::new(), scratch.folder.path().join(format!("{round}.db")));
        acknowledged.recv_many(&mut before, usize::MAX).await;
        memory.backup(&path, Keep).await.unwrap();
        assert_eq!(memory.verify().await.unwrap().damage, []);
        memory.rebuild().await.unwrap();
        let copy = exported(&Memory::new(path).agent("default")).await.unwrap();
        before.iter().for_each(|episode| mentions(&copy, &[&episode.to_string()]));
        copies.push(copy);
    }
    drop(acknowledged);
    for writer in writers {
        writer.await.unwrap();
    }
    let whole = exported(&scratch.agent).await.unwrap();
    let entries = |export: &'_ str| export.split_once('\n').unwrap().1.to_owned();
    assert!(copies.iter().all(|copy| entries(&whole).starts_with(&entries(copy))));
}

#[tokio::test]
async fn a_backup_overwrites_nothing_unasked_and_never_the_memory() {
    let (scratch, backup) = backed_up();
    let (folder, memory) = (scratch.folder.path(), scratch.agent.memory());
    let first = std::fs::read(&backup).unwrap();
    let asked = scratch.ask(json!({"x": 1})).await.episode;
    let names: BTreeSet<_> =
        std::fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();

    refused(memory.backup(&backup, Keep).await, &["backup.db exists", "--overwrite"]);
    refused(memory.backup(scratch.path(), Overwrite).await, &["the memory itself"]);
    refused(memory.backup(folder.join("mma.db-journal"), Keep).await, &["the memory itself"]);
    refused(memory.backup(folder.join("mma.db-wal"), Overwrite).await, &["mma.db-wal"]);
    refused(memory.backup(folder.join("no/such.db"), Keep).await, &["such.db cannot be written"]);
    let other = Scratch::with("t(_, rule).").await;
    refused(memory.backup(other.path(), Overwrite).await, &["in use"]);
    refused(Scratch::new().agent.memory().backup(&backup, Overwrite).await, &["no memory"]);
    assert!(std::fs::read(&backup).unwrap() == first);

    memory.backup(&backup, Overwrite).await.unwrap();
    assert!(std::fs::read_dir(folder).unwrap().all(|file| names.contains(&file.unwrap().path())));
    Memory::new(&backup).agent("default").why(asked).await.unwrap();
}

#[tokio::test]
async fn a_damaged_log_is_neither_backed_up_nor_restored() {
    let (scratch, backup) = backed_up();
    let (sound, _) = backed_up();
    sql(&scratch, "UPDATE log SET body = x'00' WHERE evidence = 't'");
    let before = [&scratch, &sound].map(|own| contents(own.folder.path()));
    let (status, _, errors) =
        mma(scratch.folder.path(), &format!("backup {} --overwrite", backup.display()), "");
    assert!(status == 1 && errors.contains("damaged"), "{errors}");
    let (status, _, errors) =
        mma(sound.folder.path(), &format!("restore {} --overwrite", scratch.path().display()), "");
    assert!(status == 1 && errors.contains("damaged, so nothing was restored"), "{errors}");
    assert!([&scratch, &sound].map(|own| contents(own.folder.path())) == before);
    refused(
        sound.agent.memory().restore("no-such.db", Overwrite).await,
        &["no backup at no-such.db"],
    );
}

#[tokio::test]
async fn a_restore_loses_nothing_unasked_and_gives_back_the_same_agents() {
    let (scratch, backup) = backed_up();
    let (memory, bytes) = (scratch.agent.memory(), std::fs::read(&backup).unwrap());
    let then = exported(&scratch.agent).await.unwrap();
    scratch.agent.fork("twin").await.unwrap();
    refused(
        memory.restore(&backup, Keep).await,
        &["--overwrite", "`twin` has", "and 0 in the backup"],
    );
    refused(memory.restore(scratch.path(), Overwrite).await, &["the memory itself"]);
    assert_eq!(memory.agents().await.unwrap().len(), 2);

    let fresh = Scratch::new();
    lines(fresh.folder.path(), &format!("restore {}", backup.display()), "");
    assert_eq!(exported(&fresh.agent).await.unwrap(), then);
    let verified = fresh.agent.memory().verify().await.unwrap().sound().unwrap();
    assert_eq!(verified.segments, 1);
    assert!(std::fs::read(&backup).unwrap() == bytes);

    // Forgetting still reaches a fork that has been through a backup.
    memory.backup(&backup, Overwrite).await.unwrap();
    fresh.agent.memory().restore(&backup, Overwrite).await.unwrap();
    assert_eq!(fresh.agent.memory().agents().await.unwrap()[1].fork_of.as_deref(), Some("default"));
}

#[tokio::test]
async fn a_restore_mends_a_memory_that_is_overwritten_or_cut_short() {
    let (scratch, backup) = backed_up();
    let (folder, bytes) = (scratch.folder.path(), std::fs::read(scratch.path()).unwrap());
    let (then, restore) = (mma(folder, "export", "").1, format!("restore {}", backup.display()));
    let wiped = |from: usize| [&bytes[..from], &vec![0xa5; bytes.len() - from]].concat();
    for spoiled in [wiped(100), wiped(16384), bytes[..bytes.len() / 2].into()] {
        std::fs::write(scratch.path(), &spoiled).unwrap();
        mentions(&mma(folder, &restore, "").2, &["exists", "--overwrite"]);
        assert!(std::fs::read(scratch.path()).unwrap() == spoiled);
        lines(folder, &format!("{restore} --overwrite"), "");
        lines(folder, "verify", "");
        assert_eq!(mma(folder, "export", "").1, then);
    }
}

#[tokio::test]
async fn a_live_process_notices_a_restore_even_once_the_log_has_grown_back() {
    let (scratch, backup) = backed_up();
    let (folder, twin) = (scratch.folder.path(), scratch.agent.sibling("twin"));
    let rule = |answer: &str| [Theory::read("r.mma", &format!("t(_, {answer})."), 9).unwrap()];
    scratch.agent.store("t", file("x,kind,label\n-1.5,k0,lost"), "label").await.unwrap();
    twin.load(rule("lost")).await.unwrap();
    assert_eq!(precedents(&scratch.agent, json!({"x": -1.5})).await[0].0, "lost");
    assert_eq!(twin.ask("t", json!({})).await.unwrap().answer, Some("lost".into()));

    lines(folder, &format!("restore {} --overwrite", backup.display()), "");
    lines(folder, "teach t - --answer label --no-learn", "x,kind,label\n-1.5,k0,anew");
    let other = scratch.reopened().sibling("twin");
    other.load(rule("anew")).await.unwrap();
    other.ask("t", json!({})).await.unwrap();
    let found = precedents(&scratch.agent, json!({"x": -1.5})).await;
    assert_eq!((found.len(), &found[0].0), (1101, &json!("anew")));
    assert_eq!(twin.ask("t", json!({})).await.unwrap().answer, Some("anew".into()));
}

#[cfg(unix)]
#[tokio::test]
async fn a_live_process_follows_a_memory_that_is_moved_aside_and_restored() {
    let (scratch, backup) = backed_up();
    let (folder, restore) = (scratch.folder.path(), format!("restore {}", backup.display()));
    let lost = scratch.ask(json!({"x": 1})).await.episode;
    for suffix in ["", "-wal", "-shm"] {
        assert_eq!(mma(folder, &restore, "").0, 1);
        let [from, to] = ["mma.db", "old.db"].map(|name| folder.join(format!("{name}{suffix}")));
        std::fs::rename(from, to).unwrap();
    }
    lines(folder, &restore, "");
    refused(scratch.agent.why(lost).await, &["no episode"]);
    lines(folder, &format!("why {}", scratch.ask(json!({"x": 1})).await.episode), "");
}
