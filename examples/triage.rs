//! Embeds an agent: loads rules, teaches from a file, asks, explains and corrects.
//!
//! Run it from the project's root with `cargo run --example triage`.

use massive_memory::input::{self, Options};
use serde::Serialize;

#[derive(Serialize)]
struct Ticket {
    subject: &'static str,
    channel: &'static str,
    amount: Option<f64>,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let agent = massive_memory::open(folder.path().join("mma.db")).await?;

    let options = Options::default();
    agent.load([input::read_theory("theories/domains/routing.mma", &options)?]).await?;
    agent.teach("queue", input::read("episodes/tickets.csv", &options)?.problems, "queue").await?;

    let ticket = Ticket { subject: "my parcel is late", channel: "phone", amount: Some(35.0) };
    let reply = agent.ask("queue", &ticket).await?;
    println!("{}\n", agent.why(reply.episode).await?);

    agent.feedback(reply.episode, "billing").await?;
    let corrected = agent.ask("queue", &ticket).await?;
    println!("{}", agent.why(corrected.episode).await?);
    Ok(())
}
