//! `mma review`: the queue as a list, or one item at a time.

use massive_memory::{Error, Queue, Waiting};
use serde_json::json;

use crate::commands::Session;
use crate::output::Result;
use crate::report::{counted, plain};

const KEYS: &str = "type the right answer, or Enter to accept the one in brackets; /skip, /dismiss, /why and /quit do as they say";

#[derive(clap::Args)]
pub struct Args {
    /// Only this task
    task: Option<String>,
    /// Only list the queue, as --json does
    #[arg(long)]
    list: bool,
    /// Stop after this many
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
    /// Take these episodes out of the queue with no answer
    #[arg(long, num_args = 1.., value_name = "EPISODE", conflicts_with_all = ["task", "list", "limit"])]
    dismiss: Vec<String>,
}

/// What became of an item.
#[derive(PartialEq)]
enum Handled {
    Answered,
    Dismissed,
    Skipped,
    Left,
}

impl Session {
    pub async fn review(&self, Args { task, list, limit, dismiss }: Args) -> Result {
        let (agent, output) = (&self.agent, &self.output);
        if !dismiss.is_empty() {
            let mut episodes = Vec::new();
            for id in dismiss {
                episodes.push(self.episode(&id).await?);
            }
            agent.dismiss(&episodes).await?;
            return output.one(json!({"dismissed": episodes}), |_| {
                format!("Dismissed {}.", counted(episodes.len(), "episode"))
            });
        }
        let queue = output.during("ranking", agent.queue(task.as_deref(), limit)).await?;
        if list || output.json || queue.items.is_empty() {
            output.each(&queue.items, |item| worded(item) + "\n")?;
            return output.one(&queue, |queue| waiting(queue));
        }
        output.notes("note", [KEYS]);
        let mut handled = Vec::new();
        for (number, item) in (1..).zip(&queue.items) {
            output
                .one((), |()| format!("\n{number} of {}: {}", queue.items.len(), worded(item)))?;
            if *handled.push_mut(self.handle(item).await?) == Handled::Left {
                break;
            }
        }
        let [answered, dismissed] = [Handled::Answered, Handled::Dismissed]
            .map(|way| handled.iter().filter(|own| **own == way).count());
        let left = agent.queue(task.as_deref(), 0).await?;
        output.one((), |()| {
            format!("\nAnswered {answered}, and dismissed {dismissed}. {}", waiting(&left))
        })
    }

    /// Each answer is on disk before the next is asked for.
    async fn handle(&self, item: &Waiting) -> Result<Handled> {
        let offered =
            item.answer.as_ref().map(|answer| format!(" [{}]", plain(answer))).unwrap_or_default();
        loop {
            let line = self.output.prompt(&format!("{}{offered}> ", item.task));
            let answer = match line.as_deref().map(str::trim) {
                None | Some("/quit") => return Ok(Handled::Left),
                Some("") if let Some(answer) = &item.answer => answer.clone(),
                Some("" | "/skip") => return Ok(Handled::Skipped),
                Some("/dismiss") => {
                    return Ok(self
                        .agent
                        .dismiss(&[item.episode])
                        .await
                        .map(|()| Handled::Dismissed)?);
                }
                Some("/why") => {
                    self.output.one(self.agent.why(item.episode).await?, ToString::to_string)?;
                    continue;
                }
                Some(other) if other.starts_with('/') => {
                    self.output.notes(
                        "note",
                        [format!("{KEYS}; an answer that starts with / goes in double quotes")],
                    );
                    continue;
                }
                Some(text) => self.value(text),
            };
            match self
                .output
                .during("learning", self.agent.feedback_all(&[item.feedback(answer)]))
                .await
            {
                Ok(warnings) => {
                    self.output.notes("warning", warnings);
                    return Ok(Handled::Answered);
                }
                // Lines from a script are each for one item, so after a slip the rest would be for the wrong ones.
                Err(Error::Input(why)) if std::io::IsTerminal::is_terminal(&std::io::stdin()) => {
                    self.output.notes("error", [why])
                }
                Err(other) => return Err(other.into()),
            }
        }
    }
}

fn worded(item: &Waiting) -> String {
    let Waiting { episode, task, problem, answer, confidence, times, similar, .. } = item;
    let sure = confidence
        .map(|share| format!(", {:.0}% sure", (share * 100.0).min(99.0)))
        .unwrap_or_default();
    let mut text = match (answer, item.audit) {
        (Some(answer), true) => format!("{task} {episode}, an audit of {}{sure}", plain(answer)),
        (Some(answer), false) => {
            format!("{task} {episode}, unanswered (perhaps {}{sure})", plain(answer))
        }
        (None, _) => format!("{task} {episode}, unanswered"),
    };
    text.extend((*times > 1).then(|| format!(", asked {times} times")));
    text.extend((*similar > 0).then(|| format!(", with {similar} more like it")));
    let fields = problem
        .as_record()
        .into_iter()
        .flat_map(|record| record.fields())
        .filter(|(_, value)| !value.is_null());
    text.extend(fields.map(|(name, value)| {
        format!("\n  {}: {:.2000}", name.escape_debug(), plain(value).replace('\n', "\n    "))
    }));
    text
}

fn waiting(queue: &Queue) -> String {
    match (queue.unanswered, queue.audits) {
        (0, 0) => "Nothing waits for review.".into(),
        (unanswered, audits) => format!(
            "The queue has {} and {}.",
            counted(unanswered, "unanswered problem"),
            counted(audits, "audit")
        ),
    }
}
