//! The identifier that the linker has given to this build: a hash of its contents, in an ELF note.

use std::ffi::{c_int, c_void};

/// The sizes of the name and of the description, the type `NT_GNU_BUILD_ID`, and the name.
fn description(notes: &[u8]) -> Option<&[u8]> {
    const TYPE_AND_NAME: &[u8] = b"\x03\0\0\0GNU\0";
    let mut offsets = (0..notes.len()).step_by(4);
    let note = &notes[offsets.find(|&at| notes[at..].get(8..).is_some_and(|it| it.starts_with(TYPE_AND_NAME)))?..];
    note.get(16..16 + u32::from_le_bytes(*note[4..].first_chunk()?) as usize)
}

/// Of the library or program that this crate is linked into. Unlike its file's status, it survives a copy.
pub fn own() -> Option<&'static [u8]> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the C library passes a loaded object with its program headers.
        let (info, headers) =
            unsafe { (&*info, std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into())) };
        let segments = |kind| {
            let of_kind = headers.iter().filter(move |header| header.p_type == kind);
            of_kind.map(|header| ((info.dlpi_addr + header.p_vaddr) as usize, header.p_memsz as usize))
        };
        let is_own =
            segments(libc::PT_LOAD).any(|(start, bytes)| (start..start + bytes).contains(&(own as *const ()).addr()));
        if is_own {
            // SAFETY: notes are mapped for as long as this code is, and `found` is the variable below.
            unsafe {
                let notes =
                    |(start, bytes)| std::slice::from_raw_parts(std::ptr::with_exposed_provenance(start), bytes);
                *found.cast() = segments(libc::PT_NOTE).map(notes).find_map(description);
            }
        }
        is_own.into()
    }

    let mut found: Option<&'static [u8]> = None;
    // SAFETY: the callback gets what it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_identifier_is_found_among_other_notes() {
        let notes = b"\x04\0\0\0\x04\0\0\0\x01\0\0\0GNU\0tag!\x04\0\0\0\x04\0\0\0\x03\0\0\0GNU\0mine";
        assert_eq!((description(notes), description(&notes[..20])), (Some(&b"mine"[..]), None));
    }
}
