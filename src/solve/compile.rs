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

/// What a program is compiled from.
#[derive(Default)]
pub struct Source {
    pub clauses: Vec<Arc<Clause>>,
    /// Clauses that no call reaches. They can still be run as methods.
    pub hidden: Vec<Arc<Clause>>,
    /// These fail when they have no clauses.
    pub dynamic: Vec<Predicate>,
    /// A call to one of these stops the machine, and the reply is unified with its last argument.
    pub requests: Vec<Predicate>,
}

/// What the machine's owner adds to the library. A theory's own definitions hide these too.
#[derive(Default)]
pub struct Host {
    /// They stop the machine as requests do, and are known by their place in this list.
    pub primitives: Vec<Predicate>,
    pub clauses: Vec<Arc<Clause>>,
}

impl Program {
    pub fn compile(
        source: Source,
        host: &Host,
        instrument: Instrument,
    ) -> std::result::Result<Program, SolveError> {
        let Source { mut clauses, hidden, dynamic, requests } = source;
        let program =
            Program { code: PREAMBLE.into(), chains: CHAINS.into(), ..Program::default() };
        let mut compiler = Compiler { program, keys: Vec::new() };
        compiler.library();
        compiler.host(host);

        for clause in &clauses {
            compiler
                .declare(&clause.predicate())
                .map_err(|fault| SolveError::new(fault, Some(clause)))?;
        }
        for predicate in &dynamic {
            compiler.declare(predicate).map_err(|fault| SolveError::new(fault, None))?;
        }
        for predicate in &requests {
            let procedure =
                compiler.declare(predicate).map_err(|fault| SolveError::new(fault, None))?;
            compiler.stub(procedure, &[Instr::Trap(Trap::Request(procedure))]);
        }
        let visible = clauses.len();
        clauses.extend(hidden);
        for (index, clause) in clauses.iter().enumerate() {
            let procedure = if index < visible {
                compiler.own(clause)
            } else {
                compiler.add(Cell::functor(Cell::NIL, clause.predicate().arity), Origin::Auxiliary)
            };
            let start = compiler.program.here();
            compiler
                .clause(procedure, clause, index, instrument)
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
        self.shipped(library::clauses(), Origin::Library);
        self.program.interpreter = self.find_or_add("$call", 2, Origin::Library);
    }

    fn host(&mut self, host: &Host) {
        for (number, predicate) in (0..).zip(&host.primitives) {
            let procedure = self.take_over(predicate, Origin::Host);
            let arity = predicate.arity as u8;
            self.stub(procedure, &[Instr::Trap(Trap::Primitive { number, arity })]);
        }
        self.shipped(&host.clauses, Origin::Host);
    }

    fn shipped(&mut self, clauses: &[Arc<Clause>], origin: Origin) {
        let procedures: Vec<u32> =
            clauses.iter().map(|clause| self.take_over(&clause.predicate(), origin)).collect();
        for (procedure, clause) in procedures.into_iter().zip(clauses) {
            self.clause(procedure, clause, 0, Instrument::Plain).expect("the library compiles");
        }
    }

    /// Makes a predicate the theories' own.
    fn declare(&mut self, predicate: &Predicate) -> Result<u32> {
        library::check_definable(predicate)?;
        Ok(self.take_over(predicate, Origin::Theory))
    }

    /// What was compiled before goes on calling the predicate that this hides.
    fn take_over(&mut self, predicate: &Predicate, origin: Origin) -> u32 {
        let procedure = self.find_or_add(&predicate.name, predicate.arity, origin);
        let Procedure { functor, origin: found, .. } = self.program.procedures[procedure as usize];
        if found == origin {
            return procedure;
        }
        self.program.visible.remove(&functor);
        self.find_or_add(&predicate.name, predicate.arity, origin)
    }

    fn own(&mut self, clause: &Clause) -> u32 {
        let (name, args) = clause.head.as_goal().expect("the reader checks heads");
        self.find_or_add(name, args.len(), Origin::Theory)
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

    fn clause(
        &mut self,
        procedure: u32,
        clause: &Clause,
        index: usize,
        instrument: Instrument,
    ) -> Result<()> {
        let (mut rule, mut expander) = control::prepare(clause, index, instrument);
        // A last call would leave no trace of this clause for a fault in the host's to name.
        if self.program.procedures[procedure as usize].origin != Origin::Host
            && rule.body.last().is_some_and(|goal| self.is_hosts(goal))
        {
            rule.body.push(Term::apply("nonvar", [true.into()]));
        }
        let mut pending = vec![(procedure, rule)];
        while let Some((procedure, rule)) = pending.pop() {
            let goals = self.goals(&rule, &mut expander, &mut pending)?;
            let start = self.program.here();
            self.program.procedures[procedure as usize].clauses.push(start);
            self.keys[procedure as usize].push(index::keys(&rule.args, &mut self.program.symbols));
            emit::clause(&mut self.program, &rule.args, &goals, expander.variables)?;
        }
        Ok(())
    }

    fn is_hosts(&self, goal: &Term) -> bool {
        let procedure =
            goal.as_goal().and_then(|(name, args)| self.program.procedure(name, args.len()));
        procedure
            .is_some_and(|found| self.program.procedures[found as usize].origin == Origin::Host)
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
