//! The heap of terms, with its trail, unification and the standard order.
//!
//! Nothing here recurses, and all work on compounds is counted, so cyclic and very deep terms end
//! in a spent budget. Text met while solving is interned here, and forgotten with the solve.

use std::cmp::Ordering;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use regex::Regex;

use super::cell::{Cell, Tag, Texts};
use super::code::Program;
use super::transfer::Image;
use super::{Budget, Fault, Result};
use crate::term::{Record, Term, Text};

/// Handling this many bytes of text counts as one step.
pub const BYTES_PER_STEP: usize = 64;

pub struct Heap {
    pub cells: Vec<Cell>,
    /// The variables to unbind on backtracking.
    pub trail: Vec<u32>,
    /// Variables from here on are younger than the latest choice, and need no trailing.
    pub boundary: usize,
    /// Below zero, the budget is spent and nothing that the machine concludes can be trusted.
    pub steps_left: i64,
    pub budget: Budget,
    /// Bytes held by texts and bags.
    pub extra: usize,
    pub program: Arc<Program>,
    pub records: Vec<Arc<Record>>,
    /// The solutions of each `findall/3` that is under way.
    pub bags: Vec<Image>,
    /// Compiled regular expressions, which outlive a solve, and those that this one has paid for.
    pub patterns: HashMap<Text, Regex>,
    pub paid_patterns: HashSet<Cell>,
    texts: Texts,
    /// Pairs that wait to be unified or compared.
    pending: Vec<(Cell, Cell)>,
}

impl Heap {
    pub fn new(program: Arc<Program>) -> Heap {
        Heap {
            cells: Vec::new(),
            trail: Vec::new(),
            boundary: 0,
            steps_left: 0,
            budget: Budget::default(),
            extra: 0,
            program,
            records: Vec::new(),
            bags: Vec::new(),
            patterns: HashMap::default(),
            paid_patterns: HashSet::default(),
            texts: Texts::default(),
            pending: Vec::new(),
        }
    }

    pub fn reset(&mut self, budget: Budget) {
        self.cells.clear();
        self.trail.clear();
        self.records.clear();
        self.bags.clear();
        self.paid_patterns.clear();
        self.texts.clear();
        (self.boundary, self.extra) = (0, 0);
        // Addresses are 32 bits, so more memory than this could not be used.
        self.budget = Budget { memory: budget.memory.min(u32::MAX as usize * 4), ..budget };
        self.steps_left = budget.steps.min(i64::MAX as u64) as i64;
    }

