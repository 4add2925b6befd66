//! Finished code that has no address yet, and whose [symbols](Symbol) may have none either.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use vmdata::{LowAddress, Symbol};

/// A 32-bit field that depends on an address. Those for the code's own address add to what the field already holds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Relocation {
    /// The address of the code.
    Base,
    /// The distance from the end of the field to a low address.
    RelativeToAddress(u32),
    /// The distance from an AArch64 instruction to a low address, in instructions, in the low 26 bits.
    InstructionsToAddress(u32),
    /// The distance from the 4 KiB page of an `adrp` to that of a low address.
    PagesToAddress(u32),
    /// The field holds a symbol.
    Symbol,
    /// This AArch64 move and the next have the low and the high half of a symbol.
    SymbolInMoves,
}

impl Relocation {
    pub fn target(self) -> Option<u32> {
        match self {
            Self::RelativeToAddress(target) | Self::InstructionsToAddress(target) | Self::PagesToAddress(target) => {
                Some(target)
            }
            Self::Base | Self::Symbol | Self::SymbolInMoves => None,
        }
    }
}

/// Where a move has its 16 bits.
const MOVE_SHIFT: u32 = 5;

/// A signed distance as a field of so many bits.
pub(crate) fn distance_field(distance: i32, bits: u32) -> i32 {
    assert!(matches!(distance >> (bits - 1), 0 | -1), "a branch is out of range");
    distance & ((1 << bits) - 1)
}

pub(crate) fn field_at(bytes: &mut [u8], at: u32) -> &mut [u8; 4] {
    bytes[at as usize..].first_chunk_mut().expect("a field lies inside the code")
}

pub(crate) fn add_to_field(bytes: &mut [u8], at: u32, amount: i32) {
    let field = field_at(bytes, at);
    *field = (i32::from_le_bytes(*field) + amount).to_le_bytes();
}

/// An AArch64 *veneer*, which takes a branch to a low address that is out of its reach: `movz` and `movk` of the assembler's
/// own `w15`, and `br x15`.
fn veneer(target: u32) -> [u32; 3] {
    [0x5280_000f | (target & 0xffff) << MOVE_SHIFT, 0x72a0_000f | target >> 16 << MOVE_SHIFT, 0xd61f_01e0]
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RelocatableCode {
    #[serde(with = "serde_bytes")]
    pub(crate) bytes: Vec<u8>,
    pub(crate) relocations: Vec<(u32, Relocation)>,
}

impl RelocatableCode {
    /// How many bytes [`Self::place`] gives at most, wherever the code lies.
    pub fn most_bytes(&self) -> usize {
        self.bytes.len() + self.branch_targets().len() * size_of_val(&veneer(0))
    }

    /// The low addresses that AArch64 code branches to.
    fn branch_targets(&self) -> BTreeSet<u32> {
        let target = |&(_, it)| if let Relocation::InstructionsToAddress(target) = it { Some(target) } else { None };
        self.relocations.iter().filter_map(target).collect()
    }

    /// Replaces each symbol for which `address_of` has an answer. The others were numbers all along.
    pub fn bind(&mut self, mut address_of: impl FnMut(Symbol) -> Option<LowAddress>) {
        let mut bound =
            |bits| Symbol::split(bits).and_then(|(it, addend)| Some(address_of(it)?.0 + addend)).unwrap_or(bits);
        for &(at, relocation) in &self.relocations {
            match relocation {
                Relocation::Symbol => {
                    let field = field_at(&mut self.bytes, at);
                    *field = bound(u32::from_le_bytes(*field)).to_le_bytes();
                }
                Relocation::SymbolInMoves => {
                    let half = |at| u32::from_le_bytes(*field_at(&mut self.bytes, at)) >> MOVE_SHIFT & 0xffff;
                    let [low, high] = [at, at + 4].map(half);
                    let bits = bound(high << 16 | low);
                    for (at, change) in [(at, low ^ bits & 0xffff), (at + 4, high ^ bits >> 16)] {
                        let field = field_at(&mut self.bytes, at);
                        *field = (u32::from_le_bytes(*field) ^ change << MOVE_SHIFT).to_le_bytes();
                    }
                }
                _ => {}
            }
        }
    }

    /// The bytes of the code, as they must be when the first lies at `base`.
    pub fn place(mut self, base: u32) -> Vec<u8> {
        const REACH: u32 = 1 << 27;
        assert!(u64::from(base) + self.most_bytes() as u64 <= 1 << 31, "code must lie below 2 GiB");
        let (ends, mut veneers) = ([base, base + self.bytes.len() as u32], BTreeMap::new());
        for target in self.branch_targets().into_iter().filter(|&it| ends.iter().any(|end| end.abs_diff(it) >= REACH)) {
            veneers.insert(target, base + self.bytes.len() as u32);
            self.bytes.extend(veneer(target).map(u32::to_le_bytes).as_flattened());
        }
        for (at, relocation) in self.relocations {
            let place = (base + at) as i32;
            let amount = match relocation {
                Relocation::Base => base as i32,
                Relocation::RelativeToAddress(target) => target as i32 - (place + 4),
                Relocation::InstructionsToAddress(target) => {
                    distance_field((veneers.get(&target).copied().unwrap_or(target) as i32 - place) / 4, 26)
                }
                Relocation::PagesToAddress(target) => {
                    let pages = distance_field((target as i32 >> 12) - (place >> 12), 21);
                    (pages & 3) << 29 | pages >> 2 << 5
                }
                Relocation::Symbol | Relocation::SymbolInMoves => continue,
            };
            add_to_field(&mut self.bytes, at, amount);
        }
        self.bytes
    }
}
