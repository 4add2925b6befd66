//! The functions about the VM as a whole: properties, class paths, timers, logs, native method prefixes and JNI's table.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

use classfile::Utf8;
use mutator::thread::Peer;
use mutator::{Thread, arguments};
use runtime::prelude::*;
use runtime::{allocation_samples, collection, debugging};

use super::convert::{Array, JavaThread, Out, functions, in_vm, plain_functions, text_to_agent, to_agent};
use super::error::{Error, Outcome, require};
use super::tool::{Phase, Tool};
use crate::library::{jdk, system_loader};
use crate::{jni, jvm, properties};

#[repr(C)]
struct TimerInfo {
    max_value: i64,
    may_skip_forward: bool,
    may_skip_backward: bool,
    kind: i32,
    reserved: [i64; 2],
}

const TOTAL_CPU: i32 = 31;
const ELAPSED: i32 = 32;

/// Every timer uses all 64 bits, and none jumps.
fn timer(kind: i32) -> TimerInfo {
    TimerInfo { max_value: -1, may_skip_forward: false, may_skip_backward: false, kind, reserved: [0; 2] }
}

fn property(name: &[u8]) -> Option<Vec<u8>> {
    properties::all(jdk()).into_iter().rfind(|property| property.0 == name).map(|property| property.1)
}

/// Adds to a property that is a list of paths.
fn extend_property(name: &str, path: &[u8]) {
    let paths = property(name.as_bytes())
        .filter(|it| !it.is_empty())
        .map_or(path.to_vec(), |old| [&old[..], b":", path].concat());
    jdk().agent_properties.lock().push((name.into(), paths));
}

/// In the live phase only a jar can be added.
fn checked_jar(tool: &Tool, path: &CStr) -> Outcome {
    require(
        tool.phase() == Phase::OnLoad || jdk().boot_path.is_jar(OsStr::from_bytes(path.to_bytes())),
        Error::IllegalArgument,
    )
}

fn append_to_system_loader(thread: &mut Thread, path: &CStr) -> Outcome {
    let loader = system_loader(thread)?;
    let (name, descriptor) = (Utf8::new("appendToClassPathForInstrumentation"), Utf8::new("(Ljava/lang/String;)V"));
    let append = loader.class().find_method(name, descriptor).ok_or(Error::ClassLoaderUnsupported)?;
    let path = jvm::platform_string(thread, path.to_bytes())?;
    append.call_virtual(thread, arguments![&loader, &path])?;
    Ok(())
}

fn set_prefixes(tool: &Tool, prefixes: Vec<Vec<u8>>) -> Outcome {
    *tool.native_prefixes.lock() = prefixes;
    Tool::with_all(|all| Tool::publish_native_prefixes(all));
    Ok(())
}

fn nanoseconds(time: Duration) -> i64 {
    time.as_nanos() as i64
}

