//! Reading theory versions from the log, and drafting the commits that follow one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::compute::compute;
use super::keeper::View;
use super::log::Log;
use super::{Agent, Error, Result};
use crate::memory::{Batch, Change, Committed, Entry, Head, StoreError, StoredTheory, Write};
use crate::recall::Schema;
use crate::reflect::{Knowledge, Release, Schemas, shipped_strategies};
use crate::solve::Instrument;
use crate::term::{MAX_NESTING, Text};
use crate::theory::{Role, Theory, Version};

/// A version, read and compiled.
pub struct InForce {
    pub version: Version,
    pub knowledge: Arc<Knowledge>,
    pub schemas: Arc<Schemas>,
}

impl InForce {
    /// Reads the version at a position, or the empty one at 0. What it shares with `earlier` is reused.
    pub async fn read(
        log: &Log,
        position: u64,
        earlier: Option<&InForce>,
        instrument: Instrument,
    ) -> Result<InForce> {
        let missing = |position| {
            StoreError::Damaged(format!("the theory version at position {position} is missing"))
        };
        let version = match log.entry(position).await? {
            Some((_, Entry::Version(version), _)) => version,
            None if position == 0 => Version::default(),
            _ => return Err(missing(position).into()),
        };
        let schemas = version
            .schemas
            .iter()
            .map(|(task, schema)| Some((task.clone(), Schema::from_term(schema)?.into())));
        let schemas = Arc::new(schemas.collect::<Option<_>>().ok_or_else(|| missing(position))?);
        if let Some(earlier) = earlier.filter(|earlier| version.has_theories_of(&earlier.version)) {
            return Ok(InForce { version, knowledge: earlier.knowledge.clone(), schemas });
        }
        let known = earlier.into_iter().flat_map(|InForce { version, knowledge, .. }| {
            let positions = version.theories.iter().chain(&version.strategies);
            positions.zip(knowledge.theories.iter().chain(&knowledge.shipped))
        });
        let known: BTreeMap<&u64, &Arc<Theory>> = known.collect();
        let (mut stored, mut read) = (Vec::new(), BTreeMap::new());
        for &position in version.theories.iter().chain(&version.strategies) {
            if let Some(theory) = known.get(&position) {
                stored.push(Ok(Arc::clone(theory)));
                continue;
            }
            if !read.contains_key(&position)
                && let Some(block) = log.block(position).await?
            {
                read.extend(
                    block.decode()?.0.into_iter().map(|(id, entry)| (id.position(), entry)),
                );
            }
            let Some(Entry::Theory(theory)) = read.remove(&position) else {
                return Err(missing(position).into());
            };
            stored.push(
                Release::find(&theory)
                    .filter(|_| version.strategies.contains(&position))
                    .ok_or(theory),
            );
        }
        let written = version.theories.len();
        let knowledge = compute(move || {
            let mut theories = stored
                .into_iter()
                .map(|theory| theory.or_else(restored))
                .collect::<Result<Vec<_>>>()?;
            let strategies = theories.split_off(written);
            Result::Ok(Knowledge::compile(theories, strategies, instrument)?)
        });
        Ok(InForce { version, knowledge: knowledge.await?.into(), schemas })
    }

    pub fn schema(&self, task: &str) -> Arc<Schema> {
        self.schemas.get(task).cloned().unwrap_or_default()
    }

    /// The theories that were not learned, by their positions, and whether each is a strategy.
    pub fn written(&self) -> impl Iterator<Item = (u64, bool)> {
        let each = self.version.theories.iter().zip(&self.knowledge.theories);
        let written = each.filter(|(_, theory)| theory.role.made_for().is_none());
        written.map(|(position, theory)| (*position, theory.is_strategy()))
    }

    pub fn has_task(&self, task: &str) -> bool {
        self.schemas.contains_key(task) || self.knowledge.has_task(task)
    }

    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        self.schemas.keys().map(Text::as_str).chain(self.knowledge.tasks())
    }
}

pub fn restored(stored: StoredTheory) -> Result<Arc<Theory>> {
    let mut theory = Theory::read(&stored.file, &stored.source, MAX_NESTING)?;
    theory.number(stored.clauses);
    (theory.model, theory.rests_on, theory.erased) = (stored.model, stored.rests_on, stored.erased);
    Ok(theory.into())
}

/// Why a task gets another schema, as its [`Version`] says it.
#[derive(Default)]
pub struct Occasion {
    pub reason: String,
    pub cases: Option<Text>,
    pub repeats: Vec<[u64; 2]>,
}

/// Spans of positions in order, with those that touch made one.
pub fn spans(mut all: Vec<[u64; 2]>) -> Vec<[u64; 2]> {
    all.sort_unstable();
    all.dedup_by(|next, last| {
        let touches = next[0] <= last[1].saturating_add(1);
        last[1] = if touches { last[1].max(next[1]) } else { last[1] };
        touches
    });
    all
}

