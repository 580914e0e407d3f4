//! The fast loop: runs instructions until one traps.

use std::sync::Arc;

use super::arithmetic::{self, Number};
use super::cell::{Cell, Tag};
use super::code::{Address, FAIL, Instr, Operand, Program, Reg, Trap};
use super::machine::{Choice, Machine};
use super::{Result, builtins, index};

/// The words of a frame before its slots.
const HEADER: u32 = 2;
const UNKNOWN_SLOT: u32 = u32::MAX;

impl Machine {
    /// Runs from `self.next`. Returns the trap that it met, or nothing if it is time to pause.
    pub(super) fn execute(&mut self, program: &Program) -> Result<Option<Trap>> {
        let code = &program.code[..];
        let mut next = self.next as usize;
        // The address is kept in a local, and stored only where something needs to know it.
        macro_rules! check {
            ($result:expr) => {
                match $result {
                    Ok(value) => value,
                    Err(fault) => {
                        (self.next, self.caller) = (next as Address, FAIL);
                        return Err(fault);
                    }
                }
            };
        }
        macro_rules! call {
            ($procedure:ident, $entry:ident, $on_list:ident) => {{
                self.level = self.choices.len();
                self.heap.steps_left -= 1;
                self.caller = next as Address;
                next = if self.x[0].is(Tag::List) { $on_list } else { $entry } as usize;
                if self.heap.steps_left < self.alarm {
                    self.next = next as Address;
                    if self.slow_call($procedure, program)? {
                        return Ok(None);
                    }
                    next = self.next as usize;
                }
            }};
        }
        macro_rules! fail {
            () => {{
                self.heap.steps_left -= 1;
                if self.heap.steps_left < 0 {
                    check!(self.heap.spend(0));
                }
                next = self.backtrack(&program.chains) as usize;
            }};
        }
        // Each turn starts a clause. Most clauses that run often take a list apart, perhaps build
        // one, and call on. Testing for that costs far less than the indirect jumps of the match.
        loop {
            if let Instr::Try { arity, chain } = code[next] {
                self.push_choice(usize::from(arity), chain + 1);
                next = program.chains[chain as usize] as usize;
            }
            if let Instr::GetListNewNew { reg, head, tail } = code[next] {
                next += 1;
                if !self.split_list(reg, head, tail) {
                    fail!();
                    continue;
                }
            }
            if let Instr::GetListOldNew { reg, head, tail } = code[next] {
                next += 1;
                if !self.match_list(reg, head, tail) {
                    fail!();
                    continue;
                }
            }
            if let Instr::Execute { procedure, entry, on_list } = code[next] {
                next += 1;
                call!(procedure, entry, on_list);
                continue;
            }
            loop {
                let instr = &code[next];
                next += 1;
                let holds = match *instr {
                    Instr::Move { to, from } => self.set(to, self.get(from)),
                    Instr::Load { to, slot } => {
                        self.set(to, self.frames[(self.frame + HEADER + slot) as usize])
                    }
                    Instr::Save { from, slot } => {
                        self.frames[(self.frame + HEADER + slot) as usize] = self.get(from);
                        true
                    }
                    Instr::PutVariable { to } => {
                        let variable = self.heap.variable();
                        self.set(to, variable)
                    }
                    Instr::PutConstant { to, value } => self.set(to, value),
                    Instr::PutTerm { to, term } => {
                        let value =
                            self.heap.import(&program.terms[term as usize], &mut Vec::new());
                        self.set(to, value)
                    }
                    Instr::PutList { to, operands } => {
                        let list = self.heap.next(Tag::List);
                        self.write(&program.operands[operands as usize..][..2]);
                        self.set(to, list)
                    }
                    Instr::PutListOld { to, head, tail } => {
                        let list = self.heap.next(Tag::List);
                        self.heap.cells.extend([self.get(head), self.get(tail)]);
                        self.set(to, list)
                    }
                    Instr::PutStruct { to, operands, functor } => {
                        let compound = self.heap.next(Tag::Struct);
                        self.heap.cells.push(functor);
                        self.write(&program.operands[operands as usize..][..functor.arity()]);
                        self.set(to, compound)
                    }

                    Instr::GetConstant { reg, value } => {
                        self.heap.unify_constant(self.get(reg), value)
                    }
                    Instr::GetList { reg, operands } => {
                        let (cell, operands) =
                            (self.value(reg), &program.operands[operands as usize..][..2]);
                        if cell.is(Tag::List) {
                            self.read(cell.index(), operands)
                        } else {
                            self.open(cell, Tag::List) && self.write(operands)
                        }
                    }
                    Instr::GetListNewNew { reg, head, tail } => self.split_list(reg, head, tail),
                    Instr::GetListOldNew { reg, head, tail } => self.match_list(reg, head, tail),
                    Instr::GetStruct { reg, operands, functor } => {
                        let (cell, operands) = (
                            self.value(reg),
                            &program.operands[operands as usize..][..functor.arity()],
                        );
                        if cell.is(Tag::Struct) {
                            self.heap.cells[cell.index()] == functor
                                && self.read(cell.index() + 1, operands)
                        } else {
                            self.open(cell, Tag::Struct)
                                && self.write(&[Operand::Constant(functor)])
                                && self.write(operands)
                        }
                    }
                    Instr::Unify { a, b } => self.heap.unify(self.get(a), self.get(b)),
                    Instr::Field { to, from, field } => {
                        check!(self.field(from, field as usize, program))
                            .is_some_and(|value| self.set(to, value))
                    }

                    Instr::AddConstant { to, a, value } => {
                        let sum = match check!(self.heap.evaluate(self.get(a))) {
                            Number::Int(a) if let Some(sum) = a.checked_add(value) => {
                                Number::Int(sum)
                            }
                            a => check!(arithmetic::add(a, Number::Int(value))),
                        };
                        let sum = self.heap.number(sum);
                        self.set(to, sum)
                    }
                    Instr::Evaluate { to, expression } => {
                        let value = check!(
                            self.heap.compute(&program.expressions[expression as usize], &self.x)
                        );
                        let value = self.heap.number(value);
                        self.set(to, value)
                    }
                    Instr::Compare { test, a, b } => {
                        let a = check!(self.heap.evaluate(self.get(a)));
                        test.holds(a.order(check!(self.heap.evaluate(self.get(b)))))
                    }
                    Instr::CompareConstant { test, a, value } => test
                        .holds(check!(self.heap.evaluate(self.get(a))).order(Number::Int(value))),
                    Instr::CompareSum { test, a, b, c, subtract } => {
                        let cells @ [a, b, c] = [self.value(a), self.value(b), self.value(c)];
                        if a.is(Tag::Int) && b.is(Tag::Int) && c.is(Tag::Int) {
                            test.holds(a.int().cmp(&if subtract {
                                b.int() - c.int()
                            } else {
                                b.int() + c.int()
                            }))
                        } else {
                            test.holds(check!(self.compare_sum(cells, subtract)))
                        }
                    }
                    Instr::CompareExpressions { test, left } => {
                        let a =
                            check!(self.heap.compute(&program.expressions[left as usize], &self.x));
                        test.holds(a.order(check!(
                            self.heap.compute(&program.expressions[left as usize + 1], &self.x)
                        )))
                    }
                    Instr::Builtin { index, args } => check!(self.builtin(index, args)),

                    Instr::Allocate { slots } => self.allocate(slots),
                    Instr::Deallocate => {
                        let (link, top) = (
                            self.frames[self.frame as usize].0,
                            self.frames[self.frame as usize + 1].0,
                        );
                        (self.frame, self.continuation, self.top) =
                            ((link >> 32) as u32, link as Address, top as u32);
                        true
                    }
                    Instr::Call { procedure, entry, on_list } => {
                        self.continuation = next as Address;
                        call!(procedure, entry, on_list);
                        break;
                    }
                    Instr::Execute { .. } | Instr::Try { .. } => {
                        next -= 1;
                        break;
                    }
                    Instr::Proceed => {
                        next = self.continuation as usize;
                        true
                    }
                    Instr::Switch { reg, table } => {
                        let (cell, table) = (self.value(reg), &program.tables[table as usize]);
                        if !cell.is(Tag::Ref) {
                            next = table
                                .keys
                                .get(&index::key(cell, &self.heap.cells))
                                .copied()
                                .unwrap_or(table.otherwise)
                                as usize;
                        }
                        true
                    }
                    Instr::Jump { to } => {
                        next = to as usize;
                        break;
                    }
                    Instr::Level { to } => self.set(to, Cell::count(self.level)),
                    Instr::Cut { reg } => self.cut(self.value(reg).index().max(1)),
                    Instr::Charge { steps } => {
                        check!(self.heap.spend(steps as usize).and_then(|()| self.heap.room(0)));
                        true
                    }
                    Instr::Fail => false,
                    Instr::Trap(trap) => {
                        self.next = next as Address;
                        return Ok(Some(trap));
                    }
                };
                if !holds {
                    fail!();
                    break;
                }
            }
        }
    }

