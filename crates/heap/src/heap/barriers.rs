//! The write barrier for Rust code. [`vmdata::barrier`] specifies it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::Heap;
use crate::region_size::LARGEST_SHORT_ARRAY;
use crate::scan::{Slot, View};
use crate::space::Kind;
use crate::{HeapSlot, RawObject};

/// From this size on, scanning a whole array would take up much of a pause.
const GIANT_BYTES: usize = 32 << 20;

impl Heap {
    /// Call it after storing a reference in `slot`.
    #[inline]
    pub fn mark_card(&self, slot: HeapSlot) {
        self.space.cards.dirty(slot.0);
    }

    /// Call it after any writes to these offsets of an object.
    ///
    /// # Safety
    /// The thread is running, and `object` is an object.
    #[inline]
    pub unsafe fn mark_cards(&self, object: RawObject, offsets: Range<usize>) {
        if self.space.kind_of(object) != Kind::YOUNG {
            // SAFETY: the caller's promise.
            self.mark_cards_slowly(unsafe { View::new(object, self.space.model) }, offsets);
        }
    }

    /// A new giant array is mostly a copy of an old one, so here the copying thread finds the few cards that matter, and
    /// spares the pause the rest. A concurrent cycle scans none of it while it is young, and all of it later.
    fn mark_cards_slowly(&self, view: View, offsets: Range<usize>) {
        let (space, addresses) = (&self.space, view.object.0 + offsets.start..view.object.0 + offsets.end);
        let is_giant = offsets.len() > LARGEST_SHORT_ARRAY && view.size() >= GIANT_BYTES;
        if !(is_giant && space.is_young(view.object) && self.may_spare_cards.load(Relaxed)) {
            return space.cards.dirty_range(addresses);
        }
        self.has_spared_cards.store(true, Relaxed);
        view.slots_within(&addresses, &mut |slot: Slot| {
            if space.is_young(slot.get()) {
                space.cards.dirty(slot.address());
            }
        });
    }
}
