//! ADIOS2's operators: the framing of compressed blocks.

use openpmd_core::{Block, Dataset, Decoder, Error, Result};

/// Decodes any block of an array with an operator. The block's first byte says which.
pub(crate) struct Operator;

const NULL: u8 = 127;
const NULL_HEADER: usize = 12;

impl Decoder for Operator {
    fn decode(&self, dataset: &Dataset, block: &Block, stored: &[u8], values: &mut [u8]) -> Result<()> {
        let damaged = |reason| Error::damaged(block.storage.path(), dataset.path(), reason);
        match *stored.first().ok_or_else(|| damaged("a block is empty"))? {
            NULL => {
                let raw = stored.get(NULL_HEADER..).filter(|raw| raw.len() == values.len());
                values.copy_from_slice(raw.ok_or_else(|| damaged("a block has the wrong length"))?);
                Ok(())
            }
            code => Err(Error::unsupported(
                dataset.path(),
                format_args!("it is compressed with {}, which this library cannot decode", name(code)),
            )),
        }
    }
}

fn name(code: u8) -> String {
    let name = match code {
        0 => "Blosc",
        1 => "bzip2",
        2 => "LibPressio",
        3 | 8 => "MGARD",
        4 => "PNG",
        5 => "Sirius",
        6 => "SZ",
        7 => "ZFP",
        9 => "BigWhoop",
        11 => "SZ3",
        53 => "an ADIOS2 plugin",
        _ => return format!("ADIOS2 operator {code}"),
    };
    name.into()
}
