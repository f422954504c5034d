//! From a card's values and sensors to the line on its health.

use serde::Deserialize;

use super::*;
use crate::analysis::ceiling::Ceilings;
use crate::device::{AMD, AMD_PLATFORM, Device, Host, INTEL, Listing, NVIDIA, Properties, Value};
use crate::render::Tone;
use crate::results::testing::{failed, measured, record};
use crate::sensors::{Board, PcieLink};

/// One value of one card, with what its driver and its sensors report.
#[derive(Clone, Debug, Deserialize)]
struct Card {
    vendor: String,
    name: String,
    capability: Option<u64>,
    sub_group: Option<u64>,
    units: u64,
    mhz: u64,
    memory_bits: Option<u32>,
    memory_mhz: Option<f64>,
    top_memory_mhz: Option<f64>,
    pcie: Option<u32>,
    lanes: Option<u32>,
    benchmark: String,
    value: f64,
}

fn healthy_cards() -> Vec<Card> {
    let text = include_str!("../../../tests/all/data/healthy-cards.csv");
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn published(name: &str, benchmark: &str) -> Card {
    healthy_cards().into_iter().find(|card| card.name.contains(name) && card.benchmark == benchmark).unwrap()
}

impl Card {
    fn device(&self) -> Device {
        let (vendor, platform) = match self.vendor.as_str() {
            "AMD" => (AMD, AMD_PLATFORM),
            "Intel" => (INTEL, "Intel(R) OpenCL Graphics"),
            _ => (NVIDIA, "NVIDIA CUDA"),
        };
        let capability = self.capability.unwrap_or(0);
        let properties = Properties::from([
            ("CL_DEVICE_TYPE", Value::List(vec!["CL_DEVICE_TYPE_GPU".into()])),
            ("CL_DEVICE_VENDOR_ID", Value::Number(vendor)),
            ("CL_PLATFORM_NAME", Value::Text(platform.into())),
            ("CL_DEVICE_NAME", Value::Text(self.name.clone())),
            ("CL_DEVICE_MAX_COMPUTE_UNITS", Value::Number(self.units)),
            ("CL_DEVICE_MAX_CLOCK_FREQUENCY", Value::Number(self.mhz)),
            ("CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV", Value::Number(capability / 10)),
            ("CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV", Value::Number(capability % 10)),
            ("CL_DEVICE_SUB_GROUP_SIZES_INTEL", Value::Numbers(self.sub_group.into_iter().collect())),
        ]);
        Device::new(&Listing { properties, ..Listing::default() }, &Host::default())
    }

    fn record(&self) -> Record {
        let link = |lanes| self.pcie.zip(lanes).map(|(generation, lanes)| PcieLink { generation, lanes });
        let board = Board {
            top_megahertz: None,
            memory: self.memory_bits.zip(self.top_memory_mhz),
            link: link(Some(16)),
        };
        let sensed = SensorReading {
            memory_megahertz: self.memory_mhz,
            link: link(self.lanes),
            ..SensorReading::default()
        };
        let (device, mut row) = (self.device(), measured(&self.benchmark, &[self.value]));
        let mut ceilings = Ceilings { board, ..Ceilings::default() };
        ceilings.note(&sensed);
        ceilings.apply(&device, &mut row);
        Record {
            identity: device.identity,
            sensed: vec![(1, sensed)],
            ..record("run", "runner", "1", vec![row])
        }
    }

    fn line(&self) -> String {
        verdict(&self.record()).unwrap().text
    }

    /// Its line if it gave these reasons to throttle, round by round.
    fn line_under(&self, rounds: &[&[Throttle]]) -> String {
        let sensed =
            rounds.iter().map(|why| SensorReading { throttles: why.to_vec(), ..SensorReading::default() });
        verdict(&Record { sensed: (1..).zip(sensed).collect(), ..self.record() }).unwrap().text
    }
}

#[test]
fn published_cards_are_healthy_and_would_not_be_at_a_third_of_their_speed() {
    for card in healthy_cards() {
        assert!(card.line().starts_with("As it should be: 1 row with"), "{card:?}: {}", card.line());
        let sick = Card { value: card.value / 3.0, ..card };
        assert!(sick.pcie.is_some() || sick.line().starts_with("Below its limits"), "{sick:?}");
    }
}

#[test]
fn a_lesser_link_or_memory_clock_is_mentioned_and_a_far_lesser_one_is_a_fault() {
    let (laptop, gtx_1080) = (published("2060", "transfer/upload/pinned"), published("1080", "global/read"));
    assert!(
        laptop.line().ends_with("78% of it. Its link runs at PCIe 3 ×8, where the card allows PCIe 3 ×16.")
    );
    assert!(gtx_1080.line().ends_with("82% of it. Its memory runs at 4513 MHz, where the card allows 5005."));

    let one_lane = Card { lanes: Some(1), value: 0.8, ..laptop }.line();
    assert!(
        one_lane.starts_with("Below its limits: transfer/upload/pinned at 5%. Its link runs at PCIe 3 ×1,")
    );
    let stuck = Card { memory_mhz: Some(810.0), value: 43.0, ..gtx_1080 }.line();
    assert!(stuck.starts_with("Below its limits: global/read at 13%. Its clock was 810 MHz and not 5005"));
}

#[test]
fn slow_transfers_on_a_sound_link_are_told_and_not_held_against_the_card() {
    let download = published("T4", "transfer/download/pinned");
    let mut record = Card { pcie: Some(5), lanes: Some(16), value: 3.0, ..download }.record();
    assert_eq!(verdict(&record).unwrap().tone, Tone::Figure);
    record.rows.extend(published("T4", "global/read").record().rows);
    let line = verdict(&record).unwrap().text;
    assert!(
        line.starts_with("As it should be") && line.ends_with("transfer/download/pinned at 5%."),
        "{line}"
    );
}

#[test]
fn only_a_lasting_fault_in_its_sensors_holds_an_unmeasured_model_to_the_usual_share() {
    use Throttle::{Heat, Power, Quota};
    let a100 = published("A100", "flops/f32");
    let slow = Card { value: 0.7 * a100.value, ..a100.clone() };
    assert!(
        slow.line_under(&[&[Heat], &[Heat], &[]])
            .ends_with("at 70%. It was throttled: it is too hot, so check its cooling.")
    );
    assert!(slow.line_under(&[&[Heat], &[], &[]]).ends_with("reaches 70% of it."));
    assert!(
        slow.line_under(&[&[Power]]).ends_with("70% of it. It was throttled: it reached its power limit.")
    );

    let slower = Card { value: 0.4 * a100.value, ..a100 };
    assert!(slower.line().ends_with("at 40%. No sensor tells why."));
    for card in [slow, slower] {
        assert!(card.line_under(&[&[Quota]]).contains("a CPU quota"));
    }
}

#[test]
fn a_wrong_result_comes_before_other_failures_and_low_shares() {
    let mut record = Card { value: 5000.0, ..published("A100", "flops/f32") }.record();
    let mut in_a_variant = measured("int/i16", &[1.0]);
    in_a_variant.failed_variants.push(("square".into(), Status::WrongResult));
    let of_a_user = Row { benchmark: "user/gemm".into(), user: Some(Box::default()), ..in_a_variant.clone() };
    record.rows.extend([
        of_a_user,
        failed("int/i8", Status::Crashed),
        in_a_variant,
        failed("int/i32", Status::WrongResult),
    ]);
    assert_eq!(
        verdict(&record).unwrap().text,
        "Not as it should be: wrong results in int/i16, int/i32; no value for int/i8 (crashed). \
         Below its limits: flops/f32 at 26%. No sensor tells why."
    );
}
