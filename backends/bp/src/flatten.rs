//! A commit's tree, spelt as flat names that ADIOS2 and openPMD-api accept after the earlier steps.

use std::borrow::Cow;

use foldhash::HashMap;
use openpmd_core::{Attribute, Commits, DatasetSpec, Datatype, Entry, Error, Result, Scalar, Values};

use crate::conventions::{self, GROUP_TABLE, IS_BOOLEAN, MODIFIABLE_ATTRIBUTES, Meaning, SCHEMA, USE_STEPS};
use crate::operator::Compression;
use crate::steps::{ArrayKind, Content, Steps};

/// ADIOS2 fails, or returns garbage, if a name changes its type within a file. This remembers the types of
/// the names that can recur.
pub(crate) struct Flattener {
    commits: Commits,
    /// Once a file has a group table, openPMD-api sees no group outside it, so an older file cannot get one.
    has_group_table: bool,
    /// None stands for text.
    attribute_types: HashMap<String, Option<Datatype>>,
    array_kinds: HashMap<String, ArrayKind>,
}

/// The flat attributes of one step.
#[derive(Default)]
pub(crate) struct FlatAttributes<'a> {
    /// Each name is the concatenation of its parts.
    pub(crate) list: Vec<([&'a str; 4], Cow<'a, Attribute>)>,
    new_types: Vec<(String, Option<Datatype>)>,
}

impl Flattener {
    pub(crate) fn new(commits: Commits) -> Self {
        Self {
            commits,
            has_group_table: true,
            attribute_types: HashMap::default(),
            array_kinds: HashMap::default(),
        }
    }

    /// Continues after the first `count` steps of an existing file.
    pub(crate) fn after(steps: &dyn Steps, count: usize, commits: Commits) -> Result<Self> {
        let mut this = Self::new(commits);
        this.has_group_table = count == 0;
        for step in 0..count {
            steps.attributes(step, &mut |full_name, value| {
                match Meaning::of(full_name) {
                    Meaning::Group(_) => this.has_group_table = true,
                    Meaning::Attribute { object, .. }
                        if this.can_recur(object) && !this.attribute_types.contains_key(full_name) =>
                    {
                        this.attribute_types.insert(full_name.into(), value()?.datatype());
                    }
                    _ => {}
                }
                Ok(())
            })?;
            if commits == Commits::Steps {
                for variable in steps.variables(step)? {
                    if let Content::Array(kind, _) = variable.content {
                        this.array_kinds.entry(variable.name).or_insert(kind);
                    }
                }
            }
        }
        Ok(this)
    }

    fn can_recur(&self, object: &str) -> bool {
        match self.commits {
            Commits::Single => false,
            Commits::Accumulate => conventions::subtree(object).is_none(),
            Commits::Steps => true,
        }
    }

    /// How a dataset has to be stored.
    pub(crate) fn array_kind(&self, spec: &DatasetSpec<'_>) -> Result<ArrayKind> {
        let datatype = self.check_array(spec.path, spec.datatype)?;
        let has_operator = Compression::is_wanted(spec);
        match self.array_kinds.get(spec.path) {
            None => Ok(ArrayKind { datatype, has_ranges: !datatype.is_complex(), has_operator }),
            Some(kind) if has_operator && !kind.has_operator => Err(Error::unsupported(
                spec.path,
                "earlier steps in this file are not compressed, and BP cannot start to compress it later",
            )),
            Some(kind) => Ok(*kind),
        }
    }

    /// The kind of an array whose blocks were made before the latest steps, if they fit those.
    pub(crate) fn kind_of_stored(&self, path: &str, own: ArrayKind) -> Result<ArrayKind> {
        self.check_array(path, own.datatype)?;
        let kind = self.array_kinds.get(path).copied().unwrap_or(own);
        if kind.has_operator != own.has_operator {
            let reason = "it is compressed in only one of two steps that were open together, which BP cannot \
                          hold; use the same options throughout";
            return Err(Error::unsupported(path, reason));
        }
        Ok(kind)
    }

    /// The type in which an array is stored, if its name and type are allowed.
    pub(crate) fn check_array(&self, path: &str, datatype: Datatype) -> Result<Datatype> {
        if path.contains(['*', '(', ')']) {
            return Err(Error::IllegalName {
                name: path.into(),
                reason: "ADIOS2 cannot read names with *, ( or )",
            });
        }
        let datatype = stored_type(path, datatype)?;
        match self.array_kinds.get(path).filter(|kind| !kind.datatype.is_stored_like(datatype)) {
            Some(kind) => {
                Err(Error::WrongType { object: path.into(), expected: kind.datatype, found: datatype })
            }
            None => Ok(datatype),
        }
    }

