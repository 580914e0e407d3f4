//! The commands that copy an agent: `export`, `import` and `fork`.

use std::io::Write;
use std::path::PathBuf;

use clap::Subcommand;
use clap::builder::NonEmptyStringValueParser;
use massive_memory::input::{self, Options};
use serde_json::json;

use crate::commands::Session;
use crate::output::Result;
use crate::report::counted;

#[derive(Subcommand)]
pub enum Command {
    /// Copy the agent, with its whole history, to experiment on
    Fork {
        /// The new agent's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
    },
    /// Print the whole agent as JSON Lines
    Export,
    /// Make a new agent from what `export` printed. --agent names it
    Import {
        /// The export; `-` is standard input
        file: PathBuf,
        /// Its encoding, if it is not UTF-8 and has no byte order mark
        #[arg(long)]
        encoding: Option<String>,
    },
}

impl Session {
    pub async fn transfer(&self, command: Command) -> Result {
        let (agent, output) = (&self.agent, &self.output);
        match command {
            Command::Fork { name } => {
                output.during("copying", agent.fork(&name)).await?;
                output.one(json!({"agent": name, "fork_of": agent.name()}), |_| {
                    let quoted = shlex::try_quote(&name).unwrap_or_default();
                    format!("Forked {} as {name}. Use it with --agent {quoted}.", agent.name())
                })
            }
            Command::Export => {
                let write = async {
                    let mut export = agent.export().await?;
                    while let Some(lines) = export.next().await? {
                        std::io::stdout().write_all(&lines)?;
                    }
                    Ok(std::io::stdout().flush()?)
                };
                output.during("exporting", write).await
            }
            Command::Import { file, encoding } => {
                let options = Options { encoding, ..Options::default() };
                let (name, text) =
                    self.blocking("reading", move || input::read_text(file, &options)).await?;
                let imported = output.during("importing", agent.import(&name, text)).await?;
                self.announce(&imported.created, &[]);
                output.one(&imported, |imported| {
                    format!(
                        "Imported {}, {} and {}.",
                        counted(imported.episodes, "episode"),
                        counted(imported.feedback, "feedback record"),
                        counted(imported.versions, "version")
                    )
                })
            }
        }
    }
}
