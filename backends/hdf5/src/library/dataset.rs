//! Datasets: what they hold, where their bytes lie, and creating them around bytes that are in place.

use std::ops::Range;
use std::ptr;

use hdf5_sys::h5::HADDR_UNDEF;
use hdf5_sys::h5d::{
    H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS, H5D_fill_time_t, H5D_fill_value_t, H5D_layout_t, H5Dcreate2,
    H5Dget_chunk_info, H5Dget_create_plist, H5Dget_num_chunks, H5Dget_offset, H5Dget_space,
    H5Dget_storage_size, H5Dget_type, H5Dread, H5Dread_chunk, H5Dwrite_chunk,
};
use hdf5_sys::h5p::{
    H5P_DEFAULT, H5Pcopy, H5Pfill_value_defined, H5Pget_chunk, H5Pget_chunk_opts, H5Pget_external_count,
    H5Pget_fill_time, H5Pget_fill_value, H5Pget_layout, H5Pset_chunk, H5Pset_fill_value,
};
use openpmd_core::{Datatype, Dims, MAX_RANK, Region, Scalar, volume};

use super::driver::decoy;
use super::element::{Element, array_of};
use super::file::Settings;
use super::space::Space;
use super::types::native;
use super::{Failure, Filter, Id, Object, Outcome, c_string, check, locked};
use crate::image::Image;

/// A fill value is a message in the dataset's header, and those have a 16-bit length.
const MAX_FILL: usize = 1 << 16;

pub(crate) struct Description {
    pub(crate) datatype: Datatype,
    /// It ends with the axes of the element, as do the sides of chunks.
    pub(crate) shape: Dims,
    /// The numbers in one element.
    pub(crate) element_cells: usize,
    pub(crate) layout: Layout,
    /// Whether the elements are stored as they lie in our memory.
    pub(crate) is_verbatim: bool,
    pub(crate) filters: Vec<Filter>,
    pub(crate) has_plain_edges: bool,
    /// The value that the author chose for unwritten cells.
    pub(crate) fill: Option<Scalar>,
}

pub(crate) enum Layout {
    /// At these addresses; none if nothing was ever written.
    Contiguous(Option<Range<u64>>),
    Chunked(Dims),
    /// In the object's header, in other files or in other datasets.
    Elsewhere,
}

/// A chunk in the file.
pub(crate) struct StoredChunk {
    /// The first cell.
    pub(crate) origin: Dims,
    pub(crate) place: Range<u64>,
    /// Bit `i` is set if filter `i` was not applied.
    pub(crate) skipped_filters: u32,
}

/// Where the values of a new dataset lie.
pub(crate) enum NewLayout {
    Contiguous(Range<u64>),
    Chunked { side: Dims, fill: Scalar, filters: Vec<Filter>, can_grow: bool, chunks: Vec<StoredChunk> },
}

impl Object {
    pub(crate) fn describe(&self) -> Outcome<Description> {
        let (mut sides, id) = ([0usize; MAX_RANK], self.0.0);
        // SAFETY: `sides` has the length that is given.
        locked(|| unsafe {
            let element = self.element()?;
            let list = Id::new(H5Dget_create_plist(id))?;
            let shape = self.space()?.shape()?.unwrap_or_else(|| Dims::from_slice(&[0]));
            let inner = element.shape();
            if shape.len() + inner.len() > MAX_RANK {
                return Err(Failure::Unsupported(format!("it has more than {MAX_RANK} axes")));
            }
            let with_element = |outer: &[usize]| outer.iter().chain(&inner).copied().collect::<Dims>();
            let layout = match H5Pget_layout(list.0) {
                H5D_layout_t::H5D_CONTIGUOUS if check(H5Pget_external_count(list.0))? == 0 => {
                    let (start, length) = (H5Dget_offset(id), H5Dget_storage_size(id));
                    Layout::Contiguous(
                        (start != HADDR_UNDEF && length > 0).then(|| start..start.saturating_add(length)),
                    )
                }
                H5D_layout_t::H5D_CHUNKED => {
                    let rank = check(H5Pget_chunk(list.0, MAX_RANK as i32, sides.as_mut_ptr().cast()))?;
                    if rank as usize != shape.len() || sides[..shape.len()].contains(&0) {
                        return Err("its chunks do not fit its shape".into());
                    }
                    Layout::Chunked(with_element(&sides[..shape.len()]))
                }
                _ => Layout::Elsewhere,
            };
            Ok(Description {
                datatype: element.number.datatype,
                is_verbatim: element.is_verbatim,
                filters: Filter::all(&list)?,
                has_plain_edges: matches!(layout, Layout::Chunked(_)) && has_plain_edges(&list),
                fill: fill(&list, &element)?,
                shape: with_element(&shape),
                element_cells: volume(&inner).unwrap_or(usize::MAX),
                layout,
            })
        })
    }

