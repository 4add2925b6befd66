//! Reads objects and flat values in place.
//!
//! No access to a flat slot spans a safepoint, so with the world stopped every slot is whole, and needs no protocol.

use classfile::BasicType;
use heap::{HeapSlot, RawObject};
use layout::ReferenceRange;
use layout::flat::{self, Protocol};
use metadata::{Class, Field, Flat, known, model};
use mutator::{Object, Thread, Value};
use vmdata::{LowAddress, ObjectMap};

/// An object as the language sees it: one on the heap, or a flat value inside one. It borrows the stopped world.
#[derive(Clone, Copy)]
pub struct HeapObject<'a> {
    class: &'a Class,
    /// Of the header, or of a flat value's null marker.
    address: usize,
    flat: Option<Cells<'a>>,
}

/// Where the [cells](Class::cells) of a flat value lie.
#[derive(Clone, Copy)]
struct Cells<'a> {
    base: usize,
    positions: &'a [u32],
}

impl<'a> HeapObject<'a> {
    /// # Safety
    /// `raw` is null or an object, and the world stays stopped for `'a`.
    #[inline]
    pub(super) unsafe fn at(raw: RawObject) -> Option<Self> {
        // SAFETY: the caller's promise, and every `ClassHead` is the start of a `Class`.
        let class = || unsafe { Class::at(heap::class_decoding::class_of(raw).address) };
        (!raw.is_null()).then(|| Self { class: class(), address: raw.0, flat: None })
    }

