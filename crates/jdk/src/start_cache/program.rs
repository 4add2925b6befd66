//! The file of each program: what [its last run](runtime::loading::LastRun) has learnt about its classes.
//!
//! A program is known only by its [name](key::program). The contents hold for any program, so two that share a
//! name only cost each other time. One that has no file yet starts with the boot classes that all programs load.

use std::sync::OnceLock;

use runtime::loading::LastRun;

use super::key;
use super::store::Store;
use crate::library::jdk;

struct Files {
    own: Store,
    /// The file for all new programs, if it is missing.
    missing_common: Option<Store>,
}

static FILES: OnceLock<Files> = OnceLock::new();

fn read(store: &Store) -> Option<LastRun> {
    let mut bytes = store.read()?;
    let (rest, mebibytes) = bytes.split_last_chunk()?;
    let (rest, length) = rest.split_last_chunk()?;
    let (length, mebibytes) = (u32::from_le_bytes(*length) as usize, u32::from_le_bytes(*mebibytes));
    let boot_classes = rest.get(length..)?.to_vec();
    bytes.truncate(length);
    bytes.shrink_to_fit();
    Some(LastRun { boot_classes, checked_classes: bytes, mebibytes })
}

fn encode(LastRun { boot_classes, checked_classes, mebibytes }: LastRun) -> Vec<u8> {
    let length = (checked_classes.len() as u32).to_le_bytes();
    [&checked_classes[..], &boot_classes, &length, &mebibytes.to_le_bytes()].concat()
}

/// `None` if the cache is not used.
pub fn recall() -> Option<LastRun> {
    let key = format!("{} {}", key::cached_build(jdk())?, jdk().options.preview);
    let own = Store::open(&format!("{key} classes of {}", key::program(jdk())))?;
    let common = Store::open(&format!("{key} common classes"))?;
    let last = read(&own).or_else(|| read(&common));
    FILES.get_or_init(|| Files { own, missing_common: last.is_none().then_some(common) });
    Some(last.unwrap_or_default())
}

/// To be called when the boot layer has been restored. A start that builds it loads many more classes.
pub fn remember_start() {
    if let Some(common) = FILES.get().and_then(|files| files.missing_common.as_ref()) {
        common.write(|| LastRun::so_far().map(encode));
    }
}

/// To be called when the VM ends.
pub fn remember_run() {
    super::read_ahead::remember_run();
    if let Some((files, this_run)) = FILES.get().zip(LastRun::replacement()) {
        files.own.write(|| Some(encode(this_run())));
    }
}
