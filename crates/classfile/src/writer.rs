//! Writes the small class files that the VM makes itself. Their methods have no branches, so they need no stack maps.
//!
//! Nothing is checked here: callers keep far below the limits of the format, and the result is parsed like any other file.

use crate::bytecode::opcode;
use crate::{BasicType, ClassFlags, FieldFlags, MemberKind, MethodDescriptor, MethodFlags, Utf8};

const UTF8_TAG: u8 = 1;
const CLASS_TAG: u8 = 7;
const STRING_TAG: u8 = 8;
const FIELD_TAG: u8 = 9;
const METHOD_TAG: u8 = 10;
const INTERFACE_METHOD_TAG: u8 = 11;
const NAME_AND_TYPE_TAG: u8 = 12;

/// Names and descriptors are in modified UTF-8.
pub struct ClassWriter {
    major_version: u16,
    pool: Vec<u8>,
    /// Where each constant starts in `pool`, and then where the last one ends.
    constant_starts: Vec<usize>,
    /// From the access flags to the interfaces.
    identity: Vec<u8>,
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
}

/// The code of a method, which is added to its class by [`Self::finish`].
pub struct CodeWriter<'a> {
    class: &'a mut ClassWriter,
    bytecode: Vec<u8>,
    max_locals: u16,
}

pub struct MethodOutline<'a> {
    pub flags: MethodFlags,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    pub max_stack: u16,
    /// The descriptor of an annotation without elements.
    pub annotation: Option<&'a [u8]>,
}

fn words(numbers: &[u16]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_be_bytes()).collect()
}

impl ClassWriter {
    pub fn new(major_version: u16, flags: ClassFlags, name: &[u8], superclass: &[u8], interfaces: &[&[u8]]) -> Self {
        let (pool, identity, fields, methods) = Default::default();
        let mut writer = Self { major_version, pool, constant_starts: vec![0], identity, fields, methods };
        let mut identity = vec![flags.bits(), writer.class(name), writer.class(superclass), interfaces.len() as u16];
        identity.extend(interfaces.iter().map(|name| writer.class(name)));
        writer.identity = words(&identity);
        writer
    }

    /// Adds a constant, unless the pool has it.
    fn constant(&mut self, tag: u8, numbers: &[u16], text: &[u8]) -> u16 {
        let start = self.pool.len();
        self.pool.push(tag);
        self.pool.extend(numbers.iter().flat_map(|number| number.to_be_bytes()));
        self.pool.extend(text);
        let is_same = |bounds: &[usize]| self.pool[bounds[0]..bounds[1]] == self.pool[start..];
        if let Some(position) = self.constant_starts.windows(2).position(is_same) {
            self.pool.truncate(start);
            return position as u16 + 1;
        }
        self.constant_starts.push(self.pool.len());
        self.constant_starts.len() as u16 - 1
    }

    fn text(&mut self, text: &[u8]) -> u16 {
        self.constant(UTF8_TAG, &[text.len() as u16], text)
    }

    fn class(&mut self, name: &[u8]) -> u16 {
        let name = self.text(name);
        self.constant(CLASS_TAG, &[name], &[])
    }

    fn member(&mut self, kind: MemberKind, [class, name, descriptor]: [&[u8]; 3]) -> u16 {
        let (class, texts) = (self.class(class), [self.text(name), self.text(descriptor)]);
        let name_and_type = self.constant(NAME_AND_TYPE_TAG, &texts, &[]);
        let tag = match kind {
            MemberKind::Field => FIELD_TAG,
            MemberKind::Method => METHOD_TAG,
            MemberKind::InterfaceMethod => INTERFACE_METHOD_TAG,
        };
        self.constant(tag, &[class, name_and_type], &[])
    }

    fn attribute(&mut self, name: &[u8], body: &[u8]) -> Vec<u8> {
        [&self.text(name).to_be_bytes()[..], &(body.len() as u32).to_be_bytes(), body].concat()
    }

    pub fn add_field(&mut self, flags: FieldFlags, name: &[u8], descriptor: &[u8]) {
        let field = words(&[flags.bits(), self.text(name), self.text(descriptor), 0]);
        self.fields.push(field);
    }

