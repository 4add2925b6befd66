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
pub(crate) struct Memory(OnceLock<(BootClasses, CheckedClasses)>);

pub(super) fn boot_classes() -> Option<&'static BootClasses> {
    runtime().last_run.0.get().map(|(boot, _)| boot)
}

pub(super) fn checked_classes() -> Option<&'static CheckedClasses> {
    runtime().last_run.0.get().map(|(_, checked)| checked)
}

/// To be called before the first class loads.
pub(crate) fn recall(thread: &mut Thread) {
    // A thread's id seeds its identity hashes. This one takes an id even if it never starts, so that the others keep theirs.
    let helper = Unstarted::new(thread, |_, _| {});
    let Some(last) = runtime().library.last_run() else { return helper.abandon(thread) };
    mutator::heap().note_process_size((last.mebibytes as usize) << 20);
    let saved = last.boot_classes.leak();
    let memory = || (BootClasses::new(saved), CheckedClasses::new(last.checked_classes));
    let (boot, _) = runtime().last_run.0.get_or_init(memory);
    // A debugger changes the methods of every class that exists.
    let pays = boot.has_expectations() && runtime().library.has_spare_processor() && !config().code.is_debuggable;
    let unused = if pays { preparing::spawn(helper, boot, saved).err() } else { Some(helper) };
    unused.into_iter().for_each(|helper| helper.abandon(thread));
}

impl LastRun {
    /// Whether this run's memory would serve the next much better than the one that it was given.
    pub fn is_outdated() -> bool {
        runtime().last_run.0.get().is_some_and(|(boot, checked)| boot.is_outdated() || checked.is_outdated())
    }

    /// The memory of this run so far.
    pub fn so_far() -> Option<Self> {
        let (boot, checked) = runtime().last_run.0.get()?;
        let mebibytes = (collection::largest_footprint() >> 20) as u32;
        Some(Self { boot_classes: boot.encode(), checked_classes: checked.encode(), mebibytes })
    }
}

/// Whether a memory that is wrong about so many of so many classes is worth writing anew.
pub fn is_too_wrong(wrong: usize, all: usize) -> bool {
    const TOLERATED_SHARE: usize = 32;
    wrong > all / TOLERATED_SHARE
}