    fn space(&self) -> Outcome<Space> {
        // SAFETY: the call takes no pointers.
        locked(|| Id::new(unsafe { H5Dget_space(self.0.0) })).map(Space)
    }

    fn element(&self) -> Outcome<Element> {
        // SAFETY: the call takes no pointers.
        Element::of(locked(|| Id::new(unsafe { H5Dget_type(self.0.0) }))?)
    }

    /// Reads a box of whole elements through the library, into `values` of the dataset's type.
    pub(crate) fn read(&self, region: &Region, values: &mut [u8]) -> Outcome<()> {
        let element = self.element()?;
        let inner = element.shape();
        if region.volume().checked_mul(element.number.datatype.size()) != Some(values.len())
            || !region.extent().ends_with(&inner)
        {
            return Err("the dataset has changed its type".into());
        }
        let outer: Region = region.ranges().take(region.rank() - inner.len()).collect();
        let (from, to, memory) = (self.space()?, Space::new(outer.extent(), false)?, element.memory()?);
        from.select(&outer)?;
        locked(|| {
            // SAFETY: `values` has room for the box.
            check(unsafe {
                H5Dread(self.0.0, memory.0, to.0.0, from.0.0, H5P_DEFAULT, values.as_mut_ptr().cast())
            })
        })
        .map(drop)
    }

    pub(crate) fn chunk_count(&self) -> Outcome<usize> {
        let (space, mut count) = (self.space()?, 0);
        // SAFETY: the pointer is to one number.
        locked(|| check(unsafe { H5Dget_num_chunks(self.0.0, space.0.0, &raw mut count) }))?;
        Ok(count as usize)
    }

    /// The first cell of a chunk, in time proportional to `number`.
    pub(crate) fn chunk_origin(&self, number: usize, rank: usize) -> Outcome<Dims> {
        let (space, mut origin) = (self.space()?, [0usize; MAX_RANK + 1]);
        let (to, none) = (origin.as_mut_ptr().cast(), ptr::null_mut());
        locked(|| {
            // SAFETY: `origin` has room for any rank, and the other results are optional.
            check(unsafe {
                H5Dget_chunk_info(self.0.0, space.0.0, number as u64, to, ptr::null_mut(), none, none)
            })
        })?;
        Ok(Dims::from_slice(&origin[..rank]))
    }

    /// The chunk that begins at `origin`, if it is stored and can be found.
    ///
    /// `H5Dget_chunk_info_by_coord` scans the whole index in HDF5 1.10, so this begins to read the chunk instead.
    pub(crate) fn find_chunk(&self, image: &Image, origin: Dims) -> Option<StoredChunk> {
        let (corner, mut skipped_filters) = (padded(&origin), 0);
        // SAFETY: the corner is long enough for any rank. The library hands the buffer straight to the driver,
        // which does not touch the decoy.
        locked(|| unsafe {
            #[cfg(hdf5_2)]
            let mut room = usize::MAX;
            let status = H5Dread_chunk(
                self.0.0,
                H5P_DEFAULT,
                corner.as_ptr(),
                &raw mut skipped_filters,
                decoy(),
                #[cfg(hdf5_2)]
                &raw mut room,
            );
            let place = image.take_sighting().filter(|_| status >= 0)?;
            Some(StoredChunk { origin, place, skipped_filters })
        })
    }

