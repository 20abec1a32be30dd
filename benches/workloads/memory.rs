//! Making timings repeatable on virtual machines.

/// Touches and frees memory. A virtual machine may have handed idle pages back to its host, and getting them
/// again costs more than the I/O. They must be huge pages, since the page cache uses those too.
pub(crate) fn warm_up(bytes: usize) {
    let mut pages = openpmd::backend::engine::zeroed::<u8>(bytes).unwrap_or_default();
    pages.iter_mut().step_by(4096).for_each(|byte| *byte = 1);
    std::hint::black_box(pages);
}
