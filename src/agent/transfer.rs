//! Moving a whole agent out of a memory and into one, as JSON Lines.

use rayon::prelude::*;
use serde::Serialize;

use super::audit::{Audit, examine};
use super::compute::compute;
use super::keeper::Needs;
use super::log::{Logged, Scan};
use super::moment::timestamp;
use super::versions::restored;
use super::{Agent, Created, Error, Result};
use crate::memory::codec::FORMAT;
use crate::memory::lines::{self, Heading};
use crate::memory::{Block, Change, Entry, EpisodeId, Head, Part};
use crate::reflect::Knowledge;
use crate::solve::Instrument;

/// How many lines one thread reads at a time.
const CHUNK: usize = 2048;

/// An agent's lines, from [`Agent::export`].
pub struct Export {
    agent: Agent,
    head: Head,
    heading: Option<Vec<u8>>,
    scan: Scan<Vec<u8>>,
}

impl Export {
    /// The next few whole lines, until there are no more.
    ///
    /// # Errors
    /// The memory cannot be read, or something has been forgotten since the export began. The lines
    /// so far then hold less than their heading says, so they cannot be imported.
    pub async fn next(&mut self) -> Result<Option<Vec<u8>>> {
        let lines = match self.heading.take() {
            None => self.scan.next().await?,
            heading => heading,
        };
        let now = self.agent.memory.store.head(&self.agent.name).await?.unwrap_or_default();
        if lines.is_some() && now.removals != self.head.removals {
            return Err(Error::Input(
                "something was forgotten during the export; export again".into(),
            ));
        }
        self.agent.report("exporting", self.scan.after as usize, self.head.position as usize);
        Ok(lines)
    }
}

/// What [`Agent::import`] stored.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Imported {
    /// The episodes, taught and asked.
    pub episodes: usize,
    /// The pieces of feedback on them.
    pub feedback: usize,
    /// The versions of its theories.
    pub versions: usize,
    /// What did not exist before.
    pub created: Created,
}

impl Agent {
    /// Starts on the agent's whole log as it is now, as JSON Lines. Others may write meanwhile.
    ///
    /// # Errors
    /// There is no such agent.
    pub async fn export(&self) -> Result<Export> {
        let head = self.head().await?;
        let heading = Heading {
            export: FORMAT,
            agent: self.name.clone(),
            entries: head.position,
            in_force: head.version,
        };
        let heading = serde_json::to_string(&heading).expect("it has text for keys") + "\n";
        let write = |block: &Block| {
            let ((entries, time), mut out) = (block.decode()?, Vec::new());
            let time = timestamp(time);
            entries.into_iter().for_each(|(id, entry)| lines::write(id, entry, &time, &mut out));
            Ok(out)
        };
        let scan = self.log().scan(Part::All, 0, head.position, write);
        Ok(Export { agent: self.clone(), head, heading: Some(heading.into()), scan })
    }

    /// Becomes the agent that was exported, whole or not at all. `file` names the text in messages.
    ///
    /// # Errors
    /// This agent exists already, or the text is not a sound and complete export.
    pub async fn import(&self, file: &str, text: String) -> Result<Imported> {
        let view = self.view(Needs::Nothing).await?;
        if view.head.position > 0 {
            return Err(self.taken());
        }
        let (file, created) = (file.to_owned(), self.created(&view).await?);
        self.report("importing", 0, 0);
        let (blocks, version, imported) = compute(move || read(&file, &text)).await?;
        self.report("saving", 0, 0);
        let change = Change::Append { blocks, version: Some(version) };
        self.write(view.head, change).await?.ok_or_else(|| self.taken())?;
        // So that the next ask starts fast. The agent is stored by now, whatever happens to this.
        if let Ok(view) = self.view(Needs::Nothing).await {
            self.report("indexing", 0, 0);
            for task in view.in_force.schemas.keys() {
                drop(self.view(Needs::Precedents(task.clone())).await);
            }
        }
        Ok(Imported { created, ..imported })
    }

    pub(super) fn taken(&self) -> Error {
        Error::Input(format!(
            "the agent `{}` exists already, and was left as it is; name a new one",
            self.name
        ))
    }
}

