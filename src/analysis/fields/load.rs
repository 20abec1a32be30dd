//! Loading a field: from its stored axes to those that the caller sees.

use ndarray::{ArrayD, ArrayViewMut, ArrayViewMutD, Axis, Dimension};

use super::composite::covered;
use super::lattice::complement;
use super::resample::{allocate, for_each_piece, narrow, shaped, widen};
use crate::{Complex, Element, Error, Field, Region, Result};

impl Field {
    /// Loads all cells, into an array in C order.
    ///
    /// # Errors
    /// [`Error::Unwritten`] if there are [`holes`](Self::holes), and no [`fill_value`](Self::fill_value).
    /// Interpolated values and sums of modes need a float or complex type.
    pub fn load<T: Element>(&self) -> Result<ArrayD<T>> {
        self.load_new(None)
    }

    /// Loads all cells, with `fill` in the holes.
    pub fn load_masked<T: Element>(&self, fill: T) -> Result<ArrayD<T>> {
        self.load_new(Some(fill))
    }

    /// As [`load`](Self::load), or with a `fill` as [`load_masked`](Self::load_masked), into an array of the field's
    /// shape and any strides.
    pub fn load_into<'a, T: Element, D: Dimension>(
        &self,
        fill: Option<T>,
        array: impl Into<ArrayViewMut<'a, T, D>>,
    ) -> Result<()> {
        let (array, expected) = (array.into().into_dyn(), self.shape());
        if array.shape() != expected {
            return Err(Error::WrongShape {
                object: self.path().into(),
                expected,
                found: array.shape().into(),
            });
        }
        self.read(self.plan(fill)?, array)
    }

    /// Disjoint boxes that make up the cells for which no level has a value.
    pub fn holes(&self) -> Result<Vec<Region>> {
        if self.cells.hull().is_empty() {
            return Ok(Vec::new());
        }
        let holes = self.as_shown(&self.composite().holes(&self.cells.hull())?);
        // Each mode has holes of its own, which may overlap.
        let whole = Region::whole(&self.shape());
        Ok(if self.mode_weights.is_some() { complement(&whole, &complement(&whole, &holes)) } else { holes })
    }

    /// The value that a plain load gives to holes. Only an HDF5 dataset from another program can define one, and
    /// only on level 0.
    pub fn fill_value<T: Element>(&self) -> Result<Option<T>> {
        let component = &self.levels[0].first.component;
        let Some(fill) =
            component.fill_value().filter(|_| self.used.start == 0 && self.mode_weights.is_none())
        else {
            return Ok(None);
        };
        Ok(component.in_unit(self.unit_si()?)?.as_loaded(fill, T::DATATYPE)?.to())
    }

    /// Which cells a finer level covers, wholly or in part. Leaving them out of a sum over the levels counts
    /// nothing twice.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the boxes of a finer level are not known.
    pub fn covered(&self) -> Result<ArrayD<bool>> {
        let mut mask = self.zeros()?;
        if !self.cells.hull().is_empty() {
            let boxes = covered(&self.cells.hull(), &self.levels[self.used.end..])?;
            self.fill(&mut mask.view_mut(), &self.as_shown(&boxes), true)?;
        }
        Ok(mask)
    }

    /// Holds the chunks that lie wholly within the field against their checksums, in bounded memory. A load of the
    /// whole field does that too, so this serves those who load it in parts or with steps.
    pub fn verify_chunks(&self) -> Result<()> {
        let hull = self.cells.hull();
        if hull.is_empty() { Ok(()) } else { self.composite().verify(&hull) }
    }

    fn load_new<T: Element>(&self, fill: Option<T>) -> Result<ArrayD<T>> {
        let (holes, mut array) = (self.plan(fill)?, self.zeros()?);
        self.read(holes, array.view_mut())?;
        Ok(array)
    }

    fn zeros<T: Element>(&self) -> Result<ArrayD<T>> {
        let shape = self.shape();
        ArrayD::from_shape_vec(&shape[..], allocate(self.path(), &shape)?)
            .map_err(|_| Error::too_large(self.path(), &shape))
    }

    /// Checks a request, and gives the holes with their value if there are any.
    fn plan<T: Element>(&self, fill: Option<T>) -> Result<Option<(Vec<Region>, T)>> {
        if self.mixes_values() && !T::DATATYPE.is_float() && !T::DATATYPE.is_complex() {
            let reason = format_args!("interpolated or summed values need a float type, not {}", T::DATATYPE);
            return Err(Error::invalid_use(self.path(), reason));
        }
        let holes = self.holes()?;
        if holes.is_empty() {
            return Ok(None);
        }
        if let Some(fill) = fill.map_or_else(|| self.fill_value(), |fill| Ok(Some(fill)))? {
            return Ok(Some((holes, fill)));
        }
        let cells = holes.iter().fold(0usize, |cells, hole| cells.saturating_add(hole.volume()));
        Err(Error::Unwritten { object: self.path().into(), cells, holes })
    }

    fn read<T: Element>(
        &self,
        holes: Option<(Vec<Region>, T)>,
        mut array: ArrayViewMutD<'_, T>,
    ) -> Result<()> {
        if array.is_empty() {
            return Ok(());
        }
        let mut stored = self.as_stored(array.view_mut());
        match &self.mode_weights {
            Some(weights) => self.sum_modes(weights, &mut stored)?,
            None => self.composite().read(&self.cells, self.unit_si()?, &mut stored)?,
        }
        holes.map_or(Ok(()), |(holes, fill)| self.fill(&mut array, &holes, fill))
    }

    fn sum_modes<T: Element>(&self, weights: &[f64], array: &mut ArrayViewMutD<'_, T>) -> Result<()> {
        let (shape, plane) = (self.cells.shape(), array.len());
        let mut modes: Vec<T> = allocate(self.path(), &shape)?;
        self.composite().read(&self.cells, self.unit_si()?, &mut shaped(self.path(), &shape, &mut modes)?)?;
        // The sums replace mode 0.
        for cell in 0..plane {
            let terms = modes[cell..].iter().step_by(plane).zip(weights);
            let sum: Complex<f64> = terms.map(|(&value, weight)| widen(value) * weight).sum();
            modes[cell] = narrow(sum).ok_or_else(|| Error::Unrepresentable {
                object: self.path().into(),
                value: sum.re.to_string(),
                datatype: T::DATATYPE,
            })?;
        }
        let sums = shaped(self.path(), array.shape(), &mut modes[..plane])?;
        array.assign(&sums);
        Ok(())
    }

    fn fill<T: Element>(&self, array: &mut ArrayViewMutD<'_, T>, boxes: &[Region], value: T) -> Result<()> {
        for_each_piece(&self.top().first.component.context, array, boxes, |_, mut piece| piece.fill(value))
    }

    /// An array of the field's shape, with all stored axes in their stored order.
    fn as_stored<'a, T>(&self, mut array: ArrayViewMutD<'a, T>) -> ArrayViewMutD<'a, T> {
        let mut order = Vec::new();
        for stored in 0..self.cells.0.len() {
            order.push(self.shown.iter().position(|&axis| axis == stored).unwrap_or_else(|| {
                array.insert_axis_inplace(Axis(array.ndim()));
                array.ndim() - 1
            }));
        }
        array.permuted_axes(order)
    }

    /// Boxes of the level as boxes of the field.
    fn as_shown(&self, boxes: &[Region]) -> Vec<Region> {
        let shown = |slots: &Region| self.shown.iter().map(|&axis| slots.range(axis)).collect();
        self.cells.slots_of_each(boxes).iter().map(shown).collect()
    }
}
