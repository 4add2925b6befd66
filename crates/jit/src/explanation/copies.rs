//! Counts the heap copies that compiled code makes of values, by source line and cause.
//!
//! A counter is keyed by text that is made at compile time, so it outlives the code and its classes.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use classfile::bytecode::{self, Instruction};
use classfile::{FieldType, MethodDescriptor, Utf8};
use code::frames::{Frame, FrameKind};
use compiler::environment::Need;
use explain::HeapCopies;
use layout::flat::MAX_MUTABLE_BYTES;
use locks::{Mutex, rank};
use metadata::{Class, Field, Method, NotFlat, dotted};
use mutator::{Object, Thread};
use runtime::events;
use runtime::events::{CopyCause, Event, EventKind, Listener, Subscription};

use super::layouts::{field_obstacle, obstacle};
use super::{simple_type, with_article, without_package};
use crate::{config, jit};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Site {
    line: String,
    class: String,
    cause: String,
    bytes_each: u32,
}

#[derive(Default)]
pub(crate) struct HeapCopyCounters {
    by_site: Mutex<rank::Leaf, BTreeMap<Site, &'static AtomicU64>>,
    /// How many tools wait for counts. It changes only while the world is stopped.
    watchers: AtomicUsize,
    subscription: OnceLock<Subscription>,
}

pub(crate) fn is_counting() -> bool {
    config().explains_values || jit().heap_copies.watchers.load(SeqCst) > 0
}

/// Adds a watcher, or takes one away.
pub(super) fn watch(thread: &mut Thread, begins: bool) {
    let HeapCopyCounters { by_site, watchers, subscription } = &jit().heap_copies;
    let world = thread.stop_the_world();
    let others = if begins { watchers.fetch_add(1, SeqCst) } else { watchers.fetch_sub(1, SeqCst) - 1 };
    if others == 0 && !config().explains_values {
        by_site.lock().values().for_each(|count| count.store(0, Relaxed));
        subscription.get_or_init(|| events::listen(&RuntimeCopies)).set(if begins {
            RuntimeCopies.kinds()
        } else {
            &[]
        });
        code::dependencies::invalidate_code_of(
            &world,
            |_| true,
            format_args!("a tool counts heap copies, or has done so"),
        );
    }
}

/// A method and a bytecode index.
type Position<'a> = (&'a Method, u32);

/// `frames` are the instruction that needs a reference and the calls that were inlined to reach it,
/// from the inside out.
pub(crate) fn counter(class: &Class, frames: &[Position], need: Need) -> &'static AtomicU64 {
    // SAFETY: the compiler names only fields that it was told of.
    let field = |address| unsafe { Field::at(address) };
    let cause = match need {
        Need::Constructor => "its constructor was not inlined".into(),
        Need::Merge => "kept in a variable that also holds other classes, or is too wide for registers".into(),
        Need::Field(address) => stored_in_field(class, field(address)),
        Need::Element { array: Some(address) } => stored_in_array(class, Some(field(address))),
        Need::Element { array: None } => stored_in_array(class, None),
        Need::Other => by_instruction(class, frames[0]),
    };
    counter_for(class, frames, cause)
}

fn counter_for(class: &Class, frames: &[Position], cause: String) -> &'static AtomicU64 {
    let is_of_program = |frame: &&Position| !frame.0.holder().loader().is_boot() && !frame.0.holder().is_hidden;
    let line = source_line(*frames.iter().find(is_of_program).unwrap_or(&frames[0]));
    let site = Site { line, class: class.to_string(), cause, bytes_each: class.head.instance_size };
    jit().heap_copies.by_site.lock().entry(site).or_insert_with(|| Box::leak(Box::default()))
}

struct RuntimeCopies;

pub(crate) fn listen() {
    if config().explains_values {
        events::listen(&RuntimeCopies);
    }
}

impl Listener for RuntimeCopies {
    fn kinds(&self) -> &[EventKind] {
        &[EventKind::ValueCopied]
    }

    fn hear(&self, thread: &Thread, event: Event) {
        let Event::ValueCopied { copy, cause } = event else { return };
        let cause = match cause {
            CopyCause::FlatLoad => "read from flat storage by code that handles any Object",
            CopyCause::Return => "returned to a call that takes any Object",
        };
        note_runtime_copy(thread, copy, cause);
    }
}

