//! Decision trees over the bytes of a row, as forests and boosting both make them.

use serde::{Deserialize, Serialize};

const LEAF: u16 = u16::MAX;

/// Whether a row's byte in a column is in a range.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Test {
    pub column: u16,
    pub low: u8,
    pub high: u8,
}

/// A test, and the first of its two children. A leaf has `low` shares instead, from `next` on.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Node {
    test: Test,
    next: u32,
}

/// A leaf adds each of its shares to the score of a slot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tree {
    nodes: Vec<Node>,
    shares: Vec<(u32, f32)>,
}

impl Test {
    #[inline]
    pub fn passes(self, bytes: &[u8]) -> bool {
        bytes[usize::from(self.column)].wrapping_sub(self.low) <= self.high - self.low
    }
}

const EMPTY: Node = Node { test: Test { column: LEAF, low: 0, high: 0 }, next: 0 };

impl Tree {
    /// A tree whose root, node 0, is a leaf with no shares.
    pub fn new() -> Tree {
        Tree { nodes: vec![EMPTY], shares: Vec::new() }
    }

    /// Gives a node a test. Returns the child for rows that pass, after which comes that for the rest.
    pub fn split(&mut self, node: usize, test: Test) -> usize {
        let next = self.nodes.len();
        self.nodes[node] = Node { test, next: next as u32 };
        self.nodes.extend([EMPTY; 2]);
        next
    }

    /// Gives a leaf its shares, of which the first 255 are kept.
    pub fn fill(&mut self, node: usize, shares: impl IntoIterator<Item = (u32, f32)>) {
        let (start, leaf) = (self.shares.len(), &mut self.nodes[node]);
        self.shares.extend(shares.into_iter().take(u8::MAX.into()));
        (leaf.next, leaf.test.low) = (start as u32, (self.shares.len() - start) as u8);
    }

    /// Whether every row of so many bytes comes to a leaf, whose shares are of these slots.
    pub fn is_sound(&self, bytes: usize, slots: usize) -> bool {
        let is_sound = |(place, Node { test, next }): (usize, &Node)| match test.column {
            LEAF => *next as usize + usize::from(test.low) <= self.shares.len(),
            column => {
                usize::from(column) < bytes
                    && test.low <= test.high
                    && (place + 1..self.nodes.len() - 1).contains(&(*next as usize))
            }
        };
        !self.nodes.is_empty()
            && self.nodes.iter().enumerate().all(is_sound)
            && self.shares.iter().all(|(slot, _)| (*slot as usize) < slots)
    }

    #[inline]
    pub fn shares(&self, bytes: &[u8]) -> &[(u32, f32)] {
        let mut node = self.nodes[0];
        while node.test.column != LEAF {
            node = self.nodes[node.next as usize + usize::from(!node.test.passes(bytes))];
        }
        &self.shares[node.next as usize..][..node.test.low.into()]
    }
}

/// Adds what some trees make of a row to its scores, and returns how many trees there were.
pub fn add_up<'a>(
    trees: impl IntoIterator<Item = &'a Tree>,
    bytes: &[u8],
    scores: &mut [f32],
) -> usize {
    let add = |tree: &Tree| {
        tree.shares(bytes).iter().for_each(|(slot, share)| scores[*slot as usize] += share)
    };
    trees.into_iter().map(add).count()
}

/// Puts the rows that pass first, and returns how many they are.
pub fn partition<T: Copy>(rows: &mut [T], passes: impl Fn(&T) -> bool) -> usize {
    let mut passed = 0;
    for place in 0..rows.len() {
        let row = rows[place];
        rows[place] = std::mem::replace(&mut rows[passed], row);
        passed += usize::from(passes(&row));
    }
    passed
}
