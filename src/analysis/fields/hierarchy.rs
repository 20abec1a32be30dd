//! Finding the records that are the refinement levels of one quantity.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::level::{Level, Source};
use crate::standard::{LevelName, names};
use crate::{Error, Field, Iteration, Prolongation, Region, Result};

/// The most levels that a hierarchy may have. With a ratio of 2, indices overflow before that.
const MAX_LEVELS: usize = 64;

/// One component of a mesh on all its refinement levels, such as `E/x`, `E_lvl1/x` and `E_lvl2/x`.
///
/// It is cheap to clone, and holds no values.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    levels: Arc<[Level]>,
}

/// The mesh and the component in `E/x`, `rho` or `meshes/E/x`.
fn split_path<'a>(iteration: &Iteration, path: &'a str) -> Result<(&'a str, Option<&'a str>)> {
    let (first, rest) = names::split(path.trim_matches('/'));
    let is_group = first == "meshes" || iteration.meshes_group()?.is_some_and(|group| group.name() == first);
    Ok(match rest {
        Some(rest) if is_group && iteration.mesh(first).is_err() => names::split(rest),
        _ => (first, rest),
    })
}

impl Iteration {
    /// One stored mesh component, such as `E/x`, `rho` or `meshes/E_lvl1/x`, with its coordinates.
    pub fn field(&self, path: &str) -> Result<Field> {
        let (name, component) = split_path(self, path)?;
        let level = Level::base(Source::new(self.mesh(name)?, component, false)?)?;
        Ok(Field::new([level].into(), 0..1, Prolongation::Repeat))
    }

    /// All refinement levels of a mesh component such as `E/x` or `rho`, which may be named on any level.
    /// A mesh that is not refined has one level.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if a level is absent, or its grid is no refinement of the one below.
    pub fn hierarchy(&self, path: &str) -> Result<Hierarchy> {
        let (name, component) = split_path(self, path)?;
        self.mesh(name)?;
        let (base, mesh_names) = (LevelName::parse(name).base, self.mesh_names()?);
        let mut records: BTreeMap<usize, BTreeMap<_, &str>> = BTreeMap::new();
        for name in &mesh_names {
            let parsed = LevelName::parse(name);
            if parsed.base == base && parsed.level > 0 {
                records.entry(parsed.level).or_default().insert(parsed.patch, name);
            }
        }
        let is_from_warpx = self.file_root().text("software").is_ok_and(|software| software == "WarpX");
        let mut levels = vec![Level::base(Source::new(self.mesh(base)?, component, false)?)?];
        for (number, patches) in records {
            if number != levels.len() || number >= MAX_LEVELS {
                let reason = if number == levels.len() {
                    format!("{base} has more than {MAX_LEVELS} levels")
                } else {
                    format!("{base} has level {number}, but not level {}", levels.len())
                };
                return Err(Error::unsupported(self.path(), reason));
            }
            let sources: Vec<Source> = (patches.into_iter())
                .map(|(patch, name)| Source::new(self.mesh(name)?, component, patch.is_some()))
                .collect::<Result<_>>()?;
            levels.push(levels[number - 1].refined(&sources, is_from_warpx)?);
        }
        Ok(Hierarchy { levels: levels.into() })
    }
}

impl Hierarchy {
    /// The levels, from level 0 on.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The number of the finest level.
    pub fn finest(&self) -> usize {
        self.levels.len() - 1
    }

    /// The level of this number.
    pub fn level(&self, number: usize) -> Result<&Level> {
        self.levels.get(number).ok_or_else(|| {
            let known = (0..self.levels.len()).map(|number| number.to_string()).collect();
            self.levels[0].first.component.unknown("level", &number.to_string(), known)
        })
    }

    /// This hierarchy, in which a level has values in these boxes alone. They are in the level's own indices.
    ///
    /// It serves files that do not record their boxes, such as WarpX's HDF5.
    pub fn with_boxes(&self, level: usize, boxes: impl IntoIterator<Item = Region>) -> Result<Self> {
        let (changed, mut levels) =
            (self.level(level)?.with_boxes(boxes.into_iter().collect())?, self.levels.to_vec());
        levels[level] = changed;
        Ok(Self { levels: levels.into() })
    }

    /// One level alone, over the whole domain. The cells outside its boxes are holes.
    pub fn field(&self, level: usize) -> Result<Field> {
        self.level(level)?.require_boxes()?;
        Ok(Field::new(self.levels.clone(), level..level + 1, Prolongation::Repeat))
    }

    /// The whole domain on the grid of a level. Each cell comes from the finest level, up to that one, that has it.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the boxes of one of those levels are not known.
    pub fn composite(&self, level: usize, prolongation: Prolongation) -> Result<Field> {
        self.level(level)?;
        self.levels[..=level].iter().try_for_each(Level::require_boxes)?;
        Ok(Field::new(self.levels.clone(), 0..level + 1, prolongation))
    }
}