    /// A call at which the alarm went off. Returns whether to pause before the callee starts.
    #[cold]
    #[inline(never)]
    fn slow_call(&mut self, procedure: u32, program: &Program) -> Result<bool> {
        let target = std::mem::replace(&mut self.next, self.caller);
        let pause = self.checkpoint()?;
        let callee = &program.procedures[procedure as usize];
        self.next = self.enter_overlay(callee.functor, Some(callee), program).unwrap_or(target);
        Ok(pause)
    }

    #[inline(always)]
    fn get(&self, reg: Reg) -> Cell {
        self.x[usize::from(reg)]
    }

    #[inline(always)]
    fn value(&self, reg: Reg) -> Cell {
        self.heap.deref(self.get(reg))
    }

    /// Like the other steps that cannot fail, this returns true, so that steps chain with `&&`.
    #[inline(always)]
    fn set(&mut self, reg: Reg, value: Cell) -> bool {
        self.x[usize::from(reg)] = value;
        true
    }

    #[inline(always)]
    fn pair(&self, list: Cell) -> [Cell; 2] {
        let cells = &self.heap.cells[list.index()..list.index() + 2];
        [cells[0], cells[1]]
    }

    #[inline(always)]
    fn split_list(&mut self, reg: Reg, head: Reg, tail: Reg) -> bool {
        let cell = self.value(reg);
        if cell.is(Tag::List) {
            let [first, rest] = self.pair(cell);
            self.set(head, first) && self.set(tail, rest)
        } else {
            self.open(cell, Tag::List) && self.write(&[Operand::New(head), Operand::New(tail)])
        }
    }

