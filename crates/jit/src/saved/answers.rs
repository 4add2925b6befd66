//! The VM's answers as the compiler gets them through a [`Transcript`].
//!
//! Each struct is taken apart or built field by field, so that a new field cannot pass by without a symbol.

use abi::code_metadata::{BoxCache, DeoptReason};
use classfile::BasicType;
use code::speculation::Profile;
use compiler::environment::{
    CallSiteInfo, ClassInfo, Constant, Displacement, ElementProfile, Environment, FieldInfo, FlatInfo, Hints,
    IntrinsicStub, MethodInfo, Mutability, Need, SampledReceivers, Settings, TypeProfile, WideInfo,
};
use layout::flat::Protocol;
use metadata::{Method, known};
use mutator::Instances;
use vmdata::site;
use vmdata::{LowAddress, RuntimeCall, Symbol};

use super::privacy::{Privacy, Withheld};
use super::tape::Topic;
use super::transcript::{METHOD, Transcript};
use super::{privacy, profiles};

const PRIVATE: &str = "it has a number that the program has computed";

impl Transcript<'_> {
    /// The settings that do not change while a VM runs are part of the file's key.
    pub fn translate_settings(&mut self) {
        let live = self.vm.settings();
        self.settings = self.ask_noting(METHOD, Topic::Settings, |_| {
            let classes = [live.object_class, live.class_class, live.throwable_class].map(|it| self.class_symbol(it));
            self.note(&(classes, live.referent_offset, live.least_generic_length, live.traps_exceptions));
            // A tool may turn this on in a running VM.
            self.note(&live.explains_values);
            let [object_class, class_class, throwable_class] = classes;
            (Settings { object_class, class_class, throwable_class, ..live.clone() }, true)
        });
    }

    /// Symbols for classes that the compiler is told of as a hint, each with a number.
    pub fn other_classes(&self, classes: Vec<(LowAddress, u32)>) -> Vec<(LowAddress, u32)> {
        self.ask(METHOD, Topic::SeenClasses, |_| self.seen_classes(|| classes).to_vec())
    }

    fn known_class(&self, class: Option<LowAddress>) -> Option<LowAddress> {
        self.known(class).map(|class| self.class_symbol(class))
    }

    /// What `look` finds at a site. A replay asks only about sites that were resolved, so it resolves them if it can.
    fn resolved<T>(&self, method: LowAddress, bci: u32, look: impl Fn() -> Option<T>) -> Option<T> {
        look().or_else(|| {
            let method =
                Some(self.vm.method_named(method)).filter(|method| self.is_replay() && method.body().is_some())?;
            self.vm.constants.run(|thread| runtime::sites::ahead::resolve(thread, method, bci));
            look()
        })
    }

    fn flat(&self, FlatInfo { class, layout, short_index }: FlatInfo) -> FlatInfo {
        // The seqlocks lie where the VM's library is loaded.
        self.do_not_save_if(layout.protocol == Protocol::Guarded, "it has guarded flat slots");
        FlatInfo { class: self.class_symbol(class), layout, short_index }
    }

    fn field(&self, field: FieldInfo) -> FieldInfo {
        // Static fields count as mutable until their class is initialized.
        let is_settled =
            self.is_known(field.mutability != Mutability::Mutable) || field.mutability == Mutability::Volatile;
        FieldInfo {
            offset: field.offset,
            displacement: field.displacement.map(|it| Displacement { family: self.class_symbol(it.family), ..it }),
            ty: field.ty,
            class: self.known_class(field.class),
            mutability: if is_settled { field.mutability } else { Mutability::Mutable },
            mirror: field.mirror.map(|mirror| self.symbol(mirror)),
            address: self.symbol(field.address),
            holder: self.class_symbol(field.holder),
            flat: field.flat.map(|flat| self.flat(flat)),
            is_null_restricted: field.is_null_restricted,
            null_seen: self.remembered(|| field.null_seen),
        }
    }

    fn fields(&self, fields: Option<Vec<FieldInfo>>) -> Option<Vec<FieldInfo>> {
        Some(fields?.into_iter().map(|field| self.field(field)).collect())
    }

    fn constant(&self, constant: Constant) -> Constant {
        if let Constant::Object(root) = constant { Constant::Object(self.symbol(root)) } else { constant }
    }

    /// A replay passes a profile on to the method once the answer has matched. Until then its symbols could be of any kind.
    fn seed(&self, method: LowAddress, seed: impl FnOnce(&Method)) {
        if self.is_replay() && !self.tape.borrow().differs() {
            seed(self.vm.method_named(self.real(method)));
        }
    }

    fn seed_types(&self, site: Option<&site::TypeProfile>, profile: TypeProfile) {
        let classes = profile.classes.into_iter().flatten().map(|(class, count)| (self.real(class), count));
        let present = classes.filter(|it| !it.0.is_null());
        site.inspect(|site| profiles::seed_types(site, present, profile.others, profile.null_seen));
    }

    /// The contents of a variable of the object that the symbol stands for, unless they are withheld.
    fn contents(&self, object: LowAddress, offset: u32, ty: BasicType, contents: Constant) -> Option<Constant> {
        let (real, is_literal) = (self.real(object), self.literals.borrow().contains(&object));
        let Constant::Bits(number) = contents else {
            let contents = self.constant(contents);
            if let (true, Constant::Object(array)) = (is_literal, contents) {
                self.literals.borrow_mut().insert(array);
            }
            return Some(contents);
        };
        if number != 0
            && self.vm.settings().linkers.is_some_and(|linkers| (linkers.target, BasicType::Int) == (offset, ty))
            && let Some(target) = self.vm.with_object(real, |object| {
                known::member_name::CLASS
                    .is_instance(object)
                    .then(|| runtime::sites::dynamic::member_target(object).map(Method::address))
            })
        {
            return Some(Constant::Bits(self.method_symbol(target?).0.into()));
        }
        if self.is_replay() || is_literal || ty.is_reference() {
            return Some(contents);
        }
        match self.vm.with_object(real, |object| privacy::of(object, offset, ty, number)) {
            Privacy::Public => {}
            _ if self.withheld == Withheld::All => return None,
            Privacy::Dispensable if self.withheld == Withheld::Dispensable => {
                self.has_withheld_hash.set(true);
                return None;
            }
            Privacy::Private | Privacy::Dispensable => self.do_not_save_if(true, PRIVATE),
        }
        Some(contents)
    }
}

