//! Starting the VM and the class library, in the order that the library expects, and ending them.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::process::exit;
use std::time::Duration;

use layout::MarkWord;
use metadata::known;
use mutator::{Object, Result, SafeThread, Thread, Thrown, Value, arguments};
use os::outln;
use os::preloading::Preloading;
use runtime::events::Listener;
use runtime::exceptions as errors;
use runtime::prelude::*;
use runtime::threads::wait_for_other_user_threads;

use crate::home::Home;
use crate::jni::{Env, JavaVm};
use crate::library::{Jdk, jdk};
use crate::options::{Options, Query, listing};
use crate::{
    VM_NAME, VM_VERSION, agents, attach, attaching, crash, explanation, hooks, jvm, jvmti, management, options,
    recorder, start_cache,
};

metadata::known_classes! {
    system = "java/lang/System" {
        method PHASE_1 = "initPhase1" "()V";
        method PHASE_2 = "initPhase2" "(ZZ)I";
        method PHASE_3 = "initPhase3" "()V";
    }
    unsafe_constants = "jdk/internal/misc/UnsafeConstants" {
        field ADDRESS_SIZE = "ADDRESS_SIZE0";
        field PAGE_SIZE = "PAGE_SIZE";
        field BIG_ENDIAN = "BIG_ENDIAN";
        field UNALIGNED_ACCESS = "UNALIGNED_ACCESS";
        field HASH_CODE_MASK = "HASH_CODE_MASK";
    }
    reflect_method = "java/lang/reflect/Method" {}
    shutdown = "java/lang/Shutdown" {
        method SHUTDOWN = "shutdown" "()V";
    }
}

/// A failure is reported, and ends the process.
pub fn find_home() -> Home {
    let home = Home::find().unwrap_or_else(|message| fail(&message));
    homes::attend(&home.path, &home.description);
    home
}

/// If a standard stream is closed, a file of the VM's would get its descriptor, and with it the program's output.
pub fn occupy_standard_descriptors() {
    let placeholders = std::iter::from_fn(|| File::open("/dev/null").ok());
    placeholders.take_while(|file| file.as_raw_fd() <= std::io::stderr().as_raw_fd()).for_each(std::mem::forget);
}

/// Creates the VM and takes the library through its three phases. A failure is reported, and ends the process.
pub fn start(home: Home, options: Options, preloading: Preloading) -> SafeThread {
    os::c_heap::grow_arena();
    let jdk = Jdk::open(home, options);
    answer_query(jdk);
    os::c_runtime::prepare_unwinder();
    crash::install_handlers();
    apply_process_limits(&jdk.options);

    let logs = jdk.options.open_logs().unwrap_or_else(|message| fail(&message));
    let listeners: [&dyn Listener; 2] = [jdk.logs.get_or_init(|| logs), &jdk.statistics];
    // An agent may change the environment.
    let preloading = jdk.options.tools.agents.is_empty().then_some(preloading);
    agents::load_all().unwrap_or_else(|message| fail(&message));
    let config = jdk.options.config(&jdk.home, jvmti::wants_debuggable_vm()).unwrap_or_else(|message| fail(&message));
    let safe = runtime::start(config, jdk, &jit::Tiering, &listeners).unwrap_or_else(|error| fail(&error.to_string()));
    jit::open_start_pool(metadata::permanent_bytes());
    metadata::allocate_apart();
    // These need no class, so they come while a helper builds the first ones.
    jdk.libjava().unwrap_or_else(|message| fail(&message));
    // An agent would see that the classes which build the layer are not loaded.
    let layer = jvmti::Tool::all().is_empty().then(start_cache::Layer::read).flatten();
    safe.run(runtime::load_core_classes);
    drop(preloading);
    jit::start(jdk.options.jit.clone(), start_cache::saved_code(jdk));
    jdk.flag_listing().print_requested();
    attach::before_library();
    safe.run(|thread| {
        if let Err(thrown) = start_library(thread, layer) {
            let advice = jdk.home.description.unknown_build().filter(|_| thrown.is(&errors::LINKAGE_ERROR));
            fail(&[describe(&thrown)].into_iter().chain(advice).collect::<Vec<_>>().join("\n"));
        }
        attach::start();
        jvmti::begin_live(thread);
        recorder::start(thread).unwrap_or_else(|message| fail(&message));
        management::start(thread).unwrap_or_else(|thrown| fail(&describe(&thrown)));
    });
    safe
}

/// Ends the process if the options ask for something else than running a program.
fn answer_query(jdk: &Jdk) {
    match jdk.options.query {
        Some(Query::Help) => outln!("{}", options::page().trim_end()),
        Some(Query::InitialFlags) => outln!("{}", listing::initial_table(jdk.home.release)),
        Some(Query::Version) => {
            outln!("{VM_NAME} ({VM_VERSION}) for linux-{} on JDK {}", std::env::consts::ARCH, jdk.home.release)
        }
        None if jdk.options.is_only_about_archives() => {
            jdk.options.warn(format_args!("HotSpot's archives of classes are neither read nor written"))
        }
        None => return,
    }
    exit(0)
}

