//! Theories: their syntax, what they declare, and the versions that an agent keeps of them.
//!
//! Nothing here runs anything. A theory is stored as the text that its author wrote, and read again
//! when it is needed, so comments and line numbers survive.

mod directive;
mod edit;
mod expand;
mod lexer;
mod likeness;
mod operators;
mod parser;
mod print;
mod reads;
mod version;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use unicode_normalization::UnicodeNormalization;

use crate::term::{MAX_NESTING, Term, Text};
pub(crate) use directive::{Preference, Role, Task};
pub(crate) use edit::Splice;
pub(crate) use expand::{DOT, Expander, FIELD, each_goal, read as field_read};
pub(crate) use lexer::read_number;
pub(crate) use likeness::{Comparison, Likeness};
use parser::{Parser, Sentence};
pub(crate) use print::Printer;
pub(crate) use reads::{Use, fields_read};
pub(crate) use version::{Footing, Version};

/// A predicate's name and number of arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Predicate {
    /// The name.
    pub name: Text,
    /// The number of arguments.
    pub arity: usize,
}

impl Predicate {
    pub(crate) fn new(name: &str, arity: usize) -> Predicate {
        Predicate { name: name.into(), arity }
    }

    /// As `Name/Arity`.
    pub(crate) fn to_term(&self) -> Term {
        Term::apply("/", [(&self.name).into(), Term::Int(self.arity as i64)])
    }

    /// The predicate that a goal calls.
    pub(crate) fn of(goal: &Term) -> Option<Predicate> {
        goal.as_goal().map(|(name, args)| Predicate::new(name, args.len()))
    }
}

impl fmt::Display for Predicate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", Term::Text(self.name.clone()), self.arity)
    }
}

/// Names a clause within its agent. An unchanged clause keeps its id across versions.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct ClauseId(pub u32);

/// Where something was written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    /// The name of the file.
    pub file: Text,
    /// The line, from 1.
    pub line: usize,
    /// The column in characters, from 1.
    pub column: usize,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A fact or a rule.
#[derive(Clone, Debug)]
pub struct Clause {
    /// Its id, which is 0 until an agent has loaded it.
    pub id: ClauseId,
    /// The name of a method that was written `name: Head`.
    pub name: Option<Text>,
    /// What it concludes: a text or a compound.
    pub head: Term,
    /// Its conditions, in order.
    pub body: Vec<Term>,
    /// The name of each variable, by number.
    pub names: Vec<Text>,
    /// Where it starts.
    pub place: Place,
}

impl Clause {
    /// Reads one term that has no variable, or says why the text is none.
    pub(crate) fn fact(text: &str, nesting: usize) -> Result<Term, String> {
        match Clause::goal(text, nesting).map(|goal| <[Term; 1]>::try_from(goal.body)) {
            Ok(Ok([only])) if only.is_ground() => Ok(only),
            Ok(Ok(_)) => Err(format!(
                "`{text:.60}` has a variable; a name starts in lower case, or is quoted"
            )),
            Ok(Err(_)) => Err(format!("`{text:.60}` is several terms; list each by itself")),
            Err(error) => Err(format!("`{text:.60}` cannot be read: {}", error.message)),
        }
    }

    /// Reads a goal, as the body of a clause that concludes nothing. The final dot is optional.
    pub(crate) fn goal(text: &str, nesting: usize) -> Result<Clause, SyntaxError> {
        let text: String = text.nfc().collect();
        Parser::new("goal", &text, nesting).goal()
    }

    /// The predicate that the clause belongs to.
    pub fn predicate(&self) -> Predicate {
        Predicate::of(&self.head).expect("the reader checks heads")
    }

    /// The clause on one line.
    pub(crate) fn line(&self) -> String {
        self.to_string().lines().map(str::trim).collect::<Vec<_>>().join(" ")
    }

    /// The clause as `Head :- Body`.
    pub(crate) fn to_term(&self) -> Term {
        Term::apply(":-", [self.head.clone(), Expander::conjunction(&self.body)])
    }

    /// The named variables that occur only once, which are usually typing errors.
    pub(crate) fn singletons(&self) -> impl Iterator<Item = &Text> {
        let mut counts = vec![0_u32; self.names.len()];
        for term in std::iter::once(&self.head).chain(&self.body) {
            term.each_var(&mut |var| counts[var as usize] += 1);
        }
        self.names
            .iter()
            .zip(counts)
            .filter(|(name, count)| *count == 1 && !name.starts_with('_'))
            .map(|(name, _)| name)
    }
}

