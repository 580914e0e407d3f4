//! The stored format, and the only module that names the encoding library.
//!
//! The types here are kept apart from those in memory, which are free to change. Changing one of
//! these is a new [`FORMAT`]. Terms are stored as one flat array of tokens for a whole block, and
//! its entries take them in order.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};

use super::lesson::{Lesson, State};
use super::terms::{Reader, Terms};
use super::{
    Asked, Basis, Bill, Cited, Entry, Episode, EpisodeId, ImpasseKind, Move, Outcome, Resolution,
    Series, Snapshot, StoredTheory, Subtask, TrackRecord, Witness,
};
use crate::term::{Term, Text};
use crate::theory::{ClauseId, Footing, Version};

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

pub fn digest(bytes: &[u8]) -> i64 {
    xxhash_rust::xxh3::xxh3_64(bytes) as i64
}

/// That of a row. It should take in where the row belongs, so that one in the wrong place fails too.
pub fn checksum(row: &impl Serialize) -> i64 {
    digest(&encode(row))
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
        model: Option<&'a serde_bytes::Bytes>,
        rests_on: Vec<(&'a str, bool, u64, u64)>,
        erased: bool,
    },
    /// Takes a term for each of `schemas`.
    Version {
        parent: u64,
        reason: &'a str,
        cases: Option<&'a str>,
        repeats: Vec<[u64; 2]>,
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
    /// Takes the problem, the answer and the trial.
    Feedback {
        task: &'a str,
        episode: u64,
        by: u8,
    },
    Erased(Vec<(&'a str, bool)>),
    /// As JSON.
    Lesson(String),
    Expired(u64, Vec<(&'a str, bool)>),
    Dismissed(u64),
}

const WITNESSES: [Witness; 3] = [Witness::Person, Witness::Auditor, Witness::Teacher];

#[derive(Serialize, Deserialize)]
struct StoredAsk<'a> {
    snapshot: [u64; 3],
    /// Whether it first takes the strategy that was chosen.
    strategy: bool,
    max_error: Option<f64>,
    /// Whether it then takes its run's course.
    course: bool,
    outcome: StoredOutcome<'a>,
    /// Each takes its problem, unless the first flag says that it is the ask's own, and then its
    /// outcome's terms. The second says that it was abandoned.
    #[serde(borrow)]
    subtasks: Vec<(&'a str, bool, bool, StoredOutcome<'a>)>,
}

/// Takes the answer if there is one.
#[derive(Serialize, Deserialize)]
struct StoredOutcome<'a> {
    ending: StoredEnding,
    /// Runs of consecutive ids, as the first and the count. They are short, so that a few bytes
    /// cannot stand for very many.
    failed: Vec<(u32, u8)>,
    #[serde(borrow)]
    basis: StoredBasis<'a>,
}

#[derive(Serialize, Deserialize)]
enum StoredEnding {
    Unanswered,
    Answered,
    Billed { answered: bool, replied: bool, costs: Vec<(u32, f32)> },
}

#[derive(Serialize, Deserialize)]
enum StoredBasis<'a> {
    Feedback(u64),
    Method(u32),
    Learned(u32),
    Bound(Option<&'a str>),
    /// Takes the strategy, and then the terms of its moves.
    Impasse {
        kind: u8,
        resolved: bool,
        precedents: Vec<(u64, Option<f32>)>,
        moves: Vec<StoredMove<'a>>,
    },
    Unfinished,
    Erased,
    Tool(f32, Option<&'a str>),
}

/// The first three, `Withheld` and `Searched` each take a term.
#[derive(Serialize, Deserialize)]
enum StoredMove<'a> {
    Lost(Option<&'a str>),
    Won,
    Matched(u64),
    Failed(u32),
    Reused(u32),
    Constructed(&'a str),
    Modelled,
    Corrected,
    Unrelated,
    Confidence(f32),
    Bounded(f64, Option<&'a str>),
    Withheld,
    Searched,
    Remarked(&'a str),
    Deferred,
    Audited,
    /// The method, its tries and its failures.
    Weighed([u32; 3], f32),
}

/// About how many bytes an entry takes.
pub fn estimate(entry: &Entry) -> usize {
    fn bytes(term: &Term) -> usize {
        term.as_str().map_or(6, |text| text.len() + 2)
            + term.children().iter().map(bytes).sum::<usize>()
    }
    match entry {
        Entry::Episode(episode) => {
            let subtasks = episode
                .subtasks()
                .iter()
                .map(|subtask| 32 + subtask.outcome.answer.as_ref().map_or(0, bytes));
            32 + subtasks.sum::<usize>()
                + bytes(&episode.problem)
                + episode.truth.as_ref().map_or(0, bytes)
        }
        Entry::Feedback { problem, answer, .. } => 32 + bytes(problem) + bytes(answer),
        Entry::Theory(theory) => {
            theory.source.len() + theory.model.as_ref().map_or(0, |model| model.len())
        }
        Entry::Lesson(_) => 4096,
        Entry::Version(_) | Entry::Erased(_) | Entry::Expired(..) | Entry::Dismissed(_) => 32,
    }
}

pub fn encode_entries(header: Header, entries: &[Entry]) -> Vec<u8> {
    let mut terms = Terms::default();
    let entries: Vec<StoredEntry> = entries.iter().map(|entry| store(entry, &mut terms)).collect();
    encode(&(header, entries, terms))
}

fn store<'a>(entry: &'a Entry, terms: &mut Terms<'a>) -> StoredEntry<'a> {
    match entry {
        Entry::Theory(StoredTheory { file, source, clauses, model, rests_on, erased }) => {
            let model = model.as_deref().map(serde_bytes::Bytes::new);
            StoredEntry::Theory {
                file,
                source,
                clauses: clauses.iter().map(|id| id.0).collect(),
                model,
                rests_on: rests_on
                    .iter()
                    .map(|on| (on.task.as_str(), on.asks, on.through, on.count))
                    .collect(),
                erased: *erased,
            }
        }
        Entry::Version(version) => {
            version.schemas.values().for_each(|schema| terms.push(schema));
            StoredEntry::Version {
                parent: version.parent,
                reason: &version.reason,
                cases: version.cases.as_deref(),
                repeats: version.repeats.clone(),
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
        Entry::Feedback { task, episode, problem, answer, trial, by } => {
            [problem, answer, trial].into_iter().for_each(|term| terms.push(term));
            StoredEntry::Feedback { task, episode: episode.0, by: *by as u8 }
        }
        Entry::Lesson(lesson) => {
            StoredEntry::Lesson(serde_json::to_string(lesson).expect("a lesson has text for keys"))
        }
        Entry::Erased(lost) => StoredEntry::Erased(store_series(lost)),
        Entry::Expired(count, lost) => StoredEntry::Expired(*count, store_series(lost)),
        Entry::Dismissed(episode) => StoredEntry::Dismissed(episode.0),
    }
}

fn store_series(all: &[Series]) -> Vec<(&str, bool)> {
    all.iter().map(|series| (series.task.as_str(), series.asks)).collect()
}

fn load_series(all: Vec<(&str, bool)>) -> Vec<Series> {
    all.into_iter().map(|(task, asks)| Series { task: task.into(), asks }).collect()
}

fn store_ask<'a>(asked: &'a Asked, problem: &Term, terms: &mut Terms<'a>) -> StoredAsk<'a> {
    let Snapshot { version, position, own } = asked.snapshot;
    let strategy = terms.optional(asked.strategy.as_ref());
    let course = terms.optional(asked.course.as_ref());
    let outcome = store_outcome(&asked.outcome, terms);
    let subtasks = asked.subtasks.iter().map(|subtask| {
        let same = !terms.optional(Some(&subtask.problem).filter(|own| *own != problem));
        (subtask.task.as_str(), same, subtask.abandoned, store_outcome(&subtask.outcome, terms))
    });
    StoredAsk {
        snapshot: [version, position, own],
        strategy,
        max_error: asked.max_error,
        course,
        outcome,
        subtasks: subtasks.collect(),
    }
}

fn store_outcome<'a>(outcome: &'a Outcome, terms: &mut Terms<'a>) -> StoredOutcome<'a> {
    let answered = terms.optional(outcome.answer.as_ref());
    let basis = match &outcome.basis {
        Basis::Feedback(episode) => StoredBasis::Feedback(episode.0),
        Basis::Method(clause) => StoredBasis::Method(clause.0),
        Basis::Learned(clause) => StoredBasis::Learned(clause.0),
        Basis::Bound(failure) => StoredBasis::Bound(failure.as_deref()),
        Basis::Tool(cost, failure) => StoredBasis::Tool(*cost, failure.as_deref()),
        Basis::Impasse(resolution) => {
            let Resolution { kind, strategy, answer, precedents, moves } = &**resolution;
            terms.push(strategy);
            StoredBasis::Impasse {
                kind: *kind as u8,
                resolved: answer.is_some(),
                precedents: precedents
                    .iter()
                    .map(|cited| (cited.episode.0, cited.distance))
                    .collect(),
                moves: moves.iter().map(|made| store_move(made, terms)).collect(),
            }
        }
        Basis::Unfinished => StoredBasis::Unfinished,
        Basis::Erased => StoredBasis::Erased,
    };
    let runs = outcome.failed.chunk_by(|a, b| a.0.checked_add(1) == Some(b.0));
    let runs = runs.flat_map(|run| run.chunks(u8::MAX.into()));
    let ending = match outcome.bill.as_deref() {
        Some(Bill { costs, replied }) => {
            let costs = costs.iter().map(|(method, cost)| (method.0, *cost)).collect();
            StoredEnding::Billed { answered, replied: *replied, costs }
        }
        None if answered => StoredEnding::Answered,
        None => StoredEnding::Unanswered,
    };
    StoredOutcome { ending, failed: runs.map(|run| (run[0].0, run.len() as u8)).collect(), basis }
}

fn store_move<'a>(made: &'a Move, terms: &mut Terms<'a>) -> StoredMove<'a> {
    let (stored, term) = match made {
        Move::Lost(strategy, failure) => (StoredMove::Lost(failure.as_deref()), Some(strategy)),
        Move::Won(strategy) => (StoredMove::Won, Some(strategy)),
        Move::Matched(count, criteria) => (StoredMove::Matched(*count), Some(criteria)),
        Move::Failed(clause) => (StoredMove::Failed(clause.0), None),
        Move::Reused(clause) => (StoredMove::Reused(clause.0), None),
        Move::Constructed(clauses) => (StoredMove::Constructed(clauses), None),
        Move::Modelled => (StoredMove::Modelled, None),
        Move::Unrelated => (StoredMove::Unrelated, None),
        Move::Corrected => (StoredMove::Corrected, None),
        Move::Confidence(confidence) => (StoredMove::Confidence(*confidence), None),
        Move::Bounded(rate, doubt) => (StoredMove::Bounded(*rate, doubt.as_deref()), None),
        Move::Withheld(answer) => (StoredMove::Withheld, Some(answer)),
        Move::Searched(record) => (StoredMove::Searched, Some(record)),
        Move::Remarked(words) => (StoredMove::Remarked(words), None),
        Move::Deferred => (StoredMove::Deferred, None),
        Move::Audited => (StoredMove::Audited, None),
        Move::Weighed(TrackRecord { method, tried, failed, cost }) => {
            (StoredMove::Weighed([method.0, *tried, *failed], *cost), None)
        }
    };
    terms.optional(term);
    stored
}

pub fn decode_header(body: &[u8]) -> Option<Header> {
    Some(bincode::serde::decode_from_slice(body, bincode::config::standard()).ok()?.0)
}

/// Decodes the block that was committed at position `first`.
pub fn decode_entries(body: &[u8], first: u64) -> Option<(Header, Vec<Entry>)> {
    let (header, entries, terms): (Header, Vec<StoredEntry>, Terms) = decode(body)?;
    let mut loader = Loader {
        terms: terms.read()?,
        tag: header.tag,
        seen: header.seen,
        shift: first.checked_sub(header.assumed)?,
    };
    Some((header, entries.into_iter().map(|entry| loader.entry(entry)).collect::<Option<_>>()?))
}

struct Loader<'a> {
    terms: Reader<'a>,
    tag: u32,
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
            StoredEntry::Theory { file, source, clauses, model, rests_on, erased } => {
                Entry::Theory(StoredTheory {
                    file: file.into(),
                    source: source.into(),
                    clauses: clauses.into_iter().map(ClauseId).collect(),
                    model: model.map(|bytes| bytes[..].into()),
                    rests_on: rests_on
                        .into_iter()
                        .map(|(task, asks, through, count)| Footing {
                            task: task.into(),
                            asks,
                            through: self.position(through),
                            count,
                        })
                        .collect(),
                    erased,
                })
            }
            StoredEntry::Version {
                parent,
                reason,
                cases,
                repeats,
                theories,
                strategies,
                schemas,
                last_clause,
            } => {
                let [theories, strategies] = [theories, strategies]
                    .map(|shelf| shelf.into_iter().map(|at| self.position(at)).collect());
                let schemas = schemas
                    .into_iter()
                    .map(|task| Some((task.into(), self.terms.next()?)))
                    .collect::<Option<_>>()?;
                Entry::Version(Version {
                    parent: self.position(parent),
                    reason: reason.into(),
                    cases: cases.map(Text::from),
                    repeats,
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
            StoredEntry::Feedback { task, episode, by } => Entry::Feedback {
                task: task.into(),
                episode: self.id(episode),
                problem: self.terms.next()?,
                answer: self.terms.next()?,
                trial: self.terms.next()?,
                by: *WITNESSES.get(usize::from(by))?,
            },
            StoredEntry::Lesson(json) => Entry::Lesson(self.lesson(&json)?.into()),
            StoredEntry::Erased(lost) => Entry::Erased(load_series(lost)),
            StoredEntry::Expired(count, lost) => Entry::Expired(count, load_series(lost)),
            StoredEntry::Dismissed(episode) => Entry::Dismissed(self.id(episode)),
        })
    }

    /// A lesson of a run may name that run's episodes anywhere in its words.
    fn lesson(&self, json: &str) -> Option<Lesson> {
        static ID: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("e[0-9]+-[0-9a-z]{6}").expect("the pattern is sound"));
        let moved = |found: &Captures| match found[0].parse::<EpisodeId>() {
            Ok(id) if id.tag() == self.tag => self.id(id.0).to_string(),
            _ => found[0].to_owned(),
        };
        let json = if self.shift == 0 { json.into() } else { ID.replace_all(json, moved) };
        let mut lesson: Lesson = serde_json::from_str(&json).ok()?;
        lesson.through = self.position(lesson.through);
        for goal in &mut lesson.goals {
            if let State::Suspended { after, .. } = &mut goal.state {
                *after = self.position(*after);
            }
        }
        Some(lesson)
    }

    fn ask(&mut self, asked: StoredAsk, problem: &Term) -> Option<Asked> {
        let [version, position, own] = asked.snapshot;
        let strategy = self.terms.optional(asked.strategy)?;
        let course = self.terms.optional(asked.course)?;
        let (snapshot, outcome) = (
            Snapshot { version: self.position(version), position, own },
            self.outcome(asked.outcome)?,
        );
        let subtasks = asked.subtasks.into_iter().map(|(task, same, abandoned, outcome)| {
            let problem = self.terms.optional(!same)?.unwrap_or_else(|| problem.clone());
            Some(Subtask { task: task.into(), problem, outcome: self.outcome(outcome)?, abandoned })
        });
        Some(Asked {
            snapshot,
            strategy,
            max_error: asked.max_error,
            course,
            outcome,
            subtasks: subtasks.collect::<Option<_>>()?,
        })
    }

    fn outcome(&mut self, outcome: StoredOutcome) -> Option<Outcome> {
        let (answered, bill) = match outcome.ending {
            StoredEnding::Unanswered => (false, None),
            StoredEnding::Answered => (true, None),
            StoredEnding::Billed { answered, replied, costs } => {
                let costs = costs.into_iter().map(|(id, cost)| (ClauseId(id), cost)).collect();
                (answered, Some(Bill { costs, replied }.into()))
            }
        };
        let answer = self.terms.optional(answered)?;
        let basis = match outcome.basis {
            StoredBasis::Feedback(episode) => Basis::Feedback(self.id(episode)),
            StoredBasis::Method(clause) => Basis::Method(ClauseId(clause)),
            StoredBasis::Learned(clause) => Basis::Learned(ClauseId(clause)),
            StoredBasis::Bound(failure) => Basis::Bound(failure.map(Box::from)),
            StoredBasis::Tool(cost, failure) => Basis::Tool(cost, failure.map(Box::from)),
            StoredBasis::Impasse { kind, resolved, precedents, moves } => {
                Basis::Impasse(Box::new(Resolution {
                    kind: *ImpasseKind::ALL.get(usize::from(kind))?,
                    strategy: self.terms.next()?,
                    answer: answer.clone().filter(|_| resolved),
                    precedents: precedents
                        .into_iter()
                        .map(|(episode, distance)| Cited { episode: self.id(episode), distance })
                        .collect(),
                    moves: moves.into_iter().map(|made| self.made(made)).collect::<Option<_>>()?,
                }))
            }
            StoredBasis::Unfinished => Basis::Unfinished,
            StoredBasis::Erased => Basis::Erased,
        };
        let mut failed = Vec::new();
        for (first, count) in outcome.failed {
            let last = first.checked_add(count.checked_sub(1)?.into())?;
            failed.extend((first..=last).map(ClauseId));
        }
        Some(Outcome { answer, failed, basis, bill })
    }

    fn made(&mut self, made: StoredMove) -> Option<Move> {
        Some(match made {
            StoredMove::Lost(failure) => Move::Lost(self.terms.next()?, failure.map(Box::from)),
            StoredMove::Won => Move::Won(self.terms.next()?),
            StoredMove::Matched(count) => Move::Matched(count, self.terms.next()?),
            StoredMove::Failed(clause) => Move::Failed(ClauseId(clause)),
            StoredMove::Reused(clause) => Move::Reused(ClauseId(clause)),
            StoredMove::Constructed(clauses) => Move::Constructed(clauses.into()),
            StoredMove::Modelled => Move::Modelled,
            StoredMove::Unrelated => Move::Unrelated,
            StoredMove::Corrected => Move::Corrected,
            StoredMove::Confidence(confidence) => Move::Confidence(confidence),
            StoredMove::Bounded(rate, doubt) => Move::Bounded(rate, doubt.map(Box::from)),
            StoredMove::Withheld => Move::Withheld(self.terms.next()?),
            StoredMove::Searched => Move::Searched(self.terms.next()?),
            StoredMove::Remarked(words) => Move::Remarked(words.into()),
            StoredMove::Deferred => Move::Deferred,
            StoredMove::Audited => Move::Audited,
            StoredMove::Weighed([method, tried, failed], cost) => {
                Move::Weighed(TrackRecord { method: ClauseId(method), tried, failed, cost })
            }
        })
    }
}
