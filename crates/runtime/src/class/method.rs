//! A method of a loaded class, or one that the VM makes up, and how it is readied to be called.
//!
//! A method costs little until its first call. Its entry words lead to stubs that have it prepared then.

use std::alloc::Layout;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering};

use classfile::ReferenceMaps;
use classfile::{BasicType, ClassFlags, Code, MethodDescriptor, MethodFlags, Utf8, names};
use parking_lot::Mutex;
use vmdata::{LowAddress, MethodBody, MethodHead, Shape, frame, site};

use super::{Annotations, Class, identified_by_address, selector_table};
use crate::invoke::{Builtin, Linker, polymorphic};
use crate::known::KnownClass;
use crate::memory::ArenaOnce;
use crate::{jit, math, vm};

const NO_VTABLE_INDEX: u32 = u32::MAX;

/// Held while a method gets its body or adapters, and by whoever else writes entry words.
pub(crate) static ENTRY_WORDS: Mutex<()> = Mutex::new(());

#[repr(C)]
pub struct Method {
    pub head: MethodHead,
    pub holder: &'static Class,
    pub name: Utf8<'static>,
    pub descriptor: MethodDescriptor<'static>,
    pub flags: MethodFlags,
    pub annotations: Annotations,
    pub kind: MethodKind,
    details: ArenaOnce<Details>,
}

/// What a method has only once it is used.
#[derive(Default)]
pub(crate) struct Details {
    info: Option<classfile::Method<'static>>,
    jit: jit::MethodState,
    foreign_function: AtomicUsize,
    /// The basic types of a native method's receiver, parameters and result, which each call needs.
    pub native_types: OnceLock<Box<[BasicType]>>,
    pub builtin: OnceLock<Option<Builtin>>,
    pub(super) shape: OnceLock<&'static Shape>,
    reference_maps: OnceLock<Box<ReferenceMaps>>,
}

identified_by_address!(Method);

#[derive(Clone, Copy)]
pub enum MethodKind {
    /// The one at this index of its holder's class file.
    Declared(u16),
    /// Fills a dispatch slot whose shape is not that of the selected method, and forwards to it.
    Bridge(&'static Method),
    /// `invokeBasic` or a `linkTo*`, for one descriptor.
    Linker(Linker),
    /// `linkToNative` for one descriptor: a native method that the crate above implements.
    NativeLinker,
    /// Fills a dispatch slot for which selection failed. It has the slot's descriptor, and throws.
    Failure(&'static Failure),
}

pub struct Failure {
    pub error: &'static KnownClass,
    pub message: String,
    /// The method that declared the slot.
    pub slot: &'static Method,
}

impl Method {
    pub(crate) fn new(
        holder: &'static Class,
        name: Utf8<'static>,
        descriptor: MethodDescriptor<'static>,
        flags: MethodFlags,
        kind: MethodKind,
    ) -> Self {
        let code = &vm().code;
        let is_dispatched = holder.is_interface() && !flags.intersects(MethodFlags::STATIC | MethodFlags::PRIVATE);
        let head = MethodHead {
            from_interpreter: code.entries.prepare_method.get().into(),
            entries: code.entries.prepare_adapters.map(|stub| stub.get().into()),
            checked_entry: code.entries.check_class.get().into(),
            vtable_index: NO_VTABLE_INDEX.into(),
            selector: if is_dispatched { selector_table::new_selector() } else { 0 },
            bridge_target: if let MethodKind::Bridge(target) = kind { target.address().0 } else { 0 }.into(),
            argument_slots: (descriptor.parameter_slots() + usize::from(!flags.is_static())) as u32,
            ..MethodHead::default()
        };
        Self {
            head,
            holder,
            name,
            descriptor,
            flags,
            annotations: if matches!(kind, MethodKind::Declared(_)) {
                Annotations::empty()
            } else {
                Annotations::HIDDEN
            },
            kind,
            details: ArenaOnce::default(),
        }
    }

    #[inline]
    pub(crate) fn details(&self) -> &'static Details {
        self.details.get_or_init(self.holder.arena(), || {
            let mut info = self.holder.file().zip(self.index()).map(|(file, index)| file.method(index.into()));
            if let Some(info) = info.as_mut().filter(|_| math::Function::of(self).is_some()) {
                info.code = None;
            }
            Details { info, ..Details::default() }
        })
    }

    #[inline]
    pub fn jit(&self) -> &'static jit::MethodState {
        &self.details().jit
    }