plain_functions!(
    #[jvmti(130, LOAD_OR_LIVE)]
    fn get_system_properties(_tool: &Tool, count: Out<i32>, result: Out<*mut *mut u8>) -> Outcome {
        let names: std::collections::BTreeSet<_> =
            properties::all(jdk()).into_iter().map(|property| property.0).collect();
        result.set_list(&count, names.iter().map(|name| text_to_agent(name)).collect::<Outcome<Vec<_>>>()?)
    }

    #[jvmti(131, LOAD_OR_LIVE)]
    fn get_system_property(_tool: &Tool, name: &'static CStr, result: Out<*mut u8>) -> Outcome {
        result.set(text_to_agent(&property(name.to_bytes()).ok_or(Error::NotAvailable)?)?)
    }

    /// Without a value, it only says whether the property can be set.
    #[jvmti(132, LOAD_OR_LIVE)]
    fn set_system_property(tool: &Tool, name: &'static CStr, value: Option<&'static CStr>) -> Outcome {
        require(tool.phase() == Phase::OnLoad, Error::WrongPhase)?;
        let name = name.to_bytes();
        require(property(name).is_some() && properties::is_writeable(jdk(), name), Error::NotAvailable)?;
        jdk().agent_properties.lock().extend(value.map(|value| (name.to_vec(), value.to_bytes().to_vec())));
        Ok(())
    }

    #[jvmti(149, LOAD_OR_LIVE)]
    fn add_to_bootstrap_class_loader_search(tool: &Tool, path: &'static CStr) -> Outcome {
        checked_jar(tool, path)?;
        jdk().boot_path.append(None, Path::new(OsStr::from_bytes(path.to_bytes())).into());
        if tool.phase() == Phase::OnLoad {
            extend_property("jdk.boot.class.path.append", path.to_bytes());
        }
        Ok(())
    }

    #[jvmti(151, LOAD_OR_LIVE)]
    fn add_to_system_class_loader_search(tool: &Tool, path: &'static CStr) -> Outcome {
        checked_jar(tool, path)?;
        if tool.phase() == Phase::Live {
            return in_vm(|thread| append_to_system_loader(thread, path));
        }
        extend_property("java.class.path", path.to_bytes());
        Ok(())
    }

    #[jvmti(73, ANY, SET_NATIVE_METHOD_PREFIX)]
    fn set_native_method_prefix(tool: &Tool, prefix: Option<&'static CStr>) -> Outcome {
        set_prefixes(tool, prefix.into_iter().map(|prefix| prefix.to_bytes().to_vec()).collect())
    }

    #[jvmti(74, ANY, SET_NATIVE_METHOD_PREFIX)]
    fn set_native_method_prefixes(tool: &Tool, count: i32, prefixes: Array<*const std::ffi::c_char>) -> Outcome {
        let given = if count == 0 { &[][..] } else { prefixes.slice(count)? };
        require(given.iter().all(|prefix| !prefix.is_null()), Error::NullPointer)?;
        // SAFETY: each is a C string.
        set_prefixes(tool, given.iter().map(|&prefix| unsafe { CStr::from_ptr(prefix) }.to_bytes().to_vec()).collect())
    }

    #[jvmti(150, ANY)]
    fn set_verbose_flag(_tool: &Tool, flag: i32, is_on: bool) -> Outcome {
        let logs = jdk().logs();
        match flag {
            0 | 4 => {}
            1 => logs.collection.set_printing(is_on),
            2 => [&logs.loading, &logs.unloading].into_iter().for_each(|log| log.set_printing(is_on)),
            _ => return Err(Error::IllegalArgument),
        }
        Ok(())
    }

    #[jvmti(144, ANY)]
    fn get_available_processors(_tool: &Tool, result: Out<i32>) -> Outcome {
        result.set(jvm::active_processors())
    }

    #[jvmti(138, ANY)]
    fn get_timer_info(_tool: &Tool, result: Out<TimerInfo>) -> Outcome {
        result.set(timer(ELAPSED))
    }

    #[jvmti(139, ANY)]
    fn get_time(_tool: &Tool, result: Out<i64>) -> Outcome {
        result.set(nanoseconds(os::clock::monotonic()))
    }

    #[jvmti(134, START_OR_LIVE, GET_CURRENT_THREAD_CPU_TIME)]
    fn get_current_thread_cpu_timer_info(_tool: &Tool, result: Out<TimerInfo>) -> Outcome {
        result.set(timer(TOTAL_CPU))
    }

    #[jvmti(135, START_OR_LIVE, GET_CURRENT_THREAD_CPU_TIME)]
    fn get_current_thread_cpu_time(_tool: &Tool, result: Out<i64>) -> Outcome {
        let is_virtual = in_vm(|thread| Ok(thread.object().is_some_and(|it| debugging::is_virtual(&it))));
        require(is_virtual != Ok(true), Error::UnsupportedOperation)?;
        result.set(nanoseconds(os::clock::ThreadClock::current().cpu_time(false)))
    }

    #[jvmti(136, LIVE, GET_THREAD_CPU_TIME)]
    fn get_thread_cpu_timer_info(_tool: &Tool, result: Out<TimerInfo>) -> Outcome {
        result.set(timer(TOTAL_CPU))
    }

    #[jvmti(156, LOAD_OR_LIVE, SAMPLED_OBJECT_ALLOC_EVENTS)]
    fn set_heap_sampling_interval(_tool: &Tool, bytes: i32) -> Outcome {
        allocation_samples::set_interval(bytes.try_into().map_err(|_| Error::IllegalArgument)?);
        // The calling thread notices at once.
        _ = in_vm(|thread| {
            allocation_samples::reconsider(thread);
            Ok(())
        });
        Ok(())
    }

    #[jvmti(120, START_OR_LIVE)]
    fn set_jni_function_table(_tool: &Tool, table: Array<usize>) -> Outcome {
        jni::replace_functions(table.slice(jni::copy_of_functions().len() as i32)?);
        Ok(())
    }

    #[jvmti(121, START_OR_LIVE)]
    fn get_jni_function_table(_tool: &Tool, result: Out<*mut usize>) -> Outcome {
        result.set(to_agent(jni::copy_of_functions())?)
    }
);

functions!(
    #[jvmti(137, LIVE, GET_THREAD_CPU_TIME)]
    fn get_thread_cpu_time(_tool: &Tool, thread: &mut Thread, target: JavaThread, result: Out<i64>) -> Outcome {
        require(!debugging::is_virtual(&target), Error::UnsupportedOperation)?;
        let time = match Peer::of(&target).ok_or(Error::ThreadNotAlive)? {
            own if own == thread.peer() => Some(thread.usage.cpu_time(false)),
            peer => thread.handshake(peer, |_, stopped| Peer::of(&target).map(|_| stopped.usage.cpu_time(false))),
        };
        result.set(nanoseconds(time.ok_or(Error::ThreadNotAlive)?))
    }

    #[jvmti(108, LIVE)]
    fn force_garbage_collection(_tool: &Tool, thread: &mut Thread) -> Outcome {
        collection::collect_fully(thread);
        Ok(())
    }
);
