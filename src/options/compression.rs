//! ADIOS2's operators and HDF5's filters, as option strings spell them.

use super::table::{Setting, Table};
use crate::{BloscCompressor, Codec, DatasetOptions, Error, Result, Shuffle, ZfpMode};

const COMPRESSORS: [(&str, BloscCompressor); 5] = [
    ("blosclz", BloscCompressor::BloscLz),
    ("lz4", BloscCompressor::Lz4),
    ("lz4hc", BloscCompressor::Lz4),
    ("zlib", BloscCompressor::Zlib),
    ("zstd", BloscCompressor::Zstd),
];

const SHUFFLES: [(&str, Shuffle); 3] = [
    ("BLOSC_NOSHUFFLE", Shuffle::None),
    ("BLOSC_SHUFFLE", Shuffle::Byte),
    ("BLOSC_BITSHUFFLE", Shuffle::Bit),
];

/// HDF5's numbers for its filters.
const FILTERS: [(&str, u32); 8] = [
    ("deflate", 1),
    ("shuffle", 2),
    ("fletcher32", 3),
    ("szip", 4),
    ("nbit", 5),
    ("scaleoffset", 6),
    ("bzip2", 307),
    ("zstd", 32015),
];
const BLOSC_FILTER: u32 = 32001;
const ZFP_FILTER: u32 = 32013;

fn lacking(setting: &Setting<'_>) -> Error {
    Error::unsupported(
        format_args!("option {}", setting.key),
        format_args!("the codec {} cannot be written", setting.value),
    )
}

fn set_codec(options: &mut DatasetOptions, codec: Option<Codec>, setting: &Setting<'_>) -> Result<()> {
    let Some(codec) = codec else { return Ok(()) };
    if let Some(rule) = codec.fault() {
        return Err(setting.invalid(rule));
    }
    options.codec.replace(codec).map_or(Ok(()), |_| Err(setting.invalid("a dataset takes one compressor")))
}

pub(super) fn read_operators(operators: &Setting<'_>, options: &mut DatasetOptions) -> Result<()> {
    operators.items().try_for_each(|item| {
        let codec = item.table(|table| operator(&table.require("type")?, table.take("parameters")))?;
        set_codec(options, codec, &item)
    })
}

fn operator(kind: &Setting<'_>, parameters: Option<Setting<'_>>) -> Result<Option<Codec>> {
    let none = serde_json::json!({});
    let parameters = parameters.unwrap_or_else(|| Setting { key: kind.key.clone(), value: &none });
    match kind.text()?.trim().to_lowercase().as_str() {
        "" | "none" | "null" => Ok(None),
        "blosc" | "blosc2" => parameters.table(blosc),
        "zfp" => parameters.table(|table| zfp(table, &parameters)).map(Some),
        "bzip2" => parameters.table(|table| {
            table.ignore("verbosity workFactor small");
            Ok(Some(Codec::Bzip2 { level: level(table.take("blockSize100k"), 9)? }))
        }),
        _ => Err(lacking(kind)),
    }
}

fn level(setting: Option<Setting<'_>>, default: u8) -> Result<u8> {
    setting.map_or(Ok(default), |level| level.parse("a level"))
}

fn blosc(table: &mut Table<'_>) -> Result<Option<Codec>> {
    table.ignore("nthreads blocksize threshold");
    let level = level(table.take("clevel"), 1)?;
    let shuffle = table.take("doshuffle").map_or(Ok(Shuffle::Byte), |shuffle| shuffle.choice(&SHUFFLES))?;
    let compressor =
        table.take("compressor").map_or(Ok(BloscCompressor::BloscLz), |name| name.choice(&COMPRESSORS))?;
    Ok((level > 0).then_some(Codec::Blosc { compressor, level, shuffle }))
}

