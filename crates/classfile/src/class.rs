//! The `ClassFile` structure (JVMS 4.1) and the attributes of a class.
//!
//! Every pool index in a parsed class names a constant of the kind its documentation gives. Most methods never run,
//! so they stay in the file's bytes, and are decoded on each access.

use crate::attribute::{Attribute, Context, find_duplicate};
use crate::error::{ParseError, Result, reject, require};
use crate::pool::check_field_signature;
use crate::reader::{Reader, Table, row};
use crate::{Annotations, ClassFlags, Constant, ConstantPool, Field, FieldType, Method, MethodHeading};
use crate::{Checks, NameAndType, ParseOptions, Utf8, Version, names};

const MAGIC: u32 = 0xCAFE_BABE;

row! {
    InnerClass {
        /// The index of a `Class` constant.
        inner,
        /// The index of a `Class` constant, or zero for a class that is no member.
        outer,
        /// The index of a `Utf8` constant, or zero for an anonymous class.
        simple_name,
        /// As written; see [`InnerClass::flags`].
        raw_flags,
    }
}

impl InnerClass {
    pub fn flags(self, version: Version) -> ClassFlags {
        ClassFlags::normalize(self.raw_flags, version)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct EnclosingMethod<'a> {
    /// The index of a `Class` constant.
    pub class: u16,
    pub method: Option<NameAndType<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub struct BootstrapMethod<'a> {
    /// The index of a `MethodHandle` constant.
    pub handle: u16,
    /// The indexes of loadable constants.
    pub arguments: Table<'a, u16>,
}

#[derive(Clone, Copy, Debug)]
pub struct RecordComponent<'a> {
    pub name: Utf8<'a>,
    pub descriptor: FieldType<'a>,
    pub signature: Option<Utf8<'a>>,
    pub annotations: Annotations<'a>,
}

#[derive(Clone, Debug)]
pub struct ClassFile<'a> {
    pub version: Version,
    pub pool: ConstantPool<'a>,
    pub flags: ClassFlags,
    pub name: Utf8<'a>,
    /// The index of the `Class` constant that gives `name`.
    pub this_class: u16,
    /// `None` only for `java/lang/Object`.
    pub super_name: Option<Utf8<'a>>,
    pub interfaces: Vec<Utf8<'a>>,
    pub fields: Vec<Field<'a>>,
    /// The bytes from the count of methods on, and where in them each method starts.
    method_bytes: &'a [u8],
    method_offsets: Box<[u32]>,
    pub signature: Option<Utf8<'a>>,
    pub annotations: Annotations<'a>,
    pub source_file: Option<Utf8<'a>>,
    pub source_debug_extension: Option<&'a [u8]>,
    pub inner_classes: Table<'a, InnerClass>,
    /// Its own entry among those.
    pub own_entry: Option<InnerClass>,
    pub enclosing_method: Option<EnclosingMethod<'a>>,
    pub bootstrap_methods: Vec<BootstrapMethod<'a>>,
    /// The index of a `Class` constant.
    pub nest_host: Option<u16>,
    /// The indexes of `Class` constants.
    pub nest_members: Table<'a, u16>,
    /// The indexes of `Class` constants, if the class is sealed.
    pub permitted_subclasses: Option<Table<'a, u16>>,
    pub record_components: Option<Vec<RecordComponent<'a>>>,
    pub loadable_descriptors: Vec<FieldType<'a>>,
}

impl<'a> ClassFile<'a> {
    /// Parses a class file and checks its format (JVMS 4.8). Messages name the class once its name is known.
    pub fn parse(bytes: &'a [u8], options: &ParseOptions) -> Result<Self> {
        Self::parse_expecting(None, bytes, options)
    }

    /// Like [`Self::parse`], with the name for messages about a file that is too damaged to tell its own.
    pub fn parse_expecting(expected: Option<Utf8>, bytes: &'a [u8], options: &ParseOptions) -> Result<Self> {
        let mut name = expected;
        Self::parse_unnamed(Reader(bytes), options, &mut name).map_err(|error| match (error, name) {
            (ParseError::ClassFormat(problem), Some(name)) if !problem.ends_with("class file") => {
                ParseError::ClassFormat(format!("{problem} in class file {name}"))
            }
            (error, _) => error,
        })
    }

