//! `NumPy` arrays of any element type: making them, and borrowing their memory.

use std::ffi::c_int;
use std::ptr::null_mut;

use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use openpmd::backend::Dims;
use openpmd::backend::engine::{Recycled, View};
use openpmd::ndarray::ArrayD;
use openpmd::{Datatype, Element, Number, Scalar};
use openpmd_compat::{Holes, Strided};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyComplex, PyFloat, PyInt};

use crate::errors::Raise;

pub(crate) type Array<'py> = Bound<'py, PyUntypedArray>;
pub(crate) type Descr<'py> = Bound<'py, PyArrayDescr>;

/// Files hold x87 long doubles, which only x86 has a type for.
const HAS_LONG_DOUBLE: bool = cfg!(target_arch = "x86_64");

pub(crate) fn descr(py: Python<'_>, datatype: Datatype) -> PyResult<Descr<'_>> {
    static KNOWN: PyOnceLock<Vec<Py<PyArrayDescr>>> = PyOnceLock::new();
    let name = |datatype| match datatype {
        Datatype::Char => "int8",
        Datatype::LongDouble if !HAS_LONG_DOUBLE => "float64",
        Datatype::ComplexLongDouble if !HAS_LONG_DOUBLE => "complex128",
        _ => datatype.name(),
    };
    let make = || {
        Datatype::ALL.iter().map(|&it| Ok(PyArrayDescr::new(py, name(it))?.unbind())).collect::<PyResult<_>>()
    };
    Ok(KNOWN.get_or_try_init(py, make)?[datatype as usize].bind(py).clone())
}

/// The element type, whatever the byte order.
pub(crate) fn datatype_of(descr: &Descr<'_>) -> PyResult<Datatype> {
    Ok(match (descr.kind(), descr.itemsize()) {
        (b'b', 1) => Datatype::Bool,
        (b'i', 1) => Datatype::I8,
        (b'i', 2) => Datatype::I16,
        (b'i', 4) => Datatype::I32,
        (b'i', 8) => Datatype::I64,
        (b'u', 1) => Datatype::U8,
        (b'u', 2) => Datatype::U16,
        (b'u', 4) => Datatype::U32,
        (b'u', 8) => Datatype::U64,
        (b'f', 2) => Datatype::F16,
        (b'f', 4) => Datatype::F32,
        (b'f', 8) => Datatype::F64,
        (b'f', 16) if HAS_LONG_DOUBLE => Datatype::LongDouble,
        (b'c', 8) => Datatype::ComplexF32,
        (b'c', 16) => Datatype::ComplexF64,
        (b'c', 32) if HAS_LONG_DOUBLE => Datatype::ComplexLongDouble,
        _ => return Err(PyTypeError::new_err(format!("openPMD has no type for {descr}"))),
    })
}

/// The element type that anything accepted by `numpy.dtype` stands for.
pub(crate) fn parse_datatype(dtype: &Bound<'_, PyAny>) -> PyResult<Datatype> {
    match dtype.cast::<PyArrayDescr>() {
        Ok(descr) => datatype_of(descr),
        Err(_) => datatype_of(&PyArrayDescr::new(dtype.py(), dtype)?),
    }
}

/// A new array in C order over `data`, or with null over uninitialised memory of its own.
///
/// # Safety
/// `data` is null, or aligned and large enough, and stays valid while the array is alive.
unsafe fn new_array<'py>(descr: Descr<'py>, shape: &[usize], data: *mut u8) -> PyResult<Array<'py>> {
    let (py, flags) = (descr.py(), if data.is_null() { 0 } else { NPY_ARRAY_WRITEABLE });
    // SAFETY: NumPy only reads the shape, refuses one that is too large, and takes over the reference to the type.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            descr.into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_ptr().cast_mut().cast(),
            null_mut(),
            data.cast(),
            flags,
            null_mut(),
        );
        Ok(Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked())
    }
}

/// An array for a load to fill wholly.
pub(crate) fn empty<'py>(py: Python<'py>, datatype: Datatype, shape: &[usize]) -> PyResult<Array<'py>> {
    let descr = descr(py, datatype)?;
    let length = openpmd::backend::volume(shape).and_then(|cells| cells.checked_mul(descr.itemsize()));
    let Some(mut memory) = length.filter(|length| Recycled::LENGTHS.contains(length)).and_then(Recycled::new)
    else {
        // SAFETY: the array gets memory of its own.
        return unsafe { new_array(descr, shape, null_mut()) };
    };
    let data = memory.as_mut_ptr();
    // SAFETY: the memory has that length, and does not move with its owner.
    unsafe { over(Bound::new(py, Memory(Box::new(memory)))?.into_any(), data, datatype, shape) }
}

