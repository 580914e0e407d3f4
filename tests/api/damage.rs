//! Damage gives the right answer or is named, and `verify` and `rebuild` deal with it.

use fastrand::Rng;
use massive_memory::{Damage, Error, Memory, Problems, Recall, Result};
use serde_json::{Value, json};

use crate::cli::{lines, mma};
use crate::memory::{cases, contents, exported, sql};
use crate::{Scratch, disk, mentions, refused};

const PAGE: usize = 16384;

/// A closed memory with two agents, two tasks, a saved segment, asks and feedback.
fn sample() -> Scratch {
    let scratch = Scratch::new();
    let run = |line: &str, input: &str| lines(scratch.folder.path(), line, input);
    run("teach u - --answer label --no-learn", &cases(0..3));
    run("fork twin", "");
    run("teach t - --answer label --no-learn", &cases(0..1030));
    run("ask t x=7.5 kind=k0", "");
    run("feedback last fixed", "");
    run("teach t - --answer label --no-learn", "x,kind,label\n-1.5,marker,last");
    run("teach u - --answer label --no-learn", &cases(3..5));
    scratch
}

fn copy_of(bytes: &[u8]) -> Scratch {
    let scratch = Scratch::new();
    std::fs::write(scratch.path(), bytes).unwrap();
    scratch
}

async fn damage(scratch: &Scratch) -> Vec<Damage> {
    Memory::new(scratch.path()).verify().await.unwrap().damage
}

/// What a user would see of the sample, through each way of reading it and one of writing.
async fn seen(memory: &Memory) -> Vec<Result<Value>> {
    let (agent, problem) = (memory.agent("default"), json!({"x": 7.5, "kind": "k0"}));
    let mut all = vec![memory.agents().await.map(|agents| json!(agents))];
    for (agent, task) in [(&agent, "t"), (&agent, "u"), (&memory.agent("twin"), "u")] {
        let (problems, all_of_them) =
            (Problems::new([&problem]).unwrap(), Recall { k: 9999, ..Recall::default() });
        all.push(agent.recall(task, problems, all_of_them).await.map(|found| json!(found)));
    }
    all.push(agent.status(None).await.map(|status| json!(status)));
    all.push(exported(&agent).await.map(Value::from));
    all.push(
        agent.ask("t", &problem).await.map(|own| json!([own.answer, own.source, own.precedents])),
    );
    all
}

/// The offsets that say where things are: the headers of the file and of its pages, and the start of each row.
fn structure(bytes: &[u8]) -> Vec<usize> {
    let (mut offsets, word) = (Vec::from_iter(0..100), |at: usize| {
        usize::from(u16::from_be_bytes([bytes[at], bytes[at + 1]]))
    });
    for page in (0..bytes.len()).step_by(PAGE) {
        let header = page.max(100);
        let (length, row) = match bytes[header] {
            2 | 5 => (12, 16),
            10 => (8, 24),
            13 => (8, 64),
            _ => (4, 0),
        };
        let cells = if row > 0 { word(header + 3) } else { 0 };
        offsets.extend(header..header + length + 2 * cells);
        for start in (0..cells).map(|cell| page + word(header + length + 2 * cell)) {
            offsets.extend(start..(start + row).min(page + PAGE));
        }
    }
    offsets.sort_unstable();
    offsets.dedup();
    offsets
}

/// Flips bits at some offsets of the sample, one offset at a time.
async fn flip(choose: impl FnOnce(&[u8]) -> Vec<(usize, u8)>) {
    let bytes = std::fs::read(sample().path()).unwrap();
    let expected: Vec<Value> =
        seen(copy_of(&bytes).agent.memory()).await.into_iter().map(Result::unwrap).collect();
    let (flips, mut named) = (choose(&bytes), 0);
    for &(offset, bits) in &flips {
        let mut flipped = bytes.clone();
        flipped[offset] ^= bits;
        let (scratch, trial) = (copy_of(&flipped), format!("offset {offset}, bits {bits:#x}"));
        let _unsynced = disk::watch(scratch.folder.path());
        let memory = scratch.agent.memory();
        let is_sound = memory.verify().await.is_ok_and(|verified| verified.damage.is_empty());
        for (found, expected) in seen(memory).await.into_iter().zip(&expected) {
            match found {
                Ok(found) => assert!(found == *expected, "{trial}: a wrong answer"),
                Err(Error::Store(error)) => {
                    assert!(!is_sound, "{trial}: verify missed that {error}")
                }
                Err(other) => panic!("{trial}: {other}"),
            }
        }
        named += usize::from(!is_sound);
    }
    assert!(named > flips.len() / 2, "{named} of {}", flips.len());
}

