//! Abduction: the most probable assumptions from which some observations follow.
//!
//! It chains backwards from one observation after another, and keeps the best few explanations of
//! those so far. A goal costs nothing if it is observed or has been reached already, so a cause that
//! serves several observations is paid for once. Assumptions count as independent. It is
//! for the caller to check that what was deduced still holds under them.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::term::{Bindings, Term, Text};

/// An explanation may have so many goals for each observation, each of so many bytes.
const MOST_GOALS: usize = 200;
const LARGEST: usize = 1 << 12;

/// A way to account for a goal.
pub struct Way {
    pub head: Term,
    pub by: By,
}

pub enum By {
    Fact,
    Rule(Vec<Term>),
    /// It has this probability.
    Assumption(f64),
}

/// What the search is given.
pub struct Abduction<'a, E> {
    /// By name and arity. A goal of any other predicate can only be deduced.
    pub ways: &'a HashMap<(Text, usize), Vec<Way>>,
    /// Gives the instances of such a goal that hold.
    pub deduce: &'a mut dyn FnMut(&Term) -> Result<Vec<Term>, E>,
    /// Is told of each unit of work, and may end the search.
    pub pay: &'a mut dyn FnMut() -> Result<(), E>,
    /// How many rules may lie between an observation and an assumption.
    pub depth: usize,
    /// How many explanations are kept after each observation.
    pub width: usize,
    /// The probability of an observation that is left unexplained, if one may be.
    pub chance: Option<f64>,
}

#[derive(Clone, Default)]
pub struct Explanation {
    /// The negative logarithm of its probability.
    pub cost: f64,
    /// The observations come first.
    pub goals: Vec<Goal>,
    pub bindings: Bindings,
}

#[derive(Clone)]
pub struct Goal {
    pub term: Term,
    pub ground: Ground,
    depth: usize,
}

#[derive(Clone)]
pub enum Ground {
    /// It has none, or none yet.
    Open,
    Known,
    Assumed(f64),
    /// A rule gives it from the goals at these places.
    Rule(Range<usize>),
    /// It is the goal at this place.
    Same(usize),
}

struct Search<'a, 'b, E> {
    given: &'b mut Abduction<'a, E>,
    observed: usize,
    /// The explanation that is being extended, and its goals that wait, the next one last.
    now: Explanation,
    waiting: Vec<usize>,
    most_goals: usize,
    /// The cheapest so far by cost and then by age, and what tells all that were found apart.
    best: BTreeMap<(u64, usize), Explanation>,
    met: HashSet<Term>,
    deduced: &'b mut HashMap<Term, Vec<Term>>,
}

impl<'a, E> Abduction<'a, E> {
    /// The explanations, the most probable first. The observations may share variables.
    pub fn explain(mut self, observations: &Term) -> Result<Vec<Explanation>, E> {
        let (mut first, mut deduced) = (Explanation::default(), HashMap::default());
        let goal = |term: &Term| Goal { term: term.clone(), ground: Ground::Open, depth: 0 };
        first.goals = first.bindings.import(observations).items().iter().map(goal).collect();
        let (observed, mut kept) = (first.goals.len(), vec![first]);
        for observation in 0..observed {
            let mut search = Search {
                given: &mut self,
                observed,
                now: Explanation::default(),
                waiting: vec![observation],
                most_goals: 0,
                best: BTreeMap::new(),
                met: HashSet::default(),
                deduced: &mut deduced,
            };
            for explanation in kept {
                search.most_goals = explanation.goals.len() + MOST_GOALS;
                search.now = explanation;
                search.go_on()?;
            }
            kept = search.best.into_values().collect();
        }
        Ok(kept)
    }
}

