//! What must hold for any bytes that a reader is given. Each function panics if it does not, and
//! says whether the bytes were accepted. The seeded tests and the fuzz targets share them.

#[cfg(test)]
mod samples;
#[cfg(test)]
mod tests;

use super::audit::examine;
use super::indexing::push;
use crate::memory::codec::{self, Header};
use crate::memory::{Block, Entry, EpisodeId, lines};
use crate::recall::Index;
use crate::term::MAX_NESTING;
use crate::theory::{Clause, Theory};

const NESTING: usize = 64;

/// A theory is refused at a place in its text, or else each clause prints as text that reads back the same.
pub fn theory(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    drop(Clause::goal(&text, NESTING));
    let theory = match Theory::read("any.mma", &text, NESTING) {
        Ok(theory) => theory,
        Err(error) => {
            assert!((1..=text.split('\n').count()).contains(&error.place.line), "{error}");
            return false;
        }
    };
    let parts = |theory: &Theory| -> Vec<_> {
        let each = theory.clauses().iter();
        each.map(|clause| (clause.name.clone(), clause.head.clone(), clause.body.clone())).collect()
    };
    let printed: String = theory.clauses().iter().map(|clause| format!("{clause}\n")).collect();
    for again in [theory.source(), &printed] {
        let read = Theory::read("any.mma", again, MAX_NESTING);
        let read = read.unwrap_or_else(|error| panic!("{text:?} became {again:?}: {error}"));
        assert_eq!(parts(&read), parts(&theory), "{text:?} became {again:?}");
    }
    true
}

/// A block's body is refused, or else it is no larger decoded than its length allows, encodes to
/// bytes that decode the same, and has entries that can be examined and indexed.
pub fn block(bytes: &[u8]) -> bool {
    let first = codec::decode_header(bytes).map_or(1, |header| header.assumed.saturating_add(3));
    let Some((header, entries)) = codec::decode_entries(bytes, first) else { return false };
    let asks = entries.iter().filter_map(|entry| match entry {
        Entry::Episode(episode) => episode.asked.as_ref(),
        _ => None,
    });
    let failed = asks.flat_map(|asked| asked.outcomes()).map(|outcome| outcome.failed.len());
    assert!(failed.sum::<usize>() <= 128 * bytes.len());

    let header = Header { seen: u64::MAX, assumed: first, ..header };
    let once = codec::encode_entries(header, &entries);
    let (_, again) = codec::decode_entries(&once, first).expect("what was encoded decodes");
    assert!(codec::encode_entries(header, &again) == once);
    entries.into_iter().for_each(|entry| _ = is_usable(EpisodeId::new(1 << 20, 0), entry));
    true
}

/// A line of an export is refused, or else it can be stored, read, indexed and exported again.
pub fn line(bytes: &[u8]) -> bool {
    let Ok((id, entry, time)) = lines::read(&String::from_utf8_lossy(bytes)) else { return false };
    if id.position() == 0 || !is_usable(id, entry.clone()) {
        return false;
    }
    let blocks = Block::settled(id, time, std::slice::from_ref(&entry));
    let (stored, _) = blocks[0].decode().expect("what was imported decodes");
    assert_eq!(stored, [(id, entry.clone())]);

    let mut written = Vec::new();
    lines::write(id, entry.clone(), &super::moment::timestamp(time), &mut written);
    let again = lines::read(&String::from_utf8_lossy(&written));
    assert_eq!(again, Ok((id, entry, time)));
    true
}

/// Whether an entry passes the audit. If so, it is indexed.
fn is_usable(id: EpisodeId, entry: Entry) -> bool {
    let is_sound = examine(id, &entry).is_ok();
    for series in entry.series().into_iter().take(2).filter(|_| is_sound) {
        let mut index = Index::default();
        push(&mut index, &series, (id, entry.clone(), 0));
        index.settle();
    }
    is_sound
}
