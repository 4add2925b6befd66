//! The system properties that the VM supplies. Text stays in the platform's encoding until Java decodes it.

use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::home::Home;
use crate::library::Jdk;
use crate::options::Property;
use crate::{VM_NAME, VM_VERSION};

/// A later property replaces an earlier one of the same name.
pub fn all(jdk: &Jdk) -> Vec<Property> {
    let property = |name: &str, value: &[u8]| (name.as_bytes().to_vec(), value.to_vec());
    let compiles = jdk.options.jit.enabled;
    let mode = match (compiles, jdk.options.jit.compiles_first) {
        (false, _) => "interpreted mode",
        (true, false) => "mixed mode",
        (true, true) => "compiled mode",
    };
    let system_path = system_library_path(&jdk.home).into_bytes();
    let library_path = match std::env::var_os("LD_LIBRARY_PATH") {
        Some(path) => [path.as_bytes(), b":", &system_path].concat(),
        None => system_path,
    };
    let defaults = [
        property("java.home", jdk.home.path.as_os_str().as_bytes()),
        property("sun.boot.library.path", &jdk.home.path.join("lib").into_os_string().into_vec()),
        property("java.library.path", &library_path),
        property("java.class.path", b""),
        property("java.vm.info", mode.as_bytes()),
    ];
    let fixed = [
        property("java.vm.name", VM_NAME.as_bytes()),
        property("java.vm.vendor", VM_NAME.as_bytes()),
        property("java.vm.version", VM_VERSION.as_bytes()),
        property("java.vm.specification.name", b"Java Virtual Machine Specification"),
        property("java.vm.specification.vendor", b"Oracle Corporation"),
        property("java.vm.specification.version", jdk.home.release.to_string().as_bytes()),
        property("jdk.debug", b"release"),
    ];
    let compiler = compiles.then(|| property("sun.management.compiler", VM_NAME.as_bytes()));
    defaults.into_iter().chain(jdk.options.properties.iter().cloned()).chain(fixed).chain(compiler).collect()
}

/// The folders that the JDK's own VM was built to search. Debian keeps JNI libraries in multiarch folders.
fn system_library_path(home: &Home) -> String {
    let triplet = format!("{}-linux-gnu", std::env::consts::ARCH);
    let folders = match home.is_debian {
        true => &format!("/usr/lib/{triplet}/jni:/lib/{triplet}:/usr/lib/{triplet}:/usr/lib/jni"),
        false => "/usr/lib64:/lib64",
    };
    format!("/usr/java/packages/lib:{folders}:/lib:/usr/lib")
}
