//! The only module that calls a driver. It runs in workers, since a bad driver can crash or hang its process.

#![allow(unsafe_code)]

mod discover;
mod error;
mod heap;
mod inspect;
mod memory;
#[cfg(target_os = "linux")]
mod pinning;
mod platforms;
mod program;
mod queue;
mod sequence;
mod session;

pub use discover::{DeviceHandle, LOADED_LIBRARY, discover};
pub use error::DiscoveryError;
pub use program::CompiledKernel;
pub use session::Session;

/// Ends the process at once. `std::process::exit` would run the driver's exit handlers, which
/// may wait for the very kernel that hangs.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}
