//! What the tests in `tests/` and `benches/scale.rs` need beside the public names.

pub use crate::device::{
    AMD, AMD_PLATFORM, Encoding, Host, INTEL, Identity, Limits, Listing, POCL, Properties, Value,
    memory_budget, queries,
};
pub use crate::drivers::Inventory;
pub use crate::measure::{Backend, Blocks, Check, Clock, Extent, MeasureError, Timing, Words};
pub use crate::opencl::{DeviceHandle, Session, discover};
pub use crate::plan::{
    Answers, Arg, Command, Launch, Operation, Output, Plan, Range, Scale, Source, Support, Transfer,
};
pub use crate::results::format::MAX_FILE_BYTES;
pub use crate::results::{
    DevicesFile, Measured, Record, Row, Side, TheoreticalPeak, read_devices, read_runs, summary_table,
};
pub use crate::schedule::{Explorer, KernelVersions};
pub use crate::sensors::{SensorReading, Throttle};
pub use crate::stats::median;
pub use crate::suite::{Benchmark, Filter, Suite, family_of};
pub use crate::units::{GIB, KIB, MIB};
pub use crate::worker::ProcessLauncher;
