//! A growing piece of code with labels, whose address need not be known until it is finished.

use std::collections::{BTreeMap, BTreeSet};

/// A position in a [`CodeBuffer`], which may be used before it is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

const UNBOUND: u32 = u32::MAX;

/// A field that `finish` fills in. The 32-bit ones add to what the field already holds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fixup {
    /// The distance from the end of the field to the label, in one byte.
    Relative8(Label),
    /// The distance from the end of the field to the label.
    Relative32(Label),
    /// The address of the label.
    Absolute32(Label),
    /// The distance from the end of the field to a low address.
    RelativeToAddress(u32),
    /// The distance from an AArch64 instruction to the label, in instructions, in 19 bits from bit 5.
    Instructions19(Label),
    /// The same in the low 26 bits.
    Instructions26(Label),
    /// The same to a low address.
    InstructionsToAddress(u32),
    /// The distance from the 4 KiB page of an `adrp` to that of a low address.
    PagesToAddress(u32),
}

/// A signed distance as a field of so many bits.
fn distance_field(distance: i32, bits: u32) -> i32 {
    assert!(matches!(distance >> (bits - 1), 0 | -1), "a branch is out of range");
    distance & ((1 << bits) - 1)
}

/// An AArch64 *veneer*, which takes a branch to a low address that is out of its reach: `movz` and `movk` of the assembler's
/// own `w15`, and `br x15`.
fn veneer(target: u32) -> [u32; 3] {
    [0x5280_000f | (target & 0xffff) << 5, 0x72a0_000f | target >> 16 << 5, 0xd61f_01e0]
}

#[derive(Debug, Default)]
pub struct CodeBuffer {
    bytes: Vec<u8>,
    labels: Vec<u32>,
    fixups: Vec<(u32, Fixup)>,
}

impl CodeBuffer {
    pub fn with_capacity(bytes: usize) -> CodeBuffer {
        CodeBuffer { bytes: Vec::with_capacity(bytes), ..CodeBuffer::default() }
    }

    /// The offset of the next byte.
    #[inline]
    pub fn offset(&self) -> u32 {
        self.bytes.len() as u32
    }

    #[inline]
    pub fn new_label(&mut self) -> Label {
        self.labels.push(UNBOUND);
        Label(self.labels.len() as u32 - 1)
    }

    #[inline]
    pub fn bind(&mut self, label: Label) {
        debug_assert!(self.label_offset(label).is_none(), "{label:?} is bound twice");
        self.labels[label.0 as usize] = self.offset();
    }

    #[inline]
    pub fn label_offset(&self, label: Label) -> Option<u32> {
        Some(self.labels[label.0 as usize]).filter(|&offset| offset != UNBOUND)
    }

    #[inline]
    pub fn emit_u8(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    #[inline]
    pub fn emit_bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    #[inline]
    pub fn emit_i32(&mut self, value: i32) {
        self.emit_bytes(&value.to_le_bytes());
    }

    /// Emits the 32-bit address of `label`, as an entry of a jump table.
    pub fn emit_label_address(&mut self, label: Label) {
        self.emit_fixup(Fixup::Absolute32(label), 0);
    }

    #[inline]
    pub(crate) fn emit_fixup(&mut self, fixup: Fixup, addend: i32) {
        self.fixups.push((self.offset(), fixup));
        match fixup {
            Fixup::Relative8(_) => self.emit_u8(0),
            _ => self.emit_i32(addend),
        }
    }

    /// How many bytes [`Self::finish`] gives at most, wherever the code lies.
    pub fn most_bytes(&self) -> usize {
        self.bytes.len() + self.branch_targets().len() * size_of_val(&veneer(0))
    }

    /// The low addresses that AArch64 code branches to.
    fn branch_targets(&self) -> BTreeSet<u32> {
        let target = |&(_, fixup)| if let Fixup::InstructionsToAddress(target) = fixup { Some(target) } else { None };
        self.fixups.iter().filter_map(target).collect()
    }

    /// The bytes of the code, as they must be when the first lies at `base`.
    pub fn finish(mut self, base: u32) -> Vec<u8> {
        const REACH: u32 = 1 << 27;
        assert!(u64::from(base) + self.most_bytes() as u64 <= 1 << 31, "code must lie below 2 GiB");
        let (ends, mut veneers) = ([base, base + self.offset()], BTreeMap::new());
        for target in self.branch_targets().into_iter().filter(|&it| ends.iter().any(|end| end.abs_diff(it) >= REACH)) {
            veneers.insert(target, base + self.offset());
            self.emit_bytes(veneer(target).map(u32::to_le_bytes).as_flattened());
        }
        for (at, fixup) in std::mem::take(&mut self.fixups) {
            let position = |label| self.label_offset(label).expect("a label is used but never bound") as i32;
            let (at, end) = (at as usize, at as i32 + 4);
            let value = match fixup {
                Fixup::Relative8(label) => {
                    let distance = i8::try_from(position(label) - (at as i32 + 1));
                    self.bytes[at] = distance.expect("a short jump is out of range") as u8;
                    continue;
                }
                Fixup::Relative32(label) => position(label) - end,
                Fixup::Absolute32(label) => base as i32 + position(label),
                Fixup::RelativeToAddress(target) => target as i32 - (base as i32 + end),
                Fixup::Instructions19(label) => distance_field((position(label) - at as i32) / 4, 19) << 5,
                Fixup::Instructions26(label) => distance_field((position(label) - at as i32) / 4, 26),
                Fixup::InstructionsToAddress(target) => {
                    let target = veneers.get(&target).copied().unwrap_or(target);
                    distance_field((target as i32 - (base as i32 + at as i32)) / 4, 26)
                }
                Fixup::PagesToAddress(target) => {
                    let pages = distance_field((target as i32 >> 12) - ((base as i32 + at as i32) >> 12), 21);
                    (pages & 3) << 29 | pages >> 2 << 5
                }
            };
            let field = self.bytes[at..].first_chunk_mut().expect("a fixup lies inside the code");
            *field = (i32::from_le_bytes(*field) + value).to_le_bytes();
        }
        self.bytes
    }
}
