//! Compiles clauses and the library into one [`Program`], and links it.

use std::sync::Arc;

use super::cell::Cell;
use super::code::{
    Address, CHAINS, FAIL, Instr, Instrument, MAX_ARITY, Origin, PREAMBLE, Procedure, Program, Trap,
};
use super::control::{self, Flat, Rule};
use super::emit::{self, Goal, Operation};
use super::index::{self, Keys};
use super::{Fault, Result, SolveError, builtins, library};
use crate::term::Term;
use crate::theory::{Clause, Expander, Predicate};

impl Program {
    /// Compiles `clauses`. A `dynamic` predicate fails when it has none. A call to one of
    /// `requests` stops the machine, and the reply is unified with the call's last argument.
    pub fn compile(
        clauses: Vec<Arc<Clause>>,
        dynamic: &[Predicate],
        requests: &[Predicate],
        instrument: Instrument,
    ) -> std::result::Result<Program, SolveError> {
        let program = Program {
            code: PREAMBLE.into(),
            chains: CHAINS.into(),
            instrument,
            ..Program::default()
        };
        let mut compiler = Compiler { program, keys: Vec::new() };
        compiler.library();

        for clause in &clauses {
            compiler
                .declare(&clause.predicate())
                .map_err(|fault| SolveError::new(fault, Some(clause)))?;
        }
        for predicate in dynamic {
            compiler.declare(predicate).map_err(|fault| SolveError::new(fault, None))?;
        }
        for predicate in requests {
            let procedure =
                compiler.declare(predicate).map_err(|fault| SolveError::new(fault, None))?;
            compiler.stub(procedure, &[Instr::Trap(Trap::Request(procedure))]);
        }
        for (index, clause) in clauses.iter().enumerate() {
            let start = compiler.program.here();
            compiler
                .clause(clause, index, instrument)
                .map_err(|fault| SolveError::new(fault, Some(clause)))?;
            compiler.program.extents.push(start..compiler.program.here());
        }
        Ok(Program { clauses, ..compiler.link() })
    }

    pub(super) fn here(&self) -> Address {
        self.code.len() as Address
    }
}

struct Compiler {
    program: Program,
    /// For each procedure, the keys of each clause's leading arguments.
    keys: Vec<Vec<Keys>>,
}

impl Compiler {
    fn library(&mut self) {
        for (index, builtin) in (0..).zip(builtins::ALL) {
            let procedure = self.find_or_add(builtin.name, builtin.arity, Origin::Library);
            self.stub(procedure, &[Instr::Builtin { index, args: [0, 1, 2, 3] }, Instr::Proceed]);
        }
        let calls = (1..=8).map(|arity| ("call", usize::from(arity), Trap::Call(arity)));
        let marks = [
            ("$enter", 3, Trap::Enter),
            ("$condition", 2, Trap::Condition),
            ("$exit", 1, Trap::Exit),
        ];
        for (name, arity, trap) in calls.chain(marks) {
            let procedure = self.find_or_add(name, arity, Origin::Library);
            self.stub(procedure, &[Instr::Trap(trap)]);
        }
        for clause in library::clauses() {
            let predicate = clause.predicate();
            self.find_or_add(&predicate.name, predicate.arity, Origin::Library);
        }
        for clause in library::clauses() {
            self.clause(clause, 0, Instrument::Plain).expect("the library compiles");
        }
        self.program.interpreter = self.find_or_add("$call", 2, Origin::Library);
    }

    /// Makes a predicate the theories' own. The library goes on calling the one that this hides.
    fn declare(&mut self, predicate: &Predicate) -> Result<u32> {
        library::check_definable(predicate)?;
        let procedure = self.find_or_add(&predicate.name, predicate.arity, Origin::Theory);
        let Procedure { functor, origin: Origin::Library, .. } =
            self.program.procedures[procedure as usize]
        else {
            return Ok(procedure);
        };
        self.program.visible.remove(&functor);
        self.declare(predicate)
    }

