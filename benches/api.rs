//! Times each call of the Rust API on a small memory and on a large one: `cargo bench`.
//!
//! The cases are made up from a seed: five categories and five numbers around 50 centres.

use std::time::Instant;

use massive_memory::input::{self, Options};
use massive_memory::{Agent, Candidate, EpisodeId, Problems, Recall, Replay, Result, Theory};
use serde_json::{Value, json};

const CALLS: usize = 200;
const BATCH: usize = 2000;
const BATCHES: usize = 15;
const RULES: &str = "ruled(P, high) :- P.x1 > 40.  ruled(_, low).";

fn case(rng: &mut fastrand::Rng) -> Value {
    let centre = rng.u32(..50);
    let mut case = json!({"label": format!("class{}", centre % 7)});
    for field in 1..=5 {
        let usual = centre * field % (field * 9);
        case[format!("c{field}")] =
            json!(format!("v{}", if rng.u8(..5) > 0 { usual } else { rng.u32(..field * 9) }));
        case[format!("x{field}")] = json!(f64::from(usual * 100 + rng.u32(..400)) / 8.0);
    }
    case
}

fn file(rng: &mut fastrand::Rng, rows: usize) -> Result<Problems> {
    let text: String = (0..rows).map(|_| format!("{}\n", case(rng))).collect();
    Ok(input::parse("cases.jsonl", text.as_bytes(), &Options::default())?.problems)
}

/// Prints the median time of `calls` calls, for each of the `rows` that one call handles.
async fn time<T>(
    name: &str,
    calls: usize,
    rows: usize,
    mut call: impl AsyncFnMut() -> Result<T>,
) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..calls {
        let start = Instant::now();
        call().await?;
        times.push(start.elapsed());
    }
    times.sort();
    println!("  {name:32}{:>10.1?}", times[calls / 2] / rows as u32);
    Ok(())
}

async fn measure(agent: &Agent, precedents: usize) -> Result<()> {
    let rng = &mut fastrand::Rng::with_seed(1);
    let (cases, batch) = (file(rng, precedents)?, file(rng, BATCH)?);
    agent.load([Theory::read("rules.mma", RULES, 256)?]).await?;

    time("store, a row", 1, precedents, async || agent.store("t", cases.clone(), "label").await)
        .await?;
    time("learn", 1, 1, async || agent.learn("t").await).await?;
    for (task, by) in [("ruled", "rule"), ("t", "model")] {
        let mut asked = Vec::new();
        let ask =
            async || agent.ask(task, case(rng)).await.map(|answer| asked.push(answer.episode));
        time(&format!("ask, by {by}"), CALLS, 1, ask).await?;
        replay(agent, "  replay of those, each", asked[0], CALLS, None).await?;

        let mut asked = Vec::new();
        let ask = async || {
            agent.ask_all(task, batch.clone()).await.map(|all| asked.push(all.answers[0].episode))
        };
        time(&format!("ask_all, by {by}, a row"), BATCHES, BATCH, ask).await?;
        replay(agent, "  replay of those, a row", asked[0], BATCHES * BATCH, None).await?;
        let theories = vec![Theory::read("rules.mma", &RULES.replace("40", "50"), 256)?];
        let candidate = Some(Candidate { theories, ..Candidate::default() });
        replay(agent, "  under a candidate, a row", asked[0], BATCHES * BATCH, candidate).await?;
    }
    time("recall", CALLS, 1, async || {
        agent.recall("t", Problems::new([case(rng)])?, Recall::default()).await
    })
    .await?;
    let episode = agent.ask("t", case(rng)).await?.episode;
    time("why", CALLS, 1, async || agent.why(episode).await).await?;
    time("feedback", CALLS, 1, async || agent.feedback(episode, "class1").await).await?;
    let mut first = episode;
    let run = async || {
        agent.run("t", batch.clone(), "label").await.map(|lived| first = lived.rows[0].0.episode)
    };
    time("run, a row", 1, BATCH, run).await?;
    replay(agent, "  replay of that, a row", first, BATCH, None).await
}

/// Times the replay of so many episodes, which are all from this one on.
async fn replay(
    agent: &Agent,
    name: &str,
    first: EpisodeId,
    count: usize,
    candidate: Option<Candidate>,
) -> Result<()> {
    let replay = Replay { from: Some(first.into()), candidate, ..Replay::default() };
    time(name, 3, count, async || {
        let tally = agent.replay(replay.clone()).await?.tally;
        assert!(tally.episodes == count && (tally.same == count || tally.effects.is_some()));
        Ok(())
    })
    .await
}

#[tokio::main]
async fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    for precedents in [1000, 1_000_000] {
        println!("{precedents} precedents");
        let folder = tempfile::tempdir()?;
        measure(&massive_memory::open(folder.path().join("mma.db")).await?, precedents).await?;
    }
    Ok(())
}
