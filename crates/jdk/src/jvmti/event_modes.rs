//! Enabling events, and having the runtime make those that some agent has enabled.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mutator::Thread;
use runtime::allocation_samples;
use runtime::debugging::{self, Tracing};
use runtime::events::{EventKind, Subscription};

use super::convert::{Array, JavaThread, in_vm, object_of, plain_functions};
use super::error::{Error, Outcome, require};
use super::service;
use super::tool::{Can, Kind, Phase, Tool};
use crate::jni::Reference;

struct Row {
    kind: Kind,
    capability: Can,
    /// Whether it can be enabled for one thread.
    is_of_thread: bool,
    /// The events of the runtime that it is made from.
    sources: &'static [EventKind],
}

macro_rules! rows {
    ($($kind:ident $(needs $capability:ident)?, $is_of_thread:literal $(, $source:ident)*;)*) => {
        &[$(Row {
            kind: Kind::$kind,
            capability: Can::empty()$(.union(Can::$capability))?,
            is_of_thread: $is_of_thread,
            sources: &[$(EventKind::$source),*],
        }),*]
    };
}

const ROWS: &[Row] = rows! {
    VmStart, false;
    VmInit, false;
    VmDeath, false;
    DataDumpRequest, false;
    ThreadStart, false, ThreadEntering;
    ThreadEnd, true, ThreadLeaving;
    VirtualThreadStart needs SUPPORT_VIRTUAL_THREADS, false, VirtualThreadEntering;
    VirtualThreadEnd needs SUPPORT_VIRTUAL_THREADS, true, VirtualThreadLeaving;
    ClassFileLoadHook, true;
    ClassLoad, true, ClassLoaded;
    ClassPrepare, true, ClassLinked;
    Exception needs EXCEPTION_EVENTS, true, ExceptionDetected;
    ExceptionCatch needs EXCEPTION_EVENTS, true, ExceptionCaught;
    SingleStep needs SINGLE_STEP_EVENTS, true, Stepped;
    FramePop needs FRAME_POP_EVENTS, true, FramePopping;
    Breakpoint needs BREAKPOINT_EVENTS, true, BreakpointHit;
    FieldAccess needs FIELD_ACCESS_EVENTS, true, FieldUsed;
    FieldModification needs FIELD_MODIFICATION_EVENTS, true, FieldUsed;
    MethodEntry needs METHOD_ENTRY_EVENTS, true, MethodEntered;
    MethodExit needs METHOD_EXIT_EVENTS, true, MethodLeaving;
    NativeMethodBind needs NATIVE_METHOD_BIND_EVENTS, true, NativeBinding;
    CompiledMethodLoad needs COMPILED_METHOD_LOAD_EVENTS, false, MethodCompiled, CollectionEnded;
    CompiledMethodUnload needs COMPILED_METHOD_LOAD_EVENTS, false, MethodCompiled, CollectionEnded;
    DynamicCodeGenerated, false;
    MonitorWait needs MONITOR_EVENTS, true, MonitorWaiting;
    MonitorWaited needs MONITOR_EVENTS, true, MonitorWaited;
    MonitorContendedEnter needs MONITOR_EVENTS, true, MonitorContended;
    MonitorContendedEntered needs MONITOR_EVENTS, true, MonitorEntered;
    ResourceExhausted, true, ThreadRefused;
    GarbageCollectionStart needs GARBAGE_COLLECTION_EVENTS, true, CollectionStarted;
    GarbageCollectionFinish needs GARBAGE_COLLECTION_EVENTS, true, CollectionEnded;
    ObjectFree needs OBJECT_FREE_EVENTS, true, CollectionEnded;
    VmObjectAlloc needs VM_OBJECT_ALLOC_EVENTS, true, AllocatedNatively;
    SampledObjectAlloc needs SAMPLED_OBJECT_ALLOC_EVENTS, true, AllocationSampled;
};

/// Made when the runtime has started and there is an agent.
pub(super) static SUBSCRIPTION: OnceLock<Subscription> = OnceLock::new();

/// Counts the changes of what is enabled.
static CHANGES: AtomicU64 = AtomicU64::new(0);