#[tokio::test]
async fn a_flipped_bit_gives_the_right_answer_or_named_damage() {
    flip(|bytes| {
        let rng = &mut Rng::with_seed(1);
        let mut offsets = rng.choose_multiple(structure(bytes), 250);
        offsets.extend((0..50).map(|_| rng.usize(..bytes.len())));
        offsets.into_iter().map(|offset| (offset, 1 << rng.u8(..8))).collect()
    })
    .await;
}

#[tokio::test]
#[ignore = "it takes minutes"]
async fn every_flip_in_the_structure_gives_the_right_answer_or_named_damage() {
    let each = |offset| [1, 4, 0x80].map(|bits| (offset, bits));
    flip(|bytes| structure(bytes).into_iter().flat_map(each).collect()).await;
}

#[tokio::test]
async fn a_changed_or_lost_row_is_named_by_its_agent_and_positions_and_hides_nothing() {
    let sample = sample();
    let bytes = std::fs::read(sample.path()).unwrap();
    let own = "agent = (SELECT id FROM agents WHERE name = 'default')";
    let last = sql(&sample, &format!("SELECT max(last) FROM log WHERE evidence = 't' AND {own}"));
    let row = format!("WHERE last = {last} AND {own}");
    let changes = [
        "evidence = 'u'",
        "evidence = NULL",
        "parts = 7",
        "first = first - 1",
        "previous = 0",
        "body = x'00'",
    ];
    let on_rows = changes.iter().map(|change| format!("UPDATE log SET {change} {row}"));
    let on_heads = [
        "position = position - 1",
        "version = version - 1",
        "removals = 1",
        "tips = x'00'",
        "id = 1",
    ]
    .map(|change| format!("UPDATE agents SET {change} WHERE name = 'default'"));
    for statement in on_rows.chain([format!("DELETE FROM log {row}")]).chain(on_heads) {
        let scratch = copy_of(&bytes);
        assert_eq!(sql(&scratch, &statement), 1);
        let (found, positions) =
            (damage(&scratch).await, statement.contains(&row).then_some([last as u64; 2]));
        assert_eq!(
            (found[0].agent.as_deref(), found[0].positions),
            (Some("default"), positions),
            "{statement}"
        );
        refused(scratch.agent.ask("t", json!({"x": 1})).await, &["damaged", "agent `default`"]);
        scratch.agent.sibling("twin").ask("u", json!({"x": 1})).await.unwrap();

        // The saved segment may be all that is left of something.
        refused(scratch.agent.memory().rebuild().await, &["damaged"]);
        assert_eq!(sql(&scratch, "SELECT count(*) FROM segments"), 1);
    }
}

#[tokio::test]
async fn a_segment_that_passes_its_checksum_is_still_compared_with_the_log() {
    // Two imports differ in one value of one case.
    let export = mma(sample().folder.path(), "export", "").1;
    let [own, other] = [export.replace("\"x\":70.5", "\"x\":70.25"), export].map(|export| {
        let scratch = Scratch::new();
        lines(scratch.folder.path(), "import -", &export);
        scratch
    });
    let database = rusqlite::Connection::open(own.path()).unwrap();
    database.execute("ATTACH ? AS other", [other.path().to_str()]).unwrap();
    database.execute("REPLACE INTO segments SELECT * FROM other.segments", []).unwrap();
    refused(own.agent.memory().verify().await.unwrap().sound(), &["task `t` differs from the log"]);
}

