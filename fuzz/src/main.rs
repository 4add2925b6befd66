//! No input makes the parser or the verifier panic, nor the analyses that trust what the verifier accepts.
//!
//! The hierarchy is made up from the names, so no JDK is needed and the input decides every answer.

#![no_main]

use classfile::{ClassFile, Hierarchy, Liveness, MemberRef, ParseOptions, ReferenceMaps, Utf8};

const OPTIONS: ParseOptions = ParseOptions { max_major_version: 72, preview_enabled: true, checks: classfile::Checks::All };

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let class = match ClassFile::parse(bytes, &OPTIONS) {
        Ok(class) => class,
        Err(error) => return drop(error.to_string()),
    };
    class.annotations.types(&class.pool).for_each(drop);
    if let Err(error) = classfile::verify(&class, &MadeUp(&class)) {
        return drop(error.to_string());
    }
    for ref method in class.methods() {
        let maps = ReferenceMaps::new(method, &class.pool);
        let Some(code) = &method.code else { continue };
        Liveness::new(code);
        for (bci, _) in code.instructions() {
            maps.at(bci, |_| 0);
            code.line_number(bci);
        }
    }
});

/// A class is the length of its name, and extends the one that is a byte shorter. The current class is `None`.
struct MadeUp<'a>(&'a ClassFile<'a>);

impl Hierarchy for MadeUp<'_> {
    type Class = Option<usize>;
    type Error = &'static str;

    fn current(&self) -> Self::Class {
        None
    }

    fn is_hidden(&self) -> bool {
        self.0.name.starts_with("H")
    }

    fn load(&self, name: Utf8) -> Result<Self::Class, Self::Error> {
        if name.starts_with("?") { Err("missing") } else { Ok((name != self.0.name).then_some(name.as_bytes().len())) }
    }

    fn name(&self, class: Self::Class) -> Utf8<'_> {
        class.and(self.0.super_name).unwrap_or(self.0.name)
    }

    fn is_interface(&self, class: Self::Class) -> bool {
        class.map_or(self.0.flags.is_interface(), |length| length % 4 != 0)
    }

    fn is_subclass(&self, class: Self::Class, ancestor: Self::Class) -> bool {
        class.is_none() || ancestor.is_some() && ancestor <= class
    }

    fn superclass(&self, class: Self::Class) -> Option<Self::Class> {
        class.map_or(self.0.super_name.map(|name| name.as_bytes().len()), |length| length.checked_sub(1)).map(Some)
    }

    fn is_protected_elsewhere(&self, _: Self::Class, member: &MemberRef) -> bool {
        member.name == "clone" || member.name == "finalize"
    }
}
