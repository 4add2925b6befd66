//! A shortcut before `Inflater`'s native methods, for a class file that has been [read ahead](crate::start_cache::read_ahead).
//!
//! A raw stream that starts with exactly such a file's input is *served*: all calls get their output from the file, and use up
//! the input in proportion. zlib's own state rests at the start meanwhile. An empty block then brings it to its end, so that
//! later calls find it as they would have.

use std::ffi::{c_int, c_uint, c_ulong};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use classfile::Utf8;
use locks::{Mutex, rank};
use metadata::Method;
use mutator::counters::count;
use mutator::{Result, Thread};
use rustc_hash::FxHashMap;
use vmdata::Counter;

use super::{Env, Reference, range_in};
use crate::start_cache::read_ahead::{Entry, LARGEST_DEFLATED, find_inflated};

/// The start of zlib's `z_stream`.
#[repr(C)]
struct Stream {
    _next_in: usize,
    _avail_in: c_uint,
    total_in: c_ulong,
    _next_out: usize,
    _avail_out: c_uint,
    /// [`SERVED`] while the stream is. The library does not read it, and a reset clears it.
    total_out: c_ulong,
    _pointers: [usize; 5],
    _data_type: c_int,
    /// At the start it is one if a header is expected.
    adler: c_ulong,
}

const SERVED: c_ulong = c_ulong::MAX;
const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];
/// A method's result has the counts of bytes read and written, and then this flag.
const FINISHED: u64 = 1 << (2 * COUNT_BITS);
const COUNT_BITS: u32 = 31;
/// A stream that is given up halfway keeps its record until its address is used again.
const MOST_RECORDS: usize = 64;

struct Progress {
    entry: Arc<Entry>,
    read: usize,
    written: usize,
}

/// By the stream's address, between its calls.
static RECORDS: LazyLock<Mutex<rank::Leaf, FxHashMap<usize, Progress>>> = LazyLock::new(Mutex::default);

impl Progress {
    /// Answers how much input is used up, and the output. The last byte of input goes only with the last of the output.
    fn advance(&mut self, available: usize, room: usize) -> (usize, &[u8]) {
        let (file, start) = (self.entry.file.as_slice(), self.written);
        self.written = file.len().min(start + room);
        let due = (self.entry.deflated_len() * self.written).checked_div(file.len());
        let read = available.min(due.unwrap_or(self.entry.deflated_len()) - self.read);
        self.read += read;
        (read, &file[start..self.written])
    }
}

/// Where a call has its input or output, and how many bytes.
#[derive(Clone, Copy)]
enum Place {
    Array(Reference, i32, i32),
    Address(*mut u8, i32),
}

impl Place {
    fn len(self) -> usize {
        let (Self::Array(_, _, length) | Self::Address(_, length)) = self;
        length as usize
    }

    /// # Safety
    /// It is a place that the running native method was given.
    unsafe fn inflated(self, thread: &Thread) -> Option<Arc<Entry>> {
        let Self::Array(array, start, length) = self else { return None };
        // SAFETY: the caller's promise.
        let array = unsafe { array.get(thread) }?;
        let range = range_in(array.length(), start, length).filter(|range| range.len() <= LARGEST_DEFLATED)?;
        find_inflated(|| array.bytes_in(range))
    }

    /// # Safety
    /// As for [`Self::inflated`], and the bytes fit.
    unsafe fn write(self, thread: &Thread, bytes: &[u8]) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Array(array, start, _) => array.get(thread).expect("an array").write_bytes(start as usize, bytes),
                Self::Address(address, _) => address.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()),
            }
        }
    }
}

