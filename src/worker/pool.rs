//! The workers of one device under one side: the active one, and those that have built ahead and wait.

use std::collections::{HashSet, VecDeque};

use serde::de::DeserializeOwned;

use super::protocol::Worker;
use super::{BuildJob, DriverOutput, Environment, Launcher, Request, WorkerConfig};
use crate::measure::{DeviceProbe, Failure, OutputCache};
use crate::threads::on_each;

/// Starts workers on one device, from any thread.
pub(super) struct WorkerFactory<'a> {
    launcher: &'a dyn Launcher,
    environment: Environment,
    config: WorkerConfig,
    pub output: DriverOutput,
}

impl WorkerFactory<'_> {
    pub fn open(&self) -> Result<Box<dyn Worker>, Failure> {
        let mut worker = self.launcher.spawn(&self.environment, &self.output)?;
        worker.ask::<()>(Request::Open(Box::new(self.config.clone())))?;
        Ok(worker)
    }
}

/// It starts no worker until one is needed, and replaces those that are lost.
pub struct WorkerPool<'a> {
    pub(super) factory: WorkerFactory<'a>,
    pub(super) active: Option<Box<dyn Worker>>,
    pub(super) standby: VecDeque<Box<dyn Worker>>,
    /// The workers that have had their round, if they are to have another.
    kept: Option<Vec<Box<dyn Worker>>>,
    /// What has been built, and so is in the driver's cache.
    pub(super) built: HashSet<BuildJob>,
    /// Whether the device has refused a worker beside the others, as a GPU in exclusive mode does.
    pub is_exclusive: bool,
    pub probe: Option<DeviceProbe>,
    /// A driver that has once failed to shut down is not asked again.
    shuts_down: bool,
}

impl<'a> WorkerPool<'a> {
    pub fn new(launcher: &'a dyn Launcher, environment: Environment, config: WorkerConfig) -> Self {
        Self {
            factory: WorkerFactory { launcher, environment, config, output: DriverOutput::default() },
            active: None,
            standby: VecDeque::new(),
            kept: None,
            built: HashSet::new(),
            is_exclusive: false,
            probe: None,
            shuts_down: true,
        }
    }

    pub fn size(&self) -> usize {
        self.standby.len() + usize::from(self.active.is_some())
    }

    /// Asks the active worker.
    pub fn ask<T: DeserializeOwned>(&mut self, request: Request) -> Result<T, Failure> {
        self.activate()?.ask(request)
    }

    /// The active worker. If there is none, the next one takes over.
    pub fn activate(&mut self) -> Result<&mut Box<dyn Worker>, Failure> {
        let mut has_lost_a_probe = false;
        while self.active.is_none() {
            let mut worker = self.standby.pop_front().map_or_else(|| self.factory.open(), Ok)?;
            match worker.ask(Request::Probe(self.probe.clone())) {
                Ok(probe) => (self.probe, self.active) = (Some(probe), Some(worker)),
                Err(failure) if self.probe.is_some() || self.factory.launcher.is_stopped() => {
                    return Err(failure);
                }
                Err(failure) if has_lost_a_probe => self.probe = Some(DeviceProbe::failed(failure.reason)),
                // One lost probe may be bad luck.
                Err(failure) => {
                    self.factory
                        .output
                        .add(format!("clgauge: the first probe failed: {failure}\n").as_bytes());
                    has_lost_a_probe = true;
                }
            }
        }
        Ok(self.active.as_mut().expect("one has taken over"))
    }

    pub fn pause(&mut self) {
        self.active.iter_mut().for_each(|worker| worker.pause());
    }

    /// After a failure, the driver may be in any state.
    pub fn kill_active(&mut self) {
        self.active = None;
    }

    /// A GPU's driver takes a while to clean up after each worker, so they are killed at once.
    pub fn kill_all(&mut self) {
        let waiting = self.standby.drain(..).chain(self.kept.take().into_iter().flatten());
        on_each(waiting.chain(self.active.take()), drop);
    }

    /// Keeps each worker after its round, which saves starting another. It does so only if a worker for
    /// each of `rounds` is there already, so that they are known to fit on the device together.
    pub fn keep_workers(&mut self, rounds: usize) {
        self.kept = (self.size() >= rounds).then(Vec::new);
    }

    /// Gives each worker that was kept another round.
    pub fn reuse_workers(&mut self) {
        self.standby.extend(self.kept.take().into_iter().flatten());
    }

    /// Ends the active worker in order, unless it is kept.
    pub fn end_round(&mut self) -> Result<(), Failure> {
        let Some(mut worker) = self.active.take() else { return Ok(()) };
        if let Some(kept) = &mut self.kept {
            worker.ask::<()>(Request::StandBy)?;
            worker.pause();
            kept.push(worker);
        } else if self.shuts_down {
            worker.close().inspect_err(|_| self.shuts_down = false)?;
        }
        Ok(())
    }

    pub fn output_cache(&self) -> &OutputCache {
        &self.factory.config.output_cache
    }

    /// What the driver has printed since the last call.
    pub fn take_output(&self) -> Vec<u8> {
        self.factory.output.take()
    }
}

impl Drop for WorkerPool<'_> {
    fn drop(&mut self) {
        self.kill_all();
    }
}
