//! How openPMD-api spells a tree with ADIOS2's flat names.

/// Before a group's path: the number of the last step that holds the group. Only this table shows empty
/// groups, and that a group is gone, since attributes cannot be deleted.
pub(crate) const GROUP_TABLE: &str = "__openPMD_groups";

/// Before the name of a u8 attribute that is a bool. We mark datasets in the same way.
pub(crate) const IS_BOOLEAN: &str = "__is_boolean__";

/// The same in openPMD-api 0.15's layout for variable-based series.
const LEGACY_IS_BOOLEAN: &str = "__openPMD_internal/is_boolean";

pub(crate) const SCHEMA: &str = "__openPMD_internal/openPMD2_adios2_schema";
pub(crate) const USE_STEPS: &str = "__openPMD_internal/useSteps";
pub(crate) const MODIFIABLE_ATTRIBUTES: &str = "__openPMD_internal/useModifiableAttributes";

/// What the name of an ADIOS2 attribute means.
pub(crate) enum Meaning<'a> {
    Attribute { object: &'a str, name: &'a str },
    Group(&'a str),
    Boolean(&'a str),
    Internal,
}

impl<'a> Meaning<'a> {
    pub(crate) fn of(name: &'a str) -> Self {
        if !name.starts_with("__") {
            let (object, name) = split(name);
            Self::Attribute { object, name }
        } else if let Some(path) = name.strip_prefix(GROUP_TABLE) {
            Self::Group(path)
        } else if let Some(path) =
            name.strip_prefix(IS_BOOLEAN).or_else(|| name.strip_prefix(LEGACY_IS_BOOLEAN))
        {
            Self::Boolean(path)
        } else {
            Self::Internal
        }
    }
}

/// The parent's path and the last name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The first two names of a path that has that many, as in `/data/100`.
///
/// Steps that accumulate share the root and its children, and each adds one such subtree.
pub(crate) fn subtree(path: &str) -> Option<&str> {
    let mut slashes = path.bytes().enumerate().skip(1).filter(|&(_, byte)| byte == b'/');
    slashes.next()?;
    Some(slashes.next().map_or(path, |(end, _)| &path[..end]))
}
