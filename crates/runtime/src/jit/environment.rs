//! Answers the compiler's questions from the running VM, on a thread that is safe. No answer loads a class or runs Java.
//!
//! Sites are read while the interpreter writes them. A resolution is read through the word that publishes it; counts
//! are taken as they come.

use std::cell::RefCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use abi::code_metadata::DeoptReason;
use classfile::BasicType;
use classfile::bytecode::{self, Instruction};
use compiler::environment::{
    CallSiteInfo, ClassInfo, Constant, ElementProfile, Environment, FieldInfo, MethodInfo, Need, Settings, TypeProfile,
};
use vmdata::LowAddress;
use vmdata::site::{
    self, BranchSite, CallKind, CallSite, ConstantSite, ElementSite, FieldSite, NewSite, TypeCheckSite,
};

use super::compiled_code::Needs;
use super::constants::Constants;
use super::descriptions::{self, class_at, loaded_class, method_at};
use super::inline_caches::InlineCaches;
use super::{assumptions, stubs};
use crate::class::ClassState;
use crate::{Class, Field, Thread, explanation, known, vm};

pub(super) struct VmEnvironment {
    thread: &'static Thread,
    settings: Settings,
    pub constants: Constants,
    inline_caches: RefCell<InlineCaches>,
}

impl VmEnvironment {
    pub fn new(thread: &'static Thread) -> Self {
        let config = &vm().code.config;
        let settings = Settings {
            model: config.model,
            has_values: config.preview,
            explains_values: vm().config.jit.explains_values,
            always_returns_fields: config.returns_fields,
            object_class: known::object::CLASS.loaded().address(),
            class_class: known::class::CLASS.loaded().address(),
            throwable_class: known::throwable::CLASS.loaded().address(),
            linkers: crate::code::linker_offsets(),
            mirror_class_offset: known::class::VM_CLASS.offset,
            referent_offset: known::reference::CLASS.if_loaded().map(|_| known::reference::REFERENT.offset),
            stripe_table: crate::memory::flat::stripe_table(),
            features: config.features,
        };
        Self { thread, settings, constants: Constants::new(thread), inline_caches: RefCell::default() }
    }

    /// What the compiled code takes over.
    pub fn take_needs(&self) -> Needs {
        Needs { inline_caches: self.inline_caches.take(), ..self.constants.take_needs() }
    }

    /// Profiles and the hierarchy hold classes weakly, so they are read while no collection can run.
    fn profile(&self, profile: &site::TypeProfile) -> TypeProfile {
        self.thread.reenter(|| {
            let profile = type_profile(profile);
            profile.classes.iter().flatten().for_each(|&(class, _)| self.constants.hold(class_at(class)));
            profile
        })
    }

    fn object_in(&self, slot: LowAddress) -> Option<LowAddress> {
        match self.constants.permanent(slot) {
            Constant::Object(root) => Some(root),
            Constant::Bits(_) => None,
        }
    }
}

/// The site of an instruction whose kind the compiler has decoded.
fn site<T>(method: LowAddress, bci: u32) -> Option<&'static T> {
    // SAFETY: each question is about one kind of instruction, and `T` is that kind's site.
    unsafe { method_at(method).site(bci) }
}

fn instruction(method: LowAddress, bci: u32) -> Option<Instruction<'static>> {
    Some(bytecode::decode(method_at(method).code()?.bytecode, bci).ok()?.0)
}

fn non_null(address: u32) -> Option<LowAddress> {
    (address != 0).then_some(LowAddress(address))
}

fn type_profile(profile: &site::TypeProfile) -> TypeProfile {
    let row =
        |row: usize| Some((non_null(profile.classes[row].load(Acquire))?, profile.counts[row].load(Relaxed).into()));
    let mut classes: [Option<(LowAddress, u32)>; 2] = [row(0), row(1)];
    classes.sort_by_key(|seen| std::cmp::Reverse(seen.map(|seen| seen.1)));
    TypeProfile {
        classes,
        others: profile.others.load(Relaxed).into(),
        null_seen: profile.null_seen.load(Relaxed) != 0,
    }
}

impl Environment for VmEnvironment {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn class(&self, class: LowAddress) -> ClassInfo {
        descriptions::class(class_at(class))
    }

    fn is_subtype(&self, class: LowAddress, supertype: LowAddress) -> bool {
        class_at(class).is_subtype_of(class_at(supertype))
    }

    fn instance_fields(&self, class: LowAddress) -> Vec<FieldInfo> {
        class_at(class).instance_fields().map(descriptions::field).collect()
    }

    fn unique_class(&self, class: LowAddress) -> Option<LowAddress> {
        let only = || assumptions::unique_class(class_at(class)).inspect(|only| self.constants.hold(only));
        self.thread.reenter(only).map(Class::address)
    }

    fn basic_array_class(&self, element: BasicType) -> LowAddress {
        if !element.is_reference() {
            return Class::primitive_array(element).address();
        }
        let made = self.thread.reenter(|| known::object::CLASS.loaded().array_class(self.thread).ok());
        made.expect("booting has made arrays of objects").address()
    }

    fn array_class_of_mirror(&self, mirror: LowAddress) -> Option<LowAddress> {
        Some(self.constants.mirrored_class(mirror)?.array_class_if_made()?.address())
    }

    fn method(&self, method: LowAddress) -> MethodInfo {
        descriptions::method(method_at(method))
    }

    fn select(&self, class: LowAddress, method: LowAddress) -> Option<LowAddress> {
        let class = Some(class_at(class)).filter(|class| class.state() >= ClassState::Linked)?;
        Some(assumptions::selection(class, method_at(method))?.address())
    }

