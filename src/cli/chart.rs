//! Writes pictures.

use std::path::Path;

use massive_memory::picture::{self, Curves};
use massive_memory::{Evaluated, Kind};

use crate::output::{Failure, Result};
use crate::report::rounded;

/// Refuses a file that has anything in it but one of our pictures.
pub fn check(path: &Path) -> Result {
    if std::fs::read(path).is_ok_and(|bytes| !bytes.is_empty() && !picture::is_ours(&bytes)) {
        return Err(Failure::Other(format!(
            "{} holds something else, so it is not replaced",
            path.display()
        )));
    }
    Ok(())
}

pub fn write(path: &Path, svg: String) -> Result {
    let unwritten =
        |error| Failure::Other(format!("{} cannot be written: {error}", path.display()));
    std::fs::write(path, svg).map_err(unwritten)
}

/// Sizes double or grow evenly, so even steps make a logarithmic axis or a linear one.
pub fn curves(evaluated: &Evaluated) -> String {
    let (results, quantity) = (&evaluated.results, evaluated.answer_kind == Kind::Number);
    let sizes = results.iter().take(1).flat_map(|result| &result.curve);
    let measures =
        results.iter().flat_map(|result| &result.curve).filter_map(|(_, measure)| *measure);
    let curves = results.iter().map(|result| {
        (result.strategy.clone(), result.curve.iter().map(|(_, measure)| *measure).collect())
    });
    let measure = if quantity { "Mean error" } else { "Share right" };
    Curves {
        caption: &format!("{measure}, by the number of cases so far"),
        points: sizes.map(|(size, _)| size.to_string()).collect(),
        curves: curves.collect(),
        highest: if quantity { measures.fold(f64::MIN_POSITIVE, f64::max) } else { 1.0 },
        label: &|value| if quantity { rounded(value) } else { format!("{:.0}%", value * 100.0) },
    }
    .svg()
}
