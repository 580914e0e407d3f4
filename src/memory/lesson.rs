//! Learning episodes: what failed, what was blamed, the goals, the plans, and the verdict.
//!
//! These types are stored and exported as they serialize, so their names are part of both formats.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::EpisodeId;
use crate::term::Text;

/// One occasion on which a task learned. It displays as `mma why` shows it.
///
/// It is recorded once its goals are posted, and again with its verdict. A task's latest one has all
/// that the next needs: the goals that are open, and how its operators have fared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Lesson {
    /// The task.
    pub task: Text,
    /// The strategy that it learned by.
    pub strategy: String,
    /// What it was to end in.
    pub aim: Aim,
    /// What brought it on, in words.
    pub occasion: String,
    /// How many precedents the task had.
    pub precedents: usize,
    /// Whether it had a learned theory.
    pub had_learned: bool,
    /// The episodes up to this position of the log have been looked at.
    pub through: u64,
    /// What went wrong, and why.
    pub failures: Vec<Blame>,
    /// Its goals by priority, and those that earlier lessons left suspended.
    pub goals: Vec<Goal>,
    /// Its plans. Each one after the first follows a step that failed, or a draft that did harm.
    pub plans: Vec<Vec<Step>>,
    /// How the draft did on precedents that it did not learn from, if it could be tried.
    pub evaluation: Option<Evaluation>,
    /// What became of the draft.
    pub verdict: Verdict,
    /// The fault that ended it, if one did.
    pub fault: Option<String>,
    /// By cause and then by operator, how often that has worked and failed. Only operators that have a rival are here.
    pub experience: BTreeMap<Text, BTreeMap<Text, [u32; 2]>>,
}

/// What a [`Lesson`] is to end in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aim {
    /// The task's learned theory.
    #[default]
    Learn,
    /// A proposal to change its written rules.
    Propose,
}

/// A failure, and the meta-explanation that matched it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Blame {
    /// The episode that failed, unless the failure is of several.
    pub episode: Option<EpisodeId>,
    /// What happened, in words.
    pub failure: String,
    /// The name of the meta-explanation.
    pub explanation: Text,
    /// The causes that it names.
    pub causes: Vec<Text>,
    /// Why it matched, in words.
    pub because: String,
}

/// A learning goal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Goal {
    /// As a theory writes it, such as `differentiate(threatens, detects)`.
    pub goal: String,
    /// The higher is planned for first.
    pub priority: i64,
    /// The episode whose failure first posted it, if one did.
    pub episode: Option<EpisodeId>,
    /// How far it has come.
    pub state: State,
}

/// How far a [`Goal`] has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum State {
    /// It is to be planned for.
    Posted,
    /// It waits for an episode.
    Suspended {
        /// The criteria of retrieval that the episode must meet.
        awaits: String,
        /// The position of the log that it must come after.
        after: u64,
    },
    /// It held already, or the plan achieved it.
    Met,
    /// It has no plan, for this reason.
    NoPlan(String),
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Step {
    /// What it does.
    pub action: String,
    /// The operator that it is from.
    pub operator: Text,
    /// The places in the plan, from 0, of the steps that it comes straight after.
    pub after: Vec<usize>,
    /// When it started and ended, in microseconds from the start of the first plan, if it was taken.
    pub span: Option<[u64; 2]>,
    /// Why it failed, if it did.
    pub failure: Option<String>,
}

/// How a draft did on precedents that it did not learn from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Evaluation {
    /// How many they are.
    pub precedents: usize,
    /// The share that it got right, where answers are categories.
    pub accuracy: Option<f64>,
    /// Its mean absolute error, where they are quantities.
    pub mean_error: Option<f64>,
    /// How it compares with what would answer without it.
    pub comparison: Option<Comparison>,
}

/// A draft beside a rival, on precedents that neither learned from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Comparison {
    /// What it is beside.
    pub rival: Rival,
    /// How many precedents.
    pub precedents: usize,
    /// Those on which the draft is better.
    pub better: usize,
    /// Those on which it is worse.
    pub worse: usize,
}

/// What would answer without a draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rival {
    /// The written rules, on the problems that they answer.
    Written,
    /// What the task had learned.
    Learned,
    /// The draft's own model, without the clauses beside it.
    Model,
}

/// What became of a draft.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Nothing yet: the plan is running, or was cut short.
    #[default]
    Pending,
    /// It was put in force, as one version.
    Kept,
    /// It was filed as a proposal.
    Proposed,
    /// It has nothing new.
    Unchanged,
    /// It did harm.
    Discarded,
    /// None of the goals had a plan.
    NoPlan,
    /// A fault ended the lesson.
    Failed,
    /// The lesson rested on episodes that have been forgotten, so this is all that is left of it.
    Erased,
}

impl Aim {
    pub(crate) fn name(self) -> &'static str {
        ["learn", "propose"][self as usize]
    }

    /// The name under which the log links a task's lessons of this aim.
    pub(crate) fn chain(self, task: &str) -> Text {
        compact_str::format_compact!("{}({task})", self.name())
    }
}

impl Comparison {
    /// Whether the draft is worse by three standard deviations of a sign test.
    pub fn shows_harm(&self) -> bool {
        self.worse.saturating_sub(self.better).pow(2) > 9 * (self.worse + self.better)
    }
}

impl Lesson {
    /// All its text that could be a user's.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        let blamed = self.failures.iter().flat_map(|blame| [&blame.failure, &blame.because]);
        let goals = self.goals.iter().flat_map(|own| match &own.state {
            State::Suspended { awaits: more, .. } | State::NoPlan(more) => vec![&own.goal, more],
            State::Posted | State::Met => vec![&own.goal],
        });
        let steps =
            self.plans.iter().flatten().flat_map(|own| own.failure.iter().chain([&own.action]));
        let causes =
            self.failures.iter().flat_map(|own| own.causes.iter().chain([&own.explanation]));
        let operators = self.plans.iter().flatten().map(|step| &step.operator);
        let counted = self.experience.iter().flat_map(|(cause, own)| own.keys().chain([cause]));
        let names = causes.chain(operators).chain(counted).map(Text::as_str);
        blamed.chain(goals).chain(steps).chain(&self.fault).map(String::as_str).chain(names)
    }

    /// Whether each step comes after earlier ones only.
    pub(crate) fn is_sound(&self) -> bool {
        let is_sound = |(place, step): (usize, &Step)| {
            step.after.iter().all(|earlier| *earlier < place)
                && step.span.is_none_or(|[start, end]| start <= end)
        };
        self.plans.iter().all(|plan| plan.iter().enumerate().all(is_sound))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Verdict::Pending => "pending",
            Verdict::Kept => "kept",
            Verdict::Proposed => "proposed",
            Verdict::Unchanged => "unchanged",
            Verdict::Discarded => "discarded",
            Verdict::NoPlan => "no plan",
            Verdict::Failed => "failed",
            Verdict::Erased => "erased",
        })
    }
}
