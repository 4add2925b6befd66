//! Writes small class files for the tests.

use classfile::{ClassFile, ParseError, ParseOptions};

pub const OPTIONS: ParseOptions =
    ParseOptions { max_major_version: 72, preview_enabled: true, checks: classfile::Checks::All };

pub fn words(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn counted(items: &[Vec<u8>]) -> Vec<u8> {
    [words(&[items.len() as u16]), items.concat()].concat()
}

/// The class `Sample`, which extends `Object`.
#[derive(Default)]
pub struct Builder {
    pub version: (u16, u16),
    pub flags: u16,
    pub attributes: Vec<Vec<u8>>,
    pool: Vec<Vec<u8>>,
    fields: Vec<Vec<u8>>,
    methods: Vec<Vec<u8>>,
}

impl Builder {
    pub fn new(version: (u16, u16), flags: u16) -> Self {
        let mut builder = Self { version, flags, ..Self::default() };
        builder.class("Sample");
        builder.class("java/lang/Object");
        builder
    }

    pub fn constant(&mut self, tag: u8, body: &[u8]) -> u16 {
        self.pool.push([&[tag], body].concat());
        self.pool.len() as u16
    }

    pub fn utf8(&mut self, text: &str) -> u16 {
        self.constant(1, &[&words(&[text.len() as u16]), text.as_bytes()].concat())
    }

    pub fn class(&mut self, name: &str) -> u16 {
        let name = self.utf8(name);
        self.constant(7, &words(&[name]))
    }

    pub fn name_and_type(&mut self, name: &str, descriptor: &str) -> u16 {
        let parts = words(&[self.utf8(name), self.utf8(descriptor)]);
        self.constant(12, &parts)
    }

    /// A reference with this tag to a member of the class at `class`.
    pub fn member_ref(&mut self, tag: u8, class: u16, name: &str, descriptor: &str) -> u16 {
        let name_and_type = self.name_and_type(name, descriptor);
        self.constant(tag, &words(&[class, name_and_type]))
    }

    pub fn method_ref(&mut self, name: &str, descriptor: &str) -> u16 {
        self.member_ref(10, 2, name, descriptor)
    }

    pub fn attribute(&mut self, name: &str, body: &[u8]) -> Vec<u8> {
        [&words(&[self.utf8(name)])[..], &(body.len() as u32).to_be_bytes(), body].concat()
    }

    /// A `Code` attribute with eight stack slots and eight locals.
    pub fn code(&mut self, bytecode: &[u8], handlers: &[[u16; 4]], attributes: &[Vec<u8>]) -> Vec<u8> {
        let handlers: Vec<_> = handlers.iter().map(|handler| words(handler)).collect();
        let head = words(&[8, 8, 0, bytecode.len() as u16]);
        self.attribute("Code", &[&head, bytecode, &counted(&handlers), &counted(attributes)].concat())
    }

    pub fn field(&mut self, flags: u16, name: &str, descriptor: &str, attributes: &[Vec<u8>]) {
        let head = words(&[flags, self.utf8(name), self.utf8(descriptor)]);
        self.fields.push([head, counted(attributes)].concat());
    }

    pub fn method(&mut self, flags: u16, name: &str, descriptor: &str, attributes: &[Vec<u8>]) {
        let head = words(&[flags, self.utf8(name), self.utf8(descriptor)]);
        self.methods.push([head, counted(attributes)].concat());
    }

    pub fn bytes(&self) -> Vec<u8> {
        let head = words(&[0xCAFE, 0xBABE, self.version.1, self.version.0, self.pool.len() as u16 + 1]);
        let names = words(&[self.flags, 2, 4, 0]);
        let members = [counted(&self.fields), counted(&self.methods), counted(&self.attributes)];
        [head, self.pool.concat(), names, members.concat()].concat()
    }

    pub fn parse(&self) -> Result<ClassFile<'static>, ParseError> {
        ClassFile::parse(self.bytes().leak(), &OPTIONS)
    }
}
