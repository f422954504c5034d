//! Lists the devices of every driver, each driver in a process of its own.

use std::path::Path;
use std::thread;

use itertools::Itertools;

use super::SideConfig;
use super::icd::{self, Driver, FoundIn};
use super::side::relaxes_math;
use crate::device::{Device, Host, Limits, Listing, NoDevice, Properties, select, unify_hardware};
use crate::measure::Status;
use crate::opencl::{DiscoveryError, LOADED_LIBRARY};
use crate::plan::split_options;
use crate::results::{DevicesFile, DriverFiles, FORMAT, FailedDriver, Side};
use crate::threads::on_each;
use crate::worker::{DriverOutput, Launcher, Request, WorkerConfig};

const GET_A_LOADER: &str = "Install it: `ocl-icd-libopencl1` on Debian and Ubuntu, `ocl-icd` on Fedora and Arch. \
                            On Windows it comes with the GPU's driver.";
const GET_A_DRIVER: &str = "Install your GPU vendor's OpenCL driver, or PoCL for the processor: \
                            `pocl-opencl-icd` on Debian and Ubuntu, `pocl` on Fedora and Arch.";

/// A device under one side, and how a worker gets to it.
#[derive(Clone, Debug)]
pub struct Target {
    /// Its number in `clgauge devices`.
    pub index: usize,
    pub device: Device,
    pub side: Side,
    pub driver: Driver,
    /// All that its driver lists, and its index there.
    listed: Vec<Properties>,
    listed_index: usize,
}

impl Target {
    /// The file by which its driver was named, unless it is one of the installed ones.
    pub fn chosen_as(&self) -> Option<&Path> {
        self.driver.chosen_as.as_deref()
    }

    pub fn driver_files(&self) -> DriverFiles {
        let loaded = self.listed[self.listed_index].text(LOADED_LIBRARY).into();
        DriverFiles { named: self.driver.path.clone(), loaded }
    }

    /// Whether the two are one piece of hardware under two sides.
    pub fn is_counterpart_of(&self, other: &Self) -> bool {
        let [mine, theirs] = [self, other].map(|target| &target.device.identity);
        self.side.name != other.side.name
            && (&mine.hardware, mine.ordinal) == (&theirs.hardware, theirs.ordinal)
    }

    /// Whether the two are one device under one driver, set up in one way.
    pub fn computes_like(&self, other: &Self) -> bool {
        let [mine, theirs] = [self, other].map(|it| {
            (&it.driver.library, &it.listed[it.listed_index], &it.side.options, &it.side.variables)
        });
        mine == theirs
    }

    fn has_platform_of(&self, other: &Self) -> bool {
        self.device.identity.platform == other.device.identity.platform
    }

    /// Whether its side is more than a driver's file.
    fn has_own_side(&self) -> bool {
        !self.side.name.is_empty() && self.side.name != self.driver.name
    }

    /// How a worker opens it, alone and for the built-in benchmarks.
    pub fn worker_config(&self, host: &Host) -> WorkerConfig {
        WorkerConfig {
            library: self.driver.library.clone(),
            listed: self.listed.clone(),
            index: self.listed_index,
            host: host.clone(),
            options: self.device.limits.options.clone(),
            relaxed_math: self.device.limits.relaxed_math,
            sharers: 1,
            kernels: Vec::new(),
            output_cache: Default::default(),
        }
    }
}

/// The devices and drivers of this machine.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub host: Host,
    /// Every device under every side.
    pub targets: Vec<Target>,
    /// Every driver that gave none.
    pub failed: Vec<FailedDriver>,
    /// The names of the sides that have none.
    pub lost: Vec<String>,
    /// What the drivers printed meanwhile.
    pub output: Vec<u8>,
    lacks_loader: bool,
    /// rusticl, if it has no device.
    not_enabled: Option<FailedDriver>,
}

impl Inventory {
    /// What a run of these targets saves about them and their machine.
    pub fn saved(&self, run: &str, targets: &[&Target]) -> DevicesFile {
        DevicesFile {
            format: FORMAT,
            clgauge: env!("CARGO_PKG_VERSION").into(),
            run: run.into(),
            host: self.host.clone(),
            failed_drivers: self.failed.clone(),
            devices: targets.iter().map(|target| target.device.listing()).collect(),
        }
    }

