//! The `forget` command.

use massive_memory::{EpisodeId, Erasure, Forget, Forgotten, Selection, Term, Text};

use crate::commands::Session;
use crate::output::Result;
use crate::report::{counted, some_of};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("selection").required(true))]
pub struct Args {
    /// These episodes, by id or as `last`
    #[arg(value_name = "EPISODE", group = "selection")]
    episodes: Vec<String>,
    /// Those with this value in this field; repeat it for those with all of several
    #[arg(long = "where", value_name = "FIELD=VALUE", value_parser = pair, group = "selection")]
    fields: Vec<(Text, Term)>,
    /// Those with this text within any value, in any case
    #[arg(long, group = "selection", allow_hyphen_values = true)]
    text: Option<String>,
    /// The whole agent, with its theories
    #[arg(long, group = "selection", conflicts_with = "all_agents")]
    everything: bool,
    /// Only say what would be erased
    #[arg(long)]
    dry_run: bool,
    /// Search every agent of the memory
    #[arg(long)]
    all_agents: bool,
    /// Erase what was learned from episodes that have expired, even if nothing that is left matches
    #[arg(long, conflicts_with_all = ["episodes", "everything"])]
    expired: bool,
}

/// The value stays text, so that `007` is not `7` where a field holds codes.
fn pair(text: &str) -> std::result::Result<(Text, Term), &'static str> {
    let (field, value) = text.split_once('=').ok_or("write it as FIELD=VALUE")?;
    Ok((field.trim().into(), value.trim().into()))
}

impl Session {
    pub async fn forget(&self, args: Args) -> Result {
        let Args { episodes, fields, text, everything, dry_run, all_agents, expired } = args;
        let mut ids: Vec<EpisodeId> = Vec::new();
        for episode in &episodes {
            ids.push(self.episode(episode).await?);
        }
        let selection = match text {
            Some(text) => Selection::Text(text),
            None if everything => Selection::Everything,
            None if fields.is_empty() => Selection::Episodes(ids),
            None => Selection::Fields(fields),
        };
        let work = self.agent.forget(selection, Forget { dry_run, all_agents, expired });
        let forgotten = self.output.during("searching", work).await?;
        self.output.notes("warning", &forgotten.warnings);
        if !forgotten.clauses.is_empty() {
            let lines = forgotten
                .clauses
                .iter()
                .take(20)
                .fold(String::new(), |all, line| all + "\n  " + line);
            let advice = "written theories have it too, and are left as they are; edit and load them, then forget it with --text";
            self.output.notes("warning", [format!("{advice}{lines}")]);
        }
        let is_done = !dry_run && !forgotten.agents.is_empty();
        self.output.notes(
            "note",
            is_done.then_some(
                "backups, exports and answered tables that were made earlier are untouched",
            ),
        );
        self.output.one(&forgotten, |forgotten| worded(forgotten, self.agent.name(), dry_run))
    }
}

fn worded(forgotten: &Forgotten, own: &str, dry_run: bool) -> String {
    let verb = if dry_run { "Would forget" } else { "Forgot" };
    let told = |lost: &Erasure| {
        let whose = match (lost.deleted, lost.fork) {
            (true, _) => format!(" and the whole agent {}", lost.agent),
            (_, true) => format!(" in the fork {}", lost.agent),
            _ if lost.agent != own => format!(" of the agent {}", lost.agent),
            _ => String::new(),
        };
        let mut text = format!("{verb} {}{whose}.", counted(lost.episodes.len(), "episode"));
        if dry_run && !lost.episodes.is_empty() {
            text += &format!("\n  {}", some_of(&lost.episodes, lost.episodes.len()));
        }
        let also = [
            (lost.feedback, "feedback record", "on them"),
            (lost.answers, "answer", "of other episodes, for repeating what is forgotten"),
            (lost.theories, "version", "of theories, with their rules and models"),
            (lost.names, "version", "lost the name of a file, a field or an answer"),
        ];
        for (count, noun, which) in also.into_iter().filter(|(count, ..)| *count > 0) {
            text += &format!("\n  and {} {which}", counted(count, noun));
        }
        text
    };
    let lines: Vec<String> = forgotten.agents.iter().map(told).collect();
    if lines.is_empty() { format!("{verb} 0 episodes.") } else { lines.join("\n") }
}
