//! The optional instructions that generated code may use.

/// The default value has none of them, and its code runs on any x86-64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuFeatures {
    pub sse4_1: bool,
    pub popcnt: bool,
    pub lzcnt: bool,
    pub bmi1: bool,
    pub bmi2: bool,
    /// Also promises that an aligned 16-byte access is atomic.
    pub avx: bool,
    pub avx2: bool,
    pub fma: bool,
    pub f16c: bool,
}

impl CpuFeatures {
    pub const ALL: CpuFeatures = CpuFeatures {
        sse4_1: true,
        popcnt: true,
        lzcnt: true,
        bmi1: true,
        bmi2: true,
        avx: true,
        avx2: true,
        fma: true,
        f16c: true,
    };

    /// What the running CPU offers.
    #[cfg(target_arch = "x86_64")]
    pub fn detect() -> CpuFeatures {
        CpuFeatures {
            sse4_1: is_x86_feature_detected!("sse4.1"),
            popcnt: is_x86_feature_detected!("popcnt"),
            lzcnt: is_x86_feature_detected!("lzcnt"),
            bmi1: is_x86_feature_detected!("bmi1"),
            bmi2: is_x86_feature_detected!("bmi2"),
            avx: is_x86_feature_detected!("avx"),
            avx2: is_x86_feature_detected!("avx2"),
            fma: is_x86_feature_detected!("fma"),
            f16c: is_x86_feature_detected!("f16c"),
        }
    }

    /// Whether one instruction rounds a float to an integral one.
    pub fn rounds_floats(self) -> bool {
        self.sse4_1
    }

    pub fn converts_half_floats(self) -> bool {
        self.f16c
    }

    /// Whether one instruction does `Long.compress`, and one `Long.expand`.
    pub fn compresses_bits(self) -> bool {
        self.bmi2
    }

    /// Whether compiled code may have vectors.
    pub fn has_vectors(self) -> bool {
        self.avx2
    }

    pub fn fuses_multiply_add(self) -> bool {
        self.fma
    }
}
