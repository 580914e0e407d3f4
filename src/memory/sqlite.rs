//! The store on one SQLite file.
//!
//! A commit returns once the write-ahead log is synced. Readers never block the writer, and
//! processes take turns at writing. The file is only created by the first commit.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Row, TransactionBehavior, params,
};

use super::codec::{FORMAT, checksum};
use super::store::Result;
use super::{
    Block, Change, Committed, Head, Later, Listed, Part, SegmentKey, Series, Store, StoreError,
    Write,
};
use crate::term::Text;

/// "mma1", which tells a memory from any other database.
const APPLICATION_ID: i64 = 0x6d6d_6131;

/// How long a writer waits for its turn.
const PATIENCE: Duration = Duration::from_secs(600);

/// The pages that the write-ahead log may grow by, and the blocks of a commit that exceeds them alone.
const CHECKPOINT_PAGES: i64 = 512;
const LARGE_COMMIT: usize = 256;

const SCHEMA: &str = "
    CREATE TABLE agents (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
        position INTEGER NOT NULL DEFAULT 0, version INTEGER NOT NULL DEFAULT 0, removals INTEGER NOT NULL DEFAULT 0,
        fork_of INTEGER, forked_at INTEGER
    ) STRICT;
    CREATE TABLE log (
        agent INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, evidence TEXT, parts INTEGER NOT NULL,
        checksum INTEGER NOT NULL, body BLOB NOT NULL, UNIQUE (agent, last)
    ) STRICT;
    CREATE INDEX evidence ON log (agent, evidence, last) WHERE evidence IS NOT NULL;
    CREATE TABLE segments (
        agent INTEGER NOT NULL, task TEXT NOT NULL, asks INTEGER NOT NULL, layout INTEGER NOT NULL, after INTEGER NOT NULL,
        through INTEGER NOT NULL, checksum INTEGER NOT NULL, body BLOB NOT NULL, UNIQUE (agent, task, asks, layout, after, through)
    ) STRICT;";

#[derive(Clone)]
pub struct Sqlite(Arc<File>);

struct File {
    path: PathBuf,
    name: String,
    idle: Mutex<Vec<Connection>>,
}

/// A failure, before it is known which file to name in it.
enum Failure {
    Engine(rusqlite::Error),
    Store(StoreError),
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Failure {
        Failure::Engine(error)
    }
}

type Attempt<T> = std::result::Result<T, Failure>;

impl Sqlite {
    pub fn new(path: &Path) -> Sqlite {
        // An absolute path is never taken for `:memory:` or a URI, and outlives a change of folder.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| ".".into());
        Sqlite(Arc::new(File {
            path: absolute,
            name: path.display().to_string(),
            idle: Mutex::default(),
        }))
    }

    /// Does some work on a connection, off the executor. Gives nothing if there is no memory yet.
    async fn with<T: Send + 'static>(
        &self,
        create: bool,
        work: impl FnOnce(&mut Connection) -> Attempt<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let file = self.0.clone();
        let job = move || {
            let idle = file.idle.lock().expect("nothing panics under this lock").pop();
            let Some(mut connection) =
                idle.map_or_else(|| file.connect(create), |idle| Ok(Some(idle)))?
            else {
                return Ok(None);
            };
            let value = work(&mut connection)?;
            file.idle.lock().expect("nothing panics under this lock").push(connection);
            Ok(Some(value))
        };
        let done = tokio::task::spawn_blocking(job)
            .await
            .map_err(|error| StoreError::Failed(error.to_string()))?;
        done.map_err(|failure| self.0.explain(failure))
    }

    /// Reads rows of an agent, whose id is the first parameter of `work`.
    async fn read<T: Default + Send + 'static>(
        &self,
        agent: &str,
        work: impl FnOnce(&Connection, i64) -> Attempt<T> + Send + 'static,
    ) -> Result<T> {
        let agent = Text::from(agent);
        let read = move |connection: &mut Connection| {
            head(connection, &agent)?.map(|(id, _)| work(connection, id)).transpose()
        };
        Ok(self.with(false, read).await?.flatten().unwrap_or_default())
    }
}

