//! The sizes that options give, and HotSpot's ergonomics for those that they leave open.

use heap::HeapConfig;
use runtime::threads::DEFAULT_STACK_SIZE;

/// HotSpot's initial `MaxHeapSize`, about 125 MiB. A machine that cannot spare this much is small.
const MODEST_HEAP: usize = 130_862_280;
/// The least that a percentage of the memory gives, so that the class library can start.
const TINY_HEAP: usize = 4 << 20;
/// `MaxNewSize` fixes the young generation's size here, where on HotSpot it is only a limit. This caps that size, so
/// that a generous limit does not inflate the young generation.
const GENEROUS_YOUNG: usize = 256 << 20;
const DEFAULT_CLASS_SPACE: usize = 1 << 30;
/// HotSpot's class space holds only the classes proper, which are about an eighth of their metadata.
const METADATA_PER_CLASS_BYTE: usize = 8;

/// A size that no option has set is zero, and such a limit is `usize::MAX`.
pub struct Sizes {
    pub memory: usize,
    pub max_heap: usize,
    pub max_percentage: f64,
    pub small_machine_percentage: f64,
    pub share_limit: usize,
    pub initial_heap: usize,
    pub min_heap: usize,
    pub initial_percentage: f64,
    pub young: usize,
    pub max_young: usize,
    pub stack_kibibytes: usize,
    pub max_direct: usize,
    pub max_metadata: usize,
    pub class_space: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            memory: 0,
            max_heap: 0,
            max_percentage: 25.0,
            small_machine_percentage: 50.0,
            share_limit: 0,
            initial_heap: 0,
            min_heap: 0,
            initial_percentage: 0.0,
            young: 0,
            max_young: usize::MAX,
            stack_kibibytes: DEFAULT_STACK_SIZE >> 10,
            max_direct: 0,
            max_metadata: usize::MAX,
            class_space: DEFAULT_CLASS_SPACE,
        }
    }
}

fn nonzero(size: usize) -> Option<usize> {
    Some(size).filter(|&size| size > 0)
}

impl Sizes {
    /// Fills in the sizes of `heap` for a machine with so much memory.
    pub fn size_heap(&self, heap: &mut HeapConfig, memory: usize, is_share_given: bool) -> Result<(), &'static str> {
        let share = |percentage: f64| (memory as f64 * percentage / 100.0) as usize;
        let by_share = match share(self.small_machine_percentage) {
            small @ ..MODEST_HEAP => small,
            _ if is_share_given => share(self.max_percentage),
            _ => share(self.max_percentage).max(MODEST_HEAP),
        };
        let by_share = by_share.min(nonzero(self.share_limit).unwrap_or(usize::MAX)).max(TINY_HEAP);
        let default = || HeapConfig::cap_to_address_space(by_share).max(self.initial_heap).max(self.min_heap);
        heap.max_bytes = nonzero(self.max_heap).unwrap_or_else(default);
        if self.initial_heap > heap.max_bytes {
            return Err("Initial heap size set to a larger value than the maximum heap size");
        }
        if self.min_heap > heap.max_bytes {
            return Err("Incompatible minimum and maximum heap sizes specified");
        }
        let initial = nonzero(self.initial_heap).unwrap_or(share(self.initial_percentage).min(heap.max_bytes));
        heap.initial_bytes = initial.max(self.min_heap);
        let max_young = nonzero(self.max_young).filter(|&limit| limit != usize::MAX);
        heap.young_bytes = max_young.map(|limit| limit.min(self.young.max(GENEROUS_YOUNG)));
        Ok(())
    }

    pub fn stack(&self) -> usize {
        nonzero(self.stack_kibibytes << 10).unwrap_or(DEFAULT_STACK_SIZE)
    }

    pub fn metadata_limit(&self) -> Option<usize> {
        let by_classes = (self.class_space < DEFAULT_CLASS_SPACE).then(|| self.class_space * METADATA_PER_CLASS_BYTE);
        by_classes.into_iter().chain((self.max_metadata != usize::MAX).then_some(self.max_metadata)).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest, the initial and the young size. All are in MiB.
    fn heap(sizes: Sizes, memory: usize) -> (usize, usize, Option<usize>) {
        let mut heap = HeapConfig::new(0);
        sizes.size_heap(&mut heap, memory << 20, false).unwrap();
        (heap.max_bytes >> 20, heap.initial_bytes >> 20, heap.young_bytes.map(|bytes| bytes >> 20))
    }

    #[test]
    fn a_small_machine_gives_the_heap_a_larger_share() {
        assert_eq!([100, 200, 400, 1000].map(|memory| heap(Sizes::default(), memory).0), [50, 100, 124, 250]);
    }

    #[test]
    fn limits_bound_the_sizes() {
        let default = Sizes::default;
        assert_eq!(heap(Sizes { min_heap: 300 << 20, ..default() }, 1000), (300, 300, None));
        assert_eq!(heap(Sizes { share_limit: 64 << 20, max_young: 8 << 20, ..default() }, 1000), (64, 0, Some(8)));
        assert_eq!(heap(Sizes { max_young: 1 << 30, ..default() }, 8000).2, Some(256));
        assert_eq!(heap(Sizes { young: 1 << 30, max_young: 1 << 30, ..default() }, 8000).2, Some(1024));
        assert_eq!(default().metadata_limit(), None);
        assert_eq!(Sizes { class_space: 8, max_metadata: 100, ..default() }.metadata_limit(), Some(64));
        assert_eq!(Sizes { class_space: 80, max_metadata: 100, ..default() }.metadata_limit(), Some(100));
    }
}
