//! One template for each opcode. Dispatch is threaded: every template ends in its own indirect jump, which the CPU
//! predicts separately.

mod arithmetic;
mod arrays;
mod control;
mod fields;
mod invoke;
mod objects;
mod profile;
mod slots;

use asm::BinaryOp::{Add, And, Mul, Or, ShiftLeft, ShiftRight, ShiftRightUnsigned, Sub, Xor};
use asm::Condition::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
use asm::Precision::{Double, Single};
use asm::Width::{W8, W16, W32, W64};
use asm::{Condition, Division, FloatOp, Label, MacroAssembler};
use classfile::BasicType;
use classfile::bytecode::opcode::{self, *};
use vmdata::site::CallKind;

pub use invoke::{INVOKE_LENGTHS, invoke_length_index, select_interface, select_virtual};

use crate::generator::Generator;
use fields::Holder;

/// The types of the loads, stores, returns and arithmetic opcodes, in the order in which each group lists them.
const TYPES: [BasicType; 8] = {
    use BasicType::{Byte, Char, Double, Float, Int, Long, Reference, Short};
    [Int, Long, Float, Double, Reference, Byte, Char, Short]
};

const CONDITIONS: [Condition; 6] = [Equal, NotEqual, Less, GreaterOrEqual, Greater, LessOrEqual];

fn slots_of(ty: BasicType) -> i32 {
    ty.slots() as i32
}

impl Generator {
    /// Returns the return addresses of calls, by the length of the instruction and the type of the result.
    pub fn templates(&mut self) -> [[Label; BasicType::ALL.len()]; INVOKE_LENGTHS.len()] {
        let calls = INVOKE_LENGTHS.map(|length| self.call_tails(length));
        let mut targets = vec![self.impossible(); usize::from(u8::MAX) + 1];
        for (opcode, target) in (0..).zip(&mut targets[..opcode::COUNT]) {
            self.masm.align_code();
            *target = self.masm.here();
            self.length = opcode::length(opcode).unwrap_or(0) as i32;
            self.template(opcode, &calls);
        }
        self.add_trace_targets(&mut targets);
        let table = self.dispatch_table;
        self.out_of_line(move |g| g.masm.emit_table(table, targets));
        calls.map(|tails| tails.returns)
    }

