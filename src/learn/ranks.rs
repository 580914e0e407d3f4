//! Preferences over a set, and the ways that Noos combines them (Arcos 1997).

use std::cmp::Ordering;

/// A rank for each member. A lower one is preferred, and equal ones leave a pair open.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranks(pub Vec<u32>);

impl Ranks {
    /// Ranks `count` members by a comparison of their places.
    pub fn by(count: usize, compare: impl Fn(usize, usize) -> Ordering) -> Ranks {
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by(|a, b| compare(*a, *b));
        let mut ranks = vec![0; count];
        for &[before, member] in order.array_windows() {
            ranks[member] = ranks[before] + u32::from(compare(before, member).is_ne());
        }
        Ranks(ranks)
    }

    /// The members' places, best first. Those that tie stay as they were.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.0.len()).collect();
        order.sort_by_key(|member| self.0[*member]);
        order
    }

    pub fn inverse(self) -> Ranks {
        Ranks(self.0.into_iter().map(|rank| u32::MAX - rank).collect())
    }

    /// Each preference decides only the pairs that those before it leave open.
    pub fn hierarchical(count: usize, all: &[Ranks]) -> Ranks {
        if let [only] = all {
            return only.clone();
        }
        let of = |member: usize| all.iter().map(move |ranks| ranks.0[member]);
        Ranks::by(count, |a, b| of(a).cmp(of(b)))
    }

    /// The transitive union. The members of a cycle tie.
    ///
    /// In the hierarchical order, every member is preferred by some preference to each that it does
    /// not tie with and that comes later. So a cycle is a stretch of that order, and it ends where
    /// no preference puts a later member before an earlier one.
    pub fn union(count: usize, all: &[Ranks]) -> Ranks {
        let hierarchical = Ranks::hierarchical(count, all);
        let order = hierarchical.order();
        let mut ends: Vec<bool> =
            order.array_windows().map(|[a, b]| hierarchical.0[*a] != hierarchical.0[*b]).collect();
        for Ranks(ranks) in all {
            let mut best_from: Vec<u32> = order.iter().map(|member| ranks[*member]).collect();
            (1..count).rev().for_each(|place| {
                best_from[place - 1] = best_from[place - 1].min(best_from[place])
            });
            let mut worst = 0;
            for (place, ends) in ends.iter_mut().enumerate() {
                worst = worst.max(ranks[order[place]]);
                *ends &= worst <= best_from[place + 1];
            }
        }
        let mut ranks = vec![0; count];
        for (&[before, member], ends) in order.array_windows().zip(ends) {
            ranks[member] = ranks[before] + u32::from(ends);
        }
        Ranks(ranks)
    }
}

#[cfg(test)]
mod tests {
    use super::Ranks;

    #[test]
    fn a_union_is_the_transitive_closure_with_its_cycles_tied() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let count = rng.usize(..7);
            let all: Vec<Ranks> = (0..rng.u8(..4))
                .map(|_| Ranks((0..count).map(|_| rng.u32(..3)).collect()))
                .collect();
            let pairs = || (0..count).flat_map(|a| (0..count).map(move |b| (a, b)));
            let mut before = vec![vec![false; count]; count];
            pairs()
                .for_each(|(a, b)| before[a][b] = all.iter().any(|ranks| ranks.0[a] < ranks.0[b]));
            for via in 0..count {
                pairs().for_each(|(a, b)| before[a][b] |= before[a][via] && before[via][b]);
            }
            let Ranks(union) = Ranks::union(count, &all);
            for (a, b) in pairs() {
                assert_eq!(union[a] < union[b], before[a][b] && !before[b][a], "{all:?}");
            }
        }
    }
}
