//! Drivers that are slow to submit, late to compile or late to tell the host, through `faults.c`.

use clgauge::Status;
use clgauge::internals::{Clock, Row};

use crate::support::{Machine, assert_has};
use crate::wrong_numbers::{SMALL_GPU, sampled};

/// A GPU whose times are made up.
fn gpu(fault: &str) -> Machine {
    Machine::with_fault(fault, "1").with("FAULT_LIMITS", SMALL_GPU).with("FAULT_IN", "kernel void chains")
}

fn measure(machine: &Machine) -> Row {
    machine.measure("int/i32 --variant square-w1-c4 --rounds 2", 0).remove(0).rows.remove(0)
}

#[test]
fn a_host_that_hears_late_keeps_the_events_unless_they_are_slow_too() {
    let clock = |machine| measure(&machine).measured.unwrap().clock;
    assert_eq!(clock(gpu("late")), Clock::Event);
    assert_eq!(clock(gpu("late").with("FAULT_CLOCK", "0.92")), Clock::Host);
}

#[test]
fn waits_that_are_long_but_not_always_are_no_other_process() {
    let row = measure(&gpu("uneven"));
    assert_eq!((row.status, &row.lost_rounds[..]), (Status::Ok, &[][..]));
    assert!(!row.reason().contains("another process"), "{row:?}");
}

#[test]
fn a_launch_that_pays_for_late_compilation_is_no_sample() {
    let machine = Machine::with_fault("late-compile", "1500000").with("FAULT_IN", "chase_local");
    machine.measure("local/latency --rounds 2 --jobs 1", 0);
    assert!(sampled(&machine, "local/latency", "host_ns").iter().all(|&length| length < 1.5e9));
}

#[test]
fn the_host_clock_leaves_out_the_wait_and_the_gaps_between_passes() {
    const GAP: f64 = 2e6;
    let machine = Machine::with_fault("gaps", "2000")
        .with("FAULT_LIMITS", "0x1000=4 0x1010=2097152")
        .with("FAULT_CLOCK", "0.024");
    machine.measure("global/read --variant block-w4-g256-1x4 --quick", 0);
    let sample = machine.rows("run/samples.csv").pop().unwrap();
    let [host, work, value] =
        ["host_ns", "work", "host_value"].map(|column| sample[column].parse::<f64>().unwrap());
    // The wait is as long as one gap.
    assert!(host - work / value > 1.5 * GAP, "{sample:?}");
}

#[test]
fn a_crash_in_the_probe_kernel_is_not_put_down_to_a_variant() {
    let machine = Machine::with_fault("abort", "run").with("FAULT_IN", "kernel void chains");
    let row = machine.measure("local/latency --quick", 0).remove(0).rows.remove(0);
    assert!(row.failed_variants.is_empty(), "{row:?}");
    assert_has(&machine.read("run/logs/device-0-output.log"), "while running the probe kernel");
}
