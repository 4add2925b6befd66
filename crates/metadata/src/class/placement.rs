//! Gives the fields of a class that is being defined their offsets, and says where the collector finds its references.

use std::collections::BTreeSet;

use classfile::{BasicType, ClassFile, ClassFlags, FieldFlags, FieldType, Utf8};
use layout::flat::{self, FlatLayout, Protocol};
use layout::{FieldLayout, ReferenceRange, SparedWords};
use smallvec::{SmallVec, smallvec};
use vmdata::{ClassHead, ObjectMap, ReferenceFields, ReferenceStrength};

use super::annotations::CONTENDED;
use super::flat::hidden_offset;
use super::wide::WideArea;
use super::{Annotations, Class, Field, FieldPlan, Flat, Loader, NotFlat, unsafe_offsets};
use crate::arena::Arena;
use crate::injected::injected_fields;
use crate::{config, model};

struct PlacedField {
    name: Utf8<'static>,
    descriptor: FieldType<'static>,
    flags: FieldFlags,
    annotations: Annotations,
    offset: u32,
    unsafe_offset: u32,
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
        short_index: Option<u32>,
    ) -> &'a [u32] {
        let offsets = remaining.split_off(..self.types(plan).len()).expect("an offset for each type");
        self.unsafe_offset = offsets[0];
        self.offset = if plan.is_ok() { hidden_offset(offsets[0], short_index.is_some()) } else { offsets[0] };
        self.flat = plan.map(|(class, protocol)| {
            let layout = FlatLayout::field(model(), &class.cell_types(), protocol, offsets, owner);
            arena.keep(Flat { class, layout, short_index })
        });
        offsets
    }
}