    /// An array's may be a [variant](Class::variant), which shares its name and mirror with the declared class.
    pub fn class(self) -> &'a Class {
        self.class
    }

    pub fn is_flat(self) -> bool {
        self.flat.is_some()
    }

    /// An address in the heap that no other object or flat value has. That of a flat value may be unaligned.
    pub fn address(self) -> usize {
        self.address
    }

    /// `None` for a flat value.
    pub fn to_handle(self, thread: &Thread) -> Option<Object> {
        // SAFETY: the world is still stopped.
        self.flat.is_none().then(|| unsafe { Object::from_raw(thread, RawObject(self.address)) })?
    }

    /// The bytes that it takes. Those of a flat value are part of its holder's.
    pub fn size(self) -> usize {
        match self.flat {
            Some(_) => (flat::payload_size(model(), &self.class.cell_types()) + model().size_of(flat::MARKER)) as usize,
            // SAFETY: it is an object of its class.
            None => unsafe { RawObject(self.address).size(RawObject(self.address).class(model()), model()) },
        }
    }

    /// The class that it stands for, if it is a `java.lang.Class`.
    pub fn mirrored(self) -> Option<&'a Class> {
        matches!(self.class.head.object_map, ObjectMap::Mirror { .. }).then(|| {
            let address = LowAddress(self.field(&known::class::VM_CLASS).primitive_bits() as u32);
            // SAFETY: the field is zero or has the class, which its mirror keeps alive.
            (!address.is_null()).then(|| unsafe { Class::at(address) })
        })?
    }

    /// The instance fields, those of its own class first. The ones that the VM injects have no [`Field::info`].
    pub fn fields(self) -> impl Iterator<Item = (&'a Field, Value<Self>)> {
        self.class.instance_fields().map(move |field| (field, self.own_field(field)))
    }

    /// The static fields that the class declares, if this is its mirror.
    pub fn static_fields(self) -> impl Iterator<Item = (&'a Field, Value<Self>)> {
        let statics = self.mirrored().into_iter().flat_map(Class::fields).filter(|field| field.flags.is_static());
        statics.map(move |field| (field, self.own_field(field)))
    }

    /// # Panics
    /// Unless it has the field. A static field belongs to its class's mirror.
    pub fn field(self, field: &'a Field) -> Value<Self> {
        let has_field = match field.flags.is_static() {
            true => self.mirrored() == Some(field.holder()),
            false => self.class.is_subtype_of(field.holder()),
        };
        assert!(has_field, "a {} has no field {field}", self.class);
        self.own_field(field)
    }

    fn own_field(self, field: &'a Field) -> Value<Self> {
        // SAFETY: the callers pass a field that it has.
        unsafe {
            let Some(Cells { base, positions }) = self.flat else {
                let is_short = RawObject(self.address).mark().is_short();
                let base = self.address - if is_short { field.displacement() as usize } else { 0 };
                return match field.flat() {
                    Ok(&Flat { short_index: Some(index), .. }) if is_short => {
                        let offset = self.class.head.short_start + index * model().reference_size();
                        read(base + offset as usize, BasicType::Reference)
                    }
                    Ok(flat) => slot(base, flat, 0, 1),
                    Err(_) => read(base + field.offset as usize, field.basic_type()),
                };
            };
            let positions = &positions[first_cell(self.class, field)..][..cell_count(field)];
            let first = base + positions[0] as usize;
            match field.flat() {
                Err(_) => read(first, field.basic_type()),
                // The word lies elsewhere than in a heap copy, but has the same insides.
                Ok(flat) if flat.layout.protocol == Protocol::Packed => {
                    slot(first - flat.layout.start as usize, flat, 0, 1)
                }
                Ok(flat) => flat_value(flat.class, first, Cells { base, positions: &positions[1..] }),
            }
        }
    }

    /// `None` unless it is an array.
    pub fn length(self) -> Option<usize> {
        // SAFETY: it is an array.
        self.class.is_array().then(|| unsafe { RawObject(self.address).array_length(model()) })
    }

    /// Empty unless it is an array.
    pub fn elements(self) -> impl ExactSizeIterator<Item = Value<Self>> {
        let (length, model) = (self.length().unwrap_or(0), model());
        let ty = self.class.component().map_or(BasicType::Reference, Class::basic_type);
        let (start, size) = (self.address + model.array_base(ty) as usize, model.size_of(ty) as usize);
        // SAFETY: the array has these elements.
        (0..length).map(move |index| unsafe {
            match self.class.storage.array().flat {
                Some(flat) => slot(self.address, flat, index, length),
                None => read(start + index * size, ty),
            }
        })
    }

    /// Copies the bytes of a primitive array from `offset` on, in the CPU's byte order.
    ///
    /// # Panics
    /// For any other object, and past the end.
    pub fn read_bytes(self, offset: usize, into: &mut [u8]) {
        let ty = self.class.component().filter(|it| it.is_primitive()).expect("a primitive array").basic_type();
        assert!(offset + into.len() <= self.length().unwrap_or(0) * model().size_of(ty) as usize);
        let start = RawObject(self.address).field::<u8>(model().array_base(ty) as usize + offset);
        // SAFETY: the range is inside the array, which no Rust slice overlaps.
        unsafe { start.copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) }
    }

    /// Visits what an object on the heap refers to, from its flat values and static fields too. This is much faster than
    /// going through its fields.
    pub(super) fn for_each_reference(self, mut visit: impl FnMut(RawObject)) {
        self.for_each_slot(|_, target| visit(target));
    }

    /// Stores what `replace` gives, if anything, in place of each object that this one refers to.
    ///
    /// # Safety
    /// No program and no compiled code can tell the two apart.
    pub(crate) unsafe fn replace_references(self, thread: &Thread, mut replace: impl FnMut(Self) -> Option<Object>) {
        // SAFETY: the slot is this object's, and holds an object.
        self.for_each_slot(|slot, target| unsafe {
            let new = Self::at(target).and_then(&mut replace).map(|new| RawObject(new.raw(thread).address()));
            new.filter(|&new| new != target).inspect(|&new| mutator::barriers::store(slot, new));
        });
    }

    /// Leaves out those that are null.
    #[inline]
    fn for_each_slot(self, mut visit: impl FnMut(HeapSlot, RawObject)) {
        debug_assert!(!self.is_flat());
        let (raw, model) = (RawObject(self.address), model());
        let mut run = |offset: usize, count: usize| {
            let slots = (0..count).map(|index| raw.slot(offset + index * model.reference_size() as usize));
            // SAFETY: the runs are those of the object map.
            slots
                .map(|slot| (slot, unsafe { slot.load(model) }))
                .filter(|it| !it.1.is_null())
                .for_each(|it| visit(it.0, it.1));
        };
        // SAFETY: it is an object.
        let fixed: &[ReferenceRange] = match unsafe { raw.class(model) }.object_map {
            ObjectMap::Instance { references } => references,
            ObjectMap::Reference { references, fields, .. } => {
                [fields.referent, fields.discovered].into_iter().for_each(|offset| run(offset as usize, 1));
                references
            }
            ObjectMap::Mirror { references, static_count_offset, .. } => {
                // SAFETY: the object map says that a mirror has the count there.
                let count = unsafe { raw.field::<u32>(static_count_offset as usize).read() };
                run(self.class.head.instance_size as usize, count as usize);
                references
            }
            ObjectMap::Array { element } if element.is_reference() => {
                return run(model.array_base(element) as usize, self.length().unwrap_or(0));
            }
            ObjectMap::FlatArray(elements) if elements.reference_count > 0 => {
                let ReferenceRange { offset, count } = elements.references();
                let starts = (offset as usize..).step_by(elements.stride.into()).take(self.length().unwrap_or(0));
                return starts.for_each(|start| run(start, count as usize));
            }
            ObjectMap::Array { .. } | ObjectMap::FlatArray(_) => &[],
        };
        fixed.iter().for_each(|range| run(range.offset as usize, range.count as usize));
    }
}