impl File {
    fn connect(&self, create: bool) -> Attempt<Option<Connection>> {
        let length = std::fs::metadata(&self.path).map(|file| file.len());
        if !create && length.is_err() {
            return Ok(None);
        }
        // SQLite would take a file of one byte for an empty one, and overwrite it.
        if length.is_ok_and(|length| length == 1) {
            return Err(Failure::Store(StoreError::Foreign(self.name.clone())));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
            | OpenFlags::SQLITE_OPEN_CREATE
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(PATIENCE)?;
        let exists = self.is_memory(&connection)?;
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216")?;
        if !exists && create {
            self.create(&mut connection)?;
        }
        Ok((exists || create).then_some(connection))
    }

    /// Whether the file is a memory, as against empty. Anything else is an error.
    fn is_memory(&self, connection: &Connection) -> Attempt<bool> {
        let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        match connection.query_row(sql, [], |row| <(i64, i64, i64)>::try_from(row))? {
            (0, 0, 0) => Ok(false),
            (APPLICATION_ID, FORMAT, _) => Ok(true),
            (APPLICATION_ID, format, _) => {
                Err(Failure::Store(StoreError::Newer(self.name.clone(), format)))
            }
            _ => Err(Failure::Store(StoreError::Foreign(self.name.clone()))),
        }
    }

    fn create(&self, connection: &mut Connection) -> Attempt<()> {
        // SQLite does not wait for other processes here, as it does everywhere else.
        let start = Instant::now();
        while let Err(error) =
            connection.execute_batch("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
        {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || start.elapsed() > PATIENCE
            {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if !self.is_memory(&transaction)? {
            transaction.execute_batch(&format!(
                "{SCHEMA} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}"
            ))?;
        }
        Ok(transaction.commit()?)
    }

    fn explain(&self, failure: Failure) -> StoreError {
        match failure {
            Failure::Store(error) => error,
            Failure::Engine(error) => match error.sqlite_error_code() {
                Some(ErrorCode::NotADatabase) => StoreError::Foreign(self.name.clone()),
                Some(ErrorCode::DatabaseCorrupt) => {
                    StoreError::Damaged(format!("{}: {error}", self.name))
                }
                Some(ErrorCode::CannotOpen) => StoreError::Failed(format!(
                    "{} cannot be opened; check its folder and its permissions",
                    self.name
                )),
                _ => StoreError::Failed(format!("{}: {error}", self.name)),
            },
        }
    }
}

#[async_trait]
impl Store for Sqlite {
    fn name(&self) -> &str {
        &self.0.name
    }

    async fn agents(&self) -> Result<Option<Vec<Listed>>> {
        let list = |connection: &mut Connection| {
            let sql = "SELECT own.name, own.position, own.version, own.removals, source.name, own.forked_at
                FROM agents own LEFT JOIN agents source ON source.id = own.fork_of WHERE own.position > 0 ORDER BY own.name";
            let listed = |row: &Row| {
                let (name, source): (String, Option<String>) = (row.get(0)?, row.get(4)?);
                let fork_of = source.map(|source| number(row, 5).map(|at| (source.into(), at)));
                Ok(Listed { name: name.into(), head: head_in(row)?, fork_of: fork_of.transpose()? })
            };
            Ok(connection.prepare(sql)?.query_map([], listed)?.collect::<rusqlite::Result<_>>()?)
        };
        self.with(false, list).await
    }

    async fn head(&self, agent: &str) -> Result<Option<Head>> {
        let agent = Text::from(agent);
        Ok(self
            .with(false, move |connection| head(connection, &agent))
            .await?
            .flatten()
            .map(|(_, head)| head))
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<Committed>> {
        // Copying a large commit out of the write-ahead log takes as long as making it. It is durable
        // before that, so its caller need not wait.
        let large = writes.iter().any(|write| matches!(&write.change, Change::Append { blocks, .. } if blocks.len() > LARGE_COMMIT));
        let commit = move |connection: &mut Connection| {
            connection.pragma_update(
                None,
                "wal_autocheckpoint",
                if large { 0 } else { CHECKPOINT_PAGES },
            )?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let results = writes
                .iter()
                .map(|write| apply(&transaction, write))
                .collect::<Attempt<Vec<_>>>()?;
            transaction.commit()?;
            Ok(results)
        };
        let results = self.with(true, commit).await?.expect("the memory was created");
        if large {
            let store = self.clone();
            // If this fails, a later commit or the last connection to close does the same.
            tokio::spawn(async move {
                store
                    .with(false, |connection| {
                        Ok(connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?)
                    })
                    .await
            });
        }
        Ok(results)
    }

    async fn block(&self, agent: &str, position: u64) -> Result<Option<Block>> {
        let find = move |connection: &Connection, agent| {
            let sql = "SELECT first, last, evidence, checksum, body, parts FROM log WHERE agent = ? AND last >= ? ORDER BY last LIMIT 1";
            let mut statement = connection.prepare_cached(sql)?;
            let found = statement
                .query(params![agent, position as i64])?
                .next()?
                .map(|row| block(row, agent))
                .transpose()?;
            Ok(found.filter(|block| block.first <= position))
        };
        self.read(agent, find).await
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
            blocks(connection, agent, &part, after, through, entries)
        })
        .await
    }

    async fn purge(&self) -> Result<()> {
        // Deleting overwrites a row, but not the copies that moving it between pages has left.
        let purge = |connection: &mut Connection| {
            connection.execute_batch("VACUUM")?;
            let busy =
                connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
            if busy {
                let why = "another program keeps the write-ahead log in use";
                return Err(Failure::Store(StoreError::Failed(why.into())));
            }
            Ok(())
        };
        self.with(false, purge).await.map(drop)
    }

    async fn segments(&self, agent: &str, series: &Series) -> Result<Vec<SegmentKey>> {
        let series = series.clone();
        self.read(agent, move |connection, agent| segments(connection, agent, &series)).await
    }

    async fn segment(
        &self,
        agent: &str,
        series: &Series,
        key: SegmentKey,
    ) -> Result<Option<Vec<u8>>> {
        let series = series.clone();
        let find = move |connection: &Connection, agent| {
            let sql = "SELECT rowid, checksum FROM segments WHERE agent = ? AND task = ? AND asks = ? AND layout = ? AND after = ? AND through = ?";
            let transaction = connection.unchecked_transaction()?;
            let found = transaction
                .query_row(sql, segment_row(agent, &series, key), |row| <(i64, i64)>::try_from(row))
                .optional()?;
            let Some((row, sum)) = found else { return Ok(None) };
            // Reading through a handle spares a copy of some megabytes.
            let blob = transaction.blob_open(rusqlite::MAIN_DB, c"segments", c"body", row, true)?;
            let mut body = vec![0; blob.len()];
            blob.read_at_exact(&mut body, 0)?;
            Ok((checksum(&body, agent, key.through) == sum).then_some(body))
        };
        self.read(agent, find).await
    }
}

fn head(connection: &Connection, agent: &str) -> Attempt<Option<(i64, Head)>> {
    let mut statement = connection
        .prepare_cached("SELECT id, position, version, removals FROM agents WHERE name = ?")?;
    Ok(statement.query_row([agent], |row| Ok((row.get(0)?, head_in(row)?))).optional()?)
}

fn head_in(row: &Row) -> rusqlite::Result<Head> {
    Ok(Head { position: number(row, 1)?, version: number(row, 2)?, removals: number(row, 3)? })
}

fn blocks(
    connection: &Connection,
    agent: i64,
    part: &Part,
    after: u64,
    through: u64,
    entries: u64,
) -> Attempt<Vec<Block>> {
    let (sql, wanted): (_, &dyn rusqlite::ToSql) = match part {
        Part::Evidence(task) => (
            "SELECT first, last, evidence, checksum, body, parts FROM log INDEXED BY evidence
             WHERE agent = ? AND evidence = ? AND last > ? ORDER BY last",
            &task.as_str(),
        ),
        _ => (
            "SELECT first, last, evidence, checksum, body, parts FROM log
             WHERE agent = ?1 AND (parts & ?2 = ?2 OR first > ?4) AND last > ?3 ORDER BY last",
            &part.bit(),
        ),
    };
    let mut statement = connection.prepare_cached(sql)?;
    let given = params![agent, wanted, after as i64, through as i64];
    let given = &given[..statement.parameter_count()];
    let mut rows = statement.query(given)?;
    let (mut blocks, mut count) = (Vec::new(), 0);
    while count < entries
        && after < through
        && let Some(row) = rows.next()?
        && number(row, 0)? <= through
    {
        count += blocks.push_mut(block(row, agent)?).count;
    }
    Ok(blocks)
}

fn number(row: &Row, index: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(index).map(|value| value as u64)
}

fn block(row: &Row, agent: i64) -> Attempt<Block> {
    let (first, last, body): (_, _, Vec<u8>) = (number(row, 0)?, number(row, 1)?, row.get(4)?);
    if checksum(&body, agent, first) != row.get::<_, i64>(3)? || last < first {
        return Err(Failure::Store(StoreError::Damaged(format!(
            "the log fails its checksum at positions {first} to {last}"
        ))));
    }
    Ok(Block {
        first,
        count: last - first + 1,
        evidence: row.get::<_, Option<String>>(2)?.map(Text::from),
        parts: row.get(5)?,
        body,
    })
}

fn segments(connection: &Connection, agent: i64, series: &Series) -> Attempt<Vec<SegmentKey>> {
    let mut statement = connection.prepare_cached(
        "SELECT layout, after, through FROM segments WHERE agent = ? AND task = ? AND asks = ? ORDER BY after",
    )?;
    let key = |row: &Row| {
        Ok(SegmentKey { layout: number(row, 0)?, after: number(row, 1)?, through: number(row, 2)? })
    };
    Ok(statement
        .query_map(params![agent, series.task.as_str(), series.asks], key)?
        .collect::<rusqlite::Result<_>>()?)
}

fn segment_row(agent: i64, series: &Series, key: SegmentKey) -> (i64, &str, bool, i64, i64, i64) {
    (agent, &series.task, series.asks, key.layout as i64, key.after as i64, key.through as i64)
}

fn apply(connection: &Connection, write: &Write) -> Attempt<Committed> {
    let (agent, mut now) = match head(connection, &write.agent)? {
        Some(found) => found,
        None => (
            connection.query_row(
                "INSERT INTO agents (name) VALUES (?) RETURNING id",
                [write.agent.as_str()],
                |row| row.get(0),
            )?,
            Head::default(),
        ),
    };
    if now.removals != write.seen.removals {
        return Ok(Committed::Stale);
    }
    let behind = || {
        Failure::Store(StoreError::Failed(
            "the memory was replaced by an older one while it was open".into(),
        ))
    };
    let shift = now.position.checked_sub(write.seen.position).ok_or_else(behind)?;
    match &write.change {
        Change::Append { version: Some(_), .. } if now.version != write.seen.version => {
            return Ok(Committed::Stale);
        }
        Change::Append { blocks, version } => {
            blocks.iter().try_for_each(|block| put(connection, agent, block, shift))?;
            now.position += blocks.iter().map(|block| block.count).sum::<u64>();
            now.version = version.map_or(now.version, |position| position + shift);
        }
        Change::Erase { blocks: rewritten, later } => {
            let mut more = Vec::new();
            for block in
                blocks(connection, agent, &Part::All, write.seen.position, now.position, u64::MAX)?
            {
                match later(&block).map_err(Failure::Store)? {
                    Later::Keep => {}
                    Later::Replace(block) => more.push(block),
                    Later::Conflict => return Ok(Committed::Stale),
                }
            }
            for block in rewritten.iter().chain(&more) {
                let sql = "DELETE FROM log WHERE agent = ? AND last = ?";
                connection.execute(sql, [agent, block.last() as i64])?;
                put(connection, agent, block, 0)?;
            }
            connection.execute("DELETE FROM segments WHERE agent = ?", [agent])?;
            now.removals += 1;
        }
        Change::Delete => {
            for sql in [
                "DELETE FROM log WHERE agent = ?",
                "DELETE FROM segments WHERE agent = ?",
                "UPDATE agents SET fork_of = gone.fork_of, forked_at = min(agents.forked_at, gone.forked_at)
                 FROM (SELECT fork_of, forked_at FROM agents WHERE id = ?1) gone WHERE agents.fork_of = ?1",
                "UPDATE agents SET fork_of = NULL, forked_at = NULL WHERE id = ?",
            ] {
                connection.execute(sql, [agent])?;
            }
            now = Head { removals: now.removals + 1, ..Head::default() };
        }
        Change::Fork(source) => {
            let source = head(connection, source)?.filter(|(_, head)| head.position > 0);
            let Some((source, copied)) = source.filter(|_| now.position == 0) else {
                return Ok(Committed::Stale);
            };
            while now.position < copied.position {
                let some =
                    blocks(connection, source, &Part::All, now.position, copied.position, 4096)?;
                now.position = some.last().map_or(copied.position, Block::last);
                some.iter().try_for_each(|block| put(connection, agent, block, 0))?;
            }
            now.version = copied.version;
            let sql = "UPDATE agents SET fork_of = ?, forked_at = ? WHERE id = ?";
            connection.execute(sql, [source, copied.position as i64, agent])?;
        }
        Change::Segments { series, segments } => {
            save_segments(connection, agent, series, segments)?
        }
    }
    let mut update = connection
        .prepare_cached("UPDATE agents SET position = ?, version = ?, removals = ? WHERE id = ?")?;
    update.execute([now.position as i64, now.version as i64, now.removals as i64, agent])?;
    Ok(Committed::Shifted(shift))
}

fn put(connection: &Connection, agent: i64, block: &Block, shift: u64) -> Attempt<()> {
    let (first, mut insert) = (
        block.first + shift,
        connection.prepare_cached("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?)")?,
    );
    let sum = checksum(&block.body, agent, first);
    insert.execute(params![
        agent,
        first as i64,
        (first + block.count - 1) as i64,
        block.evidence.as_deref(),
        block.parts,
        sum,
        block.body
    ])?;
    Ok(())
}

fn save_segments(
    connection: &Connection,
    agent: i64,
    series: &Series,
    wanted: &[(SegmentKey, Option<Vec<u8>>)],
) -> Attempt<()> {
    for key in segments(connection, agent, series)? {
        if !wanted.contains(&(key, None)) {
            let sql = "DELETE FROM segments WHERE agent = ? AND task = ? AND asks = ? AND layout = ? AND after = ? AND through = ?";
            connection.execute(sql, segment_row(agent, series, key))?;
        }
    }
    for (key, body) in wanted.iter().filter_map(|(key, body)| Some((*key, body.as_ref()?))) {
        let ((_, task, asks, layout, after, through), sum) =
            (segment_row(agent, series, key), checksum(body, agent, key.through));
        connection.execute(
            "INSERT INTO segments VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![agent, task, asks, layout, after, through, sum, body],
        )?;
    }
    Ok(())
}
