//! A thread's table of [handles](crate::Object): slots that the collector keeps current. Unused slots are on a free
//! list.

use std::cell::{Cell, RefCell};

use heap::RawObject;

const SLOTS_PER_CHUNK: usize = 64;

/// Marks a free slot, whose other bits are the address of the next free one.
const FREE: usize = 1;

#[derive(Default)]
pub(crate) struct HandleTable {
    chunks: RefCell<Vec<&'static [Cell<usize>]>>,
    first_free: Cell<usize>,
}

impl HandleTable {
    #[inline]
    pub fn take(&self, object: RawObject) -> &'static Cell<usize> {
        if self.first_free.get() == 0 {
            self.grow();
        }
        // SAFETY: the free list holds only slots of this table's chunks, which are never freed.
        let slot: &Cell<usize> = unsafe { &*std::ptr::with_exposed_provenance(self.first_free.get()) };
        self.first_free.set(slot.replace(object.0) & !FREE);
        slot
    }

    #[inline]
    pub fn release(&self, slot: &Cell<usize>) {
        slot.set(self.first_free.replace(slot.as_ptr().expose_provenance()) | FREE);
    }

    #[cold]
    fn grow(&self) {
        let chunk: &[Cell<usize>] = vec![Cell::new(0); SLOTS_PER_CHUNK].leak();
        chunk.iter().for_each(|slot| self.release(slot));
        self.chunks.borrow_mut().push(chunk);
    }

    pub fn visit(&self, visit: &mut dyn FnMut(&Cell<usize>)) {
        self.chunks.borrow().iter().copied().flatten().filter(|slot| slot.get() & FREE == 0).for_each(visit);
    }
}
