//! Record components: their datasets, loads and stores.

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use openpmd::backend::Dims;
use openpmd::{JOINED, Scalar};
use openpmd_compat::{Handle, Holes};
use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyEllipsis, PyList, PyRange, PyString, PyTuple};

use crate::arrays::{self, Array, Descr, Source, holes};
use crate::chunks::ChunkInfo;
use crate::dataset::Dataset;
use crate::errors::{Raise, detached};
use crate::indexing::Picked;
use crate::object::{Attributable, wrap};
use crate::span::Span;

type Any<'py> = Bound<'py, PyAny>;

/// An array of a record.
#[pyclass(frozen, subclass, extends = Attributable, module = "openpmd._native")]
pub(crate) struct Component;

fn handle<'a>(this: &'a Bound<'_, Component>) -> &'a Handle {
    &this.as_super().get().handle
}

#[pymethods]
impl Component {
    #[new]
    fn new(other: &Bound<'_, Attributable>) -> PyClassInitializer<Self> {
        PyClassInitializer::from(Attributable::new(other)).add_subclass(Self)
    }

    /// The number of cells along each axis, slowest first.
    #[getter]
    fn shape<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(this.py(), handle(this).shape().or_raise()?)
    }

    /// The number of axes.
    #[getter]
    fn ndim(this: &Bound<'_, Self>) -> PyResult<usize> {
        Ok(handle(this).shape().or_raise()?.len())
    }

    /// The element type.
    #[getter]
    fn dtype<'py>(this: &Bound<'py, Self>) -> PyResult<Descr<'py>> {
        arrays::descr(this.py(), handle(this).datatype().or_raise()?)
    }

    /// Whether one value stands for all cells.
    #[getter]
    fn constant(this: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(handle(this).constant().or_raise()?.is_some() || Self::empty(this)?)
    }

    /// Whether it has a dataset with no cells.
    #[getter]
    fn empty(this: &Bound<'_, Self>) -> PyResult<bool> {
        Ok(Self::_has_dataset(this)? && handle(this).shape().or_raise()?.contains(&0))
    }

    /// Sets the element type and the shape. Once there are values, the shape can only grow.
    fn reset_dataset<'py>(this: Bound<'py, Self>, dataset: PyRef<'_, Dataset>) -> PyResult<Bound<'py, Self>> {
        let Dataset { datatype, shape, options } = &*dataset;
        handle(&this)
            .reset_dataset(&openpmd_compat::Dataset { datatype: *datatype, shape, options })
            .or_raise()?;
        Ok(this)
    }

    /// Gives all cells one value. A number of Python's own takes the type of the dataset, if it fits.
    fn make_constant<'py>(this: Bound<'py, Self>, value: &Any<'_>) -> PyResult<Bound<'py, Self>> {
        let datatype = handle(&this).datatype().or_raise()?;
        let value = match arrays::plain_number(value)? {
            Some(number) => Scalar::from_number(datatype, number.to_number()).unwrap_or(number),
            None => arrays::scalar(value)?,
        };
        handle(&this).make_constant(value).or_raise()?;
        Ok(this)
    }

    /// Makes the component empty, with that many axes.
    fn make_empty<'py>(
        this: Bound<'py, Self>,
        datatype: &Any<'_>,
        dimensionality: u8,
    ) -> PyResult<Bound<'py, Self>> {
        handle(&this).make_empty(arrays::parse_datatype(datatype)?, dimensionality).or_raise()?;
        Ok(this)
    }

    /// `store_chunk(array, offset, extent)` stores an array of any strides, which can be changed at once afterwards.
    /// The offset is zero by default, and the extent the array's shape.
    ///
    /// `store_chunk(offset, extent)`, with lists, gives a view whose `current_buffer()` is stored at the next flush.
    #[pyo3(signature = (array = None, offset = None, extent = None))]
    fn store_chunk(
        this: &Bound<'_, Self>,
        array: Option<&Any<'_>>,
        offset: Option<&Any<'_>>,
        extent: Option<&Any<'_>>,
    ) -> PyResult<Option<Span>> {
        let handle = handle(this);
        let span = |offset, extent| {
            let (offset, extent) = corners(handle, offset, extent)?;
            let span = handle.datatype().and_then(|datatype| handle.store_span(datatype, &offset, &extent));
            span.map(|span| Some(Span::new(span))).or_raise()
        };
        let values = match array {
            None => return span(offset, extent),
            Some(first) if is_list(first) && (offset.is_none() || extent.is_none()) => {
                return span(array, offset.or(extent));
            }
            Some(values) => Source::new(values)?,
        };
        let extent = extent.map(arrays::dims).transpose()?.filter(|extent| extent[..] != [JOINED]);
        let extent = extent.unwrap_or_else(|| values.0.shape().into());
        let offset = corner(offset, extent.len())?;
        store(handle, &offset, &extent, values).map(|()| None)
    }

    /// Stores many arrays, given as pairs of offset and array. From a list or a tuple all cores write at once,
    /// straight from their memory. From any other iterable, each is stored before the next is asked for.
    fn store_chunks(this: &Bound<'_, Self>, chunks: &Any<'_>) -> PyResult<()> {
        let pair = |item: PyResult<Any<'_>>| -> PyResult<(Dims, Py<PyAny>)> {
            let (offset, values): (Any<'_>, Any<'_>) = item?.extract()?;
            Ok((arrays::dims(&offset)?, values.unbind()))
        };
        let (py, handle) = (this.py(), handle(this));
        // A generator may fill one buffer again and again. Other arrays may need a copy, so only so many are kept.
        let limit = if is_list(chunks) { BATCH_BYTES } else { 1 };
        let mut chunks = chunks.try_iter()?.map(pair);
        loop {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while let Some(chunk) = (bytes < limit).then(|| chunks.next()).flatten() {
                let (offset, values) = chunk?;
                let values = Source::new(values.bind(py))?;
                bytes += values.0.len() * values.0.dtype().itemsize() + 256;
                batch.push((offset, values));
            }
            let views = batch.iter().map(|(offset, values)| Ok((handle, &offset[..], values.view()?)));
            let views: Vec<_> = views.collect::<PyResult<_>>()?;
            detached(py, || Handle::store_chunks(views))?;
            if bytes < limit {
                return Ok(());
            }
        }
    }

    /// `load_chunk(offset, extent)` gives a box as a new array, by default everything. Cells that were never written
    /// get `fill`; without one they are NaN in floating-point data, and an error in any other.
    ///
    /// `load_chunk(buffer, offset, extent)` fills an array of any strides, and without `fill` leaves such cells alone.
    #[pyo3(signature = (*args, offset = None, extent = None, fill = None))]
    fn load_chunk<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        offset: Option<Any<'py>>,
        extent: Option<Any<'py>>,
        fill: Option<&Any<'_>>,
    ) -> PyResult<Option<Array<'py>>> {
        let (py, handle) = (this.py(), handle(this));
        let mut args = args.iter().peekable();
        let is_third = args.len() == 3 || offset.is_some();
        let buffer = args.next_if(|first| is_third || is_buffer(first, handle));
        let (offset, extent) = (offset.or_else(|| args.next()), extent.or_else(|| args.next()));
        if args.next().is_some() {
            return Err(PyTypeError::new_err(
                "load_chunk takes a buffer, an offset and an extent, each once",
            ));
        }
        let [offset, extent] = [&offset, &extent].map(|given| given.as_ref().filter(|it| !it.is_none()));
        let (offset, mut shape) = corners(handle, offset, extent)?;
        let Some(buffer) = buffer else {
            let array = arrays::empty(py, handle.datatype().or_raise()?, &shape)?;
            return load(handle, &offset, &shape, holes(fill, Holes::Marked)?, &array).map(|()| Some(array));
        };
        let buffer = match buffer.cast_into::<PyUntypedArray>() {
            Ok(array) => array,
            Err(other) => arrays::as_array(&*pyo3::types::PyMemoryView::from(&other.into_inner())?, None)?,
        };
        arrays::check_target(&buffer)?;
        if extent.is_none() && buffer.ndim() == shape.len() {
            shape = buffer.shape().into();
        }
        let holes = holes(fill, Holes::Leave)?;
        if arrays::is_plain(&buffer) && (buffer.is_c_contiguous() || *buffer.shape() == shape[..]) {
            return load(handle, &offset, &shape, holes, &buffer).map(|()| None);
        }
        let native = arrays::descr(py, arrays::datatype_of(&buffer.dtype())?)?;
        let copy = buffer.call_method1("astype", (native, "C"))?.cast_into()?;
        load(handle, &offset, &shape, holes, &copy)?;
        buffer.set_item(PyEllipsis::get(py), copy).map(|()| None)
    }

    fn __getitem__<'py>(this: &Bound<'py, Self>, key: &Any<'py>) -> PyResult<Any<'py>> {
        match key.cast::<PyString>() {
            Ok(name) => wrap(this.py(), handle(this).child(name.to_str()?).or_raise()?),
            Err(_) => Self::_load(this, key, None, None),
        }
    }

    fn __setitem__(this: &Bound<'_, Self>, key: &Any<'_>, values: &Any<'_>) -> PyResult<()> {
        let (py, handle) = (this.py(), handle(this));
        if let Ok(name) = key.cast::<PyString>() {
            let other = &values.cast::<Attributable>()?.get().handle;
            return handle.child(name.to_str()?).and_then(|child| child.assign(other)).or_raise();
        }
        let picked = Picked::new(key, &handle.shape().or_raise()?)?;
        if !picked.is_box() {
            return Err(PyIndexError::new_err("only whole boxes can be stored, so a step is 1 or -1"));
        }
        let mut array =
            if is_untyped(values)? { fitted(values, &Self::dtype(this)?)? } else { Source::new(values)?.0 };
        if *array.shape() != picked.shape[..] && *array.shape() != picked.counts[..] {
            let shape = PyTuple::new(py, &picked.shape)?;
            array = py.import("numpy")?.call_method1("broadcast_to", (array, shape))?.cast_into()?;
        }
        if !picked.reversed.is_empty() {
            array = picked.orient(array.call_method1("reshape", (&picked.shape[..],))?)?.cast_into()?;
        }
        store(handle, &picked.offset, &picked.counts, Source(array))
    }

    fn _load<'py>(
        this: &Bound<'py, Self>,
        key: &Any<'py>,
        fill: Option<&Any<'_>>,
        dtype: Option<&Any<'_>>,
    ) -> PyResult<Any<'py>> {
        let (py, handle) = (this.py(), handle(this));
        let stored = handle.stored_component().or_raise()?;
        let datatype = dtype.map_or(Ok(stored.datatype()), arrays::parse_datatype)?;
        let (picked, holes) = (Picked::new(key, stored.shape())?, holes(fill, Holes::Marked)?);
        let array = arrays::empty(py, datatype, &picked.shape)?;
        let target = arrays::strided(&array, &picked.counts)?;
        detached(py, || handle.load_stepped_into(&picked.offset, &picked.steps, holes, target))?;
        if picked.shape.is_empty() { array.get_item(()) } else { picked.orient(array.into_any()) }
    }

    /// True where the cells of an index were never written.
    fn _holes<'py>(this: &Bound<'py, Self>, key: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, handle) = (this.py(), handle(this));
        let picked = Picked::new(key, handle.stored_component().or_raise()?.shape())?;
        let mask = detached(py, || handle.hole_mask(&picked.offset, &picked.counts, &picked.steps))?;
        let mask = numpy::PyArray1::from_vec(py, mask).call_method1("reshape", (&picked.shape[..],))?;
        picked.orient(mask)
    }

    fn _store_value(this: &Bound<'_, Self>, index: usize, value: &Any<'_>) -> PyResult<()> {
        handle(this).store_value(index, arrays::scalar(value)?).or_raise()
    }

    fn _chunks(this: &Bound<'_, Self>) -> PyResult<Vec<ChunkInfo>> {
        Ok(handle(this).available_chunks().or_raise()?.into_iter().map(ChunkInfo).collect())
    }

    /// For each axis, the lengths of the cells of a grid that follows the stored blocks.
    fn _block_grid(this: &Bound<'_, Self>) -> PyResult<Vec<Vec<usize>>> {
        detached(this.py(), {
            let handle = handle(this);
            || handle.block_grid()
        })
    }

    fn _has_dataset(this: &Bound<'_, Self>) -> PyResult<bool> {
        handle(this).has_dataset().or_raise()
    }
}

