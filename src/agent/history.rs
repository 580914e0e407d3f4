//! Reads from the log what each task answered and heard, without the problems.

use std::collections::{BTreeMap, VecDeque};

use super::compute::{self, compute};
use super::score::Verdict;
use super::{Agent, Answer, Result, Source};
use crate::memory::{Block, Entry, EpisodeId, Outcome, Series};
use crate::term::{Term, Text};

/// A read ends with the block that takes it past this many entries, so few are in memory at once.
const READ: u64 = 32;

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
pub struct History {
    /// In the order of their ids.
    pub asked: Vec<Asked>,
    /// The positions at which episodes became precedents, in order.
    pub precedents: Vec<u64>,
    pub taught: usize,
    pub lived: usize,
    /// Feedback that is yet to be matched with its episodes, in order.
    heard: Vec<Heard>,
}

struct Heard {
    position: u64,
    episode: EpisodeId,
    answer: Term,
    audited: bool,
}

enum Event {
    Taught(u64),
    Asked(Asked),
    Heard(Heard),
}

impl History {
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
    fn settled(mut self) -> History {
        self.asked.sort_by_key(|asked| asked.episode);
        for Heard { position, episode, answer, audited } in std::mem::take(&mut self.heard) {
            if let Ok(at) = self.asked.binary_search_by_key(&episode, |asked| asked.episode) {
                let asked = &mut self.asked[at];
                self.precedents.extend(asked.truth.replace(answer).is_none().then_some(position));
                (asked.measured, asked.reviewed) = (asked.measured || audited, true);
            }
        }
        self.precedents.sort_unstable();
        self
    }
}

impl Agent {
    /// The histories up to a position of these tasks and, if `all`, of any other that was asked.
    pub(super) async fn histories(
        &self,
        tasks: Vec<Text>,
        all: bool,
        through: u64,
    ) -> Result<Vec<(Text, History)>> {
        let mut histories: BTreeMap<Text, History> =
            tasks.into_iter().map(|task| (task, History::default())).collect();
        // The store keeps the asks of all tasks together, so one pass serves them all.
        let add = |task, event| match histories.get_mut(&task) {
            Some(history) => history.add(event),
            None if all => histories.entry(task).or_default().add(event),
            None => {}
        };
        self.events(&Series { task: Text::default(), asks: true }, through, add).await?;
        let mut settled = Vec::new();
        for (task, mut history) in histories {
            self.events(&Series::precedents(&task), through, |_, event| history.add(event)).await?;
            settled.push((task, compute(|| history.settled()).await));
        }
        Ok(settled)
    }

    /// Hands over what a series holds, in order. Blocks are decoded on every core.
    async fn events(
        &self,
        series: &Series,
        through: u64,
        mut add: impl FnMut(Text, Event),
    ) -> Result<()> {
        let (mut jobs, mut after, asks) = (VecDeque::new(), 0, series.asks);
        while after < through {
            let blocks = self.memory.store.blocks(&self.name, series, after, through, READ).await?;
            after = blocks.last().map_or(through, |block| block.first + block.count - 1);
            jobs.push_back(compute(move || events(&blocks, asks)));
            while (after == through || jobs.len() > 2 * compute::threads())
                && let Some(job) = jobs.pop_front()
            {
                job.await?.into_iter().for_each(|(task, event)| add(task, event));
            }
        }
        Ok(())
    }
}

/// What blocks add to the asks of their tasks, or else to the precedents.
fn events(blocks: &[Block], asks: bool) -> Result<Vec<(Text, Event)>> {
    let mut events = Vec::new();
    for block in blocks {
        let (entries, time) = block.decode()?;
        let asked = |episode, outcome: &Outcome, truth: Option<Term>| {
            let Answer { answer, source, .. } = Answer::new(episode, outcome);
            let (given, measured) =
                (answer.map_or(Verdict::Unanswered, Verdict::Answered), truth.is_some());
            Event::Asked(Asked { episode, time, source, given, truth, measured, reviewed: false })
        };
        for (id, entry) in entries {
            match entry {
                Entry::Feedback { task, episode, answer, audited, .. } if !asks => {
                    let heard = Heard { position: id.position(), episode, answer, audited };
                    events.push((task, Event::Heard(heard)));
                }
                Entry::Episode(episode) => {
                    for (index, part) in episode.subtasks().iter().enumerate().filter(|_| asks) {
                        events
                            .push((part.task.clone(), asked(id.part(index), &part.outcome, None)));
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
    }
    Ok(events)
}
