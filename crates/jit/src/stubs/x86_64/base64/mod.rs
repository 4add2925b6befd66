//! The loops of `Base64`'s encoder and decoder, on a CPU with AVX2.
//!
//! The decoder may stop early, and does so before any group that has a character of another kind. The library goes on
//! from there.

mod avx2;
mod avx512;

use super::super::array::{Array, or_decline, range};

/// The characters for 62 and 63.
fn last_two(is_url: i32) -> [u8; 2] {
    if is_url != 0 { *b"-_" } else { *b"+/" }
}

fn has_avx512() -> bool {
    is_x86_feature_detected!("avx512vbmi") && is_x86_feature_detected!("avx512bw")
}

pub unsafe extern "C" fn encode(from: Array<i8>, start: i32, end: i32, to: Array<i8>, at: i32, is_url: i32) -> i32 {
    or_decline(|| {
        let input =
            from.bytes().get(range(start, end.checked_sub(start)?)).filter(|it| it.len() % 3 == 0 && !from.is(&to))?;
        let output = to.bytes().get(range(at, (input.len() / 3 * 4).try_into().ok()?))?;
        // SAFETY: the CPU has the instructions.
        unsafe { (if has_avx512() { avx512::encode } else { avx2::encode })(input, output, last_two(is_url)) };
        Some(0)
    })
}

/// Returns the number of bytes that it has written.
pub unsafe extern "C" fn decode(from: Array<i8>, start: i32, end: i32, to: Array<i8>, at: i32, is_url: i32) -> i32 {
    or_decline(|| {
        let input = from.bytes().get(range(start, end.checked_sub(start)?)).filter(|_| !from.is(&to))?;
        let output = to.bytes().get(usize::try_from(at).ok()?..)?;
        let groups = (input.len() / 4).min(output.len() / 3);
        let decode = if has_avx512() { avx512::decode } else { avx2::decode };
        // SAFETY: the CPU has the instructions.
        Some(3 * unsafe { decode(&input[..4 * groups], &output[..3 * groups], last_two(is_url)) } as i32)
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn each_version_that_the_cpu_has_codes_every_length_and_stops_at_any_other_character() {
        type Coder<R> = unsafe fn(&[Cell<u8>], &[Cell<u8>], [u8; 2]) -> R;
        let versions: [(bool, Coder<()>, Coder<usize>); 2] = [
            (is_x86_feature_detected!("avx2"), avx2::encode, avx2::decode),
            (has_avx512(), avx512::encode, avx512::decode),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for (_, encode, decode) in versions.into_iter().filter(|version| version.0) {
            for (groups, signs) in (0..200).map(|case| (case / 2 + 1, last_two(case as i32 % 2))) {
                let alphabet: Vec<u8> = (b'A'..=b'Z').chain(b'a'..=b'z').chain(b'0'..=b'9').chain(signs).collect();
                let values: Vec<u8> = (0..4 * groups).map(|_| random.u8(..64)).collect();
                let bits =
                    |group: &[u8]| group.iter().fold(0, |bits, &value| bits << 6 | u32::from(value)).to_be_bytes();
                let bytes: Vec<_> =
                    values.chunks(4).flat_map(|group| bits(group).into_iter().skip(1)).map(Cell::new).collect();
                let (text, decoded) = (vec![Cell::new(0); 4 * groups], vec![Cell::new(0); 3 * groups]);
                // SAFETY: the CPU has the instructions, here and below.
                unsafe { encode(&bytes, &text, signs) };
                assert!(text.iter().map(Cell::get).eq(values.iter().map(|&value| alphabet[usize::from(value)])));
                let (damaged, stranger) = (random.usize(..text.len() + 40), random.u8(..));
                let is_damaged = text
                    .get(damaged)
                    .filter(|_| !alphabet.contains(&stranger))
                    .map(|cell| cell.set(stranger))
                    .is_some();
                // SAFETY: as above.
                let done = unsafe { decode(&text, &decoded, signs) };
                assert_eq!(done, if is_damaged { damaged / 4 } else { groups });
                assert!(
                    decoded[..3 * done] == bytes[..3 * done] && decoded[3 * done..].iter().all(|byte| byte.get() == 0)
                );
            }
        }
    }
}
