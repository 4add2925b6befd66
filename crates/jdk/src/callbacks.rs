//! What the runtime asks of the JDK: boot classes, agents' changes to them, and the code behind native methods.

use classfile::BasicType;
use mutator::ThreadData;
use std::sync::Once;

use classfile::Utf8;
use metadata::{Class, DigestedFile, Loader, Method};
use mutator::{Result, Thread, Value};
use runtime::loading::{BootClassFile, ClassSource, Definition, LastRun};
use runtime::natives::{Arguments, Builtin, NativeMethods};

use crate::library::Jdk;
use crate::{builtins, commands, crash, jni, jvm, jvmti, recorder, start_cache};

impl runtime::Library for Jdk {
    fn image(&self) -> os::memory::MappedFile {
        // SAFETY: that is how an image is mapped, and a JDK's files do not change while it runs.
        unsafe { os::memory::MappedFile::new(crate::library::jdk().home.image.bytes()) }
    }

    fn read_image(&self, buffer: &mut [u8], offset: usize) -> bool {
        self.home.image.read_at(buffer, offset)
    }

    fn report_exhaustion(&self, thread: &mut Thread, message: &str) {
        crash::report_exhaustion(thread, message);
        jvmti::report_exhaustion(thread, message);
    }

    fn has_stock_bootstraps(&self) -> bool {
        const TUNING: [&str; 4] =
            ["jdk.invoke.LambdaMetafactory.", "jdk.internal.lambda.", "java.lang.invoke.", "jdk.module.patch."];
        let is_tuning = |name: &[u8]| TUNING.iter().any(|prefix| name.starts_with(prefix.as_bytes()));
        jvmti::Tool::all().is_empty() && !self.options.properties.iter().any(|(name, _)| is_tuning(name))
    }
}

impl ClassSource for Jdk {
    fn find_boot_class(
        &self,
        module: Option<&str>,
        name: Utf8,
        in_image: Option<&DigestedFile>,
    ) -> Option<BootClassFile> {
        self.boot_class(module, name, in_image)
    }

    fn last_run(&self) -> Option<LastRun> {
        start_cache::recall()
    }

    fn has_spare_processor(&self) -> bool {
        self.options.first_processors().get() > 1
    }

    fn transform(
        &self,
        thread: &mut Thread,
        loader: &Loader,
        definition: &Definition,
        bytes: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        jvmti::transform_new_class(thread, loader, definition, bytes)
    }

    fn amend(&self, thread: &mut Thread, class: &runtime::loading::NewClass) -> Result<Option<Vec<u8>>> {
        recorder::amend(thread, class)
    }

    fn begin_initialization(&self, thread: &mut Thread, class: &Class) -> Result<()> {
        recorder::note_initializing(thread, class)
    }

    fn verify_by_inference(&self, thread: &mut Thread, class: &Class) -> Result<()> {
        jvm::verify_with_libverify(thread, class)
    }
}

impl NativeMethods for Jdk {
    fn builtin(&self, method: &Method) -> Option<Builtin> {
        let of_tools = || {
            let holder = Some(method.holder()).filter(|holder| holder.loader().is_boot())?;
            let (class, name) = (holder.name().as_str()?, method.name().as_str()?);
            commands::find_native(class, name).or_else(|| recorder::find_native(class, name))
        };
        of_tools().or_else(|| builtins::find(method))
    }

    fn finish_foreign(&self, thread: &Thread, result: BasicType, bits: u64) -> Result<Value> {
        jni::finish_native_method(thread, result, bits)
    }

    fn restore_float_mode(&self, thread: &ThreadData) {
        jni::Env::of(thread).restore_float_mode();
    }

    fn call_foreign(&self, thread: &mut Thread, method: &Method, arguments: &Arguments) -> Result<Value> {
        if self.options.asks_for_jni_checks && !method.holder().loader().is_boot() {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                self.options.warn(format_args!("-Xcheck:jni is not implemented: {method} runs unchecked"))
            });
        }
        jni::call_native_method(thread, method, arguments)
    }
}
