//! Moves terms onto the heap, off it, and from one place on it to another.

use foldhash::HashMap;

use super::arithmetic::Number;
use super::cell::{Cell, Tag};
use super::heap::Heap;
use super::{Fault, Result};
use crate::term::{Record, Term};

/// How much of a term a sketch shows: its depth, the items of each list, and the start of a text.
const SKETCH_DEPTH: usize = 4;
const SKETCH_WIDTH: usize = 10;
const SKETCH_BYTES: usize = 200;

/// Copies of terms that survive backtracking. Addresses in them count from the image's start.
#[derive(Default)]
pub struct Image {
    cells: Vec<Cell>,
    /// The addresses that hold a functor or a number's bits, in order.
    raw: Vec<u32>,
    roots: Vec<u32>,
}

impl Image {
    pub fn bytes(&self) -> usize {
        self.cells.len() * 8 + (self.raw.len() + self.roots.len()) * 4
    }
}

impl Heap {
    /// Builds a term. `variables` holds the cell of each variable met so far.
    pub fn import(&mut self, term: &Term, variables: &mut Vec<Option<Cell>>) -> Cell {
        match term {
            Term::Null => Cell::NULL,
            Term::Int(value) => self.number(Number::Int(*value)),
            Term::Float(value) => self.number(Number::Float(*value)),
            Term::Text(text) => self.atom(text),
            Term::Record(record) => {
                self.records.push(record.clone());
                Cell::new(Tag::Record, self.records.len() - 1)
            }
            Term::Var(var) => {
                variables.resize(variables.len().max(*var as usize + 1), None);
                *variables[*var as usize].get_or_insert_with(|| self.variable())
            }
            Term::List(_) | Term::Compound(_) => {
                let mut args: Vec<Cell> =
                    term.children().iter().map(|child| self.import(child, variables)).collect();
                self.steps_left -= args.len() as i64;
                match (term.as_goal(), term.as_cons()) {
                    (Some((name, _)), None) => {
                        let name = self.atom(name);
                        self.compound(name, &args)
                    }
                    (name, _) => {
                        let tail = args.pop_if(|_| name.is_some()).unwrap_or(Cell::NIL);
                        self.list(&args, tail)
                    }
                }
            }
        }
    }

    pub fn compound(&mut self, name: Cell, args: &[Cell]) -> Cell {
        if let ([head, tail], crate::term::CONS) = (args, self.text(name)) {
            return self.list(&[*head], *tail);
        }
        let compound = self.next(Tag::Struct);
        self.cells.push(Cell::functor(name, args.len()));
        self.cells.extend_from_slice(args);
        compound
    }

    /// The fields of a record, as a list of `Name-Value`.
    pub fn pairs(&mut self, record: Cell) -> Result<Cell> {
        let record: std::sync::Arc<Record> = self.records[record.index()].clone();
        let pairs = record
            .fields()
            .map(|(name, value)| Term::apply("-", [Term::Text(name.clone()), value.clone()]));
        let pairs = self.import(&pairs.collect(), &mut Vec::new());
        self.room(0).map(|()| pairs)
    }

    /// Takes a term off the heap. An unbound variable is numbered by its address.
    pub fn export(&mut self, cell: Cell) -> Result<Term> {
        self.export_within(cell, self.budget.nesting, &mut 0)
    }

    fn export_within(&mut self, cell: Cell, nesting: usize, bytes: &mut usize) -> Result<Term> {
        let cell = self.deref(cell);
        if let Some(leaf) = self.leaf(cell) {
            *bytes += leaf.as_str().map_or(0, str::len);
            return self.room(*bytes).map(|()| leaf);
        }
        let nesting = nesting.checked_sub(1).ok_or(Fault::Nesting(self.budget.nesting))?;
        let (children, tail) = if cell.is(Tag::List) {
            self.prefix(cell)?
        } else {
            (self.cells[self.args(cell)].to_vec(), Cell::NIL)
        };
        *bytes += (children.len() + 3) * size_of::<Term>();
        self.room(*bytes)?;
        let children = children
            .into_iter()
            .map(|child| self.export_within(child, nesting, bytes))
            .collect::<Result<Vec<_>>>()?;
        if cell.is(Tag::List) {
            return Ok(Term::list_with_tail(children, self.export_within(tail, nesting, bytes)?));
        }
        Ok(Term::apply(self.name(cell), children))
    }

