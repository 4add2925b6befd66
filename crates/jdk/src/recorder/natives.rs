//! The native methods of `jdk.jfr.internal.JVM`, through which the library drives the recorder.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use locks::{Mutex, rank};
use metadata::{Class, known};
use mutator::{Object, Result, Thread, Value, arguments, strings};
use recording::{TICKS_PER_SECOND, Throttle};
use runtime::builtin;
use runtime::exceptions::ILLEGAL_ARGUMENT;
use runtime::natives::Builtin;
use runtime::prelude::*;
use rustc_hash::FxHashSet;

use super::state::{self, Settings, recorder};
use super::{
    classes, destinations, event_classes, java_events, listener, log, machine, method_tracing, output, periodic,
    sampler, string_pool, threads, traces,
};
use crate::library::jdk;

metadata::known_classes! {
    log_tag = "jdk/jfr/internal/LogTag" {
        field LEVEL = "tagSetLevel";
    }
    arrays = "java/util/Arrays" {
        method AS_LIST = "asList" "([Ljava/lang/Object;)Ljava/util/List;";
    }
    reflect_field = "java/lang/reflect/Field" {
        field CLASS_OF = "clazz";
        field SLOT = "slot";
    }
}

const MOST_STACK_DEPTH: i32 = 2048;
const LEAST_MEMORY: i64 = 1 << 20;
const LEAST_THREAD_BUFFER: i64 = 4 << 10;

/// Where the library is told that an emergency dump would go.
static DUMP_PATH: LazyLock<Mutex<rank::Leaf, String>> = LazyLock::new(Mutex::default);
/// The final fields whose mutation has been reported in this chunk, by the id of their class and their slot.
static REPORTED_FIELDS: LazyLock<Mutex<rank::Leaf, FxHashSet<(u64, i32)>>> = LazyLock::new(Mutex::default);

/// A builtin that cannot throw. It is written as a closure whose first parameter is the thread.
macro_rules! plain {
    (|$thread:pat_param $(, $name:ident: $type:ty)*| $body:expr) => {
        builtin!(|$thread: &mut Thread $(, $name: $type)*| {
            let answer = $body;
            Ok(answer)
        })
    };
}

pub fn find_native(class: &str, name: &str) -> Option<Builtin> {
    match (class, name) {
        ("jdk/jfr/internal/JVM", _) => {
            [of_recording, of_settings, of_events, of_event_classes, of_host].iter().find_map(|find| find(name))
        }
        (destinations::CREATOR, _) => Some(builtin!(destinations::create_privately)),
        ("java/lang/VirtualThread", "postPinnedEvent") => Some(plain!(|thread, operation: Object| {
            if state::is_in_use() {
                listener::note_pinned_park(thread, &strings::to_rust(&operation));
            }
        })),
        _ => None,
    }
}

fn of_recording(name: &str) -> Option<Builtin> {
    Some(match name {
        "isAvailable" | "destroyJFR" | "getAllowedToDoEventRetransforms" | "isProduct" => plain!(|_| true),
        "createJFR" => builtin!(|thread: &mut Thread, fails: bool| string_pool::initialize(thread).map(|()| !fails)),
        "beginRecording" => plain!(|thread| {
            periodic::forget_readings();
            output::begin_recording(thread);
            listener::update_subscription();
        }),
        "endRecording" => plain!(|thread| {
            output::end_recording(thread);
            listener::update_subscription();
        }),
        "isRecording" => plain!(|_| recorder().is_recording()),
        "setOutput" => builtin!(|thread: &mut Thread, name: Option<Object>| {
            REPORTED_FIELDS.lock().clear();
            destinations::path_of(thread, name).map(|path| output::set_output(thread, path))
        }),
        "markChunkFinal" => plain!(|thread| output::mark_chunk_final(thread)),
        "getChunkStartNanos" => plain!(|thread| output::chunk_start_nanos(thread) as i64),
        "storeMetadataDescriptor" => plain!(|thread, bytes: Object| output::set_descriptor(thread, bytes.to_bytes())),
        "shouldRotateDisk" => plain!(|thread| {
            output::write_full_buffers(thread);
            output::is_rotation_due()
        }),
        // One overload is the recorder's and the other a writer's.
        "flush" => |thread, arguments| match arguments.types().count() {
            0 => plain!(|thread| output::flush(thread))(thread, arguments),
            _ => builtin!(java_events::grow)(thread, arguments),
        },
        "setRepositoryLocation" => builtin!(destinations::protect_repository),
        "setDumpPath" => plain!(|_, path: Option<Object>| {
            *DUMP_PATH.lock() = path.as_ref().map(strings::to_rust).unwrap_or_default();
        }),
        "getDumpPath" => builtin!(|thread: &mut Thread| {
            let path = DUMP_PATH.lock().clone();
            strings::new(thread, &path)
        }),
        _ => return None,
    })
}

