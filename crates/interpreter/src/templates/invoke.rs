//! The invoke instructions.
//!
//! There is one call instruction for each result type, and the code after it pushes a result of that type. The type is
//! thus read before the call, which a scratch site would not survive.

use std::mem::offset_of;

use asm::Condition::NotEqual;
use asm::Precision::Double;
use asm::Width::{W8, W16, W32, W64};
use asm::{Address, Label, MacroAssembler, classes};
use classfile::BasicType;
use vmdata::site::{CallKind, CallSite};
use vmdata::{MethodHead, RuntimeCall};

use super::slots_of;
use crate::generator::Generator;
use crate::registers::*;

pub const INVOKE_LENGTHS: [usize; 2] = [3, 5];

pub fn invoke_length_index(length: usize) -> usize {
    INVOKE_LENGTHS.iter().position(|&known| known == length).expect("no invoke instruction has this length")
}

/// The ends of the invoke instructions of one length, by the type of the result.
pub struct CallTails {
    /// A table of code that calls the method.
    calls: Label,
    pub returns: [Label; BasicType::ALL.len()],
}

impl Generator {
    pub(super) fn call_tails(&mut self, length: usize) -> CallTails {
        self.length = length as i32;
        let tails = BasicType::ALL.map(|result| {
            self.masm.align_code();
            let call = self.masm.here();
            self.masm.call_to(FROM_INTERPRETER);
            let returned = self.masm.here();
            self.restore_state();
            match result {
                BasicType::Void => {}
                BasicType::Float | BasicType::Double => self.masm.store_float(Double, operand(-1), FLOAT_RESULT),
                _ => self.masm.store(W64, operand(-1), RESULT),
            }
            self.next(slots_of(result));
            (call, returned)
        });
        CallTails {
            calls: self.table(tails.map(|(call, _)| call).to_vec()),
            returns: tails.map(|(_, returned)| returned),
        }
    }

    /// Has the `likely` kinds in line, and the others behind a table.
    pub(super) fn invoke(&mut self, likely: &[CallKind], tails: &[CallTails]) {
        let calls = tails[invoke_length_index(self.length as usize)].calls;
        let unresolved = self.load_site_key(W8, B, offset_of!(CallSite, kind));
        for &kind in likely {
            let other = self.masm.new_label();
            self.masm.branch(NotEqual, W32, B, kind as i32, other);
            self.call(kind, calls);
            self.masm.bind(other);
        }
        let mut targets = vec![unresolved; CallKind::ALL.len() + 1];
        for kind in CallKind::ALL.into_iter().filter(|kind| !likely.contains(kind)) {
            targets[kind as usize] = self.out_of_line(move |g| g.call(kind, calls));
        }
        self.select(B, targets);
    }

    fn call(&mut self, kind: CallKind, calls: Label) {
        if matches!(kind, CallKind::Dynamic | CallKind::Handle) {
            self.place_appendix();
        }
        self.masm.load(W16, B, resolved(offset_of!(CallSite, argument_slots)));
        self.masm.load(W32, METHOD, resolved(offset_of!(CallSite, method)));
        self.masm.load_address(TOP, Address::indexed(TOP, B, SLOT_SHIFT, 0));
        self.masm.load_address(ARGUMENTS, operand(-1));
        if !matches!(kind, CallKind::Static | CallKind::Dynamic) {
            self.load_non_null(A, operand(-1));
        }
        if matches!(kind, CallKind::Virtual | CallKind::Interface) {
            self.objects.load_class(&mut self.masm, C, A);
            self.profile_class(resolved(offset_of!(CallSite, profile)), C);
        }
        match kind {
            CallKind::Virtual => select_virtual(&mut self.masm),
            CallKind::Interface => {
                let selected = self.masm.new_label();
                let miss = self.detour(selected, |g| {
                    g.call_runtime(RuntimeCall::SelectInterfaceMethod, &[C, METHOD]);
                    g.masm.load(W32, METHOD, ANSWER);
                });
                select_interface(&mut self.masm, miss);
                self.masm.bind(selected);
            }
            _ => {}
        }
        if self.config.preview {
            self.select_copy();
        }
        self.save_state();
        self.masm.load(W8, B, resolved(offset_of!(CallSite, result)));
        self.masm.jump_through(calls, B);
    }

    /// Replaces [`METHOD`] with its copy for the site's context, if there is one.
    fn select_copy(&mut self) {
        let selected = self.masm.new_label();
        let in_context = self.detour(selected, |g| {
            g.call_runtime(RuntimeCall::SelectCopy, &[C, METHOD]);
            g.masm.load(W32, METHOD, ANSWER);
        });
        self.masm.load(W8, C, resolved(offset_of!(CallSite, profile.context)));
        self.masm.branch_if_not_zero(W32, C, in_context);
        self.masm.bind(selected);
    }

    /// Puts the appendix, if there is one, in the slot after the last argument.
    fn place_appendix(&mut self) {
        let none = self.masm.new_label();
        self.masm.load(W32, A, resolved(CallSite::APPENDIX_OFFSET));
        self.masm.branch_if_zero(W32, A, none);
        self.load_root(A);
        self.masm.store(W64, operand(-1), A);
        self.masm.bind(none);
    }
}

/// Replaces [`METHOD`] with what it selects in the class in `C`.
pub fn select_virtual(masm: &mut impl MacroAssembler) {
    masm.load(W32, D, Address::field(METHOD, offset_of!(MethodHead, vtable_index)));
    classes::load_virtual_method(masm, METHOD, C, D);
}

/// The same for an interface method. At `miss` both registers are intact.
pub fn select_interface(masm: &mut impl MacroAssembler, miss: Label) {
    masm.load(W32, D, Address::field(METHOD, offset_of!(MethodHead, selector)));
    classes::probe_selector_table(masm, E, C, D, miss);
    masm.copy(METHOD, E);
}
