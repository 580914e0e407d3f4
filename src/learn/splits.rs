//! How well each feature tells some precedents' classes apart, by López de Mántaras's distance
//! (1991) between the partition that it makes and the right one: `2 - (H(F) + H(C)) / H(F, C)`.

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::{classes, field_values};
use crate::recall::{Coded, Index, Kind, Spot, Value, members, values};
use crate::term::{Term, Text};

/// The splits of one set, by path. They are the same for every problem.
#[derive(Debug, Default)]
pub struct Splits(Vec<(Text, Split)>);

#[derive(Debug)]
enum Split {
    /// A category parts the cases by its value.
    Values(f64, HashSet<Term>),
    /// A number or a date parts them at its best threshold.
    Threshold(f64, f64),
    /// Each member of a list, or word of a text, parts those that have it from the rest.
    Members(HashMap<Term, f64>),
}

/// The cases of each class, and `n ln n` for each count. Entropies are sums of those.
struct Tally {
    classes: Vec<u32>,
    totals: Vec<u32>,
    spreads: Vec<f64>,
    class_spread: f64,
}

impl Splits {
    /// There are none where the precedents are all of one class.
    pub fn of(index: &Index, spots: &[Spot]) -> Splits {
        let (spots, classes) = classes(index, spots);
        let mut totals = vec![0; classes.iter().max().map_or(0, |last| *last as usize + 1)];
        classes.iter().for_each(|class| totals[*class as usize] += 1);
        if totals.len() < 2 {
            return Splits::default();
        }
        let spreads: Vec<f64> =
            (0..=classes.len()).map(|n| n as f64 * (n.max(1) as f64).ln()).collect();
        let class_spread = totals.iter().map(|total| spreads[*total as usize]).sum();
        let tally = Tally { classes, totals, spreads, class_spread };
        let paths = index.features();
        Splits(
            paths
                .filter_map(|path| Some((path.clone(), tally.split(index, path, &spots)?)))
                .collect(),
        )
    }

    /// The least distance of any feature that the problem has, and the criterion that keeps the
    /// cases which have it too. A tie goes to the first path.
    pub fn best(&self, index: &Index, problem: &Term) -> Option<(f64, Term)> {
        let own = values(problem, &index.schema);
        let feature = |(path, split): &(Text, Split)| {
            let (value, field) = (own.get(path)?, index.field(path));
            let term = value.to_term(field);
            let parts = || members(&term, index.is(path, Kind::Text)).into_iter();
            let (distance, test, value) = match (split, value) {
                (Split::Threshold(distance, at), Value::Number(number)) => (
                    *distance,
                    if number <= at { "=<" } else { ">" },
                    Value::Number(*at).to_term(field),
                ),
                (Split::Threshold(..), _) => return None,
                (Split::Values(distance, known), _) => {
                    (*distance, "=", parts().find(|part| known.contains(part))?)
                }
                (Split::Members(distances), _) => {
                    let known =
                        parts().filter_map(|part| Some((*distances.get(&part)?, "includes", part)));
                    known.min_by(|a, b| a.0.total_cmp(&b.0))?
                }
            };
            Some((distance, Term::apply(test, [path.into(), value])))
        };
        self.0.iter().filter_map(feature).min_by(|a, b| a.0.total_cmp(&b.0))
    }
}

impl Tally {
    fn spread(&self, count: u32) -> f64 {
        self.spreads[count as usize]
    }

    /// The distance, from the spreads of the parts and of the classes within parts. It is rounded,
    /// so that the order of a sum or the last bit of a logarithm cannot break a tie.
    fn distance(&self, parts: f64, joint: f64) -> f64 {
        let entropy = |spread: f64| self.spreads[self.classes.len()] - spread;
        ((2.0 - (entropy(parts) + entropy(self.class_spread)) / entropy(joint)) * 1e9).round() / 1e9
    }

