//! Which register or frame slot holds each variable of the clause being emitted.

use super::code::{Instr, Program, Reg};
use super::emit::{Goal, Operation};
use super::{Fault, Result};
use crate::term::Term;

/// Kept free, for values that nothing needs and to break cycles when arguments change places.
pub const SCRATCH: Reg = Reg::MAX;

#[derive(Clone, Default)]
pub struct Variable {
    pub reg: Option<Reg>,
    pub slot: Option<u32>,
    /// The argument that it is in this chunk's call.
    pub wanted: Option<Reg>,
    /// Its occurrences still to come, in this chunk and in all.
    pub here: u32,
    pub left: u32,
}

/// A register in use, and the variable that it holds, if any.
#[derive(Clone, Copy)]
pub struct Held(pub Reg, pub Option<u32>);

pub struct Emitter<'a> {
    pub program: &'a mut Program,
    pub variables: Vec<Variable>,
    /// The variables that have had a register in this chunk.
    pub placed: Vec<u32>,
    pub busy: [bool; 256],
    /// Registers below this are arguments, and best left to them.
    pub floor: usize,
    /// The address of the instruction that makes the frame, once there is one.
    pub frame: Option<usize>,
    pub slots: u32,
}

impl Emitter<'_> {
    pub fn begin(&mut self, head: &[Term], chunk: &[Goal]) {
        for var in self.placed.drain(..) {
            let variable = &mut self.variables[var as usize];
            (variable.reg, variable.wanted) = (None, None);
        }
        for term in head.iter().chain(chunk.iter().flat_map(|goal| &goal.args)) {
            term.each_var(&mut |var| self.variables[var as usize].here += 1);
        }
        self.busy = [false; 256];
        self.floor = head.len();
        if let Some(Goal { operation: Operation::Call(_), args }) = chunk.last() {
            self.floor = self.floor.max(args.len());
            for (index, arg) in args.iter().enumerate().rev() {
                if let Term::Var(var) = arg {
                    self.variables[*var as usize].wanted = Some(index as Reg);
                }
            }
        }
    }

    /// Saves a variable in the frame if a later chunk needs it.
    pub fn save(&mut self, var: u32) {
        if let Variable { reg: Some(from), slot: None, left: 1.., .. } =
            self.variables[var as usize]
        {
            self.variables[var as usize].slot = Some(self.slots);
            self.emit(Instr::Save { from, slot: self.slots });
            self.slots += 1;
        }
    }

    /// Makes the moves `(from, to)` as if all at once.
    pub fn shuffle(&mut self, mut moves: Vec<(Reg, Reg)>) {
        moves.retain(|(from, to)| from != to);
        while let Some(&(_, blocked)) = moves.first() {
            if let Some(free) =
                moves.iter().position(|(_, to)| moves.iter().all(|(from, _)| from != to))
            {
                let (from, to) = moves.remove(free);
                self.emit(Instr::Move { to, from });
            } else {
                self.emit(Instr::Move { to: SCRATCH, from: blocked });
                moves
                    .iter_mut()
                    .filter(|(from, _)| *from == blocked)
                    .for_each(|(from, _)| *from = SCRATCH);
            }
        }
    }

    /// The variable that `term` is, if it has no value yet.
    pub fn fresh(&self, term: &Term) -> Option<u32> {
        let Term::Var(var) = *term else { return None };
        matches!(self.variables[var as usize], Variable { reg: None, slot: None, .. })
            .then_some(var)
    }

    pub fn wanted(&self, term: &Term) -> Option<Reg> {
        if let Term::Var(var) = *term { self.variables[var as usize].wanted } else { None }
    }

    pub fn claim(&mut self, wanted: Option<Reg>) -> Result<Reg> {
        let mut choices = wanted
            .map(usize::from)
            .into_iter()
            .chain(self.floor..usize::from(SCRATCH))
            .chain(0..self.floor);
        let too_many = || {
            Fault::Invalid("this clause keeps more than 250 values in use at once; split it".into())
        };
        let reg = choices.find(|reg| !self.busy[*reg]).ok_or_else(too_many)?;
        self.busy[reg] = true;
        Ok(reg as Reg)
    }

    pub fn place(&mut self, var: u32, reg: Reg) -> Held {
        self.variables[var as usize].reg = Some(reg);
        self.placed.push(var);
        Held(reg, Some(var))
    }

    pub fn count(&mut self, var: u32) {
        let variable = &mut self.variables[var as usize];
        (variable.here, variable.left) = (variable.here - 1, variable.left - 1);
    }

    /// Counts one use, and frees the register unless its variable is needed again or must be saved.
    pub fn release(&mut self, Held(reg, var): Held) {
        if let Some(var) = var {
            self.count(var);
            let variable = &mut self.variables[var as usize];
            if variable.here > 0 || (variable.left > 0 && variable.slot.is_none()) {
                return;
            }
            variable.reg = None;
        }
        self.busy[usize::from(reg)] = false;
    }

    pub fn emit(&mut self, instr: Instr) {
        if !matches!(instr, Instr::Move { to, from } if to == from) {
            self.program.code.push(instr);
        }
    }
}
