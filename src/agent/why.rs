//! Rebuilds an episode's reasons, by solving it again under its own version with tracing on.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::slice::Iter;
use std::sync::Arc;

use super::compute::compute;
use super::keeper::Needs;
use super::versions::InForce;
use super::{Agent, Answer, Error, Explanation, FieldMatch, Ground, Reason, Result, Source};
use crate::memory::{Asked, Basis, Cited, EpisodeId, Outcome, Resolution};
use crate::recall::{Index, Kind, leaves, members};
use crate::reflect::{Attempt, Machines, Progress, World};
use crate::solve::{Budget, DEEPEST_STEP, Derivation, Instrument, Step};
use crate::term::{Term, Text};
use crate::theory::{Predicate, Printer, field_read};

/// An explanation shows this many levels of rules, and this many siblings at each.
const DEEPEST: usize = DEEPEST_STEP - 1;
const WIDEST: usize = 50;

/// Tracing takes steps of its own.
const TRACED_STEPS: u64 = 8;

/// One task within an ask.
#[derive(Clone, Copy)]
struct Part<'a> {
    task: &'a Text,
    problem: &'a Term,
    outcome: &'a Outcome,
}

/// The ask that is being explained.
struct Context<'a> {
    agent: &'a Agent,
    world: Arc<World>,
    problem: &'a Term,
    asked: Arc<Asked>,
    /// The last position that it could see, with the rows before it in its own run.
    as_of: u64,
}

impl Agent {
    /// Explains an episode: the rules used, the methods that failed and on which condition, and the
    /// precedents with the fields that matched. It is always told as things stood then.
    ///
    /// # Errors
    /// This agent has no such episode.
    #[tracing::instrument(skip_all, fields(episode = %id))]
    pub async fn why(&self, id: EpisodeId) -> Result<Explanation> {
        let (episode, time) = self.episode(id).await?;
        let view = self.view(Needs::Precedents(episode.task.clone())).await?;
        let corrected =
            view.precedents[&episode.task].heard(id, u64::MAX).map(|(_, answer)| answer.clone());
        let mut explanation = Explanation {
            answer: Answer {
                episode: id,
                answer: episode.truth.clone(),
                confidence: None,
                source: Source::Precedent,
                precedents: Vec::new(),
            },
            task: episode.task.clone(),
            problem: episode.problem.clone(),
            time: jiff::Timestamp::from_second(time).unwrap_or_default().to_string(),
            heard: corrected.or(episode.truth),
            reasons: vec![Ground::Taught.into()],
        };
        let Some(asked) = episode.asked.map(Arc::new) else { return Ok(explanation) };

        let then = InForce::read(
            &*self.memory.store,
            &self.name,
            asked.snapshot.version,
            None,
            Instrument::Traced,
        )
        .await?;
        // Empty indexes hold the kinds of that time, and no feedback that could cut the solve short.
        let precedents = then
            .schemas
            .iter()
            .map(|(task, schema)| (task.clone(), Index::new(schema.clone(), Vec::new())))
            .collect();
        let budget = Budget {
            steps: self.limits.steps.saturating_mul(TRACED_STEPS),
            ..self.limits.budget()
        };
        let as_of =
            if asked.snapshot.own > 0 { id.position() - 1 } else { asked.snapshot.position };
        let chosen = asked.strategy.clone().map(|strategy| (episode.task.clone(), strategy));
        let world =
            World { knowledge: then.knowledge, precedents, budget, chosen, tracer: None }.into();
        let context =
            Context { agent: self, world, problem: &episode.problem, asked: asked.clone(), as_of };

        explanation.answer = Answer::new(id, &asked.outcome);
        explanation.reasons = context
            .explain(Part {
                task: &episode.task,
                problem: &episode.problem,
                outcome: &asked.outcome,
            })
            .await?;
        for subtask in asked.subtasks.iter().take(WIDEST) {
            let because = context
                .explain(Part {
                    task: &subtask.task,
                    problem: &subtask.problem,
                    outcome: &subtask.outcome,
                })
                .await?;
            let problem = Some(subtask.problem.clone()).filter(|own| *own != episode.problem);
            explanation.reasons.push(Reason {
                ground: Ground::Subtask {
                    task: subtask.task.clone(),
                    problem,
                    answer: subtask.outcome.answer.clone(),
                },
                because,
            });
        }
        explanation
            .reasons
            .extend(omitted(asked.subtasks.len().saturating_sub(WIDEST), "subtasks"));
        Ok(explanation)
    }
}

