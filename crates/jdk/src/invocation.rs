//! The invocation interface: creating the VM, attaching threads to it, and ending it.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use classfile::Utf8;
use mutator::thread::NATIVE_STACK_MARGIN;
use mutator::{SafeThread, Thread, Thrown, strings};
use runtime::calls::FloatMode;
use runtime::{stack, threads};

use crate::jni::{Env, JavaVm, Reference, References, VERSION_1_1, is_supported_version};
use crate::library::jdk;
use crate::options::Options;
use crate::{attaching, boot, hooks, jvmti};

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
            (*arguments).java_stack_size = (runtime::threads::DEFAULT_STACK_SIZE + NATIVE_STACK_MARGIN) as i32;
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
    boot::occupy_standard_descriptors();
    let (preloading, home) = (os::preloading::Preloading::start(), boot::find_home());
    let options = match Options::parse(&home.linked_options(), given, arguments.ignore_unrecognized != 0) {
        Ok(options) => options,
        Err(message) => {
            os::errln!("{message}");
            IS_CLAIMED.store(false, SeqCst);
            return INVALID_ARGUMENTS;
        }
    };
    // Native libraries ask for the VM while the class library starts.
    let java_vm = JavaVm::create(functions());
    FloatMode::in_java(|| boot::start(home, options, preloading));
    // SAFETY: the caller gave places for both.
    unsafe {
        vm.write(java_vm);
        env.write(Env::current());
    }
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
    if jvmti::is_jvmti_version(version) {
        let tool = jvmti::new_environment(version);
        // SAFETY: the caller gave a place for a pointer.
        unsafe { place.cast::<Option<&jvmti::Tool>>().write(tool) };
        return tool.map_or(BAD_VERSION, |_| OK);
    }
    let (env, status) = match SafeThread::current().filter(|_| JavaVm::is_there_for_this_thread()) {
        None => (None, DETACHED),
        Some(_) if !is_supported_version(version) || version > jdk().home.jni_version() => (None, BAD_VERSION),
        Some(_) => (Some(Env::current()), OK),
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
    // SAFETY: the name is null or a C string.
    let name = arguments
        .filter(|given| !given.name.is_null())
        .map(|given| Utf8(unsafe { CStr::from_ptr(given.name) }.to_bytes()));
    let group = arguments.map_or(Reference::NULL, |given| given.group);
    let identify = |thread: &mut Thread| {
        // SAFETY: the group is null or a global reference.
        let group = unsafe { group.get(thread) };
        Ok((name.map(|name| strings::from_utf8(thread, name)).transpose()?, group))
    };
    SafeThread::current().or_else(|| attaching::attach_current_thread(IS_DAEMON, identify)).map_or(ERROR, |_| {
        // SAFETY: the caller gave a place for it.
        unsafe { place.write(Env::current()) };
        OK
    })
}

extern "C" fn detach(_: &JavaVm) -> i32 {
    let Some(safe) = SafeThread::current().filter(|_| JavaVm::alive().is_some()) else { return OK };
    if safe.run(|thread| stack::activations(thread).next().is_some()) {
        return ERROR;
    }
    // SAFETY: the thread has no Java frames, and C code does not use its environment again.
    unsafe { threads::detach(safe, |thread| References::of(thread).replace_pending(None).map(Thrown)) };
    OK
}

extern "C" fn destroy(vm: &JavaVm) -> i32 {
    let arguments =
        AttachArguments { version: jdk().home.jni_version(), name: c"DestroyJavaVM".as_ptr(), group: Reference::NULL };
    let mut env = std::mem::MaybeUninit::uninit();
    // SAFETY: the arguments are valid.
    let status = unsafe { attach::<false>(vm, env.as_mut_ptr(), Some(&arguments)) };
    if let Some(safe) = SafeThread::current().filter(|_| status == OK) {
        safe.run(boot::shut_down);
    }
    status
}
