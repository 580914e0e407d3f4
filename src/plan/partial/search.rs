//! Depth-first search over plans in the making. Each move mends one flaw: a threat, or else an operator's
//! `use_when`, or else a task that is not expanded, or else a condition that has no link.

use std::rc::Rc;

use super::network::{Need, Network, Node, ROOT, START, end, start};
use super::operator::{Condition, Kind};
use super::{Domain, Operator, Plan, Unmet};
use crate::term::{Term, Text};

/// A search may look at networks with so many nodes between them. One that goes past that starts again with the
/// goals in another order, so many times and on a smaller allowance, since a bad first choice can take long to undo.
const MOST_WORK: usize = 600_000;
const RESTARTS: (u64, usize) = (40, 30_000);
/// How many nodes a network may have, how deep they may lie, and how many bytes a task may take.
const MOST_NODES: usize = 1000;
const DEEPEST: usize = 64;
const LARGEST: usize = 1 << 16;

/// A change to a network, which says whether it could be made.
type Move<'a> = Box<dyn FnOnce(&mut Network<'a>) -> bool + 'a>;

/// The moves that may mend a flaw, the more preferred first, and what is wrong if none does.
struct Flaw<'a>(Vec<Move<'a>>, Unmet);

pub fn run(domain: Domain, goals: &[Term]) -> Result<Plan, Unmet> {
    if goals.len() > MOST_NODES {
        return Err(Unmet::Spent);
    }
    let mut first = Network::default();
    first.add(Node::default());
    first.add(Node::default());
    first.order(end(START), start(ROOT));
    for task in first.bindings.import(&goals.iter().cloned().collect()).items().to_vec() {
        let need = Need { fact: task.clone(), node: ROOT, throughout: false };
        let node = first.add(Node { task, is_goal: true, parent: Some(ROOT), ..Node::default() });
        first.link(node, need);
        first.unexpanded.insert(0, node);
    }
    let mut found = domain.search(first.clone(), MOST_WORK);
    for seed in (0..RESTARTS.0).take_while(|_| goals.len() > 1) {
        if found.as_ref().err() != Some(&Unmet::Spent) {
            break;
        }
        fastrand::Rng::with_seed(seed).shuffle(&mut first.unexpanded);
        found = domain.search(first.clone(), RESTARTS.1).map_err(|_| Unmet::Spent);
    }
    found
}

impl<'a> Domain<'a> {
    /// The dead end that took the most moves to reach is the one to report, unless a limit cut the search short.
    fn search(self, first: Network<'a>, mut allowance: usize) -> Result<Plan, Unmet> {
        let begin: Move = Box::new(|_| true);
        let (mut pending, mut furthest) = (vec![(0, Rc::new(first), begin)], (0, Unmet::Spent));
        while let Some((moves, before, change)) = pending.pop() {
            allowance = allowance.checked_sub(before.nodes.len()).ok_or(Unmet::Spent)?;
            let mut network = Rc::unwrap_or_clone(before);
            if !change(&mut network) {
                continue;
            }
            let Some(Flaw(changes, why)) = self.flaw(&mut network) else {
                return Ok(network.plan());
            };
            match why {
                Unmet::Spent => furthest = (usize::MAX, why),
                _ if moves >= furthest.0 => furthest = (moves + 1, why),
                _ => {}
            }
            allowance = allowance.saturating_sub(changes.len() / 4);
            let network = Rc::new(network);
            pending.extend(changes.into_iter().rev().map(|own| (moves + 1, network.clone(), own)));
        }
        Err(furthest.1)
    }

    /// Takes up the next flaw, if there is one.
    fn flaw(self, network: &mut Network<'a>) -> Option<Flaw<'a>> {
        let resolved = |term: &Term| network.bindings.resolved(term);
        let is_broken = |need: &&Need| matches!(resolved(&need.fact).children(), [a, b] if a == b);
        if let Some(need) = network.apart.iter().find(is_broken) {
            return Some(Flaw(Vec::new(), network.lacking(need)));
        }
        if let Some(need) = network.filters.pop() {
            let is_earlier = |supplier: usize| network.is_before(end(supplier), need.point());
            return Some(Flaw(self.supply(network, &need, is_earlier), network.lacking(&need)));
        }
        let mut actions = network.nodes.iter().flat_map(|node| &node.action).map(resolved);
        if let Some(action) = actions.find(|action| self.barred.contains(action)) {
            return Some(Flaw(Vec::new(), Unmet::Barred(action)));
        }
        if let Some((link, node)) = network.threat() {
            let orders = [[end(link.need.node), end(node)], [end(node), end(link.supplier)]];
            let ordering =
                |[first, next]: [usize; 2]| -> Move { Box::new(move |own| own.order(first, next)) };
            let undone = Unmet::Undone(resolved(&link.need.fact), network.name(node));
            return Some(Flaw(orders.map(ordering).into(), undone));
        }
        if let Some(node) = network.unexpanded.pop() {
            return Some(self.expand(network, node));
        }
        if let Some(first) = (0..network.open.len()).min_by_key(|place| network.open[*place].0) {
            let (kind, need) = network.open.remove(first);
            let is_eligible = |node: usize| match kind {
                Kind::Precond(step) => network.is_within(node, step),
                Kind::Query | Kind::Unsuperv => true,
            };
            let why = match network.nodes[need.node].operator {
                Some(_) => network.lacking(&need),
                None => Unmet::Unachievable(resolved(&need.fact)),
            };
            return Some(Flaw(self.supply(network, &need, is_eligible), why));
        }
        network.nodes.iter().enumerate().find_map(|(place, node)| {
            let mut terms = node.action.iter().chain(&node.deletes).map(resolved);
            let open = terms.find(|term| !term.is_ground())?;
            Some(Flaw(Vec::new(), Unmet::Unbound(network.name(place), open)))
        })
    }

    /// Each way to link a need to the initial state or to an effect. Those that order nothing come first.
    fn supply(
        self,
        network: &Network<'a>,
        need: &Need,
        is_eligible: impl Fn(usize) -> bool,
    ) -> Vec<Move<'a>> {
        if let Some((test @ ("=" | "\\="), [_, _])) = need.fact.as_goal() {
            let (is_equal, need) = (test == "=", need.clone());
            return vec![Box::new(move |own| match need.fact.children() {
                [one, other] if is_equal => own.bindings.unify(one, other),
                _ => {
                    own.apart.push(need);
                    true
                }
            })];
        }
        let nodes = network.nodes.iter().enumerate();
        let effects = nodes.flat_map(|(place, node)| node.adds.iter().map(move |own| (place, own)));
        let mut bindings = network.bindings.clone();
        let mark = bindings.mark();
        let mut found: Vec<(usize, &Term)> = (self.state.iter().map(|fact| (START, fact)))
            .chain(effects)
            .filter(|(node, fact)| {
                bindings.undo(mark);
                bindings.unify(fact, &need.fact) && is_eligible(*node)
            })
            .collect();
        found.sort_by_key(|(node, _)| !network.is_before(end(*node), need.point()));
        let linking = |(node, fact): (usize, &Term)| -> Move {
            let (fact, need) = (fact.clone(), need.clone());
            Box::new(move |own| own.bindings.unify(&fact, &need.fact) && own.link(node, need))
        };
        found.into_iter().map(linking).collect()
    }

