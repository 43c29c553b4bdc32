//! What each compute kernel does, on the CPU.

/// See [`Stream::iota`](crate::Stream::iota).
pub fn iota(len: usize, first: u32) -> Vec<u32> {
    (0..len).map(|i| first.wrapping_add(i as u32)).collect()
}

/// See [`Stream::scramble`](crate::Stream::scramble).
pub fn scramble(data: &mut [u32], rounds: u32) {
    for value in data {
        for _ in 0..rounds {
            *value = (*value ^ (*value >> 15))
                .wrapping_mul(747_796_405)
                .wrapping_add(1);
        }
    }
}

/// See [`Stream::accumulate`](crate::Stream::accumulate).
pub fn sum(data: &[u32]) -> u32 {
    data.iter().fold(0, |sum, value| sum.wrapping_add(*value))
}
