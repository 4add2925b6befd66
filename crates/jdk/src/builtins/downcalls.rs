//! Downcalls of the foreign function API. The library has already chosen a place for each argument and result; what it
//! calls a stub is a [`Downcall`] that lists them.

use abi::Location;
use abi::foreign::{Role, Signature};
use classfile::BasicType;
use mutator::{Object, Result, Thread, Value};
use runtime::builtin;
use runtime::natives::{self, Arguments, Builtin, CALLS_BETWEEN_TRIES, FromSlots, Wrapped};
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicUsize};

use crate::c_abi::{ForeignCall, location_of_storage};
use crate::jni::Env;

metadata::known_classes! {
    storage = "jdk/internal/foreign/abi/VMStorage" {
        field TYPE = "type";
        field INDEX = "indexOrOffset";
    }
    entry_point = "jdk/internal/foreign/abi/NativeEntryPoint" {
        field STUB = "downcallStubAddress";
    }
}

pub(super) fn roles(storages: &Object) -> Vec<Role> {
    let role = |storage: Object| {
        let index = storage.get::<i32>(&storage::INDEX);
        let placeholder = || [Role::Function, Role::ResultBuffer, Role::CallState][index as usize];
        location_of_storage(storage.get(&storage::TYPE), index).map_or_else(placeholder, Role::Argument)
    };
    storages.elements().map(|storage| storage.map_or(Role::Offset, role)).collect()
}

/// The register of each result, with its offset in a buffer of results.
pub(super) fn result_places(storages: &Object) -> Vec<(Location, usize)> {
    let places = roles(storages).into_iter().filter_map(|role| match role {
        Role::Argument(place) => Some(place),
        _ => None,
    });
    let bytes = |place| if matches!(place, Location::Fpr(_)) { 16 } else { 8 };
    places.scan(0, |next, place| Some((place, std::mem::replace(next, *next + bytes(place))))).collect()
}

#[repr(C)]
struct Downcall {
    /// Zero, or the code to which [`Wrapped::Linker`] leads.
    wrapper: AtomicUsize,
    /// Counts down to the next try to make one.
    calls: AtomicI32,
    signature: Signature,
}

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "makeDowncallStub" => builtin!(|_: &mut Thread,
                                        _type: Object,
                                        _abi: Object,
                                        parameters: Object,
                                        results: Object,
                                        _has_buffer: bool,
                                        _state_mask: i32,
                                        lets_collector_run: bool| {
            let signature =
                Signature { parameters: roles(&parameters), results: result_places(&results), lets_collector_run };
            let downcall = Downcall { wrapper: 0.into(), calls: CALLS_BETWEEN_TRIES.into(), signature };
            Ok(Box::into_raw(Box::new(downcall)).expose_provenance() as i64)
        }),
        "freeDowncallStub0" => builtin!(|_: &mut Thread, stub: i64| {
            // SAFETY: the library frees each stub once, when its entry point is unreachable.
            drop(unsafe { Box::from_raw(std::ptr::with_exposed_provenance_mut::<Downcall>(stub as usize)) });
            Ok(true)
        }),
        _ => return None,
    })
}

/// `MethodHandle.linkToNative`, whose last argument is the entry point.
pub fn call(thread: &mut Thread, arguments: &Arguments) -> Result<Value> {
    let method = arguments.method();
    let entry_point = Object::from_slots(thread, arguments, method.head.argument_slots - 1)?;
    let stub = entry_point.get::<i64>(&entry_point::STUB);
    // SAFETY: the field holds what `makeDowncallStub` returned, and the entry point is alive.
    let Downcall { wrapper, calls, signature: downcall } =
        unsafe { &*std::ptr::with_exposed_provenance(stub as usize) };
    arguments.wrap_if_hot(|| Wrapped::Linker(entry_point::STUB.offset));
    if wrapper.load(Relaxed) == 0 && calls.fetch_sub(1, Relaxed) <= 0 {
        calls.store(CALLS_BETWEEN_TRIES, Relaxed);
        let code = natives::can_wrap_c().then(|| natives::wrapper(method, Wrapped::Downcall(downcall.clone())));
        wrapper.store(code.flatten().map_or(0, |code| code.get()), Release);
    }

    let (mut call, mut function, mut buffer, mut state) = (ForeignCall::default(), 0, 0, 0);
    for (role, (slot, ty)) in downcall.parameters.iter().zip(arguments.types()) {
        let offset = if ty == BasicType::Reference { arguments.bits(slot + 1) } else { 0 };
        let bits = arguments.bits(slot).wrapping_add(offset);
        match *role {
            Role::Argument(place) => call.set(place, bits),
            Role::Function => function = bits as usize,
            Role::ResultBuffer => buffer = bits as usize,
            Role::CallState => state = bits as usize,
            Role::Offset => {}
        }
    }
    // SAFETY: Java code that was granted native access vouches for the function, and the library for both buffers.
    let mut run = || unsafe {
        let state = std::ptr::with_exposed_provenance_mut::<i32>(state).as_mut();
        if let Some(&&mut errno) = state.as_ref() {
            os::thread::set_errno(errno);
        }
        let registers = call.call(function);
        if let Some(errno) = state {
            *errno = os::thread::errno();
        }
        for &(place, offset) in downcall.results.iter().filter(|_| buffer != 0) {
            std::ptr::with_exposed_provenance_mut::<u64>(buffer + offset).write_unaligned(*registers.at(place));
        }
        downcall.results.first().map_or(0, |&(place, _)| *registers.at(place))
    };
    let bits = Env::of(thread).in_c_mode(|| if downcall.lets_collector_run { thread.blocking(run) } else { run() });
    Ok(Value::from_primitive_bits(method.descriptor().result().basic_type(), bits))
}
