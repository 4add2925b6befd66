//! `jvmtiEnv`: the functions that `libinstrument` calls. Every other one returns `JVMTI_ERROR_NOT_AVAILABLE`.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use classfile::Utf8;
use locks::{Mutex, rank};
use metadata::{Class, Loader};
use mutator::{Kept, Object, Thread, Thrown, arguments};
use runtime::exceptions as errors;
use runtime::loading::{all_mirrors, mirrors_known_to};
use runtime::prelude::*;
use runtime::redefinition::{Mismatch, install_versions, new_version};

use super::transforming::NewFile;
use crate::jni::{Env, IntoJni, Reference, References, native_prefixes};
use crate::jvm;
use crate::library::{jdk, system_loader};

/// The values of `jvmtiError`.
#[derive(Clone, Copy)]
#[repr(i32)]
enum Status {
    Done = 0,
    InvalidClass = 21,
    InvalidClassFormat = 60,
    FailsVerification = 62,
    MethodAdded = 63,
    SchemaChanged = 64,
    HierarchyChanged = 66,
    MethodDeleted = 67,
    UnsupportedVersion = 68,
    NamesDiffer = 69,
    ClassModifiersChanged = 70,
    MethodModifiersChanged = 71,
    AttributesChanged = 72,
    UnmodifiableClass = 79,
    NotAvailable = 98,
    ClassLoaderUnsupported = 106,
    OutOfMemory = 110,
    Internal = 113,
}

/// Bits of `jvmtiCapabilities`.
const CAN_REDEFINE: u64 = 1 << 9;
const KEEPS_METHOD_ORDER: u64 = 1 << 15;
const CAN_PREFIX_NATIVES: u64 = 1 << 36;
const CAN_RETRANSFORM: u64 = 1 << 37;
const POTENTIAL: u64 = CAN_REDEFINE | KEEPS_METHOD_ORDER | CAN_PREFIX_NATIVES | CAN_RETRANSFORM;

/// Events, counted from the first.
const FIRST_EVENT: i32 = 50;
const VM_INIT: usize = 0;
const CLASS_FILE_LOAD: usize = 4;
const EVENTS: usize = CLASS_FILE_LOAD + 1;

type VmInit = extern "C" fn(&ToolEnv, usize, Reference);
type ClassFileLoad = extern "C" fn(
    &ToolEnv,
    usize,
    Reference,
    Reference,
    *const c_char,
    Reference,
    i32,
    *const u8,
    &mut i32,
    &mut *mut u8,
);

pub(super) static TOOLS: Tools = Tools { is_loading: AtomicBool::new(false), all: Mutex::new(Vec::new()) };

pub(super) struct Tools {
    /// Whether agents are in their `Agent_OnLoad`.
    pub is_loading: AtomicBool,
    /// In the order of their creation. It is locked before any tool's state.
    all: Mutex<rank::Agents, Vec<&'static ToolEnv>>,
}

impl Tools {
    /// Gives JNI the prefixes of native methods, after a change to a tool's prefixes or to its place in the order of
    /// transformation. Tools that cannot retransform come first.
    fn publish_native_prefixes(&self) {
        let all = self.all.lock();
        let mut tools = all.clone();
        tools.sort_by_key(|tool| tool.can_retransform());
        native_prefixes::set(tools.iter().flat_map(|tool| tool.state.lock().native_prefixes.clone()).collect());
    }
}

#[repr(C)]
pub struct ToolEnv {
    functions: &'static [usize; 160],
    state: Mutex<rank::Leaf, State>,
}

#[derive(Default)]
struct State {
    storage: usize,
    capabilities: u64,
    callbacks: [usize; EVENTS],
    enabled: [bool; EVENTS],
    native_prefixes: Vec<Vec<u8>>,
}

/// Whether a version that is given to `GetEnv` asks for JVMTI.
pub fn is_tool_interface(version: i32) -> bool {
    version & 0x7000_0000 == 0x3000_0000
}