/// An array over memory that belongs to `owner`.
///
/// # Safety
/// `data` is aligned and large enough, and stays valid and in place while `owner` is alive.
pub(crate) unsafe fn over<'py>(
    owner: Bound<'py, PyAny>,
    data: *mut u8,
    datatype: Datatype,
    shape: &[usize],
) -> PyResult<Array<'py>> {
    let py = owner.py();
    // SAFETY: the array keeps `owner` alive. NumPy takes over the reference to it.
    unsafe {
        let array = new_array(descr(py, datatype)?, shape, data)?;
        if PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), owner.into_ptr()) < 0 {
            return Err(PyErr::fetch(py));
        }
        Ok(array)
    }
}

/// Keeps the memory of a result alive.
#[pyclass(frozen, module = "openpmd._native")]
struct Memory(#[allow(dead_code, reason = "it is only dropped")] Box<dyn Send + Sync>);

/// Hands a result in C order over to Python, without a copy.
pub(crate) fn adopt<T: Element>(py: Python<'_>, mut values: ArrayD<T>) -> PyResult<Array<'_>> {
    assert!(values.is_standard_layout(), "results are in C order");
    let (data, shape) = (values.as_mut_ptr().cast(), Dims::from_slice(values.shape()));
    let owner = Bound::new(py, Memory(Box::new(values)))?.into_any();
    // SAFETY: moving an array does not move its values, which nothing else uses from now on.
    unsafe { over(owner, data, T::DATATYPE, &shape) }
}

pub(crate) fn holes(fill: Option<&Bound<'_, PyAny>>, otherwise: Holes) -> PyResult<Holes> {
    fill.map_or(Ok(otherwise), |fill| scalar(fill).map(Holes::Fill))
}

pub(crate) fn as_array<'py>(
    value: &Bound<'py, PyAny>,
    dtype: Option<&Bound<'py, PyAny>>,
) -> PyResult<Array<'py>> {
    static AS_ARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    Ok(AS_ARRAY.import(value.py(), "numpy", "asarray")?.call1((value, dtype))?.cast_into()?)
}

/// Whether the library can work on the array's own memory.
pub(crate) fn is_plain(array: &Array<'_>) -> bool {
    let descr = array.dtype();
    let whole = |stride: &isize| stride.unsigned_abs().is_multiple_of(descr.itemsize().max(1));
    descr.is_native_byteorder() != Some(false) && array.is_aligned() && array.strides().iter().all(whole)
}

/// Values to store. They are copied only if their bytes are swapped or not aligned.
pub(crate) struct Source<'py>(pub(crate) Array<'py>);

impl<'py> Source<'py> {
    pub(crate) fn new(values: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = values.py();
        let array = match values.cast_exact::<PyUntypedArray>() {
            Ok(array) => array.clone(),
            Err(_) if py.import("numpy.ma")?.call_method1("is_masked", (values,))?.is_truthy()? => {
                return Err(PyValueError::new_err(
                    "masked cells cannot be stored; use filled(), or store the rest",
                ));
            }
            Err(_) => as_array(values, None)?,
        };
        if is_plain(&array) {
            return Ok(Self(array));
        }
        let native = descr(py, datatype_of(&array.dtype())?)?;
        Ok(Self(array.call_method1("astype", (native,))?.cast_into()?))
    }

    pub(crate) fn view(&self) -> PyResult<View<'_>> {
        Ok(strided(&self.0, self.0.shape())?.view())
    }
}

