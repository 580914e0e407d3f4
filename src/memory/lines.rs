//! The log as JSON Lines: a [`Heading`], and then a line for each entry. `docs/export.md` has the format.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lesson::Lesson;
use super::{Asked, Entry, Episode, EpisodeId, Move, Outcome, Series, StoredTheory, Witness};
use crate::term::exact::{self, Exact};
use crate::term::{Term, Text};
use crate::theory::{ClauseId, Footing, Version};

#[derive(Serialize, Deserialize)]
pub struct Heading {
    /// The [format](super::codec::FORMAT).
    pub export: i64,
    pub agent: Text,
    /// How many positions the lines take, so that a file which was cut short is noticed.
    pub entries: u64,
    /// The position of the version in force.
    pub in_force: u64,
}

/// Any entry. One of the first seven fields has its id, and says what it is.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    episode: Option<EpisodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    feedback: Option<EpisodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    theory: Option<EpisodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<EpisodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tombstone: Option<EpisodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lesson: Option<EpisodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dismissal: Option<EpisodeId>,
    time: Text,

    #[serde(skip_serializing_if = "Option::is_none")]
    on: Option<EpisodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<Text>,
    #[serde(with = "exact::optional", skip_serializing_if = "Option::is_none")]
    problem: Option<Term>,
    #[serde(with = "exact::optional", skip_serializing_if = "Option::is_none")]
    truth: Option<Term>,
    #[serde(skip_serializing_if = "Option::is_none")]
    asked: Option<Asked>,
    #[serde(skip_serializing_if = "Option::is_none")]
    audited: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    teacher: bool,
    #[serde(with = "exact::optional", skip_serializing_if = "Option::is_none")]
    trial: Option<Term>,

    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    clauses: Option<Vec<ClauseId>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rests_on: Option<Vec<Footing>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    erased: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,

    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cases: Option<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    repeats: Vec<[u64; 2]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    theories: Option<Vec<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    strategies: Option<Vec<u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_clause: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    schemas: Option<BTreeMap<Text, Exact>>,

    #[serde(skip_serializing_if = "Option::is_none")]
    was_in: Option<Vec<Series>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expired: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<Box<Lesson>>,
}

/// Adds an entry's line, with its end. `time` is as RFC 3339 has it.
pub fn write(id: EpisodeId, entry: Entry, time: &str, out: &mut Vec<u8>) {
    let (id, blank) = (Some(id), Line { time: time.into(), ..Line::default() });
    let line = match entry {
        Entry::Episode(Episode { task, problem, asked, truth }) => {
            Line { episode: id, task: Some(task), problem: Some(problem), truth, asked, ..blank }
        }
        Entry::Feedback { task, episode, problem, answer, trial, by } => Line {
            feedback: id,
            on: Some(episode),
            task: Some(task),
            problem: Some(problem),
            truth: Some(answer),
            audited: Some(by == Witness::Auditor),
            teacher: by == Witness::Teacher,
            trial: Some(trial),
            ..blank
        },
        Entry::Theory(StoredTheory { file, source, clauses, model, rests_on, erased }) => Line {
            theory: id,
            file: Some(file),
            source: Some(source),
            clauses: Some(clauses),
            rests_on: Some(rests_on).filter(|rests_on| !rests_on.is_empty()),
            erased: erased.then_some(true),
            model: model.map(|bytes| BASE64.encode(bytes)),
            ..blank
        },
        Entry::Version(Version {
            parent,
            reason,
            cases,
            repeats,
            theories,
            strategies,
            schemas,
            last_clause,
        }) => Line {
            version: id,
            parent: Some(parent),
            reason: Some(reason),
            cases,
            repeats,
            theories: Some(theories),
            strategies: Some(strategies),
            last_clause: Some(last_clause),
            schemas: Some(
                schemas.into_iter().map(|(task, schema)| (task, Exact(schema))).collect(),
            ),
            ..blank
        },
        Entry::Lesson(lesson) => Line { lesson: id, record: Some(lesson), ..blank },
        Entry::Erased(series) => Line { tombstone: id, was_in: Some(series), ..blank },
        Entry::Expired(count, series) => {
            Line { tombstone: id, was_in: Some(series), expired: Some(count), ..blank }
        }
        Entry::Dismissed(episode) => Line { dismissal: id, on: Some(episode), ..blank },
    };
    serde_json::to_writer(&mut *out, &line).expect("a line has text for keys");
    out.push(b'\n');
}

