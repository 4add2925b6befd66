//! What a class file says about its relatives: its nest, the subclasses that it permits, and being a record.

use classfile::ClassFlags;

use super::{Class, access};
use crate::exceptions::VIRTUAL_MACHINE_ERROR;
use crate::{Result, Thread, known};

impl Class {
    /// The host of the class's nest. A class whose claim to a nest does not hold up is its own host (JVMS 5.4.4).
    pub fn nest_host(&'static self, thread: &Thread) -> Result<&'static Class> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        let claim = self.file().and_then(|file| file.nest_host).filter(|_| !self.is_hidden);
        let claimed = match claim.map(|index| self.resolve_class(thread, index)).transpose() {
            Err(failure) if failure.is(&VIRTUAL_MACHINE_ERROR) => return Err(failure),
            resolved => resolved.ok().flatten(),
        };
        let lists_us = |host: &&'static Class| {
            let is_member = |file: &classfile::ClassFile| {
                file.nest_members.iter().any(|it| file.pool.class_name(it) == Some(self.name))
            };
            access::same_runtime_package(self, host) && host.file().is_some_and(is_member)
        };
        Ok(self.nest_host.get_or_init(|| claimed.filter(lists_us).unwrap_or(self)))
    }

    /// Whether this class is not sealed against a direct subtype.
    pub(super) fn permits(&'static self, subtype: &'static Class) -> bool {
        let Some((file, permitted)) = self.file().and_then(|file| Some((file, file.permitted_subclasses?))) else {
            return true;
        };
        self.module == subtype.module
            && (subtype.flags.contains(ClassFlags::PUBLIC) || access::same_runtime_package(self, subtype))
            && permitted.iter().any(|index| file.pool.class_name(index) == Some(subtype.name))
    }

    pub fn is_record(&self) -> bool {
        self.file().is_some_and(|file| file.record_components.is_some())
            && self.flags.contains(ClassFlags::FINAL)
            && self.superclass.is_some_and(|superclass| Some(superclass) == known::record::CLASS.if_loaded())
    }
}
