//! The boot loader's classes outside the image: patches of its modules, and the boot class path.
//!
//! Jars are read with the JDK's `libzip`, and stay open. An entry that cannot be read is skipped, as `java` does.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use classfile::{Utf8, names};
use locks::{Mutex, RwLock, rank};
use os::shared_object::as_function;
use runtime::loading::BootClassFile;
use rustc_hash::FxHashMap;

use crate::home::Home;

pub struct BootPath {
    home: Home,
    /// Loaded when the first entry is searched.
    libzip: OnceLock<Option<Libzip>>,
    entries: RwLock<rank::Leaf, Vec<Entry>>,
    /// For each package outside the named modules, the entry that supplied its first class.
    sources: Mutex<rank::Leaf, FxHashMap<Vec<u8>, String>>,
}

struct Entry {
    module: Option<String>,
    path: PathBuf,
    jar: OnceLock<Option<Jar>>,
}

impl BootPath {
    pub fn new(home: Home) -> Self {
        Self { home, libzip: OnceLock::new(), entries: RwLock::default(), sources: Mutex::default() }
    }

    pub fn append(&self, module: Option<String>, path: PathBuf) {
        self.entries.write().push(Entry { module, path, jar: OnceLock::new() });
    }

    pub fn is_jar(&self, path: &OsStr) -> bool {
        self.libzip().and_then(|libzip| Jar::open(libzip, path)).is_some()
    }

    fn libzip(&self) -> Option<Libzip> {
        *self.libzip.get_or_init(|| Libzip::load(&self.home))
    }

    /// A file of a module or, without one, of the boot class path.
    pub fn find(&self, module: Option<&str>, file: &[u8]) -> Option<BootClassFile> {
        let (bytes, source) = self.read(module, file)?;
        let package = names::package_of(Utf8(file));
        if module.is_none() && !package.is_empty() {
            self.sources.lock().entry(package.as_bytes().to_vec()).or_insert_with(|| source.clone());
        }
        Some(BootClassFile { bytes: bytes.into(), source, is_from_image: false })
    }

    /// The entry of the boot class path that has supplied a class of the package.
    pub fn source_of(&self, package: Utf8) -> Option<String> {
        self.sources.lock().get(package.as_bytes()).cloned()
    }

    fn read(&self, module: Option<&str>, file: &[u8]) -> Option<(Vec<u8>, String)> {
        self.entries.read().iter().filter(|entry| entry.module.as_deref() == module).find_map(|entry| {
            let bytes = match entry.jar.get_or_init(|| Jar::open(self.libzip()?, entry.path.as_os_str())) {
                Some(jar) => jar.read(&CString::new(file).ok()?),
                None => std::fs::read(entry.path.join(OsStr::from_bytes(file))).ok(),
            };
            Some((bytes?, entry.path.display().to_string()))
        })
    }
}

#[derive(Clone, Copy)]
struct Libzip {
    open: unsafe extern "C" fn(*const c_char, *mut *const c_char) -> usize,
    find: unsafe extern "C" fn(usize, *const c_char, *mut i32, *mut i32) -> usize,
    read: unsafe extern "C" fn(usize, usize, *mut u8, *mut u8) -> u8,
}

impl Libzip {
    fn load(home: &Home) -> Option<Self> {
        let library = home.open_library("zip").ok()?;
        let symbols =
            [library.symbol(c"ZIP_Open")?, library.symbol(c"ZIP_FindEntry")?, library.symbol(c"ZIP_ReadEntry")?];
        let [open, find, read] = symbols.map(|symbol| symbol.as_ptr());
        // SAFETY: the fields have the functions' signatures.
        unsafe { Some(Self { open: as_function(open), find: as_function(find), read: as_function(read) }) }
    }
}

struct Jar(usize, Libzip);

impl Jar {
    fn open(libzip: Libzip, path: &OsStr) -> Option<Self> {
        let path = CString::new(path.as_bytes()).ok()?;
        // SAFETY: the path is a C string, and there is a place for the message.
        let handle = unsafe { (libzip.open)(path.as_ptr(), &mut std::ptr::null()) };
        (handle != 0).then_some(Self(handle, libzip))
    }

    fn read(&self, name: &CStr) -> Option<Vec<u8>> {
        let (Self(jar, libzip), mut size, mut name_length) = (self, 0, 0);
        // SAFETY: the jar is open, and both buffers have the sizes that `libzip` asked for. Reading frees the entry.
        unsafe {
            let entry = Some((libzip.find)(*jar, name.as_ptr(), &mut size, &mut name_length)).filter(|&it| it != 0)?;
            let (mut bytes, mut found_name) = (vec![0; size.try_into().ok()?], vec![0; name_length as usize + 2]);
            ((libzip.read)(*jar, entry, bytes.as_mut_ptr(), found_name.as_mut_ptr()) != 0).then_some(bytes)
        }
    }
}
