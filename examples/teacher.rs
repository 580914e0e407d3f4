//! An agent that starts with nothing, and calls its teacher less and less. A table's answers stand in for
//! the teacher, and its rows come in a random order.
//!
//! `cargo run --release --example teacher -- TABLE.csv COLUMN RATE PICTURE.svg` plots the calls that it
//! saves and the errors that it makes. With no arguments it goes through the sample of tickets.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use massive_memory::picture::Curves;
use massive_memory::{Problems, Source, Term, Theory, Tool};

const PERIODS: usize = 10;

/// Each row's problem and answer.
fn read(path: &str, column: &str) -> Result<Vec<(Term, Term)>, Box<dyn std::error::Error>> {
    let mut rows = Vec::new();
    for row in csv::Reader::from_path(path)?.deserialize() {
        let mut fields: HashMap<String, serde_json::Value> = row?;
        let answer = fields.remove(column).ok_or(format!("{path} has no column `{column}`"))?;
        rows.push((
            Term::from_json(&serde_json::to_string(&fields)?, 8)?,
            Term::from_json(&answer.to_string(), 8)?,
        ));
    }
    Ok(rows)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut args = std::env::args().skip(1);
    let [path, column, rate] =
        ["episodes/tickets.csv", "queue", "0.2"].map(|usual| args.next().unwrap_or(usual.into()));
    let mut rows = read(&path, &column)?;
    fastrand::Rng::with_seed(0).shuffle(&mut rows);

    let (labels, calls) = (HashMap::<_, _>::from_iter(rows.clone()), Arc::new(AtomicUsize::new(0)));
    let counted = calls.clone();
    let teacher = Tool::function(move |problem| {
        counted.fetch_add(1, Relaxed);
        std::future::ready(Ok(labels.get(&problem).cloned()))
    });
    let folder = tempfile::tempdir()?;
    let agent =
        massive_memory::open(folder.path().join("mma.db")).await?.with_tool("labels", teacher);
    let declaration = format!(":- task(label, [teacher(labels), max_error({rate})]).");
    agent.load([Theory::read("taught.mma", &declaration, 256)?]).await?;

    let (mut points, mut saved, mut errors, mut totals) =
        (Vec::new(), Vec::new(), Vec::new(), [0; 4]);
    println!("problems  calls saved  wrong of its own answers");
    for period in rows.chunks(rows.len().div_ceil(PERIODS)) {
        let problems = Problems::new(period.iter().map(|(problem, _)| problem))?;
        let answers = agent.ask_all("label", problems).await?.answers;
        let own = || answers.iter().zip(period).filter(|(given, _)| given.source != Source::Tool);
        let wrong =
            own().filter(|(given, (_, truth))| given.answer.as_ref() != Some(truth)).count();
        let counts = [period.len(), period.len() - calls.swap(0, Relaxed), own().count(), wrong];
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        println!("{:8}  {}", totals[0], worded(counts));
        points.push(totals[0].to_string());
        saved.push(Some(counts[1] as f64 / period.len() as f64));
        errors.push((counts[2] > 0).then(|| wrong as f64 / counts[2] as f64));
    }
    println!("     all  {}", worded(totals));

    let allowed = vec![Some(rate.parse()?); points.len()];
    let plot = Curves {
        caption: "Calls saved, and errors among its own answers, by the number of problems so far",
        points,
        curves: vec![
            ("calls saved".into(), saved),
            ("errors".into(), errors),
            ("max_error".into(), allowed),
        ],
        highest: 1.0,
        label: &|share| format!("{:.0}%", share * 100.0),
    };
    Ok(args.next().map_or(Ok(()), |path| std::fs::write(path, plot.svg()))?)
}

fn worded([problems, saved, own, wrong]: [usize; 4]) -> String {
    let percent = |some: usize, of: usize| 100.0 * some as f64 / of.max(1) as f64;
    format!("{:10.1}%  {:4.1}% ({wrong} of {own})", percent(saved, problems), percent(wrong, own))
}
