//! The compression functions of message digests, from RustCrypto's crates, which choose the CPU's best instructions.

use std::cell::Cell;

use metadata::known::KnownField;
use mutator::Primitive;

use super::Signature;
use super::array::{Array, or_decline, range};
use super::instance::Instance;
use super::shared::{self, in_copies};

metadata::known_classes! {
    base = "sun/security/provider/DigestBase" { field BLOCK_SIZE = "blockSize"; }
    md_5 = "sun/security/provider/MD5" { field STATE = "state"; }
    sha_1 = "sun/security/provider/SHA" { field STATE = "state"; }
    sha_256 = "sun/security/provider/SHA2" { field STATE = "state"; }
    sha_512 = "sun/security/provider/SHA5" { field STATE = "state"; }
    sha_3 = "sun/security/provider/SHA3" { field STATE = "state"; }
}

pub fn find(package: &str, signature: Signature) -> Option<*const ()> {
    Some(match Some(signature).filter(|_| package == "sun/security/provider/")? {
        ("MD5" | "SHA" | "SHA2" | "SHA5" | "SHA3", "implCompress0", "([BI)V") => one_block as _,
        ("DigestBase", "implCompressMultiBlock0", "([BII)I") => blocks as _,
        _ => return None,
    })
}

extern "C" fn one_block(digest: Instance, bytes: Array<i8>, start: i32) -> i32 {
    blocks(digest, bytes, start, start)
}

/// Takes the blocks that start from `start` to `last`, and returns where the next one would.
extern "C" fn blocks(digest: Instance, bytes: Array<i8>, start: i32, last: i32) -> i32 {
    or_decline(|| {
        let size = Some(digest.int(&base::BLOCK_SIZE)).filter(|&size| size > 0 && start <= last)?;
        let length = (last.checked_sub(start)? / size).checked_add(1)?.checked_mul(size)?;
        let input = bytes.bytes().get(range(start, length))?;
        if digest.is_a(&sha_256::CLASS) {
            compress(digest, &sha_256::STATE, input, WORDS_32, sha2::block_api::compress256)
        } else if digest.is_a(&sha_1::CLASS) {
            compress(digest, &sha_1::STATE, input, WORDS_32, sha1::block_api::compress)
        } else if digest.is_a(&md_5::CLASS) {
            compress(digest, &md_5::STATE, input, WORDS_32, md5::block_api::compress)
        } else if digest.is_a(&sha_512::CLASS) {
            compress(digest, &sha_512::STATE, input, WORDS_64, sha2::block_api::compress512)
        } else {
            absorb(Some(digest).filter(|it| it.is_a(&sha_3::CLASS))?.array(&sha_3::STATE)?, input, size as usize)
        }?;
        Some(start + length)
    })
}

/// From the library's signed words to unsigned ones, and back.
type Words<S, U> = (fn(S) -> U, fn(U) -> S);
const WORDS_32: Words<i32, u32> = (i32::cast_unsigned, u32::cast_signed);
const WORDS_64: Words<i64, u64> = (i64::cast_unsigned, u64::cast_signed);

#[inline(always)]
fn compress<S: Primitive, U, const WORDS: usize, const BLOCK: usize>(
    digest: Instance,
    field: &KnownField,
    input: &[Cell<u8>],
    (unsigned, signed): Words<S, U>,
    function: fn(&mut [U; WORDS], &[[u8; BLOCK]]),
) -> Option<()> {
    let array = digest.array::<S>(field)?;
    let saved = array.elements().first_chunk()?;
    let mut state = shared::load(saved).map(unsigned);
    in_copies(input, BLOCK, |part| function(&mut state, part.as_chunks().0));
    shared::store(saved, state.map(signed));
    Some(())
}

fn absorb(array: Array<i64>, input: &[Cell<u8>], rate: usize) -> Option<()> {
    let saved = array.elements().first_chunk()?;
    let mut state = shared::load(saved).map(i64::cast_unsigned);
    keccak::Keccak::new().with_f1600(|permute| {
        for block in input.chunks(rate) {
            state
                .iter_mut()
                .zip(block.as_chunks().0)
                .for_each(|(lane, word)| *lane ^= u64::from_le_bytes(shared::load(word)));
            permute(&mut state);
        }
    });
    shared::store(saved, state.map(u64::cast_signed));
    Some(())
}
