//! Depth-first search over plans in the making. Each move mends one flaw: a threat, or else a task that
//! is not expanded, or else a condition that has no link.

use super::network::{Need, Network, Node, ROOT, START, end, start};
use super::operator::{Condition, Kind};
use super::{Domain, Operator, Plan, Unmet};
use crate::term::{Term, Text};

/// A search gives up once the networks that it has looked at have so many nodes between them.
const MOST_WORK: usize = 2_000_000;
/// How many nodes a network may have, how deep they may lie, and how many bytes a task may take.
const MOST_NODES: usize = 1000;
const DEEPEST: usize = 64;
const LARGEST: usize = 1 << 16;

/// The networks that mend a flaw, the more preferred first, or else why there are none.
type Mended<'a> = Result<Vec<Network<'a>>, Unmet>;

pub fn run(domain: Domain, goals: &[Term]) -> Result<Plan, Unmet> {
    let mut first = Network::default();
    first.add(Node::default());
    first.add(Node::default());
    first.order(end(START), start(ROOT));
    for goal in goals {
        let task = first.bindings.import(goal);
        let need = Need { fact: task.clone(), node: ROOT, throughout: false };
        let node = first.add(Node { task, is_goal: true, parent: Some(ROOT), ..Node::default() });
        first.link(node, need);
        first.unexpanded.insert(0, node);
    }
    // The dead end that took the most moves to reach is the one to report.
    let (mut pending, mut furthest, mut work) = (vec![(0, first)], (0, Unmet::Spent), 0);
    while let Some((moves, network)) = pending.pop() {
        work += network.nodes.len();
        if work > MOST_WORK {
            return Err(Unmet::Spent);
        }
        match domain.mend(&network) {
            None => return Ok(network.plan()),
            Some(Ok(mended)) => {
                pending.extend(mended.into_iter().rev().map(|own| (moves + 1, own)))
            }
            Some(Err(why)) if moves >= furthest.0 => furthest = (moves + 1, why),
            Some(Err(_)) => {}
        }
    }
    Err(furthest.1)
}

