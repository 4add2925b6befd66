//! The tables of [root slots](crate::Root). A table grows by chunks that never move, each half the size of all before
//! it.
//!
//! Each table has a remembered set of the slots that may hold young objects, so a young collection visits only those.
//! Threads keep free slots and new entries of that set in shards, and take the table's own lock only for a batch of slots.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use heap::{RawObject, RootPart, RootParts};
use locks::{Mutex, MutexGuard, Sharded, rank};
use metadata::RootSlot;
use os::memory::{Contents, Mapping};
use vmdata::low_memory;

use crate::{heap, root_tables};

const SLOT_SIZE: usize = size_of::<usize>();
const SMALLEST_CHUNK: usize = 2 << 20;
/// Enough to outgrow any memory.
const MOST_CHUNKS: usize = 64;
/// The free slots that a shard takes from its table or gives back at once.
const BATCH: usize = 64;
/// The slots that a collector's worker visits at once.
const PART_SLOTS: usize = 2048;

pub struct RootTables {
    pub(crate) strong: RootTable,
    /// The slots of unloadable metadata and of compiled code. A young collection treats them as strong. Marking
    /// follows only those whose metadata or code it has reached, and the others are released before objects move.
    pub(crate) conditional: RootTable,
    pub(crate) global: RootTable,
    pub(crate) weak: RootTable,
}

impl RootTables {
    pub fn new() -> io::Result<Self> {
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
            table.gather_young().maybe_young.retain(holds_young);
            table.round.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// The table of a slot in low memory.
    pub(crate) fn of_low(&self, slot: Slot) -> &RootTable {
        if self.strong.slot_at(slot.0).is_some() { &self.strong } else { &self.conditional }
    }

    /// The slots for a collection to visit. Those of unloadable metadata and of code are left out unless `is_conditional_strong`.
    ///
    /// # Safety
    /// The world is stopped until the parts are gone, and their visitors leave null or an object in each slot.
    pub unsafe fn parts(&self, only_young: bool, is_conditional_strong: bool) -> RootParts<'static> {
        let strong = [&self.strong, &self.global].into_iter().chain(is_conditional_strong.then_some(&self.conditional));
        RootParts {
            strong: strong.flat_map(|table| table.parts(only_young)).collect(),
            weak: self.weak.parts(only_young),
        }
    }

    /// Shows the slots that keep their objects alive in any collection.
    ///
    /// # Safety
    /// The world is stopped, and `visit` changes nothing.
    pub unsafe fn visit_strong(&self, visit: &mut dyn FnMut(&Cell<usize>)) {
        [&self.strong, &self.global].into_iter().for_each(|table| table.visit(visit));
    }

    /// Shows all other slots.
    ///
    /// # Safety
    /// See [`Self::visit_strong`].
    pub unsafe fn visit_others(&self, visit: &mut dyn FnMut(&Cell<usize>)) {
        [&self.conditional, &self.weak].into_iter().for_each(|table| table.visit(visit));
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
    shards: Sharded<rank::RootShard, Shard>,
    /// Counts from 1 how often slots have been dropped from the remembered set.
    round: AtomicUsize,
}

#[derive(Default)]
struct Shard {
    free: Vec<Slot>,
    /// Since the last collection.
    maybe_young: Vec<Slot>,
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
        let chunks = [const { OnceLock::new() }; MOST_CHUNKS];
        let table = Self { reserve, chunks, state: Mutex::default(), shards: Sharded::default(), round: 1.into() };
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
        let mut shard = self.shards.local().lock();
        if shard.free.is_empty() {
            let mut state = self.state.lock();
            self.keep_spare(&mut state, SLOT_SIZE);
            shard.free.extend(std::iter::from_fn(|| self.take_free(&mut state)).take(BATCH));
            shard.free.reverse();
        }
        let slot = shard.free.pop()?;
        slot.cell().store(object.0, Ordering::Release);
        if heap().is_young(object) {
            shard.remember(slot);
        }
        Some(slot)
    }

