//! Reading and writing the local variables of a frame.
//!
//! A compiled frame is never written. A write is *deferred* until the frame is deoptimized, which it is when it goes on.
//! Reading an object that scalar replacement has removed rematerializes all of the frame's, and its deoptimization then
//! uses those.

use abi::code_metadata::Source;
use classfile::{BasicType, FieldType, Utf8};
use code::frames::{Activation, CompiledFrame};
use metadata::Class;
use mutator::{Object, Thread, Value};

use super::target::{Target, with_target};
use super::{Outcome, Refusal, require};
use crate::debuggees::{self, Debuggee, JavaFrame, Place, Stored};
use crate::deoptimization::{Blueprint, Rebuilt};

enum Reading {
    Value(Value),
    Virtual(Unmade),
}

/// `ty` is a type of the operand stack.
pub fn local(thread: &mut Thread, object: &Object, depth: usize, slot: u16, ty: BasicType) -> Outcome<Value> {
    read_with(thread, object, depth, slot, ty, |frame| check_slot(frame, slot, ty).map(drop))
}

/// `this`, which a native method has too.
pub fn receiver(thread: &mut Thread, object: &Object, depth: usize) -> Outcome<Value> {
    let has_receiver =
        |frame: &JavaFrame| require(!frame.at.method.is_static() && is_reference(frame, 0), Refusal::InvalidSlot);
    read_with(thread, object, depth, 0, BasicType::Reference, has_receiver)
}

fn read_with(
    thread: &mut Thread,
    object: &Object,
    depth: usize,
    slot: u16,
    ty: BasicType,
    check: impl Fn(&JavaFrame) -> Outcome,
) -> Outcome<Value> {
    loop {
        let reading = with_target(thread, object, |target| {
            target.require_rest()?;
            check(&target.frame(depth)?.0).and_then(|()| read(target, depth, slot, ty))
        })?;
        match reading {
            Reading::Value(Value::Reference(Some(found))) => return Ok(snapshot(thread, found).into()),
            Reading::Value(value) => return Ok(value),
            Reading::Virtual(unmade) => unmade.make(thread, object)?,
        }
    }
}

/// A value in a frame may be under construction, and must not change once a debugger has it.
pub(super) fn snapshot(thread: &mut Thread, object: Object) -> Object {
    if object.is_value() { object.copy(thread).unwrap_or(object) } else { object }
}

/// The virtual objects of a frame, which are yet to be rematerialized.
struct Unmade {
    blueprint: Blueprint,
    /// The height of the frame's outermost method.
    base: usize,
    changes_of_suspension: u64,
}

impl Unmade {
    fn make(self, thread: &mut Thread, object: &Object) -> Outcome {
        let objects = self.blueprint.build(thread).map_err(|_| Refusal::OutOfMemory)?;
        let stored: Option<Vec<_>> = objects.into_iter().map(|it| Stored::new(&Value::Reference(it))).collect();
        with_target(thread, object, |target| {
            let mut table = debuggees::table();
            // Otherwise the frame may have gone on meanwhile.
            if table.changes_of_suspension == self.changes_of_suspension {
                table.of(target.identity).objects.entry(self.base).or_insert(stored.ok_or(Refusal::OutOfMemory)?);
            }
            drop(table);
            target.refresh();
            Ok(())
        })
    }
}

/// The objects of a compiled frame, if they have been rematerialized.
fn made_objects(target: &Target, frame: CompiledFrame) -> Result<Vec<Value>, Unmade> {
    let base = target.frames.len() - target.frames.partition_point(|it| it.fp <= frame.frame.fp());
    let table = debuggees::table();
    let made = table.by_id.get(&target.identity.id).and_then(|own| own.objects.get(&base));
    let (made, changes_of_suspension) =
        (made.map(|all| all.iter().map(|it| it.get(target.current)).collect()), table.changes_of_suspension);
    drop(table);
    made.ok_or_else(|| Unmade { blueprint: Blueprint::of(target.current, frame), base, changes_of_suspension })
}

/// The compiled frames that have virtual objects, each with the depth of its innermost method.
fn frames_with_objects<'a>(target: &Target<'a>) -> impl Iterator<Item = (usize, CompiledFrame<'a>)> {
    let innermost =
        target.frames.iter().enumerate().filter(|&(depth, it)| depth == 0 || target.frames[depth - 1].fp != it.fp);
    let compiled =
        innermost.filter_map(
            |(depth, it)| if let Place::Compiled(frame, Some(_)) = it.place { Some((depth, frame)) } else { None },
        );
    compiled.filter(|(_, frame)| {
        frame.safepoint().state.is_some_and(|state| !frame.code.metadata.objects(state).is_empty())
    })
}

/// Puts all the objects that scalar replacement has removed from a thread's frames on the heap. The thread must be
/// suspended, or the current one.
pub fn rematerialize(thread: &mut Thread, object: &Object) -> Outcome {
    let unmade = with_target(thread, object, |target| {
        target.require_rest()?;
        Ok(frames_with_objects(target).filter_map(|it| made_objects(target, it.1).err()).collect::<Vec<_>>())
    })?;
    unmade.into_iter().try_for_each(|it| it.make(thread, object))
}

