//! Explanations, as data and as a tree for people.

use std::fmt;

use serde::Serialize;

use super::{Answer, Search};
use crate::memory::lesson::Lesson;
use crate::memory::{EpisodeId, ImpasseKind};
use crate::term::{Term, Text};

/// For people, a line lists this many fields, and an impasse this many precedents.
const FIELDS_SHOWN: usize = 6;
const PRECEDENTS_SHOWN: usize = 7;

/// Why an episode has its answer. It displays as a tree.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The answer as it was given, or as it was taught.
    #[serde(flatten)]
    pub answer: Answer,
    /// The task.
    pub task: Text,
    /// The problem, as the task read it.
    pub problem: Term,
    /// When it was recorded, in UTC.
    pub time: String,
    /// The true answer, if one has been taught or heard since.
    pub heard: Option<Term>,
    /// What was tried, in order, and then the subtasks that were called.
    pub reasons: Vec<Reason>,
    /// All that happened, if it is a learning episode. That has no problem, answer or reasons.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lesson: Option<Box<Lesson>>,
}

/// One node of an explanation.
#[derive(Clone, Debug, Serialize)]
pub struct Reason {
    /// What it says.
    #[serde(flatten)]
    pub ground: Ground,
    /// What that rests on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<Reason>,
}

/// What a [`Reason`] says.
///
/// A `place` is `file:line:column`. `values` pairs each field and variable mentioned with its value,
/// which is null for an absent field.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
#[non_exhaustive]
#[expect(missing_docs, reason = "the fields are described with their variants")]
pub enum Ground {
    /// The episode was taught, and never asked.
    Taught,
    /// This very problem was corrected, in that episode.
    Feedback { episode: EpisodeId },
    /// A clause held.
    Rule { place: String, head: String, values: Vec<(String, Term)> },
    /// One of its conditions held.
    Condition { condition: String, values: Vec<(String, Term)> },
    /// A clause failed on the furthest condition that it reached or, with none, on its head.
    Failed { place: String, head: String, condition: Option<String>, values: Vec<(String, Term)> },
    /// A method was at work when its task's budget ended.
    Spent { place: String, head: String },
    /// An impasse opened a metatask, for a strategy. `failure` is what stopped that, if anything.
    Impasse { cause: ImpasseKind, strategy: String, answer: Option<Term>, failure: Option<String> },
    /// One of several inference methods gave the answer, or was preferred to that one and had none.
    Inference { strategy: String, won: bool, failure: Option<String> },
    /// The answer was drawn from this many episodes, which meet these criteria.
    Matched { count: u64, criteria: Vec<String> },
    /// The answer came from clauses that were made for it.
    Constructed { clauses: String },
    /// A plan was searched for.
    Search(Box<Search>),
    /// The strategy said this of its work.
    Remark { remark: String },
    /// The task's model gave it. `words` are those of its texts that mattered most, each after its field.
    Model { opinions: Vec<Opinion>, words: Vec<(Text, Text)> },
    /// A learned rule was right about so many of the precedents that it covered.
    Support { covered: u32, right: u32 },
    /// A problem that differs only in identifiers, dates or reference numbers had feedback.
    Corrected,
    /// The problem, or the words of its text, have next to nothing in common with any precedent.
    Unrelated,
    /// The strategy's answer could not be promised to keep to an error rate.
    Withheld { answer: Term, confidence: Option<f32>, max_error: f64, doubt: String },
    /// An episode was relied on, with the answer that it had then. One that is not `confirmed` had
    /// only the agent's own answer, so only its method was of use.
    Precedent {
        episode: EpisodeId,
        distance: Option<f32>,
        answer: Option<Term>,
        confirmed: bool,
        fields: Vec<FieldMatch>,
    },
    /// The strategy had no answer, so the task's fallback was given.
    Fallback { answer: Term },
    /// A subtask, which is an episode too. `problem` is null where it is the ask's own. It was
    /// `abandoned` if only methods that then failed called it.
    Subtask {
        episode: EpisodeId,
        task: Text,
        problem: Option<Term>,
        answer: Option<Term>,
        abandoned: bool,
    },
    /// A method in Rust was called. `failure` is what stopped it, if anything.
    Bound { failure: Option<String> },
    /// A tool was called. `failure` is what stopped it, if anything.
    Tool { cost: f32, failure: Option<String> },
    /// The task's teacher gave this answer. If that was an audit, `audited` is the strategy's own.
    Teacher { tool: Text, answer: Term, audited: Option<Term> },
    /// A choice went by how a method had done on like problems, and by what one try costs.
    Record { method: String, tried: u32, failed: u32, cost: f32 },
    /// The choice put a method behind the one that answered.
    Skipped { method: String, tried: u32, failed: u32 },
    /// The task that called this one spent its budget first.
    Unfinished,
    /// Something is not shown.
    Omitted { what: String },
}

