//! Line charts in SVG, each with the table of its numbers.

use itertools::Itertools;
use maud::{Markup, html};

use super::document::{self, about};
use crate::render::figure_cell;
use crate::table::{Cell, Table, table};
use crate::units::figure;

const SIZE: (f64, f64) = (420.0, 250.0);
const LEFT: f64 = 58.0;
const RIGHT: f64 = SIZE.0 - 26.0;
const TOP: f64 = 18.0;
const BOTTOM: f64 = SIZE.1 - 40.0;
/// The width of a character in the picture.
const CHARACTER_WIDTH: f64 = 6.5;

pub struct Trace {
    pub name: String,
    pub colour: usize,
    /// Its dashes, if its colour alone does not tell it from the others.
    pub dashes: Option<usize>,
    pub points: Vec<Point>,
}

pub struct Point {
    pub x: f64,
    pub y: f64,
    /// What it stands for, if its position on the horizontal axis does not say it all.
    pub name: Option<String>,
}

impl Trace {
    pub fn new(name: String, colour: usize, points: Vec<(f64, f64)>) -> Self {
        let points = points.into_iter().map(|(x, y)| Point { x, y, name: None }).collect();
        Self { name, colour, dashes: None, points }
    }

    fn class(&self) -> String {
        format!("c{} d{}", self.colour, self.dashes.unwrap_or(self.colour))
    }
}

pub struct Plot<'a> {
    pub title: String,
    pub x_label: &'a str,
    pub y_label: String,
    /// Whether both axes are logarithmic. If not, the vertical one starts at zero.
    pub logarithmic: bool,
    /// The name of a position on the horizontal axis.
    pub name_x: &'a dyn Fn(f64) -> String,
    pub traces: Vec<Trace>,
    /// Labelled vertical lines.
    pub marks: Vec<(f64, String)>,
}

/// Maps values to a stretch of the picture.
struct AxisScale {
    values: (f64, f64),
    pixels: (f64, f64),
    logarithmic: bool,
}

impl AxisScale {
    fn at(&self, value: f64) -> f64 {
        let [value, least, most] = [value, self.values.0, self.values.1]
            .map(|value| if self.logarithmic { value.ln() } else { value });
        let share = if most > least { (value - least) / (most - least) } else { 0.5 };
        ((self.pixels.0 + share * (self.pixels.1 - self.pixels.0)) * 10.0).round() / 10.0
    }
}

impl<'a> Plot<'a> {
    pub fn linear(
        title: &str,
        x_label: &'a str,
        y_label: String,
        name_x: &'a dyn Fn(f64) -> String,
        traces: Vec<Trace>,
    ) -> Self {
        Self { title: title.into(), x_label, y_label, logarithmic: false, name_x, traces, marks: Vec::new() }
    }

