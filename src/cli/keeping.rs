//! The commands that look after a whole memory.

use clap::Subcommand;

use crate::commands::Session;
use crate::output::Result;
use crate::report::counted;

#[derive(Subcommand)]
pub enum Command {
    /// List the memory's agents
    Agents,
}

impl Session {
    pub async fn keep(&self, command: Command) -> Result {
        match command {
            Command::Agents => {
                let agents = self.agent.memory().agents().await?;
                let width =
                    agents.iter().map(|listed| listed.agent.chars().count()).max().unwrap_or(0);
                self.output.each(&agents, |listed| {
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
        }
    }
}
