//! A growing piece of code with labels, whose address need not be known until it is finished.

use vmdata::Symbol;

use crate::relocation::{RelocatableCode, Relocation, add_to_field, distance_field};

/// A position in a [`CodeBuffer`], which may be used before it is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(u32);

const UNBOUND: u32 = u32::MAX;

/// A field that depends on a label. The 32-bit ones add to what the field already holds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Fixup {
    /// The distance from the end of the field to the label, in one byte.
    Relative8(Label),
    /// The distance from the end of the field to the label.
    Relative32(Label),
    /// The address of the label.
    Absolute32(Label),
    /// The distance from an AArch64 instruction to the label, in instructions, in 19 bits from bit 5.
    Instructions19(Label),
    /// The same in the low 26 bits.
    Instructions26(Label),
}

#[derive(Debug, Default)]
pub struct CodeBuffer {
    bytes: Vec<u8>,
    labels: Vec<u32>,
    fixups: Vec<(u32, Fixup)>,
    relocations: Vec<(u32, Relocation)>,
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

    /// Records a relocation for the field that follows.
    #[inline]
    pub(crate) fn relocate(&mut self, relocation: Relocation) {
        debug_assert!(relocation.target().and_then(Symbol::split).is_none(), "a distance is to a real address");
        self.relocations.push((self.offset(), relocation));
    }

    /// Emits an immediate or a displacement, which may be a symbol.
    #[inline]
    pub(crate) fn emit_operand(&mut self, value: i32) {
        if Symbol::split(value as u32).is_some() {
            self.relocate(Relocation::Symbol);
        }
        self.emit_i32(value);
    }

    /// Emits 64 bits of data, either half of which may be a symbol.
    pub fn emit_word(&mut self, bits: i64) {
        [bits as i32, (bits >> 32) as i32].into_iter().for_each(|half| self.emit_operand(half));
    }

    /// Fills in all that depends on labels alone.
    pub fn close(mut self) -> RelocatableCode {
        for (at, fixup) in std::mem::take(&mut self.fixups) {
            let position = |label| self.label_offset(label).expect("a label is used but never bound") as i32;
            let distance = |label| position(label) - at as i32;
            let amount = match fixup {
                Fixup::Relative8(label) => {
                    self.bytes[at as usize] =
                        i8::try_from(distance(label) - 1).expect("a short jump is out of range") as u8;
                    continue;
                }
                Fixup::Relative32(label) => distance(label) - 4,
                Fixup::Absolute32(label) => position(label),
                Fixup::Instructions19(label) => distance_field(distance(label) / 4, 19) << 5,
                Fixup::Instructions26(label) => distance_field(distance(label) / 4, 26),
            };
            add_to_field(&mut self.bytes, at, amount);
            if let Fixup::Absolute32(_) = fixup {
                self.relocations.push((at, Relocation::Base));
            }
        }
        RelocatableCode { bytes: self.bytes, relocations: self.relocations }
    }

    /// The bytes of the code, as they must be when the first lies at `base`.
    pub fn finish(self, base: u32) -> Vec<u8> {
        self.close().place(base)
    }
}
