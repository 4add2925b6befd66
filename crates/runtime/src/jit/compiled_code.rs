//! A compiled method in the code reservation, and the entry words that lead to it.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

use abi::code_metadata::CodeMetadata;
use compiler::backend::{CODE_ALIGNMENT, Emitted};
use vmdata::{EntryKind, LowAddress};

use super::CompiledFrame;
use crate::class::ENTRY_WORDS;
use crate::thread::StoppedWorld;
use crate::{Method, vm};

static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

/// For each [`CODE_ALIGNMENT`] bytes of the reservation, the code that lies there. Only the used part is ever touched.
static OWNERS: LazyLock<Box<[AtomicPtr<CompiledCode>]>> = LazyLock::new(|| {
    // SAFETY: zero is a null pointer.
    unsafe { Box::new_zeroed_slice(vm().code.compiled.len() / CODE_ALIGNMENT).assume_init() }
});

pub struct CompiledCode {
    pub method: &'static Method,
    /// The index of the loop at which on-stack replacement enters it.
    pub loop_entry: Option<u32>,
    pub start: LowAddress,
    pub size: usize,
    pub metadata: CodeMetadata,
    is_invalid: AtomicBool,
}

impl CompiledCode {
    /// Copies the code to its place, unless the reservation is full. Nothing calls it yet.
    pub(super) fn install(method: &'static Method, loop_entry: Option<u32>, emitted: Emitted) -> Option<&'static Self> {
        let (space, size) = (&vm().code.compiled, emitted.size());
        let start = space.start + USED_BYTES.fetch_add(size.next_multiple_of(CODE_ALIGNMENT), Relaxed);
        let start = (start + size <= space.end).then(|| LowAddress::new(start))?;
        let (bytes, metadata) = emitted.place(start);
        // SAFETY: the range is unused, writable code memory.
        unsafe { start.as_ptr::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        let code = &*Box::leak(Box::new(Self { method, loop_entry, start, size, metadata, is_invalid: false.into() }));
        let owners = &OWNERS[(start.get() - space.start) / CODE_ALIGNMENT..][..size.div_ceil(CODE_ALIGNMENT)];
        owners.iter().for_each(|owner| owner.store(std::ptr::from_ref(code).cast_mut(), Release));
        Some(code)
    }

    /// The code that has the call which returns to this address.
    #[inline]
    pub(super) fn containing(return_address: usize) -> Option<&'static Self> {
        let offset = (return_address - 1).checked_sub(vm().code.compiled.start)?;
        // SAFETY: an entry is null or points to code, which is never freed.
        unsafe { OWNERS.get(offset / CODE_ALIGNMENT)?.load(Acquire).as_ref() }
    }

    pub(super) fn all() -> impl Iterator<Item = &'static Self> {
        let starts = vm().code.compiled.clone().take(USED_BYTES.load(Relaxed)).step_by(CODE_ALIGNMENT);
        starts.filter_map(|start| Self::containing(start + 1).filter(|code| code.start.get() == start))
    }

    pub(super) fn entry(&self, kind: EntryKind) -> usize {
        self.start.get() + self.metadata.entries[kind as usize] as usize
    }

    /// Makes calls of the method come here.
    pub(super) fn make_entrant(&self) {
        let to_compiled = vm().code.adapters(self.method.shape()).to_compiled.get();
        self.set_entries(EntryKind::ALL.map(|kind| self.entry(kind)), to_compiled);
    }

    /// Makes calls of the method go to the interpreter. Frames that run this code go on.
    pub(super) fn make_not_entrant(&self) {
        let adapters = vm().code.adapters(self.method.shape());
        self.set_entries(adapters.to_interpreter.map(LowAddress::get), self.method.interpreter_entry());
    }

    fn set_entries(&self, entries: [usize; 3], from_interpreter: usize) {
        let _held = ENTRY_WORDS.lock();
        self.method.head.from_interpreter.store(from_interpreter, Release);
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
