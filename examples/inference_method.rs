//! Adds an inference method in Rust, which runs beside a shipped one and is preferred to it.
//!
//! Run it from the project's root with `cargo run --example inference_method`.

use massive_memory::input::{self, Options};
use massive_memory::{Failure, InferenceMethod, Inferred, Inquiry, Theory, async_trait};
use serde_json::json;

/// Answers if all the precedents with the problem's outlook agree, and makes a rule of that.
struct Unanimous;

#[async_trait]
impl InferenceMethod for Unanimous {
    async fn resolve(&self, inquiry: &Inquiry) -> Result<Option<Inferred>, Failure> {
        let precedents = inquiry.retrieve("same([outlook])").await?;
        let agreed = precedents.first().and_then(|first| first.answer.clone());
        let agreed = agreed
            .filter(|answer| precedents.iter().all(|other| other.answer.as_ref() == Some(answer)));
        Ok(agreed.zip(inquiry.problem.get("outlook")).map(|(answer, outlook)| Inferred {
            // A term displays as the theory language writes it, quotes included.
            revision: Some(format!("play(Day, {answer}) :- Day.outlook = {outlook}.")),
            answer,
            precedents,
        }))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let agent = massive_memory::open(folder.path().join("mma.db")).await?;
    let days = input::read("episodes/weather.csv", &Options::default())?.problems;
    agent.teach("play", days, "play").await?;

    let agent = agent.with_inference_method("unanimous", Unanimous);
    let declared = ":- task(play, [strategy([unanimous, lid])]).";
    agent.load([Theory::read("play.mma", declared, 256)?]).await?;
    for outlook in ["sunny", "overcast", "overcast"] {
        let reply = agent.ask("play", json!({"outlook": outlook, "humidity": "high"})).await?;
        println!("{}\n", agent.why(reply.episode).await?);
    }
    Ok(())
}
