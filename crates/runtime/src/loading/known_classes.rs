//! Loading the classes that the VM [knows](metadata::known), and making their instances and arrays.

use classfile::Utf8;
use easy_ext::ext;
use metadata::known::KnownClass;
use metadata::{Class, boot_loader};
use mutator::{Object, Result, Thread};

use super::{ArrayClasses, Initializing, Loading};

/// Using a class that the VM knows.
#[ext(LoadingKnown)]
pub impl KnownClass {
    fn load(&self, thread: &mut Thread) -> Result<&'static Class> {
        self.if_loaded().map_or_else(|| boot_loader().resolve(thread, Utf8::new(self.name())), Ok)
    }

    fn initialize(&self, thread: &mut Thread) -> Result<&'static Class> {
        let class = self.load(thread)?;
        class.initialize(thread)?;
        Ok(class)
    }

    /// Initializes the class and makes an instance without running a constructor.
    fn allocate(&self, thread: &mut Thread) -> Result<Object> {
        let class = self.initialize(thread)?;
        Object::allocate(thread, class)
    }

    /// An array of nulls with this component class.
    fn new_array(&self, thread: &mut Thread, length: usize) -> Result<Object> {
        let class = self.load(thread)?.array_class(thread)?;
        Object::new_array(thread, class, length)
    }

    /// An array with this component class. Each element is made when it is stored.
    fn array_of<T>(
        &self,
        thread: &mut Thread,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut element: impl FnMut(&mut Thread, T) -> Result<Object>,
    ) -> Result<Object> {
        let items = items.into_iter();
        let array = self.new_array(thread, items.len())?;
        for (index, item) in items.enumerate() {
            array.set_element(index, Some(&element(thread, item)?));
        }
        Ok(array)
    }
}
