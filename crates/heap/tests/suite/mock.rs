//! A VM with one thread and a few classes. Objects are named by their index in a table of strong roots.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use classfile::BasicType;
use heap::{Errand, Heap, HeapConfig, HeapSlot, Outcome, RawObject, Request, RootPart, RootParts, Roots};
use layout::{CLASS_ALIGNMENT, MarkWord, ObjectModel, ReferenceRange};
use vmdata::barrier::{CARD_SHIFT, DIRTY, REGION_SHIFT};
use vmdata::{ClassHead, LowAddress, ObjectMap, ReferenceFields, ReferenceStrength, ThreadHead, low_memory};

/// Instances keep two `u32`s after the longest header, and then their references.
const SIZE_OFFSET: u32 = 16;
const COUNT_OFFSET: u32 = 20;
const FIRST_SLOT: u32 = 24;

/// The slots of a `Reference`.
pub const NEXT: usize = 0;
pub const REFERENT: usize = 1;
pub const DISCOVERED: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    /// Has three slots.
    Node,
    Objects(usize),
    Bytes(usize),
    /// Has one declared slot, and this many static ones.
    Mirror(usize),
    Reference(ReferenceStrength),
}

impl Type {
    pub fn slots(self) -> usize {
        match self {
            Self::Node | Self::Reference(_) => 3,
            Self::Objects(length) => length,
            Self::Bytes(_) => 0,
            Self::Mirror(statics) => 1 + statics,
        }
    }
}

#[derive(Default)]
pub struct RootTable {
    pub strong: Vec<RawObject>,
    pub weak: Vec<RawObject>,
}

impl Roots for RootTable {
    fn parts(&mut self, _: bool) -> RootParts<'_> {
        fn parts(slots: &mut [RawObject]) -> Vec<RootPart<'_>> {
            slots
                .chunks_mut(7)
                .map(|slots| -> RootPart { Box::new(|visit| slots.iter_mut().for_each(visit)) })
                .collect()
        }
        RootParts { strong: parts(&mut self.strong), weak: parts(&mut self.weak) }
    }
}

pub struct Vm {
    pub heap: Heap,
    pub thread: ThreadHead,
    pub roots: RootTable,
    /// Makes every allocation an urgent one.
    pub urgency: Option<heap::Urgency>,
    /// Node, objects, bytes, mirror, and then the references by strength.
    classes: Vec<&'static ClassHead>,
}

fn define(model: ObjectModel, object_map: ObjectMap, instance_size: u32) -> &'static ClassHead {
    const ARENA_BYTES: usize = 1 << 20;
    static ARENA: LazyLock<LowAddress> = LazyLock::new(|| low_memory::reserve(ARENA_BYTES, false).unwrap());
    static USED: AtomicUsize = AtomicUsize::new(0);
    let offset = USED.fetch_add(CLASS_ALIGNMENT, Relaxed);
    assert!(offset < ARENA_BYTES);
    let address = LowAddress::new(ARENA.get() + offset);
    // SAFETY: the memory is ours, and zeros are valid for every other field.
    unsafe {
        let class = address.as_ptr::<ClassHead>();
        (&raw mut (*class).object_map).write(object_map);
        (*class).initial_mark = model.initial_mark(address.0, false);
        (*class).address = address;
        (*class).instance_size = instance_size;
        &*class
    }
}

impl Vm {
    /// A heap of `mebibytes` that verifies itself.
    pub fn verified(mebibytes: usize) -> Self {
        Self::new(HeapConfig { verify: true, verify_before: true, ..HeapConfig::new(mebibytes << 20) })
    }

    /// For a test that depends on when collections are due.
    pub fn verified_with_eden(mebibytes: usize, eden: usize) -> Self {
        let young_bytes = Some(eden << 20);
        Self::new(HeapConfig { verify: true, verify_before: true, young_bytes, ..HeapConfig::new(mebibytes << 20) })
    }

    pub fn new(config: HeapConfig) -> Self {
        use ReferenceStrength::*;
        let heap = Heap::new(config).unwrap();
        let model = heap.model();
        let slot = |index: usize| FIRST_SLOT + index as u32 * model.reference_size();
        let slots = |count| &*vec![ReferenceRange { offset: FIRST_SLOT, count }].leak();
        let size = slot(3).next_multiple_of(8);
        let fields = ReferenceFields { referent: slot(REFERENT), next: slot(NEXT), discovered: slot(DISCOVERED) };
        let fields = &*Box::leak(Box::new(fields));
        let mirror =
            ObjectMap::Mirror { references: slots(1), size_offset: SIZE_OFFSET, static_count_offset: COUNT_OFFSET };
        let mut classes = vec![
            define(model, ObjectMap::Instance { references: slots(3) }, size),
            define(model, ObjectMap::Array { element: BasicType::Reference }, 0),
            define(model, ObjectMap::Array { element: BasicType::Byte }, 0),
            define(model, mirror, slot(1)),
        ];
        let reference = |strength| define(model, ObjectMap::Reference { references: slots(1), strength, fields }, size);
        classes.extend([Soft, Weak, Final, Phantom].map(reference));
        Self { heap, thread: ThreadHead::default(), roots: RootTable::default(), urgency: None, classes }
    }

