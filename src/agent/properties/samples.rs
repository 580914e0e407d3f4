//! Random entries, theories and damage.

use fastrand::Rng;

use crate::memory::lesson::{Goal, Lesson, State};
use crate::memory::{
    Asked, Basis, Bill, Cited, Entry, Episode, EpisodeId, ImpasseKind, Move, Outcome, Resolution,
    Series, Snapshot, StoredTheory, Subtask, TrackRecord, Witness,
};
use crate::recall::Schema;
use crate::term::{Record, Term, Text};
use crate::theory::{ClauseId, Footing, Version};

/// Entries refer to positions below this.
pub const KNOWN: u64 = 1000;

fn pick<T: Clone>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())].clone()
}

fn some<T>(rng: &mut Rng, most: usize, mut one: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..=most)).map(|_| one(rng)).collect()
}

fn maybe<T>(rng: &mut Rng, one: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    rng.bool().then(|| one(rng))
}

fn text(rng: &mut Rng) -> Text {
    let texts = ["", "a", "b", "$var", "Zoë", "two words", "007", "\"\\\n", "2026-03-01", "名前"];
    pick(rng, &texts).into()
}

fn record(rng: &mut Rng, depth: u32) -> Term {
    let fields = some(rng, 4, |rng| (text(rng), term(rng, depth)));
    let distinct: std::collections::BTreeMap<_, _> = fields.into_iter().collect();
    Record::new(distinct.into_iter().collect()).expect("the names differ").into()
}

fn term(rng: &mut Rng, depth: u32) -> Term {
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => Term::Int(rng.i64(..) >> rng.u8(..64)),
        1 => Term::Float(pick(rng, &[-0.0, 2.0, 0.1, -12.3456, 214_748.364_8, 1e300, 5e-324])),
        2 => Term::Float(rng.f64()),
        3 => Term::Text(text(rng)),
        4 => some(rng, 3, |rng| maybe(rng, |rng| term(rng, depth - 1)).unwrap_or_default())
            .into_iter()
            .collect(),
        5 => Term::apply(text(rng), some(rng, 3, |rng| term(rng, depth - 1))),
        _ => record(rng, depth - 1),
    }
}

fn id(rng: &mut Rng) -> EpisodeId {
    EpisodeId::new(rng.u64(1..KNOWN), rng.u32(..1 << EpisodeId::TAG_BITS))
}

fn clause(rng: &mut Rng) -> ClauseId {
    ClauseId(rng.u32(..) >> rng.u8(..32))
}

fn made(rng: &mut Rng) -> Move {
    let (about, words) = (term(rng, 1), maybe(rng, |rng| Box::from(text(rng).as_str())));
    match rng.u8(..17) {
        0 => Move::Lost(about, words),
        1 => Move::Won(about),
        2 => Move::Failed(clause(rng)),
        3 => Move::Reused(clause(rng)),
        4 => Move::Matched(rng.u64(..), about),
        5 => Move::Constructed(words.unwrap_or_default()),
        6 => Move::Modelled,
        7 => Move::Corrected,
        8 => Move::Unrelated,
        9 => Move::Confidence(rng.f32()),
        10 => Move::Bounded(rng.f64(), words),
        11 => Move::Searched(about),
        12 => Move::Remarked(words.unwrap_or_default()),
        13 => Move::Deferred,
        14 => Move::Audited,
        15 => Move::Weighed(TrackRecord {
            method: clause(rng),
            tried: rng.u32(..),
            failed: rng.u32(..),
            cost: rng.f32(),
        }),
        _ => Move::Withheld(about),
    }
}

fn outcome(rng: &mut Rng) -> Outcome {
    let answer = maybe(rng, |rng| term(rng, 2));
    let basis = match rng.u8(..10) {
        0 => Basis::Feedback(id(rng)),
        1 => Basis::Method(clause(rng)),
        2 => Basis::Learned(clause(rng)),
        3 => Basis::Bound(maybe(rng, |rng| text(rng).as_str().into())),
        4 => Basis::Unfinished,
        5 => Basis::Erased,
        6 => Basis::Tool(rng.f32(), maybe(rng, |rng| text(rng).as_str().into())),
        _ => Basis::Impasse(Box::new(Resolution {
            kind: pick(rng, &ImpasseKind::ALL),
            strategy: term(rng, 1),
            answer: answer.clone().filter(|_| rng.bool()),
            precedents: some(rng, 3, |rng| Cited {
                episode: id(rng),
                distance: maybe(rng, Rng::f32),
            }),
            moves: some(rng, 4, made),
        })),
    };
    let run = |rng: &mut Rng| {
        let first = pick(rng, &[0, 7, u32::MAX - 2, u32::MAX]);
        (first..=first.saturating_add(pick(rng, &[0, 1, 1, 2, 254, 255, 600]))).map(ClauseId)
    };
    let bill = maybe(rng, |rng| {
        Bill { costs: some(rng, 2, |rng| (clause(rng), rng.f32())), replied: rng.bool() }.into()
    });
    Outcome { answer, failed: some(rng, 2, run).into_iter().flatten().collect(), basis, bill }
}

