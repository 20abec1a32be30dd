//! Chunks that the real libraries made. `data/generate.py` records them.

use openpmd_codecs::zfp::Zfp;
use openpmd_codecs::{CodecError, Result, blosc, fletcher32};
use openpmd_core::{Context, Datatype, ZfpMode};

fn recorded(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/data/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn ramp(count: u32) -> Vec<u32> {
    (0..count).map(|index| index / 5 % 251 + 0x0700).collect()
}

fn decode(name: &str, stored: &[u8], count: u32) -> Result<Vec<u32>> {
    let mut values = vec![u32::MAX; count as usize];
    let decompress = if name.starts_with("frame") { blosc::decompress_frame } else { blosc::decompress };
    decompress(&Context::default(), stored, bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

const ARRAY: u32 = 37 * 45 * 70;
const RAMPS: [(&str, u32); 12] = [
    ("blosc1_blosclz", 5003),
    ("blosc1_lz4", 5003),
    ("blosc1_zlib", 5003),
    ("blosc1_zstd", 5003),
    ("blosc1_bits", 5000),
    ("blosc1_odd_bits", 5003),
    ("frame_blosclz", 5003),
    ("frame_lz4", 5003),
    ("frame_zlib", 5003),
    ("frame_zstd", 5003),
    ("frame_odd_bits", 5003),
    ("frame_array", ARRAY),
];

#[test]
fn chunks_and_frames_give_their_values() {
    for (name, count) in RAMPS {
        assert!(decode(name, &recorded(name), count).unwrap() == ramp(count), "{name}");
        assert!(decode(name, &recorded(name), count + 1).is_err(), "{name}");
    }
    for (name, count) in [("frame_zeros", 5003), ("frame_zero_array", ARRAY)] {
        assert!(decode(name, &recorded(name), count).unwrap() == vec![0; count as usize], "{name}");
        assert!(decode(name, &recorded(name), count + 1).is_err(), "{name}");
    }
}

#[test]
fn what_we_lack_is_named() {
    for (name, lacking) in [("blosc1_snappy", "Snappy"), ("frame_delta", "delta")] {
        let error = decode(name, &recorded(name), 5003).unwrap_err();
        assert!(matches!(&error, CodecError::Lacking(what) if what.contains(lacking)), "{error}");
    }
}

#[test]
fn damaged_headers_never_panic_and_cut_chunks_fail() {
    for (name, count) in RAMPS {
        let stored = recorded(name);
        for position in 0..stored.len().min(260) {
            assert!(decode(name, &stored[..position.min(stored.len() / 2)], count).is_err(), "{name}");
            for byte in [0, 1, 0x80, 0xff] {
                let mut damaged = stored.clone();
                damaged[position] = byte;
                let _ = decode(name, &damaged, count);
            }
        }
    }
}

#[test]
fn special_chunks_hold_one_value() {
    let special = |code: u8, value: &[u8]| {
        let lengths = [12u32, 12, 32 + value.len() as u32];
        let chunk = [&[5, 1, 5, 4], bytemuck::cast_slice(&lengths), &[0; 15], &[code << 4], value].concat();
        decode("chunk", &chunk, 3)
    };
    assert_eq!(special(1, &[]).unwrap(), [0; 3]);
    assert!(special(2, &[]).unwrap().into_iter().all(|bits| f32::from_bits(bits).is_nan()));
    assert_eq!(special(3, &[1, 2, 0, 0]).unwrap(), [0x0201; 3]);
    assert!(special(4, &[]).is_err(), "uninitialised values are not invented");
}

#[test]
fn fletcher32_matches_hdf5() {
    let mut stored = recorded("fletcher32");
    assert_eq!(fletcher32::verify(&stored).unwrap().len(), 10001);
    stored[77] ^= 1;
    assert!(fletcher32::verify(&stored).is_err());
}

#[test]
fn zfp_matches_the_filter_in_header_and_stream() {
    let words: Vec<u32> = bytemuck::pod_collect_to_vec(&recorded("zfp_header"));
    let zfp = Zfp::new(ZfpMode::Accuracy(0.5), Datatype::F64, &[6, 1, 9, 14]).unwrap();
    assert_eq!(zfp.header_words().unwrap(), words);

    let values: Vec<f64> = ramp(6 * 9 * 14).into_iter().map(f64::from).collect();
    let (theirs, mut ours) = (recorded("zfp"), vec![0; zfp.raw_length()]);
    let length = zfp.compress(bytemuck::cast_slice(&values), &mut ours).unwrap().unwrap().length;
    assert_eq!((length, &ours[..theirs.len()]), (theirs.len().next_multiple_of(8), &theirs[..]));

    let mut decoded = vec![0f64; values.len()];
    let zfp = Zfp::from_header_words(&words).unwrap();
    zfp.decompress(&theirs, bytemuck::cast_slice_mut(&mut decoded)).unwrap();
    assert!(values.iter().zip(&decoded).all(|(a, b)| (a - b).abs() <= 0.5));
    assert!(zfp.decompress(&theirs[..theirs.len() - 9], bytemuck::cast_slice_mut(&mut decoded)).is_err());
    assert!(Zfp::from_header_words(&words[..3]).is_err());
}
