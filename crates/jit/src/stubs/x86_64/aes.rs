//! AES on single blocks, and in the library's ECB, CBC and counter modes, which decline any other cipher.
//!
//! Input and output may be one array, as long as no output lands on input that is yet to be read.

use std::arch::x86_64::*;
use std::cell::Cell;

use super::super::array::{Array, or_decline, range};
use super::super::instance::Instance;
use super::super::shared;
use super::{REVERSE, REVERSE_EACH_WORD, bits, from_words, has_rows, load, load_row, store, store_row, vector};

metadata::known_classes! {
    two_keys = "com/sun/crypto/provider/AES_Crypt" { field ENCRYPTING = "sessionKe"; field DECRYPTING = "sessionKd"; }
    one_key = "com/sun/crypto/provider/AESCrypt" { field KEY = "K"; }
    mode = "com/sun/crypto/provider/FeedbackCipher" { field CIPHER = "embeddedCipher"; }
    chaining = "com/sun/crypto/provider/CipherBlockChaining" { field PREVIOUS = "r"; }
    counting = "com/sun/crypto/provider/CounterMode" {
        field COUNTER = "counter";
        field STREAM = "encryptedCounter";
        field USED = "used";
    }
}

const BLOCK: usize = 16;
/// How many independent blocks go through the rounds together.
const LANES: usize = 8;

/// With fewer blocks, preparing the keys for rows of four does not pay.
const FEWEST_FOR_ROWS: usize = 32;

type Block = [Cell<u8>; BLOCK];

/// The library's round keys are big-endian words. In a schedule for decrypting, the last round's key comes first.
struct Keys<'call, const ENCRYPTS: bool>(Array<'call, i32>);

impl<'call, const ENCRYPTS: bool> Keys<'call, ENCRYPTS> {
    fn of(cipher: Instance<'call>) -> Option<Self> {
        let field = match cipher.is_a(&two_keys::CLASS) {
            true if ENCRYPTS => &two_keys::ENCRYPTING,
            true => &two_keys::DECRYPTING,
            false => cipher.is_a(&one_key::CLASS).then_some(&one_key::KEY)?,
        };
        cipher.array(field).filter(|words| matches!(words.elements().len(), 44 | 52 | 60)).map(Self)
    }

    #[inline]
    #[target_feature(enable = "aes,sse4.1")]
    fn apply<const N: usize>(&self, mut blocks: [__m128i; N]) -> [__m128i; N] {
        let (first, middle, last) = match self.0.elements().as_chunks().0 {
            [first, middle @ .., last] if ENCRYPTS => (first, middle, last),
            [last, first, middle @ ..] => (first, middle, last),
            _ => unreachable!("the length was checked"),
        };
        let key = |words: &[Cell<i32>; 4]| _mm_shuffle_epi8(from_words(shared::load(words)), vector(REVERSE_EACH_WORD));
        for block in &mut blocks {
            *block = _mm_xor_si128(*block, key(first));
        }
        for words in middle {
            for block in &mut blocks {
                *block =
                    if ENCRYPTS { _mm_aesenc_si128(*block, key(words)) } else { _mm_aesdec_si128(*block, key(words)) };
            }
        }
        for block in &mut blocks {
            *block = if ENCRYPTS {
                _mm_aesenclast_si128(*block, key(last))
            } else {
                _mm_aesdeclast_si128(*block, key(last))
            };
        }
        blocks
    }