    #[inline(always)]
    fn match_list(&mut self, reg: Reg, head: Reg, tail: Reg) -> bool {
        let cell = self.value(reg);
        if cell.is(Tag::Ref) {
            let (list, rest) =
                (self.heap.next(Tag::List), Cell::new(Tag::Ref, self.heap.cells.len() + 1));
            self.heap.cells.extend([self.get(head), rest]);
            self.heap.bind(cell, list);
            self.set(tail, rest)
        } else if cell.is(Tag::List) {
            let [first, rest] = self.pair(cell);
            self.heap.unify(self.get(head), first) && self.set(tail, rest)
        } else {
            false
        }
    }

    /// If `cell` is unbound, binds it to the compound that is written next.
    #[inline(always)]
    fn open(&mut self, cell: Cell, tag: Tag) -> bool {
        if cell.is(Tag::Ref) {
            self.heap.bind(cell, self.heap.next(tag));
        }
        cell.is(Tag::Ref)
    }

    #[inline(always)]
    fn write(&mut self, operands: &[Operand]) -> bool {
        for operand in operands {
            let fresh = self.heap.next(Tag::Ref);
            let cell = match *operand {
                Operand::New(reg) => {
                    self.set(reg, fresh);
                    fresh
                }
                Operand::Old(reg) => self.get(reg),
                Operand::Constant(value) => value,
            };
            self.heap.cells.push(cell);
        }
        true
    }

    #[inline(always)]
    fn read(&mut self, start: usize, operands: &[Operand]) -> bool {
        (start..).zip(operands).all(|(address, operand)| {
            let cell = self.heap.cells[address];
            match *operand {
                Operand::New(reg) => self.set(reg, cell),
                Operand::Old(reg) => self.heap.unify(self.get(reg), cell),
                Operand::Constant(value) => self.heap.unify_constant(cell, value),
            }
        })
    }

