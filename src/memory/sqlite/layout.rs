//! The tables of a memory, and the marks that tell it from any other database.

use rusqlite::{Connection, ErrorCode};

use super::failure::{Attempt, Failure};
use crate::memory::codec::FORMAT;
use crate::memory::{Damage, StoreError};

/// "mma1".
const APPLICATION_ID: i32 = 0x6d6d_6131;

/// It only takes effect in an empty database.
pub const PAGE_SIZE: &str = "PRAGMA page_size = 16384";

const STATEMENTS: [&str; 7] = [
    "CREATE TABLE agents (id INTEGER PRIMARY KEY, name TEXT NOT NULL, position INTEGER NOT NULL, \
     version INTEGER NOT NULL, removals INTEGER NOT NULL, fork_of TEXT, forked_at INTEGER, \
     tips BLOB NOT NULL, checksum INTEGER NOT NULL) STRICT",
    "CREATE UNIQUE INDEX names ON agents (name)",
    "CREATE TABLE log (agent INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, \
     evidence TEXT, previous INTEGER NOT NULL, parts INTEGER NOT NULL, digest INTEGER NOT NULL, \
     checksum INTEGER NOT NULL, body BLOB NOT NULL) STRICT",
    "CREATE UNIQUE INDEX positions ON log (agent, last)",
    "CREATE INDEX evidence ON log (agent, evidence, last) WHERE evidence IS NOT NULL",
    "CREATE TABLE segments (agent INTEGER NOT NULL, task TEXT NOT NULL, asks INTEGER NOT NULL, \
     layout INTEGER NOT NULL, after INTEGER NOT NULL, through INTEGER NOT NULL, \
     checksum INTEGER NOT NULL, body BLOB NOT NULL) STRICT",
    "CREATE UNIQUE INDEX series ON segments (agent, task, asks, layout, after, through)",
];

/// Makes an empty database a memory.
pub fn create(connection: &Connection) -> Attempt<()> {
    let tables = STATEMENTS.join(";");
    Ok(connection.execute_batch(&format!(
        "{tables}; PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"
    ))?)
}

fn pragma(connection: &Connection, name: &str) -> Attempt<i32> {
    Ok(connection.pragma_query_value(None, name, |row| row.get(0))?)
}

/// Whether nothing has ever been put in a database.
pub fn is_blank(connection: &Connection) -> Attempt<bool> {
    Ok(pragma(connection, "schema_version")? == 0 && pragma(connection, "application_id")? == 0)
}

/// Fails unless the header is that of a memory in this format.
pub fn recognise(connection: &Connection, name: &str) -> Attempt<()> {
    match (pragma(connection, "application_id")?, pragma(connection, "user_version")?.into()) {
        (APPLICATION_ID, FORMAT) => Ok(()),
        (APPLICATION_ID, format) if format > FORMAT => {
            Err(StoreError::Newer(name.into(), format).into())
        }
        _ => Err(StoreError::Foreign(name.into()).into()),
    }
}

/// Fails unless the tables are defined as they were made. Other tools may have added their own.
pub fn check(connection: &Connection) -> Attempt<()> {
    let read = || {
        let mut all = connection.prepare("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL")?;
        Ok(all.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?)
    };
    match read() {
        Ok(found) if STATEMENTS.iter().all(|own| found.iter().any(|sql| sql == own)) => Ok(()),
        Err(failure) if Failure::code(&failure) != Some(ErrorCode::Unknown) => Err(failure),
        _ => Err(Damage::new("its tables are not defined as a memory's are").into()),
    }
}
