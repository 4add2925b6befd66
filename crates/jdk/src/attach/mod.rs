//! How tools attach to the VM: the server of the JDK's attach API.
//!
//! A tool creates the file `.attach_pidPID` and sends `SIGQUIT`. The VM then listens on the socket `.java_pidPID`. Until
//! that happens, attaching has no thread and no file.

mod listener;
mod operations;
mod protocol;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use listener::{Listener, is_trusted};
use mutator::{SafeThread, Thread};
use parking_lot::Mutex;

use crate::library::jdk;
use crate::private_files::{self, TEMPORARY_FOLDER, reason};
use crate::{crash, perf_data};

/// No running thread but the main one takes this lock, and no holder waits for a safepoint.
static SERVER: Mutex<Server> = Mutex::new(Server { is_vm_ready: false, is_wanted: false, listener: None });

struct Server {
    /// Commands need the class library.
    is_vm_ready: bool,
    is_wanted: bool,
    listener: Option<Listener>,
}

impl Server {
    /// Listens again if the socket is gone, as after a cleaning of the temporary folder.
    fn listen_if_due(&mut self) {
        let path = socket_path();
        if self.is_vm_ready && self.is_wanted && (self.listener.is_none() || !path.exists()) {
            private_files::make_temporary(&path);
            let started = Listener::start(&path, |request| attached(|thread| operations::perform(thread, &request)));
            let warn =
                |error| jdk().options.warn(format_args!("cannot listen on {}: {}", path.display(), reason(&error)));
            self.listener = started.map_err(warn).ok();
        }
    }
}

fn socket_path() -> PathBuf {
    Path::new(TEMPORARY_FOLDER).join(format!(".java_pid{}", std::process::id()))
}

/// Lets tools find the VM.
pub fn before_library() {
    // A tool would take the socket that a killed process with this id has left for this VM's.
    _ = std::fs::remove_file(socket_path());
    perf_data::start();
}

/// Lets tools in, now that the class library has started.
pub fn start() {
    perf_data::finish_starting();
    let (options, mut server) = (&jdk().options, SERVER.lock());
    server.is_vm_ready = true;
    // Under `-Xrs` no signal can ask for the listener.
    server.is_wanted |=
        options.tools.allows_attaching && (options.tools.listens_from_start || !options.handles_shutdown_signals);
    server.listen_if_due();
}

pub fn end() {
    private_files::remove_temporary();
}

/// For `SIGQUIT`, on a thread that is not attached.
pub fn handle_quit() {
    let trigger = format!(".attach_pid{}", std::process::id());
    let is_in = |folder: &str| Path::new(folder).join(&trigger).symlink_metadata().is_ok_and(|it| is_trusted(it.uid()));
    if jdk().options.tools.allows_attaching && [".", TEMPORARY_FOLDER].into_iter().any(is_in) {
        let mut server = SERVER.lock();
        server.is_wanted = true;
        server.listen_if_due();
    } else {
        attached(operations::dump_data);
    }
}

/// Attaches the calling thread for one action. It has no `java.lang.Thread`, unless the action gives it one.
fn attached<R: Send>(action: impl FnOnce(&mut Thread) -> R + Send) -> R {
    let safe = SafeThread::attach();
    crash::SERVES_TOOL.set(true);
    let result = safe.run(action);
    // SAFETY: the thread has no Java frames, and nothing else has it.
    unsafe { runtime::threads::detach(safe, |_| None) };
    crash::SERVES_TOOL.set(false);
    result
}
