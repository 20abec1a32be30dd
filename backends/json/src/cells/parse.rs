//! Nested arrays to cells.
//!
//! The text is known to be valid JSON. Numbers are parsed here, by their declared type, so none is rounded twice.

use openpmd_core::{Datatype, Dims, MAX_RANK};

use super::{Cells, Kind, parts};
use crate::syntax::Syntax;

/// TOML is read by way of JSON, in which these strings stand for its `nan`, `inf` and `-inf`.
pub(crate) const NON_FINITE: [(&str, f64); 3] =
    [(r#""\u0000nan""#, f64::NAN), (r#""\u0000inf""#, f64::INFINITY), (r#""\u0000-inf""#, f64::NEG_INFINITY)];

/// What is wrong, and at which byte of the text.
pub(crate) struct Fault {
    pub(crate) position: usize,
    pub(crate) reason: String,
}

impl Cells {
    /// `syntax` is that of the file that the text came from. A bare value gives cells without axes.
    pub(crate) fn parse(text: &str, datatype: Datatype, syntax: Syntax) -> Result<Self, Fault> {
        let (bytes, kind) = (text.as_bytes(), Kind::of(datatype));
        // The length of the arrays at each depth, and the items so far in each open array.
        let (mut lengths, mut counts) = (Vec::<Option<usize>>::new(), Vec::<usize>::new());
        let (mut words, mut is_present) = (Vec::new(), Vec::new());
        let mut position = 0;
        while let Some(&byte) = bytes.get(position) {
            let fault = move |reason: String| Fault { position, reason };
            let uneven = || fault("its arrays are not nested equally deep".into());
            let mut length = 1;
            match byte {
                b',' | b' ' | b'\n' | b'\r' | b'\t' => {}
                b'[' => {
                    if counts.len() > MAX_RANK {
                        return Err(fault(format!("it has more than {MAX_RANK} axes")));
                    }
                    if counts.len() == lengths.len() {
                        if !words.is_empty() {
                            return Err(uneven());
                        }
                        lengths.push(None);
                    }
                    counts.last_mut().into_iter().for_each(|count| *count += 1);
                    counts.push(0);
                }
                b']' => {
                    let count = counts.pop().ok_or_else(uneven)?;
                    let expected = *lengths[counts.len()].get_or_insert(count);
                    if count != expected {
                        return Err(fault(format!(
                            "a row has {count} values, but an earlier one has {expected}"
                        )));
                    }
                }
                _ => {
                    let is_end = |byte: &u8| matches!(byte, b',' | b']' | ..=b' ');
                    length = bytes[position..].iter().position(is_end).unwrap_or(bytes.len() - position);
                    let token = &text[position..position + length];
                    let word = if token == "null" { Some(0) } else { parse_number(token, kind, syntax) };
                    words.push(word.ok_or_else(|| fault(format!("{token:.40} is no {datatype}")))?);
                    is_present.push(token != "null");
                    if counts.len() != lengths.len() {
                        return Err(uneven());
                    }
                    counts.last_mut().into_iter().for_each(|count| *count += 1);
                }
            }
            position += length;
        }
        let mut cells =
            Self { datatype, shape: lengths.into_iter().flatten().collect::<Dims>(), words, is_present };
        if parts(datatype).1 == 2 && !cells.words.is_empty() {
            cells.pair_up()?;
        }
        Ok(cells)
    }

    fn pair_up(&mut self) -> Result<(), Fault> {
        if self.shape.pop() != Some(2) {
            return Err(Fault { position: 0, reason: "a complex value is a pair, [re, im]".into() });
        }
        self.is_present = self.is_present.chunks_exact(2).map(|pair| pair[0] && pair[1]).collect();
        Ok(())
    }
}

#[inline]
fn parse_number(token: &str, kind: Kind, syntax: Syntax) -> Option<u64> {
    let real = || token.parse::<f64>().ok().filter(|value| value.is_finite());
    // Past 2^53, a float may be an integer that some tool has rounded.
    let whole = || real().filter(|value| value.fract() == 0.0 && value.abs() < 2f64.powi(53));
    let integer = || token.parse::<i64>().ok().or_else(|| Some(whole()? as i64));
    match kind {
        Kind::Float => {
            let named = || NON_FINITE.iter().find(|(name, _)| syntax == Syntax::Toml && *name == token);
            real().or_else(|| Some(named()?.1)).map(f64::to_bits)
        }
        Kind::Bool => token.parse::<bool>().ok().map(u64::from).or_else(|| integer()?.try_into().ok()),
        Kind::Unsigned if syntax == Syntax::Json => token.parse().ok().or_else(|| integer()?.try_into().ok()),
        Kind::Signed | Kind::Unsigned => integer().map(|value| value as u64),
    }
}
