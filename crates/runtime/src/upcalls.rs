//! The runtime's implementation of [`Upcalls`], through which `mutator` collects, throws and invalidates code.

use abi::code_metadata::Assumption;
use code::dependencies;
use metadata::Class;
use mutator::{Object, Raw, Result, Shortage, Thread, ThreadData, Thrown, Upcalls};

use crate::events::{CopyCause, Event};
use crate::exceptions::{C_HEAP_EXHAUSTED, HEAP_EXHAUSTED, Throwing};
use crate::{allocation_samples, collection, events, storage};

pub(crate) struct RuntimeUpcalls;

impl Upcalls for RuntimeUpcalls {
    fn allocate(&self, thread: &mut Thread, class: &Class, bytes: usize) -> Result<usize> {
        allocation_samples::restore_tlab_end(thread);
        events::emit(thread, Event::AllocatingSlowly { class, bytes });
        storage::shake(thread);
        collection::allocate(thread, bytes, storage::relieve).ok_or_else(|| thread.exhausted(HEAP_EXHAUSTED))
    }

    fn allocated(&self, thread: &mut Thread, object: &Object) {
        allocation_samples::observe(thread, object);
    }

    fn out_of_memory(&self, thread: &mut Thread, shortage: Shortage) -> Thrown {
        match shortage {
            Shortage::ArrayTooLong => thread.exhausted("Requested array size exceeds VM limit"),
            Shortage::NativeMemory => thread.out_of_memory(C_HEAP_EXHAUSTED),
        }
    }

    fn ownership_lost(&self, stopped: &ThreadData, object: Option<Raw>) {
        dependencies::forget_ownership(stopped, object);
    }

    fn allocated_shared(&self, thread: &mut Thread, class: &Class) {
        let assumption = Assumption::AllocatedOwned { class: class.address() };
        dependencies::withdraw(thread, class, assumption, format_args!("{class} is allocated shared"));
    }

    fn value_copied(&self, thread: &Thread, copy: &Object) {
        events::emit(thread, Event::ValueCopied { copy, cause: CopyCause::FlatLoad });
    }
}
