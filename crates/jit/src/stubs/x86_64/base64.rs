//! Base64 with AVX2, after Muła and Lemire: multiplications move the bits, and comparisons find each character's range.
//!
//! The decoder may stop early, and does so before any group that has a character of another kind. The library goes on from there.

use std::arch::x86_64::*;
use std::cell::Cell;

use super::super::array::{Array, or_decline, range};
use super::super::instance::Instance;
use super::super::shared;

/// The characters for 62 and 63.
fn last_two(is_url: bool) -> [i8; 2] {
    if is_url { *b"-_" } else { *b"+/" }.map(u8::cast_signed)
}

#[inline(always)]
fn vector(bytes: [u8; 32]) -> __m256i {
    // SAFETY: both are 32 bytes, and any bits are valid.
    unsafe { std::mem::transmute(bytes) }
}

#[inline(always)]
fn bytes(vector: __m256i) -> [u8; 32] {
    // SAFETY: as above.
    unsafe { std::mem::transmute(vector) }
}

/// Up to 32 bytes, and then this filler.
#[inline(always)]
fn load(from: &[Cell<u8>], filler: u8) -> __m256i {
    vector(
        from.first_chunk()
            .map_or_else(|| std::array::from_fn(|index| from.get(index).map_or(filler, Cell::get)), shared::load),
    )
}

/// Stores as many of the first `N` bytes as there is room for.
#[inline(always)]
fn store<const N: usize>(to: &[Cell<u8>], contents: __m256i) {
    match (to.first_chunk::<N>(), bytes(contents).first_chunk()) {
        (Some(to), Some(&contents)) => shared::store(to, contents),
        _ => to.iter().zip(bytes(contents)).for_each(|(cell, byte)| cell.set(byte)),
    }
}

#[target_feature(enable = "avx2")]
pub unsafe extern "C" fn encode(
    _: Instance,
    from: Array<i8>,
    start: i32,
    end: i32,
    to: Array<i8>,
    at: i32,
    is_url: bool,
) -> i32 {
    // The upper half starts at the input's byte 8, and takes its twelve from byte 12 on.
    const SPREAD: [u8; 32] = {
        let (mut order, mut index) = ([0; 32], 0);
        while index < 32 {
            order[index] = (index % 16 / 4 * 3 + index / 16 * 4) as u8 + [1, 0, 2, 1][index % 4];
            index += 1;
        }
        order
    };
    let ([plus, slash], digit) = (last_two(is_url), b'0' as i8 - 52);
    let offsets = [
        b'a' as i8 - 26,
        digit,
        digit,
        digit,
        digit,
        digit,
        digit,
        digit,
        digit,
        digit,
        digit,
        plus - 62,
        slash - 63,
        b'A' as i8,
        0,
        0,
    ];
    let offsets = vector(std::array::from_fn(|index| offsets[index % 16] as u8));
    or_decline(|| {
        let mut input =
            from.bytes().get(range(start, end.checked_sub(start)?)).filter(|it| it.len() % 3 == 0 && !from.is(&to))?;
        for output in to.bytes().get(range(at, (input.len() / 3 * 4).try_into().ok()?))?.chunks(32) {
            let groups = _mm256_shuffle_epi8(_mm256_permute4x64_epi64::<0b10_01_01_00>(load(input, 0)), vector(SPREAD));
            let even = _mm256_mulhi_epu16(
                _mm256_and_si256(groups, _mm256_set1_epi32(0x0fc0_fc00)),
                _mm256_set1_epi32(0x0400_0040),
            );
            let odd = _mm256_mullo_epi16(
                _mm256_and_si256(groups, _mm256_set1_epi32(0x003f_03f0)),
                _mm256_set1_epi32(0x0100_0010),
            );
            let values = _mm256_or_si256(even, odd);
            let capitals = _mm256_and_si256(_mm256_cmpgt_epi8(_mm256_set1_epi8(26), values), _mm256_set1_epi8(13));
            let ranges = _mm256_or_si256(_mm256_subs_epu8(values, _mm256_set1_epi8(51)), capitals);
            store::<32>(output, _mm256_add_epi8(values, _mm256_shuffle_epi8(offsets, ranges)));
            input = input.get(24..).unwrap_or_default();
        }
        Some(0)
    })
}

/// Returns the number of bytes that it has written.
#[target_feature(enable = "avx2")]
pub unsafe extern "C" fn decode(
    _: Instance,
    from: Array<i8>,
    start: i32,
    end: i32,
    to: Array<i8>,
    at: i32,
    is_url: bool,
) -> i32 {
    let gather = vector(std::array::from_fn(|index| (index % 16 / 3 * 4 + 2 - index % 16 % 3) as u8));
    let [plus, slash] = last_two(is_url);
    or_decline(|| {
        let mut input = from.bytes().get(range(start, end.checked_sub(start)? & !3)).filter(|_| !from.is(&to))?;
        let (output, mut written) = (to.bytes().get(usize::try_from(at).ok()?..)?, 0);
        while !input.is_empty() {
            let text = load(input, b'=');
            // Adding makes the range the lowest of signed bytes.
            let within = |first: u8, count: i8| {
                _mm256_cmpgt_epi8(
                    _mm256_set1_epi8(i8::MIN + count),
                    _mm256_add_epi8(text, _mm256_set1_epi8((128 - first) as i8)),
                )
            };
            let offset = |kind, by: i8| _mm256_and_si256(kind, _mm256_set1_epi8(by));
            let is = |character| _mm256_cmpeq_epi8(text, _mm256_set1_epi8(character));
            let letters =
                _mm256_or_si256(offset(within(b'A', 26), -(b'A' as i8)), offset(within(b'a', 26), 26 - b'a' as i8));
            let signs = _mm256_or_si256(offset(is(plus), 62 - plus), offset(is(slash), 63 - slash));
            let offsets = _mm256_or_si256(_mm256_or_si256(letters, signs), offset(within(b'0', 10), 52 - b'0' as i8));
            let invalid = _mm256_movemask_epi8(_mm256_cmpeq_epi8(offsets, _mm256_setzero_si256()));
            let pairs = _mm256_maddubs_epi16(_mm256_add_epi8(text, offsets), _mm256_set1_epi16(0x0140));
            let groups = _mm256_shuffle_epi8(_mm256_madd_epi16(pairs, _mm256_set1_epi32(0x0001_1000)), gather);
            let decoded = _mm256_permutevar8x32_epi32(groups, _mm256_setr_epi32(0, 1, 2, 4, 5, 6, 3, 7));
            if let (0, Some(room)) = (invalid, output.get(written..written + 24)) {
                store::<24>(room, decoded);
                (input, written) = (&input[32..], written + 24);
                continue;
            }
            let count = (invalid.trailing_zeros() as usize / 4).min((output.len() - written) / 3) * 3;
            store::<24>(&output[written..written + count], decoded);
            return Some((written + count) as i32);
        }
        Some(written as i32)
    })
}
