//! Updates to profiles. Each emits nothing when profiling is off.

use std::mem::offset_of;

use abi::Gpr;
use asm::Condition::{Equal, NotEqual};
use asm::Width::{W8, W16, W32};
use asm::{Address, Label, MacroAssembler};
use vmdata::site::TypeProfile;

use crate::generator::Generator;
use crate::registers::SCRATCH;

fn class_in(profile: Address, row: usize) -> Address {
    profile.plus((offset_of!(TypeProfile, classes) + row * size_of::<u32>()) as i32)
}

fn count_in(profile: Address, row: usize) -> Address {
    profile.plus((offset_of!(TypeProfile, counts) + row * size_of::<u16>()) as i32)
}

impl Generator {
    pub(super) fn count(&mut self, counter: Address) {
        if self.config.profiling {
            self.masm.add_to_memory(W32, counter, 1);
        }
    }

    pub(super) fn profile_null(&mut self, profile: Address) {
        if self.config.profiling {
            self.masm.store(W8, profile.plus(offset_of!(TypeProfile, null_seen) as i32), 1);
        }
    }

    /// Clobbers the scratch registers.
    pub(super) fn profile_class(&mut self, profile: Address, class: Gpr) {
        if !self.config.profiling {
            return;
        }
        let done = self.masm.new_label();
        let not_first = self.detour(done, move |g| {
            let not_second = g.masm.new_label();
            g.masm.branch(NotEqual, W32, class_in(profile, 1), class, not_second);
            g.count_saturating(count_in(profile, 1), done);
            g.masm.jump(done);
            g.masm.bind(not_second);
            for row in 0..2 {
                let taken = g.masm.new_label();
                g.masm.branch_if_not_zero(W32, class_in(profile, row), taken);
                g.masm.store(W32, class_in(profile, row), class);
                g.masm.store(W16, count_in(profile, row), 1);
                g.masm.jump(done);
                g.masm.bind(taken);
            }
            g.count_saturating(profile.plus(offset_of!(TypeProfile, others) as i32), done);
        });
        self.masm.branch(NotEqual, W32, class_in(profile, 0), class, not_first);
        self.count_saturating(count_in(profile, 0), done);
        self.masm.bind(done);
    }

    fn count_saturating(&mut self, counter: Address, saturated: Label) {
        let count = SCRATCH[0];
        self.masm.load(W16, count, counter);
        self.masm.branch(Equal, W32, count, i32::from(u16::MAX), saturated);
        self.masm.add(count, 1);
        self.masm.store(W16, counter, count);
    }
}
