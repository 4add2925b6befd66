//! Annotations, kept as the raw bytes that the class library parses.
//!
//! A malformed annotation is no format error (JVMS 4.8); it only ends the iteration over their types.

use crate::error::Result;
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
        let mut types = self.types(pool);
        let start =
            std::iter::from_fn(|| Some((types.reader.0, types.next()?))).find(|it| it.1.as_bytes() == descriptor)?;
        match *start.0 {
            // The type, the number of elements, and the first one's name, tag and value.
            [_, _, many, few, _, _, b's', high, low, ..] if (many, few) != (0, 0) => {
                pool.utf8(u16::from_be_bytes([high, low]))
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
        if skip_elements(&mut self.reader).is_err() {
            self.remaining = 0;
        }
        Some(descriptor)
    }
}

/// Skips an annotation's element-value pairs. Nesting is the file's choice, so it must not use the call stack.
fn skip_elements(reader: &mut Reader) -> Result<()> {
    let mut enclosing = Vec::new();
    let (mut remaining, mut named) = (reader.u16()?, true);
    loop {
        while remaining == 0 {
            let Some(outer) = enclosing.pop() else { return Ok(()) };
            (remaining, named) = outer;
        }
        remaining -= 1;
        if named {
            reader.u16()?;
        }
        let (tag, operand) = (reader.u8()?, reader.u16()?);
        match tag {
            b'e' => _ = reader.u16()?,
            b'@' | b'[' => {
                enclosing.push((remaining, named));
                (remaining, named) = if tag == b'@' { (reader.u16()?, true) } else { (operand, false) };
            }
            _ => {}
        }
    }
}
