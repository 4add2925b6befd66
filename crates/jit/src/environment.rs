//! The compiler's view of the running VM. It is asked on a thread in the safe state, and never loads a class
//! or runs Java code.
//!
//! Sites are read while the interpreter writes them. A resolution is read with an acquire load of the word that
//! publishes it. Profile counts are read racily.
//!
//! The target of a call is named in its current version, so that a redefined method is inlined like any other.

use std::cell::RefCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use abi::code_metadata::BoxCache;
use abi::code_metadata::DeoptReason;
use classfile::BasicType;
use classfile::bytecode::{self, Instruction};
use code::dependencies::Consulted;
use code::speculation::Profile;
use code::{InlineCaches, Needs, dependencies, generated};
use compiler::environment::{
    CallSiteInfo, ClassInfo, Constant, ElementProfile, Environment, FieldInfo, Hints, MethodInfo, Need,
    SampledReceivers, Settings, TypeProfile,
};
use metadata::{Class, ClassState, Field, Id, Method, known};
use mutator::Object;
use rustc_hash::FxHashSet;
use vmdata::LowAddress;
use vmdata::RuntimeCall;
use vmdata::site::{
    self, BranchSite, CallKind, CallSite, ConstantSite, ElementSite, FieldSite, NewSite, TypeCheckSite,
};

use crate::constants::{Constants, mirrored_class};
use crate::{descriptions, explanation, receivers, stubs};

pub(crate) struct VmEnvironment<'a> {
    settings: Settings,
    pub constants: &'a Constants,
    inline_caches: RefCell<InlineCaches>,
    consulted: RefCell<Consulted>,
    /// Those of them that the code will depend on.
    built_in: RefCell<FxHashSet<Id<Method>>>,
}

impl<'a> VmEnvironment<'a> {
    /// # Safety
    /// It is asked only about classes, methods and slots that the compiler has been told of. `constants` keeps those
    /// alive, and the method that is being compiled too. No answer is kept beyond the compilation.
    pub unsafe fn new(constants: &'a Constants, method: &Method) -> Self {
        let config = &generated().config;
        let settings = Settings {
            model: config.model,
            has_values: config.preview,
            least_generic_length: runtime::storage::least_generic_length().map(|length| length as u32),
            explains_values: crate::explanation::is_counting(),
            always_returns_fields: config.returns_fields,
            keeps_variables: config.is_debuggable,
            traps_exceptions: code::traps::are_on_exceptions(),
            object_class: known::object::CLASS.loaded().address(),
            class_class: known::class::CLASS.loaded().address(),
            throwable_class: known::throwable::CLASS.loaded().address(),
            linkers: code::linker_offsets(),
            mirror_class_offset: known::class::VM_CLASS.offset,
            referent_offset: known::reference::CLASS.if_loaded().map(|_| known::reference::REFERENT.offset),
            stripe_table: mutator::flat::stripe_table(),
            features: config.features,
        };
        let (inline_caches, consulted) = Default::default();
        let built_in = RefCell::new(FxHashSet::from_iter([Id::of(method)]));
        let environment = Self { settings, constants, inline_caches, consulted, built_in };
        environment.consult(method.address());
        environment
    }

    /// The inline caches that were made for this compilation, and the methods that its code depends on.
    pub fn take_needs(&self) -> Needs {
        let methods = self.built_in.take().into_iter().collect();
        Needs { inline_caches: self.inline_caches.take(), methods, ..Needs::default() }
    }

