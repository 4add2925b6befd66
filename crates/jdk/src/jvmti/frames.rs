//! The functions about a thread's frames: stack traces, local variables, popping and early returns.

use classfile::BasicType;
use mutator::{Object, Thread, Value};
use runtime::debugging;
use runtime::stack::Trace;

use super::convert::{Array, JavaThread, Out, allocate, functions, local, object_of};
use super::delivery::location_of;
use super::error::{Error, Outcome, require};
use super::threads::{live_threads, state_of};
use crate::jni::{MethodId, Reference};

#[repr(C)]
struct FrameInfo {
    method: MethodId,
    location: i64,
}

#[repr(C)]
struct StackInfo {
    thread: Reference,
    state: i32,
    frames: *mut FrameInfo,
    frame_count: i32,
}

fn described(thread: &Thread, trace: &Trace) -> Vec<FrameInfo> {
    trace
        .iter()
        .map(|at| FrameInfo { method: MethodId::of_frame(thread, at.method), location: location_of(at) })
        .collect()
}

fn natural(number: i32) -> Outcome<usize> {
    number.try_into().map_err(|_| Error::IllegalArgument)
}

fn get_local(thread: &mut Thread, target: &Object, depth: i32, slot: i32, ty: BasicType) -> Outcome<Value> {
    Ok(debugging::local(thread, target, natural(depth)?, slot.try_into().map_err(|_| Error::InvalidSlot)?, ty)?)
}

fn set_local(thread: &mut Thread, target: &Object, depth: i32, slot: i32, value: Value) -> Outcome {
    Ok(debugging::set_local(thread, target, natural(depth)?, slot.try_into().map_err(|_| Error::InvalidSlot)?, &value)?)
}

/// The traces are of one moment. One block of memory has all of the answer, the frames after the threads.
fn stack_traces(thread: &mut Thread, targets: Vec<Object>, most: usize) -> Outcome<*mut StackInfo> {
    let traces = debugging::stack_traces(thread, &targets, most, state_of);
    let frame_count: usize = traces.iter().map(|it| it.0.iter().len()).sum();
    let infos =
        allocate(targets.len() * size_of::<StackInfo>() + frame_count * size_of::<FrameInfo>())?.cast::<StackInfo>();
    let mut frames = infos.wrapping_add(targets.len()).cast::<FrameInfo>();
    for (index, (target, (trace, state))) in targets.into_iter().zip(traces).enumerate() {
        let own = described(thread, &trace);
        // SAFETY: the block has room for each thread and each frame.
        unsafe {
            infos.add(index).write(StackInfo {
                thread: local(thread, Some(target)),
                state,
                frames,
                frame_count: own.len() as i32,
            });
            frames.copy_from_nonoverlapping(own.as_ptr(), own.len());
            frames = frames.add(own.len());
        }
    }
    Ok(infos)
}

