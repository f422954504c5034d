//! What the numbers say about a device: its caches, its ridge point and its ratios.

use itertools::{Itertools, chain};

use crate::device::Properties;
use crate::results::Row;
use crate::stats::median;
use crate::suite::curve_of;
use crate::units::{figure, size};

/// Latencies within this factor of a plateau's first are on that plateau,
const FLAT: f64 = 1.35;
/// which takes this many points,
const PLATEAU_POINTS: usize = 3;
/// and plateaus within this factor of each other are one level with a slope, as TLB misses give.
const DISTINCT: f64 = 1.7;

const H100_CACHE: &str =
    " Its L2 has 50 MB in two halves, and one compute unit has only the near half at this latency.";

/// The figures that most people come for, under the names that they use.
pub const HEADLINES: [(&str, &str); 6] = [
    ("float", "flops/f32"),
    ("half", "flops/f16"),
    ("double", "flops/f64"),
    ("global read", "global/read"),
    ("local read", "local/read"),
    ("launch", "launch/round-trip"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MemoryLevel {
    /// The largest working set that it holds. Main memory has none.
    pub bytes: Option<u64>,
    pub nanoseconds: f64,
}

/// Those of the [`HEADLINES`] that are among rows with their values, each with its name.
pub fn headlines<'a>(values: &[(&'a Row, f64)]) -> Vec<(&'a str, &'a Row, f64)> {
    let found = |(name, id)| {
        values.iter().find(|(row, _)| row.benchmark == id).map(|&(row, value)| (name, row, value))
    };
    HEADLINES.into_iter().filter_map(found).collect()
}

/// The points of a curve among rows with their values.
pub fn curve(values: &[(&Row, f64)], name: &str) -> Vec<(f64, f64)> {
    let points = values.iter().filter(|(row, _)| curve_of(&row.benchmark) == Some(name));
    points.filter_map(|(row, value)| Some((row.point?, *value))).collect()
}

/// The levels in a curve of latency by working set, nearest first.
pub fn levels(points: &[(f64, f64)]) -> Vec<MemoryLevel> {
    // Latency cannot truly fall as the working set grows, so a later, lower point corrects a spike.
    let floor = (0..points.len())
        .map(|from| points[from..].iter().map(|point| point.1).fold(f64::INFINITY, f64::min))
        .collect_vec();
    let (mut plateaus, mut start) = (Vec::<f64>::new(), 0);
    while start < floor.len() {
        let flat = floor[start..].iter().take_while(|&&latency| latency <= FLAT * floor[start]).count();
        let at_end = start + flat == floor.len();
        if flat < PLATEAU_POINTS && !at_end {
            start += 1;
            continue;
        }
        let latency = median(&floor[start..start + flat]).expect("a plateau has points");
        if plateaus.last().is_none_or(|last| latency >= DISTINCT * last) {
            plateaus.push(latency);
        }
        start += flat;
    }
    let level = |(index, &nanoseconds): (usize, &f64)| {
        // At the halfway latency, half of the loads still hit.
        let last_hit = |next: &f64| floor.iter().rposition(|&latency| latency < (nanoseconds + next) / 2.0);
        MemoryLevel {
            bytes: plateaus.get(index + 1).and_then(last_hit).map(|last| points[last].0 as u64),
            nanoseconds,
        }
    };
    plateaus.iter().enumerate().map(level).collect()
}

/// The operations per byte at which arithmetic takes as long as reading.
pub fn ridge_point(values: &[(&Row, f64)]) -> Option<f64> {
    let roofline = curve(values, "curve/roofline");
    let peak = roofline.iter().map(|point| point.1).chain(value(values, "flops/f32")).reduce(f64::max)?;
    let bandwidths = roofline.iter().map(|(intensity, rate)| rate / intensity);
    let bandwidth = bandwidths.chain(value(values, "global/read")).reduce(f64::max)?;
    (roofline.len() != 1).then_some(peak / bandwidth)
}

/// A few lines on a device, from its rows with their values.
pub fn lines(values: &[(&Row, f64)], properties: &Properties) -> Vec<String> {
    let ridge = ridge_point(values).map(|ridge| {
        format!("Ridge point: below {ridge:.1} float operations per byte read, memory limits a kernel.")
    });
    chain!(caches(values, properties), ridge, precisions(values), per_clock(values, properties)).collect()
}

