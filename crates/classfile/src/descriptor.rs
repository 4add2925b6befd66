//! Field and method descriptors (JVMS 4.3).
//!
//! `parse` checks the whole grammar. `new` wraps text that is known to be valid; on other text its answers are
//! meaningless, but nothing panics.

use crate::{BasicType, Utf8, names};
use std::fmt;

/// The descriptor of a field, a parameter or a result. Only a result can be `V`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldType<'a>(Utf8<'a>);

impl<'a> FieldType<'a> {
    pub const fn new(valid: Utf8<'a>) -> Self {
        Self(valid)
    }

    pub fn parse(text: Utf8<'a>) -> Option<Self> {
        names::is_field_descriptor(text).then_some(Self(text))
    }

    pub const fn descriptor(self) -> Utf8<'a> {
        self.0
    }

    #[inline]
    pub fn basic_type(self) -> BasicType {
        self.0.0.first().and_then(|&first| BasicType::from_descriptor_char(first)).unwrap_or(BasicType::Void)
    }

    /// The name that a `Class` constant gives this type: `java/lang/String`, or `[I` for an array.
    pub fn class_name(self) -> Option<Utf8<'a>> {
        match self.0.0 {
            [b'L', name @ .., b';'] => Some(Utf8(name)),
            [b'[', ..] => Some(self.0),
            _ => None,
        }
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with("[")
    }

    pub fn dimensions(self) -> usize {
        self.0.0.iter().take_while(|&&byte| byte == b'[').count()
    }

    /// An array type with one dimension less.
    pub fn component(self) -> Option<Self> {
        self.0.0.strip_prefix(b"[").map(|rest| Self(Utf8(rest)))
    }

    /// The type with all dimensions removed.
    pub fn element(self) -> Self {
        Self(Utf8(&self.0.0[self.dimensions()..]))
    }

    /// The type as Java source spells it, such as `java.lang.String[]`.
    pub fn java_name(self) -> String {
        let element = self.element();
        let name = match element.class_name() {
            Some(name) => name.to_string().replace('/', "."),
            None => element.basic_type().java_name().to_owned(),
        };
        name + &"[]".repeat(self.dimensions())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodDescriptor<'a>(Utf8<'a>);

impl<'a> MethodDescriptor<'a> {
    pub const fn new(valid: Utf8<'a>) -> Self {
        Self(valid)
    }

    pub fn parse(text: Utf8<'a>) -> Option<Self> {
        let mut parameters = Parameters(text.0.strip_prefix(b"(")?);
        parameters.try_for_each(|parameter| FieldType::parse(parameter.0).map(drop))?;
        let result = Utf8(parameters.0.strip_prefix(b")")?);
        (result == "V" || FieldType::parse(result).is_some()).then_some(Self(text))
    }

    pub const fn descriptor(self) -> Utf8<'a> {
        self.0
    }

    /// The declared parameters, without the receiver.
    #[inline]
    pub fn parameters(self) -> Parameters<'a> {
        Parameters(self.0.0.get(1..).unwrap_or_default())
    }

    pub fn result(self) -> FieldType<'a> {
        let rest = match self.0.0 {
            [.., b')', letter] if *letter != b';' => &self.0.0[self.0.len() - 2..],
            // A class name may contain a parenthesis, so searching for one would be wrong.
            _ => {
                let mut parameters = self.parameters();
                parameters.by_ref().for_each(drop);
                parameters.0
            }
        };
        FieldType(Utf8(rest.get(1..).unwrap_or_default()))
    }

    /// The slots of the declared parameters, without the receiver.
    pub fn parameter_slots(self) -> usize {
        self.parameters().map(|parameter| parameter.basic_type().slots()).sum()
    }
}

#[derive(Clone)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Iterator for Parameters<'a> {
    type Item = FieldType<'a>;

    #[inline]
    fn next(&mut self) -> Option<FieldType<'a>> {
        let element = self.0.iter().position(|&byte| byte != b'[')?;
        let last = match self.0[element] {
            b')' => return None,
            b'L' => memchr::memchr(b';', self.0)?,
            _ => element,
        };
        let (parameter, rest) = self.0.split_at(last + 1);
        self.0 = rest;
        Some(FieldType(Utf8(parameter)))
    }
}

impl fmt::Display for FieldType<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for MethodDescriptor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn method_descriptor_splits_into_types() {
        let descriptor = MethodDescriptor::parse("(J[[La)b;Z)[D".into()).unwrap();
        let names: Vec<_> = descriptor.parameters().map(FieldType::java_name).collect();
        assert_eq!(names, ["long", "a)b[][]", "boolean"]);
        assert_eq!(descriptor.parameter_slots(), 4);
        assert_eq!(descriptor.result().descriptor(), "[D");
    }

    #[test]
    fn malformed_descriptors_are_refused() {
        for text in ["", "V", "[", "[V", "L;", "La", "La.b;", "La//b;", "II", "La;I", &("[".repeat(256) + "I")] {
            assert_eq!(FieldType::parse(text.into()), None, "{text}");
        }
        for text in ["", "(", "()", "(V)V", "([)V", "(La)V", "()VV", "I)V"] {
            assert_eq!(MethodDescriptor::parse(text.into()), None, "{text}");
        }
    }
}
