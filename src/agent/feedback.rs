//! Confirming and correcting episodes.

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::Serialize;

use super::compute::compute;
use super::keeper::{Needs, View};
use super::lesson::Cause;
use super::log::Logged;
use super::problems::to_term;
use super::versions::Draft;
use super::{Agent, Error, Limits, Result};
use crate::memory::{Entry, Episode, EpisodeId, Witness};
use crate::recall::{Index, Misfit};
use crate::reflect::Knowledge;
use crate::term::{Term, Text};
use crate::theory::nearest;

/// So many of a task's new answers in one call are checked for slips.
const NEW_ANSWERS: usize = 100;

/// The right answer to an episode.
#[derive(Clone, Debug)]
pub struct Feedback {
    /// The episode.
    pub episode: EpisodeId,
    /// Its right answer.
    pub answer: Term,
    /// The episode was checked whatever its answer, so it may measure an error rate.
    pub audited: bool,
    /// Where this was read, such as a file and a line, for messages.
    pub place: Option<String>,
}

impl Feedback {
    /// Feedback that is no audit.
    pub fn new(episode: EpisodeId, answer: impl Into<Term>) -> Feedback {
        Feedback { episode, answer: answer.into(), audited: false, place: None }
    }

    fn placed(&self, message: impl std::fmt::Display) -> String {
        self.place.as_ref().map_or_else(|| message.to_string(), |at| format!("{at}: {message}"))
    }

    fn blame(&self, error: Error) -> Error {
        if self.place.is_some() { Error::Input(self.placed(error)) } else { error }
    }
}

/// An episode as the log has it. A subtask stands as an ask of its own, beside the others.
pub(super) struct Recorded {
    pub episode: Episode,
    pub time: i64,
    /// The id and the problem of the entry that holds it, which differ from a subtask's own.
    pub whole: (EpisodeId, Term),
}

impl Recorded {
    /// The episode with this id, if the entry at its position is or holds it.
    pub fn within(id: EpisodeId, (own, entry, time): &Logged) -> Option<Recorded> {
        let Entry::Episode(whole) = entry else { return None };
        let mut episode = whole.clone();
        if id != *own {
            let subtask = whole.subtasks().get(id.place_in(*own)?)?.clone();
            (episode.task, episode.problem, episode.truth) = (subtask.task, subtask.problem, None);
            episode.asked.as_mut()?.outcome = subtask.outcome;
        }
        Some(Recorded { episode, time: *time, whole: (*own, whole.problem.clone()) })
    }
}

impl Agent {
    /// Confirms or corrects an episode's answer. The episode becomes a precedent, and its very
    /// problem gets this answer from the next call on. Returns warnings, such as of a likely slip.
    ///
    /// # Errors
    /// This agent has no such episode, or the answer is not of the task's kind.
    pub async fn feedback(
        &self,
        episode: EpisodeId,
        answer: impl Serialize,
    ) -> Result<Vec<String>> {
        self.feedback_all(&[Feedback::new(episode, to_term(&answer)?)]).await
    }

    /// Gives [feedback](Agent::feedback) on any episodes in one commit, all or none. Where two
    /// disagree, the later holds.
    ///
    /// # Errors
    /// As for [`Agent::feedback`].
    #[tracing::instrument(name = "feedback", skip_all, fields(episodes = feedback.len()))]
    pub async fn feedback_all(&self, feedback: &[Feedback]) -> Result<Vec<String>> {
        let _call = self.admit().await?;
        let ids: Vec<EpisodeId> = feedback.iter().map(|one| one.episode).collect();
        loop {
            // The episodes are read under this head, so that one removed in between stays removed.
            let mut draft = Draft::new(self.existing(Needs::Nothing).await?.head);
            self.check_room(draft.seen)?;
            let mut tasks = BTreeMap::<Text, Vec<(Feedback, Episode)>>::new();
            for (one, episode) in feedback.iter().zip(self.episodes(&ids).await?) {
                let episode = episode.ok_or_else(|| one.blame(Error::NoEpisode(one.episode)))?;
                tasks.entry(episode.task.clone()).or_default().push((one.clone(), episode));
            }
            let (mut warnings, mut due) = (Vec::new(), Vec::new());
            for (task, mut heard) in tasks {
                let (view, limits) =
                    (self.view(Needs::Precedents(task.clone())).await?, self.limits);
                let work = move || {
                    for (one, _) in &mut heard {
                        conform(&mut one.answer, &task, &view, limits)
                            .map_err(|error| one.blame(error))?;
                    }
                    let index = &view.precedents[&task];
                    let slips = slips(&heard, index);
                    let due = (
                        task.clone(),
                        Cause::Feedback {
                            surprise: heard.iter().any(is_surprise),
                            count: heard.len(),
                            last: heard.last().map(|(one, _)| one.episode),
                        },
                    );
                    let entries: Vec<Entry> = heard
                        .into_iter()
                        .map(|(one, episode)| logged(one, episode, index))
                        .collect();
                    draft.batch.extend(draft.batch.encode(0, &entries));
                    Result::Ok((draft, slips, due))
                };
                let (extended, slips, task) = compute(work).await?;
                draft = extended;
                warnings.extend(slips);
                due.push(task);
            }
            if self.commit(draft).await?.is_some() {
                for (task, cause) in &due {
                    self.learn_from_feedback(task, *cause, &mut warnings).await;
                }
                return Ok(warnings);
            }
        }
    }

