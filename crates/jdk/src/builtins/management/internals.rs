//! The native methods of the `sun.management.Hotspot*` beans, which some exporters read: safepoints, the cost of classes,
//! and the VM's own threads. Times are in milliseconds, but those of threads in nanoseconds.

use std::time::Duration;

use metadata::Class;
use mutator::thread::usage::safepoints;
use mutator::{Object, Result, Thread, heap, strings};
use runtime::builtin;
use runtime::loading::Phase;
use runtime::natives::Builtin;

use crate::library::jdk;

pub fn find(name: &str) -> Option<Builtin> {
    macro_rules! number {
        ($number:expr) => {
            builtin!(|_: &mut Thread, _: Object| Ok($number as i64))
        };
    }
    Some(match name {
        "getSafepointCount" => number!(safepoints().count),
        "getTotalSafepointTime" => number!(safepoints().time.as_millis()),
        "getSafepointSyncTime" => number!(safepoints().time_to_stop.as_millis()),
        "getTotalApplicationNonStoppedTime" => {
            number!(runtime::started().elapsed().saturating_sub(safepoints().time).as_millis())
        }
        "getClassLoadingTime" => number!(Phase::Loading.total_time().as_millis()),
        "getClassVerificationTime" => number!(Phase::Verifying.total_time().as_millis()),
        "getClassInitializationTime" => number!(Phase::Initializing.total_time().as_millis()),
        "getLoadedClassSize" => number!(metadata::turnover().taken),
        "getUnloadedClassSize" => number!(metadata::turnover().freed),
        "getMethodDataSize" => builtin!(|thread: &mut Thread, _: Object| {
            let world = thread.stop_the_world();
            Ok(world.classes().flat_map(Class::methods).map(|method| method.size_in_bytes() as i64).sum::<i64>())
        }),
        "getInitializedClassCount" => builtin!(|thread: &mut Thread, _: Object| {
            let world = thread.stop_the_world();
            let loaded = world.classes().filter(|class| class.is_initialized() && class.is_defined()).count();
            Ok(loaded as i64 + jdk().statistics.counts().initialized_classes_unloaded as i64)
        }),
        "getInternalThreadCount" => builtin!(|thread: &mut Thread, _: Object| Ok(own_threads(thread).len() as i32)),
        "getInternalThreadTimes0" => builtin!(fill_thread_times),
        _ => return None,
    })
}

/// The threads that have no `java.lang.Thread`, such as the compiler's, each with a name and its CPU time.
fn own_threads(thread: &mut Thread) -> Vec<(String, Duration)> {
    let attached = thread.peers().into_iter().filter(|&peer| thread.object_of(peer).is_none());
    let attached =
        attached.enumerate().map(|(index, peer)| (format!("VM Thread#{index}"), peer.usage().cpu_time(false)));
    let helpers = heap().helper_cpu_times().into_iter().enumerate();
    attached.chain(helpers.map(|(index, time)| (format!("GC Thread#{index}"), time))).collect()
}

fn fill_thread_times(thread: &mut Thread, _this: Object, names: Object, times: Object) -> Result<i32> {
    let mut threads = own_threads(thread);
    threads.truncate(names.length().min(times.length()));
    for (index, (name, time)) in threads.iter().enumerate() {
        names.set_element(index, Some(&strings::new(thread, name)?));
        times.write_range(index, &[time.as_nanos() as i64]);
    }
    Ok(threads.len() as i32)
}
