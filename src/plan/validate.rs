//! The rules that keep a plan from giving a wrong number.

use super::{Arg, Command, Expected, Memory, Output, Plan, Scale, Unsupported};

/// Why a variant has no plan to run.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum PlanError {
    /// The device cannot do it.
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
    /// The benchmark is at fault, whatever the device.
    #[error("the plan cannot be right: {0}")]
    Invalid(&'static str),
}

impl Plan {
    /// Fails if its commands or outputs do not suit its memory.
    pub fn validate(&self) -> Result<(), PlanError> {
        check_commands(self)?;
        check_outputs(self)
    }

    /// Fails if the plan counts trips that its outputs do not show. A compiler could then drop the loop.
    pub fn must_prove_iterations(&self) -> Result<(), PlanError> {
        let shows_trips = |output: &Output| output.models()[0](0) != output.models()[0](1);
        let is_proven = !matches!(self.scale, Scale::Trips(_)) || self.outputs.iter().any(shows_trips);
        rule(is_proven, "its answers are the same for any number of trips")
    }
}

fn rule(holds: bool, otherwise: &'static str) -> Result<(), PlanError> {
    holds.ok_or(PlanError::Invalid(otherwise))
}

fn check_commands(plan: &Plan) -> Result<(), PlanError> {
    let is_sequence = !plan.timed.is_empty() && plan.timed.iter().all(Command::fits_a_sequence);
    rule(is_sequence || plan.timed.len() == 1, "one of its commands can only be timed alone")?;
    let loops = |command: &Command| command.launch().is_some_and(|launch| launch.args.contains(&Arg::Trips));
    match plan.scale {
        Scale::Trips(_) => {
            rule(plan.timed.iter().all(loops), "it counts trips, but a timed command has no `Arg::Trips`")?
        }
        Scale::Queued => rule(is_sequence, "only a sequence can be repeated")?,
        Scale::Passes | Scale::Once => (),
    }
    plan.commands().chain(&plan.reference).try_for_each(|command| check_command(command, &plan.memory))
}

fn check_command(command: &Command, memory: &[Memory]) -> Result<(), PlanError> {
    let used = command.memory();
    rule(used.iter().all(|&index| index < memory.len()), "a command uses an allocation that is not there")?;
    if let Some(launch) = command.launch() {
        rule(launch.range.is_whole(), "a range needs one to three sizes, which its groups divide")?;
        rule(used.iter().all(|&index| !memory[index].is_on_host()), "a kernel is given the host's memory")?;
    }
    if let Command::Fill(index, pattern) = command {
        let is_buffer = matches!(memory[*index], Memory::Device(_));
        rule(is_buffer && !pattern.is_empty(), "a fill needs a buffer on the device, and a pattern")?;
    }
    if let Command::Write(index, data) = command {
        let holds = matches!(memory[*index], Memory::Device(bytes) if data.bytes <= bytes);
        rule(holds, "a write needs a buffer on the device that holds it")?;
    }
    command.transfer().into_iter().try_for_each(|transfer| {
        let ends = [memory[transfer.from], memory[transfer.to]];
        let holds = |end: &Memory| !matches!(end, Memory::Image { .. }) && transfer.bytes <= end.bytes();
        rule(
            transfer.from != transfer.to && ends.iter().all(holds),
            "a copy needs two buffers that hold it",
        )?;
        let on_host = ends.iter().filter(|end| end.is_on_host()).count();
        let fewest = usize::from(matches!(command, Command::Map(_)));
        rule(
            (fewest..=1).contains(&on_host),
            "a copy needs an end on the device, and a mapping one on the host",
        )
    })
}

fn check_outputs(plan: &Plan) -> Result<(), PlanError> {
    rule(!plan.outputs.is_empty(), "it has no output to prove its work")?;
    plan.outputs.iter().try_for_each(|output| {
        let has_answers = !matches!(&output.expected, Expected::Models(models) if models.is_empty());
        rule(output.words > 0 && has_answers, "an output is empty, or has no answers")?;
        let is_written = plan.timed.iter().any(|command| command.memory().contains(&output.memory));
        rule(is_written, "no timed command uses an output's allocation")?;
        let memory = plan.memory[output.memory];
        let fits =
            !matches!(memory, Memory::Image { .. }) && (output.offset + output.words) * 4 <= memory.bytes();
        rule(fits, "an output does not lie within a buffer")
    })
}
