//! The order in which we write a document, so that adding an iteration touches only its end.
//!
//! The body has the root's own keys and then the iterations. The tail has the attributes of `/data` and of the
//! root, which any commit may change.

use std::collections::BTreeMap;
use std::path::Path;

use openpmd_core::{Attributes, Context, Entry, Error, Result};
use serde_json::value::RawValue;

use crate::dataset::PendingDataset;
use crate::document::{decode, json_error, parse_toml};
use crate::file::Parts;
use crate::syntax::{Syntax, quoted};
use crate::{AttributeMode, attribute, comments, keys, types};

#[derive(Clone, Copy)]
pub(crate) struct Layout {
    pub(crate) syntax: Syntax,
    pub(crate) mode: AttributeMode,
}

/// The objects below `/data` that one commit adds.
pub(crate) struct Addition<'a> {
    /// By the path of their parent.
    pub(crate) children: BTreeMap<&'a str, Vec<(&'a str, &'a Entry<'a>)>>,
    pub(crate) datasets: &'a [PendingDataset],
    pub(crate) context: &'a Context,
}

pub(crate) const BASE: &str = "/data";

impl Layout {
    /// A document without attributes or iterations.
    pub(crate) fn blank(self) -> Parts {
        let mut body = self.head();
        if self.syntax == Syntax::Json {
            body.push_str("\"data\":{");
        }
        Parts { body, tail: self.tail(&Attributes::new(), &Attributes::new()) }
    }

    fn head(self) -> String {
        let mode = quoted(if self.mode == AttributeMode::Long { "long" } else { "short" });
        let widths: Vec<_> =
            types::NAMES.iter().map(|(name, datatype)| (*name, datatype.size().to_string())).collect();
        let widths: Vec<_> = widths.iter().map(|(name, size)| (*name, size.as_str())).collect();
        let mut out = String::from(if self.syntax == Syntax::Json { "{" } else { "" });
        for (key, members) in [
            (keys::INTERNAL, &[("attribute_mode", &*mode), ("dataset_mode", "\"dataset\"")][..]),
            (keys::WIDTHS, &widths),
        ] {
            self.syntax.key(key, &mut out);
            out.push_str(&self.syntax.object(members));
            out.push(self.separator());
        }
        out
    }

    fn separator(self) -> char {
        if self.syntax == Syntax::Json { ',' } else { '\n' }
    }

    pub(crate) fn tail(self, root: &Attributes, base: &Attributes) -> String {
        let mut out = String::new();
        self.attributes(base, "data.", &mut out);
        if self.syntax == Syntax::Json {
            out.push_str("},");
        }
        self.attributes(root, "", &mut out);
        out
    }

    /// `table` is the start of a TOML header, with its dot.
    fn attributes(self, attributes: &Attributes, table: &str, out: &mut String) {
        match self.syntax {
            Syntax::Json => out.push_str("\"attributes\":{"),
            Syntax::Toml => out.extend(["\n[", table, "attributes]\n"]),
        }
        for (position, (name, value)) in attributes.iter().enumerate() {
            out.extend((position > 0).then_some(self.separator()));
            self.syntax.key(name, out);
            attribute::print(name, value, self.syntax, self.mode, out);
        }
        out.push(if self.syntax == Syntax::Json { '}' } else { '\n' });
    }

    /// Prints the children of the group at `path`. In JSON, a comma follows each; its attributes come last.
    pub(crate) fn children(
        self,
        addition: &Addition<'_>,
        path: &str,
        table: &str,
        out: &mut String,
    ) -> Result<()> {
        for (name, entry) in addition.children.get(path).into_iter().flatten() {
            let mut table = table.to_owned();
            if self.syntax == Syntax::Json {
                self.syntax.key(name, out);
                out.push('{');
            } else {
                self.syntax.name(name, &mut table);
                out.extend(["\n[", &table, "]\n"]);
                table.push('.');
            }
            if let Some(dataset) = entry.dataset {
                addition.datasets[dataset].print(self.syntax, self.separator(), addition.context, out)?;
                out.push(self.separator());
            }
            self.children(addition, entry.path, &table, out)?;
            self.attributes(entry.attributes, &table, out);
            if self.syntax == Syntax::Json {
                out.push_str("},");
            }
        }
        Ok(())
    }

    /// Puts a document of any order into ours, keeping all that it holds.
    pub(crate) fn rearrange(self, path: &Path, bytes: Vec<u8>) -> Result<Parts> {
        let text = decode(path, bytes)?;
        match self.syntax {
            _ if text.is_empty() => Ok(self.blank()),
            Syntax::Json => self.rearrange_json(&text).map_err(|error| json_error(path, &error)),
            Syntax::Toml => self
                .rearrange_toml(parse_toml(path, &text)?, comments::gather(&text))
                .map_err(|error| Error::unsupported(path.display(), error)),
        }
    }

    fn rearrange_json(self, text: &str) -> serde_json::Result<Parts> {
        type Members<'a> = BTreeMap<String, &'a RawValue>;
        let mut root: Members<'_> = serde_json::from_str(text)?;
        let base = root.remove(keys::DATA).map_or("null", RawValue::get);
        let mut base = serde_json::from_str::<Option<Members<'_>>>(base)?.unwrap_or_default();
        root.retain(|key, _| !matches!(&**key, keys::INTERNAL | keys::WIDTHS | keys::SEAL));
        let [of_base, of_root] =
            [&mut base, &mut root].map(|group| group.remove(keys::ATTRIBUTES).map_or("{}", RawValue::get));
        let mut body = self.head();
        for (group, then) in [(root, "\"data\":{"), (base, "")] {
            for (key, value) in group {
                self.syntax.key(&key, &mut body);
                body.extend([value.get(), ","]);
            }
            body.push_str(then);
        }
        Ok(Parts { body, tail: format!("\"attributes\":{of_base}}},\"attributes\":{of_root}") })
    }

    fn rearrange_toml(self, mut root: toml::Table, comments: String) -> Result<Parts, toml::ser::Error> {
        root.retain(|key, _| !matches!(key, keys::INTERNAL | keys::WIDTHS));
        let base = root.get_mut(keys::DATA).and_then(|base| base.as_table_mut()?.remove(keys::ATTRIBUTES));
        let mut tail = toml::Table::from_iter(root.remove_entry(keys::ATTRIBUTES));
        tail.extend(base.map(|base| {
            (keys::DATA.into(), toml::Table::from_iter([(keys::ATTRIBUTES.into(), base)]).into())
        }));
        Ok(Parts { body: comments + &self.head() + &toml::to_string(&root)?, tail: toml::to_string(&tail)? })
    }
}
