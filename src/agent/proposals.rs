//! Proposals: changes to written rules that a strategy files, and a user accepts or rejects.
//!
//! A task has one at most. It is a theory that no call reaches, so it is versioned, exported and
//! forgotten as any other. A rejected one stays, so that it is not filed again.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;
use similar::{Algorithm, DiffTag};

use super::keeper::{Needs, View};
use super::learn::diff;
use super::lesson::{Cause, Studied, Study};
use super::versions::Draft;
use super::{Agent, Boxed, Candidate, Difference, Error, Loaded, Replay, Result, Tally};
use crate::memory::lesson::{Aim, Lesson, Verdict};
use crate::reflect::{Knowledge, Revision, canonical};
use crate::solve::SolveError;
use crate::term::Text;
use crate::theory::{Clause, ClauseId, Predicate, Role, Splice, Theory};

/// Names a proposal, as in `p12`. One that is filed in its place has another name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProposalId(u64);

impl fmt::Display for ProposalId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "p{}", self.0)
    }
}

impl FromStr for ProposalId {
    type Err = Error;

    fn from_str(text: &str) -> Result<ProposalId> {
        let position = text.strip_prefix('p').and_then(|digits| digits.parse().ok());
        let unfit = || Error::Input(format!("{text:?} is not a proposal, which looks like p12"));
        position.map(ProposalId).ok_or_else(unfit)
    }
}

impl Serialize for ProposalId {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

/// A change to written rules, with the evidence for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proposal {
    /// Its name.
    pub proposal: ProposalId,
    /// The task whose precedents led to it.
    pub task: Text,
    /// Why, in the strategy's words.
    pub reasons: Vec<String>,
    /// The clauses that would go, each after `- `, and those that would come, after `+ `.
    pub diff: Vec<String>,
    /// What a replay of every ask under it finds, other tasks' too.
    pub replay: Tally,
    /// The first asks of each kind whose answers it changes.
    pub examples: Vec<Difference>,
}

/// The proposals that are filed, rejected ones too, each with its task.
fn filed(view: &View) -> impl Iterator<Item = (ProposalId, &Text, &Theory)> {
    let each = view.in_force.knowledge.theories.iter().zip(&view.in_force.version.theories);
    each.filter_map(|(theory, position)| match &theory.role {
        Role::Proposed { task, .. } => Some((ProposalId(*position), task, &**theory)),
        _ => None,
    })
}

fn open(view: &View) -> impl Iterator<Item = (ProposalId, &Text, &Theory)> {
    filed(view).filter(|(.., theory)| {
        matches!(theory.role, Role::Proposed { rejected: false, .. }) && !theory.erased
    })
}

fn find(view: &View, wanted: ProposalId) -> Result<(&Text, &Theory)> {
    let found = open(view).find(|(id, ..)| *id == wanted).map(|(_, task, theory)| (task, theory));
    found.ok_or_else(|| {
        Error::Input(format!(
            "{wanted} is not an open proposal; `mma proposals` lists those that are"
        ))
    })
}

/// The written theories that a proposal changes, as they would then be.
fn amended(knowledge: &Knowledge, task: &str, proposal: &Theory) -> Result<Vec<Theory>> {
    let mut groups = IndexMap::<Predicate, [Vec<&Clause>; 2]>::new();
    for clause in proposal.clauses() {
        groups.entry(clause.predicate()).or_default()[1].push(clause);
    }
    for clause in knowledge.written() {
        groups.get_mut(&clause.predicate()).into_iter().for_each(|[old, _]| old.push(clause));
    }
    let mut splices = HashMap::<ClauseId, Splice>::default();
    for [old, new] in groups.values() {
        // A new predicate goes after the last rule that the task reaches.
        let last =
            old.last().copied().or_else(|| knowledge.rules_of(task).last().map(|own| &***own));
        let [before, after] =
            [old, new].map(|side| side.iter().map(|own| canonical(own)).collect::<Vec<_>>());
        for change in similar::capture_diff_slices(Algorithm::Myers, &before, &after) {
            let (tag, gone, come) = change.as_tag_tuple();
            if tag == DiffTag::Equal {
                continue;
            }
            let mut come: Vec<Clause> = new[come].iter().copied().cloned().collect();
            for (place, clause) in old[gone.clone()].iter().enumerate() {
                splices.entry(clause.id).or_default().is_removed = true;
                come.get_mut(place).into_iter().for_each(|heir| heir.name = clause.name.clone());
            }
            match (old.get(gone.start), last) {
                (Some(next), _) => splices.entry(next.id).or_default().before.extend(come),
                (_, Some(last)) => splices.entry(last.id).or_default().after.extend(come),
                _ => {}
            }
        }
    }
    let is_touched =
        |theory: &&Arc<Theory>| theory.clauses().iter().any(|own| splices.contains_key(&own.id));
    let touched = knowledge.theories.iter().filter(is_touched);
    touched.map(|theory| Ok(theory.spliced(|clause| splices.get(&clause.id))?)).collect()
}

