//! The marks of a concurrent cycle: a bit for each old object, and the live bytes of each region.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use layout::ObjectModel;

use crate::RawObject;
use crate::bitmap::{Bitmap, bit_of};
use crate::card_log::CardLog;
use crate::marking::{Marker, Marks};
use crate::references::{self, Candidate};
use crate::scan::{View, prefetch_object};
use crate::space::Space;

pub enum Source {
    /// A region that has cards in the log.
    Modified(usize),
    /// References to look at again, so that those whose referents have been marked since do not lengthen the last pause.
    Candidates(Vec<Candidate>),
}

pub struct CycleMarks<'a> {
    space: &'a Space,
    bits: &'a Bitmap,
    log: &'a CardLog,
    /// For each region. It means nothing for those of large objects.
    live: &'a [AtomicU32],
    /// Live bytes that are not in the table yet, and their region. Objects are mostly reached near each other.
    bytes: u32,
    region: usize,
}

impl<'a> CycleMarks<'a> {
    pub fn new(space: &'a Space, log: &'a CardLog, live: &'a [AtomicU32]) -> Self {
        Self { space, bits: space.marks(), log, live, bytes: 0, region: 0 }
    }

    #[inline(always)]
    fn flush<const SHARED: bool>(&mut self) {
        let (live, bytes) = (&self.live[self.region], std::mem::take(&mut self.bytes));
        if SHARED {
            _ = live.fetch_add(bytes, Relaxed)
        } else {
            live.store(live.load(Relaxed).wrapping_add(bytes), Relaxed)
        }
    }
}

impl Clone for CycleMarks<'_> {
    fn clone(&self) -> Self {
        Self { bytes: 0, ..*self }
    }
}

impl Drop for CycleMarks<'_> {
    fn drop(&mut self) {
        if self.bytes != 0 {
            self.flush::<true>();
        }
    }
}

impl Marks for CycleMarks<'_> {
    type Source = Source;

    #[inline(always)]
    fn model(&self) -> ObjectModel {
        self.space.model
    }

    /// A young object may be under construction, and moves. The slot that refers to it has a dirty card.
    #[inline(always)]
    fn covers(&self, target: RawObject) -> bool {
        self.space.is_old(target)
    }

    #[inline(always)]
    fn prefetch(&self, object: RawObject) {
        self.bits.prefetch(object);
    }

    #[inline(always)]
    fn is_marked(&self, object: RawObject) -> bool {
        self.bits.contains(object)
    }

    #[inline(always)]
    fn mark<const SHARED: bool>(&mut self, object: RawObject, size: usize) -> bool {
        if !SHARED {
            self.bits.insert(object);
        } else if self.bits.add_bits(object.0, bit_of(object.0)) & bit_of(object.0) != 0 {
            return false;
        }
        let region = self.space.region_of(object.0);
        if region != self.region {
            self.flush::<SHARED>();
            self.region = region;
        }
        self.bytes = self.bytes.wrapping_add(size as u32);
        true
    }

    fn unpack(marker: &mut Marker<Self>, source: Source) {
        let Self { space, bits, log, .. } = marker.marks;
        match source {
            // An object that is not marked yet will be scanned as it is then.
            Source::Modified(region) => log.take(region, |cards| {
                space.objects_on(bits, cards.clone()).for_each(|object| marker.rescan(object, &cards));
            }),
            Source::Candidates(chunk) => {
                chunk.iter().for_each(|candidate| prefetch_object(candidate.0));
                for candidate in chunk {
                    // SAFETY: it is marked.
                    references::discover(marker, unsafe { View::new(candidate.0, space.model) });
                }
            }
        }
    }
}
