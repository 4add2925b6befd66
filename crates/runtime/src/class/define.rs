//! From the bytes of a class file to a loaded class (JVMS 5.3.5).

use std::sync::atomic::AtomicU64;

use classfile::{Checks, ClassFile, ClassFlags, MethodFlags, ParseOptions, Utf8, names};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use vmdata::{ClassHead, LowAddress, ObjectMap};

use super::placement::PlacedFields;
use super::pool::Resolutions;
use super::{
    Annotations, Class, ClassKind, ClassLoaderData, Loader, Members, Method, MethodKind, Module, access, dotted,
    selector_table,
};
use crate::exceptions::{
    ILLEGAL_ACCESS_ERROR, INCOMPATIBLE_CLASS_CHANGE_ERROR, LINKAGE_ERROR, NO_CLASS_DEF_FOUND_ERROR, SECURITY,
};
use crate::unloading::{self, Dead};
use crate::{Object, Result, Thread, arguments, known, vm};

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
    pub nest_host: Option<&'static Class>,
    /// Whether the VM's annotations count although the loader is not the JDK's.
    pub honours_annotations: bool,
    /// Whether the bytes are those of the JDK's image, and so well formed.
    pub is_from_image: bool,
    /// For the class loading log.
    pub source: Option<&'a str>,
}

/// What every kind of class is made from.
pub(super) struct Outline {
    pub name: Utf8<'static>,
    pub kind: ClassKind,
    pub flags: ClassFlags,
    pub superclass: Option<&'static Class>,
    pub interfaces: Vec<&'static Class>,
    /// The supertype that precedes the class in its display, which for an array is not its superclass.
    pub display_parent: Option<&'static Class>,
    /// Whether its subtypes' displays can list it.
    pub is_primary: bool,
    pub loader: &'static Loader,
    pub loader_data: &'static ClassLoaderData,
    pub module: &'static Module,
    pub object_map: ObjectMap,
}

impl Outline {
    pub fn into_class(self, address: LowAddress) -> Class {
        let mut supers = self.display_parent.map_or_else(Default::default, |parent| parent.head.supers);
        let depth = supers.iter().take_while(|entry| !entry.is_null()).count();
        let display_offset =
            if self.is_primary { ClassHead::display_offset_at(depth) } else { ClassHead::NOT_IN_DISPLAY };
        if display_offset != ClassHead::NOT_IN_DISPLAY {
            supers[depth] = address;
        }
        let arena = &self.loader_data.arena;
        let inherited = self.superclass.map_or(&[][..], |superclass| superclass.all_interfaces);
        let all_interfaces = if self.interfaces.is_empty() {
            inherited
        } else {
            let own =
                self.interfaces.iter().flat_map(|interface| [interface].into_iter().chain(interface.all_interfaces));
            let mut seen = FxHashSet::default();
            let all: Vec<_> = own.chain(inherited).copied().filter(|&interface| seen.insert(interface)).collect();
            arena.put_all(all.into_iter())
        };
        let mirror = self.loader_data.root(None);
        self.loader_data.add_class(address);
        let component = if let ClassKind::Array { component } = self.kind { Some(component) } else { None };
        let is_value = matches!(self.kind, ClassKind::Instance(_)) && self.flags.is_value_class();
        Class {
            head: ClassHead {
                initial_mark: vm().model.initial_mark(address.0, is_value),
                address,
                supers,
                display_offset,
                selector: selector_table::new_selector(),
                vtable: 0.into(),
                selector_table: AtomicU64::new(selector_table::empty()),
                instance_size: 0,
                mirror: mirror.address(),
                component: component.filter(|class| !class.is_primitive()).map_or(LowAddress::NULL, Class::address),
                has_finalizer: false,
                object_map: self.object_map,
            },
            name: self.name,
            kind: self.kind,
            flags: self.flags,
            superclass: self.superclass,
            interfaces: arena.put_all(self.interfaces.into_iter()),
            all_interfaces,
            loader: self.loader,
            loader_data: self.loader_data,
            module: self.module,
            file_bytes: &[],
            original: Default::default(),
            versions: Default::default(),
            is_hidden: false,
            annotations: Annotations::empty(),
            storage: Default::default(),
            jit: Default::default(),
            state: Default::default(),
            mirror,
            failure: Default::default(),
            instance_layout: None,
            members: Default::default(),
            linked: Default::default(),
            array_class: Default::default(),
            nest_host: Default::default(),
            value_shape: Default::default(),
            signature_values: Default::default(),
            resolutions: Default::default(),
        }
    }
}

