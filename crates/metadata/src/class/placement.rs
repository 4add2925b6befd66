//! Gives the fields of a class that is being defined their offsets, and says where the collector finds its references.

use std::collections::BTreeSet;

use classfile::{BasicType, ClassFile, FieldFlags, FieldType, Utf8};
use layout::flat::{self, FlatLayout, Protocol};
use layout::{FieldLayout, ReferenceRange, WideArea};
use smallvec::{SmallVec, smallvec};
use vmdata::{ClassHead, ObjectMap, ReferenceFields, ReferenceStrength};

use super::annotations::CONTENDED;
use super::wide::WideFields;
use super::{Annotations, Class, Field, FieldPlan, Flat, Loader, NotFlat};
use crate::arena::Arena;
use crate::injected::injected_fields;
use crate::{config, model};

struct PlacedField {
    name: Utf8<'static>,
    descriptor: FieldType<'static>,
    flags: FieldFlags,
    annotations: Annotations,
    offset: u32,
    flat: Result<&'static Flat<'static>, NotFlat>,
    /// The number of its group of `@Contended` fields, counted from one. Other fields have zero.
    group: usize,
}

impl PlacedField {
    /// The variables that it needs in its holder.
    fn types(&self, plan: FieldPlan) -> SmallVec<[BasicType; 1]> {
        match plan {
            Ok((class, protocol)) => protocol.holder_fields(model(), &class.cell_types()).into(),
            Err(_) => smallvec![self.descriptor.basic_type()],
        }
    }

    /// Takes the offsets of those variables from the start of `remaining`, and returns them.
    fn settle<'a>(
        &mut self,
        arena: &Arena,
        plan: FieldPlan<'static>,
        remaining: &mut &'a [u32],
        owner: Option<u32>,
        (short_index, displacement): (Option<u32>, u32),
    ) -> &'a [u32] {
        let offsets = remaining.split_off(..self.types(plan).len()).expect("an offset for each type");
        self.offset = offsets[0];
        self.flat = plan.map(|(class, protocol)| {
            let layout = FlatLayout::field(model(), &class.cell_types(), protocol, offsets, owner);
            arena.keep(Flat { class, layout, short_index, displacement })
        });
        offsets
    }
}

/// The cell whose offset a flat field takes for its own. Layout tools such as JOL take the field for a reference there, and
/// derive the object's size from the last one. So it is the last cell that is aligned, with none of the `plain` fields in its word.
fn representative(cells: impl Iterator<Item = u32>, plain: &BTreeSet<u32>) -> u32 {
    let word = model().reference_size();
    let rank = |&offset: &u32| (offset % word == 0, plain.range(offset..offset + word).next().is_none(), offset);
    cells.max_by_key(rank).expect("a marker at least")
}

/// A class's fields, declared and injected, in the order of [`Class::all_fields`].
pub(super) struct PlacedFields {
    /// All instance fields but the wide ones, as a short instance has them.
    pub instance: FieldLayout,
    /// The offset of the owner word.
    pub owner: Option<u32>,
    area: WideArea,
    wide_count: u32,
    fields: Vec<PlacedField>,
}

