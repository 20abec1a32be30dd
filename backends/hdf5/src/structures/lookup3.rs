//! Bob Jenkins's `lookup3` hash, which HDF5 uses for checksums and to order names. The library does not export it.

pub(super) fn lookup3(bytes: &[u8]) -> u32 {
    let mut state = [0xdead_beef_u32.wrapping_add(bytes.len() as u32); 3];
    let mut blocks = bytes.chunks(12).peekable();
    while let Some(block) = blocks.next() {
        for (sum, word) in state.iter_mut().zip(block.chunks(4)) {
            *sum = sum.wrapping_add(super::number(word) as u32);
        }
        if blocks.peek().is_some() { mix(&mut state) } else { finish(&mut state) }
    }
    state[2]
}

fn mix(state: &mut [u32; 3]) {
    for (round, rotation) in [4, 6, 8, 16, 19, 4].into_iter().enumerate() {
        let [this, next, last] = [0, 1, 2].map(|ahead| (round + ahead) % 3);
        state[this] = state[this].wrapping_sub(state[last]) ^ state[last].rotate_left(rotation);
        state[last] = state[last].wrapping_add(state[next]);
    }
}

fn finish(state: &mut [u32; 3]) {
    for (round, rotation) in [14, 11, 25, 16, 4, 14, 24].into_iter().enumerate() {
        let (this, last) = ((round + 2) % 3, (round + 1) % 3);
        state[this] = (state[this] ^ state[last]).wrapping_sub(state[last].rotate_left(rotation));
    }
}