impl<'a, E> Search<'a, '_, E> {
    /// Finds every way to finish, and leaves all as it was.
    fn go_on(&mut self) -> Result<(), E> {
        (self.given.pay)()?;
        let worst = self.best.last_key_value().filter(|_| self.best.len() >= self.given.width);
        if worst.is_some_and(|((cost, _), _)| rounded(self.now.cost) >= *cost) {
            return Ok(());
        }
        let Some(place) = self.waiting.pop() else {
            self.keep();
            return Ok(());
        };
        self.account_for(place)?;
        self.waiting.push(place);
        Ok(())
    }

    fn keep(&mut self) {
        let mut assumed: Vec<Term> = self.now.assumptions().map(|(term, _)| term).collect();
        assumed.sort_by_cached_key(|term| term.compacted().fingerprint(|_| None));
        let observed = self.now.goals[..self.observed].iter().map(|goal| match goal.ground {
            Ground::Open => Term::Null,
            _ => self.now.bindings.resolved(&goal.term),
        });
        if self.met.insert(observed.chain(assumed).collect::<Term>().compacted()) {
            self.best.insert((rounded(self.now.cost), self.met.len()), self.now.clone());
            if self.best.len() > self.given.width {
                self.best.pop_last();
            }
        }
    }

    fn account_for(&mut self, place: usize) -> Result<(), E> {
        let goal = self.now.bindings.resolved(&self.now.goals[place].term);
        let Some((name, args)) = goal.as_goal().filter(|_| goal.size() <= LARGEST) else {
            return Ok(());
        };
        match self.given.ways.get(&(name.into(), args.len())) {
            None => self.deduce(place, &goal)?,
            Some(ways) => {
                if !self.reuse(place, &goal)? {
                    ways.iter().try_for_each(|way| self.take(place, &goal, way))?;
                }
            }
        }
        match self.given.chance.filter(|_| place < self.observed) {
            Some(chance) => self.settle(place, Ground::Open, chance),
            None => Ok(()),
        }
    }

    /// Nothing is known of a thing that is only assumed, so a negation about one holds for now.
    fn deduce(&mut self, place: usize, goal: &Term) -> Result<(), E> {
        let is_about_assumed = || {
            let mut unnamed = HashSet::default();
            self.now
                .assumptions()
                .for_each(|(own, _)| own.each_var(&mut |var| unnamed.extend([var])));
            let mut is_about = false;
            goal.each_var(&mut |var| is_about |= unnamed.contains(&var));
            is_about
        };
        if matches!(goal.as_goal(), Some(("\\+", [_]))) && is_about_assumed() {
            return self.settle(place, Ground::Known, 1.0);
        }
        let key = goal.compacted();
        if !self.deduced.contains_key(&key) {
            let instances = (self.given.deduce)(&key)?;
            self.deduced.insert(key.clone(), instances);
        }
        for instance in self.deduced[&key].clone() {
            let mark = self.now.bindings.mark();
            let instance = self.now.bindings.import(&instance);
            if self.now.bindings.unify(goal, &instance) {
                self.settle(place, Ground::Known, 1.0)?;
            }
            self.now.bindings.undo(mark);
        }
        Ok(())
    }

    /// Takes a goal to be each other one that it can be. It says whether that leaves nothing better to try.
    fn reuse(&mut self, place: usize, goal: &Term) -> Result<bool, E> {
        for other in 0..self.now.goals.len() {
            let (Goal { term, ground, .. }, mark) =
                (&self.now.goals[other], self.now.bindings.mark());
            let is_observed = other < self.observed;
            if !(is_observed || matches!(ground, Ground::Assumed(_) | Ground::Rule(..))) {
                continue;
            }
            let is_same = !is_observed && self.now.bindings.resolved(term) == *goal;
            if self.now.bindings.unify(term, goal) && !self.now.rests_on(other, place) {
                self.settle(place, Ground::Same(other), 1.0)?;
                if is_same {
                    return Ok(true);
                }
            }
            self.now.bindings.undo(mark);
        }
        Ok(false)
    }

    fn take(&mut self, place: usize, goal: &Term, way: &Way) -> Result<(), E> {
        let (mark, first) = (self.now.bindings.mark(), self.now.goals.len());
        let body = if let By::Rule(body) = &way.by { &body[..] } else { &[] };
        let depth = self.now.goals[place].depth + usize::from(!body.is_empty());
        if depth > self.given.depth || first + body.len() > self.most_goals {
            return Ok(());
        }
        let variables = body.iter().chain([&way.head]).map(Term::variables).max();
        let base = self.now.bindings.fresh(variables.unwrap_or(0));
        if self.now.bindings.unify(goal, &way.head.shifted(base)) {
            let part = |term: &Term| Goal { term: term.shifted(base), ground: Ground::Open, depth };
            self.now.goals.extend(body.iter().map(part));
            let parts = first..self.now.goals.len();
            self.waiting.extend(parts.clone().rev());
            match way.by {
                By::Fact => self.settle(place, Ground::Known, 1.0)?,
                By::Rule(_) => self.settle(place, Ground::Rule(parts), 1.0)?,
                By::Assumption(chance) => self.settle(place, Ground::Assumed(chance), chance)?,
            }
            self.waiting.truncate(self.waiting.len() - body.len());
            self.now.goals.truncate(first);
        }
        self.now.bindings.undo(mark);
        Ok(())
    }

    /// Goes on with a goal settled in one way.
    fn settle(&mut self, place: usize, ground: Ground, probability: f64) -> Result<(), E> {
        let before = self.now.cost;
        (self.now.goals[place].ground, self.now.cost) = (ground, before - libm::log(probability));
        self.go_on()?;
        (self.now.goals[place].ground, self.now.cost) = (Ground::Open, before);
        Ok(())
    }
}

/// Sums of the same costs in any order are equal in this form.
fn rounded(cost: f64) -> u64 {
    (cost * 1e9).round() as u64
}

impl Explanation {
    /// Each with its probability.
    pub fn assumptions(&self) -> impl Iterator<Item = (Term, f64)> {
        self.goals.iter().filter_map(|goal| match goal.ground {
            Ground::Assumed(chance) => Some((self.bindings.resolved(&goal.term), chance)),
            _ => None,
        })
    }

    fn rests_on(&self, goal: usize, other: usize) -> bool {
        goal == other
            || match &self.goals[goal].ground {
                Ground::Same(own) => self.rests_on(*own, other),
                Ground::Rule(parts) => parts.clone().any(|part| self.rests_on(part, other)),
                _ => false,
            }
    }
}