const BATCH_BYTES: usize = 128 << 20;

fn is_list(value: &Any<'_>) -> bool {
    value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>()
}

/// Whether these are a number or a list, which take the type of the dataset. Any kind of array keeps its own.
fn is_untyped(values: &Any<'_>) -> PyResult<bool> {
    Ok(!values.is_instance_of::<PyUntypedArray>()
        && (is_list(values)
            || values.is_instance_of::<PyRange>()
            || values.py().import("numpy")?.call_method1("isscalar", (values,))?.is_truthy()?))
}

/// Untyped values as an array. Floats round, and any other loss is an error.
fn fitted<'py>(values: &Any<'py>, dtype: &Descr<'py>) -> PyResult<Array<'py>> {
    let (array, numpy) = (arrays::as_array(values, Some(dtype.as_any()))?, values.py().import("numpy")?);
    let is_whole = match dtype.kind() {
        b'c' => true,
        b'f' => !numpy.call_method1("iscomplexobj", (values,))?.is_truthy()?,
        _ => numpy.call_method1("array_equal", (&array, values))?.is_truthy()?,
    };
    if is_whole { Ok(array) } else { Err(PyValueError::new_err(format!("the values do not fit in {dtype}"))) }
}

/// Whether the first argument of a load is no offset.
fn is_buffer(first: &Any<'_>, handle: &Handle) -> bool {
    let Ok(array) = first.cast::<PyUntypedArray>() else {
        return !(is_list(first) || first.is_none());
    };
    !(matches!(array.dtype().kind(), b'i' | b'u')
        && handle.shape().is_ok_and(|it| array.shape() == [it.len()]))
}

