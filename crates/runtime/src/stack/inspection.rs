//! What tools and the library want from the stack of a stopped thread, beyond its methods.

use classfile::bytecode::{Instruction, Instructions};
use heap::RawObject;

use super::{Activation, Frame, FrameKind};
use crate::{Object, Thread, sync};

/// Has the thread's innermost frame, if it is compiled, go on in the interpreter, which reads memory afresh. The other
/// frames wait in calls, across which compiled code remembers nothing of memory.
pub fn deoptimize_top_frame(stopped: &Thread) {
    if let Some(FrameKind::Compiled(frame)) = Frame::top(stopped).map(Frame::kind) {
        frame.patch();
    }
}

/// The methods on a stopped thread's stack, each with the monitors that it took and that the thread holds.
pub fn locks_by_activation(current: &Thread, stopped: &Thread) -> Vec<(Activation, Vec<Object>)> {
    let held = sync::held_by(current, stopped);
    let mut found = Vec::new();
    let mut visit = |activation: Activation, locked: RawObject, local: &dyn Fn(u16) -> RawObject| {
        let candidates = block_lock_locals(activation).map(local).chain([locked]);
        let locks = candidates.filter_map(|candidate| held.iter().find(|object| object.raw() == candidate).cloned());
        found.push((activation, locks.collect()));
    };
    for (_, kind) in Frame::walk(stopped) {
        match kind {
            FrameKind::Interpreted(frame) => {
                let activation = Activation { method: frame.method(), bci: frame.bci() };
                visit(activation, RawObject(frame.locked().get()), &|local| RawObject(frame.slot(local.into()).get()));
            }
            FrameKind::Compiled(frame) => frame.inspect(&mut visit),
            FrameKind::CallStub | FrameKind::Glue => {}
        }
    }
    found
}

/// The locals that hold the objects of the enclosing `synchronized` blocks, innermost first. Frames keep no list of
/// them, but each block has a handler that loads its object and unlocks it.
fn block_lock_locals(at: Activation) -> impl Iterator<Item = u16> {
    at.method.code().into_iter().flat_map(move |code| {
        code.handlers.filter(move |row| row.catch_type == 0 && row.covers(at.bci)).filter_map(|row| {
            let handler = Instructions::between(code.bytecode, row.handler.into(), code.bytecode.len() as u32);
            let mut start = handler.map(|(_, it)| it).skip_while(|it| matches!(it, Instruction::Store { .. }));
            match (start.next()?, start.next()?) {
                (Instruction::Load { local, .. }, Instruction::MonitorExit) => Some(local),
                _ => None,
            }
        })
    })
}
