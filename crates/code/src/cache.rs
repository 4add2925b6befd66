//! The code cache: compiled methods in the code reservation, and finding one by an address in it.
//!
//! Code is freed only when marking ends, and only if no frame runs it. So a reference to it borrows a frame or a
//! scope in which nothing can collect.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use abi::code_metadata::CodeMetadata;
use locks::{Mutex, rank};
use metadata::{FreeRanges, Id, Method, RootSlot, known};
use mutator::{CodeRoot, Object, Result, Thread};
use rustc_hash::FxHashMap;
use vmdata::{EntryKind, LowAddress};

use crate::generated::ALIGNMENT;
use crate::inline_caches::InlineCaches;
use crate::state;

/// More code than this misses the instruction TLB often. With less, most of a huge page would be wasted.
const BYTES_IN_SMALL_PAGES: usize = 2 << 20;

pub(crate) struct Cache {
    reserved: Range<usize>,
    capacity: usize,
    space: Mutex<rank::CodeSpace, Space>,
    /// A segment map: for each [`ALIGNMENT`] bytes of the reservation, the code that lies there. Only the pages for the
    /// used part are ever touched.
    by_address: Box<[AtomicPtr<CompiledCode>]>,
}

struct Space {
    free: FreeRanges,
    by_start: FxHashMap<LowAddress, &'static CompiledCode>,
}

impl Cache {
    pub fn new(reserved: Range<usize>) -> Self {
        let capacity = reserved.len() / ALIGNMENT * ALIGNMENT;
        os::memory::advise_huge_pages(reserved.end.min(reserved.start + BYTES_IN_SMALL_PAGES)..reserved.end, true);
        let free = FreeRanges::new(reserved.start..reserved.start + capacity);
        // SAFETY: zero is a null pointer.
        let by_address = unsafe { Box::new_zeroed_slice(capacity / ALIGNMENT).assume_init() };
        Self { reserved, capacity, space: Mutex::new(Space { free, by_start: FxHashMap::default() }), by_address }
    }
}

/// The most bytes that compiled methods may take.
pub fn capacity() -> usize {
    state().cache.capacity
}

pub fn used_bytes() -> usize {
    capacity() - state().cache.space.lock().free.bytes()
}

pub struct CompiledCode {
    method: Id<Method>,
    /// The index of the loop at which on-stack replacement enters it.
    pub osr_entry: Option<u32>,
    pub start: LowAddress,
    pub size: usize,
    pub metadata: CodeMetadata,
    pub(crate) needs: Needs,
    /// Suspended frames of this code refer to this object. If the collector marks it, the code is still in use.
    pub(crate) token: OnceLock<CodeRoot>,
    is_invalid: AtomicBool,
}

/// The objects, classes, methods and inline caches that a compiled method refers to.
#[derive(Default)]
pub struct Needs {
    pub constants: Vec<CodeRoot>,
    /// The holders of the class loader data that the code refers to. Data that is permanent is left out, and so may be
    /// data that the constants or the other holders keep alive.
    pub holders: Vec<Id<RootSlot>>,
    /// The code's own method, and those whose bytecode or meaning the compiler may have built into it.
    pub methods: Box<[Id<Method>]>,
    pub inline_caches: InlineCaches,
}

