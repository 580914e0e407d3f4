//! Retention: dropping an agent's oldest records, and keeping what it has learned.
//!
//! The log is read once to find [how long each entry is needed](lifetimes), and once more to put a
//! tombstone in place of each run of entries that go. That commits as one change.

mod lifetimes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::keeper::{Needs, View};
use super::versions::Draft;
use super::{Agent, Result};
use crate::memory::{Block, Change, Entry, EpisodeId, Expiry, Head, Later, Part, Series};
use crate::recall::Schema;
use crate::term::Text;
use lifetimes::{Lifetimes, needs};

/// Which of an agent's records are kept. A record goes once it is past any limit, and by default there is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// Those that are older go.
    pub age: Option<Duration>,
    /// Those that come before the latest so many episodes go. Precedents only count if they can go too.
    pub episodes: Option<u64>,
    /// Once the log has more bytes, the oldest go until a quarter of the room that this leaves for records is free.
    pub size: Option<u64>,
    /// Precedents go too, and with them the versions that are out of force. Otherwise only the asks
    /// that nothing was heard about go, and old lessons.
    pub precedents: bool,
}

/// What [`Agent::expire`] dropped, or would drop.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Expired {
    /// The agent.
    pub agent: Text,
    /// How many episodes.
    pub expired: usize,
    /// How many taught cases, rows of runs and pieces of feedback.
    pub precedents: usize,
    /// The bytes of its log before.
    pub before: u64,
    /// And after.
    pub after: u64,
    /// Limits that it could not keep to.
    pub warnings: Vec<String>,
}

impl Retention {
    /// Whether it sets no limit.
    pub fn is_off(self) -> bool {
        self.age.is_none() && self.episodes.is_none() && self.size.is_none()
    }

    /// A sweep reads the whole log, so one for a count or a size waits until that has grown by an eighth.
    fn is_due(self, head: Head, now: i64) -> bool {
        let usage = head.usage;
        let has_grown = usage.bytes.saturating_sub(usage.swept_bytes) >= usage.swept_bytes / 8;
        let has_waited = |age: Duration| {
            now.abs_diff(usage.swept_time) > (age / 8).min(Duration::from_hours(24)).as_secs()
        };
        self.age.is_some_and(has_waited)
            || has_grown
                && self.episodes.is_some_and(|count| {
                    head.position.saturating_sub(usage.swept_position) > count / 4
                })
            || has_grown && self.size.is_some_and(|size| usage.bytes > size)
    }
}

/// The blocks that take the place of those which lose entries.
#[derive(Default)]
struct Sweep {
    blocks: Vec<Block>,
    chains: BTreeSet<Text>,
    /// The tombstone that the next entry joins, if that goes too.
    open: Option<Tombstone>,
    /// How many rows each task's precedents lose.
    rows: BTreeMap<Text, usize>,
    /// The bytes of the blocks that are replaced.
    replaced: u64,
    found: Expired,
}

struct Tombstone {
    first: u64,
    count: u64,
    /// The tag and the time of its last entry.
    commit: (u32, i64),
    lost: BTreeSet<Series>,
    /// The bytes of the one old tombstone that it is, if it has taken in nothing else.
    unchanged: Option<u64>,
}

impl Agent {
    /// The same agent, which applies a retention by itself. It looks before each ask, run and teaching, and
    /// that call waits whenever a sweep is due.
    #[must_use]
    pub fn with_retention(self, retention: Retention) -> Agent {
        Agent { retention, ..self }
    }

    /// Drops the records that are past a retention's limits now or, with `dry_run`, only counts them.
    /// What has been learned stays in force.
    ///
    /// # Errors
    /// There is no such agent, or the memory cannot be written.
    #[tracing::instrument(skip_all)]
    pub async fn expire(&self, retention: Retention, dry_run: bool) -> Result<Expired> {
        loop {
            if let Some(expired) = Box::pin(self.sweep(retention, dry_run)).await? {
                return Ok(expired);
            }
        }
    }

    /// Whether retention has dropped what was at a [position](EpisodeId::position) of the log.
    ///
    /// # Errors
    /// The memory cannot be read.
    pub async fn has_expired(&self, position: u64) -> Result<bool> {
        let Some(block) = self.log().block(position).await? else { return Ok(false) };
        Ok(matches!(block.decode()?.0[..], [(_, Entry::Expired(..))]))
    }

    /// Applies its own retention, if that is due. A failure is only logged, and the next call tries again.
    pub(super) async fn upkeep(&self) {
        if self.retention.is_off() {
            return;
        }
        let now = jiff::Timestamp::now().as_second();
        if let Ok(Some(head @ Head { position: 1.., .. })) =
            self.memory.store.head(&self.name).await
            && self.retention.is_due(head, now)
            && let Ok(_alone) = self.quota.long_work.try_write()
        {
            match Box::pin(self.sweep(self.retention, false)).await {
                Ok(expired) => expired
                    .iter()
                    .flat_map(|own| &own.warnings)
                    .for_each(|warning| tracing::warn!("{warning}")),
                Err(error) => {
                    tracing::warn!(agent = %self.name, %error, "retention was not applied")
                }
            }
        }
    }

