//! A task's status, worded for people.

use indicatif::HumanCount;
use massive_memory::{Period, Status};

use crate::report::{plain, rounded};

/// An answer in a confusion is cut to this many characters.
const ANSWER_WIDTH: usize = 40;

pub fn count(count: usize) -> String {
    HumanCount(count as u64).to_string()
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

pub fn worded(status: &Status) -> String {
    let Status { task, taught, lived, overall, corrections, confirmations, .. } = status;
    let mut text = task.to_string();
    let mut line = |label: &str, words: String| text += &format!("\n  {label:12}{words}");

    let origins = [
        (*taught, "taught"),
        (*lived, "lived by `run`"),
        (status.from_teacher, "from its teacher"),
        (overall.precedents - taught - lived - status.from_teacher, "from feedback"),
    ];
    let origins: Vec<String> = (origins.iter().filter(|(rows, _)| *rows > 0))
        .map(|(rows, origin)| format!("{} {origin}", count(*rows)))
        .collect();
    line(
        "precedents",
        match &origins[..] {
            [] => "none".into(),
            [only] => only.clone(),
            _ => format!("{}: {}", count(overall.precedents), origins.join(", ")),
        },
    );
    let Some(coverage) = overall.coverage else {
        line("coverage", "not asked yet".into());
        return text;
    };
    line(
        "coverage",
        format!(
            "{}: answered {} of {}",
            percent(coverage),
            count(overall.answered),
            count(overall.asked)
        ),
    );
    line(
        title(status),
        match measure(overall).zip(overall.interval) {
            Some((measure, bounds)) => format!(
                "{measure} on {} checked (95% interval {})",
                count(overall.measured),
                bounds.map(if status.quantity { rounded } else { percent }).join(" to ")
            ),
            None => "not measured: only `run`, `feedback --audit` and `--confirm-unchanged` count"
                .into(),
        },
    );
    if corrections + confirmations > 0 {
        line(
            "feedback",
            format!("{} corrected, {} confirmed", count(*corrections), count(*confirmations)),
        );
    }
    let sources: Vec<String> =
        status.sources.iter().map(|one| format!("{} {}", one.source, percent(one.share))).collect();
    if !sources.is_empty() {
        line("answers by", sources.join(", "));
    }
    text + &periods(status) + &confusions(status)
}

fn title(status: &Status) -> &'static str {
    if status.quantity { "mean error" } else { "accuracy" }
}

fn measure(period: &Period) -> Option<String> {
    period.accuracy.map(percent).or(period.mean_error.map(rounded))
}

fn periods(status: &Status) -> String {
    let row = |[from, to, precedents, asked, coverage, checked, measure]: [&str; 7]| {
        format!(
            "\n  {from:10}  {to:10}  {precedents:>10}  {asked:>9}  {coverage:>8}  {checked:>9}  {measure:>10}"
        )
    };
    let period = |period: &Period| {
        let [from, to] = [&period.from, &period.to].map(|time| {
            time.as_deref().and_then(|time| time.split('T').next()).unwrap_or_default()
        });
        let [precedents, asked, checked] =
            [period.precedents, period.asked, period.measured].map(count);
        let [coverage, measure] = [period.coverage.map(percent), measure(period)]
            .map(|figure| figure.unwrap_or_else(|| "-".into()));
        row([from, to, &precedents, &asked, &coverage, &checked, &measure])
    };
    let header = row(["from", "to", "precedents", "asked", "coverage", "checked", title(status)]);
    format!("\n{header}{}", status.periods.iter().map(period).collect::<String>())
}

fn confusions(status: &Status) -> String {
    let Some(commonest) = status.confusions.first() else { return String::new() };
    let width = count(commonest.count).len();
    let lines = status.confusions.iter().map(|confusion| {
        let (given, truth) = (plain(&confusion.given), plain(&confusion.truth));
        format!(
            "\n  {:>width$}  {given:.ANSWER_WIDTH$} -> {truth:.ANSWER_WIDTH$}",
            count(confusion.count)
        )
    });
    format!("\n\n  confusions, as given -> truth{}", lines.collect::<String>())
}
