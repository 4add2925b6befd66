//! Loading agents: those of the command line before the VM is created, and others into the running VM.
//!
//! A Java agent is the JDK's `libinstrument`, which is a native agent like any other.

use std::ffi::{CStr, CString, OsString, c_char, c_void};
use std::mem::transmute;
use std::path::Path;

use mutator::Thread;
use os::shared_object::SharedObject;
use runtime::calls::FloatMode;

use crate::jni::{Env, JavaVm};
use crate::jvmti;
pub use crate::jvmti::request_data_dump;
use crate::library::jdk;
use crate::options::{Agent, AgentLibrary};

/// `Agent_OnLoad` and `Agent_OnAttach`.
type Entry = extern "C" fn(&JavaVm, *mut c_char, *mut c_void) -> i32;

impl AgentLibrary {
    fn name(&self) -> std::ffi::os_str::Display<'_> {
        match self {
            Self::Named(name) => name.display(),
            Self::At(path) => path.as_os_str().display(),
        }
    }

    /// A name is looked for in the JDK, and then where the system's loader looks.
    fn open(&self) -> Result<SharedObject, String> {
        os::c_runtime::offer_math_library();
        // SAFETY: the user has asked for this code to run in the process.
        let open = |path: &Path| unsafe { SharedObject::open_path(path) };
        let (opened, place) = match self {
            Self::At(path) => (open(path), "in absolute path"),
            Self::Named(name) => {
                let file: OsString = ["lib".as_ref(), name.as_os_str(), ".so".as_ref()].into_iter().collect();
                let own = Some(jdk().home.path.join("lib").join(&file)).filter(|path| path.exists());
                (open(&own.unwrap_or(file.into())), "on the library path")
            }
        };
        opened.map_err(|error| format!("Could not find agent library {} {place}, with error: {error}", self.name()))
    }
}

/// Answers a call of the first of these functions that the agent has. It may keep its options, and write to them.
fn entry_of(agent: &Agent, names: &[&CStr]) -> Result<(SharedObject, impl FnOnce() -> i32 + Send + use<>), String> {
    let library = agent.library.open()?;
    let missing = || {
        format!("Could not find {} function in the agent library: {}", names[0].to_string_lossy(), agent.library.name())
    };
    let function = names.iter().find_map(|name| library.symbol(name)).ok_or_else(missing)?;
    // SAFETY: that is the function's signature.
    let function = unsafe { transmute::<*mut c_void, Entry>(function.as_ptr()) };
    let options = agent.options.clone().map(CString::new).transpose().map_err(|error| error.to_string())?;
    Ok((library, move || {
        function(JavaVm::get(), options.map_or(std::ptr::null_mut(), CString::into_raw), std::ptr::null_mut())
    }))
}

fn keep(library: SharedObject) {
    jdk().agent_libraries.lock().push(library);
}

/// Runs the `Agent_OnLoad` of each agent of the command line.
pub fn load_all() -> Result<(), String> {
    for agent in &jdk().options.tools.agents {
        // An agent may depend on it without saying where it is.
        jdk().libjava()?;
        let (library, on_load) = entry_of(agent, &[c"Agent_OnLoad", c"JVM_OnLoad"])?;
        if FloatMode::default().in_c(on_load).0 != 0 {
            return Err(format!("agent library failed Agent_OnLoad: {}", agent.library.name()));
        }
        keep(library);
    }
    jvmti::begin_primordial();
    Ok(())
}

/// Whether JEP 451 has a warning printed when an agent is loaded into the running VM.
fn warns_of_late_agents() -> bool {
    jdk().options.given("EnableDynamicAgentLoading").is_none()
}

/// `libinstrument` prints that warning for Java agents.
#[unsafe(no_mangle)]
extern "C" fn JVM_PrintWarningAtDynamicAgentLoad() -> bool {
    warns_of_late_agents()
}

/// Loads an agent into the running VM, and answers what its `Agent_OnAttach` returns. For a Java agent the module
/// `java.instrument` has been loaded.
pub fn attach(thread: &mut Thread, agent: &Agent) -> Result<i32, String> {
    if !jdk().options.tools.loads_agents_late {
        return Err(
            "Dynamic agent loading is not enabled. Use -XX:+EnableDynamicAgentLoading to launch target VM.".into()
        );
    }
    let is_java = agent.library == AgentLibrary::instrument();

    let (library, on_attach) = thread.blocking(|| entry_of(agent, &[c"Agent_OnAttach"]))?;
    if !is_java && warns_of_late_agents() && !jdk().agent_libraries.lock().contains(&library) {
        os::errln!(
            "WARNING: A JVM TI agent has been loaded dynamically ({})\n\
             WARNING: If a serviceability tool is in use, please run with -XX:+EnableDynamicAgentLoading to hide this warning\n\
             WARNING: Dynamic loading of agents will be disallowed by default in a future release",
            agent.library.name()
        );
    }
    // It may bind its own native methods before it returns.
    keep(library);
    Env::of(thread).call_out(thread, |_| on_attach(), |_, status| status).map_err(|thrown| format!("{thrown:?}"))
}

/// Sends agents their last events, and runs their `Agent_OnUnload`.
pub fn end(thread: &mut Thread) {
    jvmti::die(thread);
    let libraries = jdk().agent_libraries.lock().clone();
    for function in libraries.iter().filter_map(|library| library.symbol(c"Agent_OnUnload")) {
        // SAFETY: that is the function's signature.
        let on_unload = unsafe { transmute::<*mut c_void, extern "C" fn(&JavaVm)>(function.as_ptr()) };
        _ = Env::of(thread).call_out(thread, move |_| on_unload(JavaVm::get()), |_, ()| ());
    }
}
