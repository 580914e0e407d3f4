//! `mma expire`.

use std::time::Duration;

use bytesize::ByteSize;
use massive_memory::{Expired, Retention, input};

use crate::commands::Session;
use crate::output::{Failure, Result};
use crate::report::counted;

#[derive(clap::Args)]
#[command(after_help = "With no limit given, it applies the retention of mma.toml.")]
pub struct Args {
    /// Drop what is older than this, such as 90d
    #[arg(long, value_name = "TIME", value_parser = input::duration)]
    age: Option<Duration>,
    /// Keep only the latest so many episodes
    #[arg(long, value_name = "N")]
    episodes: Option<u64>,
    /// Keep the agent's log within this, such as 500MB
    #[arg(long, value_parser = input::size)]
    size: Option<u64>,
    /// Drop precedents too, and the versions that are out of force
    #[arg(long)]
    precedents: bool,
    /// Only say what would be dropped
    #[arg(long)]
    dry_run: bool,
    /// Do so for every agent of the memory
    #[arg(long)]
    all_agents: bool,
}

impl Session {
    pub async fn expire(&self, args: Args) -> Result {
        let Args { age, episodes, size, precedents, dry_run, all_agents } = args;
        let given = Retention { age, episodes, size, precedents };
        let configured =
            Retention { precedents: precedents || self.retention.precedents, ..self.retention };
        let retention = [given, configured].into_iter().find(|own| !own.is_off());
        let retention = retention.ok_or(Failure::Usage(
            "say what to keep, with --age, --episodes or --size, or under [retention] in mma.toml",
        ))?;
        let mut agents = vec![self.agent.clone()];
        if all_agents {
            agents = self
                .agent
                .memory()
                .agents()
                .await?
                .iter()
                .map(|listed| self.agent.sibling(&listed.agent))
                .collect();
        }
        for agent in agents {
            let expired = self.output.during("expiring", agent.expire(retention, dry_run)).await?;
            self.output.notes("warning", &expired.warnings);
            self.output.one(
                expired,
                |Expired { agent, expired, precedents, before, after, .. }| {
                    format!(
                        "{}{} {} and {}, taking the log from {} to {}.",
                        if all_agents { format!("{agent}: ") } else { String::new() },
                        if dry_run { "Would drop" } else { "Dropped" },
                        counted(*expired, "episode"),
                        counted(*precedents, "precedent"),
                        ByteSize(*before),
                        ByteSize(*after)
                    )
                },
            )?;
        }
        Ok(())
    }
}
