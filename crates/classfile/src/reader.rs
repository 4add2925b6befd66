//! Bounds-checked big-endian reading, and tables that stay in the file's bytes.

use crate::error::{Result, reject};
use std::{fmt, marker::PhantomData};

#[derive(Clone)]
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        let Some((taken, rest)) = self.0.split_at_checked(length) else { reject!("Truncated class file") };
        self.0 = rest;
        Ok(taken)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.bytes(N)?.try_into().expect("the slice has N bytes"))
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }

    /// A 16-bit count and that many rows.
    #[inline]
    pub fn table<T: Row>(&mut self) -> Result<Table<'a, T>> {
        let count = self.u16()?;
        self.rows(count.into())
    }

    #[inline]
    pub fn rows<T: Row>(&mut self, count: usize) -> Result<Table<'a, T>> {
        Ok(Table(self.bytes(count * T::COLUMNS * 2)?, PhantomData))
    }
}

/// A fixed number of 16-bit columns.
pub trait Row {
    const COLUMNS: usize;

    fn from_columns(column: impl Fn(usize) -> u16) -> Self;
}

impl Row for u16 {
    const COLUMNS: usize = 1;

    fn from_columns(column: impl Fn(usize) -> u16) -> Self {
        column(0)
    }
}

/// Declares a struct of `u16` columns, in the order of the file.
macro_rules! row {
    ($(#[$doc:meta])* $name:ident { $($(#[$column_doc:meta])* $column:ident,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$column_doc])* pub $column: u16,)+ }

        impl $crate::reader::Row for $name {
            const COLUMNS: usize = size_of::<Self>() / 2;

            #[inline]
            fn from_columns(column: impl Fn(usize) -> u16) -> Self {
                let [$($column),+] = std::array::from_fn(column);
                Self { $($column),+ }
            }
        }
    };
}
pub(crate) use row;

/// Rows that are decoded on each access. It is its own iterator, and cheap to copy.
pub struct Table<'a, T>(&'a [u8], PhantomData<T>);

impl<'a, T: Row> Table<'a, T> {
    /// A table over big-endian rows, without a count.
    pub const fn from_bytes(bytes: &'a [u8]) -> Self {
        Self(bytes, PhantomData)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<T> {
        let row = self.0.chunks_exact(T::COLUMNS * 2).nth(index)?;
        Some(T::from_columns(|column| u16::from_be_bytes([row[2 * column], row[2 * column + 1]])))
    }

    pub fn iter(&self) -> Self {
        *self
    }
}

impl<T: Row> Iterator for Table<'_, T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let row = self.get(0)?;
        self.0 = &self.0[T::COLUMNS * 2..];
        Some(row)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let rows = self.0.len() / (T::COLUMNS * 2);
        (rows, Some(rows))
    }
}

impl<T: Row> ExactSizeIterator for Table<'_, T> {}

impl<T> Copy for Table<'_, T> {}

impl<T> Clone for Table<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Default for Table<'_, T> {
    fn default() -> Self {
        Self(&[], PhantomData)
    }
}

impl<T: Row + fmt::Debug> fmt::Debug for Table<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(*self).finish()
    }
}
