//! Gives the fields of a class that is being defined their offsets, and says where the collector finds its references.

use classfile::{BasicType, ClassFile, FieldFlags, FieldType, Utf8};
use layout::flat::{self, FlatLayout, Protocol};
use layout::{FieldLayout, ReferenceRange};
use vmdata::{ObjectMap, ReferenceFields, ReferenceStrength};

use super::annotations::CONTENDED;
use super::flat::hidden_offset;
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

/// A class's fields, declared and injected, in the order of [`Class::all_fields`].
pub(super) struct PlacedFields {
    pub instance: FieldLayout,
    /// The offset of the owner word, which subclasses share.
    pub owner: Option<u32>,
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
        let mut placed = Self { instance, owner: superclass.and_then(|superclass| superclass.storage.owner), fields };
        placed.place(arena, &plans, is_padded(Annotations::read(&file.annotations, &file.pool, is_trusted)));
        placed
    }

    fn place(&mut self, arena: &Arena, plans: &[FieldPlan<'static>], is_contended: bool) {
        let model = model();
        let (mut instance_types, mut static_types, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        let mut groups = Vec::new();
        for (field, plan) in self.fields.iter().zip(plans) {
            let types = if field.flags.is_static() { &mut static_types } else { &mut instance_types };
            let before = types.len();
            match plan {
                Ok((class, protocol)) => types.extend(protocol.holder_fields(model, &class.cell_types())),
                Err(_) => types.push(field.descriptor.basic_type()),
            }
            counts.push(types.len() - before);
            groups.resize(instance_types.len(), field.group);
        }
        let needs_owner = self.owner.is_none() && plans.iter().any(|plan| matches!(plan, Ok((_, Protocol::Guarded))));
        instance_types.extend(needs_owner.then_some(flat::OWNER));
        groups.resize(instance_types.len(), 0);

        let instance_offsets = self.place_groups(&instance_types, &groups, is_contended);
        let static_offsets = FieldLayout::starting_at(super::mirror::statics_offset()).place(model, &static_types);
        if needs_owner {
            self.owner = instance_offsets.last().copied();
        }
        let (mut instance_offsets, mut static_offsets) = (&instance_offsets[..], &static_offsets[..]);
        for ((field, &plan), count) in self.fields.iter_mut().zip(plans).zip(counts) {
            let remaining = if field.flags.is_static() { &mut static_offsets } else { &mut instance_offsets };
            let offsets = remaining.split_off(..count).expect("an offset for each type");
            field.offset = if plan.is_ok() { hidden_offset(offsets[0]) } else { offsets[0] };
            field.flat = plan.map(|(class, protocol)| {
                let layout = FlatLayout::field(model, &class.cell_types(), protocol, offsets, self.owner);
                arena.keep(Flat { class, layout })
            });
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
            let placed = self.instance.place(model, &members().map(|index| types[index]).collect::<Vec<_>>());
            members().zip(placed).for_each(|(index, offset)| offsets[index] = offset);
        }
        self.instance.pad(padding);
        offsets
    }

    pub fn into_fields(self, holder: &'static Class) -> impl ExactSizeIterator<Item = Field> {
        self.fields.into_iter().enumerate().map(move |(index, field)| {
            let PlacedField { name, descriptor, flags, annotations, offset, flat, .. } = field;
            Field { holder, name, descriptor, flags, annotations, index: index as u16, offset, flat }
        })
    }

    pub fn object_map(
        &self,
        loader: &Loader,
        arena: &Arena,
        file: &ClassFile,
        superclass: Option<&Class>,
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
        let ranges = self.instance.references().iter().copied();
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
