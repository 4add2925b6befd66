//! Which regions are in use, and how full each is.
//!
//! The lowest free region is always taken first, so the heap stays dense and reuses memory that it has touched.

mod large;

use std::ops::Range;

pub use self::large::{LargeObjects, Lease, SizedObject, pages_of};
use crate::region_size::LARGEST_SMALL_OBJECT;
use crate::space::{Kind, Space};

#[derive(Clone, Copy, Default)]
pub struct Region {
    /// The bytes from its start that may hold small objects.
    pub used: usize,
    /// How many of those the last marking found dead.
    dead: usize,
    /// A bit for each page that a large object has.
    pages: u128,
    /// Whether it has memory. If not, it is all zeros.
    touched: bool,
}

#[derive(Default)]
pub struct Regions {
    /// Reaches as far as any region was ever in use.
    pub all: Vec<Region>,
    /// The old region whose free end takes the next promotion.
    pub open_old: Option<usize>,
    /// The regions of young, small objects.
    pub young: Vec<usize>,
    pub large: LargeObjects,
    in_use: usize,
    used_bytes: usize,
    dead_bytes: usize,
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

    pub fn young_bytes(&self) -> usize {
        let small = self.young.iter().map(|&region| self.all[region].used);
        small.chain(self.large.young.iter().map(|&object| self.large.size(object))).sum()
    }

    pub fn set_used(&mut self, region: usize, used: usize) {
        self.used_bytes = self.used_bytes + used - std::mem::replace(&mut self.all[region].used, used);
    }

    pub fn set_dead(&mut self, region: usize, dead: usize) {
        self.dead_bytes = self.dead_bytes + dead - std::mem::replace(&mut self.all[region].dead, dead);
    }

    pub fn touched(&self) -> usize {
        self.touched
    }

    /// The regions of a kind, the lowest first.
    pub fn of_kind<'a>(&self, space: &'a Space, kind: Kind) -> impl Iterator<Item = usize> + use<'a> {
        (0..self.all.len()).filter(move |&region| space.kind(region) == kind)
    }

    /// The lowest free region.
    pub fn find_free(&mut self, space: &Space) -> Option<usize> {
        while self.search_from < self.all.len() && space.kind(self.search_from) != Kind::FREE {
            self.search_from += 1;
        }
        Some(self.search_from).filter(|&region| region < space.reserve_region())
    }

    /// Whether an object of this size can be allocated once eden is empty.
    pub fn has_room_for(&mut self, space: &Space, bytes: usize) -> bool {
        match bytes {
            0 => true,
            1..=LARGEST_SMALL_OBJECT => self.find_free(space).is_some(),
            _ => self.find_large(space, bytes).is_some(),
        }
    }

    /// Puts a free region to use.
    pub fn occupy(&mut self, space: &Space, region: usize, kind: Kind, used: usize) {
        self.all.resize(self.all.len().max(region + 1), Region::default());
        self.set_used(region, used);
        self.touched += usize::from(!std::mem::replace(&mut self.all[region].touched, true));
        self.in_use += 1;
        space.set_kind(region, kind);
        space.cards.reset(space.bounds(region), kind == Kind::YOUNG);
        if kind == Kind::YOUNG {
            self.young.push(region);
        }
    }

    pub fn release(&mut self, space: &Space, region: usize) {
        space.set_kind(region, Kind::FREE);
        self.in_use -= 1;
        self.set_used(region, 0);
        self.set_dead(region, 0);
        self.open_old.take_if(|open| *open == region);
        self.search_from = self.search_from.min(region);
        self.large.search_again();
    }

    pub fn is_touched(&self, region: usize) -> bool {
        self.all.get(region).is_some_and(|region| region.touched)
    }

    /// Unless `wanted` regions have memory, counts the lowest few that have none as having it, and answers them.
    pub fn touch_ahead(&mut self, space: &Space, wanted: usize) -> Option<Range<usize>> {
        /// Those of a huge page.
        const AT_ONCE: usize = 4;
        let is_fresh = |this: &Self, region| region < space.reserve_region() && !this.is_touched(region);
        let first = (self.touched < wanted)
            .then(|| (self.search_from..space.reserve_region()).find(|&it| is_fresh(self, it)))??;
        let count = (first..(first + 1).next_multiple_of(AT_ONCE)).take_while(|&region| is_fresh(self, region)).count();
        self.all.resize(self.all.len().max(first + count), Region::default());
        self.all[first..first + count].iter_mut().for_each(|region| region.touched = true);
        self.touched += count;
        Some(first..first + count)
    }

    /// How many free regions would have to give back their memory for only `keep` regions to have any.
    pub fn surplus(&self, keep: usize) -> usize {
        self.touched.saturating_sub(keep.max(self.in_use))
    }

    /// Gives back the memory of so many free regions, the highest first.
    pub fn trim(&mut self, space: &Space, count: usize) {
        let has_spare_memory = |&region: &usize| space.kind(region) == Kind::FREE && self.all[region].touched;
        let surplus: Vec<_> = (0..self.all.len()).rev().filter(has_spare_memory).take(count).collect();
        for run in surplus.chunk_by(|upper, lower| lower + 1 == *upper) {
            // SAFETY: the regions are free, and are taken only through `self`.
            unsafe { space.discard(run[run.len() - 1]..run[0] + 1) };
            run.iter().for_each(|&region| self.all[region].touched = false);
        }
        self.touched -= surplus.len();
    }
}