fn zfp(table: &mut Table<'_>, parameters: &Setting<'_>) -> Result<Codec> {
    table.ignore("backend");
    let modes = [
        table.take("accuracy").map(|error| error.parse("a number").map(ZfpMode::Accuracy)),
        table.take("precision").map(|bits| bits.parse("a whole number").map(ZfpMode::Precision)),
        table.take("rate").map(|bits| bits.parse("a number").map(ZfpMode::Rate)),
        table.take("reversible").and_then(|flag| {
            flag.parse("true or false").map(|on: bool| on.then_some(ZfpMode::Reversible)).transpose()
        }),
    ];
    let correlated_axes = table.take("correlated_axes").map(|axes| axes.numbers()).transpose()?;
    match modes.into_iter().flatten().collect::<Result<Vec<_>>>()?[..] {
        [mode] => Ok(Codec::Zfp { mode, correlated_axes }),
        _ => Err(parameters.invalid("ZFP takes exactly one of accuracy, precision, rate and reversible")),
    }
}

pub(super) fn read_filters(filters: &Setting<'_>, options: &mut DatasetOptions) -> Result<()> {
    let mut is_shuffled = false;
    for item in filters.items() {
        let codec = item.table(|table| {
            table.ignore("flags");
            let (kind, parameters) = (table.take("type"), table.take("parameters"));
            let (aggression, values) = (table.take("aggression"), table.take("cd_values"));
            match kind.as_ref().map(|kind| Ok((kind, kind.text()?.to_lowercase()))).transpose()? {
                Some((_, name)) if name == "zlib" => {
                    return Ok(deflate(level(aggression, 6)?, is_shuffled));
                }
                Some((kind, name)) if name != "by_id" => return operator(kind, parameters),
                _ => {}
            }
            let id = table.require("id")?;
            let values = values.map_or(Ok(Vec::new()), |values| values.numbers())?;
            match id.parse("a number").or_else(|_| id.choice(&FILTERS))? {
                2 => is_shuffled = true,
                3 => options.has_fletcher32 = true,
                number => return filter(number, &values, is_shuffled).ok_or_else(|| lacking(&id)),
            }
            Ok(None)
        })?;
        set_codec(options, codec, &item)?;
    }
    Ok(())
}

fn deflate(level: u8, shuffle: bool) -> Option<Codec> {
    (level > 0).then_some(Codec::Deflate { level, shuffle })
}

/// The codec for the `cd_values` that a program would pass to HDF5. The outer option is none if we lack it.
#[allow(clippy::option_option, reason = "level 0 is a known filter that does nothing")]
fn filter(id: u32, values: &[u32], shuffle: bool) -> Option<Option<Codec>> {
    let small = |position: usize, default: u8| {
        values.get(position).map_or(default, |&value| value.try_into().unwrap_or(u8::MAX))
    };
    let double = |low: u32, high: u32| f64::from_bits(u64::from(high) << 32 | u64::from(low));
    Some(match id {
        1 => deflate(small(0, 6), shuffle),
        307 => Some(Codec::Bzip2 { level: small(0, 9) }),
        32015 => {
            Some(Codec::Zstd { level: Some(small(0, 0)).filter(|&level| level > 0).unwrap_or(3), shuffle })
        }
        BLOSC_FILTER => {
            let name =
                *["blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"].get(usize::from(small(6, 0)))?;
            let compressor = COMPRESSORS.iter().find(|(known, _)| *known == name)?.1;
            let (level, shuffle) = (small(4, 5), SHUFFLES.get(usize::from(small(5, 1)))?.1);
            (level > 0).then_some(Codec::Blosc { compressor, level, shuffle })
        }
        ZFP_FILTER => Some(Codec::zfp(match *values {
            [1, _, low, high, ..] => ZfpMode::Rate(double(low, high)),
            [2, _, bits, ..] => ZfpMode::Precision(bits),
            [3, _, low, high, ..] => ZfpMode::Accuracy(double(low, high)),
            [5, ..] => ZfpMode::Reversible,
            _ => return None,
        })),
        _ => return None,
    })
}
