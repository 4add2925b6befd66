//! Intrinsic stubs: C functions that compiled code calls without a safepoint. Most replace a method of the library.
//! `compiler::environment::stubs` describes the others, which the compiler asks for by name.
//!
//! A stub gets the addresses of objects, which stay valid because it never collects, blocks or runs Java code. Other
//! threads keep running, so it never holds a plain slice of an array or a buffer: see [`shared`].

mod array;
mod arrays;
mod big_integers;
mod chacha;
mod checksums;
mod coding;
mod copying;
#[cfg_attr(target_arch = "x86_64", path = "x86_64/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64/mod.rs")]
mod cpu;
mod digests;
mod instance;
mod objects;
mod rows;
#[cfg(doctest)]
mod rules;
mod shared;
mod sorting;
mod strings;
mod transitions;

use std::sync::LazyLock;

use compiler::environment::{IntrinsicStub, stubs};
use heap::RawObject;
use locks::{Mutex, rank};
use metadata::{Class, Method, known, model};
use mutator::{Thread, identity};
use runtime::natives::MathFunction;
use rustc_hash::FxHashMap;
use vmdata::{LowAddress, ThreadHead};

pub(crate) fn address(name: &str) -> Option<LowAddress> {
    let function = match name {
        stubs::MOVE_BYTES => os::c_string::memmove as *const (),
        stubs::MOVE_ELEMENTS => copying::move_elements as *const (),
        stubs::FILL_BYTES => os::c_string::memset as *const (),
        stubs::COUNT_NONZERO_BYTES => os::c_string::strnlen as *const (),
        stubs::TRY_ARRAYCOPY => copying::try_arraycopy as *const (),
        stubs::REFERENCE_ARRAY_CLASS => reference_array_class as *const (),
        stubs::SELECT_COPY => select_copy as *const (),
        stubs::SUBSTITUTABLE => substitutable as *const (),
        stubs::REMAINDER => runtime::natives::remainder as *const (),
        stubs::SET_SCOPED_VALUE_CACHE => transitions::set_scoped_value_cache as *const (),
        stubs::IDENTITY_HASH => identity_hash as *const (),
        _ => return None,
    };
    Some(word_of(function.expose_provenance()))
}

/// Code calls a stub through a word in low memory. The function itself lies elsewhere in every run, and out of a call's reach.
fn word_of(function: usize) -> LowAddress {
    static WORDS: LazyLock<Mutex<rank::InlineCaches, FxHashMap<usize, LowAddress>>> = LazyLock::new(Mutex::default);
    *WORDS
        .lock()
        .entry(function)
        .or_insert_with(|| LowAddress::of(metadata::boot_loader().loader_data().arena().put(function)))
}

/// The stub that replaces `method`, if there is one. Only methods of the boot loader are replaced.
pub(crate) fn replacing(method: &Method) -> Option<IntrinsicStub> {
    array::prepare();
    let plain =
        IntrinsicStub { address: LowAddress::NULL, may_decline: false, takes_thread: false, unused_arguments: 0 };
    if let Some(function) = MathFunction::of(method) {
        return Some(IntrinsicStub { address: word_of(function.stub.expose_provenance()), ..plain });
    }
    let holder = method.holder().name().as_str().filter(|_| method.holder().loader().is_boot())?;
    let signature = (holder.rsplit('/').next()?, method.name().as_str()?, method.descriptor().descriptor().as_str()?);
    let package = holder.strip_suffix(signature.0)?;
    let declines = IntrinsicStub { may_decline: true, ..plain };
    let kinds = [
        (unconditional as Finder, plain),
        (declining, declines),
        (sorting::of_range, IntrinsicStub { unused_arguments: 1, ..declines }),
        (cpu::without_receiver, IntrinsicStub { unused_arguments: 1, ..declines }),
        (objects::find, IntrinsicStub { takes_thread: true, ..declines }),
        (transitions::find, IntrinsicStub { takes_thread: true, ..declines }),
    ];
    kinds.into_iter().find_map(|(find, kind)| {
        Some(IntrinsicStub { address: word_of(find(package, signature)?.expose_provenance()), ..kind })
    })
}

