//! The parts of the hardware whose rates can be worked out, and so limit a peak.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resource {
    // A compute unit has some number of lanes for each of these.
    Half,
    Bfloat16,
    Float,
    Double,
    Int32,
    DotInt8,
    /// Matrix units, on elements of this many bits.
    Matrix(u64),
    LocalMemory,

    /// Global memory that is only read, and so never has to turn its bus round.
    MemoryReads,
    Memory,
    /// The way between the host and the device.
    Link,
}

impl Resource {
    /// The operations or bytes of one lane in one clock.
    pub fn per_lane(self) -> u32 {
        match self {
            Self::DotInt8 => 8,
            Self::LocalMemory => 4,
            _ => 2,
        }
    }
}
