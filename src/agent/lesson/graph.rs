//! A lesson's plans as a picture: the graph of each, and below it when its steps ran.

use super::report::duration;
use crate::memory::lesson::{Lesson, Step};
use crate::picture::{Anchor, Picture};

const MARGIN: f64 = 24.0;
/// A step's box is this high, and they are this far apart across and down.
const HEIGHT: f64 = 42.0;
const GAPS: (f64, f64) = (44.0, 14.0);
/// About how wide a letter is, and how many a box shows.
const LETTER: f64 = 7.4;
const LETTERS: usize = 44;
const BAR: f64 = 20.0;
const NARROWEST: f64 = 720.0;

fn label(step: &Step) -> String {
    let is_long = step.action.chars().count() > LETTERS;
    format!("{:.LETTERS$}{}", step.action, if is_long { "…" } else { "" })
}

/// Its fill and its line.
fn colours(step: &Step) -> (&'static str, &'static str) {
    match (&step.failure, step.span) {
        (Some(_), _) => ("#fbe3d5", "#d55e00"),
        (None, Some(_)) => ("#e0eef7", "#0072b2"),
        (None, None) => ("#f4f4f4", "#999"),
    }
}

fn breadth<'a>(steps: impl IntoIterator<Item = &'a Step>) -> f64 {
    let letters = steps.into_iter().map(|step| label(step).chars().count()).max().unwrap_or(0);
    letters.max(9) as f64 * LETTER + 20.0
}

/// Draws a plan from a height down, and returns its right and bottom edges. A step stands one column
/// past the last that it comes after.
fn graph(picture: &mut Picture, steps: &[Step], top: f64) -> (f64, f64) {
    let (mut depths, mut columns) = (Vec::<usize>::new(), Vec::<Vec<usize>>::new());
    for (place, step) in steps.iter().enumerate() {
        let earlier = step.after.iter().filter_map(|own| depths.get(*own));
        let depth = *depths.push_mut(earlier.max().map_or(0, |most| most + 1));
        columns.resize(columns.len().max(depth + 1), Vec::new());
        columns[depth].push(place);
    }
    // A link that skips columns runs along its first step's row, so those rows stay free.
    let reach = |place: usize| {
        let later = (0..steps.len()).filter(|own| steps[*own].after.contains(&place));
        later.map(|own| depths[own]).fold(depths[place] + 1, usize::max)
    };
    let (mut boxes, mut left, mut free) =
        (vec![[0.0; 3]; steps.len()], MARGIN, Vec::<usize>::new());
    for (depth, column) in columns.iter().enumerate() {
        let width = breadth(column.iter().map(|place| &steps[*place]));
        for &place in column {
            let row = free.iter().take_while(|from| **from > depth).count();
            free.resize(free.len().max(row + 1), 0);
            free[row] = reach(place);
            boxes[place] = [left, top + row as f64 * (HEIGHT + GAPS.1), width];
        }
        left += width + GAPS.0;
    }
    for (step, &[x, y, width]) in steps.iter().zip(&boxes) {
        for [from, level, across] in step.after.iter().filter_map(|own| boxes.get(*own)) {
            picture.arrow((from + across, level + HEIGHT / 2.0), (x, y + HEIGHT / 2.0), GAPS.0);
        }
        let time = match (step.span, &step.failure) {
            (None, _) => "not taken".into(),
            (_, Some(_)) => "failed".into(),
            (Some([start, end]), None) => duration(end.saturating_sub(start)),
        };
        picture.rectangle((x, y), (width, HEIGHT), colours(step));
        picture.text((x + width / 2.0, y + 18.0), Anchor::Middle, &label(step));
        picture.aside((x + width / 2.0, y + 34.0), Anchor::Middle, &time);
    }
    (left - GAPS.0, top + free.len() as f64 * (HEIGHT + GAPS.1))
}

impl Lesson {
    /// Its plans as an SVG picture: the graph of each, and then when each step ran.
    pub fn svg(&self) -> String {
        let (mut picture, mut right, mut top) = (Picture::default(), NARROWEST, MARGIN);
        let Lesson { task, strategy, occasion, verdict, .. } = self;
        let title = format!("{} {task} by {strategy}, {occasion}: {verdict}", self.aim.name());
        picture.text((MARGIN, top + 6.0), Anchor::Start, &title);
        top += MARGIN;
        for (number, steps) in self.plans.iter().enumerate() {
            picture.aside(
                (MARGIN, top + 8.0),
                Anchor::Start,
                if number == 0 { "plan" } else { "new plan" },
            );
            let (edge, bottom) = graph(&mut picture, steps, top + 18.0);
            (right, top) = (right.max(edge), bottom + 6.0);
        }

        let mut taken: Vec<(&Step, [u64; 2])> =
            self.plans.iter().flatten().filter_map(|step| Some((step, step.span?))).collect();
        taken.sort_by_key(|(step, span)| (*span, &step.action));
        taken.dedup_by_key(|(step, span)| (*span, step.action.clone()));
        let whole = taken.iter().map(|(_, [_, end])| *end).fold(1, u64::max);
        let left = MARGIN + breadth(taken.iter().map(|(step, _)| *step));
        let x = |time: u64| left + (right - left) * time as f64 / whole as f64;
        if !taken.is_empty() {
            picture.aside((left, top + 8.0), Anchor::Start, "0");
            picture.aside((right, top + 8.0), Anchor::End, &duration(whole));
            top += 16.0;
        }
        for (step, [start, end]) in &taken {
            picture.text((left - 10.0, top + 12.0), Anchor::End, &label(step));
            let size = ((x(*end) - x(*start)).max(1.0), BAR - 6.0);
            picture.rectangle((x(*start), top), size, colours(step));
            top += BAR;
        }
        picture.finish("Learning plan", (right + MARGIN, top + MARGIN))
    }
}
