//! The JDK as the runtime sees it: boot classes from the image, and the code behind native methods.

use std::sync::{Once, OnceLock};

use classfile::Utf8;
use image::Image;
use runtime::class::Definition;
use runtime::invoke::{Arguments, Builtin};
use runtime::{BootClassFile, Class, Library, Loader, Method, Result, Thread, Value};

use crate::boot_path::BootPath;
use crate::home::Home;
use crate::options::Options;
use crate::shared_object::SharedObject;
use crate::{agents, builtins, crash, jni, jvm};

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
    pub boot_path: BootPath,
    image: Image,
}

impl Jdk {
    pub fn open(options: Options) -> std::result::Result<&'static Self, String> {
        let home = Home::find()?;
        let modules = home.image();
        let image = Image::open(&modules).map_err(|error| format!("Cannot read {}: {error}", modules.display()))?;
        let libjava = SharedObject::open_path(&home.library("java"))?;
        let boot_path = BootPath::default();
        options.boot_path.iter().for_each(|(module, path)| boot_path.append(module.clone(), path.clone()));
        Ok(JDK.get_or_init(|| Self { home, options, libjava, boot_path, image }))
    }
}

impl Library for Jdk {
    fn find_boot_class(&self, module: Option<&str>, name: Utf8) -> Option<BootClassFile> {
        let file = [name.as_bytes(), b".class"].concat();
        self.boot_path.find(module, &file).or_else(|| {
            let bytes = jdk().image.find(module?, file, self.options.preview)?;
            Some(BootClassFile { bytes, source: format!("jrt:/{}", module?), is_from_image: true })
        })
    }

    fn transform(
        &self,
        thread: &Thread,
        loader: &'static Loader,
        definition: &Definition,
        bytes: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        agents::transform_new_class(thread, loader, definition, bytes)
    }

    fn builtin(&self, method: &'static Method) -> Option<Builtin> {
        builtins::find(method)
    }

    fn call_foreign(&self, thread: &Thread, method: &'static Method, arguments: &Arguments) -> Result<Value> {
        if self.options.asks_for_jni_checks && !method.holder.loader.is_boot() {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                self.options.warn(format_args!("-Xcheck:jni is not implemented: {method} runs unchecked"))
            });
        }
        jni::call_native_method(thread, method, arguments)
    }

    fn report_exhaustion(&self, _: &Thread, message: &str) {
        crash::report_exhaustion(message);
    }

    fn verify_by_inference(&self, thread: &Thread, class: &'static Class) -> Result<()> {
        jvm::verify_with_libverify(thread, class)
    }
}
