//! The layout and look of a figure.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, Canvas, Colour, Point, Text, WHITE};
use super::figure::{Content, Figure, Raster};
use super::scale::{Scale, Ticks};

const INK: Colour = [30, 30, 30];
const FAINT_INK: Colour = [95, 95, 95];
const CURVE: Colour = [33, 102, 172];

/// Holes are hatched in two greys, which no colour map has.
const HATCHING: [Colour; 2] = [[170, 170, 170], [214, 214, 214]];

/// For the boxes of levels 1, 2, …. They stand out from both colour maps.
const LEVEL_COLOURS: [Colour; 4] = [[0, 150, 80], [150, 70, 230], [0, 165, 190], [205, 140, 0]];

/// A rectangle of the canvas.
#[derive(Clone)]
struct Frame {
    columns: Range<usize>,
    rows: Range<usize>,
}

impl Frame {
    /// The point at places from 0 to 1, rightwards and upwards.
    fn point(&self, across: f64, up: f64) -> Point {
        (
            self.columns.start as f64 + across.clamp(0.0, 1.0) * self.columns.len() as f64,
            self.rows.end as f64 - up.clamp(0.0, 1.0) * self.rows.len() as f64,
        )
    }

    /// The places of the middles of the columns.
    fn across(&self) -> impl Iterator<Item = f64> {
        (0..self.columns.len()).map(|column| (column as f64 + 0.5) / self.columns.len() as f64)
    }

    /// The rows, each with the place of its middle.
    fn up(&self) -> impl Iterator<Item = (usize, f64)> {
        self.rows.clone().map(|row| (row, ((self.rows.end - row) as f64 - 0.5) / self.rows.len() as f64))
    }
}

struct Painter {
    canvas: Canvas,
    /// The size of text, by which all else is measured.
    em: f64,
}

/// `values` is the scale of the colours, or of a line's height.
pub(super) fn draw(figure: &Figure, values: &Scale, size: (u32, u32)) -> Result<Canvas> {
    let canvas = Canvas::new(size)?;
    let (width, height) = canvas.size();
    let em = (width / 40.0).min(height / 23.0);
    let mut painter = Painter { canvas, em };

    let (horizontal, vertical_ticks) = (Scale::linear(figure.horizontal.range), (height / em / 2.8) as usize);
    let values = if matches!(figure.content, Content::Line(_)) { values.with_margins() } else { *values };
    let value_ticks = values.ticks(&figure.quantity, vertical_ticks);
    let (vertical, left_ticks, bar_ticks) = match &figure.content {
        Content::Line(_) => (values, value_ticks, None),
        Content::Image { vertical, .. } => {
            let scale = Scale::linear(vertical.range);
            (scale, scale.ticks(&vertical.quantity, vertical_ticks), Some(value_ticks))
        }
    };
    let left = painter.breadth(&left_ticks)?;
    let right = bar_ticks
        .as_ref()
        .map_or(Ok(2.0 * em), |ticks| painter.breadth(ticks).map(|ticks| ticks + 1.8 * em))?;
    let rows = (3.7 * em) as usize..(height - 3.3 * em) as usize;
    let frame = Frame { columns: left as usize..(width - right) as usize, rows };

    let has_holes = match &figure.content {
        Content::Line(points) => painter.curve(&frame, points, [&horizontal, &vertical])?,
        Content::Image { rasters, is_histogram, .. } => {
            let colour = |value: f64| {
                if *is_histogram && value == 0.0 { WHITE } else { values.colour(values.place(value)) }
            };
            painter.image(&frame, rasters, [&horizontal, &vertical], colour)
        }
    };
    let levels = painter.outlines(&frame, figure, [&horizontal, &vertical])?;
    painter.rectangle(&frame, [(0.0, 1.0); 2], 0.05, INK)?;
    painter
        .bottom_axis(&frame, &horizontal.ticks(&figure.horizontal.quantity, (width / em / 4.0) as usize))?;
    painter.side_axis(&frame, &left_ticks, -1.0)?;
    if let Some(ticks) = bar_ticks {
        let start = frame.columns.end + (0.8 * em) as usize;
        let bar = Frame { columns: start..start + em as usize, ..frame.clone() };
        for (row, place) in bar.up() {
            painter.canvas.row(row, bar.columns.clone()).fill(values.colour(place));
        }
        painter.rectangle(&bar, [(0.0, 1.0); 2], 0.05, INK)?;
        painter.side_axis(&bar, &ticks, 1.0)?;
    }
    painter.heading(&frame, figure, &levels, has_holes)?;
    Ok(painter.canvas)
}

