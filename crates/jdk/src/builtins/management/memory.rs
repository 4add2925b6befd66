//! The native methods of the beans for memory, its pools and its collectors.

use mutator::{Object, Result, Thread, strings};
use runtime::builtin;
use runtime::natives::Builtin;
use runtime::prelude::*;
use tools::statistics::{Manager, Memory, Pool, Threshold, Usage};

use crate::library::jdk;
use crate::management::beans::{EXTRA_ATTRIBUTE, Managed, new_gc_info, new_usage};
use crate::management::notifications;

metadata::known_classes! {
    pool = "java/lang/management/MemoryPoolMXBean" {}
    manager = "java/lang/management/MemoryManagerMXBean" {}
}

fn memory() -> &'static Memory {
    &jdk().statistics.memory
}

pub fn find_of_memory(name: &str) -> Option<Builtin> {
    Some(match name {
        "getMemoryPools0" => builtin!(|thread: &mut Thread| pools(thread, &Pool::ALL)),
        "getMemoryManagers0" => builtin!(|thread: &mut Thread| managers(thread, |_| true)),
        "getMemoryUsage0" => builtin!(|thread: &mut Thread, _: Object, of_heap: bool| {
            new_usage(thread, if of_heap { Usage::of_heap() } else { Usage::outside_heap() })
        }),
        "setVerboseGC" => builtin!(|_: &mut Thread, _: Object, is_on: bool| {
            jdk().logs().collection.set_printing(is_on);
            Ok(())
        }),
        _ => return None,
    })
}

pub fn find_of_pool(name: &str) -> Option<Builtin> {
    macro_rules! usage {
        ($read:expr) => {
            builtin!(|thread: &mut Thread, this: Object| {
                let read: fn(Pool) -> Option<Usage> = $read;
                read(Pool::of_bean(thread, &this)?).map(|usage| new_usage(thread, usage)).transpose()
            })
        };
    }
    macro_rules! set_threshold {
        ($kind:expr) => {
            builtin!(|thread: &mut Thread, this: Object, _old: i64, bytes: i64| {
                let pool = Pool::of_bean(thread, &this)?;
                notifications::start(thread).map(|()| memory().set_threshold(pool, $kind, bytes as usize))
            })
        };
    }
    Some(match name {
        "getMemoryManagers0" => builtin!(|thread: &mut Thread, this: Object| {
            let pool = Pool::of_bean(thread, &this)?;
            managers(thread, |manager| manager.pools().contains(&pool))
        }),
        "getUsage0" => usage!(|pool| Some(pool.usage())),
        "getPeakUsage0" => usage!(|pool| Some(memory().peak_usage(pool))),
        "getCollectionUsage0" => usage!(|pool| memory().collection_usage(pool)),
        "resetPeakUsage0" => builtin!(|thread: &mut Thread, this: Object| {
            Pool::of_bean(thread, &this).map(|pool| memory().reset_peak_usage(pool))
        }),
        "setUsageThreshold0" => set_threshold!(Threshold::Usage),
        "setCollectionThreshold0" => set_threshold!(Threshold::CollectionUsage),
        // Each sensor is read from the pool's own field when it is needed.
        "setPoolUsageSensor" | "setPoolCollectionSensor" => builtin!(|_: &mut Thread, _: Object, _: Object| Ok(())),
        _ => return None,
    })
}

/// Of `MemoryManagerImpl`, its subclasses and `GcInfoBuilder`.
pub fn find_of_manager(name: &str) -> Option<Builtin> {
    Some(match name {
        "getMemoryPools0" => builtin!(|thread: &mut Thread, this: Object| {
            Manager::of_bean(thread, &this).and_then(|manager| pools(thread, manager.pools()))
        }),
        "getCollectionCount" => builtin!(|thread: &mut Thread, this: Object| {
            Ok(memory().totals(Manager::of_bean(thread, &this)?).0 as i64)
        }),
        "getCollectionTime" => builtin!(|thread: &mut Thread, this: Object| {
            Ok(memory().totals(Manager::of_bean(thread, &this)?).1.as_millis() as i64)
        }),
        "setNotificationEnabled" => builtin!(|thread: &mut Thread, _: Object, bean: Object, is_on: bool| {
            let collector = Manager::of_bean(thread, &bean)?;
            notifications::start(thread).map(|()| memory().set_has_listeners(collector, is_on))
        }),
        "getNumGcExtAttributes" => builtin!(|_: &mut Thread, _: Object, _: Object| Ok(1i32)),
        "fillGcAttributeInfo" => builtin!(describe_extra_attribute),
        "getLastGcInfo0" => builtin!(|thread: &mut Thread,
                                      this: Object,
                                      bean: Object,
                                      _: i32,
                                      _: Object,
                                      _: Object,
                                      _: Object,
                                      _: Object| {
            let last = memory().last_collection(Manager::of_bean(thread, &bean)?);
            last.map(|collection| new_gc_info(thread, &this, &collection)).transpose()
        }),
        _ => return None,
    })
}

fn pools(thread: &mut Thread, pools: &[Pool]) -> Result<Object> {
    pool::CLASS.array_of(thread, pools, |thread, pool| pool.bean(thread))
}

fn managers(thread: &mut Thread, is_wanted: impl Fn(&Manager) -> bool) -> Result<Object> {
    let wanted: Vec<_> = Manager::ALL.into_iter().filter(is_wanted).collect();
    manager::CLASS.array_of(thread, wanted, |thread, manager| manager.bean(thread))
}

fn describe_extra_attribute(
    thread: &mut Thread,
    _builder: Object,
    _collector: Object,
    _count: i32,
    names: Object,
    types: Object,
    descriptions: Object,
) -> Result<()> {
    let (name, ty, description) = EXTRA_ATTRIBUTE;
    names.set_element(0, Some(&strings::new(thread, name)?));
    types.write_range(0, &[u16::from(ty.descriptor_char())]);
    descriptions.set_element(0, Some(&strings::new(thread, description)?));
    Ok(())
}
