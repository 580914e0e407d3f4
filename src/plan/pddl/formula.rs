//! Conditions and effects, as lists of literals.

use foldhash::HashSet;

use super::forms::{Form, Result, typed};
use super::{Domain, OBJECT};
use crate::term::{Term, Text};
use crate::theory::suggest;

/// What the names in a formula can stand for.
pub struct Scope<'a> {
    pub domain: &'a Domain,
    /// Each object, with all its types.
    pub objects: &'a Objects,
    /// Each variable in turn. One that has gone out of scope has lost its `?`.
    pub variables: Vec<Text>,
}

pub type Objects = indexmap::IndexMap<Text, Vec<Text>, foldhash::fast::RandomState>;

impl Scope<'_> {
    /// Brings variables into scope, and gives the condition `Variable:Type` for each.
    pub fn declare(&mut self, forms: &[Form]) -> Result<Vec<Term>> {
        let (mut conditions, mut own) = (Vec::new(), HashSet::default());
        for (form, kind) in typed(forms)? {
            let name = form.word()?;
            if !name.starts_with('?') {
                return Err(
                    form.mistake(format!("a variable starts with `?`, and `{name}` does not"))
                );
            }
            if !own.insert(name) {
                return Err(form.mistake(format!("there are two variables named `{name}`")));
            }
            let kind = match self.domain.kinds(kind)?.as_slice() {
                [only] => only.into(),
                several => Term::apply("either", Vec::from_iter(several.iter().map(Term::from))),
            };
            conditions.push(Term::apply(":", [Term::Var(self.variables.len() as u32), kind]));
            self.variables.push(name.into());
        }
        Ok(conditions)
    }

    pub fn conditions(&mut self, form: &Form, all: &mut Vec<Term>) -> Result<()> {
        match form.head() {
            _ if form.list()?.is_empty() => {}
            "and" => form.rest().iter().try_for_each(|own| self.conditions(own, all))?,
            _ => all.push(self.literal(form)?),
        }
        Ok(())
    }

    pub fn effects(&mut self, form: &Form, all: &mut Vec<Term>) -> Result<()> {
        let (mut conditions, mut inner) = (Vec::new(), Vec::new());
        match form.head() {
            _ if form.list()?.is_empty() => return Ok(()),
            "and" => return form.rest().iter().try_for_each(|own| self.effects(own, all)),
            "when" => {
                let [condition, effect] = form.exactly()?;
                self.conditions(condition, &mut conditions)?;
                self.effects(effect, &mut inner)?;
            }
            "forall" => {
                let ([variables, effect], outer) = (form.exactly()?, self.variables.len());
                conditions = self.declare(variables.list()?)?;
                self.effects(effect, &mut inner)?;
                self.variables[outer..]
                    .iter_mut()
                    .for_each(|own| *own = own.trim_start_matches('?').into());
            }
            _ => {
                let literal = self.literal(form)?;
                if let Some(("=" | "\\=", _)) = literal.as_goal() {
                    return Err(form.mistake("an effect cannot be an equality"));
                }
                all.push(literal);
                return Ok(());
            }
        }
        if let [only] = &inner[..]
            && let Some(("when", [more, effects])) = only.as_goal()
        {
            conditions.extend_from_slice(more.items());
            inner = effects.items().to_vec();
        }
        all.push(Term::apply("when", [conditions, inner].map(Term::from_iter)));
        Ok(())
    }

    pub fn literal(&self, form: &Form) -> Result<Term> {
        if form.head() != "not" {
            return self.atom(form);
        }
        let [inner] = form.exactly()?;
        let inner = self.literal(inner)?;
        Ok(match inner.as_goal() {
            Some(("=", args)) => Term::apply("\\=", args),
            Some(("\\=", args)) => Term::apply("=", args),
            Some(("not", [atom])) => atom.clone(),
            _ => Term::apply("not", [inner]),
        })
    }

    fn atom(&self, form: &Form) -> Result<Term> {
        let (name, args) = (form.list().map(|_| form.head())?, form.rest());
        let is_flat = args.iter().all(|arg| arg.word().is_ok());
        let feature = match (name, self.domain.predicates.get(name)) {
            (_, Some(places)) if is_flat && places.len() == args.len() => {
                let args = args.iter().zip(places).map(|(arg, kinds)| self.argument(arg, kinds));
                return Ok(Term::apply(name, args.collect::<Result<Vec<_>>>()?));
            }
            ("=", _) if is_flat => {
                let args = form.exactly::<2>()?.iter().map(|arg| self.argument(arg, &[]));
                return Ok(Term::apply(name, args.collect::<Result<Vec<_>>>()?));
            }
            ("at", _) if !is_flat => "timed literals",
            (_, Some(_)) if !is_flat => "functions as arguments",
            (_, Some(places)) => {
                let (count, plural) = (places.len(), if places.len() == 1 { "" } else { "s" });
                let why = format!(
                    "`{name}` is declared with {count} argument{plural}, and has {} here",
                    args.len()
                );
                return Err(form.mistake(why));
            }
            ("or" | "imply", _) => "disjunctive conditions",
            ("and", _) => "negated conjunctions",
            ("exists", _) => "existential conditions",
            ("forall", _) => "universal conditions",
            ("preference", _) => "preferences",
            ("oneof" | "probabilistic", _) => "uncertain effects",
            (
                "=" | "<" | ">" | "<=" | ">=" | "increase" | "decrease" | "assign" | "scale-up"
                | "scale-down",
                _,
            ) => "numbers and action costs",
            ("", _) => return Err(form.mistake("a predicate is expected after this")),
            ("when", _) => return Err(form.mistake("`when` can only be an effect")),
            _ => {
                let hint = suggest(name, self.domain.predicates.keys().map(Text::as_str));
                return Err(
                    form.mistake(format!("the domain declares no predicate `{name}`{hint}"))
                );
            }
        };
        Err(form.unsupported(feature))
    }

    /// An object has to be of one of some types, if there are any.
    fn argument(&self, form: &Form, kinds: &[Text]) -> Result<Term> {
        let name = form.word()?;
        if name.starts_with('?') {
            let place = self.variables.iter().rposition(|own| own == name);
            let unknown = || form.mistake(format!("`{name}` is not a parameter here"));
            return Ok(Term::Var(place.ok_or_else(unknown)? as u32));
        }
        match self.objects.get(name) {
            Some(own) if kinds.is_empty() || kinds.iter().any(|kind| own.contains(kind)) => {
                Ok(name.into())
            }
            Some(own) => {
                let (own, wanted) = (own.first().map_or(OBJECT, Text::as_str), kinds.join(" or "));
                Err(form
                    .mistake(format!("`{name}` is of type {own}, and this place takes {wanted}")))
            }
            None => {
                let hint = suggest(name, self.objects.keys().map(Text::as_str));
                Err(form.mistake(format!("no object or constant is named `{name}`{hint}")))
            }
        }
    }
}