fn level_colour(level: usize) -> Colour {
    LEVEL_COLOURS[(level - 1) % LEVEL_COLOURS.len()]
}

impl Painter {
    fn style(&self, size: f64, anchor: HPos) -> Text {
        Text { size: size * self.em, colour: INK, anchor, is_upright: false }
    }

    fn hatching(&self, column: usize, row: usize) -> Colour {
        let period = (0.5 * self.em) as usize;
        HATCHING[usize::from((column + row) % period > period / 5)]
    }

    /// Gives whether a hole shows.
    fn image(
        &mut self,
        frame: &Frame,
        rasters: &[Raster],
        [horizontal, vertical]: [&Scale; 2],
        colour: impl Fn(f64) -> Colour,
    ) -> bool {
        let mut has_holes = false;
        let colours: Vec<_> = rasters
            .iter()
            .map(|raster| raster.values.mapv(|value| (!value.is_nan()).then(|| colour(value))))
            .collect();
        let columns: Vec<Vec<Option<usize>>> = (rasters.iter())
            .map(|raster| {
                frame.across().map(|place| raster.locators[0](horizontal.coordinate(place))).collect()
            })
            .collect();
        let mut pixels: Vec<Option<Colour>> = vec![None; frame.columns.len()];
        for (row, place) in frame.up() {
            pixels.fill(None);
            for ((raster, colours), columns) in rasters.iter().zip(&colours).zip(&columns) {
                let Some(cell) = raster.locators[1](vertical.coordinate(place)) else { continue };
                let colours = colours.column(cell).to_vec();
                for (pixel, column) in pixels.iter_mut().zip(columns) {
                    *pixel = pixel.or(column.and_then(|column| colours[column]));
                }
            }
            has_holes |= pixels.contains(&None);
            for (column, pixel) in frame.columns.clone().zip(&pixels) {
                let shown = pixel.unwrap_or_else(|| self.hatching(column, row));
                self.canvas.row(row, column..column + 1)[0] = shown;
            }
        }
        has_holes
    }

    /// Gives whether a hole shows.
    fn curve(
        &mut self,
        frame: &Frame,
        points: &[(f64, f64)],
        [horizontal, vertical]: [&Scale; 2],
    ) -> Result<bool> {
        let mut has_holes = false;
        for (column, place) in frame.columns.clone().zip(frame.across()) {
            let coordinate = horizontal.coordinate(place);
            let next = points.partition_point(|point| point.0 < coordinate);
            let around = points[next.saturating_sub(1)..].iter().take(2);
            let nearest = around.min_by(|a, b| (a.0 - coordinate).abs().total_cmp(&(b.0 - coordinate).abs()));
            if nearest.is_some_and(|point| point.1.is_nan()) {
                has_holes = true;
                for row in frame.rows.clone() {
                    self.canvas.row(row, column..column + 1)[0] = self.hatching(column, row);
                }
            }
        }
        for run in points.split(|point| point.1.is_nan()) {
            let mut run: Vec<Point> =
                run.iter().map(|&(x, y)| frame.point(horizontal.place(x), vertical.place(y))).collect();
            if let [(x, y)] = run[..] {
                run = vec![(x - 0.1 * self.em, y), (x + 0.1 * self.em, y)];
            }
            self.canvas.line(&run, 0.1 * self.em, CURVE)?;
        }
        Ok(has_holes)
    }

    /// Gives the levels that show.
    fn outlines(&mut self, frame: &Frame, figure: &Figure, scales: [&Scale; 2]) -> Result<BTreeSet<usize>> {
        let mut levels = BTreeSet::new();
        for outline in &figure.outlines {
            let places = [0, 1].map(|axis| {
                outline
                    .ranges
                    .get(axis)
                    .map_or((0.0, 1.0), |&(low, high)| (scales[axis].place(low), scales[axis].place(high)))
            });
            if places.iter().all(|&(low, high)| low < 1.0 && high > 0.0) {
                self.rectangle(frame, places, 0.07, level_colour(outline.level))?;
                levels.insert(outline.level);
            }
        }
        Ok(levels)
    }

