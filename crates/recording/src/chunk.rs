//! Writing one chunk: a file that holds events, all the constants that they name, and the description of their types.
//!
//! Readers follow a chunk as it grows, and trust only what its header covers. So a flush writes all else first, and the
//! header's state byte works as a sequence lock around the header's update.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::buffer::Buffer;
use crate::constant::{Constant, Key};
use crate::encoding::{put_number, with_size};
use crate::schema::Schema;

/// A tick is a nanosecond.
pub const TICKS_PER_SECOND: u64 = 1_000_000_000;

const MAGIC_AND_VERSION: &[u8; 8] = b"FLR\0\0\x02\0\x01";
const HEADER_BYTES: usize = 68;
const STATE_OFFSET: u64 = 64;
/// Any other state counts the flushes.
const FINISHED: u8 = 0;
const UPDATING: u8 = 255;
const COMPRESSED_INTEGERS: u8 = 1;
const FINAL_CHUNK: u8 = 2;

const METADATA_EVENT: u64 = 0;
const CHECKPOINT_EVENT: u64 = 1;
const ENDS_FLUSH: u8 = 1;
const HAS_HEADER: u8 = 2;

/// One instant on both clocks.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    pub ticks: u64,
    pub nanos_since_epoch: u64,
}

/// The library's description of all types. Each has a greater id than the one before.
#[derive(Clone, Default)]
pub struct Descriptor {
    pub id: u64,
    pub bytes: Arc<[u8]>,
}

pub struct Chunk {
    file: File,
    start: Moment,
    header_type: u64,
    size: u64,
    state: u8,
    last_checkpoint: u64,
    /// The id of the last descriptor, and its offset.
    metadata: Option<(u64, u64)>,
    written: FxHashSet<Key>,
    /// How many strings of each generation have been written.
    written_strings: FxHashMap<u64, usize>,
    /// Whether a write has failed, so that events may lack their constants.
    is_damaged: bool,
    /// Whether a stream should wait for no further chunk.
    pub is_final: bool,
}

