//! The short ranges of the library's quicksort, sorted without branches that depend on the data.
//!
//! The library has moved NaNs out of a floating-point range, and made its zeros positive.

use mutator::Primitive;
use smallvec::SmallVec;

use super::Signature;
use super::array::{Array, or_decline};

/// Bounds the time to safepoint. The stub declines a longer range, which the library then partitions.
const MAX_LENGTH: i32 = 4096;

/// The stubs for the quicksort's recursion, which do not take its first argument: the task that sorts in parallel.
pub fn of_range(package: &str, (class, name, descriptor): Signature) -> Option<*const ()> {
    macro_rules! unless_long {
        ($sort:ident, $element:ty) => {{
            extern "C" fn unless_long(array: Array<$element>, _depth: i32, low: i32, high: i32) -> i32 {
                or_decline(|| (0..=MAX_LENGTH).contains(&(high - low)).then(|| $sort(array, low, high)).map(|()| 0))
            }
            unless_long as _
        }};
    }
    let parameters = descriptor.strip_prefix("(Ljava/util/DualPivotQuicksort$Sorter;");
    Some(match parameters.filter(|_| (package, class, name) == ("java/util/", "DualPivotQuicksort", "sort"))? {
        "[IIII)V" => unless_long!(ints, i32),
        "[JIII)V" => unless_long!(longs, i64),
        "[FIII)V" => unless_long!(floats, f32),
        "[DIII)V" => unless_long!(doubles, f64),
        _ => return None,
    })
}

/// Sorts a copy, which no racing thread can change midway. `key` maps elements to integers of the same order and back.
#[inline]
fn sort<T: Primitive>(array: Array<T>, low: i32, high: i32, key: (impl Fn(T) -> i64, impl Fn(i64) -> T)) {
    let elements = &array.elements()[low as usize..high as usize];
    let mut keys: SmallVec<[i64; 128]> = SmallVec::from_elem(0, elements.len());
    keys.iter_mut().zip(elements).for_each(|(slot, element)| *slot = key.0(element.get()));
    keys.sort_unstable();
    elements.iter().zip(&keys).for_each(|(element, &sorted)| element.set(key.1(sorted)));
}

/// Maps the bits of a `double` to an integer that sorts in the same order. It is its own inverse.
fn reorder(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

pub extern "C" fn ints(array: Array<i32>, low: i32, high: i32) {
    sort(array, low, high, (i64::from, |key| key as i32));
}

pub extern "C" fn longs(array: Array<i64>, low: i32, high: i32) {
    sort(array, low, high, (|element| element, |key| key));
}

pub extern "C" fn floats(array: Array<f32>, low: i32, high: i32) {
    let key = |element| reorder(f64::from(element).to_bits() as i64);
    sort(array, low, high, (key, |key| f64::from_bits(reorder(key) as u64) as f32));
}

pub extern "C" fn doubles(array: Array<f64>, low: i32, high: i32) {
    let key = |element: f64| reorder(element.to_bits() as i64);
    sort(array, low, high, (key, |key| f64::from_bits(reorder(key) as u64)));
}
