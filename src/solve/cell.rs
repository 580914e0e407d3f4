//! Tagged machine words, and the table of texts that a program mentions.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::term::{Term, Text};

/// A word with its [`Tag`] in the low three bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Cell(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// An address. An unbound variable holds its own.
    Ref,
    /// The address of a [`Cell::functor`], which the arguments follow.
    Struct,
    /// The address of a head, which the tail follows.
    List,
    /// A number in the table of [`Symbols`], or past it for text that is met while solving.
    Atom,
    /// An integer of 61 bits.
    Int,
    /// The address of a float's bits.
    Float,
    /// The address of an integer that needs more than 61 bits.
    Big,
    /// A number in the heap's table of records.
    Record,
}

impl Cell {
    pub const NIL: Cell = Cell::new(Tag::Atom, 0);
    pub const NULL: Cell = Cell::new(Tag::Atom, 1);

    #[inline(always)]
    pub const fn new(tag: Tag, index: usize) -> Cell {
        Cell((index as u64) << 3 | tag as u64)
    }

    /// The cell of an integer, if it fits in one.
    #[inline(always)]
    pub fn small(value: i64) -> Option<Cell> {
        value.checked_mul(8).map(|shifted| Cell(shifted as u64 | Tag::Int as u64))
    }

    pub fn count(value: usize) -> Cell {
        Cell::new(Tag::Int, value)
    }

    /// The header of a compound, which also serves as the key of a predicate.
    pub fn functor(name: Cell, arity: usize) -> Cell {
        Cell::new(Tag::Struct, name.index() << 29 | arity)
    }

    pub fn name(self) -> Cell {
        Cell::new(Tag::Atom, self.index() >> 29)
    }

    #[inline(always)]
    pub fn arity(self) -> usize {
        self.index() & ((1 << 29) - 1)
    }

    #[inline(always)]
    pub fn tag(self) -> Tag {
        match self.0 & 7 {
            0 => Tag::Ref,
            1 => Tag::Struct,
            2 => Tag::List,
            3 => Tag::Atom,
            4 => Tag::Int,
            5 => Tag::Float,
            6 => Tag::Big,
            _ => Tag::Record,
        }
    }

    #[inline(always)]
    pub fn is(self, tag: Tag) -> bool {
        self.0 & 7 == tag as u64
    }

    #[inline(always)]
    pub fn index(self) -> usize {
        (self.0 >> 3) as usize
    }

    #[inline(always)]
    pub fn int(self) -> i64 {
        self.0 as i64 >> 3
    }
}

/// Texts by number.
pub type Texts = IndexSet<Text, RandomState>;

/// The texts of a program. `[]` and `null` come first, and no text is equal to them.
#[derive(Debug, Default)]
pub struct Symbols(Texts);

impl Symbols {
    const RESERVED: [&str; 2] = ["[]", "null"];

    pub fn len(&self) -> usize {
        self.0.len() + Self::RESERVED.len()
    }

    pub fn intern(&mut self, text: &str) -> Cell {
        self.find(text).unwrap_or_else(|| {
            self.0.insert(text.into());
            Cell::new(Tag::Atom, self.len() - 1)
        })
    }

    pub fn find(&self, text: &str) -> Option<Cell> {
        self.0.get_index_of(text).map(|index| Cell::new(Tag::Atom, index + Self::RESERVED.len()))
    }

    pub fn text(&self, atom: Cell) -> &str {
        Self::RESERVED
            .get(atom.index())
            .copied()
            .unwrap_or_else(|| &self.0[atom.index() - Self::RESERVED.len()])
    }

    /// The cell of a term that needs no heap.
    pub fn constant(&mut self, term: &Term) -> Option<Cell> {
        match term {
            Term::Null => Some(Cell::NULL),
            Term::Int(value) => Cell::small(*value),
            Term::Text(text) => Some(self.intern(text)),
            Term::List(items) if items.is_empty() => Some(Cell::NIL),
            _ => None,
        }
    }
}
