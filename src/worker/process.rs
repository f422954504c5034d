//! Starts worker processes, holds them to deadlines, and says how they were lost.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use super::client::{Connection, Environment, Launcher};
use super::protocol::{HEARTBEAT, MARK, Reply, Request, VERSION, WORKER_ARGUMENT, WORKER_VARIABLE};
use crate::measure::{Activity, Failure, Status, Step};
use crate::units::MIB;

/// The longest line that is read in one piece, and the most of a driver's chatter that is kept.
const LONGEST_LINE: u64 = 64 * MIB;
const MAX_KEPT: usize = 4 << 20;
/// How long a worker gets to end. Nothing is lost if it is killed then.
const GRACE: Duration = Duration::from_secs(3);
/// A reference kernel is plain and slow, and may take this many times as long as any other step.
const SLOW_REFERENCE: u32 = 20;
/// How often a waiting parent looks whether it should stop.
const POLL: Duration = Duration::from_millis(100);
#[cfg(windows)]
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// How workers are started.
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

    /// A launcher for the `clgauge` binary at `program`.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            timeout: Duration::from_secs(Self::TIMEOUT_SECONDS),
            stop: Arc::default(),
        }
    }
}

impl Launcher for ProcessLauncher {
    fn spawn(&self, environment: &Environment) -> Result<Box<dyn Connection>, WorkerError> {
        Ok(Box::new(Process::spawn(self, environment)?))
    }

    fn timeout(&self) -> Duration {
        self.timeout
    }

    fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

/// A request that did not succeed. After a crash, a hang or a driver's error, drop the worker.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{failure}")]
pub struct WorkerError {
    /// What happened.
    pub failure: Failure,
    /// The variant that it happened to, if any.
    pub variant: Option<String>,
}

impl From<Failure> for WorkerError {
    fn from(failure: Failure) -> Self {
        Self { failure, variant: None }
    }
}

/// A worker's process. Dropping it kills it.
pub struct Process {
    child: Child,
    lines: Receiver<Vec<u8>>,
    launcher: ProcessLauncher,
    output: Vec<u8>,
    /// What it last said that it was doing.
    step: Option<Step>,
    paused: bool,
}

impl Process {
    pub fn spawn(launcher: &ProcessLauncher, environment: &Environment) -> Result<Self, WorkerError> {
        let mut command = Command::new(&launcher.program);
        command
            .arg(WORKER_ARGUMENT)
            .env(WORKER_VARIABLE, "1")
            .envs(environment)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        // Ctrl-C is for the parent. A worker that died of it would look like a crash.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NEW_PROCESS_GROUP);
        let mut child = command
            .spawn()
            .map_err(|error| Failure::internal(format!("it cannot start a worker: {error}")))?;
        let (sender, lines) = mpsc::sync_channel(64);
        forward(child.stdout.take().expect("it is piped"), sender.clone());
        forward(child.stderr.take().expect("it is piped"), sender);
        let mut process =
            Self { child, lines, launcher: launcher.clone(), output: Vec::new(), step: None, paused: false };
        // No driver has been loaded yet, so none is to blame.
        let program = launcher.program.display();
        let problem = match process.listen("starting") {
            Ok(Reply::Hello { version }) if version == VERSION => return Ok(process),
            Ok(Reply::Hello { version }) => {
                format!("it is version {VERSION}, and its worker {program} is version {version}")
            }
            Err(loss) if launcher.is_stopped() => return Err(loss),
            _ => format!(
                "{program} does not start as a worker of version {VERSION}: {:.200}",
                String::from_utf8_lossy(&process.output).trim()
            ),
        };
        Err(Failure::internal(problem).into())
    }
}

impl Connection for Process {
    fn ask(&mut self, request: &Request, doing: &str) -> Result<Reply, WorkerError> {
        self.set_paused(false);
        // A worker names a step only when it changes, and these go on with the last one.
        if !matches!(request, Request::Sample { .. } | Request::Finish) {
            self.step = None;
        }
        let line = serde_json::to_string(request).map_err(Failure::internal)? + "\n";
        // If the worker is dead, reading tells how.
        let _ = self.child.stdin.as_mut().expect("it is piped").write_all(line.as_bytes());
        self.listen(doing)
    }

