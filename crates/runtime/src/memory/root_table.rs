//! The tables of [root slots](super::roots). A table grows by chunks that never move, each half the size of all before it.
//!
//! A table remembers which slots may hold young objects, so a young collection visits only those.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use heap::RawObject;
use parking_lot::Mutex;
use vmdata::low_memory;

use crate::{Object, vm};

const SLOT_SIZE: usize = size_of::<usize>();
const SMALLEST_CHUNK: usize = 2 << 20;
/// Enough to outgrow any memory.
const MOST_CHUNKS: usize = 64;

pub(crate) struct RootTables {
    pub strong: RootTable,
    /// The slots of what can be [unloaded](crate::unloading).
    pub owned: RootTable,
    pub global: RootTable,
    pub weak: RootTable,
}

impl RootTables {
    pub fn new() -> io::Result<Self> {
        let (low, anywhere) = (|| RootTable::new(reserve_low), || RootTable::new(reserve_anywhere));
        Ok(Self { strong: low()?, owned: low()?, global: anywhere()?, weak: anywhere()? })
    }

    /// Whether the tables in low memory have, or have now got, more free slots than any one class needs.
    pub fn keep_spare(&self) -> bool {
        [&self.strong, &self.owned]
            .into_iter()
            .all(|table| table.keep_spare(&mut table.state.lock(), SMALLEST_CHUNK / 2))
    }

    /// After a collection, drops the slots that hold young objects no more from the lists.
    pub fn forget_old(&self) {
        for table in [&self.strong, &self.owned, &self.global, &self.weak] {
            let holds_young = |&slot: &Slot| vm().heap.is_young(RawObject(slot.cell().load(Ordering::Relaxed)));
            table.state.lock().maybe_young.retain(holds_young);
        }
    }
}

fn reserve_low(bytes: usize) -> io::Result<usize> {
    low_memory::reserve(bytes, false).map(vmdata::LowAddress::get)
}

fn reserve_anywhere(bytes: usize) -> io::Result<usize> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a mapping that the kernel places replaces no other.
    let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, flags, -1, 0) };
    if start == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(start.expose_provenance()) }
}

/// The address of a word of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Slot(pub(super) usize);

impl Slot {
    #[inline]
    pub fn cell(self) -> &'static AtomicUsize {
        // SAFETY: slots are aligned words of a chunk, which is never unmapped.
        unsafe { AtomicUsize::from_ptr(std::ptr::with_exposed_provenance_mut(self.0)) }
    }
}

pub(crate) struct RootTable {
    reserve: fn(usize) -> io::Result<usize>,
    chunks: [OnceLock<Range<usize>>; MOST_CHUNKS],
    state: Mutex<TableState>,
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
    pub(super) fn allocate(&self, object: Option<&Object>) -> Option<Slot> {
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

    pub(super) fn store(&self, slot: Slot, object: Option<&Object>) {
        let held = RawObject(slot.cell().swap(Object::raw_or_null(object).0, Ordering::AcqRel));
        let is_young = |raw: RawObject| vm().heap.is_young(raw);
        if is_young(Object::raw_or_null(object)) && !is_young(held) {
            let mut state = self.state.lock();
            // A slot that is freed and reused at once must not make the list grow between collections.
            if state.maybe_young.last() != Some(&slot) {
                state.maybe_young.push(slot);
            }
            // Nor may several that take turns, in a program that allocates nothing.
            if state.maybe_young.len() == state.maybe_young.capacity() {
                state.drop_repeats();
                let kept = state.maybe_young.len();
                state.maybe_young.reserve(kept);
            }
        }
    }

    pub(super) fn release(&self, slot: Slot) {
        slot.cell().store(0, Ordering::Relaxed);
        self.state.lock().free.push(slot);
    }

    /// Visits each slot once, with the world stopped.
    pub fn visit(&self, only_young: bool, visit: &mut dyn FnMut(&Cell<usize>)) {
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
