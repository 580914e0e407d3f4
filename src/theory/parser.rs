//! A Pratt parser for clauses, with a limit on nesting.

use std::ops::Range;

use foldhash::HashMap;
use logos::{Lexer, Logos};

use super::lexer::{TOO_LARGE, Token, is_variable};
use super::operators::{Operator, Operators, STANDARD};
use super::{Clause, ClauseId, DOT, Place, SyntaxError, each_goal};
use crate::term::{CONS, Term, Text};

type Result<T> = std::result::Result<T, SyntaxError>;

pub enum Sentence {
    Clause(Clause),
    Directive(Term, Place),
}

/// A term, with the priority of its operator and how deep it nests.
struct Parsed {
    term: Term,
    priority: u16,
    height: usize,
}

impl From<Term> for Parsed {
    fn from(term: Term) -> Parsed {
        Parsed { term, priority: 0, height: 0 }
    }
}

pub struct Parser<'a> {
    pub operators: Operators,
    file: &'a str,
    lexer: Lexer<'a, Token>,
    token: Token,
    span: Range<usize>,
    /// Where the token before this one ended.
    previous: usize,
    names: Vec<Text>,
    numbers: HashMap<&'a str, u32>,
    depth: usize,
    limit: usize,
    /// An offset with its line and column, so that finding places costs one pass over the text.
    counted: (usize, usize, usize),
}

impl<'a> Parser<'a> {
    pub fn new(file: &'a str, source: &'a str, limit: usize) -> Self {
        Parser {
            operators: STANDARD.clone(),
            file,
            lexer: Token::lexer(source),
            token: Token::End,
            span: 0..0,
            previous: 0,
            names: Vec::new(),
            numbers: HashMap::default(),
            depth: 0,
            limit,
            counted: (0, 1, 1),
        }
    }

    /// The next clause or directive, and the span of its text.
    pub fn sentence(&mut self, file: &str) -> Result<Option<(Sentence, Range<usize>)>> {
        self.advance()?;
        if self.token == Token::Eof {
            return Ok(None);
        }
        let (start, place) = (self.span.start, self.place(file));
        let sentence = if self.eat_symbol(":-")? {
            Sentence::Directive(self.term(1199)?.term, place)
        } else {
            let (name, head) = named(self.term(1199)?.term);
            if !callable(&head) {
                return Err(self.error(
                    start..self.previous,
                    "a clause must start with a name, such as `price(P, 10)`",
                ));
            }
            if name.is_some() && head.children().len() != 2 {
                let message = "only a method, such as `flat: price(P, 10)`, can have a name";
                return Err(self.error(start..self.previous, message));
            }
            let body = if self.eat_symbol(":-")? { self.body()? } else { Vec::new() };
            Sentence::Clause(Clause { name, ..self.clause(head, body, place) })
        };
        if self.token != Token::End {
            return Err(self.unexpected("an operator, `,` or the `.` that ends the clause"));
        }
        self.numbers.clear();
        self.names.clear();
        Ok(Some((sentence, start..self.span.end)))
    }

    pub fn goal(mut self) -> Result<Clause> {
        self.advance()?;
        self.eat_symbol("?-")?;
        let place = self.place(self.file);
        let body = self.body()?;
        if self.token == Token::End {
            self.advance()?;
        }
        if self.token != Token::Eof {
            return Err(self.unexpected("an operator, `,` or the end of the goal"));
        }
        Ok(self.clause("?".into(), body, place))
    }

    fn clause(&mut self, head: Term, body: Vec<Term>, place: Place) -> Clause {
        Clause {
            id: ClauseId(0),
            name: None,
            head,
            body,
            names: std::mem::take(&mut self.names),
            place,
        }
    }

    /// Reads the conditions as a list, so that their number does not count as nesting.
    fn body(&mut self) -> Result<Vec<Term>> {
        let start = self.span.start;
        let mut goals = self.sequence()?;
        if self.infix().is_some() {
            let mut left = goals.pop().expect("a sequence is never empty");
            while let Some(goal) = goals.pop() {
                left = self.apply(",", vec![goal, left], 1000)?;
            }
            goals.push(self.operators_after(left, 1199)?);
        }
        let goals: Vec<Term> = goals.into_iter().map(|goal| goal.term).collect();
        let mut stray = None;
        for goal in &goals {
            each_goal(goal, &mut |inner| {
                if !callable(inner) && !matches!(inner, Term::Var(_)) {
                    stray.get_or_insert_with(|| super::Printer::new(&self.names).show(inner));
                }
            });
        }
        // Where the body stops short, what follows it is the better thing to point at.
        match stray.filter(|_| matches!(self.token, Token::End | Token::Eof)) {
            Some(stray) => Err(self.error(
                start..self.previous,
                format!("`{stray}` is not a condition; compare it, as in `{stray} = true`"),
            )),
            None => Ok(goals),
        }
    }

