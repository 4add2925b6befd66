//! Reads and writes the memory of one flat slot, under its protocol.
//!
//! Nothing here reaches a safepoint, so addresses and the right to access stay good, and no lock is held across one.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, fence};

use classfile::BasicType;
use heap::RawObject;
use layout::flat::{MARKER, Protocol};
use metadata::Flat;
use smallvec::SmallVec;

use super::model;
use super::stripes::Stripe;
use crate::barriers;
use crate::object::Object;
use crate::ownership::{self, Right};

/// Runs `$body` with `$cell` as the atomic integer of `$size` bytes at `$address`.
macro_rules! with_atomic {
    ($address:expr, $size:expr, |$cell:ident| $body:expr) => {
        with_atomic!($address, $size, $cell, $body, 1 AtomicU8, 2 AtomicU16, 4 AtomicU32, 8 AtomicU64)
    };
    ($address:expr, $size:expr, $cell:ident, $body:expr, $($bytes:literal $atomic:ident),*) => {
        match $size {
            $($bytes => {
                let $cell = $atomic::from_ptr(std::ptr::with_exposed_provenance_mut($address));
                $body
            })*
            _ => unreachable!("a cell is a Java variable"),
        }
    };
}

/// Loads the bits of a variable. A reference stays encoded.
///
/// # Safety
/// There is a variable of this size at the address. The same goes for [`store`].
#[inline]
#[allow(clippy::useless_conversion, reason = "of one of the four sizes")]
unsafe fn load(address: usize, size: u32) -> u64 {
    // SAFETY: the caller's promise.
    unsafe { with_atomic!(address, size, |cell| cell.load(Relaxed).into()) }
}

#[inline]
unsafe fn store(address: usize, ty: BasicType, bits: u64) {
    // SAFETY: the caller's promise.
    let store = || unsafe { with_atomic!(address, model().size_of(ty), |cell| cell.store(bits as _, Relaxed)) };
    if ty.is_reference() { barriers::store_encoded(heap::HeapSlot(address), bits, store) } else { store() }
}

/// The cells of a value, which are zero for null. It must not be kept across a safepoint.
#[derive(PartialEq)]
pub(super) struct Contents {
    is_present: bool,
    cells: SmallVec<[u64; 8]>,
}

impl Contents {
    pub fn of(flat: &Flat, value: Option<&Object>) -> Self {
        assert!(value.is_none_or(|it| it.class() == flat.class), "another class is stored as a {}", flat.class);
        // SAFETY: that has just been checked.
        unsafe { Self::at(flat, Object::current_or_null(value)) }
    }

    /// # Safety
    /// `value` is null or an instance of the class.
    pub unsafe fn at(flat: &Flat, value: RawObject) -> Self {
        let cells = flat.class.cells().iter();
        if value.is_null() {
            return Self { is_present: false, cells: cells.map(|_| 0).collect() };
        }
        let (start, model) = (value.0, model());
        // SAFETY: the value has the cells of its class.
        let cells = cells.map(|cell| unsafe { load(start + cell.offset as usize, model.size_of(cell.ty)) });
        Self { is_present: true, cells: cells.collect() }
    }

    /// Fills `copy`, an instance of the value's class that nothing else has seen, and returns it. `None` for null.
    pub fn to_copy(&self, copy: Object) -> Option<Object> {
        let cells = copy.class().cells();
        assert_eq!(cells.len(), self.cells.len());
        for (cell, &bits) in cells.iter().zip(&self.cells) {
            // SAFETY: the object has the cells of its class, and each of the contents is of the same type.
            unsafe { store(copy.current().0 + cell.offset as usize, cell.ty, bits) };
        }
        fence(Release);
        self.is_present.then_some(copy)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Slot<'a> {
    flat: &'a Flat<'a>,
    payload: usize,
    marker: usize,
    /// Its holder and its stripe, if it is shared.
    shared: Option<(RawObject, Stripe)>,
}

impl<'a> Slot<'a> {
    /// # Safety
    /// `holder` has this slot and the thread has this right to it. It is used before the next safepoint.
    #[inline]
    pub unsafe fn new(holder: RawObject, flat: &'a Flat<'a>, index: usize, right: Right) -> Self {
        // SAFETY: only an array keeps its null markers apart from its payloads.
        let length = if flat.layout.marker.is_none() { unsafe { holder.array_length(model()) } } else { 1 };
        let (payload, marker) = (flat.layout.payload_offset(index), flat.layout.marker_offset(index, length));
        // SAFETY: it is an object.
        let is_displaced = flat.displacement != 0 && unsafe { holder.mark() }.is_short();
        let base = holder.0 - if is_displaced { flat.displacement as usize } else { 0 };
        let shared =
            (right == Right::Shared).then(|| (holder, Stripe::of(holder.0 + index * flat.layout.stride as usize)));
        Self { flat, payload: base + payload, marker: base + marker, shared }
    }

