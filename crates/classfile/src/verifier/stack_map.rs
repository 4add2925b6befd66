//! Reads a `StackMapTable` (JVMS 4.7.4), with the `early_larval` frames of JEP 539.
//!
//! Frames share their locals as linked lists, so the table takes space in proportion to its bytes, and not to the
//! number of frames times the number of locals.

use super::error::{Rejection, check};
use super::frame::Construction;
use super::types::Type;
use super::{ClassVerifier, Hierarchy};
use crate::bytecode::opcode;
use crate::reader::Reader;
use crate::{Code, Constant};
use std::iter::successors;

const SAME_LOCALS_ONE_ITEM: u8 = 64;
const FIRST_RESERVED: u8 = 128;
const EARLY_LARVAL: u8 = 246;
const SAME_LOCALS_ONE_ITEM_EXTENDED: u8 = 247;
/// The three tags below this chop locals, and the three above append.
const SAME_EXTENDED: u8 = 251;
const FULL: u8 = 255;

/// A list of locals: the position of its last in [`StackMap::links`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Locals(Option<u32>);

#[derive(Clone, Copy)]
struct Link {
    before: Locals,
    index: usize,
    local: Type,
    /// Whether this local or one before it is `UninitializedThis`.
    has_uninitialized_this: bool,
}

#[derive(Clone, Default)]
pub(super) struct MapFrame {
    pub bci: u32,
    pub locals: Locals,
    pub stack: Vec<Type>,
    pub construction: Construction,
}

#[derive(Default)]
pub(super) struct StackMap {
    /// In code order.
    pub frames: Vec<MapFrame>,
    links: Vec<Link>,
}

impl StackMap {
    /// The position of the frame at `bci`.
    pub fn find(&self, bci: u32) -> Option<usize> {
        self.frames.binary_search_by_key(&bci, |frame| frame.bci).ok()
    }

    /// Each local with its index, last first. Second halves are left out.
    pub fn locals(&self, locals: Locals) -> impl Iterator<Item = (usize, Type)> {
        successors(self.last(locals), |link| self.last(link.before)).map(|link| (link.index, link.local))
    }

    pub fn slots(&self, locals: Locals) -> usize {
        self.last(locals).map_or(0, |link| link.index + link.local.slots())
    }

    pub fn append(&mut self, before: Locals, local: Type) -> Locals {
        let has_uninitialized_this = local == Type::UninitializedThis || self.has_uninitialized_this(before);
        self.links.push(Link { before, index: self.slots(before), local, has_uninitialized_this });
        Locals(Some(self.links.len() as u32 - 1))
    }

    pub fn has_uninitialized_this(&self, locals: Locals) -> bool {
        self.last(locals).is_some_and(|link| link.has_uninitialized_this)
    }

    fn last(&self, locals: Locals) -> Option<&Link> {
        locals.0.map(|position| &self.links[position as usize])
    }

    /// Adds the frames of `code`, whose instructions start where `starts` is true, after the frame at `entry`.
    pub fn read<'a, H: Hierarchy>(
        &mut self,
        class: &mut ClassVerifier<'a, H>,
        code: &Code<'a>,
        starts: &[bool],
        entry: MapFrame,
    ) -> Result<(), Rejection> {
        let Some(table) = code.stack_map_table.filter(|table| !table.is_empty()) else { return Ok(()) };
        let mut reader = MapReader { bytes: Reader(table), class, code, starts, map: self };
        let mut previous = (entry.locals, entry.construction);
        for _ in 0..reader.u16()? {
            let frame = reader.frame(previous)?;
            check!(starts.get(frame.bci as usize) == Some(&true), "StackMapTable error: bad offset");
            previous = (frame.locals, frame.construction.clone());
            reader.map.frames.push(frame);
        }
        if reader.bytes.0.is_empty() { Ok(()) } else { Err(malformed("wrong attribute size")) }
    }
}

#[cold]
fn malformed(problem: &str) -> Rejection {
    Rejection::malformed(format_args!("StackMapTable format error: {problem}"))
}

struct MapReader<'a, 'r, H: Hierarchy> {
    bytes: Reader<'a>,
    class: &'r mut ClassVerifier<'a, H>,
    code: &'r Code<'a>,
    starts: &'r [bool],
    map: &'r mut StackMap,
}