functions!(
    #[jvmti(16, LIVE)]
    fn get_frame_count(_tool: &Tool, thread: &mut Thread, target: JavaThread, result: Out<i32>) -> Outcome {
        result.set(debugging::stack_trace(thread, &target, |_| 0..0)?.1 as i32)
    }

    #[jvmti(19, LIVE)]
    fn get_frame_location(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        method: Out<MethodId>,
        location: Out<i64>,
    ) -> Outcome {
        let depth = natural(depth)?;
        let (trace, _) = debugging::stack_trace(thread, &target, |_| depth..depth + 1)?;
        let frame = described(thread, &trace).pop().ok_or(Error::NoMoreFrames)?;
        method.set(frame.method).and(location.set(frame.location))
    }

    /// A negative start counts from the bottom.
    #[jvmti(104, LIVE)]
    fn get_stack_trace(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        start: i32,
        most: i32,
        frames: Array<FrameInfo>,
        count: Out<i32>,
    ) -> Outcome {
        let frames = frames.slice(most)?;
        let first = |all: usize| if start < 0 { all.checked_add_signed(start as isize) } else { Some(start as usize) };
        let part = |all| first(all).map_or(0..0, |first| first..first + frames.len());
        let (trace, all) = debugging::stack_trace(thread, &target, part)?;
        require(start == 0 || first(all).is_some_and(|first| first < all), Error::IllegalArgument)?;
        frames.iter_mut().zip(described(thread, &trace)).for_each(|(place, frame)| *place = frame);
        count.set(trace.iter().len() as i32)
    }

    #[jvmti(100, LIVE)]
    fn get_all_stack_traces(
        _tool: &Tool,
        thread: &mut Thread,
        most: i32,
        result: Out<*mut StackInfo>,
        count: Out<i32>,
    ) -> Outcome {
        let targets = live_threads(thread);
        count.set(targets.len() as i32)?;
        result.set(stack_traces(thread, targets, natural(most)?)?)
    }

    #[jvmti(101, LIVE)]
    fn get_thread_list_stack_traces(
        _tool: &Tool,
        thread: &mut Thread,
        count: i32,
        list: Array<Reference>,
        most: i32,
        result: Out<*mut StackInfo>,
    ) -> Outcome {
        let targets = list
            .slice(count)?
            .iter()
            .map(|&it| Ok(JavaThread::of(object_of(thread, it))?.0))
            .collect::<Outcome<_>>()?;
        result.set(stack_traces(thread, targets, natural(most)?)?)
    }

    #[jvmti(20, LIVE, FRAME_POP_EVENTS)]
    fn notify_frame_pop(tool: &Tool, thread: &mut Thread, target: JavaThread, depth: i32) -> Outcome {
        Ok(debugging::watch_frame(thread, &target, natural(depth)?, tool.address())?)
    }

    #[jvmti(67, LIVE, FRAME_POP_EVENTS)]
    fn clear_all_frame_pops(tool: &Tool, thread: &mut Thread, target: JavaThread) -> Outcome {
        Ok(debugging::unwatch_frames(thread, &target, tool.address())?)
    }

    #[jvmti(80, LIVE, POP_FRAME)]
    fn pop_frame(_tool: &Tool, thread: &mut Thread, target: Option<Object>) -> Outcome {
        Ok(debugging::pop_frame(thread, &JavaThread::of(target)?.0)?)
    }

    #[jvmti(155, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn get_local_instance(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        result: Out<Reference>,
    ) -> Outcome {
        let receiver = debugging::receiver(thread, &target, natural(depth)?)?;
        result.set(local(thread, receiver.into_object()))
    }

    #[jvmti(21, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn get_local_object(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        result: Out<Reference>,
    ) -> Outcome {
        let value = get_local(thread, &target, depth, slot, BasicType::Reference)?;
        result.set(local(thread, value.into_object()))
    }

    #[jvmti(26, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn set_local_object(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        value: Option<Object>,
    ) -> Outcome {
        set_local(thread, &target, depth, slot, Value::Reference(value))
    }

    #[jvmti(81, LIVE, FORCE_EARLY_RETURN)]
    fn force_early_return_object(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        value: Option<Object>,
    ) -> Outcome {
        Ok(debugging::force_return(thread, &target, &Value::Reference(value))?)
    }

    #[jvmti(86, LIVE, FORCE_EARLY_RETURN)]
    fn force_early_return_void(_tool: &Tool, thread: &mut Thread, target: JavaThread) -> Outcome {
        Ok(debugging::force_return(thread, &target, &Value::Void)?)
    }

    #[jvmti(22, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn get_local_int(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        result: Out<i32>,
    ) -> Outcome {
        result.set(get_local(thread, &target, depth, slot, BasicType::Int)?.primitive_bits() as i32)
    }

    #[jvmti(27, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn set_local_int(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        value: i32,
    ) -> Outcome {
        set_local(thread, &target, depth, slot, value.into())
    }

    #[jvmti(82, LIVE, FORCE_EARLY_RETURN)]
    fn force_early_return_int(_tool: &Tool, thread: &mut Thread, target: JavaThread, value: i32) -> Outcome {
        Ok(debugging::force_return(thread, &target, &value.into())?)
    }

    #[jvmti(23, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn get_local_long(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        result: Out<i64>,
    ) -> Outcome {
        result.set(get_local(thread, &target, depth, slot, BasicType::Long)?.primitive_bits() as i64)
    }

    #[jvmti(28, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn set_local_long(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        value: i64,
    ) -> Outcome {
        set_local(thread, &target, depth, slot, value.into())
    }

    #[jvmti(83, LIVE, FORCE_EARLY_RETURN)]
    fn force_early_return_long(_tool: &Tool, thread: &mut Thread, target: JavaThread, value: i64) -> Outcome {
        Ok(debugging::force_return(thread, &target, &value.into())?)
    }

    #[jvmti(24, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn get_local_float(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        result: Out<f32>,
    ) -> Outcome {
        result.set(f32::from_bits(get_local(thread, &target, depth, slot, BasicType::Float)?.primitive_bits() as u32))
    }

    #[jvmti(29, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn set_local_float(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        value: f32,
    ) -> Outcome {
        set_local(thread, &target, depth, slot, value.into())
    }

    #[jvmti(84, LIVE, FORCE_EARLY_RETURN)]
    fn force_early_return_float(_tool: &Tool, thread: &mut Thread, target: JavaThread, value: f32) -> Outcome {
        Ok(debugging::force_return(thread, &target, &value.into())?)
    }

    #[jvmti(25, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn get_local_double(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        result: Out<f64>,
    ) -> Outcome {
        result.set(f64::from_bits(get_local(thread, &target, depth, slot, BasicType::Double)?.primitive_bits()))
    }

    #[jvmti(30, LIVE, ACCESS_LOCAL_VARIABLES)]
    fn set_local_double(
        _tool: &Tool,
        thread: &mut Thread,
        target: JavaThread,
        depth: i32,
        slot: i32,
        value: f64,
    ) -> Outcome {
        set_local(thread, &target, depth, slot, value.into())
    }

    #[jvmti(85, LIVE, FORCE_EARLY_RETURN)]
    fn force_early_return_double(_tool: &Tool, thread: &mut Thread, target: JavaThread, value: f64) -> Outcome {
        Ok(debugging::force_return(thread, &target, &value.into())?)
    }
);