    fn template(&mut self, opcode: u8, calls: &[invoke::CallTails]) {
        let after = |first: u8| opcode - first;
        let ty = |first: u8| TYPES[usize::from(after(first))];
        let width = |first: u8| [W32, W64][usize::from(after(first))];
        let precision = |first: u8| [Single, Double][usize::from(after(first))];
        let condition = |first: u8| CONDITIONS[usize::from(after(first))];
        // Four opcodes for each type name a local themselves.
        let short_form = |first: u8| (slots_of(TYPES[usize::from(after(first) / 4)]), u32::from(after(first) % 4));

        match opcode {
            NOP => self.next(0),
            ACONST_NULL => self.push_constant(1, 0),
            ICONST_M1..=ICONST_5 => self.push_constant(1, i64::from(opcode) - i64::from(ICONST_0)),
            LCONST_0..=LCONST_1 => self.push_constant(2, after(LCONST_0).into()),
            FCONST_0..=FCONST_2 => self.push_constant(1, f32::from(after(FCONST_0)).to_bits().into()),
            DCONST_0..=DCONST_1 => self.push_constant(2, f64::from(after(DCONST_0)).to_bits() as i64),
            BIPUSH => self.push_immediate(W8),
            SIPUSH => self.push_immediate(W16),
            LDC | LDC_W => self.push_from_pool(1),
            LDC2_W => self.push_from_pool(2),

            ILOAD..=ALOAD => self.load_indexed_local(slots_of(ty(ILOAD)), W8),
            ILOAD_0..=ALOAD_3 => self.load_fixed_local(short_form(ILOAD_0)),
            ISTORE..=ASTORE => self.store_indexed_local(slots_of(ty(ISTORE)), W8),
            ISTORE_0..=ASTORE_3 => self.store_fixed_local(short_form(ISTORE_0)),
            IINC => self.increment(W8),
            WIDE => self.wide(),

            POP => self.next(-1),
            POP2 => self.next(-2),
            DUP..=DUP_X2 => self.duplicate(1, after(DUP).into()),
            DUP2..=DUP2_X2 => self.duplicate(2, after(DUP2).into()),
            SWAP => self.swap(),

            IADD..=LADD => self.integer_binary(Add, width(IADD)),
            ISUB..=LSUB => self.integer_binary(Sub, width(ISUB)),
            IMUL..=LMUL => self.integer_binary(Mul, width(IMUL)),
            IAND..=LAND => self.integer_binary(And, width(IAND)),
            IOR..=LOR => self.integer_binary(Or, width(IOR)),
            IXOR..=LXOR => self.integer_binary(Xor, width(IXOR)),
            ISHL..=LSHL => self.shift(ShiftLeft, width(ISHL)),
            ISHR..=LSHR => self.shift(ShiftRight, width(ISHR)),
            IUSHR..=LUSHR => self.shift(ShiftRightUnsigned, width(IUSHR)),
            IDIV..=LDIV => self.divide(Division::Quotient, width(IDIV)),
            IREM..=LREM => self.divide(Division::Remainder, width(IREM)),
            INEG..=LNEG => self.negate(width(INEG)),
            FADD..=DADD => self.float_binary(FloatOp::Add, precision(FADD)),
            FSUB..=DSUB => self.float_binary(FloatOp::Sub, precision(FSUB)),
            FMUL..=DMUL => self.float_binary(FloatOp::Mul, precision(FMUL)),
            FDIV..=DDIV => self.float_binary(FloatOp::Div, precision(FDIV)),
            FREM..=DREM => self.float_remainder(precision(FREM)),
            FNEG..=DNEG => self.float_negate(precision(FNEG)),

            I2L => self.sign_extend(W64, W32),
            I2B => self.sign_extend(W32, W8),
            I2S => self.sign_extend(W32, W16),
            I2C => self.int_to_char(),
            L2I => self.next(-1),
            I2F..=I2D => self.integer_to_float(precision(I2F), W32),
            L2F..=L2D => self.integer_to_float(precision(L2F), W64),
            F2I..=F2L => self.float_to_integer(width(F2I), Single),
            D2I..=D2L => self.float_to_integer(width(D2I), Double),
            F2D => self.change_precision(Double, Single),
            D2F => self.change_precision(Single, Double),
            LCMP => self.compare_longs(),
            FCMPL => self.compare_floats(Single, -1),
            FCMPG => self.compare_floats(Single, 1),
            DCMPL => self.compare_floats(Double, -1),
            DCMPG => self.compare_floats(Double, 1),

            IFEQ..=IFLE => self.branch_on_zero(condition(IFEQ), W32),
            IFNULL..=IFNONNULL => self.branch_on_zero(condition(IFNULL), W64),
            IF_ICMPEQ..=IF_ICMPLE => self.branch_on_pair(condition(IF_ICMPEQ), W32),
            IF_ACMPEQ..=IF_ACMPNE if self.config.preview => self.branch_on_substitutable(condition(IF_ACMPEQ)),
            IF_ACMPEQ..=IF_ACMPNE => self.branch_on_pair(condition(IF_ACMPEQ), W64),
            GOTO => self.goto(W16),
            GOTO_W => self.goto(W32),
            JSR => self.jump_to_subroutine(W16),
            JSR_W => self.jump_to_subroutine(W32),
            RET => self.return_from_subroutine(W8),
            TABLESWITCH => self.table_switch(),
            LOOKUPSWITCH => self.lookup_switch(),
            IRETURN..=ARETURN => self.return_from_method(ty(IRETURN)),
            RETURN => self.return_from_method(BasicType::Void),
            ATHROW => self.throw(),

            GETSTATIC => self.get_field(Holder::Mirror),
            PUTSTATIC => self.put_field(Holder::Mirror),
            GETFIELD => self.get_field(Holder::Operand),
            PUTFIELD => self.put_field(Holder::Operand),

            INVOKEVIRTUAL => self.invoke(&[CallKind::Virtual, CallKind::Direct], calls),
            INVOKESPECIAL => self.invoke(&[CallKind::Direct], calls),
            INVOKESTATIC => self.invoke(&[CallKind::Static], calls),
            INVOKEINTERFACE => self.invoke(&[CallKind::Interface], calls),
            INVOKEDYNAMIC => self.invoke(&[CallKind::Dynamic], calls),

            IALOAD..=SALOAD => self.load_element(ty(IALOAD)),
            AASTORE => self.store_reference_element(),
            IASTORE..=SASTORE => self.store_primitive_element(ty(IASTORE)),
            ARRAYLENGTH => self.array_length(),
            NEWARRAY => self.new_primitive_array(),
            ANEWARRAY => self.new_reference_array(),
            MULTIANEWARRAY => self.new_multi_array(),

            NEW => self.new_instance(),
            CHECKCAST => self.check_cast(),
            INSTANCEOF => self.instance_of(),
            MONITORENTER => self.monitor_enter(),
            MONITOREXIT => self.monitor_exit(),
            _ => unreachable!("{opcode:#x} is no opcode"),
        }
    }
}