    /// A goal that can hold by then needs no steps. Otherwise each operator for the task is tried. A goal
    /// that has none may still come about as the effect of a step that is yet to be planned.
    fn expand(self, network: &Network<'a>, node: usize) -> Flaw<'a> {
        let Node { task, is_goal, .. } = &network.nodes[node];
        let (task, depth) = (network.bindings.resolved(task), network.lineage(node).count());
        if network.nodes.len() > MOST_NODES || depth > DEEPEST || task.size() > LARGEST {
            return Flaw(Vec::new(), Unmet::Spent);
        }
        let need = Need { fact: task.clone(), node, throughout: false };
        let mut moves = if *is_goal { self.supply(network, &need, |_| true) } else { Vec::new() };
        let is_same = |own: usize| network.bindings.resolved(&network.nodes[own].task) == task;
        let is_circular = network.lineage(node).skip(1).any(is_same);
        let fit = |own: &&Operator| own.todo.matches(&task);
        for operator in self.operators.iter().filter(fit).filter(|_| !is_circular) {
            moves.push(Box::new(move |own| own.apply(operator, node)));
        }
        let mut effects = self.operators.iter().flat_map(|own| &own.adds);
        if *is_goal
            && !self.operators.iter().any(|own| fit(&own))
            && effects.any(|own| own.matches(&task))
        {
            moves.push(Box::new(|own| {
                own.open.push((Kind::Unsuperv, need));
                true
            }));
        }
        Flaw(moves, Unmet::Unachievable(task))
    }
}

impl<'a> Network<'a> {
    fn name(&self, node: usize) -> Text {
        self.operators(node).next().map(|operator| operator.name.clone()).unwrap_or_default()
    }

    fn lacking(&self, need: &Need) -> Unmet {
        Unmet::Condition(self.name(need.node), self.bindings.resolved(&need.fact))
    }

    /// Gives a node an operator's steps, conditions and effects.
    fn apply(&mut self, operator: &'a Operator, node: usize) -> bool {
        let (base, first) = (self.bindings.fresh(operator.variables), self.nodes.len());
        let own = |term: &Term| term.shifted(base);
        if !self.bindings.unify(&own(&operator.todo), &self.nodes[node].task) {
            return false;
        }
        let filter = |fact| Need { fact: own(fact), node, throughout: true };
        self.filters.extend(operator.filters.iter().rev().map(filter));
        for (task, is_goal) in &operator.steps {
            let (task, is_goal) = (own(task), *is_goal);
            self.add(Node { task, is_goal, parent: Some(node), ..Node::default() });
        }
        self.unexpanded.extend((first..self.nodes.len()).rev());

        let expanded = &mut self.nodes[node];
        (expanded.operator, expanded.action) = (Some(operator), operator.action.as_ref().map(own));
        expanded.adds = operator.adds.iter().map(own).collect();
        expanded.deletes = operator.deletes.iter().map(own).collect();
        if expanded.is_goal && !operator.adds.contains(&operator.todo) {
            let fact = expanded.task.clone();
            expanded.adds.push(fact.clone());
            // An operator that only has actions carried out relies on one of those to achieve its goal.
            if operator.action.is_none() && operator.steps.iter().any(|(_, is_goal)| !is_goal) {
                self.open.push((Kind::Precond(node), Need { fact, node, throughout: false }));
            }
        }

        let mut orders = operator.order.iter();
        let mut is_sound =
            orders.all(|[one, next]| self.order(end(first + one), start(first + next)));
        for Condition { kind, fact, at } in &operator.conditions {
            let need = Need {
                fact: own(fact),
                node: at.map_or(node, |step| first + step),
                throughout: at.is_some(),
            };
            match *kind {
                Kind::Precond(step) if operator.steps[step] == (fact.clone(), true) => {
                    is_sound &= self.link(first + step, need)
                }
                Kind::Precond(step) => self.open.push((Kind::Precond(first + step), need)),
                _ if matches!(fact.as_goal(), Some(("\\=", [_, _]))) => self.apart.push(need),
                kind => self.open.push((kind, need)),
            }
        }
        is_sound
    }
}
