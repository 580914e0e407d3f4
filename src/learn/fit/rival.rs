//! Holds a new fit against the model that it would replace, on problems that neither has learned from.

use std::cmp::Ordering;

use foldhash::HashSet;
use rayon::prelude::*;

use super::blend::top;
use super::desk::{Desk, Held};
use super::estimate::Blended;
use super::model::Model;
use super::neighbours::NEIGHBOURS;
use crate::recall::{Distance, Measure, Spot, values};
use crate::term::Term;

const MOST_COMPARED: usize = 200;
/// The rival's neighbours are sought among so many, since it must not see the newer ones.
const SOUGHT: usize = 4 * NEIGHBOURS;

impl Desk {
    /// How its loss compares with a rival's, on held rows whose problems have come since that was fitted.
    pub fn against(&self, rival: &Model, measure: &Measure) -> Vec<Ordering> {
        let (table, index) = (&self.table, &self.table.index);
        let fresh = index.position_at_total(rival.parts.heard);
        let is_old = |spot: &Spot| index.age(*spot).0 < fresh;
        let known: HashSet<_> = table.keys[..table.spots.partition_point(is_old)].iter().collect();
        let mut rows = self.measured();
        rows.retain(|held| !known.contains(&table.keys[held.row as usize]));
        let rows: Vec<&Held> =
            rows.iter().copied().step_by(rows.len() / MOST_COMPARED + 1).collect();

        let spot = |held: &Held| table.spots[held.row as usize];
        let problems: Vec<Term> = rows.iter().map(|held| index.fields(spot(held)).into()).collect();
        let found =
            index.nearest(&problems.iter().collect::<Vec<_>>(), SOUGHT, Distance::Overlap, measure);
        let compare = |((held, problem), mut near): ((&Held, Term), Vec<(Spot, f64)>)| {
            near.retain(|(spot, distance)| is_old(spot) && *distance < 1.0);
            near.truncate(NEIGHBOURS);
            let row = rival.parts.encoder.encode(&values(&problem, &index.schema));
            let voters = rival.voters(&rival.neighbours(index, &row, &near).0);
            let shares = Blended::of(&rival.parts.experts, &rival.opinions(&row, &voters)).shares;
            let truth = index.truth(spot(held))?;
            let loss = match rival.parts.scale.zip(table.scale) {
                Some((theirs, ours)) => {
                    let said = theirs.number(shares[0])?.as_f64()?;
                    (ours.units(said) - table.target(held.row).1).abs()
                }
                None => f32::from(rival.answers.get_index(top(&shares)) != Some(truth)),
            };
            held.loss.partial_cmp(&loss)
        };
        rows.into_par_iter().zip(problems).zip(found).filter_map(compare).collect()
    }
}
