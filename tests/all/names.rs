//! Runs that name one card differently still meet.

use clgauge::internals::{
    AMD_PLATFORM, DevicesFile, Host, Identity, Listing, Properties, Record, Value, read_runs, summary_table,
};

use crate::support::{Machine, assert_has, project};

fn radeon(model: u32, units: u64) -> Listing {
    let properties = Properties::from([
        ("CL_PLATFORM_NAME", Value::Text(AMD_PLATFORM.into())),
        ("CL_DEVICE_TYPE", Value::List(vec!["CL_DEVICE_TYPE_GPU".into()])),
        ("CL_DEVICE_NAME", Value::Text("Ellesmere".into())),
        ("CL_DEVICE_BOARD_NAME_AMD", Value::Text(format!("Radeon RX {model} Series"))),
        ("CL_DEVICE_VENDOR_ID", Value::Number(0x1002)),
        ("CL_DEVICE_PCIE_ID_AMD", Value::Number(0x67df)),
        ("CL_DEVICE_MAX_COMPUTE_UNITS", Value::Number(units)),
    ]);
    Listing { properties, ..Listing::default() }
}

fn record(run: &str, card: &Listing) -> Record {
    let mut record = read_runs(&[project("tests/all/data/format-1")]).unwrap().remove(0);
    record.rows.retain(|row| row.benchmark == "flops/f32");
    (record.origin.run, record.identity) = (run.into(), Identity::of(card, &Host::default()));
    record
}

/// The same as format 1 names it.
fn old_record(run: &str, card: &Listing) -> Record {
    let mut record = record(run, card);
    (record.identity.hardware, record.identity.aliases) = ("AMD 1002:67df".into(), Vec::new());
    record
}

fn save(machine: &Machine, record: Record) {
    machine.write(&format!("{}/summary.csv", record.origin.run), summary_table(&[record]).csv());
}

#[test]
fn an_old_summary_meets_a_new_run_of_its_card() {
    let machine = Machine::new();
    save(&machine, old_record("old", &radeon(580, 36)));
    save(&machine, record("new", &radeon(580, 36)));
    let rows = machine.clgauge("compare old new --fail-on-regression --format csv").expect(0).rows();
    assert_eq!(rows[0]["hardware"], "AMD Radeon RX 580, 36 compute units");
    assert_eq!(machine.clgauge("report . --format csv").expect(0).rows().len(), 1);
}

#[test]
fn an_old_run_with_its_devices_does_not_meet_another_model() {
    let machine = Machine::new();
    let devices =
        DevicesFile { format: 1, run: "old".into(), devices: vec![radeon(570, 32)], ..Default::default() };
    machine.write("old/devices.json", serde_json::to_string(&devices).unwrap());
    save(&machine, old_record("old", &radeon(570, 32)));
    save(&machine, record("new", &radeon(580, 36)));
    let said = machine.clgauge("compare old new --fail-on-regression").expect(2).stdout;
    assert_has(&said, "AMD Radeon RX 570, 32 compute units");
}

#[test]
fn a_card_that_was_left_out_under_a_vaguer_name_is_not_missed() {
    let machine = Machine::new();
    let (card, mut other) = (radeon(580, 36), old_record("", &radeon(580, 36)));
    (other.index, other.identity.hardware) = (1, "Other".into());
    other.origin.run = "base".into();
    machine.write("base/summary.csv", summary_table(&[record("base", &card), other.clone()]).csv());
    (other.origin.run, other.origin.unselected) = ("new".into(), vec!["AMD 1002:67df".into()]);
    save(&machine, other);
    machine.clgauge("compare base new --fail-on-regression").expect(0);
}
