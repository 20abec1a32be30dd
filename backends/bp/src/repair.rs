//! What the repairs of BP4 and BP5 have in common.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use openpmd_core::{Context, Dataset, Datatype, Dims, Error, IoContext, Result, engine};

use crate::steps::{Array, Content, Variable};

pub(crate) const CLOSE: &str = "mark it as closed, which its writer never did";

/// Up to `limit` bytes from the start of a file; none if there is no such file.
pub(crate) fn read_start(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(128);
    match File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes)) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(|_| Some(bytes)).at(path),
    }
}

pub(crate) fn no_step(folder: &Path) -> Error {
    Error::NoSeries { path: folder.into(), reason: "its writer finished no step".into() }
}

/// Builds the tables of all arrays, and so shows that their metadata can be read.
pub(crate) fn arrays(variables: Vec<Variable>) -> Result<Vec<Array>> {
    let array = |variable: Variable| match variable.content {
        Content::Array(_, array) => Some(array()),
        Content::Value(_) => None,
    };
    variables.into_iter().filter_map(array).collect()
}

/// Whether the stored bytes of all blocks are there, and agree with their checksums.
pub(crate) fn has_values(array: &Array, context: &Context) -> bool {
    // The dataset only names the blocks in messages.
    Dataset::new(String::new(), Datatype::U8, Dims::new(), Vec::new()).is_ok_and(|unnamed| {
        let mut blocks = array.blocks.iter().filter(|block| block.length > 0);
        blocks.all(|block| {
            block.check_storage().and_then(|()| engine::verify(context, &unnamed, block)).is_ok()
        })
    })
}
