//! Copying between arrays of any strides.

use smallvec::SmallVec;

/// One loop of a copy; the strides are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) length: usize,
    pub(super) to: isize,
    pub(super) from: isize,
}

const UNIT: Axis = Axis { length: 1, to: 0, from: 0 };

/// The side of the squares in which a transposition works, so that both arrays use whole cache lines.
const TILE: usize = 16;

/// Copies elements of `size` bytes.
///
/// # Safety
/// Each index of `axes` must address a readable element from `from` and a writable one from `to`, and the
/// two arrays must not overlap.
pub(super) unsafe fn copy(to: *mut u8, from: *const u8, size: usize, axes: impl Iterator<Item = Axis>) {
    let mut axes: SmallVec<[Axis; 4]> = axes.filter(|axis| axis.length != 1).collect();
    if axes.iter().any(|axis| axis.length == 0) {
        return;
    }
    axes.sort_unstable_by_key(|axis| std::cmp::Reverse(axis.to.unsigned_abs()));
    axes.dedup_by(|inner, outer| {
        let length = inner.length as isize;
        let continues = outer.to == inner.to * length && outer.from == inner.from * length;
        if continues {
            *outer = Axis { length: outer.length * inner.length, ..*inner };
        }
        continues
    });
    let row = axes.pop().unwrap_or(UNIT);
    let densest = (0..axes.len()).min_by_key(|&axis| axes[axis].from.unsigned_abs());
    let across = densest.filter(|&axis| axes[axis].from.unsigned_abs() < row.from.unsigned_abs());
    let column = across.map(|axis| axes.remove(axis)).or_else(|| axes.pop()).unwrap_or(UNIT);
    let kernel: Kernel = match size {
        _ if row.to == size as isize && row.from == size as isize => match row.length * size {
            16..=32 => copy_short_rows::<16>,
            33..=64 => copy_short_rows::<32>,
            65..=128 => copy_short_rows::<64>,
            _ => copy_rows,
        },
        1 => copy_plane::<1>,
        2 => copy_plane::<2>,
        4 => copy_plane::<4>,
        8 => copy_plane::<8>,
        16 => copy_plane::<16>,
        32 => copy_plane::<32>,
        _ => unreachable!("no element type has {size} bytes"),
    };
    // SAFETY: reordering and merging the loops addresses the same elements as the caller's axes.
    unsafe { each_plane(to, from, &axes, column, row, kernel) }
}

/// Copies the plane of two axes. All have the safety conditions of [`copy`].
type Kernel = unsafe fn(to: *mut u8, from: *const u8, column: Axis, row: Axis);

unsafe fn each_plane(to: *mut u8, from: *const u8, outer: &[Axis], column: Axis, row: Axis, kernel: Kernel) {
    // SAFETY: the offsets are those of indices within the axes.
    unsafe {
        let Some((axis, inner)) = outer.split_first() else { return kernel(to, from, column, row) };
        for i in 0..axis.length as isize {
            each_plane(to.offset(i * axis.to), from.offset(i * axis.from), inner, column, row, kernel);
        }
    }
}

unsafe fn copy_rows(to: *mut u8, from: *const u8, column: Axis, row: Axis) {
    let bytes = row.length * row.to as usize;
    for i in 0..column.length as isize {
        // SAFETY: rows are contiguous on both sides, and `i` is within the column.
        unsafe { to.offset(i * column.to).copy_from_nonoverlapping(from.offset(i * column.from), bytes) }
    }
}

/// Rows of `HALF` to twice as many bytes, as two halves that may overlap. That needs no call.
unsafe fn copy_short_rows<const HALF: usize>(to: *mut u8, from: *const u8, column: Axis, row: Axis) {
    let second = row.length as isize * row.to - HALF as isize;
    for i in 0..column.length as isize {
        for start in [0, second] {
            // SAFETY: rows are contiguous on both sides, both halves lie within them, and `i` is within the column.
            unsafe {
                to.offset(i * column.to + start)
                    .copy_from_nonoverlapping(from.offset(i * column.from + start), HALF);
            }
        }
    }
}

unsafe fn copy_plane<const SIZE: usize>(to: *mut u8, from: *const u8, column: Axis, row: Axis) {
    let transposes = column.length > 1 && column.from.unsigned_abs() < row.from.unsigned_abs();
    let width = if transposes { TILE } else { row.length };
    for start in (0..row.length).step_by(width) {
        let (start, count) = (start as isize, width.min(row.length - start));
        for i in 0..column.length as isize {
            // SAFETY: all indices are within the two axes, and byte arrays need no alignment.
            unsafe {
                let to = to.offset(i * column.to + start * row.to).cast::<[u8; SIZE]>();
                let from = from.offset(i * column.from + start * row.from).cast::<[u8; SIZE]>();
                if row.from == 0 && row.to == SIZE as isize {
                    std::slice::from_raw_parts_mut(to, count).fill(*from);
                } else {
                    for j in 0..count as isize {
                        *to.byte_offset(j * row.to) = *from.byte_offset(j * row.from);
                    }
                }
            }
        }
    }
}
