//! Native methods that are written in Rust and run with no JNI transition: those with no library behind them, and those
//! that are too hot for one.
//!
//! Each module lists the methods of its classes by name. A builtin takes the place of a function that a library binds.

mod constant_pool;
mod continuations;
mod downcalls;
mod image_map;
mod lang;
mod management;
mod method_handles;
mod perf;
mod raw_memory;
mod scoped_memory;
mod unsafe_objects;
mod upcalls;
mod vectors;

use metadata::{Class, Method, MethodKind};
use mutator::{Object, Thread, Value};
use runtime::natives::Builtin;
use runtime::prelude::*;

use crate::jni::native_prefixes::unprefixed_name;

pub fn find(method: &Method) -> Option<Builtin> {
    if !method.holder().loader().is_boot() {
        return None;
    }
    let (class, name) = (method.holder().name().as_str()?, unprefixed_name(method).as_str()?);
    let of_class: fn(&str) -> Option<Builtin> = match class {
        "jdk/internal/misc/Unsafe" => |name| raw_memory::find(name).or_else(|| unsafe_objects::find(name)),
        "java/lang/invoke/MethodHandleNatives" => method_handles::find,
        "jdk/internal/reflect/ConstantPool" => constant_pool::find,
        "jdk/internal/vm/Continuation" => continuations::find,
        "java/lang/VirtualThread" => continuations::find_of_virtual_thread,
        "jdk/internal/jimage/NativeImageBuffer" => image_map::find,
        "jdk/internal/perf/Perf" => perf::find,
        "jdk/internal/misc/ScopedMemoryAccess" => scoped_memory::find,
        "jdk/internal/foreign/abi/NativeEntryPoint" => downcalls::find,
        "jdk/internal/foreign/abi/UpcallLinker" | "jdk/internal/foreign/abi/UpcallStubs" => upcalls::find,
        "jdk/internal/vm/vector/VectorSupport" => vectors::find,
        _ if matches!(method.kind(), MethodKind::NativeLinker) => return Some(downcalls::call),
        _ if class.contains("sun/management/") => return management::find(class, name),
        _ => return lang::find(method, class, name),
    };
    // These classes ask the VM to bind their methods, which this lookup does.
    if name == "registerNatives" {
        Some(|_, arguments| Ok(Value::from_primitive_bits(arguments.result_type(), 0)))
    } else {
        of_class(name)
    }
}

fn optional_mirror(thread: &Thread, class: Option<&Class>) -> Option<Object> {
    class.map(|class| class.mirror(thread))
}
