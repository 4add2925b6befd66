//! Popping a frame, and forcing one to return.
//!
//! The request makes the thread step, and the frame carries it out at its next instruction. A popped frame returns
//! zero to its caller, which is then at a step too. There it is moved back to its invoke instruction, and given the
//! callee's arguments as its operands again.

use classfile::bytecode::{self, Instruction};
use classfile::{BasicType, FieldType, MethodDescriptor};
use code::frames::{Activation, InterpretedFrame};
use code::generated;
use metadata::{Method, known, known_classes};
use mutator::{Instances, Object, Thread, Value};

use super::locals::{is_assignable, is_reference, local};
use super::target::{Target, with_target};
use super::{Outcome, Refusal, require};
use crate::debuggees::{self, Action, JavaFrame, Redirection, Stored, running_frames};
use crate::sync;

known_classes! {
    direct_handle = "java/lang/invoke/DirectMethodHandle" {
        field MEMBER = "member";
    }
    constructor_handle = "java/lang/invoke/DirectMethodHandle$Constructor" {
        field CONSTRUCTOR = "initMethod";
    }
}

pub fn pop_frame(thread: &mut Thread, object: &Object) -> Outcome {
    let calls_linker = with_target(thread, object, |target| {
        require(debuggees::table().is_suspended(target.identity), Refusal::ThreadNotSuspended)?;
        let ((callee, _), (caller, _)) = (target.frame(0)?, target.frame(1)?);
        let invoke = Invoke::at(caller.at).filter(|_| callee.is_called_by_java).ok_or(Refusal::OpaqueFrame)?;
        let slots = invoke.types.iter().map(|ty| ty.slots() as u32).sum::<u32>() - u32::from(invoke.is_of_linker);
        require(slots <= callee.at.method.head.argument_slots, Refusal::OpaqueFrame).map(|()| invoke.is_of_linker)
    })?;
    let member = calls_linker.then(|| member_name(thread, object)).transpose()?;
    with_target(thread, object, |target| redirect(target, Action::Pop(member)))
}

/// A linker drops its last argument. Its caller is a lambda form, which took that from the handle in its first local.
fn member_name(thread: &mut Thread, object: &Object) -> Outcome<Stored> {
    let handle = local(thread, object, 1, 0, BasicType::Reference)?.into_object();
    let handle = handle.filter(|it| direct_handle::CLASS.is_instance(it)).ok_or(Refusal::OpaqueFrame)?;
    let field = if constructor_handle::CLASS.is_instance(&handle) {
        &constructor_handle::CONSTRUCTOR
    } else {
        &direct_handle::MEMBER
    };
    Stored::new(&Value::Reference(handle.reference(field))).ok_or(Refusal::OutOfMemory)
}

pub fn force_return(thread: &mut Thread, object: &Object, value: &Value) -> Outcome {
    with_target(thread, object, |target| {
        target.require_rest()?;
        let method = target.frame(0)?.0.at.method;
        // A strict field must be written before its constructor returns.
        let leaves_strict_fields =
            method.is_constructor() && method.holder().instance_fields().any(|it| it.is_strict());
        require(method.code().is_some() && !leaves_strict_fields, Refusal::OpaqueFrame)?;
        let result = method.descriptor().result();
        let fits = !matches!(value, Value::Reference(Some(object)) if !is_assignable(object.class(), result));
        require(fits && result.basic_type().stack_type() == value.basic_type(), Refusal::TypeMismatch)?;
        let narrowed = matches!(value, Value::Int(_))
            .then(|| Value::from_primitive_bits(result.basic_type(), value.primitive_bits()));
        redirect(target, Action::Return(Stored::new(narrowed.as_ref().unwrap_or(value)).ok_or(Refusal::OutOfMemory)?))
    })
}

fn redirect(target: &Target, action: Action) -> Outcome {
    let (frame, height) = target.frame(0)?;
    require(frame.at.method.code().is_some() && target.carrier.is_some(), Refusal::OpaqueFrame)?;
    let mut table = debuggees::table();
    let pending = &mut table.of(target.identity).redirection;
    require(pending.is_none(), Refusal::OpaqueFrame)?;
    *pending = Some(Redirection { height, action });
    drop(table);
    target.refresh();
    Ok(())
}

struct Invoke {
    /// Those of the receiver, if there is one, and the arguments.
    types: Vec<BasicType>,
    is_of_linker: bool,
}

