//! Building interpreter frames in a buffer, which the runtime stub copies over the compiled frame.

use abi::WORD;
use mutator::Thread;
use vmdata::frame::{CALLER_FP, RETURN_ADDRESS};

/// New stack contents, from the outermost frame record downwards.
pub(super) struct Image<'a> {
    thread: &'a Thread,
    top: usize,
    /// The frame pointer of the frame that is being built.
    fp: usize,
    descending: Vec<usize>,
}

impl<'a> Image<'a> {
    pub fn new(thread: &'a Thread, fp: usize) -> Self {
        Self { thread, top: fp + RETURN_ADDRESS as usize, fp, descending: Vec::new() }
    }

    pub fn set(&mut self, offset: i32, word: usize) {
        let index = (self.top - self.fp.wrapping_add_signed(offset as isize)) / WORD as usize;
        self.descending.resize(self.descending.len().max(index + 1), 0);
        self.descending[index] = word;
    }

    /// Ends the current frame and starts that of its callee.
    pub fn call(&mut self, frame_size: u32, return_address: usize) {
        let caller = self.fp;
        self.fp -= frame_size as usize + abi::frame::INCOMING_ARGUMENTS as usize;
        self.set(RETURN_ADDRESS, return_address);
        self.set(CALLER_FP, caller);
    }

    pub fn resume(&mut self, pc: usize, frame_size: u32, exception: usize) {
        let sp = self.fp - frame_size as usize;
        self.descending.resize((self.top - sp) / WORD as usize + 1, 0);
        let mut buffer = self.thread.frame_buffer.borrow_mut();
        buffer.clear();
        buffer.extend(self.descending.iter().rev());
        self.thread.resume_at(pc, self.fp, sp, exception);
        self.thread.head.resume.image.set(buffer.as_ptr().expose_provenance());
        self.thread.head.resume.image_words.set(buffer.len());
    }
}