impl PlacedFields {
    /// There is a plan for each field of the file.
    pub fn new(
        loader: &Loader,
        arena: &Arena,
        file: &'static ClassFile<'static>,
        superclass: Option<&Class>,
        is_trusted: bool,
        mut plans: Vec<FieldPlan<'static>>,
    ) -> Self {
        let unplaced = |name, descriptor, flags, annotations| PlacedField {
            name,
            descriptor,
            flags,
            annotations,
            offset: 0,
            flat: Err(NotFlat::NoValue),
            group: 0,
        };
        // A value class gets no padding: its fields are copied and compared as a whole, and never written.
        let is_padded =
            |annotations: Annotations| annotations.contains(Annotations::CONTENDED) && !file.flags.is_value_class();
        assert_eq!(plans.len(), file.fields.len());
        let (mut fields, mut groups) = (Vec::new(), Vec::new());
        for field in &file.fields {
            let annotations = Annotations::read(&field.annotations, &file.pool, is_trusted);
            let mut placed = unplaced(field.name, field.descriptor, field.flags, annotations);
            if is_padded(annotations) && !field.flags.is_static() {
                // A field that names no group is alone in one.
                let name =
                    field.annotations.string_element(&file.pool, CONTENDED).filter(|it| !it.as_bytes().is_empty());
                let known = groups.iter().position(|&other| name.is_some() && other == name);
                groups.extend(known.is_none().then_some(name));
                placed.group = known.map_or(groups.len(), |index| index + 1);
            }
            fields.push(placed);
        }
        for &(name, ty) in if loader.is_boot() { injected_fields(file.name) } else { &[] } {
            let primitive = || Utf8(arena.copy_bytes(&[ty.descriptor_char()]));
            let descriptor =
                FieldType::new(if ty.is_reference() { Utf8::new("Ljava/lang/Object;") } else { primitive() });
            plans.push(Err(NotFlat::NoValue));
            fields.push(unplaced(Utf8::new(name), descriptor, FieldFlags::PRIVATE, Annotations::empty()));
        }
        let inherited = superclass.and_then(|superclass| superclass.instance_layout.as_deref().cloned());
        let instance = inherited.unwrap_or_else(|| FieldLayout::starting_at(model().header_size()));
        let wide = superclass.and_then(|superclass| superclass.storage.wide.as_ref());
        let (area, wide_count) = wide.map(|wide| (wide.area.clone(), wide.count)).unwrap_or_default();
        let owner = superclass.and_then(|superclass| superclass.storage.owner);
        let mut placed = Self { instance, owner, area, wide_count, fields };
        let is_wide = |plan: &FieldPlan| {
            plan.is_ok_and(|(class, protocol)| match protocol {
                Protocol::Packed => false,
                Protocol::Guarded => true,
                Protocol::Plain if file.flags.is_value_class() => false,
                // After other wide fields, the cells of a narrow one could be displaced by different amounts.
                Protocol::Plain => {
                    wide.is_some() || Protocol::choose(model(), &class.cell_types(), false) != Some(Protocol::Packed)
                }
            })
        };
        let (wide, narrow): (Vec<_>, Vec<_>) = plans.into_iter().enumerate().partition(|(_, plan)| is_wide(plan));
        placed.place(arena, &narrow, is_padded(Annotations::read(&file.annotations, &file.pool, is_trusted)));
        placed.place_wide(arena, &wide);
        placed
    }

    pub fn wide_fields(&self) -> Option<WideFields> {
        (self.wide_count > 0).then(|| WideFields::new(self.area.clone(), self.instance.clone(), self.wide_count))
    }

    /// What the class adds to [`ClassHead::flat_offsets`].
    pub fn flat_offsets(&self) -> u32 {
        let flat = self.fields.iter().filter(|field| field.flat.is_ok());
        flat.fold(0, |filter, field| filter | ClassHead::flat_offset_bit(field.offset))
    }

