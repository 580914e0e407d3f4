//! The store on one SQLite file.
//!
//! A commit returns once the write-ahead log is synced. Readers never block the writer, and
//! processes take turns at writing. The file is only created by the first commit.

mod agents;
mod change;
mod check;
mod copy;
mod failure;
mod file;
mod layout;
mod log;
mod segments;
mod wal;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use rusqlite::{Connection, Row, TransactionBehavior};

use super::store::Result;
use super::{
    Block, Change, Checked, Committed, Damage, Existing, Head, Listed, Part, SegmentKey, Series,
    Store, StoreError, Write,
};
use crate::term::Text;
use agents::Agent;
use failure::{Attempt, Failure};
use file::{Access, File};

/// The pages that the write-ahead log may grow by, and the blocks of a commit that exceeds them alone.
const CHECKPOINT_PAGES: i64 = 512;
const LARGE_COMMIT: usize = 256;

#[derive(Clone)]
pub struct Sqlite(Arc<File>);

impl Sqlite {
    pub fn new(path: &Path) -> Sqlite {
        Sqlite(Arc::new(File::new(path)))
    }

    /// Does some work on the file, off the executor.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&File) -> Attempt<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.0.clone();
        let done = tokio::task::spawn_blocking(move || work(&file))
            .await
            .map_err(|error| StoreError::Failed(error.to_string()))?;
        done.map_err(|failure| failure.in_file(&self.0.name))
    }

    /// The same on a connection. Gives nothing if there is no memory yet.
    async fn with<T: Send + 'static>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Connection) -> Attempt<T> + Send + 'static,
    ) -> Result<Option<T>> {
        self.run(move |file| file.with(access, work)).await
    }

    /// Reads rows of an agent, as they are at one moment.
    async fn read<T: Default + Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Connection, &Agent) -> Attempt<T> + Send + 'static,
    ) -> Result<T> {
        let name = Text::from(name);
        let read = move |connection: &mut Connection| {
            // A failure closes the connection, which ends the transaction.
            connection.prepare_cached("BEGIN")?.execute([])?;
            let agent = Agent::find(connection, &name)?;
            let value = agent.map(|agent| work(connection, &agent)).transpose()?;
            connection.prepare_cached("COMMIT")?.execute([])?;
            Ok(value)
        };
        Ok(self.with(Access::Read, read).await?.flatten().unwrap_or_default())
    }
}

fn number(row: &Row, index: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(index).map(|value| value as u64)
}

#[async_trait]
impl Store for Sqlite {
    fn name(&self) -> &str {
        &self.0.name
    }

    async fn agents(&self) -> Result<Option<Vec<Listed>>> {
        let list = |connection: &mut Connection| {
            let all = Agent::all(&*connection.transaction()?)?;
            Ok(all.into_iter().filter_map(Agent::listed).collect())
        };
        self.with(Access::Read, list).await
    }

    async fn head(&self, agent: &str) -> Result<Option<Head>> {
        self.read(agent, |_, agent| Ok(Some(agent.head))).await
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Committed>> {
        // Copying a large commit out of the write-ahead log takes as long as making it. It is durable
        // before that, so its caller need not wait.
        let large = writes.iter().any(|write| matches!(&write.change, Change::Append { blocks, .. } if blocks.len() > LARGE_COMMIT));
        let commit = move |connection: &mut Connection| {
            let pages = if large { 0 } else { CHECKPOINT_PAGES };
            connection.pragma_update(None, "wal_autocheckpoint", pages)?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let results = writes
                .iter()
                .map(|write| change::apply(&transaction, write))
                .collect::<Attempt<Vec<_>>>()?;
            transaction.commit()?;
            Ok(results)
        };
        let results = self.with(Access::Write, commit).await?.expect("the memory was created");
        if large {
            let store = self.clone();
            let fold = |connection: &mut Connection| {
                Ok(connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?)
            };
            // If this fails, a later commit or the last connection to close does the same.
            tokio::spawn(async move { store.with(Access::Read, fold).await });
        }
        Ok(results)
    }

    async fn last(&self, agent: &str, chain: &str) -> Result<Option<Block>> {
        let chain = Text::from(chain);
        self.read(agent, move |connection, agent| {
            let Some(&tip) = agent.tips.get(&chain) else { return Ok(None) };
            Ok(log::blocks(connection, agent, &Part::Evidence(chain), tip - 1, tip, 1)?.pop())
        })
        .await
    }

    async fn blocks(
        &self,
        agent: &str,
        part: &Part,
        after: u64,
        through: u64,
        entries: u64,
    ) -> Result<Vec<Block>> {
        let part = part.clone();
        self.read(agent, move |connection, agent| {
            log::blocks(connection, agent, &part, after, through, entries)
        })
        .await
    }

    async fn purge(&self) -> Result<()> {
        // Deleting overwrites a row, but not the copies that moving it between pages has left.
        let purge = |connection: &mut Connection| {
            connection.execute_batch("VACUUM")?;
            wal::empty(connection)
        };
        self.with(Access::Read, purge).await.map(drop)
    }

    async fn series(&self, agent: &str) -> Result<Vec<Series>> {
        self.read(agent, segments::series).await
    }

    async fn segments(&self, agent: &str, series: &Series) -> Result<Vec<SegmentKey>> {
        let series = series.clone();
        self.read(agent, move |connection, agent| segments::keys(connection, agent, &series)).await
    }

    async fn segment(
        &self,
        agent: &str,
        series: &Series,
        key: SegmentKey,
    ) -> Result<Option<Vec<u8>>> {
        let series = series.clone();
        let read =
            move |open: &Connection, agent: &Agent| segments::read(open, agent, &series, key);
        match self.read(agent, read).await {
            Err(StoreError::Damaged(_)) => Ok(None),
            other => other,
        }
    }

    async fn check(&self) -> Result<Option<Checked>> {
        self.run(check::check).await
    }

    async fn reset(&self) -> Result<Option<Vec<Damage>>> {
        self.with(Access::Read, check::reset).await
    }

    async fn admit_backup(&self, path: &Path) -> Result<()> {
        let to = File::new(path);
        self.run(move |file| copy::admit(file, &to)).await
    }

    async fn backup(&self, draft: &Path) -> Result<()> {
        let draft = draft.to_owned();
        let fill = move |from: &mut Connection| {
            copy::fill(from, &mut Connection::open(draft)?, std::convert::identity)
        };
        // A full disk is no fault of the memory, so that is not named.
        let blamed = move |from: &mut Connection| match fill(from) {
            Err(Failure::Engine(error)) => Err(Failure::other(error.to_string())),
            other => other,
        };
        self.with(Access::Read, blamed).await.map(drop)
    }

    async fn restore(&self, backup: &Path, existing: Existing) -> Result<bool> {
        let backup = File::new(backup);
        self.run(move |file| copy::restore(file, &backup, existing)).await
    }
}
