//! Text, JSON and progress for the user.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Escapes control characters, with which a name in a file could drive the terminal or forge a line.
pub(crate) fn printable(text: impl Display) -> String {
    let mut escaped = String::new();
    for character in text.to_string().chars() {
        if character.is_control() {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Prints a line on stderr.
pub(crate) fn note(label: &str, message: impl Display) {
    // If stderr is closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{label}: {}", printable(message));
}

pub(crate) fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// For the last output of a command, whose exit status stands even if nobody reads.
pub(crate) fn ignore_closed_pipe(printed: io::Result<()>) -> io::Result<()> {
    printed.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// Prints rows in aligned columns.
pub(crate) fn table<const COLUMNS: usize>(
    out: &mut impl Write,
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> io::Result<()> {
    /// A longer cell pushes its own row out of line, and leaves the others alone.
    const MAX_WIDTH: usize = 80;
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(printable)).collect();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(MAX_WIDTH)
    });
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())
    })
}

pub(crate) fn json(out: &mut impl Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// A bar on stderr, which shows only if that is a terminal and vanishes when dropped.
pub(crate) fn progress(total: usize, unit: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {wide_bar} {human_pos}/{human_len} {msg}, {eta} left")
            .expect("the template is valid");
    let bar = ProgressBar::new(total as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.set_message(unit);
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
