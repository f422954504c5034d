//! Limits, sensors and soaks, on a processor that passes for a card with sensors.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use clgauge::internals::{SensorReading, Throttle};

use crate::saved::{machine_with_a_saved_run, save_copy};
use crate::support::{BINARY, Machine, assert_has, project};

/// A machine whose device has NVIDIA's id and the sensors of `nvml.c`. The fault and the heat last
/// while it has the file `hot`.
fn with_sensors(fault: &str, value: &str) -> Machine {
    let machine = Machine::with_fault(fault, value).with("FAULT_LIMITS", "0x1001=0x10de 0x100c=1980");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"])
        .arg(machine.path("libnvidia-ml.so.1"))
        .arg(project("tests/all/nvml.c"));
    assert!(cc.status().unwrap().success());
    let (folder, hot) = (machine.path(""), machine.path("hot"));
    machine.with("LD_LIBRARY_PATH", folder).with("FAULT_WHILE", hot)
}

/// Starts a soak into the folder `soak`, and returns once it has saved some spells.
fn soaking(machine: &Machine, minutes: &str) -> std::process::Child {
    let mut command = machine.command(BINARY);
    command.args(["soak", "int/i32", "--minutes", minutes, "--out", "soak", "--html", "page.html"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    while !machine.path("soak/soak.csv").exists() || machine.read("soak/soak.csv").lines().count() <= 3 {
        assert!(child.try_wait().unwrap().is_none(), "the soak ended early");
        sleep(Duration::from_millis(20));
    }
    child
}

#[test]
fn a_slow_h100_is_below_its_limits_and_a_sound_one_is_not() {
    let machine = machine_with_a_saved_run();
    let sound = machine.clgauge("report saved").expect(0).stdout;
    assert!(sound.starts_with("As it should be"), "{sound}");
    assert_has(&sound, "flops/f32 = 132 units × 128 lanes × 2 × 1980 MHz");
    assert_has(&sound, "50 MB");

    let report = |speed, sensed: SensorReading| {
        save_copy(&machine, "slow", "a", speed, |record| {
            record.origin.run = record.origin.run.replace("-slow", "");
            record.sensed = vec![(1, sensed.clone())];
        });
        machine.write("slow/devices.json", machine.read("saved/devices.json"));
        machine.clgauge("report slow").expect(0).stdout.lines().next().unwrap().to_owned()
    };
    let at =
        |clock, throttles| SensorReading { megahertz: Some(clock), throttles, ..SensorReading::default() };
    assert!(report(0.8, SensorReading::default()).starts_with("Below its limits: "));
    assert_has(&report(0.8, at(1584.0, vec![Throttle::Heat])), "at 1584 MHz: it is too hot");
    assert_has(&report(0.8, at(1584.0, vec![])), "1584 MHz and not 1980");
    assert_has(&report(0.8, at(1980.0, vec![])), "Its clock was right");
    assert_has(&report(4.0, SensorReading::default()), "wrong-result");
    assert_has(&report(1.3, SensorReading::default()), "boosts beyond the clock that it reports");
}

#[test]
fn a_new_run_that_was_saved_without_limits_is_not_held_to_any() {
    let machine = machine_with_a_saved_run();
    let devices = machine.read("saved/devices.json").replace("UNITS\": 132", "UNITS\": 33");
    let report = |format: &str| {
        machine.write("saved/devices.json", devices.replace("\"format\": 1", format));
        machine.clgauge("report saved --fail-on-outlier").status
    };
    // Only since format 2 does a run find the units that a driver hides.
    assert_eq!([report("\"format\": 1"), report("\"format\": 2")], [1, 0]);
}

#[test]
fn each_round_has_a_reading_and_compare_names_another_clock() {
    let machine = with_sensors("none", "");
    let cool = machine.measure("int/i32 --rounds 2", 0).remove(0).sensed;
    let expected = SensorReading {
        megahertz: Some(1980.0),
        memory_megahertz: Some(2619.0),
        watts: Some(350.5),
        power_limit: Some(700.0),
        celsius: Some(40.0),
        throttles: Vec::new(),
        link: None,
    };
    assert_eq!(cool, [(1, expected.clone()), (2, expected)]);
    machine.write("hot", "");
    assert_has(&machine.clgauge("int/i32 --rounds 2 --out later").expect(0).stdout, "throttled (heat)");
    assert_has(&machine.clgauge("compare run later").expect(0).stdout, "Changed: clock 1980 → 495 MHz");
}

#[test]
fn a_card_is_held_to_the_link_and_the_memory_clock_that_it_has_under_load() {
    // A GPU with little memory and a small cache.
    let machine = with_sensors("none", "")
        .with("FAULT_LIMITS", "0x1000=4 0x1001=0x10de 0x101e=0x10000 0x101f=0x10000000")
        .with("CARD_LANES", "12")
        .with("CARD_MEMORY_MHZ", "2400");
    let record = machine.measure("global/read transfer/upload/pinned --quick", 0).remove(0);
    let limits = record.rows.iter().map(|row| {
        let limit = row.limit().unwrap_or_else(|| panic!("{row:?}"));
        (limit.value.round(), limit.at_best.map(f64::round))
    });
    assert_eq!(limits.collect::<Vec<_>>(), [(3072.0, Some(3352.0)), (47.0, Some(63.0))]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_slow_driver_is_held_against_a_native_loop() {
    let text = Machine::with_fault("slow", "30").clgauge("flops/f32 --quick --out run").expect(0).stdout;
    assert_has(&text, "flops/f32 = a native loop");
    assert_has(&text, "Below its limits: flops/f32 at ");
}

#[test]
fn a_soak_tells_when_throttling_began_and_why() {
    let machine = with_sensors("slow", "5");
    let soak = soaking(&machine, "0.25");
    machine.write("hot", "");
    let output = soak.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert_eq!(output.status.code(), Some(1), "{text}");
    assert_has(&text, "int/i32 fell to ");
    assert_has(&text, "it is too hot");

    let load = machine.clgauge("report soak --format csv").expect(0).rows().remove(0);
    let first_hot =
        machine.rows("soak/soak.csv").into_iter().find(|spell| spell["throttles"] == "heat").unwrap();
    assert_eq!((&load["throttled_from"], load["mhz"].as_str()), (&first_hot["seconds"], "495"));
    let page = machine.read("page.html");
    ["<title>Failed: ", "<b>clock</b>", "<b>temperature</b>", "<b>power</b>"]
        .iter()
        .for_each(|part| assert_has(&page, part));
}

#[test]
fn a_soak_fails_on_wrong_results_that_begin_late() {
    let machine = with_sensors("drop-items", "");
    let soak = soaking(&machine, "0.25");
    machine.write("hot", "");
    let output = soak.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8_lossy(&output.stdout), "wrong-result");
}

#[test]
fn a_soaks_first_line_has_the_gravest_trouble_of_any_device() {
    let machine = machine_with_a_saved_run();
    let mut file: serde_json::Value = serde_json::from_str(&machine.read("saved/devices.json")).unwrap();
    file["devices"] = vec![file["devices"][0].clone(); 2].into();
    machine.write("soak/devices.json", file.to_string());
    let header = "device_index,load,seconds,value,unit,busy,status,reason,mhz,memory_mhz,watts,power_limit,\
                  celsius,throttles,planned_seconds";
    let spells = "0,flops/f32,2,,GFLOP/s,,busy,x,,,,,,,2\n1,flops/f32,2,,GFLOP/s,,wrong-result,x,,,,,,,2";
    machine.write("soak/soak.csv", format!("{header}\n{spells}\n"));
    let text = machine.clgauge("report soak --fail-on-outlier").expect(1).stdout;
    assert!(text.starts_with("Failed: ") && text.lines().next().unwrap().contains("wrong-result"), "{text}");
}

#[test]
fn a_killed_soak_can_be_shown_and_is_never_taken_for_a_run() {
    let machine = Machine::new();
    let mut soak = soaking(&machine, "0.25");
    soak.kill().unwrap();
    soak.wait().unwrap();
    assert!(
        machine.clgauge("report soak --format csv").expect(0).rows()[0]["first"].parse::<f64>().unwrap()
            > 0.0
    );
    assert!(!machine.clgauge("report soak").stdout.starts_with("Passed"));
    machine.clgauge("report soak --fail-on-outlier").expect(1);
    assert_has(&machine.clgauge("history .").expect(2).stderr, "there is no summary.csv");
    assert_has(&machine.clgauge("soak --out soak").expect(2).stderr, "never overwritten");
    assert_has(&machine.clgauge("soak --minutes 0").expect(2).stderr, "it must be a number from");
}
