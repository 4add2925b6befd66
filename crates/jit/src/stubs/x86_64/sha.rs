//! The compression functions of SHA-1 and SHA-256, four rounds at a time.

use std::arch::x86_64::*;

use super::super::array::{Array, or_decline, range};
use super::super::shared;
use super::instance::Instance;
use super::{REVERSE, REVERSE_EACH_WORD, from_words, load, vector, words};

metadata::known_classes! {
    first = "sun/security/provider/SHA" { field STATE = "state"; }
    second = "sun/security/provider/SHA2" { field STATE = "state"; }
}

/// The first 32 bits of the fractions of the cube roots of the first primes.
const ROUND_CONSTANTS: [[i32; 4]; 16] = {
    let (mut constants, mut found, mut number) = ([[0; 4]; 16], 0, 2_u128);
    while found < 64 {
        let mut divisor = 2;
        while number % divisor != 0 {
            divisor += 1;
        }
        if divisor == number {
            let (mut root, mut bit) = (0_u128, 1 << 35);
            while bit > 0 {
                root |= if (root | bit).pow(3) <= number << 96 { bit } else { 0 };
                bit >>= 1;
            }
            constants[found / 4][found % 4] = root as i32;
            found += 1;
        }
        number += 1;
    }
    constants
};

#[inline]
#[target_feature(enable = "sse4.1")]
fn message(bytes: &Array<i8>, start: i32, order: u128) -> Option<[__m128i; 4]> {
    let blocks = bytes.bytes().get(range(start, 64))?.as_chunks().0;
    let read = |index: usize| _mm_shuffle_epi8(load(&blocks[index]), vector(order));
    Some([read(0), read(1), read(2), read(3)])
}

#[target_feature(enable = "sha,sse4.1")]
pub unsafe extern "C" fn sha1(digest: Instance, bytes: Array<i8>, start: i32) -> i32 {
    or_decline(|| {
        let (mut schedule, state) = (message(&bytes, start, REVERSE)?, digest.array::<i32>(&first::STATE)?);
        let state = state.elements().first_chunk::<5>()?;
        let [a, b, c, d, e] = shared::load(state);
        let (initial, fifth) = (from_words([d, c, b, a]), from_words([0, 0, 0, e]));
        let (mut current, mut previous) = (initial, initial);
        for group in 0..20 {
            let [w0, w1, w2, w3] = schedule;
            let input = if group == 0 { _mm_add_epi32(fifth, w0) } else { _mm_sha1nexte_epu32(previous, w0) };
            previous = current;
            current = match group / 5 {
                0 => _mm_sha1rnds4_epu32::<0>(current, input),
                1 => _mm_sha1rnds4_epu32::<1>(current, input),
                2 => _mm_sha1rnds4_epu32::<2>(current, input),
                _ => _mm_sha1rnds4_epu32::<3>(current, input),
            };
            schedule = [w1, w2, w3, _mm_sha1msg2_epu32(_mm_xor_si128(_mm_sha1msg1_epu32(w0, w1), w2), w3)];
        }
        let [d, c, b, a] = words(_mm_add_epi32(current, initial));
        shared::store(state, [a, b, c, d, words(_mm_sha1nexte_epu32(previous, fifth))[3]]);
        Some(0)
    })
}

#[target_feature(enable = "sha,sse4.1")]
pub unsafe extern "C" fn sha256(digest: Instance, bytes: Array<i8>, start: i32) -> i32 {
    or_decline(|| {
        let mut schedule = message(&bytes, start, REVERSE_EACH_WORD)?;
        let state = digest.array::<i32>(&second::STATE)?;
        let state = state.elements().first_chunk::<8>()?;
        let [a, b, c, d, e, f, g, h] = shared::load(state);
        let initial = [from_words([f, e, b, a]), from_words([h, g, d, c])];
        let [mut abef, mut cdgh] = initial;
        for constants in ROUND_CONSTANTS {
            let [w0, w1, w2, w3] = schedule;
            let input = _mm_add_epi32(w0, from_words(constants));
            cdgh = _mm_sha256rnds2_epu32(cdgh, abef, input);
            abef = _mm_sha256rnds2_epu32(abef, cdgh, _mm_srli_si128::<8>(input));
            let partial = _mm_add_epi32(_mm_sha256msg1_epu32(w0, w1), _mm_alignr_epi8::<4>(w3, w2));
            schedule = [w1, w2, w3, _mm_sha256msg2_epu32(partial, w3)];
        }
        let ([f, e, b, a], [h, g, d, c]) =
            (words(_mm_add_epi32(abef, initial[0])), words(_mm_add_epi32(cdgh, initial[1])));
        shared::store(state, [a, b, c, d, e, f, g, h]);
        Some(0)
    })
}