type Finder = fn(&str, Signature) -> Option<*const ()>;

/// A method's class without the package, its name and its descriptor.
type Signature<'a> = (&'a str, &'a str, &'a str);

/// The stubs that never decline.
fn unconditional(package: &str, signature: Signature) -> Option<*const ()> {
    Some(match (package, signature) {
        ("java/lang/", ("StringLatin1", "equals", "([B[B)Z")) => strings::equals as _,
        ("java/lang/", ("StringLatin1", "compareTo", "([B[B)I")) => strings::compare as _,
        ("java/lang/", ("StringLatin1", "compareToUTF16", "([B[B)I")) => strings::compare_mixed as _,
        ("java/lang/", ("StringUTF16", "compareToLatin1", "([B[B)I")) => strings::compare_mixed_back as _,
        ("java/lang/", ("StringLatin1", "hashCode", "([B)I")) => strings::hash as _,
        ("java/lang/", ("StringLatin1", "indexOf0", "([BI[BII)I")) => strings::index_of_text as _,
        ("java/lang/", ("StringUTF16", "compareTo", "([B[B)I")) => strings::compare_wide as _,
        ("java/lang/", ("StringUTF16", "indexOfUnsafe", "([BI[BII)I")) => strings::index_of_wide_text as _,
        ("java/lang/", ("Class", "getSuperclass", _)) => superclass as _,
        ("java/lang/", ("Class", "isHidden", _)) => is_hidden as _,
        ("java/lang/", ("System", "nanoTime", _)) => runtime::natives::nano_time as _,
        ("java/lang/", ("System", "currentTimeMillis", _)) => runtime::natives::current_millis as _,
        ("jdk/internal/util/", ("ArraysSupport", "vectorizedHashCode", "(Ljava/lang/Object;IIII)I")) => {
            arrays::hash as _
        }
        (
            "jdk/internal/util/",
            ("ArraysSupport", "vectorizedMismatch", "(Ljava/lang/Object;JLjava/lang/Object;JII)I"),
        ) => arrays::first_difference as _,
        ("java/math/", ("BigInteger", "implMultiplyToLen", "([II[II[I)[I")) => big_integers::multiply as _,
        ("java/math/", ("BigInteger", "implSquareToLen", "([II[II)[I")) => big_integers::square as _,
        ("java/math/", ("BigInteger", "implMontgomeryMultiply", "([I[I[IIJ[I)[I")) => {
            big_integers::montgomery_multiply as _
        }
        ("java/math/", ("BigInteger", "implMontgomerySquare", "([I[IIJ[I)[I")) => big_integers::montgomery_square as _,
        ("java/util/", ("DualPivotQuicksort", "insertionSort" | "mixedInsertionSort", descriptor)) => {
            match descriptor {
                "([III)V" => sorting::ints as _,
                "([JII)V" => sorting::longs as _,
                "([FII)V" => sorting::floats as _,
                "([DII)V" => sorting::doubles as _,
                _ => return None,
            }
        }
        _ => return checksums::find(package, signature),
    })
}

