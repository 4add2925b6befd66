//! The JDK as the runtime sees it: boot classes from the image, and the code behind native methods.

use std::sync::OnceLock;

use classfile::Utf8;
use image::Image;
use runtime::invoke::{Arguments, Builtin};
use runtime::{BootClassFile, Class, Library, Method, Result, Thread, Value};

use crate::home::Home;
use crate::options::Options;
use crate::shared_object::SharedObject;
use crate::{builtins, jni, jvm};

static JDK: OnceLock<Jdk> = OnceLock::new();

/// # Panics
/// Before [`Jdk::open`].
pub fn jdk() -> &'static Jdk {
    JDK.get().expect("the JDK has been opened")
}

pub struct Jdk {
    pub home: Home,
    pub options: Options,
    pub libjava: SharedObject,
    image: Image,
}

impl Jdk {
    pub fn open(options: Options) -> std::result::Result<&'static Self, String> {
        let home = Home::find()?;
        let modules = home.path.join("lib/modules");
        let image = Image::open(&modules).map_err(|error| format!("Cannot read {}: {error}", modules.display()))?;
        let libjava = SharedObject::open_path(&home.library("java"))?;
        Ok(JDK.get_or_init(|| Self { home, options, libjava, image }))
    }
}

impl Library for Jdk {
    fn find_boot_class(&self, module: Option<&str>, name: Utf8) -> Option<BootClassFile> {
        let module = module?;
        let bytes = jdk().image.find(module, [name.as_bytes(), b".class"].concat(), self.options.preview)?;
        Some(BootClassFile { bytes, source: format!("jrt:/{module}") })
    }

    fn builtin(&self, method: &'static Method) -> Option<Builtin> {
        builtins::find(method)
    }

    fn call_foreign(&self, thread: &Thread, method: &'static Method, arguments: &Arguments) -> Result<Value> {
        jni::call_native_method(thread, method, arguments)
    }

    fn verify_by_inference(&self, thread: &Thread, class: &'static Class) -> Result<()> {
        jvm::verify_with_libverify(thread, class)
    }
}
