//! Why a model gave an answer: what each expert said, and the words that mattered.

use std::collections::BTreeMap;

use super::blend::{top, weighed};
use super::estimate::Blended;
use super::model::Model;
use super::neighbours::NEIGHBOURS;
use crate::recall::{Distance, Index, Measure, Value, values};
use crate::term::{Term, Text};

/// How many different words of a text are weighed.
const WORDS_WEIGHED: usize = 200;

impl Model {
    /// What each kind of expert makes of a problem, with its share of the say.
    pub fn opinions_on(
        &self,
        index: &Index,
        problem: &Term,
        measure: &Measure,
    ) -> Vec<(&'static str, f64, Term)> {
        let row = self.parts.encoder.encode(&values(problem, &index.schema));
        let mut found = index.nearest(&[problem], NEIGHBOURS, Distance::Overlap, measure).remove(0);
        found.retain(|(_, distance)| *distance < 1.0);
        let opinions = self.opinions(&row, &self.voters(&self.neighbours(index, &row, &found).0));
        let (total, each) = (
            self.parts.experts.iter().map(|(_, weight)| weight).sum::<f32>(),
            self.parts.experts.iter().zip(&opinions),
        );
        let each: Vec<_> = each.collect();
        let told = each.chunk_by(|a, b| a.0.0.name() == b.0.0.name()).filter_map(|kind| {
            let share: f32 = kind.iter().map(|((_, weight), _)| weight).sum();
            let sums = weighed(
                kind.iter().map(|((_, weight), opinion)| (&opinion[..], weight / share)),
                self.slots(),
            );
            let answer = match self.parts.scale {
                Some(scale) => scale.number(sums[0])?,
                None => self.answers[top(&sums)].clone(),
            };
            Some((kind[0].0.0.name(), f64::from(share / total), answer))
        });
        told.collect()
    }

    /// The words of each text without which the fitted experts would be less sure of an answer, or
    /// give another quantity, each with its field. Those that matter most come first.
    pub fn telling_words(&self, index: &Index, problem: &Term, answer: &Term) -> Vec<(Text, Text)> {
        let (values, slot) = (values(problem, &index.schema), self.answers.get_index_of(answer));
        let lean = |values: &BTreeMap<Text, Value>| {
            let blended = Blended::of(
                &self.parts.experts,
                &self.opinions(&self.parts.encoder.encode(values), &[]),
            );
            f64::from(slot.map_or(blended.sums[0], |slot| blended.odds(slot)))
        };
        let (whole, mut telling) = (lean(&values), Vec::new());
        for (path, coder) in &self.parts.encoder.0 {
            let words = values.get(path).map(|value| coder.words(value)).unwrap_or_default();
            for word in
                words.iter().collect::<indexmap::IndexSet<_>>().into_iter().take(WORDS_WEIGHED)
            {
                let rest: Vec<&str> =
                    words.iter().filter(|other| *other != word).map(Text::as_str).collect();
                let mut without = values.clone();
                without.insert(
                    path.clone(),
                    Value::Symbol(std::borrow::Cow::Owned(rest.join(" ").as_str().into())),
                );
                let gain = whole - lean(&without);
                telling.push((
                    path.clone(),
                    word.clone(),
                    if slot.is_some() { gain } else { gain.abs() },
                ));
            }
        }
        telling.sort_by(|a, b| b.2.total_cmp(&a.2));
        let most = telling.first().map_or(0.0, |(.., gain)| *gain);
        telling
            .into_iter()
            .take_while(|(.., gain)| *gain > 0.0 && *gain >= most / 8.0)
            .take(8)
            .map(|(path, word, _)| (path, word))
            .collect()
    }
}
