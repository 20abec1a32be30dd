//! Stores and loads.

use std::ffi::{c_int, c_void};

use openpmd::Error;
use openpmd::backend::{MAX_RANK, volume};
use openpmd_compat::{Holes, Strided};
use smallvec::SmallVec;

use crate::arguments::{Text, constant, give, required, sides, slice};
use crate::loan::Loan;
use crate::object::{Object, handle};
use crate::status::{Failure, Result, Status, guard};
use crate::value::{Type, Value, datatype_of, scalar};

/// Which axis of a packed array is the fastest in memory.
pub type Order = c_int;

/// The last, as in C.
pub const OPENPMD_ROW_MAJOR: Order = 0;
/// The first, as in Fortran and Julia.
pub const OPENPMD_COLUMN_MAJOR: Order = 1;

/// A box of a component, and how its values lie in the caller's array. All lists follow the component's axes.
#[repr(C)]
pub struct Block {
    /// The type of the array's elements.
    pub datatype: Type,
    /// The layout, if there are no strides.
    pub order: Order,
    /// The number of axes.
    pub rank: usize,
    /// The first cell. NULL stands for zeros, and is what a joined component takes.
    pub offset: *const u64,
    /// The number of cells along each axis.
    pub extent: *const u64,
    /// The bytes from one cell to the next along each axis, of either sign. NULL for a packed array.
    pub strides: *const i64,
}

/// The values of one component for some particles.
#[repr(C)]
pub struct Column {
    /// Within the species, such as "position/x" or "weighting".
    pub path: Text,
    /// The type of the values.
    pub datatype: Type,
    /// The first value.
    pub data: *const c_void,
    /// The number of values.
    pub count: usize,
    /// The bytes from one value to the next, or 0 for a packed array.
    pub stride: i64,
}

impl Block {
    /// The offset and the array.
    ///
    /// # Safety
    /// The lists have `rank` elements, and describe the array at `data`, which lives for `'a`.
    unsafe fn over<'a>(&self, data: *const c_void) -> Result<(&[usize], Strided<'a>)> {
        static ORIGIN: [usize; MAX_RANK] = [0; MAX_RANK];
        let datatype = datatype_of(self.datatype)?;
        let orders = [(OPENPMD_ROW_MAJOR, false), (OPENPMD_COLUMN_MAJOR, true)];
        let is_column_major = constant(&orders, self.order, "order")?;
        // SAFETY: the caller's promise.
        unsafe {
            let extent = sides(self.extent, self.rank, "extent")?;
            let offset = if self.offset.is_null() {
                &ORIGIN[..self.rank]
            } else {
                sides(self.offset, self.rank, "offset")?
            };
            if data.is_null() && !extent.contains(&0) {
                return required(None, "data");
            }
            let strides = if self.strides.is_null() {
                is_column_major.then(|| column_major(extent, datatype.size()))
            } else {
                Some(slice(self.strides.cast::<isize>(), self.rank, "strides")?.into())
            };
            Ok((offset, Strided::new(data.cast_mut().cast(), datatype, extent, strides.as_deref())?))
        }
    }
}

/// An extent that overflows is refused when the array is made.
fn column_major(extent: &[usize], size: usize) -> SmallVec<[isize; 3]> {
    let step = |stride: &mut usize, &side: &usize| {
        Some(std::mem::replace(stride, stride.wrapping_mul(side)) as isize)
    };
    extent.iter().scan(size, step).collect()
}

/// Stores a box, and is done with the array when it returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_store(
    component: Option<&Object>,
    block: Option<&Block>,
    data: *const c_void,
) -> Status {
    guard(|| {
        // SAFETY: the caller's block describes its array.
        let (offset, values) = unsafe { required(block, "block")?.over(data) }?;
        Ok(handle(component)?.store_chunk(offset, values.view())?)
    })
}

/// Stores what the array holds at the next openpmd_flush(), or when the iteration is closed. It is not read before.
/// This is the fastest way for many boxes, since all cores then write them with no copy.
///
/// Unless it is NULL, `release` is called once with `context`, by the call that is done with the array. That is this
/// one if it fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_store_deferred(
    component: Option<&Object>,
    block: Option<&Block>,
    data: *const c_void,
    release: Option<unsafe extern "C" fn(context: *mut c_void)>,
    context: *mut c_void,
) -> Status {
    guard(|| {
        let loan = Box::new(Loan { release, context });
        // SAFETY: the caller's block describes its array, which lives until the loan ends.
        let (offset, values) = unsafe { required(block, "block")?.over(data) }?;
        Ok(handle(component)?.store_lent(offset, values, loan)?)
    })
}

