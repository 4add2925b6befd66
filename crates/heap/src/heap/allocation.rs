//! The slow paths of allocation. Memory is zeroed without the heap's lock.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use layout::OBJECT_ALIGNMENT;
use vmdata::ThreadHead;

use super::{Heap, State};
use crate::collection::Collector;
use crate::eden::Piece;
use crate::region_size::{LARGEST_SMALL_OBJECT, REGION_BYTES, footprint};
use crate::regions::{Lease, Regions, pages_of};
use crate::space::Kind;
use crate::{RawObject, tlab};

/// Why the VM needs an object though the heap may be full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// For an `OutOfMemoryError` and its stack trace. These get only half of the reserve, since programs may keep them.
    Error,
    /// For an object that deoptimization must rebuild.
    Frame,
}

/// The memory for a large object, until it is [finished](Heap::finish_large). No collection touches it, but one that is short
/// of room may take it back.
#[must_use]
pub struct Unfinished {
    lease: Arc<Lease>,
    bytes: usize,
    /// The parts that are not known to be zeros.
    stale: Vec<Range<usize>>,
}

impl Unfinished {
    /// The thread need not be running.
    pub fn zero(mut self) -> Self {
        for range in self.stale.drain(..) {
            let is_revoked = self.lease.is_revoked.lock();
            if !*is_revoked {
                zeroed(Piece { range, is_zeroed: false });
            }
        }
        self
    }
}

impl Heap {
    /// The address of `bytes` zeroed, young bytes, which must become an object before the next collection.
    /// `None` asks the caller to collect and to try again.
    #[inline]
    pub fn allocate(&self, thread: &ThreadHead, bytes: usize) -> Option<usize> {
        debug_assert!(bytes > 0 && bytes.is_multiple_of(OBJECT_ALIGNMENT));
        tlab::bump(thread, bytes).or_else(|| self.allocate_slowly(thread, bytes))
    }

    /// As [`Self::allocate`], for an object that the VM needs in a full heap. It may exceed eden's budget, and failing
    /// that a small one is old and lies in the reserve region. A full collection moves it out of there as soon as there is
    /// room below.
    pub fn allocate_urgently(&self, thread: &ThreadHead, bytes: usize, urgency: Urgency) -> Option<usize> {
        if bytes > LARGEST_SMALL_OBJECT {
            return self.finish_large(thread, self.take_large(bytes, true)?.zero());
        }
        let address = self.carve(bytes, bytes, true).map(zeroed).or_else(|| self.take_from_reserve(bytes, urgency))?;
        tlab::count_outside(thread, bytes);
        Some(address)
    }

    /// As [`Self::allocate`], for a small object that is one of many between which no collection may run. It may exceed eden's
    /// budget. `None` if no region is free.
    #[inline]
    pub fn allocate_without_pause(&self, thread: &ThreadHead, bytes: usize) -> Option<usize> {
        assert!(bytes <= LARGEST_SMALL_OBJECT);
        let overdraw = || self.carve(bytes, bytes, true).map(zeroed).inspect(|_| tlab::count_outside(thread, bytes));
        self.allocate(thread, bytes).or_else(overdraw)
    }

    /// As [`Self::allocate`], for a large object, so that collections can go on while it is zeroed.
    pub fn begin_large(&self, bytes: usize) -> Option<Unfinished> {
        assert!(bytes > LARGEST_SMALL_OBJECT);
        self.take_large(bytes, false)
    }

    /// The address of the zeroed, young bytes, which must become an object before the next collection. `None` if a
    /// collection has taken them back.
    pub fn finish_large(&self, thread: &ThreadHead, Unfinished { lease, bytes, stale }: Unfinished) -> Option<usize> {
        assert!(stale.is_empty(), "it has been zeroed");
        let (regions, object) = (&mut self.state.lock().collector.regions, RawObject(lease.pages.start));
        let index = regions.large.unfinished.iter().position(|other| Arc::ptr_eq(other, &lease))?;
        regions.large.unfinished.swap_remove(index);
        regions.add_large(&self.space, object, bytes, true);
        self.unpin(object);
        tlab::count_outside(thread, bytes);
        Some(object.0)
    }

    /// Makes an object smaller, provided that [`Self::allocate_urgently`] then has room for `wanted` bytes of objects under
    /// 256 bytes each. Says whether it did. A large object frees its pages at once, and a small one leaves a gap until it
    /// moves.
    ///
    /// # Safety
    /// The world is stopped, and the object has its new size before it goes on.
    pub unsafe fn try_shrinking(&self, object: RawObject, new_size: usize, wanted: usize) -> bool {
        const MOST_WASTED: usize = 256;
        let regions = &mut self.state.lock().collector.regions;
        let is_large = regions.large.contains(object);
        let gain = if is_large { regions.gain_of_shrinking(&self.space, object, new_size) } else { 0 };
        let reserved = regions.all.get(self.space.reserve_region()).map_or(0, |reserve| reserve.used);
        let rest = [self.eden.bytes_left(), (REGION_BYTES / 2).saturating_sub(reserved)];
        let room = rest.map(|bytes| bytes.saturating_sub(MOST_WASTED)).iter().sum::<usize>();
        let fits = wanted <= room + (regions.free(&self.space) + gain) * (REGION_BYTES - MOST_WASTED);
        if fits && is_large {
            regions.shrink_large(&self.space, object, new_size);
        }
        fits
    }

