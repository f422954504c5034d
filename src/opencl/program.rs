//! Builds programs once, and launches their kernels.

use std::collections::HashMap;
use std::ptr;
use std::rc::Rc;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::kernel;
use opencl3::program::Program;

use super::error::{self, Doing, describe};
use super::memory::Allocation;
use crate::measure::Fault;
use crate::plan::{Arg, Launch, Source};

/// The programs that have been built in one context.
#[derive(Default)]
pub struct Programs(HashMap<Source, (Program, HashMap<&'static str, Rc<Kernel>>)>);

impl Programs {
    /// The kernel of a launch. It fails if the built kernel does not allow the launch's group size.
    pub fn kernel(&mut self, context: &Context, launch: &Launch) -> Result<Rc<Kernel>, Fault> {
        if !self.0.contains_key(&launch.source) {
            self.0.insert(launch.source.clone(), (build(context, &launch.source)?, HashMap::new()));
        }
        let (program, kernels) = self.0.get_mut(&launch.source).expect("it has just been built");
        if !kernels.contains_key(launch.kernel) {
            kernels.insert(launch.kernel, Rc::new(Kernel::of(context, program, launch.kernel)?));
        }
        let kernel = &kernels[launch.kernel];
        if launch.group > kernel.max_group {
            let message = format!("the built kernel allows groups of {} only", kernel.max_group);
            return Err(Fault::GroupTooLarge { message, allowed: kernel.max_group });
        }
        Ok(kernel.clone())
    }
}

fn build(context: &Context, source: &Source) -> Result<Program, Fault> {
    let mut program = Program::create_from_source(context, &source.text).doing("creating a program")?;
    if let Err(error) = program.build(context.devices(), source.options) {
        let log = program.get_build_log(context.default_device()).unwrap_or_default();
        let complaint = log.lines().find(|line| line.to_lowercase().contains("error"));
        let message = describe("building", &error)
            + &complaint.map(|line| format!(": {:.200}", line.trim())).unwrap_or_default();
        return Err(Fault::Build { message, log: format!("{log}\n\n--- source ---\n{}", source.text) });
    }
    Ok(program)
}

/// A built kernel.
pub struct Kernel {
    handle: kernel::Kernel,
    max_group: u64,
}

impl Kernel {
    fn of(context: &Context, program: &Program, name: &str) -> error::Result<Self> {
        let handle = kernel::Kernel::create(program, name).doing("creating a kernel")?;
        // Without a usable answer, the launch itself will tell.
        let max_group = handle.get_work_group_size(context.default_device()).ok().filter(|&size| size > 0);
        Ok(Self { handle, max_group: max_group.map_or(u64::MAX, |size| size as u64) })
    }

    /// Sets the arguments. `value` stands for the trips or the salt.
    pub fn bind(&self, launch: &Launch, memory: &[Allocation], value: u64) -> error::Result<()> {
        (0..).zip(&launch.args).try_for_each(|(place, arg)| {
            // SAFETY: the driver copies each value, and checks its size against the parameter.
            unsafe {
                match *arg {
                    Arg::Memory(index) => self.handle.set_arg(place, &memory[index].handle()),
                    Arg::Uint(number) => self.handle.set_arg(place, &(number as u32)),
                    Arg::Trips | Arg::Salt => self.handle.set_arg(place, &(value as u32)),
                }
            }
            .doing("setting an argument")
        })
    }

    pub fn enqueue(&self, queue: &CommandQueue, launch: &Launch) -> error::Result<Event> {
        let (items, group) = (launch.items() as usize, launch.group as usize);
        // SAFETY: both sizes outlive the call. A plan's kernel stays within the plan's memory,
        // which the Oclgrind audit checks for the whole suite.
        unsafe { queue.enqueue_nd_range_kernel(self.handle.get(), 1, ptr::null(), &items, &group, &[]) }
            .doing("launching")
    }
}
