//! Instruction encoders and the macro assembler.
