//! The runtime calls that access flat slots, and what they tell the compiler when the interpreter makes them.

use std::sync::atomic::Ordering::Relaxed;

use vmdata::site::{ElementSite, FieldSite};

use super::ownership::{self, Right};
use crate::exceptions::ARRAY_STORE;
use crate::stack::{Frame, FrameKind};
use crate::{Field, Object, Result, Thread, class::Flat};

/// The site of the access, if the interpreter makes it. Its method learns if the holder is not this thread's.
///
/// # Safety
/// `T` is the site of the instructions that make this runtime call, and `holder` has `flat`.
unsafe fn calling_site<T>(thread: &Thread, holder: &Object, flat: Option<&Flat>) -> Option<&'static T> {
    let FrameKind::Interpreted(frame) = Frame::top(thread)?.kind() else { return None };
    // SAFETY: the caller's promise.
    unsafe {
        if flat.is_some_and(|flat| ownership::held(thread, holder.raw(), &flat.layout) != Some(Right::Direct)) {
            frame.method().jit().note_shared_storage();
        }
        frame.method().site(frame.bci())
    }
}

fn field_site(holder: &Object, field: &Field) -> Option<&'static FieldSite> {
    // SAFETY: only field instructions make the calls for fields, with a holder that was verified.
    unsafe { calling_site(holder.thread(), holder, field.flat.ok()) }
}

fn element_site(array: &Object) -> Option<&'static ElementSite> {
    let class = array.class();
    // SAFETY: only `aaload` and `aastore` make the calls for elements.
    let site: &ElementSite = unsafe { calling_site(array.thread(), array, class.storage.array.flat) }?;
    let address = class.address().0;
    let row = site.classes.iter().find(|row| [0, address].contains(&(row.load(Relaxed) & !ElementSite::FLAGS)));
    match row {
        // Another thread may have taken the row meanwhile. Its class is then lost, like a count.
        Some(row) => row.store(row.load(Relaxed) & ElementSite::FLAGS | address, Relaxed),
        None => _ = site.classes[1].fetch_or(ElementSite::OTHERS_SEEN, Relaxed),
    }
    Some(site)
}

pub(crate) fn load_field(holder: &Object, field: &Field) -> Result<Option<Object>> {
    let (site, value) = (field_site(holder, field), holder.load(field)?.into_object());
    site.filter(|_| value.is_none()).inspect(|site| site.null_seen.store(1, Relaxed));
    Ok(value)
}

pub(crate) fn store_field(holder: &Object, field: &Field, value: Option<&Object>) -> Result<()> {
    field_site(holder, field);
    holder.store(field, value.into())
}

pub(crate) fn load_element(array: &Object, index: usize) -> Result<Option<Object>> {
    let (site, element) = (element_site(array), array.load_element(index)?);
    site.filter(|_| element.is_none()).inspect(|site| _ = site.classes[1].fetch_or(ElementSite::NULL_SEEN, Relaxed));
    Ok(element)
}

pub(crate) fn store_element(array: &Object, index: usize, value: Option<&Object>) -> Result<()> {
    element_site(array);
    match value.map(Object::class).filter(|&class| Some(class) != array.class().component()) {
        Some(other) => Err(array.thread().throw(&ARRAY_STORE, other)),
        None => array.store_element(index, value),
    }
}
