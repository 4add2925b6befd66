//! Races between the workers of a collection. Here many slots refer to each object, so that workers meet.

use std::num::NonZeroUsize;

use heap::{HeapConfig, RawObject, Request};
use vmdata::ReferenceStrength::Weak;

use crate::mock::{DISCOVERED, REFERENT, Type, Vm};

const WORKERS: usize = 7;
const TABLES: usize = 6;
const NODES: usize = 20_000;

fn with_workers(mebibytes: usize, eager_workers: bool) -> Vm {
    let workers = NonZeroUsize::new(WORKERS);
    Vm::new(HeapConfig { workers, eager_workers, verify: true, ..HeapConfig::new(mebibytes << 20) })
}

/// Puts a new node at every `step`th index of all tables, which are the first roots. Its hash is that index.
fn renew(vm: &mut Vm, random: &mut fastrand::Rng, step: usize) {
    for index in (random.usize(..step)..NODES).step_by(step) {
        let node = vm.allocate(Type::Node).expect("there is room");
        vm.set_mark(node, vm.mark(node).with_hash(index as u32));
        (0..TABLES).for_each(|table| vm.set(vm.at(table), index, node));
    }
    for index in 0..NODES {
        vm.set(vm.get(vm.at(0), index), 0, vm.get(vm.at(0), index * 7 % NODES));
    }
}

fn check(vm: &Vm) {
    for index in 0..NODES {
        let node = vm.get(vm.at(0), index);
        assert_eq!(vm.mark(node).hash() as usize, index);
        assert!((1..TABLES).all(|table| vm.get(vm.at(table), index) == node), "an object was copied twice");
        assert_eq!(vm.get(node, 0), vm.get(vm.at(0), index * 7 % NODES));
    }
}

#[test]
fn an_object_that_many_workers_reach_stays_one() {
    // The smallest heap has no room for all survivors, so some workers copy while others cannot.
    for (seed, mebibytes) in [(1, 3), (2, 4), (3, 32)] {
        let (mut vm, mut random) = (with_workers(mebibytes, true), fastrand::Rng::with_seed(seed));
        (0..TABLES).for_each(|_| _ = vm.root(Type::Objects(NODES)));
        let mut most_workers = [0; 2];
        for round in 0..20 {
            renew(&mut vm, &mut random, 1 + round % 3);
            let pinned = (round % 4 == 1).then(|| vm.get(vm.at(0), random.usize(..NODES)));
            pinned.inspect(|&node| vm.heap.pin(node));
            let outcome = vm.collect(if round % 5 == 4 { Request::FULL } else { Request::for_allocation(0) });
            pinned.inspect(|&node| vm.heap.unpin(node));
            check(&vm);
            most_workers[outcome.kind as usize] = most_workers[outcome.kind as usize].max(outcome.workers);
        }
        assert!(mebibytes < 32 || most_workers.iter().all(|most| (2..=WORKERS).contains(most)), "{most_workers:?}");
    }
}

#[test]
fn references_that_helpers_find_are_all_settled() {
    for request in [Request::for_allocation(0), Request::FULL] {
        let mut vm = with_workers(64, true);
        let (references, kept) = (vm.root(Type::Objects(NODES)), vm.root(Type::Objects(NODES)));
        for index in 0..NODES {
            let (reference, node) = (vm.allocate(Type::Reference(Weak)).unwrap(), vm.allocate(Type::Node).unwrap());
            vm.set(reference, REFERENT, node);
            vm.set(vm.at(references), index, reference);
            vm.set(vm.at(kept), index, if index % 2 == 0 { node } else { RawObject::NULL });
        }
        assert!(vm.collect(request).workers > 1);
        let referent = |index| vm.get(vm.get(vm.at(references), index), REFERENT);
        assert!((0..NODES).all(|index| referent(index) == vm.get(vm.at(kept), index)));
        let next = |&reference: &RawObject| Some(vm.get(reference, DISCOVERED)).filter(|next| !next.is_null());
        assert_eq!(std::iter::successors(Some(vm.heap.take_pending_references()), next).count(), NODES / 2);
    }
}

#[test]
fn work_that_cannot_be_shared_calls_no_helper() {
    let mut vm = with_workers(64, false);
    let head = vm.root(Type::Node);
    for _ in 0..100_000 {
        let node = vm.allocate(Type::Node).unwrap();
        vm.set(node, 0, vm.at(head));
        vm.roots.strong[head] = node;
    }
    let outcome = vm.collect_young();
    assert_eq!(outcome.workers, 1);
    let allocated = vm.thread.allocated_bytes() as usize;
    assert!((allocated..allocated + 1024).contains(&outcome.used_after), "one worker leaves no gaps");
}
