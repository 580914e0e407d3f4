//! Rebuilds an episode's reasons, by solving it again under its own version with tracing on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::compute::compute;
use super::feedback::Recorded;
use super::keeper::Needs;
use super::proof::{self, WIDEST, omitted};
use super::solving::Job;
use super::versions::InForce;
use super::{
    Agent, Answer, Error, Explanation, FieldMatch, Ground, Opinion, Reason, Result, Search, Source,
};
use crate::memory::{
    Asked, Basis, Cited, Entry, EpisodeId, ImpasseKind, Move, Outcome, Resolution, Series,
    TrackRecord,
};
use crate::recall::{Index, Kind, Measure, Wording, as_given, leaves};
use crate::reflect::{Attempt, Method, World, input_of};
use crate::solve::{Budget, Instrument};
use crate::term::{Term, Text};
use crate::theory::ClauseId;

/// The ask that is being explained.
struct Context<'a> {
    agent: &'a Agent,
    world: Arc<World>,
    problem: &'a Term,
    asked: &'a Asked,
}

impl Agent {
    /// Explains an episode: the rules used, the methods that failed and on which condition, each
    /// impasse with what met it, and the precedents with the fields that matched. It is always told
    /// as things stood then. For a learning episode, it gives the [lesson](Explanation::lesson).
    ///
    /// # Errors
    /// This agent has no such episode.
    #[tracing::instrument(skip_all, fields(episode = %id))]
    pub async fn why(&self, id: EpisodeId) -> Result<Explanation> {
        let Recorded { episode, time, whole: (whole, problem) } = match self.episode(id).await {
            Err(Error::NoEpisode(_)) => return self.why_lesson(id).await,
            recorded => recorded?,
        };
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
                learned_rule: false,
                withheld: None,
            },
            task: episode.task.clone(),
            problem: as_given(&episode.problem).into_owned(),
            time: super::moment::timestamp(time),
            heard: corrected.or(episode.truth),
            reasons: vec![Ground::Taught.into()],
            lesson: None,
        };
        let Some(asked) = &episode.asked else { return Ok(explanation) };

        let snapshot = asked.snapshot;
        let then = InForce::read(&self.log(), snapshot.version, None, Instrument::Traced).await?;
        let budget =
            Budget { steps: Instrument::Traced.allow(self.limits.steps), ..self.limits.budget() };
        let mut world = World::new(then.knowledge, budget, Arc::default());
        world.position = snapshot.reach(id);
        world.schemas = then.schemas;
        let context = Context { agent: self, world: world.into(), problem: &problem, asked };

        explanation.answer = Answer::new(id, &asked.outcome);
        explanation.reasons =
            context.explain(&episode.task, &episode.problem, &asked.outcome).await?;
        let subtasks = if id == whole { &asked.subtasks[..] } else { &[] };
        for (index, subtask) in subtasks.iter().enumerate().take(WIDEST) {
            explanation.reasons.push(Reason {
                ground: Ground::Subtask {
                    episode: id.part(index),
                    task: subtask.task.clone(),
                    problem: (as_given(&subtask.problem) != as_given(&problem))
                        .then(|| input_of(&subtask.problem)),
                    answer: subtask.outcome.answer.as_ref().map(|answer| {
                        subtask
                            .outcome
                            .resolution()
                            .map_or_else(|| answer.clone(), |met| context.named(answer, met.kind))
                    }),
                    abandoned: subtask.abandoned,
                },
                because: context.explain(&subtask.task, &subtask.problem, &subtask.outcome).await?,
            });
        }
        explanation.reasons.extend(omitted(subtasks.len().saturating_sub(WIDEST), "subtasks"));
        Ok(explanation)
    }

    async fn why_lesson(&self, id: EpisodeId) -> Result<Explanation> {
        let logged = self.log().entry(id.position()).await?.filter(|(own, ..)| *own == id);
        let Some((_, Entry::Lesson(lesson), time)) = logged else {
            return Err(Error::NoEpisode(id));
        };
        Ok(Explanation {
            answer: Answer::new(id, &Outcome::UNFINISHED),
            task: lesson.task.clone(),
            problem: Term::object([]),
            time: super::moment::timestamp(time),
            heard: None,
            reasons: Vec::new(),
            lesson: Some(lesson),
        })
    }
}

