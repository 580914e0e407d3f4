//! A lesson in words.

use std::collections::BTreeSet;
use std::fmt;

use crate::agent::error::counted;
use crate::memory::lesson::{Comparison, Evaluation, Goal, Lesson, Rival, State, Step, Verdict};

/// So many of the goals that are suspended are listed.
const SUSPENDED_SHOWN: usize = 10;

/// A length of time in microseconds, to three digits or so.
pub fn duration(micros: u64) -> String {
    match micros as f64 / 1000.0 {
        millis @ ..10.0 => format!("{millis:.1} ms"),
        millis @ ..1000.0 => format!("{millis:.0} ms"),
        millis => format!("{:.2} s", millis / 1000.0),
    }
}

fn plan(f: &mut fmt::Formatter, steps: &[Step]) -> fmt::Result {
    let after = |step: &Step| {
        let numbers: Vec<String> = step.after.iter().map(|own| (own + 1).to_string()).collect();
        if numbers.is_empty() { String::new() } else { format!("after {}", numbers.join(", ")) }
    };
    let widest = |text: &dyn Fn(&Step) -> String| {
        steps.iter().map(|step| text(step).chars().count().min(60)).max().unwrap_or(0)
    };
    let (actions, afters) = (widest(&|step| step.action.clone()), widest(&after));
    for (number, step) in (1..).zip(steps) {
        write!(f, "\n{number:4}  {:actions$}  {:afters$}  ", step.action, after(step))?;
        match step.span {
            Some([start, end]) => {
                write!(f, "{:>7} from {}", duration(end - start), duration(start))?
            }
            None => f.write_str("not taken")?,
        }
        step.failure.iter().try_for_each(|why| write!(f, "\n        failed: {why}"))?;
    }
    Ok(())
}

impl fmt::Display for Lesson {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Lesson { task, strategy, occasion, .. } = self;
        if self.verdict == Verdict::Erased {
            return write!(
                f,
                "{} {task}: it rested on episodes that have been forgotten",
                self.aim.name()
            );
        }
        write!(f, "{} {task} by {strategy}, {occasion}", self.aim.name())?;
        for blame in &self.failures {
            let whose = blame.episode.map(|id| format!("{id} ")).unwrap_or_default();
            write!(f, "\n\nfailure  {whose}{}\nblame    {}", blame.failure, blame.explanation)?;
            if blame.causes != [blame.explanation.clone()] {
                write!(f, " ({})", blame.causes.join(", "))?;
            }
            write!(f, ": {}", blame.because)?;
        }

        let (waiting, others): (Vec<&Goal>, Vec<&Goal>) =
            self.goals.iter().partition(|goal| matches!(goal.state, State::Suspended { .. }));
        f.write_str(if self.goals.is_empty() { "" } else { "\n\ngoals, by priority" })?;
        for goal in others.iter().chain(waiting.iter().take(SUSPENDED_SHOWN)) {
            write!(f, "\n{:4}  {goal}", goal.priority)?;
        }
        if let more @ 1.. = waiting.len().saturating_sub(SUSPENDED_SHOWN) {
            write!(f, "\n      and {more} more that are suspended")?;
        }

        let rivals: BTreeSet<_> = self.experience.values().flat_map(|own| own.keys()).collect();
        let records = rivals.into_iter().filter_map(|operator| match self.record_of(operator) {
            [0, 0] => None,
            [worked, failed] => {
                Some(format!("{operator} {worked} of {}", worked.saturating_add(failed)))
            }
        });
        let records: Vec<String> = records.collect();
        for (number, steps) in self.plans.iter().enumerate() {
            f.write_str(if number == 0 { "\n\nplan" } else { "\n\nnew plan" })?;
            plan(f, steps)?;
        }
        f.write_str("\n")?;
        if !records.is_empty() {
            write!(f, "\nworked   {}, on failures with these causes", records.join("; "))?;
        }
        match &self.evaluation {
            Some(evaluation) => write!(f, "\ntried    {evaluation}")?,
            None if self.verdict == Verdict::Kept && !self.plans.is_empty() => {
                f.write_str("\ntried    not, for want of precedents that it could do without")?
            }
            None => {}
        }
        let meaning = match self.verdict {
            Verdict::Pending => ": the plan is running or was cut short, and the goals stay posted",
            Verdict::Kept => ", as one version",
            Verdict::Proposed => "; `mma proposals` replays it",
            Verdict::Discarded => ", since it did harm",
            _ => "",
        };
        write!(f, "\nverdict  {}{meaning}", self.verdict)?;
        self.fault.iter().try_for_each(|fault| write!(f, ": {fault}"))
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: ", self.goal)?;
        match &self.state {
            State::Posted => f.write_str("posted"),
            State::Met => f.write_str("met"),
            State::NoPlan(why) => write!(f, "no plan, since {why}"),
            State::Suspended { awaits, .. } if awaits.starts_with("[identity(") => f.write_str(
                "suspended until it gets feedback, or its problem makes another precedent",
            ),
            State::Suspended { awaits, .. } => {
                write!(f, "suspended until an episode meets {awaits}")
            }
        }
    }
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "on {} that it did not learn from", counted(self.precedents, "precedent"))?;
        self.accuracy.iter().try_for_each(|share| write!(f, ": {:.1}% right", share * 100.0))?;
        self.mean_error.iter().try_for_each(|error| write!(f, ": mean error {error:.3}"))?;
        let Some(Comparison { rival, precedents, better, worse }) = self.comparison else {
            return Ok(());
        };
        let rival = match rival {
            Rival::Written => "the written rules",
            Rival::Learned => "what was in force",
            Rival::Model => "its own model",
        };
        write!(f, "; of {precedents}, better than {rival} on {better} and worse on {worse}")
    }
}