impl ToolEnv {
    pub fn new() -> &'static Self {
        let tool = Box::leak(Box::new(Self { functions: &FUNCTIONS, state: Mutex::default() }));
        TOOLS.all.lock().push(tool);
        tool
    }

    pub(super) fn all() -> Vec<&'static Self> {
        TOOLS.all.lock().clone()
    }

    pub(super) fn can_retransform(&self) -> bool {
        self.state.lock().capabilities & CAN_RETRANSFORM != 0
    }

    fn callback(&self, event: usize) -> usize {
        let state = self.state.lock();
        if state.enabled[event] { state.callbacks[event] } else { 0 }
    }

    pub(super) fn vm_init_callback(&self) -> Option<VmInit> {
        // SAFETY: the agent gave null or a function of this type.
        unsafe { std::mem::transmute(self.callback(VM_INIT)) }
    }

    pub(super) fn class_file_callback(&self) -> Option<ClassFileLoad> {
        // SAFETY: the agent gave null or a function of this type.
        unsafe { std::mem::transmute(self.callback(CLASS_FILE_LOAD)) }
    }
}

static FUNCTIONS: LazyLock<[usize; 160]> = LazyLock::new(|| {
    let mut table = [not_available as *const () as usize; 160];
    macro_rules! number {
        ($($number:literal $function:ident,)*) => { $(table[$number - 1] = $function as *const () as usize;)* };
    }
    number! {
        2 set_notification_mode, 40 named_module, 45 is_modifiable, 46 allocate, 47 deallocate, 74 set_native_prefixes,
        78 loaded_classes, 79 classes_of_loader, 87 redefine, 89 capabilities, 102 thread_storage,
        103 set_thread_storage, 122 set_callbacks, 133 phase, 140 potential_capabilities, 142 add_capabilities,
        147 storage, 148 set_storage, 149 extend_boot_path, 151 extend_system_path, 152 retransform, 154 object_size,
    }
    table
});

extern "C" fn not_available() -> Status {
    Status::NotAvailable
}

fn answer<T>(place: &mut T, value: T) -> Status {
    *place = value;
    Status::Done
}

extern "C" fn phase(_: &ToolEnv, place: &mut i32) -> Status {
    answer(place, if TOOLS.is_loading.load(Relaxed) { 1 } else { 4 })
}

extern "C" fn storage(tool: &ToolEnv, place: &mut usize) -> Status {
    answer(place, tool.state.lock().storage)
}

extern "C" fn set_storage(tool: &ToolEnv, storage: usize) -> Status {
    answer(&mut tool.state.lock().storage, storage)
}

/// `libinstrument` asks only about the calling thread.
extern "C" fn thread_storage(tool: &ToolEnv, _thread: Reference, place: &mut usize) -> Status {
    answer(place, Env::current().tool_storage.borrow().get(&std::ptr::from_ref(tool).addr()).copied().unwrap_or(0))
}

extern "C" fn set_thread_storage(tool: &ToolEnv, _thread: Reference, storage: usize) -> Status {
    Env::current().tool_storage.borrow_mut().insert(std::ptr::from_ref(tool).addr(), storage);
    Status::Done
}

/// `jvmtiCapabilities`, which is aligned as an `int` is.
type Capabilities = [u32; 4];

fn to_capabilities(bits: u64) -> Capabilities {
    [bits as u32, (bits >> 32) as u32, 0, 0]
}

extern "C" fn capabilities(tool: &ToolEnv, place: &mut Capabilities) -> Status {
    answer(place, to_capabilities(tool.state.lock().capabilities))
}

extern "C" fn potential_capabilities(_: &ToolEnv, place: &mut Capabilities) -> Status {
    answer(place, to_capabilities(POTENTIAL))
}

extern "C" fn add_capabilities(tool: &ToolEnv, wanted: &Capabilities) -> Status {
    let wanted = u64::from(wanted[0]) | u64::from(wanted[1]) << 32;
    if wanted & !POTENTIAL != 0 {
        return Status::NotAvailable;
    }
    tool.state.lock().capabilities |= wanted;
    TOOLS.publish_native_prefixes();
    Status::Done
}

extern "C" fn set_callbacks(tool: &ToolEnv, callbacks: Option<&[usize; EVENTS]>, _size: i32) -> Status {
    answer(&mut tool.state.lock().callbacks, callbacks.copied().unwrap_or_default())
}