fn change(type_id: i64, change: impl FnOnce(&Settings)) -> bool {
    recorder().type_with_id(type_id).map(|kind| change(recorder().settings(kind))).is_some()
}

fn at_least(thread: &mut Thread, what: &str, least: i64, bytes: i64) -> Result<usize> {
    if bytes < least {
        return Err(thread.throw(&ILLEGAL_ARGUMENT, format_args!("{what} must be at least {least} bytes, not {bytes}")));
    }
    Ok(bytes as usize)
}

fn of_settings(name: &str) -> Option<Builtin> {
    Some(match name {
        "setEnabled" => plain!(|_, id: i64, is_on: bool| {
            change(id, |it| it.is_enabled.store(is_on, Relaxed));
            listener::update_subscription();
        }),
        "setStackTraceEnabled" => {
            plain!(|_, id: i64, is_on: bool| _ = change(id, |it| it.has_stack_trace.store(is_on, Relaxed)))
        }
        "setThreshold" => {
            plain!(|_, id: i64, ticks: i64| change(id, |it| it.threshold_ticks.store(ticks.max(0) as u64, Relaxed)))
        }
        "setThrottle" => plain!(|_, id: i64, events: i64, millis: i64| {
            // A negative number turns it off.
            let period = (millis.max(1) as u64).saturating_mul(TICKS_PER_SECOND / 1000);
            let throttle = u64::try_from(events).map(|events| Throttle::new(events, period)).unwrap_or_default();
            change(id, |it| *it.throttle.lock() = throttle)
        }),
        "setMethodSamplingPeriod" => plain!(|_, id: i64, millis: i64| sampler::set_period(id, millis)),
        "setFileNotification" => plain!(|_, bytes: i64| output::ROTATION_BYTES.store(bytes as u64, Relaxed)),
        "setMemorySize" => builtin!(|thread: &mut Thread, bytes: i64| {
            at_least(thread, "memorysize", LEAST_MEMORY, bytes).map(|it| recorder().storage.capacity.store(it, Relaxed))
        }),
        "setThreadBufferSize" => builtin!(|thread: &mut Thread, bytes: i64| {
            let bytes = at_least(thread, "threadbuffersize", LEAST_THREAD_BUFFER, bytes)?;
            recorder().storage.thread_buffer_bytes.store(bytes, Relaxed);
            Ok(())
        }),
        "setStackDepth" => {
            plain!(|_, depth: i32| recorder().stack_depth.store(depth.clamp(1, MOST_STACK_DEPTH) as usize, Relaxed))
        }
        // These are about events that this VM does not have, or about a way of buffering or instrumenting that it lacks.
        "registerNatives"
        | "setCPURate"
        | "setCPUPeriod"
        | "setCutoff"
        | "setMiscellaneous"
        | "emitOldObjectSamples"
        | "setGlobalBufferCount"
        | "setGlobalBufferSize"
        | "setCompressedIntegers"
        | "setForceInstrumentation" => |_, arguments| Ok(Value::from_primitive_bits(arguments.result_type(), 0)),
        "setMethodTraceFilters" => builtin!(method_tracing::set_filters),
        "drainStaleMethodTracerIds" => builtin!(method_tracing::take_unloaded),
        _ => return None,
    })
}

