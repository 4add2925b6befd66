//! From the bytes of a class file to a loaded class (JVMS 5.3.5).

use std::cell::RefCell;

use classfile::{Checks, ClassFile, ClassFlags, ParseOptions, Utf8, names};
use easy_ext::ext;
use metadata::{
    Class, ClassBytes, ClassLoaderData, ClassParts, DigestedFile, Id, Loader, Module, ParsedFile, Provenance,
    UnfinishedData, boot_loader, dotted, known,
};
use mutator::counters::count;
use mutator::{ClassMirror, Kept, LoaderObject, LoaderRoots, Object, Result, Thread, arguments};
use vmdata::Counter;

use super::flat_fields::plan_fields;
use super::last_run::{Digest, boot_classes, checked_classes};
use super::loaders::{module_of, record};
use super::mirrors::create_mirror;
use super::{Loading, access, make_room};
use crate::calls::CallingKnown;
use crate::events::Event;
use crate::exceptions::{
    ILLEGAL_ACCESS_ERROR, INCOMPATIBLE_CLASS_CHANGE_ERROR, LINKAGE_ERROR, NO_CLASS_DEF_FOUND_ERROR, SECURITY, Throwing,
};
use crate::{config, events, runtime, state_of};

/// How a class is to be defined, besides its bytes and its loader.
#[derive(Clone, Copy, Default)]
pub struct Definition<'a> {
    /// The name that the file must have, or that a hidden class is given.
    pub name: Option<Utf8<'a>>,
    pub protection_domain: Option<&'a Object>,
    pub class_data: Option<&'a Object>,
    pub is_hidden: bool,
    /// Whether a hidden class can be unloaded before its loader.
    pub is_unbound: bool,
    /// The nest that a hidden class joins.
    pub nest_host: Option<&'a Class>,
    /// Whether the VM's annotations count although the loader is not the JDK's.
    pub honours_annotations: bool,
    /// Whether the bytes are those of the JDK's image, and so well formed.
    pub is_from_image: bool,
    /// Whether the VM or one of the JDK's loaders has read the bytes from the source, which this run has not written.
    pub is_read_by_jdk: bool,
    /// What the bytes are expected to be.
    pub read_ahead: Option<&'a DigestedFile>,
    /// For the class loading log.
    pub source: Option<&'a str>,
}

impl Definition<'_> {
    /// The same, for the bytes that an agent may have put in place of the given ones.
    fn after_agents(&self, is_changed: bool) -> Self {
        Self {
            is_from_image: self.is_from_image && !is_changed,
            is_read_by_jdk: self.is_read_by_jdk && !is_changed,
            ..*self
        }
    }

    fn provenance(&self, loader: &Loader) -> Provenance {
        // Sources that name a local file. The last is Spring Boot's jar inside a jar.
        const FILES: [&str; 4] = ["jrt:", "file:", "jar:file:", "jar:nested:"];
        let is_file = |source: &str| FILES.iter().any(|scheme| source.starts_with(scheme));
        match !self.is_hidden && (loader.is_boot() || self.source.is_some_and(is_file)) {
            true if self.is_read_by_jdk => Provenance::File,
            true => Provenance::Claimed,
            false => Provenance::Generated,
        }
    }
}

/// The classes whose supertypes a thread is loading, to detect a cycle.
#[derive(Default)]
pub(crate) struct Defining(RefCell<Vec<(Vec<u8>, Id<Loader>)>>);

impl Defining {
    pub fn of(thread: &Thread) -> &Self {
        &state_of(thread).defining
    }

    fn during<R>(thread: &mut Thread, name: Utf8, loader: &Loader, load: impl FnOnce(&mut Thread) -> R) -> R {
        Self::of(thread).0.borrow_mut().push((name.0.to_vec(), Id::of(loader)));
        let result = load(thread);
        Self::of(thread).0.borrow_mut().pop();
        result
    }

    pub fn depth(&self) -> usize {
        self.0.borrow().len()
    }

    /// Whether this thread is defining a class of that name with `loader` or, for `None`, with any loader.
    pub fn has(&self, name: Utf8, loader: Option<&Loader>) -> bool {
        self.0.borrow().iter().any(|(pending, by)| pending == name.0 && loader.is_none_or(|it| Id::of(it) == *by))
    }
}

