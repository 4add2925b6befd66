//! The runtime calls that access flat fields and elements. When the interpreter makes them, they also
//! update its profile.

use std::sync::atomic::Ordering::Relaxed;

use code::frames::{Frame, FrameKind};
use code::speculation::Profile;
use metadata::{Field, Site};
use mutator::flat::FlatPlace;
use mutator::{Object, Result, Thread, ThreadData};
use vmdata::site::{ElementSite, FieldSite};

use super::AnyLayout;
use crate::exceptions::{ARRAY_STORE, Throwing};

/// The site of the access, if the interpreter makes it. If the thread cannot access the place with plain loads and
/// stores, the method's profile records that it has met shared storage.
fn calling_site<'a, T: Site>(thread: &Thread, own: &'a ThreadData, place: Option<FlatPlace>) -> Option<&'a T> {
    let FrameKind::Interpreted(frame) = Frame::top(own)?.kind() else { return None };
    if place.is_some_and(|place| !place.is_direct(thread)) {
        Profile::of(frame.method()).note_shared_storage();
    }
    frame.method().site(frame.bci())
}

fn element_site<'a>(thread: &Thread, own: &'a ThreadData, array: &Object, index: usize) -> Option<&'a ElementSite> {
    let site: &ElementSite = calling_site(thread, own, array.flat_element(index))?;
    let address = array.class().address().0;
    let row = site.classes.iter().find(|row| [0, address].contains(&(row.load(Relaxed) & !ElementSite::FLAGS)));
    match row {
        // Another thread may have taken the row meanwhile. Its class is then lost, which a profile tolerates.
        Some(row) => row.store(row.load(Relaxed) & ElementSite::FLAGS | address, Relaxed),
        None => _ = site.classes[1].fetch_or(ElementSite::OTHERS_SEEN, Relaxed),
    }
    Some(site)
}

pub(crate) fn load_field(thread: &mut Thread, holder: &Object, field: &Field) -> Result<Option<Object>> {
    let (thread, own) = thread.split();
    let site = calling_site::<FieldSite>(thread, own, holder.flat_field(field));
    let value = holder.load(thread, field)?.into_object();
    site.filter(|_| value.is_none()).inspect(|site| site.null_seen.store(1, Relaxed));
    Ok(value)
}

pub(crate) fn store_field(thread: &mut Thread, holder: &Object, field: &Field, value: Option<&Object>) -> Result<()> {
    calling_site::<FieldSite>(thread, thread, holder.flat_field(field));
    holder.store(thread, field, value.into())
}

pub(crate) fn load_element(thread: &mut Thread, array: &Object, index: usize) -> Result<Option<Object>> {
    let (thread, own) = thread.split();
    let site = element_site(thread, own, array, index);
    let element = array.load_element(thread, index)?;
    site.filter(|_| element.is_none()).inspect(|site| _ = site.classes[1].fetch_or(ElementSite::NULL_SEEN, Relaxed));
    Ok(element)
}

pub(crate) fn store_element(thread: &mut Thread, array: &Object, index: usize, value: Option<&Object>) -> Result<()> {
    element_site(thread, thread, array, index);
    match value.map(Object::class).filter(|&class| Some(class) != array.class().component()) {
        Some(other) => Err(thread.throw(&ARRAY_STORE, other)),
        None => array.store_element(thread, index, value),
    }
}
