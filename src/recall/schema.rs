//! What a task remembers about its fields and its answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::kinds::{Field, Kind, Misfit, composed};
use super::leaves::join;
use crate::term::{Term, Text};

/// How a task reads its problems and its answers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema {
    /// By path: nested names are joined with dots.
    pub fields: BTreeMap<Text, Field>,
    /// The column that answers were last taught from, and how they are read.
    pub answer: Option<(Text, Field)>,
    /// Goes up when stored precedents have to be read another way.
    pub layout: u64,
    /// How many files have been taught. It makes two that overlap conflict, so that one starts again.
    pub files: u64,
    /// Answers that stand for others, which may do so in turn. One that is retired stands for null.
    pub renamed: Vec<(Term, Term)>,
    /// The sentence model that embeds its texts: a name on the hub, or the absolute path of a folder.
    pub embedder: Option<Text>,
    /// The first and last positions of each commit whose cases or feedback no longer count.
    pub retracted: Vec<[u64; 2]>,
    /// The spans within those that still count, since a later file had the same cases. They are in order.
    pub spared: Vec<[u64; 2]>,
    /// How many of its oldest precedents retention has dropped. Models know precedents by their count.
    pub expired: usize,
}

impl Schema {
    /// The form that a version keeps: `schema(Layout, Files, Answer, Fields, Renamed, Embedder, Retracted, Spared, Expired)`,
    /// with the last left out while it is 0.
    /// The answer and the fields are lists of `field(Path, Kind, Codes, Evidence, ReliedOn, Length)`.
    pub fn to_term(&self) -> Term {
        let field = |(path, field): (&Text, &Field)| {
            let kind = field.kind.to_string().as_str().into();
            Term::apply(
                "field",
                [
                    Term::Text(path.clone()),
                    kind,
                    field.codes.into(),
                    Term::Int(field.evidence.into()),
                    field.relied_on.into(),
                    Term::Int(field.length.into()),
                ],
            )
        };
        let spans =
            |spans: &[[u64; 2]]| spans.iter().flatten().map(|at| Term::Int(*at as i64)).collect();
        let answer = self.answer.iter().map(|(column, answer)| field((column, answer))).collect();
        let expired = (self.expired > 0).then_some(Term::Int(self.expired as i64));
        let parts = [
            Term::Int(self.layout as i64),
            Term::Int(self.files as i64),
            answer,
            self.fields.iter().map(field).collect(),
            self.renamed
                .iter()
                .map(|(old, new)| Term::from_iter([old.clone(), new.clone()]))
                .collect(),
            self.embedder.iter().map(Term::from).collect(),
            spans(&self.retracted),
            spans(&self.spared),
        ];
        Term::apply("schema", parts.into_iter().chain(expired).collect::<Vec<_>>())
    }

    pub fn from_term(term: &Term) -> Option<Schema> {
        let field = |term: &Term| {
            let [
                Term::Text(path),
                Term::Text(kind),
                codes,
                Term::Int(evidence),
                relied_on,
                Term::Int(length),
            ] = term.children()
            else {
                return None;
            };
            let field = Field {
                kind: kind.parse().ok()?,
                codes: *codes == "true",
                evidence: *evidence as u32,
                relied_on: *relied_on == "true",
                length: *length as u32,
            };
            Some((path.clone(), field))
        };
        let [
            Term::Int(layout),
            Term::Int(files),
            answer,
            fields,
            renamed,
            embedder,
            retracted,
            spared,
            expired @ ..,
        ] = term.children()
        else {
            return None;
        };
        let fields = fields.children().iter().map(field).collect::<Option<_>>()?;
        let span = |span: &[Term]| match span {
            [Term::Int(first), Term::Int(last)] => Some([*first as u64, *last as u64]),
            _ => None,
        };
        Some(Schema {
            expired: match expired {
                [] => 0,
                [Term::Int(count @ 0..0x4_0000_0000)] => usize::try_from(*count).ok()?,
                _ => return None,
            },
            retracted: retracted.children().chunks(2).map(span).collect::<Option<_>>()?,
            spared: spared.children().chunks(2).map(span).collect::<Option<_>>()?,
            fields,
            answer: answer.children().first().and_then(field),
            layout: *layout as u64,
            files: *files as u64,
            renamed: renamed
                .children()
                .iter()
                .map(|pair| <[Term; 2]>::try_from(pair.children().to_vec()).ok().map(Into::into))
                .collect::<Option<_>>()?,
            embedder: embedder.children().first().and_then(Term::as_str).map(Text::from),
        })
    }

    pub fn is_retracted(&self, position: u64) -> bool {
        let has = |[first, last]: &[u64; 2]| (*first..=*last).contains(&position);
        self.retracted.iter().any(has)
            && !self
                .spared
                .get(self.spared.partition_point(|[_, last]| *last < position))
                .is_some_and(has)
    }

    pub fn answer_field(&self) -> Option<Field> {
        self.answer.as_ref().map(|(_, field)| *field)
    }

    /// What an answer stands for now. That is null if it is retired.
    pub fn current<'a>(&'a self, answer: &'a Term) -> &'a Term {
        self.names(answer).last().unwrap_or(answer)
    }

    /// An answer, and each that it has come to stand for in turn.
    pub fn names<'a>(&'a self, answer: &'a Term) -> impl Iterator<Item = &'a Term> {
        let next = |answer: &&'a Term| {
            self.renamed.iter().find(|(old, _)| old == *answer).map(|(_, new)| new)
        };
        std::iter::successors(Some(answer), next).take(self.renamed.len() + 1)
    }

    /// Respells an answer in place.
    pub fn conform_answer(&self, answer: &mut Term) -> Result<(), Misfit> {
        if let Some(field) = self.answer_field().filter(|_| !answer.is_null())
            && let Some(respelled) = field.respell_answer(answer)?
        {
            *answer = respelled;
        }
        Ok(())
    }

    /// Respells every value under `path` that fits its field's kind. Returns the path, kind and
    /// value of the first that does not.
    pub fn conform(&self, path: &str, value: &mut Term) -> Option<(Text, Kind, Term)> {
        let field = self.fields.get(path);
        let vector = field.filter(|field| field.kind == Kind::Vector);
        match value {
            Term::Null => None,
            Term::List(items)
                if vector.is_none() || matches!(items.first(), Some(Term::List(_))) =>
            {
                Arc::make_mut(items)
                    .iter_mut()
                    .map(|item| self.conform(path, item))
                    .fold(None, Option::or)
            }
            Term::Record(record) if vector.is_none() => {
                let fields = Arc::make_mut(record).fields_mut();
                fields
                    .map(|(name, inner)| self.conform(&join(path, name), inner))
                    .fold(None, Option::or)
            }
            _ => {
                let respell = if vector.is_some() { Field::respell_vector } else { Field::respell };
                match field.map_or_else(
                    || Ok(value.as_str().and_then(composed)),
                    |field| respell(*field, value),
                ) {
                    Err(Misfit(kind)) => return Some((path.into(), kind, value.clone())),
                    Ok(Some(respelled)) => *value = respelled,
                    Ok(None) => {}
                }
                None
            }
        }
    }
}