/// The result of a call, if its stream is served.
///
/// # Safety
/// These are the arguments of the running native method, which has the stream to itself.
unsafe fn serve(env: &Env, this: Reference, stream: *mut Stream, input: Place, output: Place) -> Option<u64> {
    // SAFETY: the caller's promise.
    let Stream { total_in, total_out, adler, .. } = unsafe { stream.read() };
    let recorded = match (total_in, total_out, adler) {
        (_, SERVED, _) => Some(RECORDS.lock().remove(&stream.addr()).expect("a served stream has a record")),
        (0, 0, 0) => None,
        _ => return None,
    };
    let start = |thread: &Thread| {
        // SAFETY: the caller's promise.
        let entry = unsafe { input.inflated(thread) }?;
        let mut records = RECORDS.lock();
        records.remove(&stream.addr());
        (records.len() < MOST_RECORDS).then_some(Progress { entry, read: 0, written: 0 })
    };
    let copy = |thread: &Thread, mut progress: Progress| {
        let (read, bytes) = progress.advance(input.len(), output.len());
        // SAFETY: the caller's promise, and there are no more bytes than room.
        unsafe { output.write(thread, bytes) };
        let counts = read as u64 | (bytes.len() as u64) << COUNT_BITS;
        Some((progress, counts))
    };
    let (progress, counts) = env.briefly(|thread| recorded.or_else(|| start(thread)), copy)?;
    let is_finished = progress.read == progress.entry.deflated_len();
    // SAFETY: the caller's promise.
    unsafe { (*stream).total_out = if is_finished { 0 } else { SERVED } };
    if !is_finished {
        RECORDS.lock().insert(stream.addr(), progress);
        return Some(counts);
    }
    let mut block = EMPTY_LAST_BLOCK;
    // SAFETY: both buffers have these lengths.
    let ended = unsafe { buffer_buffer::original()(env, this, stream, block.as_mut_ptr(), 2, &mut 0, 1) };
    assert!(ended & FINISHED != 0, "an empty last block ends a raw stream");
    count(Counter::InflatedAhead);
    Some(counts | FINISHED)
}

/// Defines a module for each native method, with the function that stands before `libzip`'s.
macro_rules! methods {
    ($($module:ident = $name:literal $descriptor:literal, $from:ident($($a:ident: $A:ty),*), $to:ident($($b:ident: $B:ty),*);)*) => {
        $(mod $module {
            use super::*;

            pub type Function = unsafe extern "C" fn(&Env, Reference, *mut Stream, $($A,)* $($B),*) -> u64;
            pub static ORIGINAL: AtomicUsize = AtomicUsize::new(0);

            pub fn original() -> Function {
                let address = std::ptr::with_exposed_provenance::<()>(ORIGINAL.load(Relaxed));
                // SAFETY: `with_shortcut` has stored the function of this name and descriptor before it bound any.
                unsafe { std::mem::transmute::<*const (), Function>(address) }
            }

            pub unsafe extern "C" fn inflate(env: &Env, this: Reference, stream: *mut Stream, $($a: $A,)* $($b: $B),*) -> u64 {
                // SAFETY: these are the method's arguments, and the library holds the stream's lock.
                unsafe {
                    serve(env, this, stream, Place::$from($($a),*), Place::$to($($b),*))
                        .unwrap_or_else(|| original()(env, this, stream, $($a,)* $($b),*))
                }
            }
        })*

        fn methods() -> [(&'static str, &'static str, &'static AtomicUsize, *const ()); 4] {
            [$(($name, $descriptor, &$module::ORIGINAL, $module::inflate as $module::Function as *const ())),*]
        }
    };
}

methods! {
    bytes_bytes = "inflateBytesBytes" "(J[BII[BII)J", Array(a: Reference, i: i32, m: i32), Array(b: Reference, j: i32, n: i32);
    bytes_buffer = "inflateBytesBuffer" "(J[BIIJI)J", Array(a: Reference, i: i32, m: i32), Address(b: *mut u8, n: i32);
    buffer_bytes = "inflateBufferBytes" "(JJI[BII)J", Address(a: *mut u8, m: i32), Array(b: Reference, j: i32, n: i32);
    buffer_buffer = "inflateBufferBuffer" "(JJIJI)J", Address(a: *mut u8, m: i32), Address(b: *mut u8, n: i32);
}

/// The function to bind to a method in place of its own, if it is one of the four and the library has them all. `find` answers
/// the function of a method of its class, or zero.
pub fn with_shortcut(method: &Method, mut find: impl FnMut(&Method) -> Result<usize>) -> Result<Option<usize>> {
    let own = methods().into_iter().find(|&(name, ..)| method.name() == name);
    let Some((.., shortcut)) = own.filter(|_| method.holder().name() == "java/util/zip/Inflater") else {
        return Ok(None);
    };
    for (name, descriptor, original, _) in methods() {
        match method.holder().declared_method(Utf8::new(name), Utf8::new(descriptor)).map(&mut find).transpose()? {
            Some(function @ 1..) => original.store(function, Relaxed),
            _ => return Ok(None),
        }
    }
    Ok(Some(shortcut.expose_provenance()))
}
