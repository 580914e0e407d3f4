//! Batches: the entries of one commit, encoded before their positions are known.
//!
//! A batch assumes that it will follow the last position that its writer has seen, and its entries
//! refer to each other by those provisional positions. Each block notes the assumption, so that
//! reading it shifts the references by however much other writers got in between.

use std::borrow::Cow;

use super::codec::{self, Header};
use super::{Entry, EpisodeId, Part, StoreError};
use crate::term::Text;

/// Reading one entry decodes its whole block, so a block is closed at about this many bytes.
const BLOCK_BYTES: usize = 48 << 10;

/// About what a store needs for a block besides its body.
const LABEL_BYTES: u64 = 100;

/// Consecutive entries, encoded.
#[derive(Clone, Debug)]
pub struct Block {
    /// The position of the first entry. It is provisional until the block is committed.
    pub first: u64,
    /// How many positions its entries take.
    pub count: u64,
    /// The task that some of the entries are evidence for, or were until they were erased, or else
    /// the [chain](Entry::chain) of its lessons. A block serves at most one.
    pub evidence: Option<Text>,
    /// The [bits](Part::bit) of the other parts of the log that it belongs to.
    pub parts: u8,
    pub body: Vec<u8>,
}

impl Block {
    pub fn last(&self) -> u64 {
        self.first + self.count - 1
    }

    /// What it counts for in its agent's [usage](super::Usage).
    pub fn bytes(&self) -> u64 {
        self.body.len() as u64 + LABEL_BYTES
    }

    /// Encodes entries of one commit whose positions are final. They start with this id.
    pub fn settled(first: EpisodeId, time: i64, entries: &[Entry]) -> Vec<Block> {
        let header = Header { tag: first.tag(), time, seen: u64::MAX, assumed: first.position() };
        Batch { header, blocks: Vec::new() }.encode(0, entries)
    }

    /// The tag of its commit, and when that was.
    pub fn commit(&self) -> Result<(u32, i64), StoreError> {
        let header = codec::decode_header(&self.body).ok_or_else(|| self.damaged())?;
        Ok((header.tag, header.time))
    }

    fn damaged(&self) -> StoreError {
        StoreError::Damaged(format!("the log cannot be decoded at position {}", self.first))
    }

    /// The entries with their ids, and when they were written, in seconds since 1970.
    pub fn decode(&self) -> Result<(Vec<(EpisodeId, Entry)>, i64), StoreError> {
        let (header, entries) = codec::decode_entries(&self.body, self.first)
            .filter(|(_, entries)| positions(entries) == self.count)
            .ok_or_else(|| self.damaged())?;
        Ok((
            (self.first..)
                .map(|position| EpisodeId::new(position, header.tag))
                .zip(entries)
                .collect(),
            header.time,
        ))
    }

    /// Whether it is marked as belonging to just the parts of the log that its entries do.
    pub fn is_marked_for<'a>(&self, entries: impl Iterator<Item = &'a Entry> + Clone) -> bool {
        let mut tasks = entries.clone().filter_map(Entry::chain).peekable();
        let is_served = self.evidence.is_none() || self.parts & Part::Marred.bit() != 0;
        self.parts == parts(entries)
            && (tasks.peek().is_some() || is_served)
            && tasks.all(|task| Some(&*task) == self.evidence.as_ref())
    }

    /// The same block, if `change` changes any of its entries. It says whether it has.
    pub fn rewritten(
        &self,
        mut change: impl FnMut(EpisodeId, &mut Entry) -> bool,
    ) -> Result<Option<Block>, StoreError> {
        let (entries, time) = self.decode()?;
        let (mut changed, mut tag) = (false, 0);
        let edit = |(id, mut entry): (EpisodeId, Entry)| {
            (changed, tag) = (change(id, &mut entry) || changed, id.tag());
            entry
        };
        let kept: Vec<Entry> = entries.into_iter().map(edit).collect();
        let header = Header { tag, time, seen: u64::MAX, assumed: self.first };
        Ok(changed.then(|| Block { evidence: self.evidence.clone(), ..encode(header, &kept) }))
    }
}