/// Defining a class from bytes.
#[ext(DefiningClasses)]
pub impl Loader {
    /// `ClassLoader.defineClass` and `Lookup.defineHiddenClass`. The result may be all that keeps a hidden class alive.
    fn define(&self, thread: &mut Thread, bytes: &[u8], definition: &Definition) -> Result<Kept<Class>> {
        let changed =
            if definition.is_hidden { None } else { runtime().library.transform(thread, self, definition, bytes)? };
        let (bytes, definition) = (changed.as_deref().unwrap_or(bytes), &definition.after_agents(changed.is_some()));
        make_room(thread, bytes.len())?;
        let unbound = definition.is_unbound.then(UnfinishedData::for_hidden_class);
        let bytes = runtime().library.image().part(bytes).map_or(ClassBytes::Copied(bytes), ClassBytes::Permanent);
        let class = derive(thread, self, unbound.as_deref(), bytes, definition)?;
        create_mirror(thread, class, definition)?;
        unbound.iter().for_each(|data| data.hold_by(class));
        if !class.is_hidden {
            if record(thread, self, class)? != class {
                let (loader, kind) = (self.describe(thread), if class.is_interface() { "interface" } else { "class" });
                let place = access::describe_place(thread, class);
                let message =
                    format_args!("loader {loader} attempted duplicate {kind} definition for {class}. ({place})");
                return Err(thread.throw(&LINKAGE_ERROR, message));
            }
            if let Some(object) = self.object(thread) {
                known::class_loader::ADD_CLASS.call(thread, arguments![&object, &class.mirror(thread)])?;
            }
        }
        events::announce(thread, Event::ClassLoaded { class, source: definition.source });
        Ok(class.keep_alive(thread))
    }
}

/// `prepared` is a class that has been built ahead from these bytes, and that no other thread has.
pub(super) fn define_boot_class(
    thread: &mut Thread,
    bytes: ClassBytes,
    prepared: Option<&'static Class>,
    definition: &Definition,
) -> Result<&'static Class> {
    let loader = boot_loader();
    let changed = runtime().library.transform(thread, loader, definition, bytes.as_slice())?;
    let definition = &definition.after_agents(changed.is_some());
    let class = match prepared.filter(|_| changed.is_none()) {
        Some(class) if is_as_derived(thread, class)? => {
            check_supertypes(thread, class)?;
            count(Counter::PreparedClass);
            class
        }
        _ => derive(thread, loader, None, changed.as_deref().map_or(bytes, ClassBytes::Copied), definition)?,
    };
    create_mirror(thread, class, definition)?;
    let listed = record(thread, loader, class)?;
    if listed == class {
        if let Some(classes) = boot_classes().filter(|_| definition.is_from_image && class.module() == Module::base()) {
            classes.note_loaded(class);
        }
        events::announce(thread, Event::ClassLoaded { class, source: definition.source });
    }
    Ok(listed)
}

/// Loads the supertypes of a prepared class as [`derive`] would, and says whether that would build the same class.
fn is_as_derived(thread: &mut Thread, class: &Class) -> Result<bool> {
    let (loader, file) = (class.loader(), class.file().expect("a class from a file"));
    Defining::during(thread, file.name, loader, |thread| {
        let (superclass, interfaces) = load_supertypes(thread, loader, file)?;
        let new = super::NewClass { loader, file, bytes: class.file_bytes(), superclass };
        Ok(superclass == class.superclass()
            && interfaces == class.interfaces()
            && runtime().library.amend(thread, &new)?.is_none())
    })
}

fn load_supertypes<'a>(
    thread: &mut Thread,
    loader: &'a Loader,
    file: &ClassFile,
) -> Result<(Option<&'a Class>, Vec<&'a Class>)> {
    let interfaces = file.interfaces.iter().map(|&name| loader.resolve(thread, name)).collect::<Result<_>>()?;
    Ok((file.super_name.map(|name| loader.resolve(thread, name)).transpose()?, interfaces))
}

/// Derives a class from its file (JVMS 5.3.5), with no mirror yet and in no loader's list. `own_data` is the class
/// loader data of a hidden class that can be unloaded before its loader.
pub(crate) fn derive<'a>(
    thread: &mut Thread,
    loader: &'a Loader,
    own_data: Option<&'a ClassLoaderData>,
    bytes: ClassBytes,
    definition: &Definition,
) -> Result<&'a Class> {
    let data = own_data.unwrap_or(loader.loader_data());
    let mut parsed = parse(thread, loader, data, bytes, definition)?;
    let (mut file, is_trusted) = (parsed.file, definition.honours_annotations || loader.is_trusted(thread));
    let (superclass, interfaces, field_plans) = Defining::during(thread, file.name, loader, |thread| {
        let (superclass, interfaces) = load_supertypes(thread, loader, file)?;
        let bytes = bytes.as_slice();
        if !definition.is_hidden
            && let Some(amended) =
                runtime().library.amend(thread, &super::NewClass { loader, file, bytes, superclass })?
        {
            parsed = parse(thread, loader, data, ClassBytes::Copied(&amended), definition)?;
            file = parsed.file;
        }
        Ok((superclass, interfaces, plan_fields(thread, loader, file, is_trusted, definition.is_hidden)?))
    })?;
    let declared_name = definition.name.filter(|_| definition.is_hidden).unwrap_or(file.name);
    let parts = ClassParts {
        parsed,
        loader,
        module: module_of(thread, loader, declared_name),
        superclass,
        interfaces,
        field_plans,
        hidden_name: definition.is_hidden.then_some(declared_name),
        nest_host: definition.nest_host.map(|host| data.depend_on(thread, host)),
        is_trusted,
    };
    // SAFETY: the loader keeps its module and the classes that it has loaded alive. The class loader data is the
    // loader's, or else its holder is the class's mirror, which refers to the loader. The class is allocated in that
    // data, and so lives as long as `'a`.
    let class = unsafe { Id::of(Class::new(parts)).get(data) };
    check_supertypes(thread, class)?;
    Ok(class)
}

