//! Many agents in one memory: back-pressure, leaving RAM, and draining.

use std::sync::Arc;
use std::time::Duration;

use massive_memory::{Agent, Capacity, Error, Limits, Memory, Problems, Theory, Tool};
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::{Semaphore, mpsc};

const THEORY: &str =
    "quick(_, a).  held(P, A) :- tool(gate, P, A).  endless(P, A) :- endless(P, A).";

async fn agents<const N: usize>(capacity: Capacity) -> (TempDir, [Agent; N]) {
    let folder = tempfile::tempdir().unwrap();
    let memory = Memory::new(folder.path().join("mma.db")).with_capacity(capacity);
    let agents = std::array::from_fn(|number| memory.agent(&number.to_string()));
    for agent in &agents {
        agent.load([Theory::read("rules.mma", THEORY, 256).unwrap()]).await.unwrap();
    }
    (folder, agents)
}

/// The agent with a tool that says when it is called, and replies once the gate is closed.
fn gated(agent: Agent) -> (Agent, Arc<Semaphore>, mpsc::UnboundedReceiver<()>) {
    let (gate, (arrive, arrivals)) = (Arc::new(Semaphore::new(0)), mpsc::unbounded_channel());
    let held = gate.clone();
    let tool = Tool::function(move |_| {
        let (gate, _) = (held.clone(), arrive.send(()));
        async move { Ok(gate.acquire().await.err().map(|_| "through".into())) }
    });
    (agent.with_tool("gate", tool), gate, arrivals)
}

#[tokio::test]
async fn an_agent_with_too_many_calls_refuses_more_and_others_go_on() {
    let (_folder, [busy, other]) =
        agents(Capacity { calls: 2, waiting: 3, ..Capacity::default() }).await;
    let (busy, gate, mut arrivals) = gated(busy);
    let call = |_| {
        let agent = busy.clone();
        async move { agent.ask("held", json!({})).await }
    };
    let calls = tokio::task::JoinSet::from_iter((0..5).map(call));
    assert!(arrivals.recv().await.and(arrivals.recv().await).is_some());
    assert!(matches!(
        other.sibling("0").ask("quick", json!({})).await,
        Err(Error::Busy { calls: 5, .. })
    ));
    assert!(other.ask("quick", json!({})).await.is_ok() && arrivals.is_empty());
    gate.close();
    assert!(calls.join_all().await.iter().all(Result::is_ok));
    assert!(busy.ask("quick", json!({})).await.is_ok());
}

#[tokio::test]
async fn an_agent_that_computes_without_end_leaves_others_their_turn() {
    let (_folder, [greedy, other]) = agents(Capacity::default()).await;
    let greedy = greedy.with_limits(Limits { steps: u64::MAX >> 2, ..Limits::default() });
    let call = |_| {
        let agent = greedy.clone();
        async move { agent.ask("endless", json!({})).await }
    };
    let mut endless = tokio::task::JoinSet::from_iter((0..200).map(call));
    for _ in 0..5 {
        let problems = Problems::new((0..10).map(|n| json!({"n": n}))).unwrap();
        assert_eq!(other.ask_all("quick", problems).await.unwrap().answers.len(), 10);
    }
    assert!(endless.try_join_next().is_none());
}

#[tokio::test]
async fn idle_agents_leave_ram_and_come_back() {
    let (_folder, all) = agents::<5>(Capacity {
        live_agents: 2,
        idle: Duration::from_millis(200),
        ..Capacity::default()
    })
    .await;
    let memory = all[0].memory();
    for agent in &all {
        agent.ask("quick", json!({})).await.unwrap();
        assert!(memory.live_agents() <= 2);
    }
    let left = async {
        while memory.live_agents() > 0 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), left).await.unwrap();
    assert_eq!(all[0].ask("quick", json!({})).await.unwrap().answer, Some("a".into()));
}

#[tokio::test]
async fn closing_finishes_what_was_accepted_and_refuses_the_rest() {
    let (_folder, [agent]) = agents(Capacity::default()).await;
    let (agent, gate, mut arrivals) = gated(agent);
    let close = async {
        arrivals.recv().await;
        let mut closing = std::pin::pin!(agent.memory().close());
        assert!(tokio::time::timeout(Duration::from_millis(50), &mut closing).await.is_err());
        assert!(matches!(agent.ask("quick", json!({})).await, Err(Error::Closed)));
        gate.close();
        closing.await;
        agent.last_episode().await.unwrap()
    };
    let (answer, last) = tokio::join!(agent.ask("held", json!({})), close);
    assert_eq!(Some(answer.unwrap().episode), last);
}