/// Stores one value of a 1-D component, converted to its type. For a joined one the index is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_store_value(
    component: Option<&Object>,
    index: u64,
    datatype: Type,
    value: *const c_void,
) -> Status {
    guard(|| {
        // SAFETY: the caller gives a number of that type.
        let value = unsafe { scalar(datatype_of(datatype)?, value) }?;
        Ok(handle(component)?.store_value(index as usize, value)?)
    })
}

/// Adds particles to a species, with no offset and no total, and is done with the arrays when it returns. The columns
/// have one length, and every call has the same ones. Rows are ordered by rank, then by call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_append_rows(
    species: Option<&Object>,
    columns: *const Column,
    count: usize,
) -> Status {
    guard(|| {
        let mut views = Vec::new();
        // SAFETY: the caller gives as many columns.
        for column in unsafe { slice(columns, count, "columns") }? {
            let (datatype, stride) = (datatype_of(column.datatype)?, [column.stride as isize]);
            let strides = (column.stride != 0).then_some(&stride[..]);
            // SAFETY: each column describes its array.
            let values =
                unsafe { Strided::new(column.data.cast_mut().cast(), datatype, &[column.count], strides) }?;
            views.push((column.path.get("path")?, values.view()));
        }
        Ok(handle(species)?.append_rows(&views)?)
    })
}

/// # Safety
/// The block describes the array at `data`, whose cells are distinct.
unsafe fn load(
    component: Option<&Object>,
    block: Option<&Block>,
    data: *mut c_void,
    holes: Holes,
) -> Result<()> {
    let block = required(block, "block")?;
    // SAFETY: the caller's promise.
    let (offset, target) = unsafe { block.over(data) }?;
    // SAFETY: as above.
    let strides = unsafe { slice(block.strides, block.rank, "strides") }.unwrap_or_default();
    if strides.iter().zip(target.extent()).any(|(&stride, &side)| stride == 0 && side > 1) {
        return Err(Failure::argument("strides", "gives several cells one address"));
    }
    Ok(handle(component)?.load_into(offset, holes, target)?)
}

/// Fills an array with a box, converted to the array's type: floats round, and any other loss is an error.
/// Cells that nobody wrote give OPENPMD_ERROR_UNWRITTEN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_load(
    component: Option<&Object>,
    block: Option<&Block>,
    data: *mut c_void,
) -> Status {
    // SAFETY: the caller's block describes its array.
    guard(|| unsafe { load(component, block, data, Holes::Refuse) })
}

/// As openpmd_load(), and unwritten cells get `fill`, which has the array's type. NULL stands for NaN, where that
/// type has it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_load_masked(
    component: Option<&Object>,
    block: Option<&Block>,
    data: *mut c_void,
    fill: *const c_void,
) -> Status {
    guard(|| {
        let datatype = datatype_of(required(block, "block")?.datatype)?;
        // SAFETY: the caller's block describes its array and its fill value.
        unsafe {
            let holes = if fill.is_null() { Holes::Marked } else { Holes::Fill(scalar(datatype, fill)?) };
            load(component, block, data, holes)
        }
    })
}

/// As openpmd_load(), and unwritten cells stay as they are in the array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_load_written(
    component: Option<&Object>,
    block: Option<&Block>,
    data: *mut c_void,
) -> Status {
    // SAFETY: the caller's block describes its array.
    guard(|| unsafe { load(component, block, data, Holes::Leave) })
}

/// Zeroed memory for a packed block. If it is large it has huge pages, and so fills faster than that of malloc().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_allocate(block: Option<&Block>, result: Option<&mut *mut Value>) -> Status {
    give(result, || {
        let block = required(block, "block")?;
        // SAFETY: the caller's block has a number for each axis.
        let (datatype, extent) =
            (datatype_of(block.datatype)?, unsafe { sides(block.extent, block.rank, "extent") }?);
        let memory = volume(extent).and_then(|count| Value::allocate(datatype, count, &[], true));
        Ok(memory.ok_or_else(|| Error::too_large("a buffer", extent))?)
    })
}
