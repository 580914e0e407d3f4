//! Compiled programs and their instructions.
//!
//! Variables live on the heap only, so registers and frames hold nothing that can dangle.

use std::sync::Arc;

use foldhash::HashMap;

use super::arithmetic::{Comparison, Expression};
use super::cell::{Cell, Symbols, Texts};
use crate::term::{Term, Text};
use crate::theory::{Clause, Predicate, nearest};

/// A register. There are 256, so indexing them needs no check.
pub type Reg = u8;
/// An index into [`Program::code`].
pub type Address = u32;

/// The most arguments that a predicate can have. The registers above are working space.
pub const MAX_ARITY: usize = 250;

/// What to do with one argument of a compound that is being matched or built.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// A variable's first occurrence: put the argument in this register. One that is used nowhere
    /// else goes to a scratch register.
    New(Reg),
    Old(Reg),
    Constant(Cell),
}

#[derive(Clone, Copy, Debug)]
#[rustfmt::skip]
pub enum Instr {
    Move { to: Reg, from: Reg },
    Load { to: Reg, slot: u32 },
    Save { from: Reg, slot: u32 },
    PutVariable { to: Reg },
    PutConstant { to: Reg, value: Cell },
    /// Copies one of [`Program::terms`] to the heap.
    PutTerm { to: Reg, term: u32 },
    PutList { to: Reg, operands: u32 },
    PutListOld { to: Reg, head: Reg, tail: Reg },
    PutStruct { to: Reg, operands: u32, functor: Cell },

    GetConstant { reg: Reg, value: Cell },
    GetList { reg: Reg, operands: u32 },
    GetListNewNew { reg: Reg, head: Reg, tail: Reg },
    GetListOldNew { reg: Reg, head: Reg, tail: Reg },
    GetStruct { reg: Reg, operands: u32, functor: Cell },
    Unify { a: Reg, b: Reg },
    /// Reads the field whose name is in [`Program::fields`].
    Field { to: Reg, from: Reg, field: u32 },

    AddConstant { to: Reg, a: Reg, value: i64 },
    Evaluate { to: Reg, expression: u32 },
    Compare { test: Comparison, a: Reg, b: Reg },
    CompareConstant { test: Comparison, a: Reg, value: i64 },
    /// Compares `a` with `b + c`, or with `b - c`.
    CompareSum { test: Comparison, a: Reg, b: Reg, c: Reg, subtract: bool },
    /// Compares an expression with the one after it.
    CompareExpressions { test: Comparison, left: u32 },
    Builtin { index: u8, args: [Reg; 4] },

    Allocate { slots: u32 },
    Deallocate,
    /// Calls a procedure. `on_list` skips its switch when the first argument is a list.
    Call { procedure: u32, entry: Address, on_list: Address },
    /// A last call, which reuses the caller's continuation.
    Execute { procedure: u32, entry: Address, on_list: Address },
    Proceed,
    /// Jumps by an argument's key, or goes on to the next instruction if it is unbound.
    Switch { reg: Reg, table: u32 },
    /// Runs the first clause of a chain in [`Program::chains`], leaving a choice of the rest.
    Try { arity: u8, chain: u32 },
    Jump { to: Address },
    /// Notes the choices that a cut must keep.
    Level { to: Reg },
    Cut { reg: Reg },
    /// Counts a large clause's work, which one step would not cover.
    Charge { steps: u32 },
    Fail,
    /// Leaves the fast loop.
    Trap(Trap),
}

/// What the machine does outside its fast loop.
#[derive(Clone, Copy, Debug)]
pub enum Trap {
    Solution,
    Exhausted,
    NextMethod,
    NextOverlaid,
    /// `call/N`.
    Call(u8),
    Request(u32),
    Primitive {
        number: u16,
        arity: u8,
    },
    Undefined(u32),
    Enter,
    Condition,
    Exit,
}

/// The instructions that every program starts with, at the addresses below.
pub const PREAMBLE: [Instr; 6] = [
    Instr::Fail,
    Instr::Trap(Trap::Solution),
    Instr::Trap(Trap::Exhausted),
    Instr::Trap(Trap::NextMethod),
    Instr::Trap(Trap::NextOverlaid),
    Instr::Trap(Trap::Call(1)),
];
pub const FAIL: Address = 0;
pub const SOLUTION: Address = 1;
pub const NEXT_METHOD: Address = 3;
pub const CALL: Address = 5;

/// The chains that every program starts with, at the indexes below. A chain ends at [`FAIL`].
pub const CHAINS: [Address; 7] = [2, 2, FAIL, NEXT_METHOD, FAIL, 4, FAIL];
pub const EXHAUSTED_CHAIN: u32 = 0;
pub const METHOD_CHAIN: u32 = 3;
pub const OVERLAY_CHAIN: u32 = 5;

/// Where a [`Instr::Switch`] goes for each key.
#[derive(Debug)]
pub struct Table {
    pub keys: HashMap<Cell, Address>,
    pub otherwise: Address,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Library,
    /// Added to the library by the machine's owner.
    Host,
    /// Has clauses in a theory, is dynamic, or is a request.
    Theory,
    /// Made for a control construct or a hidden clause.
    Auxiliary,
    Undefined,
}