/// A commit in the making.
pub struct Draft {
    pub batch: Batch,
    pub seen: Head,
    /// The position of the version that the entries from here on are made under.
    pub version: u64,
    /// The latest version that it has, if any.
    adopted: Option<Revision>,
    /// The position of the version that it puts in force, if any.
    head: Option<u64>,
    /// Its first version, if that only sets a task's schema.
    first: Option<Version>,
    /// The theories of the version in the making. They are encoded together, to be read together.
    shelved: Vec<Entry>,
}

/// A version in the making, on top of the one in force.
#[derive(Clone)]
pub struct Revision {
    pub version: Version,
    pub theories: Vec<Arc<Theory>>,
    strategies: Vec<Arc<Theory>>,
    base: Arc<InForce>,
}

impl Revision {
    /// One that changes nothing yet.
    pub fn of(base: &Arc<InForce>) -> Revision {
        let (theories, strategies) =
            (base.knowledge.theories.clone(), base.knowledge.shipped.clone());
        Revision { version: base.version.clone(), theories, strategies, base: base.clone() }
    }

    /// Takes out the theories that fail a test.
    pub fn retain(&mut self, mut test: impl FnMut(&Theory) -> bool) {
        let each = self.theories.drain(..).zip(self.version.theories.drain(..));
        (self.theories, self.version.theories) = each.filter(|(theory, _)| test(theory)).unzip();
    }

    /// Puts a stored theory in place of the one of its name, or else where it was on an old shelf.
    pub fn put_back(&mut self, theory: Arc<Theory>, position: u64, shelf: &[u64]) {
        let followers = &shelf[shelf.iter().take_while(|own| **own != position).count()..];
        let range = match self.theories.iter().position(|own| own.name() == theory.name()) {
            Some(place) => place..place + 1,
            None => {
                let place =
                    self.version.theories.iter().take_while(|own| !followers.contains(own)).count();
                place..place
            }
        };
        self.version.theories.splice(range.clone(), [position]);
        self.theories.splice(range, [theory]);
    }

    /// Adds a theory, or replaces the one of its name, where that is never to be stored.
    pub fn suppose(&mut self, theory: Theory) {
        Draft::new(Head { position: u32::MAX.into(), ..Head::default() }).add(theory, self);
    }

    pub async fn compile(&self) -> Result<Arc<Knowledge>> {
        if self.version.has_theories_of(&self.base.version) {
            return Ok(self.base.knowledge.clone());
        }
        let (theories, strategies) = (self.theories.clone(), self.strategies.clone());
        Ok(compute(move || Knowledge::compile(theories, strategies, Instrument::Plain))
            .await?
            .into())
    }
}

impl Draft {
    pub fn new(seen: Head) -> Draft {
        Draft {
            batch: Batch::new(seen.position, jiff::Timestamp::now().as_second(), random()),
            seen,
            version: seen.version,
            adopted: None,
            head: None,
            first: None,
            shelved: Vec::new(),
        }
    }

    /// Starts a new version, which takes up the strategies as this release ships them.
    pub fn revise(&mut self, view: &View, reason: String) -> Revision {
        let mut revision = self.adopted.clone().unwrap_or_else(|| Revision::of(&view.in_force));
        let Revision { version, strategies, .. } = &mut revision;
        (version.parent, version.reason, version.cases) = (self.version, reason, None);
        version.repeats.clear();
        let mut shelf = version.strategies.clone();
        for shipped in shipped_strategies() {
            self.shelve(shipped.clone(), version, strategies, &mut shelf);
        }
        version.strategies = shelf;
        revision
    }

    /// Gives tasks these learned theories, or none, for the rest of the commit.
    pub async fn put_in_force(
        &mut self,
        view: &View,
        reason: &str,
        theories: BTreeMap<Text, Option<Theory>>,
    ) -> Result<Arc<Knowledge>> {
        let mut revision = self.revise(view, reason.into());
        for (task, theory) in theories {
            let is_its = |theory: &Theory| matches!(&theory.role, Role::Learned { task: own, .. } if *own == task);
            match theory {
                Some(theory) => drop(self.add(theory, &mut revision)),
                None => revision.retain(|theory| !is_its(theory)),
            }
        }
        self.adopt(revision).await
    }

    /// Adds a written theory to a revision. Returns the one of the same name that it replaces.
    pub fn add(&mut self, theory: Theory, revision: &mut Revision) -> Option<Arc<Theory>> {
        let mut shelf = revision.version.theories.clone();
        let replaced =
            self.shelve(theory, &mut revision.version, &mut revision.theories, &mut shelf);
        revision.version.theories = shelf;
        replaced
    }

