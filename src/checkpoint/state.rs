//! The application's state as CBOR (RFC 8949), which describes itself and has libraries in every language.

mod audit;

use std::any::type_name;

use ciborium::de::Error as Refusal;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// Fails, rather than write what [`decode`] would not give back.
pub(super) fn encode<T: Serialize + ?Sized>(state: &T) -> Result<Vec<u8>> {
    let refuse = |reason: &dyn std::fmt::Display| {
        Error::invalid_use(type_name::<T>(), format_args!("it cannot be stored as state: {reason}"))
    };
    audit::check(state).map_err(|error| refuse(&error))?;
    let mut bytes = Vec::new();
    ciborium::into_writer(state, &mut bytes).map_err(|error| refuse(&error))?;
    Ok(bytes)
}

/// `name` says whose state it is.
pub(super) fn decode<T: DeserializeOwned>(mut bytes: &[u8], name: impl std::fmt::Display) -> Result<T> {
    // A type that parses a borrowed string needs room for it. Pages that stay untouched cost nothing.
    let mut scratch = vec![0; bytes.len().max(16)];
    let reason = match ciborium::de::from_reader_with_buffer(&mut bytes, &mut scratch) {
        Ok(state) if bytes.is_empty() => return Ok(state),
        Ok(_) => "it holds more than that".into(),
        Err(Refusal::Semantic(_, reason)) => reason,
        Err(Refusal::RecursionLimitExceeded) => "it is nested too deeply".into(),
        Err(Refusal::Io(_) | Refusal::Syntax(_)) => "it is not CBOR, so take it as bytes".into(),
    };
    Err(Error::invalid_use(name, format_args!("it cannot be read as {}: {reason}", type_name::<T>())))
}
