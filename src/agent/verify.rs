//! Checks a whole memory: the store, what each log says, and the segments that were made from it.

use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::audit::{Audit, Examined, examine};
use super::compute::compute;
use super::error::counted;
use super::indexing::extended;
use super::log::Log;
use super::versions::InForce;
use super::{Error, Memory, Result};
use crate::memory::{
    Block, Checked, Damage, Entry, Head, Part, SegmentKey, Series, Store, StoreError,
};
use crate::recall::{Field, Index, Schema, Segment};
use crate::solve::Instrument;
use crate::term::Text;

/// A message names this many pieces of damage.
const NAMED: usize = 20;

/// What [`Memory::verify`] found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
#[must_use = "damage is no error: look at `damage`, or call `sound`"]
pub struct Verified {
    /// The agents whose logs could be read whole.
    pub agents: usize,
    /// The entries of those logs.
    pub entries: u64,
    /// The saved segments that were compared with them.
    pub segments: usize,
    /// All that is wrong. It is empty if the memory is sound.
    pub damage: Vec<Damage>,
}

impl Verified {
    /// The same, if the memory is sound.
    ///
    /// # Errors
    /// It is not. The message names the damage.
    pub fn sound(self) -> Result<Verified> {
        if self.damage.is_empty() { Ok(self) } else { Err(damaged(&self.damage).into()) }
    }
}

pub fn damaged(damage: &[Damage]) -> StoreError {
    let mut lines: Vec<String> = damage.iter().take(NAMED).map(Damage::to_string).collect();
    if damage.len() > 1 {
        lines.insert(0, format!("there are {}", counted(damage.len(), "finding")));
    }
    StoreError::Damaged(lines.join("\n  "))
}

impl Memory {
    /// Checks everything that every agent has stored. It writes nothing, and others may write meanwhile.
    ///
    /// # Errors
    /// There is no memory, the file is not one, or the disk fails. Damage is in the result.
    pub async fn verify(&self) -> Result<Verified> {
        verify(self.store.clone()).await
    }
}

pub async fn verify(store: Arc<dyn Store>) -> Result<Verified> {
    let Checked { agents, damage } =
        store.check().await?.ok_or_else(|| Error::NoMemory(store.name().into()))?;
    let mut all = Verified { damage, ..Verified::default() };
    for agent in agents {
        let (log, mut head) = (Log { store: store.clone(), agent: agent.name }, agent.head);
        let own = loop {
            let own = Inspection::of(&log, head).await?;
            // An erasure or a restore meanwhile leaves a log that seems to contradict itself.
            match store.head(&log.agent).await.map(Option::unwrap_or_default) {
                Ok(now) if now.removals != head.removals => head = now,
                _ => break own,
            }
        };
        all.agents += usize::from(head.position > 0);
        all.entries += head.position;
        all.segments += own.segments;
        all.damage.extend(own.damage);
    }
    Ok(all)
}

/// What has been found of one agent.
struct Inspection<'a> {
    log: &'a Log,
    head: Head,
    /// The ways in which its versions read each task, by layout, oldest first.
    schemas: HashMap<(Text, u64), Vec<Arc<Schema>>>,
    segments: usize,
    damage: Vec<Damage>,
}

/// A block's entries, each as it was examined, and the schemas of its versions.
#[derive(Default)]
struct Read {
    entries: Vec<std::result::Result<Examined, String>>,
    schemas: Vec<(Text, Schema)>,
}

