//! Rewrites entries so that they keep nothing of the forgotten episodes.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::secrets::{Secrets, constants};
use super::selection::Matcher;
use crate::agent::versions::restored;
use crate::memory::lesson::{Lesson, Verdict};
use crate::memory::{
    Asked, Basis, Block, Entry, EpisodeId, Later, Move, Outcome, Series, StoreError, StoredTheory,
    Trial,
};
use crate::recall::Schema;
use crate::term::{Record, Term, Text};
use crate::theory::{Footing, Version};

const ERASED: Outcome = Outcome::new(None, Basis::Erased);

pub struct Eraser {
    pub matcher: Arc<Matcher>,
    /// The positions of the episodes to erase.
    pub selected: HashSet<u64>,
    /// The first position that each series loses.
    pub lost: HashMap<Series, u64>,
    pub secrets: Secrets,
    /// The written theories, out of force, from which the text is to be taken.
    pub masked: HashSet<u64>,
    /// It is set if episodes that have expired are to be taken as matching.
    pub outlived: Option<Outlived>,
}

/// Tells what may have been learned from episodes that have expired.
pub struct Outlived {
    pub series: HashSet<Series>,
    /// The position at which precedents last expired.
    pub swept: u64,
}

impl Outlived {
    /// A model is fitted afresh, but rules may be handed on from one learned theory to the next.
    pub fn has(&self, position: u64, rests_on: &[Footing], is_model: bool) -> bool {
        let has_lost =
            |on: &Footing| self.series.contains(&Series { task: on.task.clone(), asks: on.asks });
        (position < self.swept || !is_model) && rests_on.iter().any(has_lost)
    }
}

/// How many entries of each kind were changed, besides episodes that were erased.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub feedback: usize,
    pub answers: usize,
    pub theories: usize,
    pub names: usize,
}

impl Eraser {
    pub fn new(matcher: Arc<Matcher>) -> Eraser {
        let (selected, lost, masked) = Default::default();
        Eraser { matcher, selected, lost, secrets: Secrets::default(), masked, outlived: None }
    }

    /// A block as it is to be, if that is not as it is.
    pub fn rewrite(&self, block: &Block) -> Result<(Option<Block>, Tally), StoreError> {
        let mut tally = Tally::default();
        Ok((block.rewritten(|id, entry| self.erase(id, entry, &mut tally))?, tally))
    }

    /// The same for a block that came while the erasure was being prepared. A selected ask in it
    /// goes too. A selected precedent may have been learned from, which takes a new search.
    pub fn judge(&self, block: &Block, is_open: bool) -> Result<Later, StoreError> {
        let mut conflict = false;
        let rewritten = block.rewritten(|id, entry| {
            conflict |= matches!(entry, Entry::Version(version) if version.theories.iter().any(|at| self.masked.contains(at)));
            let changed = self.erase(id, entry, &mut Tally::default());
            let is_selected = is_open && self.matcher.selects(id, entry);
            if is_selected {
                conflict |= entry.evidence().is_some();
                *entry = tombstone(entry);
            }
            changed || is_selected
        })?;
        Ok(if conflict { Later::Conflict } else { rewritten.map_or(Later::Keep, Later::Replace) })
    }

    fn erase(&self, id: EpisodeId, entry: &mut Entry, tally: &mut Tally) -> bool {
        let (position, mut uncounted) = (id.position(), 0);
        let follows = self.lost.values().any(|first| *first < position);
        let (changed, count) = match entry {
            Entry::Episode(_) if self.selected.contains(&position) => {
                *entry = tombstone(entry);
                (true, &mut uncounted)
            }
            Entry::Feedback { episode, .. } if self.selected.contains(&episode.position()) => {
                *entry = tombstone(entry);
                (true, &mut tally.feedback)
            }
            Entry::Feedback { trial, .. } => {
                let is_secret = Trial::read(trial)
                    .impasse
                    .is_some_and(|(_, strategy)| self.is_secret_strategy(strategy));
                if is_secret {
                    *trial = Term::Null;
                }
                (is_secret, &mut uncounted)
            }
            Entry::Episode(episode) => {
                let is_lost = |task: &str| {
                    self.lost.iter().any(|(series, first)| series.task == task && *first < position)
                };
                let Some(asked) = &mut episode.asked else { return false };
                let mut changed = is_lost(&episode.task) && unconstruct(&mut asked.outcome);
                for part in asked.subtasks.iter_mut().filter(|part| is_lost(&part.task)) {
                    changed |= unconstruct(&mut part.outcome);
                }
                (self.redact(asked, &episode.problem, follows) || changed, &mut tally.answers)
            }
            Entry::Theory(theory) if self.masked.contains(&position) => {
                (self.mask(theory), &mut tally.theories)
            }
            Entry::Theory(theory) => (self.empty(theory, position, follows), &mut tally.theories),
            Entry::Version(version) => (self.trim(version), &mut tally.names),
            Entry::Lesson(lesson) => (self.unlearn(lesson, position), &mut uncounted),
            Entry::Erased(_) | Entry::Expired(..) | Entry::Dismissed(_) => return false,
        };
        *count += usize::from(changed);
        changed
    }

