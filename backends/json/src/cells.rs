//! Arrays as a text file shows them: every number is 64 bits wide, and a cell may be `null`.

mod parse;
mod print;

use openpmd_core::{Datatype, Dims, Element, Number, with_element};

pub(crate) use self::parse::{Fault, NON_FINITE};
use crate::syntax::Syntax;

/// The numbers of an array in C order. A complex cell has two.
pub(crate) struct Cells {
    pub(crate) datatype: Datatype,
    pub(crate) shape: Dims,
    /// The bits of an `f64`, `i64` or `u64`, by the [`Kind`]. They are 0 in a `null` cell.
    pub(crate) words: Vec<u64>,
    /// For each cell, whether it is other than `null`.
    pub(crate) is_present: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Bool,
    Signed,
    Unsigned,
    Float,
}

impl Kind {
    fn of(datatype: Datatype) -> Self {
        match datatype {
            Datatype::Bool => Self::Bool,
            Datatype::Char | Datatype::I8 | Datatype::I16 | Datatype::I32 | Datatype::I64 => Self::Signed,
            Datatype::U8 | Datatype::U16 | Datatype::U32 | Datatype::U64 => Self::Unsigned,
            _ => Self::Float,
        }
    }

    #[inline]
    fn word(self, number: Number) -> u64 {
        match number {
            Number::Integer(value) if self != Self::Float => value as u64,
            // Text has one NaN.
            _ => Some(number.parts().0).filter(|value| !value.is_nan()).unwrap_or(f64::NAN).to_bits(),
        }
    }

    #[inline]
    fn number(self, word: u64) -> Number {
        match self {
            Self::Bool | Self::Unsigned => Number::Integer(word.into()),
            Self::Signed => Number::Integer((word as i64).into()),
            Self::Float => Number::Real(f64::from_bits(word)),
        }
    }
}

/// The type of a cell's numbers, and how many it has.
fn parts(datatype: Datatype) -> (Datatype, usize) {
    match datatype {
        Datatype::ComplexF32 => (Datatype::F32, 2),
        Datatype::ComplexF64 => (Datatype::F64, 2),
        Datatype::ComplexLongDouble => (Datatype::LongDouble, 2),
        real => (real, 1),
    }
}

impl Cells {
    /// What `syntax` can show of packed values, and the ascending numbers of the cells that it cannot show exactly.
    pub(crate) fn of(datatype: Datatype, shape: Dims, bytes: &[u8], syntax: Syntax) -> (Self, Vec<usize>) {
        let (part, count) = parts(datatype);
        let (words, mut inexact) = with_element!(part, T => to_words::<T>(bytes, syntax));
        for position in &mut inexact {
            *position /= count;
        }
        inexact.dedup();
        let mut cells = Self { datatype, shape, is_present: vec![true; words.len() / count], words };
        if syntax == Syntax::Json {
            for &cell in &inexact {
                if cells.cell(cell).iter().any(|&word| !f64::from_bits(word).is_finite()) {
                    cells.blank(cell..cell + 1, syntax);
                }
            }
        }
        (cells, inexact)
    }

    /// The packed values, with 0 for `null`. Fails with the first cell that the type cannot hold.
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>, usize> {
        let (part, count) = parts(self.datatype);
        with_element!(part, T => to_bytes::<T>(&self.words)).map_err(|position| position / count)
    }

    fn cell(&self, cell: usize) -> &[u64] {
        let count = parts(self.datatype).1;
        &self.words[cell * count..][..count]
    }

    /// What TOML, which lacks `null`, has in an unwritten cell.
    fn filler(&self) -> u64 {
        if Kind::of(self.datatype) == Kind::Float { f64::NAN.to_bits() } else { 0 }
    }

    pub(crate) fn holds_filler(&self, cell: usize) -> bool {
        self.cell(cell).iter().all(|&word| word == self.filler())
    }

    /// Makes cells look unwritten.
    pub(crate) fn blank(&mut self, cells: std::ops::Range<usize>, syntax: Syntax) {
        let (count, word) = (parts(self.datatype).1, if syntax == Syntax::Json { 0 } else { self.filler() });
        self.words[cells.start * count..cells.end * count].fill(word);
        self.is_present[cells].fill(syntax == Syntax::Toml);
    }
}

fn to_words<T: Element>(bytes: &[u8], syntax: Syntax) -> (Vec<u64>, Vec<usize>) {
    let (kind, mut inexact) = (Kind::of(T::DATATYPE), Vec::new());
    let words = bytes.chunks_exact(size_of::<T>()).enumerate().map(|(position, bytes)| {
        let value = T::from_bytes(bytes);
        let word = kind.word(value.to_number());
        if kind == Kind::Float {
            let is_shown = syntax == Syntax::Toml || f64::from_bits(word).is_finite();
            let shown = T::from_number(kind.number(word)).filter(|_| is_shown);
            if shown.is_none_or(|shown| bytemuck::bytes_of(&shown) != bytemuck::bytes_of(&value)) {
                inexact.push(position);
            }
        }
        word
    });
    (words.collect(), inexact)
}

fn to_bytes<T: Element>(words: &[u64]) -> Result<Vec<u8>, usize> {
    let (kind, mut bytes) = (Kind::of(T::DATATYPE), Vec::with_capacity(words.len() * size_of::<T>()));
    for (position, &word) in words.iter().enumerate() {
        bytes.extend_from_slice(bytemuck::bytes_of(&T::from_number(kind.number(word)).ok_or(position)?));
    }
    Ok(bytes)
}