    pub fn begin_method(&mut self) -> CodeWriter<'_> {
        CodeWriter { class: self, bytecode: Vec::new(), max_locals: 0 }
    }

    pub fn finish(self) -> Vec<u8> {
        let mut bytes = words(&[0xCAFE, 0xBABE, 0, self.major_version, self.constant_starts.len() as u16]);
        bytes.extend([self.pool, self.identity].concat());
        for members in [self.fields, self.methods] {
            bytes.extend((members.len() as u16).to_be_bytes());
            bytes.extend(members.concat());
        }
        bytes.extend([0, 0]);
        bytes
    }
}

/// How far the opcode for a type lies from that for `int`, among loads, stores and returns.
fn distance(ty: BasicType) -> u8 {
    match ty {
        BasicType::Long => 1,
        BasicType::Float => 2,
        BasicType::Double => 3,
        BasicType::Reference => 4,
        _ => 0,
    }
}

impl CodeWriter<'_> {
    /// An instruction with its operands.
    pub fn plain(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytecode.extend(bytes);
        self
    }

    pub fn load(&mut self, ty: BasicType, slot: u8) -> &mut Self {
        self.plain(&[opcode::ILOAD + distance(ty), slot])
    }

    pub fn store(&mut self, ty: BasicType, slot: u8) -> &mut Self {
        self.max_locals = self.max_locals.max(u16::from(slot) + ty.slots() as u16);
        self.plain(&[opcode::ISTORE + distance(ty), slot])
    }

    pub fn return_value(&mut self, ty: BasicType) -> &mut Self {
        self.plain(&[if ty == BasicType::Void { opcode::RETURN } else { opcode::IRETURN + distance(ty) }])
    }

    pub fn load_string(&mut self, text: &[u8]) -> &mut Self {
        let text = self.class.text(text);
        let index = self.class.constant(STRING_TAG, &[text], &[]);
        self.plain(&[opcode::LDC_W]).plain(&index.to_be_bytes())
    }

    pub fn with_class(&mut self, opcode: u8, name: &[u8]) -> &mut Self {
        let index = self.class.class(name);
        self.plain(&[opcode]).plain(&index.to_be_bytes())
    }

    /// An access to a field or a call of a class's method, by its class, name and descriptor.
    pub fn with_member(&mut self, opcode: u8, member: [&[u8]; 3]) -> &mut Self {
        let is_field = (opcode::GETSTATIC..=opcode::PUTFIELD).contains(&opcode);
        let index = self.class.member(if is_field { MemberKind::Field } else { MemberKind::Method }, member);
        self.plain(&[opcode]).plain(&index.to_be_bytes())
    }

    pub fn with_interface_method(&mut self, opcode: u8, member @ [_, _, descriptor]: [&[u8]; 3]) -> &mut Self {
        let index = self.class.member(MemberKind::InterfaceMethod, member);
        self.plain(&[opcode]).plain(&index.to_be_bytes());
        if opcode == opcode::INVOKEINTERFACE {
            self.plain(&[1 + MethodDescriptor::new(Utf8(descriptor)).parameter_slots() as u8, 0]);
        }
        self
    }

    pub fn finish(self, MethodOutline { flags, name, descriptor, max_stack, annotation }: MethodOutline) {
        let Self { class, bytecode, max_locals } = self;
        let parameters = MethodDescriptor::new(Utf8(descriptor)).parameter_slots() + usize::from(!flags.is_static());
        let sizes = words(&[max_stack, max_locals.max(parameters as u16), 0, bytecode.len() as u16]);
        // No handlers and no attributes follow the code.
        let mut attributes = vec![class.attribute(b"Code", &[sizes, bytecode, words(&[0, 0])].concat())];
        if let Some(annotation) = annotation {
            let body = words(&[1, class.text(annotation), 0]);
            attributes.push(class.attribute(b"RuntimeVisibleAnnotations", &body));
        }
        let heading = words(&[flags.bits(), class.text(name), class.text(descriptor), attributes.len() as u16]);
        class.methods.push([heading, attributes.concat()].concat());
    }
}
