//! Concurrent cycles, with the background's work done in steps between the program's.

use std::time::Duration;

use heap::{CycleStep, Errand, HeapConfig, PauseGoal, RawObject, Request};
use vmdata::ReferenceStrength::{Final, Phantom, Weak};

use crate::mock::{DISCOVERED, NEXT, REFERENT, Type, Vm};

fn with_goal(mebibytes: usize, time: Duration) -> Vm {
    let pause_goal = Some(PauseGoal { time, is_chosen: true });
    Vm::new(HeapConfig { pause_goal, verify: true, ..HeapConfig::new(mebibytes << 20) })
}

/// An old table of old arrays of 1000 bytes, each filled with its index.
fn old_table(vm: &mut Vm, length: usize) -> usize {
    let table = vm.root(Type::Objects(length));
    for index in 0..length {
        let array = vm.allocate(Type::Bytes(1000)).unwrap();
        vm.bytes(array).fill(index as u8);
        vm.set(vm.at(table), index, array);
    }
    vm.collect(Request::FULL);
    // A cycle's share of a pause keeps in step with the last young ones.
    vm.collect_young();
    table
}

fn thin_out(vm: &Vm, table: usize, length: usize) -> Vec<RawObject> {
    (0..length).filter(|index| index % 4 != 0).for_each(|index| vm.set(vm.at(table), index, RawObject::NULL));
    (0..length).step_by(4).map(|index| vm.get(vm.at(table), index)).collect()
}

#[test]
fn sparse_regions_are_evacuated_a_few_at_a_time() {
    let mut vm = with_goal(64, Duration::from_millis(1));
    let table = old_table(&mut vm, 20_000);
    let (before, fulls) = (thin_out(&vm, table, 20_000), vm.heap.statistics().full.count);
    vm.heap.pin(before[0]);
    assert_eq!(vm.collect(Request::CYCLE).step, Some(CycleStep::Start));
    let steps = vm.end_cycle();
    assert!(steps.iter().filter(|&&step| step == Some(CycleStep::Mixed)).count() > 1, "{steps:?}");
    let after = thin_out(&vm, table, 20_000);
    let moved = before.iter().zip(&after).filter(|(before, after)| before != after).count();
    assert!(moved > 3000 && after[0] == before[0], "{moved}");
    assert!((0..).step_by(4).zip(after).all(|(index, array)| *vm.bytes(array) == [index as u8; 1000]));
    let statistics = vm.heap.statistics();
    assert!(statistics.used_bytes < 6 << 20 && statistics.full.count == fulls, "{statistics:?}");
    assert_eq!(vm.work(usize::MAX), Errand::Rest);
}

#[test]
fn a_region_that_everything_refers_to_stays() {
    let mut vm = with_goal(64, Duration::from_millis(1));
    let (table, admirers) = (old_table(&mut vm, 4000), vm.root(Type::Objects(4 << 20)));
    let before = thin_out(&vm, table, 4000);
    (0..4 << 20).step_by(64).for_each(|index| vm.set(vm.at(admirers), index, before[index / 64 % 2 * 500]));
    // Each of its cards refers to a second region too, which must not be forgotten when the first is dropped.
    vm.set(vm.at(admirers), 1, before[250]);
    vm.collect(Request::CYCLE);
    vm.end_cycle();
    let after = thin_out(&vm, table, 4000);
    assert_eq!([0, 500].map(|index| after[index]), [0, 500].map(|index| before[index]));
    assert_eq!(vm.get(vm.at(admirers), 1), after[250]);
    assert_ne!(before, after);
}

/// Moves the only reference to an object from a node that marking has yet to scan to one that it has scanned.
fn hide_an_object(store: fn(&Vm, RawObject, usize, RawObject)) {
    let mut vm = Vm::verified(16);
    let (hidden, head) = (vm.root(Type::Node), vm.root(Type::Node));
    let tail = vm.at(head);
    vm.set(tail, 1, vm.at(hidden));
    vm.roots.strong[hidden] = RawObject::NULL;
    for _ in 0..10_000 {
        let node = vm.allocate(Type::Node).unwrap();
        vm.set(node, 0, vm.at(head));
        vm.roots.strong[head] = node;
    }
    vm.collect(Request::CYCLE);
    vm.collect_young();
    assert_eq!(vm.work(3), Errand::Yield);
    let tail = (0..10_000).fold(vm.at(head), |node, _| vm.get(node, 0));
    store(&vm, vm.at(head), 1, vm.get(tail, 1));
    vm.set(tail, 1, RawObject::NULL);
    vm.collect_young();
    assert!(vm.end_cycle().contains(&Some(CycleStep::Finish)));
}

#[test]
fn marking_finds_an_object_that_moves_behind_it() {
    hide_an_object(Vm::set);
}

#[test]
#[should_panic(expected = "concurrent marking has missed")]
fn the_verifier_finds_an_object_that_marking_has_missed() {
    hide_an_object(Vm::set_without_barrier);
}

