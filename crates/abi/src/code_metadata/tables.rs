//! The metadata of one piece of compiled code, and building it.
//!
//! Most code never has a frame on a stack that is walked. So its stack maps and frame states stay packed, at about a fifth of
//! their size, until one is first asked for. That allocates.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use vmdata::{LowAddress, Symbol};

use super::{Assumption, DeoptState, Entries, Safepoint, Scope, ScopeId, Source, Span, StackMap, VirtualObject};
use crate::positions::Positions;
use crate::{HOST, Location};

/// Few enough bytes of code that a search for a safepoint hardly ever takes a second step.
const SEARCH_GRAIN: u32 = 32;

#[derive(Default, Debug, Serialize, Deserialize)]
pub struct CodeMetadata {
    pub entries: Entries,
    /// The distance from the frame pointer down to the stack pointer.
    pub frame_size: u32,
    /// Whether the frame stores `sp_inc`.
    pub has_sp_inc: bool,
    pub assumptions: Vec<Assumption>,
    /// In ascending order, the offsets of the accesses that fault in place of a null check, and of where to go on then.
    pub null_checks: Vec<(u32, u32)>,
    pub positions: Positions,
    /// Of the safepoints, in ascending order.
    return_offsets: Box<[u32]>,
    #[serde(with = "serde_bytes")]
    packed: Box<[u8]>,
    /// What the symbols in `packed` stand for. Empty if it has real addresses.
    #[serde(skip)]
    addresses: Box<[LowAddress]>,
    #[serde(skip)]
    unpacked: OnceLock<Box<Tables>>,
}

#[derive(Default, Debug, Serialize, Deserialize)]
struct Tables {
    safepoints: Vec<Safepoint>,
    /// For each [`SEARCH_GRAIN`] bytes of code, the index of the first safepoint in them or after them.
    #[serde(skip)]
    first_safepoints: Vec<u32>,
    constants: Vec<i64>,
    roots: Vec<u32>,
    scopes: Vec<Scope>,
    slots: Vec<(u16, Source)>,
    objects: Vec<VirtualObject>,
}

impl Tables {
    fn visit_addresses(&mut self, visit: &mut impl FnMut(&mut LowAddress)) {
        let mut sources: Vec<_> = self.slots.iter_mut().map(|slot| &mut slot.1).collect();
        for Scope { method, locked, .. } in &mut self.scopes {
            visit(method);
            sources.extend(locked);
        }
        for VirtualObject { class, cache, word, fields, .. } in &mut self.objects {
            visit(class);
            cache.iter_mut().for_each(|cache| visit(&mut cache.array));
            sources.extend(word.iter_mut().chain(fields.iter_mut().map(|field| &mut field.2)));
        }
        for source in sources {
            if let Source::Root(root) = source {
                visit(root);
            }
        }
    }
}

fn bind(symbol: &mut LowAddress, addresses: &[LowAddress]) {
    *symbol = addresses[Symbol::at(*symbol).0 as usize];
    assert!(!symbol.is_null(), "metadata names only what the compiler has asked about");
}

impl CodeMetadata {
    /// For metadata that has symbols for all its addresses, says what they stand for.
    pub fn bind(&mut self, addresses: &[LowAddress]) {
        self.assumptions.iter_mut().for_each(|it| it.visit_addresses(&mut |symbol| bind(symbol, addresses)));
        self.positions.methods_mut().for_each(|symbol| bind(symbol, addresses));
        (self.addresses, self.unpacked) = (addresses.into(), OnceLock::new());
    }

    #[inline]
    fn tables(&self) -> &Tables {
        self.unpacked.get_or_init(|| self.unpack())
    }

    #[cold]
    fn unpack(&self) -> Box<Tables> {
        let mut tables: Box<Tables> = postcard::from_bytes(&self.packed).expect("the builder has packed them");
        if !self.addresses.is_empty() {
            tables.visit_addresses(&mut |symbol| bind(symbol, &self.addresses));
        }
        for (index, offset) in (0..).zip(&self.return_offsets) {
            tables.first_safepoints.resize((offset / SEARCH_GRAIN) as usize + 1, index);
        }
        tables
    }

    /// Whether the methods below allocate nothing, as a signal handler needs.
    pub fn is_unpacked(&self) -> bool {
        self.unpacked.get().is_some()
    }

    /// It neither allocates nor locks.
    pub fn is_safepoint(&self, return_offset: u32) -> bool {
        self.return_offsets.binary_search(&return_offset).is_ok()
    }

    /// In ascending order of offset.
    pub fn safepoints(&self) -> &[Safepoint] {
        &self.tables().safepoints
    }

    #[inline]
    pub fn safepoint_at(&self, return_offset: u32) -> Option<&Safepoint> {
        let tables = self.tables();
        let first = *tables.first_safepoints.get((return_offset / SEARCH_GRAIN) as usize)?;
        tables.safepoints[first as usize..].iter().find(|safepoint| safepoint.return_offset == return_offset)
    }

