//! `:- similarity(Task, Field, Options).`: how one field counts when a task's problems are compared.

use std::fmt;

use super::{Place, suggest};
use crate::term::{Term, Text};

/// What makes two values of a field alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Comparison {
    /// As the field's kind has it.
    #[default]
    Usual,
    /// They are the same, or wholly different.
    Exact,
    /// Numbers this far apart, or dates this many days, are wholly different.
    Scale(f64),
    /// By the members that they share, over those that either has.
    Overlap,
    /// By the share of the problem's members that the precedent has.
    Covers,
    /// By their places in the tree that the facts `name(Child, Parent)` make.
    Taxonomy(Text),
    /// By the facts `name(Problem's, Precedent's, Similarity)`.
    Table(Text),
}

#[derive(Clone, Debug)]
pub struct Likeness {
    pub task: Text,
    /// With none, it is about every field that has no declaration of its own.
    pub field: Option<Text>,
    pub weight: f64,
    /// A precedent that differs at all is not retrieved.
    pub must_match: bool,
    pub comparison: Comparison,
    pub place: Place,
    options: Term,
}

impl Likeness {
    pub(super) fn read(
        task: &Text,
        field: &Term,
        options: &Term,
        place: Place,
    ) -> Result<Likeness, String> {
        let mut likeness = Likeness {
            task: task.clone(),
            field: field.as_str().map(Text::from),
            weight: 1.0,
            must_match: false,
            comparison: Comparison::Usual,
            place,
            options: options.clone(),
        };
        for option in options.items() {
            let comparison = match option.as_goal().unwrap_or_default() {
                ("weight", [weight])
                    if let Some(weight @ (0.0 | 0.001..=1000.0)) = weight.as_f64() =>
                {
                    likeness.weight = weight;
                    continue;
                }
                ("must_match", []) => {
                    likeness.must_match = true;
                    continue;
                }
                ("exact", []) => Comparison::Exact,
                ("overlap", []) => Comparison::Overlap,
                ("covers", []) => Comparison::Covers,
                ("scale", [scale]) if let Some(scale @ f64::MIN_POSITIVE..) = scale.as_f64() => {
                    Comparison::Scale(scale)
                }
                ("taxonomy", [Term::Text(name)]) => Comparison::Taxonomy(name.clone()),
                ("table", [Term::Text(name)]) => Comparison::Table(name.clone()),
                (other, _) => {
                    let known =
                        ["weight", "must_match", "exact", "overlap", "covers", "scale", "taxonomy"];
                    return Err(format!(
                        "`{option}` is not an option of a field's similarity, which takes `weight(W)` (0, or 0.001 to 1000), `must_match`, and one of `exact`, `scale(Above0)`, `overlap`, `covers`, `taxonomy(Name)` and `table(Name)`{}",
                        suggest(other, known.into_iter().filter(|name| *name != other))
                    ));
                }
            };
            if std::mem::replace(&mut likeness.comparison, comparison) != Comparison::Usual {
                return Err(format!("`{option}` is a second way to compare this field; keep one"));
            }
        }
        Ok(likeness)
    }
}

impl fmt::Display for Likeness {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let field = self.field.clone().map_or("_".into(), |field| Term::Text(field).to_string());
        write!(f, ":- similarity({}, {field}, {}).", Term::Text(self.task.clone()), self.options)
    }
}
