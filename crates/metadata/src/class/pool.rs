//! The run-time constant pool: what a class's symbolic references have resolved to (JVMS 5.4.3). `runtime` resolves
//! them.
//!
//! The first outcome that any thread records is final, even if it is a `LinkageError`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use classfile::{ConstantPool, MemberRef};
use locks::{Mutex, rank};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

use super::{Class, Field, Method};
use crate::arena::Arena;
use crate::id::extend;
use crate::root_slot::RootSlot;

#[derive(Default)]
pub(super) struct Resolutions {
    /// For each constant, zero or a [packed](Resolution::pack) outcome. Written under the lock of `others`.
    packed: &'static [AtomicU32],
    others: Mutex<rank::Leaf, FxHashMap<ResolutionKey, Resolution<'static>>>,
}

impl Resolutions {
    pub fn new(arena: &Arena, pool: &ConstantPool) -> Self {
        Self { packed: arena.put_all((0..pool.len()).map(|_| AtomicU32::new(0))), others: Mutex::default() }
    }

    fn word(&self, key: ResolutionKey) -> Option<&AtomicU32> {
        let ResolutionKey::Constant(index) = key else { return None };
        self.packed.get(usize::from(index))
    }

    #[inline]
    fn get_packed(&self, key: ResolutionKey) -> Option<Resolution<'_>> {
        // SAFETY: the word is zero or what `record` packed, which this class keeps alive.
        unsafe { Resolution::unpack(self.word(key)?.load(Acquire)) }
    }

    #[inline]
    fn get(&self, key: ResolutionKey) -> Option<Resolution<'_>> {
        self.get_packed(key).or_else(|| self.others.lock().get(&key).copied())
    }

    /// Records an outcome, or returns the one that another thread recorded first.
    fn record(&self, key: ResolutionKey, outcome: Resolution<'static>) -> Option<Resolution<'_>> {
        let mut others = self.others.lock();
        let earlier = self.get_packed(key).or_else(|| others.get(&key).copied());
        match self.word(key).zip(outcome.pack()) {
            _ if earlier.is_some() => {}
            Some((word, packed)) => word.store(packed, Release),
            None => _ = others.insert(key, outcome),
        }
        earlier
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ResolutionKey {
    Constant(u16),
    /// The invoker for a reference to a signature-polymorphic method.
    Invoker(u16),
    /// Each `invokedynamic` instruction is linked by itself.
    CallSite {
        method: u16,
        bci: u16,
    },
}

#[derive(Clone, Copy)]
pub enum Resolution<'a> {
    Class(&'a Class),
    Field(&'a Field),
    Method(&'a Method),
    Object(&'a RootSlot),
    Primitive(u64),
    Invoker {
        method: &'a Method,
        appendix: Option<&'a RootSlot>,
    },
    /// Holds the error.
    Failed(&'a RootSlot),
}

impl Resolution<'_> {
    const KIND_MASK: u32 = 3;

    /// Packs a common outcome into a tagged pointer: an aligned low address, with the kind in its lowest bits.
    fn pack(self) -> Option<u32> {
        Some(match self {
            Self::Class(class) => class.address().0,
            Self::Field(field) => field.address().0 | 1,
            Self::Method(method) => method.address().0 | 2,
            Self::Object(root) => root.address().0 | 3,
            _ => return None,
        })
    }

    /// # Safety
    /// `packed` is zero, or came from [`Self::pack`] for something that is still alive.
    #[inline]
    unsafe fn unpack(packed: u32) -> Option<Self> {
        let address = Some(LowAddress(packed & !Self::KIND_MASK)).filter(|address| !address.is_null())?;
        // SAFETY: the caller's promise.
        Some(unsafe {
            match packed & Self::KIND_MASK {
                0 => Self::Class(Class::at(address)),
                1 => Self::Field(Field::at(address)),
                2 => Self::Method(Method::at(address)),
                _ => Self::Object(RootSlot::at(address.get())),
            }
        })
    }
}

impl Class {
    /// # Panics
    /// For an array or a primitive type.
    pub fn pool(&self) -> &ConstantPool<'_> {
        &self.file().expect("a class with a class file").pool
    }

    /// The outcome for `key`, which comes from `resolve` if none is recorded yet. The flag says whether this call
    /// recorded it.
    #[inline]
    pub fn resolution<E>(
        &self,
        key: ResolutionKey,
        resolve: impl for<'c> FnOnce(&'c Class) -> Result<Resolution<'c>, E>,
    ) -> Result<(Resolution<'_>, bool), E> {
        if let Some(resolution) = self.resolutions.get(key) {
            return Ok((resolution, false));
        }
        // SAFETY: by its type, `resolve` returns only what lives as long as the class that it is given.
        let outcome = resolve(unsafe { extend(self) })?;
        Ok(self.resolutions.record(key, outcome).map_or((outcome, true), |earlier| (earlier, false)))
    }

    /// The class of a `Class` constant, if that has been resolved.
    pub fn class_if_resolved(&self, index: u16) -> Option<&Class> {
        match self.resolutions.get_packed(ResolutionKey::Constant(index)) {
            Some(Resolution::Class(class)) => Some(class),
            _ => None,
        }
    }

    pub fn member_ref(&self, index: u16) -> MemberRef<'_> {
        self.pool().member_ref(index).expect("a member reference")
    }
}