    /// Takes away the thread's allocation buffer: before each collection, and when the thread ends.
    pub fn retire(&self, thread: &ThreadHead) {
        tlab::retire(thread);
    }

    #[inline(never)]
    fn allocate_slowly(&self, thread: &ThreadHead, bytes: usize) -> Option<usize> {
        let is_stressed = self.config.stress_interval.is_some();
        if self
            .config
            .stress_interval
            .is_some_and(|interval| self.refills.fetch_add(1, Relaxed) >= interval.get().into())
        {
            return None;
        }
        let buffer_bytes = if is_stressed { tlab::SMALLEST_BYTES } else { tlab::next_size(thread) };
        if bytes > LARGEST_SMALL_OBJECT {
            self.finish_large(thread, self.take_large(bytes, false)?.zero())
        } else if let Some(address) = tlab::advance(thread, bytes, buffer_bytes) {
            Some(address)
        } else if bytes > buffer_bytes / 2 || tlab::unused_bytes(thread) > buffer_bytes / 8 {
            self.carve(bytes, bytes, false).map(zeroed).inspect(|_| tlab::count_outside(thread, bytes))
        } else {
            let most = if is_stressed { buffer_bytes } else { tlab::next_claim_size(thread, buffer_bytes) };
            let Piece { range, is_zeroed } = self.carve(bytes, most, false)?;
            tlab::set_claim(thread, range, is_zeroed);
            tlab::advance(thread, bytes, buffer_bytes)
        }
    }

    /// Takes between `least` and `most` bytes of eden.
    fn carve(&self, least: usize, most: usize, overdraws: bool) -> Option<Piece> {
        self.eden.take(least, most).or_else(|| {
            let State { collector: Collector { regions, .. }, budget, .. } = &mut *self.state.lock();
            // Another thread may have opened a region meanwhile.
            self.eden.take(least, most).or_else(|| {
                let region = regions.find_free(&self.space).filter(|_| overdraws || budget.bytes_left() > 0)?;
                let is_zeroed = !regions.is_touched(region);
                regions.occupy(&self.space, region, Kind::YOUNG, REGION_BYTES);
                budget.spent += REGION_BYTES;
                let (piece, left) = self.eden.open(self.space.bounds(region), is_zeroed, most);
                self.count_unused(regions, left);
                Some(piece)
            })
        })
    }

    /// An eden region counts as wholly used until it is closed, with these addresses left.
    pub(super) fn count_unused(&self, regions: &mut Regions, left: Range<usize>) {
        if !left.is_empty() {
            regions.set_used(self.space.region_of(left.start), REGION_BYTES - left.len());
        }
    }

    fn take_from_reserve(&self, bytes: usize, urgency: Urgency) -> Option<usize> {
        let (regions, region) = (&mut self.state.lock().collector.regions, self.space.reserve_region());
        if !self.space.is_reserve_in_use() {
            regions.occupy(&self.space, region, Kind::OLD, 0);
        }
        let used = regions.all[region].used;
        if used + bytes > if urgency == Urgency::Error { REGION_BYTES / 2 } else { REGION_BYTES } {
            return None;
        }
        regions.set_used(region, used + bytes);
        let address = self.space.bounds(region).start + used;
        self.space.starts().insert(RawObject(address));
        Some(zeroed(Piece { range: address..address + bytes, is_zeroed: false }))
    }

    /// A large object may exceed what is left of eden's budget, or none could be larger than eden. The first allocation
    /// after a collection needs no budget at all, since it may fit between other large objects.
    fn take_large(&self, bytes: usize, overdraws: bool) -> Option<Unfinished> {
        let State { collector: Collector { regions, .. }, budget, .. } = &mut *self.state.lock();
        if !overdraws && budget.bytes_left() == 0 && budget.spent > 0 {
            return None;
        }
        let object = regions.find_large(&self.space, bytes)?;
        let parts = self.space.split(object.0..object.0 + bytes);
        let stale = parts.filter(|(region, _)| regions.is_touched(*region)).map(|(_, part)| part).collect();
        regions.take_pages(&self.space, object, bytes, true);
        let lease = Arc::new(Lease { pages: pages_of(object, bytes), is_revoked: false.into() });
        regions.large.unfinished.push(Arc::clone(&lease));
        self.pin(object);
        budget.spent += footprint(bytes);
        Some(Unfinished { lease, bytes, stale })
    }
}

/// Answers the piece's address.
fn zeroed(Piece { range, is_zeroed }: Piece) -> usize {
    if !is_zeroed {
        // SAFETY: a piece is heap memory that nothing else uses.
        unsafe { RawObject(range.start).field::<u8>(0).write_bytes(0, range.len()) };
    }
    range.start
}
