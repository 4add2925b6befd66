//! Splits a line of the text form into tokens, and reads the words that stand for numbers and enum variants.

use crate::ir::{AtomicOp, BinaryOp, CallResult, Cond, DeoptReason, Fence, Lane, Resume, Storage, Type, UnaryOp};

use classfile::BasicType;
use std::fmt::Debug;
use std::str::FromStr;
use vmdata::{EntryKind, RuntimeCall};

/// The error is a cause, to which the caller adds the line.
pub type Parsed<T = ()> = Result<T, String>;

const PUNCTUATION: [char; 9] = ['(', ')', '[', ']', '{', '}', ',', ':', '='];

/// The tokens of a line that are not read yet.
pub struct Tokens<'t> {
    rest: &'t str,
    pub is_indented: bool,
}

impl<'t> Tokens<'t> {
    pub fn new(line: &'t str) -> Self {
        let code = line.split_once("//").map_or(line, |(code, _)| code);
        Tokens { rest: code.trim(), is_indented: line.starts_with(char::is_whitespace) }
    }

    /// Empty at the end of the line.
    pub fn peek(&self) -> &'t str {
        let end = self.rest.find(|c: char| c.is_whitespace() || PUNCTUATION.contains(&c));
        &self.rest[..end.map_or(self.rest.len(), |end| end.max(1))]
    }

    /// The token after the next.
    pub fn peek_second(&self) -> &'t str {
        Tokens::new(&self.rest[self.peek().len()..]).peek()
    }

    fn advance(&mut self) {
        self.rest = self.rest[self.peek().len()..].trim_start();
    }

    pub fn unexpected(&self, wanted: &str) -> String {
        match self.peek() {
            "" => format!("expected {wanted}, found the end of the line"),
            found => format!("expected {wanted}, found `{found}`"),
        }
    }

    /// Takes the next token if it is this one.
    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        if is_next {
            self.advance();
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Parsed {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    pub fn expect_end(&self) -> Parsed {
        if self.rest.is_empty() { Ok(()) } else { Err(self.unexpected("the end of the line")) }
    }

    /// Takes the next token, which `read` must accept.
    pub fn take<T>(&mut self, wanted: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Parsed<T> {
        let value = read(self.peek()).ok_or_else(|| self.unexpected(wanted))?;
        self.advance();
        Ok(value)
    }

    pub fn name(&mut self) -> Parsed<&'t str> {
        self.take("a name", |word| word.starts_with(char::is_alphabetic).then_some(word))
    }

    pub fn number<T: FromStr>(&mut self) -> Parsed<T> {
        self.take(&format!("a number of type {}", std::any::type_name::<T>()), |word| word.parse().ok())
    }

    /// Reads `*N`.
    pub fn scale(&mut self) -> Parsed<u8> {
        self.take("a scale", |word| word.strip_prefix('*')?.parse().ok())
    }

    pub fn keyword<T: Keyword>(&mut self) -> Parsed<T> {
        self.take(&T::wanted(), T::from_word)
    }

    /// Reads what follows `word`, if that is next.
    pub fn after<T>(&mut self, word: &str, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<Option<T>> {
        self.eat(word).then(|| read(self)).transpose()
    }

    /// Reads items that commas separate, between the two `brackets`.
    pub fn list<T>(&mut self, brackets: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let (open, close) = brackets.split_at(1);
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.unexpected(&format!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The same, but an empty list may be left out.
    pub fn optional_list<T>(&mut self, brackets: &str, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.peek() == &brackets[..1] { self.list(brackets, item) } else { Ok(Vec::new()) }
    }
}

/// An enum without fields, whose variants are written as `Debug` prints them.
pub trait Keyword: Copy + Debug + 'static {
    const WORDS: &[Self];

    fn from_word(word: &str) -> Option<Self> {
        Self::WORDS.iter().copied().find(|variant| format!("{variant:?}") == word)
    }

    fn wanted() -> String {
        format!("one of {:?}", Self::WORDS)
    }
}

macro_rules! keywords {
    ($($ty:ident),+ by strum) => {
        $(keywords!($ty = <$ty as strum::VariantArray>::VARIANTS);)+
    };
    ($ty:ident = $all:expr) => {
        impl Keyword for $ty {
            const WORDS: &[Self] = $all;
        }
    };
    // For an enum of another crate that does not list its variants. The match fails to compile if one is missing.
    ($ty:ident: $($variant:ident)+) => {
        keywords!($ty = &[$($ty::$variant),+]);
        const _: fn($ty) = |word| match word {
            $($ty::$variant)|+ => {}
        };
    };
}

keywords!(AtomicOp, BinaryOp, CallResult, Cond, Fence, Lane, Type, UnaryOp by strum);
keywords!(BasicType = &BasicType::ALL);
keywords!(EntryKind = &EntryKind::ALL);
keywords!(RuntimeCall = RuntimeCall::ALL);
keywords!(Storage: I8 U8 I16 U16 I32 U32 I64 F32 F64 Ref Root);
keywords!(Resume: Execute Continue Entry Throw);

keywords!(DeoptReason:
    Unresolved Unreached Throws TypeProfile Layout ElementClass MergedClass Ownership LoopGuard WidenedCheck Intrinsic Exception InlineCache Replaced Debugger);
