//! The addresses behind the `@names` of a test file: classes, methods, fields, objects and stubs.

use super::tokens::{Parsed, Tokens};
use std::cell::RefCell;
use vmdata::LowAddress;

/// Far from the numbers that tests compute with, since a `long` constant with a symbol's value is printed as the
/// symbol.
const FIRST: u32 = 0x5a5a_0000;
const SPACING: u32 = layout::CLASS_ALIGNMENT as u32;

#[derive(Default)]
pub struct Symbols {
    names: RefCell<Vec<String>>,
}

impl Symbols {
    pub fn find(&self, name: &str) -> Option<LowAddress> {
        let index = self.names.borrow().iter().position(|known| known == name)?;
        Some(LowAddress(FIRST + index as u32 * SPACING))
    }

    /// The address of `name`, which is added if it is new.
    pub fn intern(&self, name: &str) -> LowAddress {
        self.find(name).unwrap_or_else(|| {
            self.names.borrow_mut().push(name.to_owned());
            self.intern(name)
        })
    }

    pub fn name_of(&self, address: u64) -> Option<String> {
        let distance = address.checked_sub(FIRST.into()).filter(|distance| distance % u64::from(SPACING) == 0)?;
        self.names.borrow().get((distance / u64::from(SPACING)) as usize).cloned()
    }

    /// The address for what follows an `@`: a declared name, or a hexadecimal number as the VM prints it.
    pub fn resolve(&self, name: &str) -> Parsed<u64> {
        let number = name.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
        number.or(self.find(name).map(|address| address.0.into())).ok_or(format!("`@{name}` is not declared"))
    }

    pub fn resolve_low(&self, name: &str) -> Parsed<LowAddress> {
        self.resolve(name)?.try_into().map(LowAddress).or(Err(format!("`@{name}` is not in low memory")))
    }

    /// Reads the address of metadata or of a root slot.
    pub fn read(&self, tokens: &mut Tokens) -> Parsed<LowAddress> {
        self.resolve_low(tokens.take("an address", |word| word.strip_prefix('@'))?)
    }
}
