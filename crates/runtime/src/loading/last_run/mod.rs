//! What a run remembers of its classes, so that the next run of the program loads them sooner. `jdk` keeps it in a file.
//!
//! The bytes come from the same VM on the same JDK, undamaged, but maybe from another program. They save time and change
//! nothing else: the same classes load in the same order, with the same events and errors.

mod boot_classes;
mod checked_classes;
mod preparing;

use std::sync::OnceLock;

pub(super) use boot_classes::BootClasses;
pub(super) use checked_classes::{CheckedClasses, Digest};
use mutator::Thread;
use mutator::thread::Unstarted;

use crate::{collection, config, runtime};

/// The last run's memory, whose parts are empty if there was none.
#[derive(Default)]
pub struct LastRun {
    pub boot_classes: Vec<u8>,
    pub checked_classes: Vec<u8>,
    /// How large the process got. The eden that it could afford then costs no more at the peak if it is there from the start.
    pub mebibytes: u32,
}

/// Empty in a run that neither uses nor leaves a memory.
#[derive(Default)]
pub(crate) struct Memory(OnceLock<Recalled>);

struct Recalled {
    boot: BootClasses,
    checked: CheckedClasses,
    mebibytes: u32,
}

pub(super) fn boot_classes() -> Option<&'static BootClasses> {
    runtime().last_run.0.get().map(|it| &it.boot)
}

pub(super) fn checked_classes() -> Option<&'static CheckedClasses> {
    runtime().last_run.0.get().map(|it| &it.checked)
}

/// To be called before the first class loads.
pub(crate) fn recall(thread: &mut Thread, last: Option<LastRun>) {
    let Some(last) = last else { return };
    mutator::heap().note_process_size((last.mebibytes as usize) << 20);
    let saved = last.boot_classes.leak();
    let memory = || Recalled {
        boot: BootClasses::new(saved),
        checked: CheckedClasses::new(last.checked_classes),
        mebibytes: last.mebibytes,
    };
    let Recalled { boot, .. } = runtime().last_run.0.get_or_init(memory);
    // A debugger changes the methods of every class that exists.
    let pays = boot.has_expectations() && runtime().library.has_spare_processor() && !config().code.is_debuggable;
    if pays && let Err(unused) = preparing::spawn(Unstarted::new(thread, |_, _| {}), boot, saved) {
        unused.abandon(thread);
    }
}

impl LastRun {
    /// If this run's memory would serve the next much better than the one that it was given, a function that makes it.
    pub fn replacement() -> Option<impl FnOnce() -> Self> {
        let (last, mebibytes) = (runtime().last_run.0.get()?, own_mebibytes());
        let is_outdated =
            last.boot.is_outdated() || last.checked.is_outdated() || differ_much(last.mebibytes, mebibytes);
        is_outdated.then_some(move || last.encode(mebibytes))
    }

    /// The memory of this run so far.
    pub fn so_far() -> Option<Self> {
        Some(runtime().last_run.0.get()?.encode(own_mebibytes()))
    }
}

impl Recalled {
    fn encode(&self, mebibytes: u32) -> LastRun {
        LastRun { boot_classes: self.boot.encode(), checked_classes: self.checked.encode(), mebibytes }
    }
}

fn own_mebibytes() -> u32 {
    // Only collections measure the process, and a run with a large eden may have had none.
    (collection::largest_footprint().max(os::memory::anonymous_bytes().unwrap_or(0)) >> 20) as u32
}

/// Sizes vary a little from run to run, which is not worth a new file.
fn differ_much(one: u32, other: u32) -> bool {
    const LEAST_MEBIBYTES: u32 = 32;
    one.abs_diff(other) > (one.max(other) / 4).max(LEAST_MEBIBYTES)
}

/// Whether a memory that is wrong about so many of so many classes is worth writing anew.
pub fn is_too_wrong(wrong: usize, all: usize) -> bool {
    const TOLERATED_SHARE: usize = 32;
    wrong > all / TOLERATED_SHARE
}