/// Fails if an outcome would not be stored and exported as it was given.
fn storable(outcome: &Outcome) -> Result<(), &'static str> {
    if outcome.cost().is_some_and(|cost| !cost.is_finite()) {
        return Err("a cost is too large");
    }
    let Some(resolution) = outcome.resolution() else { return Ok(()) };
    let distances = resolution.precedents.iter().filter_map(|cited| cited.distance);
    let confidences = resolution.moves.iter().filter_map(|made| match made {
        Move::Confidence(confidence) => Some(*confidence),
        Move::Weighed(record) => Some(record.cost),
        _ => None,
    });
    if resolution.answer.is_some() && resolution.answer != outcome.answer {
        Err("the answer of an impasse is not that of its outcome")
    } else if !distances.chain(confidences).all(f32::is_finite) {
        Err("a distance, a cost or a confidence is too large")
    } else {
        Ok(())
    }
}

/// An entry with its id and its time, or what is wrong with the line.
pub fn read(text: &str) -> Result<(EpisodeId, Entry, i64), String> {
    fn need<T>(value: Option<T>, name: &str) -> Result<T, String> {
        value.ok_or_else(|| format!("`{name}` is missing"))
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    // Only terms can nest, and they have a limit of their own.
    reader.disable_recursion_limit();
    let line = Line::deserialize(&mut reader).and_then(|line| reader.end().map(|()| line));
    let line =
        line.map_err(|error| format!("{:.300}", error.to_string().replace(" at line 1 ", " at ")))?;
    let time = line
        .time
        .parse::<Timestamp>()
        .map_err(|_| "`time` is not a time such as 2026-03-01T14:30:00Z")?;
    let ids = [
        line.episode,
        line.feedback,
        line.theory,
        line.version,
        line.tombstone,
        line.lesson,
        line.dismissal,
    ];
    let Some(id) = ids.into_iter().flatten().next().filter(|_| ids.iter().flatten().count() == 1)
    else {
        return Err("it needs exactly one of `episode`, `feedback`, `theory`, `version`, `tombstone`, `lesson` and `dismissal`".into());
    };
    let entry = match ids {
        [Some(_), ..] => {
            let (task, problem) = (need(line.task, "task")?, need(line.problem, "problem")?);
            line.asked.iter().flat_map(Asked::outcomes).try_for_each(storable)?;
            Entry::Episode(Episode { task, problem, asked: line.asked, truth: line.truth })
        }
        [_, Some(_), ..] => Entry::Feedback {
            task: need(line.task, "task")?,
            episode: need(line.on, "on")?,
            problem: need(line.problem, "problem")?,
            answer: need(line.truth, "truth")?,
            trial: line.trial.unwrap_or_default(),
            by: match line.audited {
                _ if line.teacher => Witness::Teacher,
                Some(true) => Witness::Auditor,
                _ => Witness::Person,
            },
        },
        [_, _, Some(_), ..] => {
            let model = line.model.map(|text| BASE64.decode(text)).transpose();
            let theory = StoredTheory {
                file: need(line.file, "file")?,
                source: need(line.source, "source")?,
                clauses: need(line.clauses, "clauses")?,
                model: model.map_err(|_| "`model` is not in base64")?.map(Into::into),
                rests_on: line.rests_on.unwrap_or_default(),
                erased: line.erased.unwrap_or_default(),
            };
            Entry::Theory(theory)
        }
        [_, _, _, Some(_), ..] => {
            let schemas = need(line.schemas, "schemas")?.into_iter();
            let version = Version {
                parent: need(line.parent, "parent")?,
                reason: need(line.reason, "reason")?,
                cases: line.cases,
                repeats: line.repeats,
                theories: need(line.theories, "theories")?,
                strategies: need(line.strategies, "strategies")?,
                schemas: schemas.map(|(task, Exact(schema))| (task, schema)).collect(),
                last_clause: need(line.last_clause, "last_clause")?,
            };
            Entry::Version(version)
        }
        [.., Some(_), _, _] => match (line.expired, need(line.was_in, "was_in")?) {
            (Some(count), series) => Entry::Expired(count, series),
            (None, series) => Entry::Erased(series),
        },
        [.., Some(_), _] => Entry::Lesson(need(line.record, "record")?),
        _ => Entry::Dismissed(need(line.on, "on")?),
    };
    Ok((id, entry, time.as_second()))
}
