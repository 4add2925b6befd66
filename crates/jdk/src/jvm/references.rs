//! The native methods of `java.lang.ref`.

use metadata::known;
use mutator::Object;
use runtime::collection;

use super::exports;

pub fn refers_to(reference: &Object, object: Option<&Object>) -> bool {
    let referent = reference.reference(&known::reference::REFERENT);
    referent.as_ref().map_or(object.is_none(), |referent| object.is_some_and(|object| object.is_same(referent)))
}

exports!(
    fn JVM_ReferenceGet(_thread: &mut Thread, reference: Object) -> Result<Option<Object>> {
        Ok(reference.referent())
    }

    fn JVM_ReferenceRefersTo(_thread: &mut Thread, reference: Object, object: Option<Object>) -> Result<bool> {
        Ok(refers_to(&reference, object.as_ref()))
    }

    fn JVM_PhantomReferenceRefersTo(_thread: &mut Thread, reference: Object, object: Option<Object>) -> Result<bool> {
        Ok(refers_to(&reference, object.as_ref()))
    }

    fn JVM_ReferenceClear(_thread: &mut Thread, reference: Object) -> Result<()> {
        reference.set_reference(&known::reference::REFERENT, None);
        Ok(())
    }

    fn JVM_HasReferencePendingList(_thread: &mut Thread) -> Result<bool> {
        Ok(collection::has_pending_references())
    }

    fn JVM_WaitForReferencePendingList(thread: &mut Thread) -> Result<()> {
        collection::wait_for_pending_references(thread);
        Ok(())
    }

    fn JVM_GetAndClearReferencePendingList(thread: &mut Thread) -> Result<Option<Object>> {
        Ok(collection::take_pending_references(thread))
    }
);
