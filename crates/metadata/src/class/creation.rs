//! Building a [`Class`] from a parsed class file, once `runtime` has loaded the classes that it names.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;

use classfile::{ClassFile, ClassFlags, MethodFlags, ParseError, ParseOptions, Utf8};
use rustc_hash::FxHashSet;
use vmdata::{ClassHead, LowAddress, ObjectMap};

use super::placement::PlacedFields;
use super::pool::Resolutions;
use super::{
    Annotations, Class, ClassKind, ClassLoaderData, FieldPlan, FileBytes, Loader, Members, Method, MethodKind, Module,
    Provenance, selector_table,
};
use crate::{config, model};

/// The bytes of a class file.
#[derive(Clone, Copy)]
pub enum ClassBytes<'a> {
    /// Bytes that are never freed, and so need no copy.
    Permanent(&'static [u8]),
    Copied(&'a [u8]),
}

impl<'a> ClassBytes<'a> {
    /// Bytes that are borrowed for ever are permanent.
    #[expect(clippy::ptr_arg, reason = "the variant decides")]
    pub fn of(bytes: &'a Cow<'static, [u8]>) -> Self {
        match bytes {
            Cow::Borrowed(bytes) => Self::Permanent(bytes),
            Cow::Owned(bytes) => Self::Copied(bytes),
        }
    }

    pub fn as_slice(self) -> &'a [u8] {
        match self {
            Self::Permanent(bytes) => bytes,
            Self::Copied(bytes) => bytes,
        }
    }
}

/// A class file in the arena of the loader data that its class will belong to.
#[derive(Clone, Copy)]
pub struct ParsedFile<'a> {
    pub file: &'a ClassFile<'a>,
    bytes: &'a FileBytes,
    loader_data: &'a ClassLoaderData,
}

pub struct ClassParts<'a> {
    pub parsed: ParsedFile<'a>,
    pub loader: &'a Loader,
    pub module: &'a Module,
    pub superclass: Option<&'a Class>,
    pub interfaces: Vec<&'a Class>,
    /// One for each field of the file.
    pub field_plans: Vec<FieldPlan<'a>>,
    /// The name that a hidden class is given, which gets its address appended.
    pub hidden_name: Option<Utf8<'a>>,
    /// The nest that a hidden class joins.
    pub nest_host: Option<&'a Class>,
    /// Whether the class is the JDK's, so that the VM's internal [`Annotations`] have an effect in it.
    pub is_trusted: bool,
}

impl ClassLoaderData {
    pub fn keep_file(&self, bytes: ClassBytes, provenance: Provenance) -> &FileBytes {
        let (bytes, is_in_image) = match bytes {
            ClassBytes::Permanent(bytes) => (bytes, true),
            ClassBytes::Copied(bytes) => (self.arena.copy_bytes(bytes), false),
        };
        self.arena.put(FileBytes { bytes, is_in_image, provenance, ..FileBytes::default() })
    }

    pub fn parse<'a>(
        &'a self,
        bytes: &'a FileBytes,
        name: Option<Utf8>,
        options: &ParseOptions,
    ) -> Result<ParsedFile<'a>, ParseError> {
        let file = self.arena.keep(ClassFile::parse_expecting(name, bytes.bytes, options)?);
        Ok(ParsedFile { file, bytes, loader_data: self })
    }
}

impl Class {
    /// A complete class that has no mirror yet, and that no loader lists.
    ///
    /// # Safety
    /// The file's loader data keeps the loader, the module and every class among the parts alive.
    pub unsafe fn new<'a>(parts: ClassParts<'a>) -> &'a Class {
        // SAFETY: the caller's promise. The hidden name is only copied.
        let parts = unsafe { std::mem::transmute::<ClassParts<'a>, ClassParts<'static>>(parts) };
        let ClassParts { parsed: ParsedFile { file, bytes, loader_data }, loader, superclass, is_trusted, .. } = parts;
        let arena = &loader_data.arena;
        let placed = PlacedFields::new(loader, arena, file, superclass, is_trusted, parts.field_plans);
        let object_map = |references: &[_]| placed.object_map(loader, arena, file, superclass, references);
        let wide = placed.wide_fields();
        let class = arena.put_with(|address| {
            let numbered =
                |name: Utf8| Utf8(arena.copy_bytes(&[name.0, format!("+{:#018x}", address.0).as_bytes()].concat()));
            let outline = Outline {
                name: parts.hidden_name.map_or(file.name, numbered),
                kind: ClassKind::Instance(file),
                flags: file.flags,
                superclass,
                interfaces: parts.interfaces,
                display_parent: superclass,
                is_primary: !file.flags.is_interface(),
                loader,
                loader_data,
                module: parts.module,
                object_map: match &wide {
                    Some(wide) => object_map(&wide.long_references()),
                    None => object_map(placed.instance.references()),
                },
            };
            let mut class = outline.into_class(address);
            class.head.instance_size = match class.head.object_map {
                ObjectMap::Mirror { .. } => super::mirror::size_before_statics(&placed.instance),
                _ => placed.instance.object_size(),
            };
            class.instance_layout =
                (!file.flags.contains(ClassFlags::FINAL)).then(|| Box::new(placed.instance.clone()));
            if let Some(wide) = wide {
                let head = &mut class.head;
                (head.instance_size, head.short_start) = (wide.long_size(), wide.short_range().offset);
                let view = head.view(wide.short_size(), head.mirror, object_map(&wide.short_references()));
                head.special_view = LowAddress::of(arena.put(view));
                (class.storage.owner, class.storage.wide) = (placed.owner, Some(Box::new(wide)));
            }
            class.head.flat_offsets = superclass.map_or(0, |it| it.head.flat_offsets) | placed.flat_offsets();
            class.file_bytes = Some(bytes);
            class.resolutions = Resolutions::new(arena, &file.pool);
            class.is_hidden = parts.hidden_name.is_some();
            class.nest_host = parts.nest_host.map_or_else(OnceLock::new, OnceLock::from);
            class.head.has_finalizer = config().finalization && has_finalizer(file, superclass);
            class.annotations = Annotations::read(&file.annotations, &file.pool, is_trusted);
            class
        });
        class.members.get_or_init(|| members(class, file, placed, is_trusted));
        class
    }
}