impl<'a> Inspection<'a> {
    async fn of(log: &'a Log, head: Head) -> Result<Inspection<'a>> {
        let mut found =
            Inspection { log, head, schemas: HashMap::default(), segments: 0, damage: Vec::new() };
        let what = match found.all().await {
            Ok(()) => return Ok(found),
            Err(Error::Store(StoreError::Damaged(what))) => what,
            Err(error @ Error::Store(_)) => return Err(error),
            Err(other) => format!("its version in force does not compile: {other}"),
        };
        found.damage.push(Damage::of(&log.agent, what));
        Ok(found)
    }

    async fn all(&mut self) -> Result<()> {
        // It has been deleted since it was listed.
        if self.head.position == 0 {
            return Ok(());
        }
        self.entries().await?;
        if self.damage.is_empty() {
            InForce::read(self.log, self.head.version, None, Instrument::Plain).await?;
            self.saved().await?;
        }
        Ok(())
    }

    async fn entries(&mut self) -> Result<()> {
        let (agent, mut audit) = (&self.log.agent, Audit::default());
        let work = |block: &Block| Ok((block.first, block.last(), read(block)));
        let mut scan = self.log.scan(Part::All, 0, self.head.position, work);
        while let Some((first, last, read)) = scan.next().await? {
            let Read { entries, schemas } = read.unwrap_or_else(|what| {
                self.damage.push(Damage::of(agent, what).at(first, last));
                audit.skip(last);
                Read::default()
            });
            for (position, entry) in (first..).zip(entries) {
                if let Err(what) = entry.and_then(|entry| audit.admit(entry)) {
                    self.damage.push(Damage::of(agent, what).at(position, position));
                    audit.skip(position);
                }
            }
            for (task, schema) in schemas {
                let known = self.schemas.entry((task, schema.layout)).or_default();
                known.pop_if(|last| reads_alike(last, &schema));
                known.push(schema.into());
            }
        }
        let closed = audit.close(self.head.position, self.head.version);
        self.damage.extend(closed.err().map(|what| Damage::of(agent, what)));
        Ok(())
    }

    async fn saved(&mut self) -> Result<()> {
        let Log { store, agent } = self.log;
        for series in store.series(agent).await? {
            for key in store.segments(agent, &series).await? {
                let fault = match store.segment(agent, &series, key).await? {
                    // It was saved, or it has been replaced, since the log was read.
                    Some(_) if key.through > self.head.position => continue,
                    None if !store.segments(agent, &series).await?.contains(&key) => continue,
                    None => Some("fails its checksum"),
                    Some(bytes) => self.compare(&series, key, bytes).await?,
                };
                self.segments += 1;
                self.damage.extend(fault.map(|fault| {
                    let what = format!("a saved segment of task `{}` {fault}", series.task);
                    Damage::of(agent, what).at(key.after.saturating_add(1), key.through).derived()
                }));
            }
        }
        Ok(())
    }

    /// Says how a segment differs from the log, if it does. Each row was read by the schema of its
    /// day, which is any that has the segment's layout.
    async fn compare(
        &self,
        series: &Series,
        key: SegmentKey,
        bytes: Vec<u8>,
    ) -> Result<Option<&'static str>> {
        let known = self.schemas.get(&(series.task.clone(), key.layout));
        let mut schemas: Vec<_> = known.into_iter().flatten().rev().cloned().collect();
        schemas.extend((key.layout == 0).then(Arc::default));
        let blocks = self.log.blocks(&series.part(), key.after, key.through, u64::MAX).await?;
        let series = series.clone();
        let compare = move || {
            let load = |schema: &Arc<Schema>| {
                Some(Index::new(schema.clone(), vec![Segment::load(&bytes, schema)?]).digests())
            };
            let Some(mut saved) = schemas.first().and_then(load) else {
                return Ok(Some("cannot be read"));
            };
            let ages: Vec<_> = saved.iter().map(|(age, _)| *age).collect();
            for schema in schemas {
                let (index, span) = (Index::new(schema, Vec::new()), key.after + 1..=key.through);
                let made = extended(index, &series, blocks.clone(), span)?.digests();
                if made.iter().map(|(age, _)| age).eq(&ages) {
                    saved.retain(|row| made.binary_search(row).is_err());
                }
                if saved.is_empty() {
                    return Ok(None);
                }
            }
            Ok(Some("differs from the log"))
        };
        compute(compare).await
    }
}

fn read(block: &Block) -> std::result::Result<Read, &'static str> {
    let (entries, _) = block.decode().map_err(|_| "the log cannot be decoded")?;
    if !block.is_marked_for(entries.iter().map(|(_, entry)| entry)) {
        return Err("a block is filed under other tasks or parts than its entries belong to");
    }
    let mut read = Read::default();
    for (id, entry) in entries {
        read.entries.push(examine(id, &entry));
        if let Entry::Version(version) = entry {
            let schemas = version.schemas.into_iter();
            read.schemas
                .extend(schemas.filter_map(|(task, term)| Some((task, Schema::from_term(&term)?))));
        }
    }
    Ok(read)
}

/// Whether two schemas make the same rows of any episodes.
fn reads_alike(one: &Schema, other: &Schema) -> bool {
    let alike = |a: Field, b: Field| a.reads_like(b) && a.has_labels() == b.has_labels();
    let answers = one.answer_field().zip(other.answer_field());
    one.fields.keys().eq(other.fields.keys())
        && one.fields.values().zip(other.fields.values()).all(|(a, b)| alike(*a, *b))
        && answers.map_or(one.answer == other.answer, |(a, b)| {
            alike(a, b) && a.is_settled() == b.is_settled()
        })
        && (&one.renamed, &one.retracted) == (&other.renamed, &other.retracted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{Batch, Change, Episode, EpisodeId};
    use crate::term::{Record, Term};

    /// Blocks that a faulty writer made pass their checksums, so only their contents can show it.
    #[tokio::test]
    async fn what_was_written_wrongly_is_named_and_the_rest_is_still_checked() {
        let folder = tempfile::tempdir().unwrap();
        let agent = crate::open(folder.path().join("mma.db")).await.unwrap();
        let (head, problem) =
            (agent.head().await.unwrap(), Term::from(Record::new(vec![]).unwrap()));
        let case = |truth| {
            Entry::Episode(Episode {
                task: "t".into(),
                problem: problem.clone(),
                asked: None,
                truth,
            })
        };
        let heard = |position| Entry::Feedback {
            task: "t".into(),
            episode: EpisodeId::new(position, 0),
            problem: problem.clone(),
            answer: "a".into(),
            trial: Term::Null,
            by: crate::memory::Witness::Person,
        };
        let mut batch = Batch::new(head.position, 0, 0);
        (0..4).for_each(|_| _ = batch.push(case(Some("a".into()))));
        for entry in [case(None), heard(1), heard(head.position + 3), heard(head.position + 4)] {
            batch.push(entry);
        }
        let mut blocks = batch.into_blocks();
        (blocks[0].evidence, blocks[1].parts) = (None, Part::Asks.bit());
        blocks[2].body.pop();
        agent.write(head, Change::Append { blocks, version: None }).await.unwrap();

        let found = agent.memory.verify().await.unwrap().damage;
        let expected = [(1, "filed"), (2, "filed"), (3, "decoded"), (5, "neither"), (6, "needs")];
        assert_eq!(found.len(), expected.len(), "{found:?}");
        for (found, (place, word)) in found.iter().zip(expected) {
            assert_eq!(found.positions, Some([head.position + place; 2]));
            assert!(found.what.contains(word), "{found}");
        }
    }
}
