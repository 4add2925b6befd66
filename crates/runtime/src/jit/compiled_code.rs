//! A compiled method in the code reservation, and the entry words that lead to it.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use abi::code_metadata::CodeMetadata;
use compiler::backend::{CODE_ALIGNMENT, Emitted};
use vmdata::{EntryKind, LowAddress};

use crate::class::ENTRY_WORDS;
use crate::thread::StoppedWorld;
use crate::{Method, vm};

static USED_BYTES: AtomicUsize = AtomicUsize::new(0);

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
        Some(Box::leak(Box::new(Self { method, loop_entry, start, size, metadata, is_invalid: false.into() })))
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
    pub(super) fn is_invalid(&self) -> bool {
        self.is_invalid.load(Acquire)
    }

    /// The code is not entrant any more.
    pub(super) fn invalidate(_world: &StoppedWorld, codes: &[&'static Self]) {
        codes.iter().for_each(|code| code.is_invalid.store(true, Release));
    }
}
