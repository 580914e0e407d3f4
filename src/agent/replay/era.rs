//! Eras: each version that episodes were solved under, and the same with a candidate in it.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use foldhash::HashSet;

use super::Candidate;
use super::losses::Losses;
use crate::agent::keeper::View;
use crate::agent::versions::{InForce, Revision};
use crate::agent::{Agent, Error, Result};
use crate::reflect::Knowledge;
use crate::solve::Instrument;
use crate::theory::{ClauseId, Role, Theory};

/// So many are kept, since writers that overlap go back and forth between a few.
const KEPT: usize = 4;

pub struct Era {
    pub in_force: Arc<InForce>,
    /// Something has been forgotten from one of its theories.
    pub is_marred: bool,
    pub sides: Option<Arc<Sides>>,
}

/// An era's theories as they were, and with the candidate.
pub struct Sides {
    pub then: Side,
    pub tried: Side,
}

pub struct Side {
    pub knowledge: Arc<Knowledge>,
    clauses: OnceLock<HashSet<ClauseId>>,
    traced: OnceLock<Arc<Knowledge>>,
}

impl Side {
    fn new(knowledge: Arc<Knowledge>) -> Side {
        Side { knowledge, clauses: OnceLock::new(), traced: OnceLock::new() }
    }

    pub fn has(&self, clause: ClauseId) -> bool {
        let all = self.knowledge.theories.iter().flat_map(|theory| theory.clauses());
        self.clauses.get_or_init(|| all.map(|clause| clause.id).collect()).contains(&clause)
    }

    pub fn traced(&self) -> Arc<Knowledge> {
        let Knowledge { theories, shipped, .. } = &*self.knowledge;
        let compile = || Knowledge::compile(theories.clone(), shipped.clone(), Instrument::Traced);
        self.traced.get_or_init(|| compile().expect("it has compiled before").into()).clone()
    }
}

pub struct Eras<'a> {
    agent: &'a Agent,
    today: Arc<InForce>,
    candidate: Option<Candidate>,
    marred: Vec<u64>,
    /// By their versions, the latest first.
    kept: VecDeque<(u64, Arc<Era>)>,
    /// Today's theories have stood in for some era's.
    has_borrowed: bool,
}

impl<'a> Eras<'a> {
    pub fn new(
        agent: &'a Agent,
        view: &View,
        candidate: Option<Candidate>,
        losses: &Losses,
    ) -> Self {
        let (today, marred) = (view.in_force.clone(), losses.theories.clone());
        Eras { agent, today, candidate, marred, kept: VecDeque::new(), has_borrowed: false }
    }

    /// There is none if so much has been forgotten from the version that it no longer compiles.
    pub async fn at(&mut self, version: u64) -> Result<Option<Arc<Era>>> {
        if let Some((_, era)) = self.kept.iter().find(|(own, _)| *own == version) {
            return Ok(Some(era.clone()));
        }
        let latest = self.kept.front().map(|(_, era)| era.clone());
        let (log, earlier) =
            (self.agent.log(), latest.as_ref().map_or(&self.today, |era| &era.in_force));
        let in_force = match InForce::read(&log, version, Some(earlier), Instrument::Plain).await {
            Err(Error::Solve { .. }) if self.marred.first().is_some_and(|at| *at < version) => {
                return Ok(None);
            }
            read => Arc::new(read?),
        };
        let sides = match latest {
            Some(era) if Arc::ptr_eq(&era.in_force.knowledge, &in_force.knowledge) => {
                era.sides.clone()
            }
            _ => self.sides(&in_force).await?,
        };
        let is_marred = in_force.knowledge.theories.iter().any(|theory| theory.erased);
        let era = Arc::new(Era { in_force, is_marred, sides });
        self.kept.truncate(KEPT - 1);
        self.kept.push_front((version, era.clone()));
        Ok(Some(era))
    }

    async fn sides(&mut self, then: &Arc<InForce>) -> Result<Option<Arc<Sides>>> {
        let Some(candidate) = &self.candidate else { return Ok(None) };
        let undefined = |knowledge: &Knowledge| knowledge.plain.program.undefined().len();
        let tried = match self.trying(then, candidate, false).await {
            Ok(tried) if undefined(&tried) == 0 => tried,
            plain => match (plain, self.trying(then, candidate, true).await) {
                (Ok(plain), Ok(lent)) if undefined(&plain) <= undefined(&lent) => plain,
                (Ok(plain), Err(_)) => plain,
                (_, lent) => {
                    self.has_borrowed = true;
                    lent?
                }
            },
        };
        let (then, tried) = (Side::new(then.knowledge.clone()), Side::new(tried));
        Ok(Some(Sides { then, tried }.into()))
    }

    /// A version with the candidate in it and, if it is to `borrow`, today's written theories.
    async fn trying(
        &self,
        then: &Arc<InForce>,
        candidate: &Candidate,
        borrow: bool,
    ) -> Result<Arc<Knowledge>> {
        let mut revision = Revision::of(then);
        // A new clause must not take the id of one that a precedent names.
        revision.version.last_clause = then.version.last_clause.max(self.today.version.last_clause);
        let is_learned = |theory: &Theory| matches!(theory.role, Role::Learned { .. });
        let lent =
            self.today.knowledge.theories.iter().filter(|theory| borrow && !is_learned(theory));
        revision.retain(|theory| {
            !borrow || is_learned(theory) || lent.clone().any(|other| other.name() == theory.name())
        });
        let is_replaced =
            |theory: &Theory| candidate.theories.iter().any(|own| own.name() == theory.name());
        for theory in lent
            .map(|theory| &**theory)
            .filter(|theory| !is_replaced(theory))
            .chain(&candidate.theories)
        {
            revision.suppose(theory.clone());
        }
        revision.retain(|theory| !candidate.without.iter().any(|name| theory.is_named(name)));
        self.agent.unlearn(&then.knowledge, &mut revision, &[]).await?;
        revision.compile().await
    }

    pub fn warning(&self) -> Option<String> {
        self.has_borrowed.then(|| {
            "the candidate does not fit the theories that some episodes had, so today's stood in for those".into()
        })
    }
}