pub(super) fn parse_options(checks: Checks) -> ParseOptions {
    ParseOptions { max_major_version: config().class_file_version, preview_enabled: config().preview, checks }
}

fn parse<'a>(
    thread: &mut Thread,
    loader: &Loader,
    data: &'a ClassLoaderData,
    bytes: ClassBytes,
    definition: &Definition,
) -> Result<ParsedFile<'a>> {
    let bytes = data.keep_file(bytes, definition.provenance(loader));
    definition.read_ahead.inspect(|other| bytes.share_digest(other));
    let memory = checked_classes().filter(|_| !loader.is_boot()).and_then(|it| Some((it, Digest::of(bytes)?)));
    let checks = match loader.is_boot() {
        true if definition.is_from_image => Checks::Waived,
        true => Checks::Structure,
        false if memory.is_some_and(|(checked, digest)| checked.is_well_formed(digest)) => Checks::Waived,
        false => Checks::All,
    };
    let parsed @ ParsedFile { file, .. } = match data.parse(bytes, definition.name, &parse_options(checks)) {
        Ok(parsed) => parsed,
        Err(error) => {
            let class = boot_loader().resolve(thread, Utf8::new(error.java_class()))?;
            return Err(thread.throw_instance_of(class, Some(&error.to_string())));
        }
    };
    match memory {
        Some((checked, digest)) if checks == Checks::All => checked.add(digest, None),
        Some(_) => count(Counter::RememberedFormat),
        None => {}
    }
    if let Some(name) = definition.name.filter(|&name| name != file.name && !definition.is_hidden) {
        return Err(thread.throw(&NO_CLASS_DEF_FOUND_ERROR, format_args!("{name} (wrong name: {})", file.name)));
    }
    if file.name.starts_with("java/") && !loader.is_trusted(thread) {
        let package = dotted(names::package_of(file.name));
        return Err(thread.throw(&SECURITY, format_args!("Prohibited package name: {package}")));
    }
    Ok(parsed)
}

fn check_supertypes(thread: &mut Thread, class: &Class) -> Result<()> {
    let incompatible =
        |thread: &mut Thread, message: String| Err(thread.throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
    if let Some(superclass) = class.superclass() {
        if superclass.is_interface() {
            return incompatible(thread, format!("class {class} has interface {superclass} as super class"));
        }
        if superclass.flags.contains(ClassFlags::FINAL) {
            return incompatible(thread, format!("class {class} cannot inherit from final class {superclass}"));
        }
        if class.flags.is_value_class() && superclass.superclass().is_some() && !superclass.flags.is_value_class() {
            return incompatible(thread, format!("value class {class} cannot inherit from class {superclass}"));
        }
    }
    if let Some(other) = class.interfaces().iter().find(|interface| !interface.is_interface()) {
        let place = access::describe_place(thread, other);
        return incompatible(
            thread,
            format!("class {class} can not implement {other}, because it is not an interface ({place})"),
        );
    }
    for supertype in class.superclass().into_iter().chain(class.interfaces().iter().copied()) {
        if !supertype.permits(class) {
            let relation = match (class.is_interface(), supertype.is_interface()) {
                (_, false) => "inherit from sealed class",
                (false, true) => "implement sealed interface",
                (true, true) => "extend sealed interface",
            };
            return incompatible(thread, format!("class {class} cannot {relation} {supertype}"));
        }
        if let Some(obstacle) = access::obstacle_to_class(thread, class, supertype) {
            let role = if supertype.is_interface() { "superinterface" } else { "superclass" };
            let message = format_args!("class {class} cannot access its {role} {supertype} ({obstacle})");
            return Err(thread.throw(&ILLEGAL_ACCESS_ERROR, message));
        }
    }
    Ok(())
}
