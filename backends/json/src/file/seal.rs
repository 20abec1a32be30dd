//! The last bytes of a file of ours. They say where its tail belongs, and whether its writer has finished.

use std::fs::File;
use std::os::unix::fs::FileExt;

use openpmd_core::Probe;

use crate::keys;
use crate::syntax::Syntax;

const VERSION: &str = "1";

/// The version, the lengths of the body and the tail, the checksum and the state, with spaces between.
const FIELDS_LENGTH: usize = VERSION.len() + 17 + 17 + 9 + 2;

const CLOSED: u8 = b'c';
const STATES: [(u8, Probe); 3] = [(b'n', Probe::Unfinished), (b'o', Probe::Active), (CLOSED, Probe::Ready)];

/// The end of a document: the text that each commit replaces, up to and including the seal.
#[derive(Clone)]
pub(crate) struct Tail {
    /// The length of the body, which commits only add to.
    pub(super) start: u64,
    pub(super) bytes: Vec<u8>,
    syntax: Syntax,
}

/// The text before and after the fields.
fn frame(syntax: Syntax) -> (String, &'static str) {
    match syntax {
        Syntax::Json => (format!(",\"{}\":\"", keys::SEAL), "\"}\n"),
        Syntax::Toml => (format!("# {} ", keys::SEAL), "\n"),
    }
}

impl Tail {
    pub(super) fn new(start: u64, text: &[u8], state: Probe, syntax: Syntax) -> Self {
        let (before, after) = frame(syntax);
        let (length, checksum) = (text.len(), crc32fast::hash(text));
        let seal = format!("{before}{VERSION} {start:016x} {length:016x} {checksum:08x} ?{after}");
        let mut tail = Self { start, bytes: [text, seal.as_bytes()].concat(), syntax };
        tail.set_state(state);
        tail
    }

    /// The tail that ends at `end`, if it is intact and no edit has moved it. After a NUL byte, which no text
    /// has, it is the copy that a commit under way has put aside.
    pub(crate) fn read(file: &File, end: u64, syntax: Syntax) -> Option<Self> {
        let read = |start: u64, length: u64| {
            let mut bytes = vec![0; length as usize];
            file.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
        };
        let (before, after) = frame(syntax);
        let seal_length = (before.len() + FIELDS_LENGTH + after.len()) as u64;
        let seal_start = end.checked_sub(seal_length)?;
        let seal = read(seal_start, seal_length)?;
        let mut fields = str::from_utf8(&seal).ok()?.strip_prefix(&before)?.strip_suffix(after)?.split(' ');
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        let (_version, start, length, _checksum) = (number()?, number()?, number()?, number()?);
        let letter = *fields.next()?.as_bytes().first()?;
        let &(_, state) = STATES.iter().find(|(known, _)| *known == letter)?;
        let position = seal_start.checked_sub(length)?;
        if position != start && (position < start || read(position - 1, 1)? != [0]) {
            return None;
        }
        Some(Self::new(start, &read(position, length)?, state, syntax))
            .filter(|tail| tail.bytes.ends_with(&seal))
    }

    pub(crate) fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub(super) fn state_position(&self) -> usize {
        self.bytes.len() - frame(self.syntax).1.len() - 1
    }

    pub(crate) fn state(&self) -> Probe {
        let letter = self.bytes[self.state_position()];
        STATES.iter().find(|(known, _)| *known == letter).map_or(Probe::Ready, |&(_, state)| state)
    }

    /// The position in the file, and the byte to put there, that mark it as closed.
    pub(crate) fn closing_flag(&self) -> (u64, u8) {
        (self.start + self.state_position() as u64, CLOSED)
    }

    /// Makes the bytes of a file the closed document that ends in this tail.
    pub(crate) fn close_document(mut self, bytes: &mut Vec<u8>) {
        self.set_state(Probe::Ready);
        bytes.truncate(self.start as usize);
        bytes.extend(self.bytes);
    }

    pub(super) fn set_state(&mut self, state: Probe) {
        let position = self.state_position();
        self.bytes[position] =
            STATES.iter().find(|(_, known)| *known == state).map_or(CLOSED, |&(letter, _)| letter);
    }
}