#[tokio::test]
async fn verify_writes_nothing_and_names_an_overwritten_or_truncated_file() {
    let sample = sample();
    let (folder, bytes) = (sample.folder.path(), std::fs::read(sample.path()).unwrap());
    let entries =
        lines(folder, "agents", "").iter().map(|own| own["entries"].as_u64().unwrap()).sum::<u64>();
    let sound = json!({"agents": 2, "entries": entries, "segments": 1, "damage": []});
    assert_eq!(lines(folder, "verify", ""), [sound]);
    assert!(contents(folder).into_values().eq([bytes.clone()]));

    let mut overwritten = bytes.clone();
    overwritten[bytes.windows(6).position(|some| some == b"marker").unwrap()] = b'b';
    for spoiled in [&overwritten, &bytes[..bytes.len() / 2]] {
        std::fs::write(sample.path(), spoiled).unwrap();
        let (status, output, errors) = mma(folder, "verify --json", "");
        assert_eq!(status, 1);
        mentions(&errors, &["damaged", "agent `default`, position", "mma restore"]);
        assert!(
            serde_json::from_str::<Value>(&output).unwrap()["damage"][0]["positions"].is_array()
        );
        assert!(contents(folder).into_values().eq([spoiled.to_vec()]));
    }
    // SQLite reads zeros past the end, so losing only those loses nothing.
    for length in [20, 100, PAGE, bytes.iter().rposition(|byte| *byte != 0).unwrap()] {
        let (status, _, errors) = mma(copy_of(&bytes[..length]).folder.path(), "verify", "");
        assert!(status == 1 && (errors.contains("damaged") || length < 100), "{length}: {errors}");
    }
}

#[tokio::test]
async fn rebuild_repairs_segments_and_indexes_and_changes_no_answer() {
    let sample = sample();
    let bytes = std::fs::read(sample.path()).unwrap();
    let answers = async |scratch: &Scratch| -> Vec<Value> {
        seen(scratch.reopened().memory()).await.into_iter().map(Result::unwrap).collect()
    };
    let (expected, segment) = (answers(&copy_of(&bytes)).await, copy_of(&bytes));
    sql(&segment, "UPDATE segments SET through = through - 1");
    assert!(matches!(&damage(&segment).await[..], [Damage { derived: true, .. }]));
    mentions(&mma(segment.folder.path(), "verify", "").2, &["segment of task `t`", "log is whole"]);

    let mut spoiled = vec![segment];
    for name in ["evidence", "positions", "names"] {
        // The index loses its last entry.
        let root =
            sql(&sample, &format!("SELECT rootpage FROM sqlite_schema WHERE name = '{name}'"));
        let mut hiding = bytes.clone();
        hiding[(root as usize - 1) * PAGE + 4] -= 1;
        spoiled.push(copy_of(&hiding));
    }
    for scratch in spoiled {
        assert!(!damage(&scratch).await.is_empty());
        assert_eq!(
            lines(scratch.folder.path(), "rebuild", ""),
            [json!({"agents": 2, "segments": 1})]
        );
        assert_eq!(damage(&scratch).await, []);
        assert!(answers(&scratch).await == expected);
    }
}

#[tokio::test]
async fn a_flipped_bit_in_the_write_ahead_log_is_named_if_two_commits_follow_it() {
    let scratch = Scratch::with("t(_, rule).").await;
    let (wal, mut ends) = (scratch.folder.path().join("mma.db-wal"), Vec::new());
    for _ in 0..5 {
        scratch.ask(json!({})).await;
        ends.push(wal.metadata().unwrap().len() as usize);
    }
    let (file, log) = (std::fs::read(scratch.path()).unwrap(), std::fs::read(&wal).unwrap());
    let (whole, mut rng) = (exported(&scratch.agent).await.unwrap(), Rng::with_seed(2));
    let headers = (0..32 + 24).chain(ends[2] - PAGE - 24..ends[2] - PAGE);
    let torn = (ends[3] + 1..ends[4]).step_by(9000);
    for offset in headers.chain((0..20).map(|_| rng.usize(..ends[2]))).chain(torn) {
        let (crashed, mut flipped) = (copy_of(&file), log.clone());
        flipped[offset] ^= 1 << (offset % 8);
        let wal = crashed.folder.path().join("mma.db-wal");
        std::fs::write(&wal, &flipped).unwrap();
        if offset > ends[3] {
            // Damage to the last commit looks like a write that was torn.
            assert_eq!(
                exported(&crashed.agent).await.unwrap().lines().count(),
                whole.lines().count() - 1
            );
            continue;
        }
        refused(crashed.agent.ask("t", json!({})).await, &["damaged", "mma.db-wal is broken"]);
        assert!(damage(&crashed).await.iter().any(|found| found.what.contains("acknowledged")));
        assert!(std::fs::read(wal).unwrap() == flipped, "{offset}");
    }
}
