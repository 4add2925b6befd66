//! The events that happen where no agent can be called: code is compiled or freed, and tagged objects die. A thread of
//! their own sends them later.

use std::collections::VecDeque;
use std::sync::Once;

use code::{CompiledCode, generated};
use locks::{Condvar, Mutex, rank};
use mutator::{SafeThread, Thread};
use rustc_hash::{FxHashMap, FxHashSet};

use super::convert::functions;
use super::delivery::{send_plainly, wanting};
use super::error::{Error, Outcome, require};
use super::tags;
use super::tool::{Can, Kind, Tool};
use crate::attaching;
use crate::jni::MethodId;

const NAME: &str = "JVMTI Events";

#[derive(Clone, Copy)]
struct Code {
    method: MethodId,
    start: usize,
    size: usize,
}

impl Code {
    fn of(code: &CompiledCode) -> Self {
        Self { method: MethodId::of(code.method()), start: code.start.get(), size: code.size }
    }

    /// There is no map from addresses to bytecode.
    fn words(self) -> [usize; 6] {
        [self.method.0, self.size, self.start, 0, 0, 0]
    }
}

#[derive(Default)]
struct Work {
    loads_and_unloads: VecDeque<(Kind, Code)>,
    /// The code that agents have been told of, by its start.
    loaded: FxHashMap<usize, Code>,
    has_collected: bool,
}

static WORK: std::sync::LazyLock<Mutex<rank::Leaf, Work>> = std::sync::LazyLock::new(Mutex::default);
static HAS_WORK: Condvar = Condvar::new();

/// `enabled` has the bits of the events that some agent wants.
pub(super) fn start_if_needed(enabled: u64) {
    static STARTED: Once = Once::new();
    if enabled & (Kind::ObjectFree.bit() | Kind::CompiledMethodLoad.bit() | Kind::CompiledMethodUnload.bit()) != 0 {
        STARTED.call_once(|| {
            if let Err(error) = std::thread::Builder::new().name(NAME.into()).spawn(serve) {
                os::errln!("Cannot start the thread of JVMTI's events: {error}");
            }
        });
    }
}

fn serve() {
    let safe = SafeThread::attach();
    // Without a `java.lang.Thread` it can still send these events.
    safe.run(|thread| _ = attaching::adopt_system_thread(thread, NAME));
    loop {
        let mut work = WORK.lock();
        HAS_WORK.wait_while(&mut work, |work| work.loads_and_unloads.is_empty() && !work.has_collected);
        let (changes, has_collected) =
            (std::mem::take(&mut work.loads_and_unloads), std::mem::take(&mut work.has_collected));
        drop(work);
        safe.run(|thread| {
            for (kind, code) in changes {
                let words =
                    if kind == Kind::CompiledMethodLoad { &code.words()[..] } else { &[code.method.0, code.start] };
                wanting(thread, kind).for_each(|(tool, callback)| send_plainly(thread, tool, callback, words));
            }
            if has_collected {
                announce_freed(thread);
            }
        });
    }
}

pub(super) fn note_code(code: &CompiledCode) {
    let (code, mut work) = (Code::of(code), WORK.lock());
    work.loaded.insert(code.start, code);
    work.loads_and_unloads.push_back((Kind::CompiledMethodLoad, code));
    HAS_WORK.notify_one();
}

/// Only a collection frees code, so no other has taken its place yet.
pub(super) fn note_collection(thread: &Thread) {
    let has_code = !WORK.lock().loaded.is_empty();
    let alive: FxHashSet<_> =
        has_code.then(|| CompiledCode::all(thread)).iter().flatten().map(|code| code.start.get()).collect();
    let Work { loads_and_unloads, loaded, has_collected } = &mut *WORK.lock();
    let freed = loaded.extract_if(|start, _| !alive.contains(start));
    loads_and_unloads.extend(freed.map(|(_, code)| (Kind::CompiledMethodUnload, code)));
    *has_collected = true;
    HAS_WORK.notify_one();
}

/// Sends `ObjectFree` for each tagged object that has died.
pub(super) fn announce_freed(thread: &mut Thread) {
    for (tool, callback) in wanting(thread, Kind::ObjectFree) {
        tags::take_freed(tool).into_iter().for_each(|tag| send_plainly(thread, tool, callback, &[tag as usize]));
    }
}

functions!(
    #[jvmti(123, LIVE)]
    fn generate_events(tool: &Tool, thread: &mut Thread, event: i32) -> Outcome {
        if event == Kind::CompiledMethodLoad as i32 {
            require(tool.can(Can::COMPILED_METHOD_LOAD_EVENTS), Error::MustPossessCapability)?;
            let Some(callback) = tool.callback(Kind::CompiledMethodLoad, None) else { return Ok(()) };
            let all: Vec<_> = CompiledCode::all(thread).into_iter().map(Code::of).collect();
            WORK.lock().loaded.extend(all.iter().map(|&code| (code.start, code)));
            all.into_iter().for_each(|code| send_plainly(thread, tool, callback, &code.words()));
            return Ok(());
        }
        require(event == Kind::DynamicCodeGenerated as i32, Error::IllegalArgument)?;
        announce_generated_code(thread, tool);
        Ok(())
    }
);

/// The interpreter and the stubs exist before any agent can be told, so this is also done when the live phase begins.
pub(super) fn announce_generated_code(thread: &mut Thread, tool: &'static Tool) {
    let Some(callback) = tool.callback(Kind::DynamicCodeGenerated, None) else { return };
    for (name, range) in generated().parts() {
        send_plainly(thread, tool, callback, &[name.as_ptr().expose_provenance(), range.start, range.len()]);
    }
}