    fn consult(&self, address: LowAddress) -> &'static Method {
        let method = self.method_at(address);
        // SAFETY: see `new`.
        unsafe { self.consulted.borrow_mut().add(method) };
        method
    }

    /// The method that a call of this one runs.
    fn current(&self, address: LowAddress) -> LowAddress {
        let method = self.consult(address);
        if !method.is_replaced() {
            return address;
        }
        self.constants.with_thread(|thread, held| {
            let current = method.current(thread);
            held.hold(thread, current.holder());
            current.address()
        })
    }

    fn class_at(&self, address: LowAddress) -> &'static Class {
        // SAFETY: see `new`.
        unsafe { Class::at(address) }
    }

    fn method_at(&self, address: LowAddress) -> &'static Method {
        // SAFETY: see `new`.
        unsafe { Method::at(address) }
    }

    pub fn class_named(&self, address: LowAddress) -> &Class {
        self.class_at(address)
    }

    pub fn method_named(&self, address: LowAddress) -> &Method {
        self.method_at(address)
    }

    fn site<T: metadata::Site>(&self, method: LowAddress, bci: u32) -> Option<&T> {
        self.method_at(method).site(bci)
    }

    /// The index in the pool of what an `ldc` loads.
    fn loaded_index(&self, method: LowAddress, bci: u32) -> Option<u16> {
        match bytecode::decode(self.method_at(method).code()?.bytecode, bci).ok()?.0 {
            Instruction::LoadConstant { index, .. } => Some(index),
            _ => None,
        }
    }

    pub fn pool_entry(&self, method: LowAddress, bci: u32) -> Option<classfile::Constant<'_>> {
        Some(self.method_at(method).holder().pool().get(self.loaded_index(method, bci)?))
    }

    fn permanent(&self, slot: LowAddress) -> Constant {
        // SAFETY: callers here take the slot from a class or a site that the compiler knows.
        unsafe { self.constants.permanent(slot) }
    }

    pub fn with_object<R: Send>(&self, slot: LowAddress, look: impl FnOnce(&Object) -> R + Send) -> R {
        // SAFETY: see `new`.
        unsafe { self.constants.with_object(slot, look) }
    }

    /// Profiles hold classes weakly, so they are read while no collection can run.
    fn profile(&self, profile: &site::TypeProfile) -> TypeProfile {
        self.constants.with_thread(|thread, held| {
            let profile = type_profile(profile);
            // SAFETY: a profile forgets the classes that are unloaded.
            profile.classes.iter().flatten().for_each(|&(class, _)| held.hold(thread, unsafe { Class::at(class) }));
            profile
        })
    }

    fn object_in(&self, slot: LowAddress) -> Option<LowAddress> {
        match self.permanent(slot) {
            Constant::Object(root) => Some(root),
            Constant::Bits(_) => None,
        }
    }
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

