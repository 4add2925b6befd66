//! Class loader data: the classes that are unloaded together, with the memory and the root slots that they use.
//!
//! A loader has one, and so has each hidden class that is not bound to its loader. Those of the JDK's own loaders are
//! *permanent*. Any other lives as long as its *holder*, the loader object or the hidden class's mirror, to which each of
//! its mirrors leads. Metadata may point into another domain only while a root of its own leads to that one's holder.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use vmdata::LowAddress;

use super::{Class, identified_by_address};
use crate::memory::Arena;
use crate::{Object, Root, Thread};

pub(crate) struct ClassLoaderData {
    pub arena: Arena,
    holder: OnceLock<Root>,
    /// Keeps the domain alive before it has its holder.
    is_unfinished: AtomicBool,
    roots: Mutex<Vec<Root>>,
    /// Arrays, later versions and classes that failed to be defined are listed too.
    classes: Mutex<Vec<LowAddress>>,
}

identified_by_address!(ClassLoaderData);

static ALL: Mutex<Vec<&'static ClassLoaderData>> = Mutex::new(Vec::new());

impl ClassLoaderData {
    /// It is not unloaded before [`Self::finish`].
    pub(super) fn new(is_permanent: bool) -> &'static Self {
        let loader_data = Box::leak(Box::new(Self {
            arena: Arena::new(is_permanent),
            holder: OnceLock::new(),
            is_unfinished: AtomicBool::new(true),
            roots: Mutex::default(),
            classes: Mutex::default(),
        }));
        ALL.lock().push(loader_data);
        loader_data
    }

    /// The holder is one of the domain's roots. Without one, the domain is garbage.
    pub(super) fn finish(&self, holder: Option<Root>) {
        holder.inspect(|&holder| _ = self.holder.set(holder));
        self.is_unfinished.store(false, Relaxed);
    }

    pub fn all() -> Vec<&'static Self> {
        ALL.lock().clone()
    }

    #[inline]
    pub fn is_permanent(&self) -> bool {
        self.arena.is_permanent
    }

    pub fn holder(&self) -> Option<Root> {
        self.holder.get().copied()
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
        if class.loader_data != self && !class.loader_data.is_permanent() {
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
        ALL.lock().retain(|loader_data| !dead.contains(loader_data));
        // SAFETY: the caller's promise.
        unsafe { crate::vm().metadata.free(dead.iter().map(|loader_data| &loader_data.arena)) };
        for &loader_data in dead {
            loader_data.for_each_root(Root::release);
            // SAFETY: `new` leaked the box.
            drop(unsafe { Box::from_raw(std::ptr::from_ref(loader_data).cast_mut()) });
        }
    }
}

impl Class {
    pub(crate) fn arena(&self) -> &'static Arena {
        &self.loader_data.arena
    }

    /// The mirror, if the class can be unloaded. Rust code that uses a class across a safepoint holds this, unless an
    /// argument, a frame or another class keeps it alive.
    #[inline]
    pub fn keep_alive(&self, thread: &Thread) -> Option<Object> {
        if self.loader_data.is_permanent() { None } else { self.mirror.get(thread) }
    }
}
