//! Resolves the instruction that the interpreter is at, and caches the result in its [site](vmdata::site).
//!
//! This is also the class initialization barrier. An instruction that needs a class initialized is cached only once
//! that is complete, or if it is in a static method of that class. Until then only the initializing thread gets past
//! it. That thread comes here each time, and is given its own scratch site.

pub mod ahead;
pub mod dynamic;

use std::sync::atomic::Ordering::{Relaxed, Release};

use classfile::bytecode::{self, Instruction, InvokeKind};
use classfile::{MethodDescriptor, names};
use code::frames::InterpretedFrame;
use dynamic::LinkingDynamically;
use metadata::{Class, Field, Method, Resolution, RootSlot, polymorphic};
use mutator::{Result, Thread};
use vmdata::site::{CallKind, CallSite, ConstantSite, FieldSite, NewSite, TypeCheckSite};

use crate::exceptions::{ILLEGAL_ACCESS_ERROR, INCOMPATIBLE_CLASS_CHANGE_ERROR, INSTANTIATION_ERROR, Throwing};
use crate::loading::{
    ArrayClasses, Initializing, Linking, Resolving, StrictStatics, initialize_or_suspend, keep_spare,
};

/// The result for a thread that has been suspended. Nothing reads it.
const SUSPENDED: usize = 0;

/// [`ResolveSite`](vmdata::RuntimeCall::ResolveSite).
pub(crate) fn resolve_or_suspend(thread: &mut Thread) -> Result<usize> {
    let (thread, own) = thread.split();
    let frame = InterpretedFrame::calling(own);
    keep_spare(thread, frame.method().holder())?;
    resolve_site(thread, frame.method(), frame.bci(), true)
}

/// Returns the address of the site that the interpreter is to use.
pub fn resolve(thread: &mut Thread, method: &Method, bci: u32) -> Result<usize> {
    resolve_site(thread, method, bci, false)
}

fn resolve_site(thread: &mut Thread, method: &Method, bci: u32, may_suspend: bool) -> Result<usize> {
    let code = method.code().expect("a method with sites has code");
    let (instruction, _) = bytecode::decode(code.bytecode, bci).expect("the interpreter stands at an instruction");
    let mut site = Resolver { thread, method, class: method.holder(), bci, may_suspend };
    match instruction {
        Instruction::LoadConstant { index, .. } => site.constant(index),
        Instruction::GetStatic(index) => site.field(index, true, false),
        Instruction::PutStatic(index) => site.field(index, true, true),
        Instruction::GetField(index) => site.field(index, false, false),
        Instruction::PutField(index) => site.field(index, false, true),
        Instruction::Invoke(kind, index) => site.call(kind, index),
        Instruction::New(index) => site.instance(index),
        Instruction::NewPrimitiveArray(element) => Ok(site.allocation(Class::primitive_array(element))),
        Instruction::NewReferenceArray(index) => {
            let class = site.class.resolve_class(site.thread, index)?.array_class(site.thread)?;
            Ok(site.allocation(class))
        }
        Instruction::NewMultiArray { class, .. } => {
            site.class.resolve_class(site.thread, class).map(|class| site.allocation(class))
        }
        Instruction::CheckCast(index) | Instruction::InstanceOf(index) => {
            let class = site.class.resolve_class(site.thread, index)?;
            Ok(site.fill(None, |site: &TypeCheckSite| site.class.store(class.address().0, Release)))
        }
        _ => unreachable!("{instruction:?} has nothing to resolve"),
    }
}

struct Resolver<'a> {
    thread: &'a mut Thread,
    method: &'a Method,
    class: &'a Class,
    bci: u32,
    may_suspend: bool,
}

struct Target<'a> {
    kind: CallKind,
    method: &'a Method,
    appendix: Option<&'a RootSlot>,
}

impl<'a> Target<'a> {
    fn new(kind: CallKind, method: &'a Method) -> Self {
        Self { kind, method, appendix: None }
    }

    fn invoker(kind: CallKind, resolution: Resolution<'a>) -> Self {
        let Resolution::Invoker { method, appendix } = resolution else { unreachable!("linking answers an invoker") };
        Self { kind, method, appendix }
    }
}

