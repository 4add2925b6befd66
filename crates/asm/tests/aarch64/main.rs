//! The AArch64 assembler as an independent disassembler reads it. Nothing is executed, so any host runs these.

mod barriers;
mod encoder;
mod listings;

use asm::aarch64::{Assembler, CpuFeatures};
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Instruction};

const BASE: u32 = 0x1000;

fn decode(features: CpuFeatures, emit: impl FnOnce(&mut Assembler)) -> Vec<Instruction> {
    let mut masm = Assembler::new(features);
    emit(&mut masm);
    let decode = |word: &[u8]| InstDecoder::default().decode(&mut U8Reader::new(word)).expect("a valid instruction");
    masm.finish(BASE).chunks(4).map(decode).collect()
}

fn text(features: CpuFeatures, emit: impl FnOnce(&mut Assembler)) -> String {
    decode(features, emit).iter().map(Instruction::to_string).collect::<Vec<_>>().join("; ")
}
