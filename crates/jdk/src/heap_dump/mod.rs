//! Heap dumps in HPROF, the format that heap analyzers read.
//!
//! A dump is written while the world is stopped, by a thread that runs no Java code and allocates no object, so it works
//! in a full heap. It streams: beside the mark bits, it keeps only tables of classes, methods, threads and roots.

mod contents;
mod hprof;
mod stacks;

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use mutator::Thread;
use os::outln;
use runtime::collection;

use crate::library::jdk;
use crate::options::Value;
use crate::private_files::{self, reason, with_process_id};

pub const GZIP_LEVELS: std::ops::RangeInclusive<u32> = 1..=9;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// What survives a full collection.
    Live,
    /// Without a collection: also what only weak references and unloadable classes still lead to.
    All,
    /// For the thread that has just found the heap or the metadata exhausted.
    Exhausted,
}

pub struct Request<'a> {
    pub path: &'a Path,
    pub scope: Scope,
    /// One of [`GZIP_LEVELS`].
    pub gzip_level: Option<u32>,
    pub overwrites: bool,
}

pub struct Written {
    bytes: u64,
    time: Duration,
    cut_arrays: usize,
}

impl Display for Written {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        if self.cut_arrays > 0 {
            writeln!(out, "{} arrays are cut short, as the format has room for 4 GiB of each", self.cut_arrays)?;
        }
        write!(out, "Heap dump file created [{} bytes in {:.3} secs]", self.bytes, self.time.as_secs_f64())
    }
}

impl Request<'_> {
    /// A file that cannot be completed is removed.
    pub fn write(&self, thread: &mut Thread) -> Result<Written, String> {
        let (start, path) = (Instant::now(), self.path);
        // Opening a pipe waits for its reader.
        let file = thread.blocking(|| private_files::create(path, self.overwrites));
        let file = file.map_err(|error| format!("Unable to create {}: {}", path.display(), reason(&error)))?;
        let mut file = Counting { file, bytes: 0 };
        match self.write_to(thread, &mut file) {
            Ok(cut_arrays) => Ok(Written { bytes: file.bytes, time: start.elapsed(), cut_arrays }),
            Err(error) => {
                let fate = if private_files::discard(&file.file, path) { ". It has been removed" } else { "" };
                Err(format!("Dump file is incomplete: {}{fate}", reason(&error)))
            }
        }
    }

    /// As [`Self::write`], with the lines that a tool shows.
    pub fn report(&self, thread: &mut Thread) -> String {
        format!("{}\n{}\n", self.opening(), self.outcome(thread))
    }

    fn opening(&self) -> String {
        format!("Dumping heap to {} ...", self.path.display())
    }

    fn outcome(&self, thread: &mut Thread) -> String {
        self.write(thread).map_or_else(|message| message, |written| written.to_string())
    }

    fn write_to(&self, thread: &mut Thread, file: &mut Counting) -> io::Result<usize> {
        let mut world = thread.stop_the_world();
        if self.scope == Scope::Live {
            collection::collect_stopped(&mut world, "Heap Dump Initiated GC");
        }
        let Some(level) = self.gzip_level else { return contents::write(&world, self.scope, file) };
        let mut compressor = GzEncoder::new(file, Compression::new(level));
        let cut_arrays = contents::write(&world, self.scope, &mut compressor)?;
        compressor.finish().map(|_| cut_arrays)
    }
}

/// For `-XX:+HeapDumpOnOutOfMemoryError`.
pub fn on_exhaustion(thread: &mut Thread) {
    let gzip_level = match jdk().options.given("HeapDumpGzipLevel") {
        Some(Value::Integer(level)) => level.try_into().ok().filter(|level| GZIP_LEVELS.contains(level)),
        _ => None,
    };
    let name = format!("java_pid{}.hprof{}", std::process::id(), if gzip_level.is_some() { ".gz" } else { "" });
    let given = match jdk().options.given("HeapDumpPath") {
        Some(Value::Text(path)) => PathBuf::from(with_process_id(path.as_bytes())),
        _ => PathBuf::new(),
    };
    let path = if given.as_os_str().is_empty() || given.is_dir() { given.join(name) } else { given };
    let request = Request { path: &path, scope: Scope::Exhausted, gzip_level, overwrites: false };
    outln!("{}", request.opening());
    outln!("{}", request.outcome(thread));
}

/// A pipe has no length to ask for.
struct Counting {
    file: File,
    bytes: u64,
}

impl Write for Counting {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|&count| self.bytes += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
