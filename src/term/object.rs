//! The written form of a record, `{name: Value, ...}`, which reads as Prolog's curly term.

use super::{Record, Term};

impl Term {
    /// The term with a record for each curly term in it.
    ///
    /// # Errors
    /// Returns a curly term that is not a list of `name: Value` with different names.
    pub(crate) fn with_objects(&self) -> Result<Term, Term> {
        let mut stray = None;
        let made = match self.as_goal() {
            Some(("{}", [])) => Record::default().into(),
            Some(("{}", [listed])) => {
                let (mut fields, mut rest) = (Vec::new(), Some(listed));
                while let Some(next) = rest.take() {
                    let field = match next.as_goal() {
                        Some((",", [first, others])) => {
                            rest = Some(others);
                            first
                        }
                        _ => next,
                    };
                    let Some((":", [Term::Text(name), value])) = field.as_goal() else {
                        return Err(self.clone());
                    };
                    let value = match value.with_objects()? {
                        Term::Float(number) => Term::number(number),
                        other => other,
                    };
                    fields.push((name.clone(), value));
                }
                Record::new(fields).map_err(|_| self.clone())?.into()
            }
            _ => self.map(|child| {
                child.with_objects().unwrap_or_else(|bad| stray.get_or_insert(bad).clone())
            }),
        };
        stray.map_or(Ok(made), Err)
    }

    /// A record of these fields, whose names differ.
    pub(crate) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Term)>) -> Term {
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value));
        Record::new(fields.collect()).expect("the names differ").into()
    }
}
