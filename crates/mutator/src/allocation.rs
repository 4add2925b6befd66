//! Allocating objects, from the thread's TLAB if they fit. The heap hands out zeroed memory, so only headers are
//! written here.

use std::sync::atomic::Ordering::{Relaxed, Release};

use classfile::BasicType;
use heap::RawObject;
use metadata::{Class, known};
use vmdata::ObjectMap;

use crate::mirrors::ClassMirror;
use crate::object::signed;
use crate::object::{Object, Primitive, Result};
use crate::thread::Thread;
use crate::upcalls::Shortage;
use crate::{barriers, heap, model, mutator, ownership};

/// The longest array, as on HotSpot.
const MAX_ARRAY_LENGTH: usize = i32::MAX as usize - 2;

/// Whether each object that is allocated here goes to [`Upcalls::allocated`](crate::Upcalls::allocated). Generated code
/// comes here only with those that do not fit its TLAB.
pub fn observe_allocations(is_on: bool) {
    mutator().observes_allocations.store(is_on, Relaxed);
}

/// # Safety
/// Both objects have this size.
#[inline]
unsafe fn copy_body(from: RawObject, to: RawObject, size: usize) {
    let body = model().header_size() as usize;
    let aligned = body.next_multiple_of(8);
    // SAFETY: the caller's promise, and each range is aligned to the unit that it is copied in.
    unsafe {
        if body < aligned {
            to.field::<u32>(body).write_volatile(from.field::<u32>(body).read_volatile());
        }
        barriers::copy_elements(from.field(aligned), to.field(aligned), (size - aligned) / 8, 8);
    }
}

impl Object {
    /// An instance with every field zero. The caller sees to the class's initialization.
    pub fn allocate(thread: &mut Thread, class: &Class) -> Result<Object> {
        assert!(class.is_instantiable(), "{class} has no instances");
        let object = Self::with_size(thread, class, class.head.instance_size as usize)?;
        ownership::own_new_object(thread, &object);
        Ok(object.observed(thread))
    }

    /// An array of exactly this class, which decides whether it is flat.
    pub fn new_array(thread: &mut Thread, array_class: &Class, length: usize) -> Result<Object> {
        if length > MAX_ARRAY_LENGTH {
            return Err(mutator().upcalls.out_of_memory(thread, Shortage::ArrayTooLong));
        }
        let size = match array_class.head.object_map {
            ObjectMap::Array { element } => model().array_size(element, length),
            ObjectMap::FlatArray(elements) => elements.array_size(length),
            _ => panic!("{array_class} is no array class"),
        };
        loop {
            let array = Self::with_size(thread, array_class, size)?;
            // SAFETY: an array's length lies there, and nothing has seen the array yet.
            unsafe { array.current().field::<u32>(model().array_length_offset() as usize).write(length as u32) };
            ownership::own_new_object(thread, &array);
            let array = array.observed(thread);
            // It may have taken the way back while it was observed, but the caller counts on its layout.
            if array.class() == array_class {
                return Ok(array);
            }
        }
    }

    /// A `java.lang.Class` for this class, with room for its static fields. The caller fills its declared fields.
    pub fn new_mirror(thread: &mut Thread, class: &Class) -> Result<Object> {
        let (size, static_references) = class.mirror_layout();
        let mirror = Self::with_size(thread, known::class::CLASS.loaded(), size as usize)?;
        mirror.set(&known::class::VM_CLASS, class.address().0.cast_signed());
        mirror.set(&known::class::VM_SIZE, size.cast_signed());
        mirror.set(&known::class::VM_STATIC_REFERENCES, static_references.cast_signed());
        Ok(mirror)
    }

    /// A copy of the fields or elements, with a header of its own. The object must not be a flat array. Guarded slots
    /// may be torn in the copy, so the caller copies those again under their protocol.
    pub(crate) fn copy_bits(&self, thread: &mut Thread) -> Result<Object> {
        let size = self.size();
        let copy = Self::with_size(thread, self.class(), size)?;
        let body = model().header_size() as usize;

        let (from, to) = (self.current(), copy.current());
        // SAFETY: both objects have this size.
        let copy_body = || unsafe { copy_body(from, to, size) };
        if self.element_type().is_none_or(BasicType::is_reference) {
            // SAFETY: with its body, the copy is an object.
            unsafe { barriers::write_range(to, body..size, copy_body) };
        } else {
            copy_body();
        }
        Ok(copy)
    }

    /// An instance from what is left of the TLAB, with the fields of `original` or with zeros. `None` if that is full, or
    /// the class is of values, has wide flat fields or has a finalizer. Reaches no safepoint.
    ///
    /// # Safety
    /// `original` is an instance of the class.
    #[inline]
    pub unsafe fn try_allocate(thread: &Thread, class: &Class, original: Option<RawObject>) -> Option<RawObject> {
        let (head, size) = (&thread.head, class.head.instance_size as usize);
        let is_plain = !class.head.has_finalizer && !class.has_wide_fields() && !class.is_concrete_value_class();
        let top = is_plain.then(|| heap::bump_tlab(head, size))??;
        // SAFETY: the memory is fresh and zeroed. It is young, so it needs no card marks.
        let object = unsafe { RawObject::initialize(top, &class.head, model()) };
        // SAFETY: both have this size.
        original.into_iter().for_each(|original| unsafe { copy_body(original, object, size) });
        std::sync::atomic::fence(Release);
        Some(object)
    }

    pub fn new_primitive_array<T: Primitive>(thread: &mut Thread, elements: &[T]) -> Result<Object> {
        let array = Self::new_array(thread, Class::primitive_array(T::TYPE), elements.len())?;
        array.write_range(0, elements);
        Ok(array)
    }

    pub fn new_byte_array(thread: &mut Thread, bytes: &[u8]) -> Result<Object> {
        Self::new_primitive_array(thread, signed(bytes))
    }

    /// Compiled code stores to a new instance without a barrier. So if the observer has let it grow old, its cards are
    /// dirtied.
    #[inline]
    pub(crate) fn observed(self, thread: &mut Thread) -> Self {
        if mutator().observes_allocations.load(Relaxed) {
            mutator().upcalls.allocated(thread, &self);
            if !self.class().is_array() {
                // SAFETY: a handle holds an object.
                unsafe { heap().mark_cards(self.current(), 0..self.size()) };
            }
        }
        self
    }

    /// An object with only its header set. Whatever else its size depends on must be stored before the next safepoint.
    fn with_size(thread: &mut Thread, class: &Class, bytes: usize) -> Result<Object> {
        locks::assert_none_held();
        let address = if let Some(address) = heap::bump_tlab(&thread.head, bytes) {
            address
        } else {
            // The class may have come from a register of compiled code, which keeps nothing alive.
            let _kept = class.keep_alive(thread);
            mutator().upcalls.allocate(thread, class, bytes)?
        };
        // SAFETY: the memory is fresh and zeroed.
        let object = unsafe { Self::from_raw(thread, RawObject::initialize(address, &class.head, model())) };
        Ok(object.expect("the heap does not start at zero"))
    }
}