fn parts<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> u8 {
    entries.into_iter().fold(0, |parts, entry| parts | Part::bits_of(entry))
}

fn positions(entries: &[Entry]) -> u64 {
    if let [only] = entries { only.span() } else { entries.len() as u64 }
}

fn encode(header: Header, entries: &[Entry]) -> Block {
    let evidence = entries.iter().find_map(Entry::chain).map(Cow::into_owned);
    Block {
        first: header.assumed,
        count: positions(entries),
        evidence,
        parts: parts(entries),
        body: codec::encode_entries(header, entries),
    }
}

/// Entries that commit together or not at all.
#[derive(Debug)]
pub struct Batch {
    /// With the position of the next entry.
    header: Header,
    blocks: Vec<Block>,
}

impl Batch {
    /// A batch by a writer that has seen the log up to `seen`.
    pub fn new(seen: u64, time: i64, random: u32) -> Batch {
        Batch {
            header: Header {
                tag: random >> (32 - EpisodeId::TAG_BITS),
                time,
                seen,
                assumed: seen + 1,
            },
            blocks: Vec::new(),
        }
    }

    /// How many entries it has.
    pub fn len(&self) -> u64 {
        self.header.assumed - self.header.seen - 1
    }

    /// When its entries count as written, in seconds since 1970.
    pub fn time(&self) -> i64 {
        self.header.time
    }

    /// The provisional id of the entry that comes `ahead` after the next one.
    pub fn id(&self, ahead: usize) -> EpisodeId {
        EpisodeId::new(self.header.assumed + ahead as u64, self.header.tag)
    }

    /// Adds an entry, and returns its provisional position.
    pub fn push(&mut self, entry: Entry) -> u64 {
        self.extend(self.encode(0, &[entry]));
        self.header.assumed - 1
    }

    /// The same for an entry that refers to nothing in this batch, but may to what came after `seen`.
    pub fn push_apart(&mut self, entry: Entry) -> u64 {
        self.extend([encode(Header { seen: u64::MAX, ..self.header }, &[entry])]);
        self.header.assumed - 1
    }

    /// Encodes entries that will start `ahead` after the next one. Threads can do this side by side.
    pub fn encode(&self, ahead: usize, mut entries: &[Entry]) -> Vec<Block> {
        let (mut blocks, mut assumed) = (Vec::new(), self.header.assumed + ahead as u64);
        while !entries.is_empty() {
            let (mut bytes, mut task) = (0, None);
            let fits = |entry: &&Entry| {
                let room = bytes < BLOCK_BYTES;
                bytes += codec::estimate(entry);
                room && entry
                    .chain()
                    .is_none_or(|own| *task.get_or_insert_with(|| Text::clone(&own)) == *own)
            };
            let (taken, rest) = entries.split_at(entries.iter().take_while(fits).count());
            blocks.push(encode(Header { assumed, ..self.header }, taken));
            (entries, assumed) = (rest, assumed + positions(taken));
        }
        blocks
    }

    /// Adds what [`Batch::encode`] made, in order.
    pub fn extend(&mut self, blocks: impl IntoIterator<Item = Block>) {
        for block in blocks {
            assert_eq!(
                block.first, self.header.assumed,
                "blocks are added in the order that they were encoded for"
            );
            self.header.assumed += block.count;
            self.blocks.push(block);
        }
    }

    pub fn into_blocks(self) -> Vec<Block> {
        self.blocks
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::lesson::Lesson;

    #[test]
    fn the_ids_in_a_lesson_move_with_its_commit() {
        let (mut batch, earlier) = (Batch::new(10, 0, 77 << 2), EpisodeId::new(4, 77));
        let lesson = |id: EpisodeId| {
            let fault = Some(format!("{earlier}, {id} and e12-zzzzzz"));
            Entry::Lesson(Lesson { through: id.position(), fault, ..Lesson::default() }.into())
        };
        let own = batch.id(1);
        batch.push(lesson(own));
        let mut block = batch.into_blocks().remove(0);
        block.first += 5;
        assert_eq!(block.decode().unwrap().0[0].1, lesson(own.moved(|position| position + 5)));
    }
}
