//! Copies of generic methods, one for each *context*. This is method splitting, as in Truffle.
//!
//! A context is a small number that stands for a value class. A copy shares its bytecode with the declared method, and
//! has its own sites, counters and compiled code. So its profile has seen the flat arrays of one class only, and the
//! callbacks that go with them. No copy differs from its method in what it does, and no program or tool is shown one.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use classfile::FieldType;
use vmdata::LowAddress;

use super::method::PackedKind;
use super::{FlatArrays, Method, MethodKind, registry};
use crate::config;

/// More value classes than this share contexts, which only mixes their profiles.
const MOST_CONTEXTS: usize = 64;
/// Bounds the metadata and the code that copies take, over the whole run.
const MOST_COPIES: usize = 8192;
const MOST_COPIED_BYTECODE: usize = 4096;

#[derive(Default)]
pub(super) struct Counts {
    contexts: usize,
    copies: usize,
}

impl FlatArrays<'_> {
    /// Never zero, which is the context of declared methods.
    pub fn context(&self) -> u8 {
        if self.context.load(Relaxed) == 0 {
            let mut counts = registry().copies.lock();
            let next = (counts.contexts % MOST_CONTEXTS + 1) as u8;
            counts.contexts += usize::from(self.context.compare_exchange(0, next, Relaxed, Relaxed).is_ok());
        }
        self.context.load(Relaxed)
    }
}

impl Method {
    /// This method, or the one that it is a copy of.
    #[inline]
    pub fn declared(&self) -> &Method {
        match self.kind {
            PackedKind::Declared { index, context: 1.. } => &self.holder.methods()[usize::from(index)],
            _ => self,
        }
    }

    #[inline]
    pub fn context(&self) -> u8 {
        if let PackedKind::Declared { context, .. } = self.kind { context } else { 0 }
    }

    /// The declared method and its copies. A method that has copies has a body.
    pub fn with_copies(&self) -> impl Iterator<Item = &Method> {
        std::iter::successors(Some(self.declared()), |method| {
            let has_details = method.context() != 0 || method.body().is_some();
            let next = if has_details { method.details().next_copy.load(Acquire) } else { 0 };
            // SAFETY: a copy lies in the arena of its holder.
            (next != 0).then(|| unsafe { Method::at(LowAddress(next)) })
        })
    }

    /// Whether a call in a context should get a copy even if none has been needed yet: the method passes `Object`s.
    pub fn is_generic(&self) -> bool {
        let is_object = |ty: FieldType| ty.element().class_name().is_some_and(|name| name == "java/lang/Object");
        self.descriptor.parameters().chain([self.descriptor.result()]).any(is_object)
    }

    /// A debugger and a redefinition change a method in place, so neither goes with copies. The code of method handles is
    /// inlined by constants, and needs no profile.
    pub fn may_have_copies(&self) -> bool {
        let (declared, holder) = (self.declared(), self.holder);
        matches!(self.kind(), MethodKind::Declared(_))
            && !(config().is_debuggable || declared.is_replaced() || holder.is_version())
            && declared.code().is_some_and(|code| code.bytecode.len() <= MOST_COPIED_BYTECODE)
            && !declared.is_constructor_of_object()
            && holder.package_name() != "java/lang/invoke"
    }

    #[inline]
    pub fn copy_if_made(&self, context: u8) -> Option<&Method> {
        self.with_copies()
            .find(|copy| copy.context() == context)
            .filter(|_| context == 0 || !self.declared().is_replaced())
    }

    /// The declared method has a body. `None` if there is to be no such copy.
    pub fn copy(&self, context: u8) -> Option<&Method> {
        self.copy_if_made(context).or_else(|| {
            let (declared, mut counts) = (self.declared(), registry().copies.lock());
            debug_assert!(declared.body().is_some());
            let bytes = declared.size_in_bytes();
            let is_allowed = counts.copies < MOST_COPIES && self.may_have_copies() && super::limits::keep_spare(bytes);
            self.copy_if_made(context).or_else(|| {
                is_allowed.then(|| {
                    let &Method { holder, name, descriptor, flags, .. } = self;
                    let index = self.index().expect("only declared methods have copies");
                    let kind = MethodKind::Declared(index);
                    let mut copy = Method::with_selector(holder, name, descriptor, flags, kind, self.head.selector);
                    (copy.annotations, copy.kind) = (self.annotations, PackedKind::Declared { index, context });
                    let (copy, first) = (self.holder.arena().keep(copy), &declared.details().next_copy);
                    copy.details().next_copy.store(first.load(Relaxed), Relaxed);
                    first.store(copy.address().0, Release);
                    counts.copies += 1;
                    copy
                })
            })
        })
    }
}