extern "C" fn set_notification_mode(tool: &ToolEnv, mode: i32, event: i32) -> Status {
    match usize::try_from(event - FIRST_EVENT) {
        Ok(event @ (VM_INIT | CLASS_FILE_LOAD)) => answer(&mut tool.state.lock().enabled[event], mode != 0),
        _ => Status::NotAvailable,
    }
}

unsafe extern "C" fn set_native_prefixes(tool: &ToolEnv, count: i32, prefixes: *const *const c_char) -> Status {
    // SAFETY: there are that many C strings.
    let prefix = |index| unsafe { CStr::from_ptr(prefixes.add(index).read()) }.to_bytes().to_vec();
    tool.state.lock().native_prefixes = (0..count.max(0) as usize).map(prefix).collect();
    TOOLS.publish_native_prefixes();
    Status::Done
}

extern "C" fn allocate(_: &ToolEnv, size: i64, place: &mut *mut c_void) -> Status {
    // SAFETY: the call has no precondition.
    *place = unsafe { os::c_heap::malloc(size as usize) };
    if place.is_null() && size != 0 { Status::OutOfMemory } else { Status::Done }
}

unsafe extern "C" fn deallocate(_: &ToolEnv, memory: *mut c_void) -> Status {
    // SAFETY: the memory came from this interface.
    unsafe { os::c_heap::free(memory) };
    Status::Done
}

/// Runs a function in the VM. JVMTI reports an exception as a status.
fn in_vm(function: impl FnOnce(&mut Thread) -> mutator::Result<Status>) -> Status {
    let statuses = [
        (&errors::UNSUPPORTED_CLASS_VERSION_ERROR, Status::UnsupportedVersion),
        (&errors::CLASS_FORMAT_ERROR, Status::InvalidClassFormat),
        (&errors::VERIFY_ERROR, Status::FailsVerification),
        (&errors::NO_CLASS_DEF_FOUND_ERROR, Status::NamesDiffer),
        (&errors::OUT_OF_MEMORY_ERROR, Status::OutOfMemory),
    ];
    let status =
        |thrown: Thrown| statuses.iter().find(|(class, _)| thrown.is(class)).map_or(Status::Internal, |it| it.1);
    let env = Env::current();
    env.enter(|thread| function(thread).unwrap_or_else(status))
}

/// Takes the references that are the arguments of this interface's functions.
fn object(thread: &Thread, reference: Reference) -> Option<Object> {
    // SAFETY: an agent passes valid references.
    unsafe { reference.get(thread) }
}

fn class(thread: &Thread, reference: Reference) -> Option<Kept<Class>> {
    object(thread, reference).map(|mirror| Kept::through(mirror, Class::of_mirror))
}

/// `Continuation` cannot be changed, since stack switching relies on the identity of its methods.
fn can_change(class: &Class) -> bool {
    class.file().is_some()
        && !class.is_hidden
        && !(class.loader().is_boot() && class.name() == "jdk/internal/vm/Continuation")
}

extern "C" fn is_modifiable(_: &ToolEnv, reference: Reference, place: &mut u8) -> Status {
    in_vm(
        |thread| Ok(class(thread, reference).map_or(Status::InvalidClass, |it| answer(place, can_change(&it).into()))),
    )
}

extern "C" fn object_size(_: &ToolEnv, reference: Reference, place: &mut i64) -> Status {
    in_vm(|thread| Ok(answer(place, thread.non_null(object(thread, reference))?.size() as i64)))
}

unsafe extern "C" fn named_module(
    _: &ToolEnv,
    loader: Reference,
    package: *const c_char,
    place: &mut Reference,
) -> Status {
    // SAFETY: the name is a C string.
    let package = Utf8(unsafe { CStr::from_ptr(package) }.to_bytes());
    in_vm(|thread| {
        let loader = object(thread, loader);
        let package = Loader::of(loader.as_ref()).package(package);
        Ok(answer(place, package.and_then(|package| package.module().object(thread)).into_jni(References::of(thread))))
    })
}

