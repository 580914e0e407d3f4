//! How each field counts in a distance: its weight, and what makes two of its values alike.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::derived::embedded_text;
use super::distance::{Distance, ONE, between_numbers, between_sets};
use super::index::Index;
use super::kinds::{Field, Kind};
use super::leaves::{Value, leaves, members};
use super::vectors;
use super::wording::Wording;
use crate::term::{Term, Text};
use crate::theory::{Comparison, Likeness};

/// Declared weights are whole thousandths, so that sums of them are exact.
const UNIT_WEIGHT: f64 = 1000.0;

/// How a task's problems are compared. By default every field counts once, as its kind has it.
#[derive(Debug, Default)]
pub struct Measure {
    /// By path. The rule for the fields that have none of their own is under `None`.
    declared: BTreeMap<Option<Text>, Rule>,
    usual: Rule,
}

#[derive(Debug)]
pub(super) struct Rule {
    pub weight: u64,
    pub must_match: bool,
    pub comparison: Comparison,
    /// A taxonomy's parent of each term.
    parents: HashMap<Term, Term>,
    /// A table's similarity of each pair.
    pairs: HashMap<(Term, Term), f64>,
}

/// One field of a query.
pub(super) struct Wanted<'a> {
    pub path: Text,
    pub value: Value<'a>,
    pub rule: &'a Rule,
    pub words: bool,
    /// For a text that compares by its words.
    pub wording: Option<Wording>,
    pub half_range: f64,
}