fn asked(rng: &mut Rng, problem: &Term) -> Asked {
    let [version, position, own] = [(); 3].map(|()| rng.u64(..KNOWN));
    let subtask = |rng: &mut Rng| Subtask {
        task: text(rng),
        problem: maybe(rng, |rng| term(rng, 2)).unwrap_or_else(|| problem.clone()),
        outcome: outcome(rng),
        abandoned: rng.bool(),
    };
    Asked {
        snapshot: Snapshot { version, position, own },
        strategy: maybe(rng, |rng| term(rng, 1)),
        max_error: maybe(rng, |rng| 0.01 + rng.f64() / 2.0),
        course: maybe(rng, |rng| term(rng, 2)),
        outcome: outcome(rng),
        subtasks: some(rng, 2, subtask),
    }
}

/// One that passes the audit at any position from [`KNOWN`] on.
pub fn entry(rng: &mut Rng) -> Entry {
    let (task, problem) = (text(rng), record(rng, 3));
    match rng.u8(..10) {
        0 => Entry::Theory(StoredTheory {
            file: task,
            source: "t(_, a).".into(),
            clauses: vec![clause(rng)],
            model: None,
            rests_on: some(rng, 2, |rng| Footing {
                task: text(rng),
                asks: rng.bool(),
                through: rng.u64(..KNOWN),
                count: rng.u64(..),
            }),
            erased: rng.bool(),
        }),
        1 => Entry::Version(Version {
            parent: rng.u64(..KNOWN),
            reason: text(rng).into(),
            cases: maybe(rng, text),
            repeats: some(rng, 2, |rng| [rng.u64(..99), rng.u64(..99)]),
            theories: some(rng, 3, |rng| rng.u64(..KNOWN)),
            strategies: some(rng, 3, |rng| rng.u64(..KNOWN)),
            schemas: [(task, Schema::default().to_term())].into(),
            last_clause: rng.u32(..1 << 20),
        }),
        2 => Entry::Feedback {
            task,
            episode: id(rng),
            problem,
            answer: term(rng, 2),
            trial: term(rng, 2),
            by: pick(rng, &[Witness::Person, Witness::Auditor, Witness::Teacher]),
        },
        3 => Entry::Erased(some(rng, 2, |rng| Series { task: text(rng), asks: rng.bool() })),
        5 => Entry::Dismissed(id(rng)),
        4 => Entry::Lesson(Box::new(Lesson {
            task,
            through: rng.u64(..KNOWN),
            goals: some(rng, 2, |rng| Goal {
                goal: text(rng).into(),
                priority: rng.i64(..),
                episode: maybe(rng, id),
                state: State::Suspended { awaits: text(rng).into(), after: rng.u64(..KNOWN) },
            }),
            fault: maybe(rng, |rng| text(rng).into()),
            ..Lesson::default()
        })),
        _ => {
            let asked = maybe(rng, |rng| asked(rng, &problem));
            let truth = (asked.is_none() || rng.bool()).then(|| term(rng, 2));
            Entry::Episode(Episode { task, problem, asked, truth })
        }
    }
}

/// The text of a term, which is more often well formed than not.
fn phrase(rng: &mut Rng, depth: u32) -> String {
    let leaves = "a 'B' \"x\\ty\" X Y _ P.age P.'a\\x20\\b'.c 0 -1 1.5e3 0'a 0xff [] {} ! - + (,) '-' mod é 'e\\x301\\'";
    let operators = ", ; -> = is < + - * ** ^ : mod =..";
    let word =
        |rng: &mut Rng, words: &'static str| pick(rng, &words.split(' ').collect::<Vec<_>>());
    if depth == 0 {
        return word(rng, leaves).into();
    }
    let [a, b] = [(); 2].map(|()| {
        let depth = rng.u32(..depth);
        phrase(rng, depth)
    });
    match rng.u8(..8) {
        0 => format!("{}({a}, {b})", word(rng, "f 'g\\n' - = '[|]' '.' {}")),
        1 => format!("[{a}{}{b}]", word(rng, ", |")),
        2 => format!("{} {a}", word(rng, "- \\+ \\ + dynamic")),
        3 => format!("{{{a}}}"),
        4 => format!("{a} {} {b}", word(rng, operators)),
        _ => format!("({a} {} {b})", word(rng, operators)),
    }
}

pub fn source(rng: &mut Rng) -> String {
    let [a, b, c] = [2, 3, 2].map(|depth| phrase(rng, depth));
    match rng.u8(..4) {
        0 => format!("t({a}, {b})."),
        1 => format!("% note\nname: t(P, {a}) :- g({b}) /* and */, \\+ X = ({c})."),
        2 => format!(":- op({}, xfy, likes).\nt(a likes {a}) :- {c}.", rng.u16(..1300)),
        _ => format!("{a} :- {b}."),
    }
}

/// Flips, replaces, adds, drops or repeats a few bytes, or cuts them short.
pub fn spoiled(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.u8(1..=3) {
        let at = rng.usize(..bytes.len());
        let span = at..bytes.len().min(at + rng.usize(1..12));
        match rng.u8(..16) {
            0..6 => bytes[at] ^= 1 << rng.u8(..8),
            6..10 => bytes[at] = bytes[rng.usize(..bytes.len())],
            // The greatest numbers of 32 and of 64 bits, as they are encoded.
            10 => drop(bytes.splice(at..=at, [252, 255, 255, 255, 255])),
            11 => drop(bytes.splice(at..=at, [253].into_iter().chain([255; 8]))),
            12 => bytes.truncate(at + 1),
            13 if at > 0 => drop(bytes.drain(span)),
            _ => drop(bytes.splice(at..at, bytes[span].to_vec())),
        }
    }
    bytes
}