    /// Reads only the null marker, which cannot tear, so this needs no [`Right`].
    ///
    /// # Safety
    /// `holder` has this slot.
    pub unsafe fn is_null(holder: RawObject, flat: &'a Flat<'a>, index: usize) -> bool {
        // SAFETY: the caller's promise.
        unsafe { load(Self::new(holder, flat, index, Right::Shared).marker, model().size_of(MARKER)) == 0 }
    }

    fn cells(self) -> impl Iterator<Item = (u32, BasicType)> {
        self.flat.layout.positions.iter().copied().zip(self.flat.class.cells().iter().map(|cell| cell.ty))
    }

    fn stripe(self) -> Option<Stripe> {
        self.shared.map(|shared| shared.1)
    }

    fn stripe_to_write(self) -> Option<Stripe> {
        // SAFETY: the holder is shared, and stays where it is.
        self.shared.inspect(|shared| unsafe { ownership::note_store(shared.0) }).map(|shared| shared.1)
    }

    pub fn read(self) -> Contents {
        let contents = match (self.flat.layout.protocol, self.stripe()) {
            // SAFETY: a packed slot is one word.
            (Protocol::Packed, _) => self.unpack(unsafe { load(self.payload, self.flat.layout.stride) }),
            (_, Some(stripe)) => stripe.read(|| self.read_cells()),
            (_, None) => self.read_cells(),
        };
        fence(Acquire);
        contents
    }

    /// Copies the value into the object that `allocate` returns. For null, it returns null and allocates nothing.
    ///
    /// # Safety
    /// `allocate` returns a young instance of the value's class, which nothing else has seen.
    #[inline]
    pub unsafe fn read_into(self, allocate: impl FnOnce() -> RawObject) -> RawObject {
        let model = model();
        let may_change = self.flat.layout.protocol == Protocol::Packed || self.shared.is_some();
        let snapshot = may_change.then(|| self.read());
        // SAFETY: the slot has its marker and cells, and the copy those of its class. A young object has no cards.
        unsafe {
            if !snapshot.as_ref().map_or_else(|| load(self.marker, model.size_of(MARKER)) != 0, |it| it.is_present) {
                return RawObject::NULL;
            }
            let copy = allocate();
            for (index, (cell, &position)) in
                self.flat.class.cells().iter().zip(&self.flat.layout.positions).enumerate()
            {
                let size = model.size_of(cell.ty);
                let bits = snapshot
                    .as_ref()
                    .map_or_else(|| load(self.payload + position as usize, size), |it| it.cells[index]);
                with_atomic!(copy.0 + cell.offset as usize, size, |cell| cell.store(bits as _, Relaxed));
            }
            fence(Release);
            copy
        }
    }

    pub fn write(self, contents: &Contents) {
        fence(Release);
        match (self.flat.layout.protocol, self.stripe_to_write()) {
            // SAFETY: a packed slot is one word.
            (Protocol::Packed, _) => unsafe { store(self.payload, self.flat.layout.word_type(), self.pack(contents)) },
            (_, Some(stripe)) => stripe.write(|| self.write_cells(contents)),
            (_, None) => self.write_cells(contents),
        }
    }

    /// Stores `new` if the slot has the very bits of `old`, in one step, and says whether it did.
    pub fn replace(self, old: &Contents, new: &Contents) -> bool {
        if self.flat.layout.protocol == Protocol::Packed {
            let (old, new) = (self.pack(old), self.pack(new));
            // SAFETY: a packed slot is one word.
            return unsafe {
                with_atomic!(self.payload, self.flat.layout.stride, |word| word
                    .compare_exchange(old as _, new as _, SeqCst, SeqCst)
                    .is_ok())
            };
        }
        let replace = || (self.read_cells() == *old).then(|| self.write_cells(new)).is_some();
        self.stripe_to_write().map_or_else(replace, |stripe| stripe.write(replace))
    }

    fn read_cells(self) -> Contents {
        let model = model();
        // SAFETY: the slot has its marker and cells there.
        unsafe {
            let cells = self.cells().map(|(position, ty)| load(self.payload + position as usize, model.size_of(ty)));
            Contents { is_present: load(self.marker, model.size_of(MARKER)) != 0, cells: cells.collect() }
        }
    }

    fn write_cells(self, contents: &Contents) {
        // SAFETY: the slot has its marker and cells there, and the contents are of its class.
        unsafe {
            for ((position, ty), &bits) in self.cells().zip(&contents.cells) {
                store(self.payload + position as usize, ty, bits);
            }
            store(self.marker, MARKER, contents.is_present.into());
        }
    }

    fn marker_shift(self) -> usize {
        8 * (self.marker - self.payload)
    }

    fn pack(self, contents: &Contents) -> u64 {
        let marker = u64::from(contents.is_present) << self.marker_shift();
        self.cells().zip(&contents.cells).fold(marker, |word, ((position, _), bits)| word | bits << (8 * position))
    }

    fn unpack(self, word: u64) -> Contents {
        let cell = |(position, ty)| (word >> (8 * position)) & !(u64::MAX << (8 * model().size_of(ty)));
        Contents { is_present: word >> self.marker_shift() != 0, cells: self.cells().map(cell).collect() }
    }
}
