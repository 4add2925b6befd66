//! The values of `-XX:` flags: how they are spelt, and how they map to the fields that hold them.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::num::{NonZeroU32, NonZeroUsize};
use std::os::unix::ffi::OsStrExt;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Integer(i128),
    Double(f64),
    Text(OsString),
    /// A list, to which each use of the flag adds a line.
    Lines(Vec<OsString>),
}

impl Value {
    /// The flag's new value after `Name=text`, given that this is its present one.
    pub fn assigned(&self, text: &[u8]) -> Option<Self> {
        let as_text = || OsStr::from_bytes(text).to_owned();
        Some(match self {
            Self::Bool(_) => Self::Bool(str::from_utf8(text).ok()?.parse().ok()?),
            Self::Integer(_) => Self::Integer(parse_integer(text)?),
            Self::Double(_) => Self::Double(str::from_utf8(text).ok()?.parse().ok().filter(|it: &f64| it.is_finite())?),
            Self::Text(_) => Self::Text(as_text()),
            Self::Lines(old) => Self::Lines(old.iter().cloned().chain((!text.is_empty()).then(as_text)).collect()),
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(is_on) => write!(f, "{is_on}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Double(number) => write!(f, "{number:.6}"),
            Self::Text(text) => write!(f, "{}", text.display()),
            Self::Lines(lines) => write!(f, "{}", lines.join(OsStr::new("\n")).display()),
        }
    }
}

/// Decimal or, after `0x`, hexadecimal, with an optional minus and an optional `k`, `m`, `g` or `t`.
fn parse_integer(text: &[u8]) -> Option<i128> {
    let text = str::from_utf8(text).ok()?.to_ascii_lowercase();
    let (sign, text) = text.strip_prefix('-').map_or((1, text.as_str()), |rest| (-1, rest));
    let (radix, text) = text.strip_prefix("0x").map_or((10, text), |rest| (16, rest));
    let unit = "kmgt".chars().position(|unit| text.ends_with(unit));
    let digits = &text[..text.len() - usize::from(unit.is_some())];
    let magnitude = u64::from_str_radix(digits, radix).ok()?.checked_mul(unit.map_or(1, |unit| 1 << (10 * (unit + 1))));
    Some(sign * i128::from(magnitude?))
}

pub fn parse_size(text: &[u8]) -> Option<usize> {
    parse_integer(text)?.try_into().ok()
}

/// The type of a field that a flag sets.
pub trait Setting: Sized {
    fn to_value(&self) -> Value;

    /// `None` if the value is out of the type's range.
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! settings {
    ($($variant:ident: $ty:ty => $to:expr, $from:expr;)*) => {$(
        impl Setting for $ty {
            fn to_value(&self) -> Value {
                let convert: fn(&Self) -> _ = $to;
                Value::$variant(convert(self))
            }

            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(inner) = value { Some(inner).and_then($from) } else { None }
            }
        }
    )*};
}

settings! {
    Bool: bool => |it| *it, Some;
    Double: f64 => |it| *it, Some;
    Text: OsString => Clone::clone, Some;
    Lines: Vec<OsString> => Clone::clone, Some;
    Integer: i32 => |it| (*it).into(), |number| number.try_into().ok();
    Integer: u32 => |it| (*it).into(), |number| number.try_into().ok();
    Integer: usize => |it| *it as i128, |number| number.try_into().ok();
    Integer: NonZeroU32 => |it| it.get().into(), |number| NonZeroU32::new(number.try_into().ok()?);
    Integer: Option<NonZeroUsize> => |it| it.map_or(0, |it| it.get() as i128), |number| number.try_into().ok().map(NonZeroUsize::new);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_take_a_sign_a_base_and_a_unit() {
        for (text, number) in
            [("3", 3), ("2K", 2048), ("5g", 5 << 30), ("0x1F", 31), ("0X10m", 16 << 20), ("-1k", -1024)]
        {
            assert_eq!(parse_integer(text.as_bytes()), Some(number), "{text}");
        }
        for bad in ["", "m", "0x", "1q", "-1", "1.5g", "99999999999t"] {
            assert_eq!(parse_size(bad.as_bytes()), None, "{bad}");
        }
    }
}
