//! Memory below 2 GiB, whose addresses fit a 32-bit field, an immediate or a displacement.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use os::memory::{Contents, Mapping};
use serde::{Deserialize, Serialize};

/// The end of low memory, and the lowest address of the heap.
pub const END: usize = 1 << 31;

/// Programs that are not position-independent have their code and break near the bottom, so reserving starts at the top and
/// ends here.
pub(crate) const LOWEST: usize = 64 << 20;

/// An address below [`END`]. Zero means none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[repr(transparent)]
pub struct LowAddress(pub u32);

impl LowAddress {
    pub const NULL: Self = Self(0);

    /// # Panics
    /// If the pointer is not into low memory.
    pub fn of<T: ?Sized>(pointer: *const T) -> Self {
        Self::new(pointer.expose_provenance())
    }

    /// # Panics
    /// If the address is not in low memory.
    pub fn new(address: usize) -> Self {
        assert!(address < END, "{address:#x} is not in low memory");
        Self(address as u32)
    }

    pub const fn is_null(self) -> bool {
        self.0 == 0
    }

    pub const fn get(self) -> usize {
        self.0 as usize
    }

    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.get())
    }
}

/// Reservations start and end at multiples of this.
const STEP: usize = 2 << 20;

static RESERVED_STEPS: [AtomicBool; END / STEP] = [const { AtomicBool::new(false) }; END / STEP];

/// Whether the address is in a reservation, and so can be read. It is async-signal-safe.
pub fn is_reserved(address: usize) -> bool {
    RESERVED_STEPS.get(address / STEP).is_some_and(|step| step.load(Acquire))
}

/// Maps zeroed, writable low memory for the rest of the process's life. Pages cost nothing until they are touched.
pub fn reserve(bytes: usize, executable: bool) -> io::Result<LowAddress> {
    static SEARCH_BELOW: std::sync::Mutex<usize> = std::sync::Mutex::new(END);

    let bytes = bytes.next_multiple_of(STEP);
    let contents = if executable { Contents::Code } else { Contents::Data };
    let mut below = SEARCH_BELOW.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    // The second round finds the gaps that an earlier, larger reservation has passed over.
    for end in [*below, END].into_iter().flat_map(|top| (LOWEST + bytes..=top).rev().step_by(STEP)) {
        if let Ok(mapping) = Mapping::reserve_at(end - bytes, bytes, contents) {
            *below = mapping.leak();
            RESERVED_STEPS[*below / STEP..end / STEP].iter().for_each(|step| step.store(true, Release));
            return Ok(LowAddress::new(*below));
        }
    }
    Err(io::Error::new(io::ErrorKind::OutOfMemory, format!("no {bytes} free bytes of address space below 2 GiB")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reservations_are_low_and_disjoint() {
        let size = 4 << 20;
        let (first, second) = (reserve(size, false).unwrap(), reserve(size, true).unwrap());
        assert!(first.get() + size <= END && second.get() + size <= first.get());
        assert!(reserve(END, false).is_err());
        assert!(is_reserved(second.get()) && is_reserved(first.get() + size - 1));
        assert!(!is_reserved(0) && !is_reserved(END));
    }
}
