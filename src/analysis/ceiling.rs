//! The most that a device can do in theory. `docs/health.md` has the sources of the figures.

use crate::device::{AMD, Device, INTEL, Kind, NVIDIA, Properties};
use crate::measure::Status;
use crate::results::{Row, TheoreticalPeak};
use crate::sensors::{Board, PcieLink, SensorReading};
use crate::suite::Resource::{self, *};
use crate::suite::resource_of;
use crate::units::{figure, percent};

/// The lanes that one compute unit has for some resources.
type Lanes = &'static [(Resource, u32)];

/// By compute capability.
const NVIDIA_LANES: &[(&[u64], Lanes)] = &[
    (&[50, 52, 61], &[(Float, 128), (Double, 4)]),
    (&[60], &[(Float, 64), (Half, 128), (Double, 32)]),
    (&[70], &[(Float, 64), (Half, 128), (Double, 32), (Int32, 64)]),
    (&[75, 80], &[(Float, 64)]),
    (&[86, 89, 100, 120], &[(Float, 128)]),
    (&[90], &[(Float, 128), (Half, 256), (Bfloat16, 256), (Int32, 64), (DotInt8, 64), (LocalMemory, 32)]),
];

/// Only these models of Hopper have all of its double and tensor units. The H800 and H20 do not.
const WHOLE_HOPPERS: [&str; 2] = ["H100", "H200"];
const WHOLE_HOPPER_LANES: Lanes = &[(Double, 64), (Matrix(32), 1024), (Matrix(16), 2048), (Matrix(8), 4096)];

/// By the start of the name that AMD's own driver gives. From gfx10 on, it counts pairs of units.
const AMD_LANES: &[(&[&str], Lanes)] = &[
    (&["gfx8", "gfx900", "gfx902", "gfx906", "gfx908", "gfx90c"], &[(Float, 64)]),
    (&["gfx942"], &[(Float, 128), (Double, 64)]),
    (&["gfx10"], &[(Float, 128)]),
    (&["gfx11"], &[(Float, 256)]),
];

/// A value is impossible beyond this many times its limit at the highest clock that the card has.
const BEYOND_TOP: f64 = 1.25;
/// Where that clock is not known, this one stands in. No GPU reaches it, and drivers report anything.
const ANY_TOP_MEGAHERTZ: f64 = 4000.0;
/// A card may boost to twice the clock that it reports. Beyond this, that clock gives no limit.
const BEYOND_BOOST: f64 = 2.5;

/// A driver that beats the native loop by more than this shows that the loop was disturbed.
const BEYOND_LOOP: f64 = 1.05;

/// What the limits of one device follow from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ceilings {
    /// The card as its sensors' library knows it.
    pub board: Board,
    /// The highest clocks and the fastest link that were seen under load.
    pub seen_megahertz: Option<f64>,
    pub seen_memory_megahertz: Option<f64>,
    pub seen_link: Option<PcieLink>,
    /// Whether the device has turned out to have more compute units than its driver reports.
    pub hides_units: bool,
    /// For a processor, the best GFLOP/s of a loop that uses no driver.
    pub native_float: Option<f64>,
}

impl Ceilings {
    /// Whether the native loop gives this row its limit on a processor.
    pub fn uses_native_loop(id: &str) -> bool {
        resource_of(id).and_then(share_of_native_loop).is_some()
    }

    pub fn note_native_loop(&mut self, rate: Option<f64>) {
        self.native_float = higher(self.native_float, rate);
    }

    /// Takes in a reading from right after a load.
    pub fn note(&mut self, sensed: &SensorReading) {
        self.seen_megahertz = higher(self.seen_megahertz, sensed.megahertz);
        self.seen_memory_megahertz = higher(self.seen_memory_megahertz, sensed.memory_megahertz);
        if rate_of(sensed.link) > rate_of(self.seen_link) {
            self.seen_link = sensed.link;
        }
    }

    /// Whether a reading after this row may show a faster link or memory. Cards slow both while they are idle.
    pub fn may_rise_under(&self, id: &str) -> bool {
        match resource_of(id) {
            Some(Link) => rate_of(self.seen_link) < rate_of(self.board.link),
            Some(Memory | MemoryReads) => self.seen_memory_megahertz < self.board.memory.map(|(_, top)| top),
            _ => false,
        }
    }