impl<'a> Resolver<'a> {
    /// Fills the instruction's site, which is a `T`, or the scratch site if `needed` is not initialized yet.
    fn fill<T: metadata::Site>(&self, needed: Option<&Class>, write: impl FnOnce(&T)) -> usize {
        let scratch = &self.thread.head.scratch_site;
        let site: &T = if needed.is_none_or(Class::is_initialized) {
            self.method.site(self.bci).expect("a running method has sites")
        } else {
            scratch.iter().for_each(|word| word.store(0, Relaxed));
            // SAFETY: any site fits there, and is all atomics.
            unsafe { &*scratch.as_ptr().cast() }
        };
        write(site);
        std::ptr::from_ref(site).expose_provenance()
    }

    /// The class whose initialization the site must wait for. A static method needs no barrier for its own class: its
    /// caller has waited for the class, or is initializing it.
    fn needed<'c>(&self, class: &'c Class) -> Option<&'c Class> {
        (class != self.class || !self.method.is_static()).then_some(class)
    }

    /// Answers `false` if the thread has been suspended instead.
    fn initialize(&mut self, class: &Class) -> Result<bool> {
        if self.may_suspend {
            initialize_or_suspend(self.thread, class)
        } else {
            class.initialize(self.thread).map(|()| true)
        }
    }

    fn constant(&mut self, index: u16) -> Result<usize> {
        let (kind, bits) = match self.class.resolve_constant(self.thread, index)? {
            Resolution::Primitive(bits) => (ConstantSite::PRIMITIVE, bits),
            Resolution::Object(root) => (ConstantSite::REFERENCE, root.address().0.into()),
            _ => unreachable!("a loadable constant is a primitive or an object"),
        };
        Ok(self.fill(None, |site: &ConstantSite| {
            site.bits.store(bits, Relaxed);
            site.kind.store(kind, Release);
        }))
    }

    fn field(&mut self, index: u16, is_static: bool, is_write: bool) -> Result<usize> {
        let field = self.class.resolve_field(self.thread, index)?;
        if field.flags.is_static() != is_static {
            let message = format_args!("Expected {} field {field}", staticness(is_static));
            return Err(self.thread.throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
        }
        if is_write && field.is_final() {
            self.check_final_write(field)?;
        }
        if is_static {
            if !self.initialize(field.holder())? {
                return Ok(SUSPENDED);
            }
            field.note_static_access(self.thread, is_write)?;
        }
        // Every access to a strict field must be checked while its class is being initialized.
        let needed = if field.is_strict() { Some(field.holder()) } else { self.needed(field.holder()) };
        Ok(self.fill(needed.filter(|_| is_static), |site: &FieldSite| {
            site.offset.store(field.offset, Relaxed);
            let second = if is_static { field.holder().head.mirror.0 } else { field.offset - field.displacement() };
            site.mirror_or_short_offset.store(second, Relaxed);
            site.field.store(field.address().0, Relaxed);
            let volatile = if field.is_volatile() { FieldSite::VOLATILE } else { 0 };
            let access = match field.flat().is_ok() || is_write && field.is_null_restricted() {
                true => FieldSite::IN_RUNTIME,
                false => (field.basic_type() as u8 + 1) | volatile,
            };
            site.access.store(access, Release);
        }))
    }

    fn check_final_write(&mut self, field: &Field) -> Result<()> {
        let Some(origin) = obstacle_to_final_write(self.method, field) else { return Ok(()) };
        let kind = staticness(field.flags.is_static());
        let message = format_args!("Update to {kind} final field {field} attempted from a different {origin}");
        Err(self.thread.throw(&ILLEGAL_ACCESS_ERROR, message))
    }

    fn instance(&mut self, index: u16) -> Result<usize> {
        let class = self.class.resolve_class(self.thread, index)?;
        if !class.is_instantiable() {
            return Err(self.thread.throw(&INSTANTIATION_ERROR, class));
        }
        Ok(if self.initialize(class)? { self.allocation(class) } else { SUSPENDED })
    }

    fn allocation(&self, class: &Class) -> usize {
        self.fill(self.needed(class), |site: &NewSite| {
            site.needs_runtime
                .store((class.storage.owner.is_some() || crate::storage::has_choice(class)).into(), Relaxed);
            site.class.store(class.address().0, Release);
        })
    }

    fn call(&mut self, invoke: InvokeKind, index: u16) -> Result<usize> {
        let target = match invoke {
            InvokeKind::Dynamic => Target::invoker(
                CallKind::Dynamic,
                self.class.link_call_site(self.thread, self.method, self.bci, index)?,
            ),
            _ => self.target(invoke, index)?,
        };
        if target.kind == CallKind::Static && !self.initialize(target.method.holder())? {
            return Ok(SUSPENDED);
        }
        // Any other target has the call's own descriptor, which saves reading the constant pool.
        let is_linkage = matches!(target.kind, CallKind::Dynamic | CallKind::Handle) || target.method.index().is_none();
        let (descriptor, argument_slots) = if is_linkage {
            let descriptor = self.descriptor(index);
            (descriptor, descriptor.parameter_slots() as u32 + u32::from(invoke.has_receiver()))
        } else {
            (target.method.descriptor(), target.method.head.argument_slots)
        };
        Ok(self.fill(
            self.needed(target.method.holder()).filter(|_| target.kind == CallKind::Static),
            |site: &CallSite| {
                site.method.store(target.method.address().0, Relaxed);
                site.context().store(self.method.context(), Relaxed);
                site.result.store(descriptor.result().basic_type() as u8, Relaxed);
                site.argument_slots.store(argument_slots as u16, Relaxed);
                if let Some(appendix) = target.appendix {
                    site.appendix().store(appendix.address().0, Relaxed);
                }
                site.kind.store(target.kind as u8, Release);
            },
        ))
    }

    fn descriptor(&self, index: u16) -> MethodDescriptor<'a> {
        MethodDescriptor::new(self.class.pool().descriptor(index).expect("a call names a descriptor"))
    }

    fn target(&mut self, invoke: InvokeKind, index: u16) -> Result<Target<'a>> {
        let mut method = self.class.resolve_method(self.thread, index)?;
        let polymorphic_descriptor = polymorphic::is_polymorphic(method).then(|| self.descriptor(index));
        let thread = &mut *self.thread;
        if method.is_static() == invoke.has_receiver() {
            let expected = if method.is_static() { "Expecting non-static" } else { "Expected static" };
            return Err(thread
                .throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, format_args!("{expected} method '{}'", method.signature())));
        }
        if let Some(descriptor) = polymorphic_descriptor {
            match dynamic::linker(thread, method, descriptor)? {
                Some(linker) => method = linker,
                None => {
                    return Ok(Target::invoker(
                        CallKind::Handle,
                        self.class.link_polymorphic_call(thread, index, method)?,
                    ));
                }
            }
        }
        method.holder().link(thread)?;
        Ok(match invoke {
            InvokeKind::Static => Target::new(CallKind::Static, method),
            InvokeKind::Special if !method.is_constructor() => {
                let named = self.class.resolve_class(thread, self.class.member_ref(index).class_index)?;
                Target::new(CallKind::Direct, self.class.select_special(named, method))
            }
            _ if method.is_statically_bound() => Target::new(CallKind::Direct, method),
            _ if method.holder().is_interface() => Target::new(CallKind::Interface, method),
            _ => Target::new(CallKind::Virtual, method),
        })
    }
}

/// What a write to a final field comes from, if that may not write it.
fn obstacle_to_final_write(method: &Method, field: &Field) -> Option<String> {
    let initializer = if field.flags.is_static() { names::CLASS_INITIALIZER } else { names::CONSTRUCTOR };
    let class = method.holder();
    if field.holder() != class.original() {
        return Some(format!("class ({class}) than the field's declaring class"));
    }
    (method.name() != initializer && class.file().is_some_and(|file| file.version.since_java(9)))
        .then(|| format!("method ({}) than the initializer method {initializer} ", method.name()))
}

fn staticness(is_static: bool) -> &'static str {
    if is_static { "static" } else { "non-static" }
}
