//! SVG pictures. Whatever text they are given stays text.

/// The plot's edges within a picture of curves. The legend stands to its right.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 560.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 340.0;
const TICKS: u32 = 5;
/// Okabe and Ito's colours, which the colour-blind can tell apart.
const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

/// Learning curves, at evenly spaced points.
pub struct Curves<'a> {
    /// What is plotted against what.
    pub caption: &'a str,
    /// The label of each point.
    pub points: Vec<String>,
    /// Each curve's name, and its value at each point that it has one. The last is a baseline, in grey.
    pub curves: Vec<(String, Vec<Option<f64>>)>,
    /// The value at the top of the plot. The bottom is 0.
    pub highest: f64,
    /// How a value is written.
    pub label: &'a dyn Fn(f64) -> String,
}

impl Curves<'_> {
    /// The picture.
    pub fn svg(&self) -> String {
        let x =
            |point: usize| LEFT + (RIGHT - LEFT) * (point as f64 + 0.5) / self.points.len() as f64;
        let y = |value: f64| BOTTOM - (BOTTOM - TOP) * value / self.highest;
        let mut picture = Picture::default();
        for value in (0..=TICKS).map(|tick| self.highest * f64::from(tick) / f64::from(TICKS)) {
            picture.add(format!(r##"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="#ddd"/>"##, y(value)));
            picture.text((LEFT - 8.0, y(value) + 4.0), Anchor::End, &(self.label)(value));
        }
        for (point, label) in self.points.iter().enumerate() {
            picture.text((x(point), BOTTOM + 20.0), Anchor::Middle, label);
        }
        picture.text(((LEFT + RIGHT) / 2.0, BOTTOM + 46.0), Anchor::Middle, self.caption);

        for (number, (name, values)) in self.curves.iter().enumerate() {
            let is_last = number + 1 == self.curves.len();
            let colour = if is_last { "#888" } else { COLOURS[number % COLOURS.len()] };
            let place = |(point, value): (usize, &Option<f64>)| Some((x(point), y((*value)?)));
            let points: Vec<(f64, f64)> = values.iter().enumerate().filter_map(place).collect();
            let line: Vec<String> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
            picture.add(format!(
                r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-width="2"/>"#,
                line.join(" ")
            ));
            let legend = (RIGHT + 24.0, TOP + 10.0 + 22.0 * number as f64);
            for (x, y) in points.into_iter().chain([legend]) {
                picture.add(format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="4" fill="{colour}"/>"#));
            }
            picture.text((legend.0 + 12.0, legend.1 + 4.0), Anchor::Start, name);
        }
        picture.finish("Learning curves", (780.0, 400.0))
    }
}

/// Whether a file's bytes are a picture that this program has drawn.
pub fn is_ours(bytes: &[u8]) -> bool {
    bytes.starts_with(b"<svg") && String::from_utf8_lossy(bytes).contains("<title>Learning ")
}

/// Which part of a text is at its place.
#[derive(Clone, Copy)]
pub(crate) enum Anchor {
    Start,
    Middle,
    End,
}

#[derive(Default)]
pub(crate) struct Picture(String);

type Point = (f64, f64);

impl Picture {
    fn add(&mut self, element: String) {
        self.0.extend([&element, "\n"]);
    }

    pub fn text(&mut self, at: Point, anchor: Anchor, text: &str) {
        self.write(at, anchor, "", text)
    }

    /// Text that matters less.
    pub fn aside(&mut self, at: Point, anchor: Anchor, text: &str) {
        self.write(at, anchor, r##" font-size="11" fill="#666""##, text)
    }

    fn write(&mut self, (x, y): Point, anchor: Anchor, style: &str, text: &str) {
        let anchor = ["start", "middle", "end"][anchor as usize];
        let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let text =
            text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
        self.add(format!(
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}"{style}>{text}</text>"#
        ));
    }

    pub fn rectangle(&mut self, (x, y): Point, (width, height): Point, (fill, line): (&str, &str)) {
        self.add(format!(
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" rx="4" fill="{fill}" stroke="{line}"/>"#
        ));
    }

    /// It runs level to the right, and only bends in the last stretch of this length.
    pub fn arrow(&mut self, (x, y): Point, (end, level): Point, stretch: f64) {
        let (bend, middle, neck) = (end - stretch, end - stretch / 2.0, end - 7.0);
        self.add(format!(
            r##"<path d="M{x:.1} {y:.1}H{bend:.1}C{middle:.1} {y:.1} {:.1} {level:.1} {neck:.1} {level:.1}" fill="none" stroke="#777"/><path d="M{end:.1} {level:.1}l-7 -4v8z" fill="#777"/>"##,
            middle - 7.0
        ));
    }

    pub fn finish(self, title: &str, (width, height): Point) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"sans-serif\" font-size=\"13\">\n<title>{title}</title><rect width=\"{width:.0}\" height=\"{height:.0}\" fill=\"white\"/>\n{}</svg>\n",
            self.0
        )
    }
}
