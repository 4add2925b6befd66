//! Domains: the classes that are unloaded together, with the memory and the root slots that they use.
//!
//! A loader has one, and so has each hidden class that is not bound to its loader. Those of the JDK's own loaders are
//! *permanent*. Any other lives as long as its *keeper*, the loader object or the hidden class's mirror, to which each of
//! its mirrors leads. Metadata may point into another domain only while a root of its own leads to that one's keeper.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use vmdata::LowAddress;

use super::{Class, identified_by_address};
use crate::memory::Arena;
use crate::{Object, Root, Thread};

pub(crate) struct Domain {
    pub arena: Arena,
    keeper: OnceLock<Root>,
    /// Keeps the domain alive before it has its keeper.
    is_unfinished: AtomicBool,
    roots: Mutex<Vec<Root>>,
    /// Arrays, later versions and classes that failed to be defined are listed too.
    classes: Mutex<Vec<LowAddress>>,
}

identified_by_address!(Domain);

static ALL: Mutex<Vec<&'static Domain>> = Mutex::new(Vec::new());

impl Domain {
    /// It is not unloaded before [`Self::finish`].
    pub(super) fn new(is_permanent: bool) -> &'static Self {
        let domain = Box::leak(Box::new(Self {
            arena: Arena::new(is_permanent),
            keeper: OnceLock::new(),
            is_unfinished: AtomicBool::new(true),
            roots: Mutex::default(),
            classes: Mutex::default(),
        }));
        ALL.lock().push(domain);
        domain
    }

    /// The keeper is one of the domain's roots. Without one, the domain is garbage.
    pub(super) fn finish(&self, keeper: Option<Root>) {
        keeper.inspect(|&keeper| _ = self.keeper.set(keeper));
        self.is_unfinished.store(false, Relaxed);
    }

    pub fn all() -> Vec<&'static Self> {
        ALL.lock().clone()
    }

    #[inline]
    pub fn is_permanent(&self) -> bool {
        self.arena.is_permanent
    }

    pub fn keeper(&self) -> Option<Root> {
        self.keeper.get().copied()
    }

    pub fn is_unfinished(&self) -> bool {
        self.is_unfinished.load(Relaxed)
    }

    /// A slot that keeps its object alive for as long as the domain is, and is released with it.
    pub fn root(&self, object: Option<&Object>) -> Root {
        if self.is_permanent() {
            return Root::new(object);
        }
        let root = Root::owned(object);
        self.roots.lock().push(root);
        root
    }

    pub fn for_each_root(&self, visit: impl FnMut(Root)) {
        self.roots.lock().iter().copied().for_each(visit);
    }

    /// Keeps a class alive for as long as this domain is.
    pub fn depend_on(&self, thread: &Thread, class: &Class) {
        if class.domain != self && !class.domain.is_permanent() {
            self.root(Some(&class.mirror(thread)));
        }
    }

    /// The class is written to its address before the next safepoint.
    pub(super) fn add_class(&self, address: LowAddress) {
        self.classes.lock().push(address);
    }

    /// The world is stopped.
    pub fn classes(&self) -> Vec<&'static Class> {
        // SAFETY: see `add_class`.
        self.classes.lock().iter().map(|&address| unsafe { Class::at(address) }).collect()
    }

    /// # Safety
    /// Nothing outside the domains refers to them or to what they hold any more.
    pub unsafe fn free(dead: &rustc_hash::FxHashSet<&'static Self>) {
        ALL.lock().retain(|domain| !dead.contains(domain));
        // SAFETY: the caller's promise.
        unsafe { crate::vm().metadata.free(dead.iter().map(|domain| &domain.arena)) };
        for &domain in dead {
            domain.for_each_root(Root::release);
            // SAFETY: `new` leaked the box.
            drop(unsafe { Box::from_raw(std::ptr::from_ref(domain).cast_mut()) });
        }
    }
}

impl Class {
    pub(crate) fn arena(&self) -> &'static Arena {
        &self.domain.arena
    }

    /// The mirror, if the class can be unloaded. Rust code that uses a class across a safepoint holds this, unless an
    /// argument, a frame or another class keeps it alive.
    #[inline]
    pub fn keep_alive(&self, thread: &Thread) -> Option<Object> {
        if self.domain.is_permanent() { None } else { self.mirror.get(thread) }
    }
}
