//! The inner multiplications of `BigInteger`, on 64-bit limbs.
//!
//! The library's magnitudes are `int`s with the most significant first. Limbs here have the least significant first.

use smallvec::{SmallVec, smallvec};

use super::array::Array;
use super::shared;

type Limbs = SmallVec<[u64; 80]>;

fn limbs(magnitude: &Array<i32>, length: i32) -> Limbs {
    let (odd, pairs) = magnitude.elements()[..length as usize].as_rchunks::<2>();
    let mut limbs: Limbs = smallvec![odd.first().map_or(0, |top| u64::from(top.get() as u32)); odd.len() + pairs.len()];
    for (limb, [high, low]) in limbs.iter_mut().zip(pairs.iter().rev()) {
        *limb = u64::from(high.get() as u32) << 32 | u64::from(low.get() as u32);
    }
    limbs
}

fn store<'call>(limbs: &[u64], magnitude: Array<'call, i32>, length: i32) -> Array<'call, i32> {
    let (odd, pairs) = magnitude.elements()[..length as usize].as_rchunks::<2>();
    odd.iter().for_each(|top| top.set(limbs[pairs.len()] as i32));
    pairs.iter().rev().zip(limbs).for_each(|(pair, &limb)| shared::store(pair, [(limb >> 32) as i32, limb as i32]));
    magnitude
}

/// The accumulator of product scanning (Comba's method), which sums one column at a time and so stays in registers.
#[derive(Clone, Copy, Default)]
struct Column([u64; 3]);

impl Column {
    #[inline(always)]
    fn add(&mut self, amount: u128) {
        self.add_column(Column([amount as u64, (amount >> 64) as u64, 0]));
    }

    #[inline(always)]
    fn add_column(&mut self, other: Column) {
        let (low, carries) = self.0[0].overflowing_add(other.0[0]);
        let (middle, carries) = self.0[1].carrying_add(other.0[1], carries);
        self.0 = [low, middle, self.0[2].carrying_add(other.0[2], carries).0];
    }

    /// Multiplies the first of `ascending` with the last of `descending`, and so on until either ends.
    #[inline(always)]
    fn add_products(&mut self, ascending: &[u64], descending: &[u64]) {
        ascending.iter().zip(descending.iter().rev()).for_each(|(&a, &b)| self.add(u128::from(a) * u128::from(b)));
    }

    /// Gives the lowest limb, and leaves what is carried into the next column.
    #[inline(always)]
    fn shift(&mut self) -> u64 {
        let [limb, middle, high] = self.0;
        self.0 = [middle, high, 0];
        limb
    }
}

fn product(left: &[u64], right: &[u64]) -> Limbs {
    let (mut product, mut column): (Limbs, _) = (smallvec![0; left.len() + right.len()], Column::default());
    for (index, limb) in product.iter_mut().enumerate() {
        let used = right.len().min(index + 1);
        column.add_products(&left[index + 1 - used..], &right[..used]);
        *limb = column.shift();
    }
    product
}

/// Computes each product of two different limbs only once.
fn square_of(limbs: &[u64]) -> Limbs {
    let (mut square, mut column): (Limbs, _) = (smallvec![0; 2 * limbs.len()], Column::default());
    for (index, limb) in square.iter_mut().enumerate() {
        let (used, mut half) = (limbs.len().min(index + 1), Column::default());
        half.add_products(&limbs[index + 1 - used..index.div_ceil(2)], &limbs[..used]);
        column.add_column(half);
        column.add_column(half);
        if index % 2 == 0 {
            column.add(u128::from(limbs[index / 2]).pow(2));
        }
        *limb = column.shift();
    }
    square
}

/// Montgomery reduction: `value / 2^(64 n)` modulo a modulus of `n` limbs.
/// `inverse` times the modulus is -1 modulo `2^64`.
fn reduce<'a>(value: &'a mut [u64], modulus: &[u64], inverse: u64) -> &'a [u64] {
    // The lower half becomes the multiple of the modulus that clears it.
    let ((factors, result), mut column) = (value.split_at_mut(modulus.len()), Column::default());
    for index in 0..modulus.len() {
        column.add(factors[index].into());
        column.add_products(&factors[..index], &modulus[..=index]);
        factors[index] = column.0[0].wrapping_mul(inverse);
        column.add_products(&factors[index..], &modulus[..1]);
        column.shift();
    }
    for (index, limb) in result.iter_mut().enumerate() {
        column.add((*limb).into());
        column.add_products(&factors[index + 1..], modulus);
        *limb = column.shift();
    }
    let mut overflow = u128::from(column.0[0]);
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

pub extern "C" fn multiply<'call>(
    x: Array<i32>,
    x_length: i32,
    y: Array<i32>,
    y_length: i32,
    z: Array<'call, i32>,
) -> Array<'call, i32> {
    store(&product(&limbs(&x, x_length), &limbs(&y, y_length)), z, x_length + y_length)
}

pub extern "C" fn square<'call>(x: Array<i32>, length: i32, z: Array<'call, i32>, z_length: i32) -> Array<'call, i32> {
    store(&square_of(&limbs(&x, length)), z, z_length)
}

pub extern "C" fn montgomery_multiply<'call>(
    a: Array<i32>,
    b: Array<i32>,
    modulus: Array<i32>,
    length: i32,
    inverse: u64,
    result: Array<'call, i32>,
) -> Array<'call, i32> {
    let mut product = product(&limbs(&a, length), &limbs(&b, length));
    store(reduce(&mut product, &limbs(&modulus, length), inverse), result, length)
}

pub extern "C" fn montgomery_square<'call>(
    a: Array<i32>,
    modulus: Array<i32>,
    length: i32,
    inverse: u64,
    result: Array<'call, i32>,
) -> Array<'call, i32> {
    store(reduce(&mut square_of(&limbs(&a, length)), &limbs(&modulus, length), inverse), result, length)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One row after another, as on paper.
    fn schoolbook(left: &[u64], right: &[u64]) -> Vec<u64> {
        let mut sum = vec![0; left.len() + right.len()];
        for (row, &factor) in left.iter().enumerate() {
            sum[row + right.len()] = sum[row..].iter_mut().zip(right).fold(0, |carry, (sum, &limb)| {
                let wide = u128::from(limb) * u128::from(factor) + u128::from(*sum) + u128::from(carry);
                *sum = wide as u64;
                (wide >> 64) as u64
            });
        }
        sum
    }

    fn samples() -> impl Iterator<Item = Vec<u64>> {
        let mixed = |length: u64| (1..=length).map(|n| (n * length).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1).collect();
        (1..8).flat_map(move |length| [vec![u64::MAX; length as usize], mixed(length)])
    }

    #[test]
    fn products_by_column_are_those_by_row() {
        for left in samples() {
            assert_eq!(square_of(&left)[..], schoolbook(&left, &left));
            samples().for_each(|right| assert_eq!(product(&left, &right)[..], schoolbook(&left, &right)));
        }
    }

    #[test]
    fn reduction_drops_multiples_of_the_modulus() {
        for modulus in samples() {
            let inverse = (0..6).fold(1_u64, |x, _| x.wrapping_mul(2_u64.wrapping_sub(modulus[0].wrapping_mul(x))));
            let mut value = schoolbook(&modulus, &modulus);
            value[modulus.len()] = value[modulus.len()].checked_add(1).expect("no sample carries here");
            let result = reduce(&mut value, &modulus, inverse.wrapping_neg());
            assert!(result[0] == 1 && result[1..].iter().all(|&limb| limb == 0));
        }
    }
}
