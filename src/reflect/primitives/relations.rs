//! Finds chains of literals that could narrow a rule, by following the relations of a few cases.
//!
//! It needs no declarations of modes or types: a literal is only proposed if it holds for some case.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::trial::{Case, Prover, Query, Trial};
use super::{Call, Replied, object};
use crate::reflect::{Halt, Knowledge, World, rules};
use crate::term::Term;
use crate::theory::{DOT, Expander, Predicate};

/// So many cases of each sign are followed, and so many ways in which the rule holds for each.
const SEEDS: usize = 12;
const BINDINGS: usize = 4;
/// A chain has at most so many literals, and follows no relation that leads to more values than this.
const LONGEST: usize = 3;
const WIDEST: usize = 16;
/// At most so many chains are tried, the shortest first, and so many are followed on for one case.
const MOST_CHAINS: usize = 600;
const MOST_OPEN: usize = 200;
/// A predicate that is called with free arguments may run away, so it gets only so many steps.
const STEPS: u64 = 20_000;

/// A rule where it is called.
pub struct Site<'a> {
    pub problem: &'a Term,
    /// What leads from the problem to the rule's head, and then its body.
    pub literals: Vec<Term>,
    pub rule: &'a Term,
    /// The first variable that is free.
    pub next: u32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Chain {
    pub literals: Vec<Term>,
    /// A number that is to be held against a threshold.
    pub measured: Option<Term>,
    pub length: usize,
    pub is_negated: bool,
}

impl Chain {
    /// One literal brings fewer new variables than this.
    pub const MOST_VARIABLES: u32 = 8;
}

/// A term of a rule, and its value in one case.
type Known = (Term, Term);

/// A chain that can go on from the terms that its last literal brought.
struct Open {
    literals: Vec<Term>,
    known: Vec<Known>,
    fresh: usize,
}

struct Follower<'a> {
    prover: Prover<'a>,
    predicates: &'a [Predicate],
    next: u32,
    /// What each predicate gives for a value at a position, while no case has facts of its own.
    answers: HashMap<(usize, usize, Term), Vec<Term>>,
    /// The chains of the case in hand, and whether each names a constant.
    found: IndexMap<Chain, bool, RandomState>,
}

impl Site<'_> {
    /// The variable of the rule that is the whole problem, if any, and the chains to try.
    pub fn chains(
        &self,
        call: &mut Call,
        trial: &Trial,
        cases: &[Case],
        positives: usize,
        allows: impl Fn(&str) -> bool,
    ) -> Result<(Option<Term>, Vec<Chain>), Halt> {
        let mut variables = IndexSet::<Term, RandomState>::default();
        self.rule.each_var(&mut |var| variables.extend([Term::Var(var)]));
        let query = Query::new(
            Some(self.problem),
            None,
            &self.literals,
            &variables.iter().cloned().collect(),
        );
        let predicates =
            usable(&call.world.knowledge, call.subject, trial, &self.rule.children()[0]);
        let (mut prover, mut whole) = (trial.prover(call.world), None);
        let mut follower = Follower::new(trial, call.world, &predicates, self.next);

        let mut met = IndexMap::<Chain, (usize, bool), RandomState>::default();
        for (side, is_negated) in [(&cases[..positives], false), (&cases[positives..], true)] {
            for case in side.iter().step_by(side.len().div_ceil(SEEDS)) {
                for values in prover.solve(&query, case, BINDINGS)? {
                    let mut known: Vec<Known> =
                        variables.iter().cloned().zip(values.items().iter().cloned()).collect();
                    known.retain(|(_, value)| value.is_ground());
                    let own = known
                        .iter()
                        .find(|(_, value)| *value == case.problem)
                        .map(|(own, _)| own.clone());
                    let fields =
                        case.problem.as_record().into_iter().flat_map(|record| record.fields());
                    for (own, (name, value)) in
                        own.iter().cycle().zip(fields.filter(|(name, _)| allows(name)))
                    {
                        known.extend(value.is_writable().then(|| {
                            (Term::apply(DOT, [own.clone(), name.into()]), value.clone())
                        }));
                    }
                    whole = whole.or(own);
                    follower.follow(known, case)?;
                }
                for (chain, has_constant) in follower.found.drain(..) {
                    let chain = if is_negated && chain.measured.is_none() {
                        chain.negated()
                    } else {
                        chain
                    };
                    // A constant that only one of many cases has is that case's name.
                    met.entry(chain).or_insert((0, has_constant && side.len() > 2)).0 += 1;
                }
            }
        }
        call.pay(follower.answers.len(), prover.take_steps() + follower.prover.take_steps());
        let sound = met.into_iter().filter(|(_, (count, is_doubtful))| *count > 1 || !is_doubtful);
        let mut chains: Vec<Chain> = sound.map(|(chain, _)| chain).collect();
        chains.retain(|chain| {
            chain.literals.first().is_none_or(|first| !self.literals.contains(first))
        });
        chains.sort_by_key(|chain| (chain.length, chain.is_negated));
        chains.truncate(MOST_CHAINS);
        Ok((whole, chains))
    }
}

