//! Builds programs once, and launches their kernels.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::CString;
use std::ptr;
use std::rc::Rc;

use itertools::Itertools;
use opencl3::context::Context;
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::kernel;
use opencl3::program::{Program, build_program};
use serde::{Deserialize, Serialize};

use super::error::{self, Doing, LAUNCHING, describe};
use super::memory::Allocation;
use super::queue::Queue;
use crate::measure::{Footprint, MeasureError};
use crate::plan::{Arg, Launch, Parameter, Passing, Range, Source};

/// Starts a comment in PTX that is an instruction once the compiler is done: see `kernels/nvidia/wgmma.cl`.
const HOPPER_MARK: &str = "//sm_90a ";

/// What a driver has made of a kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CompiledKernel {
    /// The binary or assembly of its program.
    pub binary: Vec<u8>,
    /// Its parameters, or none if the driver does not tell.
    pub parameters: Vec<Parameter>,
}

/// The programs that have been built in one context.
pub struct Programs {
    built: HashMap<Source, (Program, Kernels)>,
    /// For the compiler, after each program's own.
    options: String,
    context: Rc<Context>,
}

/// A program's kernels by name and by index in a sequence, since each keeps its own arguments.
type Kernels = HashMap<(String, usize), Rc<Kernel>>;

impl Programs {
    pub fn new(queue: &Queue, options: &str) -> Self {
        Self { built: HashMap::new(), options: options.to_owned(), context: queue.context.clone() }
    }

    /// The same context and options, with nothing built.
    pub fn emptied(&self) -> Self {
        Self { built: HashMap::new(), options: self.options.clone(), context: self.context.clone() }
    }

    /// The kernel of the launch at an index of its sequence.
    pub fn kernel(&mut self, launch: &Launch, index: usize) -> Result<Rc<Kernel>, MeasureError> {
        let (program, kernels) = match self.built.entry(launch.source.clone()) {
            Entry::Occupied(built) => built.into_mut(),
            Entry::Vacant(new) => {
                new.insert((build(&self.context, &launch.source, &self.options)?, HashMap::new()))
            }
        };
        let kernel = match kernels.entry((launch.kernel.clone(), index)) {
            Entry::Occupied(made) => made.into_mut(),
            Entry::Vacant(new) => {
                let made = Kernel::of(&self.context, program, &launch.kernel).map_err(|error| match &launch
                    .declared
                {
                    Some(declared) if error.is_unknown_kernel() => {
                        let known = program
                            .get_kernel_names()
                            .map_or_default(|names| format!("; the file has: {}", names.replace(';', ", ")));
                        build_error(format!("{}there is no kernel {}{known}", declared.origin, launch.kernel))
                    }
                    _ => error.into(),
                });
                new.insert(Rc::new(made?))
            }
        };
        if let Some(declared) = &launch.declared {
            let count = kernel.handle.num_args().doing("counting a kernel's parameters")? as usize;
            declared
                .check(&launch.kernel, count, &kernel.parameters(&launch.source))
                .map_err(|error| build_error(error.to_string()))?;
        }
        Ok(kernel.clone())
    }

    /// Forgets all programs once there are many, as in a long search. The whole suite has fewer.
    pub fn trim(&mut self) {
        const MOST: usize = 400;
        if self.built.len() > MOST {
            self.built.clear();
        }
    }

    /// Builds a program as it is for its binary, and as a device of this version tells of its parameters.
    pub fn examine(
        &self,
        source: &Source,
        kernel: &str,
        version: (u32, u32),
    ) -> Result<CompiledKernel, MeasureError> {
        let binaries =
            build(&self.context, source, &self.options)?.get_binaries().doing("reading a binary")?;
        let telling = source.clone().telling_parameters(version);
        let program = build(&self.context, &telling, &self.options)?;
        Ok(CompiledKernel {
            binary: binaries.concat(),
            parameters: Kernel::of(&self.context, &program, kernel)?.parameters(&telling),
        })
    }
}

fn build_error(message: String) -> MeasureError {
    MeasureError::Build { message, log: String::new() }
}

fn build(context: &Context, source: &Source, options: &str) -> Result<Program, MeasureError> {
    let options = CString::new(format!("{} {options}", source.options).trim())
        .map_err(|_| build_error("the compiler's options hold a null byte".into()))?;
    let finish = |program: Program| {
        // `Program::build` would go on to ask for the kernels' names, which OpenCL 1.1 refuses.
        let built = build_program(program.get(), context.devices(), &options, None, ptr::null_mut());
        let Err(error) = built.map_err(ClError) else { return Ok(program) };
        let mut log = program.get_build_log(context.default_device()).unwrap_or_default();
        if let Some(folder) = &source.folder {
            log = log.replace(&format!("./{folder}/"), "").replace(&format!("{folder}/"), "");
        }
        let complaint = log.lines().find(|line| line.to_lowercase().contains("error"));
        let message = describe("building", &error)
            + &complaint.map(|line| format!(": {:.200}", line.trim())).unwrap_or_default();
        Err(MeasureError::Build { message, log: format!("{log}\n\n--- source ---\n{}", source.text) })
    };
    let program = finish(Program::create_from_source(context, &source.text).doing("creating a program")?)?;
    if !source.text.contains(HOPPER_MARK) {
        return Ok(program);
    }
    let refused = |why: &str| build_error(format!("building for Hopper: {why}"));
    let binary = program.get_binaries().doing("reading a binary")?.concat();
    let ptx = for_hopper(&binary).ok_or_else(|| refused("the driver gives no PTX for it"))?;
    // SAFETY: the device is the context's own.
    let loaded = unsafe { Program::create_from_binary(context, context.devices(), &[ptx.as_bytes()]) };
    finish(loaded.map_err(|error| refused(&error.to_string()))?)
}

