//! `jdk.internal.jimage.NativeImageBuffer`: the library reads `lib/modules` through the VM's own mapping.
//!
//! So no page is resident twice, and a class that a loader defines from the image needs no copy of its file.

use std::path::Path;

use mutator::{Object, Result, Thread, strings};
use runtime::builtin;
use runtime::natives::Builtin;

use crate::jni::new_direct_buffer;
use crate::library::jdk;

pub fn find(name: &str) -> Option<Builtin> {
    Some(match name {
        "<clinit>" => builtin!(|_: &mut Thread| Ok(())),
        "getNativeMap" => builtin!(native_map),
        _ => return None,
    })
}

/// Null for any other image, which the library then maps itself. It makes the buffer read-only.
fn native_map(thread: &mut Thread, path: Object) -> Result<Option<Object>> {
    let (home, bytes) = (&jdk().home, jdk().home.image.bytes());
    let is_ours = Path::new(&strings::to_rust(&path)) == home.image_file() && i32::try_from(bytes.len()).is_ok();
    is_ours.then(|| new_direct_buffer(thread, bytes.as_ptr().cast_mut().cast(), bytes.len() as i64)).transpose()
}
