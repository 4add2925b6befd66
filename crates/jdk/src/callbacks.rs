//! What the runtime asks of the JDK: boot classes, agents' changes to them, and the code behind native methods.

use std::sync::Once;

use classfile::Utf8;
use runtime::class::Definition;
use runtime::invoke::{Arguments, Builtin};
use runtime::{BootClassFile, Class, Library, Loader, Method, Result, Thread, Value};

use crate::library::Jdk;
use crate::{agents, builtins, crash, jni, jvm};

impl Library for Jdk {
    fn find_boot_class(&self, module: Option<&str>, name: Utf8) -> Option<BootClassFile> {
        self.boot_class(module, name)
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
