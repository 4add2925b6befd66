//! The beans for memory. There are two pools, the heap and class metadata, and two collectors, both of the heap.
//!
//! Usage thresholds and notifications are not supported, and the beans say so.

use std::sync::OnceLock;

use heap::CollectionTotals;
use runtime::invoke::Builtin;
use runtime::{Object, Result, Root, Thread, arguments, builtin, memory, strings, vm};

runtime::known_classes! {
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

fn beans(thread: &Thread) -> Result<&'static Beans> {
    static BEANS: OnceLock<Beans> = OnceLock::new();
    const NO_THRESHOLD: i64 = -1;
    if let Some(beans) = BEANS.get() {
        return Ok(beans);
    }
    let pool = |name, is_heap: bool| {
        factory::NEW_POOL.call(thread, arguments![&strings::new(thread, name)?, is_heap, NO_THRESHOLD, NO_THRESHOLD])
    };
    let collector = |name| factory::NEW_COLLECTOR.call(thread, arguments![&strings::new(thread, name)?, None]);
    // Monitoring tools know these names from HotSpot's serial collector. They also give the right order: the
    // library lists collectors by the hashes of their names, and programs assume that the last does full collections.
    let made = [pool("Heap", true)?, pool("Metaspace", false)?, collector("Copy")?, collector("MarkSweepCompact")?];
    Ok(BEANS.get_or_init(|| {
        let [heap, metadata, young, full] = made.map(|bean| Root::new(bean.into_object().as_ref()));
        Beans { heap, metadata, young, full }
    }))
}

fn is(bean: &Object, root: Root) -> bool {
    root.get(bean.thread()).is_some_and(|other| other.is_same(bean))
}

pub fn find(class: &str, name: &str) -> Option<Builtin> {
    Some(match (class, name) {
        ("MemoryImpl", "getMemoryPools0") => builtin!(|thread: &Thread| pools(thread, 2)),
        ("MemoryManagerImpl", "getMemoryPools0") => builtin!(|thread: &Thread, _: Object| pools(thread, 1)),
        ("MemoryImpl", "getMemoryManagers0") => builtin!(|thread: &Thread| collectors(thread, 2)),
        ("MemoryPoolImpl", "getMemoryManagers0") => builtin!(|thread: &Thread, this: Object| {
            collectors(thread, if is(&this, beans(thread)?.heap) { 2 } else { 0 })
        }),
        ("MemoryImpl", "getMemoryUsage0") => {
            builtin!(|thread: &Thread, _: Object, of_heap: bool| usage(thread, of_heap, Moment::Now))
        }
        ("MemoryPoolImpl", "getUsage0") => {
            builtin!(|thread: &Thread, this: Object| pool_usage(thread, &this, Moment::Now))
        }
        ("MemoryPoolImpl", "getPeakUsage0") => {
            builtin!(|thread: &Thread, this: Object| pool_usage(thread, &this, Moment::Peak))
        }
        ("MemoryPoolImpl", "getCollectionUsage0") => {
            builtin!(|thread: &Thread, this: Object| pool_usage(thread, &this, Moment::AfterCollection))
        }
        ("MemoryPoolImpl", "resetPeakUsage0") => builtin!(|thread: &Thread, this: Object| {
            if is(&this, beans(thread)?.heap) {
                memory::heap_history().peak_bytes = 0;
            }
            Ok(())
        }),
        ("GarbageCollectorImpl", "getCollectionCount") => {
            builtin!(|thread: &Thread, this: Object| totals(thread, &this).map(|totals| totals.count as i64))
        }
        ("GarbageCollectorImpl", "getCollectionTime") => {
            builtin!(|thread: &Thread, this: Object| totals(thread, &this).map(|totals| totals.time.as_millis() as i64))
        }
        _ => return None,
    })
}

fn pools(thread: &Thread, count: usize) -> Result<Object> {
    let beans = beans(thread)?;
    pool::CLASS.array_of(thread, &[beans.heap, beans.metadata][..count], |root| thread.non_null(root.get(thread)))
}

fn collectors(thread: &Thread, count: usize) -> Result<Object> {
    let beans = beans(thread)?;
    manager::CLASS.array_of(thread, &[beans.young, beans.full][..count], |root| thread.non_null(root.get(thread)))
}

fn totals(thread: &Thread, collector: &Object) -> Result<CollectionTotals> {
    let heap = vm().heap.statistics();
    Ok(if is(collector, beans(thread)?.young) { heap.young } else { heap.full })
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Now,
    Peak,
    AfterCollection,
}

fn pool_usage(thread: &Thread, pool: &Object, moment: Moment) -> Result<Option<Object>> {
    let is_heap = is(pool, beans(thread)?.heap);
    (is_heap || moment != Moment::AfterCollection).then(|| usage(thread, is_heap, moment)).transpose()
}

fn usage(thread: &Thread, of_heap: bool, moment: Moment) -> Result<Object> {
    let (initial, used, committed, most) = if of_heap {
        let (heap, history) = (vm().heap.statistics(), *memory::heap_history());
        let used = match moment {
            Moment::Now => heap.used_bytes,
            Moment::Peak => heap.used_bytes.max(history.peak_bytes),
            Moment::AfterCollection => history.bytes_after_collection,
        };
        (vm().config.heap.initial_bytes, used, heap.committed_bytes.max(used), heap.max_bytes)
    } else {
        let (used, most) = memory::metadata_bytes();
        (0, used.min(most), used.min(most), most)
    };
    usage::NEW.construct(thread, arguments![initial as i64, used as i64, committed as i64, most as i64])
}
