//! The `overlap` distance with a weight and a comparison for each field, by a plain scan.
//!
//! Each row sums its fields in the order of their paths, so the layout cannot change a result.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::column::Column;
use super::distance::{ONE, between_numbers, between_sets};
use super::index::Index;
use super::kinds::Kind;
use super::leaves::{Value, members, values};
use super::spots::Spot;
use crate::term::{Term, Text};
use crate::theory::{Comparison, Likeness};

/// How a task's problems are compared, where that is declared.
#[derive(Debug, Default)]
pub struct Measure {
    /// By path. The rule for the fields that have none of their own is under `None`.
    rules: BTreeMap<Option<Text>, Rule>,
}

#[derive(Debug)]
struct Rule {
    weight: f64,
    must_match: bool,
    comparison: Comparison,
    /// A taxonomy's parent of each term.
    parents: HashMap<Term, Term>,
    /// A table's similarity of each pair.
    pairs: HashMap<(Term, Term), f64>,
}

/// One field of a problem, ready to be compared.
struct Probe<'a> {
    rule: Option<&'a Rule>,
    value: &'a Value<'a>,
    words: bool,
    half_range: f64,
    members: Vec<Term>,
}

impl Measure {
    /// Adds a declaration. `facts` are the arguments of the facts that it names, if it names any.
    pub fn declare(&mut self, likeness: &Likeness, facts: &[&[Term]]) -> Result<(), String> {
        let (mut parents, mut pairs) = (HashMap::default(), HashMap::default());
        for fact in facts {
            match fact {
                [child, parent] => {
                    if parents
                        .insert(child.clone(), parent.clone())
                        .is_some_and(|other| other != *parent)
                    {
                        return Err(format!("{child} has two parents in this taxonomy"));
                    }
                }
                [ours, theirs, share] if let Some(share @ 0.0..=1.0) = share.as_f64() => {
                    pairs.insert((ours.clone(), theirs.clone()), share);
                    pairs.entry((theirs.clone(), ours.clone())).or_insert(share);
                }
                _ => return Err("a table's similarities are numbers from 0 to 1".into()),
            }
        }
        let Likeness { weight, must_match, .. } = *likeness;
        let rule =
            Rule { weight, must_match, comparison: likeness.comparison.clone(), parents, pairs };
        let circular =
            |fact: &&&[Term]| rule.ancestry(&fact[0]).nth(rule.parents.len() + 1).is_some();
        if let Some(fact) = facts.iter().find(circular) {
            return Err(format!("this taxonomy goes round in a circle above {}", fact[0]));
        }
        match self.rules.insert(likeness.field.clone(), rule) {
            Some(_) => Err("this field's similarity is declared twice".into()),
            None => Ok(()),
        }
    }

    pub fn is_plain(&self) -> bool {
        self.rules.is_empty()
    }

    /// The rule of a path, or of the nearest object that it is inside. It gives nothing for a field
    /// that does not count, as identifiers do not unless they are named.
    fn rule(&self, path: &str, index: &Index) -> Option<Option<&Rule>> {
        let mut outwards = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        let rule = match outwards.find_map(|path| self.rules.get(&Some(path.into()))) {
            None if index.is(path, Kind::Identifier) => return None,
            own => own.or(self.rules.get(&None)),
        };
        rule.is_none_or(|rule| rule.weight > 0.0 || rule.must_match).then_some(rule)
    }

    /// The `count` rows nearest to a problem, nearest first, and of two as near the more recent.
    pub fn nearest(
        &self,
        index: &Index,
        problem: &Term,
        spots: &[Spot],
        count: usize,
    ) -> Vec<(Spot, f64)> {
        let own = values(problem, &index.schema);
        let mut sums = vec![(0.0, 0.0); spots.len()];
        for path in own.keys().chain(index.paths()).collect::<BTreeSet<_>>() {
            let Some(rule) = self.rule(path, index) else { continue };
            let probe = own.get(path).map(|value| Probe::new(rule, path, value, index));
            let (weight, must_match) =
                rule.map_or((1.0, false), |rule| (rule.weight, rule.must_match));
            let charge = |difference: u64| match difference {
                1.. if must_match && probe.is_some() => (f64::INFINITY, weight),
                _ => (difference as f64 * weight, weight),
            };
            let mut shared = HashMap::default();
            let charges = index.cells(path, spots).map(|cell| {
                charge(probe.as_ref().map_or(ONE, |probe| {
                    probe
                        .by_postings(cell.column, cell.code, &mut shared)
                        .unwrap_or_else(|| probe.to(&cell.value()))
                }))
            });
            let absent = if probe.is_some() { charge(ONE) } else { (0.0, 0.0) };
            for (sum, charge) in sums.iter_mut().zip(charges.rows()) {
                let (difference, weight) = charge.unwrap_or(&absent);
                *sum = (sum.0 + difference, sum.1 + weight);
            }
        }
        let distance = |(sum, weight): (f64, f64)| {
            if weight > 0.0 { (sum / (weight * ONE as f64)).min(1.0) } else { 1.0 }
        };
        let allowed = spots.iter().zip(sums).filter(|(_, (sum, _))| sum.is_finite());
        let mut found: Vec<(Spot, f64)> =
            allowed.map(|(spot, sums)| (*spot, distance(sums))).collect();
        let order = |a: &(Spot, f64), b: &(Spot, f64)| {
            a.1.total_cmp(&b.1).then_with(|| Reverse(index.age(a.0)).cmp(&Reverse(index.age(b.0))))
        };
        if count < found.len() {
            found.select_nth_unstable_by(count, order);
            found.truncate(count);
        }
        found.sort_unstable_by(order);
        found
    }

