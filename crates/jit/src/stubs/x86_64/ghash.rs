//! GCM's hash: Horner's rule in the field of `x^128 + x^7 + x^2 + x + 1`. The lowest power is in the highest bit.

use std::arch::x86_64::{__m128i, _mm_clmulepi64_si128, _mm_shuffle_epi8, _mm_xor_si128};

use super::super::array::{Array, or_decline, range};
use super::super::shared;
use super::{REVERSE, bits, load, vector};

/// How many blocks share one reduction.
const STRIDE: usize = 8;

/// The dot product in the field, with one reduction for all its terms.
#[inline]
#[target_feature(enable = "pclmulqdq")]
fn sum_of_products<const N: usize>(left: [__m128i; N], right: [__m128i; N]) -> __m128i {
    let [mut low, mut middle, mut high] = [vector(0); 3];
    for (a, b) in left.into_iter().zip(right) {
        low = _mm_xor_si128(low, _mm_clmulepi64_si128::<0x00>(a, b));
        middle = _mm_xor_si128(middle, _mm_clmulepi64_si128::<0x01>(a, b));
        middle = _mm_xor_si128(middle, _mm_clmulepi64_si128::<0x10>(a, b));
        high = _mm_xor_si128(high, _mm_clmulepi64_si128::<0x11>(a, b));
    }
    let (low, high) = (bits(low) ^ bits(middle) << 64, bits(high) ^ bits(middle) >> 64);
    // A product has 255 bits. Those from `x^128` on are reduced, and so are the few that this pushes out again.
    let (kept, excess) = (high << 1 | low >> 127, low << 1);
    let excess = excess ^ excess << 127 ^ excess << 126 ^ excess << 121;
    vector(kept ^ excess ^ excess >> 1 ^ excess >> 2 ^ excess >> 7)
}

fn element(halves: &Array<i64>) -> Option<__m128i> {
    let [high, low] = shared::load(halves.elements().first_chunk()?);
    Some(vector(u128::from(high as u64) << 64 | u128::from(low as u64)))
}

#[target_feature(enable = "pclmulqdq,sse4.1")]
pub unsafe extern "C" fn process(data: Array<i8>, start: i32, count: i32, state: Array<i64>, key: Array<i64>) -> i32 {
    or_decline(|| {
        let mut blocks = data.bytes().get(range(start, count.checked_mul(16)?))?.as_chunks::<16>().0;
        let (mut hash, key) = (element(&state)?, element(&key)?);
        let read = |block| _mm_shuffle_epi8(load(block), vector(REVERSE));
        if blocks.len() >= 2 * STRIDE {
            let mut powers = [key; STRIDE];
            for index in (1..STRIDE).rev() {
                powers[index - 1] = sum_of_products([powers[index]], [key]);
            }
            while let Some((row, rest)) = blocks.split_first_chunk::<STRIDE>() {
                let mut terms = [hash; STRIDE];
                for (term, block) in terms.iter_mut().zip(row) {
                    *term = read(block);
                }
                terms[0] = _mm_xor_si128(terms[0], hash);
                (hash, blocks) = (sum_of_products(terms, powers), rest);
            }
        }
        for block in blocks {
            hash = sum_of_products([_mm_xor_si128(hash, read(block))], [key]);
        }
        shared::store(state.elements().first_chunk()?, [(bits(hash) >> 64) as i64, bits(hash) as i64]);
        Some(0)
    })
}