    fn split(&self, index: &Index, path: &str, spots: &[Spot]) -> Option<Split> {
        let numbers = index.cells(path, spots).map(|cell| match cell.value() {
            Value::Number(number) => Some(number),
            Value::Symbol(_) | Value::Vector(_) => None,
        });
        if numbers.values.iter().all(Option::is_some) {
            return self.threshold(&numbers, index.is(path, Kind::Date));
        }
        let (values, words) = (field_values(index, path, spots), index.is(path, Kind::Text));
        let mut joint = IndexMap::<(u32, u32), u32, RandomState>::default();
        for (code, class) in values.codes.iter().zip(&self.classes) {
            *joint.entry((*code, *class)).or_default() += 1;
        }
        if words || values.values.iter().any(|value| matches!(value, Term::List(_))) {
            return Some(self.members(values.map(|value| members(&value, words)).values, &joint));
        }
        let mut parts = vec![0; values.values.len() + 1];
        joint
            .iter()
            .for_each(|((code, _), count)| parts[values.values.len().min(*code as usize)] += count);
        let spread =
            |counts: &mut dyn Iterator<Item = &u32>| counts.map(|count| self.spread(*count)).sum();
        let distance = self.distance(spread(&mut parts.iter()), spread(&mut joint.values()));
        (!parts.contains(&(spots.len() as u32)))
            .then(|| Split::Values(distance, values.values.into_iter().collect()))
    }

    /// `joint` counts the cases by the code of their value, whose members are in `listed`, and class.
    fn members(
        &self,
        listed: Vec<Vec<Term>>,
        joint: &IndexMap<(u32, u32), u32, RandomState>,
    ) -> Split {
        let mut within = IndexMap::<(&Term, u32), u32, RandomState>::default();
        for ((code, class), count) in joint {
            for member in listed.get(*code as usize).into_iter().flatten() {
                *within.entry((member, *class)).or_default() += count;
            }
        }
        let mut sums = HashMap::<&Term, (u32, f64)>::default();
        for ((member, class), count) in within {
            let (total, sum) = (self.totals[class as usize], sums.entry(member).or_default());
            sum.0 += count;
            sum.1 += self.spread(count) + self.spread(total - count) - self.spread(total);
        }
        let cases = self.classes.len() as u32;
        let distances = sums.into_iter().filter(|(_, (count, _))| *count < cases).map(
            |(member, (count, change))| {
                let parts = self.spread(count) + self.spread(cases - count);
                (member.clone(), self.distance(parts, self.class_spread + change))
            },
        );
        Split::Members(distances.collect())
    }

    /// The cases that lack the field are a third part. Numbers are cut midway, and dates at one.
    fn threshold(&self, numbers: &Coded<Option<f64>>, dates: bool) -> Option<Split> {
        let cases = numbers.rows().zip(&self.classes);
        let mut sorted: Vec<(f64, u32)> =
            cases.filter_map(|(number, class)| Some(((*number?)?, *class))).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let (mut below, mut above) = (vec![0; self.totals.len()], vec![0; self.totals.len()]);
        sorted.iter().for_each(|(_, class)| above[*class as usize] += 1);
        let spreads = above
            .iter()
            .zip(&self.totals)
            .map(|(has, total)| self.spread(*has) + self.spread(total - has));
        let (mut joint, mut best) = (spreads.sum::<f64>(), None::<(f64, f64, f64)>);
        for (passed, &[(low, class), (high, _)]) in (1..).zip(sorted.array_windows()) {
            let (below, above) = (&mut below[class as usize], &mut above[class as usize]);
            joint -= self.spread(*below) + self.spread(*above);
            (*below, *above) = (*below + 1, *above - 1);
            joint += self.spread(*below) + self.spread(*above);
            if low < high {
                let parts = [passed, sorted.len() - passed, self.classes.len() - sorted.len()];
                let distance =
                    self.distance(parts.iter().map(|part| self.spreads[*part]).sum(), joint);
                if best.is_none_or(|(least, ..)| distance < least) {
                    best = Some((distance, low, high));
                }
            }
        }
        let (distance, low, high) = best?;
        let middle = format!("{:.11e}", low * 0.5 + high * 0.5).parse().ok();
        Some(Split::Threshold(
            distance,
            middle.filter(|at| !dates && (low..high).contains(at)).unwrap_or(low),
        ))
    }
}
