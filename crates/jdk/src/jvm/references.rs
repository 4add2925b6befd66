//! The native methods of `java.lang.ref`.

use runtime::{Object, Result, Thread, known, memory};

use super::exports;

pub fn refers_to(reference: &Object, object: Option<&Object>) -> bool {
    Object::raw_or_null(reference.reference(&known::reference::REFERENT).as_ref()) == Object::raw_or_null(object)
}

exports!(
    fn JVM_ReferenceGet(_thread: &Thread, reference: Object) -> Result<Option<Object>> {
        Ok(reference.reference(&known::reference::REFERENT))
    }

    fn JVM_ReferenceRefersTo(_thread: &Thread, reference: Object, object: Option<Object>) -> Result<bool> {
        Ok(refers_to(&reference, object.as_ref()))
    }

    fn JVM_PhantomReferenceRefersTo(_thread: &Thread, reference: Object, object: Option<Object>) -> Result<bool> {
        Ok(refers_to(&reference, object.as_ref()))
    }

    fn JVM_ReferenceClear(_thread: &Thread, reference: Object) -> Result<()> {
        reference.set_reference(&known::reference::REFERENT, None);
        Ok(())
    }

    fn JVM_HasReferencePendingList(_thread: &Thread) -> Result<bool> {
        Ok(memory::has_pending_references())
    }

    fn JVM_WaitForReferencePendingList(thread: &Thread) -> Result<()> {
        memory::wait_for_pending_references(thread);
        Ok(())
    }

    fn JVM_GetAndClearReferencePendingList(thread: &Thread) -> Result<Option<Object>> {
        Ok(memory::take_pending_references(thread))
    }
);
