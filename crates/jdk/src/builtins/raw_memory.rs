//! The part of `Unsafe` that reads and writes memory: at an offset in an object or, with a null base, at an address.
//!
//! The Java caller vouches for every place. Nothing here reaches a safepoint between finding a place and using it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicI64, fence};

use metadata::Annotations;
use mutator::flat::FlatPlace;
use mutator::{Object, Raw, Result, Thread, identity, ordering};
use runtime::natives::Builtin;
use runtime::{builtin, stack, storage};

/// The receiver, which is the one instance of `Unsafe`. It is never used, so it is read as an integer to save a handle.
pub(super) type This = i32;

fn place<T>(thread: &Thread, base: &Option<Object>, offset: i64) -> *mut T {
    let offset = base.as_ref().map_or(offset as usize, |base| base.actual_offset(offset as usize));
    std::ptr::with_exposed_provenance_mut(Raw::of(thread, base.as_ref()).address().wrapping_add(offset))
}

pub fn find(name: &str) -> Option<Builtin> {
    // Volatile accesses get fences; `boolean` is read as a byte, which may hold any value.
    macro_rules! accessors {
        ($($java:literal $rust:ty),*) => {
            match name {
                $(
                    concat!("get", $java) => return Some(builtin!(get::<$rust, false>)),
                    concat!("get", $java, "Volatile") => return Some(builtin!(get::<$rust, true>)),
                    concat!("put", $java) => return Some(builtin!(put::<$rust, false>)),
                    concat!("put", $java, "Volatile") => return Some(builtin!(put::<$rust, true>)),
                )*
                _ => {}
            }
        };
    }
    macro_rules! exchange {
        ($atomic:ty, $rust:ty, |$outcome:ident| $answer:expr) => {
            builtin!(|thread: &mut Thread, _: This, base: Option<Object>, offset: i64, expected: $rust, new: $rust| {
                // SAFETY: the Java caller's promise.
                let atomic = unsafe { <$atomic>::from_ptr(place(thread, &base, offset)) };
                let $outcome = ordering::exchange(|| atomic.compare_exchange(expected, new, SeqCst, SeqCst));
                Ok($answer)
            })
        };
    }
    accessors!("Byte" i8, "Char" u16, "Short" i16, "Int" i32, "Long" i64, "Float" f32, "Double" f64);
    Some(match name {
        "getBoolean" | "getBooleanVolatile" => {
            builtin!(|thread: &mut Thread, this: This, base: Option<Object>, offset| {
                get::<u8, true>(thread, this, base, offset).map(|byte| byte != 0)
            })
        }
        "putBoolean" => builtin!(put::<bool, false>),
        "putBooleanVolatile" => builtin!(put::<bool, true>),
        "getReference" => builtin!(get_reference::<false>),
        "getReferenceVolatile" => builtin!(get_reference::<true>),
        "putReference" => builtin!(put_reference::<false>),
        "putReferenceVolatile" => builtin!(put_reference::<true>),
        "compareAndSetInt" => exchange!(AtomicI32, i32, |outcome| outcome.is_ok()),
        "compareAndSetLong" => exchange!(AtomicI64, i64, |outcome| outcome.is_ok()),
        "compareAndExchangeInt" => exchange!(AtomicI32, i32, |outcome| outcome.unwrap_or_else(|held| held)),
        "compareAndExchangeLong" => exchange!(AtomicI64, i64, |outcome| outcome.unwrap_or_else(|held| held)),
        "compareAndExchangeReference" => builtin!(exchange_reference),
        "compareAndSetReference" => {
            builtin!(|thread: &mut Thread, this: This, base: Object, offset, expected: Option<Object>, new| {
                let held = exchange_reference(thread, this, base, offset, expected.clone(), new)?;
                Ok(identity::substitutable(held.as_ref(), expected.as_ref()))
            })
        }
        "fullFence" => builtin!(|_: &mut Thread, _: This| {
            fence(SeqCst);
            Ok(())
        }),
        "allocateMemory0" => builtin!(|thread: &mut Thread, this: This, size: i64| reallocate(thread, this, 0, size)),
        "reallocateMemory0" => builtin!(reallocate),
        "freeMemory0" => builtin!(free),
        "setMemory0" => builtin!(fill),
        "copyMemory0" => builtin!(|thread: &mut Thread, this: This, source, from, target, to, size| {
            copy_swapping(thread, this, source, from, target, to, size, 1)
        }),
        "copySwapMemory0" => builtin!(copy_swapping),
        _ => return None,
    })
}

fn get<T, const VOLATILE: bool>(thread: &mut Thread, _: This, base: Option<Object>, offset: i64) -> Result<T> {
    let place = place::<T>(thread, &base, offset);
    // SAFETY: the Java caller's promise.
    Ok(ordering::load(VOLATILE, || unsafe {
        if place.is_aligned() { place.read_volatile() } else { place.read_unaligned() }
    }))
}

fn put<T, const VOLATILE: bool>(
    thread: &mut Thread,
    _: This,
    base: Option<Object>,
    offset: i64,
    value: T,
) -> Result<()> {
    let place = place::<T>(thread, &base, offset);
    // SAFETY: the Java caller's promise.
    ordering::store(VOLATILE, || unsafe {
        if place.is_aligned() { place.write_volatile(value) } else { place.write_unaligned(value) }
    });
    Ok(())
}

