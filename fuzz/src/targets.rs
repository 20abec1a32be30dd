//! Each function hands any bytes to a family of parsers, and tells whether they were accepted.
#![allow(unreachable_pub, reason = "the tests include this file as a private module")]

use std::fs;
use std::path::Path;

use openpmd::backend::Context;
use openpmd::backend::engine::Buffer;
use openpmd::{
    Datatype, Object, Options, RecordComponent, Region, RepairMode, Result, ZfpMode, with_element,
};
use openpmd_codecs::zfp::Zfp;
use openpmd_codecs::{blosc, bzip2, deflate, fletcher32, zstd};

/// What stands between the files in an input of [`bp`].
pub const SEPARATOR: &[u8] = b"\n--file--\n";

/// The files of a BP5 or BP4 folder, and those of BP3, in the order of an input.
pub const BP_FILES: [&str; 6] = ["md.idx", "mmd.0", "md.0", "data.0", "data.1", "data.2"];
const BP3_FILES: [&str; 2] = ["run.bp", "run.bp.dir/run.bp.0"];

/// A sparse array may have any shape, so only this many cells of each are loaded.
const MAX_CELLS: usize = 4096;

/// The files of a series, with [`SEPARATOR`] between them. A first byte of `3` makes them BP3.
pub fn bp(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join("run.bp");
    let (files, mut rest) = match input.strip_prefix(b"3") {
        Some(rest) => (BP3_FILES.map(|name| folder.path().join(name)).to_vec(), rest),
        None => (BP_FILES.map(|name| path.join(name)).to_vec(), input),
    };
    fs::create_dir(files[1].parent().expect("a folder")).expect("a new folder");
    for file in files {
        let end = rest.windows(SEPARATOR.len()).position(|window| window == SEPARATOR).unwrap_or(rest.len());
        if end > 0 {
            fs::write(file, &rest[..end]).expect("room for the input");
        }
        rest = rest.get(end + SEPARATOR.len()..).unwrap_or_default();
    }
    series(&path)
}

/// A series in JSON, or in TOML unless it begins as JSON does.
pub fn json(input: &[u8]) -> bool {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = folder.path().join(if input.starts_with(b"{") { "run.json" } else { "run.toml" });
    fs::write(&path, input).expect("room for the input");
    series(&path)
}

/// An option string, unless it names a file.
pub fn options(input: &[u8]) -> bool {
    str::from_utf8(input)
        .is_ok_and(|text| !text.trim().starts_with('@') && Options::new().with_text(text).is_ok())
}

/// A byte that picks the codec, three with the length of the raw data, and the stream.
pub fn codecs(input: &[u8]) -> bool {
    let Some((&[codec, low, middle, high], stored)) = input.split_first_chunk() else { return false };
    let length = u32::from_le_bytes([low, middle, high & 7, 0]) as usize;
    let mut context = Context::default();
    context.threads = std::num::NonZero::<usize>::MIN;
    let raw = &mut Buffer::new(length).expect("half a megabyte")[..];
    match codec % 8 {
        0 => blosc::decompress(&context, stored, raw).is_ok(),
        1 => blosc::decompress_frame(&context, stored, raw).is_ok(),
        2 => bzip2::decompress(stored, raw).is_ok(),
        3 => deflate::decompress(stored, raw).is_ok(),
        4 => zstd::decompress(stored, raw).is_ok(),
        5 => fletcher32::verify(stored).is_ok(),
        6 => zfp_with_header(stored, raw).is_some(),
        _ => zfp_with_mode(stored, raw).is_some(),
    }
}

/// As HDF5 has it.
fn zfp_with_header(input: &[u8], raw: &mut [u8]) -> Option<usize> {
    let (header, stored) = input.split_first_chunk::<24>()?;
    let words: Vec<u32> = header.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let zfp = Zfp::from_header_words(&words).ok()?;
    zfp.decompress(stored, raw.get_mut(..zfp.raw_length())?).ok()
}

/// As BP has it: the mode and its parameter, the type, and the sides.
fn zfp_with_mode(input: &[u8], raw: &mut [u8]) -> Option<usize> {
    let (parameter, input) = input.split_first_chunk()?;
    let (&[mode, datatype, ref sides @ ..], stored) = input.split_first_chunk::<6>()?;
    let parameter = f64::from_le_bytes(*parameter);
    let modes = [
        ZfpMode::Accuracy(parameter),
        ZfpMode::Precision(parameter as u32),
        ZfpMode::Rate(parameter),
        ZfpMode::Reversible,
    ];
    let datatype = [Datatype::F64, Datatype::F32, Datatype::I64, Datatype::I32][usize::from(datatype % 4)];
    let zfp = Zfp::new(modes[usize::from(mode % 4)], datatype, &sides.map(usize::from)).ok()?;
    zfp.decompress(stored, raw.get_mut(..zfp.raw_length())?).ok()
}

fn series(path: &Path) -> bool {
    // Without checksums, changed bytes reach the decoders.
    let options = Options::new().threads(1).checksums(false);
    drop(options.repair(path, RepairMode::DryRun));
    let Ok(series) = options.open(path) else { return false };
    let mut is_whole = series.skipped().is_empty();
    drop(series.verify_iterations(series.indices().first().copied()));
    for iteration in series.iterations().take(4) {
        is_whole &= iteration.is_ok_and(|iteration| {
            for name in iteration.mesh_names().unwrap_or_default() {
                drop(iteration.mesh(&name).and_then(|mesh| mesh.grid()));
            }
            for name in iteration.species_names().unwrap_or_default() {
                drop(iteration.species(&name).and_then(|species| species.particle_count()));
            }
            read(&iteration)
        });
    }
    is_whole
}

/// Reads all at and below an object, and goes on after errors.
fn read(object: &Object) -> bool {
    let is_loaded = object.is_component().is_ok_and(|is_component| !is_component || load(object).is_ok());
    let names = object.child_names().unwrap_or_default();
    names
        .iter()
        .fold(is_loaded, |is_whole, name| is_whole & object.child(name).is_ok_and(|child| read(&child)))
}

fn load(object: &Object) -> Result<()> {
    let component = RecordComponent::try_from(object.clone())?;
    let whole = Region::whole(component.shape());
    let written = component.available_chunks().pop().map(|chunk| chunk.region);
    for region in written.into_iter().chain([whole]) {
        let mut room = MAX_CELLS;
        let clip = |&side: &usize| {
            let side = side.min(room);
            room /= side.max(1);
            side
        };
        let region = Region::new(region.offset(), &region.extent().iter().map(clip).collect::<Vec<_>>());
        with_element!(component.datatype(), T => drop(component.load_chunk_masked(&region, <T as bytemuck::Zeroable>::zeroed())?));
    }
    Ok(())
}
