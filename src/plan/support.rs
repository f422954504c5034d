//! Whether a device can run a plan, and how far the plan's code can be relied on.

/// Why a device cannot run a benchmark.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Unsupported(pub String);

/// Fails with `reason` unless the device has what a benchmark needs.
pub fn require(present: bool, reason: &str) -> Result<(), Unsupported> {
    present.ok_or_else(|| Unsupported(reason.to_owned()))
}

/// What stands behind the code of a plan, which decides whose fault a failure is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Support {
    /// The device promises all that it uses. Every failure is the driver's.
    #[default]
    Standard,
    /// It tries this extension although the driver does not list it, so it need not build.
    Unlisted(&'static str),
    /// It uses a vendor's instructions, which no compiler has to offer. It has run on such hardware,
    /// so once it is built, it must work.
    Vendor,
    /// The same, but it has never run on such hardware. Any failure may be clgauge's own.
    Untried,
}

impl Support {
    /// The extension that is tried although it is not listed.
    pub fn unlisted(self) -> Option<&'static str> {
        if let Self::Unlisted(extension) = self { Some(extension) } else { None }
    }
}
