//! Copying many elements of flat arrays at once.

use classfile::BasicType;
use heap::RawObject;
use metadata::{Class, Flat};

use super::model;
use super::slot::{Contents, Slot};
use super::stripes::Stripe;
use crate::object::Object;
use crate::ownership::Right;
use crate::thread::{SafeThread, Thread};
use crate::{barriers, ownership};
use layout::flat::MAX_MUTABLE_BYTES;
use vmdata::sharing::STRIPE_BYTES;

/// The layout of two arrays between which elements can be copied as they are.
fn common_layout<'a>(source: &'a Class, target: &Class) -> Option<&'a Flat<'a>> {
    let (from, to) = (source.storage.array(), target.storage.array());
    let is_alike = |flat: &&Flat| to.flat.is_some_and(|other| std::ptr::eq(*flat, other));
    from.flat.filter(is_alike).filter(|_| from.is_null_restricted || !to.is_null_restricted)
}

impl Object {
    /// Copies elements between flat arrays of the same layout. Returns `false`, having copied nothing, for any other
    /// arrays.
    pub fn copy_flat_elements(
        &self,
        thread: &mut Thread,
        from: usize,
        target: &Object,
        to: usize,
        count: usize,
    ) -> bool {
        let layout = || common_layout(self.class(), target.class());
        let rights = layout().map(|_| ownership::acquire_both(thread, self, target));
        let Some((rights, flat)) = rights.zip(layout()) else { return false };
        assert!(from + count <= self.length() && to + count <= target.length());
        // SAFETY: both have the layout and the ranges, and the thread has the rights.
        unsafe { copy_with_rights(flat, (self.current(), from), (target.current(), to), count, rights) };
        true
    }

    /// Copies elements of this flat array to an array of references that may hold them, for as long as their heap
    /// copies fit the thread's TLAB. Returns how many were copied.
    pub fn unflatten_elements(
        &self,
        thread: &mut Thread,
        from: usize,
        target: &Object,
        to: usize,
        count: usize,
    ) -> usize {
        let right = ownership::acquire(thread, self);
        let Some(flat) = self.class().storage.array().flat else { return 0 };
        assert!(from + count <= self.length());
        let start = target.elements_offset(BasicType::Reference, to..to + count);

        let (head, model, size) = (&thread.head, model(), flat.class.head.instance_size as usize);
        let (source, target, step) = (self.current(), target.current(), model.reference_size() as usize);
        let mut done = 0;
        if count * size > head.tlab_end.get() - head.tlab_top.get() {
            heap::zero_rest_of_tlab(head);
        }
        while done < count && head.tlab_top.get() + size <= head.tlab_end.get() {
            // SAFETY: both arrays have these ranges, the TLAB is fresh and zeroed, and no safepoint comes in between.
            unsafe {
                let copy = Slot::new(source, flat, from + done, right).read_into(|| {
                    RawObject::initialize(head.tlab_top.replace(head.tlab_top.get() + size), &flat.class.head, model)
                });
                barriers::store(target.slot(start + done * step), copy);
            }
            done += 1;
        }
        done
    }

    /// Copies elements of this array of references to a flat one, up to the first that it cannot hold flat. Returns how
    /// many were copied.
    pub fn flatten_elements(
        &self,
        thread: &mut Thread,
        from: usize,
        target: &Object,
        to: usize,
        count: usize,
    ) -> usize {
        let right = ownership::acquire(thread, target);
        let storage = target.class().storage.array();
        let Some(flat) = storage.flat else { return 0 };
        assert!(to + count <= target.length());
        let (start, step) = (self.elements_offset(BasicType::Reference, from..from + count), model().reference_size());
        // SAFETY: both arrays have these ranges, each value's class is checked, and no safepoint comes in between.
        let copy = |&index: &usize| unsafe {
            let value = barriers::load(self.current().slot(start + index * step as usize));
            let fits = match value.is_null() {
                true => !storage.is_null_restricted,
                false => heap::class_decoding::class_of(value).address == flat.class.address(),
            };
            fits.then(|| Slot::new(target.current(), flat, to + index, right).write(&Contents::at(flat, value)))
                .is_some()
        };
        (0..count).take_while(copy).count()
    }
}

/// The indexes `0..count`, in descending order if an ascending copy would overwrite its own source.
pub fn in_safe_order(from: usize, to: usize, count: usize, is_one_array: bool) -> impl Iterator<Item = usize> {
    (0..count).map(move |step| if is_one_array && from < to { count - 1 - step } else { step })
}