    /// The JNI function that a native method is bound to, or zero.
    pub fn foreign_function(&self) -> &'static AtomicUsize {
        &self.details().foreign_function
    }

    /// # Safety
    /// `address` is that of a method whose class stays alive while the answer is used.
    #[inline]
    pub unsafe fn at(address: LowAddress) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*address.as_ptr() }
    }

    pub fn address(&self) -> LowAddress {
        LowAddress::of(self)
    }

    /// Its position in [`Class::methods`].
    pub fn index(&self) -> Option<u16> {
        match self.kind {
            MethodKind::Declared(index) => Some(index),
            _ => None,
        }
    }

    /// Its entry in the class file.
    #[inline]
    pub fn info(&self) -> Option<&'static classfile::Method<'static>> {
        self.details().info.as_ref()
    }

    #[inline]
    pub fn code(&self) -> Option<&'static Code<'static>> {
        self.info()?.code.as_ref()
    }

    pub fn is_static(&self) -> bool {
        self.flags.is_static()
    }

    pub fn is_private(&self) -> bool {
        self.flags.contains(MethodFlags::PRIVATE)
    }

    pub fn is_abstract(&self) -> bool {
        self.flags.contains(MethodFlags::ABSTRACT)
    }

    pub fn is_native(&self) -> bool {
        self.flags.contains(MethodFlags::NATIVE)
    }

    pub fn is_synchronized(&self) -> bool {
        self.flags.contains(MethodFlags::SYNCHRONIZED)
    }

    pub fn is_constructor(&self) -> bool {
        self.name == names::CONSTRUCTOR
    }

    /// Whether the method takes part in overriding.
    pub fn is_virtual(&self) -> bool {
        !self.is_static() && !self.is_private() && !self.is_constructor()
    }

    /// Whether a call of this method can only ever select it.
    pub fn is_statically_bound(&self) -> bool {
        !self.is_virtual() || self.flags.contains(MethodFlags::FINAL) || self.holder.flags.contains(ClassFlags::FINAL)
    }

    /// Whether a vtable or a selector table may hold it: now, or in a subclass that is loaded later.
    pub(super) fn is_dispatched(&self) -> bool {
        let is_declared_in = |class: &Class| class.declared_method(self.name, self.descriptor.descriptor()).is_some();
        let mut supertypes = self.holder.ancestry().skip(1).chain(self.holder.all_interfaces.iter().copied());
        self.is_virtual() && (!self.holder.flags.contains(ClassFlags::FINAL) || supertypes.any(is_declared_in))
    }

    /// Whether stack traces leave it out.
    pub fn is_hidden(&self) -> bool {
        self.annotations.contains(Annotations::HIDDEN) || self.holder.is_hidden
    }

    /// Known once the holder is linked. Methods of interfaces and statically bound ones may have none.
    pub fn vtable_index(&self) -> Option<u32> {
        Some(self.head.vtable_index.load(Ordering::Relaxed)).filter(|&index| index != NO_VTABLE_INDEX)
    }

    /// The method that a bridge stands for, or this one.
    pub fn unbridged(&'static self) -> &'static Method {
        if let MethodKind::Bridge(target) = self.kind { target } else { self }
    }

    /// The interpreter's data, once the method has been called.
    pub fn body(&self) -> Option<&'static MethodBody> {
        // SAFETY: the word is zero or was published by `prepare`.
        unsafe { LowAddress(self.head.body.load(Ordering::Acquire)).as_ptr::<MethodBody>().as_ref() }
    }

    /// The site of the instruction at `bci`, once the method has been called.
    ///
    /// # Safety
    /// `T` is the type of site that the instruction has.
    pub unsafe fn site<T>(&self, bci: u32) -> Option<&'static T> {
        let body = self.body()?;
        let address = body.site_bias.wrapping_add(site::BYTES_PER_BYTECODE.wrapping_mul(body.bytecode + bci as usize));
        // SAFETY: the caller's promise; any bits are a valid site.
        Some(unsafe { &*std::ptr::with_exposed_provenance(address) })
    }

    pub(crate) fn reference_maps(&'static self) -> &'static ReferenceMaps {
        if let MethodKind::Failure(failure) = self.kind {
            return failure.slot.reference_maps();
        }
        self.details().reference_maps.get_or_init(|| {
            let info = self.info().cloned().unwrap_or_else(|| {
                let declared = polymorphic::declaration(self.holder, self.name).and_then(Self::info);
                let declared = declared.expect("only declared methods and native linkers have frames");
                classfile::Method { descriptor: self.descriptor, ..declared.clone() }
            });
            Box::new(ReferenceMaps::new(&info, self.holder.pool()))
        })
    }

    /// It has an entry of its own, which registers finalizers.
    pub(crate) fn is_constructor_of_object(&self) -> bool {
        self.holder.superclass.is_none() && self.name == classfile::names::CONSTRUCTOR
    }

    /// Where the interpreter starts this method.
    pub(crate) fn interpreter_entry(&self) -> usize {
        let code = &vm().code;
        let entry = match self.kind {
            MethodKind::Bridge(_) => code.entries.bridge,
            _ if self.is_replaced() => code.entries.bridge,
            MethodKind::Linker(linker) => code.linker_entry(linker),
            _ if self.code().is_none() => code.entries.native_method,
            _ if self.is_constructor_of_object() => code.entries.constructor_of_object,
            _ if self.awaits_compilation() => code.entries.compile_first,
            _ if self.is_synchronized() => code.entries.synchronized_method,
            _ => code.entries.method,
        };
        entry.get()
    }

    /// Gives the method its body, and an entry from the interpreter. Reaches no safepoint.
    pub(crate) fn prepare(&'static self) -> &'static MethodBody {
        let _held = ENTRY_WORDS.lock();
        self.body().unwrap_or_else(|| {
            let body = self.holder.arena().put(self.new_body());
            self.head.body.store(LowAddress::of(body).0, Ordering::Release);
            self.head.from_interpreter.store(self.interpreter_entry(), Ordering::Release);
            body
        })
    }

    fn new_body(&self) -> MethodBody {
        let argument_slots = self.head.argument_slots;
        let (bytecode, max_locals, max_stack) = match self.code() {
            Some(code) => (code.bytecode, code.max_locals.into(), code.max_stack.into()),
            None => (&[][..], argument_slots, 0),
        };
        let site_table =
            Layout::array::<[u64; site::BYTES_PER_BYTECODE / 8]>(bytecode.len()).expect("under 64 KiB of code");
        let sites = self.holder.arena().zeroed(site_table).get();
        let bytecode = bytecode.as_ptr().expose_provenance();
        let is_static_lock = self.is_static() && self.is_synchronized();
        let (invocations, back_edges) = vm().config.jit.initial_counters();
        MethodBody {
            bytecode,
            site_bias: sites.wrapping_sub(site::BYTES_PER_BYTECODE.wrapping_mul(bytecode)),
            method: self.address(),
            static_lock: if is_static_lock { self.holder.head.mirror } else { LowAddress::NULL },
            argument_slots,
            max_locals,
            frame_size: frame::size(max_locals, max_stack),
            invocations_left: AtomicI32::new(invocations),
            back_edges_left: AtomicI32::new(back_edges),
            result: self.descriptor.result().basic_type(),
            is_synchronized: self.is_synchronized(),
        }
    }

    /// Points each entry that compiled code has not been given yet to its adapter. Reaches no safepoint.
    pub(crate) fn prepare_adapters(&'static self) {
        let code = &vm().code;
        let adapters = code.adapters(self.shape());
        let _held = ENTRY_WORDS.lock();
        for (entry, word) in self.head.entries.iter().enumerate() {
            if word.load(Ordering::Relaxed) == code.entries.prepare_adapters[entry].get() {
                word.store(adapters.to_interpreter[entry].get(), Ordering::Release);
            }
        }
    }

    /// The method as HotSpot's messages show it: `void java.lang.Thread.sleep(long, int)`.
    pub fn signature(&self) -> String {
        signature_text(&format!("{}.{}", self.holder, self.name), self.descriptor)
    }
}

pub(super) fn signature_text(name: &str, descriptor: MethodDescriptor) -> String {
    let parameters: Vec<_> = descriptor.parameters().map(|parameter| parameter.java_name()).collect();
    format!("{} {name}({})", descriptor.result().java_name(), parameters.join(", "))
}

impl std::fmt::Display for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}.{}{}", self.holder, self.name, self.descriptor)
    }
}

impl std::fmt::Debug for Method {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        std::fmt::Display::fmt(self, out)
    }
}
