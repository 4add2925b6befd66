//! Raw access to objects, for the collector and for the runtime's handles.
//!
//! Nothing here applies a barrier or keeps an object alive. The heap's [`ObjectModel`] is passed in, not global, so one
//! process can test several.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use layout::{ClassDecoding, MarkWord, ObjectModel, ReferenceEncoding};
use vmdata::{ClassHead, ObjectMap};

/// The address of an object, or null. It goes stale at the next collection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct RawObject(pub usize);

impl RawObject {
    pub const NULL: Self = Self(0);

    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn field<T>(self, offset: usize) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0 + offset)
    }

    /// The reference field or element at `offset`.
    #[inline]
    pub fn slot(self, offset: usize) -> HeapSlot {
        HeapSlot(self.0 + offset)
    }

    /// Makes an object of `class` at `address`. An array still needs its length, and a mirror its size.
    ///
    /// # Safety
    /// `address` is the start of enough zeroed heap memory that no other thread can see.
    #[inline]
    pub unsafe fn initialize(address: usize, class: &ClassHead, model: ObjectModel) -> Self {
        let object = Self(address);
        // SAFETY: the header is inside the memory; the upper half of a wide class word stays zero.
        unsafe {
            object.field::<MarkWord>(MarkWord::OFFSET as usize).write(class.initial_mark);
            if let Some(offset) = model.class_word_offset() {
                object.field::<u32>(offset as usize).write(class.address.0);
            }
        }
        object
    }

    /// # Safety
    /// `self` is an object that does not move while the answer is in use.
    #[inline]
    pub unsafe fn mark_cell<'a>(self) -> &'a AtomicU64 {
        // SAFETY: an object starts with its aligned mark.
        unsafe { AtomicU64::from_ptr(self.field(MarkWord::OFFSET as usize)) }
    }

    /// # Safety
    /// `self` is an object.
    #[inline]
    pub unsafe fn mark(self) -> MarkWord {
        // SAFETY: the caller's promise.
        MarkWord(unsafe { self.mark_cell() }.load(Relaxed))
    }

    /// The head that describes the object, which may be its class's [special view](ClassHead::special_view).
    ///
    /// # Safety
    /// `self` is an object that is not forwarded.
    #[inline]
    pub unsafe fn class(self, model: ObjectModel) -> &'static ClassHead {
        // SAFETY: the caller's promise.
        unsafe { self.class_by(self.mark(), model) }
    }

    /// # Safety
    /// `self` is an object, and `mark` is or was its mark, not a forwarding.
    #[inline]
    pub(crate) unsafe fn class_by(self, mark: MarkWord, model: ObjectModel) -> &'static ClassHead {
        // SAFETY: the caller's promise; classes outlive their objects.
        unsafe {
            let head: &ClassHead = &*std::ptr::with_exposed_provenance(self.class_address(mark, model.classes));
            if mark.is_special_array() && !head.special_view.is_null() { &*head.special_view.as_ptr() } else { head }
        }
    }

    /// # Safety
    /// A whole header can be read at `self`.
    #[inline(always)]
    pub(crate) unsafe fn class_address(self, mark: MarkWord, decoding: ClassDecoding) -> usize {
        // SAFETY: the class word is read only in the modes that have one.
        decoding.class_address(mark, || unsafe { self.field::<u64>(ObjectModel::CLASS_WORD_OFFSET as usize).read() })
    }

    /// Makes a flat array one of `class`, and leaves its elements to the caller.
    ///
    /// # Safety
    /// The world is stopped, and the array has room for its elements in that class's layout.
    pub unsafe fn unflatten_header(self, class: &ClassHead, model: ObjectModel) {
        // SAFETY: the caller's promise.
        unsafe {
            self.mark_cell().store(self.mark().unflattened(class.initial_mark).0, Relaxed);
            if let Some(offset) = model.class_word_offset() {
                self.field::<u32>(offset as usize).write(class.address.0);
            }
        }
    }

    /// # Safety
    /// `self` is an array.
    #[inline]
    pub unsafe fn array_length(self, model: ObjectModel) -> usize {
        // SAFETY: the caller's promise.
        unsafe { self.field::<u32>(model.array_length_offset() as usize).read() as usize }
    }

    /// The object's size in bytes.
    ///
    /// # Safety
    /// `class` [describes](Self::class) the object.
    #[inline(always)]
    pub unsafe fn size(self, class: &ClassHead, model: ObjectModel) -> usize {
        match class.object_map {
            ObjectMap::Instance { .. } | ObjectMap::Reference { .. } => class.instance_size as usize,
            // SAFETY: the object map says that it is an array.
            ObjectMap::Array { element } => model.array_size(element, unsafe { self.array_length(model) }),
            // SAFETY: as above.
            ObjectMap::FlatArray(elements) => elements.array_size(unsafe { self.array_length(model) }),
            // SAFETY: the object map says that a mirror has its size there.
            ObjectMap::Mirror { size_offset, .. } => unsafe { self.field::<u32>(size_offset as usize).read() as usize },
        }
    }
}

/// The address of a reference field or element, which holds an encoded reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapSlot(pub usize);

impl HeapSlot {
    /// # Safety
    /// `self` is a reference slot.
    #[inline]
    pub unsafe fn load(self, model: ObjectModel) -> RawObject {
        // SAFETY: slots are aligned to their size.
        RawObject(unsafe {
            match model.references {
                ReferenceEncoding::Narrow { shift } => (self.narrow().load(Relaxed) as usize) << shift,
                ReferenceEncoding::Wide => self.wide().load(Relaxed) as usize,
            }
        })
    }

    /// # Safety
    /// `self` is a reference slot, and `value` an object or null.
    #[inline]
    pub unsafe fn store(self, model: ObjectModel, value: RawObject) {
        // SAFETY: slots are aligned to their size.
        unsafe {
            match model.references {
                ReferenceEncoding::Narrow { shift } => self.narrow().store((value.0 >> shift) as u32, Relaxed),
                ReferenceEncoding::Wide => self.wide().store(value.0 as u64, Relaxed),
            }
        }
    }

    /// Stores `new` if the slot holds `expected`, and answers what it held. Sequentially consistent.
    ///
    /// # Safety
    /// As for [`Self::store`].
    #[inline]
    pub unsafe fn compare_and_exchange(self, model: ObjectModel, expected: RawObject, new: RawObject) -> RawObject {
        use std::sync::atomic::Ordering::SeqCst;
        match model.references {
            ReferenceEncoding::Narrow { shift } => {
                let (expected, new) = ((expected.0 >> shift) as u32, (new.0 >> shift) as u32);
                // SAFETY: slots are aligned to their size.
                let (Ok(held) | Err(held)) = unsafe { self.narrow() }.compare_exchange(expected, new, SeqCst, SeqCst);
                RawObject((held as usize) << shift)
            }
            ReferenceEncoding::Wide => {
                // SAFETY: slots are aligned to their size.
                let cell = unsafe { self.wide() };
                let (Ok(held) | Err(held)) = cell.compare_exchange(expected.0 as u64, new.0 as u64, SeqCst, SeqCst);
                RawObject(held as usize)
            }
        }
    }

    unsafe fn narrow<'a>(self) -> &'a AtomicU32 {
        // SAFETY: the caller knows that this is a narrow slot.
        unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(self.0)) }
    }

    unsafe fn wide<'a>(self) -> &'a AtomicU64 {
        // SAFETY: the caller knows that this is a wide slot.
        unsafe { AtomicU64::from_ptr(std::ptr::with_exposed_provenance_mut(self.0)) }
    }
}