    /// Asks the drivers of these sides or, without any, all that are installed.
    pub fn take(launcher: &dyn Launcher, sides: &[SideConfig]) -> Result<Self, NoDevice> {
        let mut inventory = Self::default();
        let mut drivers = Vec::new();
        let installed = [SideConfig::default()];
        for config in if sides.is_empty() { &installed } else { sides } {
            inventory.find_drivers(config, &mut drivers)?;
        }
        let (host, output) = (thread::spawn(Host::detect), DriverOutput::default());
        let listings = on_each(&drivers, |(_, driver)| list(launcher, driver, &output));
        (inventory.host, inventory.output) = (host.join().expect("detecting does not panic"), output.take());
        for ((side, driver), listing) in drivers.iter().zip(listings) {
            inventory.add(side, driver, listing?);
        }
        unify_hardware(inventory.targets.iter_mut().map(|target| (&mut target.device.identity, "")));
        let named = drivers.into_iter().map(|(side, _)| side.name).filter(|name| !name.is_empty()).unique();
        inventory.lost =
            named.filter(|name| inventory.targets.iter().all(|target| target.side.name != *name)).collect();
        Ok(inventory)
    }

    /// Adds a side's drivers to those of the sides before it.
    fn find_drivers(&mut self, config: &SideConfig, all: &mut Vec<(Side, Driver)>) -> Result<(), NoDevice> {
        let mut side = config.saved();
        if !side.name.is_empty() && all.iter().any(|(other, _)| other.name == side.name) {
            return Err(NoDevice(format!(
                "two sides are called '{}'; give each a name of its own",
                side.name
            )));
        }
        let mut drivers = Vec::new();
        match &config.icd {
            Some(icd) => drivers.push(Driver::of(icd).map_err(|error| NoDevice(format!("{error:#}")))?),
            None => {
                for driver in icd::installed(config) {
                    match driver {
                        Ok(driver) => drivers.push(driver),
                        Err((icd, error)) => {
                            self.fail(FailedDriver { icd, reason: format!("{error:#}"), broken: true })
                        }
                    }
                }
            }
        }
        // macOS and Android have no `.icd` files.
        if drivers.is_empty() {
            drivers.push(Driver::default());
        }
        for mut driver in drivers {
            // Only a side's own name can tell two drivers of one name apart.
            let is_taken = |name: &String| {
                all.iter().any(|(other, known)| {
                    known.name == *name && (config.name.is_empty() || other.name == config.name)
                })
            };
            let numbered = (2..).map(|number| format!("{}#{number}", driver.name));
            driver.name = [driver.name.clone()]
                .into_iter()
                .chain(numbered)
                .find(|name| !is_taken(name))
                .unwrap_or_default();
            if config.icd.is_some() && config.name.is_empty() {
                side.name = driver.name.clone();
            }
            all.push((
                side.clone(),
                Driver { chosen_as: config.icd.clone(), variables: config.variables.clone(), ..driver },
            ));
        }
        Ok(())
    }

    fn fail(&mut self, driver: FailedDriver) {
        if !self.failed.contains(&driver) {
            self.failed.push(driver);
        }
    }

    fn add(&mut self, side: &Side, driver: &Driver, listing: Result<Vec<Properties>, DiscoveryError>) {
        let listed = match listing {
            Ok(listed) => listed,
            Err(DiscoveryError::Loader) => return self.lacks_loader = true,
            Err(DiscoveryError::Driver) if driver.library.is_none() => return,
            Err(DiscoveryError::Ignored) if driver.found_in == FoundIn::Registry => return,
            Err(error) => {
                let broken = matches!(error, DiscoveryError::Broken(_) | DiscoveryError::Ignored);
                let icd = if driver.library.is_some() { driver.name.clone() } else { "loader".into() };
                let failed = FailedDriver { icd, reason: error.to_string(), broken };
                if error == DiscoveryError::NotEnabled {
                    self.not_enabled = Some(failed.clone());
                }
                return self.fail(failed);
            }
        };
        let earlier = self.targets.len();
        for (index, listing) in Listing::numbered(&driver.name, listed.clone()).iter().enumerate() {
            let Device { identity, limits } = Device::new(listing, &self.host);
            // Two files may name one driver, and the other places repeat any.
            let is_known = self.targets[..earlier].iter().any(|known| {
                let may_repeat = driver.found_in != FoundIn::File || known.driver.library == driver.library;
                may_repeat
                    && known.side.name == side.name
                    && known.device.identity.title() == identity.title()
            });
            if !is_known {
                // What `-I` names reaches the compiler with each manifest's copy of its headers.
                let limits = Limits {
                    options: split_options(&side.options).1,
                    relaxed_math: relaxes_math(side),
                    ..limits
                };
                self.targets.push(Target {
                    index: self.targets.len(),
                    device: Device { identity, limits },
                    side: side.clone(),
                    driver: driver.clone(),
                    listed: listed.clone(),
                    listed_index: index,
                });
            }
        }
    }

