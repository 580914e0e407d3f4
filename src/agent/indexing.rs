//! Turns the entries of the log into the rows of an index.

use std::ops::RangeInclusive;

use super::Result;
use super::log::Logged;
use crate::memory::{Block, Entry, EpisodeId, Series, Witness};
use crate::recall::{Index, MOST_AT_ONE_POSITION, Origin, Precedent};
use crate::term::Term;

/// An episode, where its answer came from, and its problem, answer and trial.
type Row = (EpisodeId, Origin, [Term; 3]);

/// The index, with what the blocks add to its series at these positions.
pub fn extended(
    mut index: Index,
    series: &Series,
    blocks: Vec<Block>,
    span: RangeInclusive<u64>,
) -> Result<Index> {
    for block in blocks {
        let (entries, time) = block.decode()?;
        for (id, entry) in entries.into_iter().filter(|(id, _)| span.contains(&id.position())) {
            push(&mut index, series, (id, entry, time));
        }
    }
    index.settle();
    Ok(index)
}

/// Adds what an entry has for a series. The index is left to be settled.
pub fn push(index: &mut Index, series: &Series, (id, entry, time): Logged) {
    let (since, counts) = (id.position(), !index.schema.is_retracted(id.position()));
    let mut push = |(episode, origin, [mut problem, answer, note]): Row| {
        // It may have been stored under other kinds.
        if index.schema.layout > 0 || series.asks {
            index.schema.conform("", &mut problem);
        }
        let (problem, answer, note) = (&problem, &answer, &note);
        index.push(&Precedent { episode, since, time, origin, problem, answer, note });
    };
    if series.asks {
        asks(id, &entry, &series.task).take(MOST_AT_ONE_POSITION).for_each(push);
    } else if counts && let Some(row) = precedent(id, entry) {
        push(row);
    }
}

fn precedent(id: EpisodeId, entry: Entry) -> Option<Row> {
    match entry {
        Entry::Feedback { episode, problem, answer, trial, by, .. } => Some((
            episode,
            match by {
                Witness::Person => Origin::Feedback,
                Witness::Auditor => Origin::Audited,
                Witness::Teacher => Origin::Teacher,
            },
            [problem, answer, trial],
        )),
        Entry::Episode(episode) => {
            let trial = episode.trial(episode.truth.as_ref());
            Some((
                id,
                episode.asked.map_or(Origin::Taught, |_| Origin::Lived),
                [episode.problem, episode.truth?, trial],
            ))
        }
        _ => None,
    }
}

/// The episodes of a task in one entry that are no precedents: the ask itself, and its subtasks.
fn asks(id: EpisodeId, entry: &Entry, task: &str) -> impl Iterator<Item = Row> {
    let episode = if let Entry::Episode(episode) = entry { Some(episode) } else { None };
    let own = episode.filter(|episode| episode.task == task && episode.truth.is_none());
    let own =
        own.and_then(|episode| Some((id, &episode.problem, &episode.asked.as_ref()?.outcome)));
    let subtasks = episode.into_iter().flat_map(|episode| episode.subtasks()).enumerate();
    let subtasks = subtasks
        .filter(move |(_, subtask)| subtask.task == task)
        .map(move |(index, subtask)| (id.part(index), &subtask.problem, &subtask.outcome));
    own.into_iter().chain(subtasks).map(|(id, problem, outcome)| {
        (
            id,
            Origin::Asked,
            [problem.clone(), outcome.answer.clone().unwrap_or_default(), outcome.trial(None)],
        )
    })
}
