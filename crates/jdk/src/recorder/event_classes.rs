//! The subclasses of `Event`. Each gets the fields and the empty methods that recording needs when it is defined, since
//! a later version cannot add members. The library fills those methods in once a recording enables the event.
//!
//! A class registers itself before its initializer runs. Until the library is in use that is deferred, so a program that
//! only declares events loads nothing of the recorder.

use std::sync::LazyLock;

use classfile::{ClassFlags, Editor, FieldFlags, MethodFlags, NewCode, Utf8};
use locks::{Mutex, rank};
use metadata::{Class, Field};
use mutator::{Object, Result, Thread, WeakRoot, arguments};
use runtime::loading::NewClass;
use runtime::prelude::*;

use super::{classes, retransformation};

metadata::known_classes! {
    flight_recorder = "jdk/jfr/FlightRecorder" {
        method REGISTER = "register" "(Ljava/lang/Class;)V";
    }
    upcalls = "jdk/jfr/internal/JVMUpcalls" {
        method INSTRUMENT = "onRetransform" "(JZZLjava/lang/Class;[B)[B";
    }
}

const BASE: &str = "jdk/internal/event/Event";
const PUBLIC_BASE: &str = "jdk/jfr/Event";

/// Its type is `Object`, since `java.base` has events too and cannot name the real one.
const CONFIGURATION: (&str, &str) = ("eventConfiguration", "Ljava/lang/Object;");
const TIMES: [&str; 2] = ["startTime", "duration"];

const RETURN: NewCode = NewCode { max_stack: 0, max_locals: 1, bytecode: &[0xb1] };
const RETURN_FALSE: NewCode = NewCode { max_stack: 1, max_locals: 1, bytecode: &[0x03, 0xac] };
const METHODS: [(&str, &str, NewCode); 5] = [
    ("begin", "()V", RETURN),
    ("end", "()V", RETURN),
    ("commit", "()V", RETURN),
    ("isEnabled", "()Z", RETURN_FALSE),
    ("shouldCommit", "()Z", RETURN_FALSE),
];

#[derive(Default)]
struct Registry {
    is_library_in_use: bool,
    deferred: Vec<WeakRoot>,
    /// The classes that the library has given a configuration.
    configured: Vec<WeakRoot>,
    unloaded: u64,
}

static REGISTRY: LazyLock<Mutex<rank::RecordedClasses, Registry>> = LazyLock::new(Mutex::default);

fn extends(class: &Class, base: &str) -> bool {
    class.ancestry().any(|it| it.name() == base && it.loader().is_boot())
}

/// The file with the members of an event. A class that has one of them already cannot be recorded, and is left alone.
pub fn extend(class: &NewClass) -> Option<Vec<u8>> {
    let file = class.file;
    let is_public_base = file.name == PUBLIC_BASE && class.loader.is_boot();
    if !extends(class.superclass?, BASE) || file.flags.contains(ClassFlags::ABSTRACT) && !is_public_base {
        return None;
    }
    let mut editor = Editor::new(file, class.bytes).ok()?;
    if is_public_base {
        // They are final so that only the methods below can override them.
        editor.clear_method_flags(MethodFlags::FINAL);
        return editor.finish();
    }
    let is_taken = |field: &classfile::Field| {
        field.name == CONFIGURATION.0
            || TIMES.iter().any(|&it| field.name == it && field.descriptor.descriptor() == "J")
    };
    let declares = |name, descriptor| file.find_method(Utf8::new(name), Utf8::new(descriptor)).is_some();
    if file.fields.iter().any(is_taken) || METHODS.iter().any(|&(name, descriptor, _)| declares(name, descriptor)) {
        return None;
    }
    let hidden = FieldFlags::PRIVATE | FieldFlags::SYNTHETIC;
    editor.add_field(hidden | FieldFlags::STATIC, CONFIGURATION.0, CONFIGURATION.1);
    TIMES.iter().for_each(|name| editor.add_field(hidden | FieldFlags::TRANSIENT, name, "J"));
    for (name, descriptor, code) in METHODS {
        editor.add_method(MethodFlags::PUBLIC | MethodFlags::SYNTHETIC, name, descriptor, Some(code));
    }
    editor.finish()
}

/// Only a class that has been extended has it.
fn configuration_field(class: &Class) -> Option<&Field> {
    let field = class.declared_field(Utf8::new(CONFIGURATION.0), Utf8::new(CONFIGURATION.1));
    field.filter(|it| it.flags.contains(FieldFlags::SYNTHETIC | FieldFlags::STATIC))
}

