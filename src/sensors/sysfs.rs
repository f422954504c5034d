//! The files in which Linux shows the sensors of AMD's and Intel's cards and of the processor.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::reading::{Reader, SensorReading, Throttle};
use crate::device::AMD;

/// An energy counter gives the power only over a time within these bounds.
const ENERGY_SPAN: std::ops::Range<Duration> = Duration::from_millis(50)..Duration::from_secs(1);
const PROCESSOR_THERMOMETERS: [&str; 4] = ["coretemp", "k10temp", "zenpower", "cpu_thermal"];

/// A file with a number, and how many of its units make one of ours.
type File = (PathBuf, f64);

/// Where each quantity is. Of several files, the highest number counts.
#[derive(Default)]
pub struct SysfsReader {
    clock: Vec<File>,
    memory_clock: Vec<File>,
    power: Vec<File>,
    energy: Vec<File>,
    power_limit: Vec<File>,
    temperature: Vec<File>,
    throttles: Vec<(File, Throttle)>,
    last_energy: Option<(Instant, f64)>,
    has_quota: bool,
}

impl SysfsReader {
    /// The sensors in a PCI device's folder, under amdgpu, i915 or xe.
    pub fn of_card(device: &Path) -> Self {
        let (monitors, cards) =
            (folders(&device.join("hwmon"), "hwmon"), folders(&device.join("drm"), "card"));
        let xe = [device.join("tile0/gt0/freq0")];
        let flags = |reason: &str, why| {
            let i915 = first(&cards, &[&format!("gt/gt0/throttle_reason_{reason}")], 1.0);
            let xe = first(&xe, &[&format!("throttle/reason_{reason}")], 1.0);
            i915.into_iter().chain(xe).map(move |file| (file, why))
        };
        let reasons =
            [("thermal", Throttle::Heat), ("prochot", Throttle::Hardware), ("pl1", Throttle::Power)];
        let clocks = [
            first(&monitors, &["freq1_input"], 1e6),
            first(&cards, &["gt_act_freq_mhz"], 1.0),
            first(&xe, &["act_freq"], 1.0),
        ];
        Self {
            clock: clocks.concat(),
            memory_clock: first(&monitors, &["freq2_input"], 1e6),
            power: first(&monitors, &["power1_average", "power1_input"], 1e6),
            energy: first(&monitors, &["energy1_input", "energy2_input"], 1e6),
            power_limit: first(&monitors, &["power1_cap", "power1_max", "power2_max"], 1e6),
            temperature: first(&monitors, &["temp1_input", "temp2_input"], 1e3),
            throttles: reasons.into_iter().flat_map(|(reason, why)| flags(reason, why)).collect(),
            ..Self::default()
        }
    }

    /// The fastest core's clock and the hottest package's temperature, under the root of sysfs.
    pub fn of_processor(root: &Path, has_quota: bool) -> Self {
        let is_ours = |monitor: &PathBuf| {
            fs::read_to_string(monitor.join("name"))
                .is_ok_and(|name| PROCESSOR_THERMOMETERS.contains(&name.trim()))
        };
        let monitors = folders(&root.join("class/hwmon"), "hwmon").into_iter().filter(is_ours).collect_vec();
        let cores = folders(&root.join("devices/system/cpu/cpufreq"), "policy");
        Self {
            clock: first(&cores, &["scaling_cur_freq"], 1e3),
            temperature: first(&monitors, &["temp1_input"], 1e3),
            has_quota,
            ..Self::default()
        }
    }

    /// Intel's cards count energy, so their power is known from the second of two readings close together.
    fn power_from_energy(&mut self, now: Instant) -> Option<f64> {
        let joules = highest(&self.energy)?;
        let (then, before) = self.last_energy.replace((now, joules))?;
        (ENERGY_SPAN.contains(&(now - then)) && joules > before)
            .then(|| (joules - before) / (now - then).as_secs_f64())
    }
}

impl Reader for SysfsReader {
    fn read(&mut self) -> SensorReading {
        let raised = self.throttles.iter().filter(|(flag, _)| number(flag).is_some());
        SensorReading {
            megahertz: highest(&self.clock),
            memory_megahertz: highest(&self.memory_clock),
            power_limit: highest(&self.power_limit),
            celsius: highest(&self.temperature),
            throttles: raised.map(|&(_, why)| why).chain(self.has_quota.then_some(Throttle::Quota)).collect(),
            link: None,
            watts: highest(&self.power).or_else(|| self.power_from_energy(Instant::now())),
        }
    }
}

/// The folder of the AMD card that has this address in some PCI domain, since AMD's own query has no
/// domain. If several domains have such a card, nothing tells which it is.
pub fn amd_card_in_any_domain(devices: &Path, address: &str) -> Option<PathBuf> {
    let within_domain = &address[address.rmatch_indices(':').nth(1)?.0..];
    let is_it = |folder: &PathBuf| {
        folder.to_string_lossy().ends_with(within_domain)
            && fs::read_to_string(folder.join("vendor")).is_ok_and(|id| id.trim() == format!("{AMD:#x}"))
    };
    folders(devices, "").into_iter().filter(is_it).exactly_one().ok()
}

fn folders(parent: &Path, start: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect()
}

