//! Creating array classes (JVMS 5.3.3).

use classfile::BasicType;
use easy_ext::ext;
use metadata::{Class, known};
use mutator::{Result, Thread};

use super::mirrors::create_mirror;
use super::{Definition, LoadingKnown, keep_spare};
use crate::exceptions::{ILLEGAL_ARGUMENT, Throwing};

const MAX_DIMENSIONS: usize = 255;

/// The class of arrays of a class.
#[ext(ArrayClasses)]
pub impl Class {
    fn array_class(&self, thread: &mut Thread) -> Result<&Class> {
        if let Some(array) = self.array_class_if_made() {
            return Ok(array);
        }
        let dimensions = self.name().as_bytes().iter().take_while(|&&byte| byte == b'[').count();
        if self.basic_type() == BasicType::Void || dimensions >= MAX_DIMENSIONS {
            return Err(thread.throw_without_message(&ILLEGAL_ARGUMENT));
        }
        thread.check_stack()?;
        keep_spare(thread, self)?;
        self.primary_parent().map(|parent| parent.array_class(thread)).transpose()?;
        let interfaces = [known::cloneable::CLASS.load(thread)?, known::serializable::CLASS.load(thread)?];
        self.make_array_class(known::object::CLASS.loaded(), interfaces, |array| {
            create_mirror(thread, array, &Definition::default())
        })
    }
}
