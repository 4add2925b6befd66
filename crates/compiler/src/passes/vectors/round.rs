//! One *round* of a vector loop: the accesses, exits and reductions of as many iterations as there are lanes.

use super::body::Touch;
use super::interleaving::{Interleaving, LoadedRows};
use super::streams::Stream;
use super::translation::Translation;
use crate::ir::{Access, Alias, BinaryOp, Block, Cond, Storage, Value, Values, VectorOp};

/// How often a round is expected to have an iteration that leaves the loop.
const EXIT_SHARE: f32 = 0.02;

pub struct Round<'a, 'e> {
    pub values: Translation<'a, 'e>,
    /// Where each stream is in the strip's first iteration.
    pub addresses: &'a [(Stream, Value)],
    /// The vector of each load that always reads the same place.
    pub fixed_loads: &'a [(Value, Value)],
    /// An `I64`, which is negative if addresses fall. It counts the strip's iterations before this round, less `ahead`.
    pub index: Value,
    pub ahead: i32,
}

impl<'a, 'e> Round<'a, 'e> {
    /// Gives the next accumulators, and the open block from which the scalar loop must do these iterations, if any.
    pub fn build(mut self, accumulators: &[Value]) -> Option<(Values, Option<Block>)> {
        let body = self.values.body;
        let first_store = body.touches.iter().position(|touch| touch.stored.is_some()).unwrap_or(body.touches.len());
        let (mut rows, mut element) = (LoadedRows::new(), Vec::new());
        body.touches[..first_store].iter().try_for_each(|touch| self.access(touch, &mut rows, &mut element))?;
        let exit = if body.exits.is_empty() { None } else { self.leave_if_asked()? };
        body.touches[first_store..].iter().try_for_each(|touch| self.access(touch, &mut rows, &mut element))?;
        element.is_empty().then_some(())?;

        let shared = self.values.known.clone();
        let next = body.reductions.iter().zip(accumulators).map(|(reduction, &accumulator)| {
            self.values.known.clone_from(&shared);
            self.values.known.insert((body.params[reduction.position], reduction.lane), accumulator);
            self.values.whole(body.next[reduction.position])
        });
        Some((next.collect::<Option<_>>()?, exit))
    }

    fn leave_if_asked(&mut self) -> Option<Option<Block>> {
        let exits = &self.values.body.exits;
        let lane = self.values.lane_of_predicate(exits[0]).as_integer();
        let mut any = self.values.mask(exits[0], lane)?;
        for &exit in &exits[1..] {
            let mask = self.values.mask(exit, lane)?;
            any = self.values.build(lane).binary(BinaryOp::Or, any, mask)?;
        }
        let bits = self.values.build(lane).bits_of_mask(any)?;
        let leaves = self.values.unit.test(Cond::Ne, bits, 0);
        let [exit, stays] = self.values.unit.branch(leaves, EXIT_SHARE);
        self.values.unit.block = stays?;
        Some(exit)
    }

    /// `element` has the stores so far to an element with several fields, which wait for the rest.
    fn access(&mut self, touch: &'a Touch, rows: &mut LoadedRows, element: &mut Vec<(&'a Touch, Value)>) -> Option<()> {
        let (stream, lane) = (&touch.place.stream, touch.lane);
        let continues = |waiting: &Touch| {
            touch.stored.is_some() && (&waiting.place.stream, waiting.lane.bytes()) == (stream, lane.bytes())
        };
        element.iter().all(|waiting| continues(waiting.0)).then_some(())?;
        self.values.unit.graph.position = self.values.unit.graph[touch.node].position;
        let Some(stored) = touch.stored else {
            let loaded = match self.fixed_loads.iter().find(|fixed| fixed.0 == touch.node) {
                Some(fixed) => fixed.1,
                None if touch.is_dense() => {
                    let (access, address, index) = (self.dense(touch), self.address(stream), self.index);
                    self.values.build(lane).load(access, address, index)?
                }
                None => self.load_field(touch, rows)?,
            };
            self.values.known.insert((touch.node, lane), loaded);
            return Some(());
        };
        rows.clear();
        let vector = self.values.lanes(stored, lane)?;
        if !touch.is_dense() {
            element.push((touch, vector));
            return self.store_if_whole(element);
        }
        let (access, address, index) = (self.dense(touch), self.address(stream), self.index);
        match touch.when {
            None => self.values.build(lane).store(access, address, index, vector),
            Some(when) => {
                let mask = self.values.mask(when, lane.as_integer())?;
                self.values.build(lane).emit(VectorOp::StoreMasked(access), &[address, index, vector, mask])
            }
        }
        .map(drop)
    }

    fn address(&self, stream: &Stream) -> Value {
        self.addresses.iter().find(|known| known.0 == *stream).expect("each stream has an address").1
    }

    fn dense(&self, touch: &Touch) -> Access {
        let (stride, last) = (touch.place.stream.stride, i32::from(self.values.count - 1));
        let offset = touch.place.offset + stride * (self.ahead + if stride < 0 { last } else { 0 });
        Access { scale: touch.lane.bytes() as u8, ..Access::new(Storage::I8, offset, Alias::Any) }
    }

    fn load_field(&mut self, touch: &Touch, rows: &mut LoadedRows) -> Option<Value> {
        let stream = &touch.place.stream;
        let fields = self.values.body.touches.iter().filter(|it| it.place.stream == *stream);
        fields
            .clone()
            .all(|it| {
                it.lane.bytes() == touch.lane.bytes()
                    && (it.place.offset - touch.place.offset) % it.lane.bytes() as i32 == 0
            })
            .then_some(())?;
        let offsets = fields.map(|it| it.place.offset + self.ahead * stream.stride);
        let (own, all) = (touch.place.offset + self.ahead * stream.stride, offsets.clone().min()?..=offsets.max()?);
        self.interleaving(touch)?.load(own, all, rows)
    }

    fn store_if_whole(&mut self, element: &mut Vec<(&Touch, Value)>) -> Option<()> {
        let (width, stride) = (element[0].0.lane.bytes() as i32, element[0].0.place.stream.stride);
        if element.len() as i32 * width != stride {
            return Some(());
        }
        let mut stores = std::mem::take(element);
        stores.sort_by_key(|(touch, _)| touch.place.offset);
        let is_tight = stores.windows(2).all(|pair| pair[1].0.place.offset - pair[0].0.place.offset == width);
        (is_tight && stores.iter().all(|store| store.0.when.is_none())).then_some(())?;
        let (fields, offset): (Values, _) =
            (stores.iter().map(|store| store.1).collect(), stores[0].0.place.offset + self.ahead * stride);
        self.interleaving(stores[0].0)?.store(offset, &fields)
    }

    fn interleaving(&mut self, touch: &Touch) -> Option<Interleaving<'_, 'e>> {
        let (stride, width, address) =
            (touch.place.stream.stride, touch.lane.bytes(), self.address(&touch.place.stream));
        let is_whole = width * u32::from(self.values.count) == self.values.unit.target.vector_bytes;
        (is_whole && width >= 4 && stride > 0 && stride % width as i32 == 0 && touch.when.is_none()).then_some(())?;
        let index = self.values.unit.binary_with(BinaryOp::Mul, self.index, stride.into());
        Some(Interleaving { build: self.values.build(touch.lane), address, index, stride })
    }
}
