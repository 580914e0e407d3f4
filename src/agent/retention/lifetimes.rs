//! How long each entry of a log is needed.
//!
//! Retention cuts the log at a position, and an entry goes if nothing after the cut needs it. Feedback
//! needs its episode, an ask its version, and a version its theories. The versions that stay follow one
//! another with no gap.

use std::collections::BTreeMap;

use crate::agent::Result;
use crate::agent::log::Log;
use crate::memory::{Block, Entry, Head, Part, codec};
use crate::term::Text;

const FOREVER: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Episode,
    Feedback,
    /// With whether cases came with it, which are retracted by way of its parent.
    Version(bool),
    Dismissal,
    Other,
}

#[derive(Clone, Copy)]
struct Lifetime {
    position: u64,
    /// The least cut that drops it.
    until: u64,
    /// The position of the episode or the version that it is about, or 0.
    needs: u64,
    /// Its share of its block.
    bytes: u32,
    sort: Sort,
}

/// Those of the entries that have not expired already, in order.
#[derive(Default)]
pub struct Lifetimes {
    all: Vec<Lifetime>,
    /// The theories of each version, and the position of each chain's latest lesson.
    shelves: Vec<(u64, Vec<u64>)>,
    lessons: BTreeMap<Text, u64>,
    pub bytes: u64,
}

/// The positions of the entries that one cannot do without.
pub fn needs(entry: &Entry) -> Vec<u64> {
    match entry {
        Entry::Feedback { episode, .. } => vec![episode.position()],
        Entry::Episode(episode) => {
            episode.asked.iter().map(|asked| asked.snapshot.version).collect()
        }
        Entry::Version(version) => [&version.theories[..], &version.strategies].concat(),
        _ => Vec::new(),
    }
}

impl Lifetimes {
    /// Unless `precedents` can go, they and all versions are needed for ever.
    pub async fn read(log: &Log, head: Head, precedents: bool) -> Result<Lifetimes> {
        let (mut found, mut scan) = (
            Lifetimes::default(),
            log.scan(Part::All, 0, head.position, move |block| {
                Lifetimes::within(block, precedents)
            }),
        );
        while let Some(more) = scan.next().await? {
            found.all.extend(more.all);
            found.shelves.extend(more.shelves);
            found.lessons.extend(more.lessons);
            found.bytes += more.bytes;
        }
        found.settle(head.version);
        Ok(found)
    }

    fn within(block: &Block, precedents: bool) -> Result<Lifetimes> {
        let (entries, _) = block.decode()?;
        let mut found = Lifetimes { bytes: block.bytes(), ..Lifetimes::default() };
        let whole: usize = entries.iter().map(|(_, entry)| codec::estimate(entry)).sum();
        for (id, entry) in entries {
            let (position, needs) = (id.position(), needs(&entry));
            let is_knowledge =
                entry.evidence().is_some() || matches!(entry, Entry::Theory(_) | Entry::Version(_));
            let sort = match &entry {
                Entry::Expired(..) => continue,
                Entry::Episode(_) => Sort::Episode,
                Entry::Feedback { .. } => Sort::Feedback,
                Entry::Version(version) => Sort::Version(version.cases.is_some()),
                Entry::Dismissed(_) => Sort::Dismissal,
                _ => Sort::Other,
            };
            found.all.push(Lifetime {
                position,
                until: if is_knowledge && !precedents { FOREVER } else { position },
                needs: match &entry {
                    Entry::Version(version) => version.parent,
                    Entry::Dismissed(episode) => episode.position(),
                    _ => needs.first().copied().unwrap_or(0),
                },
                bytes: (block.bytes() as f64 * codec::estimate(&entry) as f64 / whole.max(1) as f64)
                    as u32,
                sort,
            });
            match entry {
                Entry::Version(_) => found.shelves.push((position, needs)),
                Entry::Lesson(lesson) => {
                    _ = found.lessons.insert(lesson.aim.chain(&lesson.task), position)
                }
                _ => {}
            }
        }
        Ok(found)
    }

    fn settle(&mut self, in_force: u64) {
        for sort in [Sort::Feedback, Sort::Episode] {
            for place in 0..self.all.len() {
                if self.all[place].sort == sort {
                    self.keep(self.all[place].needs, self.all[place].until);
                }
            }
        }
        for place in 0..self.all.len() {
            let Lifetime { position, needs, sort, .. } = self.all[place];
            if sort == Sort::Dismissal {
                let until = self.keep(needs, 0);
                self.keep(position, until);
            }
        }
        for position in std::mem::take(&mut self.lessons).into_values().chain([in_force]) {
            self.keep(position, FOREVER);
        }
        let versions = Vec::from_iter(
            self.all.iter().copied().filter(|own| matches!(own.sort, Sort::Version(_))),
        );
        for (place, own) in
            versions.iter().enumerate().filter(|(_, own)| own.sort == Sort::Version(true))
        {
            self.keep(own.needs, versions.get(place + 1).map_or(FOREVER, |next| next.position));
        }
        let (shelves, mut until) = (std::mem::take(&mut self.shelves), 0);
        for (place, (version, theories)) in shelves.iter().enumerate() {
            let replaced = shelves.get(place + 1).map_or(FOREVER, |(next, _)| *next);
            until = self.keep(*version, until.max(replaced));
            theories.iter().for_each(|theory| _ = self.keep(*theory, until));
        }
    }

    /// Keeps the entry at a position at least until a cut, and returns its lifetime.
    fn keep(&mut self, position: u64, until: u64) -> u64 {
        let Ok(place) = self.all.binary_search_by_key(&position, |own| own.position) else {
            return until;
        };
        self.all[place].until = self.all[place].until.max(until);
        self.all[place].until
    }

    /// The cut that leaves the latest so many of the episodes that can go.
    pub fn cut_to_count(&self, count: u64) -> u64 {
        let mut episodes =
            self.all.iter().rev().filter(|own| own.sort == Sort::Episode && own.until != FOREVER);
        episodes.nth(usize::try_from(count).unwrap_or(usize::MAX)).map_or(0, |own| own.position)
    }

    /// If the log is larger than a size, the least cut that frees a quarter of the room that this leaves for what can go.
    /// Where it leaves none, dropping everything would not meet it either, so a quarter of the size counts as room.
    pub fn cut_to_size(&self, size: u64) -> u64 {
        let mortal = self.all.iter().filter(|own| self.bytes > size && own.until != FOREVER);
        let mut mortal: Vec<(u64, u64)> = mortal.map(|own| (own.until, own.bytes.into())).collect();
        mortal.sort_unstable();
        let (mut left, mut cut) = (mortal.iter().map(|(_, bytes)| bytes).sum::<u64>(), 0);
        let room = size.checked_sub(self.bytes.saturating_sub(left)).unwrap_or(size / 4);
        for (until, bytes) in mortal {
            if left <= room / 4 * 3 {
                break;
            }
            (left, cut) = (left - bytes, until);
        }
        cut
    }

    /// The positions that a cut drops, in order.
    pub fn doomed(self, cut: u64) -> Vec<u64> {
        self.all.into_iter().filter(|own| own.until <= cut).map(|own| own.position).collect()
    }
}