    /// Terms between commas.
    fn sequence(&mut self) -> Result<Vec<Parsed>> {
        let mut items = vec![self.term(999)?];
        while self.eat(',')? {
            items.push(self.term(999)?);
        }
        Ok(items)
    }

    /// Arguments or list items, in which only a comma needs brackets.
    fn arguments(&mut self) -> Result<Vec<Parsed>> {
        let mut items = vec![self.argument(1200)?];
        while self.eat(',')? {
            items.push(self.argument(1200)?);
        }
        Ok(items)
    }

    fn argument(&mut self, most: u16) -> Result<Parsed> {
        let mut left = self.term(most.min(999))?;
        while let Some((name, operator)) = self
            .infix()
            .filter(|(name, op)| *name != "," && op.priority <= most && left.priority <= op.left)
        {
            self.advance()?;
            self.descend()?;
            let right = self.argument(operator.right)?;
            self.depth -= 1;
            left = self.apply(name, vec![left, right], operator.priority)?;
        }
        Ok(left)
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > self.limit + 1 { Err(self.too_deep()) } else { Ok(()) }
    }

    fn term(&mut self, most: u16) -> Result<Parsed> {
        self.descend()?;
        let left = self.primary(most)?;
        let whole = self.operators_after(left, most);
        self.depth -= 1;
        whole
    }

    fn operators_after(&mut self, mut left: Parsed, most: u16) -> Result<Parsed> {
        while let Some((name, operator)) =
            self.infix().filter(|(_, operator)| operator.priority <= most)
        {
            if left.priority > operator.left {
                return Err(self.error(
                    self.span.clone(),
                    format!("`{name}` cannot follow this without brackets or a comma"),
                ));
            }
            self.advance()?;
            let right = self.term(operator.right)?;
            left = self.apply(name, vec![left, right], operator.priority)?;
        }
        Ok(left)
    }

    fn infix(&self) -> Option<(&'a str, Operator)> {
        let name = matches!(self.token, Token::Word | Token::Symbol | Token::Mark(','))
            .then(|| self.text())?;
        Some((name, *self.operators.infix.get(name)?))
    }

    fn primary(&mut self, most: u16) -> Result<Parsed> {
        let (token, text, span) = (self.token.clone(), self.text(), self.span.clone());
        if !self.starts_term() {
            return Err(self.unexpected("a term"));
        }
        self.advance()?;
        match token {
            Token::Int(value) => self.integer(i128::from(value), span),
            Token::Float(value) => Ok(Term::Float(value).into()),
            Token::Word if is_variable(text) => self.variable(text),
            Token::Quoted(name) => self.named(&name),
            Token::Mark('(') => {
                let inner = self.term(1200)?;
                self.close(')', "an operator or `)`").map(|()| Parsed { priority: 0, ..inner })
            }
            Token::Mark('{') if self.eat('}')? => self.named("{}"),
            Token::Mark('{') => {
                let inner = self.term(1200)?;
                self.close('}', "an operator or `}`")?;
                self.apply("{}", vec![inner], 0)
            }
            Token::Mark(_) => self.list(),
            _ => self.prefixed(text, most),
        }
    }

    /// What follows an unquoted name, which may be a prefix operator or a number's sign.
    fn prefixed(&mut self, name: &str, most: u16) -> Result<Parsed> {
        let (touches, span) = (self.touches(), self.span.clone());
        match self.token {
            Token::Int(value) if touches && name == "-" => {
                self.advance().and_then(|()| self.integer(-i128::from(value), span))
            }
            Token::Float(value) if touches && name == "-" => {
                self.advance().map(|()| Term::Float(-value).into())
            }
            Token::Mark('(') if touches => self.named(name),
            _ => match self.operators.prefix.get(name).copied().filter(|_| self.starts_operand()) {
                Some(operator) => {
                    let operand = self.term(operator.right.min(most))?;
                    self.apply(name, vec![operand], operator.priority.min(most))
                }
                None => Ok(Term::from(name).into()),
            },
        }
    }

    fn named(&mut self, name: &str) -> Result<Parsed> {
        if !(self.touches() && self.eat('(')?) {
            return Ok(Term::from(name).into());
        }
        let args = self.arguments()?;
        self.close(')', "`,` or `)`")?;
        self.apply(name, args, 0)
    }

    fn list(&mut self) -> Result<Parsed> {
        if self.eat(']')? {
            return Ok(Term::from_iter([]).into());
        }
        let mut items = self.arguments()?;
        items.push(if self.eat('|')? { self.term(999)? } else { Term::from_iter([]).into() });
        self.close(']', "`,`, `|` or `]`")?;
        self.apply(CONS, items, 0)
    }