impl<H: Hierarchy> MapReader<'_, '_, H> {
    /// Without the wrapper, a frame keeps the unset fields of the one before for as long as `this` is uninitialized.
    fn frame(&mut self, (previous, construction): (Locals, Construction)) -> Result<MapFrame, Rejection> {
        let mut frame = MapFrame { locals: previous, construction, ..MapFrame::default() };
        let mut tag = self.u8()?;
        let is_larval = tag == EARLY_LARVAL && self.class.file.version.has_value_classes();
        if is_larval {
            self.unset_fields(&mut frame.construction)?;
            tag = self.u8()?;
            check!(tag != EARLY_LARVAL, "Early larval frame must be followed by a base frame");
        }
        let delta = match tag {
            ..FIRST_RESERVED => u16::from(tag % SAME_LOCALS_ONE_ITEM),
            FIRST_RESERVED..SAME_LOCALS_ONE_ITEM_EXTENDED => return Err(malformed("reserved frame type")),
            _ => self.u16()?,
        };
        frame.bci = self.map.frames.last().map_or(0, |last| last.bci + 1) + u32::from(delta);
        match tag {
            SAME_LOCALS_ONE_ITEM..=SAME_LOCALS_ONE_ITEM_EXTENDED => frame.stack = self.stack(1)?,
            ..SAME_LOCALS_ONE_ITEM => {}
            FULL => {
                let count = self.u16()?;
                frame.locals = self.append(Locals::default(), count)?;
                let count = self.u16()?;
                frame.stack = self.stack(count)?;
            }
            SAME_EXTENDED.. => frame.locals = self.append(previous, (tag - SAME_EXTENDED).into())?,
            _ => {
                for _ in tag..SAME_EXTENDED {
                    frame.locals = self.map.last(frame.locals).ok_or_else(|| malformed("bad chop"))?.before;
                }
            }
        }
        frame.construction.is_pending =
            self.map.has_uninitialized_this(frame.locals) || frame.stack.contains(&Type::UninitializedThis);
        check!(
            !is_larval || frame.construction.is_pending,
            "Cannot have uninitialized strict fields without an uninitializedThis"
        );
        if !frame.construction.is_pending {
            frame.construction.unset_fields.clear();
        }
        Ok(frame)
    }

    fn unset_fields(&mut self, construction: &mut Construction) -> Result<(), Rejection> {
        construction.unset_fields.clear();
        for _ in 0..self.u16()? {
            let index = self.u16()?;
            let Some(name) = self.class.file.pool.name_and_type(index) else {
                return Err(Rejection::new(format_args!("Invalid constant pool index in early larval frame: {index}")));
            };
            let field = self.class.instance_fields.get(&name).filter(|&&field| self.class.is_strict(field));
            check!(
                field.is_some(),
                "Strict fields not a subset of initial strict instance fields: {}:{}",
                name.name,
                name.descriptor
            );
            construction.unset_fields.extend(field.copied());
        }
        construction.unset_fields.sort_unstable();
        construction.unset_fields.dedup();
        Ok(())
    }

    fn append(&mut self, mut locals: Locals, count: u16) -> Result<Locals, Rejection> {
        for _ in 0..count {
            let local = self.item()?;
            locals = self.map.append(locals, local);
        }
        if self.map.slots(locals) > self.code.max_locals.into() {
            Err(malformed("bad type array size"))
        } else {
            Ok(locals)
        }
    }

    fn stack(&mut self, count: u16) -> Result<Vec<Type>, Rejection> {
        let mut stack = Vec::new();
        for _ in 0..count {
            let item = self.item()?;
            stack.extend(&[item, Type::SecondHalf][..item.slots()]);
        }
        if stack.len() > self.code.max_stack.into() { Err(malformed("bad type array size")) } else { Ok(stack) }
    }

    fn item(&mut self) -> Result<Type, Rejection> {
        use Type::*;
        match self.u8()? {
            tag @ 0..=6 => Ok([Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)]),
            7 => match self.u16()? {
                index if matches!(self.class.file.pool.get(index), Constant::Class { .. }) => {
                    self.class.types.class_at(index)
                }
                _ => Err(malformed("bad class index")),
            },
            8 => {
                let bci = self.u16()?;
                let at = usize::from(bci);
                let is_new = self.starts.get(at) == Some(&true) && self.code.bytecode[at] == opcode::NEW;
                if is_new { Ok(Uninitialized(bci)) } else { Err(malformed("bad offset for Uninitialized")) }
            }
            _ => Err(malformed("bad verification type")),
        }
    }

    fn u8(&mut self) -> Result<u8, Rejection> {
        self.bytes.u8().map_err(|_| malformed("access beyond the end of attribute"))
    }

    fn u16(&mut self) -> Result<u16, Rejection> {
        Ok(u16::from_be_bytes([self.u8()?, self.u8()?]))
    }
}
