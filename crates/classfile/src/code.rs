//! The `Code` attribute (JVMS 4.7.3) and the tables inside it. The instructions are left to the verifier.

use crate::attribute::{Attribute, Context, find_duplicate};
use crate::error::{Result, reject, require};
use crate::pool::check_field_signature;
use crate::reader::{Reader, Row, Table, row};
use crate::{ConstantPool, FieldType, Utf8, names};

row! {
    /// An exception handler for the instructions in `start..end`.
    Handler {
        start,
        end,
        handler,
        /// The index of a `Class` constant, or zero to catch everything.
        catch_type,
    }
}

impl Handler {
    pub fn covers(self, bci: u32) -> bool {
        (u32::from(self.start)..u32::from(self.end)).contains(&bci)
    }
}

row! {
    LineNumber {
        start,
        line,
    }
}

row! {
    /// A variable's name and type, as indexes of `Utf8` constants, for `length` bytes of code from `start`.
    LocalVariable {
        start,
        length,
        name,
        descriptor,
        slot,
    }
}

impl LocalVariable {
    /// The instructions at which it has a value.
    pub fn scope(self) -> std::ops::Range<u32> {
        self.start.into()..u32::from(self.start) + u32::from(self.length)
    }

    fn identity(self) -> (u16, u16, u16, u16) {
        (self.start, self.length, self.name, self.slot)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Code<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytecode: &'a [u8],
    pub handlers: Table<'a, Handler>,
    /// The body of the `StackMapTable` attribute, unchecked.
    pub stack_map_table: Option<&'a [u8]>,
    /// The nested attributes with their count. Debug tables may be split over several, and are rarely read.
    attributes: &'a [u8],
    line_table_name: TableName,
    variable_table_name: TableName,
}

/// The pool indexes that name one kind of nested attribute: the first and the last, as a pool may repeat a name.
#[derive(Clone, Copy, Debug, Default)]
struct TableName([u16; 2]);

impl TableName {
    fn find(pool: &ConstantPool, attributes: &[u8], name: &str) -> Self {
        let mut indexes = nested(attributes).map(|(index, _)| index).filter(|&i| pool.utf8(i) == Some(Utf8::new(name)));
        let first = indexes.next().unwrap_or(0);
        Self([first, indexes.last().unwrap_or(first)])
    }
}

/// The name index and body of each attribute in a counted list.
fn nested(attributes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    let mut reader = Reader(attributes.get(2..).unwrap_or_default());
    std::iter::from_fn(move || {
        reader.0.first()?;
        let (name, length) = (reader.u16().ok()?, reader.u32().ok()?);
        Some((name, reader.bytes(length as usize).ok()?))
    })
}

impl<'a> Code<'a> {
    /// Code without debug tables.
    pub fn new(max_stack: u16, max_locals: u16, bytecode: &'a [u8], handlers: Table<'a, Handler>) -> Self {
        Self { max_stack, max_locals, bytecode, handlers, ..Self::default() }
    }

    pub fn line_numbers(&self) -> impl Iterator<Item = LineNumber> + use<'a> {
        self.rows(self.line_table_name)
    }

    /// The source line of the instruction at `bci`.
    pub fn line_number(&self, bci: u32) -> Option<u16> {
        let exact = self.line_numbers().find(|row| u32::from(row.start) == bci);
        let nearest = || self.line_numbers().filter(|row| u32::from(row.start) < bci).max_by_key(|row| row.start);
        exact.or_else(nearest).map(|row| row.line)
    }

