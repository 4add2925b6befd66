//! Replaces a compiled frame with interpreter frames, and decides what an exception does to one.
//!
//! The frame stays on the stack, where the collector keeps it current, while its virtual objects are allocated and locked.
//! Only then are the new frames built, in a buffer that the runtime stub copies over it; no safepoint follows that.
//!
//! Those objects may use the heap's reserve. Where even that has no room the frame cannot go on, nor run a handler. It
//! is left with an `OutOfMemoryError`, and every monitor that its methods hold is released.

use abi::code_metadata::{DeoptReason, Resume, Scope, Source, Storage, VirtualObject};
use abi::{HOST, Location, WORD};
use classfile::bytecode::{Instruction, decode};
use classfile::{BasicType, MethodDescriptor};
use heap::{RawObject, Urgency};
use vmdata::frame::{self, CALLER_FP, RETURN_ADDRESS};
use vmdata::{Counter, value_word};

use super::descriptions::{class_at, method_at};
use super::frames::CompiledFrame;
use super::{packing, speculation_failed};
use crate::counters::count;
use crate::stack::{Frame, FrameKind};
use crate::{Object, Result, Thread, Thrown, Value, sync, vm};

/// How the innermost interpreter frame goes on.
enum Outcome {
    /// As its scope says.
    Resume,
    /// The instruction that it waits in has finished.
    Returned(Value),
    Throw(Object),
}

/// [`Deoptimize`](vmdata::RuntimeCall::Deoptimize).
pub(crate) fn deoptimize(thread: &Thread) -> Result<()> {
    let (frame, scope) = calling_frame(thread);
    let reason = frame.safepoint().reason.expect("a deoptimization has a reason");
    speculation_failed(frame.code, method_at(scope.method), scope.bci.into(), reason);
    if (reason, scope.resume) == (DeoptReason::Unresolved, Resume::Throw) {
        load_catch_types(thread, scope);
    }
    replace(thread, frame, Outcome::Resume)
}

/// Dispatch tells catch types by name and loads none, and the compiler's thread may not. The next compilation needs them.
fn load_catch_types(thread: &Thread, scope: &Scope) {
    let method = method_at(scope.method);
    let handlers = method.code().into_iter().flat_map(|code| code.handlers.iter());
    for handler in handlers.filter(|handler| handler.covers(scope.bci.into()) && handler.catch_type != 0) {
        // The verifier has loaded those of other loaders. A class that is missing catches nothing.
        if let Some(name) = method.holder.pool().class_name(handler.catch_type)
            && (method.holder.loader.is_boot() || name.starts_with("java/"))
        {
            _ = vm().boot_loader().load(thread, name);
        }
    }
}

/// [`DeoptimizeOnReturn`](vmdata::RuntimeCall::DeoptimizeOnReturn).
pub(crate) fn deoptimize_on_return(thread: &Thread) -> Result<()> {
    let (frame, scope) = calling_frame(thread);
    if scope.resume != Resume::Continue {
        return replace(thread, frame, Outcome::Resume);
    }
    let primitive = |ty, location| Ok(Value::from_primitive_bits(ty, frame.at(location).get() as u64));
    let result = match awaited(scope).0 {
        BasicType::Void => Ok(Value::Void),
        // SAFETY: the call has just returned.
        BasicType::Reference => thread.urgently(Urgency::Frame, || unsafe { packing::returned_reference(thread) }),
        ty @ (BasicType::Float | BasicType::Double) => primitive(ty, Location::Fpr(HOST.float_result())),
        ty => primitive(ty.stack_type(), Location::Gpr(HOST.result())),
    };
    replace(thread, frame, result.map_or_else(|Thrown(error)| Outcome::Throw(error), Outcome::Returned))
        .or_else(|failure| undo_monitor_instruction(thread, frame, scope).and(Err(failure)))
}

/// An exception at a `monitorenter` or `monitorexit` means that it has not happened, but this one has.
fn undo_monitor_instruction(thread: &Thread, frame: CompiledFrame, scope: &Scope) -> Result<()> {
    let (bci, (instruction, next)) = (scope.bci.into(), instruction_at(scope));
    type Operation = fn(&Thread, &Object) -> Result<()>;
    let (held_at, undo): (u32, Operation) = match instruction {
        Instruction::MonitorEnter => (next, sync::exit),
        Instruction::MonitorExit => (bci, sync::enter),
        _ => return Ok(()),
    };
    let rebuilt = Rebuilt::without_objects(thread, frame);
    rebuilt.block_locks(scope, held_at).next().flatten().map_or(Ok(()), |object| undo(thread, &object))
}

