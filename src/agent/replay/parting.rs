//! Finds the first step at which two solves of one problem differ, and words it.

use super::Parting;
use crate::agent::Search;
use crate::agent::solving::Job;
use crate::memory::{Asked, Basis, Cited, Move, Outcome, Resolution, Subtask};
use crate::reflect::{Knowledge, Progress};
use crate::solve::{Fault, SolveError};
use crate::term::Term;
use crate::theory::ClauseId;

/// How a problem was solved, then or in a replay.
pub struct Solved {
    pub outcome: Outcome,
    pub subtasks: Vec<Subtask>,
    /// What stopped it, which leaves it no other step.
    pub fault: Option<SolveError>,
}

impl Solved {
    pub fn of(job: Job) -> Solved {
        match job.progress {
            Ok(Progress::Done(outcome)) => {
                Solved { outcome, subtasks: job.attempt.into_record().1, fault: None }
            }
            progress => {
                Solved { outcome: Outcome::UNFINISHED, subtasks: Vec::new(), fault: progress.err() }
            }
        }
    }

    /// Whether it needed a reply from a tool that its episode does not have.
    pub fn is_unrecorded(&self) -> bool {
        self.fault.as_ref().is_some_and(|error| matches!(*error.fault, Fault::Unrecorded(_)))
    }

    pub fn repeats(&self, asked: &Asked) -> bool {
        self.fault.is_none() && (&self.outcome, &self.subtasks) == (&asked.outcome, &asked.subtasks)
    }

    /// Its subtasks' steps in the order that those finished, and then its own.
    fn steps(&self) -> Vec<(Option<&str>, Step<'_>)> {
        if let Some(fault) = &self.fault {
            return vec![(None, Step::Fault(fault))];
        }
        let parts = self.subtasks.iter().flat_map(|part| {
            let all = [Step::Called(&part.problem)].into_iter().chain(steps(&part.outcome));
            all.map(|step| (Some(part.task.as_str()), step))
        });
        let abandoned = self.subtasks.iter().filter(|part| part.abandoned);
        let abandoned = abandoned.map(|part| (Some(part.task.as_str()), Step::Abandoned));
        parts
            .chain(steps(&self.outcome).into_iter().map(|step| (None, step)))
            .chain(abandoned)
            .collect()
    }
}

impl From<&Asked> for Solved {
    fn from(asked: &Asked) -> Solved {
        Solved { outcome: asked.outcome.clone(), subtasks: asked.subtasks.clone(), fault: None }
    }
}

