//! The full collection: mark, plan, then update and slide in one pass. Afterwards every object is old.
//!
//! Marks and new addresses live in side tables, so headers stay intact and no free memory is needed. The objects that
//! start in one block move together. Nothing moves to a higher address, so moving in address order destroys nothing.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use layout::OBJECT_ALIGNMENT;
use vmdata::LowAddress;

use crate::memory::Table;
use crate::references::{self, Discovered, Tracer};
use crate::regions::Regions;
use crate::scan::{Slot, SlotVisitor, View};
use crate::space::{Kind, REGION_BYTES, Space};
use crate::starts::{BLOCK_BYTES, bit_of};
use crate::{Marking, RawObject, Roots};

/// A region with this many live bytes is not worth sliding.
const DENSE_BYTES: usize = REGION_BYTES - REGION_BYTES / 16;

/// For each block, about the live objects that start in it: a bit for each of their words inside the block, and their
/// bytes, which planning replaces by the new address of the first. All zeros between collections.
pub struct BlockTable {
    heap_start: usize,
    blocks: Table<[AtomicU64; 2]>,
}

impl BlockTable {
    pub fn new(space: &Space) -> io::Result<Self> {
        let heap = space.memory.range();
        Ok(Self { heap_start: heap.start, blocks: Table::new(heap.len() / BLOCK_BYTES)? })
    }

    #[inline(always)]
    fn entry(&self, address: usize) -> &[AtomicU64; 2] {
        &self.blocks[(address - self.heap_start) / BLOCK_BYTES]
    }

    #[inline(always)]
    fn add_live(&self, object: RawObject, size: usize) {
        let [words, bytes] = self.entry(object.0);
        let length = size.min(BLOCK_BYTES) / OBJECT_ALIGNMENT;
        let covered = (u64::MAX >> (u64::BITS as usize - length)).wrapping_mul(bit_of(object.0));
        words.store(words.load(Relaxed) | covered, Relaxed);
        bytes.store(bytes.load(Relaxed) + size as u64, Relaxed);
    }

    fn live_bytes(&self, block: usize) -> usize {
        self.entry(block)[1].load(Relaxed) as usize
    }

    fn set_destination(&self, block: usize, address: usize) {
        self.entry(block)[1].store(address as u64, Relaxed);
    }

    #[inline(always)]
    fn destination(&self, object: RawObject) -> RawObject {
        let [words, first] = self.entry(object.0);
        let words_before = (words.load(Relaxed) & (bit_of(object.0) - 1)).count_ones() as usize;
        RawObject(first.load(Relaxed) as usize + words_before * OBJECT_ALIGNMENT)
    }
}

#[derive(Clone, Copy)]
pub struct FullOptions {
    pub clear_soft: bool,
    /// Also moves dense regions and large objects, to leave as much adjacent free memory as possible.
    pub thorough: bool,
}

pub fn collect(
    space: &Space,
    regions: &mut Regions,
    blocks: &mut BlockTable,
    roots: &mut dyn Roots,
    pending: &mut RawObject,
    options: FullOptions,
) {
    let occupied = |&region: &usize| !matches!(space.kind(region), Kind::FREE | Kind::LARGE_TAIL);
    let sources: Vec<_> = (0..regions.all.len()).filter(occupied).collect();
    for &region in sources.iter().filter(|&&region| !space.kind(region).is_young()) {
        blocks_of(space, region).for_each(|block| space.starts.clear_block(block));
    }

    let marks = Marks { space, unscanned: Vec::new() };
    let mut marker = Marker { marks, blocks, roots, discovered: Discovered::new(options.clear_soft) };
    marker.marks.mark(*pending);
    marker.roots.start_marking(&mut |root| marker.marks.mark(root));
    marker.drain();
    references::process(&mut marker, pending);
    let marks = marker.marks;
    roots.finish_marking();

    let plan = Plan::new(space, regions, blocks, &sources, options.thorough);
    *pending = plan.forward(*pending);
    roots.strong(false, &mut |root| *root = plan.forward(*root));
    roots.weak(false, &mut |root| *root = marks.survivor(*root).map_or(RawObject::NULL, |live| plan.forward(live)));
    sources.iter().for_each(|&region| plan.slide(region));

    sources.iter().for_each(|&region| regions.release(space, region));
    plan.result.iter().for_each(|placed| regions.occupy(space, placed.region, placed.kind, placed.used));
    regions.open_old = plan.open.map(|open| plan.result[open].region);
    blocks.blocks.reset();
}

/// The blocks in which objects of the region can start.
fn blocks_of(space: &Space, region: usize) -> impl Iterator<Item = usize> + use<> {
    let count = if space.kind(region).starts_large_object() { 1 } else { usize::MAX };
    space.bounds(region).step_by(BLOCK_BYTES).take(count)
}

struct Marks<'a> {
    space: &'a Space,
    unscanned: Vec<RawObject>,
}

impl Marks<'_> {
    fn survivor(&self, object: RawObject) -> Option<RawObject> {
        (object.is_null() || self.is_marked(object)).then_some(object)
    }
}

impl Marking for Marks<'_> {
    fn is_marked(&self, object: RawObject) -> bool {
        self.space.starts.contains(object)
    }

    #[inline(always)]
    fn mark(&mut self, object: RawObject) {
        if !object.is_null() && self.space.starts.insert(object) {
            self.unscanned.push(object);
        }
    }
}

