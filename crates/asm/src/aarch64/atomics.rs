//! Atomic updates: one LSE instruction, or else a loop of exclusive accesses.
//!
//! Each is a full fence when it stores. An LSE instruction that acquires and releases is one by itself, but a loop needs
//! a barrier after it, or a later plain load could pass its store. `old` differs from every other register.

use abi::Gpr;

use super::sequences::SECOND;
use super::{Alu, Assembler, Barrier, Cc, ZR};
use crate::Width::{self, W32};
use crate::{Address, Label, MacroAssembler};

impl Assembler {
    /// Leaves the flags equal if it has stored.
    pub fn compare_exchange(&mut self, width: Width, old: Gpr, word: Address, expected: Gpr, new: Gpr) {
        let address = self.address_in_register(word);
        if self.features.lse {
            self.mov(width, old, expected);
            self.casal(width, old, new, address);
            return self.alu(Alu::Subs, width, ZR, old, expected);
        }
        self.exclusively(width, old, address, |masm, differs| {
            masm.alu(Alu::Subs, width, ZR, old, expected);
            masm.b_if(Cc::Ne, differs);
            (SECOND, new)
        });
    }

    pub fn exchange(&mut self, width: Width, old: Gpr, word: Address, new: Gpr) {
        let address = self.address_in_register(word);
        if self.features.lse {
            return self.swpal(width, new, old, address);
        }
        self.exclusively(width, old, address, |_, _| (SECOND, new));
    }

    pub fn fetch_add(&mut self, width: Width, old: Gpr, word: Address, amount: Gpr) {
        let address = self.address_in_register(word);
        if self.features.lse {
            return self.ldaddal(width, amount, old, address);
        }
        // No temporary is left for the outcome of the store, so it takes the place of the old value for a moment.
        self.exclusively(width, old, address, |masm, _| {
            masm.alu(Alu::Add, width, SECOND, old, amount);
            (old, SECOND)
        });
        self.alu(Alu::Sub, width, old, SECOND, amount);
    }

    /// `update` may give up at its label. It gives a register for the outcome of the store, and the one to store.
    fn exclusively(
        &mut self,
        width: Width,
        old: Gpr,
        address: Gpr,
        update: impl FnOnce(&mut Self, Label) -> (Gpr, Gpr),
    ) {
        let (retry, done) = (self.here(), self.new_label());
        self.ldaxr(width, old, address);
        let (failed, new) = update(self, done);
        self.stlxr(width, failed, new, address);
        self.cbnz(W32, failed, retry);
        self.bind(done);
        self.dmb(Barrier::All);
    }
}
