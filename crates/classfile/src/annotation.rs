//! Annotations, kept as the raw bytes that the class library parses.
//!
//! A malformed annotation is no format error (JVMS 4.8); it only ends the iteration over their types.

use crate::error::{Result, reject};
use crate::reader::Reader;
use crate::{ConstantPool, Utf8};

/// The bodies of the annotation attributes that classes, fields, methods and record components share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Annotations<'a> {
    /// `RuntimeVisibleAnnotations`.
    pub visible: Option<&'a [u8]>,
    /// `RuntimeVisibleTypeAnnotations`.
    pub visible_type: Option<&'a [u8]>,
}

impl<'a> Annotations<'a> {
    /// The descriptors of the visible annotations, such as `Ljdk/internal/vm/annotation/Stable;`.
    pub fn types<'p>(&self, pool: &'p ConstantPool<'a>) -> AnnotationTypes<'a, 'p> {
        let mut reader = Reader(self.visible.unwrap_or(&[0, 0]));
        AnnotationTypes { remaining: reader.u16().unwrap_or(0), reader, pool }
    }

    /// The first element of the visible annotation with this descriptor, if that is a string.
    pub fn string_element(&self, pool: &ConstantPool<'a>, descriptor: &[u8]) -> Option<Utf8<'a>> {
        pool.utf8(self.first_element(pool, descriptor, b's')?)
    }

    /// The same for a `boolean`.
    pub fn boolean_element(&self, pool: &ConstantPool<'a>, descriptor: &[u8]) -> Option<bool> {
        Some(!matches!(pool.get(self.first_element(pool, descriptor, b'Z')?), crate::Constant::Integer(0)))
    }

    /// The index of the element's constant, if the element has this tag.
    fn first_element(&self, pool: &ConstantPool<'a>, descriptor: &[u8], wanted: u8) -> Option<u16> {
        let mut types = self.types(pool);
        let start =
            std::iter::from_fn(|| Some((types.reader.0, types.next()?))).find(|it| it.1.as_bytes() == descriptor)?;
        match *start.0 {
            // The type, the number of elements, and the first one's name, tag and value.
            [_, _, many, few, _, _, tag, high, low, ..] if (many, few) != (0, 0) && tag == wanted => {
                Some(u16::from_be_bytes([high, low]))
            }
            _ => None,
        }
    }
}

pub struct AnnotationTypes<'a, 'p> {
    reader: Reader<'a>,
    remaining: u16,
    pool: &'p ConstantPool<'a>,
}

impl<'a> Iterator for AnnotationTypes<'a, '_> {
    type Item = Utf8<'a>;

    fn next(&mut self) -> Option<Utf8<'a>> {
        self.remaining = self.remaining.checked_sub(1)?;
        let descriptor = self.pool.utf8(self.reader.u16().ok()?)?;
        if self.reader.u16().and_then(|pairs| walk_values(&mut self.reader, pairs, true, &mut |_| {})).is_err() {
            self.remaining = 0;
        }
        Some(descriptor)
    }
}

/// The layouts of the attributes that hold annotations (JVMS 4.7.16 to 4.7.22).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnnotationFormat {
    Declarations,
    Parameters,
    Types,
    Default,
}

impl AnnotationFormat {
    /// A copy of an attribute's body with each constant pool index replaced, as far as the body is well formed.
    pub fn renumber(self, body: &[u8], mut replace: impl FnMut(u16) -> u16) -> Vec<u8> {
        let mut copy = body.to_vec();
        _ = self.walk(&mut Reader(body), &mut |after_index| {
            if let Some(index) = copy[..body.len() - after_index.0.len()].last_chunk_mut() {
                *index = replace(u16::from_be_bytes(*index)).to_be_bytes();
            }
        });
        copy
    }

    /// `visit` is called after each constant pool index is read.
    fn walk(self, reader: &mut Reader, visit: &mut impl FnMut(&Reader)) -> Result<()> {
        match self {
            Self::Default => walk_values(reader, 1, false, visit),
            Self::Parameters => (0..reader.u8()?).try_for_each(|_| Self::Declarations.walk(reader, visit)),
            Self::Declarations | Self::Types => (0..reader.u16()?).try_for_each(|_| {
                if self == Self::Types {
                    skip_target(reader)?;
                }
                pass_index(reader, visit)?;
                reader.u16().and_then(|pairs| walk_values(reader, pairs, true, visit))
            }),
        }
    }
}

fn pass_index(reader: &mut Reader, visit: &mut impl FnMut(&Reader)) -> Result<()> {
    reader.u16().map(|_| visit(reader))
}

/// Skips the `target_info` and `type_path` of a type annotation.
fn skip_target(reader: &mut Reader) -> Result<()> {
    let length = match reader.u8()? {
        0x13..=0x15 => 0,
        0x00 | 0x01 | 0x16 => 1,
        0x10..=0x12 | 0x17 | 0x42..=0x46 => 2,
        0x47..=0x4b => 3,
        0x40 | 0x41 => 6 * usize::from(reader.u16()?),
        target => reject!("Unknown target {target} of a type annotation"),
    };
    reader.bytes(length)?;
    reader.u8().and_then(|steps| reader.bytes(2 * usize::from(steps))).map(drop)
}

/// Passes element values, each after its name if they are `named`. Nesting is the file's choice, so this must not use
/// the call stack.
fn walk_values(
    reader: &mut Reader,
    mut remaining: u16,
    mut named: bool,
    visit: &mut impl FnMut(&Reader),
) -> Result<()> {
    let mut enclosing = Vec::new();
    loop {
        while remaining == 0 {
            let Some(outer) = enclosing.pop() else { return Ok(()) };
            (remaining, named) = outer;
        }
        remaining -= 1;
        if named {
            pass_index(reader, visit)?;
        }
        let tag = reader.u8()?;
        if tag != b'[' {
            pass_index(reader, visit)?;
        }
        match tag {
            b'e' => pass_index(reader, visit)?,
            b'@' | b'[' => {
                enclosing.push((remaining, named));
                (remaining, named) = (reader.u16()?, tag == b'@');
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::AnnotationFormat::*;

    /// An annotation with an enum, and an array of a string and a nested annotation. `high` is the upper byte of each index.
    fn annotation(high: u8) -> Vec<u8> {
        let nested = [b'@', high, 7, 0, 1, high, 8, b'I', high, 9];
        [&[high, 1, 0, 2, high, 2, b'e', high, 3, high, 4, high, 5, b'[', 0, 2, b's', high, 6], &nested[..]].concat()
    }

    #[test]
    fn only_constant_indexes_are_renumbered() {
        let local_variable = [0, 1, 0x40, 0, 1, 0, 1, 0, 2, 0, 3, 1, 3, 0];
        let heads: [(_, &[u8]); 4] =
            [(Declarations, &[0, 1]), (Parameters, &[2, 0, 0, 0, 1]), (Types, &local_variable), (Default, b"@")];
        for (format, head) in heads {
            let [before, after] = [0, 1].map(|high| [head, &annotation(high)].concat());
            assert_eq!(format.renumber(&before, |index| index + 256), after);
            for length in 0..before.len() {
                assert_eq!(format.renumber(&before[..length], |index| index), before[..length]);
            }
        }
    }
}
