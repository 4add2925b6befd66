//! The files behind the code sources of classes.
//!
//! A program may compile its input into a temporary class file. So only a file that is older than the run counts as free of that input.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use classfile::Utf8;
use metadata::Loader;
use xxhash_rust::xxh3::xxh3_64;

/// The path in a URL, after its scheme.
pub(super) fn decode(path: &str) -> PathBuf {
    OsString::from_vec(percent_encoding::percent_decode_str(path).collect()).into()
}

/// The path in the URL of a local folder or jar, or of the jar around it.
fn outer_path(source: &str) -> Option<&str> {
    let before = |scheme, end| Some(source.strip_prefix(scheme)?.split_once(end)?.0);
    let path =
        source.strip_prefix("file:").or_else(|| before("jar:file:", "!/")).or_else(|| before("jar:nested:", "/!"))?;
    path.strip_prefix("//localhost").unwrap_or(path).split('#').next()
}

/// Whether a class that a loader has found at this URL is the JDK's, or was there before the VM started.
pub fn is_older_than_run(loader: &Loader, name: Utf8, source: &str) -> bool {
    let Some(path) = outer_path(source) else { return source.starts_with("jrt:") };
    if path.ends_with('/') {
        return is_old(&decode(path).join(format!("{name}.class")));
    }
    // A loader keeps its jars open, so one look at each is enough.
    let jar = xxh3_64(path.as_bytes());
    let is_known = loader.old_jars.lock().contains(&jar);
    is_known || is_old(&decode(path)).then(|| loader.old_jars.lock().insert(jar)).is_some()
}

/// By the time of the last change to its status, which no program can set.
fn is_old(file: &Path) -> bool {
    static START: LazyLock<SystemTime> = LazyLock::new(|| SystemTime::now() - runtime::started().elapsed());
    // Some file systems round times down to one or two seconds.
    let changed = |status: std::fs::Metadata| match (status.ctime().max(0) as u64, status.ctime_nsec() as u32) {
        (seconds, 0) => Duration::from_secs(seconds + 2),
        (seconds, nanoseconds) => Duration::new(seconds, nanoseconds),
    };
    file.metadata().is_ok_and(|status| SystemTime::UNIX_EPOCH + changed(status) < *START)
}

#[test]
fn a_source_names_the_outermost_file() {
    let sources = [
        "file:/a%20b/",
        "file://localhost/a.jar#runtime",
        "jar:file:/a.jar!/b/",
        "jar:nested:/a.jar/!b.jar!/",
        "http://a/",
    ];
    assert_eq!(sources.map(outer_path), [Some("/a%20b/"), Some("/a.jar"), Some("/a.jar"), Some("/a.jar"), None]);
}