    /// Puts `change(input, result)` in the output for whole rounds of sixteen blocks, and returns how many blocks that were.
    /// `source` turns a row of the input into what is encrypted.
    #[target_feature(enable = "avx512f,avx512bw,vaes")]
    fn apply_to_rows(
        &self,
        input: &[Block],
        output: &[Block],
        mut source: impl FnMut(__m512i) -> __m512i,
        change: impl Fn(__m512i, __m512i) -> __m512i,
    ) -> usize {
        let (words, mut keys) = (self.0.elements().as_chunks().0, [_mm512_setzero_si512(); 15]);
        for (index, key) in keys.iter_mut().enumerate().take(words.len()) {
            let words = &words[if ENCRYPTS { index } else { (index + 1) % words.len() }];
            *key = _mm512_broadcast_i32x4(_mm_shuffle_epi8(from_words(shared::load(words)), vector(REVERSE_EACH_WORD)));
        }
        let [first, middle @ .., last] = &keys[..words.len()] else { unreachable!("the length was checked") };
        let [input, output] = [input, output].map(|blocks| blocks.as_chunks::<4>().0.as_chunks::<4>().0);
        for (input, output) in input.iter().zip(output) {
            let mut rows = [*first; 4];
            for (row, blocks) in rows.iter_mut().zip(input) {
                *row = _mm512_xor_si512(*row, source(load_row(blocks)));
            }
            for &key in middle {
                for row in &mut rows {
                    *row = if ENCRYPTS { _mm512_aesenc_epi128(*row, key) } else { _mm512_aesdec_epi128(*row, key) };
                }
            }
            for ((row, from), to) in rows.into_iter().zip(input).zip(output) {
                let result =
                    if ENCRYPTS { _mm512_aesenclast_epi128(row, *last) } else { _mm512_aesdeclast_epi128(row, *last) };
                store_row(to, change(load_row(from), result));
            }
        }
        16 * input.len()
    }
}

impl Keys<'_, true> {
    /// Counter mode for whole rounds. The low half of the counter must not overflow.
    #[target_feature(enable = "avx512f,avx512bw,vaes")]
    fn count_in_rows(&self, input: &[Block], output: &[Block], counter: u128) -> usize {
        let mut counters =
            _mm512_add_epi64(_mm512_broadcast_i32x4(vector(counter)), _mm512_setr_epi64(0, 0, 1, 0, 2, 0, 3, 0));
        let next = |_| {
            let following = _mm512_add_epi64(counters, _mm512_broadcast_i32x4(vector(4)));
            _mm512_shuffle_epi8(std::mem::replace(&mut counters, following), _mm512_broadcast_i32x4(vector(REVERSE)))
        };
        self.apply_to_rows(input, output, next, |text, key| _mm512_xor_si512(text, key))
    }
}

/// The input and the output, unless one is out of bounds or the output would overwrite input that is yet to be read.
fn ranges<'a>(from: (&'a Array<i8>, i32), to: (&'a Array<i8>, i32), length: i32) -> Option<[&'a [Cell<u8>]; 2]> {
    let ranges = [from.0.bytes().get(range(from.1, length))?, to.0.bytes().get(range(to.1, length))?];
    (!from.0.is(to.0) || to.1 <= from.1 || to.1 - from.1 >= length).then_some(ranges)
}

#[target_feature(enable = "aes,sse4.1")]
pub unsafe extern "C" fn block<const ENCRYPTS: bool>(
    cipher: Instance,
    from: Array<i8>,
    start: i32,
    to: Array<i8>,
    at: i32,
) -> i32 {
    or_decline(|| {
        let [input, output] =
            [(&from, start), (&to, at)].map(|(array, at)| array.bytes().get(at as usize..)?.first_chunk());
        store(output?, Keys::<ENCRYPTS>::of(cipher)?.apply([load(input?)])[0]);
        Some(0)
    })
}

#[target_feature(enable = "aes,sse4.1")]
pub unsafe extern "C" fn separately<const ENCRYPTS: bool>(
    mode: Instance,
    from: Array<i8>,
    start: i32,
    length: i32,
    to: Array<i8>,
    at: i32,
) -> i32 {
    or_decline(|| {
        let keys = Keys::<ENCRYPTS>::of(mode.object(&mode::CIPHER)?)?;
        let [input, output] = ranges((&from, start), (&to, at), length)?.map(|bytes| bytes.as_chunks::<BLOCK>().0);
        let done = if input.len() >= FEWEST_FOR_ROWS && has_rows() {
            // SAFETY: the CPU has the instructions.
            unsafe { keys.apply_to_rows(input, output, |row| row, |_, result| result) }
        } else {
            0
        };
        let [input, output] = [input, output].map(|blocks| blocks[done..].as_chunks::<LANES>());
        for (input, output) in input.0.iter().zip(output.0) {
            output.iter().zip(keys.apply(input.each_ref().map(load))).for_each(|(block, done)| store(block, done));
        }
        input.1.iter().zip(output.1).for_each(|(input, output)| store(output, keys.apply([load(input)])[0]));
        Some(length)
    })
}

