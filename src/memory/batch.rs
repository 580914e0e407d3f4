//! Batches: the entries of one commit, encoded before their positions are known.
//!
//! A batch assumes that it will follow the last position that its writer has seen, and its entries
//! refer to each other by those provisional positions. Each block notes the assumption, so that
//! reading it shifts the references by however much other writers got in between.

use super::codec::{self, Header};
use super::{Entry, EpisodeId, StoreError};
use crate::term::Text;

/// Reading one entry decodes its whole block, so a block is closed at about this many bytes.
const BLOCK_BYTES: usize = 48 << 10;

/// Consecutive entries, encoded.
#[derive(Clone, Debug)]
pub struct Block {
    /// The position of the first entry. It is provisional until the block is committed.
    pub first: u64,
    pub count: u64,
    /// The task that some of the entries are evidence for. A block serves at most one.
    pub evidence: Option<Text>,
    /// Whether any holds an episode that is no precedent.
    pub asks: bool,
    pub body: Vec<u8>,
}

impl Block {
    /// The entries with their ids, and when they were written, in seconds since 1970.
    pub fn decode(&self) -> Result<(Vec<(EpisodeId, Entry)>, i64), StoreError> {
        let damaged =
            || StoreError::Damaged(format!("the log cannot be decoded at position {}", self.first));
        let (header, entries) = codec::decode_entries(&self.body, self.first)
            .filter(|(_, entries)| entries.len() as u64 == self.count)
            .ok_or_else(damaged)?;
        Ok((
            (self.first..)
                .map(|position| EpisodeId::new(position, header.tag))
                .zip(entries)
                .collect(),
            header.time,
        ))
    }

    /// The same block with each entry replaced for which `change` gives another, if it does for any.
    pub fn rewritten(
        &self,
        change: impl Fn(EpisodeId, &Entry) -> Option<Entry>,
    ) -> Result<Option<Block>, StoreError> {
        let (entries, time) = self.decode()?;
        let Some(&(id, _)) = entries.iter().find(|(id, entry)| change(*id, entry).is_some()) else {
            return Ok(None);
        };
        let kept: Vec<Entry> =
            entries.into_iter().map(|(id, entry)| change(id, &entry).unwrap_or(entry)).collect();
        let header = Header { tag: id.tag(), time, seen: self.first - 1, assumed: self.first };
        Ok(Some(encode(header, &kept)))
    }
}

fn encode(header: Header, entries: &[Entry]) -> Block {
    let evidence = entries.iter().find_map(Entry::evidence).cloned();
    Block {
        first: header.assumed,
        count: entries.len() as u64,
        evidence,
        asks: entries.iter().any(Entry::has_asks),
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

    /// Puts another entry in place of one that was pushed. It must refer to nothing in this batch.
    pub fn replace(&mut self, position: u64, entry: Entry) {
        let block =
            self.blocks.iter_mut().find(|block| (block.first, block.count) == (position, 1));
        *block.expect("the entry was pushed") =
            encode(Header { seen: u64::MAX, assumed: position, ..self.header }, &[entry]);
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
                    .evidence()
                    .is_none_or(|own| task.get_or_insert_with(|| own.clone()) == own)
            };
            let (taken, rest) = entries.split_at(entries.iter().take_while(fits).count());
            blocks.push(encode(Header { assumed, ..self.header }, taken));
            (entries, assumed) = (rest, assumed + taken.len() as u64);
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