impl Context<'_> {
    async fn explain(&self, task: &str, problem: &Term, outcome: &Outcome) -> Result<Vec<Reason>> {
        let mut failed = &outcome.failed[..];
        let is_spent = |resolution: &Resolution| resolution.kind == ImpasseKind::BudgetSpent;
        let runaway =
            outcome.resolution().is_some_and(is_spent).then(|| failed.split_off_last()).flatten();
        let mut reasons = self.skipped(task, problem, outcome);
        reasons.extend(self.retrace(problem, &failed[..failed.len().min(WIDEST)], false).await);
        reasons.extend(omitted(failed.len().saturating_sub(WIDEST), "methods that failed"));
        if let Some(method) = runaway.and_then(|runaway| self.world.knowledge.numbered(*runaway)) {
            reasons.push(
                Ground::Spent {
                    place: method.clause.place.to_string(),
                    head: method.clause.heading(),
                }
                .into(),
            );
        }
        match &outcome.basis {
            Basis::Feedback(episode) => reasons.push(Ground::Feedback { episode: *episode }.into()),
            Basis::Method(method) | Basis::Learned(method) => {
                reasons.extend(self.retrace(problem, &[*method], true).await)
            }
            Basis::Bound(failure) => {
                reasons.push(Ground::Bound { failure: failure.as_deref().map(String::from) }.into())
            }
            Basis::Tool(cost, failure) => reasons.push(
                Ground::Tool { cost: *cost, failure: failure.as_deref().map(String::from) }.into(),
            ),
            Basis::Unfinished => reasons.push(Ground::Unfinished.into()),
            Basis::Erased => {
                let what = "the answer and its reasons, which repeated something forgotten".into();
                reasons.push(Ground::Omitted { what }.into())
            }
            Basis::Impasse(resolution) => {
                reasons.push(self.impasse(task, problem, resolution).await?);
                let tool = self.world.knowledge.teacher(task).cloned().unwrap_or_default();
                let taught = outcome.taught().cloned().map(|answer| {
                    let audited = outcome
                        .has(&Move::Audited)
                        .then(|| outcome.own_answer().cloned())
                        .flatten();
                    Ground::Teacher { tool, answer, audited }.into()
                });
                let fallback = outcome
                    .answer
                    .clone()
                    .filter(|_| resolution.answer.is_none() && taught.is_none());
                reasons.extend(taught);
                reasons.extend(fallback.map(|answer| Ground::Fallback { answer }.into()));
            }
        }
        Ok(reasons)
    }

    /// The methods that a choice passed over: those that had failed on like problems, or are written before the one that answered.
    fn skipped(&self, task: &str, problem: &Term, outcome: &Outcome) -> Vec<Reason> {
        let chooser = self.world.knowledge.choosers.get(task);
        let choice = self
            .asked
            .subtasks
            .iter()
            .find(|part| Some(&part.task) == chooser && part.problem == *problem);
        let records = choice
            .and_then(|choice| choice.outcome.resolution())
            .into_iter()
            .flat_map(Resolution::track_records);
        let mut is_earlier = true;
        let skipped = records.filter(|record| {
            is_earlier &= outcome.method() != Some(record.method);
            (is_earlier || record.failed > 0)
                && outcome.method() != Some(record.method)
                && !outcome.failed.contains(&record.method)
        });
        let ground = |&TrackRecord { method, tried, failed, .. }| {
            Ground::Skipped { method: self.name(method), tried, failed }.into()
        };
        skipped.take(WIDEST).map(ground).collect()
    }

    /// A method's own name, or else that of the one tool that it calls, or else its place.
    fn name(&self, method: ClauseId) -> String {
        let knowledge = &self.world.knowledge;
        let Some(Method { clause, .. }) = knowledge.numbered(method) else {
            return format!("clause {}", method.0);
        };
        let reach = knowledge.reach_of_method(clause);
        let name = clause.name.as_ref().or(reach.tools.first().filter(|_| reach.tools.len() == 1));
        name.map_or_else(|| format!("the method at {}", clause.place), ToString::to_string)
    }

    /// Runs methods again. They all `held`, or all failed.
    async fn retrace(&self, problem: &Term, methods: &[ClauseId], held: bool) -> Vec<Reason> {
        if methods.is_empty() {
            return Vec::new();
        }
        let attempt =
            Attempt::retrace(methods, problem, self.problem, &self.asked.subtasks, &self.world);
        match self.agent.drive_one(&self.world, Job::new(attempt, "why")).await {
            Ok((attempt, _)) => {
                let failed = methods
                    .iter()
                    .filter(|_| !held)
                    .filter_map(|method| self.world.knowledge.numbered(*method));
                proof::reasons(
                    failed.map(|method| &*method.clause),
                    &attempt.derivation.unwrap_or_default(),
                )
            }
            Err(error) => {
                let cause = error.to_string();
                let what = format!(
                    "the rules, since tracing them went past a limit ({})",
                    cause.split(';').next().unwrap_or_default()
                );
                vec![Ground::Omitted { what }.into()]
            }
        }
    }

    async fn impasse(&self, task: &str, problem: &Term, resolution: &Resolution) -> Result<Reason> {
        let Resolution { kind, strategy, answer, precedents, moves } = resolution;
        let (mut because, mut failure) = (Vec::new(), None);
        let (shown, skipped) = (
            moves
                .iter()
                .take(WIDEST / 2)
                .chain(moves.iter().skip(WIDEST / 2).skip(moves.len().saturating_sub(WIDEST))),
            moves.len().saturating_sub(WIDEST),
        );
        for made in shown {
            let inference = |strategy: &Term, won, failure: Option<&str>| {
                Ground::Inference {
                    strategy: strategy.to_string(),
                    won,
                    failure: failure.map(String::from),
                }
                .into()
            };
            match made {
                Move::Lost(own, stopped) if own == strategy => {
                    failure = stopped.as_deref().map(String::from)
                }
                Move::Lost(other, stopped) => {
                    because.push(inference(other, false, stopped.as_deref()))
                }
                Move::Won(other) => because.push(inference(other, true, None)),
                Move::Failed(method) | Move::Reused(method) => {
                    let mut reasons =
                        self.retrace(problem, &[*method], matches!(made, Move::Reused(_))).await;
                    reasons
                        .iter_mut()
                        .for_each(|reason| reason.because.extend(self.support(task, *method)));
                    because.extend(reasons)
                }
                Move::Modelled => because.extend(self.model(task, problem, resolution).await?),
                Move::Searched(record) => because
                    .extend(Search::read(record).map(|own| Ground::Search(own.into()).into())),
                Move::Remarked(words) => {
                    because.push(Ground::Remark { remark: words.to_string() }.into())
                }
                Move::Unrelated => because.push(Ground::Unrelated.into()),
                Move::Corrected => because.push(Ground::Corrected.into()),
                Move::Withheld(answer) if let Some((max_error, doubt)) = resolution.doubt() => {
                    let confidence = resolution.confidence();
                    because.insert(
                        0,
                        Ground::Withheld {
                            answer: answer.clone(),
                            confidence,
                            max_error,
                            doubt: doubt.into(),
                        }
                        .into(),
                    )
                }
                &Move::Weighed(TrackRecord { method, tried, failed, cost }) => because
                    .push(Ground::Record { method: self.name(method), tried, failed, cost }.into()),
                Move::Withheld(_)
                | Move::Confidence(_)
                | Move::Bounded(..)
                | Move::Deferred
                | Move::Audited => {}
                Move::Matched(count, criteria) => {
                    let criteria = criteria.items().iter().map(Term::to_string).collect();
                    because.push(Ground::Matched { count: *count, criteria }.into());
                }
                Move::Constructed(clauses) => {
                    because.push(Ground::Constructed { clauses: clauses.to_string() }.into())
                }
            }
        }
        because.extend(omitted(skipped, "methods that failed"));
        for cited in precedents {
            because.push(self.precedent(problem, *cited).await?.into());
        }
        let ground = Ground::Impasse {
            cause: *kind,
            strategy: strategy.to_string(),
            answer: answer
                .as_ref()
                .or(resolution.withheld().filter(|_| moves.contains(&Move::Audited)))
                .map(|answer| self.named(answer, *kind)),
            failure,
        };
        Ok(Reason { ground, because })
    }

    /// An answer in which, if it is a choice among methods, each of those has its name.
    fn named(&self, answer: &Term, kind: ImpasseKind) -> Term {
        match (answer.as_goal(), kind) {
            (Some(("clause", [Term::Int(id)])), ImpasseKind::SeveralMethods)
                if let name = self.name(ClauseId(*id as u32))
                    && !name.contains(' ') =>
            {
                name.as_str().into()
            }
            (None, ImpasseKind::SeveralMethods) => answer.map(|each| self.named(each, kind)),
            _ => answer.clone(),
        }
    }

    /// The record of a method, if it is one of a model's rules.
    fn support(&self, task: &str, method: ClauseId) -> Option<Reason> {
        let knowledge = &self.world.knowledge;
        let mut rules =
            knowledge.model(task)?.rules.iter().zip(knowledge.learned(task)?.0.clauses());
        let (rule, _) = rules.find(|(_, clause)| clause.id == method)?;
        Some(Ground::Support { covered: rule.support, right: rule.right }.into())
    }

    /// What each part of the task's model made of the problem.
    async fn model(
        &self,
        task: &str,
        problem: &Term,
        resolution: &Resolution,
    ) -> Result<Option<Reason>> {
        let (Some(model), Some(answer)) = (
            self.world.knowledge.model(task).cloned(),
            resolution.answer.as_ref().or(resolution.withheld()).cloned(),
        ) else {
            return Ok(None);
        };
        let (index, measure, problem) =
            (self.precedents(task).await?, self.world.knowledge.measure(task), problem.clone());
        let ground = compute(move || Ground::Model {
            opinions: model
                .opinions_on(&index, &problem, &measure)
                .into_iter()
                .map(|(model, share, answer)| Opinion { model: model.into(), share, answer })
                .collect(),
            words: model.telling_words(&index, &problem, &answer),
        });
        Ok(Some(ground.await.into()))
    }

    async fn precedents(&self, task: &str) -> Result<Index> {
        self.agent.provide(&self.world, &Series::precedents(task)).await?;
        Ok(self.world.look(task, false, Index::clone).expect("it has just been provided"))
    }

    async fn precedent(
        &self,
        problem: &Term,
        Cited { episode, distance }: Cited,
    ) -> Result<Ground> {
        let precedent = match self.agent.episode(episode).await {
            Ok(recorded) => recorded.episode,
            Err(Error::NoEpisode(_)) => {
                return Ok(Ground::Omitted {
                    what: format!("precedent {episode}, which has been forgotten or has expired"),
                });
            }
            Err(other) => return Err(other),
        };
        let index = self.precedents(&precedent.task).await?;
        let fields = compare(
            &index,
            &self.world.knowledge.measure(&precedent.task),
            problem,
            &precedent.problem,
        );
        let truth =
            index.heard(episode, u64::MAX).map(|(_, answer)| answer.clone()).or(precedent.truth);
        let confirmed = truth.is_some();
        let answer = truth.or(precedent.asked.and_then(|asked| asked.outcome.answer));
        Ok(Ground::Precedent { episode, distance, answer, confirmed, fields })
    }
}

