//! Which regions are in use, and how full each is.
//!
//! The lowest free region is always taken first, so the heap stays dense and reuses memory that it has touched.

use std::ops::Range;

use crate::region_size::{LARGEST_SMALL_OBJECT, regions_for};
use crate::space::{Kind, Space};

#[derive(Clone, Copy, Default)]
pub struct Region {
    /// The bytes from its start that may hold objects. A large object counts wholly in its first region.
    pub used: usize,
    pub pins: u32,
    /// How many regions of the same large object lie below it.
    pub offset: u32,
    /// Whether it was handed out since it last was all zeros.
    pub touched: bool,
}

#[derive(Default)]
pub struct Regions {
    /// Reaches as far as any region was ever in use.
    pub all: Vec<Region>,
    /// The old region whose free end takes the next promotion.
    pub open_old: Option<usize>,
    /// The regions in which young objects start.
    pub young: Vec<usize>,
    /// What the last full collection found dead in the regions that it left in place.
    pub dead_bytes: usize,
    in_use: usize,
    used_bytes: usize,
    touched: usize,
    /// No region below this is free.
    search_from: usize,
}

impl Regions {
    /// Without the reserve, which no policy may count on.
    pub fn in_use(&self, space: &Space) -> usize {
        self.in_use - usize::from(space.is_reserve_in_use())
    }

    /// Without the reserve.
    pub fn free(&self, space: &Space) -> usize {
        space.reserve_region() - self.in_use(space)
    }

    pub fn used_bytes(&self) -> usize {
        self.used_bytes
    }

    /// The used bytes that are not known to be dead, which is what programs are told.
    pub fn object_bytes(&self) -> usize {
        self.used_bytes - self.dead_bytes
    }

    pub fn set_used(&mut self, region: usize, used: usize) {
        self.used_bytes = self.used_bytes + used - std::mem::replace(&mut self.all[region].used, used);
    }

    pub fn touched(&self) -> usize {
        self.touched
    }

    /// The region itself, or the first of the large object that it is part of.
    pub fn first_of(&self, region: usize) -> usize {
        region - self.all[region].offset as usize
    }

    /// The region `first`, and the rest of a large object that starts there.
    pub fn span(&self, first: usize) -> Range<usize> {
        first..first + regions_for(self.all[first].used).max(1)
    }

    /// The lowest run of `count` free regions.
    pub fn find_free(&mut self, space: &Space, count: usize) -> Option<usize> {
        while self.search_from < self.all.len() && space.kind(self.search_from) != Kind::FREE {
            self.search_from += 1;
        }
        let mut first = self.search_from;
        for region in self.search_from..self.all.len() {
            if space.kind(region) != Kind::FREE {
                first = region + 1;
            } else if region + 1 - first == count {
                break;
            }
        }
        (first + count <= space.reserve_region()).then_some(first)
    }

    /// Puts the free region `first` to use, with as many more as `used` bytes need.
    pub fn occupy(&mut self, space: &Space, first: usize, kind: Kind, used: usize) {
        self.all.resize(self.all.len().max(first + regions_for(used).max(1)), Region::default());
        self.set_used(first, used);
        if kind.is_young() {
            self.young.push(first);
        }
        for region in self.span(first) {
            self.touched += usize::from(!std::mem::replace(&mut self.all[region].touched, true));
            self.all[region].offset = (region - first) as u32;
            self.in_use += 1;
            space.set_kind(region, if region == first { kind } else { Kind::LARGE_TAIL });
            space.cards.reset(space.bounds(region), kind.is_young());
        }
    }

    pub fn release(&mut self, space: &Space, first: usize) {
        for region in self.span(first) {
            space.set_kind(region, Kind::FREE);
            self.all[region].offset = 0;
            self.in_use -= 1;
        }
        self.set_used(first, 0);
        self.search_from = self.search_from.min(first);
    }

    /// Cuts the large object that starts in `first` down to `used` bytes. If it is small then, so is its region's kind.
    pub fn shrink(&mut self, space: &Space, first: usize, used: usize) {
        let end = self.span(first).end;
        self.set_used(first, used);
        for region in self.span(first).end..end {
            space.set_kind(region, Kind::FREE);
            self.all[region].offset = 0;
            self.in_use -= 1;
        }
        self.search_from = self.search_from.min(first);
        if used <= LARGEST_SMALL_OBJECT {
            space.set_kind(first, if space.kind(first).is_young() { Kind::YOUNG } else { Kind::OLD });
        }
    }

    pub fn is_touched(&self, region: usize) -> bool {
        self.all.get(region).is_some_and(|region| region.touched)
    }

    /// Gives back the memory of free regions, the highest first, until at most `keep` regions have any.
    pub fn trim(&mut self, space: &Space, keep: usize) {
        let has_spare_memory = |&region: &usize| space.kind(region) == Kind::FREE && self.all[region].touched;
        let surplus = self.touched.saturating_sub(keep.max(self.in_use));
        let surplus: Vec<_> = (0..self.all.len()).rev().filter(has_spare_memory).take(surplus).collect();
        for run in surplus.chunk_by(|upper, lower| lower + 1 == *upper) {
            // SAFETY: the regions are free, and are taken only through `self`.
            unsafe { space.discard(run[run.len() - 1]..run[0] + 1) };
            run.iter().for_each(|&region| self.all[region].touched = false);
        }
        self.touched -= surplus.len();
    }
}