impl Environment for VmEnvironment<'_> {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn class(&self, class: LowAddress) -> ClassInfo {
        descriptions::class(self.class_at(class))
    }

    fn is_subtype(&self, class: LowAddress, supertype: LowAddress) -> bool {
        self.class_at(class).is_subtype_of(self.class_at(supertype))
    }

    fn instance_fields(&self, class: LowAddress) -> Vec<FieldInfo> {
        self.class_at(class).instance_fields().map(descriptions::field).collect()
    }

    fn unique_class(&self, class: LowAddress) -> Option<LowAddress> {
        let class = self.class_at(class);
        self.constants.with_thread(|thread, held| {
            dependencies::unique_class(thread, class).inspect(|only| held.hold(thread, only)).map(Class::address)
        })
    }

    fn basic_array_class(&self, element: BasicType) -> LowAddress {
        if !element.is_reference() {
            return Class::primitive_array(element).address();
        }
        let made = known::object::CLASS.loaded().array_class_if_made();
        made.expect("booting has made arrays of objects").address()
    }

    fn array_class_of_mirror(&self, mirror: LowAddress) -> Option<LowAddress> {
        self.with_object(mirror, |mirror| Some(mirrored_class(mirror)?.array_class_if_made()?.address()))
    }

    fn method(&self, method: LowAddress) -> MethodInfo {
        let method = self.consult(method);
        let mut info = descriptions::method(method);
        // An intrinsic stands for the library's code, and not for an agent's.
        if method.is_replaced()
            || info.hints.contains(Hints::TRUSTED) && !method.declared().is_equivalent_to(method.original())
        {
            info.hints.remove(Hints::TRUSTED);
        }
        let may_be_inlined = info.code.is_some() && !info.hints.contains(Hints::DONT_INLINE);
        // A call that goes straight to a version must not outlast it.
        if may_be_inlined
            || info.hints.contains(Hints::TRUSTED)
            || method.holder().is_version()
            || method.context() != 0
        {
            self.built_in.borrow_mut().insert(Id::of(method));
        }
        info
    }

    fn select(&self, class: LowAddress, method: LowAddress) -> Option<LowAddress> {
        let class = Some(self.class_at(class)).filter(|class| class.state() >= ClassState::Linked)?;
        Some(self.current(dependencies::selection(class, self.method_at(method))?.address()))
    }

    fn unique_target(&self, class: LowAddress, method: LowAddress) -> Option<LowAddress> {
        let (class, method) = (self.class_at(class), self.method_at(method));
        let target = self.constants.with_thread(|thread, held| {
            let target = dependencies::unique_target(thread, class, method)?;
            held.hold(thread, target.holder());
            Some(target.address())
        });
        target.map(|target| self.current(target))
    }

    fn copy_of(&self, method: LowAddress, context: u8) -> LowAddress {
        self.consult(method).copy_if_made(context).map_or(method, Method::address)
    }

    fn is_copy(&self, method: LowAddress) -> bool {
        self.consult(method).context() != 0
    }

    fn inline_cache(&self, method: LowAddress) -> LowAddress {
        self.inline_caches.borrow_mut().add(method)
    }

    fn field_site(&self, method: LowAddress, bci: u32) -> Option<FieldInfo> {
        let site = self.site::<FieldSite>(method, bci).filter(|site| site.access.load(Acquire) != 0)?;
        // SAFETY: a resolved site names its field.
        let field = unsafe { Field::at(LowAddress(site.field.load(Relaxed))) };
        let mirror = field.flags.is_static().then(|| self.mirror(field.holder().address()));
        Some(FieldInfo { mirror, null_seen: site.null_seen.load(Relaxed) != 0, ..descriptions::field(field) })
    }

    fn element_site(&self, method: LowAddress, bci: u32) -> ElementProfile {
        let Some(site) = self.site::<ElementSite>(method, bci) else { return ElementProfile::default() };
        let class_in = |row: u32| non_null(row & !ElementSite::FLAGS);
        let rows = self.constants.with_thread(|thread, held| {
            let rows = site.classes.each_ref().map(|row| row.load(Relaxed));
            // SAFETY: a profile forgets the classes that are unloaded.
            rows.into_iter().filter_map(class_in).for_each(|class| held.hold(thread, unsafe { Class::at(class) }));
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
        let site = self.site::<CallSite>(method, bci)?;
        let published = site.kind.load(Acquire);
        let kind = CallKind::ALL.into_iter().find(|&kind| kind as u8 == published)?;
        let has_appendix = matches!(kind, CallKind::Dynamic | CallKind::Handle);
        let appendix = non_null(site.appendix().load(Relaxed)).filter(|_| has_appendix);
        let callee = LowAddress(site.method.load(Relaxed));
        Some(CallSiteInfo {
            kind,
            method: if matches!(kind, CallKind::Virtual | CallKind::Interface) { callee } else { self.current(callee) },
            argument_slots: site.argument_slots.load(Relaxed).into(),
            result: BasicType::ALL[usize::from(site.result.load(Relaxed))],
            appendix: appendix.and_then(|slot| self.object_in(slot)),
            context: site.context().load(Relaxed),
            receivers: if has_appendix { TypeProfile::default() } else { self.profile(&site.profile) },
        })
    }

    fn sampled_receivers(&self, place: &[(LowAddress, u32)]) -> Option<SampledReceivers> {
        self.constants.with_thread(|thread, held| receivers::sampled(thread, place, |class| held.hold(thread, class)))
    }

    fn constant_site(&self, method: LowAddress, bci: u32) -> Option<(BasicType, Constant)> {
        let site = self.site::<ConstantSite>(method, bci)?;
        let (kind, bits) = (site.kind.load(Acquire), site.bits.load(Relaxed));
        let index = self.loaded_index(method, bci)?;
        match kind {
            ConstantSite::REFERENCE => Some((BasicType::Reference, self.permanent(LowAddress(bits as u32)))),
            ConstantSite::PRIMITIVE => {
                Some((self.method_at(method).holder().pool().loadable_type(index)?, Constant::Bits(bits as i64)))
            }
            _ => None,
        }
    }

    fn new_site(&self, method: LowAddress, bci: u32) -> Option<LowAddress> {
        let site = self.site::<NewSite>(method, bci)?;
        non_null(site.class.load(Acquire))
    }

    fn type_check_site(&self, method: LowAddress, bci: u32) -> (Option<LowAddress>, TypeProfile) {
        let read = |site: &TypeCheckSite| (non_null(site.class.load(Acquire)), self.profile(&site.profile));
        self.site(method, bci).map(read).unwrap_or_default()
    }

    fn catch_class(&self, method: LowAddress, index: u16) -> Option<LowAddress> {
        let holder = self.method_at(method).holder();
        let name = holder.pool().class_name(index)?;
        holder.class_if_resolved(index).or_else(|| holder.loaded_class(name)).map(Class::address)
    }

    fn counts(&self, method: LowAddress, bci: u32) -> [u32; 2] {
        self.site::<BranchSite>(method, bci)
            .map_or([0; 2], |site| [site.taken.load(Relaxed), site.not_taken.load(Relaxed)])
    }

    fn has_failed(&self, method: LowAddress, bci: u32, reason: DeoptReason) -> bool {
        Profile::of(self.method_at(method)).has_failed(bci, reason)
    }

    fn is_trap(&self, method: LowAddress, bci: u32) -> bool {
        code::traps::is_trap(self.method_at(method), bci)
    }

    fn mirror(&self, class: LowAddress) -> LowAddress {
        self.object_in(self.class_at(class).head.mirror).expect("a loaded class has a mirror")
    }

    fn mirrored_class(&self, mirror: LowAddress) -> Option<LowAddress> {
        self.with_object(mirror, |mirror| mirrored_class(mirror).map(Class::address))
    }

    fn class_of(&self, object: LowAddress) -> LowAddress {
        self.with_object(object, |object| object.class().address())
    }

    fn read(&self, object: LowAddress, offset: u32, ty: BasicType) -> Option<Constant> {
        // SAFETY: see `new`.
        unsafe { self.constants.read(object, offset, ty) }
    }

    fn box_cache(&self, class: LowAddress) -> Option<BoxCache> {
        let class = self.class_at(class);
        let name = class.name().as_str()?;
        let simple = name
            .strip_prefix("java/lang/")
            .filter(|simple| ["Short", "Character", "Integer", "Long"].contains(simple))?;
        let holder = class
            .loaded_class(format!("{name}${simple}Cache").as_str().into())
            .filter(|holder| holder.is_initialized())?;
        let field = holder.fields().iter().find(|field| field.name() == "cache")?;
        let Constant::Object(array) = self.read(self.mirror(holder.address()), field.offset, BasicType::Reference)?
        else {
            return None;
        };
        Some(BoxCache { array, least: if simple == "Character" { 0 } else { i8::MIN.into() } })
    }

    fn unseen_exception(&self, throw: RuntimeCall) -> Option<LowAddress> {
        self.object_in(runtime::exceptions::stand_in(throw)?)
    }

    fn heap_copy_counter(&self, class: LowAddress, frames: &[(LowAddress, u32)], need: Need) -> usize {
        let frames: Vec<_> = frames.iter().map(|&(method, bci)| (self.method_at(method), bci)).collect();
        explanation::counter(self.class_at(class), &frames, need)
    }

    fn intrinsic_stub(&self, name: &str) -> Option<LowAddress> {
        stubs::address(name)
    }
}
