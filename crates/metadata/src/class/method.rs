//! A method of a loaded class, or a synthetic one that the VM makes.
//!
//! A method is prepared lazily, so it costs little until its first call. Its entry words start out leading to stubs,
//! through which the crate `code` prepares it.

use std::alloc::Layout;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, Ordering};

use classfile::{ClassFlags, Code, MethodDescriptor, MethodFlags, ReferenceMaps, Utf8, names};
use vmdata::{LowAddress, MethodBody, MethodHead, Shape, frame, site};

use super::{Annotations, Class, Linker, identified_by_address, polymorphic, selector_table, side_table};
use crate::arena::ArenaOnce;
use crate::config;
use crate::id::Id;

const NO_VTABLE_INDEX: u32 = u32::MAX;

#[repr(C)]
pub struct Method {
    pub head: MethodHead,
    pub(super) holder: &'static Class,
    pub(super) name: Utf8<'static>,
    pub(super) descriptor: MethodDescriptor<'static>,
    pub flags: MethodFlags,
    pub annotations: Annotations,
    pub(super) kind: PackedKind,
    /// Its [`Details`].
    details: ArenaOnce,
}

/// The parts of a method that are allocated on first use.
#[derive(Default)]
pub(super) struct Details {
    code: Option<Code<'static>>,
    pub side_entries: side_table::Entries,
    pub shape: OnceLock<&'static Shape>,
    reference_maps: OnceLock<Box<ReferenceMaps>>,
    /// The address of a method: the declared one starts the list of its copies.
    pub next_copy: AtomicU32,
}

identified_by_address!(Method);

#[derive(Clone, Copy)]
pub enum MethodKind<'a> {
    /// The one at this index of its holder's class file.
    Declared(u16),
    /// Fills a dispatch slot whose shape is not that of the selected method, and forwards to it.
    Bridge(&'a Method),
    /// `invokeBasic` or a `linkTo*`, for one descriptor.
    Linker(Linker),
    /// `linkToNative` for one descriptor: a native method that `jdk` implements.
    NativeLinker,
    /// Fills a dispatch slot for which selection failed. It has the slot's descriptor, and throws.
    Failure(&'a Failure<'a>),
}

/// A [`MethodKind`] in half the room. The context is zero unless the method is a [copy](super::copies).
#[derive(Clone, Copy)]
pub(super) enum PackedKind {
    Declared { index: u16, context: u8 },
    Bridge(Id<Method>),
    Linker(Linker),
    NativeLinker,
    Failure(Id<Failure<'static>>),
}

#[derive(Clone, Copy)]
pub enum SelectionError {
    AbstractMethod,
    /// `invokevirtual` shares the slot but does not fail so, and [goes on](Class::select_by_name).
    IllegalAccess,
    IncompatibleClassChange,
}

pub struct Failure<'a> {
    pub error: SelectionError,
    pub message: String,
    /// The method that declared the slot.
    pub slot: &'a Method,
}

impl Method {
    pub(super) fn new(
        holder: &'static Class,
        name: Utf8<'static>,
        descriptor: MethodDescriptor<'static>,
        flags: MethodFlags,
        kind: MethodKind<'static>,
    ) -> Self {
        let is_dispatched = holder.is_interface() && !flags.intersects(MethodFlags::STATIC | MethodFlags::PRIVATE);
        Self::with_selector(
            holder,
            name,
            descriptor,
            flags,
            kind,
            if is_dispatched { selector_table::new_selector() } else { 0 },
        )
    }

    pub(super) fn with_selector(
        holder: &'static Class,
        name: Utf8<'static>,
        descriptor: MethodDescriptor<'static>,
        flags: MethodFlags,
        kind: MethodKind<'static>,
        selector: u32,
    ) -> Self {
        let stubs = &config().entry_stubs;
        let head = MethodHead {
            from_interpreter: stubs.from_interpreter.get().into(),
            entries: stubs.entries.map(|stub| stub.get().into()),
            checked_entry: stubs.checked_entry.get().into(),
            vtable_index: NO_VTABLE_INDEX.into(),
            selector,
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
            kind: match kind {
                MethodKind::Declared(index) => PackedKind::Declared { index, context: 0 },
                MethodKind::Bridge(target) => PackedKind::Bridge(Id::of(target)),
                MethodKind::Linker(linker) => PackedKind::Linker(linker),
                MethodKind::NativeLinker => PackedKind::NativeLinker,
                MethodKind::Failure(failure) => PackedKind::Failure(Id::of(failure)),
            },
            details: ArenaOnce::default(),
        }
    }

    #[inline]
    pub(super) fn details(&self) -> &Details {
        let make = || Details { code: self.decode().and_then(|info| info.code), ..Details::default() };
        // SAFETY: only this function uses the cell, and the method lies in that arena or in one that depends on it.
        unsafe { self.details.get_or_init(self.holder.arena(), make) }
    }

