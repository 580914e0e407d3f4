//! An agent as it was. Nothing here writes, not even segments.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::Mutex;

use super::compute::compute;
use super::keeper::{Needs, View};
use super::kept::Kept;
use super::log::Log;
use super::versions::InForce;
use super::{Agent, Error, Moment, Result, VersionId};
use crate::memory::{Entry, Head, Series};
use crate::recall::{Index, Schema};
use crate::solve::Instrument;
use crate::theory::Version;

/// Gives any series as it stood at any position. It is fastest for positions that go forward.
pub struct Past {
    log: Log,
    kept: Mutex<HashMap<Series, Kept>>,
}

impl Past {
    pub fn new(log: Log) -> Past {
        Past { log, kept: Mutex::default() }
    }

    pub async fn index(
        &self,
        series: &Series,
        schema: Arc<Schema>,
        position: u64,
    ) -> Result<Index> {
        let mut all = self.kept.lock().await;
        let mut kept =
            match all.remove(series).filter(|kept| kept.index.schema.layout == schema.layout) {
                Some(kept) => kept,
                None => Kept::load(&self.log, series, &schema, position).await?,
            };
        kept.index.schema = schema;
        kept.catch_up(&self.log, position).await?;
        let index = kept.index.clone();
        all.insert(series.clone(), kept);
        drop(all);
        Ok(if index.newest() > position {
            compute(move || index.until(position)).await
        } else {
            index
        })
    }
}

impl Agent {
    /// The same agent as it was at a moment: with the theories, models and precedents that an
    /// episode was answered from, or that there were once a version was made or a time was over.
    ///
    /// That holds for asking, recalling, querying and showing. An ask is recorded as any other is,
    /// and nothing is learned from it. Other calls act on the present.
    #[must_use]
    pub fn as_of(self, moment: impl Into<Moment>) -> Agent {
        Agent { as_of: Some(moment.into()), ..self }
    }

    /// The agent as the caller wants it consulted, and its head now.
    pub(super) async fn consulted(&self, needs: Needs) -> Result<(View, Head)> {
        let Some(moment) = &self.as_of else {
            let view = self.existing(needs).await?;
            let now = view.head;
            return Ok((view, now));
        };
        let (now, log) = (self.existing(Needs::Nothing).await?, self.log());
        let Head { position, version, .. } = self.head_at(moment, now.head).await?;
        let in_force = InForce::read(&log, version, Some(&now.in_force), Instrument::Plain).await?;
        needs.check(&in_force).map_err(|error| Error::Input(format!("at that moment, {error}")))?;
        let (past, mut precedents) = (Past::new(log), HashMap::default());
        for series in needs.series(&in_force.knowledge) {
            let index = past.index(&series, in_force.schema(&series.task), position).await?;
            precedents.insert(series.task, index);
        }
        let head = Head { position, version, ..now.head };
        Ok((View { head, in_force: in_force.into(), precedents }, now.head))
    }

    /// The position and the version that the agent answered from at a moment.
    pub(super) async fn head_at(&self, moment: &Moment, now: Head) -> Result<Head> {
        let (position, recorded) = match moment {
            Moment::Episode(id) => match self.episode(*id).await?.episode.asked {
                Some(asked) => (asked.snapshot.reach(*id), Some(asked.snapshot.version)),
                None => (id.position() - 1, None),
            },
            Moment::Version(id) => (*self.span(moment, now).await?.end(), Some(id.0)),
            Moment::Time(_) => (*self.span(moment, now).await?.end(), None),
        };
        let mut version = recorded.unwrap_or(now.version);
        while recorded.is_none() && version > position {
            version = self.version(VersionId(version)).await?.0.parent;
        }
        if version == 0 {
            return Err(Error::Input(format!(
                "the agent `{}` did not exist yet at that moment",
                self.name
            )));
        }
        Ok(Head { position, version, ..now })
    }

    /// The positions that were written at a moment. For a version, they are it and the cases that came with it.
    pub(super) async fn span(&self, moment: &Moment, head: Head) -> Result<RangeInclusive<u64>> {
        Ok(match moment {
            Moment::Episode(id) => {
                self.episode(*id).await.map(|_| id.position()..=id.position())?
            }
            Moment::Version(id) if self.version(*id).await?.0.cases.is_some() => {
                let [first, last] = self.log().commit_around(id.0).await?;
                first..=last
            }
            Moment::Version(id) => id.0..=id.0,
            Moment::Time(seconds) => {
                let before = self.position_at(seconds.start().saturating_sub(1), head).await?;
                before + 1..=self.position_at(*seconds.end(), head).await?
            }
        })
    }

    /// The last position that was written by a time.
    pub(super) async fn position_at(&self, time: i64, head: Head) -> Result<u64> {
        let (mut known, mut most) = (0, head.position);
        while known < most
            && let Some(block) = self.log().block(known.midpoint(most) + 1).await?
        {
            if block.commit()?.1 <= time { known = block.last() } else { most = block.first - 1 }
        }
        Ok(known)
    }

    /// A version, and when it was made.
    pub(super) async fn version(&self, id: VersionId) -> Result<(Version, i64)> {
        match self.log().entry(id.0).await? {
            Some((_, Entry::Version(version), time)) => Ok((version, time)),
            _ => {
                let hint = if self.has_expired(id.0).await? {
                    "; all from that time has expired"
                } else {
                    "; `mma history` lists them"
                }
                .into();
                let unknown = Error::Unknown { what: "version", name: id.to_string(), hint };
                self.existing(Needs::Nothing).await.and(Err(unknown))
            }
        }
    }
}
