//! Starts worker processes, holds them to deadlines, and says how they were lost.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::value::RawValue;

use super::protocol::{HEARTBEAT, MARK, Reply, VERSION, WORKER_ARGUMENT, WORKER_VARIABLE, Worker};
use super::{DriverOutput, Environment, Launcher, Request};
use crate::measure::{Activity, CHECK_INDICES, Failure, PROBE_KERNEL, Status, Step};
use crate::units::MIB;

/// The longest line that is read in one piece.
const LONGEST_LINE: u64 = 64 * MIB;
/// How long a worker gets to end. Nothing is lost if it is killed then.
const GRACE: Duration = Duration::from_secs(3);
/// A reference kernel is plain and slow, and may take this many times as long as any other step.
const SLOW_REFERENCE: u32 = 20;
/// How often a waiting parent looks whether it should stop.
const POLL: Duration = Duration::from_millis(100);
#[cfg(windows)]
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

#[derive(Clone, Debug)]
pub struct ProcessLauncher {
    /// The `clgauge` binary.
    pub program: PathBuf,
    /// The longest that a driver may take over one step.
    pub timeout: Duration,
    /// Once this is set, workers are abandoned and the run ends as incomplete.
    pub stop: Arc<AtomicBool>,
}

impl ProcessLauncher {
    /// The default for [`ProcessLauncher::timeout`], in seconds. A slow board needs most of it to compile.
    pub const TIMEOUT_SECONDS: u64 = 30;

    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            timeout: Duration::from_secs(Self::TIMEOUT_SECONDS),
            stop: Arc::default(),
        }
    }
}

