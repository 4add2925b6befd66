//! What the boot layer and saved code depend on, and the options under which they are not cached.

use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;

use xxhash_rust::xxh3::xxh3_64;

use super::store::user_cache;
use crate::library::Jdk;

/// The library takes its module options from the properties that start like this.
const MODULE_PROPERTIES: [&str; 2] = ["jdk.module.", "jdk.system.module."];
const MAIN_MODULE: &str = "jdk.module.main";
const MORE_ROOTS: &str = "jdk.module.addmods.";
/// Properties that change the layer after it is built.
const ADJUSTING: [&str; 4] =
    ["jdk.module.addreads.", "jdk.module.addexports.", "jdk.module.addopens.", "jdk.module.enable."];
/// Properties that do not affect the layer.
const NEUTRAL: [&str; 1] = ["jdk.module.illegal."];
/// The class into which `jlink` compiles the descriptors of all of an image's modules.
const ALL_DESCRIPTORS: &str = "jdk/internal/module/SystemModules$all.class";

pub struct Key {
    pub text: String,
    /// Whether options change the layer after it is built. Such a start can use the cache, but not fill it.
    pub adjusts: bool,
}

fn starts_with_any(name: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix.as_bytes()))
}

/// Tells this VM and JDK from others. It holds in a copy, such as a container's image, which has neither the same inodes nor
/// fractions of seconds. `None` if the cache is off.
pub fn cached_build(jdk: &Jdk) -> Option<&'static str> {
    static BUILD: OnceLock<Option<String>> = OnceLock::new();
    BUILD.get_or_init(|| describe_build(jdk)).as_deref()
}

fn describe_build(jdk: &Jdk) -> Option<String> {
    let image = jdk.options.uses_start_cache.then(|| jdk.home.image_file().metadata().ok())??;
    // Reproducible builds all have one time. The image's first page depends on the names of all that is in it.
    let first_page = xxh3_64(jdk.home.image.bytes().chunks(4096).next()?);
    Some(format!("{:x?} {} {} {first_page}", os::build_id::own()?, image.size(), image.mtime()))
}

/// Tells a program from others by its main class or jar, and the jars on its class path. It only chooses a file, whose contents
/// are checked by themselves. So it leaves out what differs between runs: folders, the numbers in a jar's name, and arguments.
pub fn program(jdk: &Jdk) -> String {
    let property = |wanted: &str| {
        let found = jdk.options.properties.iter().rfind(|(name, _)| name == wanted.as_bytes());
        found.map(|(_, value)| String::from_utf8_lossy(value)).unwrap_or_default()
    };
    program_name(&property("sun.java.command"), &property("java.class.path"))
}

fn program_name(command: &str, class_path: &str) -> String {
    let jars = class_path.split(':').filter_map(|entry| entry.strip_suffix(".jar")?.rsplit('/').next());
    let jars: String = jars.flat_map(str::chars).filter(|letter| letter.is_alphabetic()).collect();
    // With `-jar`, the command starts with the class path.
    let is_jar = class_path.ends_with(".jar") && command.starts_with(class_path);
    format!("{} {jars}", command.split(' ').next().filter(|_| !is_jar).unwrap_or_default())
}

pub fn saved_code(jdk: &Jdk) -> Option<jit::SavedCodePlace> {
    let key = format!("{} {}", cached_build(jdk)?, program(jdk));
    Some(jit::SavedCodePlace { folder: user_cache()?.code(), key })
}

impl Key {
    /// `None` if the cache is off, or the layer depends on more than the JDK.
    pub fn of(jdk: &Jdk) -> Option<Self> {
        let options = &jdk.options;
        let (mut roots, mut adjusts) = (Vec::new(), false);
        for (name, value) in options.properties.iter().filter(|(name, _)| starts_with_any(name, &MODULE_PROPERTIES)) {
            if name == MAIN_MODULE.as_bytes() || starts_with_any(name, &[MORE_ROOTS]) {
                roots.push(format!("{}={}", name.escape_ascii(), value.escape_ascii()));
            } else if starts_with_any(name, &ADJUSTING) {
                adjusts = true;
            } else if !starts_with_any(name, &NEUTRAL) {
                return None;
            }
        }
        let layout = mutator::image::model_digest();
        let build = cached_build(jdk)?;
        // Two linked images may differ in nothing that the build's description covers.
        let descriptors = xxh3_64(&jdk.resource("java.base", ALL_DESCRIPTORS)?);
        Some(Self { text: format!("{build} {descriptors} {} {layout} {roots:?}", options.preview), adjusts })
    }
}

/// The properties that the library removes when it resolves the layer itself.
pub fn root_properties(jdk: &Jdk) -> impl Iterator<Item = &[u8]> {
    jdk.options.properties.iter().map(|(name, _)| name.as_slice()).filter(|name| starts_with_any(name, &[MORE_ROOTS]))
}

#[cfg(test)]
mod tests {
    use super::program_name;

    #[test]
    fn a_name_leaves_out_arguments_folders_and_versions() {
        assert_eq!(program_name("/my tools/tool-1.20.jar --password x/y", "/my tools/tool-1.20.jar"), " tool");
        assert_eq!(program_name("a.Main2 input", "/tmp/x7:lib/h-2.jar:orm.jar"), "a.Main2 horm");
    }
}
