//! What only the forgotten episodes knew: their values, the words in those, and their fields' names.
//!
//! Each is kept as a hash. Whatever still has one, outside a problem or a truth, got it from them.

use foldhash::HashSet;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::selection::Matcher;
use crate::memory::Entry;
use crate::recall::{each_value, embedded_text};
use crate::term::Term;
use crate::theory::Theory;

#[derive(Default)]
pub struct Secrets(pub HashSet<u64>);

impl Secrets {
    pub fn in_term(&self, term: &Term) -> bool {
        self.has_any(|visit| of_term(term, true, visit))
    }

    pub fn in_text(&self, text: &str) -> bool {
        self.has_any(|visit| of_text(text, visit))
    }

    /// Whether a task's field is known from the forgotten episodes alone.
    pub fn in_path(&self, task: &str, path: &str) -> bool {
        self.0.contains(&of_path(task, path))
    }

    fn has_any(&self, each: impl FnOnce(&mut dyn FnMut(u64))) -> bool {
        let mut found = false;
        each(&mut |hash| found |= self.0.contains(&hash));
        found
    }
}

/// Visits all that an entry was given from outside. Without `numbers` it leaves out those in its
/// problem, which answers are not copied from and often equal by chance.
pub fn of_entry(entry: &Entry, matcher: &Matcher, numbers: bool, visit: &mut dyn FnMut(u64)) {
    let (task, problem, truth) = match entry {
        Entry::Episode(episode) => (&episode.task, &episode.problem, episode.truth.as_ref()),
        Entry::Feedback { task, problem, answer, .. } => (task, problem, Some(answer)),
        _ => return,
    };
    of_term(problem, numbers, visit);
    each_value("", problem, &mut |path, _| visit(of_path(task, path)));
    truth
        .into_iter()
        .flat_map(|truth| matcher.names(task, truth))
        .for_each(|name| of_term(name, true, visit));
}

/// Visits all that a theory says.
pub fn of_theory(theory: &Theory, visit: &mut dyn FnMut(u64)) {
    of_text(theory.source(), visit);
    constants(theory).for_each(|term| of_term(term, true, visit));
}

/// The terms of a theory that answers can be made from.
pub fn constants(theory: &Theory) -> impl Iterator<Item = &Term> {
    let clauses =
        theory.clauses().iter().flat_map(|clause| clause.body.iter().chain([&clause.head]));
    clauses.chain(theory.tasks.iter().filter_map(|task| task.fallback.as_ref()))
}

fn of_path(task: &str, path: &str) -> u64 {
    xxh3_64_with_seed(path.as_bytes(), xxh3_64(task.as_bytes()))
}

fn of_term(term: &Term, numbers: bool, visit: &mut dyn FnMut(u64)) {
    match term {
        Term::Text(text) => of_text(text, visit),
        Term::Record(record) => {
            for (name, value) in record.fields().filter(|(name, _)| embedded_text(name).is_none()) {
                visit(folded(name));
                of_term(value, numbers, visit);
            }
        }
        _ if numbers && let Some(number) = term.as_f64() => {
            visit(xxh3_64_with_seed(&number.to_le_bytes(), 1))
        }
        _ => term.children().iter().for_each(|child| of_term(child, numbers, visit)),
    }
}

fn of_text(text: &str, visit: &mut dyn FnMut(u64)) {
    visit(folded(text));
    let words = text.split(|c: char| !c.is_alphanumeric());
    words
        .filter(|word| word.len() > 2 && word.len() < text.len())
        .for_each(|word| visit(folded(word)));
}

fn folded(text: &str) -> u64 {
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        xxh3_64(text.as_bytes())
    } else {
        xxh3_64(text.to_lowercase().as_bytes())
    }
}
