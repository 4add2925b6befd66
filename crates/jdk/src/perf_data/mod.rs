//! The counters that `jps` and `jstat` read, HotSpot's *PerfData*.
//!
//! HotSpot keeps them in a mapped file. Here they are in private memory, and one thread samples the VM and copies them to
//! the file when they have changed. So neither a slow disk nor a full one can stall a pause or fault a thread, and
//! starting costs the main thread little.

mod files;
mod readings;
mod region;

use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use files::OwnFile;
pub use files::map;
use parking_lot::Mutex;
use region::Region;
pub use region::{BYTES, Counter, Kind};
use runtime::events;

use crate::library::jdk;

const PERIOD: Duration = Duration::from_millis(50);

/// Nothing else is locked or waited for under this lock.
static REGION: LazyLock<Mutex<Region>> = LazyLock::new(|| Mutex::new(Region::new()));
static FILE: OnceLock<Option<Mutex<OwnFile>>> = OnceLock::new();

fn with_region<R>(action: impl FnOnce(&mut Region) -> R) -> R {
    action(&mut REGION.lock())
}

/// Makes the file on another thread, while the class library starts.
pub fn start() {
    if jdk().options.tools.keeps_counters {
        events::listen(&readings::RECENT);
        // Without the thread, tools still find the VM.
        _ = std::thread::Builder::new().name("Counters".into()).spawn(keep_current);
    }
}

/// Makes sure that the file is there before the program runs.
pub fn finish_starting() {
    if jdk().options.tools.keeps_counters {
        file();
    }
}

fn file() -> Option<&'static Mutex<OwnFile>> {
    let publish = || {
        readings::add_constants();
        readings::sample();
        let create = || OwnFile::create(with_region(|region| region.contents()));
        jdk().options.tools.shares_counters.then(create).flatten().map(Mutex::new)
    };
    FILE.get_or_init(publish).as_ref()
}

fn keep_current() {
    // With no idle processor, a new thread takes that of the main thread, which has more urgent work.
    std::thread::yield_now();
    let mut file = file().map(Mutex::lock);
    file.iter().for_each(|file| file.remove_stale_files());
    loop {
        std::thread::sleep(PERIOD);
        readings::sample();
        // After a failure the next period tries again.
        file.iter_mut().for_each(|file| _ = file.update(with_region(|region| region.contents())));
    }
}

/// Where this VM's [`BYTES`] of counters lie.
pub fn address() -> *mut u8 {
    with_region(|region| region.address())
}

/// Adds a counter of the library: a `long`, or a text with room for so many bytes. `None` if the name is taken.
pub fn add(name: &str, kind: Kind, text_bytes: Option<usize>) -> Option<Counter> {
    with_region(|region| region.find(name).is_none().then(|| region.add(name, kind, text_bytes)))
}
