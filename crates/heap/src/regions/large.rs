//! The large-object space. A large object takes whole pages, across the ends of regions, and shares its first and its last
//! region with other large objects. Only a full collection moves one.
//!
//! Pages are found by first fit, from a bitmap for each region. A region is free again once it has no page in use.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Regions;
use crate::RawObject;
use crate::region_size::{LARGEST_SHORT_ARRAY, PAGE_BYTES, REGION_BYTES};
use crate::space::{Kind, Space};

const REGION_PAGES: usize = REGION_BYTES / PAGE_BYTES;
const _: () = assert!(REGION_PAGES == u128::BITS as usize);

/// A large object and its size.
pub type SizedObject = (RawObject, usize);

/// Pages that a thread is zeroing, while collections go on. They hold no object yet, and their first region is pinned.
pub struct Lease {
    pub pages: Range<usize>,
    /// Held while they are zeroed.
    pub is_revoked: Mutex<bool>,
}

#[derive(Default)]
pub struct LargeObjects {
    /// The size of the object at each address.
    sizes: BTreeMap<usize, usize>,
    pub young: Vec<RawObject>,
    pub unfinished: Vec<Arc<Lease>>,
    /// For each power of two of pages, the region in which the last search ended, unless something was freed since.
    search_from: Vec<usize>,
}

/// The addresses of the pages of a large object.
pub fn pages_of(object: RawObject, size: usize) -> Range<usize> {
    object.0..object.0 + size.next_multiple_of(PAGE_BYTES)
}

/// The bits for whole pages of one region.
fn bits_of(pages: &Range<usize>) -> u128 {
    u128::MAX >> (REGION_PAGES - pages.len() / PAGE_BYTES) << (pages.start % REGION_BYTES / PAGE_BYTES)
}

impl LargeObjects {
    pub fn size(&self, object: RawObject) -> usize {
        self.sizes[&object.0]
    }

    pub fn contains(&self, object: RawObject) -> bool {
        self.sizes.contains_key(&object.0)
    }

    /// The lowest first.
    pub fn all(&self) -> impl Iterator<Item = SizedObject> {
        self.sizes.iter().map(|(&address, &size)| (RawObject(address), size))
    }

    /// All pages in use, the lowest first, each run with its object, unless it is unfinished.
    pub fn runs(&self) -> Vec<(Range<usize>, Option<SizedObject>)> {
        let objects = self.all().map(|(object, size)| (pages_of(object, size), Some((object, size))));
        let mut runs: Vec<_> = objects.chain(self.unfinished.iter().map(|lease| (lease.pages.clone(), None))).collect();
        runs.sort_by_key(|(pages, _)| pages.start);
        runs
    }

    /// The objects that overlap a range of addresses, each with its pages in that range.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = (RawObject, Range<usize>)> {
        let objects = self.sizes.range(..range.end).rev().map(|(&address, &size)| (RawObject(address), size));
        objects.map_while(move |(object, size)| {
            let Range { start, end } = pages_of(object, size);
            (end > range.start).then(|| (object, start.max(range.start)..end.min(range.end)))
        })
    }

    pub(super) fn search_again(&mut self) {
        self.search_from.clear();
    }
}

impl Regions {
    /// Where a large object of this size fits.
    pub fn find_large(&mut self, space: &Space, size: usize) -> Option<RawObject> {
        let pages = size.div_ceil(PAGE_BYTES);
        let (class, starts) = (pages.ilog2() as usize, &mut self.large.search_from);
        starts.resize(starts.len().max(class + 1), 0);
        // The last search may have passed a gap that was too small only for its own object.
        let page = [starts[class], 0].into_iter().find_map(|from| self.first_fit(space, from, pages))?;
        self.large.search_from[class] = page / REGION_PAGES;
        Some(RawObject(space.bounds(0).start + page * PAGE_BYTES))
    }

