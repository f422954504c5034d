//! Finds the platforms of one driver, and of no other.

use std::ffi::{CStr, c_char, c_void};
use std::path::PathBuf;
use std::ptr;

use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use opencl3::types::cl_platform_id;

use super::DiscoveryError;
use super::error::describe;

/// What the system's loader offers.
pub fn of_loader() -> Result<Vec<Platform>, DiscoveryError> {
    match get_platforms() {
        Ok(platforms) => Ok(platforms),
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => Err(DiscoveryError::Loader),
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Ok(Vec::new()),
        Err(error) => Err(DiscoveryError::Broken(describe("listing platforms", &error))),
    }
}

/// The platforms that are proven to be those of a driver's library. Some loaders add the system's
/// drivers to the one that they are told to load, and some ignore it.
pub fn of_driver(library: &str) -> Result<Vec<Platform>, DiscoveryError> {
    // Once asked for platforms, Windows's loader opens every driver. Unasked, it only passes each
    // call on to the driver that owns the object.
    if cfg!(windows) {
        let driver = Driver::load(library)?;
        if !driver.needs_loader() {
            return Ok(driver.platforms()?.into_iter().map(Platform::new).collect());
        }
    }
    let mut platforms = of_loader()?;
    let own = Driver::load(library)?.platforms()?;
    platforms.retain(|platform| own.contains(&platform.id()));
    if platforms.is_empty() && !own.is_empty() { Err(DiscoveryError::Ignored) } else { Ok(platforms) }
}

/// Opens a library as Khronos's loader does. On Windows, a driver then finds the libraries beside it.
///
/// # Safety
///
/// This runs the library's initialisers.
unsafe fn open(path: &str) -> Result<libloading::Library, libloading::Error> {
    #[cfg(windows)]
    {
        use libloading::os::windows::{LOAD_WITH_ALTERED_SEARCH_PATH, Library};
        // SAFETY: the caller answers for it. Windows may refuse this flag, as for a relative path.
        if let Ok(library) = unsafe { Library::load_with_flags(path, LOAD_WITH_ALTERED_SEARCH_PATH) } {
            return Ok(library.into());
        }
    }
    // SAFETY: the caller answers for it.
    unsafe { libloading::Library::new(path) }
}

/// The file that a library's name leads to. For a bare name, that depends on the system's search path.
#[cfg(unix)]
pub fn loaded_file(library: &str) -> Option<PathBuf> {
    let address = Driver::load(library).ok()?.0 as *const c_void;
    // SAFETY: all zeros are a valid `Dl_info`, and the name lives as long as the library, which stays loaded.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut found) != 0).then(|| CStr::from_ptr(found.dli_fname))?
    };
    std::fs::canonicalize(name.to_str().ok()?).ok()
}

#[cfg(not(unix))]
pub fn loaded_file(library: &str) -> Option<PathBuf> {
    std::fs::canonicalize(library).ok()
}

/// A driver's library, as a loader sees it: one function, which finds the others by name.
struct Driver(unsafe extern "system" fn(*const c_char) -> *mut c_void);

impl Driver {
    fn load(library: &str) -> Result<Self, DiscoveryError> {
        // The loader keeps the reason why a library does not load to itself.
        let broken = |error: libloading::Error| {
            DiscoveryError::Broken(
                std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string),
            )
        };
        // SAFETY: this runs the library's initialisers, as the loader does. It is never unloaded.
        let library = Box::leak(Box::new(unsafe { open(library) }.map_err(broken)?));
        // SAFETY: the extension cl_khr_icd gives the function this signature.
        Ok(Self(*unsafe { library.get("clGetExtensionFunctionAddress") }.map_err(broken)?))
    }

    fn function(&self, name: &CStr) -> *mut c_void {
        // SAFETY: it takes any name, and gives null for one that it does not know.
        unsafe { self.0(name.as_ptr()) }
    }

    /// Under version 2 of cl_khr_icd, calls reach a driver only after the loader has set it up.
    fn needs_loader(&self) -> bool {
        !self.function(c"clIcdSetPlatformDispatchDataKHR").is_null()
    }

    fn platforms(&self) -> Result<Vec<cl_platform_id>, DiscoveryError> {
        type List = unsafe extern "system" fn(u32, *mut cl_platform_id, *mut u32) -> i32;
        let address = self.function(c"clIcdGetPlatformIDsKHR");
        // SAFETY: cl_khr_icd gives the function this signature.
        let list = unsafe { std::mem::transmute::<*mut c_void, Option<List>>(address) };
        let list =
            list.ok_or_else(|| DiscoveryError::Broken("it is not a driver that a loader can load".into()))?;
        let (mut platforms, mut count) = (vec![ptr::null_mut(); 64], 0);
        // SAFETY: there is room for as many platforms as are asked for.
        unsafe {
            list(0, ptr::null_mut(), &mut count);
            platforms.truncate(count as usize);
            list(platforms.len() as u32, platforms.as_mut_ptr(), ptr::null_mut());
        }
        platforms.retain(|platform| !platform.is_null());
        Ok(platforms)
    }
}
