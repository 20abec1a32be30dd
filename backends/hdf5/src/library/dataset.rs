//! Datasets: what they hold, where their bytes lie, and creating them around bytes that are in place.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr;

use hdf5_sys::h5::HADDR_UNDEF;
use hdf5_sys::h5d::{
    H5D_fill_time_t, H5D_fill_value_t, H5D_layout_t, H5Dcreate2, H5Dget_chunk_info, H5Dget_create_plist,
    H5Dget_num_chunks, H5Dget_offset, H5Dget_space, H5Dget_storage_size, H5Dget_type, H5Dread, H5Dread_chunk,
    H5Dwrite_chunk,
};
use hdf5_sys::h5p::{
    H5P_DEFAULT, H5Pcopy, H5Pfill_value_defined, H5Pget_chunk, H5Pget_external_count, H5Pget_fill_time,
    H5Pget_fill_value, H5Pget_filter2, H5Pget_layout, H5Pget_nfilters, H5Pset_chunk, H5Pset_fill_value,
};
use hdf5_sys::h5z::H5Zfilter_avail;
use openpmd_core::{Datatype, Dims, MAX_RANK, Region, Scalar};

use super::driver::decoy;
use super::file::Settings;
use super::space::Space;
use super::types::{Reading, native};
use super::{Failure, Id, Object, Outcome, c_string, check, locked};
use crate::image::Image;

pub(crate) struct Description {
    pub(crate) datatype: Datatype,
    pub(crate) shape: Dims,
    pub(crate) layout: Layout,
    /// Whether the elements are stored as they lie in our memory.
    pub(crate) is_verbatim: bool,
    pub(crate) filters: Vec<Filter>,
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

pub(crate) struct Filter {
    number: i32,
    name: String,
}

impl Filter {
    /// Fails unless the library can undo the filter.
    pub(crate) fn require(&self) -> Outcome<()> {
        // SAFETY: the call takes no pointers.
        if locked(|| unsafe { H5Zfilter_avail(self.number) }) > 0 {
            return Ok(());
        }
        Err(Failure::Unsupported(format!(
            "it needs HDF5 filter {} ({}); set HDF5_PLUGIN_PATH to a folder with that plugin",
            self.number, self.name
        )))
    }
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
    Chunked { side: Dims, fill: Scalar, chunks: Vec<StoredChunk> },
}

impl Object {
    pub(crate) fn describe(&self) -> Outcome<Description> {
        let (mut sides, id) = ([0usize; MAX_RANK], self.0.0);
        // SAFETY: `sides` has the length that is given.
        locked(|| unsafe {
            let (stored, reading) = self.reading()?;
            let list = Id::new(H5Dget_create_plist(id))?;
            let shape = self.space()?.shape()?.unwrap_or_else(|| Dims::from_slice(&[0]));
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
                    Layout::Chunked(Dims::from_slice(&sides[..shape.len()]))
                }
                _ => Layout::Elsewhere,
            };
            Ok(Description {
                datatype: reading.datatype,
                is_verbatim: reading.is_verbatim(&stored)?,
                filters: filters(&list)?,
                fill: fill(&list, &reading)?,
                shape,
                layout,
            })
        })
    }

    fn space(&self) -> Outcome<Space> {
        // SAFETY: the call takes no pointers.
        locked(|| Id::new(unsafe { H5Dget_space(self.0.0) })).map(Space)
    }

    fn reading(&self) -> Outcome<(Id, Reading)> {
        // SAFETY: the call takes no pointers.
        let stored = locked(|| Id::new(unsafe { H5Dget_type(self.0.0) }))?;
        let unknown = || Failure::Unsupported("its elements are not plain numbers".into());
        let reading = Reading::of(&stored)?.ok_or_else(unknown)?;
        Ok((stored, reading))
    }

    /// Reads a box through the library, into `values` of the dataset's type.
    pub(crate) fn read(&self, region: &Region, values: &mut [u8]) -> Outcome<()> {
        let ((_, reading), from, to) = (self.reading()?, self.space()?, Space::new(region.extent(), false)?);
        from.select(region)?;
        if region.volume().checked_mul(reading.datatype.size()) != Some(values.len()) {
            return Err("the dataset has changed its type".into());
        }
        let memory = reading.memory()?;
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

    /// Adds a dataset to this group of `image`, around values that are in the file already.
    pub(crate) fn create_dataset(
        &self,
        image: &Image,
        name: &str,
        datatype: Datatype,
        shape: &[usize],
        layout: &NewLayout,
    ) -> Outcome<Self> {
        let (name, element, settings) = (c_string(name)?, native(datatype)?, Settings::get()?);
        let space = Space::new(shape, matches!(layout, NewLayout::Chunked { .. }))?;
        // SAFETY: the name is a C string, the lists have the given lengths, and a scalar has room for any element.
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
                NewLayout::Chunked { side, fill, chunks } => {
                    let list = Id::new(H5Pcopy(settings.chunked.0))?;
                    check(H5Pset_chunk(list.0, side.len() as i32, side.as_ptr().cast()))?;
                    check(H5Pset_fill_value(
                        list.0,
                        native(fill.datatype())?.0,
                        fill.as_bytes().as_ptr().cast(),
                    ))?;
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

fn filters(list: &Id) -> Outcome<Vec<Filter>> {
    // SAFETY: `name` has the length that is given, and the other results are optional.
    unsafe {
        let filter = |position| {
            let (mut name, none) = ([0u8; 64], ptr::null_mut());
            let to = name.as_mut_ptr().cast();
            let number =
                check(H5Pget_filter2(list.0, position, none, ptr::null_mut(), none, name.len(), to, none))?;
            Ok(Filter {
                number,
                name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            })
        };
        (0..check(H5Pget_nfilters(list.0))? as u32).map(filter).collect()
    }
}

fn fill(list: &Id, reading: &Reading) -> Outcome<Option<Scalar>> {
    let (mut status, mut time) =
        (H5D_fill_value_t::H5D_FILL_VALUE_ERROR, H5D_fill_time_t::H5D_FILL_TIME_NEVER);
    let mut value = [0u128; 2];
    // SAFETY: `value` has room for any of our elements.
    unsafe {
        check(H5Pfill_value_defined(list.0, &raw mut status))?;
        check(H5Pget_fill_time(list.0, &raw mut time))?;
        if status != H5D_fill_value_t::H5D_FILL_VALUE_USER_DEFINED
            || time == H5D_fill_time_t::H5D_FILL_TIME_NEVER
        {
            return Ok(None);
        }
        check(H5Pget_fill_value(list.0, reading.memory()?.0, value.as_mut_ptr().cast()))?;
    }
    Ok(Some(Scalar::from_bytes(reading.datatype, bytemuck::bytes_of(&value))))
}
