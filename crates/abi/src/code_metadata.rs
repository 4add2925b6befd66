//! What compiled code hands the runtime along with its bytes: entries, stack maps, frame states and assumptions.
//!
//! A [`Location::Stack`] here is an offset from the stack pointer of the method's body, which is its frame pointer less
//! [`CodeMetadata::frame_size`]. A register is named only at a call through a runtime stub, which saves them all.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use vmdata::LowAddress;

use crate::positions::Positions;
use crate::{HOST, Location};

/// How a value lies in memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub enum Storage {
    I8,
    U8,
    I16,
    U16,
    I32,
    /// A low address, which widens to 64 bits.
    U32,
    I64,
    F32,
    F64,
    /// A reference in an object, narrow or not.
    Ref,
    /// A reference outside the heap, always 64 bits.
    Root,
}

/// The speculation that failed. The innermost frame of the state names its site.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum DeoptReason {
    /// The instruction had not been resolved, or its class not initialized.
    Unresolved,
    /// The profile had never seen control get here.
    Unreached,
    /// A null, bounds, cast, array store or division check failed, so the instruction throws.
    Throws,
    /// An object had a class that the profile had not seen, or an array another class than declared.
    TypeProfile,
    /// An array had a layout that the profile had not seen.
    Layout,
    /// An element was not of the value class whose flat arrays the instruction has seen.
    ElementClass,
    /// A reference was not of the class of the scalarized value or vector that it is merged with.
    MergedClass,
    /// An object with guarded flat slots was not owned by the thread.
    Ownership,
    /// A check that was hoisted out of the loop that starts here failed.
    LoopGuard,
    /// A range check that also stood for those of later accesses failed.
    WidenedCheck,
    /// An intrinsic met a case that it leaves to the library's code.
    Intrinsic,
    /// An exception reached a frame that has a handler or a lock but no landing pad.
    Exception,
    /// An inline cache kept missing.
    InlineCache,
    /// No speculation has failed, but newer code has replaced this code.
    Replaced,
    /// No speculation has failed, but a debugger has a trap here. The code stays in use.
    Debugger,
}

/// How the interpreter goes on in a frame.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Resume {
    /// Executes the instruction, whose operands are on the stack.
    Execute,
    /// The instruction has popped its operands and is under way. It throws, or else a call's result is pushed and the
    /// next instruction follows. Every frame that has inlined another is in this state.
    Continue,
    /// As `Execute` at index 0, but a `synchronized` method has not taken its lock, and no handler applies.
    Entry,
    /// Looks for a handler of the exception that is alone on the stack.
    Throw,
}

/// Where deoptimization finds a value. It copies 64 bits, of which the user knows how many matter.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Source {
    /// See [`Source::at`].
    Slot(u32),
    /// A constant, sign-extended. Null is zero.
    Small(i32),
    /// An index into [`CodeMetadata::constants`].
    Large(u32),
    /// The reference in this root slot.
    Root(LowAddress),
    /// An index into the state's virtual objects.
    Object(u32),
    /// The 32 bits from this byte on of the vector that starts at this slot, or only the lowest of them.
    VectorPart { slot: u32, byte: u8, is_flag: bool },
}

/// The boxes that `valueOf` keeps for small numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize, Hash)]
pub struct BoxCache {
    /// The root slot of their array.
    pub array: LowAddress,
    /// The number in the first.
    pub least: i32,
}

impl Source {
    pub fn at(location: Location) -> Source {
        Source::Slot(HOST.slot_of(location))
    }
}

/// A run of elements in one of the tables of [`CodeMetadata`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default, Serialize, Deserialize)]
pub struct Span {
    start: u32,
    end: u32,
}

impl Span {
    fn append<T>(table: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Span {
        let start = table.len() as u32;
        table.extend(items);
        Span { start, end: table.len() as u32 }
    }

    fn of<T>(self, table: &[T]) -> &[T] {
        &table[self.start as usize..self.end as usize]
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct ScopeId(u32);

/// One interpreter frame of a frame state. Equal scopes are stored once.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct Scope {
    /// The frame that inlined this one.
    pub parent: Option<ScopeId>,
    pub method: LowAddress,
    pub bci: u16,
    pub stack_depth: u16,
    pub resume: Resume,
    /// The object that a `synchronized` method holds.
    pub locked: Option<Source>,
    /// For [`CodeMetadata::slots`].
    pub slots: Span,
}

/// An object that scalar replacement has removed, and that deoptimization must allocate.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct VirtualObject {
    pub class: LowAddress,
    pub array_length: Option<u32>,
    /// Present if the object is what `valueOf` gives for its only field.
    pub cache: Option<BoxCache>,
    /// For a value, its [word](vmdata::value_word). The object is built only if the word says that there is no heap
    /// copy.
    pub word: Option<Source>,
    /// How many times the thread has locked the object.
    pub lock_depth: Source,
    /// By offset. The others are zero.
    pub fields: Box<[(i32, Storage, Source)]>,
}

/// The frames and objects that replace a compiled frame.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct DeoptState {
    pub innermost: ScopeId,
    /// For [`CodeMetadata::objects`].
    pub objects: Span,
}

