//! Workers whose every answer comes from a script, and who note what they are asked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::WorkerError;
use super::client::{Connection, Environment, Launcher};
use super::protocol::{Reply, Request};
use crate::device::{Encoding, Properties, Value};
use crate::measure::testing::batch;
use crate::measure::{Batch, Choice, DeviceProbe, Failure, SamplingState, Search, Status, Trial};
use crate::units::GIB;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Open,
    Build,
    /// Pilot samples, in a search.
    Pilot,
    /// A whole round, or the start of one in turns.
    Round,
    /// One sample in turns.
    Sample,
    Close,
}

/// Something that a driver is asked to do.
#[derive(Clone, Debug)]
pub struct Call {
    pub action: Action,
    /// The library of the worker's driver.
    pub driver: String,
    /// Counts the workers that have been started for that driver, from 1.
    pub worker: usize,
    /// How many workers of any driver hold the device.
    pub holders: usize,
    pub row: String,
    pub variant: String,
}

/// Gives the speed of a call, or how it fails.
type Script = dyn Fn(&Call) -> Result<f64, Status> + Send + Sync;

#[derive(Clone)]
pub struct ScriptedLauncher {
    script: Arc<Script>,
    pub calls: Arc<Mutex<Vec<Call>>>,
    started: Arc<Mutex<Vec<String>>>,
    holders: Arc<AtomicUsize>,
}

impl ScriptedLauncher {
    pub fn new(script: impl Fn(&Call) -> Result<f64, Status> + Send + Sync + 'static) -> Self {
        Self {
            script: Arc::new(script),
            calls: Arc::default(),
            started: Arc::default(),
            holders: Arc::default(),
        }
    }
}

impl Launcher for ScriptedLauncher {
    fn spawn(&self, environment: &Environment) -> Result<Box<dyn Connection>, WorkerError> {
        let (driver, mut started) = (environment["OCL_ICD_VENDORS"].clone(), self.started.lock().unwrap());
        // Number 0 lists the devices.
        let number = started.iter().filter(|&earlier| *earlier == driver).count();
        started.push(driver.clone());
        Ok(Box::new(ScriptedWorker { launcher: self.clone(), driver, number, is_open: false, round: None }))
    }

    fn is_stopped(&self) -> bool {
        false
    }

    fn timeout(&self) -> Duration {
        Duration::ZERO
    }
}

struct ScriptedWorker {
    launcher: ScriptedLauncher,
    driver: String,
    number: usize,
    is_open: bool,
    /// The row and the samples of a round in turns.
    round: Option<(String, Batch)>,
}

impl ScriptedWorker {
    fn call(&self, action: Action, row: &str, variant: &str) -> Result<Batch, WorkerError> {
        let (driver, holders) = (self.driver.clone(), self.launcher.holders.load(Ordering::SeqCst));
        let call =
            Call { action, driver, worker: self.number, holders, row: row.into(), variant: variant.into() };
        self.launcher.calls.lock().unwrap().push(call.clone());
        (self.launcher.script)(&call).map(|speed| batch(variant, speed)).map_err(|status| {
            let is_fatal = matches!(status, Status::Crashed | Status::TimedOut) && !variant.is_empty();
            WorkerError {
                failure: Failure::new(status, "it failed"),
                variant: is_fatal.then(|| variant.into()),
            }
        })
    }

    fn search(&self, row: &str, variants: Vec<String>, mut trials: Vec<Trial>) -> Result<Reply, WorkerError> {
        for variant in variants {
            let outcome = match self.call(Action::Pilot, row, &variant) {
                Err(error) if error.variant.is_some() => return Err(error),
                outcome => outcome.map_err(|error| error.failure),
            };
            trials.retain(|trial| trial.variant != variant);
            trials.push(Trial { variant, outcome });
        }
        Ok(Reply::Searched(Search::of(trials)))
    }
}

impl Connection for ScriptedWorker {
    fn ask(&mut self, request: &Request, _: &str) -> Result<Reply, WorkerError> {
        Ok(match request {
            Request::List { .. } => Reply::Listed(Ok(vec![gpu()])),
            Request::Open(_) => {
                self.launcher.holders.fetch_add(1, Ordering::SeqCst);
                self.is_open = true;
                self.call(Action::Open, "", "").map(|_| Reply::Done)?
            }
            Request::DeviceProbe(_) => Reply::Surveyed(DeviceProbe::default()),
            Request::Build { benchmark, variant, .. } => {
                self.call(Action::Build, benchmark, variant).map(|_| Reply::Done)?
            }
            Request::StandBy => Reply::Done,
            Request::Search { benchmark, hint } => {
                let mut variants = crate::schedule::tests::variants_of(benchmark);
                if variants.iter().any(|variant| !hint.avoid.contains(variant)) {
                    variants.retain(|variant| !hint.avoid.contains(variant));
                }
                self.search(benchmark, variants, Vec::new())?
            }
            Request::Reconsider { benchmark, trials, variants } => {
                self.search(benchmark, variants.clone(), trials.clone())?
            }
            Request::Measure { benchmark, choice: Choice { variant, .. }, .. } => {
                Reply::Measured(self.call(Action::Round, benchmark, variant)?)
            }
            Request::Start { benchmark, choice } => {
                self.round = Some((benchmark.clone(), self.call(Action::Round, benchmark, &choice.variant)?));
                Reply::Done
            }
            Request::Sample { .. } => {
                let (row, mut samples) = self.round.take().unwrap();
                self.call(Action::Sample, &row, &samples.choice.variant)?;
                samples.timings.push(samples.timings[0]);
                let need = if samples.timings.len() > 2 { SamplingState::Done } else { SamplingState::More };
                self.round = Some((row, samples));
                Reply::Sampled(need)
            }
            Request::Finish => Reply::Measured(self.round.take().unwrap().1),
            _ => unreachable!("no test asks that"),
        })
    }

    fn pause(&mut self) {}

    fn close(&mut self) -> Result<(), WorkerError> {
        self.call(Action::Close, "", "").map(drop)
    }

    fn take_output(&mut self) -> Vec<u8> {
        Vec::new()
    }
}

impl Drop for ScriptedWorker {
    fn drop(&mut self) {
        self.launcher.holders.fetch_sub(self.is_open.into(), Ordering::SeqCst);
    }
}

fn gpu() -> Properties {
    Properties::from([
        ("CL_DEVICE_TYPE", Encoding::Words.of_text("CL_DEVICE_TYPE_GPU")),
        ("CL_DEVICE_NAME", Value::Text("Scripted".into())),
        ("CL_DEVICE_GLOBAL_MEM_SIZE", Value::Number(GIB)),
        ("CL_DEVICE_MAX_MEM_ALLOC_SIZE", Value::Number(GIB)),
    ])
}
