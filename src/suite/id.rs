//! The parts of a row's id.

pub fn family_of(id: &str) -> &str {
    id.split('/').next().unwrap_or(id)
}

/// The benchmark that a row measures: `flops/f32` for the pinned variant `flops/f32@square-w1-c12`.
pub fn benchmark_of(id: &str) -> &str {
    id.split_once('@').map_or(id, |(benchmark, _)| benchmark)
}

/// The curve that an id such as `curve/latency/32KiB` is a point of.
pub fn curve_of(id: &str) -> Option<&str> {
    id.rsplit_once('/').filter(|_| family_of(id) == "curve" && !id.contains('@')).map(|(curve, _)| curve)
}