    #[inline(never)]
    fn field(&mut self, from: Reg, field: usize, program: &Program) -> Result<Option<Cell>> {
        let Some(record) = self.heap.record(self.get(from))? else { return Ok(None) };
        let (names, slots) = &mut self.shape;
        if !names.as_ref().is_some_and(|names| Arc::ptr_eq(names, record.names())) {
            *names = Some(record.names().clone());
            slots.clear();
            slots.resize(program.fields.len(), UNKNOWN_SLOT);
        }
        if slots[field] == UNKNOWN_SLOT {
            slots[field] = record
                .names()
                .binary_search(&program.fields[field])
                .unwrap_or(record.names().len()) as u32;
        }
        let value =
            record.values().get(slots[field] as usize).filter(|value| !value.is_null()).cloned();
        Ok(value.map(|value| self.heap.import(&value, &mut Vec::new())))
    }

    #[cold]
    fn compare_sum(&mut self, [a, b, c]: [Cell; 3], subtract: bool) -> Result<std::cmp::Ordering> {
        let (a, b, c) = (self.heap.evaluate(a)?, self.heap.evaluate(b)?, self.heap.evaluate(c)?);
        Ok(a.order(if subtract { arithmetic::subtract(b, c) } else { arithmetic::add(b, c) }?))
    }

    #[inline(never)]
    fn builtin(&mut self, index: u8, regs: [Reg; 4]) -> Result<bool> {
        let (builtin, mut args) = (&builtins::ALL[usize::from(index)], [Cell::NIL; 4]);
        args.iter_mut().zip(regs).take(builtin.arity).for_each(|(arg, reg)| *arg = self.value(reg));
        (builtin.run)(&mut self.heap, args)
    }

    #[inline(always)]
    fn allocate(&mut self, slots: u32) -> bool {
        let frame = self.top.max(self.choices[self.choices.len() - 1].protected);
        let top = frame + HEADER + slots;
        if self.frames.len() < top as usize {
            self.frames.resize(top as usize + 64, Cell::NIL);
        }
        let link = Cell(u64::from(self.frame) << 32 | u64::from(self.continuation));
        self.frames[frame as usize..][..2].copy_from_slice(&[link, Cell(self.top.into())]);
        (self.frame, self.top) = (frame, top);
        true
    }

    #[inline(always)]
    pub(super) fn push_choice(&mut self, arity: usize, next: u32) {
        self.heap.boundary = self.heap.cells.len();
        self.choices.push(Choice {
            next,
            continuation: self.continuation,
            frame: self.frame,
            top: self.top,
            protected: self.top.max(self.choices[self.choices.len() - 1].protected),
            cells: self.heap.cells.len() as u32,
            trail: self.heap.trail.len() as u32,
            saved: self.saved.len() as u32,
            events: self.tracer.events.len() as u32,
        });
        // A copy of fixed size is a few moves, where one of any size is a call.
        if arity <= 4 {
            self.saved.extend([self.x[0], self.x[1], self.x[2], self.x[3]]);
        } else {
            self.saved.extend_from_slice(&self.x[..arity]);
        }
    }

    /// Restores the latest choice, and returns its next alternative. The last one takes it away.
    #[inline(always)]
    fn backtrack(&mut self, chains: &[Address]) -> Address {
        self.level = self.choices.len() - 1;
        let choice = &mut self.choices[self.level];
        (self.continuation, self.frame, self.top) = (choice.continuation, choice.frame, choice.top);
        self.heap.undo(choice.cells as usize, choice.trail as usize);
        self.tracer.events.truncate(choice.events as usize);
        match &self.saved[choice.saved as usize..] {
            &[a, b, c, d] => self.x[..4].copy_from_slice(&[a, b, c, d]),
            args => self.x[..args.len()].copy_from_slice(args),
        }
        let alternative = chains[choice.next as usize];
        choice.next += 1;
        if chains[choice.next as usize] == FAIL {
            self.cut(self.level);
        }
        alternative
    }

    /// Keeps only the oldest `level` choices.
    #[inline(always)]
    fn cut(&mut self, level: usize) -> bool {
        if let Some(oldest) = self.choices.get(level) {
            self.saved.truncate(oldest.saved as usize);
            self.choices.truncate(level);
            self.heap.boundary = self.choices[level - 1].cells as usize;
        }
        true
    }
}
