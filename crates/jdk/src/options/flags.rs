//! Setting and reading `-XX:` flags by name. One that the [table](super::table) lacks but HotSpot has is *inert*: its
//! value is only remembered.

use std::collections::BTreeSet;

use super::table::{Field, MISSING_SAFETY_NETS};
use super::{Options, Origin, Refusal, Value, help, hotspot};

/// A flag as listings show it.
pub struct Flag {
    pub name: &'static str,
    /// As HotSpot names its C++ type.
    pub ty: &'static str,
    pub kind: &'static str,
    pub value: Value,
    pub origin: Origin,
    /// Whether the diagnostic bean may change it.
    pub is_writeable: bool,
}

fn field(name: &str) -> Option<(&'static str, &'static Field)> {
    help::flags().find(|(known, _)| *known == name)
}

/// For a flag without a field. HotSpot's list gives its type, but no range.
fn admits(name: &str, value: &Value) -> bool {
    let is_in_range = name != "HeapDumpGzipLevel" || matches!(value, Value::Integer(0..=9));
    is_in_range && hotspot::flag(name).is_some_and(|it| it.admits(value))
}

impl Options {
    /// Takes what follows `-XX:`.
    pub(super) fn apply_flag(&mut self, flag: &[u8]) -> Result<(), Refusal> {
        let (switch, shown) = match flag {
            [sign @ (b'+' | b'-'), rest @ ..] => (Some(*sign == b'+'), rest),
            _ => (None, flag),
        };
        let mut parts = shown.splitn(2, |&byte| byte == b'=');
        let (name, text) = (String::from_utf8_lossy(parts.next().unwrap_or_default()), parts.next());
        let shown = String::from_utf8_lossy(shown);
        // `Name:=line` replaces the lines that a flag has.
        let (name, replaces) = name.strip_suffix(':').map_or((&*name, false), |name| (name, true));
        let name = field(name)
            .map(|(name, _)| name)
            .or_else(|| hotspot::flag(name).map(hotspot::Flag::real_name))
            .ok_or_else(|| {
                Refusal::Unrecognized(format!("Unrecognized VM option '{shown}'{}", help::suggest_flag(name)))
            })?;

        let refusal = |problem| Refusal::Invalid(format!("{problem} VM option '{shown}'"));
        let value = match (self.value(name), switch) {
            // The flag is obsolete.
            (None, _) => return Ok(()),
            (Some(Value::Bool(_)), Some(is_on)) => text.is_none().then_some(Value::Bool(is_on)),
            (Some(Value::Bool(_)), None) => return Err(refusal("Missing +/- setting for")),
            (_, Some(_)) => return Err(refusal("Unexpected +/- setting in")),
            (Some(Value::Lines(_)), None) if replaces => text.and_then(|text| Value::Lines(Vec::new()).assigned(text)),
            (Some(old), None) => text.and_then(|text| old.assigned(text)),
        };
        value.and_then(|value| self.set_flag(name, value)).ok_or_else(|| refusal("Improperly specified"))
    }

    /// Returns `None` if the value is out of range.
    pub(super) fn set_flag(&mut self, name: &'static str, value: Value) -> Option<()> {
        match field(name) {
            Some((_, field)) => (field.set)(self, value.clone())?,
            None => admits(name, &value).then_some(())?,
        }
        self.given.get_mut().insert(name, (value, self.origin));
        Some(())
    }

    pub(super) fn switch(&mut self, name: &'static str, is_on: bool) {
        self.set_flag(name, Value::Bool(is_on)).expect("the flag is a switch");
    }

    /// For the diagnostic bean. Says whether the flag is writeable, and the value in range.
    pub fn change_flag(&self, flag: &Flag, value: Value) -> bool {
        let is_allowed = flag.is_writeable && admits(flag.name, &value);
        if is_allowed {
            self.given.lock().insert(flag.name, (value, Origin::Management));
            self.warn_if_missing(flag.name);
        }
        is_allowed
    }

    /// The value that an option or the bean gave the flag.
    pub fn given(&self, name: &str) -> Option<Value> {
        self.given.lock().get(name).map(|(value, _)| value.clone())
    }

    /// Whether the flag has been given a value other than false, zero or nothing.
    pub fn is_turned_on(&self, name: &str) -> bool {
        self.given(name).is_some_and(|value| !["false", "0", ""].contains(&value.to_string().as_str()))
    }

    pub(super) fn warn_if_missing(&self, name: &str) {
        if self.is_turned_on(name) && MISSING_SAFETY_NETS.split(' ').any(|missing| missing == name) {
            self.warn(format_args!("{name} is not implemented, and has no effect"));
        }
    }

    fn value(&self, name: &str) -> Option<Value> {
        match field(name) {
            Some((_, field)) => Some((field.get)(self)),
            None => self.given(name).or_else(|| hotspot::flag(name)?.initial_value()),
        }
    }

    /// The flag, if it has an effect, was given, or would be listed by HotSpot of this release.
    pub(super) fn flag(&self, name: &str, release: u16) -> Option<Flag> {
        let (own, of_hotspot) = (field(name), hotspot::flag(name).filter(|it| it.initial_value().is_some()));
        let origin = self.given.lock().get(name).map(|(_, origin)| *origin);
        let kind = of_hotspot.map_or("product", |it| it.kind);
        let is_locked = kind.contains("diagnostic") && !self.lists_diagnostic_flags
            || kind.contains("experimental") && !self.lists_experimental_flags;
        if own.is_none() && origin.is_none() && (is_locked || !of_hotspot?.is_in(release)) {
            return None;
        }
        let value = self.value(name)?;
        let own_type = match value {
            Value::Bool(_) => "bool",
            Value::Integer(_) => "uintx",
            Value::Double(_) => "double",
            Value::Text(_) => "ccstr",
            Value::Lines(_) => "ccstrlist",
        };
        Some(Flag {
            name: own.map(|(name, _)| name).or(of_hotspot.map(|it| it.name))?,
            ty: of_hotspot.map_or(own_type, |it| it.ty),
            kind,
            value,
            origin: origin.unwrap_or(Origin::Default),
            is_writeable: own.is_none() && kind == "manageable",
        })
    }
}

/// The names of all flags that may be listed, sorted.
pub(super) fn names() -> BTreeSet<&'static str> {
    help::flags().map(|(name, _)| name).chain(hotspot::flags().map(|flag| flag.name)).collect()
}
