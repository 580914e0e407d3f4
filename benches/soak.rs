//! Many agents live for a long time in one memory, under a size cap. It fails unless RAM, disk, live tasks
//! and latency level off.
//!
//! `cargo bench --bench soak -- EPISODES AGENTS`. It reads its own size from `/proc`, so it needs Linux.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fastrand::Rng;
use massive_memory::{
    Agent, CancellationToken, Capacity, Failure, Feedback, InferenceMethod, Inferred, Inquiry,
    Memory, Problems, Result, Retention, Term, Theory, Tool, async_trait,
};
use serde_json::{Value, json};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CAP: u64 = 512 << 10;
/// So some agents are always leaving RAM, and others coming back.
const LIVE_PERCENT: u64 = 95;
const CLIENTS: u64 = 8;
/// Half of the calls ask one problem, and half this many.
const BATCH: usize = 63;
/// The share of episodes that get feedback, and of calls whose impasse is cancelled.
const HEARD: f64 = 0.02;
const CANCELLED: f64 = 0.01;
/// The right answers change so many times.
const DRIFTS: u64 = 3;

const THEORY: &str = "
    queue(T, legal) :- T.amount > 950.
    lookup(T, Queue) :- tool(directory, T.channel, Queue).";
const CHANNELS: [&str; 3] = ["mail", "chat", "phone"];

/// It says that it has begun and never answers, so only a cancellation ends it.
struct Stall(CancellationToken);

#[async_trait]
impl InferenceMethod for Stall {
    async fn resolve(&self, _: &Inquiry) -> std::result::Result<Option<Inferred>, Failure> {
        self.0.cancel();
        std::future::pending().await
    }
}

struct Soak {
    agents: Vec<Agent>,
    episodes: u64,
    done: AtomicU64,
    period: Mutex<Period>,
}

#[derive(Default)]
struct Period {
    /// Those of the calls that asked one problem.
    latencies: Vec<Duration>,
    heard: usize,
    right: usize,
    cancelled: usize,
    /// The most that were alive after any call.
    tasks: usize,
}

impl Soak {
    /// A problem and its right answer.
    fn case(&self, rng: &mut Rng) -> (Value, Term) {
        let (channel, amount, era) = (
            rng.usize(..3),
            rng.u32(..1000),
            self.done.load(Relaxed) * (DRIFTS + 1) / self.episodes,
        );
        let queue = if amount > 950 {
            "legal"
        } else {
            ["billing", "sales", "support"][(channel + era as usize) % 3]
        };
        (
            json!({"channel": CHANNELS[channel], "amount": amount, "customer": format!("c{}", rng.u32(..))}),
            queue.into(),
        )
    }

    async fn call(&self, rng: &mut Rng) -> Result<()> {
        let agent = &self.agents[rng.usize(..self.agents.len())];
        if rng.f64() < CANCELLED {
            return self.cancel(agent, rng).await;
        }
        if rng.f64() < 0.02 {
            agent.ask("lookup", self.case(rng).0).await?;
            self.done.fetch_add(1, Relaxed);
            return Ok(());
        }
        let count = if rng.bool() { 1 } else { BATCH };
        let (problems, truths): (Vec<Value>, Vec<Term>) =
            (0..count).map(|_| self.case(rng)).unzip();
        let start = Instant::now();
        let answers = agent.ask_all("queue", Problems::new(problems)?).await?.answers;
        let latency = start.elapsed();
        self.done.fetch_add(count as u64, Relaxed);

        let heard: Vec<_> = answers.iter().zip(truths).filter(|_| rng.f64() < HEARD).collect();
        {
            let mut period = self.period.lock().unwrap();
            period.latencies.extend((count == 1).then_some(latency));
            period.tasks =
                period.tasks.max(tokio::runtime::Handle::current().metrics().num_alive_tasks());
            period.heard += heard.len();
            period.right +=
                heard.iter().filter(|(given, truth)| given.answer.as_ref() == Some(truth)).count();
        }
        let audit = |(given, truth): (&massive_memory::Answer, Term)| Feedback {
            audited: true,
            ..Feedback::new(given.episode, truth)
        };
        if !heard.is_empty() {
            agent.feedback_all(&heard.into_iter().map(audit).collect::<Vec<_>>()).await?;
        }
        Ok(())
    }

