//! A class's relations to others: its nest, its run-time package, its permitted subclasses, and whether it is a record.

use classfile::ClassFlags;

use super::Class;
use crate::id::extend;

impl Class {
    /// The host of the class's nest, which `find` gives if it is not known yet.
    pub fn nest_host_with<E>(&self, find: impl for<'c> FnOnce(&'c Class) -> Result<&'c Class, E>) -> Result<&Class, E> {
        if let Some(host) = self.nest_host.get() {
            return Ok(host);
        }
        // SAFETY: by its type, `find` returns a class that lives as long as this one.
        let host = unsafe { extend(find(self)?) };
        Ok(self.nest_host.get_or_init(|| host))
    }

    pub fn is_in_runtime_package_of(&self, other: &Class) -> bool {
        self.loader == other.loader && self.package_name() == other.package_name()
    }

    /// Whether `subtype` may directly extend or implement this class, which is always so unless this one is sealed.
    pub fn permits(&self, subtype: &Class) -> bool {
        let Some((file, permitted)) = self.file().and_then(|file| Some((file, file.permitted_subclasses?))) else {
            return true;
        };
        self.module == subtype.module
            && (subtype.flags.contains(ClassFlags::PUBLIC) || self.is_in_runtime_package_of(subtype))
            && permitted.iter().any(|index| file.pool.class_name(index) == Some(subtype.name))
    }

    pub fn is_record(&self) -> bool {
        self.file().is_some_and(|file| file.record_components.is_some())
            && self.flags.contains(ClassFlags::FINAL)
            && self
                .superclass
                .is_some_and(|superclass| superclass.loader.is_boot() && superclass.name == "java/lang/Record")
    }
}