impl Loader {
    /// `ClassLoader.defineClass` and `Lookup.defineHiddenClass`. See [`Class::keep_alive`].
    pub fn define(&'static self, thread: &Thread, bytes: &[u8], definition: &Definition) -> Result<&'static Class> {
        let changed =
            if definition.is_hidden { None } else { vm().library.transform(thread, self, definition, bytes)? };
        let bytes = changed.as_deref().unwrap_or(bytes);
        unloading::make_room(thread, bytes.len())?;
        let loader_data = if definition.is_unbound { ClassLoaderData::new(false) } else { self.loader_data };
        let derived = self.derive(thread, loader_data, loader_data.arena.copy_bytes(bytes), definition);
        if definition.is_unbound {
            loader_data.finish(derived.as_ref().ok().map(|class| class.mirror));
        }
        let class = derived?;
        if !class.is_hidden {
            if self.record(thread, class)? != class {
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
        log(class, definition);
        Ok(class)
    }

    pub(super) fn define_boot_class(
        &'static self,
        thread: &Thread,
        bytes: &'static [u8],
        definition: &Definition,
    ) -> Result<&'static Class> {
        let changed = vm().library.transform(thread, self, definition, bytes)?;
        let definition = &Definition { is_from_image: definition.is_from_image && changed.is_none(), ..*definition };
        let bytes = changed.map_or(bytes, |bytes| self.loader_data.arena.copy_bytes(&bytes));
        let class = self.derive(thread, self.loader_data, bytes, definition)?;
        let listed = self.record(thread, class)?;
        if listed == class {
            log(class, definition);
        }
        Ok(listed)
    }

    /// A complete class that no loader lists yet.
    pub(super) fn derive(
        &'static self,
        thread: &Thread,
        loader_data: &'static ClassLoaderData,
        bytes: &'static [u8],
        definition: &Definition,
    ) -> Result<&'static Class> {
        let arena = &loader_data.arena;
        let file = arena.put(self.parse(thread, bytes, definition)?);
        let trusted = definition.honours_annotations || self.is_trusted(thread);
        let (superclass, interfaces, placed) = self.while_defining(thread, file.name, || {
            let interfaces = file.interfaces.iter().map(|&name| self.resolve(thread, name)).collect::<Result<_>>()?;
            let superclass = file.super_name.map(|name| self.resolve(thread, name)).transpose()?;
            Ok((
                superclass,
                interfaces,
                PlacedFields::new(thread, self, arena, file, superclass, trusted, definition.is_hidden)?,
            ))
        })?;
        let declared_name = definition.name.filter(|_| definition.is_hidden).unwrap_or(file.name);
        let module = self.module_of(thread, declared_name);
        let class = arena.put_with(|address| {
            let name = match definition.is_hidden {
                true => Utf8(arena.copy_bytes(&[declared_name.0, format!("+{:#018x}", address.0).as_bytes()].concat())),
                false => file.name,
            };
            let outline = Outline {
                name,
                kind: ClassKind::Instance(file),
                flags: file.flags,
                superclass,
                interfaces,
                display_parent: superclass,
                is_primary: !file.flags.is_interface(),
                loader: self,
                loader_data,
                module,
                object_map: placed.object_map(self, arena, file, superclass),
            };
            let mut class = outline.into_class(address);
            class.head.instance_size = match class.head.object_map {
                ObjectMap::Mirror { .. } => super::mirror::size_before_statics(&placed.instance),
                _ => placed.instance.object_size(),
            };
            class.instance_layout =
                (!file.flags.contains(ClassFlags::FINAL)).then(|| Box::new(placed.instance.clone()));
            class.storage.owner = placed.owner;
            class.file_bytes = bytes;
            class.resolutions = Resolutions::new(arena, &file.pool);
            class.is_hidden = definition.is_hidden;
            class.head.has_finalizer = vm().config.finalization && has_finalizer(file, superclass);
            class.annotations = Annotations::read(&file.annotations, &file.pool, trusted);
            class
        });
        class.members.get_or_init(|| members(class, file, placed, trusted));
        if let Some(host) = definition.nest_host {
            loader_data.depend_on(thread, host);
            class.nest_host.get_or_init(|| host);
        }
        check_supertypes(thread, class)?;
        class.create_mirror(thread, definition)?;
        Ok(class)
    }

    fn parse(&self, thread: &Thread, bytes: &'static [u8], definition: &Definition) -> Result<ClassFile<'static>> {
        let config = &vm().config;
        let options = ParseOptions {
            max_major_version: config.class_file_version,
            preview_enabled: config.preview,
            checks: match self.is_boot() {
                true if definition.is_from_image => Checks::Waived,
                true => Checks::Structure,
                false => Checks::All,
            },
        };
        let file = match ClassFile::parse_expecting(definition.name, bytes, &options) {
            Ok(file) => file,
            Err(error) => {
                let class = vm().boot_loader().resolve(thread, Utf8::new(error.java_class()))?;
                return Err(thread.throw_instance_of(class, Some(&error.to_string())));
            }
        };
        if let Some(name) = definition.name.filter(|&name| name != file.name && !definition.is_hidden) {
            return Err(thread.throw(&NO_CLASS_DEF_FOUND_ERROR, format_args!("{name} (wrong name: {})", file.name)));
        }
        if file.name.starts_with("java/") && !self.is_trusted(thread) {
            let package = dotted(names::package_of(file.name));
            return Err(thread.throw(&SECURITY, format_args!("Prohibited package name: {package}")));
        }
        Ok(file)
    }

    /// Lets the loads in `action` detect that they lead back to this class.
    fn while_defining<T>(&'static self, thread: &Thread, name: Utf8<'static>, action: impl FnOnce() -> T) -> T {
        thread.defining.borrow_mut().push((name, self));
        let result = action();
        thread.defining.borrow_mut().pop();
        result
    }
}

#[derive(Clone, Copy)]
pub struct ClassCounts {
    pub defined: u64,
    pub unloaded: u64,
}

pub(super) static COUNTS: Mutex<ClassCounts> = Mutex::new(ClassCounts { defined: 0, unloaded: 0 });

pub fn class_counts() -> ClassCounts {
    *COUNTS.lock()
}

pub(super) fn count_unloaded(dead: &Dead) {
    for class in
        dead.loader_data.iter().flat_map(|loader_data| loader_data.classes()).filter(|class| class.is_defined())
    {
        COUNTS.lock().unloaded += 1;
        vm().config.unloading_log.write("class,unload", format_args!("unloading class {class}"));
    }
}

fn log(class: &Class, definition: &Definition) {
    COUNTS.lock().defined += 1;
    let source = definition.source.unwrap_or("__JVM_DefineClass__");
    vm().config.loading_log.write("class,load", format_args!("{class} source: {source}"));
}

fn members(class: &'static Class, file: &'static ClassFile<'static>, placed: PlacedFields, trusted: bool) -> Members {
    let methods = file.method_headings().enumerate().map(|(index, info)| {
        let mut method = Method::new(class, info.name, info.descriptor, info.flags, MethodKind::Declared(index as u16));
        method.annotations = Annotations::read(&info.annotations, &file.pool, trusted);
        method
    });
    Members { fields: class.arena().put_all(placed.into_fields(class)), methods: class.arena().put_all(methods) }
}

/// Whether instances have a `finalize` that does anything. That of a value never runs.
fn has_finalizer(file: &ClassFile, superclass: Option<&Class>) -> bool {
    let finalize = file.find_method(Utf8::new("finalize"), Utf8::new("()V"));
    match finalize.filter(|method| !method.flags.intersects(MethodFlags::STATIC | MethodFlags::PRIVATE)) {
        _ if file.flags.is_value_class() && !file.flags.contains(ClassFlags::ABSTRACT) => false,
        Some(method) => method.code.as_ref().is_none_or(|code| code.bytecode != [classfile::bytecode::opcode::RETURN]),
        None => superclass.is_some_and(|superclass| superclass.head.has_finalizer),
    }
}

fn check_supertypes(thread: &Thread, class: &'static Class) -> Result<()> {
    let incompatible = |message: String| Err(thread.throw(&INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
    if let Some(superclass) = class.superclass {
        if superclass.is_interface() {
            return incompatible(format!("class {class} has interface {superclass} as super class"));
        }
        if superclass.flags.contains(ClassFlags::FINAL) {
            return incompatible(format!("class {class} cannot inherit from final class {superclass}"));
        }
        if class.flags.is_value_class() && superclass.superclass.is_some() && !superclass.flags.is_value_class() {
            return incompatible(format!("value class {class} cannot inherit from class {superclass}"));
        }
    }
    if let Some(other) = class.interfaces.iter().find(|interface| !interface.is_interface()) {
        let place = access::describe_place(thread, other);
        return incompatible(format!(
            "class {class} can not implement {other}, because it is not an interface ({place})"
        ));
    }
    for supertype in class.superclass.into_iter().chain(class.interfaces.iter().copied()) {
        if !supertype.permits(class) {
            let relation = match (class.is_interface(), supertype.is_interface()) {
                (_, false) => "inherit from sealed class",
                (false, true) => "implement sealed interface",
                (true, true) => "extend sealed interface",
            };
            return incompatible(format!("class {class} cannot {relation} {supertype}"));
        }
        if let Some(obstacle) = access::obstacle_to_class(thread, class, supertype) {
            let role = if supertype.is_interface() { "superinterface" } else { "superclass" };
            let message = format_args!("class {class} cannot access its {role} {supertype} ({obstacle})");
            return Err(thread.throw(&ILLEGAL_ACCESS_ERROR, message));
        }
    }
    Ok(())
}
