//! The commands that go through a history again: `replay` and `backtest`.

use std::path::PathBuf;

use indicatif::HumanCount;
use massive_memory::{
    Backtest, Blamed, Candidate, Difference, Effect, Evaluated, Replay, Replayed, Tally, Term,
};

use crate::chart;
use crate::commands::Session;
use crate::output::{Failure, Result};
use crate::report::{self, counted, plain};

/// People are shown this many differences of each kind, and this many clauses.
const EXAMPLES: usize = 5;
const CLAUSES: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Solve asked episodes again as things stood then, or under a candidate theory. Writes nothing
    Replay(Args),
    /// Live through a task's history again under other strategies, and compare the learning curves
    Backtest {
        /// The task
        task: String,
        /// A strategy to try; repeat it to compare several. The default is the task's own
        #[arg(long, value_name = "NAME")]
        strategy: Vec<String>,
        /// A theory or strategy file to use throughout, without loading it
        #[arg(long, value_name = "THEORY")]
        theory: Vec<PathBuf>,
        /// Draw the curves in this file, which is replaced if it is a picture of curves
        #[arg(long, value_name = "FILE.svg")]
        curves: Option<PathBuf>,
        /// The theories' encoding, if it is not UTF-8
        #[arg(long)]
        encoding: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Args {
    /// Only this episode, by id or as `last`
    #[arg(conflicts_with_all = ["from", "to", "all_agents"])]
    episode: Option<String>,
    /// Start at an episode, a version, a date or a time
    #[arg(long, value_name = "MOMENT")]
    from: Option<String>,
    /// End with one
    #[arg(long, value_name = "MOMENT")]
    to: Option<String>,
    /// Only this task's episodes
    #[arg(long)]
    task: Option<String>,
    /// Try this file in place of the theory of its name, or else after the others
    #[arg(long, value_name = "THEORY")]
    theory: Vec<PathBuf>,
    /// Try doing without the theory of this name
    #[arg(long, value_name = "THEORY")]
    without: Vec<String>,
    /// Hold the candidate against the answers that were given, and not against today's theories
    #[arg(long)]
    against_record: bool,
    /// Exit with 1 if the candidate breaks or drops an answer or has a fault, or with none if anything changed
    #[arg(long)]
    fail_on_regression: bool,
    /// Cover every agent of the memory
    #[arg(long)]
    all_agents: bool,
    /// How many differences of each kind to print [default: 5, or all with --json]
    #[arg(long, value_name = "N")]
    examples: Option<usize>,
    /// The theories' encoding, if it is not UTF-8
    #[arg(long)]
    encoding: Option<String>,
}

impl Session {
    pub async fn go_again(&self, command: Command) -> Result {
        match command {
            Command::Replay(args) => self.replay(args).await,
            Command::Backtest { task, strategy, theory, curves, encoding } => {
                curves.as_deref().map_or(Ok(()), chart::check)?;
                let backtest =
                    Backtest { strategies: strategy, theories: self.theories(&theory, encoding)? };
                let evaluated =
                    self.output.during("living", self.agent.backtest(&task, backtest)).await?;
                if !self.output.json {
                    self.output.one((), |()| side_by_side(&evaluated))?;
                }
                self.compare(&evaluated, curves.as_deref())
            }
        }
    }

    async fn replay(&self, args: Args) -> Result {
        let Args { episode, task, without, all_agents, .. } = args;
        let theories = self.theories(&args.theory, args.encoding)?;
        let is_what_if = !theories.is_empty() || !without.is_empty();
        let one = match episode {
            Some(episode) => Some(self.episode(&episode).await?.into()),
            None => None,
        };
        let replay = Replay {
            from: self.moment_if(args.from.as_deref()).await?.or(one.clone()),
            to: self.moment_if(args.to.as_deref()).await?.or(one),
            task,
            candidate: is_what_if.then_some(Candidate {
                theories,
                without,
                against_record: args.against_record,
            }),
            all_agents,
            examples: args.examples.unwrap_or(if self.output.json { usize::MAX } else { EXAMPLES }),
        };
        let mut replayed = self.output.during("replaying", self.agent.replay(replay)).await?;
        self.output.notes("warning", &replayed.warnings);
        if !self.output.json {
            replayed.differences.sort_by_key(|one| std::cmp::Reverse(one.effect));
        }
        let printed = (self.output.each(&replayed.differences, |one| difference(one, all_agents)))
            .and_then(|()| self.output.one(&replayed, |replayed| summary(replayed)));
        // A gate fails whether or not anyone reads its output.
        match replayed.tally {
            tally if !args.fail_on_regression || !tally.has_regressed() => printed,
            Tally { effects: Some(effects), .. } => Err(Failure::Other(format!(
                "the candidate has {}{}",
                counted(effects.regressions, "regression"),
                if effects.unrecorded > 0 {
                    ", and could not be tried on every episode"
                } else {
                    ""
                }
            ))),
            Tally { changed, .. } => Err(Failure::Other(format!(
                "{} did not replay the same",
                counted(changed, "episode")
            ))),
        }
    }
}

pub fn difference(one: &Difference, with_agent: bool) -> String {
    let Difference { agent, episode, task, effect, step, .. } = one;
    let told = |answer: &Option<Term>| answer.as_ref().map_or("no answer".into(), plain);
    let whose = if with_agent { format!(" of agent {agent}") } else { String::new() };
    let answers = match effect {
        Effect::Fault => format!("{}, now a fault", told(&one.was)),
        Effect::Unrecorded => format!("{}, now not known", told(&one.was)),
        _ if one.was == one.now => format!("still {}", told(&one.now)),
        _ => format!("{}, now {}", told(&one.was), told(&one.now)),
    };
    let truth = one.truth.as_ref().map(|truth| format!("; the truth is {}", plain(truth)));
    let problem = serde_json::to_string(&one.problem).unwrap_or_default();
    let cut = if problem.chars().count() > 160 { "..." } else { "" };
    let mut text = format!(
        "{effect} {episode}{whose}, {task}: {answers}{}\n  {problem:.160}{cut}\n",
        truth.unwrap_or_default()
    );
    if let Some(clause) = &one.clause {
        text += &format!("  by the {} clause at {}: {}\n", clause.edit, clause.place, clause.text);
    }
    if one.clause.is_none() || matches!(effect, Effect::Fault | Effect::Unrecorded) {
        text += &format!("  step {} was: {}\n  and is now: {}\n", step.number, step.was, step.now);
    }
    text
}

fn summary(replayed: &Replayed) -> String {
    let mut lines = Vec::new();
    if !replayed.clauses.is_empty() {
        lines.push(format!("{:>9} {:>9} {:>9}  clause", "changed", "fixed", "broken"));
        for Blamed { clause, changed, fixed, broken, .. } in replayed.clauses.iter().take(CLAUSES) {
            let (place, edit, text) = (&clause.place, clause.edit, &clause.text);
            lines
                .push(format!("{changed:>9} {fixed:>9} {broken:>9}  {place} ({edit}): {text:.80}"));
        }
        let more = replayed.clauses.len().saturating_sub(CLAUSES);
        lines.extend((more > 0).then(|| format!("{:31}and {more} more, which --json lists", "")));
        lines.push(String::new());
    }
    lines.extend(replayed.agents.iter().map(|(agent, own)| format!("{agent}: {}", tallied(own))));
    lines.push(format!("Replayed {}", tallied(&replayed.tally)));
    lines.join("\n")
}

pub fn tallied(tally: &Tally) -> String {
    let count = |count: usize| HumanCount(count as u64);
    let mut text = format!(
        "{}: {} the same, {} changed",
        counted(tally.episodes, "episode"),
        count(tally.same),
        count(tally.changed)
    );
    if let Some(effects) = tally.effects.filter(|_| tally.changed > 0) {
        let [fixed, broken, unanswered] =
            [effects.fixed, effects.broken, effects.unanswered].map(count);
        let faults =
            (effects.faults > 0).then(|| format!(", {}", counted(effects.faults, "fault")));
        let unrecorded = (effects.unrecorded > 0)
            .then(|| format!(", {} in need of a tool", count(effects.unrecorded)));
        text += &format!(
            " ({fixed} fixed, {broken} broken, {unanswered} newly unanswered{}{})",
            faults.unwrap_or_default(),
            unrecorded.unwrap_or_default()
        );
    }
    if tally.erased > 0 {
        text += &format!(
            ", {} different since something was forgotten or has expired",
            count(tally.erased)
        );
    }
    text + "."
}

/// The learning curves, a column for each.
fn side_by_side(evaluated: &Evaluated) -> String {
    let results = &evaluated.results;
    let row = |first: String, cell: &dyn Fn(usize) -> String| {
        let width = |column: usize| results[column].strategy.chars().count().max(10);
        let cells =
            (0..results.len()).map(|column| format!("  {:>1$}", cell(column), width(column)));
        format!("{first:>19}{}\n", cells.collect::<String>())
    };
    let (mut text, mut start) =
        (row("episodes".into(), &|column| results[column].strategy.clone()), 0);
    for (point, (end, _)) in results[0].curve.iter().enumerate() {
        let span = format!("{} to {}", HumanCount(start as u64 + 1), HumanCount(*end as u64));
        let figure = |measure| report::figure(evaluated, measure);
        text +=
            &row(span, &|column| results[column].curve[point].1.map(figure).unwrap_or_default());
        start = *end;
    }
    text
}
