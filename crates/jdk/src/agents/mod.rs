//! Java agents, through the JDK's `libinstrument` and the part of JVMTI that it uses.

mod tool_interface;
mod transforming;

use std::ffi::{CString, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use mutator::{Thread, arguments};
use runtime::calls::FloatMode;
use runtime::prelude::*;
use tool_interface::TOOLS;
pub use tool_interface::{ToolEnv, is_tool_interface};
pub use transforming::transform_new_class;

use crate::jni::{Env, JavaVm, Reference};
use crate::jvm::platform_string;
use crate::library::jdk;

metadata::known_classes! {
    loaders = "jdk/internal/loader/ClassLoaders" {
        method BOOT = "bootLoader" "()Ljdk/internal/loader/BuiltinClassLoader;";
    }
    builtin_loader = "jdk/internal/loader/BuiltinClassLoader" {
        field CLASS_PATH = "ucp";
    }
    class_path = "jdk/internal/loader/URLClassPath" {
        method NEW = "<init>" "(Ljava/lang/String;Z)V";
        method ADD_FILE = "addFile" "(Ljava/lang/String;)V";
    }
}

/// Loads each `-javaagent` and runs its `premain`, once the class library has started.
pub fn start(thread: &mut Thread) -> Result<(), String> {
    if jdk().options.tools.agents.is_empty() {
        return Ok(());
    }
    FloatMode::in_java(|| load_all(thread))
}

/// Loads an agent into the running VM, and answers what its `Agent_OnAttach` returns.
pub fn attach(_: &mut Thread, _: &crate::options::Agent) -> Result<i32, String> {
    Err("Dynamic agent loading is not enabled".into())
}

/// Sends the event `DataDumpRequest`.
pub fn request_data_dump(_: &mut Thread) {}

fn load_all(thread: &mut Thread) -> Result<(), String> {
    let library = jdk().home.open_library("instrument")?;
    let on_load = library.symbol(c"Agent_OnLoad").ok_or("libinstrument has no Agent_OnLoad")?.as_ptr();
    // SAFETY: that is the function's signature.
    let on_load =
        unsafe { std::mem::transmute::<*mut c_void, extern "C" fn(usize, *const c_char, usize) -> i32>(on_load) };
    let vm = std::ptr::from_ref(JavaVm::get()).expose_provenance();
    let known_entries = jdk().boot_path.class_path().len();
    TOOLS.is_loading.store(true, Relaxed);
    for agent in &jdk().options.tools.agents {
        let agent = CString::new(agent.options.clone().unwrap_or_default()).map_err(|error| error.to_string())?;
        if Env::of(thread).in_c_mode(|| thread.blocking(|| on_load(vm, agent.as_ptr(), 0))) != 0 {
            return Err("agent library failed Agent_OnLoad: instrument".into());
        }
    }
    TOOLS.is_loading.store(false, Relaxed);
    for entry in jdk().boot_path.class_path().drain(known_entries..) {
        serve_boot_resources(thread, entry).map_err(|thrown| format!("{thrown:?}"))?;
    }
    let main_thread = thread.object();
    let main_thread = main_thread.as_ref().map_or(Reference::NULL, Reference::to);
    for (tool, on_init) in ToolEnv::all().into_iter().filter_map(|tool| Some((tool, tool.vm_init_callback()?))) {
        Env::of(thread)
            .call_out(thread, |env| on_init(tool, env, main_thread), |_, ()| ())
            .map_err(|thrown| format!("{thrown:?}"))?;
    }
    Ok(())
}

/// The VM reads the classes of an agent's `Boot-Class-Path`, but the library reads its resources, from a path of its own.
fn serve_boot_resources(thread: &mut Thread, entry: PathBuf) -> mutator::Result<()> {
    let loader = loaders::BOOT.call(thread, &[])?.into_object();
    let loader = thread.non_null(loader)?;
    let path = match loader.reference(&builtin_loader::CLASS_PATH) {
        Some(path) => path,
        None => {
            let empty = platform_string(thread, b"")?;
            class_path::NEW.construct(thread, arguments![&empty, true])?
        }
    };
    loader.set_reference(&builtin_loader::CLASS_PATH, Some(&path));
    let entry = platform_string(thread, entry.as_os_str().as_bytes())?;
    class_path::ADD_FILE.call(thread, arguments![&path, &entry]).map(drop)
}
