//! A mesh being written.

use std::sync::Arc;

use openpmd_core::Dims;

use super::draft::{Array, ITERATION};
use crate::read::deref_to;
use crate::standard::{LevelName, names};
use crate::{ComponentWriter, DataOrder, Element, Error, Grid, ObjectWriter, RecordWriter, Result, Unit};

/// A mesh of an open iteration. It dereferences to its [`RecordWriter`].
///
/// Shapes follow the order of the grid's labels, and one axis may be [`JOINED`](crate::JOINED). Declaring a
/// component again, with the same type and shape, returns to it.
#[derive(Clone, Debug)]
pub struct MeshWriter {
    record: RecordWriter,
    declaration: Arc<Declaration>,
    /// In the stored order; empty unless the cells hold tensors.
    element_shape: Dims,
}

/// What the components of a mesh and its finer levels are derived from.
#[derive(Debug)]
struct Declaration {
    name: String,
    grid: Grid,
    unit: Unit,
    /// Set for a level that [`MeshWriter::refined`] declared.
    ratio: Option<Vec<u64>>,
}

deref_to!(MeshWriter, record: RecordWriter);

impl MeshWriter {
    pub(super) fn declare(iteration: &ObjectWriter, name: &str, grid: &Grid, unit: Unit) -> Result<Self> {
        Self::declare_as(iteration, Declaration { name: name.into(), grid: grid.clone(), unit, ratio: None })
    }

    fn declare_as(iteration: &ObjectWriter, declaration: Declaration) -> Result<Self> {
        let Declaration { ref name, ref grid, unit, ref ratio } = declaration;
        names::check_record(name)?;
        let mut draft = iteration.lock()?;
        let meshes = draft.group(names::MESHES_PATH)?;
        let mut attributes = grid.attributes(&names::join(&draft.objects[meshes].path, name))?;
        attributes.insert(names::UNIT_DIMENSION.into(), unit.0.into());
        attributes.extend(ratio.as_deref().map(|ratio| (names::REFINEMENT_RATIO.into(), ratio.into())));
        let id = if let Some(id) = draft.find(meshes, name) {
            let old = &draft.objects[id];
            if attributes.iter().any(|(name, value)| old.attributes.get(name) != Some(value)) {
                return Err(Error::AlreadyExists {
                    object: old.path.clone(),
                    remedy: "it has another grid or unit",
                });
            }
            id
        } else {
            let id = draft.record(meshes, name, unit)?;
            draft.objects[id].attributes.append(&mut attributes);
            id
        };
        let record = RecordWriter { object: iteration.at(id) };
        Ok(Self { record, declaration: Arc::new(declaration), element_shape: Dims::new() })
    }

    /// Declares the next refinement level, or returns to it: `E_lvl1` from `E`, and `E_lvl2` from that.
    ///
    /// Along each labelled axis, `ratio` of its cells make up one of this mesh. It has the same unit and offset, and
    /// its components have the shape of the whole domain. Store its boxes, and leave the rest unwritten.
    pub fn refined(&self, ratio: impl AsRef<[usize]>) -> Result<Self> {
        let (ratio, Declaration { name, grid, .. }) = (ratio.as_ref(), &*self.declaration);
        let name = LevelName::parse(name);
        self.check_labelled(ratio)?;
        if name.patch.is_some() || ratio.contains(&0) {
            return Err(Error::invalid_use(
                self.path(),
                "only a whole level can be refined, by ratios of 1 or more",
            ));
        }
        let spacing: Vec<f64> =
            grid.spacing.iter().zip(ratio).map(|(step, &ratio)| step / ratio as f64).collect();
        let name = LevelName { level: name.level.saturating_add(1), ..name };
        self.derive(name, grid.clone().spacing(spacing), ratio.iter().map(|&ratio| ratio as u64).collect())
    }

    /// Declares one patch of a [`refined`](Self::refined) level as a record of its own, such as `E_lvl1_0`, which
    /// starts at the level's cell `corner`. Its components have the shape of the patch.
    ///
    /// This suits readers that cannot tell which cells were written, as openPMD-api cannot in HDF5.
    pub fn patch(&self, number: usize, corner: impl AsRef<[usize]>) -> Result<Self> {
        let (corner, Declaration { name, grid, ratio, .. }) = (corner.as_ref(), &*self.declaration);
        let name = LevelName::parse(name);
        self.check_labelled(corner)?;
        let Some(ratio) = ratio.clone().filter(|_| name.patch.is_none()) else {
            return Err(Error::invalid_use(
                self.path(),
                "only a level that comes from `refined` has patches",
            ));
        };
        let axes = grid.offset.iter().zip(&grid.spacing).zip(corner);
        let offset: Vec<f64> = axes.map(|((origin, step), &cell)| origin + cell as f64 * step).collect();
        self.derive(LevelName { patch: Some(number), ..name }, grid.clone().offset(offset), ratio)
    }