impl Context<'_> {
    async fn explain(&self, part: Part<'_>) -> Result<Vec<Reason>> {
        if let Basis::Feedback(episode) = part.outcome.basis {
            return Ok(vec![Ground::Feedback { episode }.into()]);
        }
        let mut reasons = match self.retrace(part).await {
            Ok(derivation) => self.methods(part, &derivation),
            Err(error) => vec![
                Ground::Omitted {
                    what: format!(
                        "the rules, since tracing them went past a limit ({})",
                        error.to_string().split(';').next().unwrap_or_default()
                    ),
                }
                .into(),
            ],
        };
        if let Basis::Impasse(resolution) = &part.outcome.basis {
            reasons.push(self.impasse(part, resolution).await?);
            reasons.extend(
                part.outcome
                    .answer
                    .clone()
                    .filter(|_| resolution.answer.is_none())
                    .map(|answer| Ground::Fallback { answer }.into()),
            );
        }
        Ok(reasons)
    }

    async fn retrace(&self, part: Part<'_>) -> Result<Derivation> {
        let mut attempt = Attempt::retrace(
            part.task.clone(),
            part.problem.clone(),
            self.problem,
            &self.asked.subtasks,
            &self.world,
        )?;
        let world = self.world.clone();
        let work = move || {
            while matches!(
                attempt.advance(&world, &mut Machines::default(), u64::MAX)?,
                Progress::Paused
            ) {}
            Ok(attempt.derivation.unwrap_or_default())
        };
        compute(work).await
    }

    fn methods(&self, part: Part, derivation: &Derivation) -> Vec<Reason> {
        let mut failures: BTreeMap<_, _> =
            trees(&mut derivation.failures.iter().peekable(), 0, usize::MAX)
                .into_iter()
                .map(|(step, reason)| (step.clause.id, reason))
                .collect();
        let failed = part.outcome.failed as usize;
        let methods = self.world.knowledge.program.methods(part.task).take(failed.min(WIDEST));
        let mut reasons: Vec<Reason> = methods
            .map(|clause| {
                let (place, head) =
                    (clause.place.to_string(), Printer::new(&clause.names).show(&clause.head));
                failures.remove(&clause.id).unwrap_or_else(|| {
                    Ground::Failed { place, head, condition: None, values: Vec::new() }.into()
                })
            })
            .collect();
        reasons.extend(omitted(failed.saturating_sub(WIDEST), "methods that failed"));
        reasons.extend(
            trees(&mut derivation.proof.iter().peekable(), 0, WIDEST)
                .into_iter()
                .map(|(_, reason)| reason),
        );
        reasons
    }

    async fn impasse(&self, part: Part<'_>, resolution: &Resolution) -> Result<Reason> {
        let view = self.agent.view(Needs::Precedents(part.task.clone())).await?;
        let then = self.world.precedents.get(part.task).map(|empty| empty.schema.clone());
        let index = self.agent.read_as(&view, part.task, then.unwrap_or_default()).await?;
        let mut because = Vec::new();
        for &Cited { episode, distance } in &resolution.precedents {
            because.push(Reason::from(match self.agent.episode(episode).await {
                Ok((precedent, _)) => {
                    let answer = index
                        .heard(episode, self.asked.snapshot.position)
                        .map(|(_, answer)| answer.clone())
                        .or(precedent.truth);
                    Ground::Precedent {
                        episode,
                        distance,
                        answer,
                        fields: compare(&index, part.problem, &precedent.problem, self.as_of),
                    }
                }
                Err(Error::NoEpisode(_)) => {
                    Ground::Omitted { what: format!("precedent {episode}, which has been removed") }
                }
                Err(other) => return Err(other),
            }));
        }
        let (strategy, failure) = (
            self.world.strategy(part.task).to_string(),
            resolution.failure.as_deref().map(String::from),
        );
        Ok(Reason {
            ground: Ground::Impasse { strategy, answer: resolution.answer.clone(), failure },
            because,
        })
    }
}

fn omitted(count: usize, what: &str) -> Option<Reason> {
    (count > 0).then(|| Ground::Omitted { what: format!("{count} more {what}") }.into())
}

