//! A disk that records what SQLite does to the files of a folder, and fails when it is told to.
//!
//! This is the only `unsafe` code. SQLite's file system is a table of C functions, and nothing
//! above it sees each write and sync.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use rusqlite::ffi::{self, sqlite3_file, sqlite3_io_methods, sqlite3_vfs};

#[derive(Clone)]
pub enum Operation {
    Write(usize, Vec<u8>),
    Truncate(usize),
    Sync,
    Delete,
}

#[derive(Default)]
pub struct Record {
    /// What was done, and to the file of which name.
    pub done: Vec<(PathBuf, Operation)>,
    /// The operations that fail, by number, and SQLite's code for why.
    pub fault: Option<(std::ops::Range<usize>, c_int)>,
    pub tried: usize,
}

pub type Disk = Arc<Mutex<Record>>;

struct Open {
    path: PathBuf,
    real: sqlite3_io_methods,
    /// What the file points to.
    hooked: Box<sqlite3_io_methods>,
}

static FOLDERS: Mutex<BTreeMap<PathBuf, std::sync::Weak<Mutex<Record>>>> =
    Mutex::new(BTreeMap::new());
/// By the address of the file, which is only used again once that is closed.
static FILES: Mutex<BTreeMap<usize, Open>> = Mutex::new(BTreeMap::new());

/// The address of the system's own file system, once this one has taken its place.
static REAL: LazyLock<usize> = LazyLock::new(|| {
    // SAFETY: SQLite's default file system lives for good, and so does the leaked copy.
    unsafe {
        let real = ffi::sqlite3_vfs_find(std::ptr::null());
        let own = sqlite3_vfs {
            zName: c"watched".as_ptr(),
            xOpen: Some(open),
            xDelete: Some(delete),
            ..*real
        };
        ffi::sqlite3_vfs_register(Box::leak(Box::new(own)), 1);
        real as usize
    }
});

/// Watches the files that are opened in a folder from now on. They are no longer really synced.
pub fn watch(folder: &Path) -> Disk {
    LazyLock::force(&REAL);
    let disk = Disk::default();
    FOLDERS.lock().unwrap().insert(folder.canonicalize().unwrap(), Arc::downgrade(&disk));
    disk
}

fn disk_of(path: &Path) -> Option<Disk> {
    FOLDERS.lock().unwrap().get(path.parent()?)?.upgrade()
}

/// Carries out an operation, unless it is one that fails.
fn attempt(path: &Path, operation: Operation, real: impl FnOnce() -> c_int) -> c_int {
    let Some(disk) = disk_of(path) else { return real() };
    let mut record = disk.lock().unwrap();
    record.tried += 1;
    match &record.fault {
        Some((numbers, code)) if numbers.contains(&(record.tried - 1)) => *code,
        _ => {
            record.done.push((path.file_name().unwrap().into(), operation));
            real()
        }
    }
}

fn known(file: *mut sqlite3_file) -> (PathBuf, sqlite3_io_methods) {
    let open = &FILES.lock().unwrap()[&(file as usize)];
    (open.path.clone(), open.real)
}

// SAFETY: SQLite calls each of these with the arguments that its real counterpart takes, and they are
// passed on unchanged.

unsafe fn path_of(name: *const c_char) -> PathBuf {
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    name.unwrap_or_default().to_string_lossy().into_owned().into()
}

unsafe extern "C" fn open(
    _: *mut sqlite3_vfs,
    name: *const c_char,
    file: *mut sqlite3_file,
    flags: c_int,
    granted: *mut c_int,
) -> c_int {
    let vfs = *REAL as *mut sqlite3_vfs;
    let (code, path) =
        unsafe { ((*vfs).xOpen.unwrap()(vfs, name, file, flags, granted), path_of(name)) };
    if code == ffi::SQLITE_OK && disk_of(&path).is_some() {
        let real = unsafe { *(*file).pMethods };
        let hooked = Box::new(sqlite3_io_methods {
            xWrite: Some(write),
            xTruncate: Some(truncate),
            xSync: Some(sync),
            ..real
        });
        let mut files = FILES.lock().unwrap();
        let open = files.entry(file as usize).insert_entry(Open { path, real, hooked });
        unsafe { (*file).pMethods = &raw const *open.get().hooked };
    }
    code
}

unsafe extern "C" fn delete(_: *mut sqlite3_vfs, name: *const c_char, sync: c_int) -> c_int {
    let vfs = *REAL as *mut sqlite3_vfs;
    unsafe {
        attempt(&path_of(name), Operation::Delete, || (*vfs).xDelete.unwrap()(vfs, name, sync))
    }
}

unsafe extern "C" fn write(
    file: *mut sqlite3_file,
    data: *const c_void,
    length: c_int,
    offset: i64,
) -> c_int {
    let (path, real) = known(file);
    let bytes = unsafe { std::slice::from_raw_parts(data.cast::<u8>(), length as usize) };
    let operation = Operation::Write(offset as usize, bytes.into());
    attempt(&path, operation, || unsafe { real.xWrite.unwrap()(file, data, length, offset) })
}

unsafe extern "C" fn truncate(file: *mut sqlite3_file, length: i64) -> c_int {
    let (path, real) = known(file);
    attempt(&path, Operation::Truncate(length as usize), || unsafe {
        real.xTruncate.unwrap()(file, length)
    })
}

extern "C" fn sync(file: *mut sqlite3_file, _: c_int) -> c_int {
    attempt(&known(file).0, Operation::Sync, || ffi::SQLITE_OK)
}
