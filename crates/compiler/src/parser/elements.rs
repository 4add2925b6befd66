//! `aaload` and `aastore`, on arrays that may be flat or null-restricted, and the creation of arrays of values.
//!
//! Each layout in the site's profile gets code in line, and any other deoptimizes. If the site has seen too many
//! layouts, the others go to a runtime call instead.
//!
//! An array that holds references does so for good. That one is flat holds for as long as the frame has the array and is not
//! deoptimized, so its class is tested once like any other.

use super::flat::{FlatSlot, Position};
use super::{Parser, Step, Stop};
use crate::builder::RARE;
use crate::environment::{Class, ElementProfile, FlatInfo};
use crate::ir::{Cond, DeoptReason, Elements, HighOp, Op, RefType, Test, Type, Value};
use abi::code_metadata::Assumption;
use classfile::BasicType;
use smallvec::smallvec;
use vmdata::RuntimeCall;

/// Compiled code makes flat arrays up to this length itself. The runtime may prefer references for a longer one.
const MAX_INLINE_LENGTH: i64 = 512;

#[derive(Clone, Copy)]
enum Layout {
    References,
    /// A flat or null-restricted array of this class.
    Special(Class),
    Unknown,
}

impl Parser<'_, '_> {
    pub(super) fn load_reference_element(&mut self, array: Value, index: Value) -> Step<Value> {
        let profile = self.element_profile(array);
        let component = self.type_of(array).class.and_then(|class| self.unit.cache.class(class).component);
        let (expected, is_generic) = (self.expected_element(array, profile), self.is_generic(array));
        self.by_layout(array, profile, |parser, layout, is_merged| {
            let flat = match layout {
                Layout::Special(class) => parser.unit.cache.class(class).flat_elements,
                _ => None,
            };
            let mut element = match (layout, flat) {
                (Layout::Unknown, _) => parser.load_in_runtime(array, Position::Element(index)),
                (_, None) => parser.load_plain_element(array, index, BasicType::Reference),
                (_, Some(flat)) => {
                    if is_generic && parser.countdown.is_none() {
                        parser.unit.assume(Assumption::ReadsFlat { class: flat.class });
                    }
                    let slot = parser.slot_of(array, Position::Element(index), flat);
                    parser.load_flat(slot, profile.null_seen)?
                }
            };
            parser.refine(element, parser.unit.lattice.declared(component));
            if let Some(class) = expected.filter(|_| flat.is_none()) {
                element = parser.cast(element, class, |parser, test| parser.guard(test, DeoptReason::ElementClass))?;
            }
            if is_merged {
                parser.allow_escape(&[element]);
            }
            Ok(element)
        })
    }

    /// Whether the array's declared type leaves open what it holds.
    fn is_generic(&self, array: Value) -> bool {
        let component = self.type_of(array).class.and_then(|class| self.unit.cache.class(class).component);
        self.unit.lattice.value_class(self.unit.lattice.declared(component)).is_none()
    }

    /// The one value class whose flat arrays generic code has seen. Speculating that the other arrays hold it too lets the
    /// flat values stay off the heap where the two ways merge.
    fn expected_element(&self, array: Value, profile: ElementProfile) -> Option<Class> {
        let mut classes =
            profile.special.into_iter().flatten().map(|seen| Some(self.unit.cache.class(seen).flat_elements?.class));
        let first = classes.next()?.filter(|&first| classes.all(|other| other == Some(first)));
        first.filter(|_| self.is_generic(array) && !self.has_failed(DeoptReason::ElementClass))
    }