/// A call in compiled code that may collect, throw or deoptimize.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Safepoint {
    pub return_offset: u32,
    /// Where an exception from the call goes.
    pub landing_pad: Option<u32>,
    /// Missing at a leaf call, and at a throw that leaves the frame.
    pub state: Option<DeoptState>,
    /// Present at a call of `Deoptimize`.
    pub reason: Option<DeoptReason>,
    /// From [`MetadataBuilder::stack_map`].
    pub stack_map: StackMap,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StackMap {
    references: Span,
    words: Span,
}

/// A fact that the code relies on. The runtime invalidates the code before the fact stops being true.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Assumption {
    /// Every instance of `class` selects `target` for `method`.
    UniqueTarget { class: LowAddress, method: LowAddress, target: LowAddress },
    /// Every instance of `class` is of exactly the class `only`.
    UniqueClass { class: LowAddress, only: LowAddress },
    /// The `CallSite` in the first root slot has the target in the second.
    CallSiteTarget { site: LowAddress, target: LowAddress },
    /// New objects of this class are owned by the thread that makes them.
    AllocatedOwned { class: LowAddress },
    /// New arrays that are declared with this value class are flat.
    MakesFlatArrays { class: LowAddress },
    /// This class, the first to declare wide fields, has no short instance. Nor has any subclass.
    NoShortInstances { class: LowAddress },
    /// A constant array is flat. When any array ceases to be, only the frames are deoptimized.
    KnowsConstantLayout,
    /// No fact, but a note: generic code reads flat values of this class, so their heap copies count against flattening.
    ReadsFlat { class: LowAddress },
    /// Another note: some access has a way for flat arrays of this class beside one for other arrays.
    MergesLayout { arrays: LowAddress },
    /// None of the thread's objects has its ownership revoked while a frame waits in the runtime. If one does, only
    /// that frame is deoptimized.
    KeepsOwnership {
        /// Whether the object is a constant, which no stack map lists.
        of_constant: bool,
    },
}

impl Assumption {
    fn visit_addresses(&mut self, visit: &mut impl FnMut(&mut LowAddress)) {
        match self {
            Self::UniqueTarget { class, method, target } => [class, method, target].into_iter().for_each(visit),
            Self::UniqueClass { class: first, only: second } | Self::CallSiteTarget { site: first, target: second } => {
                [first, second].into_iter().for_each(visit)
            }
            Self::AllocatedOwned { class }
            | Self::MakesFlatArrays { class }
            | Self::NoShortInstances { class }
            | Self::ReadsFlat { class }
            | Self::MergesLayout { arrays: class } => visit(class),
            Self::KnowsConstantLayout | Self::KeepsOwnership { .. } => {}
        }
    }
}

/// Few enough bytes of code that a search for a safepoint hardly ever takes a second step.
const SEARCH_GRAIN: u32 = 32;

/// Offsets into the code. An OSR entry is at zero.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Entries {
    /// By `EntryKind`.
    pub verified: [u32; 3],
    /// Falls through to the receiver-only one. Only a method that dispatch reaches has it.
    pub checked: Option<u32>,
}

#[derive(Default, Debug, Serialize, Deserialize)]
pub struct CodeMetadata {
    pub entries: Entries,
    /// The distance from the frame pointer down to the stack pointer.
    pub frame_size: u32,
    /// Whether the frame stores `sp_inc`.
    pub has_sp_inc: bool,
    pub assumptions: Vec<Assumption>,
    pub constants: Vec<i64>,
    /// In ascending order, the offsets of the accesses that fault in place of a null check, and of where to go on then.
    pub null_checks: Vec<(u32, u32)>,
    pub positions: Positions,
    safepoints: Vec<Safepoint>,
    /// For each [`SEARCH_GRAIN`] bytes of code, the index of the first safepoint in them or after them.
    first_safepoints: Vec<u32>,
    roots: Vec<u32>,
    scopes: Vec<Scope>,
    slots: Vec<(u16, Source)>,
    objects: Vec<VirtualObject>,
}

