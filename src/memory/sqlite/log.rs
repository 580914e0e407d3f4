//! The `log` table: a row for each block.
//!
//! A row's label has a checksum of its own, so a reader can pass over a block without its body and
//! still trust what it skipped. Each block starts where the last ended, each block of evidence says
//! where its task's last one ended, and the agent's row says where both end. So a block that is lost,
//! or that a damaged index hides, is missed.

use std::collections::BTreeSet;

use rusqlite::{Connection, Row, ToSql, params};

use super::agents::Agent;
use super::failure::{Attempt, Failure, survived};
use super::number;
use crate::memory::codec::{checksum, digest};
use crate::memory::{Block, Damage, Part};
use crate::term::Text;

/// A whole log is read this many entries at a time.
pub const PIECE: u64 = 4096;

const MISSING: &str = "the log is missing here, or fails its checksum";

/// What a row says about its block.
struct Label {
    first: u64,
    last: u64,
    evidence: Option<Text>,
    /// Where the block of evidence before it ends, for the same task.
    previous: u64,
    parts: u8,
    digest: i64,
}

/// A query for labels, and then for bodies where a condition holds.
macro_rules! select {
    ($wanted:literal, $rows:literal) => {
        concat!(
            "SELECT first, last, evidence, previous, parts, digest, checksum, CASE WHEN ",
            $wanted,
            " THEN body END FROM log ",
            $rows
        )
    };
}

impl Label {
    fn of(block: &Block, shift: u64, previous: u64) -> Label {
        Label {
            first: block.first + shift,
            last: block.last() + shift,
            evidence: block.evidence.clone(),
            previous,
            parts: block.parts,
            digest: digest(&block.body),
        }
    }

    fn checksum(&self, agent: &Agent) -> i64 {
        let Label { first, last, evidence, previous, parts, digest } = self;
        checksum(&(agent.id, first, last, evidence, previous, parts, digest))
    }

    /// Gives nothing unless it is as it was written.
    fn read(row: &Row, agent: &Agent) -> Option<Label> {
        let label = Label {
            first: number(row, 0).ok()?,
            last: number(row, 1).ok()?,
            evidence: row.get_ref(2).ok()?.as_str_or_null().ok()?.map(Text::from),
            previous: number(row, 3).ok()?,
            parts: row.get(4).ok()?,
            digest: row.get(5).ok()?,
        };
        let is_sound = row.get(6) == Ok(label.checksum(agent));
        (is_sound && (1..=label.last).contains(&label.first)).then_some(label)
    }

    fn block(self, row: &Row, agent: &Agent) -> Result<Block, Damage> {
        let Label { first, last, evidence, parts, .. } = self;
        let body = row.get(7).ok().filter(|body: &Vec<u8>| digest(body) == self.digest);
        let body =
            body.ok_or_else(|| agent.damage("the log fails its checksum").at(first, last))?;
        Ok(Block { first, count: last - first + 1, evidence, parts, body })
    }

    fn insert(&self, connection: &Connection, agent: &Agent, body: &[u8]) -> Attempt<()> {
        let sql = "INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        connection.prepare_cached(sql)?.execute(params![
            agent.id,
            self.first as i64,
            self.last as i64,
            self.evidence.as_deref(),
            self.previous as i64,
            self.parts,
            self.digest,
            self.checksum(agent),
            body
        ])?;
        Ok(())
    }
}

/// As [`Store::blocks`](crate::memory::Store::blocks), in the transaction that `agent` was read in.
pub fn blocks(
    connection: &Connection,
    agent: &Agent,
    part: &Part,
    after: u64,
    through: u64,
    entries: u64,
) -> Attempt<Vec<Block>> {
    let (task, bit) = (if let Part::Evidence(task) = part { Some(task) } else { None }, part.bit());
    let (sql, wanted, end): (_, &dyn ToSql, _) = match task {
        Some(task) => (
            select!(
                "first <= ?4",
                "INDEXED BY evidence WHERE agent = ?1 AND evidence = ?2 AND last > ?3 ORDER BY last"
            ),
            &task.as_str(),
            agent.tips.get(task).map_or(0, |tip| through.min(*tip)),
        ),
        None => (
            select!(
                "parts & ?2 = ?2 AND first <= ?4",
                "INDEXED BY positions WHERE agent = ?1 AND last > ?3 ORDER BY last"
            ),
            &bit,
            through.min(agent.head.position),
        ),
    };
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query(params![agent.id, wanted, after as i64, end as i64])?;
    let (mut blocks, mut count, mut reached) = (Vec::new(), 0, after);
    while count < entries && reached < end {
        let follows = |label: &Label| match task {
            _ if label.last <= reached => false,
            Some(_) => label.evidence.as_ref() == task && label.previous <= reached,
            None => label.first - 1 <= reached,
        };
        let row = survived(rows.next().map_err(Failure::from))?.unwrap_or_default();
        let label = row.and_then(|row| Label::read(row, agent)).filter(follows);
        let (row, label) =
            row.zip(label).ok_or_else(|| agent.damage(MISSING).at(reached + 1, end))?;
        reached = label.last;
        if label.first <= end && label.parts & bit == bit {
            count += blocks.push_mut(label.block(row, agent)?).count;
        }
    }
    Ok(blocks)
}