impl<'a> Domain<'a> {
    /// It gives nothing if the network has no flaw.
    fn mend(self, network: &Network<'a>) -> Option<Mended<'a>> {
        let resolved = |term: &Term| network.bindings.resolved(term);
        let is_broken = |need: &&Need| matches!(resolved(&need.fact).children(), [a, b] if a == b);
        if let Some(need) = network.apart.iter().find(is_broken) {
            return Some(Err(network.lacking(need)));
        }
        let mut actions = network.nodes.iter().flat_map(|node| &node.action).map(resolved);
        if let Some(action) = actions.find(|action| self.barred.contains(action)) {
            return Some(Err(Unmet::Barred(action)));
        }
        if let Some((link, node)) = network.threat() {
            let orders = [[end(link.need.node), end(node)], [end(node), end(link.supplier)]];
            let ordered = |[first, next]: [usize; 2]| network.with(|own| own.order(first, next));
            let undone = || Unmet::Undone(resolved(&link.need.fact), network.name(node));
            return Some(any(orders.into_iter().filter_map(ordered).collect(), undone));
        }
        let mut next = network.clone();
        if let Some(node) = next.unexpanded.pop() {
            return Some(self.expand(&next, node));
        }
        if let Some(first) = (0..next.open.len()).min_by_key(|place| next.open[*place].0) {
            let (kind, need) = next.open.remove(first);
            let is_eligible = |node: usize| match kind {
                Kind::Precond(step) => next.is_within(node, step),
                Kind::Query | Kind::Unsuperv => true,
            };
            return Some(any(self.supply(&next, &need, is_eligible), || next.lacking(&need)));
        }
        network.nodes.iter().enumerate().find_map(|(place, node)| {
            let mut terms = node.action.iter().chain(&node.deletes).map(resolved);
            Some(Err(Unmet::Unbound(network.name(place), terms.find(|term| !term.is_ground())?)))
        })
    }

    /// Each way to link a need to the initial state or to an effect. Those that order nothing come first.
    fn supply(
        self,
        network: &Network<'a>,
        need: &Need,
        is_eligible: impl Fn(usize) -> bool,
    ) -> Vec<Network<'a>> {
        match need.fact.as_goal() {
            Some(("=", [one, other])) => {
                return network.with(|own| own.bindings.unify(one, other)).into_iter().collect();
            }
            Some(("\\=", [_, _])) => {
                let mut kept = network.clone();
                kept.apart.push(need.clone());
                return vec![kept];
            }
            _ => {}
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
        let linked = |(node, fact): (usize, &Term)| {
            network.with(|own| own.bindings.unify(fact, &need.fact) && own.link(node, need.clone()))
        };
        found.into_iter().filter_map(linked).collect()
    }

    /// A goal that can hold by then needs no steps. Otherwise each operator for the task is tried.
    fn expand(self, network: &Network<'a>, node: usize) -> Mended<'a> {
        let Node { task, is_goal, .. } = &network.nodes[node];
        let (task, depth) = (network.bindings.resolved(task), network.lineage(node).count());
        if network.nodes.len() > MOST_NODES || depth > DEEPEST || task.size() > LARGEST {
            return Err(Unmet::Spent);
        }
        let need = Need { fact: task.clone(), node, throughout: false };
        let mut ways = if *is_goal { self.supply(network, &need, |_| true) } else { Vec::new() };
        let mut unmet = Unmet::Unachievable(task.clone());
        let is_same = |own: usize| network.bindings.resolved(&network.nodes[own].task) == task;
        let is_circular = network.lineage(node).skip(1).any(is_same);
        for operator in self.operators.iter().filter(|_| !is_circular) {
            let mut bindings = network.bindings.clone();
            let base = bindings.fresh(operator.variables);
            if bindings.unify(&operator.todo.shifted(base), &task) {
                let mut chosen = network.clone();
                (chosen.bindings, chosen.nodes[node].operator) = (bindings, Some(operator));
                match self.filter(chosen, node, &operator.filters, base) {
                    Ok(passed) => ways.extend(
                        passed
                            .iter()
                            .filter_map(|own| own.with(|own| own.apply(operator, node, base))),
                    ),
                    Err(why) => unmet = why,
                }
            }
        }
        any(ways, || unmet)
    }

    /// Each way in which an operator's `use_when` conditions hold before a node starts.
    fn filter(self, network: Network<'a>, node: usize, facts: &[Term], base: u32) -> Mended<'a> {
        facts.iter().try_fold(vec![network], |ways, fact| {
            let need = Need { fact: fact.shifted(base), node, throughout: true };
            let supplied = |own: &Network<'a>| {
                self.supply(own, &need, |supplier| own.is_before(end(supplier), start(node)))
            };
            let passed: Vec<_> = ways.iter().flat_map(supplied).take(MOST_NODES + 1).collect();
            if passed.len() > MOST_NODES {
                return Err(Unmet::Spent);
            }
            any(passed, || ways[0].lacking(&need))
        })
    }
}

fn any(ways: Vec<Network>, otherwise: impl FnOnce() -> Unmet) -> Mended {
    if ways.is_empty() { Err(otherwise()) } else { Ok(ways) }
}

impl Network<'_> {
    /// A copy with a change, if that can be made.
    fn with(&self, change: impl FnOnce(&mut Self) -> bool) -> Option<Self> {
        let mut copy = self.clone();
        change(&mut copy).then_some(copy)
    }

    fn name(&self, node: usize) -> Text {
        self.operators(node).next().map(|operator| operator.name.clone()).unwrap_or_default()
    }

    fn lacking(&self, need: &Need) -> Unmet {
        Unmet::Condition(self.name(need.node), self.bindings.resolved(&need.fact))
    }

    /// Gives a node an operator's steps, conditions and effects. Its variables start at `base`.
    fn apply(&mut self, operator: &Operator, node: usize, base: u32) -> bool {
        let own = |term: &Term| term.shifted(base);
        let first = self.nodes.len();
        for (task, is_goal) in &operator.steps {
            let (task, is_goal) = (own(task), *is_goal);
            self.add(Node { task, is_goal, parent: Some(node), ..Node::default() });
        }
        self.unexpanded.extend((first..self.nodes.len()).rev());

        let expanded = &mut self.nodes[node];
        expanded.action = operator.action.as_ref().map(own);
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
