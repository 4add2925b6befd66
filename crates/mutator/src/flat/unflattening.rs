//! The way back: turns a flat array into one of references, and a long instance into a short one, in place.
//!
//! The world is stopped, so no access is half done and every slot is whole. The values are first *staged* outside the heap,
//! as images of their heap copies, and equal ones share a copy. Only if the copies fit is the holder changed. So a
//! conversion happens whole or not at all, needs no collection, and can use the memory that it frees.
//!
//! Compiled frames that hold a converted array must be deoptimized before the world goes on. An instance may be converted
//! only if no frame, handle or constant refers to it directly.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use classfile::BasicType;
use heap::{RawObject, Urgency};
use layout::MarkWord;
use metadata::{ArrayStorage, Class, Flat};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::slot::Slot;
use crate::object::Object;
use crate::ownership::Right;
use crate::thread::StoppedWorld;
use crate::{Thread, barriers, heap, model, mutator};

const WORD: usize = size_of::<u64>();

/// How many arrays have ceased to be flat.
#[inline]
pub fn conversions() -> u64 {
    mutator().conversions.load(Relaxed)
}

/// Whether the object is an array that has ceased to be flat.
///
/// # Safety
/// It is an object or null.
pub unsafe fn was_flat(object: RawObject) -> bool {
    // SAFETY: the caller's promise.
    !object.is_null()
        && unsafe { object.mark().0 & MarkWord::MOVED_BIT != 0 && class_of(object).storage.array().flat.is_none() }
}

/// # Safety
/// It is an object, or the image of one.
unsafe fn class_of<'a>(object: RawObject) -> &'a Class {
    // SAFETY: the caller's promise, and every `ClassHead` is the start of a `Class`.
    unsafe { Class::at(heap::class_decoding::class_of(object).address) }
}

/// All that tells two values apart: the class, and the words after the mark. Padding is zero.
///
/// # Safety
/// It is a value or the image of one, and stays where it is.
unsafe fn identity_of<'a>(value: RawObject) -> (u32, &'a [u64]) {
    // SAFETY: the caller's promise.
    unsafe {
        let head = &class_of(value).head;
        (head.address.0, std::slice::from_raw_parts(value.field(WORD), head.instance_size as usize / WORD - 1))
    }
}

/// Where the copy of a value is.
#[derive(Clone, Copy)]
enum Copy {
    OnHeap(RawObject),
    /// At this index of the images.
    Staged(usize),
}

/// Converts objects, and remembers one heap copy of each value that it has met.
pub struct Unflattener<'w> {
    world: &'w StoppedWorld<'w>,
    copies: Vec<Copy>,
    /// An index of `copies` for each hash. A value whose hash another has is just not shared.
    by_hash: FxHashMap<u64, u32>,
    images: Vec<u64>,
}

impl<'w> Unflattener<'w> {
    pub fn new(world: &'w StoppedWorld<'w>) -> Self {
        Self { world, copies: Vec::new(), by_hash: FxHashMap::default(), images: Vec::new() }
    }

    pub fn thread(&self) -> &Thread {
        self.world.thread()
    }

    /// The size that the object would have with references. `None` if it has them already, or would grow.
    pub fn size_with_references(holder: &Object) -> Option<usize> {
        let class = holder.class();
        let size = match class.storage.array().flat {
            Some(_) => model().array_size(BasicType::Reference, holder.length()),
            None if !class.has_wide_fields() || holder.is_short() => return None,
            None => class.short_size() as usize,
        };
        Some(size).filter(|&size| size <= holder.size())
    }

    /// A hash of a value's class and bits. References count by address.
    pub fn hash_of(value: &Object) -> u64 {
        assert!(value.is_value());
        // SAFETY: it is a value, and nothing moves meanwhile.
        FxBuildHasher.hash_one(unsafe { identity_of(value.current()) })
    }

    /// Shows the class and the [hash](Self::hash_of) of each value that a conversion would have to put on the heap.
    pub fn for_each_value<'a>(&mut self, holder: &'a Object, mut visit: impl FnMut(&'a Class, u64)) {
        for (flat, index) in slots_of(holder) {
            if let Some(image) = self.stage(holder, flat, index) {
                // SAFETY: it has just been made.
                visit(flat.class, FxBuildHasher.hash_one(unsafe { identity_of(image) }));
            }
            self.images.clear();
        }
    }

    /// The first value that it has met with the class and the bits of this one, which must be fully constructed.
    pub fn share(&mut self, value: &Object) -> Object {
        assert!(value.is_value());
        let index = self.intern(value.current(), Copy::OnHeap(value.current()));
        // SAFETY: between conversions all copies are objects.
        unsafe { value.another(self.locate(index)) }.expect("a copy is not null")
    }

