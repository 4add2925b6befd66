//! Soft, weak, final and phantom references.

use heap::{RawObject, Request};
use vmdata::ReferenceStrength::{self, Final, Phantom, Soft, Weak};

use crate::mock::{DISCOVERED, NEXT, REFERENT, Type, Vm};

fn reference_to(vm: &mut Vm, strength: ReferenceStrength, referent: usize) -> usize {
    let reference = vm.root(Type::Reference(strength));
    vm.set(vm.at(reference), REFERENT, vm.at(referent));
    reference
}

/// Empties the pending list, and answers the roots of its members.
fn take_pending(vm: &Vm) -> Vec<usize> {
    let mut roots = Vec::new();
    let mut reference = vm.heap.take_pending_references();
    while !reference.is_null() {
        roots.extend(vm.roots.strong.iter().position(|&root| root == reference));
        let next = vm.get(reference, DISCOVERED);
        vm.set(reference, DISCOVERED, RawObject::NULL);
        reference = next;
    }
    roots.sort_unstable();
    roots
}

#[test]
fn strengths_give_way_in_order() {
    for request in [Request::for_allocation(0), Request::FULL] {
        let mut vm = Vm::verified(16);
        let target = vm.root(Type::Node);
        let [soft, weak, finalizer, phantom] = [Soft, Weak, Final, Phantom].map(|s| reference_to(&mut vm, s, target));
        vm.roots.weak.push(vm.at(target));
        vm.roots.strong[target] = RawObject::NULL;
        let referents = |vm: &Vm| [soft, weak, finalizer, phantom].map(|root| vm.get(vm.at(root), REFERENT));

        vm.collect(request);
        assert!(!vm.heap.has_pending_references());
        assert_eq!(referents(&vm), [vm.roots.weak[0]; 4]);

        // The second collection must neither lose the pending list nor add to it.
        (0..2).for_each(|_| _ = vm.collect(Request { clear_soft: true, ..request }));
        assert_eq!(take_pending(&vm), [soft, weak, finalizer]);
        let target = vm.roots.weak[0];
        assert!(!target.is_null());
        assert_eq!(referents(&vm), [RawObject::NULL, RawObject::NULL, target, target]);
        assert_eq!(vm.get(vm.at(finalizer), NEXT), vm.at(finalizer));

        vm.set(vm.at(finalizer), REFERENT, RawObject::NULL);
        vm.collect(request);
        assert_eq!(take_pending(&vm), [phantom]);
        assert_eq!((referents(&vm), vm.roots.weak[0]), ([RawObject::NULL; 4], RawObject::NULL));
    }
}

#[test]
fn soft_references_are_cleared_before_memory_runs_out() {
    let mut vm = Vm::verified(8);
    for _ in 0..200 {
        let data = vm.root(Type::Bytes(100_000));
        reference_to(&mut vm, Soft, data);
        vm.roots.strong[data] = RawObject::NULL;
    }
    assert!((100..200).contains(&take_pending(&vm).len()));
}
