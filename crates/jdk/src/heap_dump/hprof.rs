//! The framing of HPROF 1.0.2: big-endian *records*, each with a tag and a length. The heap is a run of *segments*, which
//! are records that hold *entries*.
//!
//! Lengths are known before the contents are written, so the output need not be able to seek.

use std::io::{self, Write};
use std::time::SystemTime;

use classfile::BasicType;

pub type Id = u64;
pub const ID_BYTES: usize = size_of::<Id>();

/// The most bytes of one entry, with its tag.
pub const LARGEST_ENTRY: usize = u32::MAX as usize;
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Record {
    Text = 0x01,
    LoadClass = 0x02,
    Frame = 0x04,
    Trace = 0x05,
    Segment = 0x1c,
    End = 0x2c,
}

#[derive(Clone, Copy)]
pub enum Entry {
    UnknownRoot = 0xff,
    JniGlobal = 0x01,
    JniLocal = 0x02,
    JavaFrame = 0x03,
    StickyClass = 0x05,
    MonitorUsed = 0x07,
    ThreadObject = 0x08,
    Class = 0x20,
    Instance = 0x21,
    ObjectArray = 0x22,
    PrimitiveArray = 0x23,
}

/// The code of a variable's type, and the bytes of its value.
pub fn type_of(ty: BasicType) -> (u8, usize) {
    match ty {
        BasicType::Reference => (2, ID_BYTES),
        BasicType::Boolean => (4, 1),
        BasicType::Char => (5, 2),
        BasicType::Float => (6, 4),
        BasicType::Double => (7, 8),
        BasicType::Byte => (8, 1),
        BasicType::Short => (9, 2),
        BasicType::Int => (10, 4),
        BasicType::Long => (11, 8),
        BasicType::Void => unreachable!("no variable is void"),
    }
}

/// Writes records first, and then entries. After an error it drops what it is given, so callers need only
/// [check](Self::check) now and then.
pub struct Writer<'a> {
    output: &'a mut dyn Write,
    buffer: Vec<u8>,
    /// Where the length of the segment that is being filled lies in the buffer.
    open_segment: Option<usize>,
    error: Option<io::Error>,
}

impl<'a> Writer<'a> {
    pub fn new(output: &'a mut dyn Write) -> Self {
        let mut writer = Self { output, buffer: Vec::with_capacity(2 * BUFFER_BYTES), open_segment: None, error: None };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        writer.bytes(b"JAVA PROFILE 1.0.2\0").u4(ID_BYTES as u32).value(now.as_millis() as u64, 8);
        writer
    }

    /// Starts a record, of which `bytes` follow.
    pub fn record(&mut self, tag: Record, bytes: usize) -> &mut Self {
        self.close_segment();
        self.u1(tag as u8).u4(0).u4(bytes.try_into().expect("a record is below 4 GiB"))
    }

    /// Starts an entry, of which `bytes` follow. A large one gets a segment of its own, and is not buffered whole.
    pub fn entry(&mut self, tag: Entry, bytes: usize) -> &mut Self {
        if self.buffer.len() + bytes >= BUFFER_BYTES {
            self.close_segment();
            self.flush();
        }
        if bytes >= BUFFER_BYTES {
            self.record(Record::Segment, 1 + bytes);
        } else if self.open_segment.is_none() {
            self.record(Record::Segment, 0);
            self.open_segment = Some(self.buffer.len() - size_of::<u32>());
        }
        self.u1(tag as u8)
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        if self.buffer.len() >= BUFFER_BYTES && self.open_segment.is_none() {
            self.flush();
        }
        self.buffer.extend_from_slice(bytes);
        self
    }

    /// The low `bytes` of the bits.
    #[inline]
    pub fn value(&mut self, bits: u64, bytes: usize) -> &mut Self {
        self.bytes(&bits.to_be_bytes()[size_of::<u64>() - bytes..])
    }

    pub fn u1(&mut self, value: u8) -> &mut Self {
        self.bytes(&[value])
    }

    pub fn u2(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    pub fn u4(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    pub fn id(&mut self, id: Id) -> &mut Self {
        self.bytes(&id.to_be_bytes())
    }

    /// The first error of the output. Nothing more may be written after it has been returned.
    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.record(Record::End, 0).flush();
        self.check()
    }

    fn close_segment(&mut self) {
        if let Some(at) = self.open_segment.take() {
            let (length, entries) = self.buffer[at..].split_at_mut(size_of::<u32>());
            length.copy_from_slice(&(entries.len() as u32).to_be_bytes());
        }
    }

    fn flush(&mut self) {
        if self.error.is_none() {
            self.error = self.output.write_all(&self.buffer).err();
        }
        self.buffer.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_hold_whole_entries_of_any_size() {
        let sizes = [0, 5, BUFFER_BYTES - 40, 100, BUFFER_BYTES - 1, BUFFER_BYTES, 3 * BUFFER_BYTES + 1, 7, 7];
        let mut file = Vec::new();
        let mut writer = Writer::new(&mut file);
        for size in sizes {
            writer.entry(Entry::Instance, 4 + size).u4(size as u32);
            (0..size).for_each(|_| _ = writer.u1(0));
            assert!(writer.buffer.len() < BUFFER_BYTES + 32);
        }
        writer.finish().unwrap();

        let number = |bytes: &[u8]| u32::from_be_bytes(bytes[..4].try_into().unwrap()) as usize;
        let (mut rest, mut found) = (&file[31..], Vec::new());
        while rest[0] == Record::Segment as u8 {
            let mut entries;
            (entries, rest) = rest[9..].split_at(number(&rest[5..]));
            while let [tag, body @ ..] = entries {
                assert_eq!(*tag, Entry::Instance as u8);
                found.push(number(body));
                entries = &body[4 + number(body)..];
            }
        }
        assert_eq!((found.as_slice(), rest), (&sizes[..], &[Record::End as u8, 0, 0, 0, 0, 0, 0, 0, 0][..]));
    }
}
