//! Where events go: to the chunk that the library has named, or nowhere but the buffers while it has named none.
//!
//! The library's periodic thread writes them, and so does any thread that finds the buffers filling up as it commits an
//! event in Java. One that commits an event of the VM cannot wait, and wakes the *writer*. Files are written, and their
//! lock is taken, only in the safe state or by that thread, which the VM does not know.

use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use mutator::Thread;
use recording::{Buffer, Chunk, Descriptor, Moment, fields};

use super::emission::Wanted;
use super::state::{self, recorder, ticks};
use super::{log, string_pool, traces};

#[derive(Default)]
struct Output {
    path: Option<PathBuf>,
    chunk: Option<Chunk>,
    start: Moment,
    descriptor: Descriptor,
    /// Whether the last write failed, and has been reported.
    has_failed: bool,
}

static OUTPUT: LazyLock<parking_lot::Mutex<Output>> = LazyLock::new(Default::default);
/// The size of the open chunk, or zero if there is none.
static CHUNK_BYTES: AtomicU64 = AtomicU64::new(0);
/// The size from which the library should start another chunk.
pub static ROTATION_BYTES: AtomicU64 = AtomicU64::new(u64::MAX);

fn locked<R>(action: impl FnOnce(&mut Output) -> R) -> R {
    let mut output = OUTPUT.lock();
    let result = action(&mut output);
    CHUNK_BYTES.store(output.chunk.as_ref().map_or(0, Chunk::size), Relaxed);
    result
}

fn with_output<R: Send>(thread: &mut Thread, action: impl FnOnce(&mut Output) -> R + Send) -> R {
    thread.blocking(|| locked(action))
}

/// If the system has no thread for it, bursts of events are lost, and that is reported.
fn start_writer() {
    let write = || loop {
        std::thread::park();
        locked(Output::write_full_buffers);
    };
    if recorder().writer.get().is_none()
        && let Ok(writer) = std::thread::Builder::new().name("JFR Writer".into()).spawn(write)
    {
        recorder().writer.get_or_init(|| writer.thread().clone());
    }
}

/// The time of day, which never repeats or goes back, since the library orders chunks by it.
pub fn nanos_since_epoch() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    let later = |last: u64| now.max(last + 1);
    later(LAST.fetch_update(Relaxed, Relaxed, |last| Some(later(last))).unwrap_or(0))
}

fn now() -> Moment {
    Moment { nanos_since_epoch: nanos_since_epoch(), ticks: ticks() }
}

impl Output {
    fn report(&mut self, outcome: io::Result<()>) {
        let had_failed = std::mem::replace(&mut self.has_failed, outcome.is_err());
        if let (Err(error), Some(path), false) = (outcome, &self.path, had_failed) {
            log::warn(format_args!("Could not write to {}, so events are lost: {error}", path.display()));
        }
    }

    fn write(&mut self, take: impl FnOnce() -> Vec<Buffer>) -> io::Result<()> {
        let Some(chunk) = self.chunk.as_mut() else { return Ok(()) };
        // The types come first, so that a disk which fills up leaves events that can be read.
        let described = chunk.describe_types(&self.descriptor, now());
        described.and(chunk.write(&take(), now()))
    }

    fn write_full_buffers(&mut self) {
        if let failed @ Err(_) = self.write(|| recorder().storage.take_full()) {
            self.report(failed);
        }
    }

    /// Ends the open chunk, and starts the next at the same moment.
    fn switch_to(&mut self, path: Option<PathBuf>) {
        let recorder = recorder();
        let written = self.write(|| recorder.storage.take_all());
        self.start = now();
        if let Some(chunk) = self.chunk.take() {
            self.report(written.and(chunk.finish(&self.descriptor, self.start)));
        } else {
            // What a recording in memory has overwritten is no loss.
            recorder.storage.take_dropped_bytes();
        }
        self.path = path;
        if let Some(path) = self.path.as_ref().filter(|_| recorder.is_recording()) {
            // The types come first, so that a disk which fills up leaves a chunk that can be read.
            let created = Chunk::create(path, self.start, &recorder.encoder.schema)
                .and_then(|chunk| self.chunk.insert(chunk).describe_types(&self.descriptor, self.start));
            self.report(created);
        }
    }
}

pub fn begin_recording(thread: &mut Thread) {
    string_pool::start_generation(thread);
    with_output(thread, |output| {
        start_writer();
        recorder().storage.take_all();
        recorder().sessions.fetch_add(1, Relaxed);
        recorder().is_recording.store(true, Relaxed);
        output.switch_to(output.path.clone());
    });
}

pub fn end_recording(thread: &mut Thread) {
    recorder().is_recording.store(false, Relaxed);
    with_output(thread, |output| {
        output.switch_to(None);
        recorder().storage.take_all();
    });
    string_pool::start_generation(thread);
    traces::forget_all();
}

/// Completes the open chunk of a VM that halts without its shutdown hooks, so that the repository can be read.
pub fn end(thread: &mut Thread) {
    if state::is_in_use() && recorder().is_recording() {
        mark_chunk_final(thread);
        end_recording(thread);
    }
}

pub fn set_output(thread: &mut Thread, path: Option<PathBuf>) {
    report_dropped_events(thread);
    with_output(thread, |output| output.switch_to(path));
    string_pool::start_generation(thread);
}

pub fn mark_chunk_final(thread: &mut Thread) {
    with_output(thread, |output| output.chunk.iter_mut().for_each(|chunk| chunk.is_final = true));
}

pub fn chunk_start_nanos(thread: &mut Thread) -> u64 {
    with_output(thread, |output| output.start.nanos_since_epoch)
}

pub fn set_descriptor(thread: &mut Thread, bytes: Vec<u8>) {
    with_output(thread, |it| it.descriptor = Descriptor { id: it.descriptor.id + 1, bytes: bytes.into() });
}

/// Lets streams see all events so far.
pub fn flush(thread: &mut Thread) {
    report_dropped_events(thread);
    with_output(thread, |output| {
        let written = output.write(|| recorder().storage.take_all());
        let flushed = output.chunk.as_mut().map_or(Ok(()), |chunk| chunk.flush(&output.descriptor, now()));
        output.report(written.and(flushed));
    });
}

/// Writes the buffers that are full, if a chunk is open.
pub fn write_full_buffers(thread: &mut Thread) {
    if CHUNK_BYTES.load(Relaxed) != 0 {
        with_output(thread, Output::write_full_buffers);
    }
}

pub fn is_rotation_due() -> bool {
    CHUNK_BYTES.load(Relaxed) > ROTATION_BYTES.load(Relaxed)
}

fn report_dropped_events(thread: &Thread) {
    if let bytes @ 1.. = recorder().storage.take_dropped_bytes()
        && CHUNK_BYTES.load(Relaxed) != 0
    {
        report_loss(thread, bytes as u64);
    }
}

pub fn report_loss(thread: &Thread, bytes: u64) {
    static TOTAL: AtomicU64 = AtomicU64::new(0);
    let total = TOTAL.fetch_add(bytes, Relaxed) + bytes;
    Wanted::now("jdk.DataLoss").inspect(|it| it.commit_for_vm(thread, &fields!["amount": bytes, "total": total]));
}
