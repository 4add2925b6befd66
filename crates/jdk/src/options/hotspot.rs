//! What HotSpot's product builds accept, from the lists that `cargo xtask hotspot-options` writes.
//!
//! The lists are searched as text, and only for an option that is given, so they add nothing to start-up.

use super::values::Value;

const FLAGS: &str = include_str!("hotspot/flags.tsv");
const LOG_TAGS: &str = include_str!("hotspot/log-tags.txt");
const COMPILE_COMMANDS: &str = include_str!("hotspot/compile-commands.txt");

#[derive(Clone, Copy)]
pub struct Flag {
    pub name: &'static str,
    /// A C++ type, or `obsolete`, or `alias`.
    pub ty: &'static str,
    /// Such as `C2 diagnostic`.
    pub kind: &'static str,
    /// The initial value or, of an alias, the real name.
    text: &'static str,
    builds: &'static str,
}

pub fn flags() -> impl Iterator<Item = Flag> {
    rows(FLAGS).map(Flag::from_row)
}

pub fn flag(name: &str) -> Option<Flag> {
    let at = FLAGS.find(&format!("\n{name}\t"))?;
    rows(&FLAGS[at..]).next().map(Flag::from_row).filter(|flag| flag.name == name)
}

pub fn log_tags() -> impl Iterator<Item = &'static str> {
    rows(LOG_TAGS)
}

/// The verbs of `-XX:CompileCommand`, in lower case.
pub fn compile_commands() -> impl Iterator<Item = &'static str> {
    rows(COMPILE_COMMANDS)
}

fn rows(list: &'static str) -> impl Iterator<Item = &'static str> {
    list.lines().skip(1)
}

impl Flag {
    fn from_row(row: &'static str) -> Self {
        let mut columns = row.split('\t');
        let [name, ty, kind, text, builds] = std::array::from_fn(|_| columns.next().unwrap_or_default());
        Self { name, ty, kind, text, builds }
    }

    pub fn real_name(self) -> &'static str {
        if self.ty == "alias" { self.text } else { self.name }
    }

    /// Whether HotSpot of this release has the flag on this CPU.
    pub fn is_in(self, release: u16) -> bool {
        self.builds == "all" || self.builds.contains(&format!("{release}-{}", std::env::consts::ARCH))
    }

    /// An obsolete flag or an alias has none.
    pub fn initial_value(self) -> Option<Value> {
        let empty = match self.ty {
            "obsolete" | "alias" => return None,
            "bool" => Value::Bool(false),
            "double" => Value::Double(0.0),
            "ccstr" => Value::Text(Default::default()),
            "ccstrlist" => Value::Lines(Vec::new()),
            _ => Value::Integer(0),
        };
        empty.assigned(self.text.as_bytes())
    }

    pub fn admits(self, value: &Value) -> bool {
        let &Value::Integer(number) = value else { return true };
        match self.ty {
            "int" => i32::try_from(number).is_ok(),
            "uint" => u32::try_from(number).is_ok(),
            "intx" => i64::try_from(number).is_ok(),
            _ => number >= 0,
        }
    }
}
