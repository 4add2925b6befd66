//! Heap images: objects as the bytes that they have on the heap, which another process copies into its own.
//!
//! The objects of a graph are numbered. In an image, a reference is zero or one more than a number, and a [`Header`] stands
//! in the place of the mark. Some numbers are those of *outside* objects, which the reader supplies.

use std::hash::{BuildHasher, Hash, Hasher};

use classfile::BasicType;
use heap::{HeapSlot, LARGEST_SMALL_OBJECT, RawObject};
use layout::MarkWord;
use metadata::{Class, Field};
use rustc_hash::{FxBuildHasher, FxHasher};
use vmdata::ObjectMap;

use crate::identity::assigned_identity_hash;
use crate::{Object, Raw, Thread, Value, heap, model};

struct Header {
    class: u32,
    /// Zero if none has been assigned.
    hash: u32,
}

impl Header {
    fn to_bytes(&self) -> [u8; size_of::<MarkWord>()] {
        (u64::from(self.class) << 32 | u64::from(self.hash)).to_ne_bytes()
    }

    fn from_bytes(bytes: [u8; size_of::<MarkWord>()]) -> Self {
        let word = u64::from_ne_bytes(bytes);
        Self { class: (word >> 32) as u32, hash: word as u32 }
    }
}

/// Whether an image can hold the object: it is small, has no flat slots, and neither the collector nor the VM treats it specially.
pub fn can_hold(object: &Object) -> bool {
    let class = object.class();
    matches!(class.head.object_map, ObjectMap::Instance { .. } | ObjectMap::Array { .. })
        && !class.head.has_finalizer
        && !class.storage.array().is_special()
        && class.instance_fields().all(|field| field.flat().is_err())
        && object.size() <= LARGEST_SMALL_OBJECT
}

/// A digest of what the layouts of all objects depend on.
pub fn model_digest() -> u64 {
    FxBuildHasher.hash_one((model().header_size(), model().reference_size(), model().aligns_elements()))
}

/// A digest of where the objects of a class have their fields or elements.
pub fn layout_digest(class: &Class) -> u64 {
    let mut hasher = FxHasher::default();
    (model_digest(), class.head.instance_size).hash(&mut hasher);
    class.instance_fields().for_each(|field| (field.offset, field.flat().is_ok()).hash(&mut hasher));
    hasher.finish()
}

/// Appends an object that an image [can hold](can_hold), with the number of its class. Of an instance, only `fields` are
/// kept. `number_of` is told of each object that it refers to.
pub fn append(
    image: &mut Vec<u8>,
    object: &Object,
    class: u32,
    fields: &[&Field],
    mut number_of: impl FnMut(&Object) -> u32,
) {
    assert!(can_hold(object));
    let start = image.len();
    image.resize(start + object.size(), 0);
    let mut put = |offset: u32, bytes: &[u8]| image[start + offset as usize..][..bytes.len()].copy_from_slice(bytes);
    put(MarkWord::OFFSET, &Header { class, hash: assigned_identity_hash(object).unwrap_or(0) }.to_bytes());
    let mut places: Vec<_> =
        fields.iter().map(|field| (field.offset, field.basic_type(), object.read(field))).collect();
    if let Some(ty) = object.element_type() {
        put(model().array_length_offset(), &(object.length() as u32).to_ne_bytes());
        let offset = |index| model().array_base(ty) + index as u32 * model().size_of(ty);
        places.extend((0..object.length()).map(|index| (offset(index), ty, object.read_element(index))));
    }
    for (offset, ty, value) in places {
        let bits = match value {
            Value::Reference(target) => target.map_or(0, |target| u64::from(number_of(&target)) + 1),
            primitive => primitive.primitive_bits(),
        };
        put(offset, &bits.to_le_bytes()[..model().size_of(ty) as usize]);
    }
}

/// Copies an image into eden, and answers all `count` objects by their numbers. `outside` has the others, with their numbers in rising
/// order. `None` if the heap has no room.
///
/// # Safety
/// The image was made by [`append`], in the order of the numbers, for classes with the same [`layout_digest`]. Each outside object
/// has the class that it had then.
pub unsafe fn restore<'t>(
    thread: &'t Thread,
    mut image: &[u8],
    classes: &[&Class],
    outside: &[(u32, Object)],
    count: usize,
) -> Option<Vec<Raw<'t>>> {
    let (model, mut pending) = (model(), outside);
    let mut objects = Vec::with_capacity(count);
    loop {
        if let Some(((_, object), rest)) = pending.split_first().filter(|(first, _)| first.0 as usize == objects.len())
        {
            objects.push(object.raw(thread));
            pending = rest;
            continue;
        }
        let Some(&header) = image.first_chunk() else { break };
        let Header { class, hash } = Header::from_bytes(header);
        let head = &classes[class as usize].head;
        let size = match head.object_map {
            ObjectMap::Array { element } => {
                let length = image[model.array_length_offset() as usize..].first_chunk()?;
                model.array_size(element, u32::from_ne_bytes(*length) as usize)
            }
            _ => head.instance_size as usize,
        };
        let (bytes, address) = (image.split_off(..size)?, heap().allocate_without_pause(&thread.head, size)?);
        // SAFETY: the memory is fresh and has that size. No collection runs before the numbers in the copy are replaced, or else
        // nothing refers to it.
        unsafe {
            RawObject(address).field::<u8>(0).copy_from_nonoverlapping(bytes.as_ptr(), size);
            let object = RawObject::initialize(address, head, model);
            object.field::<MarkWord>(MarkWord::OFFSET as usize).write(head.initial_mark.with_hash(hash));
            objects.push(Raw::new(thread, object));
        }
    }
    let relocate = |slot: HeapSlot| {
        // SAFETY: the slot is a reference of a young copy, so it needs no barrier. Its low half has the number.
        unsafe {
            if let Some(number) = RawObject(slot.0).field::<u32>(0).read().checked_sub(1) {
                slot.store(model, RawObject(objects[number as usize].address()));
            }
        }
    };
    let mut outside = outside.iter().map(|&(number, _)| number as usize).peekable();
    for (_, object) in objects.iter().enumerate().filter(|(number, _)| outside.next_if_eq(number).is_none()) {
        let object = RawObject(object.address());
        let relocate_all = |offset: u32, count: usize| {
            (0..count)
                .for_each(|index| relocate(object.slot(offset as usize + index * model.reference_size() as usize)));
        };
        // SAFETY: the copy has its header, and an array its length.
        unsafe {
            match object.class(model).object_map {
                ObjectMap::Instance { references } => {
                    references.iter().for_each(|it| relocate_all(it.offset, it.count as usize))
                }
                ObjectMap::Array { element: element @ BasicType::Reference } => {
                    relocate_all(model.array_base(element), object.array_length(model));
                }
                _ => {}
            }
        }
    }
    Some(objects)
}
