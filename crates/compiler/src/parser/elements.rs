//! `aaload` and `aastore`, on arrays that may be flat or null-restricted, and the creation of arrays of values.
//!
//! Each layout in the site's profile gets code in line, and any other deoptimizes. If the site has seen too many
//! layouts, the others go to a runtime call instead.

use super::flat::{FlatSlot, Position};
use super::{Parser, Step, Stop};
use crate::builder::RARE;
use crate::environment::{Class, ElementProfile};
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
        self.by_layout(array, profile, |parser, layout, is_merged| {
            let flat = match layout {
                Layout::Special(class) => parser.unit.cache.class(class).flat_elements,
                _ => None,
            };
            let element = match (layout, flat) {
                (Layout::Unknown, _) => parser.load_in_runtime(array, Position::Element(index)),
                (_, None) => parser.load_plain_element(array, index, BasicType::Reference),
                (_, Some(flat)) => {
                    let slot = FlatSlot { holder: array, position: Position::Element(index), flat };
                    parser.load_flat(slot, profile.null_seen)?
                }
            };
            parser.refine(element, parser.unit.lattice.declared(component));
            if is_merged {
                parser.allow_escape(&[element]);
            }
            Ok(element)
        })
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
            parser.check_array_store(array, value)?;
            match info.and_then(|info| info.flat_elements) {
                Some(flat) => parser.store_flat(FlatSlot { holder: array, position, flat }, value)?,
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
        let is_flat_outlived = self.has_outlived_flat_arrays(&profile);
        if is_flat_outlived && !self.has_failed(DeoptReason::Steering) {
            let test = self.holds_references(array);
            self.guard(test, DeoptReason::Steering)?;
            return access(self, Layout::References, false);
        }
        profile.has_others |= self.has_failed(DeoptReason::Layout);
        let mut layouts: Vec<Layout> = profile.special.into_iter().flatten().map(Layout::Special).collect();
        if profile.has_references || profile.has_others {
            layouts.insert(if is_flat_outlived { 0 } else { layouts.len() }, Layout::References);
        }
        let probability = if is_flat_outlived { 1.0 - RARE } else { 0.6 };
        layouts.extend(profile.has_others.then_some(Layout::Unknown));
        let (is_merged, mut exits) = (layouts.len() > 1, Vec::new());
        for (position, &layout) in layouts.iter().enumerate() {
            let test = match layout {
                Layout::Special(class) => Some(self.has_class(array, class)),
                Layout::References => Some(self.holds_references(array)),
                Layout::Unknown => None,
            };
            let [matches, rest] = match test {
                Some(test) if position + 1 < layouts.len() => self.branch(test, probability),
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

    /// Whether the flat arrays in the profile are probably stale: their allocation sites have since been steered to
    /// arrays of references.
    fn has_outlived_flat_arrays(&mut self, profile: &ElementProfile) -> bool {
        let mut are_all_steered = profile.special[0].is_some();
        for seen in profile.special.into_iter().flatten() {
            match self.unit.cache.class(seen).flat_elements {
                Some(flat) if self.unit.cache.class(flat.class).is_steered => continue,
                Some(flat) => self.unit.assume(Assumption::NotSteered { class: flat.class }),
                None => {}
            }
            are_all_steered = false;
        }
        are_all_steered && profile.has_references && !profile.has_others
    }

    /// The test that an object, which is not null, is no flat or null-restricted array.
    pub(super) fn holds_references(&mut self, object: Value) -> Test {
        let is_special = match self.unit.lattice.may_be_special_array(self.type_of(object)) {
            true => self.unit.emit(Op::High(HighOp::IsSpecialArray), Type::I32, &[object]),
            false => self.unit.int(0),
        };
        self.unit.test(Cond::Eq, is_special, 0)
    }

    /// An array of this declared class, flat if its component allows.
    pub(super) fn new_array_of_class(&mut self, class: Class, length: Value) -> Step<Value> {
        let (info, state) = (self.unit.cache.class(class), self.state_before());
        let Some(variant) = info.flat_variant else {
            let address = self.unit.graph.address(class);
            return Ok(self.allocate_array(address, info.element.expect("an array class"), length));
        };
        let is_short = self.unit.test(Cond::ULe, length, MAX_INLINE_LENGTH);
        let short = |parser: &mut Self| {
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
