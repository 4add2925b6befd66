//! Events that Java code writes, through the library's `EventWriter`.
//!
//! Each platform thread has one writer, and native memory in which that encodes one event at a time. The natives that
//! give it ids note the constants behind them. Committing copies the event, with those, to the thread's buffer.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

use mutator::thread::PerThread;
use mutator::{Object, Result, Root, Thread};
use recording::{Constant, StringTable};
use runtime::prelude::*;
use runtime::sync;

use super::{output, string_pool, threads, traces};

metadata::known_classes! {
    event_writer = "jdk/jfr/internal/event/EventWriter" {
        field THREAD_ID = "threadID";
        field START = "startPosition";
        field CURRENT = "currentPosition";
        field END = "maxPosition";
        field IS_VALID = "valid";
        field PINS = "pinVirtualThread";
        field IS_EXCLUDED = "excluded";
    }
    jvm = "jdk/jfr/internal/JVM" {
        field ROTATION_MONITOR = "CHUNK_ROTATION_MONITOR";
    }
}

const USUAL_ROOM: usize = 1 << 10;
/// More room than this is given back after the event that needed it.
const MOST_KEPT_ROOM: usize = 64 << 10;
/// An event's size must fit four bytes of seven bits.
const MOST_ROOM: usize = 1 << 28;

struct Writer {
    object: Root,
    /// Java code writes here, by address, between the calls of this module.
    room: Vec<u8>,
    /// The table of the generation in which the event began.
    strings: Arc<StringTable>,
    is_open: bool,
    constants: Vec<Constant>,
}

fn writer(thread: &Thread) -> &RefCell<Option<Writer>> {
    static TABLE: LazyLock<PerThread<RefCell<Option<Writer>>>> = LazyLock::new(PerThread::default);
    TABLE.of(thread)
}

impl Writer {
    fn start(&mut self) -> i64 {
        self.room.as_mut_ptr().expose_provenance() as i64
    }

    /// Points the Java object at the room, of which it has used so many bytes.
    fn point(&mut self, object: &Object, used: usize) -> i64 {
        let start = self.start();
        object.set(&event_writer::START, start);
        object.set(&event_writer::CURRENT, start + used as i64);
        object.set(&event_writer::END, start + self.room.len() as i64);
        start
    }
}

pub fn new_writer(thread: &mut Thread) -> Result<Option<Object>> {
    let object = Root::new(Some(&event_writer::CLASS.allocate(thread)?));
    let (room, strings) = (vec![0; USUAL_ROOM], string_pool::current());
    writer(thread).borrow_mut().get_or_insert(Writer { object, room, strings, is_open: false, constants: Vec::new() });
    begin_event(thread)
}

/// The thread's writer, if it has one, at the start of an event.
pub fn begin_event(thread: &mut Thread) -> Result<Option<Object>> {
    let mut writer = writer(thread).borrow_mut();
    let Some((object, writer)) = writer.as_mut().and_then(|it| Some((it.object.get(thread)?, it))) else {
        return Ok(None);
    };
    if !string_pool::is_current(&writer.strings) {
        writer.strings = string_pool::current();
    }
    let current = threads::current(thread);
    object.set(&event_writer::THREAD_ID, current.id() as i64);
    object.set_boolean(&event_writer::IS_VALID, true);
    object.set_boolean(&event_writer::IS_EXCLUDED, threads::is_excluded(current.id()));
    object.set_boolean(&event_writer::PINS, thread.object().is_some_and(|it| threads::is_virtual(&it)));
    writer.constants.clear();
    writer.constants.push(current);
    writer.is_open = true;
    writer.point(&object, 0);
    Ok(Some(object))
}

/// The id by which the event that is being written names a constant.
pub fn name(thread: &Thread, constant: Option<Constant>) -> i64 {
    let id = constant.as_ref().map_or(0, Constant::id);
    writer(thread).borrow_mut().iter_mut().for_each(|writer| writer.constants.extend(constant.clone()));
    id as i64
}

pub fn stack_trace_id(thread: &mut Thread, skipped: i32, filter: i64) -> Result<i64> {
    let frames = traces::frames_of(thread).skip(skipped.max(0) as usize);
    let frames = frames.skip_while(|(at, _)| filter >= 0 && traces::is_filtered(filter as u64, at.method));
    Ok(name(thread, traces::constant(thread, frames)))
}

/// Makes room for `wanted` more bytes, or else has the writer drop its event.
pub fn grow(thread: &mut Thread, object: Object, used: i32, wanted: i32) -> Result<()> {
    let (used, mut writer) = (used as u32 as usize, writer(thread).borrow_mut());
    let needed = used + wanted as u32 as usize;
    let is_own = |it: &&mut Writer| it.object.get(thread).is_some_and(|own| own.is_same(&object));
    let grown = writer.as_mut().filter(is_own).filter(|_| needed <= MOST_ROOM).and_then(|writer| {
        let size = needed.next_power_of_two().max(writer.room.len());
        writer.room.try_reserve_exact(size - writer.room.len()).ok()?;
        writer.room.resize(size, 0);
        Some(writer.point(&object, used))
    });
    if grown.is_none() {
        object.set_boolean(&event_writer::IS_VALID, false);
        output::report_loss(thread, needed as u64);
    }
    Ok(())
}

/// Answers zero if it has taken the event that ends at `end`, or else where to write it again.
pub fn commit(thread: &mut Thread, end: i64) -> Result<i64> {
    let should_write = {
        let mut writer = writer(thread).borrow_mut();
        let Some((object, writer)) = writer.as_mut().and_then(|it| Some((it.object.get(thread)?, it))) else {
            return Ok(0);
        };
        // An event is no longer open if another was written in the middle of it.
        if !std::mem::take(&mut writer.is_open) || !string_pool::is_current(&writer.strings) {
            return Ok(writer.start());
        }
        let length = end.wrapping_sub(writer.start()) as usize;
        let Some(event) = writer.room.get(..length) else { return Ok(0) };
        let should_write = threads::write(thread, |buffer| {
            buffer.add(event, writer.constants.drain(..));
            buffer.add_strings(&writer.strings);
        });
        if writer.room.len() > MOST_KEPT_ROOM {
            writer.room = vec![0; USUAL_ROOM];
        }
        writer.point(&object, 0);
        should_write
    };
    if string_pool::is_full() {
        string_pool::start_generation(thread);
    }
    if should_write {
        write_and_ask_for_rotation(thread)?;
    }
    Ok(0)
}

fn write_and_ask_for_rotation(thread: &mut Thread) -> Result<()> {
    let was_due = output::is_rotation_due();
    output::write_full_buffers(thread);
    let monitor = jvm::CLASS.loaded().mirror(thread).reference(&jvm::ROTATION_MONITOR);
    match monitor.filter(|_| !was_due && output::is_rotation_due()) {
        Some(monitor) => sync::with_lock(thread, &monitor, |thread| sync::notify_all(thread, &monitor)),
        None => Ok(()),
    }
}