impl SlotVisitor for Marks<'_> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        self.mark(slot.get());
    }
}

struct Marker<'a, 'r> {
    marks: Marks<'a>,
    blocks: &'r BlockTable,
    roots: &'r mut dyn Roots,
    discovered: Discovered,
}

impl Tracer for Marker<'_, '_> {
    fn discovered(&mut self) -> &mut Discovered {
        &mut self.discovered
    }

    fn survivor(&self, object: RawObject) -> Option<RawObject> {
        self.marks.survivor(object)
    }

    fn keep_alive(&mut self, slot: Slot) {
        self.marks.visit(slot);
    }

    fn drain(&mut self) {
        let model = self.marks.space.model;
        let mut last_mirror = LowAddress::NULL;
        loop {
            while let Some(object) = self.marks.unscanned.pop() {
                // SAFETY: a root or a slot referred to it.
                let view = unsafe { View::new(object, model) };
                self.blocks.add_live(object, view.size());
                if view.class.mirror != last_mirror && !view.class.mirror.is_null() {
                    last_mirror = view.class.mirror;
                    // SAFETY: a class names a root slot there.
                    self.marks.mark(unsafe { last_mirror.as_ptr::<RawObject>().read() });
                }
                view.strong_slots(&mut self.marks);
                if view.referent().is_some() {
                    references::discover(self, view);
                }
            }
            self.roots.continue_marking(&mut self.marks);
            if self.marks.unscanned.is_empty() {
                return;
            }
        }
    }
}

/// A region in use after the collection.
struct Placed {
    region: usize,
    kind: Kind,
    used: usize,
}

/// Where everything goes.
struct Plan<'a> {
    space: &'a Space,
    blocks: &'a BlockTable,
    /// For each region, whether its objects stay where they are.
    stays: Vec<bool>,
    result: Vec<Placed>,
    /// The entry of `result` that is being filled.
    open: Option<usize>,
    /// No region below this is left as a destination.
    next_destination: usize,
}

impl<'a> Plan<'a> {
    fn new(space: &'a Space, regions: &Regions, blocks: &'a BlockTable, sources: &[usize], thorough: bool) -> Self {
        let stays = vec![false; regions.all.len()];
        let mut plan = Self { space, blocks, stays, result: Vec::new(), open: None, next_destination: 0 };
        for &region in sources {
            let live: usize = blocks_of(space, region).map(|block| blocks.live_bytes(block)).sum();
            let (is_large, used) = (space.kind(region).starts_large_object(), regions.all[region].used);
            if live == 0 {
                continue;
            }
            if regions.all[region].pins > 0 || (!thorough && (is_large || live >= DENSE_BYTES)) {
                plan.stays[regions.span(region)].fill(true);
                plan.result.push(Placed { region, kind: if is_large { Kind::OLD_LARGE } else { Kind::OLD }, used });
            } else if is_large {
                let destination = plan.claim(regions.span(region).len());
                blocks.set_destination(space.bounds(region).start, space.bounds(destination).start);
                plan.result.push(Placed { region: destination, kind: Kind::OLD_LARGE, used });
            } else {
                blocks_of(space, region).for_each(|block| plan.place(block));
            }
        }
        plan
    }

    /// The next `count` adjacent regions that nothing stays in. At worst these are the source's own.
    fn claim(&mut self, count: usize) -> usize {
        while let Some(taken) = self.stays[self.next_destination..][..count].iter().rposition(|&stays| stays) {
            self.next_destination += taken + 1;
        }
        self.next_destination += count;
        self.next_destination - count
    }

    fn place(&mut self, block: usize) {
        let bytes = self.blocks.live_bytes(block);
        if bytes == 0 {
            return;
        }
        let open = self.open.filter(|&open| self.result[open].used + bytes <= REGION_BYTES).unwrap_or_else(|| {
            let region = self.claim(1);
            self.result.push(Placed { region, kind: Kind::OLD, used: 0 });
            self.result.len() - 1
        });
        self.open = Some(open);
        let placed = &mut self.result[open];
        self.blocks.set_destination(block, self.space.bounds(placed.region).start + placed.used);
        placed.used += bytes;
    }

    #[inline(always)]
    fn forward(&self, object: RawObject) -> RawObject {
        if object.is_null() || self.stays[self.space.region_of(object.0)] {
            object
        } else {
            self.blocks.destination(object)
        }
    }

    /// Updates the slots of a region's live objects, and moves them.
    fn slide(&self, region: usize) {
        let (starts, model) = (&self.space.starts, self.space.model);
        for block in blocks_of(self.space, region) {
            let objects = starts.in_block(block);
            starts.clear_block(block);
            for object in objects {
                // SAFETY: it is marked, and all that moved so far ends at or below it.
                let view = unsafe { View::new(object, model) };
                view.all_slots(&mut Forward(self));
                let destination = self.forward(object);
                if destination != object {
                    // SAFETY: whatever else was at the destination has moved or is dead.
                    unsafe { view.copy_to(destination.0, view.size()) };
                }
                starts.insert(destination);
            }
        }
    }
}

struct Forward<'p, 'a>(&'p Plan<'a>);

impl SlotVisitor for Forward<'_, '_> {
    #[inline(always)]
    fn visit(&mut self, slot: Slot) {
        slot.set(self.0.forward(slot.get()));
    }
}