    fn derive(&self, name: LevelName<'_>, grid: Grid, ratio: Vec<u64>) -> Result<Self> {
        let declaration =
            Declaration { name: name.to_string(), grid, unit: self.declaration.unit, ratio: Some(ratio) };
        let mesh = Self::declare_as(&self.at(ITERATION), declaration)?;
        Ok(Self { element_shape: self.element_shape.clone(), ..mesh })
    }

    fn check_labelled(&self, list: &[usize]) -> Result<()> {
        let (expected, found) = (self.declaration.grid.axis_labels.len(), list.len());
        if expected == found {
            Ok(())
        } else {
            Err(Error::WrongRank { object: self.path(), expected, found })
        }
    }

    fn order(&self) -> DataOrder {
        self.declaration.grid.order()
    }

    /// This mesh, for declaring components with an array of `element_shape` in each cell.
    ///
    /// They are declared with the shape of the grid. In offsets and values, and for readers, the element's axes are
    /// the fastest: they follow the grid's, or with [`DataOrder::F`] come before them.
    #[must_use]
    pub fn tensor(&self, element_shape: impl AsRef<[usize]>) -> Self {
        let mut element_shape = Dims::from_slice(element_shape.as_ref());
        self.order().arrange(&mut element_shape);
        Self { element_shape, ..self.clone() }
    }

    /// Declares a component. Cells that get no values stay holes, and take no space.
    pub fn component<T: Element>(
        &self,
        name: &str,
        shape: impl AsRef<[usize]>,
    ) -> Result<ComponentWriter<T>> {
        self.add(Some(name), shape.as_ref(), None)
    }

    /// Declares the mesh to be its own single component.
    pub fn scalar<T: Element>(&self, shape: impl AsRef<[usize]>) -> Result<ComponentWriter<T>> {
        self.add(None, shape.as_ref(), None)
    }

    /// Declares a component with one value in all cells.
    pub fn constant<T: Element>(
        &self,
        name: &str,
        value: T,
        shape: impl AsRef<[usize]>,
    ) -> Result<ComponentWriter<T>> {
        self.add(Some(name), shape.as_ref(), Some(value))
    }

    /// Declares the mesh to be scalar, with one value in all cells.
    pub fn scalar_constant<T: Element>(
        &self,
        value: T,
        shape: impl AsRef<[usize]>,
    ) -> Result<ComponentWriter<T>> {
        self.add(None, shape.as_ref(), Some(value))
    }

    fn add<T: Element>(
        &self,
        name: Option<&str>,
        shape: &[usize],
        constant: Option<T>,
    ) -> Result<ComponentWriter<T>> {
        name.map_or(Ok(()), names::check_record)?;
        let grid = &self.declaration.grid;
        if shape.len() != grid.rank() {
            return Err(Error::WrongRank { object: self.path(), expected: grid.rank(), found: shape.len() });
        }
        let mut shape = Dims::from_slice(shape);
        if self.element_shape.iter().any(|side| [0, crate::JOINED].contains(side)) {
            return Err(Error::invalid_use(self.path(), "an axis of an element cannot be empty or joined"));
        }
        self.order().arrange(&mut shape);
        shape.extend_from_slice(&self.element_shape);
        let array = constant
            .map_or_else(|| Array::new(T::DATATYPE, &shape), |value| Array::constant(value.into(), &shape));
        if array.constant.is_some() && array.joined_axis.is_some() {
            return Err(Error::invalid_use(self.path(), "a constant mesh component cannot be joined"));
        }
        let mut draft = self.lock()?;
        let id = draft.component(self.id, name, array)?;
        draft.objects[id]
            .attributes
            .entry(names::POSITION.into())
            .or_insert_with(|| vec![0.0; grid.axis_labels.len()].into());
        if !self.element_shape.is_empty() {
            let axes = self.element_shape.len() as u64;
            draft.objects[id].attributes.insert(names::ELEMENT_AXES.into(), axes.into());
        }
        Ok(ComponentWriter::new(self.at(id), self.order()))
    }
}