    /// Gives nothing if another writer has come to need something that was to go.
    async fn sweep(&self, retention: Retention, dry_run: bool) -> Result<Option<Expired>> {
        let view = self.existing(Needs::Nothing).await?;
        let (head, time) = (view.head, jiff::Timestamp::now().as_second());
        self.report("searching", 0, 0);
        let lifetimes = Lifetimes::read(&self.log(), head, retention.precedents).await?;
        let aged = match retention.age {
            Some(age) => {
                self.position_at(
                    time.saturating_sub_unsigned(age.as_secs()).saturating_sub(1),
                    head,
                )
                .await?
            }
            None => 0,
        };
        let cut = aged
            .max(retention.episodes.map_or(0, |count| lifetimes.cut_to_count(count)))
            .max(retention.size.map_or(0, |size| lifetimes.cut_to_size(size)));
        let (before, doomed) = (lifetimes.bytes, Arc::new(lifetimes.doomed(cut)));

        let mut sweep = Sweep::default();
        let mut scan = self.log().scan(
            Part::All,
            0,
            doomed.last().map_or(0, |last| head.position.min(last + 1)),
            |block| Ok((block.clone(), block.decode()?)),
        );
        while let Some((block, (entries, time))) = scan.next().await? {
            self.report("expiring", scan.after as usize, cut as usize);
            sweep.take(&block, entries, time, &doomed, &view);
        }
        sweep.close();
        let Sweep { blocks, chains, rows, replaced, found, .. } = sweep;
        let after = before - replaced + blocks.iter().map(Block::bytes).sum::<u64>();
        let warning = retention.size.filter(|size| after > *size).map(|size| {
            let [size, after] = [size, after].map(bytesize::ByteSize);
            let rest = if retention.precedents {
                "theories and models in force"
            } else {
                "precedents, which only go with `precedents`, and theories"
            };
            format!("the agent `{}` cannot be kept within {size}: {after} are {rest}", self.name)
        });
        let found = Expired {
            agent: self.name.clone(),
            before,
            after,
            warnings: warning.into_iter().collect(),
            ..found
        };
        if dry_run {
            return Ok(Some(found));
        }

        let mut draft = Draft::new(head);
        draft.batch.push(Entry::Erased(Vec::new()));
        let version = (!rows.is_empty()).then(|| {
            let mut version = view.in_force.version.clone();
            (version.parent, version.cases, version.repeats) = (head.version, None, Vec::new());
            version.reason =
                format!("let {} expire", super::error::counted(found.precedents, "precedent"));
            for (task, lost) in rows {
                let schema = view.in_force.schema(&task);
                version.schemas.insert(
                    task,
                    Schema { expired: schema.expired + lost, ..Schema::clone(&schema) }.to_term(),
                );
            }
            draft.batch.push(Entry::Version(version))
        });
        let later = Box::new(move |block: &Block| {
            let is_lost = block
                .decode()?
                .0
                .iter()
                .flat_map(|(_, entry)| needs(entry))
                .any(|at| doomed.binary_search(&at).is_ok());
            Ok(if is_lost { Later::Conflict } else { Later::Keep })
        });
        let expiry = Expiry {
            blocks,
            chains,
            bytes: after,
            time,
            later,
            mark: draft.batch.into_blocks(),
            version,
        };
        Ok(self.write(head, Change::Expire(expiry)).await?.map(|_| found))
    }
}

impl Sweep {
    /// Takes the next block of the log.
    fn take(
        &mut self,
        block: &Block,
        entries: Vec<(EpisodeId, Entry)>,
        time: i64,
        doomed: &[u64],
        view: &View,
    ) {
        let goes = |(id, entry): &(EpisodeId, Entry)| {
            matches!(entry, Entry::Expired(..)) || doomed.binary_search(&id.position()).is_ok()
        };
        if !entries.iter().any(goes) {
            return self.close();
        }
        self.replaced += block.bytes();
        self.chains.extend(block.evidence.clone());
        for run in entries.chunk_by(|one, next| goes(one) == goes(next)) {
            if !goes(&run[0]) {
                self.close();
                let kept: Vec<Entry> = run.iter().map(|(_, entry)| entry.clone()).collect();
                self.blocks.extend(Block::settled(run[0].0, time, &kept));
                continue;
            }
            for (id, entry) in run {
                self.bury(*id, entry, time, block, view);
            }
        }
    }

    fn bury(&mut self, id: EpisodeId, entry: &Entry, time: i64, block: &Block, view: &View) {
        self.found.expired += usize::from(matches!(entry, Entry::Episode(_)));
        if let Some(task) =
            entry.evidence().filter(|task| !view.in_force.schema(task).is_retracted(id.position()))
        {
            self.found.precedents += 1;
            *self.rows.entry(task.clone()).or_default() += 1;
        }
        let unchanged =
            (self.open.is_none() && matches!(entry, Entry::Expired(..))).then(|| block.bytes());
        let open = self.open.get_or_insert_with(|| Tombstone {
            first: id.position(),
            count: 0,
            commit: (0, 0),
            lost: BTreeSet::new(),
            unchanged,
        });
        (open.count, open.commit, open.unchanged) =
            (open.count + entry.span(), (id.tag(), time), unchanged);
        open.lost.extend(entry.losses());
    }

    fn close(&mut self) {
        match self.open.take() {
            Some(Tombstone { unchanged: Some(bytes), .. }) => self.replaced -= bytes,
            Some(Tombstone { first, count, commit: (tag, time), lost, .. }) => {
                let entry = Entry::Expired(count, lost.into_iter().collect());
                self.blocks.extend(Block::settled(EpisodeId::new(first, tag), time, &[entry]));
            }
            None => {}
        }
    }
}
