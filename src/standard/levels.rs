//! The names of refinement levels, as the mesh refinement proposal and WarpX have them.

use std::fmt;

/// `E`, `E_lvl1`, or for one patch of a level `E_lvl1_0`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LevelName<'a> {
    pub(crate) base: &'a str,
    pub(crate) level: usize,
    pub(crate) patch: Option<usize>,
}

impl<'a> LevelName<'a> {
    /// Any name that is not one of a finer level is one of level 0.
    pub(crate) fn parse(name: &'a str) -> Self {
        let refined = || {
            let (base, numbers) = name.rsplit_once("_lvl")?;
            let (level, patch) = match numbers.split_once('_') {
                Some((level, patch)) => (level, Some(patch.parse().ok()?)),
                None => (numbers, None),
            };
            Some(Self { base, level: level.parse().ok().filter(|&level| level > 0)?, patch })
        };
        refined().unwrap_or(Self { base: name, level: 0, patch: None })
    }
}

impl fmt::Display for LevelName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { base, level: 0, .. } => write!(f, "{base}"),
            Self { base, level, patch: None } => write!(f, "{base}_lvl{level}"),
            Self { base, level, patch: Some(patch) } => write!(f, "{base}_lvl{level}_{patch}"),
        }
    }
}