    pub fn bytes(&self) -> usize {
        (self.cells.len() + self.records.len()) * 8 + self.trail.len() * 4 + self.extra
    }

    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps_left = self.steps_left.saturating_sub_unsigned(steps as u64);
        if self.steps_left < 0 { Err(Fault::Steps(self.budget.steps).into()) } else { Ok(()) }
    }

    /// Fails unless the budget has room for this many more bytes.
    pub fn room(&self, bytes: usize) -> Result<()> {
        if self.bytes().saturating_add(bytes) > self.budget.memory {
            Err(Fault::Memory(self.budget.memory).into())
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub fn deref(&self, mut cell: Cell) -> Cell {
        while cell.is(Tag::Ref) {
            let next = self.cells[cell.index()];
            if next == cell {
                break;
            }
            cell = next;
        }
        cell
    }

    #[inline(always)]
    pub fn bind(&mut self, variable: Cell, value: Cell) {
        self.cells[variable.index()] = value;
        if variable.index() < self.boundary {
            self.trail.push(variable.index() as u32);
        }
    }

    /// Undoes all that was done since the heap and the trail had these lengths.
    #[inline(always)]
    pub fn undo(&mut self, cells: usize, trail: usize) {
        for &address in &self.trail[trail..] {
            self.cells[address as usize] = Cell::new(Tag::Ref, address as usize);
        }
        self.trail.truncate(trail);
        self.cells.truncate(cells);
    }

    /// A cell that points at whatever is pushed next.
    #[inline(always)]
    pub fn next(&self, tag: Tag) -> Cell {
        Cell::new(tag, self.cells.len())
    }

    #[inline(always)]
    pub fn variable(&mut self) -> Cell {
        let variable = self.next(Tag::Ref);
        self.cells.push(variable);
        variable
    }

    pub fn atom(&mut self, text: &str) -> Cell {
        self.steps_left -= (text.len() / BYTES_PER_STEP) as i64;
        self.program.symbols.find(text).unwrap_or_else(|| {
            let index = self.texts.get_index_of(text).unwrap_or_else(|| {
                self.extra += text.len() + 48;
                self.texts.insert_full(text.into()).0
            });
            Cell::new(Tag::Atom, self.program.symbols.len() + index)
        })
    }

    pub fn text(&self, atom: Cell) -> &str {
        match atom.index().checked_sub(self.program.symbols.len()) {
            Some(local) => &self.texts[local],
            None => self.program.symbols.text(atom),
        }
    }

    pub fn list(&mut self, items: &[Cell], tail: Cell) -> Cell {
        let Some((last, others)) = items.split_last() else { return tail };
        let list = self.next(Tag::List);
        for item in others {
            self.cells.extend([*item, Cell::new(Tag::List, self.cells.len() + 2)]);
        }
        self.cells.extend([*last, tail]);
        list
    }

    /// The items at the front of a list, and what follows them.
    pub fn prefix(&mut self, list: Cell) -> Result<(Vec<Cell>, Cell)> {
        let (mut items, mut rest) = (Vec::new(), self.deref(list));
        while rest.is(Tag::List) {
            if items.len() > self.cells.len() {
                return Err(Fault::Nesting(self.budget.nesting).into());
            }
            items.push(self.deref(self.cells[rest.index()]));
            rest = self.deref(self.cells[rest.index() + 1]);
        }
        self.spend(items.len())?;
        Ok((items, rest))
    }

    /// The items of a proper list.
    pub fn items(&mut self, list: Cell) -> Result<Vec<Cell>> {
        match self.prefix(list)? {
            (items, Cell::NIL) => Ok(items),
            (_, rest) => Err(self.mismatch("a list", if rest.is(Tag::Ref) { rest } else { list })),
        }
    }

    /// Where the arguments of a compound or a list cell are. Other terms have none.
    #[inline(always)]
    pub fn args(&self, cell: Cell) -> std::ops::Range<usize> {
        if cell.is(Tag::Struct) {
            cell.index() + 1..cell.index() + 1 + self.cells[cell.index()].arity()
        } else if cell.is(Tag::List) {
            cell.index()..cell.index() + 2
        } else {
            0..0
        }
    }

    /// The fault of finding `cell` where something else is needed.
    #[cold]
    pub fn mismatch(&self, expected: &'static str, cell: Cell) -> Box<Fault> {
        if self.deref(cell).is(Tag::Ref) {
            return Fault::Unbound(expected).into();
        }
        Fault::Type { expected, found: format!("{:.80}", self.sketch(cell).to_string()) }.into()
    }

    #[inline(always)]
    pub fn unify_constant(&mut self, cell: Cell, constant: Cell) -> bool {
        let cell = self.deref(cell);
        if cell.is(Tag::Ref) {
            self.bind(cell, constant);
            return true;
        }
        cell == constant
    }

    #[inline(always)]
    pub fn unify(&mut self, a: Cell, b: Cell) -> bool {
        self.unify_shallow(a, b).unwrap_or_else(|(a, b)| self.unify_deep(a, b))
    }

    /// Unifies what needs no look inside, or returns the pair that does.
    #[inline(always)]
    fn unify_shallow(&mut self, a: Cell, b: Cell) -> std::result::Result<bool, (Cell, Cell)> {
        let (a, b) = (self.deref(a), self.deref(b));
        if a == b {
            return Ok(true);
        }
        // The younger variable is bound to the older, which often spares the trail.
        if a.is(Tag::Ref) && !(b.is(Tag::Ref) && b.0 > a.0) {
            self.bind(a, b);
        } else if b.is(Tag::Ref) {
            self.bind(b, a);
        } else if a.tag() != b.tag() || a.is(Tag::Atom) || a.is(Tag::Int) {
            return Ok(false);
        } else {
            return Err((a, b));
        }
        Ok(true)
    }

    #[inline(never)]
    fn unify_deep(&mut self, mut a: Cell, mut b: Cell) -> bool {
        self.pending.clear();
        loop {
            let args = self.args(a);
            let same = if a.is(Tag::Record) {
                self.same_record(a, b)
            } else {
                a.is(Tag::List) || self.cells[a.index()] == self.cells[b.index()]
            };
            if !same {
                return false;
            }
            let offset = b.index().wrapping_sub(a.index());
            for address in args.clone() {
                match self
                    .unify_shallow(self.cells[address], self.cells[address.wrapping_add(offset)])
                {
                    Ok(true) => {}
                    Ok(false) => return false,
                    Err(pair) => self.pending.push(pair),
                }
            }
            let Some(next) = self.pending.pop() else { return true };
            self.steps_left -= args.len() as i64;
            if self.steps_left < 0 || self.pending.len() * 16 > self.budget.memory {
                self.steps_left = -1;
                return false;
            }
            (a, b) = next;
        }
    }

    #[cold]
    fn same_record(&mut self, a: Cell, b: Cell) -> bool {
        let (a, b) = (&self.records[a.index()], &self.records[b.index()]);
        if !Arc::ptr_eq(a, b) {
            self.steps_left -= (a.values().iter().map(Term::size).sum::<usize>() / 8) as i64;
        }
        a == b
    }

    /// The standard order: variables, numbers, texts, records, compounds.
    pub fn compare(&mut self, a: Cell, b: Cell) -> Result<Ordering> {
        let base = self.pending.len();
        let (mut pair, mut order) = (Some((a, b)), Ordering::Equal);
        while let Some((a, b)) = pair.filter(|_| order.is_eq()) {
            let (a, b) = (self.deref(a), self.deref(b));
            if a != b {
                order = self.compare_shallow(a, b)?;
                let args = self.args(a).zip(self.args(b));
                self.spend(args.len())?;
                self.room(self.pending.len() * 16)?;
                self.pending.extend(args.rev().map(|(a, b)| (self.cells[a], self.cells[b])));
            }
            pair = if self.pending.len() > base { self.pending.pop() } else { None };
        }
        self.pending.truncate(base);
        Ok(order)
    }

    fn compare_shallow(&mut self, a: Cell, b: Cell) -> Result<Ordering> {
        let rank = |cell: Cell| match cell.tag() {
            Tag::Ref => 0,
            Tag::Int | Tag::Float | Tag::Big => 1,
            Tag::Atom => 2,
            Tag::Record => 3,
            Tag::Struct | Tag::List => 4,
        };
        Ok(match (rank(a), rank(b)) {
            (0, 0) => a.0.cmp(&b.0),
            (1, 1) => self.evaluate(a)?.standard_order(self.evaluate(b)?),
            (2, 2) => {
                self.spend(self.text(a).len().min(self.text(b).len()) / BYTES_PER_STEP)?;
                (a != Cell::NIL, self.text(a), a.0).cmp(&(b != Cell::NIL, self.text(b), b.0))
            }
            (3, 3) => {
                let (a, b) = (self.pairs(a)?, self.pairs(b)?);
                self.compare(a, b)?
            }
            (4, 4) => (self.args(a).len(), self.name(a)).cmp(&(self.args(b).len(), self.name(b))),
            (a, b) => a.cmp(&b),
        })
    }

    /// The name of a compound or a list cell.
    pub fn name(&self, cell: Cell) -> &str {
        if cell.is(Tag::List) {
            crate::term::CONS
        } else {
            self.text(self.cells[cell.index()].name())
        }
    }
}
