//! What holds for any input. The cases are seeded.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fastrand::Rng;
use ndarray::{Array3, s};
use openpmd_codecs::blosc::{self, Blosc};
use openpmd_codecs::zfp::Zfp;
use openpmd_codecs::{Result, bzip2, deflate, shuffle, zstd};
use openpmd_core::{BloscCompressor, Context, Datatype, Element, Shuffle, ZfpMode};
use zfp_rs::{ZfpBitStream, ZfpConfig, ZfpField, ZfpFieldMut, ZfpScalar};

/// Noise, runs, and repeats from near and far.
fn bytes(rng: &mut Rng, length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        let longest = 1 << rng.u32(1..12);
        let count = rng.usize(1..longest);
        match rng.u8(0..3) {
            0 => bytes.extend((0..count).map(|_| rng.u8(..))),
            1 => bytes.resize(bytes.len() + count, rng.u8(..)),
            _ => {
                let start = rng.usize(..=bytes.len());
                bytes.extend_from_within(start..bytes.len().min(start + count));
            }
        }
    }
    bytes.truncate(length);
    bytes
}

/// `stored` gives `raw` and no other length, fails when cut short, and never panics when damaged.
fn check(rng: &mut Rng, stored: &[u8], raw: &[u8], decompress: impl Fn(&[u8], &mut [u8]) -> Result<()>) {
    let mut decoded = vec![0xaa; raw.len() + 1];
    assert!(decompress(stored, &mut decoded).is_err());
    assert!(decompress(stored, &mut decoded[2..]).is_err());
    decompress(stored, &mut decoded[1..]).unwrap();
    assert!(decoded[1..] == *raw);
    assert!(decompress(&stored[..rng.usize(..stored.len())], &mut decoded[1..]).is_err());
    for _ in 0..4 {
        let mut damaged = stored.to_vec();
        damaged[rng.usize(..stored.len())] = rng.u8(..);
        let _ = decompress(&damaged, &mut decoded[1..]);
    }
}

#[test]
fn blosc_gives_back_any_bytes() {
    use BloscCompressor::{BloscLz, Lz4, Zlib, Zstd};
    let mut rng = Rng::with_seed(1);
    for compressor in [BloscLz, Lz4, Zlib, Zstd] {
        for shuffle in [Shuffle::None, Shuffle::Byte, Shuffle::Bit] {
            for size in [1, 2, 3, 4, 8, 16, 32, 300] {
                let longest = if size == 8 { 600_000 } else { 30_000 };
                for length in [rng.usize(1..200), rng.usize(longest / 2..longest)] {
                    let (raw, mut stored) = (bytes(&mut rng, length), vec![0; length + 1000]);
                    let blosc = Blosc::new(compressor, rng.u8(1..4), shuffle);
                    let length = blosc.compress(size, &raw, &mut stored).unwrap().unwrap();
                    check(&mut rng, &stored[..length], &raw, |stored, raw| {
                        blosc::decompress(&Context::default(), stored, raw)
                    });
                    assert_eq!(blosc.compress(size, &raw, &mut stored[..length / 2]).unwrap(), None);
                }
            }
        }
    }
}

#[test]
fn a_large_blosc_chunk_decodes_on_several_threads() {
    let mut context = Context::default();
    context.threads = 4.try_into().unwrap();
    let raw = bytes(&mut Rng::with_seed(2), 5_000_003);
    let (mut stored, mut decoded) = (raw.clone(), vec![0; raw.len()]);
    Blosc::new(BloscCompressor::Lz4, 1, Shuffle::Byte).compress(8, &raw, &mut stored).unwrap().unwrap();
    blosc::decompress(&context, &stored, &mut decoded).unwrap();
    assert!(decoded == raw);
}

#[test]
fn plain_streams_give_back_any_bytes() {
    type Codec = (fn(u8, &[u8], &mut [u8]) -> Option<usize>, fn(&[u8], &mut [u8]) -> Result<()>);
    let codecs: [Codec; 3] = [
        (deflate::compress, deflate::decompress),
        (zstd::compress, zstd::decompress),
        (bzip2::compress, bzip2::decompress),
    ];
    let mut rng = Rng::with_seed(3);
    for (compress, decompress) in codecs {
        for length in [1, 100, 20_000] {
            let (raw, mut stored) = (bytes(&mut rng, length), vec![0; 2 * length + 100]);
            let length = compress(1, &raw, &mut stored).unwrap();
            check(&mut rng, &stored[..length], &raw, decompress);
            assert_eq!(compress(1, &raw, &mut stored[..length / 2]), None);
        }
    }
}