/// Takes the run of steps at `depth`, and all below them, and makes trees of the first `most`.
fn trees<'a>(
    steps: &mut Peekable<Iter<'a, Step>>,
    depth: usize,
    most: usize,
) -> Vec<(&'a Step, Reason)> {
    let (mut found, mut left_out) = (Vec::new(), Vec::new());
    while let Some(step) = steps.next_if(|step| step.depth >= depth) {
        if step.depth > depth || depth >= DEEPEST || found.len() >= most {
            left_out.extend(Some(step).filter(|step| step.depth == depth));
        } else {
            found.push((step, reason(step, trees(steps, depth + 1, WIDEST))));
        }
    }
    let rest = if depth >= DEEPEST {
        Some(Ground::Omitted { what: "deeper steps".into() }.into())
    } else {
        omitted(left_out.len(), "steps")
    };
    found.extend(left_out.first().copied().zip(rest));
    found
}

fn reason(step: &Step, mut below: Vec<(&Step, Reason)>) -> Reason {
    let (clause, printer) = (&step.clause, Printer::new(&step.clause.names));
    let (place, head) = (clause.place.to_string(), printer.show(&clause.head));
    if let Some(index) = step.failed_at {
        let goal = clause.body.get(index).unwrap_or(&clause.head);
        let ground = Ground::Failed {
            place,
            head,
            condition: Some(printer.show(goal)),
            values: values(goal, step),
        };
        return Reason { ground, because: below.into_iter().map(|(_, reason)| reason).collect() };
    }
    let mut because = Vec::new();
    for (index, goal) in clause.body.iter().enumerate().filter(|(_, goal)| **goal != "!") {
        let used: Vec<(&Step, Reason)> =
            below.extract_if(.., |(inner, _)| inner.serves == index).collect();
        let values = values(goal, step);
        // A call that one clause proved is told by that clause.
        let direct = matches!(&used[..], [(only, _)] if Predicate::of(goal) == Some(only.clause.predicate()));
        let used = used.into_iter().map(|(_, reason)| reason);
        if direct && values.is_empty() {
            because.extend(used);
        } else {
            let ground = Ground::Condition { condition: printer.show(goal), values };
            because.push(Reason { ground, because: used.collect() });
        }
    }
    Reason { ground: Ground::Rule { place, head, values: values(&clause.head, step) }, because }
}

/// The value of each field and variable that a goal mentions. An absent field is null.
fn values(goal: &Term, step: &Step) -> Vec<(String, Term)> {
    fn value<'a>(term: &Term, step: &'a Step) -> Option<&'a Term> {
        match (term, field_read(term)) {
            (Term::Var(var), _) => {
                step.bindings.get(*var as usize).filter(|bound| !matches!(bound, Term::Var(_)))
            }
            (_, Some((base, name))) => Some(
                value(base, step)?
                    .as_record()
                    .and_then(|record| record.get(name))
                    .unwrap_or(&Term::Null),
            ),
            _ => None,
        }
    }
    let mut found: Vec<(String, Term)> = Vec::new();
    goal.walk(&mut |term| {
        let Some(value) = value(term, step).filter(|value| value.as_record().is_none()) else {
            return;
        };
        let name = Printer::new(&step.clause.names).show(term);
        if !name.starts_with('_') && found.iter().all(|(other, _)| *other != name) {
            found.push((name, value.clone()));
        }
    });
    found
}

/// How each field of a problem compares with a precedent's, closest first.
fn compare(index: &Index, problem: &Term, precedent: &Term, as_of: u64) -> Vec<FieldMatch> {
    let [mut ours, mut theirs] = [problem, precedent].map(|side| {
        let mut found = BTreeMap::<Text, Term>::new();
        leaves(side, |_, path, values| {
            drop(found.insert(
                path.into(),
                if let [only] = values {
                    (*only).clone()
                } else {
                    values.iter().copied().cloned().collect()
                },
            ))
        });
        found
    });
    let fields =
        index.differences(problem, precedent, as_of).into_iter().map(|(field, difference)| {
            let (problem, precedent) = (ours.remove(&field), theirs.remove(&field));
            let words =
                index.schema.fields.get(&field).is_some_and(|field| field.kind == Kind::Text);
            let [ours, theirs] = [&problem, &precedent].map(|side| {
                side.iter().flat_map(|value| members(value, words)).collect::<Vec<_>>()
            });
            let theirs: foldhash::HashSet<Term> =
                theirs.into_iter().filter(|_| difference > 0.0).collect();
            FieldMatch {
                field,
                problem,
                precedent,
                difference,
                shared: ours.into_iter().filter(|member| theirs.contains(member)).collect(),
            }
        });
    let mut fields: Vec<FieldMatch> = fields.collect();
    fields.sort_by(|a, b| a.difference.total_cmp(&b.difference));
    fields
}