    /// # Safety
    /// `address` is that of a method whose class stays alive while the result is used.
    #[inline]
    pub unsafe fn at<'a>(address: LowAddress) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &*address.as_ptr() }
    }

    pub fn address(&self) -> LowAddress {
        LowAddress::of(self)
    }

    #[inline]
    pub fn holder(&self) -> &Class {
        self.holder
    }

    #[inline]
    pub fn name(&self) -> Utf8<'_> {
        self.name
    }

    #[inline]
    pub fn descriptor(&self) -> MethodDescriptor<'_> {
        self.descriptor
    }

    #[inline]
    pub fn kind(&self) -> MethodKind<'_> {
        match self.kind {
            PackedKind::Declared { index, .. } => MethodKind::Declared(index),
            // SAFETY: the method was made with a reference that lives as long as it does.
            PackedKind::Bridge(target) => MethodKind::Bridge(unsafe { target.get(self) }),
            PackedKind::Linker(linker) => MethodKind::Linker(linker),
            PackedKind::NativeLinker => MethodKind::NativeLinker,
            // SAFETY: as above.
            PackedKind::Failure(failure) => MethodKind::Failure(unsafe { failure.get(self) }),
        }
    }

    /// Its position in [`Class::methods`].
    pub fn index(&self) -> Option<u16> {
        match self.kind() {
            MethodKind::Declared(index) => Some(index),
            _ => None,
        }
    }

    /// Its entry in the class file, which is decoded anew.
    pub fn info(&self) -> Option<classfile::Method<'_>> {
        self.decode()
    }

    fn decode(&self) -> Option<classfile::Method<'static>> {
        let holder = self.holder;
        let mut info = holder.file()?.method(self.index()?.into());
        info.code.take_if(|_| holder.loader.is_boot() && (config().replaces_bytecode)(holder.name, self.name));
        Some(info)
    }

    #[inline]
    pub fn code(&self) -> Option<&Code<'_>> {
        self.details().code.as_ref()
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

    /// Whether a call of this method always selects this very method.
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
    pub fn unbridged(&self) -> &Method {
        if let MethodKind::Bridge(target) = self.kind() { target } else { self }
    }

    /// The interpreter's data, once the method has been called.
    pub fn body(&self) -> Option<&MethodBody> {
        // SAFETY: the word is zero or was published by `create_body`.
        unsafe { LowAddress(self.head.body.load(Ordering::Acquire)).as_ptr::<MethodBody>().as_ref() }
    }

    /// The bytecode that the interpreter of a debuggable VM runs, once the method has been called.
    pub fn private_bytecode(&self) -> Option<&[AtomicU8]> {
        let (body, code) = self.body().zip(self.code()).filter(|_| config().is_debuggable)?;
        // SAFETY: `create_body` has made that copy.
        Some(unsafe {
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(body.bytecode), code.bytecode.len())
        })
    }

    /// The metadata that the method takes, with its body and sites once it has been called.
    pub fn size_in_bytes(&self) -> usize {
        let sites = || self.code().map_or(0, |code| code.bytecode.len() * site::BYTES_PER_BYTECODE);
        size_of::<Self>() + self.body().map_or(0, |_| size_of::<Details>() + size_of::<MethodBody>() + sites())
    }

    pub fn reference_maps(&self) -> &ReferenceMaps {
        if let MethodKind::Failure(failure) = self.kind() {
            return failure.slot.reference_maps();
        }
        self.declared().details().reference_maps.get_or_init(|| {
            let info = self.info().unwrap_or_else(|| {
                let declared = polymorphic::declaration(self.holder, self.name).and_then(Self::info);
                let declared = declared.expect("only declared methods and native linkers have frames");
                classfile::Method { descriptor: self.descriptor, ..declared }
            });
            let analyse = if config().is_debuggable { ReferenceMaps::keeping_variables } else { ReferenceMaps::new };
            Box::new(analyse(&info, self.holder.pool()))
        })
    }

    /// Whether this is `Object.<init>`, which has its own interpreter entry to register objects for finalization.
    pub fn is_constructor_of_object(&self) -> bool {
        self.holder.superclass.is_none() && self.name == classfile::names::CONSTRUCTOR
    }

    /// Gives the method its body, with these initial invocation and back-edge counters. Callers hold a lock that keeps
    /// them from racing.
    pub fn create_body(&self, (invocations, back_edges): (i32, i32)) -> &MethodBody {
        let argument_slots = self.head.argument_slots;
        let (bytecode, max_locals, max_stack) = match self.code() {
            Some(code) => (code.bytecode, code.max_locals.into(), code.max_stack.into()),
            None => (&[][..], argument_slots, 0),
        };
        let site_table =
            Layout::array::<[u64; site::BYTES_PER_BYTECODE / 8]>(bytecode.len()).expect("under 64 KiB of code");
        let sites = self.holder.arena().zeroed(site_table).get();
        let bytecode = if config().is_debuggable {
            let copy = self.holder.arena().zeroed(Layout::for_value(bytecode));
            // SAFETY: the memory is new, and of that size.
            unsafe { copy.as_ptr::<u8>().copy_from_nonoverlapping(bytecode.as_ptr(), bytecode.len()) };
            copy.get()
        } else {
            bytecode.as_ptr().expose_provenance()
        };

        let body = self.holder.arena().put(MethodBody {
            bytecode,
            site_bias: sites.wrapping_sub(site::BYTES_PER_BYTECODE.wrapping_mul(bytecode)),
            method: self.address(),
            binding: 0.into(),
            mirror: if self.is_static() { self.holder.head.mirror } else { LowAddress::NULL },
            argument_slots,
            max_locals,
            frame_size: frame::size(max_locals, max_stack),
            invocations_left: AtomicI32::new(invocations),
            back_edges_left: AtomicI32::new(back_edges),
            result: self.descriptor.result().basic_type(),
            is_synchronized: self.is_synchronized(),
        });
        self.head.body.store(LowAddress::of(body).0, Ordering::Release);
        body
    }

    /// The method as HotSpot's messages show it: `void java.lang.Thread.sleep(long, int)`.
    pub fn signature(&self) -> String {
        signature_text(&format!("{}.{}", self.holder, self.name), self.descriptor)
    }
}

pub fn signature_text(name: &str, descriptor: MethodDescriptor) -> String {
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
