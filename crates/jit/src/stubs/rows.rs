//! Multiplying, squaring and reducing numbers of 64-bit limbs, the least significant first.
//!
//! This is operand scanning in strips. A *row* multiplies a strip of `K` limbs of one number by one limb of the other,
//! into a window of `K` limbs that stays in registers. So a sum is read and written once for each strip.

use smallvec::SmallVec;

pub type Limbs = SmallVec<[u64; 128]>;

/// The operands of these methods are padded to whole strips, unless it says otherwise.
pub trait Rows<const K: usize>: Copy {
    /// Adds `strip * factor + limb` to the window, and shifts the lowest limb out of it. That never overflows.
    fn row(self, window: &mut [u64; K], strip: &[u64; K], factor: u64, limb: u64) -> u64;

    fn width(self) -> usize {
        K
    }

    /// Adds `strip * factors + window` to as many limbs of `sum` as there are factors, and returns the limbs beyond.
    #[inline(always)]
    fn sweep(self, mut window: [u64; K], strip: &[u64; K], factors: &[u64], sum: &mut [u64]) -> [u64; K] {
        sum.iter_mut().zip(factors).for_each(|(limb, &factor)| *limb = self.row(&mut window, strip, factor, *limb));
        window
    }

    /// `right` has any length, and `product` is empty.
    fn multiply(self, left: &[u64], right: &[u64], product: &mut Limbs) {
        product.resize(left.len() + right.len(), 0);
        for (index, strip) in left.as_chunks().0.iter().enumerate() {
            let (sum, beyond) = product[index * K..].split_at_mut(right.len());
            beyond[..K].copy_from_slice(&self.sweep([0; K], strip, right, sum));
        }
    }

    /// Computes each product of two different strips only once. `square` is empty.
    fn square(self, limbs: &[u64], square: &mut Limbs) {
        square.resize(2 * limbs.len(), 0);
        let strips = limbs.as_chunks::<K>().0;
        for (index, strip) in strips.iter().enumerate() {
            let higher = &limbs[(index + 1) * K..];
            let (sum, beyond) = square[(2 * index + 1) * K..].split_at_mut(higher.len());
            beyond[..K].copy_from_slice(&self.sweep([0; K], strip, higher, sum));
        }
        square.iter_mut().fold(0, |below, limb| std::mem::replace(limb, *limb << 1 | below) >> 63);
        let mut carried = [0; K];
        for (strip, [low, high]) in strips.iter().zip(square.as_chunks_mut::<K>().0.as_chunks_mut().0) {
            let window = self.sweep(carried, strip, strip, low);
            carried[0] = add(high, &window, false).into();
        }
    }

    /// Montgomery reduction: leaves `value / 2^(64 length)` modulo the modulus in the upper half of `value`, which is
    /// twice as long as the modulus. `length` leaves out the padding. `inverse` times the modulus is -1 modulo `2^64`.
    fn reduce(self, value: &mut [u64], modulus: &[u64], length: usize, inverse: u64) {
        // Whole strips divide by more than is wanted, which this makes up for.
        value.rotate_right(modulus.len() - length);
        let (lowest, higher) = modulus.split_first_chunk::<K>().expect("a modulus has a strip");
        let mut carries = false;
        for start in (0..modulus.len()).step_by(K) {
            let (low, rest) = value[start..].split_first_chunk_mut::<K>().expect("the value is longer");
            let mut window = *low;
            for factor in low.iter_mut() {
                *factor = window[0].wrapping_mul(inverse);
                self.row(&mut window, lowest, *factor, 0);
            }
            let (sum, beyond) = rest.split_at_mut(higher.len());
            carries = add(beyond, &self.sweep(window, low, higher, sum), carries);
        }
        let result = &mut value[modulus.len()..];
        while carries || result.iter().rev().ge(modulus.iter().rev()) {
            carries &= !result.iter_mut().zip(modulus).fold(false, |mut borrows, (limb, &subtrahend)| {
                (*limb, borrows) = limb.borrowing_sub(subtrahend, borrows);
                borrows
            });
        }
    }
}

/// Adds to the first limbs of `sum`, with a carry in and out.
#[inline(always)]
fn add<const K: usize>(sum: &mut [u64], addend: &[u64; K], mut carries: bool) -> bool {
    for (limb, &addend) in sum[..K].iter_mut().zip(addend) {
        (*limb, carries) = limb.carrying_add(addend, carries);
    }
    carries
}

/// Rows for any CPU.
#[derive(Clone, Copy)]
pub struct Portable<const K: usize>;

impl<const K: usize> Rows<K> for Portable<K> {
    #[inline(always)]
    fn row(self, window: &mut [u64; K], strip: &[u64; K], factor: u64, limb: u64) -> u64 {
        let (lowest, mut carry) = factor.carrying_mul_add(strip[0], limb, window[0]);
        for index in 1..K {
            (window[index - 1], carry) = factor.carrying_mul_add(strip[index], carry, window[index]);
        }
        window[K - 1] = carry;
        lowest
    }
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

    /// Odd numbers, each with its length before padding.
    fn samples(unit: usize) -> impl Iterator<Item = (Vec<u64>, usize)> {
        let mixed = |length: u64| (1..=length).map(|n| (n * length).wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1).collect();
        (1..26).flat_map(move |length| [vec![u64::MAX; length as usize], mixed(length)]).map(move |mut limbs| {
            let length = limbs.len();
            limbs.resize(length.next_multiple_of(unit), 0);
            (limbs, length)
        })
    }

    fn check<const K: usize>(rows: impl Rows<K>) {
        let made = |make: &dyn Fn(&mut Limbs)| {
            let mut result = Limbs::new();
            make(&mut result);
            result.to_vec()
        };
        for (left, length) in samples(K) {
            assert_eq!(made(&|square| rows.square(&left, square)), schoolbook(&left, &left));
            for (right, _) in samples(1) {
                assert_eq!(made(&|product| rows.multiply(&left, &right, product)), schoolbook(&left, &right));
            }

            // The modulus squared, plus one times the radix.
            let inverse = (0..6).fold(1_u64, |x, _| x.wrapping_mul(2_u64.wrapping_sub(left[0].wrapping_mul(x))));
            let mut value = schoolbook(&left, &left);
            value[length] = value[length].checked_add(1).expect("no sample carries here");
            rows.reduce(&mut value, &left, length, inverse.wrapping_neg());
            assert!(value[left.len()] == 1 && value[left.len() + 1..].iter().all(|&limb| limb == 0));
        }
    }

    #[test]
    fn strips_agree_with_single_rows_and_reduction_drops_multiples_of_the_modulus() {
        check(Portable::<2>);
        check(Portable::<8>);
        super::super::cpu::wide_rows().into_iter().for_each(check);
    }
}
