//! Base64 with AVX-512, after Muła and Lemire: one permutation looks up 64 characters, and masks take care of the end.

use std::arch::x86_64::*;
use std::cell::Cell;

/// The character of each value, but for the last two.
const LETTERS: [u8; 64] = *b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789AA";
const INVALID: u8 = 0x80;

/// A vector whose bytes are computed at compile time from their index.
macro_rules! table {
    (|$index:ident| $byte:expr) => {
        vector(
            const {
                let (mut bytes, mut $index) = ([0; 64], 0);
                while $index < 64 {
                    bytes[$index] = $byte as u8;
                    $index += 1;
                }
                bytes
            },
        )
    };
}

#[inline(always)]
fn vector(bytes: [u8; 64]) -> __m512i {
    // SAFETY: both are 64 bytes, and any bits are valid.
    unsafe { std::mem::transmute(bytes) }
}

#[inline(always)]
fn mask_of(bytes: &[Cell<u8>]) -> u64 {
    !u64::MAX.unbounded_shl(bytes.len().min(64) as u32)
}

/// Up to 64 bytes, and then zeros.
#[inline]
#[target_feature(enable = "avx512bw")]
fn load(from: &[Cell<u8>]) -> __m512i {
    // SAFETY: the mask keeps the access inside the slice.
    unsafe { _mm512_maskz_loadu_epi8(mask_of(from), from.as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx512bw")]
fn store(to: &[Cell<u8>], contents: __m512i) {
    // SAFETY: as for `load`, and cells may be written through a shared reference.
    unsafe { _mm512_mask_storeu_epi8(to.as_ptr().cast_mut().cast(), mask_of(to), contents) }
}

#[target_feature(enable = "avx512bw,avx512vbmi")]
pub fn encode(input: &[Cell<u8>], output: &[Cell<u8>], signs: [u8; 2]) {
    let alphabet = _mm512_mask_set1_epi16(vector(LETTERS), 1 << 31, i16::from_le_bytes(signs));
    let spread = table!(|index| index / 4 * 3 + [1, 0, 2, 1][index % 4]);
    let first_bits = table!(|index| index % 8 / 4 * 32 + [10, 4, 22, 16][index % 4]);
    let step = |input, output| {
        let values = _mm512_multishift_epi64_epi8(first_bits, _mm512_permutexvar_epi8(spread, load(input)));
        store(output, _mm512_permutexvar_epi8(values, alphabet));
    };
    let ((inputs, last_input), (outputs, last_output)) = (input.as_chunks::<48>(), output.as_chunks::<64>());
    inputs.iter().zip(outputs).for_each(|(input, output)| step(&input[..], &output[..]));
    step(last_input, last_output);
}

/// Returns the number of groups that it has decoded.
#[target_feature(enable = "avx512bw,avx512vbmi")]
pub fn decode(input: &[Cell<u8>], output: &[Cell<u8>], [plus, slash]: [u8; 2]) -> usize {
    let low = table!(|index| if (index as u8).is_ascii_digit() { index as u8 - b'0' + 52 } else { INVALID });
    let high = table!(|index| match index as u8 + 64 {
        capital @ b'A'..=b'Z' => capital - b'A',
        small @ b'a'..=b'z' => small - b'a' + 26,
        _ => INVALID,
    });
    let signs = |half, first: u8| {
        let place = |sign: u8| 1_u64.unbounded_shl(sign.wrapping_sub(first).into());
        _mm512_mask_set1_epi8(_mm512_mask_set1_epi8(half, place(plus), 62), place(slash), 63)
    };
    let (low, high, gather) = (signs(low, 0), signs(high, 64), table!(|index| index / 3 * 4 + 2 - index % 3));
    let step = |input| {
        let text = load(input);
        let values = _mm512_permutex2var_epi8(low, text, high);
        let groups =
            _mm512_madd_epi16(_mm512_maddubs_epi16(values, _mm512_set1_epi16(0x0140)), _mm512_set1_epi32(0x0001_1000));
        (_mm512_permutexvar_epi8(gather, groups), _mm512_movepi8_mask(_mm512_or_si512(values, text)))
    };
    let mut done = 0;
    for (input, output) in input.as_chunks::<64>().0.iter().zip(output.as_chunks::<48>().0) {
        let (bytes, 0) = step(&input[..]) else { break };
        store(output, bytes);
        done += 16;
    }
    let (bytes, invalid) = step(&input[4 * done..]);
    let more = invalid.trailing_zeros() as usize / 4;
    store(&output[3 * done..][..3 * more], bytes);
    done + more
}