fn value(values: &[(&Row, f64)], id: &str) -> Option<f64> {
    values.iter().find(|(row, _)| row.benchmark == id).map(|&(_, value)| value)
}

fn caches(values: &[(&Row, f64)], properties: &Properties) -> Option<String> {
    const WHOLE_CURVE: usize = 20;
    let points = curve(values, "curve/latency");
    let found = levels(&points).into_iter().zip(1..).map(|(level, number)| match level.bytes {
        Some(bytes) => format!("L{number} {} at {} ns", size(bytes), figure(level.nanoseconds)),
        None => format!("memory at {} ns", figure(level.nanoseconds)),
    });
    let claimed = properties
        .number("CL_DEVICE_GLOBAL_MEM_CACHE_SIZE")
        .map(|bytes| format!(" The driver claims a cache of {}.", size(bytes)));
    let is_h100 = properties.text("CL_DEVICE_NAME").contains("H100");
    let split = if is_h100 { H100_CACHE } else { "" };
    (points.len() >= WHOLE_CURVE)
        .then(|| format!("Caches: {}.{split}{}", found.format(", "), claimed.unwrap_or_default()))
}

fn precisions(values: &[(&Row, f64)]) -> Option<String> {
    let float = value(values, "flops/f32")?;
    let ratio = |(name, id)| match value(values, id)? / float {
        ratio @ ..0.1 => Some(format!("{name} 1/{:.0}", 1.0 / ratio)),
        ratio => Some(format!("{name} {ratio:.2}×")),
    };
    let ratios = [("half", "flops/f16"), ("double", "flops/f64")].into_iter().filter_map(ratio).join(", ");
    (!ratios.is_empty()).then(|| format!("Against float: {ratios}."))
}

fn per_clock(values: &[(&Row, f64)], properties: &Properties) -> Option<String> {
    let units = properties.number("CL_DEVICE_MAX_COMPUTE_UNITS").filter(|&units| units > 0)?;
    let megahertz = properties.megahertz()?;
    let rows =
        [("float operations", "flops/f32"), ("integer operations", "int/i32"), ("local bytes", "local/read")];
    let rate =
        |(name, id)| Some(format!("{:.1} {name}", value(values, id)? * 1000.0 / (megahertz * units) as f64));
    let rates = rows.into_iter().filter_map(rate).join(", ");
    (!rates.is_empty())
        .then(|| format!("Per compute unit and clock, at the reported {megahertz} MHz: {rates}."))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::testing::measured;
    use crate::units::{KIB, MIB};

    #[test]
    fn levels_are_found_despite_a_spike_and_a_slope() {
        let latency = |bytes: u64| match bytes {
            _ if bytes == 8 * KIB => 9.0,
            _ if bytes <= 32 * KIB => 1.0,
            _ if bytes <= MIB => 4.0 + bytes as f64 / MIB as f64,
            _ if bytes <= 16 * MIB => 15.0,
            _ => 100.0,
        };
        let points = (12..29).map(|power| ((1u64 << power) as f64, latency(1 << power))).collect_vec();
        let found =
            levels(&points).iter().map(|level| (level.bytes, level.nanoseconds.round())).collect_vec();
        assert_eq!(found, [(Some(32 * KIB), 1.0), (Some(MIB), 4.0), (Some(16 * MIB), 15.0), (None, 100.0)]);
    }

    #[test]
    fn ratios_need_no_clock_and_an_unbelievable_one_is_not_used() {
        let rows = [("flops/f32", 6400.0), ("flops/f64", 100.0), ("global/read", 320.0)]
            .map(|(id, value)| (measured(id, &[value]), value));
        let clock = |megahertz| {
            let number = crate::device::Value::Number;
            let properties = Properties::from([
                ("CL_DEVICE_MAX_COMPUTE_UNITS", number(25)),
                ("CL_DEVICE_MAX_CLOCK_FREQUENCY", number(megahertz)),
            ]);
            lines(&rows.iter().map(|(row, value)| (row, *value)).collect_vec(), &properties)
        };
        assert_eq!(
            clock(50),
            [
                "Ridge point: below 20.0 float operations per byte read, memory limits a kernel.",
                "Against float: double 1/64."
            ]
        );
        assert!(clock(1000)[2].ends_with("1000 MHz: 256.0 float operations."));
    }
}