/// How each field of a problem compares with a precedent's, closest first.
fn compare(index: &Index, measure: &Measure, problem: &Term, precedent: &Term) -> Vec<FieldMatch> {
    let [mut ours, mut theirs] = [problem, precedent].map(|side| {
        let mut found = BTreeMap::<Text, Term>::new();
        leaves(side, |_, path, values| {
            drop(found.insert(
                path.into(),
                if index.is(path, Kind::Vector) {
                    format!("{} numbers", values.len()).as_str().into()
                } else if let [only] = values {
                    (*only).clone()
                } else {
                    values.iter().copied().cloned().collect()
                },
            ))
        });
        found
    });
    let fields =
        measure.differences(index, problem, precedent).into_iter().map(|(field, difference)| {
            let (problem, precedent) = (ours.remove(&field), theirs.remove(&field));
            let shared = match problem.as_ref().zip(precedent.as_ref()).filter(|_| difference > 0.0)
            {
                _ if index.is(&field, Kind::Vector) => Vec::new(),
                Some((ours, theirs)) if index.is(&field, Kind::Text) => {
                    Wording::new(index, &field, ours, true).shared_with(theirs)
                }
                Some((ours, theirs)) => {
                    let theirs: foldhash::HashSet<&Term> = theirs.items().iter().collect();
                    ours.items().iter().filter(|member| theirs.contains(member)).cloned().collect()
                }
                None => Vec::new(),
            };
            FieldMatch { field, problem, precedent, difference, shared }
        });
    let mut fields: Vec<FieldMatch> = fields.collect();
    fields.sort_by(|a, b| a.difference.total_cmp(&b.difference));
    fields
}