    /// Adds a dataset to this group of `image`, around values that are in the file already. The last
    /// `element_axes` of the shape go into the element.
    pub(crate) fn create_dataset(
        &self,
        image: &Image,
        name: &str,
        datatype: Datatype,
        shape: &[usize],
        element_axes: usize,
        layout: &NewLayout,
    ) -> Outcome<Self> {
        let (shape, inner) = shape.split_at(shape.len() - element_axes);
        let array = (element_axes > 0).then(|| array_of(native(datatype)?, inner)).transpose()?;
        let element = array.as_ref().map_or_else(|| native(datatype), Ok)?;
        let (name, settings) = (c_string(name)?, Settings::get()?);
        let space = Space::new(shape, matches!(layout, NewLayout::Chunked { can_grow: true, .. }))?;
        // SAFETY: the name is a C string, the lists have the given lengths, and the fill value is a whole element.
        // The library hands a chunk's buffer straight to the driver, which does not touch the decoy.
        locked(|| unsafe {
            let create = |list: &Id| {
                Id::new(H5Dcreate2(
                    self.0.0,
                    name.as_ptr(),
                    element.0,
                    space.0.0,
                    H5P_DEFAULT,
                    list.0,
                    H5P_DEFAULT,
                ))
            };
            match layout {
                NewLayout::Contiguous(place) => {
                    image.offering(place.clone(), || create(&settings.contiguous))
                }
                NewLayout::Chunked { side, fill, filters, chunks, .. } => {
                    let list = Id::new(H5Pcopy(settings.chunked.0))?;
                    check(H5Pset_chunk(list.0, shape.len() as i32, side.as_ptr().cast()))?;
                    let fill = fill.as_bytes().repeat(inner.iter().product());
                    check(H5Pset_fill_value(list.0, element.0, fill.as_ptr().cast()))?;
                    filters.iter().try_for_each(|filter| filter.add_to(&list))?;
                    let dataset = create(&list)?;
                    for StoredChunk { origin, place, skipped_filters } in chunks {
                        let (corner, length) = (padded(origin), (place.end - place.start) as usize);
                        image.offering(place.clone(), || {
                            check(H5Dwrite_chunk(
                                dataset.0,
                                H5P_DEFAULT,
                                *skipped_filters,
                                corner.as_ptr(),
                                length,
                                decoy(),
                            ))
                        })?;
                    }
                    Ok(dataset)
                }
            }
        })
        .map(Self)
    }
}

fn padded(origin: &[usize]) -> [u64; MAX_RANK + 1] {
    std::array::from_fn(|axis| origin.get(axis).map_or(0, |&start| start as u64))
}

/// Whether chunks that overhang the dataset are stored without its filters, which their masks do not tell.
fn has_plain_edges(list: &Id) -> bool {
    let mut options = 0;
    // SAFETY: the pointer is to one number.
    let status = unsafe { H5Pget_chunk_opts(list.0, &raw mut options) };
    status >= 0 && options & H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS != 0
}

/// None also for an array whose numbers differ.
fn fill(list: &Id, element: &Element) -> Outcome<Option<Scalar>> {
    let (mut status, mut time) =
        (H5D_fill_value_t::H5D_FILL_VALUE_ERROR, H5D_fill_time_t::H5D_FILL_TIME_NEVER);
    let datatype = element.number.datatype;
    let length = volume(&element.shape()).and_then(|cells| cells.checked_mul(datatype.size()));
    let Some(length) = length.filter(|&length| length <= MAX_FILL) else { return Ok(None) };
    let mut value = vec![0u8; length];
    // SAFETY: `value` has room for an element.
    unsafe {
        check(H5Pfill_value_defined(list.0, &raw mut status))?;
        check(H5Pget_fill_time(list.0, &raw mut time))?;
        if status != H5D_fill_value_t::H5D_FILL_VALUE_USER_DEFINED
            || time == H5D_fill_time_t::H5D_FILL_TIME_NEVER
        {
            return Ok(None);
        }
        check(H5Pget_fill_value(list.0, element.memory()?.0, value.as_mut_ptr().cast()))?;
    }
    let is_uniform = value.chunks(datatype.size()).all(|number| value.starts_with(number));
    Ok(is_uniform.then(|| Scalar::from_bytes(datatype, &value)))
}
