//! Keeps recordings private to the user, since they hold the environment, properties and whatever events carry.
//!
//! The library creates a recording's file itself, with the permissions that the umask leaves, in one call of
//! `Files.newBufferedWriter`. That call is redirected to a native method, which first creates the file privately.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;

use classfile::{Editor, MethodFlags, Utf8};
use mutator::{Object, Result, Thread, arguments};
use runtime::loading::NewClass;
use runtime::prelude::*;

use super::log;

pub const CREATOR: &str = "jdk/jfr/internal/WriteablePath";
const METHOD: &str = "newBufferedWriter";
const DESCRIPTOR: &str = "(Ljava/nio/file/Path;[Ljava/nio/file/OpenOption;)Ljava/io/BufferedWriter;";

metadata::known_classes! {
    files = "java/nio/file/Files" {
        method NEW_WRITER = "newBufferedWriter"
            "(Ljava/nio/file/Path;[Ljava/nio/file/OpenOption;)Ljava/io/BufferedWriter;";
    }
    unix_path = "sun/nio/fs/UnixPath" {
        method BYTES = "getByteArrayForSysCalls" "()[B";
    }
    java_path = "java/nio/file/Path" {
        method OF = "of" "(Ljava/lang/String;[Ljava/lang/String;)Ljava/nio/file/Path;";
    }
}

pub fn redirect(class: &NewClass) -> Option<Vec<u8>> {
    let file = Some(class.file).filter(|file| file.name == CREATOR && class.loader.is_boot())?;
    let is_the_call = |&index: &u16| {
        let member = file.pool.member_ref(index);
        member.is_some_and(|it| it.class == files::CLASS.name() && it.name == METHOD && it.descriptor == DESCRIPTOR)
    };
    let call = (0..file.pool.len() as u16).find(is_the_call)?;
    let mut editor = Editor::new(file, class.bytes).ok()?;
    let flags = MethodFlags::PRIVATE | MethodFlags::STATIC | MethodFlags::NATIVE | MethodFlags::SYNTHETIC;
    editor.add_method(flags, METHOD, DESCRIPTOR, None);
    editor.redirect_to_own_class(call);
    editor.finish()
}

/// A file that exists keeps its permissions. If it cannot be created, the library's own attempt says why.
pub fn create_privately(thread: &mut Thread, path: Object, options: Object) -> Result<Option<Object>> {
    if let Some(path) = native_path(thread, &path)? {
        _ = thread.blocking(|| File::options().write(true).create_new(true).mode(0o600).open(path));
    }
    Ok(files::NEW_WRITER.call(thread, arguments![&path, &options])?.into_object())
}

/// `None` for a `Path` of another file system than the default one.
fn native_path(thread: &mut Thread, path: &Object) -> Result<Option<PathBuf>> {
    if path.class().name() != Utf8::new(unix_path::CLASS.name()) {
        return Ok(None);
    }
    let bytes = unix_path::BYTES.call(thread, arguments![path])?.into_object();
    Ok(bytes.map(|bytes| OsString::from_vec(bytes.to_bytes()).into()))
}

/// A file's name, in the encoding that the library gives it.
pub fn path_of(thread: &mut Thread, name: Option<Object>) -> Result<Option<PathBuf>> {
    let Some(name) = name else { return Ok(None) };
    let no_more = metadata::known::string::CLASS.new_array(thread, 0)?;
    let path = java_path::OF.call(thread, arguments![&name, &no_more])?.into_object();
    let path = path.map(|path| native_path(thread, &path)).transpose()?.flatten();
    Ok(path.or_else(|| Some(mutator::strings::to_rust(&name).into())))
}

/// For the folder of chunks, which the library has just made and has put nothing in yet.
pub fn protect_repository(thread: &mut Thread, name: Option<Object>) -> Result<()> {
    if let Some(folder) = path_of(thread, name)?
        && let Err(error) = thread.blocking(|| std::fs::set_permissions(&folder, Permissions::from_mode(0o700)))
    {
        log::warn(format_args!("Could not make {} private: {error}", folder.display()));
    }
    Ok(())
}
