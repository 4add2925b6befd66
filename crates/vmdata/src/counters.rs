//! Event counters for `-XX:+PrintCounters`, which show that a flag or a test reaches the code that it is meant for, and the
//! counters of `-XX:+ExplainValues`.
//!
//! Entries and adapters count only for methods with a value in their shape. Threads that race may lose counts.

use std::sync::atomic::AtomicU64;

use crate::{EntryKind, LowAddress};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Counter {
            $($(#[$doc])* $name,)*
        }

        impl Counter {
            pub const ALL: &[Self] = &[$(Self::$name,)*];
        }
    };
}

counters! {
    /// An entry or adapter that several kinds share counts as the kind that it was generated for.
    NormalEntry,
    ReceiverOnlyEntry,
    AllReferencesEntry,
    ClassCheckingEntry,
    StackExtension,
    /// The adapters from compiled code to the interpreter.
    NormalAdapter,
    ReceiverOnlyAdapter,
    AllReferencesAdapter,
    AdapterToCompiled,
    Bridge,
    PackedArguments,
    PackedResult,
    CollectionInAdapter,
    InlineCacheFilled,
    InlineCacheMiss,
    InlineCacheMegamorphic,
    Deoptimization,
    ExtendedFrameDeoptimized,
    ExceptionInExtendedFrame,
    CompiledBeforeFirstRun,
    WorldStopped,
    /// A native wrapper has made its call.
    WrappedBuiltin,
    WrappedJniCall,
    WrappedDowncall,
    /// C has called a method handle through the stub of its signature.
    UpcallStub,
    /// C has called a function of the VM, and no shortcut has served it.
    FullEntryFromC,
    /// A boot class that another thread had built ahead has been defined.
    PreparedClass,
    /// An inflater of `ZipFile` has been given a class file that another thread had inflated ahead.
    InflatedAhead,
    /// The checks of a class file's format have been left out, since an earlier run made them.
    RememberedFormat,
    /// A class has verified by its transcript from an earlier run.
    RememberedVerification,
    /// A lambda or a string concatenation has been linked without its bootstrap method.
    SiteLinkedByVm,
    /// A poll with vectors in registers has waited for a collection.
    CollectionWithVectors,
    /// Deoptimization has read a part of a vector.
 VectorRebuiltFromRegister,
 VectorRebuiltFromStack,
}

impl Counter {
    pub const fn of_entry(entry: EntryKind) -> Self {
        [Self::NormalEntry, Self::ReceiverOnlyEntry, Self::AllReferencesEntry][entry as usize]
    }

    pub const fn of_adapter(entry: EntryKind) -> Self {
        [Self::NormalAdapter, Self::ReceiverOnlyAdapter, Self::AllReferencesAdapter][entry as usize]
    }
}

/// The address of a `u64` for each [`Counter`]. If it is null, as by default, no code that counts is generated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters(pub LowAddress);

impl Counters {
    pub const BYTES: usize = Counter::ALL.len() * size_of::<u64>();

    pub fn address_of(self, counter: Counter) -> Option<LowAddress> {
        (!self.0.is_null()).then(|| LowAddress::new(self.0.get() + counter as usize * size_of::<u64>()))
    }
}

/// The heap copies that have been made at one place. This count is exact.
#[derive(Default)]
#[repr(C)]
pub struct CopyCount {
    pub count: AtomicU64,
    /// From this count on, compiled code calls [`SampleCopy`](crate::RuntimeCall::SampleCopy) before it makes a copy.
    pub due: AtomicU64,
}
