//! The stored format, and the only module that names the encoding library.
//!
//! The types here are kept apart from those in memory, which are free to change. Changing one of
//! these is a new [`FORMAT`]. Terms are stored as one flat array of tokens for a whole block, and
//! its entries take them in order.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    Asked, Basis, Cited, Entry, Episode, EpisodeId, Outcome, Resolution, Snapshot, StoredTheory,
    Subtask,
};
use crate::term::{MAX_NESTING, Record, Term, Text};
use crate::theory::{ClauseId, Version};

/// The version of the stored format.
pub const FORMAT: i64 = 1;

/// Without a limit, a damaged length would be allocated.
const DECODE_LIMIT: usize = 2 << 30;

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    bincode::serde::encode_to_vec(value, bincode::config::standard()).expect("stored types encode")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    let (value, length) = bincode::serde::borrow_decode_from_slice(
        bytes,
        bincode::config::standard().with_limit::<DECODE_LIMIT>(),
    )
    .ok()?;
    (length == bytes.len()).then_some(value)
}

/// Seeded by where the bytes belong, so that sound bytes in the wrong place fail too.
pub fn checksum(bytes: &[u8], agent: i64, position: u64) -> i64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(bytes, position ^ (agent as u64).rotate_left(40)) as i64
}

#[derive(Serialize, Deserialize)]
enum Token<'a> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'a str),
    List(u32),
    /// The number of its list of names.
    Record(u32),
    Compound(&'a str, u32),
    Var(u32),
    /// A float with few decimals, as most in tables are, in units of [`DECIMAL`].
    Decimal(i32),
}

const DECIMAL: f64 = 1e4;

/// Terms, flattened with parents first.
#[derive(Default, Serialize, Deserialize)]
pub struct Terms<'a> {
    #[serde(borrow)]
    names: Vec<Vec<&'a str>>,
    #[serde(borrow)]
    tokens: Vec<Token<'a>>,
    #[serde(skip)]
    numbers: HashMap<&'a [Text], u32>,
    #[serde(skip)]
    last: Option<(&'a [Text], u32)>,
}

impl<'a> Terms<'a> {
    pub fn push(&mut self, term: &'a Term) {
        let token = match term {
            Term::Null => Token::Null,
            Term::Int(value) => Token::Int(*value),
            Term::Float(value) => match (value * DECIMAL + 0.5_f64.copysign(*value)) as i32 {
                units if (f64::from(units) / DECIMAL).to_bits() == value.to_bits() => {
                    Token::Decimal(units)
                }
                _ => Token::Float(*value),
            },
            Term::Text(text) => Token::Text(text),
            Term::Var(var) => Token::Var(*var),
            Term::List(items) => Token::List(items.len() as u32),
            Term::Compound(compound) => Token::Compound(&compound.name, compound.args.len() as u32),
            Term::Record(record) => Token::Record(self.number(record.names())),
        };
        self.tokens.push(token);
        term.children().iter().for_each(|child| self.push(child));
    }

    fn number(&mut self, names: &'a [Text]) -> u32 {
        if let Some((_, number)) = self.last.filter(|(last, _)| std::ptr::eq(*last, names)) {
            return number;
        }
        let number = *self.numbers.entry(names).or_insert_with(|| {
            self.names.push(names.iter().map(Text::as_str).collect());
            self.names.len() as u32 - 1
        });
        self.last.insert((names, number)).1
    }

    /// Pushes the term if there is one, and says whether there was.
    fn optional(&mut self, term: Option<&'a Term>) -> bool {
        term.map(|term| self.push(term)).is_some()
    }

    pub fn read(self) -> Option<Reader<'a>> {
        let sorted = |names: Vec<&str>| {
            names.is_sorted_by(|a, b| a < b).then(|| names.into_iter().map(Text::from).collect())
        };
        Some(Reader {
            names: self.names.into_iter().map(sorted).collect::<Option<_>>()?,
            tokens: self.tokens.into_iter(),
        })
    }
}

/// Gives the terms back in order, and ends early if they are malformed.
pub struct Reader<'a> {
    names: Vec<Arc<[Text]>>,
    tokens: std::vec::IntoIter<Token<'a>>,
}

impl Reader<'_> {
    fn term(&mut self, depth: usize) -> Option<Term> {
        Some(match self.tokens.next()? {
            Token::Null => Term::Null,
            Token::Int(value) => Term::Int(value),
            Token::Float(value) => value.is_finite().then_some(Term::Float(value))?,
            Token::Decimal(units) => Term::Float(f64::from(units) / DECIMAL),
            Token::Text(text) => text.into(),
            Token::Var(var) => Term::Var(var),
            Token::List(length) => Term::List(self.children(length as usize, depth)?.into()),
            Token::Compound(name, arity) => {
                Term::apply(name, self.children(arity as usize, depth)?)
            }
            Token::Record(number) => {
                let names = self.names.get(number as usize)?.clone();
                let values = self.children(names.len(), depth)?;
                Record::with_names(names, values).into()
            }
        })
    }

    fn children(&mut self, count: usize, depth: usize) -> Option<Vec<Term>> {
        // A solve can wrap a problem that is already as deep as the limit allows.
        if depth > 2 * MAX_NESTING || count > self.tokens.len() {
            return None;
        }
        let mut children = Vec::with_capacity(count);
        for _ in 0..count {
            children.push(self.term(depth + 1)?);
        }
        Some(children)
    }

    fn optional(&mut self, present: bool) -> Option<Option<Term>> {
        if present { self.next().map(Some) } else { Some(None) }
    }
}