fn apply_process_limits(options: &Options) {
    if options.raises_file_limit {
        os::limits::raise_file_limit();
    }
    let lifetime = Duration::from_secs_f64(options.self_destruct_minutes * 60.0);
    if !lifetime.is_zero() {
        let timer = std::thread::Builder::new().name("Self Destruct".into()).spawn(move || {
            std::thread::sleep(lifetime);
            outln!("VM self-destructed");
            os::process::exit_at_once(-1)
        });
        timer.unwrap_or_else(|error| fail(&format!("Cannot start the thread of SelfDestructTimer: {error}")));
    }
}

fn start_library(thread: &mut Thread, layer: Option<start_cache::Layer>) -> Result<()> {
    jvmti::listen(thread);
    for class in [&known::string::CLASS, &system::CLASS, &known::class::CLASS] {
        class.initialize(thread)?;
    }
    attaching::adopt_main_thread(thread)?;

    jvmti::begin_early_start(thread);
    known::module::CLASS.initialize(thread)?;
    set_unsafe_constants(thread)?;
    reflect_method::CLASS.initialize(thread)?;
    known::finalizer::CLASS.initialize(thread)?;
    system::PHASE_1.call(thread, &[])?;
    jvm::install_signal_handlers(attach::handle_quit);

    // These are thrown where a class initializer could not run.
    errors::OUT_OF_MEMORY_ERROR.initialize(thread)?;
    errors::STACK_OVERFLOW_ERROR.initialize(thread)?;
    errors::INITIALIZER_ERROR.initialize(thread)?;
    // Initialized in another order, or by several threads at once, these wait for each other.
    for class in [&known::method_handle::CLASS, &known::member_name::CLASS, &known::method_handle_natives::CLASS] {
        class.initialize(thread)?;
    }
    start_cache::around_phase_2(thread, layer, |thread| {
        match system::PHASE_2.call(thread, arguments![false, false])? {
            Value::Int(0) => Ok(()),
            // The library has said why.
            _ => exit(1),
        }
    })?;
    jit::begin_tiering();
    jvmti::begin_start(thread);
    system::PHASE_3.call(thread, &[]).map(drop)
}

fn set_unsafe_constants(thread: &mut Thread) -> Result<()> {
    let statics = unsafe_constants::CLASS.initialize(thread)?.mirror(thread);
    statics.set(&unsafe_constants::ADDRESS_SIZE, size_of::<usize>() as i32);
    statics.set(&unsafe_constants::PAGE_SIZE, os::memory::page_size() as i32);
    statics.set_boolean(&unsafe_constants::BIG_ENDIAN, cfg!(target_endian = "big"));
    statics.set_boolean(&unsafe_constants::UNALIGNED_ACCESS, true);
    if let Some(mask) = unsafe_constants::HASH_CODE_MASK.find() {
        statics.write(mask, MarkWord::HASH_MASK.cast_signed().into());
    }
    Ok(())
}

/// An exception with its stack and its causes, for when the library cannot print it.
fn describe(thrown: &Thrown) -> String {
    let causes = std::iter::successors(Some(thrown.0.clone()), |exception| {
        exception.reference(&known::throwable::CAUSE).filter(|cause| !cause.is_same(exception))
    });
    let with_stack = |exception: Object| {
        let backtrace = jvm::backtrace_of(&exception);
        let frames = backtrace.iter().flat_map(|backtrace| backtrace.activations.iter());
        let lines: String = frames.map(|at| format!("\n\tat {} (line {})", at.method, at.line_number())).collect();
        format!("{:?}{lines}", Thrown(exception))
    };
    causes.take(8).map(with_stack).collect::<Vec<_>>().join("\nCaused by: ")
}

fn fail(message: &str) -> ! {
    outln!("Error occurred during initialization of VM\n{message}");
    hooks::before_abort();
    exit(1)
}

/// Waits for the program's threads, runs the shutdown hooks and ends the VM.
pub fn shut_down(thread: &mut Thread) {
    wait_for_other_user_threads(thread);
    // Nobody is left to catch what a hook throws.
    _ = shutdown::SHUTDOWN.call(thread, &[]);
    end(thread);
}

/// The last steps of every way to end the VM in order.
fn end(thread: &mut Thread) {
    recorder::end(thread);
    agents::end(thread);
    explanation::deliver(thread);
    mutator::counters::print();
    start_cache::remember_run();
    attach::end();
    jit::save_code();
    homes::note_use(&jdk().home.path);
    JavaVm::end(thread);
}

/// [`JVM_Halt`] follows, and does it all.
#[unsafe(no_mangle)]
extern "C" fn JVM_BeforeHalt() {}

#[unsafe(no_mangle)]
extern "C" fn JVM_Halt(status: i32) {
    Env::current().enter(end);
    hooks::before_exit(status);
    exit(status)
}
