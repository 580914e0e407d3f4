//! Results, worded for people.

use std::collections::HashSet;

use indicatif::HumanCount;
use massive_memory::lesson::{State, Verdict};
use massive_memory::{
    Answer, Evaluated, Kind, KnownAnswer, Learned, Lived, Loaded, Measured, Neighbour, Taught,
    Term, Text,
};
use serde::Serialize;

/// The learning curve has this many lines, of at least this many rows each, and bars this wide.
const CURVE_LINES: usize = 10;
const CURVE_ROWS: usize = 5;
const BAR: usize = 30;
/// This many fields of one kind are named, in lines of about this width.
const FIELDS_SHOWN: usize = 60;
const WIDTH: usize = 100;
/// So many of the reasons for what was learned, and of its clauses.
const LINES_SHOWN: usize = 30;

/// A value on one line, without the quotes of the theory language.
pub fn plain(value: &Term) -> String {
    value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', "\\n"))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count as u64), if count == 1 { "" } else { "s" })
}

/// The first few of so many things, between commas.
pub fn some_of(things: &[impl ToString], count: usize) -> String {
    let shown: Vec<String> = things.iter().take(8).map(ToString::to_string).collect();
    match count.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), HumanCount(more as u64)),
    }
}

pub fn answer(answer: &Answer) -> String {
    match &answer.answer {
        Some(value) => {
            format!("{}  (by {}, episode {})", plain(value), answer.basis(), answer.episode)
        }
        None => match &answer.withheld {
            Some(doubt) => format!("no answer: {doubt}  (episode {})", answer.episode),
            None => format!("no answer  (episode {})", answer.episode),
        },
    }
}

pub fn known_answer(known: &KnownAnswer) -> String {
    let (count, answer) = (HumanCount(known.precedents as u64).to_string(), plain(&known.answer));
    match &known.now {
        Some(now) => format!("{:9}  {answer} is now {}", "", plain(now)),
        None if known.retired => format!("{:9}  {answer} is retired", ""),
        None => format!("{count:>9}  {answer}"),
    }
}

pub fn solution(bindings: &[(Text, Term)]) -> String {
    let bindings: Vec<String> =
        bindings.iter().map(|(name, value)| format!("{name} = {value}")).collect();
    if bindings.is_empty() { "true".into() } else { bindings.join(", ") }
}

pub fn neighbours(problem: Option<usize>, neighbours: &[Neighbour]) -> String {
    let lines = neighbours
        .iter()
        .map(|near| format!("{:.4}  {}  {}", near.distance, near.episode, plain(&near.answer)));
    let none = neighbours.is_empty().then(|| "no precedents".into());
    problem
        .map(|number| format!("problem {number}"))
        .into_iter()
        .chain(lines)
        .chain(none)
        .collect::<Vec<_>>()
        .join(if problem.is_some() { "\n  " } else { "\n" })
}

