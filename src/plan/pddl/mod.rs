//! Reads PDDL: STRIPS with types, equality, negative conditions and conditional effects.
//!
//! A domain becomes a theory, and a type becomes the fact `Object:Type`. Names are read in lower case.

mod forms;
mod formula;

use std::fmt::Write;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use crate::term::{Term, Text};
use crate::theory::{Printer, SyntaxError, suggest};
use forms::{Form, Result, typed};
use formula::{Objects, Scope};

/// The type of everything.
const OBJECT: &str = "object";

#[derive(Debug, Default)]
pub struct Domain {
    pub name: Text,
    /// Each type, with those straight above it.
    types: IndexMap<Text, Vec<Text>, RandomState>,
    constants: Objects,
    /// The types that each place of each predicate takes.
    predicates: IndexMap<Text, Vec<Vec<Text>>, RandomState>,
    /// The types that its actions ask for.
    asked: IndexSet<Term, RandomState>,
    /// Each action as a clause.
    actions: IndexMap<Text, String, RandomState>,
}

pub struct Problem {
    pub state: Vec<Term>,
    pub goals: Vec<Term>,
}

/// What `(define (kind name) ...)` names, and its sections.
fn defined<'a>(form: &'a Form, kind: &str) -> Result<(&'a str, &'a [Form])> {
    match form.rest() {
        [title, sections @ ..] if title.head() == kind => {
            Ok((title.exactly::<1>()?[0].word()?, sections))
        }
        [title, ..] if matches!(title.head(), "domain" | "problem") => {
            let why = format!(
                "this is a {}, where a {kind} is expected; the domain comes first",
                title.head()
            );
            Err(title.mistake(why))
        }
        _ => Err(form.mistake(format!("`(define ({kind} NAME)` is expected here"))),
    }
}

fn stray(section: &Form, known: &[&str]) -> forms::Mistake {
    match section.head() {
        ":functions" | ":metric" => section.unsupported("numbers and action costs"),
        ":durative-action" => section.unsupported("durative actions"),
        ":derived" | ":axiom" => section.unsupported("derived predicates"),
        ":constraints" => section.unsupported("constraints"),
        ":process" | ":event" => section.unsupported("processes and events"),
        ":task" | ":method" | ":htn" => section.unsupported("task networks"),
        other => {
            let hint = suggest(other, known.iter().copied());
            section.mistake(format!("this is not one of {}{hint}", known.join(", ")))
        }
    }
}

fn parse<T>(
    file: &str,
    source: &str,
    read: impl FnOnce(&Form) -> Result<T>,
) -> std::result::Result<T, SyntaxError> {
    let found = Form::read(source).and_then(|form| read(&form));
    found.map_err(|(span, why)| SyntaxError::new(file, source, span, why))
}

impl Domain {
    pub fn read(file: &str, source: &str) -> std::result::Result<Domain, SyntaxError> {
        const SECTIONS: [&str; 5] =
            [":requirements", ":types", ":constants", ":predicates", ":action"];
        parse(file, source, |form| {
            let (name, sections) = defined(form, "domain")?;
            let mut domain = Domain { name: name.into(), ..Domain::default() };
            domain.types.insert(OBJECT.into(), Vec::new());
            if let Some(other) = sections.iter().find(|own| !SECTIONS.contains(&own.head())) {
                return Err(stray(other, &SECTIONS));
            }
            // A requirement is only refused where something uses it.
            for kind in &SECTIONS[1..] {
                sections
                    .iter()
                    .filter(|own| own.head() == *kind)
                    .try_for_each(|own| domain.take(own))?;
            }
            if domain.actions.is_empty() {
                Err(form.mistake("this domain has no action"))
            } else {
                Ok(domain)
            }
        })
    }

    /// The theory that has its actions, for the task of its name.
    pub fn source(&self, strategy: &str) -> String {
        let mut source = format!(":- task({}, [strategy({strategy})]).\n", Term::from(&self.name));
        self.actions.values().for_each(|action| _ = write!(source, "\n{action}\n"));
        source
    }

