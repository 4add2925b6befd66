//! What a stub cannot do with an array, as doctests. `Array` is private, so each test includes its source.
//!
//! These compile. Each test below differs from one of them only in what it forbids.
//!
//! ```standalone_crate
//! # #[path = "shared.rs"] mod shared; #[path = "array.rs"] mod array; use array::Array; fn main() {}
//! fn read<'a>(array: &'a Array<i32>) -> &'a [std::cell::Cell<i32>] { array.elements() }
//! fn write(array: Array<i32>) { array.elements()[0].set(1) }
//! fn make<'a>() -> Array<'a, i32> { unsafe { Array::from_raw(heap::RawObject(8)) } }
//! fn keep<'a>(array: Array<'a, i32>) -> Array<'a, i32> { array }
//! ```
//!
//! No plain slice points into an array, and no element is borrowed mutably:
//!
//! ```compile_fail,E0308
//! # #[path = "shared.rs"] mod shared; #[path = "array.rs"] mod array; use array::Array; fn main() {}
//! fn read<'a>(array: &'a Array<i32>) -> &'a [i32] { array.elements() }
//! ```
//!
//! ```compile_fail,E0596
//! # #[path = "shared.rs"] mod shared; #[path = "array.rs"] mod array; use array::Array; fn main() {}
//! fn write(mut array: Array<i32>) { *array.elements()[0].get_mut() = 1 }
//! ```
//!
//! Safe code cannot make an array from an integer:
//!
//! ```compile_fail,E0423
//! # #[path = "shared.rs"] mod shared; #[path = "array.rs"] mod array; use array::Array; fn main() {}
//! fn make<'a>() -> Array<'a, i32> { Array(8, std::marker::PhantomData) }
//! ```
//!
//! ```compile_fail,E0133
//! # #[path = "shared.rs"] mod shared; #[path = "array.rs"] mod array; use array::Array; fn main() {}
//! fn make<'a>() -> Array<'a, i32> { Array::from_raw(heap::RawObject(8)) }
//! ```
//!
//! An array does not outlive the call:
//!
//! ```compile_fail
//! # #[path = "shared.rs"] mod shared; #[path = "array.rs"] mod array; use array::Array; fn main() {}
//! fn keep<'a>(array: Array<'a, i32>) -> Array<'static, i32> { array }
//! ```