    /// Gives a row its limit, if that is known. A value that no such device can reach becomes a wrong result.
    pub fn apply(&self, device: &Device, row: &mut Row) {
        let (Some(measured), Some(resource)) = (&mut row.measured, resource_of(&row.benchmark)) else {
            return;
        };
        let found = match resource {
            _ if device.identity.kind == Kind::Cpu => {
                self.of_native_loop(resource).filter(|(limit, _)| measured.value <= BEYOND_LOOP * limit.value)
            }
            Memory | MemoryReads => self.of_memory(measured.value).filter(|_| !measured.may_fit_cache),
            Link => self.of_link(measured.value),
            _ => self.of_lanes(resource, &device.limits.properties),
        };
        let Some((limit, impossible)) = found else { return };
        if measured.value <= impossible {
            measured.limit = Some(limit).filter(|limit| measured.value <= BEYOND_BOOST * limit.value);
            return;
        }
        let (value, share) = (figure(measured.value), percent(measured.value / limit.value));
        row.notes = vec![format!(
            "{value} {} is {share} of what the hardware can do, so work was skipped or the clock is wrong",
            row.unit
        )];
        (row.status, row.measured) = (Status::WrongResult, None);
    }

    // Each of these gives the limit, and the value beyond which a result is wrong.

    fn of_lanes(&self, resource: Resource, properties: &Properties) -> Option<(TheoreticalPeak, f64)> {
        let (lanes, work) = (lanes(resource, properties)?, resource.per_lane());
        // Drivers on top of Vulkan or Direct3D report one unit for any GPU.
        let units = properties.number("CL_DEVICE_MAX_COMPUTE_UNITS");
        let units = units.filter(|&units| units > 1 && !self.hides_units)?;
        let reported = properties.megahertz()? as f64;
        let clock = self.seen_megahertz.map_or(reported, |observed| observed.max(reported));
        let at = |megahertz: f64| units as f64 * f64::from(lanes * work) * megahertz / 1000.0;
        let fastest = BEYOND_TOP * self.board.top_megahertz.unwrap_or(ANY_TOP_MEGAHERTZ).max(clock);
        let basis = format!("{units} units × {lanes} lanes × {work}");
        Some((
            TheoreticalPeak { value: at(clock), basis, megahertz: Some(clock), at_best: None },
            at(fastest),
        ))
    }

    /// A clock that cannot carry the `measured` value was not the one under load.
    fn of_memory(&self, measured: f64) -> Option<(TheoreticalPeak, f64)> {
        let (bits, top) = self.board.memory?;
        let at = |megahertz: f64| f64::from(bits / 8) * 2.0 * megahertz / 1000.0;
        let clock = self.seen_memory_megahertz.filter(|&seen| measured <= at(seen)).unwrap_or(top);
        let limit = TheoreticalPeak {
            value: at(clock),
            basis: format!("{bits} bits × 2"),
            megahertz: Some(clock),
            at_best: (clock < top).then(|| at(top)),
        };
        Some((limit, BEYOND_TOP * at(top.max(clock))))
    }

    /// The same goes for a link. More than the best one can carry has taken another path, such as NVLink.
    fn of_link(&self, measured: f64) -> Option<(TheoreticalPeak, f64)> {
        let best = self.board.link?;
        let link = self.seen_link.into_iter().chain([best]).find(|link| link.rate() >= Some(measured))?;
        let value = link.rate()?;
        let at_best = best.rate().filter(|&rate| rate > value);
        let basis = if at_best.is_some() {
            format!("{link}, where the card allows {best}")
        } else {
            link.to_string()
        };
        Some((TheoreticalPeak { value, basis, megahertz: None, at_best }, f64::INFINITY))
    }

    /// The loop is itself measured, and may have been disturbed, so it proves no value wrong.
    fn of_native_loop(&self, resource: Resource) -> Option<(TheoreticalPeak, f64)> {
        let (share, basis) = share_of_native_loop(resource)?;
        Some((
            TheoreticalPeak {
                value: share * self.native_float?,
                basis: basis.into(),
                megahertz: None,
                at_best: None,
            },
            f64::INFINITY,
        ))
    }
}

fn higher(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::max)
}

fn rate_of(link: Option<PcieLink>) -> Option<f64> {
    link?.rate()
}

fn share_of_native_loop(resource: Resource) -> Option<(f64, &'static str)> {
    match resource {
        Float => Some((1.0, "a native loop on all cores")),
        Double => Some((0.5, "half of that loop's float rate")),
        _ => None,
    }
}

