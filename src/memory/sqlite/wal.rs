//! The write-ahead log: emptying it, and noticing commits that SQLite has dropped from it.
//!
//! After a crash, SQLite takes the first frame that fails its checksum for the end of the log, as
//! it is when the last write was torn. But a commit is synced before the next one begins. So if a
//! whole commit frame and the start of another commit lie beyond the break, it is damage.
//! <https://sqlite.org/fileformat.html#the_write_ahead_log> gives the format.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use rusqlite::Connection;

use super::failure::{Attempt, Failure};
use crate::memory::Damage;

const HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

type Header = [u8; HEADER];

/// Moves all that the log holds into the file, and cuts it to nothing.
pub fn empty(connection: &Connection) -> Attempt<()> {
    if connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
        return Err(Failure::other("another program keeps the write-ahead log in use"));
    }
    Ok(())
}

/// Fails if the connection does not see all the commits that the log at `path` had.
pub fn check(connection: &Connection, path: &Path) -> Attempt<()> {
    let sql = "PRAGMA wal_checkpoint(NOOP)";
    let accepted = connection.query_row(sql, [], |row| row.get::<_, i64>(1))?.max(0) as u64;
    // A frame that another process was writing at the first look is whole at the second.
    match broken(path, accepted) {
        Some(found @ (_, frame)) if broken(path, accepted) == Some(found) => {
            let what = format!(
                "{} is broken at frame {frame}, which cuts off commits that were acknowledged",
                path.display()
            );
            Err(Damage::new(what).into())
        }
        _ => Ok(()),
    }
}

/// The log's header, and the frame after `accepted` at which it was damaged. The header is frame 0.
fn broken(path: &Path, accepted: u64) -> Option<(Header, u64)> {
    let mut file = File::open(path).ok()?;
    let mut read = |offset: u64, into: &mut [u8]| {
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(into)).ok()
    };
    let (mut header, mut again) = ([0; HEADER], [0; HEADER]);
    read(0, &mut header)?;
    let page = word(&header, 8);
    let frame = if sum(&header, [0, 0], &header[..24]) == stored(&header) && page <= 1 << 16 {
        let mut frame = vec![0; FRAME_HEADER + page as usize];
        let length = frame.len() as u64;
        let mut next = |number: u64| {
            read(HEADER as u64 + (number - 1) * length, &mut frame).map(|()| frame.clone())
        };
        first_break(&header, accepted, &mut next)?
    } else {
        // The header is synced before any frame is written.
        read(HEADER as u64, &mut [0; FRAME_HEADER]).map(|()| 0)?
    };
    read(0, &mut again)?;
    (again == header).then_some((header, frame))
}

fn first_break(
    header: &Header,
    accepted: u64,
    mut read: impl FnMut(u64) -> Option<Vec<u8>>,
) -> Option<u64> {
    let mut before =
        if accepted == 0 { stored(header) } else { stored(&read(accepted)?[..FRAME_HEADER]) };
    let (mut first, mut committed, mut strangers) = (None, false, 0);
    for number in accepted + 1.. {
        let frame = read(number)?;
        let (own, page) = frame.split_at(FRAME_HEADER);
        // Frames with another salt are left from before the log was started again.
        strangers = if own[8..16] == header[16..24] { 0 } else { strangers + 1 };
        let is_sound =
            strangers == 0 && sum(header, sum(header, before, &own[..8]), page) == stored(own);
        if strangers > 2 {
            break;
        } else if !is_sound {
            first.get_or_insert(number);
        } else if committed && first.is_some() {
            return first;
        }
        (before, committed) = (stored(own), is_sound && word(own, 4) > 0);
    }
    None
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    u32::from_be_bytes(bytes[offset..].as_chunks().0[0])
}

/// The checksum that ends a header.
fn stored(header: &[u8]) -> [u32; 2] {
    [8, 4].map(|back| word(header, header.len() - back))
}

/// Carries a checksum on over some bytes, in the byte order that the log's header gives.
fn sum(header: &Header, before: [u32; 2], bytes: &[u8]) -> [u32; 2] {
    let read = if word(header, 0) % 2 == 1 { u32::from_be_bytes } else { u32::from_le_bytes };
    let pairs = bytes.as_chunks::<4>().0.as_chunks::<2>().0;
    pairs.iter().fold(before, |[low, high], [first, second]| {
        let low = low.wrapping_add(read(*first)).wrapping_add(high);
        [low, high.wrapping_add(read(*second)).wrapping_add(low)]
    })
}
