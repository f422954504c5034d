//! Keeps large allocations from one plan to the next, because paging them in costs more than
//! measuring them.

use std::mem::{discriminant, forget};

use super::error::Result;
use super::memory::Allocation;
use crate::plan::Memory;
use crate::units::MIB;

/// Smaller allocations cost next to nothing to make or to free.
const LARGE: u64 = 16 * MIB;

pub struct Heap {
    /// The allocations of the current plan, in its order.
    pub active: Vec<Allocation>,
    spare: Vec<Allocation>,
    budget: u64,
    /// Set whenever much of the device's memory may have been freed.
    pub has_freed: bool,
}

impl Heap {
    /// A heap that holds at most `budget` bytes, or one plan's allocations.
    pub fn new(budget: u64) -> Self {
        Self { active: Vec::new(), spare: Vec::new(), budget, has_freed: false }
    }

    /// Makes `wanted` the active allocations, and tells for each whether it is the one that had
    /// that index before, with its contents.
    pub fn activate(
        &mut self,
        wanted: &[Memory],
        allocate: impl Fn(Memory) -> Result<Allocation>,
    ) -> Result<Vec<bool>> {
        let mut slots: Vec<Option<Allocation>> = wanted.iter().map(|_| None).collect();
        for (index, allocation) in self.active.drain(..).enumerate() {
            if wanted.get(index).is_some_and(|&memory| serves(allocation.memory, memory)) {
                slots[index] = Some(allocation);
            } else if allocation.memory.bytes() >= LARGE {
                self.spare.push(allocation);
            }
        }
        let kept = slots.iter().map(Option::is_some).collect();
        for (index, &memory) in slots.iter_mut().zip(wanted).filter(|(index, _)| index.is_none()) {
            *index = self
                .spare
                .iter()
                .position(|spare| serves(spare.memory, memory))
                .map(|found| self.spare.remove(found));
        }

        let held = |slots: &[Option<Allocation>]| -> u64 {
            slots
                .iter()
                .zip(wanted)
                .map(|(index, memory)| index.as_ref().map_or(*memory, |held| held.memory).bytes())
                .sum()
        };
        if held(&slots) + self.spare.iter().map(|spare| spare.memory.bytes()).sum::<u64>() > self.budget {
            self.has_freed |= free(self.spare.drain(..));
        }
        // Allocations that are larger than asked can overrun the budget by themselves.
        let overrun = held(&slots) > self.budget.max(wanted.iter().map(|memory| memory.bytes()).sum());
        if overrun {
            self.has_freed |= free(slots.iter_mut().filter_map(Option::take));
        }
        self.active = slots
            .into_iter()
            .zip(wanted)
            .map(|(index, &memory)| index.map_or_else(|| allocate(memory), Ok))
            .collect::<Result<_>>()
            .inspect_err(|_| self.has_freed = true)?;
        Ok(if overrun { vec![false; wanted.len()] } else { kept })
    }

    /// Gives up the active allocations, and never frees those on the host.
    pub fn leak_host_memory(&mut self) {
        self.active.drain(..).filter(|allocation| allocation.memory.is_on_host()).for_each(forget);
    }

    /// Frees everything.
    pub fn clear(&mut self) {
        self.has_freed |= free(self.active.drain(..).chain(self.spare.drain(..)));
    }
}

/// Drops allocations, and tells whether those on the device were large.
fn free(allocations: impl Iterator<Item = Allocation>) -> bool {
    let on_device = allocations.map(|allocation| allocation.memory).filter(|memory| !memory.is_on_host());
    on_device.map(|memory| memory.bytes()).sum::<u64>() >= LARGE
}

fn serves(held: Memory, wanted: Memory) -> bool {
    match wanted {
        Memory::Image { .. } => held == wanted,
        _ => {
            discriminant(&held) == discriminant(&wanted)
                && (wanted.bytes()..=wanted.bytes() * 3).contains(&held.bytes())
        }
    }
}