#[derive(PartialEq)]
enum Step<'a> {
    Called(&'a Term),
    Failed(ClauseId),
    /// Any basis but an impasse.
    Rested(&'a Basis),
    Impasse(crate::memory::ImpasseKind, &'a Term),
    Cited(&'a Cited),
    Made(&'a Move),
    Answered(Option<&'a Term>),
    Abandoned,
    Fault(&'a SolveError),
}

fn steps(outcome: &Outcome) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = outcome.failed.iter().copied().map(Step::Failed).collect();
    match outcome.resolution() {
        Some(Resolution { kind, strategy, answer, precedents, moves }) => {
            steps.push(Step::Impasse(*kind, strategy));
            steps.extend(precedents.iter().map(Step::Cited).chain(moves.iter().map(Step::Made)));
            steps.extend((*answer != outcome.answer).then_some(Step::Answered(answer.as_ref())));
        }
        None => steps.push(Step::Rested(&outcome.basis)),
    }
    steps.push(Step::Answered(outcome.answer.as_ref()));
    steps
}

/// Each side comes with the knowledge that names its clauses.
pub fn parting(was: (&Solved, &Knowledge), now: (&Solved, &Knowledge)) -> Parting {
    let [before, after] = [was.0.steps(), now.0.steps()];
    let same = before.iter().zip(&after).take_while(|(before, after)| before == after).count();
    let told = |step: Option<&(Option<&str>, Step)>, knowledge| match step {
        Some((Some(task), step)) => format!("in subtask {task}, {}", step.worded(knowledge)),
        Some((None, step)) => step.worded(knowledge),
        None => "it had ended".into(),
    };
    Parting {
        number: same + 1,
        was: told(before.get(same), was.1),
        now: told(after.get(same), now.1),
    }
}

impl Step<'_> {
    fn worded(&self, knowledge: &Knowledge) -> String {
        let method = |id: &ClauseId| match knowledge.numbered(*id) {
            Some(method) => format!("{} at {}", method.clause.heading(), method.clause.place),
            None => format!("clause {}", id.0),
        };
        match self {
            Step::Called(problem) => format!("the problem was {:.200}", problem.to_string()),
            Step::Failed(id) | Step::Made(Move::Failed(id)) => format!("{} failed", method(id)),
            Step::Rested(Basis::Method(id) | Basis::Learned(id)) | Step::Made(Move::Reused(id)) => {
                format!("{} held", method(id))
            }
            Step::Rested(Basis::Feedback(episode)) => format!("the feedback on {episode} answered"),
            Step::Rested(Basis::Bound(None)) => "code in Rust answered".into(),
            Step::Rested(Basis::Bound(Some(failure))) => format!("code in Rust failed: {failure}"),
            Step::Rested(Basis::Tool(_, None)) => "the tool replied".into(),
            Step::Rested(Basis::Tool(_, Some(failure))) => format!("the tool failed: {failure}"),
            Step::Rested(Basis::Erased) => "what happened has been forgotten".into(),
            Step::Rested(_) => "it was left unfinished".into(),
            Step::Impasse(kind, strategy) => format!("{strategy} met an impasse ({kind})"),
            Step::Cited(Cited { episode, distance: None }) => format!("it relied on {episode}"),
            Step::Cited(Cited { episode, distance: Some(distance) }) => {
                format!("it relied on {episode}, at distance {distance}")
            }
            Step::Made(Move::Weighed(own)) => format!(
                "{} had failed {} of {}, at a cost of {}",
                method(&own.method),
                own.failed,
                own.tried,
                own.cost
            ),
            Step::Made(made) => moved(made),
            Step::Answered(Some(answer)) => format!("the answer was {answer}"),
            Step::Answered(None) => "there was no answer".into(),
            Step::Abandoned => "the result was abandoned".into(),
            Step::Fault(fault) if matches!(*fault.fault, Fault::Unrecorded(_)) => fault.to_string(),
            Step::Fault(fault) => format!("a fault: {fault}"),
        }
    }
}

fn moved(made: &Move) -> String {
    match made {
        Move::Lost(strategy, Some(failure)) => format!("{strategy} stopped, since {failure}"),
        Move::Lost(strategy, None) => format!("{strategy} had no answer"),
        Move::Won(strategy) => format!("{strategy} answered"),
        Move::Failed(_) | Move::Reused(_) => "a method was run".into(),
        Move::Matched(count, criteria) => format!("{count} episodes met {criteria}"),
        Move::Constructed(clauses) => format!("it constructed {clauses}"),
        Move::Modelled => "the model answered".into(),
        Move::Corrected => "a correction of a like problem answered".into(),
        Move::Unrelated => "the problem was like no precedent".into(),
        Move::Confidence(share) => format!("the confidence was {share}"),
        Move::Bounded(rate, None) => format!("it kept to an error rate of {rate}"),
        Move::Bounded(rate, Some(doubt)) => format!("it missed an error rate of {rate}: {doubt}"),
        Move::Withheld(answer) => format!("{answer} was withheld"),
        Move::Searched(record) => {
            Search::read(record).map(|own| own.to_string()).unwrap_or_default()
        }
        Move::Remarked(words) => words.to_string(),
        Move::Deferred => "the teacher answered".into(),
        Move::Audited => "the teacher checked the answer".into(),
        Move::Weighed(_) => "a method was weighed".into(),
    }
}
