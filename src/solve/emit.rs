//! Emits the instructions of one flat clause.
//!
//! A *chunk* is the goals up to and including a call, after which no register survives. A variable
//! that is needed in a later chunk is saved in the frame just before the call, so a clause that
//! fails in its head or guards never makes a frame.

use super::Result;
use super::arithmetic::{self, Comparison, Expression, Number};
use super::cell::Cell;
use super::code::{FAIL, Instr, Operand, Program, Reg};
use super::registers::{Emitter, Held, SCRATCH, Variable};
use crate::term::Term;
use crate::theory::FIELD;

pub struct Goal {
    pub operation: Operation,
    pub args: Vec<Term>,
}

#[derive(Clone, Copy)]
pub enum Operation {
    Call(u32),
    Builtin(u8),
    Unify,
    Is,
    Compare(Comparison),
    Field,
    Level,
    Cut,
    Fail,
}

impl Operation {
    /// The operation of a goal that has instructions of its own.
    pub fn inline(name: &str, args: &[Term]) -> Option<Operation> {
        Some(match (name, args) {
            ("=", [_, _]) => Operation::Unify,
            ("is", [_, _]) => Operation::Is,
            (FIELD, [_, Term::Text(_), _]) => Operation::Field,
            ("$level", [_]) => Operation::Level,
            ("$cut", [_]) => Operation::Cut,
            ("fail" | "false", []) => Operation::Fail,
            (_, [_, _]) => Operation::Compare(Comparison::named(name)?),
            _ => return None,
        })
    }
}

/// A clause is charged one step more for each so many terms in it.
const TERMS_PER_STEP: usize = 64;

/// An argument of a compound that is being built.
#[derive(Clone, Copy)]
enum Part<'a> {
    Built(Held),
    Unbuilt(&'a Term),
}

impl Part<'_> {
    fn built(self) -> Option<Held> {
        if let Part::Built(held) = self { Some(held) } else { None }
    }
}

pub fn clause(program: &mut Program, head: &[Term], goals: &[Goal], variables: u32) -> Result<()> {
    let mut variables = vec![Variable::default(); variables as usize];
    let mut size = 0;
    for term in head.iter().chain(goals.iter().flat_map(|goal| &goal.args)) {
        term.each_var(&mut |var| variables[var as usize].left += 1);
        term.walk(&mut |_| size += 1);
    }
    if size > TERMS_PER_STEP {
        program.code.push(Instr::Charge { steps: (size / TERMS_PER_STEP) as u32 });
    }
    let mut emitter = Emitter {
        program,
        variables,
        placed: Vec::new(),
        busy: [false; 256],
        floor: 0,
        frame: None,
        slots: 0,
    };
    let mut chunks =
        goals.split_inclusive(|goal| matches!(goal.operation, Operation::Call(_))).peekable();
    emitter.begin(head, chunks.peek().copied().unwrap_or_default());
    emitter.head(head)?;
    while let Some(chunk) = chunks.next() {
        chunk.iter().try_for_each(|goal| emitter.goal(goal, chunks.peek().is_none()))?;
        emitter.begin(&[], chunks.peek().copied().unwrap_or_default());
    }
    if !matches!(goals.last(), Some(Goal { operation: Operation::Call(_), .. })) {
        emitter.leave(Instr::Proceed);
    }
    if let Some(address) = emitter.frame {
        emitter.program.code[address] = Instr::Allocate { slots: emitter.slots };
    }
    Ok(())
}