    pub fn draw(&self) -> Option<Markup> {
        let points =
            || self.traces.iter().flat_map(|trace| trace.points.iter().map(|point| (point.x, point.y)));
        let xs = points().map(|(x, _)| x).sorted_by(f64::total_cmp).dedup().collect_vec();
        let y_ticks = ticks(points().map(|(_, y)| y).minmax().into_option()?, self.logarithmic);
        let x = AxisScale {
            values: (xs[0], xs[xs.len() - 1]),
            pixels: (LEFT, RIGHT),
            logarithmic: self.logarithmic,
        };
        let y = AxisScale {
            values: (y_ticks[0], y_ticks[y_ticks.len() - 1]),
            pixels: (BOTTOM, TOP),
            logarithmic: self.logarithmic,
        };
        let marks = self.marks.iter().map(|(value, label)| (x.at(*value).min(RIGHT), label));
        let marks = marks.filter(|&(at, _)| at >= LEFT).sorted_by(|a, b| a.0.total_cmp(&b.0)).collect_vec();
        // Long labels go below the picture.
        let are_numbered = marks.iter().any(|(_, label)| label.len() > 12);
        Some(html! {
            figure.plot {
                figcaption { b { (self.title) } (about(&self.title)) }
                svg viewBox={ "0 0 " (SIZE.0) " " (SIZE.1) } role="img" aria-label=(self.title) {
                    @for &tick in &y_ticks {
                        path.rule d={ "M" (LEFT) " " (y.at(tick)) "H" (RIGHT) } {}
                        text x=(LEFT - 5.0) y=(y.at(tick) + 4.0) text-anchor="end" { (Cell::from(tick).text()) }
                    }
                    @for (at, name) in self.x_ticks(&xs, &x) {
                        path.rule d={ "M" (at) " " (BOTTOM) "v4" } {}
                        text x=(at) y=(BOTTOM + 16.0) text-anchor="middle" { (name) }
                    }
                    text x=((LEFT + RIGHT) / 2.0) y=(SIZE.1 - 6.0) text-anchor="middle" { (self.x_label) }
                    text transform={ "translate(11 " ((TOP + BOTTOM) / 2.0) ") rotate(-90)" } text-anchor="middle" {
                        (self.y_label)
                    }
                    @for (index, (at, label)) in marks.iter().enumerate() {
                        path.mark d={ "M" (at) " " (TOP) "V" (BOTTOM) } {}
                        text x=(at) y=(TOP - 5.0) text-anchor="middle" { @if are_numbered { (index + 1) } @else { (label) } }
                    }
                    @for trace in &self.traces {
                        @let pixels = trace.points.iter().map(|point| format!("{} {}", x.at(point.x), y.at(point.y)));
                        g class=(trace.class()) {
                            path.line d={ "M" (pixels.format("L")) } {}
                            @for point in &trace.points {
                                circle cx=(x.at(point.x)) cy=(y.at(point.y)) r="2.5" {
                                    title { (figure(point.y)) " at " (self.name(point)) }
                                }
                            }
                        }
                    }
                }
                @if are_numbered { ol.marks { @for (_, label) in &marks { li { (label) } } } }
                p.legend { @for trace in self.drawn() { span class=(trace.class()) { (trace.name) } } }
                details { summary { "Numbers" } @for trace in self.drawn() { (document::table(&self.numbers(trace))) } }
            }
        })
    }

    fn drawn(&self) -> impl Iterator<Item = &Trace> {
        self.traces.iter().filter(|trace| !trace.points.is_empty())
    }

    fn name(&self, point: &Point) -> String {
        point.name.clone().unwrap_or_else(|| (self.name_x)(point.x))
    }

    /// As many of the positions as have room for their names.
    fn x_ticks(&self, xs: &[f64], scale: &AxisScale) -> Vec<(f64, String)> {
        let mut free_from = f64::MIN;
        let ticks =
            xs.iter().map(|&x| (scale.at(x), format!("{:.16}", (self.name_x)(x)))).filter(|(at, name)| {
                let half = (name.len() as f64 * CHARACTER_WIDTH / 2.0).max(12.0) + 6.0;
                let fits = at - half >= free_from && at + half <= SIZE.0 + 6.0;
                free_from = if fits { at + half } else { free_from };
                fits
            });
        ticks.collect()
    }

    /// A table per series, since several side by side would not fit below the picture.
    fn numbers(&self, trace: &Trace) -> Table {
        table! { for point in &trace.points;
            format!("{}, by {}", trace.name, self.x_label) => self.name(point),
            self.y_label => figure_cell(Some(point.y)),
        }
    }
}

/// Round values that enclose a range: from zero in even steps, or 1, 2, 5, 10 and so on.
fn ticks((least, most): (f64, f64), logarithmic: bool) -> Vec<f64> {
    let factors: &[f64] = if logarithmic && most / least > 100.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
    let round =
        (-12..=15).cartesian_product(factors).map(|(power, factor)| factor * 10f64.powi(power)).collect_vec();
    let at_least = |value: f64| round.partition_point(|&tick| tick < value).min(round.len() - 1);
    if logarithmic {
        return round[at_least(least).saturating_sub(1)..=at_least(most)].to_vec();
    }
    let step = round[at_least(most / 5.0)];
    (0..=(most / step).ceil().min(5.0) as u32).map(|count| f64::from(count) * step).collect()
}