    /// Whether a term has the text or, if it may have been `drawn` from the forgotten episodes, a secret of theirs.
    fn is_secret(&self, term: &Term, drawn: bool) -> bool {
        (self.matcher.by_text && self.matcher.is_in(term)) || (drawn && self.secrets.in_term(term))
    }

    fn is_secret_text(&self, text: &str, drawn: bool) -> bool {
        (self.matcher.by_text && self.matcher.is_in_text(text))
            || (drawn && self.secrets.in_text(text))
    }

    /// Erases each outcome that repeats a secret. The problem and the truth are another's, and stay.
    fn redact(&self, asked: &mut Asked, problem: &Term, follows: bool) -> bool {
        let drawn =
            follows && asked.outcomes().any(|outcome| !matches!(outcome.basis, Basis::Method(_)));
        let mut changed = asked
            .course
            .take_if(|course| {
                course.items().first().is_some_and(|answers| self.is_secret(answers, follows))
            })
            .is_some();
        changed |= asked.strategy.take_if(|strategy| self.is_secret_strategy(strategy)).is_some();
        // What comes after an outcome that is erased may have been worked out from it.
        let mut is_tainted = false;
        for part in &mut asked.subtasks {
            if (is_tainted && part.problem != *problem) || self.is_secret(&part.problem, drawn) {
                (part.problem, is_tainted) = (Record::default().into(), true);
            }
            is_tainted |= self.repeats(&part.outcome, drawn);
            if is_tainted {
                part.outcome = ERASED;
            }
        }
        if is_tainted || self.repeats(&asked.outcome, drawn) {
            (asked.outcome, changed) = (ERASED, true);
        }
        changed
    }

    /// A strategy's name is the program's own word, and only its arguments can be a user's.
    fn is_secret_strategy(&self, strategy: &Term) -> bool {
        match strategy {
            Term::List(several) => several.iter().any(|one| self.is_secret_strategy(one)),
            _ => strategy.children().iter().any(|argument| self.is_secret(argument, false)),
        }
    }

    fn repeats(&self, outcome: &Outcome, drawn: bool) -> bool {
        let in_move = |made: &Move| match made {
            Move::Lost(strategy, failure) => {
                self.is_secret_strategy(strategy)
                    || failure.as_ref().is_some_and(|why| self.is_secret_text(why, drawn))
            }
            Move::Won(strategy) => self.is_secret_strategy(strategy),
            Move::Matched(_, term) | Move::Withheld(term) | Move::Searched(term) => {
                self.is_secret(term, drawn)
            }
            Move::Constructed(text) | Move::Remarked(text) => self.is_secret_text(text, drawn),
            _ => false,
        };
        outcome.answer.as_ref().is_some_and(|answer| self.is_secret(answer, drawn))
            || match &outcome.basis {
                Basis::Bound(Some(failure)) | Basis::Tool(_, Some(failure)) => {
                    self.is_secret_text(failure, drawn)
                }
                Basis::Impasse(met) => {
                    self.is_secret_strategy(&met.strategy) || met.moves.iter().any(in_move)
                }
                _ => false,
            }
    }