impl CompiledCode {
    /// Allocates `size` bytes of the cache, and copies there the code that `place` generates for that address. Returns
    /// `None` if the cache is full. Unless the code is [published](crate::dependencies::publish), the next
    /// marking frees it.
    ///
    /// # Safety
    /// The bytes are code for the method, the metadata describes them correctly, and `needs` lists everything that they
    /// refer to, all of which is alive.
    pub unsafe fn install<'a>(
        _scope: &'a Thread,
        (method, osr_entry): (&Method, Option<u32>),
        size: usize,
        place: impl FnOnce(LowAddress) -> (Vec<u8>, CodeMetadata),
        needs: impl FnOnce() -> Needs,
    ) -> Option<&'a Self> {
        let space = &state().cache.space;
        let start = LowAddress::new(space.lock().free.take(size.next_multiple_of(ALIGNMENT))?.start);
        let (bytes, metadata) = place(start);
        assert!(bytes.len() <= size);
        // SAFETY: the range is unused, writable code memory.
        unsafe { os::code::write_code(start.as_ptr(), &bytes) };
        let (method, needs, token, is_invalid) = (Id::of(method), needs(), OnceLock::new(), false.into());
        let code = &*Box::leak(Box::new(Self { method, osr_entry, start, size, metadata, needs, token, is_invalid }));
        code.index_entries().iter().for_each(|entry| entry.store(std::ptr::from_ref(code).cast_mut(), Release));
        space.lock().by_start.insert(start, code);
        Some(code)
    }

    /// # Safety
    /// Nothing runs the code that starts there, or refers to it any more.
    pub(crate) unsafe fn free(start: LowAddress) {
        let mut space = state().cache.space.lock();
        let code = space.by_start.remove(&start).expect("the code is in the cache");
        code.index_entries().iter().for_each(|entry| entry.store(std::ptr::null_mut(), Release));
        space.free.give(start.get()..start.get() + code.size.next_multiple_of(ALIGNMENT));
        drop(space);
        // SAFETY: `install` leaked the box.
        drop(unsafe { Box::from_raw(std::ptr::from_ref(code).cast_mut()) });
    }

    fn index_entries(&self) -> &[AtomicPtr<Self>] {
        let cache = &state().cache;
        &cache.by_address[(self.start.get() - cache.reserved.start) / ALIGNMENT..][..self.size.div_ceil(ALIGNMENT)]
    }

    pub fn all(_scope: &Thread) -> Vec<&Self> {
        state().cache.space.lock().by_start.values().copied().collect()
    }

    /// Extends the lifetime, for the lists of this crate. [`CodeSweep`](crate::CodeSweep) removes code from those
    /// before it frees it.
    ///
    /// # Safety
    /// The result is kept only in such a list.
    pub(crate) unsafe fn listed(&self) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::from_ref(self) }
    }

    /// The code that contains the call with this return address.
    ///
    /// # Safety
    /// A frame with this return address stays on its stack while the result is used.
    #[inline]
    pub unsafe fn containing<'a>(return_address: usize) -> Option<&'a Self> {
        let cache = &state().cache;
        let offset = return_address.checked_sub(cache.reserved.start + 1)?;
        // SAFETY: an entry is null or points to code, which is not freed while a frame runs it.
        unsafe { cache.by_address.get(offset / ALIGNMENT)?.load(Acquire).as_ref() }
    }

    #[inline]
    pub fn method(&self) -> &Method {
        // SAFETY: code is freed no later than its classes.
        unsafe { self.method.get(self) }
    }

    /// Its own method, and those that the compiler may have built into it.
    pub fn methods(&self) -> impl Iterator<Item = &Method> {
        // SAFETY: code is freed no later than its classes.
        self.needs.methods.iter().map(|method| unsafe { method.get(self) })
    }

    pub fn entry(&self, kind: EntryKind) -> usize {
        self.start.get() + self.metadata.entries.verified[kind as usize] as usize
    }

    /// If the memory access at `pc` is an implicit null check, the address at which to continue when it faults.
    pub fn failed_null_check(&self, pc: usize) -> Option<usize> {
        let (checks, offset) = (&self.metadata.null_checks, (pc - self.start.get()) as u32);
        let found = checks.binary_search_by_key(&offset, |check| check.0).ok()?;
        Some(self.start.get() + checks[found].1 as usize)
    }

    /// The root of an object that keeps the code and its classes alive, for a suspended frame to refer to.
    #[inline]
    pub fn keeper_slot(&self, thread: &mut Thread) -> Result<&RootSlot> {
        self.token.get().map_or_else(|| self.make_token(thread), Ok).map(|token| &**token)
    }

    #[cold]
    fn make_token(&self, thread: &mut Thread) -> Result<&CodeRoot> {
        let token = Object::allocate(thread, known::object::CLASS.loaded())?;
        // SAFETY: the collector marks the roots of the code that it keeps.
        Ok(self.token.get_or_init(|| unsafe { CodeRoot::new(&token) }))
    }

    /// Whether the code has been invalidated, so that its frames must deoptimize.
    pub fn is_invalid(&self) -> bool {
        self.is_invalid.load(Acquire)
    }

    pub(crate) fn mark_invalid(&self) {
        self.is_invalid.store(true, Release);
    }
}
