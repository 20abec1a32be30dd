//! Taking values out of parsed option text, and reporting the keys that nobody took.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use serde_json::Value;

use crate::{Error, Result};

/// A value, with its dotted key for messages.
pub(super) struct Setting<'a> {
    pub(super) key: String,
    pub(super) value: &'a Value,
}

impl<'a> Setting<'a> {
    pub(super) fn invalid(&self, reason: impl Display) -> Error {
        Error::invalid_option(&self.key, reason)
    }

    fn expected(&self, what: &str) -> Error {
        self.invalid(format_args!("expected {what}, found {}", self.value))
    }

    pub(super) fn text(&self) -> Result<&'a str> {
        self.value.as_str().ok_or_else(|| self.expected("a string"))
    }

    /// ADIOS2's parameters are text, so WarpX quotes its numbers.
    pub(super) fn parse<T: FromStr>(&self, what: &str) -> Result<T> {
        let text =
            self.value.as_str().map_or_else(|| self.value.to_string(), |text| text.trim().to_lowercase());
        text.strip_suffix(".0").unwrap_or(&text).parse().map_err(|_| self.expected(what))
    }

    /// One of some words, in any case.
    pub(super) fn choice<T: Clone>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?.trim();
        let chosen = choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text));
        let words = || choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ");
        chosen.map(|(_, choice)| choice.clone()).ok_or_else(|| self.expected(&format!("one of {}", words())))
    }

    /// The items of a list, or this value as the only one.
    pub(super) fn items(&self) -> impl Iterator<Item = Setting<'a>> {
        let items = self.value.as_array().map_or(std::slice::from_ref(self.value), Vec::as_slice);
        items.iter().map(|value| Setting { key: self.key.clone(), value })
    }

    pub(super) fn numbers<T: FromStr>(&self) -> Result<Vec<T>> {
        self.items().map(|item| item.parse("a whole number")).collect()
    }

    /// Calls `read` with this table, and then refuses the keys that it did not ask for.
    pub(super) fn table<T>(&self, read: impl FnOnce(&mut Table<'a>) -> Result<T>) -> Result<T> {
        let mut table =
            Table { key: self.key.clone(), entries: BTreeMap::new(), known: Vec::new(), excused: Vec::new() };
        for (name, value) in self.value.as_object().ok_or_else(|| self.expected("a table"))? {
            if table.entries.insert(name.to_lowercase(), (name, value)).is_some() {
                return Err(Error::invalid_option(table.key_of(name), "it is given twice"));
            }
        }
        if let Some(excused) = table.take("dont_warn_unused_keys") {
            for name in excused.items() {
                table.excused.push(name.text()?.to_lowercase());
            }
        }
        let result = read(&mut table);
        // A misspelt key is the likelier cause of any other complaint.
        table.refuse_leftovers(result.is_err())?;
        result
    }
}

/// Keys ignore case.
pub(super) struct Table<'a> {
    key: String,
    entries: BTreeMap<String, (&'a String, &'a Value)>,
    known: Vec<&'static str>,
    excused: Vec<String>,
}

impl<'a> Table<'a> {
    pub(super) fn take(&mut self, name: &'static str) -> Option<Setting<'a>> {
        self.known.push(name);
        self.entries.remove(&name.to_lowercase()).map(|(_, value)| Setting { key: self.key_of(name), value })
    }

    pub(super) fn require(&mut self, name: &'static str) -> Result<Setting<'a>> {
        self.take(name).ok_or_else(|| Error::invalid_option(self.key_of(name), "it is missing"))
    }

    /// Reads a nested table, if it is there.
    pub(super) fn nested(
        &mut self,
        name: &'static str,
        read: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.take(name).map_or(Ok(()), |setting| setting.table(read))
    }

    /// Accepts keys, separated by spaces, that tune other libraries and mean nothing here.
    pub(super) fn ignore(&mut self, names: &'static str) {
        names.split_whitespace().for_each(|name| drop(self.take(name)));
    }

    /// For an open-ended set of keys: accepts all that are not a slip of the pen away from a known one.
    pub(super) fn ignore_unlike_known(&mut self) {
        let unlike: Vec<String> =
            self.entries.keys().filter(|name| !self.is_near_known(name)).cloned().collect();
        self.excused.extend(unlike);
    }

    fn key_of(&self, name: &str) -> String {
        if self.key.is_empty() { name.into() } else { format!("{}.{name}", self.key) }
    }

    fn nearest(&self, name: &str) -> Option<(usize, &'static str)> {
        self.known
            .iter()
            .map(|known| (strsim::damerau_levenshtein(name, &known.to_lowercase()), *known))
            .min()
    }

    fn is_near_known(&self, name: &str) -> bool {
        self.nearest(name).is_some_and(|(distance, _)| distance <= 2)
    }

    fn refuse_leftovers(&self, only_near_known: bool) -> Result<()> {
        let is_refused =
            |name: &String| !self.excused.contains(name) && (!only_near_known || self.is_near_known(name));
        let Some((name, (spelt, _))) = self.entries.iter().find(|(name, _)| is_refused(name)) else {
            return Ok(());
        };
        let nearest = self.nearest(name).map(|(_, known)| known).unwrap_or_default();
        Err(Error::invalid_option(
            self.key_of(spelt),
            format_args!("there is no such key; the nearest is {nearest:?}"),
        ))
    }
}
