//! Variable blocks: one record for each writer and step, with a field for each variable.

pub(super) mod decode;
pub(super) mod encode;

/// `BitFieldCount`, `BitField` and `DataBlockSize` come first. Bit i says whether variable i is in the step.
const FIXED_FIELDS: usize = 3;
const BIT_FIELD_COUNT: usize = 0;
const BIT_FIELD: usize = 8;

const ARRAY_STRUCT: &str = "MetaArray";

// Our additions to an array's record, which ADIOS2 ignores: one u32 for each block.
const CHECKSUM_FIELD: &str = "openpmdCrc32";
const RANK_FIELD: &str = "openpmdRank";
const ORDER_FIELD: &str = "openpmdOrder";
/// Only in arrays with an operator: the tiles of one store have the same number here.
const STORE_FIELD: &str = "openpmdStore";
