//! Measures the float rate of the first device.

use clgauge::device::{Host, Limits};
use clgauge::measure::Gauge;
use clgauge::opencl::{Session, discover};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = &discover()?[0];
    let limits = Limits::new(&device.properties, &Host::detect());
    let mut gauge = Gauge::new(Session::open(device, &limits)?, limits);

    let benchmark = clgauge::suite::find("flops/f32").ok_or("no such benchmark")?;
    let reading = gauge.measure(benchmark)?;
    let name = device.properties.text("CL_DEVICE_NAME");
    println!("{name}: {:.1} {} with {}", reading.value, benchmark.unit, reading.variant);
    Ok(())
}
