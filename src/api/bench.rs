//! A job under criterion, on device time.
//!
//! An iteration is one verified launch. Its time is scaled to a fixed amount of work, so baselines
//! stay comparable whatever calibration chooses.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Duration;

use criterion::measurement::{Measurement, ValueFormatter, WallTime};
use criterion::{Criterion, SamplingMode, Throughput};

use super::{Error, Job};
use crate::measure::{Choice, Failure, Goal, Reading};
use crate::render::printable;
use crate::schedule::Sampler;
use crate::suite::Benchmark;
use crate::units::Unit;

/// The operations or bytes in an iteration of a rate. An iteration of a time is one operation.
const WORK: u64 = 1_000_000_000;

/// Nanoseconds that the benchmark reports itself, shown in the unit of the current benchmark.
#[derive(Clone)]
struct DeviceTime(Rc<Cell<Unit>>);

impl Measurement for DeviceTime {
    type Intermediate = ();
    type Value = f64;

    fn start(&self) {}

    fn end(&self, (): ()) -> f64 {
        unreachable!("every benchmark uses iter_custom")
    }

    fn add(&self, a: &f64, b: &f64) -> f64 {
        a + b
    }

    fn zero(&self) -> f64 {
        0.0
    }

    fn to_f64(&self, nanoseconds: &f64) -> f64 {
        *nanoseconds
    }

    fn formatter(&self) -> &dyn ValueFormatter {
        self
    }
}

impl ValueFormatter for DeviceTime {
    fn scale_values(&self, typical: f64, values: &mut [f64]) -> &'static str {
        WallTime.formatter().scale_values(typical, values)
    }

    fn scale_throughputs(&self, _: f64, _: &Throughput, values: &mut [f64]) -> &'static str {
        values.iter_mut().for_each(|nanoseconds| *nanoseconds = WORK as f64 / *nanoseconds);
        self.0.get().into()
    }

    fn scale_for_machines(&self, _: &mut [f64]) -> &'static str {
        "ns"
    }
}

impl Job<'_> {
    /// Runs the job under criterion on its first device, as the whole of a `cargo bench` target.
    ///
    /// criterion's own arguments apply, and [`Job::rounds`] and [`Job::save_in`] do not. Benchmarks that
    /// the device cannot run are left out. After one that fails the others go on, and the error is that
    /// of the first.
    pub fn bench(self) -> Result<(), Error> {
        let unit = DeviceTime(Rc::new(Cell::new(Unit::Gflops)));
        let mut criterion = Criterion::default()
            .with_measurement(unit.clone())
            .sample_size(20)
            .nresamples(10_000)
            .noise_threshold(0.05)
            .warm_up_time(Duration::from_millis(200))
            .measurement_time(Duration::from_millis(800))
            .configure_from_args();
        let outcome = self.register_all(&mut criterion, |next| unit.0.set(next), |nanoseconds| nanoseconds);
        criterion.final_summary();
        outcome
    }

    /// The same among other benchmarks of your own `Criterion`. A rate's "elements" are its operations or bytes.
    pub fn add_to(self, criterion: &mut Criterion) -> Result<(), Error> {
        self.register_all(criterion, |_| (), |nanoseconds| Duration::from_secs_f64(nanoseconds / 1e9))
    }

    fn register_all<M: Measurement + 'static>(
        &self,
        criterion: &mut Criterion<M>,
        set_unit: impl Fn(Unit),
        value_of: fn(f64) -> M::Value,
    ) -> Result<(), Error> {
        let config = self.config()?;
        let (target, mut first_error) = (config.targets[0], None);
        let mut sampler = Sampler::new(&config, target)?;
        eprintln!("{}\n", printable(&target.device.identity.title()));
        for benchmark in
            config.benchmarks.iter().filter(|benchmark| benchmark.must_fit(&target.device.limits).is_ok())
        {
            set_unit(benchmark.unit);
            // criterion has no way to fail one benchmark, so a failure unwinds out of it.
            let registered = panic::catch_unwind(AssertUnwindSafe(|| {
                register(criterion, &mut sampler, benchmark, value_of)
            }));
            let Err(panic) = registered else { continue };
            let failure = panic.downcast::<Failure>().unwrap_or_else(|other| panic::resume_unwind(other));
            eprintln!("\n{}: {}\n", benchmark.id, printable(&failure.to_string()));
            let (status, reason) = (failure.status, failure.reason);
            if status.is_failure() {
                first_error.get_or_insert(Error::Failed { benchmark: benchmark.id.clone(), status, reason });
            }
        }
        first_error.map_or(Ok(()), Err)
    }
}

fn register<M: Measurement + 'static>(
    criterion: &mut Criterion<M>,
    sampler: &mut Sampler,
    benchmark: &Benchmark,
    value_of: fn(f64) -> M::Value,
) {
    fn or_unwind<T>(outcome: Result<T, Failure>) -> T {
        outcome.unwrap_or_else(|failure| panic::resume_unwind(Box::new(failure)))
    }
    let (family, name) = benchmark.id.split_once('/').expect("an id has a family");
    let mut group = criterion.benchmark_group(family);
    group.sampling_mode(SamplingMode::Flat);
    if benchmark.unit.is_rate() {
        group.throughput(Throughput::Elements(WORK));
    }
    let mut choice = None;
    group.bench_function(name, |bencher| {
        // The search waits for the first call, so that benchmarks that are filtered out cost nothing.
        let choice = choice.get_or_insert_with(|| or_unwind(sampler.search(benchmark)));
        bencher.iter_custom(|count| value_of(or_unwind(time(sampler, benchmark, choice, count))));
    });
}

/// The nanoseconds of `count` iterations.
fn time(sampler: &mut Sampler, benchmark: &Benchmark, choice: &Choice, count: u64) -> Result<f64, Failure> {
    let batch = [sampler.measure(benchmark, choice, Goal::Samples(count as usize))?];
    let clock = Reading::of(&batch, benchmark.unit)?.clock;
    let work = if benchmark.unit.is_rate() { WORK } else { 1 };
    Ok(batch[0].speeds(clock).iter().map(|speed| work as f64 / speed).sum())
}