#[target_feature(enable = "aes,sse4.1")]
pub unsafe extern "C" fn chain<const ENCRYPTS: bool>(
    mode: Instance,
    from: Array<i8>,
    start: i32,
    length: i32,
    to: Array<i8>,
    at: i32,
) -> i32 {
    or_decline(|| {
        let (keys, saved) =
            (Keys::<ENCRYPTS>::of(mode.object(&mode::CIPHER)?)?, mode.array::<i8>(&chaining::PREVIOUS)?);
        let [(mut input, []), (mut output, [])] = ranges((&from, start), (&to, at), length)?.map(<[_]>::as_chunks)
        else {
            return None;
        };
        let saved = saved.bytes().first_chunk()?;
        let mut previous = load(saved);
        while let (false, Some((row, rest))) = (ENCRYPTS, input.split_first_chunk::<LANES>()) {
            let row = row.each_ref().map(load);
            for ((block, plain), secret) in output.iter().zip(keys.apply(row)).zip(row) {
                store(block, _mm_xor_si128(plain, std::mem::replace(&mut previous, secret)));
            }
            (input, output) = (rest, &output[LANES..]);
        }
        for (input, output) in input.iter().map(load).zip(output) {
            if ENCRYPTS {
                [previous] = keys.apply([_mm_xor_si128(input, previous)]);
                store(output, previous);
            } else {
                store(output, _mm_xor_si128(keys.apply([input])[0], std::mem::replace(&mut previous, input)));
            }
        }
        store(saved, previous);
        Some(length)
    })
}

#[target_feature(enable = "aes,sse4.1")]
pub unsafe extern "C" fn count(
    mode: Instance,
    from: Array<i8>,
    start: i32,
    length: i32,
    to: Array<i8>,
    at: i32,
) -> i32 {
    or_decline(|| {
        let keys = Keys::<true>::of(mode.object(&mode::CIPHER)?)?;
        let (saved, stream) = (mode.array::<i8>(&counting::COUNTER)?, mode.array::<i8>(&counting::STREAM)?);
        let (saved, stream): (&Block, &Block) = (saved.bytes().first_chunk()?, stream.bytes().first_chunk()?);
        let [mut input, mut output] = ranges((&from, start), (&to, at), length)?;
        let (mut counter, mut used) =
            (bits(load(saved)).swap_bytes(), usize::try_from(mode.int(&counting::USED)).ok()?);
        if used >= BLOCK
            && input.len() >= FEWEST_FOR_ROWS * BLOCK
            && has_rows()
            && (counter as u64).checked_add(input.len() as u64).is_some()
        {
            // SAFETY: the CPU has the instructions.
            let done = unsafe { keys.count_in_rows(input.as_chunks().0, output.as_chunks().0, counter) };
            (input, output, counter) = (&input[done * BLOCK..], &output[done * BLOCK..], counter + done as u128);
        }
        let mut next = || {
            counter = counter.wrapping_add(1);
            vector(counter.wrapping_sub(1).swap_bytes())
        };
        while !input.is_empty() {
            let done = if used < BLOCK {
                let bytes = output.iter().zip(input).zip(&stream[used..]);
                let done = bytes.map(|((output, input), key)| output.set(input.get() ^ key.get())).count();
                used += done;
                done
            } else if let Some(row) = input.as_chunks().0.first_chunk::<LANES>() {
                let mut counters = [vector(0); LANES];
                for counter in &mut counters {
                    *counter = next();
                }
                for ((output, input), key) in output.as_chunks().0.iter().zip(row).zip(keys.apply(counters)) {
                    store(output, _mm_xor_si128(load(input), key));
                }
                LANES * BLOCK
            } else if let (Some(input), Some(output)) = (input.first_chunk(), output.first_chunk()) {
                store(output, _mm_xor_si128(load(input), keys.apply([next()])[0]));
                BLOCK
            } else {
                store(stream, keys.apply([next()])[0]);
                used = 0;
                0
            };
            (input, output) = (&input[done..], &output[done..]);
        }
        store(saved, vector(counter.swap_bytes()));
        mode.set_int(&counting::USED, used as i32);
        Some(length)
    })
}