/// What one part of a task's model made of a problem.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Opinion {
    /// `neighbours`, `forest`, `boosting` or `linear`.
    pub model: Text,
    /// Its share of the say.
    pub share: f64,
    /// The answer that it would give alone.
    pub answer: Term,
}

/// How one field of a problem compares with a precedent's.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FieldMatch {
    /// The field's path.
    pub field: Text,
    /// Its value in the problem, if it has one. A vector is only described, as in `384 numbers`.
    pub problem: Option<Term>,
    /// Its value in the precedent, if it has one.
    pub precedent: Option<Term>,
    /// From 0, for the same, to 1.
    pub difference: f64,
    /// The words or members that two differing values have in common. Words come rarest first,
    /// without boilerplate.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shared: Vec<Term>,
}

impl From<Ground> for Reason {
    fn from(ground: Ground) -> Reason {
        Reason { ground, because: Vec::new() }
    }
}

/// A value on one line, cut short if it is long.
fn brief(value: Option<&Term>, nothing: &str) -> String {
    let text = match value {
        None | Some(Term::Null) => nothing.into(),
        Some(Term::Text(text))
            if !text.is_empty()
                && !text.contains([' ', ','])
                && !text.contains(char::is_control)
                && text.parse::<f64>().is_err() =>
        {
            text.to_string()
        }
        Some(other) => other.to_string(),
    };
    if text.chars().nth(60).is_some() { format!("{text:.57}...") } else { text }
}

fn joined(items: impl Iterator<Item = String>, most: usize) -> String {
    let mut items: Vec<String> = items.collect();
    if items.len() > most + 1 {
        let more = items.split_off(most).len();
        items.push(format!("and {more} more"));
    }
    items.join(", ")
}

fn given(values: &[(String, Term)]) -> String {
    let pairs =
        values.iter().map(|(name, value)| format!("{name} is {}", brief(Some(value), "absent")));
    if values.is_empty() {
        String::new()
    } else {
        format!("  ({})", joined(pairs, 2 * FIELDS_SHOWN))
    }
}

