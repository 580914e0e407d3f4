//! Real processes that are killed, or that run out of room.

use std::collections::BTreeSet;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::cli::lines;
use crate::memory::{cases, contents};
use crate::mentions;

/// Starts `mma` in a folder, after some commands of the shell.
fn start(folder: &Path, before: &str, line: &str) -> Child {
    Command::new("sh")
        .args(["-c", &format!("{before} exec \"$0\" --json --memory mma.db {line}")])
        .arg(env!("CARGO_BIN_EXE_mma"))
        .current_dir(folder)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// A folder with a memory of five cases, and a file of 20,000 more.
fn prepared() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    lines(folder.path(), "teach t - --answer label --no-learn", &cases(0..5));
    std::fs::write(folder.path().join("cases.csv"), cases(5..20_005)).unwrap();
    folder
}

const TEACH: &str = "teach t cases.csv --answer label --no-learn";

/// The id and the field `x` of each episode, in a memory that must be sound.
fn stored(folder: &Path) -> BTreeSet<(String, String)> {
    assert_eq!(lines(folder, "verify", "")[0]["damage"], serde_json::json!([]));
    let episodes =
        lines(folder, "export", "").into_iter().filter(|line| line["episode"].is_string());
    episodes.map(|line| (line["episode"].to_string(), line["problem"]["x"].to_string())).collect()
}

#[test]
fn a_killed_process_loses_no_answer_that_it_printed() {
    let (folder, mut printed) = (prepared(), BTreeSet::new());
    let problems: String = (0..3000).map(|n| format!("{{\"x\": {n}.25}}\n")).collect();
    std::fs::write(folder.path().join("new.jsonl"), problems).unwrap();
    for wanted in [200, 70_000, 150_000] {
        // It cannot end by itself, since nobody reads the rest of its output.
        let mut child = start(folder.path(), "", "ask t --file new.jsonl");
        let mut output = vec![0; wanted];
        child.stdout.as_mut().unwrap().read_exact(&mut output).unwrap();
        child.kill().unwrap();
        let done = child.wait_with_output().unwrap();
        assert_eq!(done.status.signal(), Some(9));
        output.extend(done.stdout);
        let answers = serde_json::Deserializer::from_slice(&output).into_iter::<Value>();
        let each = (0..).zip(answers.map_while(Result::ok));
        printed.extend(each.map(|(n, answer)| (answer["episode"].to_string(), format!("{n}.25"))));
    }
    assert!(printed.len() > 500 && printed.is_subset(&stored(folder.path())));
}

#[test]
fn a_teaching_that_is_killed_as_it_writes_is_whole_or_absent() {
    for written in [1, 200_000, 500_000] {
        let folder = prepared();
        let (mut child, wal) = (start(folder.path(), "", TEACH), folder.path().join("mma.db-wal"));
        while child.try_wait().unwrap().is_none() {
            if wal.metadata().is_ok_and(|wal| wal.len() >= written) {
                child.kill().unwrap();
            }
        }
        let count = stored(folder.path()).len();
        assert!(count == 20_005 || (count == 5 && !child.wait().unwrap().success()), "{count}");
    }
}

#[test]
fn a_process_that_runs_out_of_room_or_dies_of_it_changes_nothing() {
    let folder = prepared();
    let before = stored(folder.path());
    for (trap, status) in [("trap '' XFSZ;", Some(1)), ("", None)] {
        for blocks in [70, 200, 400] {
            let limit = format!("{trap} ulimit -c 0; ulimit -f {blocks};");
            let done = start(folder.path(), &limit, TEACH).wait_with_output().unwrap();
            assert_eq!((done.status.code(), done.stdout.len()), (status, 0));
            assert_eq!(String::from_utf8_lossy(&done.stderr).contains("disk"), status.is_some());
            assert_eq!(stored(folder.path()), before);
        }
    }
    assert!(start(folder.path(), "", TEACH).wait_with_output().unwrap().status.success());
    assert_eq!(stored(folder.path()).len(), 20_005);
}

#[test]
fn a_backup_that_is_cut_short_never_has_the_final_name() {
    let folder = prepared();
    let (before, limit) = (contents(folder.path()), "ulimit -c 0; ulimit -f 100;");
    let failed = start(folder.path(), &format!("trap '' XFSZ; {limit}"), "backup copy.db");
    mentions(
        &String::from_utf8(failed.wait_with_output().unwrap().stderr).unwrap(),
        &["copy.db cannot be written"],
    );
    assert!(contents(folder.path()) == before);

    let killed = start(folder.path(), limit, "backup copy.db").wait_with_output().unwrap();
    assert!(killed.status.signal().is_some() && !folder.path().join("copy.db").exists());
}
