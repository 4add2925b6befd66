//! Instance allocation, type checks and monitors.

use std::mem::offset_of;

use asm::Width::{W8, W32, W64};
use asm::classes::{self, Supertype};
use asm::{Address, Fence, Label, MacroAssembler, Objects, locks};
use vmdata::site::{NewSite, TypeCheckSite};
use vmdata::{ClassHead, RuntimeCall};

use crate::generator::Generator;
use crate::registers::*;

const PROFILE: Address = own_site(offset_of!(TypeCheckSite, profile));

impl Generator {
    pub(super) fn new_instance(&mut self) {
        let (class, size) = (C, D);
        self.load_site_class(class, offset_of!(NewSite, class));
        let slow = self.out_of_line(move |g| {
            g.call_runtime(RuntimeCall::NewInstance, &[class]);
            g.replace(0, 1, ANSWER);
        });
        self.masm.branch_if_not_zero(W8, resolved(offset_of!(NewSite, needs_runtime)), slow);
        self.masm.load(W32, size, Address::field(class, offset_of!(ClassHead, instance_size)));
        Objects::allocate(&mut self.masm, A, size, slow);
        self.objects.initialize_header(&mut self.masm, A, class);
        self.masm.fence(Fence::StoreStore);
        self.replace(0, 1, A);
    }

    /// Falls through if the class in `B` is a subtype of that in `C`. Clobbers `D` and `E`.
    pub(super) fn check_subtype(&mut self, no: Label) {
        let yes = self.masm.new_label();
        let miss = self.detour(yes, move |g| {
            g.call_runtime(RuntimeCall::IsSubtype, &[B, C]);
            g.masm.branch_if_zero(W32, ANSWER, no);
        });
        classes::check_subtype(&mut self.masm, B, Supertype::InRegister { class: C, temporary: D }, E, no, miss);
        self.masm.bind(yes);
    }

    /// Falls through if the operand is an instance of the site's class. At `no`, they are in `A` and `C`.
    fn test_operand(&mut self, null: Label, no: Label) {
        self.masm.branch_if_zero(W64, operand(0), null);
        self.load_site_class(C, offset_of!(TypeCheckSite, class));
        self.masm.load(W64, A, operand(0));
        self.objects.load_class(&mut self.masm, B, A);
        self.profile_class(PROFILE, B);
        self.check_subtype(no);
    }

    pub(super) fn check_cast(&mut self) {
        let (null, no) = (self.masm.new_label(), self.throwing(RuntimeCall::ThrowClassCast, &[A, C]));
        self.test_operand(null, no);
        self.next(0);
        self.masm.bind(null);
        self.profile_null(PROFILE);
        self.next(0);
    }

    pub(super) fn instance_of(&mut self) {
        let (null, no) = (self.masm.new_label(), self.masm.new_label());
        self.test_operand(null, no);
        self.replace(1, 1, 1);
        self.masm.bind(null);
        self.profile_null(PROFILE);
        self.masm.bind(no);
        self.replace(1, 1, 0);
    }

    pub(super) fn monitor_enter(&mut self) {
        let slow = self.monitor_operand(RuntimeCall::MonitorEnter);
        locks::lock(&mut self.masm, A, slow);
        self.next(-1);
    }

    pub(super) fn monitor_exit(&mut self) {
        let slow = self.monitor_operand(RuntimeCall::MonitorExit);
        locks::unlock(&mut self.masm, A, slow);
        self.next(-1);
    }

    /// Loads the object into `A`, and returns the slow path.
    fn monitor_operand(&mut self, slow: RuntimeCall) -> Label {
        self.load_non_null(A, operand(0));
        self.out_of_line(move |g| {
            g.call_runtime(slow, &[A]);
            g.next(-1);
        })
    }
}