impl Ground {
    /// Its own line, and any that go under it.
    fn lines(&self) -> Vec<String> {
        vec![match self {
            Ground::Taught => "it was taught".into(),
            Ground::Feedback { episode } => {
                format!("feedback on this very problem, in episode {episode}")
            }
            Ground::Rule { place, head, values } => {
                format!("✓ {head}{}  at {place}", given(values))
            }
            Ground::Condition { condition, values } => format!("✓ {condition}{}", given(values)),
            Ground::Failed { place, head, condition: None, .. } => {
                format!("✗ {head}  at {place}: its head does not match")
            }
            Ground::Failed { place, head, condition: Some(condition), values } => {
                format!("✗ {head}  at {place} failed on {condition}{}", given(values))
            }
            Ground::Spent { place, head } => {
                format!("✗ {head}  at {place} used up the task's budget")
            }
            Ground::Impasse { cause, strategy, answer, failure } => {
                let cause = match cause {
                    ImpasseKind::NoMethod => "there is no method",
                    ImpasseKind::SeveralMethods => "there are several methods",
                    ImpasseKind::AllFailed => "no method answered",
                    ImpasseKind::BudgetSpent => "the budget was spent",
                };
                match (answer, failure) {
                    (_, Some(failure)) => {
                        format!("{cause}, and strategy {strategy} failed: {failure}")
                    }
                    (None, _) => format!("{cause}, and strategy {strategy} had no answer"),
                    (answer, _) => format!(
                        "{cause}, so strategy {strategy} gave {}",
                        brief(answer.as_ref(), "")
                    ),
                }
            }
            Ground::Inference { strategy, won: true, .. } => {
                format!("✓ inference method {strategy}")
            }
            Ground::Inference { strategy, failure: None, .. } => {
                format!("✗ inference method {strategy} had no answer")
            }
            Ground::Inference { strategy, failure: Some(failure), .. } => {
                format!("✗ inference method {strategy} failed: {failure}")
            }
            Ground::Matched { count, criteria } => {
                let criteria = if criteria.is_empty() {
                    String::new()
                } else {
                    format!(" with {}", criteria.join(", "))
                };
                format!("from {count} episode{}{criteria}", if *count == 1 { "" } else { "s" })
            }
            Ground::Constructed { clauses } => {
                return ["it constructed:"]
                    .into_iter()
                    .chain(clauses.lines())
                    .map(String::from)
                    .collect();
            }
            Ground::Search(search) => return search.lines(),
            Ground::Remark { remark } => remark.clone(),
            Ground::Model { opinions, words } => {
                let opinions = opinions.iter().map(|Opinion { model, share, answer }| {
                    format!("{model} ({:.0}%) says {}", share * 100.0, brief(Some(answer), ""))
                });
                let words = joined(words.iter().map(|(_, word)| word.to_string()), usize::MAX - 1);
                let words =
                    (!words.is_empty()).then(|| format!("the words that mattered: {words}"));
                return [format!("the model: {}", joined(opinions, FIELDS_SHOWN))]
                    .into_iter()
                    .chain(words)
                    .collect();
            }
            Ground::Support { covered, right } => {
                format!("it was right about {right} of {covered} precedents")
            }
            Ground::Unrelated => {
                "the problem has next to nothing in common with the precedents".into()
            }
            Ground::Corrected => {
                "feedback on a problem that differs only in identifiers, dates or references".into()
            }
            Ground::Withheld { answer, confidence, max_error, doubt } => {
                let confidence = confidence
                    .map(|share| format!(" ({:.0}% sure)", share * 100.0))
                    .unwrap_or_default();
                format!(
                    "{}{confidence} is withheld at an error rate of {max_error}: {doubt}",
                    brief(Some(answer), "")
                )
            }
            Ground::Bound { failure: None } => "a method in Rust was called".into(),
            Ground::Bound { failure: Some(failure) } => {
                format!("a method in Rust failed: {failure}")
            }
            Ground::Tool { cost, failure: None } => {
                format!("the tool was called, at a cost of {cost}")
            }
            Ground::Tool { failure: Some(failure), .. } => format!("the tool failed: {failure}"),
            Ground::Teacher { tool, answer, audited } => match audited {
                None => format!(
                    "so it deferred to its teacher, {tool}, which gave {}",
                    brief(Some(answer), "")
                ),
                Some(own) if own == answer => {
                    format!("its teacher, {tool}, audited that and agreed")
                }
                Some(_) => format!(
                    "its teacher, {tool}, audited that and gave {} instead",
                    brief(Some(answer), "")
                ),
            },
            Ground::Record { method, tried: 0, cost, .. } => {
                format!("{method}: not tried on them, at a cost of {cost}")
            }
            Ground::Record { method, tried, failed, cost } => {
                format!("{method}: failed {failed} of {tried}, at a cost of {cost}")
            }
            Ground::Skipped { method, tried: 0, .. } => {
                format!("skipped {method}: not tried on any like this one")
            }
            Ground::Skipped { method, tried, failed } => {
                format!("skipped {method}: failed {failed} of {tried} like this one")
            }
            Ground::Unfinished => "its caller's budget ended first".into(),
            Ground::Fallback { answer } => {
                format!("so the task's fallback is given: {}", brief(Some(answer), "null"))
            }
            Ground::Omitted { what } => format!("not shown: {what}"),
            Ground::Subtask { episode, task, problem, answer, abandoned } => {
                let problem = problem
                    .as_ref()
                    .map(|problem| format!(" of {}", brief(Some(problem), "")))
                    .unwrap_or_default();
                format!(
                    "subtask {}{problem}: {}  ({}{episode})",
                    task.escape_debug(),
                    brief(answer.as_ref(), "no answer"),
                    if *abandoned { "abandoned, " } else { "" }
                )
            }
            Ground::Precedent { episode, distance, answer, confirmed, fields } => {
                let groups = [("same", 0), ("alike", 1), ("differs", 2)].into_iter().filter_map(
                    |(label, likeness)| {
                        let line = joined(
                            fields
                                .iter()
                                .filter(|field| field.likeness() == likeness)
                                .map(FieldMatch::to_string),
                            FIELDS_SHOWN,
                        );
                        (!line.is_empty()).then(|| format!("{label}: {line}"))
                    },
                );
                return std::iter::once(format!(
                    "{}  in {episode}{}{}",
                    brief(answer.as_ref(), "no answer"),
                    if *confirmed { "" } else { ", unconfirmed" },
                    distance
                        .map(|distance| format!(", at distance {distance:.3}"))
                        .unwrap_or_default()
                ))
                .chain(groups)
                .collect();
            }
        }]
    }
}

