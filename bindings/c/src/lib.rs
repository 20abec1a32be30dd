//! The C interface, as a thin layer on [`openpmd_compat`]. The comments of its public items become those of
//! `include/openpmd.h`, which also states what all calls expect of their pointers.

#![allow(clippy::missing_safety_doc, reason = "the header states the one contract of all calls")]
#![allow(clippy::doc_markdown, reason = "the comments are read in a C header")]

mod arguments;
mod loan;

// In the order of the header, which the blank lines keep from being sorted.
pub mod status;

pub mod value;

pub mod series;

pub mod object;

pub mod attributes;

pub mod dataset;

pub mod transfer;

pub mod checkpoint;