impl Default for Rule {
    fn default() -> Rule {
        let (parents, pairs) = Default::default();
        Rule { weight: 1, must_match: false, comparison: Comparison::Usual, parents, pairs }
    }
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
        let (weight, must_match) =
            ((likeness.weight * UNIT_WEIGHT).round() as u64, likeness.must_match);
        self.usual.weight = UNIT_WEIGHT as u64;
        let rule =
            Rule { weight, must_match, comparison: likeness.comparison.clone(), parents, pairs };
        let circular =
            |fact: &&&[Term]| rule.ancestry(&fact[0]).nth(rule.parents.len() + 1).is_some();
        if let Some(fact) = facts.iter().find(circular) {
            return Err(format!("this taxonomy goes round in a circle above {}", fact[0]));
        }
        match self.declared.insert(likeness.field.clone(), rule) {
            Some(_) => Err("this field's similarity is declared twice".into()),
            None => Ok(()),
        }
    }

    /// The measure in which some fields have these weights, and the `rest` may have one too.
    pub fn weighing(weights: &[(Text, f64)], rest: Option<f64>) -> Measure {
        let each = weights.iter().map(|(path, weight)| (Some(path.clone()), *weight));
        let rule =
            |weight: f64| Rule { weight: (weight * UNIT_WEIGHT).round() as u64, ..Rule::default() };
        let declared =
            each.chain(rest.map(|rest| (None, rest))).map(|(path, weight)| (path, rule(weight)));
        Measure { declared: declared.collect(), ..Measure::default() }
    }

    /// The weight that no field exceeds.
    pub(super) fn heaviest(&self) -> u64 {
        let rest = self.declared.get(&None).unwrap_or(&self.usual);
        self.declared.values().fold(rest.weight, |most, rule| most.max(rule.weight)).max(1)
    }

    /// The rule of a path, or of the nearest object that it is inside. There is none for a field
    /// that does not count, as identifiers do not in `overlap` unless they are named, vectors do not
    /// in `gower`, and another task's embeddings never do.
    pub(super) fn rule(
        &self,
        path: &str,
        field: Option<Field>,
        distance: Distance,
    ) -> Option<&Rule> {
        let ignored = field.map_or_else(
            || embedded_text(path).is_some(),
            |field| field.kind == Kind::Vector && distance == Distance::Gower,
        );
        if ignored {
            return None;
        }
        let outwards = std::iter::successors(Some(path), |path| Some(path.rsplit_once('.')?.0));
        let own = outwards
            .take_while(|_| !self.declared.is_empty())
            .find_map(|path| self.declared.get(&Some(path.into())));
        if own.is_none()
            && distance == Distance::Overlap
            && field.is_some_and(|field| field.kind == Kind::Identifier)
        {
            return None;
        }
        Some(own.or(self.declared.get(&None)).unwrap_or(&self.usual))
            .filter(|rule| rule.weight > 0 || rule.must_match)
    }

    /// The fields of a problem that count. `ranges` keeps half of each field's range, once it is found.
    pub(super) fn query<'a>(
        &'a self,
        index: &Index,
        problem: &'a Term,
        distance: Distance,
        ranges: &mut HashMap<Text, f64>,
    ) -> Vec<Wanted<'a>> {
        let mut query = Vec::new();
        leaves(problem, |_, path, values| {
            let field = index.field(path);
            if let Some((value, rule)) =
                Value::read(values, field).zip(self.rule(path, field, distance))
            {
                let half_range = match (&value, &rule.comparison) {
                    (Value::Number(_), Comparison::Usual) => {
                        *ranges.entry(path.into()).or_insert_with(|| index.half_range(path))
                    }
                    (_, Comparison::Scale(scale)) => scale / 2.0,
                    _ => 0.0,
                };
                let words = field.is_some_and(|field| field.kind == Kind::Text);
                let wording = match (&value, &rule.comparison) {
                    (_, Comparison::Exact | Comparison::Taxonomy(_) | Comparison::Table(_)) => None,
                    (Value::Symbol(text), comparison) if words && distance == Distance::Overlap => {
                        Some(Wording::new(index, path, text, *comparison != Comparison::Covers))
                    }
                    _ => None,
                };
                query.push(Wanted { path: path.into(), value, rule, words, wording, half_range });
            }
        });
        query
    }

    /// How far a precedent is from a problem in each field that counts, from 0 to 1.
    pub fn differences(
        &self,
        index: &Index,
        problem: &Term,
        precedent: &Term,
    ) -> BTreeMap<Text, f64> {
        let [ours, theirs] = [problem, precedent]
            .map(|side| self.query(index, side, Distance::Overlap, &mut HashMap::default()));
        let others: HashMap<&Text, &Value> =
            theirs.iter().map(|other| (&other.path, &other.value)).collect();
        let difference = |own: &Wanted| {
            others.get(&own.path).map_or(ONE, |other| own.to(other, &own.members(&own.value)))
        };
        let compared =
            ours.iter().map(|own| (own.path.clone(), difference(own) as f64 / ONE as f64));
        let mut differences: BTreeMap<Text, f64> =
            theirs.iter().map(|other| (other.path.clone(), 1.0)).collect();
        differences.extend(compared);
        differences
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

impl Wanted<'_> {
    /// Where a set is declared, a cell may list its members between commas, semicolons or bars.
    pub fn members(&self, value: &Value) -> Vec<Term> {
        let term = value.to_term(None);
        match (&self.rule.comparison, term.as_str()) {
            (Comparison::Overlap | Comparison::Covers, Some(listed)) if !self.words => {
                let parts: BTreeSet<&str> = listed.split([',', ';', '|']).map(str::trim).collect();
                parts.into_iter().filter(|part| !part.is_empty()).map(Term::from).collect()
            }
            (Comparison::Taxonomy(_) | Comparison::Table(_), _) => term.items().to_vec(),
            _ => members(&term, self.words),
        }
    }

    /// The difference of a set of `size` members, of which `shared` are among its `own`.
    pub fn between_sets(&self, own: usize, size: u32, shared: u32) -> u64 {
        between_sets(
            own as u32,
            if self.rule.comparison == Comparison::Covers { shared } else { size },
            shared,
        )
    }

    /// The difference of another value. `own` are the members of this one.
    pub fn to(&self, other: &Value, own: &[Term]) -> u64 {
        match (&self.rule.comparison, &self.value, other) {
            _ if self.value == *other => 0,
            (Comparison::Exact, ..) => ONE,
            (_, Value::Vector(a), Value::Vector(b)) => vectors::between(a, b),
            (Comparison::Taxonomy(_) | Comparison::Table(_), ..) => {
                let theirs = self.members(other);
                let best = |own| {
                    theirs
                        .iter()
                        .map(|theirs| self.rule.similarity(own, theirs))
                        .fold(0.0, f64::max)
                };
                ((1.0 - own.iter().map(best).sum::<f64>() / own.len() as f64) * ONE as f64).round()
                    as u64
            }
            (_, Value::Number(a), Value::Number(b)) => between_numbers(*a, *b, self.half_range),
            _ if let Some(wording) = &self.wording => wording.to(&self.members(other)),
            _ => {
                let theirs: foldhash::HashSet<Term> = self.members(other).into_iter().collect();
                let shared = own.iter().filter(|member| theirs.contains(member)).count();
                self.between_sets(own.len(), theirs.len() as u32, shared as u32)
            }
        }
    }
}