    pub fn local_variables(&self) -> impl Iterator<Item = LocalVariable> + use<'a> {
        self.rows(self.variable_table_name)
    }

    /// Whether there is a `LocalVariableTable`, which may be empty.
    pub fn has_variable_table(&self) -> bool {
        self.variable_table_name.0[0] != 0
    }

    /// The rows of the `LocalVariableTypeTable`, which have a signature in place of the descriptor.
    pub fn generic_variables(&self, pool: &ConstantPool) -> impl Iterator<Item = LocalVariable> + use<'a> {
        self.rows(TableName::find(pool, self.attributes, "LocalVariableTypeTable"))
    }

    fn rows<T: Row>(&self, name: TableName) -> impl Iterator<Item = T> + use<'a, T> {
        nested(self.attributes)
            .filter(move |(index, _)| name.0.contains(index))
            .flat_map(|(_, body)| Reader(body).table::<T>().unwrap_or_default())
    }

    pub(crate) fn parse(reader: &mut Reader<'a>, context: &Context<'a, '_>) -> Result<Self> {
        let (max_stack, max_locals, length) = (reader.u16()?, reader.u16()?, reader.u32()?);
        require!((1..=0xFFFF).contains(&length), "Invalid method Code length {length}");
        let mut code = Self::new(max_stack, max_locals, reader.bytes(length as usize)?, reader.table()?);
        for Handler { start, end, handler, catch_type } in code.handlers {
            require!(start < end && u32::from(end) <= length, "Illegal exception table range");
            require!(u32::from(handler) < length, "Illegal exception table handler");
            if catch_type != 0 {
                context.class_name(catch_type, "catch type")?;
            }
        }
        code.attributes = reader.0;
        let (mut stack_map_table, mut has_generic_variables) = (None, false);
        context.attributes(reader, |attribute, body| {
            match attribute {
                Attribute::StackMapTable => stack_map_table = Some(body.rest()),
                Attribute::LineNumberTable => {
                    let mut rows = body.table::<LineNumber>()?;
                    let valid = context.trusted || rows.all(|row| u32::from(row.start) < length);
                    require!(valid, "Invalid pc in LineNumberTable");
                }
                Attribute::LocalVariableTable | Attribute::LocalVariableTypeTable => {
                    let rows = body.table()?;
                    if !context.trusted {
                        code.check_variables(rows, attribute, context)?;
                        has_generic_variables |= attribute == Attribute::LocalVariableTypeTable;
                    }
                }
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        code.stack_map_table = stack_map_table;
        code.line_table_name = TableName::find(context.pool, code.attributes, "LineNumberTable");
        code.variable_table_name = TableName::find(context.pool, code.attributes, "LocalVariableTable");
        if has_generic_variables {
            code.check_generic_variables(context)?;
        }
        Ok(code)
    }

    /// Where variables are listed at all, each that has a generic type is among them.
    fn check_generic_variables(&self, context: &Context) -> Result<()> {
        let mut listed: Vec<_> = self.local_variables().map(LocalVariable::identity).collect();
        listed.sort_unstable();
        let mut generic = self.generic_variables(context.pool);
        match generic.find(|row| !listed.is_empty() && listed.binary_search(&row.identity()).is_err()) {
            Some(row) => {
                reject!("LVTT entry for '{}' does not match any LVT entry", context.utf8(row.name, "variable name")?)
            }
            None => Ok(()),
        }
    }

    fn check_variables(&self, rows: Table<LocalVariable>, table: Attribute, context: &Context) -> Result<()> {
        for LocalVariable { start, length, name, descriptor, slot } in rows {
            require!(usize::from(start) < self.bytecode.len(), "Invalid pc {start} in {table:?}");
            let end = usize::from(start) + usize::from(length);
            require!(end <= self.bytecode.len(), "Invalid length {length} in {table:?}");
            let (name, descriptor) = (context.utf8(name, "variable name")?, context.utf8(descriptor, "variable type")?);
            let slots = if table == Attribute::LocalVariableTable {
                check_field_signature(name, descriptor)?;
                FieldType::new(descriptor).basic_type().slots()
            } else {
                require!(names::is_field_name(name), "Illegal field name \"{name}\"");
                1
            };
            require!(usize::from(slot) + slots <= self.max_locals.into(), "Invalid index {slot} in {table:?}");
        }
        if context.version.since_java(5)
            && let Some((.., name, _)) = find_duplicate(rows.map(LocalVariable::identity))
        {
            reject!("Duplicated {table:?} attribute entry '{}'", context.utf8(name, "variable name")?);
        }
        Ok(())
    }
}
