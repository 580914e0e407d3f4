//! Connections to a memory's file. Any other file is refused before SQLite can change it.
//!
//! Only SQLite opens the file itself: closing any other handle on it would drop the locks that the
//! whole process holds.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, TransactionBehavior};

use super::failure::{Attempt, Failure};
use super::{layout, wal};
use crate::memory::StoreError;

/// How long a writer waits for its turn.
const PATIENCE: Duration = Duration::from_secs(600);

const SETTINGS: &str =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON;
    PRAGMA cell_size_check = ON; PRAGMA journal_size_limit = 16777216";

/// SQLite then reads what it can of a file that is cut short, or whose definitions are damaged.
const LENIENT: &str = "PRAGMA writable_schema = ON";

/// How the names of the files end that SQLite keeps beside a database.
const SUFFIXES: [&str; 3] = ["-wal", "-shm", "-journal"];

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// It creates the memory if need be.
    Write,
}

pub struct File {
    path: PathBuf,
    pub name: String,
    idle: Mutex<Vec<Link>>,
}

struct Link {
    connection: Connection,
    /// Which file the path led to.
    identity: Option<(u64, u64)>,
    access: Access,
}

impl File {
    pub fn new(path: &Path) -> File {
        // An absolute path is never taken for `:memory:` or a URI, and outlives a change of folder.
        let absolute = std::path::absolute(path).unwrap_or_else(|_| ".".into());
        File { path: absolute, name: path.display().to_string(), idle: Mutex::default() }
    }

    /// The same file, with no connection yet.
    pub fn afresh(&self) -> File {
        File { path: self.path.clone(), name: self.name.clone(), idle: Mutex::default() }
    }

