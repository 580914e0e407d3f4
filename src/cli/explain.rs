//! `explain`: abduction, with a choice among the explanations.

use std::path::PathBuf;

use massive_memory::{Experiment, Explain, Explained, Hypothesis, Merit};

use crate::commands::Session;
use crate::output::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Goals that were seen to hold, such as 'wet(grass)'
    #[arg(required = true, value_name = "OBSERVATION")]
    observations: Vec<String>,
    /// Facts that need no explanation. Experiments change these
    #[arg(long, value_name = "FACTS")]
    given: Vec<String>,
    /// A theory file to use without loading it
    #[arg(long, value_name = "THEORY")]
    theory: Vec<PathBuf>,
    /// Which preferences apply, the weightiest first. With none named, probability alone decides
    #[arg(long, value_name = "NAME", value_delimiter = ',', num_args = 0..=1, default_values = Explain::PREFERENCES, value_parser = Explain::PREFERENCES)]
    prefer: Vec<String>,
    /// How many rules may lie between an observation and an assumption
    #[arg(long, default_value_t = Explain::default().depth as u8, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=32))]
    depth: u8,
    /// How many explanations are kept after each observation
    #[arg(long, default_value_t = Explain::default().width as u16, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=10_000))]
    width: u16,
    /// How many to print. Any that tie for the best are printed too
    #[arg(long, default_value_t = 5, value_name = "N")]
    limit: usize,
    /// Make a rule of the best explanation
    #[arg(long)]
    generalise: bool,
}

impl Session {
    pub async fn explain(&self, args: Args) -> Result {
        let Args { observations, given, theory, prefer, depth, width, limit, generalise } = args;
        let request = Explain {
            observations,
            given,
            theories: self.theories(&theory, None)?,
            preferences: prefer,
            depth: depth.into(),
            width: width.into(),
            generalise,
        };
        let mut found = self.output.during("explaining", self.agent.explain(request)).await?;
        let best = found.hypotheses.iter().filter(|own| own.merit == Merit::Best).count();
        let more = found.hypotheses.len().saturating_sub(limit.max(best));
        found.hypotheses.truncate(limit.max(best));
        if generalise && found.rule.is_none() {
            self.output
                .notes("note", ["a rule is only made of one best explanation that rests on rules"]);
        }
        if best > 1 && found.experiments.is_empty() {
            self.output.notes("note", ["no change to one --given fact tells the best apart"]);
        }
        self.output.one(found, |found| worded(found, more))
    }
}

fn worded(Explained { hypotheses, experiments, rule, .. }: &Explained, more: usize) -> String {
    let mut parts: Vec<String> = (1..).zip(hypotheses).map(hypothesis).collect();
    parts.extend(parts.is_empty().then(|| {
        "Nothing explains any of this. `:- assumable(Goal, Probability).` says what may be assumed, and --depth how far to look.".into()
    }));
    parts.extend((more > 0).then(|| format!("There are {more} more; --limit shows them.")));
    let lines: String = experiments.iter().map(experiment).collect();
    parts.extend((!lines.is_empty()).then(|| format!("To tell the best apart:{lines}")));
    parts.extend(rule.iter().map(|rule| format!("In general:\n  {rule}.")));
    parts.join("\n\n")
}

/// The best are shown with their proofs.
fn hypothesis((number, own): (usize, &Hypothesis)) -> String {
    let Hypothesis { merit, assumptions, probability, unexplained, unseen, exemplars, .. } = own;
    let assumed = if assumptions.is_empty() { "nothing".into() } else { assumptions.join(", ") };
    let standing = match merit {
        Merit::Best => ", best",
        Merit::Worse => "",
        Merit::Rejected => ", impossible",
    };
    let chance = if *probability < 1e-3 {
        format!("{probability:.1e}")
    } else {
        format!("{probability:.3}")
    };
    let mut text = format!("{number}. Assume {assumed} (probability {chance}{standing})");
    for (words, list) in
        [("does not explain", unexplained), ("predicts, unseen", unseen), ("known from", exemplars)]
    {
        text.extend((!list.is_empty()).then(|| format!("\n   {words}: {}", list.join(", "))));
    }
    for (depth, goal, how) in own.proof.iter().filter(|_| *merit == Merit::Best) {
        let how = match how.as_str() {
            "unexplained" => continue,
            "because" => ", because",
            "assumed" => "  (assumed)",
            "again" => "  (accounted for)",
            _ => "",
        };
        text += &format!("\n   {}{goal}{how}", "  ".repeat(*depth));
    }
    text
}

fn experiment(Experiment { without, with, predicted_by, .. }: &Experiment) -> String {
    let change = match with {
        Some(with) => format!("{with} in place of {without}"),
        None => format!("without {without}"),
    };
    let numbers: Vec<String> = predicted_by.iter().map(usize::to_string).collect();
    format!("\n  {change}: the same is predicted by {} alone", numbers.join(" and "))
}