    /// A generic array that is given another object than one of its values takes the way back, in the runtime.
    fn store_in_generic(&mut self, array: Value, index: Value, value: Value, flat: FlatInfo) -> Step<Value> {
        let slot = FlatSlot { is_generic: true, ..self.slot_of(array, Position::Element(index), flat) };
        if !self.has_failed(DeoptReason::ElementClass) {
            let value = self.cast(value, flat.class, |parser, test| parser.guard(test, DeoptReason::ElementClass))?;
            return self.store_flat(slot, value).map(|()| array);
        }
        let is_present = self.non_null(value);
        let fits = self.choose(is_present, 0.9, |it| Ok(it.is_instance(value, flat.class)), |it| Ok(it.unit.int(1)))?;
        let fits = self.unit.test(Cond::Ne, fits, 0);
        let in_runtime = |parser: &mut Self| {
            parser.store_in_runtime(array, slot.position, value);
            Ok(array)
        };
        self.choose(fits, 1.0 - RARE, |parser| parser.store_flat(slot, value).map(|()| array), in_runtime)
    }

    pub(super) fn store_reference_element(&mut self, array: Value, index: Value, value: Value) -> Step {
        let (profile, position) = (self.element_profile(array), Position::Element(index));
        let stored = self.by_layout(array, profile, |parser, layout, _| {
            let info = match layout {
                Layout::Unknown => {
                    parser.store_in_runtime(array, position, value);
                    return Ok(array);
                }
                Layout::Special(class) => Some(parser.unit.cache.class(class)),
                Layout::References => None,
            };
            if info.as_ref().is_some_and(|info| info.is_null_restricted) {
                parser.check_null(value)?;
            }
            let (flat, component) = info.map_or((None, None), |info| (info.flat_elements, info.component));
            if let Some(flat) = flat.filter(|flat| component != Some(flat.class)) {
                return parser.store_in_generic(array, index, value, flat);
            }
            parser.check_array_store(array, value)?;
            match flat {
                Some(flat) => {
                    let slot = parser.slot_of(array, position, flat);
                    parser.store_flat(slot, value)?;
                }
                None => parser.store_plain_element(array, index, BasicType::Reference, value),
            }
            Ok(array)
        });
        stored.map(drop)
    }

    /// The site's profile, without what the array's type rules out.
    fn element_profile(&self, array: Value) -> ElementProfile {
        let ty = self.type_of(array);
        let plain = ElementProfile { has_references: true, ..ElementProfile::default() };
        if !self.unit.lattice.may_be_special_array(ty) {
            return plain;
        }
        let mut profile = self.unit.env.element_site(self.scope.method, self.scope.bci);
        for seen in &mut profile.special {
            *seen = seen.filter(|&seen| ty.class.is_none_or(|known| self.unit.env.is_subtype(seen, known)));
        }
        let has_seen_any = profile.has_references || profile.special != [None; 2];
        let expected = ty.exact_class().or(ty.class.and_then(|class| self.unit.cache.class(class).flat_variant));
        // A site in a generic method has seen the arrays of all its callers.
        if ty.exact || profile.special == [None; 2] && (profile.has_others || !has_seen_any) {
            profile.null_seen |= !has_seen_any;
            profile.special[0] = expected;
        }
        profile.has_references |= profile.special == [None; 2];
        profile
    }

    /// Builds `access` for each layout that the array is expected to have, and tells it if the results will be merged.
    fn by_layout(
        &mut self,
        array: Value,
        mut profile: ElementProfile,
        mut access: impl FnMut(&mut Self, Layout, bool) -> Step<Value>,
    ) -> Step<Value> {
        let ty = self.type_of(array);
        match ty.exact_class() {
            _ if !self.unit.lattice.may_be_special_array(ty) => return access(self, Layout::References, false),
            Some(class) => return access(self, Layout::Special(class), false),
            None => {}
        }
        // Generic code fails in order to be moved to a copy. Where that does not help, its profile says so.
        profile.has_others |= self.has_failed(DeoptReason::Layout) && !self.is_generic(array);
        let mut layouts: Vec<Layout> = profile.special.into_iter().flatten().map(Layout::Special).collect();
        layouts.extend((profile.has_references || profile.has_others).then_some(Layout::References));
        layouts.extend(profile.has_others.then_some(Layout::Unknown));
        let (is_merged, mut exits) = (layouts.len() > 1, Vec::new());
        for arrays in profile.special.into_iter().flatten().filter(|_| is_merged) {
            self.unit.assume(Assumption::MergesLayout { arrays });
        }
        for (position, &layout) in layouts.iter().enumerate() {
            let test = match layout {
                Layout::Special(class) => Some(self.has_class(array, class)),
                Layout::References => Some(self.holds_references(array)),
                Layout::Unknown => None,
            };
            let [matches, rest] = match test {
                Some(test) if position + 1 < layouts.len() => {
                    self.branch(test, if matches!(layout, Layout::References) { 0.99 } else { 0.6 })
                }
                _ => [Some(self.unit.block), None],
            };
            let exit = self.follow(matches, |parser| {
                if let (Some(test), None) = (test, rest) {
                    parser.guard(test, DeoptReason::Layout)?;
                }
                access(parser, layout, is_merged)
            })?;
            exits.extend(exit.map(|(block, result)| (block, smallvec![result])));
            let Some(rest) = rest else { break };
            self.unit.block = rest;
        }
        if exits.is_empty() { Err(Stop::PathEnded) } else { Ok(self.merge(&exits)[0]) }
    }

