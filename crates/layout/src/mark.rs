//! The first word of every object.
//!
//! ```text
//!  63         40 39          9    8        7     6   3    2    1  0
//! | class >> 8  |    hash     | moved | special | age | value | lock |
//! ```
//!
//! The class bits are zero unless headers are compact. A mark is never displaced: locking changes two bits. A value's
//! mark is always [`LockState::Locked`] with the value bit set, so the lock fast path fails on it without a test.

/// What the two low bits of a mark say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum LockState {
    /// On its owner's lock stack, or a value.
    Locked = 0b00,
    Unlocked = 0b01,
    /// Has a monitor in the side table.
    Inflated = 0b10,
    /// Seen only during a collection: the other bits are the object's new address.
    Forwarded = 0b11,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct MarkWord(pub u64);

impl MarkWord {
    /// Where the mark word lies in an object.
    pub const OFFSET: u32 = 0;
    const LOCK_MASK: u64 = 0b11;
    pub const VALUE_BIT: u64 = 0b100;
    /// The bits that the lock fast path compares with a [`LockState`]. They include the value bit, so it fails on a value.
    pub const LOCKING_MASK: u64 = Self::LOCK_MASK | Self::VALUE_BIT;
    /// Set in an array that is flat or null-restricted.
    pub const SPECIAL_ARRAY_BIT: u64 = 1 << 7;
    /// The same bit in an instance, whose wide fields then hold references.
    pub const SHORT_BIT: u64 = Self::SPECIAL_ARRAY_BIT;
    pub const NEW_SHORT_LOW_BYTE: u8 = Self::SHORT_BIT as u8 | LockState::Unlocked as u8;
    /// Set in a flat array that has passed from one owner to another, and in any other array that used to be flat.
    pub const MOVED_BIT: u64 = 1 << 8;
    const AGE_SHIFT: u32 = 3;
    pub const MAX_AGE: u32 = 15;
    pub const HASH_SHIFT: u32 = 9;
    /// The hash bits, after shifting. A hash of zero means that none was assigned yet.
    pub const HASH_MASK: u32 = 0x7fff_ffff;
    pub(crate) const CLASS_SHIFT: u32 = 40;

    pub const fn lock_state(self) -> LockState {
        match self.0 & Self::LOCK_MASK {
            0b00 => LockState::Locked,
            0b01 => LockState::Unlocked,
            0b10 => LockState::Inflated,
            _ => LockState::Forwarded,
        }
    }

    pub const fn with_lock_state(self, state: LockState) -> Self {
        Self(self.0 & !Self::LOCK_MASK | state as u64)
    }

    pub const fn is_value(self) -> bool {
        self.0 & Self::VALUE_BIT != 0
    }

    pub const fn is_special_array(self) -> bool {
        self.0 & Self::SPECIAL_ARRAY_BIT != 0
    }

    pub const fn of_special_array(self) -> Self {
        Self(self.0 | Self::SPECIAL_ARRAY_BIT)
    }

    /// Only for an instance.
    pub const fn is_short(self) -> bool {
        self.0 & Self::SHORT_BIT != 0
    }

    /// The mark of an array that is no longer flat. `initial` is that of its new class.
    pub const fn unflattened(self, initial: Self) -> Self {
        let of_class = u64::MAX << Self::CLASS_SHIFT | Self::SPECIAL_ARRAY_BIT;
        Self(self.0 & !of_class | initial.0 & of_class | Self::MOVED_BIT)
    }

    pub const fn age(self) -> u32 {
        (self.0 >> Self::AGE_SHIFT) as u32 & Self::MAX_AGE
    }

    /// The mark after one more young collection.
    pub const fn aged(self) -> Self {
        if self.age() == Self::MAX_AGE { self } else { Self(self.0 + (1 << Self::AGE_SHIFT)) }
    }

    pub const fn hash(self) -> u32 {
        (self.0 >> Self::HASH_SHIFT) as u32 & Self::HASH_MASK
    }

    pub const fn with_hash(self, hash: u32) -> Self {
        let cleared = self.0 & !((Self::HASH_MASK as u64) << Self::HASH_SHIFT);
        Self(cleared | ((hash & Self::HASH_MASK) as u64) << Self::HASH_SHIFT)
    }

    pub const fn forwarding_to(address: usize) -> Self {
        Self(address as u64 | LockState::Forwarded as u64)
    }

    pub const fn forwardee(self) -> Option<usize> {
        match self.lock_state() {
            LockState::Forwarded => Some((self.0 & !Self::LOCK_MASK) as usize),
            _ => None,
        }
    }
}

/// The identity hash of a value, which is not in its mark but mixed from its words.
#[derive(Clone, Copy, Default)]
pub struct ValueHash(u32);

impl ValueHash {
    pub const ROTATION: u32 = 5;
    pub const FACTOR: u32 = 0x9e37_79b1;
    pub const FOLD: u32 = 16;

    #[inline]
    pub fn add(&mut self, word: u32) {
        self.0 = (self.0.rotate_left(Self::ROTATION) ^ word).wrapping_mul(Self::FACTOR);
    }

    /// Never zero or negative, as any identity hash.
    #[inline]
    pub fn finish(self, of_class: u32) -> u32 {
        ((of_class ^ self.0 ^ self.0 >> Self::FOLD) & MarkWord::HASH_MASK).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_do_not_disturb_each_other() {
        let class_bits = 0xab_cdef << MarkWord::CLASS_SHIFT;
        let mut mark = MarkWord(class_bits).with_lock_state(LockState::Inflated).with_hash(u32::MAX);
        for _ in 0..20 {
            mark = mark.aged();
        }
        assert_eq!(mark.age(), MarkWord::MAX_AGE);
        assert_eq!(mark.hash(), MarkWord::HASH_MASK);
        assert_eq!(mark.lock_state(), LockState::Inflated);
        assert_eq!(mark.0 >> MarkWord::CLASS_SHIFT, 0xab_cdef);
        assert!(!mark.is_value());
        assert_eq!(mark.forwardee(), None);
        assert_eq!(MarkWord::forwarding_to(0x8000_0008).forwardee(), Some(0x8000_0008));
    }
}
