//! Matches the names in a file with a task's own, and notices those that are missing.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::error::listed;
use crate::recall::{Field, Schema, embedded_text};
use crate::term::Text;
use crate::theory::{Use, nearest, suggest};

/// Ignores case, and how words are joined.
pub fn loosely(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, ' ' | '_' | '-')).flat_map(char::to_lowercase).collect()
}

/// The name itself if it is given, or else the one given name that differs from it only loosely.
pub fn find<'a>(name: &str, given: &'a [Text]) -> Option<&'a Text> {
    given.iter().find(|other| *other == name).or_else(|| {
        let name = loosely(name);
        let mut alike = given.iter().filter(|other| loosely(other) == name);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// The known name for each given one that differs from it only loosely, so that `Loan Amount` is
/// read as `loan_amount`. A known name that is also given as it is stays free.
pub fn aliases<'a>(given: &[Text], known: impl Iterator<Item = &'a Text>) -> HashMap<Text, Text> {
    let mut unknown: HashSet<&Text> = given.iter().collect();
    let known: HashSet<&Text> = known.collect();
    let absent: Vec<&Text> = known.into_iter().filter(|name| !unknown.remove(name)).collect();
    if unknown.is_empty() {
        return HashMap::default();
    }
    let mut groups: HashMap<String, [Vec<&Text>; 2]> = HashMap::default();
    unknown.into_iter().for_each(|name| groups.entry(loosely(name)).or_default()[0].push(name));
    absent.into_iter().for_each(|name| groups.entry(loosely(name)).or_default()[1].push(name));
    let pairs = groups.into_values().filter(|sides| sides.iter().all(|names| names.len() == 1));
    pairs.map(|[given, known]| (given[0].clone(), known[0].clone())).collect()
}

/// A task's fields, less those that it adds itself.
fn given_fields(schema: &Schema) -> impl Iterator<Item = (&Text, &Field)> {
    schema.fields.iter().filter(|(name, _)| embedded_text(name).is_none())
}

/// Says which columns that the task relies on are missing from a table, if any are.
pub fn missing(
    columns: &[Text],
    schema: &Schema,
    reads: &BTreeMap<Text, Use>,
    teaching: bool,
) -> Option<String> {
    let fields = &schema.fields;
    let taught =
        given_fields(schema).filter(|(name, field)| field.relied_on || reads.contains_key(*name));
    // With nothing taught, the rules are all there is to go by.
    let ruled = reads.keys().filter(|_| fields.is_empty() && !teaching);
    let present: HashSet<&Text> = columns.iter().collect();
    let missing: Vec<&Text> =
        taught.map(|(name, _)| name).chain(ruled).filter(|name| !present.contains(name)).collect();

    let first = *missing.first()?;
    let reader = reads
        .get(first)
        .map(|used| format!(" ({} reads `{first}`)", used.place))
        .unwrap_or_default();
    let spare =
        columns.iter().filter(|name| !fields.contains_key(*name) && !reads.contains_key(*name));
    let hint = suggest(first, spare.map(Text::as_str));
    let (missing, columns) = (listed(missing, 20), listed(columns, 500));
    Some(format!(
        "lacks {missing}, which the task relies on{reader}{hint}\n  its columns are {columns}"
    ))
}

/// Warns of given fields that the task has never seen, where one that it has is close and absent.
pub fn slips(given: &[Text], schema: &Schema, reads: &BTreeMap<Text, Use>) -> Vec<String> {
    let unknown = given
        .iter()
        .filter(|name| !schema.fields.contains_key(*name) && !reads.contains_key(*name));
    let absent = || {
        given_fields(schema)
            .map(|(name, _)| name)
            .take(1000)
            .filter(|name| given.binary_search(name).is_err())
    };
    let slip = |name: &Text| {
        let known = nearest(name, absent().map(Text::as_str))?;
        Some(format!("the task has never seen a field `{name}`; did you mean `{known}`?"))
    };
    unknown.take(10).filter_map(slip).collect()
}
