//! The optional instructions that generated code may use.

/// The default value has none of them, and its code runs on any Armv8.0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuFeatures {
    /// Atomic operations in one instruction, in place of a loop of exclusive accesses.
    pub lse: bool,
    /// Promises that an aligned 16-byte access is atomic.
    pub lse2: bool,
}

impl CpuFeatures {
    pub const ALL: CpuFeatures = CpuFeatures { lse: true, lse2: true };

    /// What the kernel says that the running CPU offers.
    #[cfg(target_arch = "aarch64")]
    pub fn detect() -> CpuFeatures {
        use std::arch::is_aarch64_feature_detected;
        CpuFeatures { lse: is_aarch64_feature_detected!("lse"), lse2: is_aarch64_feature_detected!("lse2") }
    }

    /// Whether one instruction rounds a float to an integral one.
    pub fn rounds_floats(self) -> bool {
        true
    }

    pub fn converts_half_floats(self) -> bool {
        true
    }

    /// Whether one instruction does `Long.compress`, and one `Long.expand`.
    pub fn compresses_bits(self) -> bool {
        false
    }

    /// Whether compiled code may have vectors.
    pub fn has_vectors(self) -> bool {
        true
    }

    pub fn fuses_multiply_add(self) -> bool {
        true
    }
}
