//! The file of each program: what [its last run](runtime::loading::LastRun) has learnt about its classes.
//!
//! A program is known by the name of its main class or jar alone. The contents hold for any program, so two that share a
//! name only cost each other time. One that has no file yet starts with the boot classes that all programs load.

use std::sync::OnceLock;

use runtime::loading::LastRun;

use super::key::Key;
use super::store::Store;
use crate::library::jdk;

struct Files {
    own: Store,
    /// The file for all new programs, if it is missing.
    missing_common: Option<Store>,
}

static FILES: OnceLock<Files> = OnceLock::new();

/// The main class or the jar's file name, without the digits in which versions and temporary files differ.
fn name_in(command: &[u8]) -> String {
    let main = command.split(|&byte| byte == b' ').next().unwrap_or_default();
    let name = main.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    name.escape_ascii().map(char::from).filter(|it| !it.is_ascii_digit()).collect()
}

fn read(store: &Store) -> Option<LastRun> {
    let mut bytes = store.read()?;
    let (rest, length) = bytes.split_last_chunk()?;
    let length = u32::from_le_bytes(*length) as usize;
    let boot_classes = rest.get(length..)?.to_vec();
    bytes.truncate(length);
    bytes.shrink_to_fit();
    Some(LastRun { boot_classes, checked_classes: bytes })
}

fn encode(LastRun { boot_classes, checked_classes }: LastRun) -> Vec<u8> {
    let length = (checked_classes.len() as u32).to_le_bytes();
    [&checked_classes[..], &boot_classes, &length].concat()
}

/// `None` if the cache is not used.
pub fn recall() -> Option<LastRun> {
    let key = Key::of(jdk())?;
    let command = jdk().options.properties.iter().rfind(|(name, _)| name == b"sun.java.command");
    let name = command.map(|(_, command)| name_in(command)).unwrap_or_default();
    let own = Store::open(&format!("{} classes of {name}", key.text))?;
    let common = Store::open(&format!("{} common classes", key.text))?;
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
    if let Some(files) = FILES.get().filter(|_| LastRun::is_outdated()) {
        files.own.write(|| LastRun::so_far().map(encode));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_leaves_out_arguments_folders_and_versions() {
        assert_eq!(super::name_in(b"/opt/tool-1.20.jar --password x/y"), "tool-..jar");
        assert_eq!(super::name_in(b"jdk.compiler/a.Main"), "a.Main");
    }
}
