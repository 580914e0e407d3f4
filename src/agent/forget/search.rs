//! Works out from a log what an erasure has to take.

use std::sync::Arc;

use foldhash::HashSet;

use super::eraser::{Eraser, Outlived};
use super::secrets::{self, Secrets};
use super::selection::Matcher;
use crate::agent::Result;
use crate::agent::log::Log;
use crate::agent::versions::restored;
use crate::memory::{Block, Entry, EpisodeId, Part, Series};
use crate::recall::Schema;
use crate::theory::Footing;

/// What a first reading of the log finds.
#[derive(Default)]
pub struct Found {
    /// The positions of the selected episodes.
    pub selected: HashSet<u64>,
    /// Where each piece of feedback is, and its episode.
    feedback: Vec<(u64, u64)>,
    /// The written theories that have what was selected by.
    pub written: HashSet<u64>,
    shipped: HashSet<u64>,
    /// The episodes that have something like the value that was selected by.
    resembling: Vec<u64>,
    /// The series that retention has taken from.
    expired: HashSet<Series>,
    /// For each version, how many precedents had expired.
    counts: Vec<(u64, usize)>,
    /// Each learned theory: where it is, what it rests on, and whether it is a model.
    learned: Vec<(u64, Vec<Footing>, bool)>,
}

impl Found {
    /// Only episodes up to `shared` are selected.
    pub async fn search(
        log: &Log,
        matcher: &Arc<Matcher>,
        shared: u64,
        through: u64,
    ) -> Result<Found> {
        let (mut all, matcher) = (Found::default(), matcher.clone());
        let mut scan = log.scan(Part::All, 0, through, move |block| {
            let mut found = Found::default();
            for (id, entry) in block.decode()?.0 {
                found.note(id, entry, &matcher, id.position() <= shared)?;
            }
            Ok(found)
        });
        while let Some(found) = scan.next().await? {
            all.selected.extend(found.selected);
            all.feedback.extend(found.feedback);
            all.written.extend(found.written);
            all.shipped.extend(found.shipped);
            all.resembling.extend(found.resembling);
            all.expired.extend(found.expired);
            all.counts.extend(found.counts);
            all.learned.extend(found.learned);
        }
        all.written.retain(|position| !all.shipped.contains(position));
        Ok(all)
    }

    fn note(
        &mut self,
        id: EpisodeId,
        entry: Entry,
        matcher: &Matcher,
        is_open: bool,
    ) -> Result<()> {
        let (position, selected) = (id.position(), is_open && matcher.selects(id, &entry));
        match entry {
            Entry::Episode(_) if selected => self.selected.extend([position]),
            Entry::Episode(episode) if !matcher.by_text && matcher.is_in(&episode.problem) => {
                self.resembling.push(position)
            }
            Entry::Feedback { episode, .. } => {
                self.feedback.push((position, episode.position()));
                self.selected.extend(selected.then_some(episode.position()));
            }
            Entry::Theory(theory)
                if theory.rests_on.is_empty() && matcher.is_in_text(&theory.source) =>
            {
                let theory = restored(theory)?;
                self.written
                    .extend((!super::mentions(&theory, matcher).is_empty()).then_some(position));
            }
            Entry::Theory(theory) => {
                self.learned.push((position, theory.rests_on, theory.model.is_some()))
            }
            Entry::Expired(_, lost) => self.expired.extend(lost),
            Entry::Version(version) => {
                let schemas = version.schemas.values().filter_map(Schema::from_term);
                self.counts.push((position, schemas.map(|schema| schema.expired).sum()));
                self.shipped.extend(version.strategies)
            }
            _ => {}
        }
        Ok(())
    }

    /// What may rest on episodes that have expired, if any theory may.
    pub fn outlived(&self) -> Option<Outlived> {
        let most = self.counts.iter().map(|(_, count)| *count).max();
        let swept =
            self.counts.iter().find(|(_, count)| Some(*count) == most).map_or(0, |(at, _)| *at);
        let outlived = Outlived { series: self.expired.clone(), swept };
        self.learned
            .iter()
            .any(|(at, rests_on, is_model)| outlived.has(*at, rests_on, *is_model))
            .then_some(outlived)
    }

    /// How many episodes that were not selected have something like the value.
    pub fn resembling(&self) -> usize {
        self.resembling.iter().filter(|position| !self.selected.contains(position)).count()
    }

    /// Reads the selected episodes and their feedback into an eraser. Returns their ids.
    pub async fn gather(
        &self,
        log: &Log,
        eraser: &mut Eraser,
        through: u64,
    ) -> Result<Vec<EpisodeId>> {
        let feedback = self.feedback.iter().filter(|(_, episode)| self.selected.contains(episode));
        let doomed: HashSet<u64> =
            feedback.map(|(own, _)| own).chain(&self.selected).copied().collect();
        let (Some(first), Some(last)) =
            (doomed.iter().copied().min(), doomed.iter().copied().max())
        else {
            return Ok(Vec::new());
        };
        let (doomed, mut ids, mut secrets) = (Arc::new(doomed), Vec::new(), Secrets::default());
        let (wanted, matcher) = (doomed.clone(), eraser.matcher.clone());
        let mut scan = log.scan(Part::All, first - 1, last, move |block| {
            let (mut entries, mut hashes) = (Vec::new(), HashSet::default());
            if (block.first..=block.last()).any(|position| wanted.contains(&position)) {
                for (id, entry) in
                    block.decode()?.0.into_iter().filter(|(id, _)| wanted.contains(&id.position()))
                {
                    secrets::of_entry(&entry, &matcher, false, &mut |hash| hashes.extend([hash]));
                    entries.push((id, entry.series()));
                }
            }
            Ok((entries, hashes))
        });
        while let Some((entries, hashes)) = scan.next().await? {
            secrets.0.extend(hashes);
            for (id, series) in entries {
                ids.extend(self.selected.contains(&id.position()).then_some(id));
                for series in series {
                    eraser.lost.entry(series).or_insert(id.position());
                }
            }
        }
        (eraser.selected, eraser.secrets) = (
            self.selected.clone(),
            unshared(log, eraser.matcher.clone(), secrets, doomed, through).await?,
        );
        Ok(ids)
    }
}

/// Those of the secrets that no other episode was given, and that no written theory has.
async fn unshared(
    log: &Log,
    matcher: Arc<Matcher>,
    secrets: Secrets,
    doomed: Arc<HashSet<u64>>,
    through: u64,
) -> Result<Secrets> {
    let (mut left, all) = (secrets.0.clone(), secrets.0);
    let shared_in = move |block: &Block| {
        let mut shared = HashSet::default();
        let mut visit = |hash| shared.extend(all.contains(&hash).then_some(hash));
        for (_, entry) in
            block.decode()?.0.into_iter().filter(|(id, _)| !doomed.contains(&id.position()))
        {
            match entry {
                Entry::Theory(theory) if theory.rests_on.is_empty() => {
                    secrets::of_theory(&*restored(theory)?, &mut visit)
                }
                entry => secrets::of_entry(&entry, &matcher, true, &mut visit),
            }
        }
        Ok(shared)
    };
    let mut scan = log.scan(Part::All, 0, through, shared_in);
    while !left.is_empty()
        && let Some(shared) = scan.next().await?
    {
        for hash in shared {
            left.remove(&hash);
        }
    }
    Ok(Secrets(left))
}