impl Agent {
    /// The open proposals. Each is [replayed](Agent::replay) now, so its evidence takes in every ask.
    ///
    /// # Errors
    /// There is no such agent.
    pub async fn proposals(&self) -> Result<Vec<Proposal>> {
        let (view, mut all) = (self.existing(Needs::Nothing).await?, Vec::new());
        let knowledge = &view.in_force.knowledge;
        for (proposal, task, theory) in open(&view) {
            let theories = amended(knowledge, task, theory)?;
            let candidate = Some(Candidate { theories, ..Candidate::default() });
            let found = self.replay(Replay { candidate, examples: 3, ..Replay::default() }).await?;
            all.push(Proposal {
                proposal,
                task: task.clone(),
                reasons: Revision::proposed(task, theory).reasons,
                diff: diff(knowledge, [None, Some(theory)]),
                replay: found.tally,
                examples: found.differences,
            });
        }
        Ok(all)
    }

    /// Makes a proposal's edits in the written theories, as one new version. Their comments stay,
    /// and the new clauses count as written from then on.
    ///
    /// # Errors
    /// There is no such proposal, or another has been filed in its place.
    pub async fn accept(&self, proposal: ProposalId) -> Result<Loaded> {
        loop {
            let view = self.existing(Needs::Nothing).await?;
            let (task, theory) = find(&view, proposal)?;
            let theories = amended(&view.in_force.knowledge, task, theory)?;
            let reason = format!("accept {proposal}, a revision of {task}");
            let without = [theory.name().into()];
            let (draft, loaded) = self.loading(&view, Some(reason), &theories, &without).await?;
            if self.commit(draft).await?.is_some() {
                return Ok(loaded);
            }
        }
    }

    /// Turns a proposal down. The same clauses are not proposed again.
    ///
    /// # Errors
    /// As for [`Agent::accept`].
    pub async fn reject(&self, proposal: ProposalId) -> Result<()> {
        loop {
            let view = self.existing(Needs::Nothing).await?;
            let (task, theory) = find(&view, proposal)?;
            let reason = format!("reject {proposal}, a revision of {task}");
            if self
                .file(
                    Draft::new(view.head),
                    &view,
                    reason,
                    &Revision::proposed(task, theory),
                    "rejected",
                )
                .await?
            {
                return Ok(());
            }
        }
    }

    /// Files a revision in place of its task's proposal, or withdraws that if the revision is empty.
    /// It says whether the view was still the latest.
    async fn file(
        &self,
        mut draft: Draft,
        view: &View,
        reason: String,
        own: &Revision,
        state: &str,
    ) -> Result<bool> {
        let mut revision = draft.revise(view, reason);
        let theory = own.proposal(state).map_err(|fault| SolveError::new(fault, None))?;
        if own.is_empty() {
            revision.retain(|other| other.name() != theory.name());
        } else {
            draft.add(theory, &mut revision);
        }
        draft.adopt(revision).await?;
        Ok(self.commit(draft).await?.is_some())
    }

