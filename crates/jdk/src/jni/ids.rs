//! `jmethodID` and `jfieldID`.
//!
//! Agents keep ids long after their classes have been unloaded, so an id is no address. It has the member's index, and
//! the number and generation of a slot that points to its class. Unloading frees the slot and ends that generation.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LazyLock, OnceLock};

use locks::{Mutex, rank};
use metadata::{Class, Field, Method, SideTable};
use mutator::{ClassMirror, Kept, Thread};
use vmdata::LowAddress;

/// From the lowest bit up, an id has the index, the flag of an obsolete method, the slot and the generation.
const OBSOLETE: usize = 1 << u16::BITS;
const SLOT_SHIFT: u32 = u16::BITS + 1;
const CHUNK_BITS: u32 = 11;
const GENERATION_SHIFT: u32 = SLOT_SHIFT + 2 * CHUNK_BITS;

type Chunk = [AtomicU64; 1 << CHUNK_BITS];

/// Each slot has its generation in the upper half, and the address of its class or zero in the lower.
static SLOTS: [OnceLock<Box<Chunk>>; 1 << CHUNK_BITS] = [const { OnceLock::new() }; _];

/// The number of slots that have ever been used, and those that are free again.
static UNUSED: Mutex<rank::Leaf, (usize, Vec<usize>)> = Mutex::new((0, Vec::new()));

/// A class's slot and generation, as they lie in its ids.
#[derive(Default)]
struct Prefix(OnceLock<usize>);

fn slot_number(id: usize) -> usize {
    id >> SLOT_SHIFT & ((1 << (2 * CHUNK_BITS)) - 1)
}

#[inline]
fn slot(number: usize) -> Option<&'static AtomicU64> {
    Some(&SLOTS[number >> CHUNK_BITS].get()?[number % (1 << CHUNK_BITS)])
}

impl Drop for Prefix {
    fn drop(&mut self) {
        if let Some(number) = self.0.get().copied().map(slot_number) {
            slot(number).inspect(|slot| _ = slot.fetch_and(!u64::from(u32::MAX), Release));
            UNUSED.lock().1.push(number);
        }
    }
}

fn prefix_of(class: &Class) -> usize {
    static PREFIXES: LazyLock<SideTable<Class, Prefix>> = LazyLock::new(SideTable::default);
    *PREFIXES.of(class).0.get_or_init(|| {
        let (used, free) = &mut *UNUSED.lock();
        // Low memory has room for fewer classes than there are slots.
        let number = free.pop().unwrap_or_else(|| std::mem::replace(used, *used + 1));
        let slot = &SLOTS[number >> CHUNK_BITS].get_or_init(|| Box::new([const { AtomicU64::new(0) }; _]))
            [number % (1 << CHUNK_BITS)];
        let generation = (slot.load(Acquire) >> u32::BITS) % (u64::MAX >> GENERATION_SHIFT) + 1;
        slot.store(generation << u32::BITS | u64::from(class.address().0), Release);
        (generation as usize) << GENERATION_SHIFT | number << SLOT_SHIFT
    })
}

/// # Safety
/// The result is used only while the thread reaches no safepoint, or something keeps the class alive.
#[inline]
unsafe fn class_of<'a>(_running: &Thread, id: usize) -> Option<&'a Class> {
    let entry = slot(slot_number(id))?.load(Acquire);
    let is_current = entry >> u32::BITS == (id >> GENERATION_SHIFT) as u64 && entry as u32 != 0;
    // SAFETY: the slot would have been cleared if the class had been unloaded.
    is_current.then(|| unsafe { Class::at(LowAddress(entry as u32)) })
}

macro_rules! ids {
    ($($name:ident of $member:ident in $members:ident)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq)]
        #[repr(transparent)]
        pub struct $name(pub usize);

        impl $name {
            pub const NULL: Self = Self(0);

            /// # Safety
            /// Something keeps its class alive while the result is used, as JNI demands of its callers.
            #[inline]
            pub unsafe fn get<'a>(self, thread: &Thread) -> Option<&'a $member> {
                // SAFETY: the caller's promise.
                unsafe { class_of(thread, self.0) }?.$members().get(self.0 % OBSOLETE)
            }

            /// `None` if its class has been unloaded, or it never was an id.
            pub fn keep(self, thread: &Thread) -> Option<Kept<$member>> {
                // SAFETY: the class is kept before any safepoint.
                let (class, index) = (unsafe { class_of(thread, self.0) }?, self.0 % OBSOLETE);
                (index < class.$members().len()).then(|| class.keep_alive(thread).map(|class| &class.$members()[index]))
            }
        }
    )*};
}

ids!(MethodId of Method in methods FieldId of Field in fields);

impl MethodId {
    fn exactly(method: &Method) -> Self {
        method.index().map_or(Self::NULL, |index| Self(prefix_of(method.holder()) | usize::from(index)))
    }

    /// The id that follows a method through redefinitions.
    pub fn of(method: &Method) -> Self {
        Self::exactly(method.original())
    }

    /// The same, unless the frame runs an obsolete version. That has an id of its own.
    pub fn of_frame(thread: &Thread, method: &Method) -> Self {
        if method.is_obsolete(thread) { Self(Self::exactly(method).0 | OBSOLETE) } else { Self::of(method) }
    }

    pub fn is_of_obsolete(self) -> bool {
        self.0 & OBSOLETE != 0
    }
}

impl FieldId {
    pub fn of(field: &Field) -> Self {
        Self(prefix_of(field.holder().original()) | usize::from(field.index))
    }
}
