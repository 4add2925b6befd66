//! The JDK that this process runs: its home, the options, `libjava`, and where the boot loader finds classes.

use std::borrow::Cow;
use std::sync::OnceLock;

use classfile::Utf8;
use locks::{Mutex, rank};
use metadata::DigestedFile;
use mutator::{Object, Result, Thread};
use os::shared_object::SharedObject;
use runtime::loading::BootClassFile;
use runtime::prelude::*;
use tools::log::Logs;
use tools::statistics::Statistics;

use crate::boot_path::BootPath;
use crate::home::Home;
use crate::options::listing::Listing;
use crate::options::{Options, Property};

metadata::known_classes! {
    class_loader = "java/lang/ClassLoader" {
        method SYSTEM = "getSystemClassLoader" "()Ljava/lang/ClassLoader;";
    }

}

static JDK: OnceLock<Jdk> = OnceLock::new();

/// # Panics
/// Before [`Jdk::open`].
pub fn jdk() -> &'static Jdk {
    JDK.get().expect("the JDK has been opened")
}

pub struct Jdk {
    pub home: Home,
    pub options: Options,
    libjava: OnceLock<std::result::Result<SharedObject, String>>,
    pub boot_path: BootPath,
    /// Opened once it is clear that the VM starts.
    pub logs: OnceLock<Logs>,
    pub statistics: Statistics,
    /// The system properties that agents have set while they were loaded.
    pub agent_properties: Mutex<rank::Leaf, Vec<Property>>,
    /// The agents' libraries, in which native methods are looked for too.
    pub agent_libraries: Mutex<rank::Leaf, Vec<SharedObject>>,
}

impl Jdk {
    pub fn open(home: Home, options: Options) -> &'static Self {
        let (libjava, logs) = Default::default();
        let boot_path = BootPath::new(home.clone());
        options.boot_path.iter().for_each(|(module, path)| boot_path.append(module.clone(), path.clone()));
        JDK.get_or_init(|| Self {
            home,
            options,
            libjava,
            boot_path,
            logs,
            statistics: Statistics::default(),
            agent_properties: Mutex::default(),
            agent_libraries: Mutex::default(),
        })
    }

    /// Loads it, unless that has been done. The VM does not start without it.
    pub fn libjava(&self) -> std::result::Result<SharedObject, String> {
        self.libjava.get_or_init(|| self.home.open_library("java")).clone()
    }

    /// A patch of the module, or else the image, has the class. Without a module, the boot class path has.
    pub fn boot_class(
        &self,
        module: Option<&str>,
        name: Utf8,
        in_image: Option<&DigestedFile>,
    ) -> Option<BootClassFile> {
        let file = [name.as_bytes(), b".class"].concat();
        self.boot_path.find(module, &file).or_else(|| {
            let known = in_image.and_then(DigestedFile::as_part_of_image);
            let bytes = known.map(Cow::from).or_else(|| jdk().home.image.find(module?, file, self.options.preview))?;
            Some(BootClassFile::in_image(module?, bytes))
        })
    }

    /// A file of a module in the image.
    pub fn resource(&self, module: &str, name: &str) -> Option<Cow<'_, [u8]>> {
        self.home.image.find(module, name, self.options.preview)
    }

    pub fn logs(&self) -> &Logs {
        self.logs.get().expect("the VM has started")
    }

    pub fn flag_listing(&self) -> Listing<'_> {
        Listing { options: &self.options, release: self.home.release }
    }
}

/// `ClassLoader.getSystemClassLoader`.
pub fn system_loader(thread: &mut Thread) -> Result<Object> {
    let loader = class_loader::SYSTEM.call(thread, &[])?.into_object();
    thread.non_null(loader)
}
