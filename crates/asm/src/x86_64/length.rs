//! The length of an instruction that touches memory, whoever generated it, so that a signal handler can step over it.

/// `byte` reads the instruction, and is never asked past its end. Of calls, jumps and the one-byte stack instructions,
/// which a data access is not, the answer means nothing.
pub fn memory_access_length(byte: impl Fn(usize) -> u8) -> usize {
    let is_prefix = |at| matches!(byte(at), 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    let start = (0..).take_while(|&at| is_prefix(at)).count();
    let is_wide = start > 0 && byte(start - 1) & 0xf8 == 0x48;
    let full_immediate = if !is_wide && (0..start).any(|at| byte(at) == 0x66) { 2 } else { 4 };
    let (map, opcode_at) = match byte(start) {
        // The string instructions have no operand bytes.
        0xa4..=0xa7 | 0xaa..=0xaf => return start + 1,
        0x0f if byte(start + 1) == 0x38 => (2, start + 2),
        0x0f if byte(start + 1) == 0x3a => (3, start + 2),
        0x0f => (1, start + 1),
        0xc5 => (1, start + 2),
        0xc4 => (byte(start + 1) & 0x1f, start + 3),
        0x62 => (byte(start + 1) & 0x7, start + 4),
        _ => (0, start),
    };
    let operand = byte(opcode_at + 1);
    let (mode, extension, has_index) = (operand >> 6, operand >> 3 & 7, operand & 7 == 4);
    let base = if has_index { byte(opcode_at + 2) } else { operand } & 7;
    let displacement = match (mode, base) {
        (0, 5) | (2, _) => 4,
        (1, _) => 1,
        _ => 0,
    };
    let immediate = match (map, byte(opcode_at)) {
        (0, 0x69 | 0x81 | 0xc7) => full_immediate,
        (0, 0xf7) if extension < 2 => full_immediate,
        (0, 0xf6) if extension < 2 => 1,
        (0, 0x6b | 0x80 | 0x83 | 0xc0 | 0xc1 | 0xc6) => 1,
        (1, 0x70..=0x73 | 0xa4 | 0xac | 0xba | 0xc2 | 0xc4..=0xc6) | (3, _) => 1,
        _ => 0,
    };
    opcode_at + 2 + usize::from(has_index) + displacement + immediate
}

#[cfg(test)]
mod tests {
    use iced_x86::{Decoder, DecoderOptions, OpKind};

    #[test]
    fn lengths_are_those_of_a_disassembler() {
        let (mut state, mut checked) = (1u64, 0);
        for round in 0..400_000 {
            let mut bytes = [0u8; 16].map(|_| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                (state >> 56) as u8
            });
            let starts: [&[u8]; 8] = [&[], &[0x66], &[0x48], &[0xf, 0x38], &[0x66, 0xf], &[0xc4], &[0xc5], &[0x62]];
            bytes[..starts[round % 8].len()].copy_from_slice(starts[round % 8]);
            let decoded = Decoder::new(64, &bytes, DecoderOptions::NONE).decode();
            let own = &bytes[..decoded.len()];
            // No compiler writes these: moves with a 64-bit address, `xlat`, `outs`, and AMD's XOP and 3DNow!.
            let is_exotic = own.iter().any(|byte| matches!(byte, 0xa0..=0xa3 | 0xd7 | 0x8f))
                || matches!(own.last(), Some(0x6e | 0x6f))
                || own.windows(2).any(|pair| pair == [0xf, 0xf]);
            if !is_exotic && decoded.op_kinds().any(|kind| matches!(kind, OpKind::Memory | OpKind::MemorySegRSI)) {
                assert_eq!(super::memory_access_length(|at| own[at]), decoded.len(), "{bytes:02x?}");
                checked += 1;
            }
        }
        assert!(checked > 50_000, "{checked}");
    }
}
