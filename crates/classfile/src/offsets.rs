//! A table of offsets into a class file. Nearly every file is under 64 KiB, and then an offset takes two bytes.

#[derive(Clone, Debug, Default)]
pub(crate) struct Offsets {
    low_halves: Box<[u16]>,
    /// Empty if none is needed.
    high_halves: Box<[u16]>,
}

impl Offsets {
    /// `count` offsets into so many bytes. Each lies at or past their end until it is set.
    pub fn new(count: usize, bytes: usize) -> Self {
        let unset = |count| vec![u16::MAX; count].into();
        Self { low_halves: unset(count), high_halves: unset(if bytes > u16::MAX.into() { count } else { 0 }) }
    }

    pub fn len(&self) -> usize {
        self.low_halves.len()
    }

    /// An offset of over 32 bits stays unset.
    #[inline]
    pub fn set(&mut self, index: usize, offset: usize) {
        let offset = u32::try_from(offset).unwrap_or(u32::MAX);
        self.low_halves[index] = offset as u16;
        if let Some(high) = self.high_halves.get_mut(index) {
            *high = (offset >> u16::BITS) as u16;
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<usize> {
        let low = usize::from(*self.low_halves.get(index)?);
        Some(self.high_halves.get(index).map_or(low, |&high| usize::from(high) << u16::BITS | low))
    }
}

#[cfg(test)]
mod tests {
    use super::Offsets;

    #[test]
    fn offsets_are_exact_on_both_sides_of_sixteen_bits() {
        for bytes in [1, 0xFFFE, 0xFFFF, 0x1_0000, 0x1_0001, 0x12_3456] {
            let mut offsets = Offsets::new(3, bytes);
            offsets.set(1, bytes - 1);
            offsets.set(2, 0);
            assert!(offsets.get(0).unwrap() >= bytes);
            assert_eq!([1, 2, 3].map(|index| offsets.get(index)), [Some(bytes - 1), Some(0), None]);
        }
    }
}