    pub fn method(&self, index: usize) -> Method<'a> {
        Method::parse(&mut self.method_reader(index), &self.context(), self.flags).expect("the method was checked")
    }

    pub fn methods(&self) -> impl ExactSizeIterator<Item = Method<'a>> {
        (0..self.method_offsets.len()).map(|index| self.method(index))
    }

    /// Cheaper than [`Self::methods`].
    pub fn method_headings(&self) -> impl ExactSizeIterator<Item = MethodHeading<'a>> {
        let heading = |index| MethodHeading::parse(&mut self.method_reader(index), &self.context());
        (0..self.method_offsets.len()).map(move |index| heading(index).expect("the method was checked"))
    }

    pub fn find_method(&self, name: Utf8, descriptor: Utf8) -> Option<Method<'a>> {
        let is_wanted = |&index: &usize| {
            let mut names = self.method_reader(index).rows::<u16>(3).unwrap_or_default().skip(1);
            [name, descriptor].into_iter().all(|wanted| names.next().and_then(|at| self.pool.utf8(at)) == Some(wanted))
        };
        (0..self.method_offsets.len()).find(is_wanted).map(|index| self.method(index))
    }

    fn method_reader(&self, index: usize) -> Reader<'a> {
        Reader(&self.method_bytes[self.method_offsets[index] as usize..])
    }

    fn context(&self) -> Context<'a, '_> {
        Context { pool: &self.pool, version: self.version, trusted: true }
    }

    fn parse_unnamed<'n>(
        mut reader: Reader<'a>,
        options: &ParseOptions,
        known_name: &mut Option<Utf8<'n>>,
    ) -> Result<Self>
    where
        'a: 'n,
    {
        let magic = reader.u32()?;
        require!(magic == MAGIC, "Incompatible magic value {magic}");
        let version = Version { minor: reader.u16()?, major: reader.u16()? };

        // A wrong version outranks a malformed pool, but its message wants the name that the pool holds.
        let head = ConstantPool::read(&mut reader, version).and_then(|pool| Ok((pool, reader.u16()?, reader.u16()?)));
        *known_name =
            head.as_ref().ok().and_then(|((pool, _), _, this_class)| pool.class_name(*this_class)).or(*known_name);
        version.check(known_name.unwrap_or(Utf8::new("<Unknown>")), options)?;
        let ((pool, has_module_constants), raw_flags, this_class) = head?;

        let context = Context { pool: &pool, version, trusted: options.checks != Checks::All };
        let name = context.class_name(this_class, "this class")?;
        let flags = ClassFlags::normalize(raw_flags, version) - ClassFlags::PRIVATE - ClassFlags::PROTECTED;
        if flags.contains(ClassFlags::MODULE) {
            let problem = format!("{name} is not a class because access_flag ACC_MODULE is set");
            return Err(ParseError::NoClassDefFound(problem));
        }
        require!(!has_module_constants, "Module or Package constant outside a module");
        if options.checks != Checks::Waived {
            pool.check_links(version)?;
        }
        if options.checks == Checks::All {
            pool.check_text(version)?;
            require!(ClassFlags::are_legal(raw_flags, version), "Illegal class modifiers {raw_flags:#X}");
        }
        require!(!name.starts_with("["), "Bad class name");

        let mut class = Self {
            version,
            pool: ConstantPool::default(),
            flags: flags - ClassFlags::STATIC,
            name,
            this_class,
            super_name: match reader.u16()? {
                0 if name == names::OBJECT => None,
                index => Some(context.class_name(index, "superclass")?),
            },
            interfaces: context.classes(&mut reader, "interface")?.filter_map(|index| pool.class_name(index)).collect(),
            fields: counted(&mut reader, |reader| Field::parse(reader, &context, flags))?,
            method_bytes: reader.0,
            method_offsets: method_offsets(&mut reader, |reader| match options.checks {
                Checks::Waived => Method::skip(reader),
                _ => Method::parse(reader, &context, flags).map(drop),
            })?,
            signature: None,
            annotations: Annotations::default(),
            source_file: None,
            source_debug_extension: None,
            inner_classes: Table::default(),
            own_entry: None,
            enclosing_method: None,
            bootstrap_methods: Vec::new(),
            nest_host: None,
            nest_members: Table::default(),
            permitted_subclasses: None,
            record_components: None,
            loadable_descriptors: Vec::new(),
        };
        class.read_attributes(&mut reader, &context)?;
        require!(reader.0.is_empty(), "Extra bytes at the end");
        class.pool = pool;
        class.check_supertypes()?;
        if options.checks != Checks::Waived {
            class.check_bootstrap_indexes()?;
        }
        if options.checks == Checks::All {
            class.check_duplicates()?;
        }
        Ok(class)
    }

    fn read_attributes(&mut self, reader: &mut Reader<'a>, context: &Context<'a, '_>) -> Result<()> {
        let mut has_nest_members = false;
        let common = context.declaration_attributes(reader, |attribute, body| {
            match attribute {
                Attribute::SourceFile => self.source_file = Some(context.utf8(body.u16()?, "SourceFile attribute")?),
                Attribute::SourceDebugExtension => self.source_debug_extension = Some(body.rest()),
                Attribute::InnerClasses => {
                    self.inner_classes = inner_classes(body, context)?;
                    let is_own = |entry: &InnerClass| context.pool.class_name(entry.inner) == Some(self.name);
                    self.own_entry = self.inner_classes.iter().find(is_own);
                }
                Attribute::EnclosingMethod => self.enclosing_method = Some(enclosing_method(body, context)?),
                Attribute::BootstrapMethods => {
                    self.bootstrap_methods = counted(body, |body| bootstrap_method(body, context))?;
                }
                Attribute::NestHost => _ = context.class_name(*self.nest_host.insert(body.u16()?), "nest host")?,
                Attribute::NestMembers => {
                    self.nest_members = context.classes(body, "nest member")?;
                    has_nest_members = true;
                }
                Attribute::PermittedSubclasses => {
                    require!(!self.flags.contains(ClassFlags::FINAL), "PermittedSubclasses attribute in final class");
                    self.permitted_subclasses = Some(context.classes(body, "permitted subclass")?);
                }
                Attribute::Record => {
                    self.record_components = Some(counted(body, |body| record_component(body, context))?);
                }
                Attribute::LoadableDescriptors if context.version.has_value_classes() => {
                    self.loadable_descriptors = counted(body, |body| loadable_descriptor(body, context))?;
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        require!(!(has_nest_members && self.nest_host.is_some()), "Conflicting NestHost and NestMembers attributes");
        if common.synthetic {
            self.flags |= ClassFlags::SYNTHETIC;
        }
        (self.signature, self.annotations) = (common.signature, common.annotations);
        Ok(())
    }

    fn check_supertypes(&self) -> Result<()> {
        require!(!self.super_name.is_some_and(|name| name.starts_with("[")), "Bad superclass name");
        require!(!self.interfaces.iter().any(|name| name.starts_with("[")), "Bad interface name");
        require!(
            !self.flags.is_interface() || self.super_name == Some(names::OBJECT),
            "Interfaces must have java.lang.Object as superclass"
        );
        Ok(())
    }

    fn check_bootstrap_indexes(&self) -> Result<()> {
        for constant in self.pool.constants() {
            if let Constant::Dynamic { bootstrap, .. } | Constant::InvokeDynamic { bootstrap, .. } = constant {
                require!(!self.bootstrap_methods.is_empty(), "Missing BootstrapMethods attribute");
                require!(
                    usize::from(bootstrap) < self.bootstrap_methods.len(),
                    "Bad bootstrap method index {bootstrap}"
                );
            }
        }
        Ok(())
    }

    fn check_duplicates(&self) -> Result<()> {
        if let Some(name) = find_duplicate(self.interfaces.iter()) {
            reject!("Duplicate interface name \"{name}\"");
        }
        if let Some((name, descriptor)) =
            find_duplicate(self.fields.iter().map(|f| (f.name, f.descriptor.descriptor())))
        {
            reject!("Duplicate field name \"{name}\" with signature \"{descriptor}\"");
        }
        if let Some((name, descriptor)) =
            find_duplicate(self.method_headings().map(|m| (m.name, m.descriptor.descriptor())))
        {
            reject!("Duplicate method name \"{name}\" with signature \"{descriptor}\"");
        }
        let rows = self.inner_classes.map(|row| (row.inner, row.outer, row.simple_name, row.raw_flags));
        require!(!self.version.since_java(5) || find_duplicate(rows).is_none(), "Duplicate entry in InnerClasses");
        Ok(())
    }
}

/// A 16-bit count and that many items.
fn counted<'a, T>(reader: &mut Reader<'a>, mut read: impl FnMut(&mut Reader<'a>) -> Result<T>) -> Result<Vec<T>> {
    let count = usize::from(reader.u16()?);
    let mut items = Vec::with_capacity(count.min(reader.0.len()));
    for _ in 0..count {
        items.push(read(reader)?);
    }
    Ok(items)
}

/// Where each method starts, from the count that precedes them.
fn method_offsets<'a>(reader: &mut Reader<'a>, pass: impl Fn(&mut Reader<'a>) -> Result<()>) -> Result<Box<[u32]>> {
    let length = reader.0.len();
    let offsets = counted(reader, |reader| {
        let Ok(offset) = u32::try_from(length - reader.0.len()) else { reject!("Methods of over 4 GiB") };
        pass(reader).map(|()| offset)
    });
    offsets.map(Vec::into_boxed_slice)
}

fn inner_classes<'a>(body: &mut Reader<'a>, context: &Context) -> Result<Table<'a, InnerClass>> {
    let rows = body.table()?;
    for InnerClass { inner, outer, simple_name, raw_flags } in rows {
        context.class_name(inner, "inner class")?;
        if outer != 0 {
            require!(!context.class_name(outer, "outer class")?.starts_with("["), "Outer class is an array class");
        }
        if simple_name != 0 {
            context.utf8(simple_name, "inner class name")?;
        }
        if !context.trusted {
            require!(inner != outer, "Class is both outer and inner class");
            require!(ClassFlags::are_legal(raw_flags, context.version), "Illegal inner class modifiers {raw_flags:#X}");
        }
    }
    // Compilers before Java 5 padded this attribute.
    if !context.version.since_java(5) {
        body.rest();
    }
    Ok(rows)
}

fn enclosing_method<'a>(body: &mut Reader, context: &Context<'a, '_>) -> Result<EnclosingMethod<'a>> {
    let (class, method_index) = (body.u16()?, body.u16()?);
    context.class_name(class, "enclosing class")?;
    let method = context.pool.name_and_type(method_index);
    require!(method.is_some() || method_index == 0, "Invalid method index in EnclosingMethod attribute");
    Ok(EnclosingMethod { class, method })
}

fn bootstrap_method<'a>(body: &mut Reader<'a>, context: &Context) -> Result<BootstrapMethod<'a>> {
    let (handle, arguments) = (body.u16()?, body.table()?);
    let is_handle = matches!(context.pool.get(handle), Constant::MethodHandle { .. });
    require!(is_handle, "bootstrap_method_index {handle} has bad constant type");
    for argument in arguments {
        require!(context.pool.get(argument).is_loadable(), "argument_index {argument} has bad constant type");
    }
    Ok(BootstrapMethod { handle, arguments })
}

fn record_component<'a>(body: &mut Reader<'a>, context: &Context<'a, '_>) -> Result<RecordComponent<'a>> {
    let name = context.utf8(body.u16()?, "record component name")?;
    let descriptor = context.utf8(body.u16()?, "record component descriptor")?;
    if !context.trusted {
        check_field_signature(name, descriptor)?;
    }
    let common = context.declaration_attributes(body, |_, _| Ok(false))?;
    let descriptor = FieldType::new(descriptor);
    Ok(RecordComponent { name, descriptor, signature: common.signature, annotations: common.annotations })
}

fn loadable_descriptor<'a>(body: &mut Reader, context: &Context<'a, '_>) -> Result<FieldType<'a>> {
    let text = context.utf8(body.u16()?, "loadable descriptor")?;
    let Some(descriptor) = FieldType::parse(text) else { reject!("Illegal loadable descriptor \"{text}\"") };
    Ok(descriptor)
}
