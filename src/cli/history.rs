//! The commands on versions: `history`, `diff`, `revert` and `retract`.

use massive_memory::{
    Retracted, Retraction, Revert, Reverted, Revised, RevisedTheory, Support, VersionId,
};

use crate::commands::Session;
use crate::output::Result;
use crate::report::{counted, some_of};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List versions, newest first: what changed each theory, why, and what it rests on
    History {
        /// Only the changes to this theory, or this one version with the episodes that it rests on
        #[arg(value_name = "THEORY|VERSION")]
        subject: Option<String>,
        /// How many
        #[arg(short, default_value_t = 20, value_name = "N")]
        n: usize,
    },
    /// Show what a version changed, or how two differ
    #[command(
        override_usage = "mma diff [OPTIONS] [VERSION]\n       mma diff [OPTIONS] <FROM> <TO>"
    )]
    Diff {
        /// Versions, episodes, dates or times; `now` is the version in force, and the default
        #[arg(value_name = "MOMENT", num_args = 0..=2)]
        moments: Vec<String>,
    },
    /// Take back a version, or all changes to theories since a moment, as a new version
    Revert {
        /// The version to undo
        #[arg(required_unless_present = "to", conflicts_with = "to")]
        version: Option<VersionId>,
        /// Make theories as they were at a version, an episode, a date or a time
        #[arg(long, value_name = "MOMENT")]
        to: Option<String>,
        /// Only the theory of this name
        #[arg(long, value_name = "THEORY", conflicts_with = "version")]
        theory: Vec<String>,
    },
    /// Take back the cases of a bad `teach`, `run` or `feedback`, and learn again without them
    Retract {
        /// Their file, the version that came with them, or any one of their episodes. For an asked episode, it is its latest feedback and any that came with that
        #[arg(value_name = "FILE|VERSION|EPISODE")]
        import: String,
        /// Only list what depends on them
        #[arg(long)]
        dry_run: bool,
    },
}

impl Session {
    pub async fn look_back(&self, command: Command) -> Result {
        let (agent, output) = (&self.agent, &self.output);
        match command {
            Command::History { subject, n } => {
                if let Some(version) = subject.as_ref().and_then(|text| text.parse().ok()) {
                    return output
                        .one(output.during("reading", agent.revised(version)).await?, revised);
                }
                let read = agent.history(subject.as_deref(), n.saturating_add(1));
                let all = output.during("reading", read).await?;
                output.each(all.iter().take(n), |one| revised(one))?;
                output.notes(
                    "note",
                    (all.len() > n).then_some("there are earlier versions; -n shows more"),
                );
                Ok(())
            }
            Command::Diff { mut moments } => {
                let to = moments.pop().filter(|moment| moment != "now");
                let (from, to) = (moments.pop(), self.moment_if(to.as_deref()).await?);
                let diff = agent.diff(self.moment_if(from.as_deref()).await?, to).await?;
                output.one(&diff, |diff| match diff.from.filter(|_| diff.patches.is_empty()) {
                    Some(from) => {
                        format!("{from} and {} have the same theories and kinds.", diff.to)
                    }
                    None => diff
                        .patches
                        .iter()
                        .map(|patch| patch.diff.trim_end())
                        .collect::<Vec<_>>()
                        .join("\n"),
                })
            }
            Command::Revert { version, to, theory } => {
                let revert = match version {
                    Some(version) => Revert::Version(version),
                    None => Revert::To {
                        moment: self.moment(&to.unwrap_or_default()).await?,
                        theories: theory,
                    },
                };
                let done = output.during("reverting", agent.revert(revert)).await?;
                output.notes("warning", &done.warnings);
                output.one(&done, |done| reverted(done))
            }
            Command::Retract { import, dry_run } => {
                let which = match import.parse() {
                    Ok(version) => Retraction::Version(version),
                    Err(_) => self
                        .episode(&import)
                        .await
                        .map_or(Retraction::File(import), Retraction::Episode),
                };
                let work = agent.retract(which, dry_run);
                let done = output.during("searching", work).await?;
                output.notes("warning", &done.warnings);
                output.one(&done, |done| retracted(done, dry_run))
            }
        }
    }
}

fn revised(one: &Revised) -> String {
    let file = one.file.as_ref().map(|file| format!(" from {file}")).unwrap_or_default();
    let retracted = if one.retracted { ", since retracted" } else { "" };
    let head = format!("{:<8} {}  {}{file}{retracted}", one.version, one.time, one.reason);
    one.theories.iter().fold(head, |text, theory| format!("{text}\n{:9}{}", "", changed(theory)))
}

fn changed(theory: &RevisedTheory) -> String {
    let RevisedTheory { name, kept, .. } = theory;
    let model = if theory.model { "a model, and " } else { "" };
    let what = match (theory.before, theory.after) {
        _ if theory.erased => "since erased by forget".into(),
        (_, None) => "taken out".into(),
        (None, Some(after)) => format!("{model}{}", counted(after, "new clause")),
        (Some(before), Some(after)) => {
            format!(
                "{model}{} kept, {} added, {} removed",
                counted(*kept, "clause"),
                after - kept,
                before - kept
            )
        }
    };
    let support = |Support { task, asks, count, episodes, .. }: &Support| {
        let ids =
            (!episodes.is_empty()).then(|| format!(" ({})", some_of(episodes, episodes.len())));
        let noun = if *asks { "ask" } else { "precedent" };
        format!("{} of {task}{}", counted(*count as usize, noun), ids.unwrap_or_default())
    };
    let rests_on: Vec<String> = theory.rests_on.iter().map(support).collect();
    let joint = if rests_on.is_empty() { "" } else { "; rests on " };
    format!("{name}: {what}{joint}{}", rests_on.join(" and "))
}

fn reverted(done: &Reverted) -> String {
    let parts = [
        ("Restored", &done.restored),
        ("Unloaded", &done.unloaded),
        ("Restored how cases count in", &done.tasks),
    ];
    let lines = parts.into_iter().filter(|(_, names)| !names.is_empty());
    lines
        .map(|(verb, names)| format!("{verb} {}.", names.join(", ")))
        .collect::<Vec<_>>()
        .join("\n")
}

fn retracted(done: &Retracted, dry_run: bool) -> String {
    let verb = if dry_run { "Would retract" } else { "Retracted" };
    let version =
        done.version.map(|version| format!(", which came with {version}")).unwrap_or_default()
            + &done.file.as_ref().map(|file| format!(" from {file}")).unwrap_or_default();
    let mut text = format!("{verb} {} of {}{version}.", counted(done.retracted, "case"), done.task);
    if done.repeated > 0 {
        text += &format!("\n  {} more stay, since a later file had them too", done.repeated);
    }
    if !done.theories.is_empty() {
        let fate = if dry_run { "would be" } else { "was" };
        text +=
            &format!("\n  {} rested on them, and {fate} learned again", done.theories.join(", "));
    }
    let lists = [
        (&done.citing, "later answer", "relied on them"),
        (&done.learned_from, "later answer", "came from a rule or model that rested on them"),
        (&done.reviewed, "case", "had feedback, which still counts"),
    ];
    for (episodes, noun, how) in lists.into_iter().filter(|(episodes, ..)| !episodes.is_empty()) {
        text += &format!(
            "\n  {} {how}: {}",
            counted(episodes.len(), noun),
            some_of(episodes, episodes.len())
        );
    }
    text
}
