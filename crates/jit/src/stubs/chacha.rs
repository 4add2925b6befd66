//! ChaCha20's key stream, and the Poly1305 that goes with it (RFC 8439).

use chacha20::ChaCha20;
use chacha20::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};

use super::Signature;
use super::array::{Array, or_decline, range};
use super::instance::Instance;
use super::shared;

/// The size of the library's buffer for the key stream.
const STREAM_BYTES: usize = 1024;
const BLOCK_BYTES: u64 = 64;
/// The library has a number modulo `2^130 - 5` in five signed limbs of this many bits, which may overflow.
const LIMB_BITS: u32 = 26;

pub fn find(package: &str, signature: Signature) -> Option<*const ()> {
    Some(match Some(signature).filter(|_| package == "com/sun/crypto/provider/")? {
        ("ChaCha20Cipher", "implChaCha20Block", "([I[B)I") => key_stream as _,
        ("Poly1305", "processMultipleBlocks", "([BII[J[J)V") => authenticate as _,
        _ => return None,
    })
}

/// Declines if the counter would run out within the buffer.
extern "C" fn key_stream(state: Array<i32>, result: Array<i8>) -> i32 {
    or_decline(|| {
        let words = shared::load::<_, 16>(state.elements().first_chunk()?).map(i32::to_le_bytes);
        let mut cipher = ChaCha20::new_from_slices(words[4..12].as_flattened(), words[13..].as_flattened()).ok()?;
        let mut stream = [0; STREAM_BYTES];
        cipher.try_seek(u64::from(u32::from_le_bytes(words[12])) * BLOCK_BYTES).ok()?;
        cipher.try_apply_keystream(&mut stream).ok()?;
        shared::store(result.bytes().first_chunk()?, stream);
        Some(STREAM_BYTES as i32)
    })
}

/// The number as its low 128 bits and the few above, which are not negative. It takes the same time for any number.
fn from_limbs(limbs: [i64; 5]) -> (u128, u64) {
    // A large multiple of the modulus makes every limb positive.
    let padding = |index| ((1_i64 << LIMB_BITS) - if index == 0 { 5 } else { 1 }) << 30;
    let (mut limbs, mask): ([i64; 5], _) =
        (std::array::from_fn(|index| limbs[index] + padding(index)), (1 << LIMB_BITS) - 1);
    for index in (0..5).chain(0..4) {
        let carry = limbs[index] >> LIMB_BITS;
        limbs[index] &= mask;
        limbs[(index + 1) % 5] += if index == 4 { 5 * carry } else { carry };
    }
    (
        limbs.iter().rev().fold(0, |low, &limb| low << LIMB_BITS | limb as u128),
        (limbs[4] >> (128 - 4 * LIMB_BITS)) as u64,
    )
}

/// Horner's rule on 64-bit words. The key's clamping keeps each sum of products within 128 bits.
extern "C" fn authenticate(
    _: Instance,
    input: Array<i8>,
    start: i32,
    length: i32,
    sum: Array<i64>,
    key: Array<i64>,
) -> i32 {
    or_decline(|| {
        let (blocks, saved) = (input.bytes().get(range(start, length))?.as_chunks().0, sum.elements().first_chunk()?);
        // The key is below 2^124, so its limbs add up to it whatever their signs.
        let key = shared::load::<_, 5>(key.elements().first_chunk()?)
            .iter()
            .rev()
            .fold(0_i128, |all, &limb| (all << LIMB_BITS).wrapping_add(limb.into()));
        let (r0, r1) = (key as u64, (key >> 64) as u64);
        let ((mut low, mut high), folded_r1) = (from_limbs(shared::load(saved)), r1.wrapping_add(r1 >> 2));
        let product = |a: u64, b: u64| u128::from(a) * u128::from(b);
        for block in blocks {
            let (added, carry) = low.overflowing_add(u128::from_le_bytes(shared::load(block)));
            let (h0, h1, h2) = (added as u64, (added >> 64) as u64, high + 1 + u64::from(carry));
            let d0 = product(h0, r0).wrapping_add(product(h1, folded_r1));
            let d1 = product(h0, r1)
                .wrapping_add(product(h1, r0))
                .wrapping_add(u128::from(h2.wrapping_mul(folded_r1)) + (d0 >> 64));
            let d2 = h2.wrapping_mul(r0).wrapping_add((d1 >> 64) as u64);
            let (reduced, carry) =
                (d1 << 64 | u128::from(d0 as u64)).overflowing_add((d2 & !3).wrapping_add(d2 >> 2).into());
            (low, high) = (reduced, (d2 & 3) + u64::from(carry));
        }
        let limb = |index: u32| (low >> (index * LIMB_BITS)) as i64 & ((1 << LIMB_BITS) - 1);
        shared::store(saved, [limb(0), limb(1), limb(2), limb(3), limb(4) | (high as i64) << (128 - 4 * LIMB_BITS)]);
        Some(0)
    })
}