fn calling_frame(thread: &Thread) -> (CompiledFrame<'_>, &'static Scope) {
    let frame = Frame::top(thread).and_then(CompiledFrame::of).expect("only compiled code deoptimizes");
    (frame, frame.scopes().next().expect("a safepoint that can be returned to has a state"))
}

/// Has the thread resume in `frame`, or in what replaces it, if that catches the exception. Otherwise releases the locks
/// of its methods. Either may replace the exception with another.
pub(crate) fn catch_or_leave(thread: &Thread, frame: CompiledFrame, exception: &mut Object) -> bool {
    if frame.sp_inc() != 0 {
        count(Counter::ExceptionInExtendedFrame);
    }
    let landing_pad = frame.safepoint().landing_pad;
    if let Some(offset) = landing_pad.filter(|_| !frame.is_patched()) {
        let pc = frame.code.start.get() + offset as usize;
        thread.resume_at(pc, frame.frame.fp, frame.frame.sp, exception.raw().0);
        return true;
    }
    let scopes = frame.scopes();
    let mut started = scopes.filter(|scope| scope.resume != Resume::Entry);
    let catcher =
        started.find(|scope| method_at(scope.method).find_handler(thread, scope.bci.into(), exception).is_some());
    if let Some(scope) = catcher {
        // The allocations and locks that call the runtime never get landing pads, so compiling again would not help.
        let is_java_call = Frame::top(thread).is_some_and(|top| top.fp != frame.frame.fp);
        if is_java_call && landing_pad.is_none() {
            speculation_failed(frame.code, method_at(scope.method), scope.bci.into(), DeoptReason::Exception);
        }
        match replace(thread, frame, Outcome::Throw(exception.clone())) {
            Ok(()) => return true,
            Err(Thrown(error)) => *exception = error,
        }
    }
    let rebuilt = Rebuilt::without_objects(thread, frame);
    for scope in scopes {
        // A block has a handler that unlocks it, so only a frame whose handlers could not run is inside one.
        let of_blocks = catcher.map(|_| rebuilt.block_locks(scope, scope.bci.into())).into_iter().flatten();
        for object in of_blocks.chain(scope.locked.map(|source| rebuilt.real_object(source))).flatten() {
            if let Err(Thrown(error)) = sync::exit(thread, &object) {
                *exception = error;
            }
        }
    }
    false
}

/// Fills the thread's `Resume`. It fails, and leaves the frame as it is, if there is no room for the virtual objects.
fn replace(thread: &Thread, frame: CompiledFrame, mut outcome: Outcome) -> Result<()> {
    let mut scopes: Vec<&Scope> = frame.scopes().collect();
    let innermost = scopes[0];
    let rebuilt = Rebuilt::new(thread, frame)?;
    count(Counter::Deoptimization);
    if frame.sp_inc() != 0 {
        count(Counter::ExtendedFrameDeoptimized);
    }
    let entered_lock = rebuilt.take_entry_lock(innermost)?;
    if innermost.resume == Resume::Throw {
        let slot = method_at(innermost.method).prepare().max_locals;
        let source = frame.code.metadata.slots(innermost).iter().find(|entry| u32::from(entry.0) == slot);
        outcome = Outcome::Throw(source.and_then(|entry| rebuilt.reference(entry.1)).expect("the exception"));
    }

    // The outermost frame record moves up to the caller's stack pointer, which undoes an extension of the stack.
    let (mut image, entries) = (Image::new(thread, frame.frame.fp + frame.sp_inc() as usize), &vm().code.entries);
    let caller = frame.frame.caller(FrameKind::Compiled(frame)).expect("compiled code has a caller");
    image.set(RETURN_ADDRESS, caller.return_address.get());
    image.set(CALLER_FP, caller.fp);
    while let Some(scope) = scopes.pop() {
        let body = method_at(scope.method).prepare();
        let (mut bci, mut depth) = (usize::from(scope.bci), u32::from(scope.stack_depth));
        for &(slot, source) in frame.code.metadata.slots(scope) {
            image.set(frame::slot(slot.into()), rebuilt.bits(source));
        }
        match &outcome {
            Outcome::Returned(result) if scopes.is_empty() => {
                image.set(frame::slot(body.max_locals + depth), result.borrow().bits() as usize);
                (bci, depth) = (bci + awaited(scope).1, depth + result.basic_type().slots() as u32);
            }
            Outcome::Throw(_) if scopes.is_empty() => depth = 0,
            _ => {}
        }
        let locked = scope.locked.map_or(Object::raw_or_null(entered_lock.as_ref()).0, |source| rebuilt.bits(source));
        image.set(frame::BODY, std::ptr::from_ref(body).expose_provenance());
        image.set(frame::INSTRUCTION, body.bytecode + bci);
        image.set(frame::STACK_TOP, frame::stack_top(body.max_locals, depth) as usize);
        image.set(frame::LOCKED, locked);
        if scopes.is_empty() {
            let (pc, exception) = match &outcome {
                Outcome::Throw(exception) => (entries.rethrow, exception.raw().0),
                _ => (entries.resume, 0),
            };
            image.resume(pc.get(), body.frame_size, exception);
            break;
        }
        let (result, length) = awaited(scope);
        image.call(body.frame_size, entries.return_address(result, length).get());
    }
    Ok(())
}