#[test]
fn the_shuffle_sorts_bytes_by_their_place_in_the_element() {
    let mut rng = Rng::with_seed(4);
    for size in 1..=33 {
        for length in [0, size - 1, rng.usize(..5000)] {
            let raw: Vec<u8> = (0..length).map(|_| rng.u8(..)).collect();
            let (whole, rest) = raw.split_at(length - length % size);
            let planes = (0..size).flat_map(|byte| whole.iter().skip(byte).step_by(size));
            let (mut shuffled, mut restored) = (vec![0; length], vec![0; length]);
            shuffle::shuffle(size, &raw, &mut shuffled);
            assert!(shuffled.iter().eq(planes.chain(rest)), "{size}");
            shuffle::unshuffle(size, &shuffled, &mut restored);
            assert!(restored == raw, "{size}");
        }
    }
}

/// What a reader gets and the stated range; none if ZFP declines.
fn through_zfp<T: Element + Pod>(
    mode: ZfpMode,
    extent: &[usize],
    values: &[T],
) -> Option<(Vec<T>, [f64; 2])> {
    let zfp = Zfp::new(mode, T::DATATYPE, extent).unwrap();
    let (mut stored, mut decoded) = (vec![0; 300 * zfp.raw_length()], values.to_vec());
    let compressed = zfp.compress(cast_slice(values), &mut stored).unwrap()?;
    let words = zfp.decompress(&stored[..compressed.length], cast_slice_mut(&mut decoded)).unwrap();
    assert_eq!(8 * words, compressed.length);
    let range = compressed.range.map(|range| [range.min(), range.max()].map(|bound| bound.to().unwrap()));
    Some((decoded, range.unwrap_or([f64::NAN; 2])))
}

fn check_lossy<T: Element + Pod + Into<f64>>(narrow: fn(f64) -> T, exponents: i32, digits: i32) {
    let (mut rng, mut accepted, mut declined) = (Rng::with_seed(5), 0, 0);
    for case in 0..600 {
        let extent: Vec<usize> = (0..rng.usize(1..=4)).map(|_| rng.usize(1..8)).collect();
        let scale = 2f64.powi(rng.i32(-exponents..=exponents));
        let value = |_| narrow(scale * (2.0 * rng.f64() - 1.0) * 0.5f64.powi(rng.i32(0..=case % 3 * 15)));
        let values: Vec<T> = (0..extent.iter().product()).map(value).collect();
        let tolerance = scale * 0.5f64.powi(rng.i32(0..digits + 16));
        for mode in [ZfpMode::Accuracy(tolerance), ZfpMode::Precision(rng.u32(1..=64)), ZfpMode::Rate(7.3)] {
            let Some((decoded, [low, high])) = through_zfp(mode, &extent, &values) else {
                declined += 1;
                continue;
            };
            accepted += 1;
            for (&before, after) in values.iter().zip(decoded.into_iter().map(Into::into)) {
                assert!(low <= after && after <= high, "case {case}, {mode:?}");
                let is_accurate = (before.into() - after).abs() <= tolerance;
                assert!(is_accurate || !matches!(mode, ZfpMode::Accuracy(_)), "case {case}");
            }
        }
    }
    assert!(accepted > 1600 && declined > 10, "{accepted} accepted, {declined} declined");
}

#[test]
fn lossy_zfp_keeps_its_accuracy_and_its_range() {
    check_lossy::<f32>(|value| value as f32, 127, 24);
    check_lossy::<f64>(|value| value, 980, 53);
}

