//! A task's answers as a whole: listing them, and renaming, merging or retiring one.
//!
//! The log keeps what was taught. The task's schema says what each answer stands for now, so any of
//! this can be undone.

use serde::Serialize;

use super::compute::compute;
use super::feedback::respell;
use super::keeper::{Needs, View};
use super::lesson::Cause;
use super::problems::to_term;
use super::versions::{Draft, Occasion};
use super::{Agent, Error, Result};
use crate::recall::{Index, Schema};
use crate::term::Term;

/// One of a task's answers.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct KnownAnswer {
    /// The answer.
    pub answer: Term,
    /// How many precedents have it now.
    pub precedents: usize,
    /// What it has been renamed to or merged into.
    pub now: Option<Term>,
    /// Whether it has been retired.
    pub retired: bool,
}

impl Agent {
    /// A task's answers, commonest first, and then those that were renamed or retired.
    ///
    /// # Errors
    /// There is no such task.
    pub async fn answers(&self, task: &str) -> Result<Vec<KnownAnswer>> {
        let index = self.existing(Needs::Precedents(task.into())).await?.precedents[task].clone();
        Ok(compute(move || known(&index)).await)
    }

    /// Gives every precedent with one answer another, as it will those that come later. If that is
    /// one of the task's answers already, the two are merged. Returns warnings.
    ///
    /// # Errors
    /// The task has no such answer, or the new one does not fit it.
    pub async fn rename_answer(
        &self,
        task: &str,
        old: impl Serialize,
        new: impl Serialize,
    ) -> Result<Vec<String>> {
        let new = Some(to_term(&new)?).filter(|new| !new.is_null() && *new != "");
        let new = new.ok_or_else(|| Error::Input("an answer's new name cannot be empty".into()))?;
        self.redirect(task, to_term(&old)?, Some(new)).await
    }

    /// The same, but only into an answer that the task has.
    ///
    /// # Errors
    /// The task lacks either answer.
    pub async fn merge_answer(
        &self,
        task: &str,
        old: impl Serialize,
        into: impl Serialize,
    ) -> Result<Vec<String>> {
        let (view, mut into) =
            (self.existing(Needs::Precedents(task.into())).await?, to_term(&into)?);
        respell(&mut into, task, &view, self.limits)?;
        check("answer", &into, view.precedents[task].answers().collect())?;
        self.rename_answer(task, old, into).await
    }

    /// Keeps every precedent with this answer from counting, so that only a written method can give it.
    ///
    /// # Errors
    /// The task has no such answer.
    pub async fn retire_answer(&self, task: &str, answer: impl Serialize) -> Result<Vec<String>> {
        self.redirect(task, to_term(&answer)?, Some(Term::Null)).await
    }

    /// Undoes the renaming, merging or retiring of an answer.
    ///
    /// # Errors
    /// None of that was done to it.
    pub async fn restore_answer(&self, task: &str, answer: impl Serialize) -> Result<Vec<String>> {
        self.redirect(task, to_term(&answer)?, None).await
    }

    /// Makes an answer stand for another, for null, or with none for itself again.
    async fn redirect(
        &self,
        task: &str,
        mut old: Term,
        mut new: Option<Term>,
    ) -> Result<Vec<String>> {
        loop {
            let view = self.existing(Needs::Precedents(task.into())).await?;
            let (index, mut draft) = (&view.precedents[task], Draft::new(view.head));
            for answer in new.iter_mut().chain([&mut old]) {
                respell(answer, task, &view, self.limits)?;
            }
            let reason =
                Occasion { reason: format!("change the answers of {task}"), ..Occasion::default() };
            draft.set_schema(&view, task, &redirected(index, &old, new.as_ref())?, reason).await?;
            if self.commit(draft).await?.is_some() {
                let mut warnings =
                    if new.is_some() { still_written(&view, task, &old) } else { Vec::new() };
                self.relearn(task, Cause::Removal("its answers were changed"), &mut warnings).await;
                return Ok(warnings);
            }
        }
    }
}

fn known(index: &Index) -> Vec<KnownAnswer> {
    let (spots, entry) = (index.spots(), |answer: &Term| KnownAnswer {
        answer: answer.clone(),
        precedents: 0,
        now: None,
        retired: false,
    });
    let truths = index.truths(&spots);
    let mut known: Vec<KnownAnswer> = truths.values.iter().map(|answer| entry(answer)).collect();
    truths.codes.iter().for_each(|code| known[*code as usize].precedents += 1);
    known.sort_by_key(|known| std::cmp::Reverse(known.precedents));
    known.extend(index.schema.renamed.iter().map(|(old, new)| KnownAnswer {
        now: Some(new.clone()).filter(|new| !new.is_null()),
        retired: new.is_null(),
        ..entry(old)
    }));
    known
}

fn name(answer: &Term) -> String {
    answer.as_str().map_or_else(|| answer.to_string(), String::from)
}

fn check(what: &'static str, answer: &Term, mut known: Vec<&Term>) -> Result<()> {
    known.retain(|other| !other.is_null());
    if known.contains(&answer) {
        return Ok(());
    }
    let names: Vec<String> = known.into_iter().map(name).collect();
    Err(Error::unknown(what, &name(answer), names.iter().map(String::as_str)))
}

fn redirected(index: &Index, old: &Term, new: Option<&Term>) -> Result<Schema> {
    let mut schema = Schema::clone(&index.schema);
    match new {
        None => check(
            "renamed or retired answer",
            old,
            schema.renamed.iter().map(|(old, _)| old).collect(),
        )?,
        Some(new) if ![new, old].contains(&schema.current(new)) => {
            return Err(Error::Input(format!(
                "`{}` was renamed or retired; restore it first",
                name(new)
            )));
        }
        Some(_) => check("answer", old, index.answers().collect())?,
    }
    // Renaming an answer back to what it was undoes the first renaming.
    schema.renamed.retain(|(other, _)| other != old && Some(other) != new);
    schema.renamed.extend(new.filter(|new| *new != old).map(|new| (old.clone(), new.clone())));
    schema.layout += 1;
    Ok(schema)
}

/// Warns of the written methods, and of the fallback, that give an answer.
fn still_written(view: &View, task: &str, answer: &Term) -> Vec<String> {
    let knowledge = &view.in_force.knowledge;
    let methods = knowledge.all_methods().filter(|method| {
        method.task() == task
            && !knowledge.is_learned(method.clause.id)
            && method.clause.head.children()[1] == *answer
    });
    let fallback =
        knowledge.declared.get(task).filter(|task| task.fallback.as_ref() == Some(answer));
    let places = methods
        .map(|method| method.clause.place.clone())
        .chain(fallback.map(|task| task.place.clone()));
    places.take(10).map(|place| format!("{place}: this still gives {answer}")).collect()
}