/// A named set of clauses and declarations.
#[derive(Clone, Debug, Default)]
pub struct Theory {
    file: Text,
    source: String,
    pub(crate) clauses: Vec<Arc<Clause>>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) dynamic: Vec<Predicate>,
    pub(crate) role: Role,
    /// For a learned or a proposed theory, the predicates whose written clauses its own take the place of.
    pub(crate) revised: Vec<Predicate>,
    /// For a learned theory, the asks after which it is learned again, and what an expert replied.
    pub(crate) again: Option<u64>,
    pub(crate) replies: Vec<(Text, bool)>,
    /// The theories that it extends, and the methods that are only tried when they are named.
    pub(crate) extends: Vec<(Text, Place)>,
    pub(crate) spare: Vec<(Text, Place)>,
    pub(crate) preferences: Vec<Preference>,
    pub(crate) likenesses: Vec<Likeness>,
    /// What an explanation may assume, each with its probability.
    pub(crate) assumable: Vec<(Term, f64)>,
    /// For a learned theory, the stored form of its model.
    pub(crate) model: Option<Arc<[u8]>>,
    pub(crate) rests_on: Vec<Footing>,
    /// Something has been forgotten from it.
    pub(crate) erased: bool,
}

impl Theory {
    /// Whether it is what a log with these parts would give, apart from any model.
    pub(crate) fn is(
        &self,
        file: &str,
        source: &str,
        erased: bool,
        ids: impl Iterator<Item = ClauseId>,
    ) -> bool {
        (self.file(), self.erased) == (file, erased)
            && self.source == source
            && ids.eq(self.clauses.iter().map(|clause| clause.id))
    }

    /// Reads a theory. It is named after `file`, less any folder and extension.
    ///
    /// # Errors
    /// Points at the first thing that is not a clause or a known directive, or that nests deeper
    /// than `nesting`.
    pub fn read(file: &str, source: &str, nesting: usize) -> Result<Theory, SyntaxError> {
        let source: String = if source.is_ascii() { source.into() } else { source.nfc().collect() };
        let base = file.rsplit(['/', '\\']).next().unwrap_or(file);
        let mut theory = Theory { file: base.into(), ..Theory::default() };
        let mut parser = Parser::new(file, &source, nesting.min(MAX_NESTING));
        while let Some((sentence, span)) = parser.sentence(base)? {
            match sentence {
                Sentence::Clause(clause) => theory.clauses.push(Arc::new(clause)),
                Sentence::Directive(goal, place) => {
                    directive::obey(&goal, place, &mut theory, &mut parser.operators)
                        .map_err(|message| parser.error(span, message))?
                }
            }
        }
        Ok(Theory { source, ..theory })
    }

    /// The theory's name.
    pub fn name(&self) -> &str {
        Theory::name_of(&self.file)
    }

    pub(crate) fn name_of(file: &str) -> &str {
        file.rsplit_once('.').map_or(file, |(stem, _)| stem)
    }

    /// Whether this is its name, or its file's.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name() == name || self.file == name
    }

    /// The name of the file that it came from.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The text as it was written.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Whether it is marked `:- strategy.`, and so resolves impasses in a namespace of its own.
    pub fn is_strategy(&self) -> bool {
        self.role == Role::Strategy
    }

    /// The clauses, in order.
    pub fn clauses(&self) -> &[Arc<Clause>] {
        &self.clauses
    }

    /// Gives the clauses their ids, in order.
    pub(crate) fn number(&mut self, ids: impl IntoIterator<Item = ClauseId>) {
        self.clauses.iter_mut().zip(ids).for_each(|(clause, id)| Arc::make_mut(clause).id = id);
    }
}

/// Text that is not a theory. It displays with the offending line.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{report}")]
pub struct SyntaxError {
    /// What is wrong.
    pub message: String,
    /// Where.
    pub place: Box<Place>,
    report: String,
}

impl SyntaxError {
    pub(crate) fn new(
        file: &str,
        source: &str,
        span: Range<usize>,
        message: String,
    ) -> SyntaxError {
        let start = source[..span.start].rfind('\n').map_or(0, |at| at + 1);
        let end = source[span.start..].find('\n').map_or(source.len(), |at| span.start + at);
        let line = source[..start].matches('\n').count() + 1;
        let column = source[start..span.start].chars().count() + 1;
        let marked = AnnotationKind::Primary.span(span.start - start..span.end.min(end) - start);
        let snippet =
            Snippet::source(&source[start..end]).line_start(line).path(file).annotation(marked);
        let report = Renderer::plain()
            .render(&[Level::ERROR.no_name().primary_title(&message).element(snippet)]);
        SyntaxError { message, place: Box::new(Place { file: file.into(), line, column }), report }
    }
}

/// The known name that `name` is most likely a slip for, if any is close.
pub(crate) fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let short =
        |text: &str| text.chars().take(100).flat_map(char::to_lowercase).collect::<String>();
    let name = short(name);
    let scored = known.into_iter().map(|other| {
        let lower = short(other);
        let begins = name.len().min(lower.len()) >= 3
            && (lower.starts_with(&name) || name.starts_with(&lower));
        (
            strsim::normalized_damerau_levenshtein(&name, &lower).max(if begins {
                0.6
            } else {
                0.0
            }),
            other,
        )
    });
    let least = if name.len() <= 4 { 0.5 } else { 0.6 };
    scored
        .filter(|(score, _)| *score >= least)
        .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(a.1)))
        .map(|(_, other)| other)
}

/// `"; did you mean `x`?"`, or nothing when no known name is close.
pub(crate) fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map(|other| format!("; did you mean `{other}`?")).unwrap_or_default()
}
