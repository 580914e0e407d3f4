//! The review queue: the episodes that wait for a person, the most informative first.
//!
//! It is read from the log, so it is as durable as that, and costs an ask nothing.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::compute::compute;
use super::keeper::{Needs, View};
use super::versions::Draft;
use super::{Agent, Error, Feedback, Result};
use crate::learn::{is_sampled, most_telling};
use crate::memory::{Basis, Block, Entry, Episode, EpisodeId, Outcome, Part, codec};
use crate::recall::{Index, as_given, identity};
use crate::reflect::Knowledge;
use crate::term::{Term, Text};

/// So many of a task's unanswered problems are ranked at least: the commonest, and then the latest.
const RANKED: usize = 2000;
/// One item in so many is an audit, while there are both kinds.
const AUDIT_EVERY: usize = 4;

/// The head of the review queue.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Queue {
    /// How many different problems wait for an answer.
    pub unanswered: usize,
    /// How many answers wait for an audit.
    pub audits: usize,
    /// The first items.
    #[serde(skip)]
    pub items: Vec<Waiting>,
}

/// An episode that waits for a person.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Waiting {
    /// Its id. Of several with the same problem, it is the latest.
    pub episode: EpisodeId,
    /// Its task.
    pub task: Text,
    /// Its problem.
    pub problem: Term,
    /// It was answered, and drawn at random to be checked. Otherwise it had no answer but a fallback.
    pub audit: bool,
    /// The answer that is to be checked, or else one that was withheld.
    pub answer: Option<Term>,
    /// How sure the agent was of that.
    pub confidence: Option<f32>,
    /// How often this very problem has gone unanswered.
    pub times: usize,
    /// How many other unanswered problems it stands for, as the nearest to them so far in the queue.
    pub similar: usize,
}

impl Waiting {
    /// The feedback that takes it out of the queue.
    pub fn feedback(&self, answer: impl Into<Term>) -> Feedback {
        Feedback { audited: self.audit, ..Feedback::new(self.episode, answer) }
    }

    fn of(id: EpisodeId, episode: &Episode, audit: bool) -> Option<Waiting> {
        let outcome = &episode.asked.as_ref()?.outcome;
        let met = outcome.resolution();
        Some(Waiting {
            episode: id,
            task: episode.task.clone(),
            problem: as_given(&episode.problem).into_owned(),
            audit,
            answer: if audit {
                outcome.answer.clone()
            } else {
                met.and_then(|met| met.withheld()).cloned()
            },
            confidence: met.and_then(|met| met.confidence()),
            times: 1,
            similar: 0,
        })
    }
}

enum Event {
    /// With the identity of its problem.
    Unanswered(Text, EpisodeId, u64),
    Answered(Text, u64),
    Sampled(Text, EpisodeId),
    Dismissed(EpisodeId),
}

/// What has come to one task's queue.
#[derive(Default)]
struct Backlog {
    /// The episodes of each problem, in order.
    unanswered: HashMap<u64, Vec<EpisodeId>>,
    audits: Vec<EpisodeId>,
}

impl Agent {
    /// The first `most` episodes that wait for a person, of one task or of all. It writes nothing.
    ///
    /// Unanswered problems come in the order that covers the rest soonest: each is the one that is nearest
    /// to the most doubt that those before it leave. Audits come between them in a random order, so that
    /// however many get done are a fair sample.
    ///
    /// # Errors
    /// There is no such agent or task.
    #[tracing::instrument(skip_all)]
    pub async fn queue(&self, task: Option<&str>, most: usize) -> Result<Queue> {
        let view = self
            .existing(task.map_or(Needs::Nothing, |task| Needs::Precedents(task.into())))
            .await?;
        let (mut backlogs, dismissed) = self.backlogs(&view, task).await?;
        let (mut queue, mut unanswered, mut audits) = (Queue::default(), Vec::new(), Vec::new());
        while let Some((task, backlog)) = backlogs.pop_first() {
            let index = self.view(Needs::Precedents(task.clone())).await?.precedents[&task].clone();
            audits.extend(
                backlog
                    .audits
                    .into_iter()
                    .filter(|id| !dismissed.contains(id) && !index.is_audited(*id)),
            );
            let open = backlog
                .unanswered
                .into_iter()
                .filter(|(identity, _)| !index.has_word_on(*identity));
            let mut problems: Vec<(usize, EpisodeId)> = open
                .map(|(_, ids)| {
                    (
                        ids.iter().rev().take_while(|id| !dismissed.contains(id)).count(),
                        ids[ids.len() - 1],
                    )
                })
                .filter(|(times, id)| *times > 0 && index.heard(*id, u64::MAX).is_none())
                .collect();
            queue.unanswered += problems.len();
            problems.sort_unstable_by(|one, other| other.cmp(one));
            problems.truncate(RANKED.max(most));
            unanswered.extend(self.ranked(&view, &task, index, problems, most).await?);
        }
        unanswered.sort_by(|one, other| other.0.total_cmp(&one.0));
        queue.audits = audits.len();
        audits.sort_by_cached_key(|id| codec::checksum(&id.0));
        audits.truncate(most);
        let stored = audits.iter().zip(self.episodes(&audits).await?);
        let mut audits = stored.filter_map(|(id, episode)| Waiting::of(*id, &episode?, true));
        let mut unanswered = unanswered.into_iter().map(|(_, item)| item);
        let next = |number: usize| match number % AUDIT_EVERY {
            0 => audits.next().or_else(|| unanswered.next()),
            _ => unanswered.next().or_else(|| audits.next()),
        };
        queue.items = (1..).map_while(next).take(most).collect();
        Ok(queue)
    }

