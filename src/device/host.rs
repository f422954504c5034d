//! The machine that the devices are in.

use std::fs;
use std::num::NonZero;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sysinfo::{
    CpuRefreshKind, MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System,
};

use crate::units::{GIB, KIB, MIB};

/// On top of the memory budget, the control streams through the budget divided by this.
pub const CONTROL_SHARE: u64 = 8;

/// What a run records about its machine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Host {
    pub os: String,
    pub processor: String,
    /// The logical cores that this process may use.
    pub cores: usize,
    /// All last-level caches together; 0 where the system does not tell.
    pub cache_bytes: u64,
    /// The host memory that buffers may take: see [`memory_budget`].
    pub memory_budget: u64,
    /// What that budget would be without its upper bound. Format 1 does not have it.
    #[serde(default)]
    pub spare_bytes: u64,
}

impl Host {
    pub fn detect() -> Self {
        let free = free_memory().unwrap_or(GIB);
        Self {
            os: System::long_os_version().unwrap_or_default(),
            processor: processor().unwrap_or_default(),
            cores: std::thread::available_parallelism().map_or(1, NonZero::get),
            cache_bytes: last_level_cache().unwrap_or(0),
            memory_budget: memory_budget(free),
            spare_bytes: spare_bytes(free),
        }
    }
}

/// The host memory that buffers may take when `free` bytes are free.
///
/// With the driver's own needs, a run stays within half of what is free. The budget moves in
/// coarse steps, so that sizes are the same from run to run.
pub fn memory_budget(free: u64) -> u64 {
    spare_bytes(free).min(GIB)
}

fn spare_bytes(free: u64) -> u64 {
    const DRIVER_NEEDS: u64 = 160 * MIB;
    let room = ((free / 2).saturating_sub(DRIVER_NEEDS) / (CONTROL_SHARE + 1) * CONTROL_SHARE)
        .max(free / 16)
        .max(MIB);
    1 << room.ilog2()
}

fn free_memory() -> Option<u64> {
    let memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let mut system = System::new_with_specifics(memory).ok()?;
    let cgroup = sysinfo::get_current_pid().ok().and_then(|pid| {
        let this_process = ProcessesToUpdate::Some(&[pid]);
        system.refresh_processes_specifics(this_process, false, ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    // The cgroup's own count of free memory treats the page cache as taken.
    let allowed = cgroup.map_or(u64::MAX, |cgroup| cgroup.total_memory.saturating_sub(cgroup.rss));
    Some(system.available_memory().min(allowed))
}

fn processor() -> Option<String> {
    let system =
        System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing())).ok()?;
    let brand = system.cpus().first()?.brand().trim();
    // Virtual machines call every generation "AMD EPYC" or "Intel(R) Xeon(R) Processor".
    let names_a_model =
        brand.split('@').next().is_some_and(|name| name.contains(|c: char| c.is_ascii_digit()));
    Some(match generation().filter(|_| !names_a_model) {
        Some(generation) => format!("{brand} ({generation})"),
        None => brand.to_owned(),
    })
}

fn generation() -> Option<String> {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").ok()?;
    let field =
        |name| cpuinfo.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name);
    Some(format!("family{} model{}", field("cpu family")?.1, field("model")?.1))
}

/// Drivers report one cache of many, or a lower level, so ask the system.
fn last_level_cache() -> Option<u64> {
    let cache = |core: usize, index: usize| {
        let folder = format!("/sys/devices/system/cpu/cpu{core}/cache/index{index}");
        let read = |name| fs::read_to_string(Path::new(&folder).join(name)).ok();
        let kibibytes: u64 = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        Some((read("shared_cpu_list")?, kibibytes * KIB))
    };
    let last = (0..).take_while(|&index| cache(0, index).is_some()).last()?;
    Some((0..).map_while(|core| cache(core, last)).unique().map(|(_, bytes)| bytes).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn budget_is_within_half_of_what_is_free_and_moves_in_steps() {
        assert_eq!(memory_budget(1000 * MIB), 256 * MIB);
        assert_eq!(memory_budget(930 * MIB), 256 * MIB);
        assert_eq!(memory_budget(300 * MIB), 16 * MIB);
        assert_eq!(memory_budget(500 * GIB), GIB);
    }
}
