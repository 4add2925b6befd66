//! The run-time constant pool: what a class's symbolic references have resolved to (JVMS 5.4.3).
//!
//! The first outcome to be recorded stands, a `LinkageError` included, whichever thread reached it.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use classfile::{ConstantPool, MemberKind, MemberRef, MethodDescriptor};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vmdata::LowAddress;

use super::{Class, Field, Method, access, resolve};
use crate::exceptions::LINKAGE_ERROR;
use crate::memory::Arena;
use crate::{Result, Root, Thread, Thrown, known};

#[derive(Default)]
pub(super) struct Resolutions {
    /// For each constant, zero or a [packed](Resolution::pack) outcome. Written under the lock of `others`.
    packed: &'static [AtomicU32],
    others: Mutex<FxHashMap<ResolutionKey, Resolution>>,
}

impl Resolutions {
    pub fn new(arena: &Arena, pool: &ConstantPool) -> Self {
        Self { packed: arena.put_all((0..pool.len()).map(|_| AtomicU32::new(0))), others: Mutex::default() }
    }

    fn word(&self, key: ResolutionKey) -> Option<&AtomicU32> {
        let ResolutionKey::Constant(index) = key else { return None };
        self.packed.get(usize::from(index))
    }

    #[inline]
    fn get_packed(&self, key: ResolutionKey) -> Option<Resolution> {
        // SAFETY: the word is zero or what `record` packed, which this class keeps alive.
        unsafe { Resolution::unpack(self.word(key)?.load(Acquire)) }
    }

    #[inline]
    fn get(&self, key: ResolutionKey) -> Option<Resolution> {
        self.get_packed(key).or_else(|| self.others.lock().get(&key).copied())
    }

    /// Records an outcome, or answers the one that another thread recorded first.
    fn record(&self, key: ResolutionKey, outcome: Resolution) -> Option<Resolution> {
        let mut others = self.others.lock();
        let earlier = self.get_packed(key).or_else(|| others.get(&key).copied());
        match self.word(key).zip(outcome.pack()) {
            _ if earlier.is_some() => {}
            Some((word, packed)) => word.store(packed, Release),
            None => _ = others.insert(key, outcome),
        }
        earlier
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ResolutionKey {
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
pub(crate) enum Resolution {
    Class(&'static Class),
    Field(&'static Field),
    Method(&'static Method),
    Object(Root),
    Primitive(u64),
    Invoker {
        method: &'static Method,
        appendix: Option<Root>,
    },
    /// Holds the error.
    Failed(Root),
}

impl Resolution {
    const KIND_BITS: u32 = 3;

    /// The common outcomes are an aligned, low address, with their kind in its lowest bits.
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
    /// `packed` is zero, or came from [`Self::pack`] for something that is still alive.
    #[inline]
    unsafe fn unpack(packed: u32) -> Option<Self> {
        let address = Some(LowAddress(packed & !Self::KIND_BITS)).filter(|address| !address.is_null())?;
        // SAFETY: the caller's promise.
        Some(unsafe {
            match packed & Self::KIND_BITS {
                0 => Self::Class(Class::at(address)),
                1 => Self::Field(Field::at(address)),
                2 => Self::Method(Method::at(address)),
                _ => Self::Object(Root::at(address.get())?),
            }
        })
    }
}

impl Class {
    /// # Panics
    /// For an array or a primitive type.
    pub fn pool(&self) -> &'static ConstantPool<'static> {
        &self.file().expect("a class with a class file").pool
    }

    /// The recorded outcome for `key`, which `resolve` gives if there is none yet.
    pub(crate) fn resolve_once(
        &self,
        thread: &Thread,
        key: ResolutionKey,
        resolve: impl FnOnce() -> Result<Resolution>,
    ) -> Result<Resolution> {
        let resolution = match self.resolutions.get(key) {
            Some(resolution) => resolution,
            None => {
                let (outcome, error) = match resolve() {
                    Ok(resolution) => (resolution, None),
                    Err(error) if error.is(&LINKAGE_ERROR) => {
                        (Resolution::Failed(self.loader_data.root(Some(&error.0))), Some(error))
                    }
                    Err(error) => return Err(error),
                };
                let earlier = self.resolutions.record(key, outcome);
                match (earlier, error) {
                    (None, Some(error)) => return Err(error),
                    (earlier, _) => earlier.unwrap_or(outcome),
                }
            }
        };
        match resolution {
            Resolution::Failed(error) => Err(repeat(thread, Thrown(error.get(thread).expect("a recorded error")))),
            resolved => Ok(resolved),
        }
    }

    /// The class of a `Class` constant, if that has been resolved.
    pub fn class_if_resolved(&self, index: u16) -> Option<&'static Class> {
        match self.resolutions.get_packed(ResolutionKey::Constant(index)) {
            Some(Resolution::Class(class)) => Some(class),
            _ => None,
        }
    }

    pub fn resolve_class(&'static self, thread: &Thread, index: u16) -> Result<&'static Class> {
        let resolution = self.resolve_once(thread, ResolutionKey::Constant(index), || {
            let name = self.pool().class_name(index).expect("a Class constant");
            // A hidden class has no name by which a loader could find it.
            if self.file().is_some_and(|file| file.name == name) {
                return Ok(Resolution::Class(self.original()));
            }
            let class = self.loader.resolve(thread, name)?;
            access::check_class(thread, self, class)?;
            Ok(Resolution::Class(class))
        })?;
        let Resolution::Class(class) = resolution else { unreachable!("a Class constant resolves to a class") };
        Ok(class)
    }

    pub(crate) fn member_ref(&self, index: u16) -> MemberRef<'static> {
        self.pool().member_ref(index).expect("a member reference")
    }

    pub fn resolve_field(&'static self, thread: &Thread, index: u16) -> Result<&'static Field> {
        let resolution = self.resolve_once(thread, ResolutionKey::Constant(index), || {
            let member = self.member_ref(index);
            let class = self.resolve_class(thread, member.class_index)?;
            resolve::field(thread, Some(self.original()), class, member.name, member.descriptor).map(Resolution::Field)
        })?;
        let Resolution::Field(field) = resolution else { unreachable!("a field reference resolves to a field") };
        Ok(field)
    }

    pub fn resolve_method(&'static self, thread: &Thread, index: u16) -> Result<&'static Method> {
        let resolution = self.resolve_once(thread, ResolutionKey::Constant(index), || {
            let member = self.member_ref(index);
            let class = self.resolve_class(thread, member.class_index)?;
            let (names_interface, descriptor) =
                (member.kind == MemberKind::InterfaceMethod, MethodDescriptor::new(member.descriptor));
            resolve::method(thread, Some(self.original()), class, names_interface, member.name, descriptor)
                .map(Resolution::Method)
        })?;
        let Resolution::Method(method) = resolution else { unreachable!("a method reference resolves to a method") };
        Ok(method)
    }
}

/// A fresh error with the class, message and cause of a recorded one.
fn repeat(thread: &Thread, recorded: Thrown) -> Thrown {
    let error = thread.throw_instance_of(recorded.0.class(), recorded.message().as_deref());
    match recorded.0.reference(&known::throwable::CAUSE).filter(|cause| !cause.is_same(&recorded.0)) {
        Some(cause) => error.caused_by(&cause),
        None => error,
    }
}
