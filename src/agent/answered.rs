//! Recognises a table that holds an agent's own answers, so that they never become evidence.

use super::names::loosely;
use super::problems::Rows;
use super::{Column, Error, Problems, Result};
use crate::memory::EpisodeId;
use crate::term::Term;

const NAMES: [&str; 4] = ["episode", "answer", "confidence", "source"];
/// It goes before all four names, as often as it takes for a table to have none of them already.
const PREFIX: &str = "mma_";

/// Where a table has the columns `episode`, `answer`, `confidence` and `source` that hold an agent's
/// answers. People may have moved them, and deleted some.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AnswerColumns {
    episode: usize,
    others: [Option<usize>; 3],
}

impl AnswerColumns {
    /// The names that the four take beside a table's own.
    pub fn names(own: &[&str]) -> [String; 4] {
        let taken: Vec<String> = own.iter().map(|name| loosely(name)).collect();
        let mut names = NAMES.map(String::from);
        while names.iter().any(|name| taken.contains(&loosely(name))) {
            names.iter_mut().for_each(|name| name.insert_str(0, PREFIX));
        }
        names
    }

    /// Finds them by an `episode` column with an episode's id in it, and one of the other three.
    pub fn find(columns: &[Column]) -> Option<AnswerColumns> {
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        Self::among(&names, |number| columns[number].cells.iter().any(|cell| is_id(cell)))
    }

    fn among(names: &[&str], has_id: impl Fn(usize) -> bool) -> Option<AnswerColumns> {
        let (names, mark): (Vec<String>, _) =
            (names.iter().map(|name| loosely(name)).collect(), loosely(PREFIX));
        let headed_by = |(episode, name): (usize, &String)| {
            let prefix = name.strip_suffix(NAMES[0])?;
            let [_, others @ ..] = NAMES
                .map(|own| names.iter().position(|name| name.strip_prefix(prefix) == Some(own)));
            (prefix.trim_start_matches(&mark).is_empty()
                && others.iter().any(Option::is_some)
                && has_id(episode))
            .then_some((prefix.len(), AnswerColumns { episode, others }))
        };
        let found = names.iter().enumerate().filter_map(headed_by);
        found.max_by_key(|(prefix, _)| *prefix).map(|(_, columns)| columns)
    }

    /// The number of the column of episodes, from 0.
    pub fn episode(self) -> usize {
        self.episode
    }

    /// The number of the column of answers, if it is still there.
    pub fn answer(self) -> Option<usize> {
        self.others[0]
    }

    /// Whether the column with this number is one of them.
    pub fn contains(self, number: usize) -> bool {
        self.episode == number || self.others.contains(&Some(number))
    }
}

fn is_id(text: &str) -> bool {
    text.starts_with('e') && text.parse::<EpisodeId>().is_ok()
}

/// Whether a record is a row of an answered table.
fn is_answered(record: &Term) -> bool {
    let Some(record) = record.as_record() else { return false };
    let has_id = |value: &Term| value.as_str().is_some_and(is_id);
    record.fields().any(|(name, value)| name.ends_with(NAMES[0]) && has_id(value)) && {
        let (names, values): (Vec<&str>, Vec<&Term>) =
            record.fields().map(|(name, value)| (name.as_str(), value)).unzip();
        AnswerColumns::among(&names, |number| has_id(values[number])).is_some()
    }
}

impl Problems {
    /// Fails if these are to be taken as solved cases, but hold an agent's own answers.
    pub(super) fn refuse_guesses(&self) -> Result<()> {
        if !self.answered
            && !matches!(&*self.rows, Rows::Records(rows) if rows.iter().any(is_answered))
        {
            return Ok(());
        }
        let file = self.file.as_ref().and_then(|file| shlex::try_quote(&file.name).ok());
        Err(Error::Input(format!(
            "the answers in {} are an agent's own, and a guess is no evidence\n  \
             `mma feedback --file {}` records those that a person changed, and with --confirm-unchanged the rest too",
            self.name(),
            file.as_deref().unwrap_or("FILE"),
        )))
    }
}