    pub fn problem(&self, file: &str, source: &str) -> std::result::Result<Problem, SyntaxError> {
        const SECTIONS: [&str; 6] =
            [":domain", ":requirements", ":objects", ":init", ":goal", ":length"];
        parse(file, source, |form| {
            let (sections, mut objects) = (defined(form, "problem")?.1, self.constants.clone());
            if let Some(other) = sections.iter().find(|own| !SECTIONS.contains(&own.head())) {
                return Err(stray(other, &SECTIONS));
            }
            let each = |kind: &'static str| sections.iter().filter(move |own| own.head() == kind);
            for section in each(":domain") {
                let [name] = section.exactly()?;
                if name.word()? != self.name {
                    return Err(name.mistake(format!(
                        "this problem is for another domain than `{}`",
                        self.name
                    )));
                }
            }
            each(":objects").try_for_each(|own| self.declare(own, &mut objects))?;
            let mut scope = Scope { domain: self, objects: &objects, variables: Vec::new() };
            let mut problem = Problem { state: self.typings(&objects), goals: Vec::new() };
            for fact in each(":init").flat_map(Form::rest) {
                let literal = scope.literal(fact)?;
                match literal.as_goal() {
                    Some(("not", [_])) => {}
                    Some(("=" | "\\=", _)) => {
                        return Err(fact.mistake("a state cannot list an equality"));
                    }
                    _ => problem.state.push(literal),
                }
            }
            each(":goal").next().ok_or_else(|| form.mistake("this problem has no `:goal`"))?;
            each(":goal").try_for_each(|own| {
                scope.conditions(&own.exactly::<1>()?[0], &mut problem.goals)
            })?;
            Ok(problem)
        })
    }

    fn take(&mut self, section: &Form) -> Result<()> {
        match section.head() {
            ":types" => {
                for (name, parent) in typed(section.rest())? {
                    if let Some(union) = parent.filter(|own| own.head() == "either") {
                        return Err(union.unsupported("types beneath a union"));
                    }
                    let parent = parent.map_or(Ok(OBJECT), Form::word)?;
                    self.types.entry(parent.into()).or_default();
                    self.types.entry(name.word()?.into()).or_default().push(parent.into());
                }
            }
            ":constants" => {
                let mut constants = std::mem::take(&mut self.constants);
                self.declare(section, &mut constants)?;
                self.constants = constants;
            }
            ":predicates" => {
                for predicate in section.rest() {
                    let first = predicate.list()?.first().unwrap_or(predicate);
                    let name = first.word()?;
                    if !name.starts_with(char::is_alphanumeric)
                        || matches!(name, "and" | "not" | "when" | "forall")
                    {
                        return Err(first.mistake(format!("a predicate cannot be named `{name}`")));
                    }
                    let places =
                        typed(predicate.rest())?.into_iter().map(|(_, kind)| self.kinds(kind));
                    if self.predicates.insert(name.into(), places.collect::<Result<_>>()?).is_some()
                    {
                        return Err(first.mistake(format!("`{name}` is declared twice")));
                    }
                }
            }
            _ => self.take_action(section)?,
        }
        Ok(())
    }

    fn take_action(&mut self, section: &Form) -> Result<()> {
        const PARTS: [&str; 3] = [":parameters", ":precondition", ":effect"];
        let Some((title, rest)) = section.rest().split_first() else {
            return Err(section.mistake("this action has no name"));
        };
        let (name, mut parts) = (title.word()?, [None; 3]);
        if !name.starts_with(char::is_alphanumeric) || name == "not" {
            return Err(title.mistake(format!("an action cannot be named `{name}`")));
        }
        for pair in rest.chunks(2) {
            let key = pair[0].word()?;
            let place = PARTS.iter().position(|own| *own == key);
            let unknown =
                || format!("`{key}` is not one of {}{}", PARTS.join(", "), suggest(key, PARTS));
            let part = &mut parts[place.ok_or_else(|| pair[0].mistake(unknown()))?];
            let value = pair.get(1).ok_or_else(|| pair[0].mistake("nothing follows this"))?;
            if part.replace(value).is_some() {
                return Err(pair[0].mistake(format!("`{key}` is given twice")));
            }
        }
        let mut scope = Scope { domain: self, objects: &self.constants, variables: Vec::new() };
        let mut needs = scope.declare(parts[0].map_or(Ok(&[][..]), Form::list)?)?;
        let (count, mut effects) = (needs.len(), Vec::new());
        parts[1].map_or(Ok(()), |own| scope.conditions(own, &mut needs))?;
        parts[2].map_or(Ok(()), |own| scope.effects(own, &mut effects))?;
        // That a parameter is an object goes without saying, if a fact gives it its values.
        let given = needs[count..]
            .iter()
            .filter(|own| !matches!(own.as_goal(), Some(("not" | "=" | "\\=", _))));
        let given: Vec<Term> = given.flat_map(Term::children).cloned().collect();
        needs.retain(|own| !matches!(own.as_goal(), Some((":", [own, kind])) if *kind == OBJECT && given.contains(own)));

        let head = Term::apply(name, Vec::from_iter((0..count as u32).map(Term::Var)));
        let parts =
            [(&self.name).into(), head, needs.into_iter().collect(), effects.into_iter().collect()];
        let names = names(&scope.variables, &Term::from_iter(parts.clone()));
        let [task, head, needs, effects] =
            parts.each_ref().map(|part| Printer::new(&names).show(part));
        parts[2..].iter().for_each(|part| {
            part.walk(&mut |own| {
                if let Some((":", [_, kind])) = own.as_goal() {
                    self.asked.insert(kind.clone());
                }
            })
        });
        match self
            .actions
            .insert(name.into(), format!("action({task}, {head},\n    {needs},\n    {effects})."))
        {
            Some(_) => Err(title.mistake(format!("there are two actions named `{name}`"))),
            None => Ok(()),
        }
    }

