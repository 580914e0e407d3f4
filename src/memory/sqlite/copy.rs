//! Backups, and restoring one.
//!
//! A backup is a memory that holds the logs and nothing that derives from them. It is copied block by
//! block, so it has no damaged index and no byte of anything erased. It is restored page by page, in
//! one transaction, so that works however damaged the pages that it replaces are.

use std::hash::{BuildHasher, RandomState};

use rusqlite::Connection;
use rusqlite::backup::{Backup, StepResult};

use super::agents::{Agent, names};
use super::failure::{Attempt, Failure, survived};
use super::file::{Access, File, keep_wal};
use super::{layout, log, wal};
use crate::memory::Existing;

/// Makes a blank database a copy of a memory as it is at one moment. Each agent gets the count of
/// removals that `removals` makes of its own.
pub fn fill(from: &mut Connection, to: &mut Connection, removals: fn(u64) -> u64) -> Attempt<()> {
    // Nobody sees the copy until it is whole.
    to.execute_batch(layout::PAGE_SIZE)?;
    to.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
    let (from, to) = (from.transaction()?, to.transaction()?);
    layout::create(&to)?;
    for source in Agent::all(&from)?.into_iter().filter(|agent| agent.head.position > 0) {
        let mut agent = Agent::new(&source.name, removals(source.head.removals));
        log::copy(&from, &source, &to, &mut agent)?;
        Agent { fork_of: source.fork_of, ..agent }.save(&to)?;
    }
    Ok(to.commit()?)
}

/// Fails unless a backup of the memory can go to `to`, which must not spoil a memory that is in use.
pub fn admit(file: &File, to: &File) -> Attempt<()> {
    match to.remnant() {
        _ if file.owns(to) => Err(Failure::other(format!("{} is the memory itself", to.name))),
        Some(left) => Err(Failure::other(format!(
            "{} is beside {}, which is in use or was not closed; choose another name",
            left.display(),
            to.name
        ))),
        None => Ok(()),
    }
}

/// A count of removals that no process has seen, so that each starts again from the log.
fn unseen(_: u64) -> u64 {
    RandomState::new().hash_one(0) >> 2
}

/// Says whether the backup has taken the memory's place.
pub fn restore(file: &File, backup: &File, existing: Existing) -> Attempt<bool> {
    if file.owns(backup) {
        return Err(Failure::other(format!("{} is the memory itself", backup.name)));
    }
    if let Some(left) = file.remnant().filter(|_| !file.exists()) {
        return Err(Failure::other(format!(
            "{} is left from an earlier memory; move it to where that went, or remove it",
            left.display()
        )));
    }
    // SQLite removes a database with no name when it is closed, or when the process dies.
    let mut staged = Connection::open("")?;
    backup
        .with(Access::Read, |from| fill(from, &mut staged, unseen))?
        .ok_or_else(|| Failure::other(format!("{} has been removed", backup.name)))?;

    let mut target = match survived(file.afresh().with(Access::Write, |_| Ok(())))? {
        Err(_) if existing == Existing::Keep => return Ok(false),
        _ => file.salvage()?,
    };
    // An agent that the backup lacks is deleted, which a process that has it open can notice.
    for name in names(&target).unwrap_or_default() {
        if Agent::find(&staged, &name)?.is_none() {
            Agent::new(&name, unseen(0)).save(&staged)?;
        }
    }
    let copy = Backup::new(&staged, &mut target)?;
    // The first step takes the lock, so nothing is written between this look and the last step.
    let is_locked = copy.step(0)? == StepResult::More;
    if existing == Existing::Keep
        && !survived(names(&file.salvage()?))?.is_ok_and(|all| all.is_empty())
    {
        return Ok(false);
    }
    if !is_locked || copy.step(-1)? != StepResult::Done {
        return Err(Failure::other(format!("{} is locked by another program", file.name)));
    }
    drop(copy);
    // The backup is in place, whether or not the old pages can be cleared away yet.
    drop(wal::empty(&target).and_then(|()| keep_wal(&target, false)));
    Ok(true)
}
