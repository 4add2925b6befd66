//! A compiled method in the code reservation, and the entry words that lead to it.
//!
//! Other threads call while those words change. `from_interpreter` leads to the entries only while none of them leads
//! back to it, or else the two adapters would call each other until the stack ran out.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{LazyLock, OnceLock};

use abi::code_metadata::CodeMetadata;
use compiler::backend::{CODE_ALIGNMENT, Emitted};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vmdata::{EntryKind, LowAddress};

use super::inline_caches::InlineCaches;
use super::{CompiledFrame, stress};
use crate::class::ENTRY_WORDS;
use crate::memory::FreeRanges;
use crate::thread::StoppedWorld;
use crate::{Method, Object, Result, Root, Thread, known, vm};

static FREE: LazyLock<Mutex<FreeRanges>> = LazyLock::new(|| {
    let start = vm().code.compiled.start;
    Mutex::new(FreeRanges::new(start..start + capacity()))
});
static BY_START: LazyLock<Mutex<FxHashMap<LowAddress, &'static CompiledCode>>> = LazyLock::new(Mutex::default);

/// For each [`CODE_ALIGNMENT`] bytes of the reservation, the code that lies there. Only the used part is ever touched.
static OWNERS: LazyLock<Box<[AtomicPtr<CompiledCode>]>> = LazyLock::new(|| {
    // SAFETY: zero is a null pointer.
    unsafe { Box::new_zeroed_slice(vm().code.compiled.len() / CODE_ALIGNMENT).assume_init() }
});

/// The most bytes that compiled methods may take.
pub(super) fn capacity() -> usize {
    vm().code.compiled.len().min(vm().config.jit.code_capacity) / CODE_ALIGNMENT * CODE_ALIGNMENT
}

pub(super) fn used_bytes() -> usize {
    capacity() - FREE.lock().bytes()
}

pub struct CompiledCode {
    pub method: &'static Method,
    /// The index of the loop at which on-stack replacement enters it.
    pub osr_entry: Option<u32>,
    pub start: LowAddress,
    pub size: usize,
    pub metadata: CodeMetadata,
    pub(super) needs: Needs,
    /// An object that each suspended frame of this code refers to, by which the collector learns of them.
    pub(super) token: OnceLock<Root>,
    is_invalid: AtomicBool,
}

/// What code cannot run without.
#[derive(Default)]
pub(super) struct Needs {
    /// The owned slots of its constants.
    pub constants: Vec<Root>,
    /// The holders of the domains that it names, other than those that its constants or these keep alive.
    pub holders: Vec<Root>,
    pub inline_caches: InlineCaches,
}

