//! Tests through the real binary and real drivers. `scripts/test.sh` installs those.
//!
//! Tests whose names start with `conda_`, `debian_`, `browser_` or `promtool_` need more than Debian's
//! OpenCL packages. They are ignored unless the script finds what they need.

mod audit;
mod checks;
mod cli;
mod clocks;
mod docs;
mod drivers;
mod export;
mod failures;
mod faults;
mod fleet;
mod gate;
mod health;
mod info;
mod interruptions;
mod library;
mod names;
mod offline;
mod own_kernels;
mod page;
mod planning;
mod saved;
mod sides;
mod support;
mod user_checks;
mod user_sources;
mod vendors;
mod wrong_numbers;