    /// Takes episodes out of the review queue with no answer, each with the earlier ones of the same problem.
    ///
    /// # Errors
    /// This agent has no such episode.
    pub async fn dismiss(&self, episodes: &[EpisodeId]) -> Result<()> {
        let _call = self.admit().await?;
        loop {
            let mut draft = Draft::new(self.existing(Needs::Nothing).await?.head);
            let mut stored = episodes.iter().zip(self.episodes(episodes).await?);
            stored
                .find(|(_, episode)| episode.is_none())
                .map_or(Ok(()), |(id, _)| Err(Error::NoEpisode(*id)))?;
            let entries: Vec<Entry> = episodes.iter().copied().map(Entry::Dismissed).collect();
            draft.batch.extend(draft.batch.encode(0, &entries));
            if self.commit(draft).await?.is_some() {
                return Ok(());
            }
        }
    }

    async fn backlogs(
        &self,
        view: &View,
        wanted: Option<&str>,
    ) -> Result<(BTreeMap<Text, Backlog>, HashSet<EpisodeId>)> {
        let (knowledge, mut backlogs, mut dismissed) =
            (view.in_force.knowledge.clone(), BTreeMap::<Text, Backlog>::new(), HashSet::default());
        let mut scan = self
            .log()
            .scan(Part::Asks, 0, view.head.position, move |block| events(block, &knowledge));
        let is_wanted = |task: &Text| {
            wanted.map_or_else(|| view.in_force.has_task(task), |wanted| wanted == task)
        };
        while let Some(events) = scan.next().await? {
            for event in events {
                match event {
                    Event::Dismissed(id) => _ = dismissed.insert(id),
                    Event::Unanswered(task, id, problem) if is_wanted(&task) => backlogs
                        .entry(task)
                        .or_default()
                        .unanswered
                        .entry(problem)
                        .or_default()
                        .push(id),
                    Event::Answered(task, problem)
                        if let Some(backlog) = backlogs.get_mut(&task) =>
                    {
                        _ = backlog.unanswered.remove(&problem)
                    }
                    Event::Sampled(task, id) if is_wanted(&task) => {
                        backlogs.entry(task).or_default().audits.push(id)
                    }
                    _ => {}
                }
            }
        }
        Ok((backlogs, dismissed))
    }

    /// The first `most` of a task's unanswered problems, each with what its answer is worth.
    async fn ranked(
        &self,
        view: &View,
        task: &str,
        precedents: Index,
        problems: Vec<(usize, EpisodeId)>,
        most: usize,
    ) -> Result<Vec<(f64, Waiting)>> {
        let ids: Vec<EpisodeId> = problems.iter().map(|(_, id)| *id).collect();
        let item = |((times, id), episode): ((usize, EpisodeId), Option<Episode>)| {
            let mut episode = episode?;
            let item = Waiting { times, ..Waiting::of(id, &episode, false)? };
            precedents.schema.conform("", &mut episode.problem);
            let doubt = times as f64 * (1.0 - f64::from(item.confidence.unwrap_or(0.0)));
            Some((item, (id, episode.problem, doubt)))
        };
        let (items, doubts): (Vec<Waiting>, Vec<_>) =
            problems.into_iter().zip(self.episodes(&ids).await?).filter_map(item).unzip();
        let measure = view.in_force.knowledge.measure(task);
        let picks = compute(move || most_telling(&doubts, &precedents, &measure, most)).await;
        Ok(picks
            .into_iter()
            .map(|pick| {
                (pick.worth, Waiting { similar: pick.similar, ..items[pick.place].clone() })
            })
            .collect())
    }
}

fn events(block: &Block, knowledge: &Knowledge) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for (id, entry) in block.decode()?.0 {
        match entry {
            Entry::Dismissed(episode) => events.push(Event::Dismissed(episode)),
            Entry::Episode(episode) if episode.truth.is_none() => {
                let is_asked = |own: EpisodeId, task: &Text| {
                    own == id
                        || (knowledge.declared.contains_key(task)
                            && knowledge.choosers.values().all(|chooser| chooser != task))
                };
                for (own, task, problem, outcome) in
                    episode.solved(id).filter(|(own, task, ..)| is_asked(*own, task))
                {
                    if is_unanswered(outcome) {
                        events.push(Event::Unanswered(task.clone(), own, identity(problem)));
                        continue;
                    }
                    events.extend(
                        outcome
                            .answer
                            .as_ref()
                            .map(|_| Event::Answered(task.clone(), identity(problem))),
                    );
                    if outcome.answer.is_some()
                        && !matches!(outcome.basis, Basis::Feedback(_))
                        && knowledge.teacher(task).is_none()
                        && is_sampled([own.0, 0], knowledge.audited_share(task))
                    {
                        events.push(Event::Sampled(task.clone(), own));
                    }
                }
            }
            _ => {}
        }
    }
    Ok(events)
}

/// Whether neither a method, the strategy nor a teacher had an answer.
fn is_unanswered(outcome: &Outcome) -> bool {
    outcome.resolution().is_some_and(|met| met.answer.is_none()) && outcome.taught().is_none()
}
