//! A life's worth of calls on a disk that fails at each operation in turn, or loses power after each.
//! The memory is then opened again, and compared with a model.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use massive_memory::{EpisodeId, Error, Existing, Forget, Memory, Result, Selection, Theory};
use rusqlite::ffi::{SQLITE_FULL, SQLITE_IOERR};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::disk::{self, Disk, Operation};
use crate::file;
use crate::memory::exported;

#[derive(Clone, Copy, Debug)]
enum Call {
    Load,
    Teach,
    Ask(u32),
    Feedback(u32),
    Backup,
    Forget(u32),
    Fork,
    Restore,
}

const LIFE: [Call; 10] = [
    Call::Load,
    Call::Teach,
    Call::Ask(10),
    Call::Backup,
    Call::Ask(11),
    Call::Feedback(10),
    Call::Forget(11),
    Call::Fork,
    Call::Restore,
    Call::Ask(12),
];

/// For each agent, the serial number and the truth of each episode and each piece of feedback.
type State = BTreeMap<String, Vec<Value>>;

/// What the memory should hold after so many calls.
fn model(calls: usize) -> State {
    let (mut state, mut backup) = (State::new(), State::new());
    for call in LIFE.iter().take(calls) {
        let own = state.entry("default".into()).or_default();
        match call {
            Call::Load => {}
            Call::Teach => own.extend([json!([1, "a"]), json!([2, "b"])]),
            Call::Ask(serial) => own.push(json!([serial, null])),
            Call::Feedback(serial) => own.push(json!([serial, "fixed"])),
            Call::Forget(serial) => own.retain(|record| record[0] != *serial),
            Call::Fork => drop(state.insert("twin".into(), state["default"].clone())),
            Call::Backup => backup = state.clone(),
            Call::Restore => state = backup.clone(),
        }
    }
    state
}

/// A memory on a watched disk, and the ids that it has given out.
struct Life {
    folder: TempDir,
    elsewhere: TempDir,
    disk: Disk,
    ids: BTreeMap<u32, EpisodeId>,
}

impl Life {
    fn new() -> Life {
        let [folder, elsewhere] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        Life { disk: disk::watch(folder.path()), folder, elsewhere, ids: BTreeMap::new() }
    }

    /// Does some work as a process would. All its connections are closed at the end.
    fn process<T>(&mut self, work: impl AsyncFnOnce(&mut Life, Memory) -> T) -> T {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let path = self.folder.path().join("mma.db");
        runtime.block_on(async { work(self, Memory::new(path)).await })
    }

    async fn call(&mut self, memory: &Memory, call: Call) -> Result<()> {
        let (agent, backup) = (memory.agent("default"), self.elsewhere.path().join("backup.db"));
        match call {
            Call::Load => drop(agent.load([Theory::read("t.mma", "t(_, rule).", 9)?]).await?),
            Call::Teach => drop(agent.store("t", file("n,label\n1,a\n2,b"), "label").await?),
            Call::Ask(serial) => {
                self.ids.insert(serial, agent.ask("t", json!({"n": serial})).await?.episode);
            }
            Call::Feedback(serial) => drop(agent.feedback(self.ids[&serial], "fixed").await?),
            Call::Forget(serial) => {
                let episodes = Selection::Episodes(vec![self.ids[&serial]]);
                agent.forget(episodes, Forget::default()).await?;
            }
            Call::Fork => drop(agent.fork("twin").await?),
            Call::Backup => _ = memory.backup(backup, Existing::Keep).await?,
            Call::Restore => _ = memory.restore(backup, Existing::Overwrite).await?,
        }
        Ok(())
    }

    /// What a memory holds. It must be sound, and know each ask by the id that was given for it.
    async fn state(&self, memory: &Memory) -> State {
        match memory.verify().await {
            Err(Error::NoMemory(_)) => return State::new(),
            verified => drop(verified.unwrap().sound().unwrap()),
        }
        let mut state = State::new();
        for listed in memory.agents().await.unwrap() {
            let export = exported(&memory.agent(&listed.agent)).await.unwrap();
            let lines = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
            let record = |line: Value| {
                let serial = line["problem"]["n"].as_u64()?;
                if let Some(id) = self.ids.get(&(serial as u32)) {
                    assert_eq!(line.get("on").unwrap_or(&line["episode"]), &json!(id));
                }
                Some(json!([serial, line["truth"]]))
            };
            state.insert(listed.agent.into(), lines.filter_map(record).collect());
        }
        state
    }

    /// The number of operations done when each call was acknowledged.
    fn live(&mut self) -> Vec<usize> {
        self.process(async |life, memory| {
            let mut marks = Vec::new();
            for call in LIFE {
                life.call(&memory, call).await.unwrap();
                marks.push(life.disk.lock().unwrap().done.len());
            }
            marks
        })
    }

    /// Fails unless a new process finds all that was acknowledged, and the next call whole or absent.
    fn reopen(&mut self, acknowledged: usize, trial: &str) {
        let found = self.process(async |life, memory| life.state(&memory).await);
        let allowed = [model(acknowledged), model(acknowledged + 1)];
        assert!(allowed.contains(&found), "{trial}: {found:?} is not one of {allowed:?}");
    }
}

