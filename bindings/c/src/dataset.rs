//! The type and shape of a component, and the boxes of it that were written.

use std::ffi::c_void;

use openpmd::Region;
use openpmd_compat as compat;

use crate::arguments::{Owning, Text, answer, give, sides};
use crate::object::{Object, handle};
use crate::status::{Status, guard};
use crate::value::{OPENPMD_NO_TYPE, Type, code_of, datatype_of, scalar};

/// The most axes of a component.
pub const OPENPMD_MAX_RANK: usize = 32;

/// The length of an axis that grows with each store, in the order of ranks and then of storing.
pub const OPENPMD_JOINED: u64 = 0xffff_ffff_ffff_ffff;

const _: () =
    assert!(OPENPMD_MAX_RANK == openpmd::backend::MAX_RANK && OPENPMD_JOINED == openpmd::JOINED as u64);

/// What a component holds.
#[derive(Default)]
#[repr(C)]
pub struct Dataset {
    /// OPENPMD_NO_TYPE if it has no dataset.
    pub datatype: Type,
    /// Whether one value stands for all cells, or there are none.
    pub is_constant: bool,
    /// The number of axes.
    pub rank: usize,
    /// The number of cells along each, slowest first.
    pub shape: [u64; OPENPMD_MAX_RANK],
}

/// A box of a component.
#[repr(C)]
pub struct Chunk {
    /// The first cell.
    pub offset: *const u64,
    /// The number of cells along each axis.
    pub extent: *const u64,
    /// The MPI rank that wrote it, or -1 if that is not known.
    pub writer: i64,
}

/// Boxes from the library. Free them with openpmd_free_chunks().
#[repr(C)]
pub struct Chunks {
    /// The number of axes of each.
    pub rank: usize,
    /// The number of boxes.
    pub count: usize,
    /// The boxes.
    pub items: *const Chunk,
}

// SAFETY: it points into regions that go with it.
unsafe impl Send for Chunk {}

impl Chunks {
    pub(crate) fn leak(rank: usize, boxes: Vec<(Region, Option<u32>)>) -> *mut Self {
        let chunk = |(region, writer): &(Region, Option<u32>)| Chunk {
            offset: region.offset().as_ptr().cast(),
            extent: region.extent().as_ptr().cast(),
            writer: writer.map_or(-1, i64::from),
        };
        let items: Vec<Chunk> = boxes.iter().map(chunk).collect();
        Owning::leak(Self { rank, count: items.len(), items: items.as_ptr() }, (items, boxes))
    }
}

/// Sets the type and shape of a component. Once it has values, it can only grow; OPENPMD_NO_TYPE keeps its type.
///
/// One axis may be OPENPMD_JOINED. `options` is NULL, or an option string whose dataset table replaces the series'.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_declare(
    component: Option<&Object>,
    datatype: Type,
    rank: usize,
    shape: *const u64,
    options: Text,
) -> Status {
    guard(|| {
        let datatype = (datatype != OPENPMD_NO_TYPE).then(|| datatype_of(datatype)).transpose()?;
        // SAFETY: the caller gives a number for each axis.
        let shape = unsafe { sides(shape, rank, "shape") }?;
        Ok(handle(component)?.reset_dataset(&compat::Dataset {
            datatype,
            shape,
            options: options.options()?,
        })?)
    })
}

/// Gives all cells of a declared component one value. With the shape {OPENPMD_JOINED}, it gets its species' length.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_make_constant(
    component: Option<&Object>,
    datatype: Type,
    value: *const c_void,
) -> Status {
    // SAFETY: the caller gives a number of that type.
    guard(|| Ok(handle(component)?.make_constant(unsafe { scalar(datatype_of(datatype)?, value) }?)?))
}

/// The type and shape of a component.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_describe(component: Option<&Object>, result: Option<&mut Dataset>) -> Status {
    answer(result, || {
        let (component, mut dataset) = (handle(component)?, Dataset::default());
        if component.has_dataset()? {
            let shape = component.shape()?;
            dataset.datatype = code_of(component.datatype()?);
            dataset.is_constant = component.constant()?.is_some() || shape.contains(&0);
            dataset.rank = shape.len();
            dataset.shape[..shape.len()].copy_from_slice(bytemuck::cast_slice(&shape));
        }
        Ok(dataset)
    })
}

/// The boxes that were written. When writing, those of this rank.
#[unsafe(no_mangle)]
pub extern "C" fn openpmd_available_chunks(
    component: Option<&Object>,
    result: Option<&mut *mut Chunks>,
) -> Status {
    give(result, || {
        let component = handle(component)?;
        let boxes = component.available_chunks()?.into_iter().map(|chunk| (chunk.region, chunk.writer));
        Ok(Chunks::leak(component.shape()?.len(), boxes.collect()))
    })
}

/// Frees boxes that the library gave. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn openpmd_free_chunks(chunks: *mut Chunks) {
    // SAFETY: the library makes all of them that way.
    unsafe { Owning::free(chunks) }
}
