//! The inner multiplications of `BigInteger`, on 64-bit limbs.
//!
//! The library's magnitudes are `int`s with the most significant first. Limbs here have the least significant first.

use smallvec::smallvec;

use super::array::Array;
use super::rows::{Limbs, Portable, Rows};
use super::{cpu, shared};

/// Below this many limbs, padding to a wide strip would cost more than that saves.
const FEW_LIMBS: usize = 6;

/// Evaluates an expression with the rows that suit an operand of this many `int`s.
macro_rules! with_rows {
    ($length:expr, |$rows:ident| $work:expr) => {
        if $length < 2 * FEW_LIMBS as i32 {
            let $rows = Portable::<2>;
            $work
        } else if let Some($rows) = cpu::wide_rows() {
            $work
        } else {
            let $rows = Portable::<8>;
            $work
        }
    };
}

/// Padded with zeros to a multiple of `unit`.
fn limbs(magnitude: &Array<i32>, length: i32, unit: usize) -> Limbs {
    let (odd, pairs) = magnitude.elements()[..length as usize].as_rchunks::<2>();
    let mut limbs: Limbs = smallvec![0; (odd.len() + pairs.len()).next_multiple_of(unit)];
    for (limb, [high, low]) in limbs.iter_mut().zip(pairs.iter().rev()) {
        *limb = u64::from(high.get() as u32) << 32 | u64::from(low.get() as u32);
    }
    odd.iter().for_each(|top| limbs[pairs.len()] = u64::from(top.get() as u32));
    limbs
}

fn store<'call>(limbs: &[u64], magnitude: Array<'call, i32>, length: i32) -> Array<'call, i32> {
    let (odd, pairs) = magnitude.elements()[..length as usize].as_rchunks::<2>();
    odd.iter().for_each(|top| top.set(limbs[pairs.len()] as i32));
    pairs.iter().rev().zip(limbs).for_each(|(pair, &limb)| shared::store(pair, [(limb >> 32) as i32, limb as i32]));
    magnitude
}

pub extern "C" fn multiply<'call>(
    x: Array<i32>,
    x_length: i32,
    y: Array<i32>,
    y_length: i32,
    z: Array<'call, i32>,
) -> Array<'call, i32> {
    let ((long, most), (short, least)) =
        if x_length >= y_length { ((x, x_length), (y, y_length)) } else { ((y, y_length), (x, x_length)) };
    let (short, mut product) = (limbs(&short, least, 1), Limbs::new());
    with_rows!(most, |rows| rows.multiply(&limbs(&long, most, rows.width()), &short, &mut product));
    store(&product, z, x_length + y_length)
}

pub extern "C" fn square<'call>(x: Array<i32>, length: i32, z: Array<'call, i32>, z_length: i32) -> Array<'call, i32> {
    let mut square = Limbs::new();
    with_rows!(length, |rows| rows.square(&limbs(&x, length, rows.width()), &mut square));
    store(&square, z, z_length)
}

pub extern "C" fn montgomery_multiply<'call>(
    a: Array<i32>,
    b: Array<i32>,
    modulus: Array<i32>,
    length: i32,
    inverse: u64,
    result: Array<'call, i32>,
) -> Array<'call, i32> {
    let mut value = Limbs::new();
    with_rows!(length, |rows| {
        rows.multiply(&limbs(&a, length, rows.width()), &limbs(&b, length, rows.width()), &mut value);
        rows.reduce(&mut value, &limbs(&modulus, length, rows.width()), length as usize / 2, inverse);
    });
    store(&value[value.len() / 2..], result, length)
}

pub extern "C" fn montgomery_square<'call>(
    a: Array<i32>,
    modulus: Array<i32>,
    length: i32,
    inverse: u64,
    result: Array<'call, i32>,
) -> Array<'call, i32> {
    let mut value = Limbs::new();
    with_rows!(length, |rows| {
        rows.square(&limbs(&a, length, rows.width()), &mut value);
        rows.reduce(&mut value, &limbs(&modulus, length, rows.width()), length as usize / 2, inverse);
    });
    store(&value[value.len() / 2..], result, length)
}
