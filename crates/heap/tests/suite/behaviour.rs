//! Promotion, large objects, exhaustion, sizing and the verifier.

use heap::{CollectionKind, Heap, HeapConfig, HeapError, RawObject, Request, Urgency};
use layout::{LockState, MarkWord};
use vmdata::ThreadHead;

use crate::mock::{Type, Vm};

/// Prepends nodes to the list in a root until it has `length` more or memory runs out. Answers how many it added.
fn grow_list(vm: &mut Vm, head: usize, length: usize) -> usize {
    let mut prepend = || {
        let node = vm.allocate(Type::Node)?;
        vm.set(node, 0, vm.at(head));
        vm.roots.strong[head] = node;
        Some(())
    };
    (0..length).map_while(|_| prepend()).count()
}

#[test]
fn survivors_age_and_become_old() {
    let mut vm = Vm::verified(64);
    let node = vm.root(Type::Node);
    vm.collect_young();
    assert!(vm.heap.is_young(vm.at(node)) && vm.mark(vm.at(node)).age() == 1);
    (0..15).for_each(|_| _ = vm.collect_young());
    assert!(!vm.heap.is_young(vm.at(node)));
}

#[test]
fn a_value_ages_and_moves_with_its_mark_in_place() {
    // The verifier would object that the mock's class is no value class.
    let mut vm = Vm::new(HeapConfig::new(64 << 20));
    let (garbage, value) = (vm.root(Type::Node), vm.root(Type::Node));
    let mut mark = MarkWord(vm.mark(vm.at(value)).with_lock_state(LockState::Locked).0 | MarkWord::VALUE_BIT);
    vm.set_mark(vm.at(value), mark);
    while vm.heap.is_young(vm.at(value)) {
        let before = vm.at(value);
        vm.collect_young();
        mark = mark.aged();
        assert!(vm.at(value) != before && vm.mark(vm.at(value)) == mark);
    }
    vm.roots.strong[garbage] = RawObject::NULL;
    vm.collect(Request::FULL);
    assert_eq!(vm.mark(vm.at(value)), mark);
}

#[test]
fn a_list_fills_the_heap_and_is_freed() {
    let mut vm = Vm::new(HeapConfig::new(64 << 20));
    let head = vm.root(Type::Node);
    let added = grow_list(&mut vm, head, usize::MAX);
    assert!(vm.thread.allocated_bytes() > 63 << 20);
    let nodes = std::iter::successors(Some(vm.at(head)), |&node| Some(vm.get(node, 0)).filter(|next| !next.is_null()));
    assert_eq!(nodes.count(), added + 1);
    vm.roots.strong.clear();
    assert!(vm.allocate(Type::Bytes(60 << 20)).is_some());
}

#[test]
fn a_full_heap_has_a_reserve_which_comes_back() {
    let mut vm = Vm::verified(2);
    for _ in 0..2 {
        let head = vm.root(Type::Node);
        let grown = [None, Some(Urgency::Error), Some(Urgency::Frame)].map(|urgency| {
            let before = vm.thread.allocated_bytes();
            vm.urgency = urgency;
            grow_list(&mut vm, head, usize::MAX);
            (vm.thread.allocated_bytes() - before).div_ceil(1 << 10)
        });
        assert!(grown[0] > 1500 && grown[1..].iter().all(|kibibytes| (255..=257).contains(kibibytes)), "{grown:?}");
        vm.urgency = None;
        assert!(vm.allocate(Type::Node).is_none());
        vm.roots.strong.clear();
    }
}

#[test]
fn a_round_maximum_keeps_its_encoding_and_a_vast_one_its_barrier() {
    assert_eq!(Heap::new(HeapConfig::new(2 << 30)).unwrap().reserved().len(), 2 << 30);
    let mut vm = Vm::new(HeapConfig { verify: true, verify_before: true, ..HeapConfig::new(512 << 30) });
    let old = vm.root(Type::Node);
    vm.collect(Request::FULL);
    let young = vm.allocate(Type::Node).unwrap();
    vm.set(vm.at(old), 0, young);
    vm.collect_young();
    assert_eq!(vm.mark(vm.get(vm.at(old), 0)).age(), 1);
}

#[test]
fn the_initial_size_can_be_touched_at_once() {
    let config = HeapConfig { initial_bytes: 16 << 20, ..HeapConfig::new(64 << 20) };
    let resident = |pre_touch| resident_bytes(&Heap::new(HeapConfig { pre_touch, ..config }).unwrap());
    assert_eq!([false, true].map(resident), [0, 16 << 20]);
}

#[test]
fn dead_large_arrays_need_no_full_collection() {
    let mut vm = Vm::verified(32);
    let latest = vm.root(Type::Node);
    for _ in 0..100 {
        vm.roots.strong[latest] = vm.allocate(Type::Bytes(3 << 20)).unwrap();
    }
    assert_eq!(vm.heap.statistics().full.count, 0);
}

#[test]
fn large_objects_move_to_make_room() {
    let mut vm = Vm::verified(16);
    let arrays: Vec<_> = (0..14).map(|_| vm.root(Type::Bytes(1_000_000))).collect();
    arrays.iter().for_each(|&root| vm.bytes(vm.at(root)).fill(root as u8));
    arrays.iter().step_by(2).for_each(|&root| vm.roots.strong[root] = RawObject::NULL);
    vm.root(Type::Bytes(8 << 20));
    assert!(arrays.iter().skip(1).step_by(2).all(|&root| *vm.bytes(vm.at(root)) == vec![root as u8; 1_000_000]));
    assert!(vm.allocate(Type::Bytes(1 << 30)).is_none());
}

