//! The commands that look after a whole memory.

use std::path::PathBuf;

use clap::Subcommand;
use massive_memory::{Copied, Existing};

use crate::commands::Session;
use crate::output::{Failure, Result};
use crate::report::counted;

#[derive(Subcommand)]
pub enum Command {
    /// List the memory's agents
    Agents,
    /// Check the whole memory, and name any damage
    Verify,
    /// Copy the whole memory to a file, while others go on writing
    Backup {
        /// The file to make
        file: PathBuf,
        /// Replace the file, if it is an earlier backup
        #[arg(long)]
        overwrite: bool,
    },
    /// Verify a backup, and make the memory what it holds
    Restore {
        /// The backup
        file: PathBuf,
        /// Replace the memory if it exists, losing all that was stored since the backup
        #[arg(long)]
        overwrite: bool,
    },
    /// Make the indexes and saved segments again from the log
    Rebuild,
}

impl Session {
    pub async fn keep(&self, command: Command) -> Result {
        let (memory, output) = (self.agent.memory(), &self.output);
        match command {
            Command::Agents => {
                let agents = memory.agents().await?;
                let width =
                    agents.iter().map(|listed| listed.agent.chars().count()).max().unwrap_or(0);
                output.each(&agents, |listed| {
                    let source =
                        listed.fork_of.as_ref().map(|source| format!(", forked from {source}"));
                    format!(
                        "{:width$}  {}, at {}, last written {}{}",
                        listed.agent,
                        counted(listed.entries as usize, "record"),
                        listed.version,
                        listed.time,
                        source.unwrap_or_default()
                    )
                })
            }
            Command::Verify => self.verify().await,
            Command::Backup { file, overwrite } => {
                let copied =
                    output.during("copying", memory.backup(&file, existing(overwrite))).await?;
                output.one(copied, |copied| {
                    format!("Backed up {} to {}.", contents(copied), file.display())
                })
            }
            Command::Restore { file, overwrite } => {
                let copied =
                    output.during("restoring", memory.restore(&file, existing(overwrite))).await?;
                output.notes("note", ["anything that was forgotten since the backup is back"]);
                output.one(copied, |copied| {
                    format!("Restored {} from {}.", contents(copied), file.display())
                })
            }
            Command::Rebuild => {
                output.one(output.during("indexing", memory.rebuild()).await?, |rebuilt| {
                    format!(
                        "Rebuilt the indexes of {}, and saved {}.",
                        counted(rebuilt.agents, "agent"),
                        counted(rebuilt.segments, "segment")
                    )
                })
            }
        }
    }

    async fn verify(&self) -> Result {
        let verified = self.output.during("verifying", self.agent.memory().verify()).await?;
        let is_derived = verified.damage.iter().all(|damage| damage.derived);
        let printed = if self.output.json || verified.damage.is_empty() {
            self.output.one(&verified, |verified| {
                format!(
                    "The memory is sound: {}, {} and {}.",
                    counted(verified.agents, "agent"),
                    counted(verified.entries as usize, "record"),
                    counted(verified.segments, "saved segment")
                )
            })
        } else {
            Ok(())
        };
        let remedy = if is_derived {
            "The log is whole, so `mma rebuild` repairs this."
        } else {
            "`mma rebuild` repairs an index. If it refuses, `mma restore` brings back a backup."
        };
        // Damage decides the status even if nobody reads the output.
        verified.sound().map_err(|error| Failure::Other(format!("{error}\n{remedy}"))).and(printed)
    }
}

fn existing(overwrite: bool) -> Existing {
    if overwrite { Existing::Overwrite } else { Existing::Keep }
}

fn contents(copied: &Copied) -> String {
    let records = counted(copied.entries as usize, "record");
    format!("{} with {records}", counted(copied.agents, "agent"))
}
