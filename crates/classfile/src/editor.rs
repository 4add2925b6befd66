//! Small edits of a class file that has been parsed: new members, and changed flags and references.
//!
//! New constants go at the end of the pool, so nothing that is there has to be renumbered.

use crate::error::Result;
use crate::reader::Reader;
use crate::{ClassFile, ConstantPool, FieldFlags, MethodFlags};

/// The magic number and the version.
const HEADER_BYTES: usize = 8;
const UTF8_TAG: u8 = 1;

pub struct Editor<'a> {
    file: &'a ClassFile<'a>,
    header: &'a [u8],
    pool: Section,
    /// From the access flags to the interfaces.
    identity: &'a [u8],
    fields: Section,
    methods: Section,
    /// Where each method that the file had starts in its section.
    method_starts: Vec<usize>,
    attributes: &'a [u8],
}

/// A table of the file, without the count that precedes it.
struct Section {
    count: usize,
    bytes: Vec<u8>,
}

/// The code of a new method. It has no branches, so it needs no stack map.
#[derive(Clone, Copy)]
pub struct NewCode<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
}

impl Section {
    fn extend(&mut self, numbers: &[u16]) {
        self.bytes.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
    }

    /// Reads a table of fields or methods, and where each starts.
    fn of_members(reader: &mut Reader) -> Result<(Self, Vec<usize>)> {
        let (count, bytes, mut starts) = (reader.u16()?.into(), reader.0, Vec::new());
        for _ in 0..count {
            starts.push(bytes.len() - reader.0.len());
            reader.bytes(6)?;
            for _ in 0..reader.u16()? {
                reader.u16().and_then(|_| reader.u32()).and_then(|length| reader.bytes(length as usize))?;
            }
        }
        Ok((Self { count, bytes: bytes[..bytes.len() - reader.0.len()].to_vec() }, starts))
    }
}

impl<'a> Editor<'a> {
    /// `file` is what `bytes` parse to.
    pub fn new(file: &'a ClassFile<'a>, bytes: &'a [u8]) -> Result<Self> {
        let reader = &mut Reader(bytes);
        let (header, counted_pool) = (reader.bytes(HEADER_BYTES)?, reader.0);
        ConstantPool::read(reader, file.version)?;
        let pool =
            Section { count: file.pool.len(), bytes: counted_pool[2..counted_pool.len() - reader.0.len()].into() };
        let identity = reader.bytes(8 + 2 * file.interfaces.len())?;
        let ((fields, _), (methods, method_starts)) = (Section::of_members(reader)?, Section::of_members(reader)?);
        Ok(Self { file, header, pool, identity, fields, methods, method_starts, attributes: reader.rest() })
    }

    fn add_text(&mut self, ascii: &str) -> u16 {
        self.pool.bytes.push(UTF8_TAG);
        self.pool.extend(&[ascii.len() as u16]);
        self.pool.bytes.extend(ascii.as_bytes());
        self.pool.count += 1;
        (self.pool.count - 1) as u16
    }

    pub fn add_field(&mut self, flags: FieldFlags, name: &str, descriptor: &str) {
        let heading = [flags.bits(), self.add_text(name), self.add_text(descriptor), 0];
        self.fields.extend(&heading);
        self.fields.count += 1;
    }

    pub fn add_method(&mut self, flags: MethodFlags, name: &str, descriptor: &str, code: Option<NewCode>) {
        let heading = [flags.bits(), self.add_text(name), self.add_text(descriptor), code.is_some().into()];
        self.methods.extend(&heading);
        self.methods.count += 1;
        if let Some(NewCode { max_stack, max_locals, bytecode }) = code {
            let (attribute, length) = (self.add_text("Code"), bytecode.len() as u16);
            // Both lengths have four bytes. No handlers and no attributes follow the code.
            self.methods.extend(&[attribute, 0, 12 + length, max_stack, max_locals, 0, length]);
            self.methods.bytes.extend(bytecode);
            self.methods.extend(&[0, 0]);
        }
    }

    /// Clears flags in each method that the file had.
    pub fn clear_method_flags(&mut self, flags: MethodFlags) {
        for &start in &self.method_starts {
            let bytes = &mut self.methods.bytes[start..start + 2];
            bytes.iter_mut().zip(flags.bits().to_be_bytes()).for_each(|(byte, mask)| *byte &= !mask);
        }
    }

    /// Makes the reference to a member at this index of the pool name the file's own class.
    pub fn redirect_to_own_class(&mut self, member: u16) {
        let class = self.file.pool.offset_of(member) + 1;
        self.pool.bytes[class..class + 2].copy_from_slice(&self.file.this_class.to_be_bytes());
    }

    /// `None` if a table has become too long for a class file.
    pub fn finish(self) -> Option<Vec<u8>> {
        let count = |section: &Section| u16::try_from(section.count).ok().map(u16::to_be_bytes);
        let Self { header, pool, identity, fields, methods, attributes, .. } = &self;
        let members = [&count(fields)?[..], &fields.bytes, &count(methods)?, &methods.bytes].concat();
        Some([header, &count(pool)?[..], &pool.bytes, identity, &members, attributes].concat())
    }
}
