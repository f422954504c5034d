//! The only module that calls a driver, and the only one with `unsafe` code.
//!
//! Everything here runs in the calling process, which a bad driver can crash or hang. The
//! [`runner`](crate::runner) does the same from worker processes.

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
mod session;

pub use discover::{DeviceHandle, DiscoveryError, discover};
pub use program::CompiledKernel;
pub use session::Session;

/// Ends the process at once. `std::process::exit` would run the driver's exit handlers, which
/// may wait for the very kernel that hangs.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(code) }
}
