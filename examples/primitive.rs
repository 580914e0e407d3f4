//! Adds a primitive in Rust, and a strategy that is written over it.
//!
//! Run it with `cargo run --example primitive`.

use massive_memory::{Failure, Primitive, Problems, Term, Theory};
use serde_json::json;

const STRATEGY: &str = "
:- strategy.
resolve(robust, Impasse, Price) :- retrieve(Impasse, nearest(3), Near), median(Near, Price).
";

/// `median(Set, Answer)`. A set arrives as the list of its episodes.
struct Median;

impl Primitive for Median {
    fn call(&self, args: &[Term]) -> Result<Option<Term>, Failure> {
        let answers = args[0].items().iter().map(|episode| episode.get("answer")?.as_f64());
        let mut answers: Vec<f64> = answers.collect::<Option<_>>().ok_or("it needs numbers")?;
        answers.sort_by(f64::total_cmp);
        Ok(answers.get(answers.len() / 2).copied().map(Term::number))
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let agent = massive_memory::open(folder.path().join("mma.db")).await?;
    let agent = agent.with_primitive("median", 2, Median);
    agent.load([Theory::read("robust.mma", STRATEGY, 256)?]).await?;

    let sales = [(48, 210.5), (52, 9000.0), (55, 240.5), (120, 610.0)];
    let sales = sales.map(|(area, price)| json!({"area": area, "price": price}));
    agent.teach("price", Problems::new(sales)?, "price").await?;

    let reply = agent.clone().with_strategy("robust")?.ask("price", json!({"area": 51})).await?;
    println!("{}", agent.why(reply.episode).await?);
    Ok(())
}