/// The length of [`Field::cells`].
fn cell_count(field: &Field) -> usize {
    match field.flat() {
        Ok(flat) if flat.layout.protocol != Protocol::Packed => 1 + flat.layout.positions.len(),
        _ => 1,
    }
}

/// Where a field's cells start among those of a class that has it.
fn first_cell(class: &Class, field: &Field) -> usize {
    let is_earlier = |other: &&Field| match other.holder() == field.holder() {
        true => other.index < field.index,
        false => field.holder().is_subtype_of(other.holder()),
    };
    class.instance_fields().filter(is_earlier).map(cell_count).sum()
}

/// # Safety
/// The object at `holder` has `length` slots of this layout, and the world stays stopped for `'a`.
unsafe fn slot<'a>(holder: usize, flat: &'a Flat<'a>, index: usize, length: usize) -> Value<HeapObject<'a>> {
    let cells = Cells { base: holder + flat.layout.payload_offset(index), positions: &flat.layout.positions };
    // SAFETY: the caller's promise.
    unsafe { flat_value(flat.class, holder + flat.layout.marker_offset(index, length), cells) }
}

/// # Safety
/// A flat value of the class has its marker and cells there, and the world stays stopped for `'a`.
unsafe fn flat_value<'a>(class: &'a Class, marker: usize, cells: Cells<'a>) -> Value<HeapObject<'a>> {
    // SAFETY: the caller's promise.
    let is_present = unsafe { read(marker, flat::MARKER) }.primitive_bits() != 0;
    Value::Reference(is_present.then_some(HeapObject { class, address: marker, flat: Some(cells) }))
}

/// # Safety
/// The heap has a variable of the type there, and the world stays stopped for `'a`.
#[inline]
unsafe fn read<'a>(address: usize, ty: BasicType) -> Value<HeapObject<'a>> {
    let at = RawObject(address);
    // SAFETY: the caller's promise.
    unsafe {
        if ty.is_reference() {
            return Value::Reference(HeapObject::at(HeapSlot(address).load(model())));
        }
        let bits = match model().size_of(ty) {
            1 => at.field::<u8>(0).read().into(),
            2 => at.field::<u16>(0).read().into(),
            4 => at.field::<u32>(0).read().into(),
            _ => at.field::<u64>(0).read(),
        };
        Value::from_primitive_bits(ty, bits)
    }
}