/// In each of the folders, the first of these files that is there.
fn first(folders: &[PathBuf], names: &[&str], scale: f64) -> Vec<File> {
    let found = |folder: &PathBuf| names.iter().map(|name| folder.join(name)).find(|path| path.exists());
    folders.iter().filter_map(found).map(|path| (path, scale)).collect()
}

/// Zero stands for a device that sleeps, for no limit, or for a flag that is down.
fn number((path, scale): &File) -> Option<f64> {
    let number: u64 = fs::read_to_string(path).ok()?.trim().parse().ok()?;
    (number > 0).then(|| number as f64 / scale)
}

fn highest(files: &[File]) -> Option<f64> {
    files.iter().filter_map(number).reduce(f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    // These are readings of real cards, from the snapshots in the tests of github.com/ilya-zlobintsev/LACT.
    const RX_6900_XT: &str = "hwmon/hwmon5/freq1_input=500000000 hwmon/hwmon5/freq2_input=1000000000
        hwmon/hwmon5/power1_average=36000000 hwmon/hwmon5/power1_cap=289000000
        hwmon/hwmon5/temp1_input=56000 hwmon/hwmon5/temp2_input=59000";
    const A380_UNDER_I915: &str = "hwmon/hwmon1/energy1_input=25637161804 hwmon/hwmon1/power1_max=55000000
        hwmon/hwmon1/temp1_input=55000 drm/card1/gt_act_freq_mhz=600 drm/card1/gt/gt0/throttle_reason_pl1=0
        drm/card1/gt/gt0/throttle_reason_thermal=0";
    const B580_UNDER_XE: &str = "hwmon/hwmon2/energy1_input=11031745544 hwmon/hwmon2/power1_cap=190000000
        hwmon/hwmon2/temp2_input=54000 tile0/gt0/freq0/act_freq=0 tile0/gt0/freq0/throttle/reason_pl1=0";

    fn write(root: &Path, files: &str) {
        for (name, text) in files.split_whitespace().filter_map(|file| file.split_once('=')) {
            fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
            fs::write(root.join(name), format!("{text}\n")).unwrap();
        }
    }

    fn numbers(open: fn(&Path) -> SysfsReader, files: &str) -> [f64; 5] {
        let root = tempfile::tempdir().unwrap();
        write(root.path(), files);
        let sensed = open(root.path()).read();
        assert_eq!(sensed.throttles, []);
        [sensed.megahertz, sensed.memory_megahertz, sensed.watts, sensed.power_limit, sensed.celsius]
            .map(|number| number.unwrap_or(-1.0))
    }

    #[test]
    fn recorded_cards_are_read_in_our_units() {
        assert_eq!(numbers(SysfsReader::of_card, RX_6900_XT), [500.0, 1000.0, 36.0, 289.0, 56.0]);
        assert_eq!(numbers(SysfsReader::of_card, A380_UNDER_I915), [600.0, -1.0, -1.0, 55.0, 55.0]);
        assert_eq!(numbers(SysfsReader::of_card, B580_UNDER_XE), [-1.0, -1.0, -1.0, 190.0, 54.0]);
        assert_eq!(numbers(SysfsReader::of_card, "hwmon/hwmon0/freq1_input=N/A"), [-1.0; 5]);
    }

    #[test]
    #[cfg(unix)]
    fn an_amd_card_is_found_in_any_domain_and_never_taken_for_another() {
        let root = tempfile::tempdir().unwrap();
        let found = || amd_card_in_any_domain(root.path(), "0000:02:00.0");
        write(
            root.path(),
            "0000:02:00.0/vendor=0x8086 0001:02:00.0/vendor=0x1002 0001:12:00.0/vendor=0x1002",
        );
        assert_eq!(found(), Some(root.path().join("0001:02:00.0")));
        write(root.path(), "0002:02:00.0/vendor=0x1002");
        assert_eq!(found(), None);
    }

    #[test]
    fn a_processor_has_its_fastest_core_and_its_own_thermometer() {
        let files = "devices/system/cpu/cpufreq/policy0/scaling_cur_freq=400000
            devices/system/cpu/cpufreq/policy1/scaling_cur_freq=4200000
            class/hwmon/hwmon0/name=nvme class/hwmon/hwmon0/temp1_input=80000
            class/hwmon/hwmon1/name=k10temp class/hwmon/hwmon1/temp1_input=63500";
        assert_eq!(
            numbers(|root| SysfsReader::of_processor(root, false), files),
            [4200.0, -1.0, -1.0, -1.0, 63.5]
        );
        assert_eq!(SysfsReader::of_processor(Path::new("none"), true).read().throttles, [Throttle::Quota]);
    }

    #[test]
    fn energy_becomes_power_and_a_flag_a_reason() {
        let root = tempfile::tempdir().unwrap();
        write(root.path(), A380_UNDER_I915);
        let mut files = SysfsReader::of_card(root.path());
        write(
            root.path(),
            "hwmon/hwmon1/energy1_input=25642161804 drm/card1/gt/gt0/throttle_reason_thermal=1",
        );
        let now = Instant::now();
        files.last_energy = Some((now - Duration::from_millis(100), 25637.161804));
        assert_eq!(files.power_from_energy(now).map(f64::round), Some(50.0), "5 J in 0.1 s");
        assert_eq!(files.read().throttles, [Throttle::Heat]);
    }
}