    /// The test that an object, which is not null, is no flat or null-restricted array.
    pub(super) fn holds_references(&mut self, object: Value) -> Test {
        let is_special = match self.unit.lattice.may_be_special_array(self.type_of(object)) {
            true => self.unit.emit(Op::High(HighOp::IsSpecialArray), Type::I32, &[object]),
            false => self.unit.int(0),
        };
        self.unit.test(Cond::Eq, is_special, 0)
    }

    /// The test that the runtime need not be asked for the layout of an `Object[]` of this length, if it ever needs to.
    pub(super) fn is_too_short_to_be_flat(&mut self, length: Value) -> Option<Test> {
        self.unit.settings.least_generic_length.map(|least| self.unit.test(Cond::ULt, length, least.into()))
    }

    /// An array of this declared class, flat if its component allows.
    pub(super) fn new_array_of_class(&mut self, class: Class, length: Value) -> Step<Value> {
        let (info, state) = (self.unit.cache.class(class), self.state_before());
        let variant = info.flat_variant.zip(info.component).filter(|it| self.unit.cache.class(it.1).has_flat_arrays);
        let is_of_objects = info.component == Some(self.unit.settings.object_class);
        let plain = |parser: &mut Self| {
            let address = parser.unit.graph.address(class);
            parser.allocate_array(address, info.element.expect("an array class"), length)
        };
        let longest = match (variant, self.unit.settings.least_generic_length) {
            (Some((_, component)), _) => {
                self.unit.assume(Assumption::MakesFlatArrays { class: component });
                MAX_INLINE_LENGTH
            }
            (None, Some(least)) if is_of_objects => i64::from(least) - 1,
            _ => return Ok(plain(self)),
        };
        let is_short = self.unit.test(Cond::ULe, length, longest);
        let short = |parser: &mut Self| {
            let Some((variant, _)) = variant else { return Ok(plain(parser)) };
            let flat = parser.unit.cache.class(variant).flat_elements.expect("a flat variant");
            let cells: Vec<_> = parser.unit.cache.value_fields(flat.class).iter().map(|field| field.ty).collect();
            let op = Op::AllocateArray(Elements::Flat(flat.layout.elements(&cells)));
            let args = [parser.unit.graph.address(variant), length];
            let array = parser.unit.effect(op, Type::Ref, &args, Some(state));
            parser.unit.graph.types[array] = RefType::instance(variant);
            parser.own_new_object(array, variant);
            Ok(array)
        };
        let long = |parser: &mut Self| {
            let args = [parser.unit.graph.address(class), length];
            let array = parser.unit.effect(Op::CallRuntime(RuntimeCall::NewValueArray), Type::Ref, &args, Some(state));
            parser.unit.graph.types[array] = RefType { non_null: true, ..parser.unit.lattice.declared(Some(class)) };
            Ok(array)
        };
        self.choose(is_short, 1.0 - 100.0 * RARE, short, long)
    }
}
