//! Orders open problems by how much doubt the answer to each would remove.
//!
//! An answer settles its own problem, and a like one as far as the two are alike. Picking the one that
//! settles most of what is left is the greedy rule for facility location.

use std::collections::BinaryHeap;

use foldhash::HashMap;

use crate::memory::EpisodeId;
use crate::recall::{Distance, Index, Measure, Origin, Precedent};
use crate::term::Term;

/// An answer is of use to so many of the nearest problems.
const NEIGHBOURS: usize = 16;

pub struct Pick {
    /// Its place among the problems given.
    pub place: usize,
    pub worth: f64,
    /// How many other problems it is the nearest pick to, and at least half like.
    pub similar: usize,
}

/// The first `most` of some episodes, each of which comes with its problem and its doubt. A precedent
/// that has come since one was asked counts as a pick before them all.
pub fn most_telling(
    open: &[(EpisodeId, Term, f64)],
    precedents: &Index,
    measure: &Measure,
    most: usize,
) -> Vec<Pick> {
    let mut index = Index::new(precedents.schema.clone(), Vec::new());
    for (since, (episode, problem, _)) in (1..).zip(open) {
        let (answer, note) = (&Term::Null, &Term::Null);
        index.push(&Precedent {
            episode: *episode,
            since,
            time: 0,
            origin: Origin::Asked,
            problem,
            answer,
            note,
        });
    }
    index.settle();
    let problems: Vec<&Term> = open.iter().map(|(_, problem, _)| problem).collect();
    let likes = |(own, near): (usize, Vec<(_, f64)>)| {
        let mut likes: HashMap<usize, f64> = near
            .into_iter()
            .map(|(spot, distance)| (index.age(spot).0 as usize - 1, 1.0 - distance))
            .collect();
        likes.insert(own, 1.0);
        let mut likes = Vec::from_iter(likes);
        likes.sort_by_key(|(other, _)| *other);
        likes
    };
    let likes: Vec<Vec<(usize, f64)>> = index
        .nearest(&problems, NEIGHBOURS, Distance::Overlap, measure)
        .into_iter()
        .enumerate()
        .map(likes)
        .collect();
    let settled = |(near, (episode, ..)): (Vec<(_, f64)>, &(EpisodeId, Term, f64))| {
        near.first()
            .filter(|(spot, _)| precedents.age(*spot).0 > episode.position())
            .map_or(0.0, |(_, distance)| 1.0 - distance)
    };
    let mut settled: Vec<f64> = precedents
        .nearest(&problems, 1, Distance::Overlap, measure)
        .into_iter()
        .zip(open)
        .map(settled)
        .collect();

    // A worth only falls, so one that is still the greatest once it has been brought up to date is the best.
    let mut waiting: BinaryHeap<_> =
        (0..open.len()).map(|place| (u64::MAX, std::cmp::Reverse(place))).collect();
    let mut picks = Vec::new();
    while picks.len() < most
        && let Some((_, key @ std::cmp::Reverse(place))) = waiting.pop()
    {
        let gains = || likes[place].iter().filter(|(other, like)| *like > settled[*other]);
        let worth = gains().fold(0.0, |sum, (other, like)| {
            sum + (like - settled[*other]) * open[*other].2.max(0.0)
        });
        if waiting.peek().is_some_and(|next| *next > (worth.to_bits(), key)) {
            waiting.push((worth.to_bits(), key));
            continue;
        }
        picks.push(Pick {
            place,
            worth,
            similar: gains().filter(|(other, like)| *other != place && *like >= 0.5).count(),
        });
        likes[place].iter().for_each(|(other, like)| settled[*other] = settled[*other].max(*like));
    }
    picks
}