impl Chain {
    fn negated(self) -> Chain {
        Chain {
            literals: vec![Term::apply("\\+", [Expander::conjunction(&self.literals)])],
            is_negated: true,
            ..self
        }
    }
}

/// `facts_about(Rules, Problem, Values, Facts)`: the ground goals that hold and have one of the values
/// as an argument, of the predicates that a method may call.
pub fn facts_about(call: &mut Call, args: &[Term]) -> Replied {
    let (trial, world) = (call.trial(&args[0])?, call.world);
    let predicates =
        trial.usable.get_or_init(|| usable(&world.knowledge, call.subject, &trial, &Term::Null));
    let case = Case::new(object(&args[1])?, Term::Null, world)?;
    let mut follower = Follower::new(&trial, world, predicates, 0);
    let (mut facts, mut solves) = (IndexSet::<Term, RandomState>::default(), 0);
    for value in args[2].items().iter().filter(|value| value.is_ground()) {
        for (number, Predicate { name, arity }) in predicates.iter().enumerate() {
            for position in 0..*arity {
                let found = follower.answers(number, position, value, &case)?;
                let goals = found.iter().map(|args| {
                    let mut args = args.items().to_vec();
                    args[position] = value.clone();
                    Term::apply(name.clone(), args)
                });
                facts.extend(goals.filter(|goal| goal.is_ground() && goal.is_writable()));
                solves += 1;
            }
        }
    }
    call.pay(solves, follower.prover.take_steps());
    Ok(Term::from_iter(facts).into())
}

impl<'a> Follower<'a> {
    fn new(trial: &'a Trial, world: &'a World, predicates: &'a [Predicate], next: u32) -> Self {
        let mut prover = trial.prover(world);
        prover.budget.steps = prover.budget.steps.min(STEPS);
        Follower {
            prover,
            predicates,
            next,
            answers: HashMap::default(),
            found: IndexMap::default(),
        }
    }

    fn note(
        &mut self,
        before: &[Term],
        last: Option<Term>,
        measured: Option<Term>,
        has_constant: bool,
    ) {
        let literals: Vec<Term> = before.iter().cloned().chain(last).collect();
        self.found.insert(
            Chain { length: literals.len(), literals, measured, is_negated: false },
            has_constant,
        );
    }

    fn follow(&mut self, known: Vec<Known>, case: &Case) -> Result<(), Halt> {
        for (term, value) in known.iter().filter(|(term, _)| matches!(term, Term::Var(_))) {
            match value {
                Term::Text(_) => self.note(
                    &[],
                    Some(Term::apply("=", [term.clone(), value.clone()])),
                    None,
                    true,
                ),
                Term::Int(_) | Term::Float(_) => self.note(&[], None, Some(term.clone()), false),
                _ => {}
            }
        }
        for number in 0..self.predicates.len() {
            if self.predicates[number].arity == 0
                && !self.answers(number, 0, &Term::Null, case)?.is_empty()
            {
                self.note(&[], Some((&self.predicates[number].name).into()), None, false);
            }
        }
        let (mut open, mut next) =
            (vec![Open { literals: Vec::new(), fresh: known.len(), known }], 0);
        while next < open.len().min(MOST_OPEN) {
            let more = self.extend(&open[next], case)?;
            open.extend(more);
            next += 1;
        }
        Ok(())
    }