fn of_events(name: &str) -> Option<Builtin> {
    Some(match name {
        "counterTime" => plain!(|_| state::ticks() as i64),
        "getTicksFrequency" => plain!(|_| TICKS_PER_SECOND as i64),
        "getTimeConversionFactor" => plain!(|_| TICKS_PER_SECOND as f64 / 1e9),
        "nanosNow" => plain!(|_| output::nanos_since_epoch() as i64),
        "emitEvent" => plain!(|thread, id: i64, ticks: i64, _occasion: i64| {
            recorder().type_with_id(id).and_then(|kind| periodic::emit(thread, &kind.name, ticks as u64)).is_some()
        }),
        "emitDataLoss" => plain!(|thread, bytes: i64| output::report_loss(thread, bytes as u64)),
        "getEventWriter" => builtin!(java_events::begin_event),
        "newEventWriter" => builtin!(java_events::new_writer),
        "commit" => builtin!(java_events::commit),
        "getStackTraceId" => builtin!(java_events::stack_trace_id),
        "getClassId" => {
            plain!(|thread, class: &Class| java_events::name(thread, Some(classes::class(thread, class).clone())))
        }
        "getThreadId" => {
            plain!(|thread, object: Option<Object>| java_events::name(thread, object.as_ref().map(threads::constant)))
        }
        "addStringConstant" => plain!(|_, id: i64, string: Object| {
            string_pool::add(id as u64, &strings::to_utf16(&string));
            true
        }),
        "registerStackFilter" => plain!(|_, classes: Object, methods: Object| {
            let text = |it: Option<Object>| it.as_ref().map(strings::to_rust);
            let pairs = classes.elements().zip(methods.elements());
            traces::add_filter(pairs.filter_map(|(class, method)| Some((text(class)?, text(method)))).collect()) as i64
        }),
        "unregisterStackFilter" => plain!(|_, id: i64| traces::remove_filter(id as u64)),
        "exclude" => plain!(|_, object: Object| threads::set_excluded(threads::id_of(&object), true)),
        "include" => plain!(|_, object: Object| threads::set_excluded(threads::id_of(&object), false)),
        "tryUpdateEpoch" => plain!(|_, field: Object| {
            let class =
                field.reference(&reflect_field::CLASS_OF).map_or(0, |it| classes::type_id(Class::of_mirror(&it)));
            REPORTED_FIELDS.lock().insert((class, field.get(&reflect_field::SLOT)))
        }),
        _ => return None,
    })
}

fn as_class(object: &Object) -> Option<&Class> {
    (object.class() == known::class::CLASS.loaded()).then(|| Class::of_mirror(object))
}

fn of_event_classes(name: &str) -> Option<Builtin> {
    Some(match name {
        // These two are overloaded for a class, and for a name or a thread.
        "getTypeId" => plain!(|_, subject: Object| match as_class(&subject) {
            Some(class) => classes::type_id(class) as i64,
            None => recorder().encoder.schema.find(&strings::to_rust(&subject)).map_or(-1, |kind| kind.id as i64),
        }),
        "isExcluded" => plain!(|_, subject: Object| {
            as_class(&subject)
                .map_or_else(|| threads::is_excluded(threads::id_of(&subject)), event_classes::is_excluded)
        }),
        "getAllEventClasses" => builtin!(|thread: &mut Thread| {
            let mirrors = event_classes::all(thread);
            let array = known::class::CLASS.array_of(thread, mirrors, |_, mirror| Ok(mirror))?;
            arrays::AS_LIST.call(thread, arguments![&array])
        }),
        "getUnloadedEventClassCount" => plain!(|_| event_classes::unloaded_count() as i64),
        "getConfiguration" => builtin!(event_classes::configuration),
        "setConfiguration" => builtin!(event_classes::set_configuration),
        "isInstrumented" => plain!(|_, class: &Class| event_classes::is_instrumented(class)),
        "retransformClasses" => builtin!(event_classes::enable),
        _ => return None,
    })
}

fn of_host(name: &str) -> Option<Builtin> {
    Some(match name {
        "getPid" => builtin!(|thread: &mut Thread| strings::new(thread, &std::process::id().to_string())),
        "isContainerized" => plain!(|_| jdk().options.container_support && os::machine::is_limited()),
        "hostTotalMemory" => plain!(|_| os::machine::memory(false) as i64),
        "hostMemoryUsage" => plain!(|_| machine::memory().map_or(-1, |it| it.1 as i64)),
        "hostTotalSwapMemory" => plain!(|_| machine::swap().map_or(-1, |it| it.0 as i64)),
        "subscribeLogLevel" => plain!(|_, tag: Object, tag_set: i32| tag.set(&log_tag::LEVEL, log::threshold(tag_set))),
        "log" => plain!(|_, tag_set: i32, level: i32, message: Option<Object>| {
            message.iter().for_each(|it| log::write(tag_set, level, format_args!("{}", strings::to_rust(it))));
        }),
        "logEvent" => plain!(|_, level: i32, lines: Object, is_system: bool| {
            let tag_set = if is_system { log::SYSTEM_EVENT } else { log::EVENT };
            lines
                .elements()
                .flatten()
                .for_each(|it| log::write(tag_set, level, format_args!("{}", strings::to_rust(&it))));
        }),
        // The library has logged why it cannot go on recording, and throws next. The program goes on.
        "abort" => plain!(|_, _message: Option<Object>| ()),
        "uncaughtException" => plain!(|_, _thread: Object, exception: Object| {
            log::warn(format_args!("Could not end the recordings: {:?}", mutator::Thrown(exception)));
        }),
        _ => return None,
    })
}
