//! The worker's side: does what the parent asks, for as long as the parent lives.

use std::io::{self, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use super::protocol::{HEARTBEAT, MARK, Reply, Request};
use crate::device::{Host, Limits, Properties};
use crate::measure::{Failure, Gauge, Status, Step};
use crate::opencl::{self, Missing, Session};
use crate::suite;

/// Answers requests from standard input until it is told to close.
pub fn serve() {
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for request in serde_json::Deserializer::from_reader(io::stdin()).into_iter().map_while(Result::ok) {
            let _ = sender.send(request);
        }
        // However the parent ended, its end of the pipe closed. The main thread may be stuck.
        opencl::exit_now(1);
    });
    let mut gauge = None;
    for request in requests {
        let find = |id: &str| suite::find(id).expect("parent and worker have the same suite");
        send(&match (request, &mut gauge) {
            (Request::Close, _) => return,
            (Request::List { library }, _) => Reply::Listed(list(library)),
            (Request::Open { place, name, host }, gauge) => {
                Reply::Opened(open(place, &name, &host).map(|opened| *gauge = Some(opened)))
            }
            (Request::Search { benchmark, hint }, Some(gauge)) => {
                Reply::Searched(gauge.search(find(&benchmark), &hint))
            }
            (Request::Measure { benchmark, choice, samples }, Some(gauge)) => {
                Reply::Measured(match samples {
                    Some(count) => gauge.samples(find(&benchmark), &choice, count),
                    None => gauge.round(find(&benchmark), &choice),
                })
            }
            (_, None) => panic!("the parent opens a device before it measures"),
        });
    }
}

fn send(reply: &Reply) {
    // The first newline ends any line that a driver has left open.
    let line = format!("\n{MARK}{}\n", serde_json::to_string(reply).expect("replies are plain data"));
    if io::stdout().write_all(line.as_bytes()).is_err() {
        opencl::exit_now(1);
    }
}

fn list(library: Option<String>) -> Result<Vec<Properties>, Missing> {
    match opencl::discover() {
        Ok(found) => Ok(found.into_iter().map(|found| found.properties).collect()),
        Err(Missing::Driver) => Err(library
            .and_then(|library| opencl::why_library_fails(library.as_ref()))
            .map_or(Missing::Driver, Missing::Broken)),
        Err(missing) => Err(missing),
    }
}

fn open(place: usize, name: &str, host: &Host) -> Result<Gauge<Session>, Failure> {
    let gone = |why: String| Failure::new(Status::LaunchFailed, format!("the device is gone: {why}"));
    let found = opencl::discover().map_err(|missing| gone(missing.to_string()))?;
    let found = found.get(place).filter(|found| found.properties.text("CL_DEVICE_NAME") == name);
    let found = found.ok_or_else(|| gone("the driver now lists other devices".into()))?;
    let limits = Limits::new(&found.properties, host);
    let mut last: Option<(Step, Instant)> = None;
    Ok(Gauge::new(Session::open(found, &limits)?, limits).watched(move |step| {
        if last.as_ref().is_none_or(|(last, sent)| *last != step || sent.elapsed() >= HEARTBEAT) {
            send(&Reply::Step(step.clone()));
            last = Some((step, Instant::now()));
        }
    }))
}
