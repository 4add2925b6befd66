//! Learns which allocation sites make arrays that are mostly read as `Object`s, and so are better off with references.
//!
//! Each such read puts the value on the heap again. Nothing counts them: they are sampled when they use up an allocation
//! buffer, and charged to the latest long arrays that the frame holds. A wrong verdict costs speed only.

use std::collections::VecDeque;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;

use classfile::BasicType;
use classfile::bytecode::{self, Instruction};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vmdata::LowAddress;

use crate::jit::CompiledFrame;
use crate::stack::{self, Frame};
use crate::{Class, Method, Object, Thread, WeakRoot};

/// Shorter arrays are not worth a look at the stack.
const LEAST_WATCHED_LENGTH: usize = 1024;
/// But once a class has been steered to references, the shorter scratch arrays of the same lines follow.
const LEAST_STEERED_LENGTH: usize = 64;
const MOST_WATCHED_ARRAYS: usize = 16;
const MOST_SITES: usize = 4096;
/// An array of references makes one copy of each element, and costs more to read.
const TOLERATED_COPIES_PER_ELEMENT: usize = 6;

/// The innermost instruction of the program that leads to an allocation, and the component's class.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Site(LowAddress, u32, LowAddress);

struct Watched {
    array: WeakRoot,
    site: Site,
    copies_left: usize,
}

#[derive(Default)]
struct Learned {
    watched: VecDeque<Watched>,
    boxing_sites: FxHashSet<Site>,
}

static LEARNED: LazyLock<Mutex<Learned>> = LazyLock::new(Mutex::default);

impl Site {
    /// That of an array that the thread is about to make, if it is long enough to matter.
    pub fn of(thread: &Thread, component: &Class, length: usize) -> Option<Self> {
        let was_steered = component.storage.arrays_read_as_objects.load(Relaxed) > 0;
        if length < if was_steered { LEAST_STEERED_LENGTH } else { LEAST_WATCHED_LENGTH } {
            return None;
        }
        let caller = stack::activations(thread).find(|it| !it.method.holder.loader.is_boot())?;
        Some(Self(caller.method.address(), caller.bci, component.address()))
    }

    pub fn prefers_references(self) -> bool {
        LEARNED.lock().boxing_sites.contains(&self)
    }

    pub fn watch(self, array: &Object) {
        if array.length() < LEAST_WATCHED_LENGTH {
            return;
        }
        let watched = &mut LEARNED.lock().watched;
        if watched.len() == MOST_WATCHED_ARRAYS {
            watched.pop_front().into_iter().for_each(|oldest| oldest.array.release());
        }
        let copies_left = array.length() * TOLERATED_COPIES_PER_ELEMENT;
        watched.push_back(Watched { array: WeakRoot::new(Some(array)), site: self, copies_left });
    }
}

/// Called when an instance of `class` does not fit the thread's buffer.
pub(crate) fn sample_allocation(thread: &Thread, class: &'static Class) {
    let has_flat_arrays = class.array_class_if_made().and_then(Class::flat_variant_if_made).is_some();
    let frame = Frame::top(thread).filter(|_| has_flat_arrays).and_then(CompiledFrame::of);
    let Some(frame) = frame.filter(|&frame| handles_any_object(frame)) else { return };
    let Some(mut learned) = LEARNED.try_lock() else { return };
    let Learned { watched, boxing_sites } = &mut *learned;
    let copies = (thread.head.tlab_end.get() - thread.head.tlab_start.get()) / class.head.instance_size as usize;
    for candidate in watched.iter_mut().filter(|it| it.site.2 == class.address() && it.copies_left > 0) {
        let Some(array) = candidate.array.get(thread) else { continue };
        let mut is_held = false;
        frame.visit_roots(&mut |slot| is_held |= slot.get() == array.raw().0);
        candidate.copies_left = candidate.copies_left.saturating_sub(if is_held { copies } else { 0 });
        if candidate.copies_left == 0 && boxing_sites.len() < MOST_SITES {
            boxing_sites.insert(candidate.site);
        }
    }
}

/// Whether the frame is the library's generic code, or allocates for the very load of an element.
fn handles_any_object(frame: CompiledFrame) -> bool {
    frame.code.method.holder.loader.is_boot()
        || frame.scopes().next().is_some_and(|scope| {
            // SAFETY: the frame keeps the methods of its scopes alive.
            let code = unsafe { Method::at(scope.method) }.code();
            let decoded = code.and_then(|code| bytecode::decode(code.bytecode, scope.bci.into()).ok());
            matches!(decoded, Some((Instruction::ArrayLoad(BasicType::Reference), _)))
        })
}