/// Adds a block to an agent's log, this much further on than its provisional position.
pub fn append(
    connection: &Connection,
    agent: &mut Agent,
    block: &Block,
    shift: u64,
) -> Attempt<()> {
    if block.first + shift != agent.head.position + 1 {
        return Err(Failure::other("a block was offered that does not follow the log"));
    }
    agent.head.position += block.count;
    agent.head.usage.bytes += block.bytes();
    let task = block.evidence.clone();
    let previous = task.and_then(|task| agent.tips.insert(task, agent.head.position));
    Label::of(block, shift, previous.unwrap_or(0)).insert(connection, agent, &block.body)
}

/// Puts a block in the place of one that has the same positions, and the same task.
pub fn replace(connection: &Connection, agent: &mut Agent, block: &Block) -> Attempt<()> {
    let (key, sql) =
        ([agent.id, block.last() as i64], select!("false", "WHERE agent = ? AND last = ?"));
    let old = connection
        .prepare_cached(sql)?
        .query_row(key, |row| Ok(Label::read(row, agent)))?
        .filter(|old| (old.first, &old.evidence) == (block.first, &block.evidence))
        .ok_or_else(|| agent.damage(MISSING).at(block.first, block.last()))?;
    let sql = "DELETE FROM log WHERE agent = ? AND last = ? RETURNING length(body)";
    let freed = connection.prepare_cached(sql)?.query_row(key, |row| number(row, 0))?;
    let bytes = &mut agent.head.usage.bytes;
    *bytes = (*bytes + block.body.len() as u64).saturating_sub(freed);
    Label::of(block, 0, old.previous).insert(connection, agent, &block.body)
}

/// Puts blocks, which are in order, in the place of all those at their positions, and links these chains again.
pub fn supplant(
    connection: &Connection,
    agent: &mut Agent,
    blocks: &[Block],
    chains: &BTreeSet<Text>,
) -> Attempt<()> {
    for run in blocks.chunk_by(|one, next| one.last() + 1 == next.first) {
        let sql = "DELETE FROM log WHERE agent = ? AND last BETWEEN ? AND ?";
        let span = [agent.id, run[0].first as i64, run[run.len() - 1].last() as i64];
        connection.prepare_cached(sql)?.execute(span)?;
        for block in run {
            Label::of(block, 0, 0).insert(connection, agent, &block.body)?;
        }
    }
    let through = blocks.last().map_or(0, Block::last);
    chains.iter().try_for_each(|chain| relink(connection, agent, chain, through))
}

/// Mends a chain that has lost or gained blocks up to a position.
fn relink(connection: &Connection, agent: &mut Agent, chain: &Text, through: u64) -> Attempt<()> {
    let sql =
        select!("false", "INDEXED BY evidence WHERE agent = ? AND evidence = ? ORDER BY last");
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query(params![agent.id, chain.as_str()])?;
    let (mut previous, mut mended) = (0, Vec::new());
    while previous <= through
        && let Some(row) = rows.next()?
    {
        let label = Label::read(row, agent).ok_or_else(|| agent.damage(MISSING))?;
        let before = std::mem::replace(&mut previous, label.last);
        mended.extend((label.previous != before).then_some(Label { previous: before, ..label }));
    }
    drop(rows);
    for label in mended {
        let sql = "UPDATE log SET previous = ?, checksum = ? WHERE agent = ? AND last = ?";
        let values = [label.previous as i64, label.checksum(agent), agent.id, label.last as i64];
        connection.prepare_cached(sql)?.execute(values)?;
    }
    if previous == 0 {
        agent.tips.remove(chain);
    } else if previous <= through {
        agent.tips.insert(chain.clone(), previous);
    }
    Ok(())
}

/// Gives an agent whose log is empty that of another, which may be in another database.
pub fn copy(from: &Connection, source: &Agent, to: &Connection, agent: &mut Agent) -> Attempt<()> {
    while agent.head.position < source.head.position {
        for block in blocks(from, source, &Part::All, agent.head.position, u64::MAX, PIECE)? {
            append(to, agent, &block, 0)?;
        }
    }
    agent.head.version = source.head.version;
    Ok(())
}

/// The stretches of an agent's log that no sound row holds, and any row that is out of place.
pub fn gaps(connection: &Connection, agent: &Agent) -> Attempt<Vec<Damage>> {
    let sql = "SELECT rowid FROM log INDEXED BY positions WHERE agent = ? ORDER BY last";
    let mut listing = connection.prepare_cached(sql)?;
    let mut one = connection.prepare_cached(select!("true", "WHERE rowid = ?"))?;
    let (mut found, mut reached, end) = (Vec::new(), 0, agent.head.position);
    for id in listing.query_map([agent.id], |row| row.get::<_, i64>(0))? {
        let sound = |row: &Row| Ok(Label::read(row, agent).map(|label| label.block(row, agent)));
        let block = match id.and_then(|id| one.query_row([id], sound)) {
            Err(rusqlite::Error::QueryReturnedNoRows) => continue,
            read => survived(read.map_err(Failure::from))?,
        };
        let Ok(Some(Ok(block))) = block else { continue };
        if block.first <= reached || block.last() > end {
            let what = "the log has a block that overlaps another, or lies beyond its head";
            found.push(agent.damage(what).at(block.first, block.last()));
            continue;
        }
        if block.first > reached + 1 {
            found.push(agent.damage(MISSING).at(reached + 1, block.first - 1));
        }
        reached = block.last();
    }
    found.extend((reached < end).then(|| agent.damage(MISSING).at(reached + 1, end)));
    Ok(found)
}
