//! A shortcut before `Inflater`'s native methods, for a class file that has been [read ahead](crate::start_cache::read_ahead).
//!
//! Only the inflaters of `ZipFile` take it. No program can reach one, and the library gives it no other input until it has
//! used up what it has. So a stream that starts with exactly a file's input can be *served* from that file, while zlib rests.

use std::ffi::{c_uint, c_ulong, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use classfile::Utf8;
use metadata::Method;
use mutator::counters::count;
use mutator::{Object, Result, Thread};
use os::shared_object::as_function;
use runtime::stack;
use vmdata::Counter;

use super::{Env, Reference, range_in};
use crate::library::jdk;
use crate::start_cache::read_ahead::{Entry, LARGEST_DEFLATED, find_inflated};

/// The class whose method makes the inflaters of `ZipFile`, and how many frames that lies above `init`.
const MAKER: (&str, usize) = ("java/util/zip/ZipFile$CleanableResource", 2);
/// The result of inflating has the counts of bytes read and written, and then this flag.
const FINISHED: u64 = 1 << (2 * COUNT_BITS);
const COUNT_BITS: u32 = 31;

/// The start of zlib's `z_stream`.
#[repr(C)]
struct Stream {
    _next_in: usize,
    _avail_in: c_uint,
    _total_in: c_ulong,
    _next_out: usize,
    _avail_out: c_uint,
    _total_out: c_ulong,
    _pointers: [usize; 4],
    /// `opaque`, which is for an allocator that the library does not give. Null but in the inflaters of `ZipFile`.
    state: Option<Box<State>>,
}

enum State {
    Fresh,
    WithZlib,
    Served { entry: Arc<Entry>, written: usize },
}

type Init = unsafe extern "C" fn(&Env, Reference, u8) -> *mut Stream;
type Inflate = unsafe extern "C" fn(&Env, Reference, *mut Stream, Reference, i32, i32, Reference, i32, i32) -> u64;
type Finish = unsafe extern "C" fn(&Env, Reference, *mut Stream);

// `libzip`'s functions, which are set before any shortcut is bound.
static INIT: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static INFLATE: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static RESET: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
static END: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

/// The function to bind to a method in place of its own, if the cache is on, it is one of these four and the library has them all. `find` answers
/// the function of a method of its class, or zero.
pub fn with_shortcut(method: &Method, mut find: impl FnMut(&Method) -> Result<usize>) -> Result<Option<usize>> {
    let methods = [
        ("init", "(Z)J", &INIT, init as Init as *const ()),
        ("inflateBytesBytes", "(J[BII[BII)J", &INFLATE, inflate as Inflate as *const ()),
        ("reset", "(J)V", &RESET, reset as Finish as *const ()),
        ("end", "(J)V", &END, end as Finish as *const ()),
    ];
    let own = methods.into_iter().find(|&(name, ..)| method.name() == name && jdk().options.uses_start_cache);
    let Some((.., shortcut)) = own.filter(|_| method.holder().name() == "java/util/zip/Inflater") else {
        return Ok(None);
    };
    for (name, descriptor, original, _) in methods {
        match method.holder().declared_method(Utf8::new(name), Utf8::new(descriptor)).map(&mut find).transpose()? {
            Some(function @ 1..) => original.store(std::ptr::with_exposed_provenance_mut(function), Relaxed),
            _ => return Ok(None),
        }
    }
    Ok(Some(shortcut.expose_provenance()))
}

unsafe extern "C" fn init(env: &Env, class: Reference, is_raw: u8) -> *mut Stream {
    let is_maker = |activation: stack::Activation| activation.method.holder().name() == MAKER.0;
    let is_private = is_raw != 0 && env.enter(|thread| stack::activations(thread).nth(MAKER.1).is_some_and(is_maker));
    // SAFETY: the call is passed on, and answers null or a stream that no other thread has yet.
    unsafe {
        let stream = as_function::<Init>(INIT.load(Relaxed))(env, class, is_raw);
        if is_private && !stream.is_null() {
            (&raw mut (*stream).state).write(Some(Box::new(State::Fresh)));
        }
        stream
    }
}

unsafe extern "C" fn reset(env: &Env, class: Reference, stream: *mut Stream) {
    // SAFETY: the library passes an open stream, under its lock.
    unsafe {
        (*stream).state.iter_mut().for_each(|state| **state = State::Fresh);
        as_function::<Finish>(RESET.load(Relaxed))(env, class, stream);
    }
}

unsafe extern "C" fn end(env: &Env, class: Reference, stream: *mut Stream) {
    // SAFETY: as in `reset`.
    unsafe {
        (*stream).state = None;
        as_function::<Finish>(END.load(Relaxed))(env, class, stream);
    }
}

unsafe extern "C" fn inflate(
    env: &Env,
    this: Reference,
    stream: *mut Stream,
    input: Reference,
    input_start: i32,
    length: i32,
    output: Reference,
    output_start: i32,
    room: i32,
) -> u64 {
    // SAFETY: as in `reset`, and the references are the method's arguments.
    unsafe {
        let state = (*stream).state.as_deref_mut().filter(|state| !matches!(state, State::WithZlib));
        let arrays = |thread: &Thread| input.get(thread).zip(output.get(thread));
        let serve = |state: &mut State| {
            env.briefly(arrays, |_, (input, output)| {
                state.serve((&input, input_start, length), (&output, output_start, room))
            })
        };
        state.and_then(serve).unwrap_or_else(|| {
            as_function::<Inflate>(INFLATE.load(Relaxed))(
                env,
                this,
                stream,
                input,
                input_start,
                length,
                output,
                output_start,
                room,
            )
        })
    }
}

/// An array, with the start and the length of a range that the library has checked.
type Bytes<'a> = (&'a Object, i32, i32);

impl State {
    /// The result of a call, unless the stream is zlib's. The input is used up only with the last of the output.
    fn serve(&mut self, (input, input_start, length): Bytes, (output, output_start, room): Bytes) -> Option<u64> {
        if let Self::Fresh = self {
            let range = range_in(input.length(), input_start, length).filter(|range| range.len() <= LARGEST_DEFLATED);
            let entry = range.and_then(|range| find_inflated(|| input.bytes_in(range)));
            *self = entry
                .inspect(|_| count(Counter::InflatedAhead))
                .map_or(Self::WithZlib, |entry| Self::Served { entry, written: 0 });
        }
        let Self::Served { entry, written } = self else { return None };
        let rest = &entry.file.as_slice()[*written..];
        let piece = &rest[..rest.len().min(room as usize)];
        output.write_bytes(output_start as usize, piece);
        *written += piece.len();
        let end = if piece.len() == rest.len() { FINISHED | length as u64 } else { 0 };
        Some((piece.len() as u64) << COUNT_BITS | end)
    }
}
