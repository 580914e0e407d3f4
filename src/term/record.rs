//! Records: named values whose order does not matter.

use std::sync::Arc;

use super::{Term, Text};

/// Named values. Two records are equal when their fields are, nulls aside.
///
/// The names are sorted, and the rows of one table share them.
#[derive(Clone, Debug, Default)]
pub struct Record {
    names: Arc<[Text]>,
    values: Vec<Term>,
}

impl Record {
    /// Makes a record from fields in any order.
    ///
    /// # Errors
    /// Returns a name that occurs twice.
    pub fn new(mut fields: Vec<(Text, Term)>) -> Result<Record, Text> {
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        if let Some(pair) = fields.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(pair[0].0.clone());
        }
        let (names, values): (Vec<_>, _) = fields.into_iter().unzip();
        Ok(Record { names: names.into(), values })
    }

    /// Makes a record from sorted, distinct names and one value for each.
    pub(crate) fn with_names(names: Arc<[Text]>, values: Vec<Term>) -> Record {
        debug_assert!(names.len() == values.len() && names.is_sorted());
        Record { names, values }
    }

    /// The value of a field, unless it is absent or null.
    pub fn get(&self, name: &str) -> Option<&Term> {
        let slot = self.names.binary_search_by(|other| other.as_str().cmp(name)).ok()?;
        Some(&self.values[slot]).filter(|value| !value.is_null())
    }

    /// The fields that are present, by name.
    pub fn fields(&self) -> impl Iterator<Item = (&Text, &Term)> {
        self.names.iter().zip(&self.values).filter(|(_, value)| !value.is_null())
    }

    pub(crate) fn fields_mut(&mut self) -> impl Iterator<Item = (&Text, &mut Term)> {
        self.names.iter().zip(&mut self.values).filter(|(_, value)| !value.is_null())
    }

    /// Takes a field out, and returns its value.
    pub(crate) fn take(&mut self, name: &str) -> Term {
        let slot = self.names.iter().position(|other| other == name);
        slot.map(|slot| std::mem::take(&mut self.values[slot])).unwrap_or_default()
    }

    pub(crate) fn names(&self) -> &Arc<[Text]> {
        &self.names
    }

    /// One value for each of [`Record::names`], nulls included.
    pub(crate) fn values(&self) -> &[Term] {
        &self.values
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Record) -> bool {
        self.fields().eq(other.fields())
    }
}

impl Eq for Record {}
