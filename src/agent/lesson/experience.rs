//! Learning how to learn: operators that have worked on failures with the same causes are tried first.

use std::collections::BTreeSet;

use super::execute::Executed;
use crate::memory::lesson::{Lesson, Verdict};
use crate::reflect::Agenda;
use crate::term::Text;

impl Lesson {
    fn causes(&self) -> BTreeSet<Text> {
        self.failures.iter().flat_map(|own| own.causes.clone()).collect()
    }

    /// How often an operator has worked and failed, at most, for any cause that this lesson blames.
    pub(super) fn record_of(&self, operator: &str) -> [u32; 2] {
        let tallies = self
            .causes()
            .into_iter()
            .filter_map(|cause| self.experience.get(&cause)?.get(operator));
        tallies.fold([0; 2], |most, own| [0, 1].map(|side| most[side].max(own[side])))
    }
}

/// Orders the operators by their chance of working, by Laplace's rule. Ties stay as they were written.
pub fn rank(agenda: &mut Agenda, lesson: &Lesson) {
    let chance = |operator: &str| {
        let [worked, failed] = lesson.record_of(operator).map(f64::from);
        (worked + 1.0) / (worked + failed + 2.0)
    };
    agenda.operators.sort_by(|a, b| chance(&b.name).total_cmp(&chance(&a.name)));
}

/// The operators that another could be chosen in place of.
pub fn rivals(Agenda { operators, .. }: &Agenda) -> BTreeSet<Text> {
    let rivals =
        operators.iter().filter(|own| operators.iter().any(|other| own.is_rival_of(other)));
    rivals.map(|own| own.name.clone()).collect()
}

/// Counts a draft once for each of those. If it did harm, all of its steps have failed.
pub fn credit(lesson: &mut Lesson, rivals: &BTreeSet<Text>, done: &Executed) {
    let is_sound = !matches!(lesson.verdict, Verdict::Discarded | Verdict::Failed);
    for name in rivals {
        let side = match done.worked.contains(name) {
            true => usize::from(!is_sound),
            false if done.failed.contains(name) => 1,
            false => continue,
        };
        for cause in lesson.causes() {
            let tallies = lesson.experience.entry(cause).or_default();
            let count = &mut tallies.entry(name.clone()).or_default()[side];
            *count = count.saturating_add(1);
        }
    }
}
