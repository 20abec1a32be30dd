//! Answers to analysts' questions, built on the read handles and the block table.

pub(crate) mod fields;
pub(crate) mod particles;