    /// The devices that `selectors` name (see [`select`]), and the same under every side that has a
    /// name of its own. It fails if there are none.
    pub fn select(&self, selectors: &[String]) -> Result<Vec<&Target>, NoDevice> {
        if self.targets.is_empty() {
            return Err(NoDevice(self.why_empty()));
        }
        let is_named =
            select(&self.targets.iter().map(|target| &target.device.identity).collect_vec(), selectors)?;
        let named = self.targets.iter().filter(|target| is_named[target.index]).collect_vec();
        let is_added = |target: &Target| {
            // Among installed drivers, another vendor's must not stand in for one that has gone.
            let is_counterpart = |other: &&Target| {
                target.is_counterpart_of(other)
                    && (target.chosen_as().is_some() || target.has_platform_of(other))
            };
            target.has_own_side()
                && named.iter().all(|other| other.side != target.side)
                && named.iter().any(is_counterpart)
        };
        Ok(self.targets.iter().filter(|target| is_named[target.index] || is_added(target)).collect())
    }

    /// The names of the sides that should have one of the `selected` devices, and have none.
    pub fn lost_sides(&self, selected: &[&Target]) -> Vec<String> {
        let is_lost = |targets: &[Target]| {
            let any = |holds: fn(&Target, &Target) -> bool| {
                targets.iter().cartesian_product(selected).any(|(target, other)| holds(target, other))
            };
            // `--device` may leave out a whole `--icd`, but not because that driver has lost the device.
            let has_lost_it = any(Target::has_platform_of) && !any(Target::is_counterpart_of);
            !any(|target, other| target.index == other.index) && (targets[0].has_own_side() || has_lost_it)
        };
        let sides = self.targets.chunk_by(|a, b| a.side == b.side).filter(|targets| is_lost(targets));
        self.lost.iter().cloned().chain(sides.map(|targets| targets[0].side.name.clone())).collect()
    }

    /// The names and limits of all devices. It fails if there are none.
    pub fn devices(&self) -> Result<Vec<Device>, NoDevice> {
        Ok(self.select(&[])?.into_iter().map(|target| target.device.clone()).collect())
    }

    /// rusticl, if it has no device and no other driver has a GPU. It may then only lack `RUSTICL_ENABLE`.
    pub fn idle_rusticl(&self) -> Option<&FailedDriver> {
        let has_a_gpu = self.targets.iter().any(|target| !target.device.limits.is_cpu());
        self.not_enabled.as_ref().filter(|_| !has_a_gpu)
    }

    fn why_empty(&self) -> String {
        if self.lacks_loader {
            return format!("{}.\n{GET_A_LOADER}", DiscoveryError::Loader);
        }
        if self.failed.is_empty() {
            return format!("no OpenCL driver is installed.\n{GET_A_DRIVER}");
        }
        let reasons =
            self.failed.iter().map(|driver| format!("\n  {}: {}", driver.icd, driver.reason)).join("");
        format!("no OpenCL driver has a device:{reasons}\n{GET_A_DRIVER}")
    }
}

/// What a driver lists, unless clgauge itself fails. The worker is killed once it has answered, so a
/// driver's shutdown can cost nothing here.
fn list(
    launcher: &dyn Launcher,
    driver: &Driver,
    output: &DriverOutput,
) -> Result<Result<Vec<Properties>, DiscoveryError>, NoDevice> {
    let request = Request::List { library: driver.library.clone() };
    let listed = launcher.spawn(&driver.environment(), output).and_then(|mut worker| worker.ask(request));
    listed.or_else(|failure| match failure.status {
        Status::Internal => Err(NoDevice(failure.reason)),
        _ => Ok(Err(DiscoveryError::Broken(failure.reason))),
    })
}