/// The blocks of an export, and the position of its version in force.
fn read(file: &str, text: &str) -> Result<(Vec<Block>, u64, Imported)> {
    let at = |line: usize, why: String| Error::Input(format!("{file}, line {line}: {why}"));
    let mut numbered = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let heading = numbered.next().and_then(|(_, line)| serde_json::from_str::<Heading>(line).ok());
    let heading = heading.ok_or_else(|| {
        Error::Input(format!(
            "{file} is not what `mma export` writes; to store solved cases, use `mma teach`"
        ))
    })?;
    if heading.export != FORMAT {
        let format = heading.export;
        return Err(Error::Input(format!(
            "{file} is an export in format {format}, which only a later release reads"
        )));
    }
    let chunk = |chunk: &[(usize, &str)]| {
        let (mut entries, mut examined) =
            (Vec::with_capacity(chunk.len()), Vec::with_capacity(chunk.len()));
        for &(number, line) in chunk {
            let (id, entry, time) = lines::read(line).map_err(|why| at(number, why))?;
            examined.push((number, examine(id, &entry).map_err(|why| at(number, why))?));
            entries.push((id, entry, time));
        }
        let count =
            |test: fn(&Entry) -> bool| entries.iter().filter(|(_, entry, _)| test(entry)).count();
        let counts = [
            count(|entry| matches!(entry, Entry::Episode(_))),
            count(|entry| matches!(entry, Entry::Feedback { .. })),
            count(|entry| matches!(entry, Entry::Version(_))),
        ];
        Ok((encode(entries), examined, counts))
    };
    let chunks: Vec<Result<_>> =
        numbered.collect::<Vec<_>>().par_chunks(CHUNK).map(chunk).collect();
    let (mut audit, mut blocks, mut imported) = (Audit::default(), Vec::new(), Imported::default());
    for chunk in chunks {
        let (more, examined, [episodes, feedback, versions]) = chunk?;
        for (number, entry) in examined {
            audit.admit(entry).map_err(|why| at(number, why))?;
        }
        blocks.extend(more);
        imported.episodes += episodes;
        imported.feedback += feedback;
        imported.versions += versions;
    }
    let incomplete = |why| Error::Input(format!("{file} is not a whole export: {why}"));
    audit.close(heading.entries, heading.in_force).map_err(incomplete)?;
    compile(&blocks, heading.in_force)?;
    Ok((blocks, heading.in_force, imported))
}

/// Lays entries out as their commits did: a version or what has expired alone, and theories apart from episodes.
fn encode(entries: Vec<Logged>) -> Vec<Block> {
    let key = |(id, entry, time): &Logged| {
        let alone =
            matches!(entry, Entry::Version(_) | Entry::Expired(..)).then_some(id.position());
        (id.tag(), *time, alone, matches!(entry, Entry::Theory(_)))
    };
    let runs: Vec<(EpisodeId, i64, usize)> = entries
        .chunk_by(|a, b| key(a) == key(b))
        .map(|run| (run[0].0, run[0].2, run.len()))
        .collect();
    let entries: Vec<Entry> = entries.into_iter().map(|(_, entry, _)| entry).collect();
    let mut rest = &entries[..];
    let encode = |(first, time, count)| {
        Block::settled(first, time, rest.split_off(..count).unwrap_or_default())
    };
    runs.into_iter().flat_map(encode).collect()
}

/// Checks that a version compiles, since no call works on an agent whose version in force does not.
fn compile(blocks: &[Block], position: u64) -> Result<()> {
    let entry = |position: u64| {
        let block = &blocks[blocks.partition_point(|block| block.last() < position)];
        Result::Ok(
            block
                .decode()?
                .0
                .into_iter()
                .nth((position - block.first) as usize)
                .map(|(_, entry)| entry),
        )
    };
    let expired = || Error::Input("the version in force, or a theory of it, has expired".into());
    let Some(Entry::Version(version)) = entry(position)? else { return Err(expired()) };
    let theory = |position| match entry(position)? {
        Some(Entry::Theory(theory)) => restored(theory),
        _ => Err(expired()),
    };
    let [theories, strategies] = [version.theories, version.strategies]
        .map(|shelf| shelf.into_iter().map(theory).collect::<Result<_>>());
    Ok(Knowledge::compile(theories?, strategies?, Instrument::Plain).map(drop)?)
}