fn list(
    thread: &mut Thread,
    mirrors: Vec<Object>,
    count: &mut i32,
    place: &mut *mut Reference,
) -> mutator::Result<Status> {
    let references: Vec<_> = mirrors.into_iter().map(|mirror| mirror.into_jni(References::of(thread))).collect();
    *place = crate::jni::to_c_memory(thread, &references)?;
    Ok(answer(count, references.len() as i32))
}

extern "C" fn loaded_classes(_: &ToolEnv, count: &mut i32, place: &mut *mut Reference) -> Status {
    in_vm(|thread| {
        let mirrors = all_mirrors(thread);
        list(thread, mirrors, count, place)
    })
}

extern "C" fn classes_of_loader(_: &ToolEnv, loader: Reference, count: &mut i32, place: &mut *mut Reference) -> Status {
    in_vm(|thread| list(thread, mirrors_known_to(thread, Loader::of(object(thread, loader).as_ref())), count, place))
}

unsafe extern "C" fn extend_boot_path(_: &ToolEnv, path: *const c_char) -> Status {
    // SAFETY: the path is a C string.
    jdk().boot_path.append(None, OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()).into());
    Status::Done
}

unsafe extern "C" fn extend_system_path(_: &ToolEnv, path: *const c_char) -> Status {
    // SAFETY: the path is a C string.
    let path = unsafe { CStr::from_ptr(path) }.to_bytes();
    in_vm(|thread| {
        let loader = system_loader(thread)?;
        let (name, descriptor) = (Utf8::new("appendToClassPathForInstrumentation"), Utf8::new("(Ljava/lang/String;)V"));
        let Some(append) = loader.class().find_method(name, descriptor) else {
            return Ok(Status::ClassLoaderUnsupported);
        };
        let path = jvm::platform_string(thread, path)?;
        append.call_virtual(thread, arguments![&loader, &path]).map(|_| Status::Done)
    })
}

#[repr(C)]
struct ClassDefinition {
    class: Reference,
    length: i32,
    bytes: *const u8,
}

unsafe extern "C" fn redefine(_: &ToolEnv, count: i32, definitions: *const ClassDefinition) -> Status {
    // SAFETY: there are that many definitions, each with its bytes.
    change((0..count as usize).map(|index| unsafe {
        let definition = &*definitions.add(index);
        (definition.class, Some(std::slice::from_raw_parts(definition.bytes, definition.length as usize)))
    }))
}

unsafe extern "C" fn retransform(_: &ToolEnv, count: i32, classes: *const Reference) -> Status {
    // SAFETY: there are that many classes.
    change((0..count as usize).map(|index| (unsafe { classes.add(index).read() }, None)))
}

/// Changes all of the classes, or none.
fn change<'a>(classes: impl Iterator<Item = (Reference, Option<&'a [u8]>)>) -> Status {
    in_vm(|thread| {
        let classes: Vec<_> = classes.map(|(reference, replacement)| (class(thread, reference), replacement)).collect();
        let (mut versions, mut files) = (Vec::new(), Vec::new());
        for (class, replacement) in &classes {
            let Some(class) = class.as_deref().filter(|class| can_change(class)) else {
                return Ok(Status::UnmodifiableClass);
            };
            let file = NewFile::of(thread, class, *replacement)?;
            match new_version(thread, class, file.bytes())? {
                Ok(version) => versions.push(version),
                Err(Mismatch::Modifiers) => return Ok(Status::ClassModifiersChanged),
                Err(Mismatch::Supertypes) => return Ok(Status::HierarchyChanged),
                Err(Mismatch::Fields) => return Ok(Status::SchemaChanged),
                Err(Mismatch::MethodAdded) => return Ok(Status::MethodAdded),
                Err(Mismatch::MethodDeleted) => return Ok(Status::MethodDeleted),
                Err(Mismatch::MethodModifiers) => return Ok(Status::MethodModifiersChanged),
                Err(Mismatch::Attributes) => return Ok(Status::AttributesChanged),
            }
            files.push(file);
        }
        install_versions(thread, &versions);
        files.into_iter().for_each(NewFile::accept);
        Ok(Status::Done)
    })
}
