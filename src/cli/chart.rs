//! Learning curves as an SVG picture.

use std::fmt::{self, Write};
use std::path::Path;

use massive_memory::{Evaluated, Kind};

use crate::output::{Failure, Result};
use crate::report::rounded;

/// The plot's edges within the picture. The legend stands to its right.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 560.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 340.0;
const TICKS: u32 = 5;
/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

const TITLE: &str = "<title>Learning curves</title>";

/// Refuses a file that has anything in it but a picture of curves.
pub fn check(path: &Path) -> Result {
    let is_chart =
        |bytes: &[u8]| bytes.starts_with(b"<svg") && String::from_utf8_lossy(bytes).contains(TITLE);
    if std::fs::read(path).is_ok_and(|bytes| !bytes.is_empty() && !is_chart(&bytes)) {
        return Err(Failure::Other(format!(
            "{} holds something else, so it is not replaced",
            path.display()
        )));
    }
    Ok(())
}

pub fn write(path: &Path, evaluated: &Evaluated) -> Result {
    let mut svg = String::new();
    draw(evaluated, &mut svg).expect("writing to a string cannot fail");
    let unwritten =
        |error| Failure::Other(format!("{} cannot be written: {error}", path.display()));
    std::fs::write(path, svg).map_err(unwritten)
}

fn draw(evaluated: &Evaluated, svg: &mut String) -> fmt::Result {
    let (results, quantity) = (&evaluated.results, evaluated.answer_kind == Kind::Number);
    let sizes: Vec<usize> =
        results.iter().take(1).flat_map(|result| &result.curve).map(|(size, _)| *size).collect();
    let measures =
        results.iter().flat_map(|result| &result.curve).filter_map(|(_, measure)| *measure);
    let highest = if quantity { measures.fold(f64::MIN_POSITIVE, f64::max) } else { 1.0 };
    // Sizes double or grow evenly, so even steps make a logarithmic axis or a linear one.
    let x = |point: usize| LEFT + (RIGHT - LEFT) * (point as f64 + 0.5) / sizes.len() as f64;
    let y = |measure: f64| BOTTOM - (BOTTOM - TOP) * measure / highest;

    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 400" font-family="sans-serif" font-size="13">"#
    )?;
    writeln!(svg, r#"{TITLE}<rect width="780" height="400" fill="white"/>"#)?;
    for measure in (0..=TICKS).map(|tick| highest * f64::from(tick) / f64::from(TICKS)) {
        writeln!(svg, r##"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="#ddd"/>"##, y(measure))?;
        let label = if quantity { rounded(measure) } else { format!("{:.0}%", measure * 100.0) };
        text(svg, (LEFT - 8.0, y(measure) + 4.0), "end", &label)?;
    }
    for (point, size) in sizes.iter().enumerate() {
        text(svg, (x(point), BOTTOM + 20.0), "middle", &size.to_string())?;
    }
    let title = format!(
        "{}, by the number of cases so far",
        if quantity { "Mean error" } else { "Share right" }
    );
    text(svg, ((LEFT + RIGHT) / 2.0, BOTTOM + 46.0), "middle", &title)?;

    for (number, result) in results.iter().enumerate() {
        let colour =
            if number + 1 == results.len() { "#888" } else { COLOURS[number % COLOURS.len()] };
        let points: Vec<(f64, f64)> = result
            .curve
            .iter()
            .enumerate()
            .filter_map(|(point, (_, measure))| Some((x(point), y((*measure)?))))
            .collect();
        let line: Vec<String> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        writeln!(
            svg,
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
            line.join(" ")
        )?;
        let legend = (RIGHT + 24.0, TOP + 10.0 + 22.0 * number as f64);
        for (x, y) in points.into_iter().chain([legend]) {
            writeln!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" fill="{colour}"/>"#)?;
        }
        text(svg, (legend.0 + 12.0, legend.1 + 4.0), "start", &result.strategy)?;
    }
    writeln!(svg, "</svg>")
}

fn text(svg: &mut String, (x, y): (f64, f64), anchor: &str, text: &str) -> fmt::Result {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace(char::is_control, " ");
    writeln!(svg, r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{text}</text>"#)
}
