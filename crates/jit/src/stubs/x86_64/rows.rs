//! [Rows](Rows) with `mulx`, and the two carry chains of `adcx` and `adox`, which no compiler keeps apart.

use super::super::rows::Rows;

/// Proves that the CPU has the instructions.
#[derive(Clone, Copy)]
pub struct TwoChains(());

pub fn wide_rows() -> Option<TwoChains> {
    (is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("adx")).then_some(TwoChains(()))
}

impl Rows<8> for TwoChains {
    /// The high half of each product replaces a limb of the window that has just been added.
    #[inline(always)]
    fn row(self, window: &mut [u64; 8], strip: &[u64; 8], factor: u64, mut limb: u64) -> u64 {
        // SAFETY: the CPU has the instructions, which read only the strip.
        unsafe {
            std::arch::asm!(
                "xor {low:e}, {low:e}",
                "adox {limb}, {0}",
                "mulx {0}, {low}, [{strip} + 0]; adcx {limb}, {low}; adox {0}, {1}",
                "mulx {1}, {low}, [{strip} + 8]; adcx {0}, {low}; adox {1}, {2}",
                "mulx {2}, {low}, [{strip} + 16]; adcx {1}, {low}; adox {2}, {3}",
                "mulx {3}, {low}, [{strip} + 24]; adcx {2}, {low}; adox {3}, {4}",
                "mulx {4}, {low}, [{strip} + 32]; adcx {3}, {low}; adox {4}, {5}",
                "mulx {5}, {low}, [{strip} + 40]; adcx {4}, {low}; adox {5}, {6}",
                "mulx {6}, {low}, [{strip} + 48]; adcx {5}, {low}; adox {6}, {7}",
                "mulx {7}, {low}, [{strip} + 56]; adcx {6}, {low}",
                "mov {low:e}, 0; adox {7}, {low}; adcx {7}, {low}",
                inout(reg) window[0],
                inout(reg) window[1],
                inout(reg) window[2],
                inout(reg) window[3],
                inout(reg) window[4],
                inout(reg) window[5],
                inout(reg) window[6],
                inout(reg) window[7],
                limb = inout(reg) limb,
                low = out(reg) _,
                strip = in(reg) strip,
                in("rdx") factor,
                options(pure, readonly, nostack),
            );
        }
        limb
    }
}
