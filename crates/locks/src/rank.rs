//! The lock order: a rank for every lock of the running VM. A thread that holds a lock may take only those listed after it.
//!
//! A thread waits for the first two only in the safe state, where it holds up no safepoint. No other lock is held
//! across a safepoint, so running threads may wait for those. The locks inside `heap` and of low memory have no rank:
//! those crates call nothing that takes one of these.

pub trait Rank {
    const POSITION: usize;
}

macro_rules! ranks {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        enum Position {
            $($name,)*
        }

        pub(crate) const NAMES: &[&str] = &[$(stringify!($name),)*];

        $(
            $(#[$doc])*
            pub struct $name;

            impl Rank for $name {
                const POSITION: usize = Position::$name as usize;
            }
        )*
    };
}

ranks! {
    /// One for each thread. A handshake holds those of both of its threads.
    Handshake,
    /// The attached threads. Whoever stops the world holds it until the world goes on.
    ThreadList,

    /// The classes that are being initialized.
    ClassInitialization,
    /// A shard of the threads that wait for monitors.
    MonitorQueues,
    /// The virtual threads that the library is to unblock.
    UnblockList,
    /// What has been learned about the allocation sites of flat arrays.
    Origins,
    /// Held to make a copy of a method.
    MethodCopies,

    /// A shard of the interned strings.
    InternedStrings,
    /// The C functions of the foreign function API that call Java.
    UpcallThunks,
    /// The environments of agents.
    Agents,
    /// The state of one of their raw monitors.
    RawMonitor,
    /// The tags that one agent has given to objects.
    Tags,
    /// What debuggers have asked of threads.
    Debuggees,
    /// The flight recorder's lists of event classes and traced classes.
    RecordedClasses,

    CompileQueue,
    /// A method's attempts at compilation.
    Tiering,
    /// Changes of the class hierarchy, and the publishing of code.
    Dependencies,
    /// A shard of the code that depends on call sites. Held to change one of those sites.
    CallSites,
    /// A class's subclasses, or the code that depends on the class.
    ClassDependents,
    /// The code that calls of a method can enter.
    InstalledCode,
    /// The entry words of all methods.
    EntryWords,
    Adapters,
    /// The free and the used parts of the code reservation.
    CodeSpace,
    /// The inline caches that no code uses.
    InlineCaches,

    /// Creating the VM's `Loader` for a `ClassLoader` object.
    LoaderCreation,
    LoaderList,
    /// The packages of a loader's named modules.
    Packages,
    /// A loader's modules.
    ModuleList,
    /// The modules that a module reads, or those that a package is exported to.
    ModuleSet,
    LoaderConstraints,
    /// The linker methods that have been made for method handles.
    Linkers,
    /// The writers of all selector tables.
    SelectorTables,
    /// The classes that a loader has defined or initiated. Looking up a known class takes the boot loader's.
    LoadedClasses,
    /// The lists in one class loader's data.
    LoaderData,
    /// A shard of a root table's free and remembered slots.
    RootShard,
    RootTable,
    Arena,
    MetadataSpace,

    /// Any lock under which no other is taken, except those of logging.
    Leaf,
    /// The outputs of a log.
    Log,
    LogFile,
}