    /// Each plan comes with the index of its field.
    fn place(&mut self, arena: &Arena, plans: &[(usize, FieldPlan<'static>)], is_contended: bool) {
        let (mut instance_types, mut static_types, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        for &(index, plan) in plans {
            let field = &self.fields[index];
            if field.flags.is_static() { &mut static_types } else { &mut instance_types }.extend(field.types(plan));
            groups.resize(instance_types.len(), field.group);
        }
        let mut instance_offsets = self.place_groups(&instance_types, &groups, is_contended);
        instance_offsets.iter_mut().for_each(|offset| *offset = self.area.long_offset(*offset));
        let static_offsets = FieldLayout::starting_at(super::mirror::statics_offset()).place(model(), &static_types);
        let (mut instance_offsets, mut static_offsets) = (&instance_offsets[..], &static_offsets[..]);
        let mut flat = Vec::new();
        for &(index, plan) in plans {
            let field = &mut self.fields[index];
            let remaining = if field.flags.is_static() { &mut static_offsets } else { &mut instance_offsets };
            // Where there is a displacement, a flat field that is not wide is one word.
            let displacement = remaining[0] - self.area.short_offset(remaining[0]);
            let cells = field.settle(arena, plan, remaining, None, (None, displacement));
            flat.extend(plan.is_ok().then_some((index, cells)));
        }
        if !flat.is_empty() {
            let plain = self.fields.iter().filter(|field| field.flat.is_err() && !field.flags.is_static());
            let plain: BTreeSet<_> = plain.map(|field| field.offset).collect();
            for (index, cells) in flat {
                self.fields[index].offset = representative(cells.iter().copied(), &plain);
            }
        }
    }

    fn place_wide(&mut self, arena: &Arena, plans: &[(usize, FieldPlan<'static>)]) {
        if plans.is_empty() {
            return;
        }
        let needs_owner = self.owner.is_none() && plans.iter().any(|plan| matches!(plan.1, Ok((_, Protocol::Guarded))));
        let cells = plans.iter().flat_map(|&(index, plan)| self.fields[index].types(plan));
        let types: Vec<_> = needs_owner.then_some(flat::OWNER).into_iter().chain(cells).collect();
        let offsets = self.area.add_block(model(), &self.instance, &types);
        let mut remaining = &offsets[..];
        // A new owner word may be the last of the object, so it counts as a cell of one field.
        let mut new_owner = needs_owner.then(|| *remaining.split_off_first().expect("an offset for each type"));
        self.owner = self.owner.or(new_owner);
        for &(index, plan) in plans {
            let field = &mut self.fields[index];
            let cells = field.settle(arena, plan, &mut remaining, self.owner, (Some(self.wide_count), 0));
            field.offset = representative(cells.iter().copied().chain(new_owner.take()), &BTreeSet::new());
            self.wide_count += 1;
        }
    }

    /// Places the instance fields, with padding around each contended group, and around all of a contended class.
    fn place_groups(&mut self, types: &[BasicType], groups: &[usize], is_contended: bool) -> Vec<u32> {
        let (model, padding) = (model(), config().contended_padding as u32);
        let last = groups.iter().copied().max().unwrap_or(0);
        if last == 0 && !is_contended {
            return self.instance.place(model, types);
        }
        let mut offsets = vec![0; types.len()];
        for group in 0..=last {
            if group > 0 || is_contended {
                self.instance.pad(padding);
            }
            let members = || (0..types.len()).filter(|&index| groups[index] == group);
            let group_types: Vec<_> = members().map(|index| types[index]).collect();
            let placed = self.instance.place(model, &group_types);
            members().zip(placed).for_each(|(index, offset)| offsets[index] = offset);
        }
        self.instance.pad(padding);
        offsets
    }

    pub fn into_fields(self, holder: &'static Class) -> impl ExactSizeIterator<Item = Field> {
        self.fields.into_iter().enumerate().map(move |(index, field)| {
            let PlacedField { name, descriptor, flags, annotations, offset, flat, .. } = field;
            Field {
                holder,
                name,
                descriptor,
                flags,
                annotations,
                index: index as u16,
                offset,
                flat,
                written_late: 0.into(),
            }
        })
    }

    pub fn object_map(
        &self,
        loader: &Loader,
        arena: &Arena,
        file: &ClassFile,
        superclass: Option<&Class>,
        ranges: &[ReferenceRange],
    ) -> ObjectMap {
        let offset =
            |wanted: &str| self.fields.iter().find(|field| field.name == wanted).expect("a field of the JDK").offset;
        let boot_name = if loader.is_boot() { file.name.as_bytes() } else { b"" };
        let inherited = match superclass.map(|superclass| superclass.head.object_map) {
            Some(ObjectMap::Reference { strength, fields, .. }) => Some((strength, fields)),
            _ => None,
        };
        let with_strength = |strength| inherited.map(|(_, fields)| (strength, fields));
        let reference = match boot_name {
            b"java/lang/ref/Reference" => {
                let fields = ReferenceFields {
                    referent: offset("referent"),
                    next: offset("next"),
                    discovered: offset("discovered"),
                };
                Some((ReferenceStrength::Weak, arena.keep(fields)))
            }
            b"java/lang/ref/SoftReference" => with_strength(ReferenceStrength::Soft),
            b"java/lang/ref/FinalReference" => with_strength(ReferenceStrength::Final),
            b"java/lang/ref/PhantomReference" => with_strength(ReferenceStrength::Phantom),
            _ => inherited,
        };
        let ranges = ranges.iter().copied();
        if let Some((strength, fields)) = reference {
            let size = model().reference_size();
            let strong: Vec<_> = ranges
                .flat_map(|range| (0..range.count).map(move |index| range.offset + index * size))
                .filter(|&offset| offset != fields.referent && offset != fields.discovered)
                .map(|offset| ReferenceRange { offset, count: 1 })
                .collect();
            return ObjectMap::Reference { references: arena.put_all(strong.into_iter()), strength, fields };
        }
        let references = arena.put_all(ranges);
        match boot_name {
            b"java/lang/Class" => ObjectMap::Mirror {
                references,
                size_offset: offset("vm.size"),
                static_count_offset: offset("vm.staticReferences"),
            },
            _ => ObjectMap::Instance { references },
        }
    }
}