    /// Gives the object references in place of its flat values. Fails, with nothing changed, if the heap has no room.
    ///
    /// # Safety
    /// The caller sees to the frames that refer to the object, as the module's comment says.
    pub unsafe fn unflatten(&mut self, holder: &Object) -> bool {
        let Some(new_size) = Self::size_with_references(holder) else { return false };
        let first_new = self.copies.len();
        let choose = |(flat, index)| {
            let start = self.images.len();
            let chosen = self.stage(holder, flat, index).map(|image| self.intern(image, Copy::Staged(start)));
            if !chosen.is_some_and(|it| matches!(self.copies[it as usize], Copy::Staged(at) if at == start)) {
                self.images.truncate(start);
            }
            chosen.map_or(0, |index| index + 1)
        };
        let choices: Vec<u32> = slots_of(holder).map(choose).collect();
        // SAFETY: the holder is long. Shrinking may free its end, so this is read first.
        let read =
            |(from, to): (u32, u32)| (to as usize, unsafe { holder.current().field::<u8>(from as usize).read() });
        let displaced: Vec<_> = holder.class().displaced_bytes().map(read).collect();
        // SAFETY: the world is stopped, and the header is rewritten next.
        let fits = unsafe { heap().try_shrinking(holder.current(), new_size, self.images.len() * WORD) };
        if fits {
            // SAFETY: as above, and the caller's promise.
            unsafe { self.commit(holder, first_new, &choices, &displaced) };
        } else {
            for index in first_new..self.copies.len() {
                // SAFETY: the images are still there.
                let hash = FxBuildHasher.hash_one(unsafe { identity_of(self.locate(index as u32)) });
                self.by_hash.remove(&hash);
            }
            self.copies.truncate(first_new);
        }
        self.images.clear();
        fits
    }

    /// # Safety
    /// The heap has shrunk the holder. There is a choice for each of its slots: zero for null, or one more than an index of the copies.
    /// `displaced` are the bytes of an instance that move, with their new offsets.
    unsafe fn commit(&mut self, holder: &Object, first_new: usize, choices: &[u32], displaced: &[(usize, u8)]) {
        let (class, raw, model, head) = (holder.class(), holder.current(), model(), &self.world.thread().head);
        // SAFETY: the caller's promise. No collection sees the holder before its references are stored.
        unsafe {
            let start = if class.is_array() {
                raw.unflatten_header(&class.variant(ArrayStorage { flat: None, ..class.storage.array() }).head, model);
                mutator().conversions.fetch_add(1, Relaxed);
                model.array_base(BasicType::Reference)
            } else {
                raw.mark_cell().fetch_or(MarkWord::SHORT_BIT, Relaxed);
                let moved = || displaced.iter().for_each(|&(offset, bits)| raw.field::<u8>(offset).write(bits));
                barriers::write_range(raw, 0..class.head.short_start as usize, moved);
                class.head.short_start
            };
            for index in first_new..self.copies.len() {
                let image = self.locate(index as u32);
                let size = class_of(image).head.instance_size as usize;
                let address =
                    heap().allocate(head, size).or_else(|| heap().allocate_urgently(head, size, Urgency::Frame));
                let copy = RawObject(address.expect("the heap has promised room"));
                barriers::write_range(copy, 0..size, || {
                    image.field::<u8>(0).copy_to_nonoverlapping(copy.field(0), size)
                });
                self.copies[index] = Copy::OnHeap(copy);
            }
            for (&choice, offset) in choices.iter().zip((start as usize..).step_by(model.reference_size() as usize)) {
                barriers::store(raw.slot(offset), choice.checked_sub(1).map_or(RawObject::NULL, |it| self.locate(it)));
            }
        }
    }

    /// Appends the image of a slot's value, unless that is null. The address is good until the next one is appended.
    fn stage(&mut self, holder: &Object, flat: &Flat, index: usize) -> Option<RawObject> {
        let make = || {
            let (start, head) = (self.images.len(), &flat.class.head);
            self.images.resize(start + head.instance_size as usize / WORD, 0);
            // SAFETY: that is enough zeroed memory.
            unsafe { RawObject::initialize(self.images[start..].as_mut_ptr().expose_provenance(), head, model()) }
        };
        // SAFETY: the holder has the slot, which nobody else accesses now.
        Some(unsafe { Slot::new(holder.current(), flat, index, Right::Direct).read_into(make) })
            .filter(|it| !it.is_null())
    }

    fn locate(&self, index: u32) -> RawObject {
        match self.copies[index as usize] {
            Copy::OnHeap(object) => object,
            Copy::Staged(start) => RawObject(self.images[start..].as_ptr().expose_provenance()),
        }
    }

    /// The index of a copy that equals `value`. If there is none, `own` becomes one.
    fn intern(&mut self, value: RawObject, own: Copy) -> u32 {
        // SAFETY: both are values or images.
        let (identity, next) = (unsafe { identity_of(value) }, self.copies.len() as u32);
        let known = *self.by_hash.entry(FxBuildHasher.hash_one(identity)).or_insert(next);
        // SAFETY: as above.
        if known != next && unsafe { identity_of(self.locate(known)) } == identity {
            return known;
        }
        self.copies.push(own);
        next
    }
}

/// The layout and the index of each element of a flat array, or of each wide field of a long instance.
fn slots_of(holder: &Object) -> impl Iterator<Item = (&Flat<'_>, usize)> {
    let class = holder.class();
    let elements =
        class.storage.array().flat.into_iter().flat_map(|flat| (0..holder.length()).map(move |index| (flat, index)));
    elements.chain(class.wide_fields().iter().map(|&flat| (flat, 0)))
}
