//! The run-time constant pool: what a class's symbolic references have resolved to (JVMS 5.4.3). `runtime` resolves
//! them.
//!
//! The first outcome that any thread records is final, even if it is a `LinkageError`.

use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use classfile::{ConstantPool, MemberRef};
use locks::{Mutex, rank};
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

use super::{Class, Field, Method};
use crate::arena::Arena;
use crate::id::extend;
use crate::low::{LowOnce, LowSlice};
use crate::root_slot::RootSlot;

/// Most constants are never resolved, and those of one method lie together, so outcomes are allocated in blocks of so many.
const BLOCK: usize = 8;

/// For each constant: zero, a [packed](Resolution::pack) outcome, or [`AMONG_OTHERS`]. A word changes only from zero.
type Block = [AtomicU32; BLOCK];

/// The outcome cannot be packed. This is stored under the lock of `others`, which gets the outcome before it is released.
const AMONG_OTHERS: u32 = 1;

#[derive(Default)]
pub(super) struct Resolutions {
    blocks: LowSlice<LowOnce<Block>>,
    others: LowOnce<Mutex<rank::Leaf, FxHashMap<ResolutionKey, Resolution<'static>>>>,
}

impl Resolutions {
    pub fn new(arena: &Arena, pool: &ConstantPool) -> Self {
        let blocks = arena.put_all((0..pool.len().div_ceil(BLOCK)).map(|_| LowOnce::default()));
        Self { blocks: LowSlice::new(blocks), others: LowOnce::default() }
    }

    /// A constant's block, and its place in that.
    #[inline]
    fn place(&self, key: ResolutionKey) -> Option<(&LowOnce<Block>, usize)> {
        let ResolutionKey::Constant(index) = key else { return None };
        Some((self.blocks.get().get(usize::from(index) / BLOCK)?, usize::from(index) % BLOCK))
    }

    #[inline]
    fn get_packed(&self, key: ResolutionKey) -> Option<Resolution<'_>> {
        let (block, index) = self.place(key)?;
        // SAFETY: the word has no address, or is what `record` packed, which this class keeps alive.
        unsafe { Resolution::unpack(block.get()?[index].load(Acquire)) }
    }

    #[inline]
    fn get(&self, key: ResolutionKey) -> Option<Resolution<'_>> {
        self.get_packed(key).or_else(|| self.others.get()?.lock().get(&key).copied())
    }

    /// Records an outcome, or returns the one that another thread recorded first. `arena` is the class's.
    fn record(&self, arena: &Arena, key: ResolutionKey, outcome: Resolution<'static>) -> Option<Resolution<'_>> {
        let word = self.place(key).map(|(block, index)| &block.get_or_init(|| arena.keep(Block::default()))[index]);
        let claim = |word: &AtomicU32, content| word.compare_exchange(0, content, AcqRel, Acquire).is_ok();
        if let Some((word, packed)) = word.zip(outcome.pack()) {
            return (!claim(word, packed)).then(|| self.get(key).expect("a claimed constant has an outcome"));
        }
        match self.others.get_or_init(|| arena.keep(Mutex::default())).lock().entry(key) {
            Entry::Occupied(earlier) => Some(*earlier.get()),
            Entry::Vacant(_) if word.is_some_and(|word| !claim(word, AMONG_OTHERS)) => self.get_packed(key),
            Entry::Vacant(entry) => {
                entry.insert(outcome);
                None
            }
        }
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
    /// `packed` has no address, or came from [`Self::pack`] for something that is still alive.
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
        Ok(self.resolutions.record(self.arena(), key, outcome).map_or((outcome, true), |earlier| (earlier, false)))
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