    /// Leaves of a learned theory only the directive that says whose it is, if it rests on what is lost.
    fn empty(&self, theory: &mut StoredTheory, position: u64, follows: bool) -> bool {
        let is_outlived = self
            .outlived
            .as_ref()
            .is_some_and(|own| own.has(position, &theory.rests_on, theory.model.is_some()));
        if !follows && !is_outlived {
            return false;
        }
        let rests_on_it = theory.rests_on.iter().any(|footing| {
            let series = Series { task: footing.task.clone(), asks: footing.asks };
            self.lost.get(&series).is_some_and(|first| *first <= footing.through)
        });
        // It may have had a secret at second hand, from another task's answers.
        let repeats_it = || {
            let bare = restored(StoredTheory { model: None, ..theory.clone() });
            bare.is_ok_and(|bare| constants(&bare).any(|term| self.has_secret_text(term)))
        };
        if !is_outlived && !rests_on_it && (theory.rests_on.is_empty() || !repeats_it()) {
            return false;
        }
        theory.source = theory.source.lines().next().unwrap_or_default().into();
        (theory.clauses, theory.model, theory.rests_on, theory.erased) =
            (Vec::new(), None, Vec::new(), true);
        true
    }

    /// Leaves of a lesson only whose it is and how its operators have fared, if it could repeat what is lost.
    fn unlearn(&self, lesson: &mut Lesson, position: u64) -> bool {
        let mut lost = self.lost.iter().filter(|(_, first)| **first < position).peekable();
        let follows = lost.peek().is_some();
        let mut words = lesson.words().chain(lesson.strategy.split_once('(').map(|(_, own)| own));
        let repeats_it = words.any(|text| self.is_secret_text(text, follows));
        drop(words);
        let is_outlived = self.outlived.as_ref().is_some_and(|own| position < own.swept);
        if !is_outlived && !repeats_it && !lost.any(|(series, _)| series.task == lesson.task) {
            return false;
        }
        // A strategy may have put a value into a name.
        let is_plain = |name: &Text| {
            name.chars().all(|c| c.is_alphabetic() || c == '_')
                && !self.is_secret_text(name, follows)
        };
        let mut experience = lesson.experience.clone();
        experience.retain(|cause, operators| operators.keys().chain([cause]).all(is_plain));
        let (task, aim) = (lesson.task.clone(), lesson.aim);
        let left = Lesson { task, aim, experience, verdict: Verdict::Erased, ..Lesson::default() };
        std::mem::replace(lesson, left) != *lesson
    }

    fn has_secret_text(&self, term: &Term) -> bool {
        let mut found = false;
        term.walk(&mut |part| {
            found |= part.as_str().is_some_and(|text| self.secrets.in_text(text))
        });
        found
    }

    /// Takes the text out of a written theory, or empties the theory if it then cannot be read.
    fn mask(&self, theory: &mut StoredTheory) -> bool {
        let Some(source) = self.matcher.masked(&theory.source) else { return false };
        (theory.source, theory.erased) = (source, true);
        if !restored(theory.clone())
            .is_ok_and(|masked| masked.clauses().len() == theory.clauses.len())
        {
            (theory.source, theory.clauses) = Default::default();
        }
        true
    }

    /// Takes out of a version the names of files, fields and answers that are secrets.
    fn trim(&self, version: &mut Version) -> bool {
        let before = version.clone();
        if let Some(file) = version.cases.as_mut().filter(|file| self.is_secret_text(file, true)) {
            file.clear();
        }
        for (task, stored) in &mut version.schemas {
            let Some(mut schema) = Schema::from_term(stored) else { continue };
            schema.fields.retain(|path, _| !self.secrets.in_path(task, path));
            schema.renamed.retain(|(old, _)| !self.secrets.in_term(old));
            *stored = schema.to_term();
        }
        *version != before
    }
}

fn tombstone(entry: &Entry) -> Entry {
    let mut series = entry.series();
    series.sort();
    series.dedup();
    Entry::Erased(series)
}

/// Takes out the clauses that were made for an impasse, which rest on its task's precedents.
fn unconstruct(outcome: &mut Outcome) -> bool {
    const GONE: &str = "% These rested on episodes that have been forgotten.";
    let Basis::Impasse(met) = &mut outcome.basis else { return false };
    let mut changed = false;
    for made in &mut met.moves {
        if let Move::Constructed(clauses) = made {
            changed |= &*std::mem::replace(clauses, GONE.into()) != GONE;
        }
    }
    changed
}
