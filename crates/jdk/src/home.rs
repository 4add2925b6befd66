//! The JDK that the VM runs under: where it is, and which release.

use std::path::{Path, PathBuf};

use os::shared_object::{SharedObject, own_path};

const IMAGE: &str = "lib/modules";
const SUPPORTED_RELEASES: [u16; 2] = [25, 28];

#[derive(Clone)]
pub struct Home {
    pub path: PathBuf,
    pub release: u16,
    /// Whether Debian or Ubuntu built it.
    pub is_debian: bool,
}

impl Home {
    /// The home that holds this library or, under `-XXaltjvm`, the launcher. Links are not followed, as an overlay is
    /// made of them.
    pub fn find() -> Result<Self, String> {
        let of_library = own_path().and_then(|library| Some(library.ancestors().nth(3)?.to_owned()));
        let of_launcher = std::env::current_exe().ok().and_then(|java| Some(java.ancestors().nth(2)?.to_owned()));
        let path = [of_library, of_launcher].into_iter().flatten().find(|home| home.join(IMAGE).exists());
        let path = path.ok_or("Flatwhite is not inside a JDK: found no lib/modules")?;
        let file = path.join("release");
        let text =
            std::fs::read_to_string(&file).map_err(|error| format!("Cannot read {}: {error}", file.display()))?;
        let entry =
            |key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default().trim().trim_matches('"');
        let release = release_of(&path, entry("JAVA_VERSION="))?;
        Ok(Self { path, release, is_debian: ["Debian", "Ubuntu"].contains(&entry("IMPLEMENTOR=")) })
    }

    pub fn image(&self) -> PathBuf {
        self.path.join(IMAGE)
    }

    /// Loads one of the JDK's native libraries, such as `zip`.
    pub fn open_library(&self, name: &str) -> Result<SharedObject, String> {
        // SAFETY: the JDK's own libraries are trusted.
        unsafe { SharedObject::open_path(&self.path.join(format!("lib/lib{name}.so"))) }
    }

    pub fn class_file_version(&self) -> u16 {
        self.release + 44
    }

    /// The newest version of JNI that this release defines.
    pub fn jni_version(&self) -> i32 {
        i32::from(if self.release >= 28 { 28u16 } else { 24 }) << 16
    }
}

fn release_of(home: &Path, version: &str) -> Result<u16, String> {
    let release = version.split(|letter: char| !letter.is_ascii_digit()).next().and_then(|major| major.parse().ok());
    release.filter(|release| SUPPORTED_RELEASES.contains(release)).ok_or_else(|| {
        format!("Flatwhite runs under JDK {SUPPORTED_RELEASES:?}, but {} is version \"{version}\"", home.display())
    })
}