/// The instruction of a scope, and the index of the next.
fn instruction_at(scope: &Scope) -> (Instruction<'static>, u32) {
    let code = method_at(scope.method).code().expect("a scope's method has bytecode");
    decode(code.bytecode, scope.bci.into()).expect("the method has been parsed")
}

/// The type of the result and the length of the instruction that a scope waits in.
fn awaited(scope: &Scope) -> (BasicType, usize) {
    let (method, bci) = (method_at(scope.method), u32::from(scope.bci));
    let (instruction, next) = instruction_at(scope);
    let result = match instruction {
        Instruction::Invoke(_, index) => {
            let descriptor = method.holder.pool().descriptor(index).expect("a call names a member");
            MethodDescriptor::new(descriptor).result().basic_type()
        }
        _ => BasicType::Void,
    };
    (result, (next - bci) as usize)
}

/// A frame's values, with its virtual objects on the heap.
struct Rebuilt<'a> {
    thread: &'a Thread,
    frame: CompiledFrame<'a>,
    objects: Vec<Option<Object>>,
}

impl<'a> Rebuilt<'a> {
    fn without_objects(thread: &'a Thread, frame: CompiledFrame<'a>) -> Self {
        Self { thread, frame, objects: Vec::new() }
    }

    fn new(thread: &'a Thread, frame: CompiledFrame<'a>) -> Result<Self> {
        let state = frame.safepoint().state.expect("a frame that deoptimizes has a state");
        let (described, mut rebuilt) = (frame.code.metadata.objects(state), Self::without_objects(thread, frame));
        let mut fresh = Vec::new();
        for object in described {
            let built = match object.word.filter(|&word| !rebuilt.has_only_fields(word)) {
                Some(word) => rebuilt.reference(word),
                None => {
                    let (class, length) = (class_at(object.class), object.array_length);
                    let built = thread.urgently(Urgency::Frame, || match length {
                        Some(length) => Object::new_array(thread, class, length as usize),
                        None => Object::allocate(thread, class),
                    })?;
                    fresh.push((built.clone(), object));
                    Some(built)
                }
            };
            rebuilt.objects.push(built);
        }
        for (built, object) in &fresh {
            rebuilt.fill(built, object);
            (0..rebuilt.bits(object.lock_depth) as i32).try_for_each(|_| sync::enter(thread, built))?;
        }
        Ok(rebuilt)
    }

    fn has_only_fields(&self, word: Source) -> bool {
        self.bits(word) & value_word::FIELDS_ONLY != 0
    }

    fn fill(&self, built: &Object, object: &VirtualObject) {
        for &(offset, storage, source) in &object.fields {
            let ty = match storage {
                Storage::I8 | Storage::U8 => BasicType::Byte,
                Storage::I16 | Storage::U16 => BasicType::Short,
                Storage::I32 | Storage::U32 | Storage::F32 => BasicType::Int,
                Storage::I64 | Storage::F64 => BasicType::Long,
                Storage::Ref | Storage::Root => BasicType::Reference,
            };
            // SAFETY: the compiler took the offset and storage from the object's class, and the source is current.
            unsafe {
                let value = Value::from_bits(self.thread, ty.stack_type(), self.bits(source) as u64);
                built.write_at(offset as usize, ty, value.borrow());
            }
        }
    }

