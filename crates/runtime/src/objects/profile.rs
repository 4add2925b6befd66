//! The runtime calls that access flat fields and elements. When the interpreter makes them, they also
//! update its profile.

use std::sync::atomic::Ordering::Relaxed;

use code::frames::{Frame, FrameKind, activations_of};
use code::speculation::Profile;
use metadata::{Field, FlatArrays, Site};
use mutator::flat::FlatPlace;
use mutator::{Object, Result, Thread, ThreadData};
use vmdata::site::{ElementSite, FieldSite};

use super::AnyLayout;
use crate::exceptions::{ARRAY_STORE, Throwing};
use crate::storage::{self, contexts};

/// The site of the access, if the interpreter makes it. If the thread cannot access the place with plain loads and
/// stores, the method's profile records that it has met shared storage.
fn calling_site<'a, T: Site>(thread: &Thread, own: &'a ThreadData, place: Option<FlatPlace>) -> Option<&'a T> {
    let FrameKind::Interpreted(frame) = Frame::top(own)?.kind() else { return None };
    if place.is_some_and(|place| !place.is_direct(thread)) {
        Profile::of(frame.method()).note_shared_storage();
    }
    frame.method().site(frame.bci())
}

/// Prepares an access to an array that is or was special. Returns the site, if the interpreter makes the access.
fn element_site<'a>(thread: &mut Thread, own: &'a ThreadData, array: &Object, index: usize) -> Option<&'a ElementSite> {
    storage::shake(thread);
    let top = Frame::top(own)?.kind();
    let method = activations_of(top).next()?.method;
    let is_generic = array.class().is_generic_variant() || method.holder().loader().is_boot() || method.is_generic();

    let (class, address) = (array.class(), array.class().address().0);
    let values = class.storage.array().flat.map(|flat| flat.class).filter(|_| is_generic);
    let context = values.and_then(|values| values.flat_arrays().ok()).map(FlatArrays::context);
    let FrameKind::Interpreted(frame) = top else {
        if let Some((_, context)) = values.zip(context).filter(|it| storage::sample_runtime_access(thread, array, it.0))
        {
            contexts::enter(thread, context);
        }
        return None;
    };
    let row_for = |site: &'a ElementSite, rows: usize| {
        site.classes[..rows].iter().find(|row| [0, address].contains(&(row.load(Relaxed) & !ElementSite::FLAGS)))
    };
    // A copy takes the first class that it meets at each site, whatever its context. A declared method takes none.
    let left: &ElementSite = frame.method().site(frame.bci())?;
    let own_context = frame.method().context();
    if let Some(context) =
        context.filter(|&it| it != own_context && row_for(left, usize::from(own_context != 0)).is_none())
    {
        let entered = contexts::enter(thread, context);
        if entered.methods > 0 && !entered.has_learned {
            // Compiled code would keep failing here.
            let flags = |it| match it & ElementSite::STRAYS {
                ElementSite::STRAYS => Some(it | ElementSite::OTHERS_SEEN),
                _ => Some(it + ElementSite::ONE_STRAY),
            };
            _ = left.classes[1].fetch_update(Relaxed, Relaxed, flags);
        }
    }
    let site: &ElementSite = calling_site(thread, own, array.flat_element(index))?;
    match row_for(site, 2) {
        _ if !class.storage.array().is_special() => _ = site.classes[0].fetch_or(1, Relaxed),
        // Another thread may have taken the row meanwhile. Its class is then lost, which a profile tolerates.
        Some(row) => row.store(row.load(Relaxed) & ElementSite::FLAGS | address, Relaxed),
        None => _ = site.classes[1].fetch_or(ElementSite::OTHERS_SEEN, Relaxed),
    }
    Some(site)
}

pub(crate) fn load_field(thread: &mut Thread, holder: &Object, field: &Field) -> Result<Option<Object>> {
    let (thread, own) = thread.split();
    storage::shake(thread);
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
    let (thread, own) = thread.split();
    let component = array.class().component().expect("an array");
    if let Some(other) = value.map(Object::class).filter(|class| !class.is_subtype_of(component)) {
        element_site(thread, own, array, index);
        return Err(thread.throw(&ARRAY_STORE, other));
    }
    array.flat_element(index).map_or(Ok(()), |place| storage::make_room_for(thread, array, place, value))?;
    let is_compiled = element_site(thread, own, array, index).is_none();
    let class = array.class();
    if let Some(flat) = class.storage.array().flat.filter(|_| is_compiled && class.is_generic_variant())
        && array.flat_element(index).is_some_and(|place| !place.is_direct(thread))
    {
        storage::sample_shared_store(thread, array, flat.class);
    }
    array.store_element(thread, index, value)
}
