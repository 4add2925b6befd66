//! The functions of `java.lang.Math` that are computed outside Java, which is faster than `StrictMath`.
//!
//! They are correctly rounded, and so within Java's bound of one ulp and monotonic, on every CPU. The C library promises
//! neither. Their methods are given no bytecode, so the interpreter, compiled code and reflection all get the same bits.

use crate::invoke::Builtin;
use crate::{Method, Thread, builtin};

const HOLDER: &str = "java/lang/Math";

/// One function, for the interpreter and for compiled code.
pub(crate) struct Function {
    pub builtin: Builtin,
    pub leaf: *const (),
}

impl Function {
    pub fn of(method: &Method) -> Option<Self> {
        Self::named(method.name.as_str().filter(|_| method.holder.loader.is_boot() && method.holder.name == HOLDER)?)
    }

    /// None of these names is overloaded.
    fn named(name: &str) -> Option<Self> {
        macro_rules! function {
            ($function:path: $($parameter:ident),*) => {{
                extern "C" fn leaf($($parameter: f64),*) -> f64 {
                    $function($($parameter),*)
                }
                Self { builtin: builtin!(|_: &Thread, $($parameter: f64),*| Ok(leaf($($parameter),*))), leaf: leaf as _ }
            }};
        }
        Some(match name {
            "sin" => function!(pxfm::f_sin: angle),
            "cos" => function!(pxfm::f_cos: angle),
            "tan" => function!(pxfm::f_tan: angle),
            "exp" => function!(pxfm::f_exp: exponent),
            "log" => function!(pxfm::f_log: number),
            "pow" => function!(power: base, exponent),
            _ => return None,
        })
    }
}

/// Has the cases where Java and C differ, and the cheap ones. The compiler too makes a product of a square.
fn power(base: f64, exponent: f64) -> f64 {
    match exponent {
        0.0 => 1.0,
        2.0 => base * base,
        0.5 if base > 0.0 => base.sqrt(),
        _ if !exponent.is_finite() && base.abs() == 1.0 => f64::NAN,
        _ => pxfm::f_pow(base, exponent),
    }
}
