//! Control rules at a choice: `select` narrows the candidates, `reject` removes some, and `prefer` orders the rest.

use super::advice::{Choice, Item, Rule, Verdict};
use super::ground::Ground;
use super::guide::Guide;
use super::meter::{Meter, Spent};
use super::pattern::{Atom, FREE, Pattern};
use super::space::{Literal, State};

/// A goal or an action, and whether it is to hold.
pub type Candidate = (Atom, bool);

/// The state, and the goal that is being worked on.
pub type Situation<'a> = (&'a State, Option<Literal>);

/// A rule at one choice, which has the current goal.
struct Matcher<'a> {
    ground: &'a Ground,
    rule: &'a Rule,
    state: &'a State,
    binding: Vec<u32>,
    scratch: Vec<u32>,
}

impl<'a> Matcher<'a> {
    fn new(
        ground: &'a Ground,
        item: &'a Item<Rule>,
        (state, goal): Situation<'a>,
    ) -> Option<Matcher<'a>> {
        let (rule, mut binding) = (&item.own, vec![FREE; item.variables]);
        let is_current = |own: &Pattern| {
            goal.is_some_and(|goal| fits(own, (ground.atom(goal), goal.holds()), &mut binding))
        };
        let is_relevant = rule.current.iter().all(is_current);
        is_relevant.then(|| Matcher { ground, rule, state, scratch: binding.clone(), binding })
    }

    /// Whether the rule is about a candidate and, if it prefers that to another, about that one.
    fn holds(
        &mut self,
        own: &Candidate,
        other: Option<&Candidate>,
        meter: &mut Meter,
    ) -> Result<bool, Spent> {
        meter.spend(2)?;
        let (Rule { verdict, candidate, conditions, .. }, binding) = (self.rule, &mut self.scratch);
        binding.copy_from_slice(&self.binding);
        let is_about = fits(candidate, (&own.0, own.1), binding)
            && match (verdict, other) {
                (Verdict::PreferTo(worse), Some(other)) => {
                    fits(worse, (&other.0, other.1), binding)
                }
                _ => true,
            };
        Ok(is_about && self.ground.view(Some(self.state)).satisfies(conditions, binding, meter)?)
    }
}

pub fn fits(pattern: &Pattern, (atom, holds): (&[u32], bool), binding: &mut [u32]) -> bool {
    pattern.parts.is_empty() || (pattern.holds == holds && pattern.unify(atom, binding))
}

impl Guide<'_> {
    pub fn goal_candidates(&self, goals: &[Literal]) -> Vec<Candidate> {
        goals.iter().map(|goal| (self.ground.atom(*goal).into(), goal.holds())).collect()
    }

    /// The places of the candidates that the rules leave, the preferred first and otherwise as they came.
    pub fn choose(
        &mut self,
        choice: Choice,
        candidates: Vec<Candidate>,
        situation: Situation,
        meter: &mut Meter,
    ) -> Result<Vec<usize>, Spent> {
        let (mut places, mut left): (Vec<usize>, _) = ((0..candidates.len()).collect(), candidates);
        for selects in [true, false] {
            let mut marked = vec![false; left.len()];
            for item in self.advice.rules.iter().filter(|item| item.own.choice == choice) {
                if !matches!(
                    (&item.own.verdict, selects),
                    (Verdict::Select, true) | (Verdict::Reject, false)
                ) {
                    continue;
                }
                let (matcher, mut is_applied) = (Matcher::new(self.ground, item, situation), false);
                self.try_item(item, meter, |meter| {
                    let Some(mut matcher) = matcher else { return Ok(false) };
                    for (own, mark) in left.iter().zip(&mut marked).filter(|(_, mark)| !**mark) {
                        *mark = matcher.holds(own, None, meter)?;
                        is_applied |= *mark;
                    }
                    Ok(is_applied)
                })?;
            }
            if marked.contains(&true) {
                let kept =
                    places.into_iter().zip(left).zip(marked).filter(|(_, mark)| *mark == selects);
                (places, left) = kept.map(|(own, _)| own).unzip();
            }
        }
        let mut ranked: Vec<_> =
            self.ranks(choice, &left, situation, meter)?.into_iter().zip(places).collect();
        ranked.sort_unstable();
        Ok(ranked.into_iter().map(|(_, place)| place).collect())
    }

    /// For each candidate, the length of the longest chain that is preferred to it. A cycle comes last.
    pub fn ranks(
        &mut self,
        choice: Choice,
        candidates: &[Candidate],
        situation: Situation,
        meter: &mut Meter,
    ) -> Result<Vec<usize>, Spent> {
        let mut pairs = Vec::new();
        for item in self.advice.rules.iter().filter(|item| item.own.choice == choice) {
            let Verdict::PreferTo(worse) = &item.own.verdict else { continue };
            let (matcher, before) = (Matcher::new(self.ground, item, situation), pairs.len());
            self.try_item(item, meter, |meter| {
                let Some(mut matcher) = matcher.filter(|_| candidates.len() > 1) else {
                    return Ok(false);
                };
                let mut is_better = Vec::new();
                for own in candidates {
                    is_better.push(matcher.holds(own, None, meter)?);
                }
                for better in (0..candidates.len()).filter(|place| is_better[*place]) {
                    for (place, other) in candidates.iter().enumerate() {
                        meter.spend(1)?;
                        let is_worse = match worse.parts.is_empty() {
                            true => !is_better[place],
                            false => {
                                place != better
                                    && matcher.holds(&candidates[better], Some(other), meter)?
                            }
                        };
                        meter.bytes += usize::from(is_worse) * 32;
                        pairs.extend(is_worse.then_some((better, place)));
                    }
                }
                Ok(pairs.len() > before)
            })?;
        }
        meter.bytes -= 32 * pairs.len();
        Ok(layers(candidates.len(), pairs))
    }
}

fn layers(count: usize, mut pairs: Vec<(usize, usize)>) -> Vec<usize> {
    let (mut waits, mut ranks) = (vec![0; count], vec![usize::MAX; count]);
    pairs.sort_unstable();
    pairs.iter().for_each(|(_, worse)| waits[*worse] += 1);
    let (mut layer, mut rank) = (Vec::from_iter((0..count).filter(|own| waits[*own] == 0)), 0);
    while !layer.is_empty() {
        for own in std::mem::take(&mut layer) {
            ranks[own] = rank;
            let first = pairs.partition_point(|(better, _)| *better < own);
            for (_, worse) in pairs[first..].iter().take_while(|(better, _)| *better == own) {
                waits[*worse] -= 1;
                layer.extend((waits[*worse] == 0).then_some(*worse));
            }
        }
        rank += 1;
    }
    ranks.into_iter().map(|own| own.min(rank)).collect()
}