impl Iterator for Reader<'_> {
    type Item = Term;

    fn next(&mut self) -> Option<Term> {
        self.term(0)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Header {
    pub tag: u32,
    pub time: i64,
    /// Positions above this are provisional.
    pub seen: u64,
    /// The provisional position of the first entry.
    pub assumed: u64,
}

#[derive(Serialize, Deserialize)]
enum StoredEntry<'a> {
    Theory {
        file: &'a str,
        source: &'a str,
        clauses: Vec<u32>,
    },
    /// Takes a term for each of `schemas`.
    Version {
        parent: u64,
        reason: &'a str,
        theories: Vec<u64>,
        strategies: Vec<u64>,
        schemas: Vec<&'a str>,
        last_clause: u32,
    },
    /// Takes the problem, the truth if there is one, and the terms of `asked`.
    Episode {
        task: &'a str,
        truth: bool,
        asked: Option<StoredAsk<'a>>,
    },
    /// Takes the problem and the answer.
    Feedback {
        task: &'a str,
        episode: u64,
    },
    Removed,
}

#[derive(Serialize, Deserialize)]
struct StoredAsk<'a> {
    snapshot: [u64; 3],
    /// Whether it first takes the strategy that was chosen.
    strategy: bool,
    outcome: StoredOutcome<'a>,
    /// Each takes its problem, unless the flag says that it is the ask's own, and then its outcome's terms.
    #[serde(borrow)]
    subtasks: Vec<(&'a str, bool, StoredOutcome<'a>)>,
}

/// Takes the answer if there is one.
#[derive(Serialize, Deserialize)]
struct StoredOutcome<'a> {
    answered: bool,
    failed: u32,
    #[serde(borrow)]
    basis: StoredBasis<'a>,
}

#[derive(Serialize, Deserialize)]
enum StoredBasis<'a> {
    Feedback(u64),
    Method(u32),
    Impasse { resolved: bool, precedents: Vec<(u64, f32)>, failure: Option<&'a str> },
}

/// About how many bytes an entry takes.
pub fn estimate(entry: &Entry) -> usize {
    fn bytes(term: &Term) -> usize {
        term.as_str().map_or(6, |text| text.len() + 2)
            + term.children().iter().map(bytes).sum::<usize>()
    }
    match entry {
        Entry::Episode(episode) => {
            32 + bytes(&episode.problem) + episode.truth.as_ref().map_or(0, bytes)
        }
        Entry::Feedback { problem, answer, .. } => 32 + bytes(problem) + bytes(answer),
        Entry::Theory(theory) => theory.source.len(),
        Entry::Version(_) | Entry::Removed => 32,
    }
}

pub fn encode_entries(header: Header, entries: &[Entry]) -> Vec<u8> {
    let mut terms = Terms::default();
    let entries: Vec<StoredEntry> = entries.iter().map(|entry| store(entry, &mut terms)).collect();
    encode(&(header, entries, terms))
}

fn store<'a>(entry: &'a Entry, terms: &mut Terms<'a>) -> StoredEntry<'a> {
    match entry {
        Entry::Theory(StoredTheory { file, source, clauses }) => {
            StoredEntry::Theory { file, source, clauses: clauses.iter().map(|id| id.0).collect() }
        }
        Entry::Version(version) => {
            version.schemas.values().for_each(|schema| terms.push(schema));
            StoredEntry::Version {
                parent: version.parent,
                reason: &version.reason,
                theories: version.theories.clone(),
                strategies: version.strategies.clone(),
                schemas: version.schemas.keys().map(Text::as_str).collect(),
                last_clause: version.last_clause,
            }
        }
        Entry::Episode(Episode { task, problem, asked, truth }) => {
            terms.push(problem);
            let truth = terms.optional(truth.as_ref());
            StoredEntry::Episode {
                task,
                truth,
                asked: asked.as_ref().map(|asked| store_ask(asked, problem, terms)),
            }
        }
        Entry::Feedback { task, episode, problem, answer } => {
            terms.push(problem);
            terms.push(answer);
            StoredEntry::Feedback { task, episode: episode.0 }
        }
        Entry::Removed => StoredEntry::Removed,
    }
}

fn store_ask<'a>(asked: &'a Asked, problem: &Term, terms: &mut Terms<'a>) -> StoredAsk<'a> {
    let Snapshot { version, position, own } = asked.snapshot;
    let strategy = terms.optional(asked.strategy.as_ref());
    let outcome = store_outcome(&asked.outcome, terms);
    let subtasks = asked.subtasks.iter().map(|subtask| {
        let same = !terms.optional(Some(&subtask.problem).filter(|own| *own != problem));
        (subtask.task.as_str(), same, store_outcome(&subtask.outcome, terms))
    });
    StoredAsk {
        snapshot: [version, position, own],
        strategy,
        outcome,
        subtasks: subtasks.collect(),
    }
}