/// NVIDIA's binary is PTX as text. This gives it the target that has Hopper's own instructions,
/// and turns the marked comments into code.
fn for_hopper(binary: &[u8]) -> Option<String> {
    let (head, rest) = std::str::from_utf8(binary).ok()?.split_once(".target sm_90")?;
    Some(format!("{head}.target sm_90a{}", rest.trim_start_matches('a').replace(HOPPER_MARK, "")))
}

/// A built kernel.
pub struct Kernel {
    handle: kernel::Kernel,
    max_group: u64,
    /// What it takes before it is given local memory as an argument.
    footprint: Footprint,
}

impl Kernel {
    fn of(context: &Context, program: &Program, name: &str) -> error::Result<Self> {
        let handle = kernel::Kernel::create(program, name).doing("creating a kernel")?;
        // Without a usable answer, the launch itself will tell.
        let max_group = handle.get_work_group_size(context.default_device()).ok().filter(|&size| size > 0);
        let footprint = Footprint {
            private_bytes: handle.get_private_mem_size(context.default_device()).ok(),
            local_bytes: handle.get_local_mem_size(context.default_device()).ok(),
        };
        Ok(Self { handle, max_group: max_group.map_or(u64::MAX, |size| size as u64), footprint })
    }

    /// Fails if the driver says that the built kernel does not allow the launch's group size.
    pub fn require_group(&self, launch: &Launch) -> Result<(), MeasureError> {
        let fits = launch.range.group().is_none_or(|group| group <= self.max_group);
        fits.ok_or_else(|| MeasureError::GroupTooLarge {
            message: format!("the built kernel allows groups of {} only", self.max_group),
            allowed: self.max_group,
        })
    }

    /// What it takes in a launch.
    pub fn footprint(&self, launch: &Launch) -> Footprint {
        let given: u64 =
            launch.args.iter().map(|arg| if let Arg::Local(bytes) = arg { *bytes } else { 0 }).sum();
        Footprint { local_bytes: self.footprint.local_bytes.map(|own| own + given), ..self.footprint }
    }

    /// Its parameters, or none if the driver does not tell.
    fn parameters(&self, source: &Source) -> Vec<Parameter> {
        if !source.tells_parameters() {
            return Vec::new();
        }
        let parameter = |index| {
            let passing = match self.handle.get_arg_address_qualifier(index)? {
                kernel::CL_KERNEL_ARG_ADDRESS_PRIVATE => Passing::Value,
                kernel::CL_KERNEL_ARG_ADDRESS_LOCAL => Passing::Local,
                _ => Passing::Buffer,
            };
            let type_name = self.handle.get_arg_type_name(index)?.trim_end_matches(['*', ' ']).to_owned();
            Ok(Parameter { name: self.handle.get_arg_name(index)?, type_name, passing })
        };
        let all: opencl3::Result<_> =
            self.handle.num_args().and_then(|count| (0..count).map(parameter).collect());
        all.unwrap_or_default()
    }

    /// Sets the arguments. `value` stands for the trips or the salt.
    pub fn bind(&self, launch: &Launch, memory: &[&Allocation], value: u32) -> error::Result<()> {
        (0..).zip(&launch.args).try_for_each(|(index, arg)| {
            // SAFETY: the driver copies each value, and checks its size against the parameter.
            unsafe {
                match arg {
                    Arg::Memory(allocation) => self.handle.set_arg(index, &memory[*allocation].handle()),
                    Arg::Value(bytes) => {
                        kernel::set_kernel_arg(self.handle.get(), index, bytes.len(), bytes.as_ptr().cast())
                            .map_err(Into::into)
                    }
                    Arg::Local(bytes) => self.handle.set_arg_local_buffer(index, *bytes as usize),
                    Arg::Trips | Arg::Salt => self.handle.set_arg(index, &value),
                }
            }
            .doing("setting an argument")
        })
    }

    pub fn enqueue(&self, queue: &Queue, range: &Range) -> error::Result<Event> {
        let padded = |sizes: &[u64]| [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| size as usize));
        let (global, local) = (padded(&range.global), range.local.as_deref().map(padded));
        let (dimensions, local) =
            (range.global.len() as u32, local.as_ref().map_or(ptr::null(), |local| local.as_ptr()));
        // SAFETY: the sizes outlive the call, and a kernel that leaves its memory harms only this worker.
        unsafe {
            queue.commands.enqueue_nd_range_kernel(
                self.handle.get(),
                dimensions,
                ptr::null(),
                global.as_ptr(),
                local,
                &[],
            )
        }
        .doing(LAUNCHING)
    }

    /// Launches it once, and waits.
    pub fn run(
        &self,
        queue: &Queue,
        launch: &Launch,
        memory: &[Allocation],
        value: u32,
    ) -> error::Result<()> {
        self.bind(launch, &memory.iter().collect_vec(), value)?;
        queue.complete(&self.enqueue(queue, &launch.range)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ptx_for_hopper_is_given_its_marked_instructions() {
        let ptx =
            |target: &str, mark: &str| format!(".target {target}, texmode_independent\n{mark}wgmma.fence;");
        for target in ["sm_90", "sm_90a"] {
            assert_eq!(for_hopper(ptx(target, HOPPER_MARK).as_bytes()), Some(ptx("sm_90a", "")));
        }
        assert_eq!(for_hopper(ptx("sm_89", HOPPER_MARK).as_bytes()), None);
        assert_eq!(for_hopper(b"poclbin\xff"), None);
    }
}
