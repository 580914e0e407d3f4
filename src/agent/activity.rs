//! Reads from the log what each task answered and heard, without the problems.

use std::collections::BTreeMap;

use super::compute::compute;
use super::keeper::View;
use super::score::Verdict;
use super::{Agent, Answer, Result, Source};
use crate::memory::{Block, Entry, EpisodeId, Move, Outcome, Part, Witness};
use crate::recall::{Kind, Schema};
use crate::term::{Term, Text};

/// An episode that the agent was asked, be it a subtask or a row of `run`.
pub struct Asked {
    pub episode: EpisodeId,
    pub time: i64,
    pub source: Source,
    pub given: Verdict,
    pub truth: Option<Term>,
    /// Its truth would have been heard whatever its answer.
    pub measured: bool,
    /// Its truth is feedback.
    pub reviewed: bool,
}

/// What happened to one task.
#[derive(Default)]
pub struct Activity {
    /// In the order of their ids.
    pub asked: Vec<Asked>,
    /// The positions at which episodes became precedents, in order.
    pub precedents: Vec<u64>,
    pub taught: usize,
    pub lived: usize,
    pub from_teacher: usize,
    /// Feedback that is yet to be matched with its episodes, in order.
    heard: Vec<Heard>,
}

struct Heard {
    position: u64,
    episode: EpisodeId,
    answer: Term,
    by: Witness,
}

enum Event {
    Taught(u64),
    Asked(Asked),
    Heard(Heard),
}

impl Activity {
    /// A task that was never taught has no kind of answer, so what it has heard decides.
    pub fn is_of_quantities(&self, schema: &Schema) -> bool {
        let truths = || self.asked.iter().filter_map(|one| one.truth.as_ref());
        let has_heard_so = || {
            truths().all(|truth| truth.as_f64().is_some())
                && truths().any(|truth| matches!(truth, Term::Float(_)))
        };
        schema.answer_field().map_or_else(has_heard_so, |field| field.kind == Kind::Number)
    }

    fn add(&mut self, event: Event) {
        match event {
            Event::Taught(position) => {
                self.taught += 1;
                self.precedents.push(position);
            }
            Event::Asked(asked) => {
                self.lived += usize::from(asked.truth.is_some());
                self.precedents.extend(asked.truth.as_ref().map(|_| asked.episode.position()));
                self.asked.push(asked);
            }
            Event::Heard(heard) => self.heard.push(heard),
        }
    }

    /// Puts things in order, and gives each asked episode the latest feedback on it.
    fn settled(mut self) -> Activity {
        self.asked.sort_by_key(|asked| asked.episode);
        for Heard { position, episode, answer, by } in std::mem::take(&mut self.heard) {
            if let Ok(at) = self.asked.binary_search_by_key(&episode, |asked| asked.episode) {
                let asked = &mut self.asked[at];
                self.from_teacher += usize::from(by == Witness::Teacher && asked.truth.is_none());
                self.precedents.extend(asked.truth.replace(answer).is_none().then_some(position));
                asked.measured |= by == Witness::Auditor;
                asked.reviewed |= by != Witness::Teacher;
            }
        }
        self.precedents.sort_unstable();
        self
    }
}

impl Agent {
    /// The activity up to a view of these tasks and, if `all`, of any other that was asked.
    pub(super) async fn activities(
        &self,
        tasks: Vec<Text>,
        all: bool,
        view: &View,
    ) -> Result<Vec<(Text, Activity)>> {
        let (log, through) = (self.log(), view.head.position);
        let mut activities: BTreeMap<Text, Activity> =
            tasks.into_iter().map(|task| (task, Activity::default())).collect();
        // The store keeps the asks of all tasks together, so one pass serves them all.
        let mut scan = log.scan(Part::Asks, 0, through, |block| events(block, None));
        while let Some(events) = scan.next().await? {
            for (task, event) in events {
                match activities.get_mut(&task) {
                    Some(activity) => activity.add(event),
                    None if all => activities.entry(task).or_default().add(event),
                    None => {}
                }
            }
        }
        let mut settled = Vec::new();
        for (task, mut activity) in activities {
            let schema = view.in_force.schema(&task);
            let counting = move |block: &Block| events(block, Some(&schema));
            let mut scan = log.scan(Part::Evidence(task.clone()), 0, through, counting);
            while let Some(events) = scan.next().await? {
                events.into_iter().for_each(|(_, event)| activity.add(event));
            }
            settled.push((task, compute(|| activity.settled()).await));
        }
        Ok(settled)
    }
}

/// What a block adds to the precedents of a task that has this schema, or else to the asks of any.
fn events(block: &Block, schema: Option<&Schema>) -> Result<Vec<(Text, Event)>> {
    let (mut events, asks) = (Vec::new(), schema.is_none());
    let (mut entries, time) = block.decode()?;
    entries.retain(|(id, _)| schema.is_none_or(|schema| !schema.is_retracted(id.position())));
    let asked = |episode, outcome: &Outcome, truth: Option<Term>| {
        let Answer { answer, source, .. } = Answer::new(episode, outcome);
        // A teacher's audit measures the answer that the agent would have given.
        let is_audit = outcome.has(&Move::Audited);
        let answer = if is_audit { outcome.own_answer().cloned() } else { answer };
        let (given, measured) =
            (answer.map_or(Verdict::Unanswered, Verdict::Answered), truth.is_some() || is_audit);
        Event::Asked(Asked { episode, time, source, given, truth, measured, reviewed: false })
    };
    for (id, entry) in entries {
        match entry {
            Entry::Feedback { task, episode, answer, by, .. } if !asks => {
                let heard = Heard { position: id.position(), episode, answer, by };
                events.push((task, Event::Heard(heard)));
            }
            Entry::Episode(episode) => {
                for (index, part) in episode.subtasks().iter().enumerate().filter(|_| asks) {
                    events.push((part.task.clone(), asked(id.part(index), &part.outcome, None)));
                }
                if episode.truth.is_none() == asks {
                    let event = match &episode.asked {
                        Some(own) => asked(id, &own.outcome, episode.truth),
                        None => Event::Taught(id.position()),
                    };
                    events.push((episode.task, event));
                }
            }
            _ => {}
        }
    }
    Ok(events)
}
