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
use crate::theory::{ClauseId, Theory};

/// So many are kept, since writers that overlap go back and forth between a few.
const KEPT: usize = 4;

pub struct Era {
    pub in_force: Arc<InForce>,
    /// Something has been forgotten from one of its theories.
    pub is_marred: bool,
    pub sides: Option<Arc<Sides>>,
}

/// What an era had learned, under the written theories that a candidate is held against, and under
/// today's with the candidate.
pub struct Sides {
    pub base: Side,
    pub tried: Side,
    /// The first are the era's own, so its record says what they answer.
    pub is_recorded: bool,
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
}

impl<'a> Eras<'a> {
    pub fn new(
        agent: &'a Agent,
        view: &View,
        candidate: Option<Candidate>,
        losses: &Losses,
    ) -> Self {
        let (today, marred) = (view.in_force.clone(), losses.theories.clone());
        Eras { agent, today, candidate, marred, kept: VecDeque::new() }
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

    async fn sides(&self, then: &Arc<InForce>) -> Result<Option<Arc<Sides>>> {
        let Some(candidate) = &self.candidate else { return Ok(None) };
        let (mut revision, today) = (Revision::of(then), &self.today);
        // A new clause must not take the id of one that a precedent names.
        revision.version.last_clause = then.version.last_clause.max(today.version.last_clause);
        let is_current = then.written().eq(today.written());
        if !is_current {
            let is_learned = |theory: &Theory| theory.role.made_for().is_some();
            revision.retain(is_learned);
            let each = today.knowledge.theories.iter().zip(&today.version.theories);
            for (theory, position) in each.filter(|(theory, _)| !is_learned(theory)) {
                revision.put_back(theory.clone(), *position, &[]);
            }
        }
        let is_recorded = is_current || candidate.against_record;
        let base = if is_recorded {
            then.knowledge.clone()
        } else {
            self.settled(then, revision.clone()).await?
        };
        revision.retain(|theory| !candidate.without.iter().any(|name| theory.is_named(name)));
        candidate.theories.iter().for_each(|theory| revision.suppose(theory.clone()));
        let (base, tried) = (Side::new(base), Side::new(self.settled(then, revision).await?));
        Ok(Some(Sides { base, tried, is_recorded }.into()))
    }

    async fn settled(&self, then: &InForce, mut revision: Revision) -> Result<Arc<Knowledge>> {
        self.agent.unlearn(&then.knowledge, &mut revision, &[]).await?;
        revision.compile().await
    }
}
