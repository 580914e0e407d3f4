//! Literals with variables, over numbered symbols.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::term::Term;

/// A predicate or an operator, and then its arguments.
pub type Atom = Box<[u32]>;

/// The value of a variable that has none yet.
pub const FREE: u32 = u32::MAX;
/// What a pattern has for a symbol that its problem lacks.
const UNKNOWN: u32 = FREE - 1;
pub const EQUALS: u32 = 0;
/// A goal is also a fact, with one of these before it: that it is to hold, or that it is not.
pub const WANTED: [u32; 2] = [1, 2];
const MOST_ARGUMENTS: usize = 60;
/// A list of conditions is matched by recursion.
const MOST_CONDITIONS: usize = 500;

/// Predicates, operators and objects, numbered as they are met.
pub struct Symbols(IndexSet<Term, RandomState>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Variable(u32),
    Symbol(u32),
}

/// A literal. One with no parts stands for any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    pub parts: Vec<Part>,
    pub holds: bool,
}

/// Whether a literal says that its atom holds, and that atom's name and arguments.
fn split(literal: &Term) -> Result<(bool, &str, &[Term]), String> {
    match literal.as_goal() {
        Some(("not" | "\\+", [inner])) => {
            split(inner).map(|(holds, name, args)| (!holds, name, args))
        }
        Some(("\\=" | "\\==", args @ [_, _])) => Ok((false, "=", args)),
        Some(("==", args @ [_, _])) => Ok((true, "=", args)),
        Some((name @ ("," | ";" | "->" | "<" | ">" | "=<" | ">=" | "=:=" | "=\\="), [_, _])) => {
            Err(format!(
                "a literal is a fact, not(Fact), X = Y or X \\= Y, and cannot use `{name}`"
            ))
        }
        Some((_, args)) if args.len() > MOST_ARGUMENTS => {
            Err(format!("a literal has more than the limit of {MOST_ARGUMENTS} arguments"))
        }
        Some((name, args)) => Ok((true, name, args)),
        None if !literal.is_ground() => {
            Err("a variable can stand for an argument, and not for a whole literal".into())
        }
        None => Err(format!("{literal:.60} is not a literal, such as on(a, b)")),
    }
}

/// The items of what has to be a list. Only effects are never matched, and so may be any number.
pub fn listed<'a>(list: &'a Term, what: &str) -> Result<&'a [Term], String> {
    match list {
        Term::List(items) if items.len() <= MOST_CONDITIONS || what == "effects" => Ok(items),
        Term::List(_) => Err(format!("there are more than the limit of {MOST_CONDITIONS} {what}")),
        other => Err(format!("the {what} are to be a list, and not {other:.60}")),
    }
}

impl Default for Symbols {
    fn default() -> Symbols {
        Symbols(["=", "$wanted", "$unwanted"].map(Term::from).into_iter().collect())
    }
}

impl Symbols {
    /// Reads a literal, and numbers those of its symbols that are new.
    pub fn meet(&mut self, literal: &Term) -> Result<Pattern, String> {
        let (_, name, args) = split(literal)?;
        self.0.insert(name.into());
        self.0.extend(args.iter().filter(|arg| arg.is_ground()).cloned());
        self.pattern(literal)
    }

    /// Reads a literal, which matches nothing if it has a symbol that was never met.
    pub fn pattern(&self, literal: &Term) -> Result<Pattern, String> {
        let (holds, name, args) = split(literal)?;
        let part = |term: &Term| match term {
            Term::Var(variable) => Ok(Part::Variable(*variable)),
            _ if term.is_ground() => {
                Ok(Part::Symbol(self.0.get_index_of(term).map_or(UNKNOWN, |own| own as u32)))
            }
            _ => Err(format!("an argument of {name} is neither a variable nor free of them")),
        };
        let parts = [&name.into()].into_iter().chain(args).map(part).collect::<Result<_, _>>()?;
        Ok(Pattern { parts, holds })
    }

    pub fn term(&self, atom: &[u32], holds: bool) -> Term {
        let symbol = |number: &u32| self.0[*number as usize].clone();
        let name = symbol(&atom[0]);
        let args: Vec<Term> = atom[1..].iter().map(symbol).collect();
        match (holds, atom[0]) {
            (false, EQUALS) => Term::apply("\\=", args),
            (false, _) => Term::apply("not", [self.term(atom, true)]),
            (true, _) => Term::apply(name.as_str().unwrap_or_default(), args),
        }
    }
}

impl Part {
    pub fn value(self, binding: &[u32]) -> u32 {
        match self {
            Part::Variable(variable) => binding[variable as usize],
            Part::Symbol(symbol) => symbol,
        }
    }
}

impl Pattern {
    pub const ANY: Pattern = Pattern { parts: Vec::new(), holds: true };

    pub fn predicate(&self) -> u32 {
        self.parts.first().map_or(UNKNOWN, |part| part.value(&[]))
    }

    /// Whether matching it against facts gives its variables values.
    pub fn binds(&self) -> bool {
        self.holds && self.predicate() != EQUALS
    }

    pub fn variables(&self) -> impl Iterator<Item = u32> {
        self.parts.iter().filter_map(|part| match part {
            Part::Variable(variable) => Some(*variable),
            Part::Symbol(_) => None,
        })
    }

    pub fn atom(&self, binding: &[u32]) -> Atom {
        self.parts.iter().map(|part| part.value(binding)).collect()
    }

    /// Its places that have no value yet, as bits.
    pub fn open(&self, binding: &[u32]) -> u64 {
        self.parts.iter().rfold(0, |open, part| open << 1 | u64::from(part.value(binding) == FREE))
    }

    /// Takes back the values of places that were [open](Pattern::open).
    pub fn reopen(&self, open: u64, binding: &mut [u32]) {
        for (place, part) in self.parts.iter().enumerate() {
            if let (Part::Variable(variable), 1) = (part, open >> place & 1) {
                binding[*variable as usize] = FREE;
            }
        }
    }

    /// Gives its variables the values that make it this atom. If there are none, some may be left bound.
    pub fn unify(&self, atom: &[u32], binding: &mut [u32]) -> bool {
        let mut fits = |(part, symbol): (&Part, &u32)| match *part {
            Part::Variable(variable) if binding[variable as usize] == FREE => {
                binding[variable as usize] = *symbol;
                true
            }
            _ => part.value(binding) == *symbol,
        };
        self.parts.is_empty()
            || (self.parts.len() == atom.len() && self.parts.iter().zip(atom).all(&mut fits))
    }

    /// The fact that this is one of the problem's goals.
    pub fn wanted(&self) -> Pattern {
        let marker = Part::Symbol(WANTED[usize::from(!self.holds)]);
        Pattern { parts: [&[marker], &self.parts[..]].concat(), holds: true }
    }
}
