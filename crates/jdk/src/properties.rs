//! The system properties that the VM supplies. Text stays in the platform's encoding until Java decodes it.

use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::library::Jdk;

pub const VM_NAME: &str = "Flatwhite";
const SYSTEM_LIBRARY_PATH: &[u8] = b"/usr/java/packages/lib:/usr/lib64:/lib64:/lib:/usr/lib";

pub type Property = (Vec<u8>, Vec<u8>);

/// A later property replaces an earlier one of the same name.
pub fn all(jdk: &Jdk) -> Vec<Property> {
    let property = |name: &str, value: &[u8]| (name.as_bytes().to_vec(), value.to_vec());
    let compiles = jdk.options.jit.enabled;
    let mode = match (compiles, jdk.options.jit.compiles_first) {
        (false, _) => "interpreted mode",
        (true, false) => "mixed mode",
        (true, true) => "compiled mode",
    };
    let library_path = match std::env::var_os("LD_LIBRARY_PATH") {
        Some(path) => [path.as_bytes(), b":", SYSTEM_LIBRARY_PATH].concat(),
        None => SYSTEM_LIBRARY_PATH.to_vec(),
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
        property("java.vm.version", env!("CARGO_PKG_VERSION").as_bytes()),
        property("java.vm.specification.name", b"Java Virtual Machine Specification"),
        property("java.vm.specification.vendor", b"Oracle Corporation"),
        property("java.vm.specification.version", jdk.home.release.to_string().as_bytes()),
        property("jdk.debug", b"release"),
    ];
    let compiler = compiles.then(|| property("sun.management.compiler", VM_NAME.as_bytes()));
    defaults.into_iter().chain(jdk.options.properties.iter().cloned()).chain(fixed).chain(compiler).collect()
}
