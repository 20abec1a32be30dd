//! Reading particle ids from a file: one on each line, or a table with a column named `id`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// From here on, a float no longer tells neighbouring integers apart.
const EXACT_BELOW: u64 = 1 << 53;

pub(super) fn read(path: &Path) -> Result<Vec<u64>> {
    let text =
        String::from_utf8(std::fs::read(path)?).ok().context("it is not UTF-8 text; save it as that")?;
    ensure!(!text.contains('\0'), "it is not UTF-8 text; save it as that");
    let text = text.trim_start_matches('\u{feff}');
    let header = Header::find(text);
    let (start, column, width) =
        header.as_ref().map_or((0, 0, 1), |header| (header.start, header.column, header.width));
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(header.is_some())
        .delimiter(header.as_ref().map_or(b',', |header| header.delimiter))
        .flexible(true)
        .from_reader(&text.as_bytes()[start..]);

    let (mut ids, mut record) = (Vec::new(), csv::StringRecord::new());
    while reader.read_record(&mut record)? {
        let is_blank = |field: &str| field.trim().is_empty();
        if record.iter().all(is_blank) || record[0].trim_start().starts_with('#') {
            continue;
        }
        let id = if record.iter().skip(width).all(is_blank) {
            parse(record.get(column).unwrap_or_default().trim())
        } else {
            Err(
                "has too many columns; give one id on each line, without commas, or a header that names a column id",
            )
        };
        match id {
            Ok(id) => ids.push(id),
            Err(reason) => {
                let rest = &text[start + record.position().map_or(0, csv::Position::byte) as usize..];
                let rest = rest.trim_start_matches(['\r', '\n']);
                let number = 1 + text[..text.len() - rest.len()].matches('\n').count();
                let line: String = rest.chars().take_while(|c| !matches!(c, '\r' | '\n')).take(60).collect();
                bail!("line {number} {reason}: {line:?}")
            }
        }
    }
    // A header alone is what an empty selection leaves. Nothing at all is what a failed export leaves.
    ensure!(header.is_some() || !ids.is_empty(), "it has no ids");
    Ok(ids)
}

struct Header {
    /// Where its line begins. Lines before it are titles.
    start: usize,
    delimiter: u8,
    column: usize,
    width: usize,
}

impl Header {
    /// Looks no further than the first line that is an id, so that none is taken for a title.
    fn find(text: &str) -> Option<Self> {
        let is_id = |line: &str| parse(line.trim().trim_matches('"')).is_ok();
        let mut start = 0;
        for line in text.split_inclusive(['\r', '\n']).take_while(|line| !is_id(line)) {
            let split_by = |delimiter| {
                let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(line.as_bytes());
                let names = reader.headers().ok()?;
                let column = names.iter().position(|name| name.trim().eq_ignore_ascii_case("id"))?;
                Some(Self { start, delimiter, column, width: names.len() })
            };
            // Making a reader takes far longer than this search.
            if line.to_ascii_lowercase().contains("id")
                && let Some(header) = DELIMITERS.into_iter().find_map(split_by)
            {
                return Some(header);
            }
            start += line.len();
        }
        None
    }
}

/// Whole numbers only: `1.23E+18`, as a spreadsheet saves an id, is another id.
fn parse(field: &str) -> Result<u64, &'static str> {
    match (field.parse(), field.strip_suffix(".0").map(str::parse)) {
        (Ok(id), _) | (_, Some(Ok(id @ ..EXACT_BELOW))) => Ok(id),
        _ if field.contains(['.', 'e', 'E']) && field.parse::<f64>().is_ok() => {
            Err("has a float, which may have lost digits; save ids as integers or as text")
        }
        _ => Err("has no id, which is a whole number from 0 to 2^64 - 1"),
    }
}