/// The memory of a [plain](is_plain) array. `shape` is its own, or for an array in C order any with as many cells.
pub(crate) fn strided<'a>(array: &'a Array<'_>, shape: &[usize]) -> PyResult<Strided<'a>> {
    let is_packed = array.is_c_contiguous();
    let has_all_cells = is_packed && openpmd::backend::volume(shape) == Some(array.len());
    if !(has_all_cells || shape == array.shape()) {
        return Err(PyValueError::new_err(format!(
            "an array of shape {:?} does not fit {shape:?}",
            array.shape()
        )));
    }
    let (datatype, strides) = (datatype_of(&array.dtype())?, (!is_packed).then(|| array.strides()));
    // SAFETY: the borrow keeps the array alive, and these are its cells. As with NumPy's own functions, it is for the
    // caller not to use them from another thread meanwhile.
    unsafe {
        Strided::new(
            (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data.cast(),
            datatype,
            shape,
            strides,
        )
    }
    .or_raise()
}

/// Fails unless a load can write to each cell of a caller's array.
pub(crate) fn check_target(array: &Array<'_>) -> PyResult<()> {
    // SAFETY: the pointer is that of a live array.
    let is_writable =
        unsafe { (*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags } & NPY_ARRAY_WRITEABLE != 0;
    let mut axes: Vec<_> = array.strides().iter().map(|it| it.unsigned_abs()).zip(array.shape()).collect();
    axes.retain(|(_, side)| **side > 1);
    axes.sort_unstable();
    let reach = |reach: usize, (stride, side): (usize, &usize)| {
        (stride >= reach).then(|| reach.saturating_add(stride.saturating_mul(side - 1)))
    };
    let is_disjoint =
        array.is_empty() || axes.into_iter().try_fold(array.dtype().itemsize(), reach).is_some();
    if is_writable && is_disjoint {
        return Ok(());
    }
    Err(PyValueError::new_err("the buffer is read-only, or its cells overlap"))
}

/// The bytes of an array, in C order.
pub(crate) fn packed(values: &Source<'_>) -> PyResult<(Datatype, Vec<u8>)> {
    let view = values.view()?;
    let mut bytes = vec![0; view.packed_length()];
    if !bytes.is_empty() {
        view.pack_into(&mut bytes);
    }
    Ok((view.datatype(), bytes))
}

/// A number of Python's own, which has no width. Integers become `int64`, or `uint64` if they must.
pub(crate) fn plain_number(value: &Bound<'_, PyAny>) -> PyResult<Option<Scalar>> {
    Ok(Some(if let Ok(float) = value.cast_exact::<PyFloat>() {
        float.value().into()
    } else if let Ok(truth) = value.cast::<PyBool>() {
        truth.is_true().into()
    } else if value.is_instance_of::<PyInt>() {
        value.extract::<i64>().map(Scalar::from).or_else(|_| value.extract::<u64>().map(Scalar::from))?
    } else if let Ok(complex) = value.cast_exact::<PyComplex>() {
        openpmd::Complex::new(complex.real(), complex.imag()).into()
    } else {
        return Ok(None);
    }))
}

/// One number of any kind, with its type.
pub(crate) fn scalar(value: &Bound<'_, PyAny>) -> PyResult<Scalar> {
    if let Some(number) = plain_number(value)? {
        return Ok(number);
    }
    match packed(&Source::new(value)?)? {
        (datatype, bytes) if bytes.len() == datatype.size() => Ok(Scalar::from_bytes(datatype, &bytes)),
        _ => Err(PyValueError::new_err("one number is needed")),
    }
}

pub(crate) fn number<'py>(py: Python<'py>, value: &Scalar) -> PyResult<Bound<'py, PyAny>> {
    use pyo3::IntoPyObjectExt;
    match (value.datatype(), value.to_number()) {
        (Datatype::Bool, Number::Integer(value)) => (value != 0).into_bound_py_any(py),
        (Datatype::U64, Number::Integer(value)) => (value as u64).into_bound_py_any(py),
        (_, Number::Integer(value)) => (value as i64).into_bound_py_any(py),
        (_, Number::Real(value)) => value.into_bound_py_any(py),
        (_, Number::Complex(re, im)) => Ok(PyComplex::from_doubles(py, re, im).into_any()),
    }
}

/// A shape or an offset. As in openPMD-api, -1 is the greatest number.
pub(crate) fn dims(sequence: &Bound<'_, PyAny>) -> PyResult<Dims> {
    let side = |item: Bound<'_, PyAny>| match item.extract::<usize>() {
        Err(_) if item.is_instance_of::<PyInt>() && item.eq(-1)? => Ok(usize::MAX),
        Err(error) if error.is_instance_of::<pyo3::exceptions::PyOverflowError>(item.py()) => {
            Err(PyValueError::new_err(format!("{item} cannot be an offset or an extent")))
        }
        side => side,
    };
    sequence.try_iter()?.take(openpmd::backend::MAX_RANK + 1).map(|item| side(item?)).collect()
}
