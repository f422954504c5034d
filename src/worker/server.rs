//! The worker's side: does what the parent asks, for as long as the parent lives.

use std::cell::Cell;
use std::io::{self, Write};
use std::rc::Rc;
use std::sync::mpsc;
use std::time::Instant;
use std::{panic, thread};

use itertools::Itertools;
use serde_json::value::RawValue;

use super::protocol::{HEARTBEAT, MARK, Reply, VERSION, WORKER_ARGUMENT, WORKER_VARIABLE, answer};
use super::{Request, RowId, WorkerConfig, temporary};
use crate::device::{Limits, Properties};
use crate::manifest::Manifest;
use crate::measure::{Executor, Failure, Status, Step};
use crate::opencl::{self, Session};
use crate::suite::Suite;

/// Whether this process was started as a worker.
pub fn is_worker() -> bool {
    std::env::var_os(WORKER_VARIABLE).is_some() && std::env::args_os().skip(1).eq([WORKER_ARGUMENT])
}

/// Answers the requests on standard input, until it is told to close.
pub fn serve() {
    panic::set_hook(Box::new(report_panic));
    // A worker that is paused could not see that its parent has gone.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::CONT));
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        let mut to_remove = None;
        for line in io::stdin().lines().map_while(Result::ok) {
            let request = serde_json::from_str(&line).expect("a request parses");
            if let Request::CleanUp(folder) = &request {
                temporary::ignore_signals();
                to_remove = Some(folder.clone());
            }
            let _ = sender.send(request);
        }
        // However the parent ended, its end of the pipe closed. The main thread may be stuck.
        if let Some(folder) = to_remove {
            temporary::remove(&folder);
        }
        opencl::exit_now(1);
    });
    send(&Reply::Hello { version: VERSION.into() });
    let mut device = None;
    for request in requests {
        let answered = match request {
            Request::List { library } => {
                let found = opencl::discover(library.as_deref());
                Ok(answer(found.map(|found| found.into_iter().map(|device| device.properties).collect_vec())))
            }
            Request::Close => return,
            Request::CleanUp(_) => Ok(answer(())),
            Request::Open(config) => OpenDevice::new(&config).map(|opened| device = Some(opened)).map(answer),
            request => device.as_mut().expect("a device is opened first").answer(request),
        };
        send(&answered.map_or_else(Reply::Failed, Reply::Answer));
    }
}

struct OpenDevice {
    executor: Executor<Session>,
    suite: Suite,
    /// The step that the parent has last been told of, and when.
    announced: Rc<Cell<Option<(Step, Instant)>>>,
}

impl OpenDevice {
    fn new(config: &WorkerConfig) -> Result<Self, Failure> {
        let gone = |why: String| Failure::new(Status::LaunchFailed, format!("the device is gone: {why}"));
        let found = opencl::discover(config.library.as_deref()).map_err(|error| gone(error.to_string()))?;
        let now = found.iter().map(|device| &device.properties).collect_vec();
        let index = find_again(&config.listed, config.index, &now);
        let device = &found[index.ok_or_else(|| gone("the driver now lists other devices".into()))?];
        let limits = Limits {
            options: config.options.clone(),
            relaxed_math: config.relaxed_math,
            ..Limits::new(&device.properties, &config.host).shared_by(config.sharers)
        };
        let announced = Rc::<Cell<Option<(Step, Instant)>>>::default();
        let last = announced.clone();
        let announce = move |step: Step| {
            let recent = last.take().filter(|(last, sent)| *last == step && sent.elapsed() < HEARTBEAT);
            if recent.is_none() {
                send(&Reply::Step(step.clone()));
            }
            last.set(recent.or(Some((step, Instant::now()))));
        };
        let read = |texts| Manifest::of(texts).expect("the parent has checked it");
        let session = Session::open(device, &limits)?;
        // Compilers look for includes in the working folder. The driver is loaded first, since its path may be relative.
        if config.kernels.iter().any(|files| files.tree.is_some()) {
            std::env::set_current_dir(&config.output_cache.folder).map_err(Failure::internal)?;
        }
        Ok(Self {
            executor: Executor::new(session, limits, config.output_cache.clone(), announce),
            suite: Suite::built_in().with_kernels(&config.kernels.iter().cloned().map(read).collect_vec()),
            announced,
        })
    }