    /// A lesson on a task's written rules, if it is to be recorded, and what it proposes. There is nothing
    /// if the strategy does not look, or the rules are more than it can take.
    async fn proposed(
        &self,
        view: &View,
        task: &str,
        cause: Option<Cause>,
    ) -> Result<(Option<Lesson>, Option<Revision>)> {
        let knowledge = &view.in_force.knowledge;
        let strategy = knowledge.learning_strategy(task);
        if !knowledge.proposes(&strategy, task) {
            return Ok((None, None));
        }
        let world = self.world_to_learn(view, task)?;
        let mut study = Study::new(self, &world, (task, &strategy), Aim::Propose, cause);
        study.last = self.last_lesson(task, Aim::Propose).await?;
        // For a revisable task this only finds out whether it is to learn again.
        study.posts = (!knowledge.is_revisable(task)).then_some(view.head);
        let (lesson, revision) = match study.run().await {
            Ok(None) => return Ok((None, None)),
            Ok(Some(Studied { lesson, revision })) => (Some(lesson), revision),
            Err(error) => (None, Err(error)),
        };
        let lesson =
            lesson.filter(|own| study.posts.is_some() && own.is_eventful(study.last.as_ref()));
        match revision {
            Ok(revision) => Ok((lesson, Some(revision))),
            Err(error) => {
                if let Some(lesson) = &lesson {
                    self.record(view.head, lesson).await?;
                }
                if error.is_giving_up() { Ok((None, None)) } else { Err(error) }
            }
        }
    }

    /// Has a task's strategy look over its written rules, and gives a notice if anything comes of it.
    /// A revisable task that `has_learned` just now has had its rules revised with that.
    pub(super) fn review<'a>(
        &'a self,
        task: &'a str,
        cause: Option<Cause>,
        has_learned: bool,
    ) -> Boxed<'a, Option<String>> {
        let work = async move {
            loop {
                if let Some(notice) = self.review_once(task, cause, has_learned).await? {
                    return Result::Ok(notice);
                }
            }
        };
        let failed =
            move |error| Some(format!("the rules of task {task} could not be reviewed: {error}"));
        Box::pin(async move { work.await.unwrap_or_else(failed) })
    }

    /// It gives nothing if another change came first.
    async fn review_once(
        &self,
        task: &str,
        cause: Option<Cause>,
        has_learned: bool,
    ) -> Result<Option<Option<String>>> {
        let view = self.view(Needs::Precedents(task.into())).await?;
        let knowledge = &view.in_force.knowledge;
        let (strategy, is_revisable) =
            (knowledge.learning_strategy(task), knowledge.is_revisable(task));
        let (mut lesson, mut proposed) = (None, None);
        if !(is_revisable && has_learned) {
            (lesson, proposed) = self.proposed(&view, task, cause).await?;
        }
        if let Some(own) = proposed.take_if(|_| is_revisable) {
            let in_force = Revision::in_force(task, knowledge).map(|known| known.clauses);
            if in_force.unwrap_or_default() == own.clauses {
                return Ok(Some(None));
            }
            self.learn_for(task, cause, true).await?;
            return Ok(Some(Some(format!(
                "the rules of task {task} are revised; `mma diff` shows how"
            ))));
        }
        let known = filed(&view).find(|(_, own, _)| *own == task).map(|(.., theory)| theory);
        let is_open = open(&view).any(|(_, own, _)| own == task);
        let proposed = match proposed {
            None if matches!(cause, Some(Cause::Feedback { .. })) => return Ok(Some(None)),
            own => own.unwrap_or_else(|| Revision::empty(task, &strategy)),
        };
        let is_known = |known: &Theory| Revision::proposed(task, known).clauses == proposed.clauses;
        let (verb, is_settled) = if proposed.is_empty() {
            ("withdraw", !is_open && known.is_none_or(|known| !known.erased))
        } else {
            ("propose", known.is_some_and(is_known))
        };
        let (mut draft, is_new) = (Draft::new(view.head), !is_settled && !proposed.is_empty());
        lesson.iter_mut().for_each(|own| _ = draft.record(own.ending(is_new, Verdict::Proposed)));
        if is_settled {
            return Ok(self.commit(draft).await?.map(|_| None));
        }
        let notice = format!(
            "the rules of task {task} keep being corrected; `mma proposals` shows a revision"
        );
        let reason = format!("{verb} a revision of {task}");
        let is_filed = self.file(draft, &view, reason, &proposed, "open").await?;
        Ok(is_filed.then(|| (!proposed.is_empty()).then_some(notice)))
    }
}
