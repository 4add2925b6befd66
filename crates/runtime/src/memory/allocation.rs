//! Making objects. The heap hands out zeroed memory, so only headers are written here.

use classfile::BasicType;
use heap::RawObject;
use vmdata::ObjectMap;

use super::array::{copy_elements, mark_cards};
use super::{collection, flat};
use crate::exceptions::{HEAP_EXHAUSTED, NEGATIVE_ARRAY_SIZE};
use crate::{Class, Object, Result, Thread, arguments, known, vm};

/// The longest array, as on HotSpot.
const MAX_ARRAY_LENGTH: usize = i32::MAX as usize - 2;

impl Object {
    /// An instance with every field zero. The caller sees to the class's initialization.
    pub fn allocate(thread: &Thread, class: &'static Class) -> Result<Object> {
        assert!(class.is_instantiable(), "{class} has no instances");
        let object = Self::with_size(thread, class, class.head.instance_size as usize)?;
        flat::own_new_object(&object);
        Ok(object)
    }

    /// An object becomes finalizable when `Object`'s constructor completes for it, or when it is a clone (JLS 12.6.1).
    pub(crate) fn register_finalizer(&self) -> Result<()> {
        if self.class().head.has_finalizer {
            known::finalizer::REGISTER.call(self.thread(), arguments![self])?;
        }
        Ok(())
    }

    /// An array of exactly this class, and so of its layout.
    pub fn new_array(thread: &Thread, array_class: &'static Class, length: usize) -> Result<Object> {
        if length > MAX_ARRAY_LENGTH {
            return Err(thread.exhausted("Requested array size exceeds VM limit"));
        }
        let size = match array_class.head.object_map {
            ObjectMap::Array { element } => vm().model.array_size(element, length),
            ObjectMap::FlatArray(elements) => elements.array_size(length),
            _ => panic!("{array_class} is no array class"),
        };
        let array = Self::with_size(thread, array_class, size)?;
        // SAFETY: an array's length lies there, and nothing has seen the array yet.
        unsafe { array.raw().field::<u32>(vm().model.array_length_offset() as usize).write(length as u32) };
        flat::own_new_object(&array);
        Ok(array)
    }

    /// Nested arrays, as `multianewarray` makes them, in the best layouts. There is at least one length.
    pub fn new_arrays(thread: &Thread, array_class: &'static Class, lengths: &[i32]) -> Result<Object> {
        lengths.iter().try_for_each(|&length| Self::checked_length(thread, length).map(drop))?;
        let array = Self::new_array_in_best_layout(thread, array_class, lengths[0] as usize)?;
        if let (Some(component), inner @ [_, ..]) = (array_class.component(), &lengths[1..]) {
            for index in 0..array.length() {
                array.set_element(index, Some(&Self::new_arrays(thread, component, inner)?));
            }
        }
        Ok(array)
    }

    pub fn checked_length(thread: &Thread, length: i32) -> Result<usize> {
        usize::try_from(length).map_err(|_| thread.throw(&NEGATIVE_ARRAY_SIZE, length))
    }

    /// A mirror with room for static fields, of which the first `static_references` are references.
    pub(crate) fn new_mirror(thread: &Thread, size: u32, static_references: u32) -> Result<Object> {
        let mirror = Self::with_size(thread, known::class::CLASS.loaded(), size as usize)?;
        mirror.set(&known::class::VM_SIZE, size.cast_signed());
        mirror.set(&known::class::VM_STATIC_REFERENCES, static_references.cast_signed());
        Ok(mirror)
    }

    /// A copy with a header of its own, as `Object.clone` makes it.
    pub fn shallow_copy(&self) -> Result<Object> {
        if self.class().storage.array.flat.is_some() {
            let copy = self.new_array_alike(self.length())?;
            return flat::copy_between_layouts((self, 0), (&copy, 0), self.length(), |_| true).map(|_| copy);
        }
        let size = self.size();
        let copy = Self::with_size(self.thread(), self.class(), size)?;
        let body = vm().model.header_size() as usize;
        let aligned = body.next_multiple_of(8);
        let (from, to) = (self.raw(), copy.raw());
        // SAFETY: both objects have this size, and each range is aligned to the unit that it is copied in.
        unsafe {
            copy_elements(from.field(body), to.field(body), (aligned - body) / 4, 4);
            copy_elements(from.field(aligned), to.field(aligned), (size - aligned) / 8, 8);
        }
        if self.element_type().is_none_or(BasicType::is_reference) {
            mark_cards(to, body..size);
        }
        if self.class().storage.owner.is_some() {
            copy.mend_guarded_slots(self);
        }
        copy.register_finalizer()?;
        Ok(copy)
    }

    /// An object with only its header set. Whatever else its size depends on must be stored before the next safepoint.
    fn with_size(thread: &Thread, class: &'static Class, bytes: usize) -> Result<Object> {
        let head = &thread.head;
        let top = head.tlab_top.get();
        let address = if bytes <= head.tlab_end.get() - top {
            head.tlab_top.set(top + bytes);
            top
        } else {
            let _kept = class.keep_alive(thread);
            collection::allocate(thread, bytes).ok_or_else(|| thread.exhausted(HEAP_EXHAUSTED))?
        };
        // SAFETY: the memory is fresh and zeroed.
        let object = unsafe { Self::from_raw(thread, RawObject::initialize(address, &class.head, vm().model)) };
        Ok(object.expect("the heap does not start at zero"))
    }
}
