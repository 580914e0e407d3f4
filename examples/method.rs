//! Adds a method in Rust. The theory says where it stands among the task's other methods.
//!
//! Run it with `cargo run --example method`.

use massive_memory::{Failure, Method, Term, Theory, async_trait};
use serde_json::json;

const RULES: &str = "
card(Payment, missing) :- \\+ field(Payment, number, _).
card(Payment, Verdict) :- by_method(luhn, Payment, Verdict).
";

/// Checks a card number's last digit.
struct Luhn;

#[async_trait]
impl Method for Luhn {
    async fn solve(&self, payment: &Term) -> Result<Option<Term>, Failure> {
        let Some(number) = payment.get("number").and_then(Term::as_str) else { return Ok(None) };
        let mut sum = 0;
        for (place, digit) in number.chars().filter(|c| *c != ' ').rev().enumerate() {
            let value = digit.to_digit(10).ok_or("a card number has only digits")? << (place % 2);
            sum += value / 10 + value % 10;
        }
        Ok(Some(if sum % 10 == 0 { "valid" } else { "mistyped" }.into()))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let agent = massive_memory::open(folder.path().join("mma.db")).await?.with_method("luhn", Luhn);
    agent.load([Theory::read("cards.mma", RULES, 256)?]).await?;

    for number in ["4242 4242 4242 4242", "4242 4242 4242 4243", "4242 four"] {
        let reply = agent.ask("card", json!({"number": number})).await?;
        println!("{}\n", agent.why(reply.episode).await?);
    }
    Ok(())
}
