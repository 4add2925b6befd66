//! The files that the VM makes for tools. Only the user can read them, and the temporary ones go with the process.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Once, OnceLock};

/// Where the JDK's tools look for VMs, whatever `java.io.tmpdir` says.
pub const TEMPORARY_FOLDER: &str = "/tmp";

const OWNER_ONLY: u32 = 0o600;

/// The counters and the socket, each with the process that made it: a child of `fork` must leave them alone.
static TEMPORARY: [OnceLock<(u32, PathBuf)>; 2] = [const { OnceLock::new() }; 2];

/// Creates a file to write. Unless it `overwrites`, whatever has that name is an error, even a link that leads nowhere.
pub fn create(path: &Path, overwrites: bool) -> io::Result<File> {
    let file = File::options().write(true).mode(OWNER_ONLY).create(true).create_new(!overwrites).open(path)?;
    if overwrites && file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(OWNER_ONLY))?;
        file.set_len(0)?;
    }
    Ok(file)
}

/// Removes a file that could not be completed, which gives a full disk its room back. Says whether it did: a pipe or a
/// device stays.
pub fn discard(file: &File, path: &Path) -> bool {
    file.metadata().is_ok_and(|it| it.is_file()) && std::fs::remove_file(path).is_ok()
}

/// The error as the C library words it, without its number.
pub fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    text.split_once(" (os error").map_or(text.as_str(), |(reason, _)| reason).into()
}

/// Has the file removed when the process ends.
pub fn make_temporary(path: &Path) {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| os::process::at_exit(remove_temporary));
    let is_listed = TEMPORARY.iter().any(|place| place.get_or_init(|| (std::process::id(), path.into())).1 == path);
    assert!(is_listed, "each temporary file has a place");
}

/// It allocates nothing, so a crash can call it.
pub extern "C" fn remove_temporary() {
    for (_, path) in TEMPORARY.iter().filter_map(OnceLock::get).filter(|(maker, _)| *maker == std::process::id()) {
        _ = std::fs::remove_file(path);
    }
}

/// Replaces `%p`, and `%%` with `%`.
pub fn with_process_id(mut text: &[u8]) -> OsString {
    let (id, mut result) = (std::process::id().to_string(), Vec::new());
    loop {
        let (part, rest) = match text {
            [] => return OsString::from_vec(result),
            [b'%', b'p', rest @ ..] => (id.as_bytes(), rest),
            [b'%', b'%', rest @ ..] | [_, rest @ ..] => (&text[..1], rest),
        };
        result.extend(part);
        text = rest;
    }
}