/// The monitors that such a thread would hold but for lock elision, each with the depth of its frame and its holds.
pub fn elided_monitors(thread: &mut Thread, object: &Object) -> Outcome<Vec<(Object, usize, usize)>> {
    rematerialize(thread, object)?;
    with_target(thread, object, |target| {
        let of_frame = |(depth, frame)| {
            let made = made_objects(target, frame).unwrap_or_default().into_iter().map(Value::into_object);
            let holds = made.zip(Blueprint::of(target.current, frame).lock_depths().collect::<Vec<_>>());
            holds.filter(|it| it.1 > 0).filter_map(move |(monitor, holds)| Some((monitor?, depth, holds)))
        };
        Ok(frames_with_objects(target).flat_map(of_frame).collect())
    })
}

fn read(target: &Target, depth: usize, slot: u16, ty: BasicType) -> Outcome<Reading> {
    let ((frame, height), thread) = (target.frame(depth)?, target.current);
    let bits = match frame.place {
        Place::Interpreted(interpreted) => interpreted.slot(slot.into()).get(),
        Place::Compiled(_, None) => return Err(Refusal::OpaqueFrame),
        Place::Compiled(compiled, Some(scope)) => {
            let written = |own: &Debuggee| own.locals.get(&(height, slot)).map(|it| it.get(thread));
            if let Some(written) = debuggees::table().by_id.get(&target.identity.id).and_then(written) {
                return Ok(Reading::Value(written));
            }
            match compiled.code.metadata.slots(&scope).iter().find(|it| it.0 == slot).ok_or(Refusal::InvalidSlot)?.1 {
                Source::Object(_) if ty != BasicType::Reference => return Err(Refusal::TypeMismatch),
                Source::Object(index) => {
                    let made = made_objects(target, compiled);
                    return Ok(
                        made.map_or_else(Reading::Virtual, |mut all| Reading::Value(all.swap_remove(index as usize)))
                    );
                }
                source => Rebuilt::without_objects(compiled).bits(thread, source),
            }
        }
    };
    // SAFETY: the caller has checked that the collector takes the slot for a reference, if it is read as one.
    Ok(Reading::Value(unsafe { Value::from_bits(thread, ty, bits as u64) }))
}

pub fn set_local(thread: &mut Thread, object: &Object, depth: usize, slot: u16, value: &Value) -> Outcome {
    with_target(thread, object, |target| {
        target.require_rest()?;
        let (frame, height) = target.frame(depth)?;
        let declared = check_slot(&frame, slot, value.basic_type())?;
        if let (Value::Reference(Some(object)), Some(declared)) = (value, declared) {
            require(is_assignable(object.class(), declared), Refusal::TypeMismatch)?;
        }
        match frame.place {
            Place::Compiled(_, Some(_)) if target.carrier.is_some() => {
                let stored = Stored::new(value).ok_or(Refusal::OutOfMemory)?;
                debuggees::table().of(target.identity).locals.insert((height, slot), stored);
                target.refresh();
            }
            Place::Interpreted(interpreted) if target.carrier.is_some() => {
                // SAFETY: the slot holds a reference exactly if the value is one.
                unsafe { interpreted.slot(slot.into()).set(value.borrow().bits(target.current) as usize) };
            }
            _ => return Err(Refusal::OpaqueFrame),
        }
        Ok(())
    })
}

/// Compares names, since the declared type may not be loaded.
pub(super) fn is_assignable(class: &Class, declared: FieldType) -> bool {
    match (class.component(), declared.component()) {
        (Some(component), Some(declared)) => is_assignable(component, declared),
        _ => class
            .ancestry()
            .chain(class.all_interfaces().iter().copied())
            .any(|it| Utf8(&it.descriptor()) == declared.descriptor()),
    }
}

/// Whether the collector keeps the slot current.
pub(super) fn is_reference(frame: &JavaFrame, slot: u16) -> bool {
    // Only an interpreted frame can be in a subroutine.
    let read = |slot| if let Place::Interpreted(it) = frame.place { it.slot(slot as u32).get() as u32 } else { 0 };
    frame.at.method.reference_maps().at(frame.at.bci, read).local_is_reference(slot.into())
}

/// Answers the variable's declared type, if the method lists its variables.
fn check_slot<'a>(frame: &JavaFrame<'a>, slot: u16, ty: BasicType) -> Outcome<Option<FieldType<'a>>> {
    let Activation { method, bci } = frame.at;
    let code = method.code().ok_or(Refusal::OpaqueFrame)?;
    require(usize::from(slot) + ty.slots() <= code.max_locals.into(), Refusal::InvalidSlot)?;
    let named = code.local_variables().find(|it| it.slot == slot && it.scope().contains(&bci));
    let declared = named.and_then(|it| method.holder().pool().utf8(it.descriptor)).map(FieldType::new);
    require(declared.is_some() || code.local_variables().next().is_none(), Refusal::InvalidSlot)?;
    let is_of_type = declared.is_none_or(|declared| declared.basic_type().stack_type() == ty);
    require(is_of_type && is_reference(frame, slot) == ty.is_reference(), Refusal::TypeMismatch)?;
    Ok(declared)
}
