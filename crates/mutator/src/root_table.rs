//! The tables of [root slots](crate::Root). A table grows by chunks that never move, each half the size of all before
//! it.
//!
//! Each table has a remembered set of the slots that may hold young objects, so a young collection visits only those.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use heap::RawObject;
use locks::{Mutex, rank};
use metadata::RootSlot;
use os::memory::{Contents, Mapping};
use vmdata::low_memory;

use crate::{heap, root_tables};

const SLOT_SIZE: usize = size_of::<usize>();
const SMALLEST_CHUNK: usize = 2 << 20;
/// Enough to outgrow any memory.
const MOST_CHUNKS: usize = 64;

pub struct RootTables {
    pub(crate) strong: RootTable,
    /// The slots of unloadable metadata and of compiled code. A young collection treats them as strong. A full one
    /// marks only those whose metadata or code it has reached, and the others are released before objects move.
    pub(crate) conditional: RootTable,
    pub(crate) global: RootTable,
    pub(crate) weak: RootTable,
}

impl RootTables {
    pub(crate) fn new() -> io::Result<Self> {
        let (low, anywhere) = (|| RootTable::new(reserve_low), || RootTable::new(reserve_anywhere));
        Ok(Self { strong: low()?, conditional: low()?, global: anywhere()?, weak: anywhere()? })
    }

    /// Grows the tables in low memory until they have more free slots than any one class needs. Returns `false` if that
    /// fails.
    pub fn keep_spare(&self) -> bool {
        [&self.strong, &self.conditional]
            .into_iter()
            .all(|table| table.keep_spare(&mut table.state.lock(), SMALLEST_CHUNK / 2))
    }

    /// After a collection, drops the slots that no longer hold young objects from the remembered sets.
    pub fn forget_old(&self) {
        for table in [&self.strong, &self.conditional, &self.global, &self.weak] {
            let holds_young = |&slot: &Slot| heap().is_young(RawObject(slot.cell().load(Ordering::Relaxed)));
            table.state.lock().maybe_young.retain(holds_young);
        }
    }

    /// The table of a slot in low memory.
    pub(crate) fn of_low(&self, slot: Slot) -> &RootTable {
        if self.strong.slot_at(slot.0).is_some() { &self.strong } else { &self.conditional }
    }

    /// Visits the slots that keep their objects alive in any collection.
    ///
    /// # Safety
    /// The world is stopped, and `visit` leaves null or an object in each slot.
    pub unsafe fn visit_strong(&self, only_young: bool, visit: &mut dyn FnMut(&Cell<usize>)) {
        self.strong.visit(only_young, visit);
        self.global.visit(only_young, visit);
    }

    /// # Safety
    /// See [`Self::visit_strong`].
    pub unsafe fn visit_conditional(&self, only_young: bool, visit: &mut dyn FnMut(&Cell<usize>)) {
        self.conditional.visit(only_young, visit);
    }

    /// # Safety
    /// See [`Self::visit_strong`].
    pub unsafe fn visit_weak(&self, only_young: bool, visit: &mut dyn FnMut(&Cell<usize>)) {
        self.weak.visit(only_young, visit);
    }

    /// # Safety
    /// The slot is one of loader data that is being freed, and is released only once.
    pub unsafe fn release_of_unloaded(&self, slot: &RootSlot) {
        self.conditional.release(Slot::of(slot));
    }
}

/// For [`metadata::Config::new_root_slot`].
pub fn new_metadata_slot(is_permanent: bool) -> &'static RootSlot {
    let tables = root_tables();
    let table = if is_permanent { &tables.strong } else { &tables.conditional };
    table.allocate(RawObject::NULL).expect("root slots are kept spare").get()
}

fn reserve_low(bytes: usize) -> io::Result<usize> {
    low_memory::reserve(bytes, false).map(vmdata::LowAddress::get)
}

fn reserve_anywhere(bytes: usize) -> io::Result<usize> {
    Mapping::commit(bytes, Contents::Data).map(Mapping::leak)
}

/// The address of a word of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot(pub(super) usize);

impl Slot {
    pub fn of(slot: &RootSlot) -> Self {
        Self(std::ptr::from_ref(slot).expose_provenance())
    }

    #[inline]
    pub fn get(self) -> &'static RootSlot {
        // SAFETY: slots are aligned words of a chunk, which is never unmapped.
        unsafe { RootSlot::at(self.0) }
    }

    #[inline]
    pub fn cell(self) -> &'static AtomicUsize {
        // SAFETY: slots are aligned words of a chunk, which is never unmapped.
        unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(self.0)) }
    }
}

