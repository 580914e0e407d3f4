//! The `agents` table: a checksummed row for each agent, which says where its log ends.
//!
//! A row's key is a hash of its name, and the names have an index too. An agent is only absent if
//! neither has it, so damage to one of them cannot make it vanish.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, OptionalExtension, Row, params};

use super::failure::{Attempt, Failure};
use super::number;
use crate::memory::codec::{self, checksum, digest};
use crate::memory::{Damage, Head, Listed, Usage};
use crate::term::Text;

#[derive(Clone)]
pub struct Agent {
    pub id: i64,
    pub name: Text,
    pub head: Head,
    pub fork_of: Option<(Text, u64)>,
    /// For each task, the position at which its last block of evidence ends.
    pub tips: BTreeMap<Text, u64>,
}

impl Agent {
    /// One with an empty log.
    pub fn new(name: &str, removals: u64) -> Agent {
        Agent {
            id: digest(name.as_bytes()),
            name: name.into(),
            head: Head { removals, ..Head::default() },
            fork_of: None,
            tips: BTreeMap::new(),
        }
    }

    pub fn find(connection: &Connection, name: &str) -> Attempt<Option<Agent>> {
        let id = digest(name.as_bytes());
        let sql = "SELECT name, position, version, removals, fork_of, forked_at, tips, checksum
            FROM agents WHERE id = ?";
        let mut statement = connection.prepare_cached(sql)?;
        match statement.query_row([id], |row| Ok(Agent::read(row, id))).optional()? {
            Some(Some(agent)) if agent.name == name => Ok(Some(agent)),
            Some(Some(other)) => Err(Failure::other(format!(
                "the name `{name}` cannot be used beside `{}`; choose another",
                other.name
            ))),
            Some(None) => Err(Damage::of(name, "its head fails its checksum").into()),
            None => {
                let sql = "SELECT 1 FROM agents INDEXED BY names WHERE name = ?";
                let is_named = connection.prepare_cached(sql)?.exists([name])?;
                if is_named { Err(headless(name)) } else { Ok(None) }
            }
        }
    }

    /// One of the [`names`].
    pub fn named(connection: &Connection, name: &str) -> Attempt<Agent> {
        Agent::find(connection, name)?.ok_or_else(|| headless(name))
    }

    /// By name, with those that have been deleted.
    pub fn all(connection: &Connection) -> Attempt<Vec<Agent>> {
        names(connection)?.iter().map(|name| Agent::named(connection, name)).collect()
    }

    /// Gives nothing unless the row is as it was written.
    fn read(row: &Row, id: i64) -> Option<Agent> {
        let text = |index| row.get::<_, Option<String>>(index).ok();
        let (tips, number) = (row.get_ref(6).ok()?.as_blob().ok()?, |at| number(row, at).ok());
        let mut agent = Agent {
            id,
            name: text(0)??.into(),
            head: Head {
                position: number(1)?,
                version: number(2)?,
                removals: number(3)?,
                usage: Usage::default(),
            },
            fork_of: text(4)?.map(Text::from).zip(number(5)),
            tips: BTreeMap::new(),
        };
        row.get(7).ok().filter(|sum: &i64| *sum == agent.checksum(tips))?;
        let unmeasured = || Some((codec::decode(tips)?, Usage::default()));
        (agent.tips, agent.head.usage) = codec::decode(tips).or_else(unmeasured)?;
        Some(agent)
    }

    fn checksum(&self, tips: &[u8]) -> i64 {
        let Head { position, version, removals, .. } = self.head;
        checksum(&(self.id, &self.name, position, version, removals, &self.fork_of, digest(tips)))
    }

    pub fn save(&self, connection: &Connection) -> Attempt<()> {
        let sql = "INSERT INTO agents VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
            ON CONFLICT (id) DO UPDATE SET position = ?3, version = ?4, removals = ?5,
                fork_of = ?6, forked_at = ?7, tips = ?8, checksum = ?9";
        let Head { position, version, removals, usage } = self.head;
        let tips = codec::encode(&(&self.tips, usage));
        let (source, at) = self.fork_of.as_ref().map(|(name, at)| (&**name, *at as i64)).unzip();
        connection.prepare_cached(sql)?.execute(params![
            self.id,
            &*self.name,
            position as i64,
            version as i64,
            removals as i64,
            source,
            at,
            tips,
            self.checksum(&tips)
        ])?;
        Ok(())
    }

    /// Nothing, if it has been deleted.
    pub fn listed(self) -> Option<Listed> {
        let Agent { name, head, fork_of, .. } = self;
        (head.position > 0).then_some(Listed { name, head, fork_of })
    }

    pub fn damage(&self, what: impl ToString) -> Damage {
        Damage::of(&self.name, what)
    }
}

fn headless(name: &str) -> Failure {
    Damage::of(name, "its name is listed, but its head is missing").into()
}

/// The names that the table or its index has.
pub fn names(connection: &Connection) -> Attempt<BTreeSet<String>> {
    let sql =
        "SELECT name FROM agents NOT INDEXED UNION ALL SELECT name FROM agents INDEXED BY names";
    let name = |row: &Row| {
        Ok(String::from_utf8_lossy(row.get_ref(0)?.as_bytes().unwrap_or_default()).into_owned())
    };
    Ok(connection.prepare_cached(sql)?.query_map([], name)?.collect::<Result<_, _>>()?)
}
