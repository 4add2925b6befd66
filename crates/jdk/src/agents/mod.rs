//! Java agents, through the JDK's `libinstrument` and the part of JVMTI that it uses.

mod tool_interface;
mod transforming;

use std::ffi::{CString, c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;

use runtime::Thread;
pub use tool_interface::{ToolEnv, is_tool_interface};
pub use transforming::transform_new_class;

use crate::jni::{self, Env, Reference};
use crate::library::jdk;
use crate::shared_object::SharedObject;

/// Loads each `-javaagent` and runs its `premain`, once the class library has started.
pub fn start(thread: &Thread) -> Result<(), String> {
    if jdk().options.agents.is_empty() {
        return Ok(());
    }
    let library = SharedObject::open_path(&jdk().home.library("instrument"))?;
    let on_load = library.symbol(c"Agent_OnLoad").ok_or("libinstrument has no Agent_OnLoad")?.as_ptr();
    // SAFETY: that is the function's signature.
    let on_load =
        unsafe { std::mem::transmute::<*mut c_void, extern "C" fn(usize, *const c_char, usize) -> i32>(on_load) };
    let vm = std::ptr::from_ref(jni::java_vm()).expose_provenance();
    tool_interface::IS_LOADING.store(true, Relaxed);
    for agent in &jdk().options.agents {
        let agent = CString::new(agent.clone()).map_err(|error| error.to_string())?;
        if thread.blocking(|| on_load(vm, agent.as_ptr(), 0)) != 0 {
            return Err("agent library failed Agent_OnLoad: instrument".into());
        }
    }
    tool_interface::IS_LOADING.store(false, Relaxed);
    let main_thread = thread.object();
    let main_thread = main_thread.as_ref().map_or(Reference::NULL, Reference::to);
    for (tool, on_init) in ToolEnv::all().into_iter().filter_map(|tool| Some((tool, tool.vm_init_callback()?))) {
        Env::of(thread)
            .call_out(|env| on_init(tool, env, main_thread), drop)
            .map_err(|thrown| format!("{thrown:?}"))?;
    }
    Ok(())
}