    pub fn collect(&mut self, request: Request) -> Outcome {
        while self.heap.next_to_populate().is_some() {}
        self.heap.retire(&self.thread);
        // SAFETY: there is one thread, and tests keep what they use in the root table.
        unsafe { self.heap.collect(request, &mut self.roots) }
    }

    pub fn collect_young(&mut self) -> Outcome {
        self.collect(Request::YOUNG)
    }

    /// Does the background's work, but yields after being asked so many times.
    pub fn work(&self, rounds: usize) -> Errand {
        let asked = AtomicUsize::new(0);
        // SAFETY: there is one thread.
        unsafe { self.heap.work_concurrently(&|| asked.fetch_add(1, Relaxed) >= rounds) }
    }

    /// Takes the running cycle to its end, and answers the steps of its pauses.
    pub fn end_cycle(&mut self) -> Vec<Option<heap::CycleStep>> {
        let mut steps = Vec::new();
        while self.heap.cycles().ended < self.heap.cycles().started {
            self.work(usize::MAX);
            steps.push(self.collect_young().step);
        }
        steps
    }

    /// Allocates, and collects if it must. `None` is out of memory.
    pub fn allocate(&mut self, ty: Type) -> Option<RawObject> {
        let model = self.heap.model();
        let instance = (FIRST_SLOT as usize + ty.slots() * model.reference_size() as usize).next_multiple_of(8);
        let (class, size) = match ty {
            Type::Node => (0, instance),
            Type::Objects(length) => (1, model.array_size(BasicType::Reference, length)),
            Type::Bytes(length) => (2, model.array_size(BasicType::Byte, length)),
            Type::Mirror(_) => (3, instance),
            Type::Reference(strength) => (4 + strength as usize, instance),
        };
        let first_try = match self.urgency {
            Some(urgency) => Some(self.heap.allocate_urgently(&self.thread, size, urgency)?),
            None => self.heap.allocate(&self.thread, size),
        };
        let address = match first_try {
            Some(address) => address,
            None if self.collect(Request::for_allocation(size)).out_of_memory => return None,
            None => self.heap.allocate(&self.thread, size).expect("the collection made room"),
        };
        // SAFETY: the memory is fresh and large enough.
        unsafe {
            assert!(std::slice::from_raw_parts(address as *const u64, size / 8).iter().all(|&word| word == 0));
            let object = RawObject::initialize(address, self.classes[class], model);
            let write = |offset: u32, value: usize| object.field::<u32>(offset as usize).write(value as u32);
            match ty {
                Type::Objects(length) | Type::Bytes(length) => write(model.array_length_offset(), length),
                Type::Mirror(statics) => {
                    write(SIZE_OFFSET, size);
                    write(COUNT_OFFSET, statics);
                }
                _ => {}
            }
            Some(object)
        }
    }

    /// Allocates into a new strong root.
    pub fn root(&mut self, ty: Type) -> usize {
        let object = self.allocate(ty).expect("there is room");
        self.roots.strong.push(object);
        self.roots.strong.len() - 1
    }

    pub fn at(&self, root: usize) -> RawObject {
        self.roots.strong[root]
    }

    pub fn slot(&self, object: RawObject, index: usize) -> HeapSlot {
        let model = self.heap.model();
        // SAFETY: tests pass live objects.
        let is_array = matches!(unsafe { object.class(model) }.object_map, ObjectMap::Array { .. });
        let first = if is_array { model.array_base(BasicType::Reference) } else { FIRST_SLOT };
        object.slot(first as usize + index * model.reference_size() as usize)
    }

    pub fn get(&self, object: RawObject, index: usize) -> RawObject {
        // SAFETY: tests pass live objects and their slots.
        unsafe { self.slot(object, index).load(self.heap.model()) }
    }

    pub fn set_without_barrier(&self, object: RawObject, index: usize, value: RawObject) {
        // SAFETY: tests pass live objects and their slots.
        unsafe { self.slot(object, index).store(self.heap.model(), value) }
    }

    /// Stores with the barrier of generated code.
    pub fn set(&self, object: RawObject, index: usize, value: RawObject) {
        self.set_without_barrier(object, index, value);
        let (slot, barrier) = (self.slot(object, index).0, self.heap.barrier_state());
        let entry = |table: i32, shift: u32| (slot >> shift).wrapping_add_signed(table as isize) as *mut u8;
        // SAFETY: the tables cover the heap.
        unsafe {
            if entry(barrier.cards, CARD_SHIFT).replace(DIRTY) != DIRTY {
                entry(barrier.summary, REGION_SHIFT).write(DIRTY);
            }
        }
    }

    pub fn mark(&self, object: RawObject) -> MarkWord {
        // SAFETY: tests pass live objects.
        unsafe { object.mark() }
    }

    pub fn set_mark(&self, object: RawObject, mark: MarkWord) {
        // SAFETY: tests pass live objects.
        unsafe { object.mark_cell() }.store(mark.0, Relaxed);
    }

    pub fn bytes(&mut self, array: RawObject) -> &mut [u8] {
        let model = self.heap.model();
        let first = array.field(model.array_base(BasicType::Byte) as usize);
        // SAFETY: tests pass live byte arrays.
        unsafe { std::slice::from_raw_parts_mut(first, array.array_length(model)) }
    }
}
