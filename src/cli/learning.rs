//! The commands of learning: `learn`, `lessons`, `goals` and `proposals`.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use massive_memory::input::{self, Options};
use massive_memory::lesson::{Goal, Lesson, Verdict};
use massive_memory::{Agent, EpisodeId, Proposal, ProposalId, RecordedLesson};
use serde_json::json;

use crate::commands::Session;
use crate::output::{Failure, Result};
use crate::replay::{difference, tallied};
use crate::report::{self, indented};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Learn from a task's episodes now, in place of what it had learned
    Learn {
        /// The task
        task: String,
        /// How. The default is the strategy that it last learned by, or else its own
        #[arg(long, value_name = "NAME")]
        strategy: Option<String>,
        /// Reply to the strategy's questions from this file, and not at the terminal. Each line has
        /// a question, and then yes or no
        #[arg(long, value_name = "FILE")]
        replies: Option<PathBuf>,
        /// Print the strategy's calls, the sizes of its sets and the goals that failed
        #[arg(long)]
        trace: bool,
        /// Only show what would be learned
        #[arg(long)]
        dry_run: bool,
        /// Only say which strategies fit this task, and why the others do not
        #[arg(long, conflicts_with_all = ["strategy", "dry_run", "replies"])]
        advise: bool,
    },
    /// List the learning episodes, each with its verdict
    Lessons {
        /// Only this task's
        task: Option<String>,
    },
    /// List the learning goals that are posted, suspended or without a plan
    Goals {
        /// Only this task's
        task: Option<String>,
    },
    /// List proposed changes to written rules with their evidence, or accept or reject one
    Proposals {
        /// Make this one's edits in the written theories
        #[arg(long, value_name = "PROPOSAL")]
        accept: Option<ProposalId>,
        /// Turn this one down
        #[arg(long, value_name = "PROPOSAL", conflicts_with = "accept")]
        reject: Option<ProposalId>,
    },
}

/// A line of `goals`.
#[derive(serde::Serialize)]
struct Open<'a> {
    task: &'a str,
    lesson: EpisodeId,
    #[serde(flatten)]
    goal: &'a Goal,
}

impl Session {
    pub async fn learn(&self, command: Command) -> Result {
        let (agent, output) = (&self.agent, &self.output);
        match command {
            Command::Learn { task, trace, advise: true, .. } => {
                let adviser = self.using(Some("advice".into()), trace)?;
                let advice = output.during("judging", adviser.rehearse(&task)).await?.reasons;
                output.one(json!({"task": task, "advice": advice}), |_| advice.join("\n"))
            }
            Command::Learn { task, strategy, replies, trace, dry_run, .. } => {
                let learner = self.with_expert(self.using(strategy, trace)?, replies.as_deref())?;
                let learned = if dry_run {
                    output.during("learning", learner.rehearse(&task)).await?
                } else {
                    output.during("learning", learner.learn(&task)).await?
                };
                output.one(&learned, |learned| match dry_run {
                    true => report::rehearsed(learned),
                    false => report::learned(learned),
                })
            }
            Command::Lessons { task } => {
                let all = output.during("reading", agent.lessons(task.as_deref())).await?;
                output.notes("note", all.is_empty().then_some("there has been no lesson yet"));
                output.each(&all, |own| lesson(own))
            }
            Command::Goals { task } => {
                let all = agent.goals(task.as_deref()).await?;
                output.notes("note", all.is_empty().then_some("no goal is open"));
                let goals = all.iter().flat_map(|RecordedLesson { episode, lesson, .. }| {
                    lesson.goals.iter().map(|goal| Open {
                        task: &lesson.task,
                        lesson: *episode,
                        goal,
                    })
                });
                output.each(goals, |Open { task, goal, .. }| {
                    format!("{task}  {}  {goal}", goal.priority)
                })
            }
            Command::Proposals { accept: Some(proposal), .. } => {
                let loaded = output.during("compiling", agent.accept(proposal)).await?;
                output.notes("warning", &loaded.warnings);
                output.notes("note", loaded.theories.iter().map(|theory| {
                    let name = shlex::try_quote(&theory.name).unwrap_or_default();
                    format!("your file is as it was; save `mma show {name}` over it, or loading it undoes this")
                }));
                output.one(&loaded, |loaded| {
                    format!("Accepted {proposal}. {}", report::loaded(loaded))
                })
            }
            Command::Proposals { reject: Some(proposal), .. } => {
                agent.reject(proposal).await?;
                output.one(json!({"rejected": proposal}), |_| format!("Rejected {proposal}."))
            }
            Command::Proposals { .. } => {
                let all = output.during("replaying", agent.proposals()).await?;
                output.notes("note", all.is_empty().then_some("no proposal is open"));
                output.each(&all, |own| proposal(own))
            }
        }
    }