/// As in openPMD-api, `[0]` is the origin of any number of axes.
fn corner(offset: Option<&Any<'_>>, rank: usize) -> PyResult<Dims> {
    let offset = offset.map(arrays::dims).transpose()?.filter(|offset| offset[..] != [0]);
    Ok(offset.unwrap_or_else(|| Dims::from_elem(0, rank)))
}

/// The offset and the extent, which by default reaches to the end.
fn corners(handle: &Handle, offset: Option<&Any<'_>>, extent: Option<&Any<'_>>) -> PyResult<(Dims, Dims)> {
    if let Some(extent) = extent.map(arrays::dims).transpose()?.filter(|extent| extent[..] != [JOINED]) {
        return Ok((corner(offset, extent.len())?, extent));
    }
    let shape = handle.shape().or_raise()?;
    let offset = corner(offset, shape.len())?;
    let rest = shape.iter().zip(&offset).map(|(side, start)| side.saturating_sub(*start)).collect();
    Ok((offset, rest))
}

fn load(
    handle: &Handle,
    offset: &[usize],
    extent: &[usize],
    holes: Holes,
    array: &Array<'_>,
) -> PyResult<()> {
    let target = arrays::strided(array, extent)?;
    detached(array.py(), || handle.load_into(offset, holes, target))
}

fn store(handle: &Handle, offset: &[usize], extent: &[usize], Source(mut array): Source<'_>) -> PyResult<()> {
    if array.shape() != extent && !array.is_c_contiguous() {
        array = array.call_method1("reshape", (extent,))?.cast_into()?;
    }
    let values = arrays::strided(&array, extent)?.view();
    detached(array.py(), || handle.store_chunk(offset, values))
}