/// A compiled predicate.
#[derive(Debug)]
pub struct Procedure {
    pub functor: Cell,
    pub origin: Origin,
    pub entry: Address,
    pub on_list: Address,
    /// Where each of its clauses starts.
    pub clauses: Vec<Address>,
}

/// Whether a program records its derivations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Instrument {
    #[default]
    Plain,
    Traced,
}

impl Instrument {
    /// The steps that it takes to do what a plain program does in `steps`, at most.
    pub fn allow(self, steps: u64) -> u64 {
        steps.saturating_mul(if self == Instrument::Traced { 8 } else { 1 })
    }
}

/// Clauses compiled together with the library.
#[derive(Debug, Default)]
pub struct Program {
    pub(super) code: Vec<Instr>,
    pub(super) operands: Vec<Operand>,
    pub(super) chains: Vec<Address>,
    pub(super) tables: Vec<Table>,
    pub(super) expressions: Vec<Expression>,
    pub(super) terms: Vec<Term>,
    pub(super) fields: Texts,
    pub(super) symbols: Symbols,
    pub(super) procedures: Vec<Procedure>,
    /// The procedure that a goal with this functor calls.
    pub(super) visible: HashMap<Cell, u32>,
    /// The procedure `'$call'(Body, Level)`, which interprets a body that was not compiled.
    pub(super) interpreter: u32,
    pub(super) clauses: Vec<Arc<Clause>>,
    /// The code of each of `clauses`, with that of its auxiliary procedures.
    pub(super) extents: Vec<std::ops::Range<Address>>,
}

impl Program {
    pub(super) fn procedure(&self, name: &str, arity: usize) -> Option<u32> {
        self.visible.get(&Cell::functor(self.symbols.find(name)?, arity)).copied()
    }

    pub(super) fn predicate(&self, procedure: &Procedure) -> Predicate {
        Predicate::new(self.symbols.text(procedure.functor.name()), procedure.functor.arity())
    }

    fn defined(&self, name: &str, arity: usize) -> Option<&Procedure> {
        Some(&self.procedures[self.procedure(name, arity)? as usize])
            .filter(|procedure| procedure.origin == Origin::Theory)
    }

    /// Whether a theory defines or declares this predicate.
    pub fn defines(&self, name: &str, arity: usize) -> bool {
        self.defined(name, arity).is_some()
    }

    /// Whether a call of this predicate reaches anything, be it in a theory or in the library.
    pub fn knows(&self, predicate: &Predicate) -> bool {
        let procedure = self.procedure(&predicate.name, predicate.arity);
        procedure.is_some_and(|found| self.procedures[found as usize].origin != Origin::Undefined)
    }

    /// The clauses that it was compiled from, with the hidden ones last.
    pub fn clauses(&self) -> &[Arc<Clause>] {
        &self.clauses
    }

    /// The names of the predicates that can be asked as tasks.
    pub fn tasks(&self) -> impl Iterator<Item = &str> {
        let tasks =
            self.procedures.iter().filter(|p| p.origin == Origin::Theory && p.functor.arity() == 2);
        tasks.map(|procedure| self.symbols.text(procedure.functor.name()))
    }

    /// The source clause that an instruction was compiled from, unless it is the library's.
    pub(super) fn clause_at(&self, address: Address) -> Option<&Arc<Clause>> {
        let index = self.extents.partition_point(|extent| extent.end <= address);
        self.extents
            .get(index)
            .filter(|extent| extent.contains(&address))
            .map(|_| &self.clauses[index])
    }

    /// Each undefined predicate that a clause calls, as the error that the call would be.
    pub fn undefined(&self) -> Vec<super::SolveError> {
        let mut seen = foldhash::HashSet::default();
        let calls = self.code.iter().zip(0..).filter_map(|(instr, address)| match instr {
            Instr::Call { procedure, .. } | Instr::Execute { procedure, .. } => {
                Some((&self.procedures[*procedure as usize], address))
            }
            _ => None,
        });
        calls
            .filter(|(callee, _)| callee.origin == Origin::Undefined && seen.insert(callee.functor))
            .take(20)
            .map(|(callee, address)| {
                super::SolveError::new(
                    self.unknown(self.predicate(callee)),
                    self.clause_at(address).map(|c| &**c),
                )
            })
            .collect()
    }

    pub(super) fn unknown(&self, predicate: Predicate) -> super::Fault {
        let closest = |origins: &[Origin]| {
            let known = self
                .procedures
                .iter()
                .filter(|p| origins.contains(&p.origin))
                .map(|p| self.predicate(p));
            let known: Vec<Predicate> =
                known.filter(|other| !other.name.starts_with('$')).collect();
            let name = Text::from(nearest(
                &predicate.name,
                known.iter().map(|other| other.name.as_str()),
            )?);
            known
                .into_iter()
                .filter(|other| other.name == name)
                .min_by_key(|other| other.arity.abs_diff(predicate.arity))
        };
        // A slip is likelier in a theory's own names, unless the library has one a letter away.
        let any = closest(&[Origin::Theory, Origin::Library, Origin::Host]);
        let sure =
            any.clone().filter(|other| strsim::osa_distance(&other.name, &predicate.name) <= 1);
        let nearest = sure.or_else(|| closest(&[Origin::Theory])).or(any);
        super::Fault::Undefined { nearest, predicate }
    }
}