    /// The agent, with the replies in a file, or else with whoever is at the terminal.
    fn with_expert(&self, agent: Agent, file: Option<&Path>) -> Result<Agent> {
        if let Some(file) = file {
            let (name, text) = input::read_text(file, &Options::default())?;
            let replies = replies(&text).map_err(|line| {
                Failure::Other(format!(
                    "{name}, line {line}: a line is a question, and after its `?` yes or no"
                ))
            })?;
            return Ok(agent.with_expert(move |asked, known| replies.get(asked).copied().or(known)));
        }
        if !std::io::stdin().is_terminal() {
            return Ok(agent);
        }
        let output = self.output.clone();
        Ok(agent.with_expert(move |question, known| {
            let mut lines = std::iter::from_fn(|| {
                output.prompt(&format!("{question} [y/n, or Enter to skip] "))
            });
            known.or_else(|| lines.find_map(|line| reply(&line))?)
        }))
    }
}

/// Yes, no or a blank, unless the text is none of those.
fn reply(text: &str) -> Option<Option<bool>> {
    match text.trim().to_lowercase().as_str() {
        "y" | "yes" => Some(Some(true)),
        "n" | "no" => Some(Some(false)),
        "" => Some(None),
        _ => None,
    }
}

/// The replies by their questions, or else the number of a line that is neither one nor a comment.
fn replies(text: &str) -> std::result::Result<HashMap<String, bool>, usize> {
    let mut all = HashMap::new();
    for (number, line) in
        (1_usize..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim))
    {
        if !line.is_empty() && !line.starts_with('%') {
            let (question, given) = line.split_at(line.rfind('?').ok_or(number)? + 1);
            all.extend(reply(given).ok_or(number)?.map(|yes| (question.into(), yes)));
        }
    }
    Ok(all)
}

fn lesson(RecordedLesson { episode, time, lesson, .. }: &RecordedLesson) -> String {
    let Lesson { task, strategy, occasion, verdict, .. } = lesson;
    let mut causes: Vec<&str> =
        lesson.failures.iter().map(|own| own.explanation.as_str()).collect();
    causes.sort_unstable();
    causes.dedup();
    let blamed = if causes.is_empty() { String::new() } else { format!(": {}", causes.join(", ")) };
    match verdict {
        Verdict::Erased => format!("{episode}  {time}  {verdict:9}  {task}"),
        _ => format!("{episode}  {time}  {verdict:9}  {task} by {strategy}, {occasion}{blamed}"),
    }
}

fn proposal(one: &Proposal) -> String {
    let Proposal { proposal, task, reasons, diff, replay, examples, .. } = one;
    let examples: String = examples.iter().map(|own| difference(own, false)).collect();
    format!(
        "{proposal} revises the rules of {task}.{}{}\n\n{examples}Replayed {}\n`mma proposals --accept {proposal}` takes it up, and `--reject` turns it down.",
        indented(reasons),
        indented(diff),
        tallied(replay)
    )
}
