//! The worker's side: does what the parent asks, for as long as the parent lives.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::Instant;
use std::{panic, thread};

use itertools::Itertools;

use super::protocol::{
    HEARTBEAT, MARK, Reply, Request, VERSION, WORKER_ARGUMENT, WORKER_VARIABLE, WorkerConfig,
};
use crate::device::{Limits, Properties};
use crate::manifest::Manifest;
use crate::measure::{Executor, Failure, Status, Step};
use crate::opencl::{self, Session};
use crate::suite::Suite;

/// Whether this process was started as a worker.
pub fn is_worker() -> bool {
    std::env::var_os(WORKER_VARIABLE).is_some() && std::env::args_os().skip(1).eq([WORKER_ARGUMENT])
}

/// Answers requests about the benchmarks of `suite`, and about the kernels that it is sent, from
/// standard input, until it is told to close.
pub fn serve(suite: &Suite) {
    panic::set_hook(Box::new(report_panic));
    // A worker that waits for its turn is frozen, and could not see that its parent has gone.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::CONT));
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lines().map_while(Result::ok) {
            let _ = sender.send(serde_json::from_str(&line).expect("a request parses"));
        }
        // However the parent ended, its end of the pipe closed. The main thread may be stuck.
        opencl::exit_now(1);
    });
    send(&Reply::Hello { version: VERSION.into() });
    let (mut executor, mut suite) = (None, suite.clone());
    for request in requests {
        let reply = match (request, &mut executor) {
            (Request::Close, _) => return,
            (Request::List { library }, _) => {
                let found = opencl::discover(library.as_deref());
                Ok(Reply::Listed(
                    found.map(|found| found.into_iter().map(|handle| handle.properties).collect()),
                ))
            }
            (Request::Open(opening), executor) => {
                let read = |texts| Manifest::of(texts).expect("the parent has checked it");
                suite = suite.with_kernels(&opening.kernels.iter().cloned().map(read).collect_vec());
                open(&opening).map(|opened| *executor = Some(opened)).map(|()| Reply::Done)
            }
            (request, executor) => {
                answer(request, executor.as_mut().expect("a device is opened first"), &suite)
            }
        };
        send(&reply.unwrap_or_else(Reply::Failed));
    }
}

fn answer(request: Request, executor: &mut Executor<Session>, suite: &Suite) -> Result<Reply, Failure> {
    let find = |id: &str| {
        suite.resolve(id).ok_or_else(|| Failure::internal(format!("its worker has no benchmark {id}")))
    };
    Ok(match request {
        Request::DeviceProbe(known) => {
            known.into_iter().for_each(|probe| executor.adopt(probe));
            Reply::Surveyed(executor.probe())
        }
        Request::Build { benchmark, variant, rehearse } => {
            executor.build(&find(&benchmark)?, &variant, rehearse);
            Reply::Done
        }
        Request::StandBy => {
            executor.stand_by();
            Reply::Done
        }
        Request::Search { benchmark, hint } => Reply::Searched(executor.search(&find(&benchmark)?, &hint)),
        Request::Consult { benchmark, witnesses } => {
            Reply::Consulted(executor.consult(&find(&benchmark)?, &witnesses)?)
        }
        Request::Try { benchmark, variant } => {
            Reply::Tried(Box::new(executor.trial(&find(&benchmark)?, &variant)))
        }
        Request::Conclude { benchmark, trials } => {
            Reply::Searched(executor.conclude(&find(&benchmark)?, trials))
        }
        Request::Examine { source, kernel } => {
            Reply::CompiledKernel(executor.backend().examine(&source, &kernel)?)
        }
        Request::Reconsider { benchmark, trials, variants } => {
            Reply::Searched(executor.reconsider(&find(&benchmark)?, trials, &variants))
        }
        Request::Measure { benchmark, choice, samples } => Reply::Measured(match samples {
            Some(count) => executor.samples(&find(&benchmark)?, &choice, count)?,
            None => executor.round(&find(&benchmark)?, &choice)?,
        }),
        Request::Hold { benchmark, choice, time } => {
            Reply::Measured(executor.hold(&find(&benchmark)?, &choice, time)?)
        }
        Request::Start { benchmark, choice } => {
            executor.start(&find(&benchmark)?, &choice).map(|()| Reply::Done)?
        }
        Request::Sample { stretch } => Reply::Sampled(executor.sample(stretch)?),
        Request::Finish => Reply::Measured(executor.finish()?),
        Request::List { .. } | Request::Open(_) | Request::Close => unreachable!("they need no open device"),
    })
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

fn open(opening: &WorkerConfig) -> Result<Executor<Session>, Failure> {
    let gone = |why: String| Failure::new(Status::LaunchFailed, format!("the device is gone: {why}"));
    let found = opencl::discover(opening.library.as_deref()).map_err(|missing| gone(missing.to_string()))?;
    let now = found.iter().map(|handle| &handle.properties).collect_vec();
    let index = find_again(&opening.listed, opening.index, &now);
    let handle = &found[index.ok_or_else(|| gone("the driver now lists other devices".into()))?];
    let limits = Limits {
        options: opening.options.clone(),
        relaxed_math: opening.relaxed_math,
        ..Limits::new(&handle.properties, &opening.host).shared_by(opening.sharers)
    };
    let mut last: Option<(Step, Instant)> = None;
    let executor = Executor::new(Session::open(handle, &limits)?, limits);
    Ok(executor.with_shelf(opening.shelf.clone()).watched(move |step| {
        if last.as_ref().is_none_or(|(last, sent)| *last != step || sent.elapsed() >= HEARTBEAT) {
            send(&Reply::Step(step.clone()));
            last = Some((step, Instant::now()));
        }
    }))
}

/// The place that the device at `place` in `listed` has `now`. Twins without addresses can only go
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