    /// The type that a form names, or those of its `either`.
    fn kinds(&self, kind: Option<&Form>) -> Result<Vec<Text>> {
        let known = |form: &Form| match form.word()? {
            name if self.types.contains_key(name) => Ok(name.into()),
            name => {
                let hint = suggest(name, self.types.keys().map(Text::as_str));
                Err(form.mistake(format!("the domain declares no type `{name}`{hint}")))
            }
        };
        match kind {
            None => Ok(vec![OBJECT.into()]),
            Some(form) if form.head() == "either" && !form.rest().is_empty() => {
                form.rest().iter().map(known).collect()
            }
            Some(form) => Ok(vec![known(form)?]),
        }
    }

    /// Adds objects, each with its type and all those above that.
    fn declare(&self, section: &Form, objects: &mut Objects) -> Result<()> {
        for (form, kind) in typed(section.rest())? {
            let name = form.word()?;
            if name.starts_with(['?', ':', '-']) {
                return Err(form.mistake(format!("an object cannot be named `{name}`")));
            }
            let own = objects.entry(name.into()).or_default();
            let mut pending = [vec![OBJECT.into()], self.kinds(kind)?].concat();
            while let Some(next) = pending.pop() {
                if !own.contains(&next) {
                    pending.extend_from_slice(&self.types[&next]);
                    own.push(next);
                }
            }
        }
        Ok(())
    }

    /// The facts `Object:Type`, for the types that actions ask for.
    fn typings(&self, objects: &Objects) -> Vec<Term> {
        let mut facts = Vec::new();
        for (name, own) in objects {
            let is_own = |kind: &Term| own.iter().any(|own| *kind == own.as_str());
            let kinds =
                self.asked.iter().filter(|kind| is_own(kind) || kind.children().iter().any(is_own));
            facts.extend(kinds.map(|kind| Term::apply(":", [name.into(), kind.clone()])));
        }
        facts
    }
}

/// What a theory calls each variable: `?from-city` is `From_city`.
fn names(variables: &[Text], clause: &Term) -> Vec<Text> {
    let (mut names, mut counts) = (Vec::<Text>::new(), vec![0; variables.len()]);
    clause.each_var(&mut |variable| counts[variable as usize] += 1);
    for (variable, count) in variables.iter().zip(counts) {
        let mut name =
            variable.trim_start_matches('?').replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert(0, 'V');
        }
        name[..1].make_ascii_uppercase();
        while names.iter().any(|own| *own == name) {
            name.push('_');
        }
        names.push(if count == 1 { "_".into() } else { name.into() });
    }
    names
}

/// An action as a plan in the competition's format has it.
pub fn step(action: &Term) -> String {
    let word = |term: &Term| term.as_str().map_or_else(|| term.to_string(), String::from);
    let (name, args) = action.as_goal().unwrap_or_default();
    format!("({name}{})", args.iter().flat_map(|arg| [" ".into(), word(arg)]).collect::<String>())
}

/// The reverse of [`step`], if the text has that form.
pub fn action(step: &str) -> Option<Term> {
    let inner = step.trim().strip_prefix('(')?.strip_suffix(')')?.to_lowercase();
    let mut words = inner.split_whitespace();
    Some(Term::apply(words.next()?, Vec::from_iter(words.map(Term::from))))
}