/// Counts a copy that the runtime has made, if that was for compiled code.
fn note_runtime_copy(thread: &Thread, copy: &Object, cause: &str) {
    // A native method of `Unsafe` or of reflection acts for its caller.
    let mut kinds = Frame::walk(thread).map(|(_, kind)| kind);
    let is_java = |kind: &FrameKind| match kind {
        FrameKind::Interpreted(frame) => frame.method().code().is_some(),
        FrameKind::Compiled(_) | FrameKind::CallStub => true,
        FrameKind::Glue => false,
    };
    if let Some(FrameKind::Compiled(frame)) = kinds.find(is_java) {
        let frames: Vec<_> = frame.scopes().map(|it| (it.method, it.bci.into())).collect();
        if !frames.is_empty() {
            counter_for(copy.class(), &frames, cause.into()).fetch_add(1, Relaxed);
        }
    }
}

pub(super) fn ranked() -> Vec<HeapCopies> {
    let counters = jit().heap_copies.by_site.lock();
    let counted = counters.iter().map(|(site, count)| (site, count.load(Relaxed))).filter(|(_, count)| *count > 0);
    let mut all: Vec<_> = counted
        .map(|(site, count)| HeapCopies {
            bytes: count * u64::from(site.bytes_each),
            count,
            class: site.class.clone(),
            line: site.line.clone(),
            cause: site.cause.clone(),
        })
        .collect();
    all.sort_by_key(|copies| std::cmp::Reverse(copies.bytes));
    all
}

fn source_line((method, bci): Position) -> String {
    let file = method.holder().file().and_then(|file| file.source_file);
    let place = match (file, method.code().and_then(|code| code.line_number(bci))) {
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (Some(file), None) => file.to_string(),
        (None, _) => "Unknown Source".into(),
    };
    format!("{}.{}({place})", method.holder(), method.name())
}

fn member(holder: Utf8, name: Utf8) -> String {
    format!("{}.{name}", without_package(&dotted(holder)))
}

fn is_declared_as(class: &Class, user: &Class, ty: FieldType) -> bool {
    !ty.is_array() && ty.class_name().and_then(|name| user.loaded_class(name)) == Some(class)
}

/// The value may be inside the one that is stored.
fn stored_in_field(class: &Class, field: &Field) -> String {
    let name = member(field.holder().name(), field.name());
    match field.flat() {
        Err(why) if why != NotFlat::NoValue && is_declared_as(class, field.holder(), field.descriptor()) => {
            format!("stored in {name}, which is not flat: {}", field_obstacle(field, why))
        }
        Err(_) => format!("stored in {name}, {}", with_article(&simple_type(field.descriptor()))),
        Ok(_) => format!("held by reference in the value that is stored in {name}"),
    }
}

fn stored_in_array(class: &Class, origin: Option<&Field>) -> String {
    let Some(field) = origin else {
        return match class.flat_elements() {
            Ok(_) => "stored in an array of references, such as an Object[]".into(),
            Err(why) => format!("stored in an array, which is not flat: {}", obstacle(why, MAX_MUTABLE_BYTES)),
        };
    };
    let place =
        format!("{}, {}", member(field.holder().name(), field.name()), with_article(&simple_type(field.descriptor())));
    match class.flat_elements() {
        Err(why) if is_declared_as(class, field.holder(), field.descriptor().element()) => {
            format!("stored in {place}, which is not flat: {}", obstacle(why, MAX_MUTABLE_BYTES))
        }
        _ => format!("stored in {place}"),
    }
}

fn by_instruction(class: &Class, (method, bci): Position) -> String {
    let holder = method.holder();
    let as_reference = |declared: &mut dyn Iterator<Item = FieldType>| {
        let mut exact = declared.filter(|&ty| is_declared_as(class, holder, ty));
        if exact.next().is_some() { "and the value is too wide for registers" } else { "as an Object or an interface" }
    };
    let instruction = method.code().and_then(|code| bytecode::decode(code.bytecode, bci).ok());
    match instruction.map(|decoded| decoded.0) {
        Some(Instruction::Invoke(bytecode::InvokeKind::Dynamic, _)) => "passed to a dynamic call site".into(),
        Some(Instruction::Invoke(_, index)) => {
            let callee = holder.member_ref(index);
            let name = member(holder.pool().class_name(callee.class_index).unwrap_or(holder.name()), callee.name);
            let descriptor = MethodDescriptor::new(holder.pool().descriptor(index).expect("a call names a descriptor"));
            format!("passed to {name}, which was not inlined, {}", as_reference(&mut descriptor.parameters()))
        }
        Some(Instruction::Return(_)) => {
            let name = member(holder.name(), method.name());
            format!(
                "returned from {name}, which was not inlined, {}",
                as_reference(&mut [method.descriptor().result()].into_iter())
            )
        }
        _ => "used where only a reference will do".into(),
    }
}
