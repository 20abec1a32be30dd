//! Cells to nested arrays.

use std::ops::Range;

use openpmd_core::{Context, Dims, Result, engine};

use super::{Cells, Kind};
use crate::syntax::Syntax;

/// The cells that one thread prints at a time.
const SEGMENT: usize = 16 << 10;

/// Printing a number takes about as long as copying this many bytes.
const COST_OF_A_NUMBER: usize = 64;

impl Cells {
    /// Prints on the calling thread. Without axes, that is the one cell with no brackets.
    pub(crate) fn print(&self, syntax: Syntax, out: &mut String) {
        if self.is_present.is_empty() {
            return out.push_str("[]");
        }
        self.print_segment(0..self.is_present.len(), syntax, out);
    }

    pub(crate) fn print_on_all_cores(
        &self,
        syntax: Syntax,
        context: &Context,
        out: &mut String,
    ) -> Result<()> {
        let count = self.is_present.len();
        if count <= SEGMENT {
            self.print(syntax, out);
            return Ok(());
        }
        out.extend(engine::map(context, count.div_ceil(SEGMENT), count * COST_OF_A_NUMBER, |_, number| {
            let mut text = String::new();
            self.print_segment(number * SEGMENT..count.min((number + 1) * SEGMENT), syntax, &mut text);
            Ok(text)
        })?);
        Ok(())
    }

    /// Each cell comes with the punctuation that follows it, so segments join up.
    fn print_segment(&self, cells: Range<usize>, syntax: Syntax, out: &mut String) {
        let (rank, kind) = (self.shape.len(), Kind::of(self.datatype));
        let (mut index, mut rest): (Dims, _) = (self.shape.clone(), cells.start);
        for side in index.iter_mut().rev() {
            (*side, rest) = (rest % *side, rest / *side);
        }
        let repeat =
            |bracket: char, count: usize, out: &mut String| (0..count).for_each(|_| out.push(bracket));
        if cells.start == 0 {
            repeat('[', rank, out);
        }
        for cell in cells {
            match (self.cell(cell), self.is_present[cell]) {
                (&[re, im], true) => {
                    out.push('[');
                    print_number(kind, re, syntax, out);
                    out.push(',');
                    print_number(kind, im, syntax, out);
                    out.push(']');
                }
                ([_, _], false) => out.push_str("[null,null]"),
                (words, true) => print_number(kind, words[0], syntax, out),
                (_, false) => out.push_str("null"),
            }
            let mut ended = 0;
            for (position, &side) in index.iter_mut().zip(&self.shape).rev() {
                *position += 1;
                if *position < side {
                    break;
                }
                (*position, ended) = (0, ended + 1);
            }
            repeat(']', ended, out);
            if ended < rank {
                out.push(',');
                // openPMD-api's TOML parser slows down on long lines.
                if syntax == Syntax::Toml && (ended > 0 || index[rank - 1].is_multiple_of(8)) {
                    out.push('\n');
                }
                repeat('[', ended, out);
            }
        }
    }
}

#[inline]
fn print_number(kind: Kind, word: u64, syntax: Syntax, out: &mut String) {
    match kind {
        Kind::Bool => out.push_str(if word == 0 { "false" } else { "true" }),
        Kind::Unsigned if syntax == Syntax::Json => out.push_str(itoa::Buffer::new().format(word)),
        // TOML's integers are signed, so the upper half of u64 wraps.
        Kind::Signed | Kind::Unsigned => out.push_str(itoa::Buffer::new().format(word as i64)),
        Kind::Float if f64::from_bits(word).is_nan() => out.push_str("nan"),
        Kind::Float => out.push_str(zmij::Buffer::new().format(f64::from_bits(word))),
    }
}
