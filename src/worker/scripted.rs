//! Workers whose every answer comes from a script, and who note what they are asked.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::value::RawValue;

use super::protocol::{Worker, answer};
use super::{DriverOutput, Environment, Launcher, Request, RowId};
use crate::device::{Encoding, Properties, Value};
use crate::measure::testing::batch;
use crate::measure::{Batch, DeviceProbe, Failure, Goal, Provenance, SamplingState, Status};
use crate::units::GIB;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Open,
    Build,
    /// Pilot samples, in a search.
    Pilot,
    /// A whole round, or the start of one in turns.
    Round,
    WarmUp,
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
    fn spawn(&self, environment: &Environment, _: &DriverOutput) -> Result<Box<dyn Worker>, Failure> {
        let (driver, mut started) = (environment["OCL_ICD_VENDORS"].clone(), self.started.lock().unwrap());
        // Number 0 lists the devices.
        let number = started.iter().filter(|&earlier| *earlier == driver).count();
        started.push(driver.clone());
        Ok(Box::new(ScriptedWorker { launcher: self.clone(), driver, number, is_open: false, round: None }))
    }

    fn is_stopped(&self) -> bool {
        false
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
    fn call(&self, action: Action, row: &str, variant: &str) -> Result<Batch, Failure> {
        let (driver, holders) = (self.driver.clone(), self.launcher.holders.load(Ordering::SeqCst));
        let call =
            Call { action, driver, worker: self.number, holders, row: row.into(), variant: variant.into() };
        self.launcher.calls.lock().unwrap().push(call.clone());
        (self.launcher.script)(&call).map(|speed| batch(variant, speed)).map_err(|status| {
            let is_to_blame =
                !variant.is_empty() && (status.ends_the_worker() || status == Status::LaunchFailed);
            Failure { variant: is_to_blame.then(|| variant.into()), ..Failure::new(status, "it failed") }
        })
    }
}

impl Worker for ScriptedWorker {
    fn exchange(&mut self, request: &Request) -> Result<Box<RawValue>, Failure> {
        Ok(match request {
            Request::List { .. } => answer(Ok::<_, ()>([gpu()])),
            Request::Open(_) => {
                self.launcher.holders.fetch_add(1, Ordering::SeqCst);
                self.is_open = true;
                answer(self.call(Action::Open, "", "").map(drop)?)
            }
            Request::Probe(_) => answer(DeviceProbe::default()),
            Request::Build { job, .. } => {
                answer(self.call(Action::Build, &job.row.0, &job.variant).map(drop)?)
            }
            Request::StandBy => answer(()),
            Request::FindOutputs { .. } => answer(Provenance::Host),
            Request::Measure { row, choice, goal } => {
                let action = if *goal == Goal::Round { Action::Round } else { Action::Pilot };
                answer(self.call(action, &row.0, &choice.variant)?)
            }
            Request::Start { row: RowId(row), choice } => {
                self.round = Some((row.clone(), self.call(Action::Round, row, &choice.variant)?));
                answer(true)
            }
            Request::Sample { warm_up, .. } => {
                let (row, mut samples) = self.round.take().unwrap();
                if *warm_up {
                    self.call(Action::WarmUp, &row, &samples.choice.variant)?;
                }
                self.call(Action::Sample, &row, &samples.choice.variant)?;
                samples.timings.push(samples.timings[0]);
                let state =
                    if samples.timings.len() > 2 { SamplingState::Done } else { SamplingState::NeedsMore };
                let speed = samples.best_speed();
                self.round = Some((row, samples));
                answer((state, speed))
            }
            Request::Finish => answer(self.round.take().unwrap().1),
            Request::Close | Request::CleanUp(_) | Request::Examine { .. } => {
                unreachable!("no run asks that")
            }
        })
    }

    fn pause(&mut self) {}

    fn close(&mut self) -> Result<(), Failure> {
        self.call(Action::Close, "", "").map(drop)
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
