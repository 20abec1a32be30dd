//! Headers of groups, in version 2.
//!
//! Ours have two chunks. The first is small, and new with each commit. It continues in the body, which holds the
//! attributes and serves for as long as they stay the same.

use std::ops::Range;

use super::{IndexPlace, Tail, UNDEFINED, number};
use crate::library::MAX_COMPACT;

// The kinds of messages.
pub(super) const LINK_INFO: u8 = 0x02;
pub(super) const LINK: u8 = 0x06;
const GROUP_INFO: u8 = 0x0a;
pub(super) const ATTRIBUTE: u8 = 0x0c;
pub(super) const COMMENT: u8 = 0x0d;
pub(super) const CONTINUATION: u8 = 0x10;
const ATTRIBUTE_INFO: u8 = 0x15;

/// The kind, the length and the flags.
const MESSAGE_PREFIX: usize = 4;

/// The flags of a header that states its limits for attributes, and has no times and no order of creation.
/// The two lowest bits give the width of the first chunk's length.
const FLAGS: u8 = 0x10;

pub(crate) struct Link {
    pub(crate) name: Vec<u8>,
    pub(crate) target: Target,
}

pub(crate) enum Target {
    /// The address of a header.
    Object(u64),
    /// The kind and the stored value of a soft, external or user-defined link.
    Path(u8, Vec<u8>),
}

impl Link {
    /// The greatest that the heap of an index takes.
    pub(crate) const MAX_LENGTH: usize = 4096;

    pub(crate) fn encode(&self) -> Vec<u8> {
        let length = |bytes: &[u8]| (bytes.len() as u16).to_le_bytes();
        let (kind, target) = match &self.target {
            Target::Object(address) => (0, address.to_le_bytes().into()),
            Target::Path(kind, value) => (*kind, [&length(value), &value[..]].concat()),
        };
        // Version 1, with a kind, and with two bytes for the length of the name.
        [&[1, 0x09, kind][..], &length(&self.name), &self.name, &target].concat()
    }

    /// The name in what [`encode`](Self::encode) gave, which may go on.
    pub(super) fn name_in(encoded: &[u8]) -> Option<&[u8]> {
        encoded.get(5..)?.get(..number(&encoded[3..5]) as usize)
    }
}

fn message(kind: u8, content: &[u8]) -> Vec<u8> {
    [&[kind][..], &(content.len() as u16).to_le_bytes(), &[0], content].concat()
}

/// The messages that hold the attributes and the comment of a group which the library has just made in `tail`.
pub(crate) fn attribute_messages(tail: &Tail, address: u64) -> Option<Vec<u8>> {
    let from = |address: u64| tail.bytes.get(address.checked_sub(tail.start)? as usize..);
    let (&flags, rest) = from(address)?.strip_prefix(b"OHDR\x02")?.split_first()?;
    let (length, rest) = rest.get(4..).filter(|_| flags & !3 == FLAGS)?.split_at_checked(1 << (flags & 3))?;
    let (mut chunks, mut kept) = (vec![rest.get(..number(length) as usize)?], Vec::new());
    while let Some(mut chunk) = chunks.pop() {
        while let Some([kind, length @ .., _]) = chunk.first_chunk::<MESSAGE_PREFIX>() {
            let (message, rest) = chunk.split_at_checked(MESSAGE_PREFIX + number(length) as usize)?;
            match *kind {
                ATTRIBUTE | ATTRIBUTE_INFO | COMMENT => kept.extend(message),
                CONTINUATION => {
                    let (address, length) = message[MESSAGE_PREFIX..].split_at_checked(8)?;
                    // A signature comes before the messages, and a checksum after.
                    chunks.push(from(number(address))?.get(4..(number(length) as usize).checked_sub(4)?)?);
                }
                _ => {}
            }
            chunk = rest;
        }
    }
    Some(kept)
}

/// Adds the body of a header, and gives its addresses; none if it would be empty.
pub(crate) fn push_body(tail: &mut Tail, mut messages: Vec<u8>, links: &[Link]) -> Option<Range<u64>> {
    messages.extend(links.iter().flat_map(|link| message(LINK, &link.encode())));
    (!messages.is_empty()).then(|| tail.push(&[b"OCHK", &messages])..tail.end())
}

/// Adds the first chunk of a group's header, and gives its address. A group with an `index` has no other links.
pub(crate) fn push_group(
    tail: &mut Tail,
    body: Option<&Range<u64>>,
    link: Option<&Link>,
    index: Option<&IndexPlace>,
) -> u64 {
    let index = index.map_or([UNDEFINED; 2], |index| [index.heap, index.tree]);
    let mut messages = message(LINK_INFO, &[&[0, 0], bytemuck::bytes_of(&index)].concat());
    messages.extend(message(GROUP_INFO, &[0, 0]));
    messages.extend(link.iter().flat_map(|link| message(LINK, &link.encode())));
    let continuation =
        |body: &Range<u64>| message(CONTINUATION, bytemuck::bytes_of(&[body.start, body.end - body.start]));
    messages.extend(body.into_iter().flat_map(continuation));
    let limits = [MAX_COMPACT as u16; 2];
    let length = (messages.len() as u16).to_le_bytes();
    tail.push(&[b"OHDR\x02", &[FLAGS | 1], bytemuck::bytes_of(&limits), &length, &messages])
}
