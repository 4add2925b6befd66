//! Field access. References and `int`s are tested for first; a table has every other type and the volatile forms.

use std::mem::offset_of;

use asm::Condition::NotEqual;
use asm::Width::{W8, W32, W64};
use asm::{Address, Fence, Label, MacroAssembler, Objects, barriers};
use classfile::BasicType;
use vmdata::RuntimeCall;
use vmdata::site::FieldSite;

use super::slots_of;
use crate::generator::Generator;
use crate::registers::*;

/// Where the object that has the field comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Operand,
    Mirror,
}

impl Holder {
    fn slots(self) -> i32 {
        i32::from(self == Holder::Operand)
    }
}

#[derive(Clone, Copy)]
struct Access {
    holder: Holder,
    ty: BasicType,
    is_volatile: bool,
}

impl Access {
    /// As in [`FieldSite::access`].
    fn code(self) -> u8 {
        (self.ty as u8 + 1) | if self.is_volatile { FieldSite::VOLATILE } else { 0 }
    }
}

impl Generator {
    pub(super) fn get_field(&mut self, holder: Holder) {
        let in_runtime = self.out_of_line(move |g| {
            g.load_holder_and_field(holder, 0);
            g.call_runtime(RuntimeCall::LoadField, &[C, D]);
            g.replace(holder.slots(), 1, ANSWER);
        });
        self.by_access(holder, in_runtime, |g, access| {
            let field = g.field_address(access.holder, 0);
            barriers::load_field(&mut g.masm, g.objects, access.ty, A, field);
            if access.is_volatile {
                g.masm.fence(Fence::Acquire);
            }
            g.replace(access.holder.slots(), slots_of(access.ty), A);
        });
    }

    pub(super) fn put_field(&mut self, holder: Holder) {
        let in_runtime = self.out_of_line(move |g| {
            g.load_holder_and_field(holder, 1);
            g.masm.load(W64, A, operand(0));
            g.call_runtime(RuntimeCall::StoreField, &[C, D, A]);
            g.next(-1 - holder.slots());
        });
        self.by_access(holder, in_runtime, |g, Access { holder, ty, is_volatile }| {
            let field = g.field_address(holder, slots_of(ty));
            g.masm.load(W64, A, operand(slots_of(ty) - 1));
            if is_volatile {
                g.masm.fence(Fence::Release);
            }
            g.store_value(ty, field, A);
            if is_volatile {
                g.masm.fence(Fence::Full);
            }
            g.next(-slots_of(ty) - holder.slots());
        });
    }

    /// Stores to a field or an element, with the barrier for a reference.
    pub(super) fn store_value(&mut self, ty: BasicType, slot: Address, value: abi::Gpr) {
        if ty == BasicType::Reference {
            return barriers::store(self, slot, value);
        }
        self.normalize(ty, value);
        self.masm.store(self.objects.width_of(ty), slot, value);
    }

    fn by_access(&mut self, holder: Holder, in_runtime: Label, template: fn(&mut Generator, Access)) {
        let unresolved = self.load_site_key(W8, B, offset_of!(FieldSite, access));
        let mut targets = vec![unresolved; 2 * usize::from(FieldSite::VOLATILE)];
        targets[usize::from(FieldSite::IN_RUNTIME)] = in_runtime;
        let frequent = [BasicType::Reference, BasicType::Int];
        for ty in frequent {
            let (access, other) = (Access { holder, ty, is_volatile: false }, self.masm.new_label());
            self.masm.branch(NotEqual, W32, B, i32::from(access.code()), other);
            template(self, access);
            self.masm.bind(other);
        }
        for ty in BasicType::ALL.into_iter().filter(|&ty| ty != BasicType::Void) {
            for is_volatile in [false, true].into_iter().filter(|&is_volatile| is_volatile || !frequent.contains(&ty)) {
                let access = Access { holder, ty, is_volatile };
                targets[usize::from(access.code())] = self.out_of_line(move |g| template(g, access));
            }
        }
        self.select(B, targets);
    }

    /// Uses `C` and `D`.
    fn field_address(&mut self, holder: Holder, depth: i32) -> Address {
        self.load_holder(holder, depth);
        self.masm.load(W32, D, resolved(offset_of!(FieldSite, offset)));
        if holder == Holder::Operand && self.config.preview {
            let resume = self.masm.new_label();
            let short = self.detour(resume, |g| {
                g.masm.load(W32, D, resolved(offset_of!(FieldSite, mirror_or_short_offset)));
            });
            // A short instance has the same bit.
            Objects::branch_if_special_array(&mut self.masm, C, short);
            self.masm.bind(resume);
        }
        Address::indexed(C, D, 0, 0)
    }

    /// Into `C` and `D`.
    fn load_holder_and_field(&mut self, holder: Holder, depth: i32) {
        self.load_holder(holder, depth);
        self.masm.load(W32, D, resolved(offset_of!(FieldSite, field)));
    }

    /// Into `C`. A holder on the operand stack has `depth` slots above it.
    fn load_holder(&mut self, holder: Holder, depth: i32) {
        match holder {
            Holder::Operand => self.load_non_null(C, operand(depth)),
            Holder::Mirror => {
                self.masm.load(W32, C, resolved(offset_of!(FieldSite, mirror_or_short_offset)));
                self.load_root(C);
            }
        }
    }
}
