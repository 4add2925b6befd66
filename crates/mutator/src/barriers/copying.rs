//! Copying memory that other threads may be reading or writing, without tearing an element.

use os::cpu::{WideVector, with_wide_vectors};

/// Copies `count` elements of `size` bytes between ranges that may overlap. No thread sees an element half written,
/// which `memmove` does not promise.
///
/// # Safety
/// Both ranges are valid, and aligned to `size`.
pub unsafe fn copy_elements(source: *mut u8, target: *mut u8, count: usize, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { if size == 1 { source.copy_to(target, count) } else { copy_whole_elements(source, target, count * size) } }
}

/// As [`copy_elements`], for elements of any size above one byte. Each access is as wide as the remaining bytes allow,
/// and lies a multiple of its own width from one end of the range, so it covers whole elements.
///
/// # Safety
/// Both ranges are valid, and are of whole elements.
pub unsafe fn copy_whole_elements(source: *mut u8, target: *mut u8, bytes: usize) {
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Unaligned<T>(T);

    let is_forward = target.addr().wrapping_sub(source.addr()) >= bytes;
    let mut left = bytes;
    macro_rules! copy_by {
        ($unit:ty, $count:literal) => {
            while left >= $count * size_of::<$unit>() {
                let start = if is_forward { bytes - left } else { left - $count * size_of::<$unit>() };
                // SAFETY: the caller's promise. Volatile accesses are neither split nor turned into a `memmove`.
                unsafe {
                    let [from, to] = [source, target].map(|range| range.add(start).cast::<Unaligned<$unit>>());
                    let units: [_; $count] = std::array::from_fn(|index| from.add(index).read_volatile());
                    units.into_iter().enumerate().for_each(|(index, unit)| to.add(index).write_volatile(unit));
                }
                left -= $count * size_of::<$unit>();
            }
        };
    }
    if bytes >= 4 * size_of::<WideVector>() {
 with_wide_vectors(#[inline(always)] || {
   copy_by!(WideVector, 4);
   copy_by!(WideVector, 1);
 });
}
copy_by!(u64, 4);
    copy_by!(u64, 1);
    copy_by!(u32, 1);
    copy_by!(u16, 1);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_elements_are_copied_in_both_directions() {
        for (from, to, count) in (0..6).flat_map(|from| (0..6).flat_map(move |to| (0..40).map(move |n| (from, to, n))))
        {
            let mut actual: Vec<u16> = (0..48).collect();
            let mut expected = actual.clone();
            expected.copy_within(from..from + count, to);
            let start = actual.as_mut_ptr();
            // SAFETY: both ranges are inside the vector.
            unsafe { copy_elements(start.add(from).cast(), start.add(to).cast(), count, size_of::<u16>()) };
            assert_eq!(actual, expected);
        }
    }
}
