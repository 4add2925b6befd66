//! Exports that exist only so that the JDK's libraries load. Each throws an error with its name.

use runtime::exceptions::UNSATISFIED_LINK_ERROR;
use runtime::prelude::*;

use crate::jni::Env;

/// Leaves an `UnsatisfiedLinkError` pending, and returns zero. Every caller returns straight to Java, which throws it.
pub fn refuse(name: &str) -> usize {
    let message = format_args!("Flatwhite does not implement {name}");
    Env::current().serve(|thread| Err::<i64, _>(thread.throw(&UNSATISFIED_LINK_ERROR, message))) as usize
}

macro_rules! unwritten {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> usize {
            refuse(stringify!($name))
        }
    )*};
}

// Class data sharing and ahead-of-time caches.
unwritten! {
    JVM_AOTEndRecording JVM_DumpClassListToFile JVM_DumpDynamicArchive
    JVM_LogLambdaFormInvoker JVM_LookupLambdaProxyClassFromArchive JVM_RegisterLambdaProxyClassForArchiving
}

// The methods of continuations and virtual threads that would call these are builtins. Walking nested continuations
// is not supported.
unwritten! {
    JVM_RegisterContinuationMethods JVM_SetStackWalkContinuation JVM_TakeVirtualThreadListToUnblock
    JVM_VirtualThreadDisableSuspend JVM_VirtualThreadEnd JVM_VirtualThreadEndFirstTransition
    JVM_VirtualThreadEndTransition JVM_VirtualThreadMount JVM_VirtualThreadPinnedEvent JVM_VirtualThreadStart
    JVM_VirtualThreadStartFinalTransition JVM_VirtualThreadStartTransition JVM_VirtualThreadUnmount
}

// The library searches for scoped value bindings only after a VM has cleared them.
unwritten! {
    JVM_FindScopedValueBindings
}

// Their parameters differ between releases, so the methods that would call them are builtins.
unwritten! {
    JVM_ConstantPoolGetClassAt JVM_ConstantPoolGetClassAtIfLoaded JVM_ConstantPoolGetClassRefIndexAt
    JVM_ConstantPoolGetDoubleAt JVM_ConstantPoolGetFieldAt JVM_ConstantPoolGetFieldAtIfLoaded
    JVM_ConstantPoolGetFloatAt JVM_ConstantPoolGetIntAt JVM_ConstantPoolGetLongAt JVM_ConstantPoolGetMemberRefInfoAt
    JVM_ConstantPoolGetMethodAt JVM_ConstantPoolGetMethodAtIfLoaded JVM_ConstantPoolGetNameAndTypeRefIndexAt
    JVM_ConstantPoolGetNameAndTypeRefInfoAt JVM_ConstantPoolGetSize JVM_ConstantPoolGetStringAt
    JVM_ConstantPoolGetTagAt JVM_ConstantPoolGetUTF8At
}

/// The function table behind `java.lang.management`. The supported methods are builtins and never reach it, so every
/// function throws except the one that returns the version.
#[unsafe(no_mangle)]
extern "C" fn JVM_GetManagement(version: i32) -> *const usize {
    const SLOTS: usize = 64;
    const GET_VERSION: usize = 2;
    static VERSION: std::sync::OnceLock<i32> = std::sync::OnceLock::new();
    static TABLE: std::sync::LazyLock<[usize; SLOTS]> = std::sync::LazyLock::new(|| {
        let mut table = [other as *const () as usize; SLOTS];
        table[GET_VERSION] = get_version as *const () as usize;
        table
    });

    extern "C" fn get_version() -> i32 {
        VERSION.get().copied().unwrap_or_default()
    }

    extern "C" fn other() -> usize {
        let method =
            Env::current().enter(|thread| runtime::stack::activations(thread).next().map(|top| top.method.signature()));
        refuse(&format!("the function of JVM_GetManagement behind '{}'", method.unwrap_or_default()))
    }

    VERSION.get_or_init(|| version);
    TABLE.as_ptr()
}