#[test]
fn a_referent_that_is_read_during_marking_lives_and_the_others_give_way_in_order() {
    let mut vm = Vm::verified(16);
    let (read, unread) = (vm.root(Type::Node), vm.root(Type::Node));
    let references = [(Weak, read), (Weak, unread), (Final, unread), (Phantom, unread)].map(|(strength, target)| {
        let reference = vm.root(Type::Reference(strength));
        vm.set(vm.at(reference), REFERENT, vm.at(target));
        reference
    });
    vm.collect(Request::FULL);
    let targets = [read, unread].map(|root| std::mem::take(&mut vm.roots.strong[root]));
    vm.collect(Request::CYCLE);
    vm.work(usize::MAX);
    vm.roots.strong[read] = vm.get(vm.at(references[0]), REFERENT);
    // These stores have the references discovered once more.
    references.iter().for_each(|&root| vm.set(vm.at(root), NEXT, RawObject::NULL));
    vm.end_cycle();
    let referents = |vm: &Vm| references.map(|root| vm.get(vm.at(root), REFERENT));
    assert_eq!(referents(&vm), [targets[0], RawObject::NULL, targets[1], targets[1]]);
    let next = |&reference: &RawObject| Some(vm.get(reference, DISCOVERED)).filter(|next| !next.is_null());
    let pending: Vec<_> = std::iter::successors(Some(vm.heap.take_pending_references()), next).take(9).collect();
    assert_eq!(pending, [vm.at(references[2]), vm.at(references[1])]);

    vm.set(vm.at(references[2]), REFERENT, RawObject::NULL);
    vm.collect(Request::CYCLE);
    vm.end_cycle();
    assert_eq!(referents(&vm), [targets[0], RawObject::NULL, RawObject::NULL, RawObject::NULL]);
}

#[test]
fn a_pause_leaves_what_it_cannot_finish_to_the_background() {
    let mut vm = with_goal(64, Duration::from_micros(1));
    let (table, holder) = (old_table(&mut vm, 20_000), vm.root(Type::Reference(Weak)));
    vm.set(vm.at(holder), REFERENT, vm.at(table));
    vm.collect(Request::FULL);
    vm.roots.strong[table] = RawObject::NULL;
    vm.collect(Request::CYCLE);
    vm.work(usize::MAX);
    vm.roots.strong[table] = vm.get(vm.at(holder), REFERENT);
    let steps = vm.end_cycle();
    assert_eq!((steps.first(), steps.last()), (Some(&Some(CycleStep::Attempt)), Some(&Some(CycleStep::Finish))));
    assert_eq!(vm.get(vm.at(holder), REFERENT), vm.at(table));
}

#[test]
fn pauses_see_a_cycle_through_if_nothing_else_does() {
    let pause_goal = Some(PauseGoal { time: PauseGoal::LONGEST, is_chosen: true });
    let mut vm = Vm::new(HeapConfig {
        pause_goal,
        always_cycles: true,
        young_bytes: Some(8 << 20),
        ..HeapConfig::new(256 << 20)
    });
    let (table, mut random) = (old_table(&mut vm, 50_000), fastrand::Rng::with_seed(1));
    let fulls = vm.heap.statistics().full.count;
    while vm.heap.cycles().ended < 2 {
        let array = vm.allocate(Type::Bytes(1000)).unwrap();
        vm.set(vm.at(table), random.usize(..50_000), array);
    }
    assert_eq!(vm.heap.statistics().full.count, fulls);
}

#[test]
fn a_cycle_ends_if_there_is_no_room_to_evacuate() {
    let mut vm = Vm::verified(8);
    let table = old_table(&mut vm, 7700);
    thin_out(&vm, table, 7700);
    vm.collect(Request::CYCLE);
    for _ in 0..10 {
        vm.work(usize::MAX);
        vm.collect_young();
    }
    assert_eq!((vm.heap.cycles().ended, vm.work(usize::MAX)), (1, Errand::Rest));
}

#[test]
fn memory_that_was_populated_for_the_next_pause_is_not_given_back() {
    let mut vm = Vm::new(HeapConfig { young_bytes: Some(32 << 20), ..HeapConfig::new(1 << 30) });
    old_table(&mut vm, 30_000);
    (0..30_000).for_each(|_| _ = vm.root(Type::Bytes(1000)));
    vm.collect(Request::CYCLE);
    // These take every region that has memory, and more than the policy would keep.
    vm.urgency = Some(heap::Urgency::Frame);
    (0..3000).for_each(|_| _ = vm.root(Type::Bytes(100_000)));
    assert!(std::iter::from_fn(|| vm.heap.next_to_populate()).count() > 8);
    assert!(matches!(vm.work(usize::MAX), Errand::PauseAt(_)));
    assert_eq!(vm.heap.next_to_populate(), None);
}
