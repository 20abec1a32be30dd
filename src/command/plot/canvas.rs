//! Pixels, lines and text. All is drawn at twice the size and then averaged, which smooths the edges.

use std::ops::Range;

use anyhow::{Result, anyhow};
use plotters::coord::Shift;
use plotters::prelude::{
    BitMapBackend, Color, DrawingArea, FontStyle, FontTransform, IntoDrawingArea, IntoFont, PathElement,
    RGBColor,
};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::command::terminal;

const OVERSAMPLING: usize = 2;
const FONT: &str = "DejaVu Sans";

/// No picture has room for more characters in a line.
const MAX_TEXT: usize = 400;

pub(super) type Colour = [u8; 3];

/// From the left and from the top, in the canvas' pixels.
pub(super) type Point = (f64, f64);

pub(super) const WHITE: Colour = [255; 3];

#[derive(Clone, Copy)]
pub(super) struct Text {
    pub(super) size: f64,
    pub(super) colour: Colour,
    /// Which end of the text lies at the point.
    pub(super) anchor: HPos,
    /// Whether it reads from the bottom up.
    pub(super) is_upright: bool,
}

pub(super) struct Canvas {
    width: usize,
    height: usize,
    pixels: Vec<Colour>,
}

impl Canvas {
    /// For a picture of this size.
    pub(super) fn new((width, height): (u32, u32)) -> Result<Self> {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| anyhow!("the embedded font cannot be read"))?;
        let (width, height) = (width as usize * OVERSAMPLING, height as usize * OVERSAMPLING);
        Ok(Self { width, height, pixels: vec![WHITE; width * height] })
    }

    pub(super) fn size(&self) -> Point {
        (self.width as f64, self.height as f64)
    }

    pub(super) fn row(&mut self, row: usize, columns: Range<usize>) -> &mut [Colour] {
        &mut self.pixels[row * self.width..][columns]
    }

    pub(super) fn line(&mut self, points: &[Point], width: f64, [red, green, blue]: Colour) -> Result<()> {
        let (area, style) =
            (self.area(), RGBColor(red, green, blue).stroke_width(width.round().max(1.0) as u32));
        // Each segment by itself, since joins at sharp angles would grow spikes.
        for pair in points.windows(2) {
            area.draw(&PathElement::new([pixel(pair[0]), pixel(pair[1])], style))?;
        }
        Ok(())
    }

    /// Draws one line of text, centred on the point across its direction, and gives its length.
    pub(super) fn text(&mut self, text: &str, point: Point, style: Text) -> Result<f64> {
        let Text { size, colour: [red, green, blue], anchor, is_upright } = style;
        let turn = if is_upright { FontTransform::Rotate270 } else { FontTransform::None };
        let font = (FONT, size).into_font().transform(turn).color(&RGBColor(red, green, blue));
        // Plotters centres text on its descenders too, which puts digits too high.
        let point =
            if is_upright { (point.0 + 0.1 * size, point.1) } else { (point.0, point.1 + 0.1 * size) };
        self.area().draw_text(&shown(text), &font.pos(Pos::new(anchor, VPos::Center)), pixel(point))?;
        length(text, size)
    }

    fn area(&mut self) -> DrawingArea<BitMapBackend<'_>, Shift> {
        BitMapBackend::with_buffer(self.pixels.as_flattened_mut(), (self.width as u32, self.height as u32))
            .into_drawing_area()
    }

    pub(super) fn into_png(self) -> Result<Vec<u8>> {
        let mut averages = Vec::with_capacity(self.pixels.len());
        for rows in self.pixels.chunks_exact(self.width * OVERSAMPLING) {
            let (upper, lower) = rows.split_at(self.width);
            for ([a, b], [c, d]) in
                upper.as_chunks::<OVERSAMPLING>().0.iter().zip(lower.as_chunks::<OVERSAMPLING>().0)
            {
                for channel in 0..3 {
                    let sum = u16::from(a[channel])
                        + u16::from(b[channel])
                        + u16::from(c[channel])
                        + u16::from(d[channel]);
                    averages.push(((sum + 2) / 4) as u8);
                }
            }
        }
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(
            &mut bytes,
            (self.width / OVERSAMPLING) as u32,
            (self.height / OVERSAMPLING) as u32,
        );
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&averages)?;
        writer.finish()?;
        Ok(bytes)
    }
}

/// The length of a line of text, once there is a canvas.
pub(super) fn length(text: &str, size: f64) -> Result<f64> {
    Ok((FONT, size).into_font().box_size(&shown(text))?.0.into())
}

fn shown(text: &str) -> String {
    terminal::printable(text).chars().take(MAX_TEXT).collect()
}

fn pixel((x, y): Point) -> (i32, i32) {
    (x.round() as i32, y.round() as i32)
}