    /// Half of them are cancelled by a token, which is recorded, and half by dropping the call.
    async fn cancel(&self, agent: &Agent, rng: &mut Rng) -> Result<()> {
        let [token, begun] = [(); 2].map(|()| CancellationToken::new());
        let stalling = agent
            .clone()
            .with_inference_method("stall", Stall(begun.clone()))
            .with_strategy("[stall, default]")?
            .with_cancellation(token.clone());
        let mut ask = std::pin::pin!(stalling.ask("queue", json!({"amount": 1})));
        if let Some(ended) = begun.run_until_cancelled(&mut ask).await {
            return ended.map(drop);
        }
        if rng.bool() {
            token.cancel();
            ask.await?;
            self.done.fetch_add(1, Relaxed);
        }
        self.period.lock().unwrap().cancelled += 1;
        Ok(())
    }
}

fn resident_mebibytes() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let line =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")).expect("it has that line");
    line.trim().trim_end_matches(" kB").parse::<f64>().expect("it is a number") / 1024.0
}

#[tokio::main]
async fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let mut numbers = std::env::args().filter_map(|arg| arg.parse::<u64>().ok());
    let [episodes, agents] = [10_000_000, 1000].map(|usual| numbers.next().unwrap_or(usual));
    let folder = tempfile::tempdir()?;
    let capacity =
        Capacity { live_agents: (agents * LIVE_PERCENT / 100) as usize, ..Capacity::default() };
    let memory = Memory::new(folder.path().join("mma.db")).with_capacity(capacity);
    let directory = Tool::function(async |channel: Term| Ok(Some(channel)));
    let retention = Retention { size: Some(CAP), precedents: true, ..Retention::default() };
    let first = memory.agent("0").with_retention(retention).with_tool("directory", directory);
    let agents: Vec<Agent> = (0..agents).map(|number| first.sibling(&number.to_string())).collect();
    for agent in &agents {
        agent.load([Theory::read("routing.mma", THEORY, 256)?]).await?;
    }
    let soak =
        Arc::new(Soak { agents, episodes, done: AtomicU64::new(0), period: Mutex::default() });

    println!("tenth  seconds  RAM MiB  disk MiB  tasks  p50 ms  p99 ms  right  cancelled");
    let (mut tenths, mut accuracy) = (Vec::new(), 0.0);
    for tenth in 1..=10 {
        let client = |number| {
            let (soak, mut rng) = (soak.clone(), Rng::with_seed(tenth * CLIENTS + number));
            async move {
                while soak.done.load(Relaxed) < episodes * tenth / 10 {
                    soak.call(&mut rng).await?;
                }
                Result::Ok(())
            }
        };
        let start = Instant::now();
        tokio::task::JoinSet::from_iter((0..CLIENTS).map(client))
            .join_all()
            .await
            .into_iter()
            .collect::<Result<()>>()?;
        let Period { mut latencies, heard, right, cancelled, tasks } =
            std::mem::take(&mut *soak.period.lock().unwrap());
        latencies.sort();
        let [p50, p99] =
            [50, 99].map(|percent| latencies[latencies.len() * percent / 100].as_secs_f64() * 1e3);
        let files =
            std::fs::read_dir(folder.path())?.flatten().filter_map(|file| file.metadata().ok());
        let disk = files.map(|file| file.len()).sum::<u64>() as f64 / f64::from(1 << 20);
        let ram = resident_mebibytes();
        let (seconds, right) = (start.elapsed().as_secs_f64(), 100.0 * right as f64 / heard as f64);
        println!(
            "{tenth:5}  {seconds:7.0}  {ram:7.0}  {disk:8.0}  {tasks:5}  {p50:6.1}  {p99:6.1}  {right:4.0}%  {cancelled:9}"
        );
        accuracy = right;
        tenths.push([ram, disk, tasks as f64, p99]);
    }

    let mut largest = 0;
    for agent in &soak.agents {
        largest = largest.max(agent.expire(retention, true).await?.before);
    }
    println!(
        "{} agents verify, and the largest has {} KiB",
        memory.verify().await?.sound()?.agents,
        largest >> 10
    );
    if largest > CAP * 5 / 4 || accuracy < 80.0 {
        return Err("an agent is far past its cap, or they have not followed the last drift".into());
    }
    for (measure, (name, since, most)) in
        [("RAM", 5, 1.1), ("disk", 5, 1.1), ("live tasks", 5, 1.1), ("p99", 2, 2.0)]
            .into_iter()
            .enumerate()
    {
        let ratio = tenths[9][measure] / tenths[since - 1][measure];
        println!("{name} in the last tenth is {ratio:.2} times that in tenth {since}");
        if ratio > most {
            return Err(format!("{name} has not levelled off").into());
        }
    }
    Ok(())
}
