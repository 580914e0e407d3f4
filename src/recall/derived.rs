//! The fields that a task adds to its problems: the embedding of each text.

use std::borrow::Cow;
use std::sync::Arc;

use crate::term::{Term, Text};

const SUFFIX: &str = "$embedding";

/// The name of the field that holds the embedding of the text at a path.
pub fn embedding_of(path: &str) -> Text {
    Text::from(path) + SUFFIX
}

/// The path of the text that a field is the embedding of, if it is one.
#[inline]
pub fn embedded_text(name: &str) -> Option<&str> {
    name.strip_suffix(SUFFIX)
}

/// A problem as it was given, without the fields that were added to it.
pub fn as_given(problem: &Term) -> Cow<'_, Term> {
    let mut given = Cow::Borrowed(problem);
    let names = problem.as_record().into_iter().flat_map(|record| record.names().iter());
    for name in names.filter(|name| embedded_text(name).is_some()) {
        if let Term::Record(record) = given.to_mut() {
            Arc::make_mut(record).take(name);
        }
    }
    given
}
