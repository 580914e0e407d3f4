//! Which of a column's symbols have each word or member.

use foldhash::HashMap;
use multiversion::multiversion;

use super::leaves::members;
use crate::term::Term;

/// How many symbols share one mask.
const GROUP: usize = u32::BITS as usize;

#[derive(Clone, Debug, Default)]
pub struct Postings {
    holders: HashMap<Term, Holders>,
    /// How many members each symbol has.
    pub sizes: Vec<u32>,
    /// How many rows have any symbol.
    pub rows: u32,
}

/// The symbols that have one member.
#[derive(Clone, Debug, Default)]
struct Holders {
    rows: u32,
    /// Each group of codes that has any, with a bit for each. So a common word costs little more
    /// than a rare one.
    groups: Vec<(u16, u32)>,
}

/// For each symbol, how many of some members it has, and what those weigh.
pub struct Shares {
    pub counts: Vec<u32>,
    pub weights: Vec<u32>,
}

impl Postings {
    /// Notes that so many more rows have a symbol, which is a known one or the next.
    pub fn add(&mut self, code: usize, symbol: &Term, words: bool, rows: u32) {
        let (members, new) = (members(symbol, words), code == self.sizes.len());
        self.sizes.extend(new.then_some(members.len() as u32));
        self.rows += rows;
        let (group, bit) = ((code / GROUP) as u16, 1 << (code % GROUP));
        for member in members {
            let holders = self.holders.entry(member).or_default();
            holders.rows += rows;
            match holders.groups.last_mut() {
                _ if !new => {}
                Some((last, mask)) if *last == group => *mask |= bit,
                _ => holders.groups.push((group, bit)),
            }
        }
    }

    /// How many rows have a member.
    pub fn rows_with(&self, member: &Term) -> u32 {
        self.holders.get(member).map_or(0, |holders| holders.rows)
    }

    /// How many of these members each symbol has.
    pub fn shared(&self, members: &[Term]) -> Vec<u32> {
        self.shares(members.iter().map(|member| (member, 0))).counts
    }

    /// The same for members that have weights.
    pub fn shares<'a>(&self, members: impl Iterator<Item = (&'a Term, u32)>) -> Shares {
        let padded = self.sizes.len().next_multiple_of(GROUP);
        let mut shares = Shares { counts: vec![0; padded], weights: vec![0; padded] };
        for (member, weight) in members {
            if let Some(holders) = self.holders.get(member) {
                credit(&holders.groups, weight, &mut shares);
            }
        }
        shares.counts.truncate(self.sizes.len());
        shares.weights.truncate(self.sizes.len());
        shares
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn credit(groups: &[(u16, u32)], weight: u32, shares: &mut Shares) {
    let counts = shares.counts.as_chunks_mut::<GROUP>().0;
    let weights = shares.weights.as_chunks_mut::<GROUP>().0;
    for &(group, mask) in groups {
        for (sums, amount) in [(&mut *counts, 1), (&mut *weights, weight)] {
            for (lane, sum) in sums[usize::from(group)].iter_mut().enumerate() {
                *sum += if mask & 1 << lane == 0 { 0 } else { amount };
            }
        }
    }
}