impl FieldMatch {
    fn likeness(&self) -> u8 {
        u8::from(self.difference > 0.0) + u8::from(self.difference > 0.1 && self.shared.is_empty())
    }
}

impl fmt::Display for FieldMatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (field, theirs) = (self.field.escape_debug(), brief(self.precedent.as_ref(), "absent"));
        if self.difference == 0.0 {
            write!(f, "{field} {theirs}")
        } else if self.problem == self.precedent {
            write!(f, "{field} by {:.3}", self.difference)
        } else if self.shared.is_empty() {
            write!(f, "{field} {theirs} (here {})", brief(self.problem.as_ref(), "absent"))
        } else {
            write!(
                f,
                "{field} {theirs} (shares {})",
                joined(self.shared.iter().map(|member| brief(Some(member), "")), FIELDS_SHOWN)
            )
        }
    }
}

fn tree(reasons: &[Reason], indent: &str, f: &mut fmt::Formatter) -> fmt::Result {
    let is_precedent = |reason: &&Reason| matches!(reason.ground, Ground::Precedent { .. });
    let extra = reasons.iter().filter(is_precedent).count().saturating_sub(PRECEDENTS_SHOWN);
    let many = extra > 1;
    let shown = &reasons[..reasons.len() - if many { extra } else { 0 }];
    let rest =
        many.then(|| Reason::from(Ground::Omitted { what: format!("{extra} more precedents") }));
    for (index, reason) in shown.iter().chain(&rest).enumerate() {
        let (branch, below) = if index + 1 == shown.len() + usize::from(many) {
            ("└─ ", "   ")
        } else {
            ("├─ ", "│  ")
        };
        for (number, line) in reason.ground.lines().iter().enumerate() {
            if number == 0 {
                write!(f, "\n{indent}{branch}{line}")
            } else {
                write!(f, "\n{indent}{below}  {line}")
            }?;
        }
        tree(&reason.because, &format!("{indent}{below}"), f)?;
    }
    Ok(())
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Answer { episode, answer, .. } = &self.answer;
        writeln!(f, "episode  {episode}, {}", self.time)?;
        if let Some(lesson) = &self.lesson {
            return write!(f, "{lesson}");
        }
        let fields = self.problem.as_record().into_iter().flat_map(|record| record.fields());
        writeln!(
            f,
            "problem  {}",
            joined(
                fields.map(|(name, value)| format!(
                    "{} {}",
                    name.escape_debug(),
                    brief(Some(value), "")
                )),
                4 * FIELDS_SHOWN
            )
        )?;
        if self.heard.is_some() {
            writeln!(f, "truth    {}", brief(self.heard.as_ref(), ""))?;
        }
        write!(f, "\n{}: {}", self.task.escape_debug(), brief(answer.as_ref(), "no answer"))?;
        if answer.is_some() {
            write!(f, ", by {}", self.answer.basis())?;
        }
        tree(&self.reasons, "", f)
    }
}