    /// The other type that earlier steps force on an attribute, which must hold its value exactly.
    pub(crate) fn forced_type(
        &self,
        object: &str,
        name: &str,
        value: &Attribute,
    ) -> Result<Option<Datatype>> {
        if !self.can_recur(object) {
            return Ok(None);
        }
        let wanted = value.datatype().map(|datatype| stored_type(object, datatype)).transpose()?;
        match self.attribute_types.get(&[object.trim_end_matches('/'), "/", name].concat()) {
            Some(&known) if known != wanted => with_type(object, name, value, known).map(|_| known),
            _ => Ok(None),
        }
    }

    /// `datatypes` are those of the commit's datasets.
    pub(crate) fn attributes<'a>(
        &self,
        entries: &[Entry<'a>],
        datatypes: &[Datatype],
        step: usize,
    ) -> Result<FlatAttributes<'a>> {
        let mut flat = FlatAttributes::default();
        let mut internal = |name: [&'a str; 2], value: Attribute| {
            flat.list.push(([name[0], name[1], "", ""], Cow::Owned(value)))
        };
        internal([SCHEMA, ""], 0u64.into());
        internal([USE_STEPS, ""], 1u8.into());
        internal([MODIFIABLE_ATTRIBUTES, ""], u8::from(self.commits == Commits::Steps).into());
        for entry in entries {
            match entry.dataset {
                None if self.has_group_table => internal([GROUP_TABLE, entry.path], (step as u64).into()),
                Some(dataset) if datatypes[dataset] == Datatype::Bool => {
                    internal([IS_BOOLEAN, entry.path], 1u8.into())
                }
                _ => {}
            }
        }

        let mut full_name = String::new();
        for entry in entries {
            let (object, can_recur) = (entry.path.trim_end_matches('/'), self.can_recur(entry.path));
            for (name, value) in entry.attributes {
                check_attribute(entry.path, name, value)?;
                let mut value = Cow::Borrowed(value);
                if value.datatype() == Some(Datatype::Bool) {
                    flat.list.push(([IS_BOOLEAN, object, "/", name], Cow::Owned(1u8.into())));
                    value = Cow::Owned(with_type(entry.path, name, &value, Some(Datatype::U8))?);
                }
                if can_recur {
                    full_name.clear();
                    full_name.extend([object, "/", name]);
                    match self.attribute_types.get(&full_name) {
                        None => flat.new_types.push((full_name.clone(), value.datatype())),
                        Some(&known) if known == value.datatype() => {}
                        Some(&known) => value = Cow::Owned(with_type(entry.path, name, &value, known)?),
                    }
                }
                flat.list.push(([object, "/", name, ""], value));
            }
        }
        Ok(flat)
    }

    /// Notes the types of a step that has been committed.
    pub(crate) fn remember(
        &mut self,
        attributes: FlatAttributes<'_>,
        arrays: impl Iterator<Item = (String, ArrayKind)>,
    ) {
        self.attribute_types.extend(attributes.new_types);
        if self.commits == Commits::Steps {
            self.array_kinds.extend(arrays);
        }
    }
}

fn stored_type(object: &str, datatype: Datatype) -> Result<Datatype> {
    match datatype {
        Datatype::Bool => Ok(Datatype::U8),
        Datatype::F16 | Datatype::ComplexLongDouble => {
            Err(Error::unsupported(object, format_args!("BP files cannot hold {datatype}")))
        }
        _ => Ok(datatype),
    }
}

pub(crate) fn check_attribute(object: &str, name: &str, value: &Attribute) -> Result<()> {
    if value.raw().is_some_and(|(_, bytes)| bytes.is_empty()) || value.texts().is_some_and(<[_]>::is_empty) {
        let reason = "is an empty list, with which openPMD-api would not open a BP file";
        return Err(Error::invalid_attribute(object, name, reason));
    }
    match value.datatype().filter(|&datatype| stored_type(object, datatype).is_err()) {
        Some(datatype) => Err(Error::invalid_attribute(
            object,
            name,
            format_args!("is a {datatype}, which BP files cannot hold"),
        )),
        None => Ok(()),
    }
}

/// The same value in another type, if that loses nothing.
fn with_type(object: &str, name: &str, value: &Attribute, datatype: Option<Datatype>) -> Result<Attribute> {
    let convert = |datatype: Datatype| {
        let exactly = |scalar: Scalar| {
            let converted = Scalar::from_number(datatype, scalar.to_number())?;
            (Scalar::from_number(scalar.datatype(), converted.to_number()) == Some(scalar))
                .then_some(converted)
        };
        if let Attribute::Scalar(scalar) = value {
            return exactly(*scalar).map(Attribute::Scalar);
        }
        let scalars: Vec<Scalar> = value.scalars()?.map(exactly).collect::<Option<_>>()?;
        Values::from_bytes(datatype, scalars.iter().flat_map(Scalar::as_bytes).copied().collect())
            .map(Attribute::Array)
    };
    datatype.and_then(convert).ok_or_else(|| {
        let known = datatype.map_or("text", Datatype::name);
        Error::invalid_attribute(
            object,
            name,
            format_args!("is {known} in earlier steps, and BP cannot change that to hold {value}"),
        )
    })
}
