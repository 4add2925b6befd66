//! The beans for memory. There are two pools, the heap and class metadata, and two collectors, both of the heap.
//!
//! Usage thresholds and notifications are not supported, and the beans say so.

use std::sync::OnceLock;

use heap::CollectionTotals;
use mutator::{Object, Result, Root, Thread, arguments, heap, strings};
use runtime::natives::Builtin;
use runtime::prelude::*;
use runtime::{builtin, collection};

use crate::library::jdk;

metadata::known_classes! {
    factory = "sun/management/ManagementFactoryHelper" {
        method NEW_POOL = "createMemoryPool" "(Ljava/lang/String;ZJJ)Ljava/lang/management/MemoryPoolMXBean;";
        method NEW_COLLECTOR = "createGarbageCollector"
            "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/management/GarbageCollectorMXBean;";
    }
    pool = "java/lang/management/MemoryPoolMXBean" {}
    manager = "java/lang/management/MemoryManagerMXBean" {}
    usage = "java/lang/management/MemoryUsage" {
        method NEW = "<init>" "(JJJJ)V";
    }
}

struct Beans {
    heap: Root,
    metadata: Root,
    young: Root,
    full: Root,
}

fn beans(thread: &mut Thread) -> Result<&'static Beans> {
    static BEANS: OnceLock<Beans> = OnceLock::new();
    const NO_THRESHOLD: i64 = -1;
    if let Some(beans) = BEANS.get() {
        return Ok(beans);
    }
    let pool = |thread: &mut Thread, name, is_heap: bool| {
        let name = strings::new(thread, name)?;
        factory::NEW_POOL.call(thread, arguments![&name, is_heap, NO_THRESHOLD, NO_THRESHOLD])
    };
    let collector = |thread: &mut Thread, name| {
        let name = strings::new(thread, name)?;
        factory::NEW_COLLECTOR.call(thread, arguments![&name, None])
    };
    // Monitoring tools know these names from HotSpot's serial collector. They also give the right order: the
    // library lists collectors by the hashes of their names, and programs assume that the last does full collections.
    let made = [
        pool(thread, "Heap", true)?,
        pool(thread, "Metaspace", false)?,
        collector(thread, "Copy")?,
        collector(thread, "MarkSweepCompact")?,
    ];
    Ok(BEANS.get_or_init(|| {
        let [heap, metadata, young, full] = made.map(|bean| Root::new(bean.into_object().as_ref()));
        Beans { heap, metadata, young, full }
    }))
}

fn is(thread: &mut Thread, bean: &Object, which: fn(&Beans) -> &Root) -> Result<bool> {
    Ok(which(beans(thread)?).get(thread).is_some_and(|other| other.is_same(bean)))
}

pub fn find(class: &str, name: &str) -> Option<Builtin> {
    Some(match (class, name) {
        ("MemoryImpl", "getMemoryPools0") => builtin!(|thread: &mut Thread| pools(thread, 2)),
        ("MemoryManagerImpl", "getMemoryPools0") => builtin!(|thread: &mut Thread, _: Object| pools(thread, 1)),
        ("MemoryImpl", "getMemoryManagers0") => builtin!(|thread: &mut Thread| collectors(thread, 2)),
        ("MemoryPoolImpl", "getMemoryManagers0") => builtin!(|thread: &mut Thread, this: Object| {
            let is_heap = is(thread, &this, |beans| &beans.heap)?;
            collectors(thread, if is_heap { 2 } else { 0 })
        }),
        ("MemoryImpl", "getMemoryUsage0") => {
            builtin!(|thread: &mut Thread, _: Object, of_heap: bool| usage(thread, of_heap, Moment::Now))
        }
        ("MemoryPoolImpl", "getUsage0") => {
            builtin!(|thread: &mut Thread, this: Object| pool_usage(thread, &this, Moment::Now))
        }
        ("MemoryPoolImpl", "getPeakUsage0") => {
            builtin!(|thread: &mut Thread, this: Object| pool_usage(thread, &this, Moment::Peak))
        }
        ("MemoryPoolImpl", "getCollectionUsage0") => {
            builtin!(|thread: &mut Thread, this: Object| pool_usage(thread, &this, Moment::AfterCollection))
        }
        ("MemoryPoolImpl", "resetPeakUsage0") => builtin!(|thread: &mut Thread, this: Object| {
            if is(thread, &this, |beans| &beans.heap)? {
                jdk().statistics.reset_peak_heap_bytes();
            }
            Ok(())
        }),
        ("GarbageCollectorImpl", "getCollectionCount") => {
            builtin!(|thread: &mut Thread, this: Object| totals(thread, &this).map(|totals| totals.count as i64))
        }
        ("GarbageCollectorImpl", "getCollectionTime") => {
            builtin!(|thread: &mut Thread, this: Object| {
                totals(thread, &this).map(|totals| totals.time.as_millis() as i64)
            })
        }
        _ => return None,
    })
}

fn pools(thread: &mut Thread, count: usize) -> Result<Object> {
    let beans = beans(thread)?;
    pool::CLASS
        .array_of(thread, &[&beans.heap, &beans.metadata][..count], |thread, root| thread.non_null(root.get(thread)))
}

fn collectors(thread: &mut Thread, count: usize) -> Result<Object> {
    let beans = beans(thread)?;
    manager::CLASS
        .array_of(thread, &[&beans.young, &beans.full][..count], |thread, root| thread.non_null(root.get(thread)))
}

fn totals(thread: &mut Thread, collector: &Object) -> Result<CollectionTotals> {
    let heap = heap().statistics();
    Ok(if is(thread, collector, |beans| &beans.young)? { heap.young } else { heap.full })
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Now,
    Peak,
    AfterCollection,
}

fn pool_usage(thread: &mut Thread, pool: &Object, moment: Moment) -> Result<Option<Object>> {
    let is_heap = is(thread, pool, |beans| &beans.heap)?;
    (is_heap || moment != Moment::AfterCollection).then(|| usage(thread, is_heap, moment)).transpose()
}

fn usage(thread: &mut Thread, of_heap: bool, moment: Moment) -> Result<Object> {
    let (initial, used, committed, most) = if of_heap {
        let heap = heap().statistics();
        let used = match moment {
            Moment::Now => heap.used_bytes,
            Moment::Peak => heap.used_bytes.max(jdk().statistics.counts().peak_heap_bytes),
            Moment::AfterCollection => collection::bytes_after_last(),
        };
        (runtime::config().heap.initial_bytes, used, heap.committed_bytes.max(used), heap.max_bytes)
    } else {
        let (used, most) = metadata::usage();
        (0, used.min(most), used.min(most), most)
    };
    usage::NEW.construct(thread, arguments![initial as i64, used as i64, committed as i64, most as i64])
}