/// A class's fields, declared and injected, in the order of [`Class::all_fields`].
pub(super) struct PlacedFields {
    /// All instance fields but the wide ones.
    pub instance: FieldLayout,
    pub wide: Option<WideArea>,
    fields: Vec<PlacedField>,
    /// The words by which `Unsafe` knows the wide fields.
    spared: SparedWords,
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
            unsafe_offset: 0,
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
        let wide = superclass.and_then(|superclass| superclass.storage.wide.as_ref()).map(|wide| wide.area.clone());
        let mut placed = Self { instance, wide, fields, spared: unsafe_offsets::spared_for(superclass) };
        // Only a final class is sure to have no subclass. The other classes with strict fields are value classes.
        let is_record = !file.flags.is_value_class()
            && file.flags.contains(ClassFlags::FINAL)
            && superclass.is_some_and(|it| it.name == "java/lang/Record");
        let is_wide = |plan: &FieldPlan| {
            plan.is_ok_and(|(class, protocol)| {
                let is_packable = Protocol::choose(model(), &class.cell_types(), false) == Some(Protocol::Packed);
                protocol == Protocol::Guarded || is_record && !is_packable
            })
        };
        let (wide, narrow): (Vec<_>, Vec<_>) = plans.into_iter().enumerate().partition(|(_, plan)| is_wide(plan));
        placed.place(arena, &narrow, is_padded(Annotations::read(&file.annotations, &file.pool, is_trusted)));
        placed.place_wide(arena, &wide);
        placed
    }

    /// What the class adds to [`ClassHead::flat_offsets`].
    pub fn flat_offsets(&self) -> u32 {
        let flat = self.fields.iter().filter(|field| field.flat.is_ok());
        flat.fold(0, |filter, field| filter | ClassHead::flat_offset_bit(field.unsafe_offset))
    }

    /// Each plan comes with the index of its field.
    fn place(&mut self, arena: &Arena, plans: &[(usize, FieldPlan<'static>)], is_contended: bool) {
        let (mut instance_types, mut static_types, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        for &(index, plan) in plans {
            let field = &self.fields[index];
            if field.flags.is_static() { &mut static_types } else { &mut instance_types }.extend(field.types(plan));
            groups.resize(instance_types.len(), field.group);
        }
        let instance_offsets = self.place_groups(&instance_types, &groups, is_contended);
        let static_offsets = FieldLayout::starting_at(super::mirror::statics_offset()).place(model(), &static_types);
        let (mut instance_offsets, mut static_offsets) = (&instance_offsets[..], &static_offsets[..]);
        let mut flat = Vec::new();
        for &(index, plan) in plans {
            let field = &mut self.fields[index];
            let remaining = if field.flags.is_static() { &mut static_offsets } else { &mut instance_offsets };
            let cells = field.settle(arena, plan, remaining, None, None);
            flat.extend(plan.is_ok().then_some((index, cells)));
        }
        if !flat.is_empty() {
            let plain = self.fields.iter().filter(|field| field.flat.is_err() && !field.flags.is_static());
            let plain: BTreeSet<_> = plain.map(|field| field.offset).collect();
            for (index, cells) in flat {
                self.fields[index].unsafe_offset = unsafe_offsets::of_flat_field(cells.iter().copied(), &plain);
            }
        }
    }

    fn place_wide(&mut self, arena: &Arena, plans: &[(usize, FieldPlan<'static>)]) {
        if plans.is_empty() {
            return;
        }
        let area = self.wide.get_or_insert_with(|| WideArea::after(&self.instance));
        let mut types: Vec<_> = plans.iter().flat_map(|&(index, plan)| self.fields[index].types(plan)).collect();
        let needs_owner = area.owner.is_none() && plans.iter().any(|plan| matches!(plan.1, Ok((_, Protocol::Guarded))));
        types.extend(needs_owner.then_some(flat::OWNER));
        let offsets = area.layout.place(model(), &types);
        if needs_owner {
            area.owner = offsets.last().copied();
        }
        let mut remaining = &offsets[..];
        // A new owner word may be the last of the object, so it counts as a cell of one field.
        let mut owner = area.owner.filter(|_| needs_owner);
        for &(index, plan) in plans {
            let field = &mut self.fields[index];
            let cells = field.settle(arena, plan, &mut remaining, area.owner, Some(area.count));
            let offset = unsafe_offsets::of_flat_field(cells.iter().copied().chain(owner.take()), &BTreeSet::new());
            field.unsafe_offset = self.spared.add(offset + area.shift(&self.instance));
            area.count += 1;
        }
    }

    /// Places the instance fields, with padding around each contended group, and around all of a contended class.
    fn place_groups(&mut self, types: &[BasicType], groups: &[usize], is_contended: bool) -> Vec<u32> {
        let (model, padding) = (model(), config().contended_padding as u32);
        let last = groups.iter().copied().max().unwrap_or(0);
        if last == 0 && !is_contended {
            return self.instance.place_around(model, types, &self.spared);
        }
        let mut offsets = vec![0; types.len()];
        for group in 0..=last {
            if group > 0 || is_contended {
                self.instance.pad(padding);
            }
            let members = || (0..types.len()).filter(|&index| groups[index] == group);
            let group_types: Vec<_> = members().map(|index| types[index]).collect();
            let placed = self.instance.place_around(model, &group_types, &self.spared);
            members().zip(placed).for_each(|(index, offset)| offsets[index] = offset);
        }
        self.instance.pad(padding);
        offsets
    }

    pub fn into_fields(self, holder: &'static Class) -> impl ExactSizeIterator<Item = Field> {
        self.fields.into_iter().enumerate().map(move |(index, field)| {
            let PlacedField { name, descriptor, flags, annotations, offset, unsafe_offset, flat, .. } = field;
            Field { holder, name, descriptor, flags, annotations, index: index as u16, offset, unsafe_offset, flat }
        })
    }

    /// `wide` are the references where the wide fields are.
    pub fn object_map(
        &self,
        loader: &Loader,
        arena: &Arena,
        file: &ClassFile,
        superclass: Option<&Class>,
        wide: &[ReferenceRange],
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
        let ranges = [self.instance.references(), wide].concat().into_iter();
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