    fn unique_target(&self, class: LowAddress, method: LowAddress) -> Option<LowAddress> {
        let target = || assumptions::unique_target(class_at(class), method_at(method));
        Some(self.thread.reenter(|| target().inspect(|target| self.constants.hold(target.holder)))?.address())
    }

    fn inline_cache(&self, method: LowAddress) -> LowAddress {
        self.inline_caches.borrow_mut().add(method)
    }

    fn field_site(&self, method: LowAddress, bci: u32) -> Option<FieldInfo> {
        let site = site::<FieldSite>(method, bci).filter(|site| site.access.load(Acquire) != 0)?;
        // SAFETY: a resolved site names its field.
        let field = unsafe { Field::at(LowAddress(site.field.load(Relaxed))) };
        let mirror = field.flags.is_static().then(|| self.mirror(field.holder.address()));
        Some(FieldInfo { mirror, null_seen: site.null_seen.load(Relaxed) != 0, ..descriptions::field(field) })
    }

    fn element_site(&self, method: LowAddress, bci: u32) -> ElementProfile {
        let Some(site) = site::<ElementSite>(method, bci) else { return ElementProfile::default() };
        let class_in = |row: u32| non_null(row & !ElementSite::FLAGS);
        let rows = self.thread.reenter(|| {
            let rows = site.classes.each_ref().map(|row| row.load(Relaxed));
            rows.into_iter().filter_map(class_in).for_each(|class| self.constants.hold(class_at(class)));
            rows
        });
        ElementProfile {
            special: rows.map(class_in),
            has_references: rows[0] & ElementSite::FLAGS != 0,
            has_others: rows[1] & ElementSite::OTHERS_SEEN != 0,
            null_seen: rows[1] & ElementSite::NULL_SEEN != 0,
        }
    }

    fn call_site(&self, method: LowAddress, bci: u32) -> Option<CallSiteInfo> {
        let site = site::<CallSite>(method, bci)?;
        let published = site.kind.load(Acquire);
        let kind = CallKind::ALL.into_iter().find(|&kind| kind as u8 == published)?;
        let has_appendix = matches!(kind, CallKind::Dynamic | CallKind::Handle);
        let appendix = non_null(site.appendix().load(Relaxed)).filter(|_| has_appendix);
        Some(CallSiteInfo {
            kind,
            method: LowAddress(site.method.load(Relaxed)),
            argument_slots: site.argument_slots.load(Relaxed).into(),
            result: BasicType::ALL[usize::from(site.result.load(Relaxed))],
            appendix: appendix.and_then(|slot| self.object_in(slot)),
            receivers: if has_appendix { TypeProfile::default() } else { self.profile(&site.profile) },
        })
    }

    fn constant_site(&self, method: LowAddress, bci: u32) -> Option<(BasicType, Constant)> {
        let site = site::<ConstantSite>(method, bci)?;
        let (kind, bits) = (site.kind.load(Acquire), site.bits.load(Relaxed));
        let Instruction::LoadConstant { index, .. } = instruction(method, bci)? else { return None };
        match kind {
            ConstantSite::REFERENCE => Some((BasicType::Reference, self.constants.permanent(LowAddress(bits as u32)))),
            ConstantSite::PRIMITIVE => {
                Some((method_at(method).holder.pool().loadable_type(index)?, Constant::Bits(bits as i64)))
            }
            _ => None,
        }
    }

    fn new_site(&self, method: LowAddress, bci: u32) -> Option<LowAddress> {
        let site = site::<NewSite>(method, bci)?;
        non_null(site.class.load(Acquire))
    }

    fn type_check_site(&self, method: LowAddress, bci: u32) -> (Option<LowAddress>, TypeProfile) {
        let read = |site: &TypeCheckSite| (non_null(site.class.load(Acquire)), self.profile(&site.profile));
        site(method, bci).map(read).unwrap_or_default()
    }

    fn catch_class(&self, method: LowAddress, index: u16) -> Option<LowAddress> {
        let holder = method_at(method).holder;
        let name = holder.pool().class_name(index)?;
        holder.class_if_resolved(index).or_else(|| loaded_class(holder, name)).map(Class::address)
    }

    fn counts(&self, method: LowAddress, bci: u32) -> [u32; 2] {
        site::<BranchSite>(method, bci).map_or([0; 2], |site| [site.taken.load(Relaxed), site.not_taken.load(Relaxed)])
    }

    fn has_failed(&self, method: LowAddress, bci: u32, reason: DeoptReason) -> bool {
        method_at(method).jit().has_failed(bci, reason)
    }

    fn mirror(&self, class: LowAddress) -> LowAddress {
        self.object_in(class_at(class).head.mirror).expect("a loaded class has a mirror")
    }

    fn mirrored_class(&self, mirror: LowAddress) -> Option<LowAddress> {
        self.constants.mirrored_class(mirror).map(Class::address)
    }

    fn class_of(&self, object: LowAddress) -> LowAddress {
        self.constants.class_of(object).address()
    }

    fn read(&self, object: LowAddress, offset: u32, ty: BasicType) -> Option<Constant> {
        self.constants.read(object, offset, ty)
    }

    fn heap_copy_counter(&self, class: LowAddress, frames: &[(LowAddress, u32)], need: Need) -> usize {
        let frames: Vec<_> = frames.iter().map(|&(method, bci)| (method_at(method), bci)).collect();
        explanation::counter(class_at(class), &frames, need).as_ptr().expose_provenance()
    }

    fn intrinsic_stub(&self, name: &str) -> Option<usize> {
        stubs::address(name)
    }
}
