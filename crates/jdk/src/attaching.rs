//! Threads that Java code did not start: the main thread, the VM's own, and those that C code attaches. Each needs a
//! `java.lang.Thread` in a thread group before it can run Java code.

use std::sync::OnceLock;

use metadata::known;
use mutator::{Object, Result, Root, SafeThread, Thread, arguments, strings};

use runtime::prelude::*;
use runtime::threads;

metadata::known_classes! {
    thread_group = "java/lang/ThreadGroup" {
        method NEW_SYSTEM = "<init>" "()V";
        method NEW = "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
    }
    java_thread = "java/lang/Thread" {
        method NEW_NAMED = "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V";
        method NEW_UNNAMED = "<init>" "(Ljava/lang/ThreadGroup;Ljava/lang/Runnable;)V";
    }
}

/// The thread groups that the VM makes.
struct Groups {
    system: Root,
    main: Root,
}

static GROUPS: OnceLock<Groups> = OnceLock::new();

fn groups() -> &'static Groups {
    GROUPS.get().expect("the main thread has been adopted")
}

/// Makes the groups `system` and `main`, and the object of the thread that creates the VM.
pub fn adopt_main_thread(thread: &mut Thread) -> Result<()> {
    let system_group = thread_group::NEW_SYSTEM.construct(thread, &[])?;
    let main = strings::new(thread, "main")?;
    let main_group = thread_group::NEW.construct(thread, arguments![&system_group, &main])?;
    GROUPS.get_or_init(|| Groups { system: Root::new(Some(&system_group)), main: Root::new(Some(&main_group)) });
    give_thread_object(thread, &main_group, Some(&main), false)
}

pub fn system_group(thread: &Thread) -> Option<Object> {
    groups().system.get(thread)
}

/// Makes one of the VM's own threads a daemon in the group `system`.
pub fn adopt_system_thread(thread: &mut Thread, name: &str) -> Result<()> {
    let group = thread.non_null(system_group(thread))?;
    let name = strings::new(thread, name)?;
    give_thread_object(thread, &group, Some(&name), true).map(|()| threads::enter(thread))
}

/// Attaches a thread for C code. `identify` may give it a name and a group.
pub fn attach_current_thread(
    is_daemon: bool,
    identify: impl FnOnce(&mut Thread) -> Result<(Option<Object>, Option<Object>)> + Send,
) -> Option<SafeThread> {
    let safe = SafeThread::has_room_for_another().then(SafeThread::attach)?;
    let adopt = |thread: &mut Thread| {
        let (name, group) = identify(thread)?;
        let group = thread.non_null(group.or_else(|| groups().main.get(thread)))?;
        give_thread_object(thread, &group, name.as_ref(), is_daemon).map(|()| threads::enter(thread))
    };
    if safe.run(|thread| adopt(thread).is_ok()) {
        return Some(safe);
    }
    // SAFETY: the thread has no Java frames, and nobody else has been given it.
    unsafe { threads::detach(safe, |_| None) };
    None
}

fn give_thread_object(thread: &mut Thread, group: &Object, name: Option<&Object>, is_daemon: bool) -> Result<()> {
    const NORMAL_PRIORITY: i32 = 5;
    let object = known::thread::CLASS.allocate(thread)?;
    thread.adopt(&object);
    let constructor = if name.is_some() { &java_thread::NEW_NAMED } else { &java_thread::NEW_UNNAMED };
    constructor.get(thread)?.call(thread, arguments![&object, group, name])?;
    let fields = thread.non_null(object.reference(&known::thread::HOLDER))?;
    fields.set_boolean(&known::thread_fields::DAEMON, is_daemon);
    fields.set(&known::thread_fields::PRIORITY, NORMAL_PRIORITY);
    threads::begin(thread, thread.peer(), &object);
    Ok(())
}