/// What every kind of class is made from.
pub(super) struct Outline<'a> {
    pub name: Utf8<'static>,
    pub kind: ClassKind<'static>,
    pub flags: ClassFlags,
    pub superclass: Option<&'static Class>,
    pub interfaces: Vec<&'static Class>,
    /// The supertype that precedes the class in its display, which for an array is not its superclass.
    pub display_parent: Option<&'a Class>,
    /// Whether it is a primary supertype, which the displays of its subtypes list if it is not too deep.
    pub is_primary: bool,
    pub loader: &'static Loader,
    pub loader_data: &'static ClassLoaderData,
    pub module: &'static Module,
    pub object_map: ObjectMap,
}

impl Outline<'_> {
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
        let mirror = self.loader_data.own_slot();
        self.loader_data.add_class(address);
        let component = if let ClassKind::Array { component } = self.kind { Some(component) } else { None };
        let is_value = matches!(self.kind, ClassKind::Instance(_)) && self.flags.is_value_class();
        Class {
            head: ClassHead {
                initial_mark: model().initial_mark(address.0, is_value),
                address,
                supers,
                display_offset,
                selector: selector_table::new_selector(),
                vtable: 0.into(),
                selector_table: AtomicU64::new(selector_table::empty()),
                instance_size: 0,
                mirror: mirror.address(),
                component: component.filter(|class| !class.is_primitive()).map_or(LowAddress::NULL, Class::address),
                short_start: 0,
                special_view: LowAddress::NULL,
                has_finalizer: false,
                flat_offsets: 0,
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
            file_bytes: None,
            lineage: Default::default(),
            versions: Default::default(),
            is_hidden: false,
            is_cloneable: all_interfaces.iter().any(|it| it.name == "java/lang/Cloneable" && it.loader.is_boot()),
            annotations: Annotations::empty(),
            storage: Default::default(),
            side_entries: Default::default(),
            state: Default::default(),
            mirror,
            failure: Default::default(),
            instance_layout: None,
            members: Default::default(),
            vtable: Default::default(),
            array_class: Default::default(),
            nest_host: Default::default(),
            value_shape: Default::default(),
            signature_values: Default::default(),
            resolutions: Default::default(),
        }
    }
}

fn members(class: &'static Class, file: &'static ClassFile<'static>, placed: PlacedFields, trusted: bool) -> Members {
    let methods = file.method_headings().enumerate().map(|(index, info)| {
        let mut method = Method::new(class, info.name, info.descriptor, info.flags, MethodKind::Declared(index as u16));
        method.annotations = Annotations::read(&info.annotations, &file.pool, trusted);
        method
    });
    Members {
        fields: class.arena().put_all(placed.into_fields(class)),
        methods: class.arena().put_all(methods),
        ..Members::default()
    }
}

/// Whether instances have a `finalize` method that is not empty. That of a value object never runs.
fn has_finalizer(file: &ClassFile, superclass: Option<&Class>) -> bool {
    let finalize = file.find_method(Utf8::new("finalize"), Utf8::new("()V"));
    match finalize.filter(|method| !method.flags.intersects(MethodFlags::STATIC | MethodFlags::PRIVATE)) {
        _ if file.flags.is_value_class() && !file.flags.contains(ClassFlags::ABSTRACT) => false,
        Some(method) => method.code.as_ref().is_none_or(|code| code.bytecode != [classfile::bytecode::opcode::RETURN]),
        None => superclass.is_some_and(|superclass| superclass.head.has_finalizer),
    }
}
