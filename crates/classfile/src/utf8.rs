//! Modified UTF-8 (JVMS 4.4.7): NUL takes two bytes, and each surrogate is encoded on its own.

use std::fmt::{self, Write};

/// Text in modified UTF-8. Malformed bytes decode to something, never to a panic.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Utf8<'a>(pub &'a [u8]);

impl<'a> Utf8<'a> {
    /// Wraps text without NUL or supplementary characters, for which both encodings agree.
    pub const fn new(text: &'a str) -> Self {
        Self(text.as_bytes())
    }

    pub const fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// The text as a `str`, if its bytes are also standard UTF-8.
    pub fn as_str(self) -> Option<&'a str> {
        std::str::from_utf8(self.0).ok()
    }

    /// The length in bytes.
    pub const fn len(self) -> usize {
        self.0.len()
    }

    pub const fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn starts_with(self, prefix: &str) -> bool {
        self.0.starts_with(prefix.as_bytes())
    }

    pub fn utf16(self) -> Utf16Units<'a> {
        Utf16Units(self.0)
    }

    /// Encodes UTF-16 units as modified UTF-8.
    pub fn encode(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
        let units = units.into_iter();
        let mut bytes = Vec::with_capacity(units.size_hint().0);
        let tail = |bits: u16| 0x80 | (bits & 0x3F) as u8;
        for unit in units {
            match unit {
                0x01..0x80 => bytes.push(unit as u8),
                0 | 0x80..0x800 => bytes.extend([0xC0 | (unit >> 6) as u8, tail(unit)]),
                _ => bytes.extend([0xE0 | (unit >> 12) as u8, tail(unit >> 6), tail(unit)]),
            }
        }
        bytes
    }

    /// Whether the bytes are well formed. Files before Java 1.4 may hold longer encodings than needed.
    pub fn is_valid(self, allow_overlong: bool) -> bool {
        if self.0.is_ascii() {
            return !self.0.contains(&0);
        }
        let mut rest = self.0;
        while !rest.is_empty() {
            let Some((unit, length)) = decode_unit(rest) else { return false };
            let shortest = match unit {
                0x01..0x80 => 1,
                0 | 0x80..0x800 => 2,
                _ => 3,
            };
            if length != shortest && !allow_overlong {
                return false;
            }
            rest = &rest[length..];
        }
        true
    }
}

fn decode_unit(bytes: &[u8]) -> Option<(u16, usize)> {
    let low = |byte: u8| u16::from(byte & 0x3F);
    match *bytes {
        [a @ 0x01..0x80, ..] => Some((a.into(), 1)),
        [a @ 0xC0..0xE0, b @ 0x80..0xC0, ..] => Some((low(a) << 6 | low(b), 2)),
        [a @ 0xE0..0xF0, b @ 0x80..0xC0, c @ 0x80..0xC0, ..] => {
            Some((u16::from(a & 0x0F) << 12 | low(b) << 6 | low(c), 3))
        }
        _ => None,
    }
}

/// The UTF-16 units of a [`Utf8`]. A malformed byte stands for itself.
#[derive(Clone)]
pub struct Utf16Units<'a>(&'a [u8]);

impl Iterator for Utf16Units<'_> {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        let first = *self.0.first()?;
        let (unit, length) = decode_unit(self.0).unwrap_or((first.into(), 1));
        self.0 = &self.0[length..];
        Some(unit)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len().div_ceil(3), Some(self.0.len()))
    }
}

impl<'a> From<&'a str> for Utf8<'a> {
    fn from(text: &'a str) -> Self {
        Self::new(text)
    }
}

impl PartialEq<&str> for Utf8<'_> {
    #[inline]
    fn eq(&self, other: &&str) -> bool {
        self.0 == other.as_bytes()
    }
}

impl fmt::Display for Utf8<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        char::decode_utf16(self.utf16()).try_for_each(|c| f.write_char(c.unwrap_or(char::REPLACEMENT_CHARACTER)))
    }
}

impl fmt::Debug for Utf8<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_round_trips() {
        let bytes = Utf8::encode(0..=u16::MAX);
        assert!(Utf8(&bytes).is_valid(false));
        assert!(Utf8(&bytes).utf16().eq(0..=u16::MAX));
    }

    #[test]
    fn malformed_text_is_invalid() {
        for bytes in [&b"a\0"[..], b"\x80", b"\xC2", b"\xE0\xA0", b"\xF0\x9F\x98\x80", b"\xC1\x81"] {
            assert!(!Utf8(bytes).is_valid(false), "{bytes:?}");
        }
        assert!(Utf8(b"\xC1\x81").is_valid(true));
    }
}