    /// A variable, and the fields that are read from it.
    fn variable(&mut self, name: &'a str) -> Result<Parsed> {
        let next = self.names.len() as u32;
        let number = if name == "_" { next } else { *self.numbers.entry(name).or_insert(next) };
        if number == next {
            self.names.push(name.into());
        }
        let mut parsed = Parsed::from(Term::Var(number));
        while self.touches() && self.eat_symbol(".")? {
            let field = match &self.token {
                Token::Word => self.text().into(),
                Token::Quoted(field) => field.clone(),
                _ => {
                    return Err(
                        self.unexpected("a field's name, in quotes if it is not a plain word")
                    );
                }
            };
            self.advance()?;
            parsed = self.apply(DOT, vec![parsed, Term::Text(field).into()], 0)?;
        }
        Ok(parsed)
    }

    fn integer(&self, value: i128, span: Range<usize>) -> Result<Parsed> {
        i64::try_from(value)
            .map(|value| Term::Int(value).into())
            .map_err(|_| self.error(span, TOO_LARGE))
    }

    fn apply(&self, name: &str, args: Vec<Parsed>, priority: u16) -> Result<Parsed> {
        let height = 1 + args.iter().map(|arg| arg.height).max().unwrap_or(0);
        if height > self.limit {
            return Err(self.too_deep());
        }
        let mut args: Vec<Term> = args.into_iter().map(|arg| arg.term).collect();
        let term = match args.pop_if(|_| name == CONS) {
            Some(tail) => Term::list_with_tail(args, tail),
            None => Term::apply(name, args),
        };
        Ok(Parsed { term, priority, height })
    }

    fn starts_term(&self) -> bool {
        !matches!(self.token, Token::End | Token::Eof | Token::Mark(')' | ']' | '}' | ',' | '|'))
    }

    /// Whether the token can begin a prefix operator's operand, and is not an infix operator's turn.
    fn starts_operand(&self) -> bool {
        let applied = self.lexer.remainder().starts_with('(');
        self.starts_term()
            && (self.infix().is_none()
                || applied
                || self.operators.prefix.contains_key(self.text()))
    }

    fn advance(&mut self) -> Result<()> {
        self.previous = self.span.end;
        let next = self.lexer.next();
        self.span = if next.is_some() { self.lexer.span() } else { self.previous..self.previous };
        self.token = next
            .unwrap_or(Ok(Token::Eof))
            .map_err(|unreadable| self.error(self.span.clone(), unreadable.0))?;
        let rest = self.lexer.remainder();
        if self.token == Token::Symbol
            && self.text() == "."
            && rest.chars().next().is_none_or(|c| c.is_whitespace() || c == '%')
        {
            self.token = Token::End;
        }
        Ok(())
    }

    fn text(&self) -> &'a str {
        &self.lexer.source()[self.span.clone()]
    }

    fn touches(&self) -> bool {
        self.span.start == self.previous
    }

    fn eat(&mut self, mark: char) -> Result<bool> {
        if self.token == Token::Mark(mark) { self.advance().map(|()| true) } else { Ok(false) }
    }

    fn eat_symbol(&mut self, symbol: &str) -> Result<bool> {
        if self.token == Token::Symbol && self.text() == symbol {
            self.advance().map(|()| true)
        } else {
            Ok(false)
        }
    }

    fn close(&mut self, mark: char, expected: &str) -> Result<()> {
        if self.eat(mark)? { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn place(&mut self, file: &str) -> Place {
        let (from, mut line, mut column) = self.counted;
        for character in self.lexer.source()[from..self.span.start].chars() {
            (line, column) = if character == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
        self.counted = (self.span.start, line, column);
        Place { file: file.into(), line, column }
    }

    fn unexpected(&self, expected: &str) -> SyntaxError {
        let hint = match self.text() {
            "<=" => "; write `=<` for less than or equal",
            "=>" => "; write `>=` for greater than or equal",
            "!" | "<>" | "/=" => "; write `\\=` for not equal",
            "and" | "&&" => "; join conditions with `,`",
            "or" | "|" => "; join alternatives with `;`",
            "-->" => "; grammar rules are not supported",
            "." => "; a dot reads a field only where it touches a variable and a name",
            _ => "",
        };
        let found = match self.token {
            Token::Eof => "the end of the text".into(),
            _ => format!("`{:.40}`", self.text()),
        };
        self.error(self.span.clone(), format!("expected {expected}, found {found}{hint}"))
    }

    fn too_deep(&self) -> SyntaxError {
        self.error(
            self.span.clone(),
            format!("this term is nested deeper than the limit of {}", self.limit),
        )
    }

    pub fn error(&self, span: Range<usize>, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.file, self.lexer.source(), span, message.into())
    }
}

fn callable(term: &Term) -> bool {
    term.as_goal().is_some_and(|(name, args)| name != CONS && (name, args.len()) != (DOT, 2))
}

/// Parts `name: Head`.
fn named(head: Term) -> (Option<Text>, Term) {
    match head.as_goal() {
        Some((":", [Term::Text(name), head])) => (Some(name.clone()), head.clone()),
        _ => (None, head),
    }
}