impl CompiledCode {
    /// Copies the code to its place, unless the reservation is full. Nothing calls it yet, so the next full collection
    /// would free it.
    pub(super) fn install(
        method: &'static Method,
        osr_entry: Option<u32>,
        emitted: Emitted,
        needs: impl FnOnce() -> Needs,
    ) -> Option<&'static Self> {
        let size = emitted.size();
        let start = LowAddress::new(FREE.lock().take(size.next_multiple_of(CODE_ALIGNMENT))?.start);
        let (bytes, metadata) = emitted.place(start);
        // SAFETY: the range is unused, writable code memory.
        unsafe { crate::write_code(start.as_ptr(), &bytes) };
        let (needs, token, is_invalid) = (needs(), OnceLock::new(), false.into());
        let code = &*Box::leak(Box::new(Self { method, osr_entry, start, size, metadata, needs, token, is_invalid }));
        code.owners().iter().for_each(|owner| owner.store(std::ptr::from_ref(code).cast_mut(), Release));
        BY_START.lock().insert(start, code);
        Some(code)
    }

    /// # Safety
    /// Nothing runs these or refers to them any more.
    pub(super) unsafe fn free(dead: &[&'static Self]) {
        for &code in dead {
            BY_START.lock().remove(&code.start);
            code.owners().iter().for_each(|owner| owner.store(std::ptr::null_mut(), Release));
            code.owned_roots().for_each(Root::release);
            FREE.lock().give(code.start.get()..code.start.get() + code.size.next_multiple_of(CODE_ALIGNMENT));
            // SAFETY: `install` leaked the box.
            drop(unsafe { Box::from_raw(std::ptr::from_ref(code).cast_mut()) });
        }
    }

    fn owners(&self) -> &'static [AtomicPtr<Self>] {
        &OWNERS[(self.start.get() - vm().code.compiled.start) / CODE_ALIGNMENT..][..self.size.div_ceil(CODE_ALIGNMENT)]
    }

    pub(super) fn owned_roots(&self) -> impl Iterator<Item = Root> {
        self.needs.constants.iter().chain(self.token.get()).copied()
    }

    /// An object that keeps the code and its classes alive. A frame of this thread runs the code.
    pub(crate) fn keep_alive(&self, thread: &Thread) -> Result<Object> {
        if self.token.get().is_none() {
            let token = known::object::CLASS.allocate(thread)?;
            self.token.get_or_init(|| Root::owned(Some(&token)));
        }
        Ok(self.token.get().and_then(|token| token.get(thread)).expect("live code keeps its token"))
    }

    /// The code that has the call which returns to this address.
    #[inline]
    pub(super) fn containing(return_address: usize) -> Option<&'static Self> {
        let offset = (return_address - 1).checked_sub(vm().code.compiled.start)?;
        // SAFETY: an entry is null or points to code, which is not freed while a frame runs it.
        unsafe { OWNERS.get(offset / CODE_ALIGNMENT)?.load(Acquire).as_ref() }
    }

    /// Where to go on if the access at `pc` stands for a null check.
    pub(crate) fn failed_null_check(pc: usize) -> Option<usize> {
        let code = Self::containing(pc + 1)?;
        let (checks, offset) = (&code.metadata.null_checks, (pc - code.start.get()) as u32);
        let found = checks.binary_search_by_key(&offset, |check| check.0).ok()?;
        Some(code.start.get() + checks[found].1 as usize)
    }

    /// Good until the next safepoint.
    pub(super) fn all() -> Vec<&'static Self> {
        BY_START.lock().values().copied().collect()
    }

    pub(super) fn entry(&self, kind: EntryKind) -> usize {
        self.start.get() + self.metadata.entries.verified[kind as usize] as usize
    }

    /// Makes calls of the method come here.
    pub(super) fn make_entrant(&self) {
        let to_compiled = vm().code.adapters(self.method.shape()).to_compiled.get();
        let checked = self.metadata.entries.checked.map(|offset| self.start.get() + offset as usize);
        let _held = ENTRY_WORDS.lock();
        self.set_entries(EntryKind::ALL.map(|kind| self.entry(kind)), checked);
        stress::between_entry_words();
        self.method.head.from_interpreter.store(to_compiled, Release);
    }

    /// Makes calls of the method go to the interpreter. Frames that run this code go on.
    pub(super) fn make_not_entrant(&self) {
        let to_interpreter = vm().code.adapters(self.method.shape()).to_interpreter;
        let _held = ENTRY_WORDS.lock();
        self.method.head.from_interpreter.store(self.method.interpreter_entry(), Release);
        stress::between_entry_words();
        self.set_entries(to_interpreter.map(LowAddress::get), None);
    }

    fn set_entries(&self, entries: [usize; 3], checked: Option<usize>) {
        self.method.head.checked_entry.store(checked.unwrap_or(vm().code.entries.check_class.get()), Release);
        self.method.head.entries.iter().zip(entries).for_each(|(word, entry)| word.store(entry, Release));
    }

    /// Whether frames that run this code must not go on in it.
    pub(crate) fn is_invalid(&self) -> bool {
        self.is_invalid.load(Acquire)
    }

    /// Has every frame of these deoptimize when it is returned to. They are not entrant any more.
    pub(super) fn invalidate(world: &StoppedWorld, codes: &[&'static Self]) {
        codes.iter().for_each(|code| code.is_invalid.store(true, Release));
        CompiledFrame::all(world).filter(|frame| frame.code.is_invalid()).for_each(CompiledFrame::patch);
    }
}

/// The method whose code a call returns to, and the bytes between its frame and stack pointers.
pub(crate) fn method_at_pc(return_address: usize) -> Option<(&'static Method, usize)> {
    CompiledCode::containing(return_address.max(1)).map(|code| (code.method, code.metadata.frame_size as usize))
}