/// Only the vendors' own drivers are known to count compute units as the tables do.
fn lanes(resource: Resource, properties: &Properties) -> Option<u32> {
    let (platform, name) = (properties.text("CL_PLATFORM_NAME"), properties.text("CL_DEVICE_NAME"));
    let among = |lanes: Lanes| lanes.iter().find(|(known, _)| *known == resource).map(|&(_, lanes)| lanes);
    match properties.number("CL_DEVICE_VENDOR_ID")? {
        NVIDIA => {
            let capability = properties.nvidia_capability()?;
            let &(_, lanes) = NVIDIA_LANES.iter().find(|(known, _)| known.contains(&capability))?;
            let is_whole = capability == 90 && WHOLE_HOPPERS.iter().any(|model| name.contains(model));
            among(lanes).or(among(WHOLE_HOPPER_LANES).filter(|_| is_whole))
        }
        AMD if platform.starts_with("AMD") => {
            let is_named = |start: &&str| name.starts_with(start);
            among(AMD_LANES.iter().find(|(starts, _)| starts.iter().any(is_named))?.1)
        }
        // An execution unit is as wide as the smallest sub-group.
        INTEL if platform.starts_with("Intel") && Kind::of(properties) == Kind::Gpu && resource == Float => {
            let width = properties.number("CL_DEVICE_SUB_GROUP_SIZES_INTEL")?;
            [8, 16].contains(&width).then_some(width as u32)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Host, Listing, Value};
    use crate::results::testing::measured;

    const H100_BOARD: Board = Board {
        top_megahertz: Some(1980.0),
        memory: Some((5120, 2619.0)),
        link: Some(PcieLink { generation: 5, lanes: 16 }),
    };

    fn gpu(vendor: u64, platform: &str, name: &str, units: u64, megahertz: u64) -> Device {
        let properties = Properties::from([
            ("CL_DEVICE_TYPE", Value::List(vec!["CL_DEVICE_TYPE_GPU".into()])),
            ("CL_DEVICE_VENDOR_ID", Value::Number(vendor)),
            ("CL_PLATFORM_NAME", Value::Text(platform.into())),
            ("CL_DEVICE_NAME", Value::Text(name.into())),
            ("CL_DEVICE_MAX_COMPUTE_UNITS", Value::Number(units)),
            ("CL_DEVICE_MAX_CLOCK_FREQUENCY", Value::Number(megahertz)),
            ("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", Value::Number(9)),
            ("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", Value::Number(0)),
            ("CL_DEVICE_SUB_GROUP_SIZES_INTEL", Value::Numbers(vec![8, 16, 32])),
        ]);
        Device::new(&Listing { properties, ..Listing::default() }, &Host::default())
    }

    fn h100() -> Device {
        gpu(NVIDIA, "NVIDIA CUDA", "NVIDIA H100 80GB HBM3", 132, 1980)
    }

    fn judged(device: &Device, board: Board, id: &str, value: f64) -> Row {
        let mut row = measured(id, &[value]);
        Ceilings { board, ..Ceilings::default() }.apply(device, &mut row);
        row
    }

    fn limit(device: &Device, board: Board, id: &str) -> Option<f64> {
        Some(judged(device, board, id, 1.0).measured?.limit?.value.round())
    }

    #[test]
    fn an_h100_has_its_published_limits() {
        let published = [
            ("flops/f32", 66908.0),
            ("flops/f64", 33454.0),
            ("flops/f16", 133816.0),
            ("flops/bf16", 133816.0),
            ("int/i32", 33454.0),
            ("int/dot-i8", 133816.0),
            ("local/read", 33454.0),
            ("global/read", 3352.0),
            ("transfer/upload/pinned", 63.0),
        ];
        for (id, value) in published {
            assert_eq!(limit(&h100(), H100_BOARD, id), Some(value), "{id}");
        }
        // The data sheet gives the tensor cores' rate at a lower clock.
        let slower = gpu(NVIDIA, "NVIDIA CUDA", "H100", 132, 1830);
        assert_eq!(limit(&slower, H100_BOARD, "matrix/f16"), Some(989430.0));
    }

    #[test]
    fn other_vendors_have_a_limit_only_where_their_units_and_clock_are_known() {
        let float = |device: Device| limit(&device, Board::default(), "flops/f32");
        assert_eq!(
            float(gpu(AMD, "AMD Accelerated Parallel Processing", "gfx1100", 48, 2500)),
            Some(61440.0)
        );
        assert_eq!(float(gpu(INTEL, "Intel(R) OpenCL Graphics", "Arc A770", 512, 2400)), Some(19661.0));
        assert_eq!(float(gpu(AMD, "rusticl", "gfx1100", 96, 2500)), None);
        assert_eq!(
            float(gpu(AMD, "AMD Accelerated Parallel Processing", "gfx942", 304, 2100)),
            Some(163430.0)
        );
        assert_eq!(float(gpu(NVIDIA, "NVIDIA CUDA", "H100", 132, 1)), None);
        assert_eq!(limit(&h100(), Board::default(), "global/read"), None);
    }

    #[test]
    fn a_cut_down_hopper_is_not_held_to_the_units_that_it_lacks() {
        let h20 = gpu(NVIDIA, "NVIDIA CUDA", "NVIDIA H20", 78, 1980);
        let limits = ["flops/f32", "flops/f64", "matrix/f16"].map(|id| limit(&h20, Board::default(), id));
        assert_eq!(limits, [Some(39537.0), None, None]);
    }

    #[test]
    fn a_driver_that_reports_too_few_units_gets_no_limit_and_keeps_its_value() {
        for (units, hides_units) in [(1, false), (33, true)] {
            let mut row = measured("flops/f32", &[66000.0]);
            let ceilings = Ceilings { board: H100_BOARD, hides_units, ..Ceilings::default() };
            ceilings.apply(&gpu(NVIDIA, "NVIDIA CUDA", "H100", units, 1980), &mut row);
            assert_eq!(row.measured.map(|measured| measured.limit), Some(None));
        }
    }

    #[test]
    fn a_driver_that_reports_its_idle_clock_gets_no_limit_and_keeps_its_value() {
        let idle = gpu(INTEL, "Intel(R) OpenCL Graphics", "Arc A770", 512, 300);
        let row = judged(&idle, Board::default(), "flops/f32", 19000.0);
        assert_eq!(row.measured.map(|measured| (measured.value, measured.limit)), Some((19000.0, None)));
    }

    #[test]
    fn a_native_loop_is_a_processors_limit_unless_the_driver_beats_it() {
        let mut processor = h100();
        processor.identity.kind = Kind::Cpu;
        let share = |id, value| {
            let mut row = measured(id, &[value]);
            Ceilings { native_float: Some(200.0), ..Ceilings::default() }.apply(&processor, &mut row);
            row.measured.unwrap().share()
        };
        assert_eq!([share("flops/f32", 100.0), share("flops/f64", 100.0)], [Some(0.5), Some(1.0)]);
        assert_eq!(share("flops/f32", 900.0), None);
    }

    #[test]
    fn a_reading_from_an_idle_card_sets_no_limit() {
        let mut ceilings = Ceilings { board: H100_BOARD, ..Ceilings::default() };
        let link = Some(PcieLink { generation: 1, lanes: 16 });
        ceilings.note(&SensorReading { memory_megahertz: Some(405.0), link, ..SensorReading::default() });
        for (id, value, best) in [("global/read", 3200.0, 3352.0), ("transfer/upload/pinned", 55.0, 63.0)] {
            assert!(ceilings.may_rise_under(id));
            let mut row = measured(id, &[value]);
            ceilings.apply(&h100(), &mut row);
            assert_eq!(row.limit().map(|limit| (limit.value.round(), limit.at_best)), Some((best, None)));
        }
    }

    #[test]
    fn only_a_value_that_no_boost_explains_is_wrong() {
        let status = |board, id, value| judged(&h100(), board, id, value).status;
        assert_eq!(status(H100_BOARD, "flops/f32", 1.03 * 66908.0), Status::Ok);
        assert_eq!(status(H100_BOARD, "flops/f32", 1.5 * 66908.0), Status::WrongResult);
        assert_eq!(status(Board::default(), "flops/f32", 1.5 * 66908.0), Status::Ok);
        assert_eq!(status(Board::default(), "flops/f32", 4.0 * 66908.0), Status::WrongResult);
        assert_eq!(status(H100_BOARD, "global/read", 6000.0), Status::WrongResult);
        assert_eq!(status(H100_BOARD, "transfer/upload/pinned", 400.0), Status::Ok);
    }
}