    /// The places that hold null or a reference.
    pub fn references(&self, map: StackMap) -> impl Iterator<Item = Location> {
        map.references.of(&self.tables().roots).iter().map(|&slot| HOST.location_of(slot))
    }

    /// The places that hold zero, an odd number or a reference.
    pub fn value_words(&self, map: StackMap) -> impl Iterator<Item = Location> {
        map.words.of(&self.tables().roots).iter().map(|&slot| HOST.location_of(slot))
    }

    /// The state's frames from the inside out.
    pub fn scopes(&self, state: DeoptState) -> impl Iterator<Item = &Scope> + Clone {
        std::iter::successors(Some(self.scope(state.innermost)), |inner| inner.parent.map(|id| self.scope(id)))
    }

    #[inline]
    pub fn scope(&self, id: ScopeId) -> &Scope {
        &self.tables().scopes[id.0 as usize]
    }

    /// The live locals and operands by slot number. The others are zero.
    pub fn slots(&self, scope: &Scope) -> &[(u16, Source)] {
        scope.slots.of(&self.tables().slots)
    }

    pub fn objects(&self, state: DeoptState) -> &[VirtualObject] {
        state.objects.of(&self.tables().objects)
    }

    /// For [`Source::Large`].
    pub fn constant(&self, index: u32) -> i64 {
        self.tables().constants[index as usize]
    }
}

/// Collects safepoints in any order, and shares what they have in common.
#[derive(Default)]
pub struct MetadataBuilder {
    tables: Tables,
    known_slots: FxHashMap<Box<[(u16, Source)]>, Span>,
    known_scopes: FxHashMap<Scope, ScopeId>,
}

impl MetadataBuilder {
    /// Each location must be listed once.
    pub fn stack_map(
        &mut self,
        references: impl IntoIterator<Item = Location>,
        value_words: impl IntoIterator<Item = Location>,
    ) -> StackMap {
        let number = |location| HOST.slot_of(location);
        let references = Span::append(&mut self.tables.roots, references.into_iter().map(number));
        StackMap { references, words: Span::append(&mut self.tables.roots, value_words.into_iter().map(number)) }
    }

    pub fn constant(&mut self, bits: i64) -> Source {
        i32::try_from(bits).map(Source::Small).unwrap_or_else(|_| {
            self.tables.constants.push(bits);
            Source::Large(self.tables.constants.len() as u32 - 1)
        })
    }

    pub fn slots(&mut self, slots: &[(u16, Source)]) -> Span {
        if let Some(&span) = self.known_slots.get(slots) {
            return span;
        }
        let span = Span::append(&mut self.tables.slots, slots.iter().copied());
        self.known_slots.insert(slots.into(), span);
        span
    }

    pub fn scope(&mut self, scope: Scope) -> ScopeId {
        *self.known_scopes.entry(scope).or_insert_with(|| {
            self.tables.scopes.push(scope);
            ScopeId(self.tables.scopes.len() as u32 - 1)
        })
    }

    pub fn objects(&mut self, objects: Vec<VirtualObject>) -> Span {
        Span::append(&mut self.tables.objects, objects)
    }

    pub fn add_safepoint(&mut self, safepoint: Safepoint) {
        self.tables.safepoints.push(safepoint);
    }

    pub fn finish(mut self, entries: Entries, frame_size: u32, has_sp_inc: bool) -> CodeMetadata {
        self.tables.safepoints.sort_unstable_by_key(|safepoint| safepoint.return_offset);
        let return_offsets = self.tables.safepoints.iter().map(|safepoint| safepoint.return_offset).collect();
        let packed = postcard::to_stdvec(&self.tables).expect("a vector takes anything").into();
        CodeMetadata { entries, frame_size, has_sp_inc, return_offsets, packed, ..CodeMetadata::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code_metadata::Resume;

    #[test]
    fn safepoints_are_found_by_offset_and_share_scopes() {
        let mut builder = MetadataBuilder::default();
        for return_offset in [40, 8] {
            let slots = builder.slots(&[(1, Source::at(Location::Stack(16)))]);
            let (method, resume) = (LowAddress(64), Resume::Continue);
            let scope = Scope { parent: None, method, bci: 3, stack_depth: 0, resume, locked: None, slots };
            let state = Some(DeoptState { innermost: builder.scope(scope), objects: Span::default() });
            let stack_map = builder.stack_map([Location::Stack(return_offset)], [Location::Stack(0)]);
            builder.add_safepoint(Safepoint { return_offset, landing_pad: None, state, reason: None, stack_map });
        }
        let metadata = builder.finish(Entries::default(), 48, false);
        assert!(metadata.is_safepoint(40) && !metadata.is_safepoint(9) && !metadata.is_unpacked());
        let (first, second) = (metadata.safepoint_at(8).unwrap(), metadata.safepoint_at(40).unwrap());
        assert_eq!(first.state, second.state);
        assert!(metadata.references(second.stack_map).eq([Location::Stack(40)]));
        assert!(metadata.value_words(second.stack_map).eq([Location::Stack(0)]));
        assert!(metadata.safepoint_at(9).is_none());
    }
}