    fn find_or_add(&mut self, name: &str, arity: usize, origin: Origin) -> u32 {
        let functor = Cell::functor(self.program.symbols.intern(name), arity);
        self.program.visible.get(&functor).copied().unwrap_or_else(|| {
            let procedure = self.add(functor, origin);
            self.program.visible.insert(functor, procedure);
            procedure
        })
    }

    fn add(&mut self, functor: Cell, origin: Origin) -> u32 {
        self.program.procedures.push(Procedure {
            functor,
            origin,
            entry: FAIL,
            on_list: FAIL,
            clauses: Vec::new(),
        });
        self.keys.push(Vec::new());
        self.keys.len() as u32 - 1
    }

    /// Gives a procedure code that does not come from clauses.
    fn stub(&mut self, procedure: u32, code: &[Instr]) {
        let start = self.program.here();
        self.program.code.extend_from_slice(code);
        let procedure = &mut self.program.procedures[procedure as usize];
        (procedure.entry, procedure.on_list) = (start, start);
    }

    fn clause(&mut self, clause: &Clause, index: usize, instrument: Instrument) -> Result<()> {
        let (name, args) = clause.head.as_goal().expect("the reader checks heads");
        let (rule, mut expander) = control::prepare(clause, index, instrument);
        let mut pending = vec![(self.find_or_add(name, args.len(), Origin::Theory), rule)];
        while let Some((procedure, rule)) = pending.pop() {
            let goals = self.goals(&rule, &mut expander, &mut pending)?;
            let start = self.program.here();
            self.program.procedures[procedure as usize].clauses.push(start);
            self.keys[procedure as usize].push(index::keys(&rule.args, &mut self.program.symbols));
            emit::clause(&mut self.program, &rule.args, &goals, expander.variables)?;
        }
        Ok(())
    }

    /// Resolves a rule's goals, and stacks the clauses of its auxiliaries with the first on top.
    fn goals(
        &mut self,
        rule: &Rule,
        expander: &mut Expander,
        pending: &mut Vec<(u32, Rule)>,
    ) -> Result<Vec<Goal>> {
        let goals = control::flatten(rule, expander).into_iter().map(|flat| {
            let goal = match flat {
                Flat::Goal(goal) => self.goal(&goal),
                Flat::Auxiliary(args, bodies) => {
                    let procedure =
                        self.add(Cell::functor(Cell::NIL, args.len()), Origin::Auxiliary);
                    pending.extend(
                        bodies
                            .into_iter()
                            .rev()
                            .map(|body| (procedure, Rule { args: args.clone(), body })),
                    );
                    Goal { operation: Operation::Call(procedure), args }
                }
            };
            if goal.args.len() > MAX_ARITY {
                return Err(Fault::Invalid(format!(
                    "a goal has more than the limit of {MAX_ARITY} arguments or shared variables"
                ))
                .into());
            }
            Ok(goal)
        });
        goals.collect()
    }

    fn goal(&mut self, goal: &Term) -> Goal {
        let (name, args) = goal.as_goal().expect("anything else was wrapped in call/1");
        let operation = Operation::inline(name, args).unwrap_or_else(|| {
            let procedure = self.find_or_add(name, args.len(), Origin::Undefined);
            // The built-ins are the first procedures, in the order of their table.
            if (procedure as usize) < builtins::ALL.len() {
                Operation::Builtin(procedure as u8)
            } else {
                Operation::Call(procedure)
            }
        });
        Goal { operation, args: args.to_vec() }
    }

    fn link(mut self) -> Program {
        for (number, keys) in (0..).zip(std::mem::take(&mut self.keys)) {
            let procedure = &self.program.procedures[number as usize];
            if procedure.origin == Origin::Undefined {
                self.stub(number, &[Instr::Trap(Trap::Undefined(number))]);
            } else if procedure.entry == FAIL {
                index::build(&mut self.program, number as usize, &keys);
            }
        }
        for instr in &mut self.program.code {
            if let Instr::Call { procedure, entry, on_list }
            | Instr::Execute { procedure, entry, on_list } = instr
            {
                let callee = &self.program.procedures[*procedure as usize];
                (*entry, *on_list) = (callee.entry, callee.on_list);
            }
        }
        self.program
    }
}