    /// The number of the first of `wanted` free pages in a row, at or above the region `from`.
    fn first_fit(&self, space: &Space, from: usize, wanted: usize) -> Option<usize> {
        let mut start = from * REGION_PAGES;
        for region in from..self.all.len().min(space.reserve_region()) {
            let is_shared = matches!(space.kind(region), Kind::FREE | Kind::LARGE);
            let (base, mut taken) = (region * REGION_PAGES, if is_shared { self.all[region].pages } else { u128::MAX });
            loop {
                let next = taken.trailing_zeros();
                if base + next as usize - start >= wanted {
                    return Some(start);
                } else if taken == 0 {
                    break;
                }
                let end = next + (taken >> next).trailing_ones();
                (start, taken) = (base + end as usize, taken & u128::MAX.unbounded_shl(end));
            }
        }
        (start + wanted <= space.reserve_region() * REGION_PAGES).then_some(start)
    }

    /// Puts free pages to use, for an object that [`Self::add_large`] must add.
    pub fn take_pages(&mut self, space: &Space, object: RawObject, size: usize, is_young: bool) {
        for (region, pages) in space.split(pages_of(object, size)) {
            if space.kind(region) == Kind::FREE {
                self.occupy(space, region, Kind::LARGE, 0);
            }
            if pages.start > object.0 {
                space.set_spill(region, object);
            }
            self.all[region].pages |= bits_of(&pages);
            space.cards.reset(pages, is_young && size <= LARGEST_SHORT_ARRAY);
        }
    }

    pub fn add_large(&mut self, space: &Space, object: RawObject, size: usize, is_young: bool) {
        self.large.sizes.insert(object.0, size);
        self.used_bytes += size;
        if is_young { self.large.young.push(object) } else { space.starts().insert(object) }
    }

    /// The caller takes a young object off its list, and an old one out of the bitmap.
    pub fn release_large(&mut self, space: &Space, object: RawObject) {
        self.shrink_large(space, object, 0);
        self.large.sizes.remove(&object.0);
    }

    /// Frees the large objects that are not `is_live`. None is listed as young.
    pub fn sweep_large(&mut self, space: &Space, is_live: impl Fn(RawObject) -> bool) {
        let dead: Vec<_> = self.large.all().map(|(object, _)| object).filter(|&object| !is_live(object)).collect();
        for object in dead {
            space.starts().remove(object);
            self.release_large(space, object);
        }
    }

    /// The object counts as large whatever its new size.
    pub fn shrink_large(&mut self, space: &Space, object: RawObject, new_size: usize) {
        self.free_pages(space, self.pages_beyond(object, new_size));
        self.used_bytes -= self.large.size(object) - new_size;
        self.large.sizes.insert(object.0, new_size);
    }

    /// Takes back the pages of unfinished objects, once their threads have stopped zeroing, lest they split the free space.
    pub fn revoke_leases(&mut self, space: &Space) {
        for lease in std::mem::take(&mut self.large.unfinished) {
            *lease.is_revoked.lock() = true;
            space.pins(space.region_of(lease.pages.start)).fetch_sub(1, Relaxed);
            self.free_pages(space, lease.pages.clone());
        }
    }

    /// Gives back the memory between large objects. It is zeroed again when it is used.
    pub fn discard_gaps(&mut self, space: &Space) {
        let runs = self.large.runs().into_iter().map(|(pages, _)| pages);
        let (mut previous_end, heap_end) = (space.bounds(0).start, space.bounds(self.all.len()).start);
        for Range { start, end } in runs.chain(Some(heap_end..heap_end)) {
            let gap = std::mem::replace(&mut previous_end, end)..start;
            for (_, pages) in space.split(gap).filter(|&(region, _)| space.kind(region) == Kind::LARGE) {
                // SAFETY: the pages are free, and are taken only through `self`.
                unsafe { crate::memory::discard(pages) };
            }
        }
    }

    fn free_pages(&mut self, space: &Space, pages: Range<usize>) {
        for (region, pages) in space.split(pages) {
            self.all[region].pages &= !bits_of(&pages);
            if self.all[region].pages == 0 {
                self.release(space, region);
            }
        }
        self.large.search_again();
    }

    /// How many regions [`Self::shrink_large`] would free.
    pub fn gain_of_shrinking(&self, space: &Space, object: RawObject, new_size: usize) -> usize {
        let parts = space.split(self.pages_beyond(object, new_size));
        parts.filter(|(region, pages)| self.all[*region].pages == bits_of(pages)).count()
    }

    fn pages_beyond(&self, object: RawObject, new_size: usize) -> Range<usize> {
        pages_of(object, new_size).end..pages_of(object, self.large.size(object)).end
    }
}
