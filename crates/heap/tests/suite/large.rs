//! The large-object space.

use heap::{RawObject, Request};

use crate::mock::{Type, Vm};

#[test]
fn arrays_of_any_size_fill_most_of_the_heap() {
    for kibibytes in [64, 73, 128, 171, 256, 257, 400, 512, 1024, 3000] {
        let (mut vm, mut bytes) = (Vm::new(heap::HeapConfig::new(64 << 20)), 0);
        while let Some(array) = vm.allocate(Type::Bytes(kibibytes << 10)) {
            vm.roots.strong.push(array);
            bytes += kibibytes << 10;
            // Small objects come between the arrays.
            (0..20).for_each(|_| _ = vm.allocate(Type::Bytes(10_000)));
        }
        assert!(bytes * 100 >= 85 * (64 << 20), "{kibibytes} KiB: {bytes}");
    }
}

#[test]
fn collections_leave_an_unfinished_object_alone() {
    let mut vm = Vm::verified(16);
    let arrays = [(); 2].map(|()| vm.root(Type::Bytes(100_000)));
    vm.bytes(vm.at(arrays[1])).fill(7);
    let unfinished = vm.heap.begin_large(3 << 20).unwrap();
    vm.roots.strong[arrays[0]] = RawObject::NULL;
    vm.collect(Request::CYCLE);
    vm.end_cycle();
    for _ in 0..50 {
        let array = vm.root(Type::Bytes(80_000));
        vm.bytes(vm.at(array)).fill(7);
    }
    vm.collect(Request::FULL);
    let address = vm.heap.finish_large(&vm.thread, unfinished.zero()).unwrap();
    // SAFETY: the bytes have just been allocated.
    assert!(unsafe { std::slice::from_raw_parts(address as *const u8, 3 << 20) }.iter().all(|&byte| byte == 0));
    assert!((1..vm.roots.strong.len()).all(|root| vm.bytes(vm.at(root)).iter().all(|&byte| byte == 7)));
}

#[test]
fn an_unfinished_object_gives_way_to_one_that_would_not_fit_beside_it() {
    let mut vm = Vm::verified_with_eden(16, 5);
    vm.allocate(Type::Bytes(4 << 20));
    let unfinished = vm.heap.begin_large(5 << 20).unwrap();
    let array = vm.root(Type::Bytes(9 << 20));
    vm.bytes(vm.at(array)).fill(7);
    assert_eq!(vm.heap.finish_large(&vm.thread, unfinished.zero()), None);
    assert!(vm.bytes(vm.at(array)).iter().all(|&byte| byte == 7));
    vm.root(Type::Bytes(5 << 20));
}

#[test]
fn copies_into_giant_arrays_do_not_starve_evacuation() {
    let mut vm = Vm::new(heap::HeapConfig::new(256 << 20));
    (0..2000).for_each(|_| _ = vm.root(Type::Bytes(1000)));
    vm.collect(Request::FULL);
    vm.roots.strong = vm.roots.strong.iter().copied().step_by(400).collect();
    vm.collect(Request::CYCLE);
    for _ in 0..10 {
        vm.work(usize::MAX);
        let giant = vm.allocate(Type::Objects(9 << 20)).unwrap();
        // SAFETY: it is an object.
        unsafe { vm.heap.mark_cards(giant, 0..1 << 20) };
    }
    assert!(vm.heap.cycles().ended > 0 && vm.heap.statistics().full.count == 1);
}

#[test]
fn a_copy_into_a_giant_array_keeps_its_young_and_its_old_targets() {
    let mut vm = Vm::verified(128);
    let old: Vec<_> = (0..2000).map(|_| vm.root(Type::Bytes(1000))).collect();
    vm.collect(Request::FULL);
    old.iter().filter(|&&root| root % 400 != 0).for_each(|&root| vm.roots.strong[root] = RawObject::NULL);
    vm.collect(Request::CYCLE);
    vm.work(usize::MAX);
    vm.collect_young();
    vm.work(usize::MAX);

    let (young, giant) = (vm.allocate(Type::Node).unwrap(), vm.root(Type::Objects(9 << 20)));
    vm.set_without_barrier(vm.at(giant), 1 << 20, young);
    old.iter().for_each(|&root| vm.set_without_barrier(vm.at(giant), (2 << 20) + root, vm.at(root)));
    // SAFETY: it is an object.
    unsafe { vm.heap.mark_cards(vm.at(giant), 0..vm.slot(vm.at(giant), 3 << 20).0 - vm.at(giant).0) };
    let before = vm.roots.strong[..old.len()].to_vec();
    vm.end_cycle();
    assert_ne!(vm.roots.strong[..old.len()], before);
    assert!(old.iter().all(|&root| vm.get(vm.at(giant), (2 << 20) + root) == vm.at(root)));
    assert!(vm.mark(vm.get(vm.at(giant), 1 << 20)).age() > 0);
}