    fn answer(&mut self, request: Request) -> Result<Box<RawValue>, Failure> {
        let Self { executor, suite, announced } = self;
        if request.activity().is_some() {
            announced.set(None);
        }
        let find = |RowId(id)| {
            suite.resolve(&id).ok_or_else(|| Failure::internal(format!("its worker has no benchmark {id}")))
        };
        Ok(match request {
            Request::Probe(known) => answer(executor.probe(known)),
            Request::Build { job, launch_once } => {
                answer(executor.build(&find(job.row)?, &job.variant, launch_once)?)
            }
            Request::StandBy => answer(executor.stand_by()?),
            Request::Examine { source, kernel } => answer(executor.backend().examine(&source, &kernel)?),
            Request::FindOutputs { row, voters } => answer(executor.find_outputs(&find(row)?, &voters)?),
            Request::Measure { row, choice, goal } => answer(executor.measure(&find(row)?, choice, goal)?),
            Request::Start { row, choice } => answer(executor.start(&find(row)?, choice)?),
            Request::Sample { warm_up, stretch, sides_differ } => {
                answer(executor.sample(warm_up, stretch, sides_differ)?)
            }
            Request::Finish => answer(executor.finish()?),
            Request::List { .. } | Request::Close | Request::CleanUp(_) | Request::Open(_) => {
                unreachable!("they need no open device")
            }
        })
    }
}

fn send(reply: &Reply) {
    // The first newline ends any line that a driver has left open.
    let line = format!("\n{MARK}{}\n", serde_json::to_string(reply).expect("replies are plain data"));
    if io::stdout().write_all(line.as_bytes()).is_err() {
        opencl::exit_now(1);
    }
}

fn report_panic(panic: &panic::PanicHookInfo) {
    let message = panic.payload_as_str().unwrap_or_default();
    // opencl3 panics when the driver fails to release something.
    let failure = if message.contains("clRelease") {
        Failure::new(Status::LaunchFailed, format!("the driver failed to release an object: {message}"))
    } else {
        let index = panic.location().map(|index| format!(" at {index}")).unwrap_or_default();
        Failure::internal(format!("its worker panicked{index}: {message}"))
    };
    send(&Reply::Failed(failure));
    opencl::exit_now(1);
}

/// The index that the device at `index` in `listed` has `now`. Twins without addresses can only go
/// by their order, which means nothing once one of them has gone.
fn find_again(listed: &[Properties], index: usize, now: &[&Properties]) -> Option<usize> {
    let is_alike =
        |other: &Properties| other.is_twin_of(&listed[index]) && other.address() == listed[index].address();
    let before = listed.iter().positions(is_alike).collect_vec();
    let after = now.iter().copied().positions(is_alike).collect_vec();
    let rank = before.iter().position(|&other| other == index)?;
    (before.len() == after.len()).then(|| after[rank])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::Value;

    #[test]
    fn a_card_is_found_again_by_its_address_and_never_by_a_guess() {
        let card = |uuid: &str| Properties::from([("CL_DEVICE_UUID_KHR", Value::Text(uuid.into()))]);
        let (a, b, nameless) = (card("a"), card("b"), Properties::default());
        let listed = [a.clone(), b.clone()];
        assert_eq!([0, 1].map(|index| find_again(&listed, index, &[&b, &a])), [Some(1), Some(0)]);
        assert_eq!([0, 1].map(|index| find_again(&listed, index, &[&b])), [None, Some(0)]);

        let twins = [nameless.clone(), nameless.clone()];
        assert_eq!(find_again(&twins, 1, &[&nameless, &nameless]), Some(1));
        assert_eq!([0, 1].map(|index| find_again(&twins, index, &[&nameless])), [None, None]);
    }
}