fn check_volumes<T: Element + ZfpScalar + Pod + Into<f64>>(narrow: fn(f64) -> T, max_exponent: i32) {
    let mut rng = Rng::with_seed(6);
    for case in 0..1500 {
        let [depth, height, width] = [(); 3].map(|()| rng.usize(2..10));
        let exponents = [-20..20, 20 - max_exponent..80 - max_exponent, max_exponent - 34..max_exponent - 4];
        let exponent = rng.i32(exponents[case % 3].clone());
        // A smooth field leaves the later coefficients at zero.
        let roughness = 0.5f64.powi(rng.i32(0..2) * rng.i32(0..30));
        let mut values: Vec<T> = (0..depth * height * width)
            .map(|cell| {
                let value = 0.1 * (cell % width) as f64 + roughness * rng.f64() - 0.4;
                narrow(f64::from(u8::from(cell / 90 != 1)) * value * 2f64.powi(exponent))
            })
            .collect();
        let (tolerance, bits) = (2f64.powi(exponent) * 0.5f64.powi(rng.i32(-10..28)), rng.u32(1..36));
        let (mode, config) = if rng.bool() {
            (ZfpMode::Accuracy(tolerance), ZfpConfig::fixed_accuracy(tolerance))
        } else {
            (ZfpMode::Precision(bits), ZfpConfig::fixed_precision(bits))
        };
        let mut stream = ZfpBitStream::new(1 << 16).unwrap();
        let length =
            stream.compress(&config, &ZfpField::new(&values, [width, height, depth]).unwrap()).unwrap();
        let stored = stream.as_bytes().to_vec();
        stream.rewind();
        stream
            .decompress(&config, &mut ZfpFieldMut::new(&mut values, [width, height, depth]).unwrap())
            .unwrap();

        let zfp = Zfp::new(mode, T::DATATYPE, &[depth, height, width]).unwrap();
        let mut decoded = vec![narrow(f64::NAN); values.len()];
        assert_eq!(8 * zfp.decompress(&stored, cast_slice_mut(&mut decoded)).unwrap(), length);
        assert!(cast_slice::<T, u8>(&decoded) == cast_slice::<T, u8>(&values), "case {case}, {mode:?}");
        let mut larger = Array3::from_elem([depth, height + 1, width + 3], narrow(f64::NAN));
        let words = zfp
            .decompress_in_place(&stored, &mut larger.slice_mut(s![.., 1.., 2..width + 2]).into())
            .unwrap();
        if words.is_some() || matches!(mode, ZfpMode::Precision(_)) {
            assert!(
                larger
                    .slice(s![.., 1.., 2..width + 2])
                    .iter()
                    .map(|v| (*v).into().to_bits())
                    .eq(values.iter().map(|v| (*v).into().to_bits()))
            );
            assert!(
                larger.iter().filter(|&&value| value.into().is_nan()).count() >= larger.len() - values.len()
            );
        }
        assert!(zfp.decompress(&stored[..length - 8], cast_slice_mut(&mut decoded)).is_err());
    }
}

#[test]
fn volumes_decode_to_the_same_bits_as_with_the_library_alone() {
    check_volumes::<f32>(|value| value as f32, 128);
    check_volumes::<f64>(|value| value, 1024);
}

#[test]
fn only_reversible_zfp_takes_nan_infinity_and_integers() {
    for special in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        for position in [0, 17, 34] {
            let mut values = [1.5; 35];
            values[position] = special;
            for mode in [ZfpMode::Accuracy(0.1), ZfpMode::Precision(20), ZfpMode::Rate(16.0)] {
                assert!(through_zfp(mode, &[5, 7], &values).is_none());
            }
            let (decoded, _) = through_zfp(ZfpMode::Reversible, &[5, 7], &values).unwrap();
            assert_eq!(cast_slice::<f64, u64>(&decoded), cast_slice::<f64, u64>(&values));
        }
    }
    let ids = [u64::MAX, 0, 1 << 63, 7, 8];
    assert!(through_zfp(ZfpMode::Precision(20), &[5], &ids).is_none());
    assert_eq!(through_zfp(ZfpMode::Reversible, &[5], &ids).unwrap().0, ids);
}

#[test]
fn zfp_refuses_what_it_cannot_hold() {
    assert!(Zfp::new(ZfpMode::Reversible, Datatype::F64, &[2; 5]).is_err());
    assert!(Zfp::new(ZfpMode::Reversible, Datatype::I16, &[8]).is_err());
    assert!(Zfp::new(ZfpMode::Reversible, Datatype::F64, &[1 << 40; 2]).is_err());
    assert_eq!(Zfp::new(ZfpMode::Reversible, Datatype::F64, &[2, 2, 2, 5000]).unwrap().header_words(), None);
}
