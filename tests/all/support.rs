//! Runs the binary in a scratch folder, on chosen drivers and with chosen faults.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use clgauge::internals::{Encoding, GIB, Host, KIB, Limits, Properties, Record, Value, read_runs};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_clgauge");
pub const POCL: &str = "/etc/OpenCL/vendors/pocl.icd";
pub const RUSTICL: &str = "/etc/OpenCL/vendors/rusticl.icd";

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The `.icd` file of a driver that `scripts/drivers.sh` has installed.
pub fn conda_driver(name: &str) -> String {
    let icd = project(&format!("target/drivers/{name}.icd"));
    assert!(icd.exists(), "run scripts/drivers.sh {name}");
    icd.display().to_string()
}

/// Debian packages that `scripts/test.sh` has unpacked with their own C library.
pub struct Unpacked(pub PathBuf);

impl Unpacked {
    pub fn new(name: &str) -> Self {
        let folder = project(&format!("target/tools/{name}"));
        assert!(folder.exists(), "run scripts/test.sh");
        Self(folder)
    }

    /// Their libraries, as a search path.
    pub fn libraries(&self) -> String {
        format!("{0}/usr/lib/x86_64-linux-gnu:{0}/lib/x86_64-linux-gnu", self.0.display())
    }

    /// The dynamic loader that belongs to their C library.
    pub fn loader(&self) -> PathBuf {
        let mut places = std::env::split_paths(&self.libraries()).collect::<Vec<_>>().into_iter();
        places.find_map(|folder| folder.join("ld-linux-x86-64.so.2").canonicalize().ok()).unwrap()
    }

    /// Runs one of their programs.
    pub fn command(&self, machine: &Machine, program: &str) -> Command {
        let mut command = machine.command(self.loader());
        command.args(["--library-path", &self.libraries()]).arg(self.0.join("usr/bin").join(program));
        command
    }
}

/// A made-up GPU of a usual size.
pub fn gpu(name: &str, vendor: u64, version: &str, extensions: &str) -> Limits {
    let words = |text| Encoding::Words.of_text(text);
    let properties = Properties::from([
        ("CL_DEVICE_TYPE", words("CL_DEVICE_TYPE_GPU")),
        ("CL_DEVICE_NAME", Value::Text(name.into())),
        ("CL_DEVICE_VENDOR_ID", Value::Number(vendor)),
        ("CL_DEVICE_VERSION", Value::Text(version.into())),
        ("CL_DEVICE_EXTENSIONS", words(extensions)),
        ("CL_DEVICE_SINGLE_FP_CONFIG", words("CL_FP_ROUND_TO_NEAREST CL_FP_FMA")),
        ("CL_DEVICE_HALF_FP_CONFIG", words("CL_FP_ROUND_TO_NEAREST CL_FP_FMA")),
        ("CL_DEVICE_DOUBLE_FP_CONFIG", words("CL_FP_ROUND_TO_NEAREST CL_FP_FMA")),
        ("CL_DEVICE_MAX_COMPUTE_UNITS", Value::Number(48)),
        ("CL_DEVICE_MAX_WORK_GROUP_SIZE", Value::Number(256)),
        ("CL_DEVICE_LOCAL_MEM_SIZE", Value::Number(64 * KIB)),
        ("CL_DEVICE_GLOBAL_MEM_SIZE", Value::Number(16 * GIB)),
        ("CL_DEVICE_MAX_MEM_ALLOC_SIZE", Value::Number(4 * GIB)),
        ("CL_DEVICE_IMAGE_SUPPORT", Value::Bool(true)),
        ("CL_DEVICE_IMAGE2D_MAX_WIDTH", Value::Number(16384)),
        ("CL_DEVICE_IMAGE2D_MAX_HEIGHT", Value::Number(16384)),
    ]);
    Limits::new(&properties, &Host { memory_budget: GIB, ..Host::default() })
}

static SHIM: LazyLock<PathBuf> = LazyLock::new(|| {
    let shim = Path::new(env!("CARGO_TARGET_TMPDIR")).join("faults.so");
    let draft = shim.with_extension(std::process::id().to_string());
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Werror", "-shared", "-fPIC", "-o"]).arg(&draft).arg(project("tests/all/faults.c"));
    assert!(cc.args(["-Wl,--no-as-needed", "-lOpenCL", "-ldl"]).status().unwrap().success());
    fs::rename(draft, &shim).unwrap();
    shim
});

