//! Cuts the log into stretches: episodes that one world, or one life, can solve again.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::era::{Era, Eras};
use crate::agent::compute::compute;
use crate::agent::keeper::Needs;
use crate::agent::life::STRETCH;
use crate::agent::log::{Log, Scan};
use crate::agent::past::Past;
use crate::agent::{Agent, Result, indexing};
use crate::memory::{Asked, Block, Entry, Episode, EpisodeId, Part, Series};
use crate::recall::Index;
use crate::term::Text;

/// A stretch of asks has at most this many.
const ASKS: usize = 1024;

/// An episode that the agent answered.
#[derive(Clone)]
pub struct Row {
    pub id: EpisodeId,
    pub time: i64,
    pub episode: Arc<Episode>,
}

impl Row {
    fn all_in(block: &Block) -> Result<Vec<Row>> {
        let (entries, time) = block.decode()?;
        let row = |(id, entry)| match entry {
            Entry::Episode(episode) if episode.asked.is_some() => {
                Some(Row { id, time, episode: episode.into() })
            }
            _ => None,
        };
        Ok(entries.into_iter().filter_map(row).collect())
    }

    /// Whether no other writer gave its task a precedent while its run was under way. It then saw
    /// every precedent that is before it in the log.
    async fn follows_its_snapshot(&self, log: &Log) -> Result<bool> {
        let (part, seen) =
            (Part::Evidence(self.episode.task.clone()), self.asked().snapshot.position);
        let next = log.blocks(&part, seen, self.id.position(), 1).await?;
        Ok(next
            .first()
            .map(Block::commit)
            .transpose()?
            .is_some_and(|(tag, _)| tag == self.id.tag()))
    }

    pub fn asked(&self) -> &Asked {
        self.episode.asked.as_ref().expect("a row is made of no other episode")
    }

    /// A run's rows go together, so only its own task counts.
    fn concerns(&self, task: &str) -> bool {
        let mut called = self.episode.subtasks().iter().filter(|_| !self.is_lived());
        self.episode.task == task || called.any(|part| part.task == task)
    }

    pub fn is_lived(&self) -> bool {
        self.episode.truth.is_some()
    }

    /// Whether the two were asked in one way, of one state of the log.
    fn is_asked_like(&self, other: &Row) -> bool {
        let [own, others] = [self, other].map(|row| {
            let Asked { snapshot, strategy, max_error, .. } = row.asked();
            let source = if row.is_lived() || snapshot.own > 0 {
                Ok(row.id.tag())
            } else {
                Err(snapshot.version)
            };
            (source, snapshot.position, &row.episode.task, strategy, max_error)
        });
        own == others
    }

    fn number(&self) -> u64 {
        self.asked().snapshot.own / STRETCH as u64
    }
}

pub struct Stretch {
    pub rows: Vec<Row>,
    /// The era of each row. There are none if any has been lost.
    pub eras: Vec<Arc<Era>>,
    /// As they were before the first row.
    pub precedents: HashMap<Text, Index>,
}

impl Stretch {
    pub fn last(&self) -> u64 {
        self.rows.last().map_or(0, |row| row.id.position())
    }
}

pub struct Stretches {
    log: Log,
    scan: Scan<Vec<Row>>,
    read: std::iter::Peekable<std::vec::IntoIter<Row>>,
    first: u64,
    /// A row of the latest run, and the precedents that its next stretch starts from.
    run: Option<(Row, Index)>,
}

impl Stretches {
    pub async fn new(agent: &Agent, span: RangeInclusive<u64>, task: Option<&str>) -> Result<Self> {
        let (log, (first, last), task) = (agent.log(), span.into_inner(), task.map(Text::from));
        let mut start = first;
        // A row of a run needs those before it: from its stretch's start, or if need be the run's.
        if let [block] = &log.blocks(&Part::Solved, first - 1, last, 1).await?[..]
            && let Some(row) = Row::all_in(block)?.first().filter(|row| row.is_lived())
        {
            start = if row.follows_its_snapshot(&log).await? {
                first.saturating_sub(4 * STRETCH as u64).max(1)
            } else {
                start.min(log.commit_around(block.first).await?[0])
            };
        }
        let rows = move |block: &Block| {
            let mut rows = Row::all_in(block)?;
            rows.retain(|row| {
                (start..=last).contains(&row.id.position())
                    && task.as_ref().is_none_or(|task| row.concerns(task))
            });
            Ok(rows)
        };
        let (scan, read) = (log.scan(Part::Solved, start - 1, last, rows), Vec::new().into_iter());
        Ok(Stretches { log, scan, read: read.peekable(), first, run: None })
    }

    pub async fn next(&mut self, eras: &mut Eras<'_>, past: &Past) -> Result<Option<Stretch>> {
        loop {
            let rows = self.cut().await?;
            let mut stretch = Stretch { rows, eras: Vec::new(), precedents: HashMap::default() };
            let Some(first) = stretch.rows.first().cloned() else { return Ok(None) };
            let is_wanted = stretch.last() >= self.first;
            if let Some(era) = eras.at(first.asked().snapshot.version).await? {
                stretch.precedents = self.precedents(&stretch.rows, &era, past).await?;
            }
            if !is_wanted {
                continue;
            }
            for row in &stretch.rows {
                let Some(era) = eras.at(row.asked().snapshot.version).await? else {
                    stretch.eras.clear();
                    break;
                };
                stretch.eras.push(era);
            }
            return Ok(Some(stretch));
        }
    }

    /// The rows of the next stretch. Those of a run part where it recorded its course.
    async fn cut(&mut self) -> Result<Vec<Row>> {
        let mut rows: Vec<Row> = Vec::new();
        loop {
            while let Some(row) = self.read.next_if(|next| {
                rows.first().is_none_or(|first| {
                    rows.len() < ASKS
                        && first.is_asked_like(next)
                        && first.number() == next.number()
                })
            }) {
                rows.push(row);
            }
            if self.read.peek().is_some() {
                return Ok(rows);
            }
            let Some(read) = self.scan.next().await? else { return Ok(rows) };
            self.read = read.into_iter().peekable();
        }
    }

    async fn precedents(
        &mut self,
        rows: &[Row],
        era: &Era,
        past: &Past,
    ) -> Result<HashMap<Text, Index>> {
        let (first, in_force) = (&rows[0], &era.in_force);
        let (task, mut position) = (first.episode.task.clone(), first.asked().snapshot.position);
        let mut all = HashMap::default();
        if let Some((_, index)) = self.run.take().filter(|(row, _)| row.is_asked_like(first)) {
            all.insert(task.clone(), index);
        } else {
            let needs = if first.is_lived() { Needs::Precedents } else { Needs::Solving };
            if first.is_lived() && first.follows_its_snapshot(&self.log).await? {
                position = first.id.position() - 1;
            }
            for series in needs(task.clone()).series(&in_force.knowledge) {
                let index = past.index(&series, in_force.schema(&series.task), position).await?;
                all.insert(series.task, index);
            }
        }
        if first.is_lived() {
            let (mut index, rows) = (all[&task].clone(), rows.to_vec());
            let extend = move || {
                let series = Series::precedents(&task);
                for Row { id, time, episode } in rows {
                    let entry = Entry::Episode(Episode::clone(&episode));
                    indexing::push(&mut index, &series, (id, entry, time));
                }
                index.settle();
                index
            };
            self.run = Some((first.clone(), compute(extend).await));
        }
        Ok(all)
    }
}
