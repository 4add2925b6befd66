//! The functions of `java.lang.Math` that are computed outside Java, which is faster than `StrictMath`, and
//! the conversions of half floats.
//!
//! They are correctly rounded, and so within Java's bound of one ulp and monotonic, on every CPU. The C library
//! promises neither. Their methods are given no bytecode, so the interpreter, compiled code and reflection all
//! get the same bits.

use classfile::Utf8;
use half::f16;
use metadata::Method;
use mutator::Thread;

use super::Builtin;
use crate::builtin;

/// One function, for the interpreter and for compiled code.
pub struct MathFunction {
    pub builtin: Builtin,
    pub stub: *const (),
}

impl MathFunction {
    pub fn of(method: &Method) -> Option<Self> {
        Self::named(method.holder().name(), method.name()).filter(|_| method.holder().loader().is_boot())
    }

    /// For a class of the boot loader. None of these names is overloaded.
    pub(crate) fn named(class: Utf8, name: Utf8) -> Option<Self> {
        macro_rules! function {
            ($function:path: $($parameter:ident),*) => {{
                extern "C" fn stub($($parameter: f64),*) -> f64 {
                    $function($($parameter),*)
                }
                Self {
                    builtin: builtin!(|_: &mut Thread, $($parameter: f64),*| Ok(stub($($parameter),*))),
                    stub: stub as _,
                }
            }};
        }
        if class == "java/lang/Float" {
            return Self::of_half_floats(name);
        }
        Some(match (class == "java/lang/Math").then(|| name.as_str())?? {
            "sin" => function!(pxfm::f_sin: angle),
            "cos" => function!(pxfm::f_cos: angle),
            "tan" => function!(pxfm::f_tan: angle),
            "exp" => function!(pxfm::f_exp: exponent),
            "log" => function!(pxfm::f_log: number),
            "log10" => function!(pxfm::f_log10: number),
            "cbrt" => function!(pxfm::f_cbrt: number),
            "pow" => function!(power: base, exponent),
            _ => return None,
        })
    }

    /// These treat a NaN as the CPU's instructions do, and the library's code does not.
    fn of_half_floats(name: Utf8) -> Option<Self> {
        extern "C" fn widen(bits: i32) -> f32 {
            f16::from_bits(bits as u16).to_f32()
        }
        extern "C" fn narrow(number: f32) -> i32 {
            f16::from_f32(number).to_bits().cast_signed().into()
        }
        Some(match name.as_str()? {
            "float16ToFloat" => {
                Self { builtin: builtin!(|_: &mut Thread, bits: i32| Ok(widen(bits))), stub: widen as _ }
            }
            "floatToFloat16" => {
                Self { builtin: builtin!(|_: &mut Thread, number: f32| Ok(narrow(number) as i16)), stub: narrow as _ }
            }
            _ => return None,
        })
    }
}

/// Handles the cases where Java and C differ, and the cheap ones. The compiler also turns a square into a
/// multiplication, so the two agree.
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        0.0 => 1.0,
        2.0 => base * base,
        0.5 if base > 0.0 => base.sqrt(),
        _ if !exponent.is_finite() && base.abs() == 1.0 => f64::NAN,
        _ => pxfm::f_pow(base, exponent),
    }
}

/// Java's `%`. While the quotient is an exact integer, one fused multiplication gives the remainder exactly. The C
/// library takes a step for each bit of the quotient.
pub extern "C" fn remainder(dividend: f64, divisor: f64) -> f64 {
    let (size, modulus) = (dividend.abs(), divisor.abs());
    match size / modulus {
        _ if size < modulus => dividend,
        quotient if quotient < (1_u64 << 52) as f64 => {
            // Rounding may have made the quotient one too large.
            let rest = os::cpu::with_wide_vectors(
                #[inline(always)]
                move || (-quotient.trunc()).mul_add(modulus, size),
            );
            if rest < 0.0 { rest + modulus } else { rest }.copysign(dividend)
        }
        _ => dividend % divisor,
    }
}