/// A machine that has Debian's PoCL and an empty working folder.
pub struct Machine {
    pub folder: TempDir,
    binary: PathBuf,
    environment: Vec<(String, std::ffi::OsString)>,
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), binary: BINARY.into(), environment: Vec::new() }
            .with("OCL_ICD_VENDORS", POCL)
    }

    /// The same without an OpenCL loader: files that do not load stand in its way.
    pub fn without_loader() -> Self {
        let machine = Self::new().with("LD_LIBRARY_PATH", ".");
        ["libOpenCL.so.1", "libOpenCL.so"].into_iter().for_each(|name| machine.write(name, ""));
        machine
    }

    /// The same with a fault of `faults.c`.
    pub fn with_fault(fault: &str, value: impl AsRef<OsStr>) -> Self {
        Self::new().faulty(fault, value)
    }

    pub fn faulty(self, fault: &str, value: impl AsRef<OsStr>) -> Self {
        let counter = self.path("counter");
        self.with("OPENCL_DYLIB_PATH", &*SHIM)
            .with("FAULT", fault)
            .with("FAULT_VALUE", value)
            .with("FAULT_COUNTER", counter)
    }

    /// The same with other answers to device queries, as in `0x1004=12 0x1002=0`.
    pub fn with_limits(limits: &str) -> Self {
        Self::with_fault("none", "").with("FAULT_LIMITS", limits)
    }

    /// A machine with a current Mesa. That needs a newer C library than the system may have, so it
    /// has a copy of clgauge that starts with Mesa's.
    pub fn with_current_mesa() -> Self {
        let (machine, mesa) = (Self::new(), Unpacked::new("mesa"));
        let binary = machine.path("clgauge");
        let mut patchelf = mesa.command(&machine, "patchelf");
        patchelf.arg("--set-interpreter").arg(mesa.loader()).arg("--output").arg(&binary).arg(BINARY);
        Outcome::of(&mut patchelf).expect(0);
        Self { binary, ..machine }
            .with("LD_LIBRARY_PATH", mesa.libraries())
            .with("OCL_ICD_VENDORS", mesa.0.join("etc/OpenCL/vendors/rusticl.icd"))
            .with("VK_DRIVER_FILES", mesa.0.join("usr/share/vulkan/icd.d/lvp_icd.json"))
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap()).into_owned()
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for inherited in [
            "OCL_ICD_FILENAMES",
            "COLUMNS",
            "CLICOLOR_FORCE",
            "GITHUB_ACTIONS",
            "GITLAB_CI",
            "GITHUB_STEP_SUMMARY",
            "RUNNER_ENVIRONMENT",
        ] {
            command.env_remove(inherited);
        }
        command.current_dir(&self.folder).envs(self.environment.clone()).stdin(Stdio::null());
        command
    }

    /// Runs clgauge with arguments that are written as shell words.
    pub fn clgauge(&self, arguments: &str) -> Outcome {
        Outcome::of(self.command(&self.binary).args(shlex::split(arguments).unwrap()))
    }

    /// The rows of a CSV file.
    pub fn rows(&self, name: &str) -> Vec<HashMap<String, String>> {
        Outcome { status: 0, stdout: self.read(name), stderr: String::new() }.rows()
    }

    /// Runs benchmarks into the folder `run`, expects an exit status, and reads the run back.
    pub fn measure(&self, arguments: &str, status: i32) -> Vec<Record> {
        let _ = fs::remove_dir_all(self.path("run"));
        self.clgauge(&format!("run {arguments} --out run")).expect(status);
        read_runs(&[self.path("run")]).unwrap()
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output as rows of CSV.
    pub fn rows(&self) -> Vec<HashMap<String, String>> {
        csv::Reader::from_reader(self.stdout.as_bytes()).deserialize().map(Result::unwrap).collect()
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "'{part}' is not in:\n{text}");
}

/// A driver is loaded once per process. So this runs the calling test again in a process of its
/// own, where it calls `body` and returns nothing.
pub fn in_own_process(machine: &Machine, body: impl FnOnce()) -> Option<Outcome> {
    const MARK: &str = "CLGAUGE_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        body();
        return None;
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = machine.command(std::env::current_exe().unwrap());
    let outcome =
        Outcome::of(command.args([&test, "--exact", "--include-ignored", "--nocapture"]).env(MARK, "1"))
            .expect(0);
    assert_has(&outcome.stdout, "1 passed");
    Some(outcome)
}