impl Invoke {
    fn at(Activation { method, bci }: Activation) -> Option<Self> {
        let (Instruction::Invoke(kind, index), _) = bytecode::decode(method.code()?.bytecode, bci).ok()? else {
            return None;
        };
        let pool = method.holder().pool();
        let parameters = MethodDescriptor::new(pool.descriptor(index)?).parameters().map(FieldType::basic_type);
        let types = kind.has_receiver().then_some(BasicType::Reference).into_iter().chain(parameters);
        let is_of_linker = pool
            .member_ref(index)
            .is_some_and(|it| it.class == known::method_handle::CLASS.name() && it.name.starts_with("linkTo"));
        Some(Self { types: types.map(BasicType::stack_type).collect(), is_of_linker })
    }
}

/// Takes the request to the current thread's top frame. One to a frame that has gone is dropped.
fn take(thread: &Thread, is_wanted: impl Fn(&Action) -> bool) -> Option<Action> {
    let take = |own: &mut debuggees::Debuggee| {
        let height = own.redirection.as_ref().map(|_| running_frames(thread).len() - 1)?;
        let due = own.redirection.take_if(|it| it.height > height || it.height == height && is_wanted(&it.action))?;
        Some((due.height == height).then_some(due.action))
    };
    let due = debuggees::with_own(thread, take)??;
    debuggees::refresh(thread, thread);
    due
}

/// Moves the top frame back to its invoke instruction, if its callee has just been popped. Reaches no safepoint, at
/// which the frame would lose the locals that are dead after the call.
pub(super) fn rewind_if_due(thread: &Thread, frame: InterpretedFrame) {
    let Some(Action::Rewind { bci, arguments }) = take(thread, |it| matches!(it, Action::Rewind { .. })) else {
        return;
    };
    let depth = frame.method().reference_maps().stack_depth(bci) as u32;
    let mut slot = frame.body().max_locals + depth;
    for argument in arguments.iter().rev().map(|it| it.get(thread)) {
        slot -= argument.basic_type().slots() as u32;
        // SAFETY: the instruction takes an argument of this type there.
        unsafe { frame.slot(slot).set(argument.borrow().bits(thread) as usize) };
    }
    // SAFETY: the call has changed nothing beneath its arguments.
    unsafe { frame.move_to(bci, depth) };
}

/// Makes the top frame return, if it has been told to. `before_return` is called for a forced return. No safepoint may
/// follow if the answer is true.
pub(super) fn return_if_due(
    thread: &mut Thread,
    frame: InterpretedFrame,
    before_return: impl FnOnce(&mut Thread, &Value),
) -> bool {
    let result = match take(thread, |_| true) {
        Some(Action::Return(value)) => {
            let value = value.get(thread);
            before_return(thread, &value);
            value
        }
        Some(Action::Pop(member)) => {
            prepare_rewind(thread, frame, member);
            Value::Void
        }
        // The caller of a popped frame has got an exception instead.
        Some(Action::Rewind { .. }) | None => return false,
    };
    release_locks(thread, frame);
    let sp = frame.fp() - frame.body().frame_size as usize;
    thread.resume_at(generated().entries.force_return.get(), frame.fp(), sp, result.borrow().bits(thread) as usize);
    true
}

fn prepare_rewind(thread: &Thread, frame: InterpretedFrame, member: Option<Stored>) {
    let frames = running_frames(thread);
    let (callee, caller): (&JavaFrame, _) = (&frames[0], frames[1].at);
    let (types, mut slot) = (Invoke::at(caller).expect("the request has checked the caller").types, 0);
    let argument = |&ty: &BasicType| {
        let is_usable = is_reference(callee, slot) == ty.is_reference();
        let bits = if is_usable { frame.slot(slot.into()).get() as u64 } else { 0 };
        slot += ty.slots() as u16;
        // SAFETY: a reference is null, or in a slot that the collector keeps current.
        Stored::new(&unsafe { Value::from_bits(thread, ty, bits) }).expect("there is memory for a few roots")
    };
    let passed = &types[..types.len() - member.iter().len()];
    let action = Action::Rewind { bci: caller.bci, arguments: passed.iter().map(argument).chain(member).collect() };
    debuggees::with_own(thread, |own| {
        own.forget_frames_from(frames.len() - 1);
        own.redirection = Some(Redirection { height: frames.len() - 2, action });
    });
    debuggees::refresh(thread, thread);
}

/// Those of the method, and of the `synchronized` blocks that the frame is in.
fn release_locks(thread: &mut Thread, frame: InterpretedFrame) {
    let method: &Method = frame.method();
    let locals = method.code().map_or(Vec::new(), |code| bytecode::locked_locals(code, frame.bci()));
    // SAFETY: a local that is yet to be unlocked is a live reference.
    let of_blocks = locals
        .iter()
        .rev()
        .filter_map(|&local| unsafe { Object::from_slot(thread, frame.slot(local.into()).as_ptr()) });
    for object in of_blocks.chain(frame.locked_object(thread)).collect::<Vec<_>>() {
        // JNI may have released it, which is no reason to throw here.
        _ = sync::exit(thread, &object);
    }
}