    /// The top of a term, for people to read. What is left out stands as `...`.
    pub fn sketch(&self, cell: Cell) -> Term {
        self.sketch_within(cell, SKETCH_DEPTH)
    }

    fn sketch_within(&self, cell: Cell, depth: usize) -> Term {
        let mut cell = self.deref(cell);
        if let Some(long) =
            cell.is(Tag::Atom).then(|| self.text(cell)).filter(|text| text.len() > SKETCH_BYTES)
        {
            return format!("{}...", &long[..long.floor_char_boundary(SKETCH_BYTES)])
                .as_str()
                .into();
        }
        self.leaf(cell).unwrap_or_else(|| {
            if depth == 0 {
                return "...".into();
            }
            if cell.is(Tag::Struct) {
                let args = self
                    .args(cell)
                    .take(SKETCH_WIDTH)
                    .map(|address| self.sketch_within(self.cells[address], depth - 1));
                return Term::apply(self.name(cell), args.collect::<Vec<_>>());
            }
            let mut items = Vec::new();
            while cell.is(Tag::List) && items.len() < SKETCH_WIDTH {
                items.push(self.sketch_within(self.cells[cell.index()], depth - 1));
                cell = self.deref(self.cells[cell.index() + 1]);
            }
            Term::list_with_tail(items, self.sketch_within(cell, 0))
        })
    }

    fn leaf(&self, cell: Cell) -> Option<Term> {
        Some(match cell.tag() {
            Tag::Struct | Tag::List => return None,
            Tag::Ref => Term::Var(cell.index() as u32),
            Tag::Atom if cell == Cell::NIL => Term::from_iter([]),
            Tag::Atom if cell == Cell::NULL => Term::Null,
            Tag::Atom => self.text(cell).into(),
            Tag::Record => Term::Record(self.records[cell.index()].clone()),
            Tag::Int | Tag::Float | Tag::Big => self.as_number(cell)?.into(),
        })
    }

    /// Adds a copy of a term, with variables of its own, to an image.
    pub fn save(&mut self, cell: Cell, image: &mut Image) -> Result<()> {
        let mut variables = HashMap::default();
        let mut pending = Vec::new();
        let mut next = Some((image.cells.len(), cell));
        image.roots.push(image.cells.len() as u32);
        image.cells.push(Cell::NIL);
        while let Some((place, cell)) = next {
            let (cell, start) = (self.deref(cell), image.cells.len());
            image.cells[place] = match cell.tag() {
                Tag::Atom | Tag::Int | Tag::Record => cell,
                Tag::Ref => *variables.entry(cell).or_insert(Cell::new(Tag::Ref, place)),
                tag => {
                    if tag != Tag::List {
                        image.raw.push(start as u32);
                        image.cells.push(self.cells[cell.index()]);
                    }
                    let (args, first) = (self.args(cell), image.cells.len());
                    image.cells.resize(first + args.len(), Cell::NIL);
                    self.spend(args.len())?;
                    self.room(image.bytes() + pending.len() * 16)?;
                    pending.extend(
                        (first..image.cells.len())
                            .zip(args)
                            .rev()
                            .map(|(place, arg)| (place, self.cells[arg])),
                    );
                    Cell::new(tag, start)
                }
            };
            next = pending.pop();
        }
        Ok(())
    }

    /// Builds the terms of an image, in the order that they were saved.
    pub fn restore(&mut self, image: &Image) -> Result<Vec<Cell>> {
        self.room(image.bytes() + image.roots.len() * 16)?;
        let (start, mut raw) = (self.cells.len(), image.raw.iter().peekable());
        self.cells.extend((0..).zip(&image.cells).map(|(address, &cell)| {
            let fixed = raw.next_if_eq(&&address).is_some()
                || matches!(cell.tag(), Tag::Atom | Tag::Int | Tag::Record);
            if fixed { cell } else { Cell::new(cell.tag(), start + cell.index()) }
        }));
        Ok(image.roots.iter().map(|root| self.cells[start + *root as usize]).collect())
    }
}