plain_functions!(
    #[jvmti(122, LOAD_OR_LIVE)]
    fn set_event_callbacks(tool: &Tool, callbacks: Array<usize>, size: i32) -> Outcome {
        require(size >= 0, Error::IllegalArgument)?;
        let given = if callbacks.is_null() { &[][..] } else { callbacks.slice(size / size_of::<usize>() as i32)? };
        for (index, callback) in tool.callbacks.iter().enumerate() {
            callback.store(given.get(index).copied().unwrap_or(0), Relaxed);
        }
        Ok(())
    }

    #[jvmti(2, LOAD_OR_LIVE)]
    fn set_event_notification_mode(tool: &Tool, mode: i32, event: i32, only: Reference) -> Outcome {
        let row = ROWS.iter().find(|row| row.kind as i32 == event).ok_or(Error::InvalidEventType)?;
        require(matches!(mode, 0 | 1) && (row.is_of_thread || only == Reference::NULL), Error::IllegalArgument)?;
        require(mode == 0 || tool.can(row.capability), Error::MustPossessCapability)?;
        let changed = |bits: u64| if mode == 1 { bits | row.kind.bit() } else { bits & !row.kind.bit() };
        let change_for_all = || _ = tool.enabled.fetch_update(Relaxed, Relaxed, |bits| Some(changed(bits)));
        if tool.phase() == Phase::OnLoad {
            return require(only == Reference::NULL, Error::InvalidThread).map(|()| change_for_all());
        }
        in_vm(|thread| {
            if row.kind == Kind::ObjectFree && mode == 0 {
                service::announce_freed(thread);
            }
            let only =
                (only != Reference::NULL).then(|| JavaThread::of(object_of(thread, only))?.alive()).transpose()?;
            match &only {
                Some(only) => tool.change_thread(only.id(), |it| it.enabled = changed(it.enabled)),
                None => change_for_all(),
            }
            let is_traced = matches!(row.kind, Kind::SingleStep | Kind::MethodEntry | Kind::MethodExit);
            reconsider(thread, |thread| {
                if is_traced {
                    // The thread may have ended meanwhile.
                    _ = debugging::trace(thread, only.as_deref(), tracing(only.as_ref().map(JavaThread::id)));
                }
            });
            Ok(())
        })
    }
);

/// What agents have enabled for one thread, or for all.
fn tracing(thread_id: Option<i64>) -> Tracing {
    let of_tool = |tool: &Tool| thread_id.map_or(tool.enabled.load(Relaxed), |id| tool.of_thread(id).enabled);
    let enabled = Tool::all().into_iter().fold(0, |bits, tool| bits | of_tool(tool));
    Tracing {
        steps: enabled & Kind::SingleStep.bit() != 0,
        calls: enabled & (Kind::MethodEntry.bit() | Kind::MethodExit.bit()) != 0,
    }
}

/// After a change that may concern any thread.
pub(super) fn reconsider_all(thread: &mut Thread) {
    reconsider(thread, |thread| {
        if runtime::config().code.is_debuggable && Phase::now() >= Phase::Live {
            debugging::retrace(thread, |id| tracing(Some(id)));
            _ = debugging::trace(thread, None, tracing(None));
        }
    });
}

/// Tells the runtime what is wanted now. That reaches safepoints, so no lock orders the threads that do it at once.
/// Instead each repeats it until no other has come between.
fn reconsider(thread: &mut Thread, trace: impl Fn(&mut Thread)) {
    let mut seen = CHANGES.fetch_add(1, Relaxed) + 1;
    loop {
        let of_tool =
            |tool: &Tool| tool.threads.lock().values().fold(tool.enabled.load(Relaxed), |bits, it| bits | it.enabled);
        let enabled = Tool::all().into_iter().fold(0, |bits, tool| bits | of_tool(tool));
        let wanted = ROWS.iter().filter(|row| enabled & row.kind.bit() != 0).flat_map(|row| row.sources);
        let kinds: Vec<_> = wanted.chain(ALWAYS_WANTED).copied().collect();
        SUBSCRIPTION.get().inspect(|subscription| subscription.set(&kinds));
        if Phase::now() == Phase::Live {
            allocation_samples::reconsider(thread);
            debugging::report_exceptions(thread, enabled & (Kind::Exception.bit() | Kind::ExceptionCatch.bit()) != 0);
            service::start_if_needed(enabled);
        }
        trace(thread);
        if std::mem::replace(&mut seen, CHANGES.load(Relaxed)) == seen {
            return;
        }
    }
}

/// An agent's storage for a thread is forgotten when that ends.
pub(super) const ALWAYS_WANTED: &[EventKind] = &[EventKind::ThreadEnded, EventKind::VirtualThreadLeaving];