/// The stubs that may decline. Some JDK releases split a method into argument checks and a loop whose name ends in `0`.
fn declining(package: &str, signature @ (class, name, descriptor): Signature) -> Option<*const ()> {
    Some(match (package, class, name, descriptor) {
        ("java/lang/", "StringLatin1", "indexOfChar" | "indexOfChar0", "([BIII)I") => strings::index_of as _,
        ("java/lang/", "StringUTF16", "indexOfChar" | "indexOfChar0", "([BIII)I") => strings::index_of_wide as _,
        ("java/lang/", "StringLatin1", "inflate", "([BI[CII)V") => coding::inflate::<u16> as _,
        ("java/lang/", "StringLatin1", "inflate", "([BI[BII)V") => coding::inflate::<i8> as _,
        ("java/lang/", "StringUTF16", "getChars", "([BII[CI)V") => coding::get_chars as _,
        ("java/lang/", "StringCoding", "countPositives", "([BII)I") => coding::count_positives as _,
        ("java/lang/", "StringUTF16", "compress", "([CI[BII)I")
        | ("sun/nio/cs/", "ISO_8859_1$Encoder", "implEncodeISOArray" | "encodeISOArray0", "([CI[BII)I") => {
            coding::compress::<u16, { coding::LATIN_1 }> as _
        }
        ("java/lang/", "StringUTF16", "compress", "([BI[BII)I")
        | ("java/lang/", "StringCoding", "implEncodeISOArray" | "encodeISOArray0", "([BI[BII)I") => {
            coding::compress::<i8, { coding::LATIN_1 }> as _
        }
        ("java/lang/", "StringCoding", "implEncodeAsciiArray" | "encodeAsciiArray0", "([CI[BII)I") => {
            coding::compress::<u16, { coding::ASCII }> as _
        }
        ("java/lang/", "StringUTF16", "indexOfLatin1Unsafe", "([BI[BII)I") => strings::index_of_narrow_text as _,

        _ => {
            return [digests::find, chacha::find, cpu::declining].into_iter().find_map(|find| find(package, signature));
        }
    })
}

/// # Safety
/// `object` is an object, and nothing collects while it is borrowed.
#[inline]
unsafe fn class_of(object: &RawObject) -> &Class {
    // SAFETY: the caller's promise, and every `ClassHead` in an object is the start of a `Class`.
    unsafe { Class::at(object.class(model()).address) }
}

/// # Safety
/// `mirror` is a `java.lang.Class`, and nothing collects while it is borrowed.
unsafe fn mirrored_class(mirror: &RawObject) -> &Class {
    // SAFETY: the caller's promise, and the hidden field holds the class.
    unsafe { Class::at(*mirror.field(known::class::VM_CLASS.offset as usize)) }
}

unsafe extern "C" fn superclass(mirror: usize) -> usize {
    let mirror = RawObject(mirror);
    // SAFETY: the receiver is a `java.lang.Class`, and a class's root slot holds its mirror.
    unsafe {
        let class = mirrored_class(&mirror);
        class.superclass().filter(|_| !class.is_interface()).map_or(0, |superclass| *superclass.head.mirror.as_ptr())
    }
}

unsafe extern "C" fn is_hidden(mirror: RawObject) -> i32 {
    // SAFETY: the receiver is a `java.lang.Class`.
    let class = unsafe { mirrored_class(&mirror) };
    (class.is_hidden && !class.is_array()).into()
}

unsafe extern "C" fn select_copy(method: u32, context: u8) -> usize {
    // SAFETY: the receiver of the call keeps the method that it has selected alive.
    let method = unsafe { Method::at(LowAddress(method)) };
    method.copy_if_made(context).unwrap_or(method).address().get()
}

unsafe extern "C" fn reference_array_class(mirror: usize) -> usize {
    let mirror = RawObject(mirror);
    // SAFETY: the argument is a `java.lang.Class`.
    let class = unsafe { mirrored_class(&mirror) };
    class
        .array_class_if_made()
        .filter(|_| !class.is_primitive() && !class.is_concrete_value_class())
        .map_or(0, |array| array.address().get())
}

unsafe extern "C" fn substitutable(left: usize, right: usize) -> i32 {
    // SAFETY: both are objects, and the thread is running.
    unsafe { identity::substitutable_at(RawObject(left), RawObject(right)) }.into()
}

unsafe extern "C" fn identity_hash(head: *const ThreadHead, object: usize) -> u32 {
    // SAFETY: the head is that of this thread, which is running, and `object` is an object.
    unsafe { identity::identity_hash_at(&Thread::from_head(head), RawObject(object)) }
}