    /// Does some work on a connection. Gives nothing if there is no memory yet.
    pub fn with<T>(
        &self,
        access: Access,
        work: impl FnOnce(&mut Connection) -> Attempt<T>,
    ) -> Attempt<Option<T>> {
        let (now, mut idle) = (self.identity(), self.idle());
        // What is written to a file that has been removed or replaced would be lost.
        idle.retain(|link| link.identity == now);
        let found = idle.pop();
        drop(idle);
        let Some(mut link) = found.map_or_else(|| self.connect(access), |link| Ok(Some(link)))?
        else {
            return Ok(None);
        };
        if (link.access, access) == (Access::Read, Access::Write) {
            log_ahead(&link.connection)?;
            link.access = access;
        }
        let value = work(&mut link.connection)?;
        self.idle().push(link);
        Ok(Some(value))
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Link>> {
        self.idle.lock().expect("nothing panics under this lock")
    }

    fn identity(&self) -> Option<(u64, u64)> {
        self.path.metadata().ok().map(|file| identity(&file))
    }

    pub fn exists(&self) -> bool {
        self.path.metadata().is_ok_and(|file| file.len() > 0)
    }

    /// Whether the two paths lead to one file.
    fn is(&self, other: &File) -> bool {
        self.exists() && self.identity() == other.identity()
    }

    /// One of the files that SQLite keeps beside it, such as `-wal`.
    fn beside(&self, suffix: &str) -> PathBuf {
        let mut path = self.path.canonicalize().unwrap_or(self.path.clone()).into_os_string();
        path.push(suffix);
        path.into()
    }

    /// A file beside it that shows it to be in use, or not to have been closed.
    pub fn remnant(&self) -> Option<PathBuf> {
        let mut all = SUFFIXES.into_iter().map(|suffix| self.beside(suffix));
        all.find(|path| path.exists())
    }

    /// Whether a path is its own, or one that SQLite would use beside it.
    pub fn owns(&self, other: &File) -> bool {
        let place = |path: &Path| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        let is_its = |suffix: &&str| place(&self.beside(suffix)) == place(&other.path);
        self.is(other) || SUFFIXES.iter().any(is_its)
    }

    fn connect(&self, access: Access) -> Attempt<Option<Link>> {
        let Some(mut connection) = self.open(access)? else { return Ok(None) };
        let identity = self.identity();
        if layout::is_blank(&connection)? {
            if access == Access::Read {
                return Ok(None);
            }
            create(&mut connection)?;
        }
        layout::recognise(&connection, &self.name)?;
        layout::check(&connection)?;
        wal::check(&connection, &self.beside("-wal"))?;
        connection.execute_batch(SETTINGS)?;
        keep_wal(&connection, false)?;
        Ok(Some(Link { connection, identity, access: Access::Read }))
    }

    /// Whether the file could be written, but for its header.
    pub fn is_barred(&self) -> Attempt<bool> {
        let Some(connection) = self.open(Access::Read)? else { return Ok(false) };
        let is_protected = connection.is_readonly(MAIN_DB)?;
        Ok(!layout::is_blank(&connection)? && connection.is_readonly(MAIN_DB)? && !is_protected)
    }

    /// A connection to a memory that is too damaged for any other.
    pub fn salvage(&self) -> Attempt<Connection> {
        let gone = || Failure::other(format!("{} has been removed", self.name));
        let connection = self.open(Access::Read)?.ok_or_else(gone)?;
        connection.execute_batch(LENIENT)?;
        layout::recognise(&connection, &self.name)?;
        connection.execute_batch(SETTINGS)?;
        Ok(connection)
    }

    fn open(&self, access: Access) -> Attempt<Option<Connection>> {
        match self.path.metadata() {
            Ok(file) if !file.is_file() => {
                return Err(StoreError::Foreign(self.name.clone()).into());
            }
            Ok(file) if file.len() > 0 => self.peek()?,
            Err(_) if access == Access::Read => return Ok(None),
            _ => {}
        }
        let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        flags.set(OpenFlags::SQLITE_OPEN_CREATE, access == Access::Write);
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(PATIENCE)?;
        // A connection that is then refused must not fold the write-ahead log into the file.
        keep_wal(&connection, self.beside("-wal").metadata().is_ok_and(|wal| wal.len() > 0))?;
        Ok(Some(connection))
    }

    /// Recognises the file by its header alone, with no lock, no recovery and no file beside it.
    fn peek(&self) -> Attempt<()> {
        let bytes = self.path.as_os_str().as_encoded_bytes();
        let path: String = bytes.iter().map(|byte| format!("%{byte:02x}")).collect();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(format!("file:{path}?immutable=1"), flags)?;
        connection.execute_batch(LENIENT)?;
        match layout::recognise(&connection, &self.name) {
            // The power failed while the memory was being made, which its journal will undo.
            Err(failure)
                if failure.code() == Some(ErrorCode::NotADatabase)
                    && self.beside("-journal").exists() =>
            {
                Ok(())
            }
            other => other,
        }
    }
}

#[cfg(unix)]
fn identity(file: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

#[cfg(not(unix))]
fn identity(file: &Metadata) -> (u64, u64) {
    let born = file.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    born.map_or((0, 0), |born| (born.as_secs(), born.subsec_nanos().into()))
}

/// Sets whether closing a connection leaves the write-ahead log as it is.
pub fn keep_wal(connection: &Connection, keep: bool) -> Attempt<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keep)?;
    Ok(())
}

/// It has no write-ahead log yet, so the file itself bears the marks of a memory from the first.
fn create(connection: &mut Connection) -> Attempt<()> {
    connection.execute_batch(layout::PAGE_SIZE)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if layout::is_blank(&transaction)? {
        layout::create(&transaction)?;
    }
    Ok(transaction.commit()?)
}

/// Gives a write-ahead log to a memory that has none, such as a new one or a backup.
fn log_ahead(connection: &Connection) -> Attempt<()> {
    // SQLite does not wait for other processes here, as it does everywhere else.
    let start = Instant::now();
    // The change is only committed once its result has been read to the end.
    while let Err(error) = connection.pragma(None, "journal_mode", "WAL", |_| Ok(())) {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || start.elapsed() > PATIENCE
        {
            return Err(error.into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}