    /// Notes each chain that is one literal longer, and returns those that can go on.
    fn extend(&mut self, open: &Open, case: &Case) -> Result<Vec<Open>, Halt> {
        let (mut longer, first) =
            (Vec::new(), self.next + open.literals.len() as u32 * Chain::MOST_VARIABLES);
        for (term, value) in &open.known[open.known.len() - open.fresh..] {
            for number in 0..self.predicates.len() {
                let Predicate { name, arity } = self.predicates[number].clone();
                for position in 0..arity {
                    let mut general: Vec<Term> = (first..).take(arity).map(Term::Var).collect();
                    general[position] = term.clone();
                    let with = |place: usize, term: &Term| {
                        let mut args = general.clone();
                        args[place] = term.clone();
                        Some(Term::apply(name.clone(), args))
                    };
                    for answer in self.answers(number, position, value, case)? {
                        self.note(&open.literals, with(position, term), None, false);
                        let mut known = open.known.clone();
                        for (place, own) in answer
                            .items()
                            .iter()
                            .enumerate()
                            .filter(|(place, own)| *place != position && own.is_ground())
                        {
                            for (same, _) in open
                                .known
                                .iter()
                                .filter(|(other, value)| value == own && other != term)
                            {
                                self.note(&open.literals, with(place, same), None, false);
                            }
                            if own.is_writable() {
                                self.note(&open.literals, with(place, own), None, true);
                            }
                            if own.as_f64().is_some() {
                                self.note(
                                    &open.literals,
                                    with(position, term),
                                    Some(general[place].clone()),
                                    false,
                                );
                            } else if open.known.iter().all(|(_, value)| value != own) {
                                known.push((general[place].clone(), own.clone()));
                            }
                        }
                        if known.len() > open.known.len() && open.literals.len() + 1 < LONGEST {
                            let literals =
                                open.literals.iter().cloned().chain(with(position, term)).collect();
                            longer.push(Open {
                                literals,
                                fresh: known.len() - open.known.len(),
                                known,
                            });
                        }
                    }
                }
            }
        }
        Ok(longer)
    }

    /// The arguments of each solution of a predicate that has a value at one position, unless they are too many.
    fn answers(
        &mut self,
        number: usize,
        position: usize,
        value: &Term,
        case: &Case,
    ) -> Result<Vec<Term>, Halt> {
        let key = (number, position, value.clone());
        if let Some(known) = self.answers.get(&key).filter(|_| case.facts.is_none()) {
            return Ok(known.clone());
        }
        let Predicate { name, arity } = &self.predicates[number];
        let free: Vec<Term> = (0..*arity as u32).map(Term::Var).collect();
        let mut args = free.clone();
        args.get_mut(position).into_iter().for_each(|own| *own = value.clone());
        let query =
            Query::new(None, None, &[Term::apply(name.clone(), args)], &free.into_iter().collect());
        let mut found = match self.prover.solve(&query, case, WIDEST + 1) {
            Err(Halt::Fault(_)) => Vec::new(),
            found => found?,
        };
        found.truncate(if found.len() > WIDEST { usize::from(*arity <= 1) } else { WIDEST });
        self.answers.extend(case.facts.is_none().then(|| (key, found.clone())));
        Ok(found)
    }
}

/// The predicates that a rule with this head may call: those that its task allows, or else all of the
/// theories', less tasks and any that would make it recursive.
fn usable(knowledge: &Knowledge, task: &str, trial: &Trial, head: &Term) -> Vec<Predicate> {
    let mut callers = HashMap::<Predicate, Vec<Predicate>>::default();
    for clause in trial.program.clauses().iter().filter(|clause| !clause.body.is_empty()) {
        rules::calls(clause)
            .for_each(|called| callers.entry(called).or_default().push(clause.predicate()));
    }
    let mut pending: Vec<Predicate> =
        Predicate::of(head).into_iter().chain([Predicate::new(task, 2)]).collect();
    let mut barred = HashSet::default();
    while let Some(predicate) = pending.pop() {
        pending.extend(callers.remove(&predicate).unwrap_or_default());
        barred.insert(predicate);
    }
    let all: IndexSet<Predicate, RandomState> =
        match knowledge.declared.get(task).and_then(|task| task.predicates.clone()) {
            Some(allowed) => allowed.into_iter().collect(),
            None => {
                let dynamic = knowledge
                    .theories
                    .iter()
                    .filter(|theory| theory.role.answers())
                    .flat_map(|theory| &theory.dynamic);
                let written: Vec<_> = knowledge.written().collect();
                let groups = written.chunk_by(|one, other| {
                    one.head.as_goal().map(|(name, _)| name)
                        == other.head.as_goal().map(|(name, _)| name)
                        && one.head.children().len() == other.head.children().len()
                });
                groups.map(|group| group[0].predicate()).chain(dynamic.cloned()).collect()
            }
        };
    let is_usable = |own: &Predicate| {
        !barred.contains(own)
            && !knowledge.is_declared(own)
            && own.arity < Chain::MOST_VARIABLES as usize
    };
    all.into_iter().filter(is_usable).collect()
}