    fn shelve(
        &mut self,
        mut theory: Theory,
        version: &mut Version,
        theories: &mut Vec<Arc<Theory>>,
        shelf: &mut Vec<u64>,
    ) -> Option<Arc<Theory>> {
        let place = theories.iter().position(|other| other.name() == theory.name());
        let replaced = place.map(|place| theories[place].clone());
        if replaced.as_ref().is_none_or(|old| {
            old.erased || (old.file(), old.source()) != (theory.file(), theory.source())
        }) {
            version.number(&mut theory, replaced.as_deref());
            let clauses = theory.clauses().iter().map(|clause| clause.id).collect();
            let position = self.batch.id(self.shelved.len()).position();
            self.shelved.push(Entry::Theory(StoredTheory {
                file: theory.file().into(),
                source: theory.source().into(),
                clauses,
                model: theory.model.clone(),
                rests_on: theory.rests_on.clone(),
                erased: false,
            }));
            let range = place.map_or(shelf.len()..shelf.len(), |place| place..place + 1);
            shelf.splice(range.clone(), [position]);
            theories.splice(range, [theory.into()]);
        }
        replaced
    }

    /// Makes a version in which a task has this schema, unless it has it already. Returns the
    /// knowledge that is then in force.
    pub async fn set_schema(
        &mut self,
        view: &View,
        task: &str,
        schema: &Schema,
        Occasion { reason, cases, repeats }: Occasion,
    ) -> Result<Arc<Knowledge>> {
        if view.in_force.schemas.get(task).is_some_and(|known| **known == *schema) {
            return Ok(view.in_force.knowledge.clone());
        }
        let mut revision = self.revise(view, reason);
        (revision.version.cases, revision.version.repeats) = (cases, repeats);
        revision.version.schemas.insert(task.into(), schema.to_term());
        self.first = Some(revision.version.clone());
        self.adopt(revision).await
    }

    /// Moves the cases of one task on top of the version now in force, unless something that they rest
    /// on has changed. That spares long work from starting again whenever another task is taught.
    ///
    /// Only their schema is then put in force. What a run learned on the way stays with its episodes.
    pub fn rebase(&mut self, task: &str, now: &View) {
        let Some(last) = self.adopted.as_ref().filter(|_| now.head.version != self.seen.version)
        else {
            return;
        };
        let (then, latest) = (&last.base, &now.in_force);
        let mut tasks = then.knowledge.declared.keys().map(Text::as_str).chain([task]);
        let first = self.first.as_ref().filter(|first| first.has_theories_of(&then.version));
        if let Some(own) = first
            && then.written().eq(latest.written())
            && tasks.all(|task| latest.version.schemas.get(task) == then.version.schemas.get(task))
        {
            let mut version = Version {
                parent: now.head.version,
                reason: own.reason.clone(),
                cases: own.cases.clone(),
                repeats: own.repeats.clone(),
                last_clause: latest.version.last_clause.max(last.version.last_clause),
                ..latest.version.clone()
            };
            version.schemas.insert(task.into(), own.schemas[task].clone());
            self.head = Some(self.batch.push_apart(Entry::Version(version)));
            self.seen.version = now.head.version;
        }
    }

    /// Checks that a revision compiles, and puts it in force for the rest of the commit.
    pub async fn adopt(&mut self, revision: Revision) -> Result<Arc<Knowledge>> {
        self.batch.extend(self.batch.encode(0, &std::mem::take(&mut self.shelved)));
        self.adopted = Some(revision.clone());
        self.version = self.batch.push(Entry::Version(revision.version.clone()));
        self.head = Some(self.version);
        revision.compile().await
    }
}

impl Agent {
    /// Commits a draft, and returns how far its provisional positions have moved. It returns nothing,
    /// and writes nothing, if something was erased meanwhile, or it has a version and another came first.
    pub(super) async fn commit(&self, draft: Draft) -> Result<Option<u64>> {
        if draft.batch.len() == 0 {
            return Ok(Some(0));
        }
        let change = Change::Append { blocks: draft.batch.into_blocks(), version: draft.head };
        self.write(draft.seen, change).await
    }

    /// Only what adds episodes is refused, so a full agent can still be mended.
    pub(super) fn check_room(&self, head: Head) -> Result<()> {
        let limit = self.limits.storage;
        if head.usage.bytes < limit {
            Ok(())
        } else {
            Err(Error::Full { agent: self.name.to_string(), limit })
        }
    }

    /// Commits any change, as [`Agent::commit`] does a draft.
    pub(super) async fn write(&self, seen: Head, change: Change) -> Result<Option<u64>> {
        let write = Write { agent: self.name.clone(), seen, change };
        Ok(match self.memory.writer.commit(write).await? {
            Committed::Shifted(shift) => Some(shift),
            Committed::Stale => None,
        })
    }
}

/// Bits that no other process or commit shares, from the keys that the system gives each hash map.
fn random() -> u32 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0) as u32
}
