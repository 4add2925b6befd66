//! The stubs that need optional instructions of x86-64. [`declining`] returns one only on a CPU that has them, and the
//! safety of calling it rests on that. On any other CPU the library's Java code runs.

mod aes;
mod base64;
pub mod checksums;
pub mod chunks;
mod ghash;
mod rows;

use std::arch::x86_64::{__m128i, __m512i, _mm_loadu_si128, _mm_storeu_si128, _mm512_loadu_si512, _mm512_storeu_si512};
use std::cell::Cell;

use super::Signature;
pub use rows::wide_rows;

/// The stubs that may decline, and do not take the receiver.
pub fn without_receiver(package: &str, signature: Signature) -> Option<*const ()> {
    Some(match Some(signature).filter(|_| package == "java/util/" && is_x86_feature_detected!("avx2"))? {
        ("Base64$Encoder", "encodeBlock", "([BII[BIZ)V") => base64::encode as _,
        ("Base64$Decoder", "decodeBlock", "([BII[BIZZ)I") => base64::decode as _,
        _ => return None,
    })
}

/// Whether AES and carry-less multiplication work on four blocks at once.
fn has_rows() -> bool {
    is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("vaes") && is_x86_feature_detected!("vpclmulqdq")
}

#[inline]
#[target_feature(enable = "avx512f")]
fn load_row(blocks: &[[Cell<u8>; 16]; 4]) -> __m512i {
    // SAFETY: the four blocks fill a vector, and the load needs no alignment.
    unsafe { _mm512_loadu_si512(blocks.as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn store_row(blocks: &[[Cell<u8>; 16]; 4], contents: __m512i) {
    // SAFETY: as for `load_row`, and cells may be written through a shared reference.
    unsafe { _mm512_storeu_si512(blocks.as_ptr().cast_mut().cast(), contents) }
}

pub fn declining(package: &str, (class, name, descriptor): Signature) -> Option<*const ()> {
    let has_aes = is_x86_feature_detected!("aes");
    let multiplies = is_x86_feature_detected!("pclmulqdq");
    if !is_x86_feature_detected!("sse4.1") {
        return None;
    }
    Some(match (package, class, name, descriptor) {
        ("com/sun/crypto/provider/", ..) => match (class, name, descriptor) {
            ("GHASH", "processBlocks", "([BII[J[J)V") if multiplies => ghash::process as _,
            _ if !has_aes => return None,
            ("AESCrypt" | "AES_Crypt", "implEncryptBlock", "([BI[BI)V") => aes::block::<true> as _,
            ("AESCrypt" | "AES_Crypt", "implDecryptBlock", "([BI[BI)V") => aes::block::<false> as _,
            ("CipherBlockChaining", "implEncrypt", "([BII[BI)I") => aes::chain::<true> as _,
            ("CipherBlockChaining", "implDecrypt", "([BII[BI)I") => aes::chain::<false> as _,
            ("ElectronicCodeBook", "implECBEncrypt", "([BII[BI)I") => aes::separately::<true> as _,
            ("ElectronicCodeBook", "implECBDecrypt", "([BII[BI)I") => aes::separately::<false> as _,
            ("CounterMode", "implCrypt", "([BII[BI)I") => aes::count as _,
            _ => return None,
        },
        _ => return None,
    })
}

#[inline(always)]
fn vector(bits: u128) -> __m128i {
    // SAFETY: both are sixteen bytes, and any bits are valid.
    unsafe { std::mem::transmute(bits) }
}

#[inline(always)]
fn bits(vector: __m128i) -> u128 {
    // SAFETY: as above.
    unsafe { std::mem::transmute(vector) }
}

#[inline(always)]
fn load(bytes: &[Cell<u8>; 16]) -> __m128i {
    // SAFETY: the sixteen bytes fill a vector, and the load needs no alignment.
    unsafe { _mm_loadu_si128(bytes.as_ptr().cast()) }
}

#[inline(always)]
fn store(bytes: &[Cell<u8>; 16], contents: __m128i) {
    // SAFETY: as for `load`, and cells may be written through a shared reference.
    unsafe { _mm_storeu_si128(bytes.as_ptr().cast_mut().cast(), contents) }
}

/// The first word goes in the lowest lane.
#[inline(always)]
fn from_words(words: [i32; 4]) -> __m128i {
    // SAFETY: both are sixteen bytes, and any bits are valid.
    unsafe { std::mem::transmute(words) }
}

/// The shuffles that reverse the bytes of a vector, and those of each of its words.
const REVERSE: u128 = 0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f;
const REVERSE_EACH_WORD: u128 = 0x0c0d_0e0f_0809_0a0b_0405_0607_0001_0203;