impl Chunk {
    /// A file that exists is emptied and keeps its permissions. A new one is private to the user.
    pub fn create(path: &Path, start: Moment, schema: &Schema) -> io::Result<Self> {
        let chunk = Self {
            file: File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?,
            start,
            header_type: schema.expect("jdk.types.ChunkHeader").id,
            size: HEADER_BYTES as u64,
            state: 1,
            last_checkpoint: 0,
            metadata: None,
            written: FxHashSet::default(),
            written_strings: FxHashMap::default(),
            is_damaged: false,
            is_final: false,
        };
        chunk.file.write_all_at(&chunk.header(chunk.size, start), 0).map(|()| chunk)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Adds the events, and the constants that are new to this chunk. If that fails they are lost, and the chunk is as
    /// it was.
    pub fn write(&mut self, buffers: &[Buffer], now: Moment) -> io::Result<()> {
        if std::mem::take(&mut self.is_damaged) {
            (self.written, self.written_strings) = Default::default();
        }
        let mut pending: Vec<Constant> = buffers.iter().flat_map(|it| it.constants.values().cloned()).collect();
        for table in buffers.iter().flat_map(|buffer| &buffer.string_tables) {
            let count = self.written_strings.entry(table.generation).or_default();
            let strings = table.after(*count);
            *count += strings.len();
            pending.extend(strings);
        }
        let mut pools = BTreeMap::<u64, Vec<Constant>>::new();
        while let Some(constant) = pending.pop() {
            if self.written.insert(constant.key()) {
                pending.extend_from_slice(constant.named());
                pools.entry(constant.key().0).or_default().push(constant);
            }
        }
        let mut bytes = if pools.is_empty() { Vec::new() } else { self.checkpoint(&pools, 0, now) };
        let checkpoint = if pools.is_empty() { self.last_checkpoint } else { self.size };
        buffers.iter().for_each(|buffer| bytes.extend(&buffer.events));
        self.append(&bytes).inspect_err(|_| self.is_damaged = true)?;
        self.last_checkpoint = checkpoint;
        Ok(())
    }

    /// Lets readers see all that has been written.
    pub fn flush(&mut self, descriptor: &Descriptor, now: Moment) -> io::Result<()> {
        self.state = self.state % (UPDATING - 1) + 1;
        self.publish(descriptor, now)
    }

    pub fn finish(mut self, descriptor: &Descriptor, now: Moment) -> io::Result<()> {
        self.state = FINISHED;
        let published = self.publish(descriptor, now);
        // Readers refuse a chunk that lacks either, and with it any dump that it is part of.
        if self.metadata.is_none() || self.last_checkpoint == 0 {
            self.file.set_len(0)?;
        }
        published
    }

    /// On a full disk the header is updated all the same, since that takes no room.
    fn publish(&mut self, descriptor: &Descriptor, now: Moment) -> io::Result<()> {
        let appended = self.describe_types(descriptor, now).and(self.repeat_header(now));
        let mut header = self.header(self.size, now);
        header[STATE_OFFSET as usize] = UPDATING;
        self.file.write_all_at(&[UPDATING], STATE_OFFSET)?;
        self.file.write_all_at(&header, 0)?;
        self.file.write_all_at(&[self.state], STATE_OFFSET).and(appended)
    }

    /// Appends the descriptor, unless the chunk has it.
    pub fn describe_types(&mut self, descriptor: &Descriptor, now: Moment) -> io::Result<()> {
        if self.metadata.is_none_or(|(id, _)| id != descriptor.id) {
            let (offset, mut body) = (self.size, Vec::new());
            [METADATA_EVENT, now.ticks, 0, descriptor.id].into_iter().for_each(|it| put_number(&mut body, it));
            body.extend_from_slice(&descriptor.bytes);
            self.append(&with_size(&body))?;
            self.metadata = Some((descriptor.id, offset));
        }
        Ok(())
    }

    /// A stream over JMX gets only what is appended, so the header is repeated at the end of a checkpoint.
    fn repeat_header(&mut self, now: Moment) -> io::Result<()> {
        let room = [&[HEADER_BYTES as u8][..], &[0; HEADER_BYTES]].concat();
        let pools = [(self.header_type, vec![Constant::new((self.header_type, 1), room, Vec::new())])].into();
        let mut event = self.checkpoint(&pools, HAS_HEADER | if self.state == FINISHED { 0 } else { ENDS_FLUSH }, now);
        let before = std::mem::replace(&mut self.last_checkpoint, self.size);
        let header = self.header(self.size + event.len() as u64, now);
        event.splice(event.len() - HEADER_BYTES.., header);
        self.append(&event).inspect_err(|_| self.last_checkpoint = before)
    }

    /// The event for the end of the chunk. Checkpoints form a list, from the last to the first.
    fn checkpoint(&self, pools: &BTreeMap<u64, Vec<Constant>>, flags: u8, now: Moment) -> Vec<u8> {
        let back = if self.last_checkpoint == 0 { 0 } else { self.last_checkpoint.wrapping_sub(self.size) };
        let mut body = Vec::new();
        let heading = [CHECKPOINT_EVENT, now.ticks, 0, back, flags.into(), pools.len() as u64];
        heading.into_iter().for_each(|number| put_number(&mut body, number));
        for (&type_id, constants) in pools {
            put_number(&mut body, type_id);
            put_number(&mut body, constants.len() as u64);
            for constant in constants {
                put_number(&mut body, constant.id());
                body.extend(constant.bytes());
            }
        }
        with_size(&body)
    }

    fn header(&self, size: u64, now: Moment) -> Vec<u8> {
        let Moment { ticks, nanos_since_epoch: start } = self.start;
        let (metadata, duration) = (self.metadata.map_or(0, |it| it.1), now.nanos_since_epoch.saturating_sub(start));
        let numbers = [size, self.last_checkpoint, metadata, start, duration, ticks, TICKS_PER_SECOND];
        let flags = COMPRESSED_INTEGERS | if self.is_final { FINAL_CHUNK } else { 0 };
        [MAGIC_AND_VERSION, numbers.map(u64::to_be_bytes).as_flattened(), &[self.state, 0, 0, flags]].concat()
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.size).inspect_err(|_| _ = self.file.set_len(self.size))?;
        self.size += bytes.len() as u64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_chunk_gets_the_constants_of_its_events_once() {
        let (folder, schema) = (tempfile::tempdir().unwrap(), Schema::of(&["jdk.types.ChunkHeader"]));
        let inner = Constant::new((20, 1), b"inner".into(), Vec::new());
        let mut buffers = [Buffer::default()];
        buffers[0].add(b"event", [Constant::new((21, 1), b"outer".into(), vec![inner])]);
        for name in ["first", "second"] {
            let (path, now) = (folder.path().join(name), Moment::default());
            let mut chunk = Chunk::create(&path, now, &schema).unwrap();
            (0..2).for_each(|_| chunk.write(&buffers, now).unwrap());
            chunk.finish(&Descriptor::default(), now).unwrap();
            let bytes = std::fs::read(path).unwrap();
            let count = |word: &[u8; 5]| bytes.windows(5).filter(|it| it == word).count();
            assert_eq!([b"event", b"outer", b"inner"].map(count), [2, 1, 1]);
            assert_eq!((&bytes[8..16], bytes[64]), (&bytes.len().to_be_bytes()[..], FINISHED));
            assert!(bytes.ends_with(&bytes[..HEADER_BYTES]));
        }
    }
}