    fn take_free(&self, state: &mut TableState) -> Option<Slot> {
        state.free.pop().or_else(|| {
            state.unused_bytes = state.unused_bytes.checked_sub(SLOT_SIZE)?;
            let (used, _) = state.used.iter_mut().zip(self.chunks()).find(|(used, chunk)| used.end < chunk.end)?;
            used.end += SLOT_SIZE;
            Some(Slot(used.end - SLOT_SIZE))
        })
    }

    pub(super) fn store(&self, slot: Slot, object: RawObject) {
        let held = RawObject(slot.cell().swap(object.0, Ordering::AcqRel));
        if heap().is_young(object) && !heap().is_young(held) {
            self.shards.local().lock().remember(slot);
        }
    }

    /// For a slot that only one thread writes, and often. `remembered_in` is the round in which it last did so.
    #[inline]
    pub(super) fn store_own(&self, slot: Slot, object: RawObject, remembered_in: &Cell<usize>) {
        slot.cell().store(object.0, Ordering::Release);
        let round = self.round.load(Ordering::Relaxed);
        if remembered_in.replace(round) != round {
            self.shards.local().lock().remember(slot);
        }
    }

    /// A safe thread may call this too, even during a collection.
    pub(super) fn release(&self, slot: Slot) {
        let mut shard = self.shards.local().lock();
        slot.cell().store(0, Ordering::Relaxed);
        shard.free.push(slot);
        if shard.free.len() == 2 * BATCH {
            self.state.lock().free.extend(shard.free.drain(..BATCH));
        }
    }

    /// With the world stopped: moves what the shards have remembered to the table's own set.
    fn gather_young(&self) -> MutexGuard<'_, TableState> {
        let mut gathered = Vec::new();
        self.shards.iter().for_each(|shard| gathered.append(&mut shard.lock().maybe_young));
        let mut state = self.state.lock();
        if !gathered.is_empty() {
            state.maybe_young.append(&mut gathered);
            drop_repeats(&mut state.maybe_young);
        }
        state
    }

    fn parts(&self, only_young: bool) -> Vec<RootPart<'static>> {
        if only_young {
            return self.gather_young().maybe_young.chunks(PART_SLOTS).map(|slots| part(slots.to_vec())).collect();
        }
        let mut parts = Vec::new();
        for used in &self.state.lock().used {
            let starts = used.clone().step_by(PART_SLOTS * SLOT_SIZE);
            parts.extend(starts.map(|start| part((start..used.end).step_by(SLOT_SIZE).take(PART_SLOTS).map(Slot))));
        }
        parts
    }

    /// Shows each slot once, with the world stopped. The shards' locks keep safe threads from releasing one meanwhile.
    fn visit(&self, visit: &mut dyn FnMut(&Cell<usize>)) {
        let _shards = self.shards.lock_all();
        for slot in self.state.lock().used.iter().flat_map(|used| used.clone().step_by(SLOT_SIZE)).map(Slot) {
            // SAFETY: nothing else touches a slot now.
            visit(unsafe { &*slot.cell().as_ptr().cast() });
        }
    }
}

fn part(slots: impl IntoIterator<Item = Slot> + Send + 'static) -> RootPart<'static> {
    Box::new(move |visit| {
        for cell in slots.into_iter().map(Slot::cell) {
            let held = cell.load(Ordering::Relaxed);
            let mut object = RawObject(held);
            visit(&mut object);
            if object.0 != held {
                // It fails if a safe thread has released the slot meanwhile.
                _ = cell.compare_exchange(held, object.0, Ordering::Relaxed, Ordering::Relaxed);
            }
        }
    })
}

impl Shard {
    fn remember(&mut self, slot: Slot) {
        // A slot that is freed and reused at once must not make the list grow between collections.
        if self.maybe_young.last() != Some(&slot) {
            self.maybe_young.push(slot);
        }
        // Nor may several slots that are reused in turn, in a program that allocates nothing and so never collects.
        if self.maybe_young.len() == self.maybe_young.capacity() {
            drop_repeats(&mut self.maybe_young);
            self.maybe_young.reserve(self.maybe_young.len());
        }
    }
}

fn drop_repeats(slots: &mut Vec<Slot>) {
    // The list is mostly a few sorted runs, which the stable sort merges.
    slots.sort();
    slots.dedup();
}