impl CodeMetadata {
    /// In ascending order of offset.
    pub fn safepoints(&self) -> &[Safepoint] {
        &self.safepoints
    }

    #[inline]
    pub fn safepoint_at(&self, return_offset: u32) -> Option<&Safepoint> {
        let first = *self.first_safepoints.get((return_offset / SEARCH_GRAIN) as usize)?;
        self.safepoints[first as usize..].iter().find(|safepoint| safepoint.return_offset == return_offset)
    }

    /// The places that hold null or a reference.
    pub fn references(&self, map: StackMap) -> impl Iterator<Item = Location> {
        map.references.of(&self.roots).iter().map(|&slot| HOST.location_of(slot))
    }

    /// The places that hold zero, an odd number or a reference.
    pub fn value_words(&self, map: StackMap) -> impl Iterator<Item = Location> {
        map.words.of(&self.roots).iter().map(|&slot| HOST.location_of(slot))
    }

    /// The state's frames from the inside out.
    pub fn scopes(&self, state: DeoptState) -> impl Iterator<Item = &Scope> + Clone {
        std::iter::successors(Some(self.scope(state.innermost)), |inner| inner.parent.map(|id| self.scope(id)))
    }

    #[inline]
    pub fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0 as usize]
    }

    /// The live locals and operands by slot number. The others are zero.
    pub fn slots(&self, scope: &Scope) -> &[(u16, Source)] {
        scope.slots.of(&self.slots)
    }

    pub fn objects(&self, state: DeoptState) -> &[VirtualObject] {
        state.objects.of(&self.objects)
    }

    /// Shows `visit` each address of a class, a method or a root slot, which it may change.
    pub fn visit_addresses(&mut self, visit: &mut impl FnMut(&mut LowAddress)) {
        self.assumptions.iter_mut().for_each(|assumption| assumption.visit_addresses(visit));
        self.positions.methods_mut().for_each(&mut *visit);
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

/// Collects safepoints in any order, and shares what they have in common.
#[derive(Default)]
pub struct MetadataBuilder {
    metadata: CodeMetadata,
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
        let references = Span::append(&mut self.metadata.roots, references.into_iter().map(number));
        StackMap { references, words: Span::append(&mut self.metadata.roots, value_words.into_iter().map(number)) }
    }

    pub fn constant(&mut self, bits: i64) -> Source {
        i32::try_from(bits).map(Source::Small).unwrap_or_else(|_| {
            self.metadata.constants.push(bits);
            Source::Large(self.metadata.constants.len() as u32 - 1)
        })
    }

    pub fn slots(&mut self, slots: &[(u16, Source)]) -> Span {
        if let Some(&span) = self.known_slots.get(slots) {
            return span;
        }
        let span = Span::append(&mut self.metadata.slots, slots.iter().copied());
        self.known_slots.insert(slots.into(), span);
        span
    }

    pub fn scope(&mut self, scope: Scope) -> ScopeId {
        *self.known_scopes.entry(scope).or_insert_with(|| {
            self.metadata.scopes.push(scope);
            ScopeId(self.metadata.scopes.len() as u32 - 1)
        })
    }

    pub fn objects(&mut self, objects: Vec<VirtualObject>) -> Span {
        Span::append(&mut self.metadata.objects, objects)
    }

    pub fn add_safepoint(&mut self, safepoint: Safepoint) {
        self.metadata.safepoints.push(safepoint);
    }

    pub fn finish(mut self, entries: Entries, frame_size: u32, has_sp_inc: bool) -> CodeMetadata {
        let metadata = &mut self.metadata;
        metadata.safepoints.sort_unstable_by_key(|safepoint| safepoint.return_offset);
        for (index, safepoint) in (0..).zip(&metadata.safepoints) {
            metadata.first_safepoints.resize((safepoint.return_offset / SEARCH_GRAIN) as usize + 1, index);
        }
        metadata.safepoints.shrink_to_fit();
        metadata.roots.shrink_to_fit();
        metadata.scopes.shrink_to_fit();
        metadata.slots.shrink_to_fit();
        CodeMetadata { entries, frame_size, has_sp_inc, ..self.metadata }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
        let (first, second) = (metadata.safepoint_at(8).unwrap(), metadata.safepoint_at(40).unwrap());
        assert_eq!(first.state, second.state);
        assert!(metadata.references(second.stack_map).eq([Location::Stack(40)]));
        assert!(metadata.value_words(second.stack_map).eq([Location::Stack(0)]));
        assert!(metadata.safepoint_at(9).is_none());
    }
}