impl Launcher for ProcessLauncher {
    fn spawn(&self, environment: &Environment, output: &DriverOutput) -> Result<Box<dyn Worker>, Failure> {
        let mut command = Command::new(&self.program);
        command.arg(WORKER_ARGUMENT).env(WORKER_VARIABLE, "1").envs(environment);
        // Ctrl-C is for the parent. A worker that died of it would look like a crash.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NEW_PROCESS_GROUP);
        let (child, lines) = spawn_piped(command)
            .map_err(|error| Failure::internal(format!("it cannot start a worker: {error}")))?;
        let mut process = Process {
            child,
            lines,
            launcher: self.clone(),
            output: output.clone(),
            last_words: String::new(),
            activity: "starting",
            step: None,
            is_paused: false,
        };
        // No driver has been loaded yet, so none is to blame.
        let program = self.program.display();
        let problem = match process.listen() {
            Ok(Reply::Hello { version }) if version == VERSION => return Ok(Box::new(process)),
            Ok(Reply::Hello { version }) => {
                format!("it is version {VERSION}, and its worker {program} is version {version}")
            }
            Err(failure) if self.is_stopped() => return Err(failure),
            _ => format!("{program} does not start as a worker of version {VERSION}: {}", process.last_words),
        };
        Err(Failure::internal(problem))
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

struct Process {
    child: Child,
    /// From both of its streams.
    lines: Receiver<Vec<u8>>,
    launcher: ProcessLauncher,
    output: DriverOutput,
    /// The start of the last line that the driver has printed during this request.
    last_words: String,
    /// What it was asked to do, and the step of that which it has last announced.
    activity: &'static str,
    step: Option<Step>,
    is_paused: bool,
}

impl Worker for Process {
    fn exchange(&mut self, request: &Request) -> Result<Box<RawValue>, Failure> {
        self.set_paused(false);
        self.last_words.clear();
        if let Some(activity) = request.activity() {
            (self.activity, self.step) = (activity, None);
        }
        let line = serde_json::to_string(request).map_err(Failure::internal)? + "\n";
        // If the worker is dead, reading tells how.
        let _ = self.child.stdin.as_mut().expect("it is piped").write_all(line.as_bytes());
        match self.listen()? {
            Reply::Answer(answer) => Ok(answer),
            Reply::Failed(failure) => Err(failure),
            _ => Err(Failure::internal("its worker answered out of turn")),
        }
    }

    fn pause(&mut self) {
        self.set_paused(true);
    }

    fn close(&mut self) -> Result<(), Failure> {
        self.launcher.timeout = self.launcher.timeout.min(GRACE);
        let failure = self.exchange(&Request::Close).err();
        let ended_well =
            self.child.try_wait().is_ok_and(|status| status.is_some_and(|status| status.success()));
        failure.filter(|_| !ended_well).map_or(Ok(()), Err)
    }
}

impl Process {
    /// The next reply that is no step.
    fn listen(&mut self) -> Result<Reply, Failure> {
        let mut silence = Duration::ZERO;
        loop {
            let start = Instant::now();
            let line = self.lines.recv_timeout(POLL);
            // A longer wait means that this process was stopped, or that the machine slept.
            silence += start.elapsed().min(2 * POLL);
            match line {
                Ok(line) => match self.parse(&line)? {
                    Some(Reply::Step(step)) => (silence, self.step) = (Duration::ZERO, Some(step)),
                    #[cfg(feature = "internals")]
                    Some(Reply::Silent { seconds }) => silence = Duration::from_secs(seconds),
                    Some(reply) => return Ok(reply),
                    None => (),
                },
                // A dead worker's streams stay open while a process that its driver started lives.
                Err(RecvTimeoutError::Timeout) if silence < 10 * POLL || !self.has_ended() => (),
                Err(_) => {
                    let how =
                        self.wait().map_or("closed its streams".into(), |exit| format!("crashed ({exit})"));
                    return Err(self.crashed(&how));
                }
            }
            if self.launcher.is_stopped() {
                return Err(self.lost(Status::NotRun, "the run was stopped"));
            }
            let is_reference =
                self.step.as_ref().is_some_and(|step| step.activity == Activity::RunningReference);
            let timeout = self.launcher.timeout.saturating_mul(if is_reference { SLOW_REFERENCE } else { 1 });
            if silence > timeout.saturating_add(HEARTBEAT) {
                return Err(
                    self.lost(Status::TimedOut, &format!("the driver hung for {} s", timeout.as_secs_f64()))
                );
            }
        }
    }

    /// The reply in a line. Without one, the driver has printed the line.
    fn parse(&mut self, line: &[u8]) -> Result<Option<Reply>, Failure> {
        if let Some(reply) = line.strip_prefix(MARK.as_bytes()) {
            let garbled = |error| Failure::internal(format!("its worker's reply does not parse: {error}"));
            return serde_json::from_slice(reply).map(Some).map_err(garbled);
        }
        if !line.trim_ascii().is_empty() {
            self.last_words = format!("{:.200}", String::from_utf8_lossy(line.trim_ascii()));
            self.output.add(line);
        }
        Ok(None)
    }

    fn crashed(&mut self, how: &str) -> Failure {
        let may_overrun = |step: &Step| {
            step.is_guarded && matches!(step.activity, Activity::Running | Activity::RunningReference)
        };
        if !self.step.as_ref().is_some_and(may_overrun) {
            return self.lost(Status::Crashed, &format!("the driver {how}"));
        }
        let failure = self.lost(Status::Crashed, &format!("the kernel {how}"));
        Failure { reason: format!("{}. {CHECK_INDICES}", failure.reason), ..failure }
    }

    /// Says `what` happened to the worker, during which step, and which variant is to blame.
    fn lost(&mut self, status: Status, what: &str) -> Failure {
        let saying =
            if self.last_words.is_empty() { String::new() } else { format!(", saying: {}", self.last_words) };
        let Some(Step { variant, activity, is_untried, .. }) = self.step.take() else {
            return Failure::new(status, format!("{what} while {}{saying}", self.activity));
        };
        let failure = Failure::new(status, format!("{what} while {activity} {variant}{saying}"));
        if status == Status::NotRun
            || variant == PROBE_KERNEL
            || !matches!(activity, Activity::Building | Activity::Running)
        {
            return failure;
        }
        Failure { variant: Some(variant), ..if is_untried { failure.of_untried_code() } else { failure } }
    }

    fn set_paused(&mut self, paused: bool) {
        // Once it has been waited for, its id may be another process's.
        if std::mem::replace(&mut self.is_paused, paused) != paused && !self.has_ended() {
            #[cfg(unix)]
            if paused { stop(&self.child) } else { resume(&self.child) }
        }
    }

    fn has_ended(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(Some(_)))
    }

    /// A process that is stuck in the kernel's driver may never end, so this gives up.
    fn wait(&mut self) -> Option<ExitStatus> {
        let start = Instant::now();
        while start.elapsed() < GRACE {
            match self.child.try_wait() {
                Ok(None) => thread::sleep(Duration::from_micros(500)),
                ended => return ended.ok()?,
            }
        }
        None
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.wait();
    }
}

/// Stops a process and waits, though not for ever, until its last thread has stopped.
#[cfg(unix)]
fn stop(child: &Child) {
    use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
    let (pid, start) = (Pid::from_child(child), Instant::now());
    let _ = kill_process(pid, Signal::STOP);
    let is_running =
        || matches!(waitid(WaitId::Pid(pid), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG), Ok(None));
    while is_running() && start.elapsed() < POLL {
        thread::sleep(Duration::from_micros(20));
    }
}

#[cfg(unix)]
fn resume(child: &Child) {
    use rustix::process::{Pid, Signal, kill_process};
    let _ = kill_process(Pid::from_child(child), Signal::CONT);
}

/// Starts a process, and gives the lines of both its streams.
fn spawn_piped(mut command: Command) -> io::Result<(Child, Receiver<Vec<u8>>)> {
    let ((sender, lines), (started, child)) = (mpsc::sync_channel(64), mpsc::channel());
    // Linux resumes a paused worker when the thread that started it ends, and this one lasts as long as the worker.
    thread::spawn(move || {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let streams = child.as_mut().ok().and_then(|child| child.stdout.take().zip(child.stderr.take()));
        let _ = started.send(child);
        if let Some((stdout, stderr)) = streams {
            thread::scope(|scope| {
                scope.spawn(|| forward(stderr, &sender));
                forward(stdout, &sender);
            });
        }
    });
    Ok((child.recv().expect("the thread answers")?, lines))
}

fn forward(stream: impl Read, lines: &SyncSender<Vec<u8>>) {
    let mut stream = BufReader::new(stream);
    loop {
        let mut line = Vec::new();
        let read = stream.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
        if !read.is_ok_and(|bytes| bytes > 0) || lines.send(line).is_err() {
            return;
        }
    }
}