/// Copies between flat arrays of one class if that needs no safepoint, and says whether it did.
///
/// # Safety
/// The thread is running. Both are arrays, of the given classes, that have these ranges.
pub unsafe fn try_copy_alike(
    classes: [&Class; 2],
    source: (RawObject, usize),
    target: (RawObject, usize),
    count: usize,
) -> bool {
    let (Some(flat), Some(thread)) = (common_layout(classes[0], classes[1]), SafeThread::current()) else {
        return false;
    };
    // SAFETY: the caller's promise, and the classes have the layout.
    unsafe {
        let held = [source.0, target.0].map(|array| ownership::held(thread.data(), array));
        let [Some(first), Some(second)] = held else { return false };
        copy_with_rights(flat, source, target, count, [first, second]);
    }
    true
}

/// # Safety
/// Both arrays have this layout and these ranges, and the thread has these rights to them.
unsafe fn copy_with_rights(
    flat: &Flat,
    (source, from): (RawObject, usize),
    (target, to): (RawObject, usize),
    count: usize,
    rights: [Right; 2],
) {
    let (layout, model) = (&flat.layout, model());
    // SAFETY: the caller's promise.
    unsafe {
        if rights != [Right::Direct; 2] {
            return copy_shared(flat, (source, from), (target, to), count, rights);
        }
        let (first, start) = (source.field::<u8>(layout.payload_offset(from)), layout.payload_offset(to));
        if layout.owner.is_none() {
            return barriers::copy_elements(first, target.field(start), count, layout.stride as usize);
        }
        let bytes = count * layout.stride as usize;
        if flat.class.cells().iter().any(|cell| cell.ty.is_reference()) {
            let copy = || barriers::copy_whole_elements(first, target.field(start), bytes);
            barriers::write_range(target, start..start + bytes, copy);
        } else {
            first.copy_to(target.field(start), bytes);
        }
        let marker =
            |array: RawObject, index| array.field::<u8>(layout.marker_offset(index, array.array_length(model)));
        marker(source, from).copy_to(marker(target, to), count);
    }
}

/// Copies through a buffer, in runs of elements that have one stripe in each array. So no two locks are held at once.
///
/// # Safety
/// As for [`copy_with_rights`], and the elements are guarded.
unsafe fn copy_shared(
    flat: &Flat,
    (source, from): (RawObject, usize),
    (target, to): (RawObject, usize),
    count: usize,
    rights: [Right; 2],
) {
    let (layout, stride, is_descending) = (&flat.layout, flat.layout.stride as usize, source == target && from < to);
    let (mut cells, mut markers) = ([0_u8; STRIPE_BYTES + MAX_MUTABLE_BYTES as usize], [0_u8; STRIPE_BYTES]);
    let (cells, markers, mut left) = (cells.as_mut_ptr(), markers.as_mut_ptr(), count);
    let locked_at = |array: RawObject, index: usize| array.0 + index * stride;
    while left > 0 {
        let in_stripe = |array, first: usize| match is_descending {
            true => locked_at(array, first + left - 1) % STRIPE_BYTES / stride + 1,
            false => (STRIPE_BYTES - locked_at(array, first + count - left) % STRIPE_BYTES).div_ceil(stride),
        };
        let run = left.min(in_stripe(source, from)).min(in_stripe(target, to));
        let [from, to] = [from, to].map(|first| first + if is_descending { left - run } else { count - left });
        left -= run;
        // SAFETY: the caller's promise, and a run fits the buffers. What a writer has torn is read again before any use.
        unsafe {
            let marker =
                |array: RawObject, at| array.field::<u8>(layout.marker_offset(at, array.array_length(model())));
            let read = || {
                source.field::<u8>(layout.payload_offset(from)).copy_to(cells, run * stride);
                marker(source, from).copy_to(markers, run);
            };
            let write = || {
                let start = layout.payload_offset(to);
                barriers::write_range(target, start..start + run * stride, || {
                    barriers::copy_elements(cells, target.field(start), run, stride)
                });
                markers.copy_to(marker(target, to), run);
            };
            match rights[0] {
                Right::Direct => read(),
                Right::Shared => Stripe::of(locked_at(source, from)).read(read),
            }
            match rights[1] {
                Right::Direct => write(),
                Right::Shared => {
                    ownership::note_store(target);
                    Stripe::of(locked_at(target, to)).write(write);
                }
            }
        }
    }
}
