//! Backing up a whole memory to one file, and restoring it.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use tempfile::NamedTempFile;

use super::error::counted;
use super::verify::{Verified, verify};
use super::{Error, Memory, Result};
use crate::memory::{Existing, Listed, Sqlite, Store, StoreError};

/// A refusal to restore compares this many agents.
const COMPARED: usize = 10;

/// What a backup holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Copied {
    /// Its agents.
    pub agents: usize,
    /// The length of their logs together.
    pub entries: u64,
}

impl Memory {
    /// Copies every agent, as it is at one moment, to a file that only its owner can read. Others may
    /// write meanwhile. The file is a memory, and only gets its name once it is verified and on disk.
    ///
    /// # Errors
    /// A log is damaged, the file cannot be written, or it exists and is to be kept or is not a memory.
    pub async fn backup(&self, path: impl AsRef<Path>, existing: Existing) -> Result<Copied> {
        let path = path.as_ref().to_owned();
        let name = path.display().to_string();
        let unwritable =
            |why: String| StoreError::Failed(format!("{name} cannot be written: {why}"));
        let taken = || Error::Input(format!("{name} exists; pass --overwrite to replace it"));
        self.listed().await?;
        match (path.symlink_metadata(), existing) {
            (Err(_), _) => {}
            (Ok(_), Existing::Keep) => return Err(taken()),
            (Ok(_), Existing::Overwrite) => match Sqlite::new(&path).agents().await {
                Ok(_) | Err(StoreError::Damaged(_)) => {}
                Err(refusal) => return Err(refusal.into()),
            },
        }
        self.store.admit_backup(&path).await?;
        let draft = draft(&path).map_err(|error| unwritable(error.kind().to_string()))?;
        self.store.backup(draft.path()).await.map_err(|error| match error {
            StoreError::Failed(why) => unwritable(why),
            other => other,
        })?;
        let copied = examined(draft.path()).await?;
        let placed = tokio::task::spawn_blocking(move || place(draft, &path, existing)).await;
        match placed.unwrap_or_else(|error| Err(error.into())) {
            Ok(()) => Ok(copied),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(taken()),
            Err(error) => Err(unwritable(error.to_string()).into()),
        }
    }

    /// Verifies a backup, and makes this memory what that holds, wholly or not at all. Processes that
    /// have the memory open go on from there. It works on a memory that is damaged or does not exist.
    ///
    /// # Errors
    /// The backup is damaged or is not a memory, or this memory has agents and is to be kept.
    pub async fn restore(&self, backup: impl AsRef<Path>, existing: Existing) -> Result<Copied> {
        let (backup, name) = (backup.as_ref(), backup.as_ref().display());
        let copied = examined(backup).await.map_err(|error| match error {
            Error::NoMemory(_) => Error::Input(format!("there is no backup at {name}")),
            Error::Store(StoreError::Damaged(what)) => {
                Error::Input(format!("{name} is damaged, so nothing was restored: {what}"))
            }
            other => other,
        })?;
        if !self.store.restore(backup, existing).await? {
            let then = Sqlite::new(backup).agents().await?.unwrap_or_default();
            return Err(Error::Input(format!(
                "{} exists, and was left as it is. Restoring would lose all that was stored since the backup, \
                 and bring back all that was forgotten since.{}\nPass --overwrite to do so, or restore to another --memory",
                self.store.name(),
                compared(&self.listed().await.unwrap_or_default(), &then)
            )));
        }
        // Segments only save time, and the backup is in place whatever happens to them.
        if let Err(error) = self.save_segments().await {
            tracing::warn!(%error, "segments were not saved");
        }
        Ok(copied)
    }
}

/// What a backup holds, unless that is damaged. Its segments are not restored, so they may be.
async fn examined(backup: &Path) -> Result<Copied> {
    let mut verified = verify(Arc::new(Sqlite::new(backup))).await?;
    verified.damage.retain(|damage| !damage.derived);
    let Verified { agents, entries, .. } = verified.sound()?;
    Ok(Copied { agents, entries })
}

/// A line for each agent, with the length of its log now and in a backup.
fn compared(now: &[Listed], then: &[Listed]) -> String {
    let line = |agent: &Listed| {
        let kept = then.iter().find(|other| other.name == agent.name);
        format!(
            "\n  agent `{}` has {}, and {} in the backup",
            agent.name,
            counted(agent.head.position as usize, "record"),
            kept.map_or(0, |kept| kept.head.position)
        )
    };
    now.iter().take(COMPARED).map(line).collect()
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// An empty file beside a path, whose name says what it is if a crash leaves it. Dropping it removes it.
fn draft(path: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix("mma-backup-").suffix(".partial").tempfile_in(folder(path))
}

fn place(draft: NamedTempFile, path: &Path, existing: Existing) -> io::Result<()> {
    draft.as_file().sync_all()?;
    match existing {
        Existing::Keep => draft.persist_noclobber(path),
        Existing::Overwrite => draft.persist(path),
    }?;
    // A name is only durable once its folder is synced, which not every system allows.
    if cfg!(unix) { std::fs::File::open(folder(path))?.sync_all() } else { Ok(()) }
}
