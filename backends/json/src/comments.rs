//! Saving the comments of a TOML file that is written anew, in another order.

use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use crate::keys;

/// The comments of a valid document, as lines for the top of the new one. Those of each key or table follow a line
/// that names it. What was at the top already gets none, so gathering again adds nothing.
pub(crate) fn gather(text: &str) -> String {
    let (mut gathered, mut waiting) = (String::new(), String::new());
    // The header of the current table, where the current statement starts, and how many brackets it has open.
    let (mut table, mut start, mut depth) = ("", None, 0usize);
    let (mut end, seal) = (0, format!("# {} ", keys::SEAL));
    for token in Source::new(text).lex() {
        let span = token.span().start()..token.span().end();
        match token.kind() {
            TokenKind::Comment if !text[span.clone()].starts_with(&seal) => {
                let lines = if end == 0 { &mut gathered } else { &mut waiting };
                lines.extend([&text[span], "\n"]);
            }
            TokenKind::Newline | TokenKind::Eof if depth == 0 => {
                let Some(statement) = start.take().map(|start| &text[start..end]) else { continue };
                let is_header = statement.starts_with('[');
                table = if is_header { statement } else { table };
                if !waiting.is_empty() {
                    let key = statement.split('=').next().filter(|_| !is_header).unwrap_or_default();
                    let place = format!("{} {}", abridged(table), abridged(key));
                    gathered.extend(["# At ", place.trim(), ":\n", &std::mem::take(&mut waiting)]);
                }
            }
            TokenKind::Comment | TokenKind::Newline | TokenKind::Whitespace | TokenKind::Eof => {}
            kind => {
                match kind {
                    TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth += 1,
                    TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                        depth = depth.saturating_sub(1)
                    }
                    _ => {}
                }
                (start, end) = (start.or(Some(span.start)), span.end);
            }
        }
    }
    if !waiting.is_empty() {
        gathered.extend(["# At the end:\n", &waiting]);
    }
    gathered
}

/// A header is repeated for each of its keys, so a huge one must not multiply the size of the file.
fn abridged(name: &str) -> &str {
    name.char_indices().nth(120).map_or(name, |(end, _)| &name[..end])
}
