//! Settles the kind of each field and of the answers: the one that the user chose, the one that the
//! task remembers, or the one that the values look like.

use std::collections::BTreeMap;

use super::names::loosely;
use super::{Error, Problems, Result};
use crate::recall::{Field, Index, Kind, Schema, Survey, embedded_text};
use crate::term::{Term, Text};

/// The most warnings about kinds.
const MOST_WARNINGS: usize = 10;

/// Brings a task's schema up to date with some problems.
pub struct Settler<'a> {
    given: &'a Problems,
    index: &'a Index,
    teaching: bool,
    pub schema: Schema,
    pub warnings: Vec<String>,
}

impl<'a> Settler<'a> {
    pub fn new(given: &'a Problems, index: &'a Index, teaching: bool) -> Self {
        Settler {
            given,
            index,
            teaching,
            schema: Schema::clone(&index.schema),
            warnings: Vec::new(),
        }
    }

    /// Settles the surveyed fields. Without `infer`, a new field only gets a kind if one is chosen.
    pub fn fields(
        &mut self,
        surveys: &BTreeMap<Text, Survey>,
        answer: Option<&str>,
        infer: bool,
    ) -> Result<()> {
        let paths = || surveys.keys().map(Text::as_str).chain(answer);
        for (name, _) in &self.given.kinds {
            if !paths().any(|path| loosely(path) == loosely(name)) {
                return Err(Error::unknown("field", name, paths()));
            }
        }
        if let Some(path) = surveys.keys().find(|path| embedded_text(path).is_some()) {
            return Err(Error::Input(format!(
                "`{path}` is a name that tasks keep for their own embeddings; rename the field"
            )));
        }
        // A file that at least doubles the precedents says which columns are usual from then on.
        let decisive =
            self.teaching && self.given.file.is_some() && self.given.len() >= self.index.len();
        self.schema.fields.values_mut().for_each(|field| field.relied_on &= !decisive);
        let only_identifiers = surveys
            .iter()
            .all(|(path, survey)| survey.is_blank() || survey.field(path).kind == Kind::Identifier);

        for (path, survey) in surveys {
            let old = self.schema.fields.get(path).copied();
            let open = infer && !survey.is_blank() && (self.teaching || old.is_none());
            let inferred = open.then(|| self.infer(path, survey, only_identifiers));
            let index = self.index;
            let Some(mut field) =
                self.settle(path, survey, old, inferred, |field| fits(index, path, old, field))?
            else {
                self.warn(format!(
                    "`{path}` has no values; if it holds formulas, save the file from a spreadsheet"
                ));
                continue;
            };
            if let Some(old) = old.filter(|old| old.kind == field.kind && old.length > 0) {
                field.length = old.length;
            }
            let usual = if self.given.is_table() {
                survey.count > 0
            } else {
                survey.count * 2 >= self.given.len() as u64
            };
            field.relied_on = field.kind != Kind::Identifier
                && if decisive { usual } else { old.is_some_and(|old| old.relied_on) };
            // Asks may have the field too, and a column of theirs cannot go on with vectors.
            let vectors = old.into_iter().chain([field]).any(|field| field.kind == Kind::Vector);
            let reread = self.teaching
                && old.is_none_or(|old| !old.reads_like(field))
                && (vectors || self.index.has_field(path));
            self.schema.layout += u64::from(reread);
            self.schema.fields.insert(path.clone(), field);
        }
        Ok(())
    }

    /// Settles the answers, which are in the field `name`.
    pub fn answer(&mut self, name: &Text, survey: &Survey) -> Result<()> {
        if survey.count == 0 {
            return Err(Error::Input(format!(
                "no row of {} has an answer in `{name}`",
                self.given.name()
            )));
        }
        if self.chosen(name) == Some(Kind::Vector) {
            return Err(Error::Input(format!(
                "`{name}` holds the answers, which cannot be vectors"
            )));
        }
        if let Some((before, _)) =
            self.schema.answer.as_ref().filter(|(before, _)| loosely(before) != loosely(name))
        {
            self.warn(format!("the task's answers came from `{before}`, and these from `{name}`"));
        }
        let (old, index) = (self.schema.answer_field(), self.index);
        let fits = |field: Field| index.answers().all(|answer| field.respell(answer).is_ok());
        let mut inferred = survey.answer();
        // Whole numbers that repeat are codes, but not among quantities that have fractions.
        if survey.is_whole_numbers()
            && old.is_some_and(|old| old.kind == Kind::Number)
            && index.answers().any(|answer| matches!(answer, Term::Float(_)))
        {
            inferred.kind = Kind::Number;
        }
        let mut field = self.settle(name, survey, old, Some(inferred), fits)?.unwrap_or(inferred);
        if field.evidence == Field::SETTLED
            && inferred.is_settled()
            && survey.is_whole_numbers()
            && field.kind == Kind::Number
        {
            field.kind = inferred.kind;
        }
        self.schema.layout +=
            u64::from(old.is_none_or(|old| !old.reads_like(field)) && !index.is_empty());
        if old.is_none()
            && field.kind == Kind::Category
            && field.evidence != Field::CHOSEN
            && survey.may_be_quantities()
        {
            self.warn(format!("the answers are whole numbers that repeat, so they are read as categories; if they are quantities, teach again with --kind '{name}=number'"));
        }
        self.schema.answer = Some((name.clone(), field));
        Ok(())
    }

