//! Encoding events and constants. Values are given by name, and written in the order of the [`Schema`].
//!
//! Every integer wider than a byte is a LEB128 number of at most nine bytes, whose last has eight bits.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::constant::Constant;
use crate::schema::{Field, Schema, Type};

const NULL_STRING: u8 = 0;
const UTF8_STRING: u8 = 3;
const UTF16_STRING: u8 = 4;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// Null or, for a number, the value that tools show as "N/A". An unsigned `int` or `short` has none, and gets zero.
    Missing,
    Integer(i64),
    Float(f32),
    /// Where the field is pooled, it becomes a constant of its own.
    Text(&'a str),
    /// A text from a small, fixed set, whose constant is kept.
    Name(&'a str),
    Constant(&'a Constant),
    Struct(Fields<'a>),
    Array(&'a [Value<'a>]),
}

/// A field that is not listed is [missing](Value::Missing), and a name that the type lacks is ignored.
pub type Fields<'a> = &'a [(&'a str, Value<'a>)];

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl From<$type> for Value<'_> {
            fn from(number: $type) -> Self {
                Self::Integer(number as i64)
            }
        }
    )*};
}

integers!(bool, u8, u16, i32, u32, i64, u64, usize);

impl From<f32> for Value<'_> {
    fn from(number: f32) -> Self {
        Self::Float(number)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a Constant> for Value<'a> {
    fn from(constant: &'a Constant) -> Self {
        Self::Constant(constant)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

/// Makes [`Fields`] from `"name": value` pairs.
#[macro_export]
macro_rules! fields {
    ($($name:literal: $value:expr),* $(,)?) => {
        [$(($name, $crate::Value::from($value))),*]
    };
}

/// Encoded bytes, and the constants that they name.
#[derive(Default)]
pub struct Record {
    pub bytes: Vec<u8>,
    pub constants: Vec<Constant>,
}

pub(crate) fn put_number(bytes: &mut Vec<u8>, mut number: u64) {
    for _ in 0..8 {
        if number < 0x80 {
            break;
        }
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

/// An event starts with its size, which counts itself.
pub(crate) fn with_size(body: &[u8]) -> Vec<u8> {
    let width = (1..9).find(|width| body.len() + width < 1 << (7 * width)).unwrap_or(9);
    let mut bytes = Vec::with_capacity(width + body.len());
    put_number(&mut bytes, (width + body.len()) as u64);
    bytes.extend_from_slice(body);
    bytes
}

pub struct Encoder {
    pub schema: Schema,
    /// The constants of [`Value::Name`], by the index of their type.
    names: Vec<Mutex<FxHashMap<String, Constant>>>,
    next_id: AtomicU64,
}

impl Encoder {
    pub fn new(schema: Schema) -> Self {
        Self { names: schema.types().iter().map(|_| Mutex::default()).collect(), schema, next_id: 1.into() }
    }

    /// An id that no other call gives. Zero stands for null.
    pub fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Relaxed)
    }

    /// A field that is not among its `own` is taken from `common`.
    pub fn event(&self, event: &Type, common: Fields, own: Fields) -> Record {
        let mut record = Record::default();
        put_number(&mut record.bytes, event.id);
        self.put_struct(&mut record, event, &[own, common]);
        Record { bytes: with_size(&record.bytes), ..record }
    }

    /// # Panics
    /// If there is no such type.
    pub fn constant(&self, type_name: &str, id: u64, fields: Fields) -> Constant {
        let (mut record, its_type) = (Record::default(), self.schema.expect(type_name));
        self.put_struct(&mut record, its_type, &[fields]);
        Constant::new((its_type.id, id), record.bytes, record.constants)
    }

    /// An entry of the pool of strings, whose ids the library chooses.
    pub fn string(&self, id: u64, units: &[u16]) -> Constant {
        let mut bytes = vec![UTF16_STRING];
        put_number(&mut bytes, units.len() as u64);
        units.iter().for_each(|&unit| put_number(&mut bytes, unit.into()));
        Constant::new((self.schema.expect("java.lang.String").id, id), bytes, Vec::new())
    }

    fn put_struct(&self, record: &mut Record, its_type: &Type, values: &[Fields]) {
        for field in &its_type.fields {
            let given = values.iter().copied().flatten().find(|value| value.0 == field.name);
            match (given.map_or(Value::Missing, |value| value.1), field.is_array) {
                (Value::Array(elements), true) => {
                    put_number(&mut record.bytes, elements.len() as u64);
                    elements.iter().for_each(|&element| self.put(record, field, element));
                }
                (_, true) => record.bytes.push(0),
                (value, false) => self.put(record, field, value),
            }
        }
    }

    fn put(&self, record: &mut Record, field: &Field, value: Value) {
        if field.is_pooled {
            let constant = self.pooled(&field.type_name, value);
            put_number(&mut record.bytes, constant.as_ref().map_or(0, Constant::id));
            return record.constants.extend(constant);
        }
        let integer = |missing: i64| if let Value::Integer(number) = value { number } else { missing };
        let (bytes, signed) = (&mut record.bytes, i64::from(!field.is_unsigned));
        match (field.type_name.as_str(), value) {
            ("boolean" | "byte", _) => bytes.push(integer(0) as u8),
            ("char" | "short", _) => put_number(bytes, (integer(signed << 15) as u16).into()),
            ("int", _) => put_number(bytes, (integer(signed << 31) as u32).into()),
            ("long", _) => put_number(bytes, integer(i64::MIN) as u64),
            ("float", Value::Float(number)) => bytes.extend(number.to_be_bytes()),
            ("float", _) => bytes.extend(f32::NAN.to_be_bytes()),
            ("double", Value::Float(number)) => bytes.extend(f64::from(number).to_be_bytes()),
            ("double", _) => bytes.extend(f64::NAN.to_be_bytes()),
            ("java.lang.String", Value::Text(text) | Value::Name(text)) => {
                bytes.push(UTF8_STRING);
                put_number(bytes, text.len() as u64);
                bytes.extend(text.as_bytes());
            }
            ("java.lang.String", _) => bytes.push(NULL_STRING),
            (name, Value::Struct(fields)) => self.put_struct(record, self.schema.expect(name), &[fields]),
            (name, _) => self.put_struct(record, self.schema.expect(name), &[]),
        }
    }

    /// A text stands for a constant whose only field it is.
    fn pooled(&self, type_name: &str, value: Value) -> Option<Constant> {
        let wrap = |text| {
            let field = &self.schema.expect(type_name).fields[0];
            self.constant(type_name, self.new_id(), &[(&field.name, Value::Text(text))])
        };
        match value {
            Value::Constant(constant) => Some(constant.clone()),
            Value::Text(text) => Some(wrap(text)),
            Value::Name(text) => {
                let mut known = self.names[self.schema.expect(type_name).index].lock();
                known.get(text).cloned().or_else(|| Some(known.entry(text.into()).or_insert(wrap(text)).clone()))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(value: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        put_number(&mut bytes, value);
        bytes
    }

    #[test]
    fn a_number_has_at_most_nine_bytes() {
        assert_eq!([number(127), number(128), number(u64::MAX)], [vec![127], vec![0x80, 1], vec![0xff; 9]]);
    }

    #[test]
    fn a_size_counts_its_own_bytes() {
        assert_eq!(with_size(&[0; 126])[..1], number(127));
        assert_eq!(with_size(&[0; 127])[..2], number(129));
    }

    #[test]
    fn fields_follow_the_schema_and_equal_names_share_a_constant() {
        let schema = Schema::of(&["Pause kind:Kind* count:int note:java.lang.String", "Kind name:java.lang.String"]);
        let encoder = Encoder::new(schema);
        let encode = || {
            let fields = fields!["count": -1, "unknown": 5, "kind": Value::Name("full")];
            encoder.event(encoder.schema.expect("Pause"), &[], &fields)
        };
        let (first, second) = (encode(), encode());
        assert_eq!(first.bytes, [9, 10, 1, 0xff, 0xff, 0xff, 0xff, 0x0f, NULL_STRING]);
        assert_eq!(second.bytes, first.bytes);
        assert_eq!((first.constants[0].key(), first.constants[0].bytes()), ((11, 1), &b"\x03\x04full"[..]));
    }
}