impl Environment for Transcript<'_> {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn class(&self, class: LowAddress) -> ClassInfo {
        self.ask(class, Topic::Class, |class| {
            let (info, symbol) = (self.vm.class(class), |class| self.class_symbol(class));
            ClassInfo {
                superclass: info.superclass.map(symbol),
                is_interface: info.is_interface,
                is_final: info.is_final,
                may_be_value: info.may_be_value,
                is_plainly_allocatable: self.is_known(info.is_plainly_allocatable),
                is_plainly_cloneable: self.is_known(info.is_plainly_cloneable),
                has_finalizer: info.has_finalizer,
                instance_size: info.instance_size,
                has_final_fields: info.has_final_fields,
                display_offset: info.display_offset,
                selector: self.selector_symbol(info.selector),
                element: info.element,
                component: info.component.map(symbol),
                value_fields: self.fields(info.value_fields),
                owner_of_new_objects: info.owner_of_new_objects,
                flat_variant: info.flat_variant.map(symbol),
                flat_elements: info.flat_elements.map(|flat| self.flat(flat)),
                is_null_restricted: info.is_null_restricted,
                has_variants: info.has_variants,
                declared: info.declared.map(symbol),
                has_flat_arrays: info.has_flat_arrays,
                wide: info.wide.map(|wide| WideInfo { family: symbol(wide.family), ..wide }),
                vector: info.vector,
                has_short_instances: info.has_short_instances,
            }
        })
    }

    fn is_subtype(&self, class: LowAddress, supertype: LowAddress) -> bool {
        self.ask(class, Topic::IsSubtype(Symbol::at(supertype)), |class| {
            self.vm.is_subtype(class, self.real(supertype))
        })
    }

    fn instance_fields(&self, class: LowAddress) -> Vec<FieldInfo> {
        self.ask(class, Topic::InstanceFields, |class| self.fields(Some(self.vm.instance_fields(class))))
            .unwrap_or_default()
    }

    fn unique_class(&self, class: LowAddress) -> Option<LowAddress> {
        self.inquire(class, Topic::UniqueClass, |class| Some(self.class_symbol(self.vm.unique_class(class)?)))
    }

    fn basic_array_class(&self, element: BasicType) -> LowAddress {
        self.ask(METHOD, Topic::BasicArrayClass(element as u8), |_| {
            self.class_symbol(self.vm.basic_array_class(element))
        })
    }

    fn array_class_of_mirror(&self, mirror: LowAddress) -> Option<LowAddress> {
        self.inquire(mirror, Topic::ArrayClassOfMirror, |it| {
            Some(self.class_symbol(self.vm.array_class_of_mirror(it)?))
        })
    }

    fn method(&self, method: LowAddress) -> MethodInfo {
        self.ask_noting(method, Topic::Method, |method| {
            let info = self.vm.method(method);
            let profiled = Hints::from_bits_retain(self.remembered(|| (info.hints & profiles::HINTS).bits()));
            let mut hints = info.hints - profiles::HINTS;
            hints.set(Hints::INITIALIZED, self.is_known(hints.contains(Hints::INITIALIZED)));
            // In the running state, since a method must not be prepared while it is redefined.
            let named = self.vm.method_named(method);
            self.do_not_save_if(!privacy::is_from_file(named) && !privacy::has_plain_operands(named), PRIVATE);
            self.note(
                &(!self.is_replay() || self.vm.constants.with_thread(|_, _| profiles::seed_hints(named, profiled))),
            );
            let info = MethodInfo {
                holder: self.class_symbol(info.holder),
                // The method's fingerprint covers these six.
                holder_name: info.holder_name,
                name: info.name,
                descriptor: info.descriptor,
                code: info.code,
                pool: info.pool,
                result_type: info.result_type,
                flags: info.flags,
                hints: hints | profiled,
                shape: self.shape(info.shape),
                vtable_index: info.vtable_index,
                selector: self.selector_symbol(info.selector),
                parameter_classes: info.parameter_classes.into_iter().map(|class| self.known_class(class)).collect(),
                result_class: self.known_class(info.result_class),
                intrinsic_stub: info.intrinsic_stub.map(|it| IntrinsicStub { address: self.symbol(it.address), ..it }),
                compiled_size: info.compiled_size,
            };
            self.note(&(info.holder, info.flags.bits(), hints.bits(), info.vtable_index, info.selector));
            // These become known as a program runs, and matter only to calls of the linkers.
            self.note(&self.settings.linkers.filter(|_| known::method_handle::CLASS.name() == info.holder_name));
            self.note(&(&info.parameter_classes, info.result_class, info.intrinsic_stub));
            (info, true)
        })
    }

    fn select(&self, class: LowAddress, method: LowAddress) -> Option<LowAddress> {
        self.ask(class, Topic::Select(Symbol::at(method)), |class| {
            Some(self.method_symbol(self.vm.select(class, self.real(method))?))
        })
    }

    fn unique_target(&self, class: LowAddress, method: LowAddress) -> Option<LowAddress> {
        self.inquire(class, Topic::UniqueTarget(Symbol::at(method)), |class| {
            Some(self.method_symbol(self.vm.unique_target(class, self.real(method))?))
        })
    }

    fn copy_of(&self, method: LowAddress, context: u8) -> LowAddress {
        self.ask(method, Topic::CopyOf(context), |method| self.method_symbol(self.vm.copy_of(method, context)))
    }

    fn is_copy(&self, method: LowAddress) -> bool {
        // The method's symbol has said so.
        self.ask_if(method, Topic::IsCopy, |_| false, |method| self.vm.is_copy(method))
    }

    fn inline_cache(&self, method: LowAddress) -> LowAddress {
        self.ask(method, Topic::InlineCache, |method| self.symbol(self.vm.inline_cache(method)))
    }

    fn field_site(&self, method: LowAddress, bci: u32) -> Option<FieldInfo> {
        let field = self.inquire(method, Topic::FieldSite(bci), |method| {
            Some(self.field(self.resolved(method, bci, || self.vm.field_site(method, bci))?))
        })?;
        self.seed(method, |method| profiles::seed_field(method, bci, field.null_seen));
        Some(field)
    }

    fn call_site(&self, method: LowAddress, bci: u32) -> Option<CallSiteInfo> {
        let call = self.inquire(method, Topic::CallSite(bci), |method| {
            let call = self.resolved(method, bci, || self.vm.call_site(method, bci))?;
            // Contexts are numbered as a run comes to need them.
            self.do_not_save_if(call.context != 0, "it calls a copy of a method");
            Some(CallSiteInfo {
                kind: call.kind,
                method: self.method_symbol(call.method),
                argument_slots: call.argument_slots,
                result: call.result,
                appendix: call.appendix.map(|appendix| self.symbol(appendix)),
                receivers: self.type_profile(call.receivers),
                context: call.context,
            })
        })?;
        self.seed(method, |method| self.seed_types(method.type_profile(bci), call.receivers));
        Some(call)
    }

    fn sampled_receivers(&self, place: &[(LowAddress, u32)]) -> Option<SampledReceivers> {
        let place: Vec<_> = place.iter().map(|&(method, bci)| (self.real(method), bci)).collect();
        let sampled = self.vm.sampled_receivers(&place)?;
        Some(SampledReceivers { classes: self.other_classes(sampled.classes), ..sampled })
    }

    fn constant_site(&self, method: LowAddress, bci: u32) -> Option<(BasicType, Constant)> {
        self.inquire(method, Topic::ConstantSite(bci), |method| {
            let (ty, constant) = self.resolved(method, bci, || self.vm.constant_site(method, bci))?;
            let constant = self.constant(constant);
            let is_from_file = privacy::is_from_file(self.vm.method_named(method));
            match (self.vm.pool_entry(method, bci)?, constant) {
                (classfile::Constant::String { .. }, Constant::Object(string)) if is_from_file => {
                    self.literals.borrow_mut().insert(string);
                }
                (classfile::Constant::Dynamic { .. }, Constant::Bits(_)) => {
                    self.do_not_save_if(!ty.is_reference(), PRIVATE)
                }
                (_, Constant::Bits(bits)) => {
                    self.do_not_save_if(!is_from_file && !privacy::is_plain(ty, bits), PRIVATE)
                }
                _ => {}
            }
            Some((ty, constant))
        })
    }

    fn new_site(&self, method: LowAddress, bci: u32) -> Option<LowAddress> {
        self.inquire(method, Topic::NewSite(bci), |method| {
            Some(self.class_symbol(self.resolved(method, bci, || self.vm.new_site(method, bci))?))
        })
    }

    fn type_check_site(&self, method: LowAddress, bci: u32) -> (Option<LowAddress>, TypeProfile) {
        let (class, profile) = self.ask(method, Topic::TypeCheckSite(bci), |method| {
            let (class, live) = self.vm.type_check_site(method, bci);
            let resolve = || class.or_else(|| self.resolved(method, bci, || self.vm.type_check_site(method, bci).0));
            let class = self.remembered(|| class.is_some()).then(resolve).flatten();
            (class.map(|class| self.class_symbol(class)), self.type_profile(live))
        });
        self.seed(method, |method| self.seed_types(method.type_profile(bci), profile));
        (class, profile)
    }

    fn element_site(&self, method: LowAddress, bci: u32) -> ElementProfile {
        let says_something = |profile: &ElementProfile| profile.has_references || profile.special != [None; 2];
        let profile = self.ask_if(method, Topic::ElementSite(bci), says_something, |method| {
            let live = self.vm.element_site(method, bci);
            let is_special = live.special != [None; 2] || live.has_others || live.null_seen;
            self.do_not_save_if(is_special, "a profile has flat arrays");
            let special = live.special.map(|class| Some(self.class_symbol(class?)));
            ElementProfile { special, has_references: self.remembered(|| live.has_references), ..live }
        });
        self.seed(method, |method| profiles::seed_plain_elements(method, bci));
        profile
    }

    fn catch_class(&self, method: LowAddress, index: u16) -> Option<LowAddress> {
        self.inquire(method, Topic::CatchClass(index), |method| {
            Some(self.class_symbol(self.vm.catch_class(method, index)?))
        })
    }

    fn counts(&self, method: LowAddress, bci: u32) -> [u32; 2] {
        self.ask_noting(method, Topic::Counts(bci), |method| {
            let counts = self.remembered(|| self.vm.counts(method, bci));
            if self.is_replay() {
                profiles::seed_counts(self.vm.method_named(method), bci, counts);
            }
            (counts, counts != [0; 2])
        })
    }

    fn has_failed(&self, method: LowAddress, bci: u32, reason: DeoptReason) -> bool {
        self.ask_noting(method, Topic::HasFailed(bci, reason), |method| {
            if self.is_replay() {
                Profile::of(self.vm.method_named(method)).add_failure(bci, reason);
            }
            let has_failed = self.vm.has_failed(method, bci, reason);
            (has_failed, has_failed)
        })
    }

    fn is_trap(&self, method: LowAddress, bci: u32) -> bool {
        self.do_not_save_if(true, "it has a trap");
        self.vm.is_trap(self.real(method), bci)
    }

    fn mirror(&self, class: LowAddress) -> LowAddress {
        self.ask(class, Topic::Mirror, |class| self.symbol(self.vm.mirror(class)))
    }

    fn mirrored_class(&self, mirror: LowAddress) -> Option<LowAddress> {
        self.ask(mirror, Topic::MirroredClass, |mirror| Some(self.class_symbol(self.vm.mirrored_class(mirror)?)))
    }

    fn class_of(&self, object: LowAddress) -> LowAddress {
        self.ask(object, Topic::ClassOf, |object| self.class_symbol(self.vm.class_of(object)))
    }

    fn read(&self, object: LowAddress, offset: u32, ty: BasicType) -> Option<Constant> {
        self.inquire(object, Topic::Read(offset, ty as u8), |real| {
            self.contents(object, offset, ty, self.vm.read(real, offset, ty)?)
        })
    }

    fn read_if_set(&self, object: LowAddress, offset: u32, ty: BasicType) -> Option<Constant> {
        self.inquire(object, Topic::Read(offset, ty as u8), |real| {
            self.contents(object, offset, ty, self.vm.read_if_set(real, offset, ty)?)
        })
    }

    fn has_counted(&self, counters: LowAddress, offset: u32) -> Option<bool> {
        self.vm.has_counted(self.real(counters), offset)
    }

    fn box_cache(&self, class: LowAddress) -> Option<BoxCache> {
        self.inquire(class, Topic::BoxCache, |class| {
            self.vm.box_cache(class).map(|BoxCache { array, least }| BoxCache { array: self.symbol(array), least })
        })
    }

    fn unseen_exception(&self, throw: RuntimeCall) -> Option<LowAddress> {
        self.inquire(METHOD, Topic::UnseenException(throw as u8), |_| {
            Some(self.symbol(self.vm.unseen_exception(throw)?))
        })
    }

    fn heap_copy_counter(&self, _: LowAddress, _: &[(LowAddress, u32)], _: Need) -> usize {
        unreachable!("code that counts heap copies is compiled without symbols")
    }

    fn intrinsic_stub(&self, name: &str) -> Option<LowAddress> {
        self.inquire(METHOD, Topic::IntrinsicStub(name.into()), |_| Some(self.symbol(self.vm.intrinsic_stub(name)?)))
    }
}