    /// The kind that the user chose for a field.
    fn chosen(&self, path: &str) -> Option<Kind> {
        self.given
            .kinds
            .iter()
            .rfind(|(name, _)| loosely(name) == loosely(path))
            .map(|(_, kind)| *kind)
    }

    fn infer(&self, path: &str, survey: &Survey, only_identifiers: bool) -> Field {
        let field = match only_identifiers {
            // A case could then be found by nothing at all.
            true if survey.is_whole_numbers() => survey.of_kind(Kind::Number),
            true => survey.of_kind(Kind::Category),
            false => survey.field(path),
        };
        // What is not remembered must not make one row's value depend on the others.
        Field { codes: field.codes && self.teaching, ..field }
    }

    /// `fits` says whether the values that are stored already fit a kind.
    fn settle(
        &mut self,
        path: &str,
        survey: &Survey,
        old: Option<Field>,
        inferred: Option<Field>,
        fits: impl Fn(Field) -> bool,
    ) -> Result<Option<Field>> {
        if let Some(kind) = self.chosen(path) {
            let field = Field { evidence: Field::CHOSEN, ..survey.of_kind(kind) };
            return match old {
                Some(old) if old.kind == kind => Ok(Some(Field {
                    codes: old.codes || (field.codes && kind == Kind::Number),
                    ..field
                })),
                Some(old) if !self.teaching => Err(Error::Input(format!(
                    "the task reads `{path}` as a {}, which only teaching can change",
                    old.kind
                ))),
                _ if !fits(field) => Err(Error::Input(format!(
                    "`{path}` cannot become a {kind}, since in some precedents it is not one"
                ))),
                _ => Ok(Some(field)),
            };
        }
        let field = match inferred.filter(|new| old.is_none_or(|old| outweighs(*new, old))) {
            Some(new) if fits(new) => {
                Some(Field { codes: new.codes || old.is_some_and(|old| old.codes), ..new })
            }
            Some(new) => old.or(Some(Field { kind: Kind::Category, ..new })),
            None => old,
        };
        if let Some(strays @ 1..) = survey.strays_among_vectors().filter(|_| old.is_none()) {
            self.warn(format!(
                "`{path}` is not read as a vector, since it has another length or other content in {strays} of the rows; --kind '{path}=vector' finds the first"
            ));
        }
        if field.is_some_and(|field| field.kind == Kind::Category) {
            if let Some(word) = survey.word_among_numbers().filter(|_| old.is_none()) {
                self.warn(format!(
                    "`{path}` is read as a category, since {word:?} recurs among its numbers"
                ));
            }
            if let Some([a, b]) =
                survey.twins().filter(|[one, _]| one.to_lowercase().parse::<bool>().is_err())
            {
                self.warn(format!("{a:?} and {b:?} in `{path}` count as different values"));
            }
        }
        Ok(field)
    }

    fn warn(&mut self, warning: String) {
        if self.teaching && self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(warning);
        }
    }
}

/// Whether a kind that new values suggest replaces the one remembered.
fn outweighs(new: Field, old: Field) -> bool {
    match (old.evidence, old.kind, new.kind) {
        (_, Kind::Vector, _) => old.length == 0 && new.kind == Kind::Vector,
        (Field::CHOSEN, ..) => false,
        // Values that now repeat were never identifiers.
        (_, Kind::Identifier, other) => other != Kind::Identifier && new.is_settled(),
        _ => new.evidence > old.evidence,
    }
}

/// Whether the values stored at a path, under the field `old`, fit another.
fn fits(index: &Index, path: &str, old: Option<Field>, field: Field) -> bool {
    let like_stored: Term =
        if old.is_some_and(|old| old.kind == Kind::Date) { "1970-01-01".into() } else { 0.into() };
    let symbols = index.symbols(path).flat_map(|symbol| {
        if let Term::List(members) = symbol { members } else { std::slice::from_ref(symbol) }
    });
    let vectors = old.is_some_and(|old| old.kind == Kind::Vector) && index.has_field(path);
    symbols
        .chain((vectors || index.has_numbers(path)).then_some(&like_stored))
        .all(|value| field.respell(value).is_ok())
}