    /// How far a precedent is from a problem in each field that counts, from 0 to 1.
    pub fn differences(
        &self,
        index: &Index,
        problem: &Term,
        precedent: &Term,
    ) -> BTreeMap<Text, f64> {
        let [ours, theirs] = [problem, precedent].map(|side| values(side, &index.schema));
        let difference = |path: &Text| {
            let rule = self.rule(path, index)?;
            let both = ours.get(path).zip(theirs.get(path));
            let difference =
                both.map_or(ONE, |(ours, theirs)| Probe::new(rule, path, ours, index).to(theirs));
            Some((path.clone(), difference as f64 / ONE as f64))
        };
        ours.keys().chain(theirs.keys()).filter_map(difference).collect()
    }
}

impl Rule {
    /// A term, and then all above it in the taxonomy.
    fn ancestry<'a>(&'a self, term: &'a Term) -> impl Iterator<Item = &'a Term> {
        std::iter::successors(Some(term), |term| self.parents.get(term))
    }

    /// From the table, or else Wu and Palmer's (1994), with a root at depth 0.
    fn similarity(&self, ours: &Term, theirs: &Term) -> f64 {
        if ours == theirs {
            return 1.0;
        }
        if self.parents.is_empty() {
            return self.pairs.get(&(ours.clone(), theirs.clone())).copied().unwrap_or(0.0);
        }
        let [a, b] = [ours, theirs].map(|term| self.ancestry(term).collect::<Vec<_>>());
        let common = a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count();
        2.0 * common.saturating_sub(1) as f64 / (a.len() + b.len() - 2).max(1) as f64
    }
}

impl<'a> Probe<'a> {
    fn new(rule: Option<&'a Rule>, path: &str, value: &'a Value<'a>, index: &Index) -> Probe<'a> {
        let half_range = match rule.map(|rule| &rule.comparison) {
            Some(Comparison::Scale(scale)) => scale / 2.0,
            _ => index.half_range(path),
        };
        let words = index.is(path, Kind::Text);
        let probe = Probe { rule, value, words, half_range, members: Vec::new() };
        Probe { members: probe.members_of(value), ..probe }
    }

    fn comparison(&self) -> &Comparison {
        self.rule.map_or(&Comparison::Usual, |rule| &rule.comparison)
    }

    /// Where a set is declared, a cell may list its members between commas, semicolons or bars.
    fn members_of(&self, value: &Value) -> Vec<Term> {
        let term = value.to_term(None);
        match (self.comparison(), term.as_str()) {
            (Comparison::Overlap | Comparison::Covers, Some(listed)) if !self.words => {
                let parts: BTreeSet<&str> = listed.split([',', ';', '|']).map(str::trim).collect();
                parts.into_iter().filter(|part| !part.is_empty()).map(Term::from).collect()
            }
            (Comparison::Taxonomy(_) | Comparison::Table(_), _) => term.items().to_vec(),
            _ => members(&term, self.words),
        }
    }

    /// The difference from a text, without cutting it into words again.
    fn by_postings(
        &self,
        column: &Column,
        code: u16,
        shared: &mut HashMap<*const Column, Vec<u32>>,
    ) -> Option<u64> {
        let by_words = matches!(
            self.comparison(),
            Comparison::Usual | Comparison::Overlap | Comparison::Covers
        );
        (self.words && by_words).then(|| {
            let shared =
                shared.entry(column).or_insert_with(|| column.postings().shared(&self.members));
            self.between_sets(column.postings().sizes[usize::from(code)], shared[usize::from(code)])
        })
    }

    fn between_sets(&self, size: u32, shared: u32) -> u64 {
        let size = if *self.comparison() == Comparison::Covers { shared } else { size };
        between_sets(self.members.len() as u32, size, shared)
    }

    fn to(&self, other: &Value) -> u64 {
        match (self.comparison(), self.value, other) {
            _ if self.value == other => 0,
            (Comparison::Exact, ..) => ONE,
            (Comparison::Usual | Comparison::Scale(_), Value::Number(a), Value::Number(b)) => {
                between_numbers(*a, *b, self.half_range)
            }
            (Comparison::Taxonomy(_) | Comparison::Table(_), ..) if let Some(rule) = self.rule => {
                let theirs = self.members_of(other);
                let best = |ours| {
                    theirs.iter().map(|theirs| rule.similarity(ours, theirs)).fold(0.0, f64::max)
                };
                let similarity =
                    self.members.iter().map(best).sum::<f64>() / self.members.len() as f64;
                ((1.0 - similarity) * ONE as f64).round() as u64
            }
            _ => {
                let theirs: foldhash::HashSet<Term> = self.members_of(other).into_iter().collect();
                let shared = self.members.iter().filter(|member| theirs.contains(member)).count();
                self.between_sets(theirs.len() as u32, shared as u32)
            }
        }
    }
}