/// Calls `trial` on a fresh disk for each operation of a life, and counts the calls that failed.
fn sweep(faulty: fn(usize) -> Range<usize>, code: i32, trial: fn(&mut Life, usize) -> usize) {
    let mut sound = Life::new();
    sound.live();
    let (operations, mut failures) = (sound.disk.lock().unwrap().tried, 0);
    for number in 0..operations {
        let mut life = Life::new();
        life.disk.lock().unwrap().fault = Some((faulty(number), code));
        failures += trial(&mut life, number);
    }
    assert!(operations > 100 && failures > operations / 2, "{failures} of {operations}");
}

#[test]
fn after_any_one_write_or_sync_fails_the_call_is_absent_and_the_same_process_goes_on() {
    sweep(
        |number| number..number + 1,
        SQLITE_IOERR,
        |life, number| {
            let failures = life.process(async |life, memory| {
                let mut failures = 0;
                for (done, call) in LIFE.into_iter().enumerate() {
                    let Err(error) = life.call(&memory, call).await else { continue };
                    assert!(error.to_string().contains("disk I/O error"), "{number}: {error}");
                    // An erasure holds, and says so, when only the clearing of its bytes fails.
                    let is_done = error.to_string().contains("the episodes are forgotten");
                    assert_eq!(
                        life.state(&memory).await,
                        model(done + usize::from(is_done)),
                        "{number}"
                    );
                    life.call(&memory, call).await.unwrap();
                    failures += 1;
                }
                failures
            });
            life.disk.lock().unwrap().fault = None;
            life.reopen(LIFE.len(), &format!("operation {number}"));
            failures
        },
    );
}

#[test]
fn a_disk_that_is_full_from_any_operation_on_loses_nothing_acknowledged() {
    sweep(
        |number| number..usize::MAX,
        SQLITE_FULL,
        |life, number| {
            let acknowledged = life.process(async |life, memory| {
                for (done, call) in LIFE.into_iter().enumerate() {
                    if let Err(error) = life.call(&memory, call).await {
                        assert!(error.to_string().contains("disk is full"), "{number}: {error}");
                        return done;
                    }
                }
                LIFE.len()
            });
            life.disk.lock().unwrap().fault = None;
            life.reopen(acknowledged, &format!("operation {number}"));
            usize::from(acknowledged < LIFE.len())
        },
    );
}

const SECTOR: usize = 512;

/// Does an operation to a file, in the sectors that `lands` lets through. Any room that is made has `junk`.
fn perform(bytes: &mut Vec<u8>, operation: &Operation, junk: u8, mut lands: impl FnMut() -> bool) {
    match operation {
        Operation::Write(offset, written) => {
            let end = offset + written.len();
            bytes.resize(bytes.len().max(end), junk);
            for sector in (offset / SECTOR..end.div_ceil(SECTOR)).filter(|_| lands()) {
                let (from, to) = ((sector * SECTOR).max(*offset), end.min((sector + 1) * SECTOR));
                bytes[from..to].copy_from_slice(&written[from - offset..to - offset]);
            }
        }
        Operation::Truncate(length) if lands() => bytes.resize(*length, 0),
        _ => {}
    }
}

/// Makes the files that a power cut could leave. What was not synced is kept, lost or torn.
fn cut(done: &[(PathBuf, Operation)], rng: &mut Rng, folder: &Path) {
    let mut files: BTreeMap<&PathBuf, (Vec<u8>, Vec<&Operation>)> = BTreeMap::new();
    for (name, operation) in done {
        let (synced, pending) = files.entry(name).or_default();
        match operation {
            Operation::Delete => drop(files.remove(name)),
            Operation::Sync => pending.drain(..).for_each(|own| perform(synced, own, 0, || true)),
            _ => pending.push(operation),
        }
    }
    let (harm, junk) = ([0.05, 0.5, 1.0][rng.usize(..3)], [0, 0xa5][rng.usize(..2)]);
    for (name, (mut bytes, pending)) in files {
        for operation in pending {
            match (rng.f64() < harm, rng.bool()) {
                (false, _) => perform(&mut bytes, operation, junk, || true),
                (true, true) => perform(&mut bytes, operation, junk, || rng.bool()),
                (true, false) => {}
            }
        }
        std::fs::write(folder.join(name), bytes).unwrap();
    }
}

#[test]
fn a_power_cut_that_loses_and_tears_unsynced_writes_loses_nothing_acknowledged() {
    let mut whole = Life::new();
    let marks = whole.live();
    let done = std::mem::take(&mut whole.disk.lock().unwrap().done);
    assert!(done.len() > 100);
    for (count, seed) in (0..=done.len()).flat_map(|count| [(count, 0), (count, 1)]) {
        let mut life = Life { ids: whole.ids.clone(), ..Life::new() };
        cut(&done[..count], &mut Rng::with_seed(count as u64 * 2 + seed), life.folder.path());
        let acknowledged = marks.partition_point(|mark| *mark <= count);
        life.reopen(acknowledged, &format!("operation {count}, seed {seed}"));
    }
}
