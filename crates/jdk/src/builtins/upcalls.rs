//! Upcalls of the foreign function API: C functions that call a method handle, whose parameters are all primitive.
//!
//! Generated code has made the arguments the slots of a Java call by the time that it gets here.
//!
//! A thread that C code made is attached as a daemon at its first upcall, and detached when it ends.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::sync::LazyLock;

use abi::foreign::UpcallSignature;
use heap::RawObject;
use locks::{Mutex, rank};
use metadata::{Class, Method};
use mutator::{GlobalRoot, Object, Result, SafeThread, Thread, Thrown, barriers};
use os::memory::{Contents, Mapping};
use os::thread::ExitHook;
use runtime::calls::CallResult;
use runtime::natives::{Builtin, UPCALL_THUNK_BYTES, upcall_thunk};
use runtime::prelude::*;
use runtime::{builtin, threads};
use rustc_hash::FxHashMap;
use vmdata::{LinkerOffsets, LowAddress};

use super::downcalls::{result_places, roles};
use super::method_handles::method_type;
use crate::{attaching, crash};

metadata::known_classes! {
    call_registers = "jdk/internal/foreign/abi/UpcallLinker$CallRegs" {
        field ARGUMENTS = "argRegs";
        field RESULTS = "retRegs";
    }
    handle = "java/lang/invoke/MethodHandle" {
        field TYPE = "type";
    }
}

const THUNKS_PER_MAPPING: usize = 1024;

struct Upcall {
    handle: GlobalRoot,
    offsets: LinkerOffsets,
}

#[derive(Default)]
struct Thunks {
    free: Vec<usize>,
    used: FxHashMap<usize, Box<Upcall>>,
}

static THUNKS: LazyLock<Mutex<rank::UpcallThunks, Thunks>> = LazyLock::new(Mutex::default);

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "makeUpcallStub" => builtin!(make),
        "freeUpcallStub0" => builtin!(|_: &mut Thread, address: i64| {
            let mut thunks = THUNKS.lock();
            let is_used = thunks.used.remove(&(address as usize)).is_some();
            thunks.free.extend(is_used.then_some(address as usize));
            Ok(is_used)
        }),
        _ => return None,
    })
}

/// Returns zero if there is no memory for the code.
fn make(
    thread: &mut Thread,
    handle: Object,
    _abi: Object,
    places: Object,
    _has_result_buffer: bool,
    _size: i64,
) -> Result<i64> {
    let ty = thread.non_null(handle.reference(&handle::TYPE))?;
    let basic_type = |mirror: Object| Class::of_mirror(&mirror).basic_type();
    let types = thread.non_null(ty.reference(&method_type::PARAMETERS))?;
    let [parameters, results] = [&call_registers::ARGUMENTS, &call_registers::RESULTS].map(|it| places.reference(it));
    let signature = UpcallSignature {
        parameters: roles(&thread.non_null(parameters)?)
            .into_iter()
            .zip(types.elements().flatten().map(basic_type))
            .collect(),
        result: basic_type(thread.non_null(ty.reference(&method_type::RESULT))?),
        results: result_places(&thread.non_null(results)?),
    };
    let Some(stub) = code::generated().upcall_stub(signature, receive) else { return Ok(0) };
    let offsets = code::linker_offsets().expect("there is a method handle");

    let mut thunks = THUNKS.lock();
    if thunks.free.is_empty() {
        thunks.free.extend(map_thunks().into_iter().flatten());
    }
    let Some(&address) = thunks.free.last() else { return Ok(0) };
    let Some(handle) = GlobalRoot::try_new(&handle) else { return Ok(0) };
    thunks.free.pop();
    let upcall = Box::new(Upcall { handle, offsets });
    let code = upcall_thunk(&code::generated().config, stub, std::ptr::from_ref(&*upcall).expose_provenance());
    // SAFETY: the address is that of a free thunk, in memory that is writable and executable.
    unsafe { os::code::write_code(std::ptr::with_exposed_provenance_mut(address), &code) };
    thunks.used.insert(address, upcall);
    Ok(address as i64)
}

fn map_thunks() -> Option<impl Iterator<Item = usize>> {
    let start = Mapping::commit(THUNKS_PER_MAPPING * UPCALL_THUNK_BYTES, Contents::Code).ok()?.leak();
    Some((start..).step_by(UPCALL_THUNK_BYTES).take(THUNKS_PER_MAPPING))
}

/// Attaches the calling thread until it ends.
///
/// If the destructor of another POSIX key makes an upcall after the hook has detached the thread, it attaches again.
#[cold]
fn attach() -> SafeThread {
    extern "C" fn detach(id: *mut c_void) {
        // C code may have detached the thread, and attached it again itself.
        if let Some(thread) = SafeThread::current().filter(|thread| thread.id() == id.addr() as u64) {
            // SAFETY: the thread is ending, so it has no frames left.
            unsafe { threads::detach(thread, |_| None) };
        }
    }
    static HOOK: LazyLock<Option<ExitHook>> = LazyLock::new(|| ExitHook::new(detach));
    let Some((hook, thread)) = HOOK.zip(attaching::attach_current_thread(true, |_| Ok((None, None)))) else {
        crash::fatal_error(format_args!("A native thread cannot be attached for an upcall"))
    };
    hook.arm(NonZeroUsize::new(thread.id() as usize).expect("no thread has the id zero"));
    thread
}

unsafe extern "C" fn receive(upcall: usize, slots: *mut u64, result: &mut CallResult) {
    let thread = SafeThread::current().unwrap_or_else(attach);
    // SAFETY: the thunk was made for this upcall, and its arena is open. The stub has filled the slots for its handle. No
    // handle outlives the closure.
    unsafe {
        let upcall = &*std::ptr::with_exposed_provenance::<Upcall>(upcall);
        thread.run_unchecked(|thread| upcall.invoke(thread, slots, result).unwrap_or_else(|thrown| give_up(thrown)));
    }
}

#[cold]
fn give_up(thrown: Thrown) -> ! {
    os::errln!("Unrecoverable uncaught exception encountered. The VM will now exit\n{thrown:?}");
    std::process::exit(1)
}

impl Upcall {
    /// Finds the handle's entry as `invokeBasic` does, anew for each call, since the library may replace its form.
    ///
    /// # Safety
    /// The slots after the first are the arguments for the handle's type.
    #[inline]
    unsafe fn invoke(&self, thread: &mut Thread, slots: *mut u64, result: &mut CallResult) -> Result<()> {
        let handle = RawObject(self.handle.raw(thread).address());
        // SAFETY: the offsets are those of the objects' classes. The entry is null or a resolved name of a method that takes
        // the handle and those arguments, and its frame is built before any safepoint.
        unsafe {
            let form = barriers::load(handle.slot(self.offsets.form as usize));
            let entry = Some(barriers::load(form.slot(self.offsets.vmentry as usize))).filter(|it| !it.is_null());
            let target = entry.map(|entry| LowAddress(entry.field::<u32>(self.offsets.target as usize).read()));
            let method = Method::at(thread.non_null(target.filter(|target| !target.is_null()))?);
            slots.write(handle.0 as u64);
            method.call_with(thread, slots, result)
        }
    }
}
