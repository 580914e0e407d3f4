//! The `segments` table, which only saves time: the log can make each of its rows again.

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::agents::Agent;
use super::failure::Attempt;
use super::number;
use crate::memory::codec::{checksum, digest};
use crate::memory::{SegmentKey, Series};

type Place<'a> = (i64, &'a str, bool, i64, i64, i64);

fn place<'a>(agent: &Agent, series: &'a Series, key: SegmentKey) -> Place<'a> {
    (agent.id, &series.task, series.asks, key.layout as i64, key.after as i64, key.through as i64)
}

/// Sound bytes fail it too if they are in the wrong place, or from before an erasure.
fn seal(agent: &Agent, place: Place, body: &[u8]) -> i64 {
    checksum(&(place, agent.head.removals, digest(body)))
}

pub fn series(connection: &Connection, agent: &Agent) -> Attempt<Vec<Series>> {
    let sql = "SELECT DISTINCT task, asks FROM segments WHERE agent = ?";
    let one = |row: &Row| Ok(Series { task: row.get::<_, String>(0)?.into(), asks: row.get(1)? });
    Ok(connection.prepare_cached(sql)?.query_map([agent.id], one)?.collect::<Result<_, _>>()?)
}

pub fn keys(connection: &Connection, agent: &Agent, series: &Series) -> Attempt<Vec<SegmentKey>> {
    let mut statement = connection.prepare_cached(
        "SELECT layout, after, through FROM segments WHERE agent = ? AND task = ? AND asks = ? ORDER BY after",
    )?;
    let key = |row: &Row| {
        Ok(SegmentKey { layout: number(row, 0)?, after: number(row, 1)?, through: number(row, 2)? })
    };
    Ok(statement
        .query_map(params![agent.id, series.task.as_str(), series.asks], key)?
        .collect::<Result<_, _>>()?)
}

/// A segment's bytes, unless it is gone or fails its checksum.
pub fn read(
    connection: &Connection,
    agent: &Agent,
    series: &Series,
    key: SegmentKey,
) -> Attempt<Option<Vec<u8>>> {
    let sql = "SELECT rowid, checksum FROM segments WHERE agent = ? AND task = ? AND asks = ?
        AND layout = ? AND after = ? AND through = ? AND typeof(body) = 'blob'";
    let place = place(agent, series, key);
    let found = connection.query_row(sql, place, |row| <(i64, i64)>::try_from(row)).optional()?;
    let Some((row, sum)) = found else { return Ok(None) };
    // Reading through a handle spares a copy of some megabytes.
    let blob = connection.blob_open(rusqlite::MAIN_DB, c"segments", c"body", row, true)?;
    let mut body = vec![0; blob.len()];
    blob.read_at_exact(&mut body, 0)?;
    Ok((seal(agent, place, &body) == sum).then_some(body))
}

/// Makes these the segments of a series. One with no bytes is kept as it is stored.
pub fn save(
    connection: &Connection,
    agent: &Agent,
    series: &Series,
    wanted: &[(SegmentKey, Option<Vec<u8>>)],
) -> Attempt<()> {
    for key in keys(connection, agent, series)? {
        if !wanted.contains(&(key, None)) {
            let sql = "DELETE FROM segments WHERE agent = ? AND task = ? AND asks = ?
                AND layout = ? AND after = ? AND through = ?";
            connection.execute(sql, place(agent, series, key))?;
        }
    }
    for (key, body) in wanted.iter().filter_map(|(key, body)| Some((*key, body.as_ref()?))) {
        let place @ (id, task, asks, layout, after, through) = place(agent, series, key);
        connection.execute(
            "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![id, task, asks, layout, after, through, seal(agent, place, body), body],
        )?;
    }
    Ok(())
}

pub fn clear(connection: &Connection, agent: &Agent) -> Attempt<()> {
    connection.execute("DELETE FROM segments WHERE agent = ?", [agent.id])?;
    Ok(())
}