impl Emitter<'_> {
    fn head(&mut self, args: &[Term]) -> Result<()> {
        self.busy[..args.len()].fill(true);
        // Plain variables first: they take their registers over, and cost nothing.
        let mut rest = Vec::new();
        for (reg, arg) in (0..).zip(args) {
            if self.fresh(arg).is_some() {
                self.get(Held(reg, None), arg)?
            } else {
                rest.push((reg, arg))
            }
        }
        rest.into_iter().try_for_each(|(reg, arg)| self.get(Held(reg, None), arg))
    }

    fn goal(&mut self, goal: &Goal, last: bool) -> Result<()> {
        match (goal.operation, &goal.args[..]) {
            (Operation::Call(procedure), args) => self.call(procedure, args, last),
            (Operation::Builtin(index), args) => {
                self.with(args, |regs| Instr::Builtin { index, args: regs })
            }
            (Operation::Unify, [a, b]) => {
                let (value, pattern) = if matches!(a, Term::Var(_)) && self.fresh(a).is_none() {
                    (a, b)
                } else {
                    (b, a)
                };
                let held = self.put(value, self.wanted(pattern))?;
                self.get(held, pattern)
            }
            (Operation::Is, [result, expression]) => self.is(result, expression),
            (Operation::Compare(test), [left, right]) => self.compare(test, left, right),
            (Operation::Field, [base, Term::Text(name), value]) => {
                let field = self.program.fields.insert_full(name.clone()).0 as u32;
                let from = self.put(base, None)?;
                self.produce(&[from], value, |to| Instr::Field { to, from: from.0, field })
            }
            (Operation::Level, [level]) => self.produce(&[], level, |to| Instr::Level { to }),
            (Operation::Cut, args) => self.with(args, |[reg, ..]| Instr::Cut { reg }),
            _ => self.with(&[], |_| Instr::Fail),
        }
    }

    /// Emits an instruction that reads up to four terms from registers.
    fn with<'t>(
        &mut self,
        terms: impl IntoIterator<Item = &'t Term>,
        instr: impl FnOnce([Reg; 4]) -> Instr,
    ) -> Result<()> {
        let held =
            terms.into_iter().map(|term| self.put(term, None)).collect::<Result<Vec<_>>>()?;
        self.emit(instr(std::array::from_fn(|index| held.get(index).map_or(0, |held| held.0))));
        held.into_iter().for_each(|held| self.release(held));
        Ok(())
    }

    /// Emits an instruction that reads `inputs` and writes a value, and matches that with `result`.
    fn produce(
        &mut self,
        inputs: &[Held],
        result: &Term,
        instr: impl FnOnce(Reg) -> Instr,
    ) -> Result<()> {
        inputs.iter().for_each(|held| self.release(*held));
        let to = self.claim(self.wanted(result))?;
        self.emit(instr(to));
        self.get(Held(to, None), result)
    }

    fn is(&mut self, result: &Term, expression: &Term) -> Result<()> {
        if let Some((
            sign @ ("+" | "-"),
            [a @ Term::Var(_), Term::Int(value @ -0xffff_ffff..=0xffff_ffff)],
        )) = expression.as_goal()
        {
            let (a, value) = (self.put(a, None)?, if sign == "+" { *value } else { -value });
            return self.produce(&[a], result, |to| Instr::AddConstant { to, a: a.0, value });
        }
        let mut held = Vec::new();
        let compiled = self.expression(expression, &mut held)?;
        let expression = self.program.expressions.len() as u32;
        self.program.expressions.push(compiled);
        self.produce(&held, result, |to| Instr::Evaluate { to, expression })
    }

    fn compare(&mut self, test: Comparison, left: &Term, right: &Term) -> Result<()> {
        match (left, right, right.as_goal()) {
            (Term::Var(_), Term::Var(_), _) => {
                self.with([left, right], |[a, b, ..]| Instr::Compare { test, a, b })
            }
            (Term::Var(_), &Term::Int(value), _) => {
                self.with([left], |[a, ..]| Instr::CompareConstant { test, a, value })
            }
            (Term::Var(_), _, Some((sign @ ("+" | "-"), [b @ Term::Var(_), c @ Term::Var(_)]))) => {
                self.with([left, b, c], |[a, b, c, _]| Instr::CompareSum {
                    test,
                    a,
                    b,
                    c,
                    subtract: sign == "-",
                })
            }
            _ => {
                let mut held = Vec::new();
                let sides = [self.expression(left, &mut held)?, self.expression(right, &mut held)?];
                self.emit(Instr::CompareExpressions {
                    test,
                    left: self.program.expressions.len() as u32,
                });
                self.program.expressions.extend(sides);
                held.into_iter().for_each(|held| self.release(held));
                Ok(())
            }
        }
    }

    fn expression(&mut self, term: &Term, held: &mut Vec<Held>) -> Result<Expression> {
        Ok(match (term, term.as_goal()) {
            (Term::Int(value), _) => Expression::Number(Number::Int(*value)),
            (Term::Float(value), _) => Expression::Number(Number::Float(*value)),
            (_, Some((name, [a]))) if let Some(function) = arithmetic::unary(name) => {
                Expression::Unary(function, Box::new(self.expression(a, held)?))
            }
            (_, Some((name, [a, b]))) if let Some(function) = arithmetic::binary(name) => {
                Expression::Binary(
                    function,
                    Box::new([self.expression(a, held)?, self.expression(b, held)?]),
                )
            }
            _ => {
                let value = self.put(term, None)?;
                held.push(value);
                Expression::Reg(value.0)
            }
        })
    }

    /// Unifies what a register holds with `term`, and releases the register.
    fn get(&mut self, mut held: Held, term: &Term) -> Result<()> {
        if let Some(var) = self.fresh(term) {
            let mut reg = held.0;
            if held.1.is_some() {
                self.release(held);
                reg = self.claim(self.wanted(term))?;
                self.emit(Instr::Move { to: reg, from: held.0 });
            }
            let held = self.place(var, reg);
            self.release(held);
        } else if let Some(value) = self.program.symbols.constant(term) {
            self.emit(Instr::GetConstant { reg: held.0, value });
            self.release(held);
        } else if let Some((items, tail)) = term.as_cons() {
            let nil = Term::from_iter([]);
            for (index, item) in items.iter().enumerate() {
                let rest = (index + 1 == items.len()).then(|| tail.unwrap_or(&nil));
                held = self.get_compound(held, None, &[Some(item), rest])?.unwrap_or(held);
            }
        } else if let Term::Compound(compound) = term {
            let functor =
                Cell::functor(self.program.symbols.intern(&compound.name), compound.args.len());
            self.get_compound(
                held,
                Some(functor),
                &compound.args.iter().map(Some).collect::<Vec<_>>(),
            )?;
        } else {
            let other = self.put(term, None)?;
            self.emit(Instr::Unify { a: held.0, b: other.0 });
            self.release(held);
            self.release(other);
        }
        Ok(())
    }

    /// Matches a compound or, with no functor, a list cell. Returns an argument that was `None`.
    fn get_compound(
        &mut self,
        held: Held,
        functor: Option<Cell>,
        args: &[Option<&Term>],
    ) -> Result<Option<Held>> {
        self.load_all(args.iter().flatten().copied())?;
        self.release(held);
        let (mut operands, mut nested) = (Vec::new(), Vec::new());
        for arg in args {
            let simple = arg.map(|arg| self.operand(arg)).transpose()?.flatten();
            operands.push(match simple {
                Some(operand) => operand,
                None => {
                    let reg = self.claim(None)?;
                    nested.push((Held(reg, None), *arg));
                    Operand::New(reg)
                }
            });
        }
        let reg = held.0;
        let instr = match (functor, &operands[..]) {
            (Some(functor), _) => {
                Instr::GetStruct { reg, functor, operands: self.operands(&operands) }
            }
            (None, &[Operand::New(head), Operand::New(tail)]) => {
                Instr::GetListNewNew { reg, head, tail }
            }

            (None, &[Operand::Old(head), Operand::New(tail)]) => {
                Instr::GetListOldNew { reg, head, tail }
            }

            (None, _) => Instr::GetList { reg, operands: self.operands(&operands) },
        };
        self.emit(instr);
        let mut open = None;
        for (held, arg) in nested {
            match arg {
                Some(arg) => self.get(held, arg)?,
                None => open = Some(held),
            }
        }
        Ok(open)
    }

    /// Brings `term` into a register, which is `wanted` if it can be.
    fn put(&mut self, term: &Term, wanted: Option<Reg>) -> Result<Held> {
        if let Term::Var(var) = *term {
            let Variable { reg, slot, .. } = self.variables[var as usize];
            if let Some(reg) = reg {
                return Ok(Held(reg, Some(var)));
            }
            let to = self.claim(self.wanted(term))?;
            self.emit(slot.map_or(Instr::PutVariable { to }, |slot| Instr::Load { to, slot }));
            return Ok(self.place(var, to));
        }
        if let Some((items, tail)) = term.as_cons() {
            let nil = Term::from_iter([]);
            let mut rest = Part::Unbuilt(tail.unwrap_or(&nil));
            for (index, item) in items.iter().enumerate().rev() {
                rest = Part::Built(self.put_compound(
                    None,
                    &[Part::Unbuilt(item), rest],
                    wanted.filter(|_| index == 0),
                )?);
            }
            return Ok(rest.built().expect("the list has an item"));
        }
        if let Term::Compound(compound) = term {
            let functor =
                Cell::functor(self.program.symbols.intern(&compound.name), compound.args.len());
            return self.put_compound(
                Some(functor),
                &compound.args.iter().map(Part::Unbuilt).collect::<Vec<_>>(),
                wanted,
            );
        }
        let to = self.claim(wanted)?;
        self.put_atomic(to, term);
        Ok(Held(to, None))
    }

    fn put_atomic(&mut self, to: Reg, term: &Term) {
        let instr = self
            .program
            .symbols
            .constant(term)
            .map(|value| Instr::PutConstant { to, value })
            .unwrap_or_else(|| {
                self.program.terms.push(term.clone());
                Instr::PutTerm { to, term: self.program.terms.len() as u32 - 1 }
            });
        self.emit(instr);
    }

    /// Builds a compound or a list cell.
    fn put_compound(
        &mut self,
        functor: Option<Cell>,
        args: &[Part],
        wanted: Option<Reg>,
    ) -> Result<Held> {
        let mut args = args.to_vec();
        for arg in &mut args {
            if let Part::Unbuilt(term) = *arg
                && !matches!(term, Term::Var(_))
                && self.program.symbols.constant(term).is_none()
            {
                *arg = Part::Built(self.put(term, None)?);
            }
        }
        self.load_all(
            args.iter()
                .filter_map(|arg| if let Part::Unbuilt(term) = arg { Some(*term) } else { None }),
        )?;
        let operands = args.iter().map(|arg| match *arg {
            Part::Built(held) => Ok(Operand::Old(held.0)),
            Part::Unbuilt(term) => Ok(self.operand(term)?.expect("compounds were built above")),
        });
        let operands = operands.collect::<Result<Vec<_>>>()?;
        args.into_iter().filter_map(Part::built).for_each(|held| self.release(held));
        let to = self.claim(wanted)?;
        let instr = match (functor, &operands[..]) {
            (Some(functor), _) => {
                Instr::PutStruct { to, functor, operands: self.operands(&operands) }
            }
            (None, &[Operand::Old(head), Operand::Old(tail)]) => {
                Instr::PutListOld { to, head, tail }
            }
            (None, _) => Instr::PutList { to, operands: self.operands(&operands) },
        };
        self.emit(instr);
        Ok(Held(to, None))
    }

    /// Loads those of `terms` that are variables saved in the frame.
    fn load_all<'t>(&mut self, terms: impl Iterator<Item = &'t Term>) -> Result<()> {
        for term in terms {
            if matches!(term, Term::Var(_)) && self.fresh(term).is_none() {
                self.put(term, None)?;
            }
        }
        Ok(())
    }

    /// The operand for a constant, or for a variable that is new or loaded.
    fn operand(&mut self, term: &Term) -> Result<Option<Operand>> {
        let Term::Var(var) = *term else {
            return Ok(self.program.symbols.constant(term).map(Operand::Constant));
        };
        let (operand, held) = match self.variables[var as usize] {
            Variable { reg: Some(reg), .. } => (Operand::Old(reg), Held(reg, Some(var))),
            Variable { left: 1, .. } => return Ok(Some(Operand::New(SCRATCH))),
            Variable { wanted, .. } => {
                let reg = self.claim(wanted)?;
                (Operand::New(reg), self.place(var, reg))
            }
        };
        self.release(held);
        Ok(Some(operand))
    }

    fn call(&mut self, procedure: u32, args: &[Term], last: bool) -> Result<()> {
        let (mut moves, mut late) = (Vec::new(), Vec::new());
        for (to, arg) in (0..).zip(args).filter(|(_, arg)| !arg.children().is_empty()) {
            moves.push((self.put(arg, Some(to))?.0, to));
        }
        for (to, arg) in (0..).zip(args).filter(|(_, arg)| arg.children().is_empty()) {
            match *arg {
                Term::Var(var) if let Some(from) = self.variables[var as usize].reg => {
                    moves.push((from, to))
                }
                _ => late.push((to, arg)),
            }
            arg.each_var(&mut |var| self.count(var));
        }
        if !last && self.frame.is_none() {
            self.frame = Some(self.program.code.len());
            self.emit(Instr::Allocate { slots: 0 });
        }
        (0..self.placed.len()).for_each(|index| self.save(self.placed[index]));
        self.shuffle(moves);
        for (to, arg) in late {
            let Term::Var(var) = *arg else {
                self.put_atomic(to, arg);
                continue;
            };
            self.emit(match self.variables[var as usize] {
                Variable { reg: Some(from), .. } => Instr::Move { to, from },
                Variable { slot: Some(slot), .. } => Instr::Load { to, slot },
                _ => Instr::PutVariable { to },
            });
            self.place(var, to);
            self.save(var);
        }
        if last {
            self.leave(Instr::Execute { procedure, entry: FAIL, on_list: FAIL });
        } else {
            self.emit(Instr::Call { procedure, entry: FAIL, on_list: FAIL });
        }
        Ok(())
    }

    fn leave(&mut self, instr: Instr) {
        if self.frame.is_some() {
            self.emit(Instr::Deallocate);
        }
        self.emit(instr);
    }

    fn operands(&mut self, operands: &[Operand]) -> u32 {
        self.program.operands.extend_from_slice(operands);
        (self.program.operands.len() - operands.len()) as u32
    }
}
