//! A plan in the making: a tree of tasks, an order on their starts and ends, and the causal links.

use fixedbitset::FixedBitSet;

use super::operator::Kind;
use super::{Operator, Plan, Step};
use crate::term::{Bindings, Term};

/// The node whose effects are the initial state, and the one that the goals are parts of.
pub const START: usize = 0;
pub const ROOT: usize = 1;

/// A goal or an action. Its parts lie between its start and its end, where its own action is.
#[derive(Clone, Default)]
pub struct Node<'a> {
    pub task: Term,
    pub is_goal: bool,
    pub parent: Option<usize>,
    /// What it was expanded by. A goal that held already has none.
    pub operator: Option<&'a Operator>,
    pub action: Option<Term>,
    pub adds: Vec<Term>,
    pub deletes: Vec<Term>,
}

/// A fact that a node needs.
#[derive(Clone)]
pub struct Need {
    pub fact: Term,
    pub node: usize,
    /// It is needed from the node's start, and the node's own parts may undo it.
    pub throughout: bool,
}

#[derive(Clone)]
pub struct Link {
    pub supplier: usize,
    pub need: Need,
}

#[derive(Clone, Default)]
pub struct Network<'a> {
    pub nodes: Vec<Node<'a>>,
    /// For each start and end, all those that must come after it.
    later: Vec<FixedBitSet>,
    pub links: Vec<Link>,
    pub bindings: Bindings,
    /// The nodes to expand, the next one last.
    pub unexpanded: Vec<usize>,
    /// The `use_when` conditions of the operator that was chosen last, the next one last.
    pub filters: Vec<Need>,
    /// The other conditions that have no link yet. A precondition's step is given as its node.
    pub open: Vec<(Kind, Need)>,
    /// The needs of the form `X \= Y`.
    pub apart: Vec<Need>,
}

pub fn start(node: usize) -> usize {
    2 * node
}

pub fn end(node: usize) -> usize {
    2 * node + 1
}

impl Need {
    /// Where it must hold by.
    pub fn point(&self) -> usize {
        if self.throughout { start(self.node) } else { end(self.node) }
    }
}

impl<'a> Network<'a> {
    pub fn add(&mut self, node: Node<'a>) -> usize {
        let (new, parent) = (self.nodes.len(), node.parent);
        self.nodes.push(node);
        self.later.extend([FixedBitSet::new(), FixedBitSet::new()]);
        self.order(start(new), end(new));
        if let Some(parent) = parent {
            self.order(start(parent), start(new));
            self.order(end(new), end(parent));
        }
        new
    }

    pub fn is_before(&self, first: usize, next: usize) -> bool {
        self.later[first].contains(next)
    }

    /// Puts one point before another, unless it is after it.
    pub fn order(&mut self, first: usize, next: usize) -> bool {
        if first == next || self.is_before(next, first) {
            return false;
        }
        let mut following = self.later[next].clone();
        following.grow_and_insert(next);
        for (point, later) in self.later.iter_mut().enumerate() {
            if point == first || later.contains(first) {
                later.union_with(&following);
            }
        }
        true
    }

    /// Adds a causal link, unless the supplier comes too late.
    pub fn link(&mut self, supplier: usize, need: Need) -> bool {
        let is_in_time = self.order(end(supplier), need.point());
        self.links.push(Link { supplier, need });
        is_in_time
    }

    /// A node, and then those that it is a part of.
    pub fn lineage(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |node| self.nodes[*node].parent)
    }

    pub fn is_within(&self, node: usize, whole: usize) -> bool {
        self.lineage(node).any(|own| own == whole)
    }

    /// A link, and a node that could undo it between its ends.
    pub fn threat(&self) -> Option<(&Link, usize)> {
        let resolved = |term: &Term| self.bindings.resolved(term);
        let mut undone = Vec::new();
        for (place, node) in self.nodes.iter().enumerate() {
            let is_kept = |fact: &Term| node.adds.iter().any(|added| resolved(added) == *fact);
            let facts = node.deletes.iter().map(resolved).filter(|fact| !is_kept(fact));
            undone.extend(facts.map(|fact| (place, fact)));
        }
        self.links.iter().filter(|_| !undone.is_empty()).find_map(|link| {
            let (Link { supplier, need }, needed) = (link, resolved(&link.need.fact));
            let (node, _) = undone.iter().find(|(node, fact)| {
                *fact == needed
                    && *node != need.node
                    && !(need.throughout && self.is_within(*node, need.node))
                    && !self.is_before(end(*node), end(*supplier))
                    && !self.is_before(end(need.node), end(*node))
            })?;
            Some((link, *node))
        })
    }

    /// The operators of a node and of those that it is a part of.
    pub fn operators(&self, node: usize) -> impl Iterator<Item = &'a Operator> {
        self.lineage(node).filter_map(|own| self.nodes[own].operator)
    }

    /// The actions alone. Those with fewer before them come first, and then the older.
    pub fn plan(&self) -> Plan {
        let all: Vec<usize> =
            (0..self.nodes.len()).filter(|node| self.nodes[*node].action.is_some()).collect();
        let earlier = |among: &[usize], node: usize| -> Vec<usize> {
            (0..among.len()).filter(|own| self.is_before(end(among[*own]), end(node))).collect()
        };
        let mut sorted = all.clone();
        sorted.sort_by_cached_key(|node| earlier(&all, *node).len());
        let step = |node: &usize| {
            Some(Step {
                action: self.bindings.resolved(self.nodes[*node].action.as_ref()?),
                operators: self.operators(*node).map(|own| own.name.clone()).collect(),
                earlier: earlier(&sorted, *node),
            })
        };
        Plan { steps: sorted.iter().filter_map(step).collect() }
    }
}
