//! The invocation interface: creating the VM, attaching threads to it, and ending it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use classfile::Utf8;
use runtime::thread::NATIVE_STACK_MARGIN;
use runtime::{Thread, Thrown, stack, strings};

use crate::jni::{Env, FromJni, JavaVm, Reference, VERSION_1_1, is_supported_version};
use crate::library::jdk;
use crate::options::Options;
use crate::{agents, attaching, boot, hooks};

const OK: i32 = 0;
const ERROR: i32 = -1;
const DETACHED: i32 = -2;
const BAD_VERSION: i32 = -3;
const EXISTS: i32 = -5;
const INVALID_ARGUMENTS: i32 = -6;

/// Set by the one call that goes on to create the VM.
static IS_CLAIMED: AtomicBool = AtomicBool::new(false);

/// The function table of `JavaVM`, in the order that the specification fixes.
fn functions() -> [*const (); 8] {
    let null = std::ptr::null();
    let (attach, attach_daemon) = (attach::<false> as *const (), attach::<true> as *const ());
    [null, null, null, destroy as _, attach, detach as _, get_env as _, attach_daemon]
}

#[repr(C)]
struct VmOption {
    text: *const c_char,
    extra: *mut c_void,
}

#[repr(C)]
struct InitArguments {
    version: i32,
    option_count: i32,
    options: *const VmOption,
    ignore_unrecognized: u8,
}

/// The form of Java 1.1, through which the launcher asks how large a stack to give the main thread.
#[repr(C)]
struct OldInitArguments {
    version: i32,
    properties: *mut c_void,
    check_source: i32,
    native_stack_size: i32,
    java_stack_size: i32,
}

#[repr(C)]
struct AttachArguments {
    version: i32,
    name: *const c_char,
    group: Reference,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetDefaultJavaVMInitArgs(arguments: *mut OldInitArguments) -> i32 {
    // SAFETY: both forms start with the version, which says which form this is.
    unsafe {
        let version = (*arguments).version;
        if version == VERSION_1_1 {
            (*arguments).java_stack_size = (runtime::thread::DEFAULT_STACK_SIZE + NATIVE_STACK_MARGIN) as i32;
        }
        if version != VERSION_1_1 && is_supported_version(version) { OK } else { ERROR }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_CreateJavaVM(vm: *mut &JavaVm, env: *mut &Env, arguments: &InitArguments) -> i32 {
    if arguments.version == VERSION_1_1 || !is_supported_version(arguments.version) {
        return BAD_VERSION;
    }
    if IS_CLAIMED.swap(true, SeqCst) {
        return EXISTS;
    }
    // SAFETY: there are that many options, each with a C string and, if that names a hook, with its function.
    let read = |index| unsafe {
        let VmOption { text, extra } = *arguments.options.add(index);
        let text = CStr::from_ptr(text).to_bytes();
        hooks::register(text, extra);
        text.to_vec()
    };
    let given = (0..arguments.option_count.max(0) as usize).map(read).collect();
    let options = match Options::parse(given, arguments.ignore_unrecognized != 0) {
        Ok(options) => options,
        Err(message) => {
            runtime::errln!("{message}");
            IS_CLAIMED.store(false, SeqCst);
            return INVALID_ARGUMENTS;
        }
    };
    // Native libraries ask for the VM while the class library starts.
    let java_vm = JavaVm::create(functions());
    let thread = runtime::invoke::FloatMode::in_java(|| boot::start(options));
    // SAFETY: the caller gave places for both.
    unsafe {
        vm.write(java_vm);
        env.write(Env::of(thread));
    }
    thread.leave();
    OK
}

#[unsafe(no_mangle)]
unsafe extern "C" fn JNI_GetCreatedJavaVMs(vms: *mut &JavaVm, capacity: i32, count: *mut i32) -> i32 {
    let alive = JavaVm::alive();
    // SAFETY: the caller gave room for `capacity` VMs, and null or a place for the count.
    unsafe {
        if let Some(vm) = alive.filter(|_| capacity > 0) {
            vms.write(vm);
        }
        if !count.is_null() {
            count.write(alive.is_some().into());
        }
    }
    OK
}

unsafe extern "C" fn get_env(_: &JavaVm, place: *mut Option<&Env>, version: i32) -> i32 {
    if agents::is_tool_interface(version) {
        // SAFETY: the caller gave a place for a pointer.
        unsafe { place.cast::<&agents::ToolEnv>().write(agents::ToolEnv::new()) };
        return OK;
    }
    let (env, status) = match Thread::current().filter(|_| JavaVm::alive().is_some()) {
        None => (None, DETACHED),
        Some(_) if !is_supported_version(version) || version > jdk().home.jni_version() => (None, BAD_VERSION),
        Some(thread) => (Some(Env::of(thread)), OK),
    };
    // SAFETY: the caller gave a place for it.
    unsafe { place.write(env) };
    status
}

unsafe extern "C" fn attach<const IS_DAEMON: bool>(
    _: &JavaVm,
    place: *mut &Env,
    arguments: Option<&AttachArguments>,
) -> i32 {
    if JavaVm::alive().is_none() {
        return ERROR;
    }
    let arguments = arguments.filter(|arguments| is_supported_version(arguments.version));
    let attached = Thread::current().or_else(|| {
        attaching::attach_current_thread(IS_DAEMON, |thread| {
            let Some(given) = arguments else { return Ok((None, None)) };
            // SAFETY: the name is null or a C string, and the group null or a global reference.
            let (name, group) = unsafe { (Option::<Utf8>::from_jni(thread, given.name)?, given.group.get(thread)) };
            Ok((name.map(|name| strings::from_utf8(thread, name)).transpose()?, group))
        })
    });
    attached.map_or(ERROR, |thread| {
        // SAFETY: the caller gave a place for it.
        unsafe { place.write(Env::of(thread)) };
        OK
    })
}

extern "C" fn detach(_: &JavaVm) -> i32 {
    let Some(thread) = Thread::current().filter(|_| JavaVm::alive().is_some()) else { return OK };
    thread.enter();
    if stack::activations(thread).next().is_some() {
        thread.leave();
        return ERROR;
    }
    thread.detach(Env::of(thread).replace_pending(None).map(Thrown));
    OK
}

extern "C" fn destroy(vm: &JavaVm) -> i32 {
    let arguments =
        AttachArguments { version: jdk().home.jni_version(), name: c"DestroyJavaVM".as_ptr(), group: Reference::NULL };
    let mut env = std::mem::MaybeUninit::uninit();
    // SAFETY: the arguments are valid.
    let status = unsafe { attach::<false>(vm, env.as_mut_ptr(), Some(&arguments)) };
    if let Some(thread) = Thread::current().filter(|_| status == OK) {
        thread.enter();
        boot::shut_down(thread);
        JavaVm::end(thread);
    }
    status
}
