//! Tests through the public API and the command line. They share one binary, to keep builds short.

mod actors;
mod agent;
mod backup;
mod capacity;
mod choosing;
mod classics;
mod cli;
mod contract;
#[cfg(unix)]
mod crashes;
mod damage;
mod default;
mod disk;
#[cfg(feature = "http")]
mod endpoints;
mod explain;
mod faults;
mod files;
mod forget;
mod formats;
mod history;
mod language;
mod learners;
mod lessons;
mod memory;
mod pddl;
mod planner;
mod planning;
mod plausible;
#[cfg(unix)]
mod programs;
mod proposals;
mod queue;
mod reflection;
mod replay;
mod retention;
mod retrieval;
mod round_trip;
mod soundness;
mod status;
mod stories;
mod strategies;
mod teacher;
mod text;
mod tools;
mod transfer;
mod traps;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use massive_memory::input::{self, Options};
use massive_memory::{
    Agent, Answer, EpisodeId, Forget, Forgotten, Ground, Memory, Problems, Recall, Replay, Result,
    Selection, Taught, Term, Theory, Tool,
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// An agent in a memory of its own.
struct Scratch {
    folder: TempDir,
    agent: Agent,
}

impl Scratch {
    fn new() -> Scratch {
        let folder = tempfile::tempdir().unwrap();
        Scratch { agent: Memory::new(folder.path().join("mma.db")).agent("default"), folder }
    }

    async fn with(theory: &str) -> Scratch {
        let scratch = Scratch::new();
        scratch.load(theory).await.unwrap();
        scratch
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("mma.db")
    }

    /// The same agent as another process would see it, with nothing cached.
    fn reopened(&self) -> Agent {
        Memory::new(self.path()).agent("default")
    }

    fn with_tool(self, name: &str, tool: Tool) -> Scratch {
        Scratch { agent: self.agent.with_tool(name, tool), ..self }
    }

    /// Asks the task `t`.
    async fn ask_all(&self, problems: impl IntoIterator<Item = Value>) -> Vec<Answer> {
        self.agent.ask_all("t", Problems::new(problems).unwrap()).await.unwrap().answers
    }

    fn using(&self, strategy: &str) -> Agent {
        self.agent.clone().with_strategy(strategy).unwrap()
    }

    /// Loads `rules.mma`, and returns the warnings.
    async fn load(&self, theory: &str) -> Result<Vec<String>> {
        Ok(self.agent.load([Theory::read("rules.mma", theory, 256)?]).await?.warnings)
    }

    /// Teaches the task `t` from a file whose answers are in `label`.
    async fn teach(&self, text: &str) -> Result<Taught> {
        self.agent.teach("t", file(text), "label").await
    }

    async fn ask(&self, problem: Value) -> Answer {
        self.agent.ask("t", problem).await.unwrap()
    }

    /// The answer and its source.
    async fn answer(&self, problem: Value) -> Value {
        let answer = self.ask(problem).await;
        json!([answer.answer, answer.source])
    }

    async fn forget(&self, episode: EpisodeId) -> Result<Forgotten> {
        self.agent.forget(Selection::Episodes(vec![episode]), Forget::default()).await
    }

    async fn why(&self, problem: Value) -> String {
        self.agent.why(self.ask(problem).await.episode).await.unwrap().to_string()
    }
}

/// How often a tool has been called.
#[derive(Clone, Default)]
struct Calls(Arc<AtomicUsize>);

impl Calls {
    /// A tool that counts its calls here.
    fn tool(&self, reply: impl Fn(Value) -> Value + Send + Sync + 'static) -> Tool {
        let count = self.0.clone();
        Tool::function(move |input| {
            count.fetch_add(1, Relaxed);
            std::future::ready(Ok(Some(
                Term::from_json(&reply(json!(input)).to_string(), 256).unwrap(),
            )))
        })
    }

    /// Those since this was last asked.
    fn take(&self) -> usize {
        self.0.swap(0, Relaxed)
    }
}

fn file(text: &str) -> Problems {
    input::parse("cases.txt", text.as_bytes(), &Options::default()).unwrap().problems
}

/// A table of made-up cases, whose `label` follows from their other fields in a way that `shift` turns.
fn cases(seed: u64, count: usize, shift: u64) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let row = |_| {
        let (colour, size) = (rng.usize(..3), rng.f64() * 100.0);
        let label = (colour + usize::from(size > 50.0) + shift as usize) % 3;
        format!("{},{size:.3},{}\n", ["red", "green", "blue"][colour], ["a", "b", "c"][label])
    };
    "colour,size,label\n".to_owned() + &(0..count).map(row).collect::<String>()
}

/// How many episodes an exact replay has in all, the same, changed and erased.
async fn replayed(agent: &Agent) -> [usize; 4] {
    let found = agent.replay(Replay::default()).await.unwrap();
    found.differences.iter().for_each(|difference| println!("{difference:?}"));
    [found.tally.episodes, found.tally.same, found.tally.changed, found.tally.erased]
}

async fn exported(agent: &Agent) -> String {
    let (mut export, mut bytes) = (agent.export().await.unwrap(), Vec::new());
    while let Some(lines) = export.next().await.unwrap() {
        bytes.extend(lines);
    }
    String::from_utf8(bytes).unwrap()
}

/// An export as the agent of a new memory.
async fn imported(text: &str) -> (TempDir, Agent) {
    let Scratch { folder, agent } = Scratch::new();
    agent.import("agent.jsonl", text.into()).await.unwrap();
    (folder, agent)
}

/// The answer and distance of every precedent of the task `t`, nearest first.
async fn precedents(agent: &Agent, problem: Value) -> Vec<(Value, f64)> {
    let found = agent
        .recall(
            "t",
            Problems::new([problem]).unwrap(),
            Recall { k: usize::MAX, ..Recall::default() },
        )
        .await
        .unwrap();
    found[0].neighbours.iter().map(|near| (json!(near.answer), near.distance)).collect()
}

/// The solutions of a goal: values between commas, and solutions between semicolons.
async fn solutions(agent: &Agent, goal: &str) -> Result<String> {
    let (mut solutions, mut found) = (agent.query(goal).await?, Vec::new());
    while let Some(solution) = solutions.next().await? {
        let values: Vec<String> = solution.iter().map(|(_, value)| value.to_string()).collect();
        found.push(if values.is_empty() { "true".into() } else { values.join(", ") });
    }
    Ok(if found.is_empty() { "false".into() } else { found.join("; ") })
}

/// All that an answer's explanation says, parents first.
async fn grounds(agent: &Agent, answer: &Answer) -> Vec<Ground> {
    let (mut pending, mut found) = (agent.why(answer.episode).await.unwrap().reasons, Vec::new());
    pending.reverse();
    while let Some(reason) = pending.pop() {
        found.push(reason.ground);
        pending.extend(reason.because.into_iter().rev());
    }
    found
}

#[track_caller]
fn mentions(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    mentions(&result.unwrap_err().to_string(), parts);
}