fn get_reference<const VOLATILE: bool>(
    thread: &mut Thread,
    _: This,
    base: Object,
    offset: i64,
) -> Result<Option<Object>> {
    ordering::load(VOLATILE, || match base.flat_place_at(offset as usize) {
        Some(place) => place.load(thread),
        // SAFETY: the Java caller's promise.
        None => Ok(unsafe { base.reference_at(base.actual_offset(offset as usize)) }),
    })
}

fn put_reference<const VOLATILE: bool>(
    thread: &mut Thread,
    _: This,
    base: Object,
    offset: i64,
    value: Option<Object>,
) -> Result<()> {
    let place = place_for(thread, &base, offset, value.as_ref())?;
    ordering::store(VOLATILE, || match place {
        Some(place) => place.store(thread, value.as_ref()),
        // SAFETY: the Java caller's promise.
        None => unsafe { base.set_reference_at(base.actual_offset(offset as usize), value.as_ref()) },
    });
    Ok(())
}

/// The flat place at the offset, if there is one, made fit for the value.
fn place_for<'a>(
    thread: &mut Thread,
    base: &'a Object,
    offset: i64,
    value: Option<&Object>,
) -> Result<Option<FlatPlace<'a>>> {
    let place = base.flat_place_at(offset as usize);
    place
        .filter(|_| base.class().is_generic_variant())
        .map_or(Ok(()), |it| storage::make_room_for(thread, base, it, value))?;
    Ok(place)
}

fn exchange_reference(
    thread: &mut Thread,
    _: This,
    base: Object,
    offset: i64,
    expected: Option<Object>,
    new: Option<Object>,
) -> Result<Option<Object>> {
    let place = place_for(thread, &base, offset, new.as_ref())?;
    ordering::exchange(|| match place {
        Some(place) => place.compare_and_exchange(thread, expected.as_ref(), new.as_ref()),
        // SAFETY: the Java caller's promise.
        None => Ok(unsafe {
            base.compare_and_exchange_at(base.actual_offset(offset as usize), expected.as_ref(), new.as_ref())
        }),
    })
}

fn reallocate(thread: &mut Thread, _: This, address: i64, size: i64) -> Result<i64> {
    // SAFETY: the Java caller's promise that the address is zero or was allocated here.
    Ok(unsafe { os::c_heap::realloc(place(thread, &None, address), size as usize) }.expose_provenance() as i64)
}

fn free(thread: &mut Thread, _: This, address: i64) -> Result<()> {
    // SAFETY: as for `reallocate`.
    unsafe { os::c_heap::free(place(thread, &None, address)) };
    Ok(())
}

fn fill(thread: &mut Thread, _: This, base: Option<Object>, offset: i64, size: i64, byte: u8) -> Result<()> {
    in_runs(thread, size, base.is_some(), false, |thread, start, length| {
        // SAFETY: the Java caller's promise.
        unsafe { place::<u8>(thread, &base, offset + start).write_bytes(byte, length) }
    });
    Ok(())
}

/// Copies `size` bytes, and reverses the bytes of each element.
#[expect(clippy::too_many_arguments, reason = "those of the Java method")]
fn copy_swapping(
    thread: &mut Thread,
    _: This,
    source: Option<Object>,
    from: i64,
    target: Option<Object>,
    to: i64,
    size: i64,
    element_size: i64,
) -> Result<()> {
    // Ranges that overlap are in one object or in none, so they keep their order when objects move.
    let descends = place::<u8>(thread, &source, from) < place(thread, &target, to);
    in_runs(thread, size, source.is_some() && target.is_some(), descends, |thread, start, length| {
        let target = place::<u8>(thread, &target, to + start);
        // SAFETY: the Java caller's promise.
        unsafe {
            target.copy_from(place(thread, &source, from + start), length);
            if element_size > 1 && !thread.has_faulted() {
                let elements = std::slice::from_raw_parts_mut(target, length).chunks_exact_mut(element_size as usize);
                elements.for_each(<[u8]>::reverse);
            }
        }
    });
    Ok(())
}

/// Gives `work` the start and length of each run of `size` bytes, until one faults. Runs split no element.
///
/// It polls between two if the memory stays: in the heap, or under a `@Scoped` method. Other callers get away without a
/// reachability fence on HotSpot, and a collection could have their buffer freed.
fn in_runs(thread: &mut Thread, size: i64, is_in_heap: bool, descends: bool, work: impl Fn(&Thread, i64, usize)) {
    const RUN: usize = vmdata::MOST_UNPOLLED_ELEMENTS;
    /// The native method, and its callers in `Unsafe` and `ScopedMemoryAccess`.
    const FRAMES: usize = 4;
    let runs = (size as usize).div_ceil(RUN);
    let is_scoped =
        || stack::activations(thread).take(FRAMES).any(|at| at.method.annotations.contains(Annotations::SCOPED));
    let polls = runs > 1 && (is_in_heap || is_scoped());
    for step in 0..runs {
        let start = RUN * if descends { runs - 1 - step } else { step };
        work(thread, start as i64, RUN.min(size as usize - start));
        if thread.has_faulted() {
            break;
        } else if polls {
            thread.poll();
        }
    }
}