    /// The episode that was recorded last, if there is one.
    ///
    /// # Errors
    /// There is no such agent.
    pub async fn last_episode(&self) -> Result<Option<EpisodeId>> {
        let mut position = self.existing(Needs::Nothing).await?.head.position;
        while let Some(block) = self.memory.store.block(&self.name, position).await? {
            if let Some((id, _)) =
                block.decode()?.0.into_iter().rfind(|(_, entry)| matches!(entry, Entry::Episode(_)))
            {
                return Ok(Some(id));
            }
            position = block.first - 1;
        }
        Ok(None)
    }

    pub(super) async fn episode(&self, id: EpisodeId) -> Result<Recorded> {
        let logged = self.log().entry(id.position()).await?;
        match logged.and_then(|logged| Recorded::within(id, &logged)) {
            Some(recorded) => Ok(recorded),
            None => self.existing(Needs::Nothing).await.and(Err(Error::NoEpisode(id))),
        }
    }
}

/// Whether feedback is anything but the answer that its episode gave.
fn is_surprise((feedback, episode): &(Feedback, Episode)) -> bool {
    let given = episode.asked.as_ref().and_then(|asked| asked.outcome.answer.as_ref());
    given != Some(&feedback.answer)
}

/// Respells an answer as its task does, unless it is not of the task's kind.
pub(super) fn respell(answer: &mut Term, task: &str, view: &View, limits: Limits) -> Result<()> {
    limits
        .check(answer)
        .map_err(|excess| Error::Input(format!("the answer cannot be stored: {excess}")))?;
    view.precedents[task].schema.conform_answer(answer).map_err(|Misfit(kind)| {
        Error::Input(format!("the answers of task `{task}` are {kind}s, and this is not one"))
    })
}

/// Makes an answer the one that feedback gives, unless the task cannot have it.
fn conform(answer: &mut Term, task: &str, view: &View, limits: Limits) -> Result<()> {
    respell(answer, task, view, limits)?;
    if answer.is_null() || *answer == "" {
        return Err(Error::Input("feedback needs an answer, and this one is empty".into()));
    }
    let retired = || {
        Error::Input(format!(
            "the answer {answer} is retired; `mma answers --restore` brings it back"
        ))
    };
    *answer = Some(view.precedents[task].schema.current(answer))
        .filter(|now| !now.is_null())
        .ok_or_else(retired)?
        .clone();
    check_choice(&view.in_force.knowledge, task, answer)
}

fn logged(feedback: Feedback, recorded: Episode, index: &Index) -> Entry {
    let Feedback { episode, answer, audited, .. } = feedback;
    let (trial, mut problem) = (recorded.trial(Some(&answer)), recorded.problem);
    // The task's kinds may have changed since. A value that fits them no longer stays as it was.
    index.schema.conform("", &mut problem);
    let by = if audited { Witness::Auditor } else { Witness::Person };
    Entry::Feedback { task: recorded.task, episode, problem, answer, trial, by }
}

/// The answer to a choice among a task's methods is one of them, or a list.
fn check_choice(knowledge: &Knowledge, metatask: &str, answer: &Term) -> Result<()> {
    let Some((task, _)) = knowledge.choosers.iter().find(|(_, chooser)| *chooser == metatask)
    else {
        return Ok(());
    };
    match answer
        .items()
        .iter()
        .find(|name| knowledge.method(name).is_none_or(|method| method.task() != task))
    {
        Some(other) => {
            let names: Vec<Text> = knowledge
                .all_methods()
                .filter(|method| method.task() == task)
                .filter_map(|method| method.clause.name.clone())
                .collect();
            Err(Error::unknown(
                "method",
                other.as_str().unwrap_or(&other.to_string()),
                names.iter().map(Text::as_str),
            ))
        }
        None => Ok(()),
    }
}

/// A warning for each correction that is new to its task and close to one that is not.
fn slips(heard: &[(Feedback, Episode)], index: &Index) -> Vec<String> {
    let known = || index.answers().filter_map(Term::as_str);
    let mut met: HashSet<&str> = known().collect();
    let surprises = heard.iter().filter(|one| is_surprise(one)).map(|(one, _)| one);
    let new = surprises.filter(|one| one.answer.as_str().is_some_and(|answer| met.insert(answer)));
    let slip = |one: &Feedback| {
        let (answer, meant) = (&one.answer, nearest(one.answer.as_str()?, known().take(10_000))?);
        Some(one.placed(format!(
            "{answer} is a new answer; if you meant `{meant}`, give feedback again"
        )))
    };
    new.take(NEW_ANSWERS).filter_map(slip).collect()
}