    /// The lock that a `synchronized` method, stopped in its prologue, has yet to take.
    fn take_entry_lock(&self, scope: &Scope) -> Result<Option<Object>> {
        let method = method_at(scope.method);
        if scope.resume != Resume::Entry || !method.is_synchronized() {
            return Ok(None);
        }
        let receiver = || self.reference(self.frame.code.metadata.slots(scope)[0].1).expect("a receiver is not null");
        let object = if method.is_static() { method.holder.mirror(self.thread) } else { receiver() };
        sync::enter(self.thread, &object)?;
        Ok(Some(object))
    }

    /// What the `synchronized` blocks around `bci` have locked, the innermost first. A virtual object has no real lock.
    fn block_locks(&self, scope: &Scope, bci: u32) -> impl Iterator<Item = Option<Object>> {
        let locals = method_at(scope.method).code().map_or(Vec::new(), |code| compiler::locked_locals(code, bci));
        let slots = self.frame.code.metadata.slots(scope);
        locals.into_iter().rev().map(move |local| self.real_object(slots.iter().find(|slot| slot.0 == local)?.1))
    }

    fn real_object(&self, source: Source) -> Option<Object> {
        if matches!(source, Source::Object(_)) { None } else { self.reference(source) }
    }

    /// A reference among these is good until the next safepoint.
    fn bits(&self, source: Source) -> usize {
        match source {
            Source::Slot(slot) => self.frame.at(HOST.location_of(slot)).get(),
            Source::Small(value) => value as usize,
            Source::Large(index) => self.frame.code.metadata.constants[index as usize] as usize,
            // SAFETY: the code's constants keep their root slots.
            Source::Root(slot) => unsafe { slot.as_ptr::<usize>().read() },
            Source::Object(index) => Object::raw_or_null(self.objects[index as usize].as_ref()).0,
            Source::Reduced { slot, by, is_wide } => {
                let location = HOST.location_of(slot);
                let is_spilled = matches!(location, Location::Stack(_));
                count(if is_spilled { Counter::VectorReducedFromStack } else { Counter::VectorReducedFromRegister });
                by.of(self.frame.vector_at(location), is_wide) as usize
            }
        }
    }

    fn reference(&self, source: Source) -> Option<Object> {
        // SAFETY: the sources given are those of references, which the stack map keeps current.
        unsafe { Object::from_raw(self.thread, RawObject(self.bits(source))) }
    }
}

/// New stack contents, from the outermost frame record downwards.
struct Image<'a> {
    thread: &'a Thread,
    top: usize,
    /// That of the frame being built.
    fp: usize,
    descending: Vec<usize>,
}

impl<'a> Image<'a> {
    fn new(thread: &'a Thread, fp: usize) -> Self {
        Self { thread, top: fp + RETURN_ADDRESS as usize, fp, descending: Vec::new() }
    }

    fn set(&mut self, offset: i32, word: usize) {
        let index = (self.top - self.fp.wrapping_add_signed(offset as isize)) / WORD as usize;
        self.descending.resize(self.descending.len().max(index + 1), 0);
        self.descending[index] = word;
    }

    /// Ends the current frame and starts that of its callee.
    fn call(&mut self, frame_size: u32, return_address: usize) {
        let caller = self.fp;
        self.fp -= frame_size as usize + abi::frame::INCOMING_ARGUMENTS as usize;
        self.set(RETURN_ADDRESS, return_address);
        self.set(CALLER_FP, caller);
    }

    fn resume(&mut self, pc: usize, frame_size: u32, exception: usize) {
        let sp = self.fp - frame_size as usize;
        self.descending.resize((self.top - sp) / WORD as usize + 1, 0);
        let mut buffer = self.thread.frame_buffer.borrow_mut();
        buffer.clear();
        buffer.extend(self.descending.iter().rev());
        self.thread.resume_at(pc, self.fp, sp, exception);
        self.thread.head.resume.image.set(buffer.as_ptr().expose_provenance());
        self.thread.head.resume.image_words.set(buffer.len());
    }
}