pub(crate) struct RootTable {
    reserve: fn(usize) -> io::Result<usize>,
    chunks: [OnceLock<Range<usize>>; MOST_CHUNKS],
    state: Mutex<rank::RootTable, TableState>,
}

#[derive(Default)]
struct TableState {
    /// For each chunk, the part that has been handed out.
    used: Vec<Range<usize>>,
    unused_bytes: usize,
    free: Vec<Slot>,
    maybe_young: Vec<Slot>,
}

impl RootTable {
    fn new(reserve: fn(usize) -> io::Result<usize>) -> io::Result<Self> {
        let table = Self { reserve, chunks: [const { OnceLock::new() }; MOST_CHUNKS], state: Mutex::default() };
        table.grow(&mut table.state.lock())?;
        Ok(table)
    }

    fn chunks(&self) -> impl Iterator<Item = &Range<usize>> {
        self.chunks.iter().map_while(OnceLock::get)
    }

    fn grow(&self, state: &mut TableState) -> io::Result<()> {
        let place = self.chunks.get(state.used.len()).ok_or(io::ErrorKind::OutOfMemory)?;
        let wanted = (self.chunks().map(Range::len).sum::<usize>() / 2 + 1).next_multiple_of(SMALLEST_CHUNK);
        let reserve = |bytes| (self.reserve)(bytes).map(|start| start..start + bytes);
        let chunk = reserve(wanted).or_else(|_| reserve(SMALLEST_CHUNK))?;
        state.used.push(chunk.start..chunk.start);
        state.unused_bytes += chunk.len();
        place.get_or_init(|| chunk);
        Ok(())
    }

    fn keep_spare(&self, state: &mut TableState, bytes: usize) -> bool {
        state.unused_bytes + state.free.len() * SLOT_SIZE >= bytes || self.grow(state).is_ok()
    }

    pub(super) fn slot_at(&self, address: usize) -> Option<Slot> {
        (address.is_multiple_of(SLOT_SIZE) && self.chunks().any(|chunk| chunk.contains(&address)))
            .then_some(Slot(address))
    }

    /// `None` if the system has no memory for another chunk.
    pub(super) fn allocate(&self, object: RawObject) -> Option<Slot> {
        let mut state = self.state.lock();
        self.keep_spare(&mut state, SLOT_SIZE);
        let slot = state.free.pop().or_else(|| {
            state.unused_bytes = state.unused_bytes.checked_sub(SLOT_SIZE)?;
            let (used, _) = state.used.iter_mut().zip(self.chunks()).find(|(used, chunk)| used.end < chunk.end)?;
            used.end += SLOT_SIZE;
            Some(Slot(used.end - SLOT_SIZE))
        })?;
        drop(state);
        self.store(slot, object);
        Some(slot)
    }

    pub(super) fn store(&self, slot: Slot, object: RawObject) {
        let held = RawObject(slot.cell().swap(object.0, Ordering::AcqRel));
        let is_young = |raw: RawObject| heap().is_young(raw);
        if is_young(object) && !is_young(held) {
            let mut state = self.state.lock();
            // A slot that is freed and reused at once must not make the list grow between collections.
            if state.maybe_young.last() != Some(&slot) {
                state.maybe_young.push(slot);
            }
            // Nor may several slots that are reused in turn, in a program that allocates nothing and so never collects.
            if state.maybe_young.len() == state.maybe_young.capacity() {
                state.drop_repeats();
                let kept = state.maybe_young.len();
                state.maybe_young.reserve(kept);
            }
        }
    }

    /// A collection visits the slots under the same lock, so a safe thread may call this too.
    pub(super) fn release(&self, slot: Slot) {
        let mut state = self.state.lock();
        slot.cell().store(0, Ordering::Relaxed);
        state.free.push(slot);
    }

    /// Visits each slot once, with the world stopped.
    fn visit(&self, only_young: bool, visit: &mut dyn FnMut(&Cell<usize>)) {
        // SAFETY: with the world stopped, nothing else touches a slot.
        let visit_slot = |slot: Slot| visit(unsafe { &*slot.cell().as_ptr().cast() });
        let mut state = self.state.lock();
        if only_young {
            state.drop_repeats();
            state.maybe_young.iter().copied().for_each(visit_slot);
        } else {
            state.used.iter().flat_map(|used| used.clone().step_by(SLOT_SIZE)).map(Slot).for_each(visit_slot);
        }
    }
}

impl TableState {
    fn drop_repeats(&mut self) {
        // The list is mostly a few sorted runs, which the stable sort merges.
        self.maybe_young.sort();
        self.maybe_young.dedup();
    }
}