#[test]
fn memory_goes_back_after_full_collections() {
    let mut vm = Vm::new(HeapConfig::new(40 << 30));
    (0..200).for_each(|_| _ = vm.root(Type::Bytes(1 << 20)));
    assert!(vm.heap.statistics().committed_bytes > 200 << 20);
    vm.roots.strong.clear();
    (0..5).for_each(|_| assert_eq!(vm.collect(Request::FULL).kind, CollectionKind::Full));
    let statistics = vm.heap.statistics();
    assert!(statistics.used_bytes == 0 && statistics.committed_bytes < 64 << 20, "{statistics:?}");
}

fn old_array_of_young_nodes(vm: &mut Vm) -> RawObject {
    let array = vm.root(Type::Objects(300_000));
    vm.collect(Request::FULL);
    for index in 131_000..132_000 {
        let node = vm.allocate(Type::Node).unwrap();
        vm.set_without_barrier(vm.at(array), index, node);
    }
    vm.at(array)
}

#[test]
fn the_bulk_barrier_covers_its_range() {
    let mut vm = Vm::verified(64);
    let array = old_array_of_young_nodes(&mut vm);
    // SAFETY: it is an object.
    unsafe { vm.heap.mark_cards(array, vm.slot(array, 131_000).0 - array.0..vm.slot(array, 132_000).0 - array.0) };
    vm.collect_young();
    assert!((131_000..132_000).all(|index| vm.mark(vm.get(array, index)).age() == 1));
}

#[test]
#[should_panic(expected = "missed a barrier")]
fn the_verifier_finds_a_missing_barrier() {
    let mut vm = Vm::verified(64);
    old_array_of_young_nodes(&mut vm);
    vm.collect_young();
}

#[test]
fn threads_get_disjoint_memory() {
    let heap = Heap::new(HeapConfig::new(64 << 20)).unwrap();
    let allocate_all = || {
        let thread = ThreadHead::default();
        let sizes = [24, 400, 5000].into_iter().cycle();
        let ranges: Vec<_> = sizes.map_while(|size| heap.allocate(&thread, size).map(|at| (at, at + size))).collect();
        assert_eq!(thread.allocated_bytes() as usize, ranges.iter().map(|(start, end)| end - start).sum());
        ranges
    };
    let mut ranges =
        std::thread::scope(|scope| [(); 4].map(|()| scope.spawn(allocate_all)).map(|t| t.join().unwrap()).concat());
    ranges.sort_unstable();
    assert!(ranges.len() > 1000 && ranges.windows(2).all(|pair| pair[0].1 <= pair[1].0));
}

#[test]
fn absurd_sizes_are_refused() {
    assert!(matches!(Heap::new(HeapConfig::new(1 << 20)), Err(HeapError::TooSmall)));
    assert!(matches!(Heap::new(HeapConfig::new(usize::MAX)), Err(HeapError::TooLarge)));
}

/// How much of the heap's reservation has memory, by the kernel's account.
fn resident_bytes(heap: &Heap) -> usize {
    // SAFETY: the call has no precondition.
    let (page, range) = (unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize, heap.reserved());
    let mut pages = vec![0u8; range.len() / page];
    // SAFETY: the range is mapped, and there is a byte for each of its pages.
    assert_eq!(unsafe { libc::mincore(range.start as *mut _, range.len(), pages.as_mut_ptr()) }, 0);
    pages.iter().filter(|&&state| state & 1 != 0).count() * page
}

#[test]
fn shrinking_keeps_only_the_live_set_or_the_initial_size() {
    for (initial_bytes, expected) in [(0, 4 << 20..10 << 20), (40 << 20, 30 << 20..44 << 20)] {
        let mut vm = Vm::new(HeapConfig { initial_bytes, verify: true, ..HeapConfig::new(256 << 20) });
        assert!(!vm.heap.is_worth_shrinking());
        for _ in 0..1000 {
            let array = vm.root(Type::Bytes(100_000));
            vm.bytes(vm.at(array)).fill(7);
        }
        vm.roots.strong = vm.roots.strong.iter().copied().step_by(20).collect();
        assert!(vm.heap.is_worth_shrinking() && resident_bytes(&vm.heap) > 90 << 20);
        vm.collect(Request::SHRINK);
        let resident = resident_bytes(&vm.heap);
        assert!(expected.contains(&resident) && !vm.heap.is_worth_shrinking(), "{resident}");
        assert!((0..50).all(|root| *vm.bytes(vm.at(root)) == [7; 100_000]));
        let head = vm.root(Type::Node);
        assert_eq!(grow_list(&mut vm, head, 1_000_000), 1_000_000);
    }
}

#[test]
fn a_cycle_that_shrinks_gives_back_the_memory_between_large_objects() {
    let mut vm = Vm::verified_with_eden(256, 16);
    for _ in 0..1000 {
        let array = vm.root(Type::Bytes(100_000));
        vm.bytes(vm.at(array)).fill(7);
    }
    vm.roots.strong = vm.roots.strong.iter().copied().step_by(5).collect();
    vm.collect(Request { shrink: true, ..Request::CYCLE });
    vm.end_cycle();
    while vm.work(usize::MAX) == heap::Errand::Yield {}
    assert!((19 << 20..30 << 20).contains(&resident_bytes(&vm.heap)));
    assert!((0..200).all(|root| *vm.bytes(vm.at(root)) == [7; 100_000]));
}