/// Whether the class ought to have the members of an event, and could not be given them.
pub fn is_excluded(class: &Class) -> bool {
    extends(class, BASE) && !class.flags.contains(ClassFlags::ABSTRACT) && configuration_field(class).is_none()
}

fn registers_itself(class: &Class) -> bool {
    let says = |class: &Class| {
        let (file, registered) = (class.file()?, b"Ljdk/jfr/Registered;");
        let is_annotated = file.annotations.types(&file.pool).any(|it| it.as_bytes() == registered);
        is_annotated.then(|| file.annotations.boolean_element(&file.pool, registered).unwrap_or(true))
    };
    extends(class, PUBLIC_BASE)
        && configuration_field(class).is_some()
        && class.ancestry().find_map(says) != Some(false)
}

pub fn note_initializing(thread: &mut Thread, class: &Class) -> Result<()> {
    if !registers_itself(class) {
        return Ok(());
    }
    let mirror = class.mirror(thread);
    let root = WeakRoot::new(thread, &mirror)?;
    let mut registry = REGISTRY.lock();
    if registry.is_library_in_use {
        drop(registry);
        return register(thread, class);
    }
    if registry.deferred.len() == registry.deferred.capacity() {
        registry.deferred.retain(|it| !it.is_null());
    }
    registry.deferred.push(root);
    Ok(())
}

fn register(thread: &mut Thread, class: &Class) -> Result<()> {
    if std::mem::replace(&mut classes::entry(class).changes.lock().was_offered, true) {
        return Ok(());
    }
    flight_recorder::REGISTER.call(thread, arguments![&class.mirror(thread)]).map(drop)
}

/// The mirrors of all event classes that have a configuration.
pub fn all(thread: &mut Thread) -> Vec<Object> {
    let deferred = {
        let mut registry = REGISTRY.lock();
        registry.is_library_in_use = true;
        std::mem::take(&mut registry.deferred)
    };
    for root in deferred {
        // One that is not valid stays unregistered, and must not fail the call that has got here.
        root.get(thread).inspect(|mirror| _ = register(thread, Class::of_mirror(mirror)));
    }
    REGISTRY.lock().configured.iter().filter_map(|root| root.get(thread)).collect()
}

pub fn unloaded_count() -> u64 {
    let mut registry = REGISTRY.lock();
    registry.unloaded += registry.configured.extract_if(.., |root| root.is_null()).count() as u64;
    registry.unloaded
}

/// Initializes the class, as the library expects. One whose registration is deferred, or whose own initializer is
/// asking, registers now.
pub fn configuration(thread: &mut Thread, class: &Class) -> Result<Option<Object>> {
    let Some(field) = configuration_field(class) else { return Ok(None) };
    if class.mirror(thread).reference(field).is_none() && registers_itself(class) {
        class.initialize(thread)?;
        register(thread, class)?;
    }
    Ok(class.mirror(thread).reference(field))
}

pub fn set_configuration(thread: &mut Thread, class: &Class, configuration: Option<Object>) -> Result<bool> {
    let (Some(field), mirror) = (configuration_field(class), class.mirror(thread)) else { return Ok(false) };
    if mirror.reference(field).is_none() {
        let root = WeakRoot::new(thread, &mirror)?;
        REGISTRY.lock().configured.push(root);
    }
    mirror.set_reference(field, configuration.as_ref());
    Ok(true)
}

pub fn is_instrumented(class: &Class) -> bool {
    classes::entry(class).changes.lock().is_instrumented
}

/// Gives the classes versions that record.
pub fn enable(thread: &mut Thread, mirrors: Object) -> Result<()> {
    let mirrors: Vec<Object> = mirrors.elements().flatten().collect();
    let enabled: Vec<&Class> = mirrors.iter().map(Class::of_mirror).collect();
    enabled.iter().for_each(|class| classes::entry(class).changes.lock().is_instrumented = true);
    retransformation::retransform(thread, &enabled);
    Ok(())
}

/// Has the library fill in the methods of a new version, be it the recorder's own or an agent's.
pub fn instrument(thread: &mut Thread, class: &Class, file: &[u8]) -> Result<Option<Vec<u8>>> {
    if configuration_field(class).is_none() || !is_instrumented(class) {
        return Ok(None);
    }
    let (id, mirror, file) =
        (classes::type_id(class) as i64, class.mirror(thread), Object::new_byte_array(thread, file)?);
    let changed = upcalls::INSTRUMENT.call(thread, arguments![id, false, false, &mirror, &file])?;
    Ok(changed.into_object().map(|bytes| bytes.to_bytes()))
}
