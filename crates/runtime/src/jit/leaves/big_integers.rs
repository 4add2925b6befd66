//! The inner multiplications of `BigInteger`, on 64-bit limbs.
//!
//! The library's magnitudes are `int`s with the most significant first. Limbs here have the least significant first.

use smallvec::{SmallVec, smallvec};

use super::array::Array;

type Limbs = SmallVec<[u64; 80]>;

fn limbs(magnitude: &Array<i32>, length: i32) -> Limbs {
    let join = |pair: &[i32]| pair.iter().fold(0, |high: u64, &low| high << 32 | u64::from(low as u32));
    magnitude.elements()[..length as usize].rchunks(2).map(join).collect()
}

fn store(limbs: &[u64], mut magnitude: Array<i32>, length: i32) -> Array<i32> {
    for (index, word) in magnitude.elements_mut()[..length as usize].iter_mut().rev().enumerate() {
        *word = (limbs[index / 2] >> (index % 2 * 32)) as i32;
    }
    magnitude
}

/// Adds `factor` times `limbs` to the start of `sum`, and gives what is carried out of that.
#[inline]
fn add_multiple(sum: &mut [u64], limbs: &[u64], factor: u64) -> u64 {
    sum.iter_mut().zip(limbs).fold(0, |carry, (sum, &limb)| {
        let wide = u128::from(limb) * u128::from(factor) + u128::from(*sum) + u128::from(carry);
        *sum = wide as u64;
        (wide >> 64) as u64
    })
}

fn product(left: &[u64], right: &[u64]) -> Limbs {
    let mut product: Limbs = smallvec![0; left.len() + right.len()];
    for (index, &factor) in left.iter().enumerate() {
        product[index + right.len()] = add_multiple(&mut product[index..], right, factor);
    }
    product
}

/// `value / 2^(64 n)` modulo a modulus of `n` limbs. `inverse` times the modulus is -1 modulo `2^64`.
fn reduce<'a>(value: &'a mut [u64], modulus: &[u64], inverse: u64) -> &'a [u64] {
    let mut overflow = 0;
    for index in 0..modulus.len() {
        let factor = value[index].wrapping_mul(inverse);
        let carry = add_multiple(&mut value[index..], modulus, factor);
        let wide = u128::from(value[index + modulus.len()]) + u128::from(carry) + overflow;
        (value[index + modulus.len()], overflow) = (wide as u64, wide >> 64);
    }
    let result = &mut value[modulus.len()..];
    while overflow > 0 || result.iter().rev().ge(modulus.iter().rev()) {
        let borrows = result.iter_mut().zip(modulus).fold(false, |borrows, (limb, &subtrahend)| {
            let wide = i128::from(*limb) - i128::from(subtrahend) - i128::from(borrows);
            *limb = wide as u64;
            wide < 0
        });
        overflow -= u128::from(borrows);
    }
    result
}

pub extern "C" fn multiply(x: Array<i32>, x_length: i32, y: Array<i32>, y_length: i32, z: Array<i32>) -> Array<i32> {
    store(&product(&limbs(&x, x_length), &limbs(&y, y_length)), z, x_length + y_length)
}

pub extern "C" fn square(x: Array<i32>, length: i32, z: Array<i32>, z_length: i32) -> Array<i32> {
    let x = limbs(&x, length);
    store(&product(&x, &x), z, z_length)
}

pub extern "C" fn montgomery_multiply(
    a: Array<i32>,
    b: Array<i32>,
    modulus: Array<i32>,
    length: i32,
    inverse: u64,
    result: Array<i32>,
) -> Array<i32> {
    let mut product = product(&limbs(&a, length), &limbs(&b, length));
    store(reduce(&mut product, &limbs(&modulus, length), inverse), result, length)
}

pub extern "C" fn montgomery_square(
    a: Array<i32>,
    modulus: Array<i32>,
    length: i32,
    inverse: u64,
    result: Array<i32>,
) -> Array<i32> {
    let a = limbs(&a, length);
    store(reduce(&mut product(&a, &a), &limbs(&modulus, length), inverse), result, length)
}
