//! The helper thread of the read-ahead. It is no Java thread, and whatever it cannot read it leaves to the loaders.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use flate2::{Decompress, FlushDecompress, Status};
use metadata::DigestedFile;
use rawzip::{CompressionMethod, FileReader, ZipArchive, ZipArchiveEntryWayfinder};
use xxhash_rust::xxh3::xxh3_64;

use super::shelf::{self, Entry, LARGEST_DEFLATED};
use super::{BATCH, ReadAhead};

/// A program that loads none of the expected classes for so long is past its start.
const PATIENCE: Duration = Duration::from_secs(3);
const LARGEST_FILE: u64 = 256 << 10;
/// What a few batches of classes take.
const METADATA_LEAD: usize = 1 << 20;
const STACK_BYTES: usize = 256 << 10;

pub(super) enum Request {
    /// The program has defined a class from this file.
    Jar(PathBuf),
    Batch(usize),
}

#[derive(Clone, Copy)]
enum Place {
    /// In none of the jars so far.
    Unknown {
        is_wanted: bool,
    },
    Known {
        jar: u32,
        entry: ZipArchiveEntryWayfinder,
        is_deflated: bool,
    },
}

struct Reader {
    ahead: &'static ReadAhead,
    jars: Vec<ZipArchive<FileReader>>,
    /// By position.
    places: Vec<(u64, Place)>,
    inflater: Decompress,
}

pub(super) fn spawn(ahead: fn() -> &'static ReadAhead) -> Option<Sender<Request>> {
    let (sender, requests) = channel();
    let builder = std::thread::Builder::new().name("Class Reader".into()).stack_size(STACK_BYTES);
    builder.spawn(move || serve(ahead(), &requests)).ok().map(|_| sender)
}

fn serve(ahead: &'static ReadAhead, requests: &Receiver<Request>) {
    // So the jars take none of the program's descriptors, and closing one ends none of its locks on the file.
    // SAFETY: the thread uses only the jars that it opens.
    if !unsafe { os::thread::keep_descriptors_apart() } {
        return;
    }
    let mut places = vec![(0, Place::Unknown { is_wanted: false }); ahead.expected.len()];
    ahead.expected.iter().for_each(|(&class, &position)| places[position as usize].0 = class);
    let mut reader = Reader { ahead, jars: Vec::new(), places, inflater: Decompress::new(false) };
    while let Ok(request) = requests.recv_timeout(PATIENCE) {
        match request {
            Request::Jar(path) => _ = reader.add_jar(&path),
            Request::Batch(batch) => (batch * BATCH..).take(BATCH).for_each(|position| _ = reader.read(position)),
        }
        metadata::populate_ahead(METADATA_LEAD);
    }
    shelf::clear();
}

impl Reader {
    fn add_jar(&mut self, path: &Path) -> Option<()> {
        // Opening a pipe would be seen at its other end.
        let file = path.is_file().then(|| File::open(path).ok())??;
        let (mut buffer, mut wanted) = (vec![0; rawzip::RECOMMENDED_BUFFER_SIZE], Vec::new());
        let (jar, archive) = (self.jars.len() as u32, ZipArchive::from_file(file, &mut buffer).ok()?);
        let mut entries = archive.entries(&mut buffer);
        while let Ok(Some(record)) = entries.next_entry() {
            let name = record.file_path().as_ref().strip_suffix(b".class").map(xxh3_64);
            let Some(&position) = name.and_then(|name| self.ahead.expected.get(&name)) else { continue };
            let place = &mut self.places[position as usize].1;
            if let Place::Unknown { is_wanted } = *place {
                let is_deflated = record.compression_method() == CompressionMethod::DEFLATE;
                *place = Place::Known { jar, entry: record.wayfinder(), is_deflated };
                wanted.extend(is_wanted.then_some(position as usize));
            }
        }
        self.jars.push(archive);
        wanted.sort_unstable();
        wanted.into_iter().for_each(|position| _ = self.read(position));
        Some(())
    }

    fn read(&mut self, position: usize) -> Option<()> {
        let (class, place) = self.places.get_mut(position)?;
        let Place::Known { jar, entry, is_deflated } = *place else {
            *place = Place::Unknown { is_wanted: true };
            return None;
        };
        let is_small =
            entry.compressed_size_hint() <= LARGEST_DEFLATED as u64 && entry.uncompressed_size_hint() <= LARGEST_FILE;
        (is_small && !self.ahead.run.lock().defined.contains(class)).then_some(())?;
        let mut stored = vec![0; entry.compressed_size_hint() as usize];
        self.jars[jar as usize].get_entry(entry).ok()?.reader().read_exact(&mut stored).ok()?;
        let (bytes, deflated) = match is_deflated {
            true => (self.inflate(&stored, entry.uncompressed_size_hint() as usize)?, stored),
            false => (stored, Vec::new()),
        };
        shelf::put(position, Entry { file: DigestedFile::new(bytes), deflated });
        Some(())
    }

    /// `None` unless the input is one stream and nothing else.
    fn inflate(&mut self, deflated: &[u8], size: usize) -> Option<Vec<u8>> {
        // The fast loop of the inflater needs room for the longest match.
        let mut bytes = Vec::with_capacity(size + 300);
        self.inflater.reset(false);
        let status = self.inflater.decompress_vec(deflated, &mut bytes, FlushDecompress::Finish).ok()?;
        (status == Status::StreamEnd && self.inflater.total_in() == deflated.len() as u64).then_some(bytes)
    }
}