    /// Stops all its threads until the next request. Some drivers' threads spin after their work,
    /// which would slow the process whose turn it is.
    fn pause(&mut self) {
        self.set_paused(true);
    }

    /// Lets the driver shut down in order.
    fn close(&mut self) -> Result<(), WorkerError> {
        self.launcher.timeout = self.launcher.timeout.min(GRACE);
        let loss = self.ask(&Request::Close, "shutting down").err();
        let ended_well =
            self.child.try_wait().is_ok_and(|status| status.is_some_and(|status| status.success()));
        loss.filter(|_| !ended_well).map_or(Ok(()), Err)
    }

    /// What the driver has printed since the last call.
    fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.output)
    }
}

impl Process {
    fn listen(&mut self, doing: &str) -> Result<Reply, WorkerError> {
        let (mut silence, mut last_words) = (Duration::ZERO, String::new());
        let (status, what) = loop {
            let start = Instant::now();
            let line = self.lines.recv_timeout(POLL);
            // A longer wait means that this process was stopped, or that the machine slept.
            silence += start.elapsed().min(2 * POLL);
            match line {
                Ok(line) => match line.strip_prefix(MARK.as_bytes()).map(serde_json::from_slice) {
                    Some(Ok(Reply::Step(step))) => (silence, self.step) = (Duration::ZERO, Some(step)),
                    Some(Ok(Reply::Failed(failure))) => return Err(failure.into()),
                    Some(Ok(reply)) => return Ok(reply),
                    Some(Err(error)) => {
                        return Err(
                            Failure::internal(format!("its worker's reply does not parse: {error}")).into()
                        );
                    }
                    None => self.keep(&line, &mut last_words),
                },
                // A dead worker's streams stay open while a process that its driver started lives.
                Err(RecvTimeoutError::Timeout) if silence < 10 * POLL || !self.has_ended() => (),
                Err(_) => {
                    let crashed = |exit| format!("the driver crashed ({exit})");
                    break (
                        Status::Crashed,
                        self.wait().map_or("the driver closed its streams".into(), crashed),
                    );
                }
            }
            if self.launcher.is_stopped() {
                break (Status::NotRun, "the run was stopped".into());
            }
            let is_reference = self.step.as_ref().is_some_and(|step| step.activity == Activity::Consulting);
            let timeout = self.launcher.timeout.saturating_mul(if is_reference { SLOW_REFERENCE } else { 1 });
            if silence > timeout.saturating_add(HEARTBEAT) {
                break (Status::TimedOut, format!("the driver hung for {} s", timeout.as_secs_f64()));
            }
        };
        let step = self.step.take();
        let doing = step
            .as_ref()
            .map_or(doing.to_owned(), |Step { activity, variant }| format!("{activity} {variant}"));
        let last_words =
            if last_words.is_empty() { last_words } else { format!(", saying: {last_words:.200}") };
        Err(WorkerError {
            failure: Failure::new(status, format!("{what} while {doing}{last_words}")),
            variant: step
                .filter(|step| matches!(step.activity, Activity::Building | Activity::Running))
                .map(|step| step.variant),
        })
    }

    fn keep(&mut self, line: &[u8], last_words: &mut String) {
        if !line.trim_ascii().is_empty() {
            *last_words = String::from_utf8_lossy(line.trim_ascii()).into_owned();
            self.output.extend(line.iter().take(MAX_KEPT.saturating_sub(self.output.len())));
        }
    }

    fn set_paused(&mut self, paused: bool) {
        // Once it has been waited for, its id may be another process's.
        if std::mem::replace(&mut self.paused, paused) != paused && !self.has_ended() {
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

fn forward(stream: impl Read + Send + 'static, lines: SyncSender<Vec<u8>>) {
    thread::spawn(move || {
        let mut stream = BufReader::new(stream);
        loop {
            let mut line = Vec::new();
            let read = stream.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line);
            if !read.is_ok_and(|bytes| bytes > 0) || lines.send(line).is_err() {
                return;
            }
        }
    });
}