fn store_outcome<'a>(outcome: &'a Outcome, terms: &mut Terms<'a>) -> StoredOutcome<'a> {
    let basis = match &outcome.basis {
        Basis::Feedback(episode) => StoredBasis::Feedback(episode.0),
        Basis::Method(clause) => StoredBasis::Method(clause.0),
        Basis::Impasse(resolution) => StoredBasis::Impasse {
            resolved: resolution.answer.is_some(),
            precedents: resolution
                .precedents
                .iter()
                .map(|cited| (cited.episode.0, cited.distance))
                .collect(),
            failure: resolution.failure.as_deref(),
        },
    };
    StoredOutcome {
        answered: terms.optional(outcome.answer.as_ref()),
        failed: outcome.failed,
        basis,
    }
}

/// Decodes the block that was committed at position `first`.
pub fn decode_entries(body: &[u8], first: u64) -> Option<(Header, Vec<Entry>)> {
    let (header, entries, terms): (Header, Vec<StoredEntry>, Terms) = decode(body)?;
    let mut loader = Loader {
        terms: terms.read()?,
        seen: header.seen,
        shift: first.checked_sub(header.assumed)?,
    };
    Some((header, entries.into_iter().map(|entry| loader.entry(entry)).collect::<Option<_>>()?))
}

struct Loader<'a> {
    terms: Reader<'a>,
    seen: u64,
    shift: u64,
}

impl Loader<'_> {
    fn position(&self, position: u64) -> u64 {
        if position > self.seen { position.wrapping_add(self.shift) } else { position }
    }

    fn id(&self, bits: u64) -> EpisodeId {
        EpisodeId(bits).moved(|position| self.position(position))
    }

    fn entry(&mut self, entry: StoredEntry) -> Option<Entry> {
        Some(match entry {
            StoredEntry::Theory { file, source, clauses } => Entry::Theory(StoredTheory {
                file: file.into(),
                source: source.into(),
                clauses: clauses.into_iter().map(ClauseId).collect(),
            }),
            StoredEntry::Version { parent, reason, theories, strategies, schemas, last_clause } => {
                let [theories, strategies] = [theories, strategies]
                    .map(|shelf| shelf.into_iter().map(|at| self.position(at)).collect());
                let schemas = schemas
                    .into_iter()
                    .map(|task| Some((task.into(), self.terms.next()?)))
                    .collect::<Option<_>>()?;
                Entry::Version(Version {
                    parent: self.position(parent),
                    reason: reason.into(),
                    theories,
                    strategies,
                    schemas,
                    last_clause,
                })
            }
            StoredEntry::Episode { task, truth, asked } => {
                let (problem, truth) = (self.terms.next()?, self.terms.optional(truth)?);
                let asked = match asked {
                    Some(asked) => Some(self.ask(asked, &problem)?),
                    None => None,
                };
                Entry::Episode(Episode { task: task.into(), problem, asked, truth })
            }
            StoredEntry::Feedback { task, episode } => Entry::Feedback {
                task: task.into(),
                episode: self.id(episode),
                problem: self.terms.next()?,
                answer: self.terms.next()?,
            },
            StoredEntry::Removed => Entry::Removed,
        })
    }

    fn ask(&mut self, asked: StoredAsk, problem: &Term) -> Option<Asked> {
        let [version, position, own] = asked.snapshot;
        let strategy = self.terms.optional(asked.strategy)?;
        let (snapshot, outcome) = (
            Snapshot { version: self.position(version), position, own },
            self.outcome(asked.outcome)?,
        );
        let subtasks = asked.subtasks.into_iter().map(|(task, same, outcome)| {
            let problem = self.terms.optional(!same)?.unwrap_or_else(|| problem.clone());
            Some(Subtask { task: task.into(), problem, outcome: self.outcome(outcome)? })
        });
        Some(Asked { snapshot, strategy, outcome, subtasks: subtasks.collect::<Option<_>>()? })
    }

    fn outcome(&mut self, outcome: StoredOutcome) -> Option<Outcome> {
        let answer = self.terms.optional(outcome.answered)?;
        let basis = match outcome.basis {
            StoredBasis::Feedback(episode) => Basis::Feedback(self.id(episode)),
            StoredBasis::Method(clause) => Basis::Method(ClauseId(clause)),
            StoredBasis::Impasse { resolved, precedents, failure } => Basis::Impasse(Resolution {
                answer: answer.clone().filter(|_| resolved),
                precedents: precedents
                    .into_iter()
                    .map(|(episode, distance)| Cited { episode: self.id(episode), distance })
                    .collect(),
                failure: failure.map(Box::from),
            }),
        };
        Some(Outcome { answer, failed: outcome.failed, basis })
    }
}