    /// Draws those sides that lie within the frame.
    fn rectangle(
        &mut self,
        frame: &Frame,
        [(left, right), (low, high)]: [(f64, f64); 2],
        width: f64,
        colour: Colour,
    ) -> Result<()> {
        let is_within = |place: &f64| (0.0..=1.0).contains(place);
        let upright =
            [left, right].into_iter().filter(is_within).map(|x| [frame.point(x, low), frame.point(x, high)]);
        let level =
            [low, high].into_iter().filter(is_within).map(|y| [frame.point(left, y), frame.point(right, y)]);
        upright.chain(level).try_for_each(|side| self.canvas.line(&side, width * self.em, colour))
    }

    fn bottom_axis(&mut self, frame: &Frame, ticks: &Ticks) -> Result<()> {
        let (em, mut free_from) = (self.em, 0.0);
        for (place, text) in &ticks.marks {
            let ((x, y), half) = (frame.point(*place, 0.0), canvas::length(text, 0.9 * em)? / 2.0);
            self.canvas.line(&[(x, y), (x, y + 0.3 * em)], 0.05 * em, INK)?;
            if x - half > free_from {
                self.canvas.text(text, (x, y + 0.95 * em), self.style(0.9, HPos::Center))?;
                free_from = x + half + 0.4 * em;
            }
        }
        let (x, y) = frame.point(0.5, 0.0);
        self.canvas.text(&ticks.label, (x, y + 2.25 * em), self.style(1.0, HPos::Center)).map(drop)
    }

    /// The room that an axis at the side takes.
    fn breadth(&self, ticks: &Ticks) -> Result<f64> {
        let lengths = ticks.marks.iter().map(|(_, text)| canvas::length(text, 0.9 * self.em));
        Ok(lengths.collect::<Result<Vec<_>>>()?.into_iter().fold(0.0, f64::max) + 2.6 * self.em)
    }

    /// `outwards` is -1 for the left side and 1 for the right.
    fn side_axis(&mut self, frame: &Frame, ticks: &Ticks, outwards: f64) -> Result<()> {
        let (em, anchor) = (self.em, if outwards < 0.0 { HPos::Right } else { HPos::Left });
        for (place, text) in &ticks.marks {
            let (x, y) = frame.point(outwards, *place);
            self.canvas.line(&[(x, y), (x + outwards * 0.3 * em, y)], 0.05 * em, INK)?;
            self.canvas.text(text, (x + outwards * 0.5 * em, y), self.style(0.9, anchor))?;
        }
        let ((x, y), style) =
            (frame.point(outwards, 0.5), Text { is_upright: true, ..self.style(1.0, HPos::Center) });
        let x = x + outwards * (self.breadth(ticks)? - 1.2 * em);
        self.canvas.text(&ticks.label, (x, y), style).map(drop)
    }

    /// The title, and under it the notes and the legend.
    fn heading(
        &mut self,
        frame: &Frame,
        figure: &Figure,
        levels: &BTreeSet<usize>,
        has_holes: bool,
    ) -> Result<()> {
        let (em, (left, top)) = (self.em, frame.point(0.0, 1.0));
        let room = self.canvas.size().0 - left - em;
        let fitting = |text: &str, size: f64| {
            canvas::length(text, size * em).map(|length| size * (room / length).min(1.0))
        };
        let style = self.style(fitting(&figure.title, 1.2)?, HPos::Left);
        self.canvas.text(&figure.title, (left, top - 2.4 * em), style)?;

        let mut parts = vec![(figure.notes.join(",  "), FAINT_INK)];
        parts.extend(levels.iter().map(|&level| (format!("    □ level {level}"), level_colour(level))));
        parts.extend(has_holes.then(|| ("    ▨ no value".into(), FAINT_INK)));
        let size = fitting(&parts.iter().map(|(text, _)| text.as_str()).collect::<String>(), 0.85)?;
        let mut x = left;
        for (text, colour) in parts {
            x += self.canvas.text(
                &text,
                (x, top - 0.95 * em),
                Text { colour, ..self.style(size, HPos::Left) },
            )?;
        }
        Ok(())
    }
}