pub fn loaded(loaded: &Loaded) -> String {
    let lines = loaded.theories.iter().map(|theory| match theory.replaced {
        None => format!("Loaded {}: {}.", theory.name, counted(theory.clauses, "clause")),
        Some(before) => format!(
            "Replaced {}: {} kept, {} added, {} removed.",
            theory.name,
            counted(theory.kept, "clause"),
            theory.clauses - theory.kept,
            before - theory.kept
        ),
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn taught(task: &str, taught: &Taught) -> String {
    let skipped = if taught.skipped > 0 {
        format!(" Skipped {} taught before.", counted(taught.skipped, "row"))
    } else {
        String::new()
    };
    format!(
        "Taught {task} {}.{skipped}{}\n\n{}{}",
        counted(taught.taught, "case"),
        blank(taught),
        kinds(taught),
        relearned(taught)
    )
}

pub fn learned(learned: &Learned) -> String {
    let Learned { task, strategy, clauses, added, removed, .. } = learned;
    let dropped = if *removed > 0 {
        format!(" Dropped {}.", counted(*removed, "clause"))
    } else {
        String::new()
    };
    let text = match &learned.theory {
        _ if is_discarded(learned) => {
            format!("What {strategy} made of {task} did harm, so it is discarded.{dropped}")
        }
        Some(theory) if let Some(fit) = &learned.fit => crate::fit::describe(fit, theory),
        _ if learned.lazy => format!(
            "Strategy {strategy} learns nothing ahead of time, and meets each impasse of {task} as it comes.{dropped}"
        ),
        Some(theory) if *clauses > 0 => format!(
            "Learned {} by {strategy}, {added} of them new.{dropped} `mma show {}` prints them.",
            counted(*clauses, "clause"),
            shlex::try_quote(theory).unwrap_or_default()
        ),
        _ => format!("Strategy {strategy} found nothing to learn for {task}.{dropped}"),
    };
    text + &indented(&learned.reasons) + &indented(&learned.diff) + &verdict(learned)
}

fn is_discarded(learned: &Learned) -> bool {
    learned.lesson.as_ref().is_some_and(|lesson| lesson.verdict == Verdict::Discarded)
}

/// How the draft did, unless that is told with its model, and the goals that have no plan.
fn verdict(learned: &Learned) -> String {
    let Some(lesson) = &learned.lesson else { return String::new() };
    let tried =
        lesson.evaluation.iter().filter(|_| learned.fit.is_none() || !learned.diff.is_empty());
    let unmet = lesson.goals.iter().filter(|goal| matches!(goal.state, State::NoPlan(_)));
    let lines = (tried.map(|own| format!("Tried {own}.")))
        .chain(unmet.take(LINES_SHOWN).map(|goal| format!("Goal {goal}.")))
        .chain(learned.episode.map(|id| format!("`mma why {id}` shows how it learned.")));
    let lines: String = lines.map(|line| format!("\n{line}")).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

pub fn rehearsed(learned: &Learned) -> String {
    let Learned { strategy, added, removed, reasons, diff, .. } = learned;
    let fit = learned
        .fit
        .as_ref()
        .map(|fit| format!("\n{}", crate::fit::expected(fit)))
        .unwrap_or_default();
    let (added, details) = (counted(*added, "clause"), indented(reasons) + &indented(diff));
    format!(
        "Strategy {strategy} would add {added} and drop {removed}. Nothing is kept.{fit}{details}{}",
        verdict(learned)
    )
}

/// The first of some lines, as a paragraph after another.
pub fn indented(lines: &[String]) -> String {
    let cut = |line: &String| {
        format!("\n  {line:.400}{}", if line.chars().count() > 400 { "..." } else { "" })
    };
    let more = lines.get(LINES_SHOWN..).filter(|more| !more.is_empty());
    let shown = lines
        .iter()
        .take(LINES_SHOWN)
        .map(cut)
        .chain(more.map(|more| format!("\n  and {} more", more.len())));
    lines.first().map(|_| "\n".to_owned()).into_iter().chain(shown).collect()
}

fn relearned(taught: &Taught) -> String {
    let told = match (&taught.learned, &taught.earlier_fit) {
        (Some(made), _)
            if (!made.lazy && made.theory.is_some()) || made.removed > 0 || is_discarded(made) =>
        {
            learned(made)
        }
        (Some(made), _) if !made.lazy => {
            "There is nothing to fit yet, so the nearest precedents answer.".into()
        }
        (_, Some(fit)) => crate::fit::earlier(fit),
        _ => return String::new(),
    };
    format!("\n\n{told}")
}

/// A word of caution, where a run has done much better than its model is expected to.
fn flattered(tally: &Tally, taught: &Taught) -> &'static str {
    let fit =
        taught.learned.as_ref().and_then(|made| made.fit.as_ref()).or(taught.earlier_fit.as_ref());
    match fit.and_then(|fit| fit.overall_accuracy()) {
        Some(expected) if tally.accuracy() > expected + 0.03 && tally.rows >= 100 => {
            "\nThe run did better than that. Its latest rows may have foretold the next, as in a sorted file."
        }
        _ => "",
    }
}

fn blank(taught: &Taught) -> String {
    if taught.blank > 0 {
        format!(" Left out {} with no answer.", counted(taught.blank, "row"))
    } else {
        String::new()
    }
}

fn kinds(taught: &Taught) -> String {
    let mut text = String::from("Fields are read as below. To change one, pass --kind FIELD=KIND.");
    for kind in
        [Kind::Number, Kind::Date, Kind::Category, Kind::Text, Kind::Vector, Kind::Identifier]
    {
        let names: Vec<&Text> = taught
            .fields
            .iter()
            .filter(|(_, other)| **other == kind)
            .map(|(name, _)| name)
            .collect();
        let more = names
            .get(FIELDS_SHOWN..)
            .filter(|more| !more.is_empty())
            .map(|more| Text::from(format!("and {} more", more.len())));
        for (index, name) in names.into_iter().take(FIELDS_SHOWN).chain(&more).enumerate() {
            let used = text.len() - text.rfind('\n').unwrap_or(0);
            text += &match index {
                0 => format!("\n  {kind:12}{name}"),
                _ if used + name.len() > WIDTH => format!(",\n  {:12}{name}", ""),
                _ => format!(", {name}"),
            };
        }
    }
    text + if taught.answer_kind == Kind::Number {
        "\nAnswers are numbers."
    } else {
        "\nAnswers are categories."
    }
}

/// How a run went. A quantity is only right if it is exact, so it also has a mean absolute error.
#[derive(Serialize)]
pub struct Tally {
    rows: usize,
    right: usize,
    wrong: usize,
    unanswered: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    mean_error: Option<f64>,
}

impl Tally {
    pub fn of(rows: &[(Answer, Term)], kind: Kind) -> Tally {
        let answered =
            || rows.iter().filter_map(|(answer, truth)| Some((answer.answer.as_ref()?, truth)));
        let right = answered().filter(|(given, truth)| given.agrees_with(truth)).count();
        let errors: Vec<f64> = answered()
            .filter_map(|(given, truth)| Some((given.as_f64()? - truth.as_f64()?).abs()))
            .collect();
        let mean_error = (kind == Kind::Number && !errors.is_empty())
            .then(|| errors.iter().sum::<f64>() / errors.len() as f64);
        Tally {
            rows: rows.len(),
            right,
            wrong: answered().count() - right,
            unanswered: rows.len() - answered().count(),
            mean_error,
        }
    }

    fn accuracy(&self) -> f64 {
        self.right as f64 / self.rows.max(1) as f64
    }
}

pub fn lived(lived: &Lived) -> String {
    let (rows, kind) = (&lived.rows, lived.taught.answer_kind);
    let size = rows.len().div_ceil(CURVE_LINES).max(CURVE_ROWS);
    let (all, parts) = (
        Tally::of(rows, kind),
        rows.chunks(size).map(|part| Tally::of(part, kind)).collect::<Vec<_>>(),
    );
    let worst = parts.iter().filter_map(|part| part.mean_error).fold(f64::MIN_POSITIVE, f64::max);
    let title = if all.mean_error.is_some() { "mean error" } else { "right" };
    let mut text = format!("{}\n\n{:>19}  {title}\n", kinds(&lived.taught), "rows");
    let mut heard = HashSet::new();
    for (number, part) in parts.iter().enumerate() {
        let span = format!(
            "{} to {}",
            HumanCount((number * size + 1) as u64),
            HumanCount((number * size + part.rows) as u64)
        );
        let (figure, share) = match part.mean_error {
            Some(error) => (format!("{:>10}", rounded(error)), error / worst),
            None => (format!("{:4.0}%", part.accuracy() * 100.0), part.accuracy()),
        };
        // No precedent can give an answer that has never been heard, which explains a dip.
        let new = rows[number * size..][..part.rows]
            .iter()
            .filter(|(_, truth)| kind != Kind::Number && heard.insert(truth))
            .count();
        let new =
            if new > 0 { format!("met {}", counted(new, "new answer")) } else { String::new() };
        text += format!(
            "{span:>19}  {figure}  {:BAR$}  {new}",
            "█".repeat((share * BAR as f64).round() as usize)
        )
        .trim_end();
        text.push('\n');
    }
    if all.mean_error.is_none() && parts.len() > 2 {
        let [first, second] = <[_; 2]>::from(rows.split_at(rows.len() / 2))
            .map(|half| Tally::of(half, kind).accuracy() * 100.0);
        text += &format!(
            "\nIt got {first:.0}% of the first half right, and {second:.0}% of the second."
        );
    }
    let score = match all.mean_error {
        Some(error) => format!("a mean error of {}", rounded(error)),
        None => format!(
            "{} right ({:.1}%), {} wrong",
            HumanCount(all.right as u64),
            all.accuracy() * 100.0,
            HumanCount(all.wrong as u64)
        ),
    };
    text + &format!(
        "\n{}: {score}, {} unanswered.{}",
        counted(all.rows, "row"),
        HumanCount(all.unanswered as u64),
        blank(&lived.taught) + &relearned(&lived.taught) + flattered(&all, &lived.taught)
    )
}

/// A line for each result. The first has the table's header above it.
pub fn evaluated(evaluated: &Evaluated) -> Vec<String> {
    let quantity = evaluated.answer_kind == Kind::Number;
    let width = evaluated
        .results
        .iter()
        .map(|result| result.strategy.chars().count())
        .fold("strategy".len(), usize::max);
    let row = |[name, measure, interval, wrong, unanswered, errors, seconds]: [&str; 7]| {
        let wrong = if quantity { String::new() } else { format!("  {wrong:>7}") };
        format!(
            "{name:width$}  {measure:>10}  {interval:>18}{wrong}  {unanswered:>10}  {errors:>6}  {seconds:>7}"
        )
    };
    let figure = |measure| figure(evaluated, measure);
    let line = |Measured { strategy, score, seconds, .. }: &Measured| {
        let measure = score.measure.map(figure).unwrap_or_default();
        let interval =
            score.interval.map(|bounds| bounds.map(figure).join(" to ")).unwrap_or_default();
        let [wrong, unanswered, errors] =
            [score.wrong, score.unanswered, score.errors].map(|count| count.to_string());
        row([strategy, &measure, &interval, &wrong, &unanswered, &errors, &format!("{seconds:.2}")])
    };
    let mut lines: Vec<String> = evaluated.results.iter().map(line).collect();
    let header = [
        "strategy",
        if quantity { "mean error" } else { "right" },
        "95% interval",
        "wrong",
        "unanswered",
        "errors",
        "seconds",
    ];
    lines[0].insert_str(0, &(row(header) + "\n"));
    lines
}

/// A mean error, or a share.
pub fn figure(evaluated: &Evaluated, measure: f64) -> String {
    if evaluated.answer_kind == Kind::Number {
        rounded(measure)
    } else {
        format!("{:.1}%", measure * 100.0)
    }
}

/// To about four significant digits.
pub fn rounded(value: f64) -> String {
    format!(
        "{value:.*}",
        if value == 0.0 { 0.0 } else { (3.0 - value.log10().floor()).clamp(0.0, 6.0) } as usize
    )
}
