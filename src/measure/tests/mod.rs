//! Exact tests of the measuring code, on a device whose every time is scripted.

mod scripted;

use self::scripted::{EventClock, Scripted};
use super::policy::MS;
use super::testing::{WORK_PER_TRIP, plan};
use super::*;
use crate::device::{Host, Limits, Properties, Value};
use crate::plan::{Arg, Command, Launch, Operation, Output, Plan, Range, Source, Span, Support, Work};
use crate::suite::{Benchmark, Suite, Variant};
use crate::units::{GIB, Unit};

/// Its true value is 100 with the variant `fast`, and 40 with `slow`.
fn benchmark() -> Benchmark {
    Benchmark::new("test/rate", Unit::Gflops, "", |_| {
        Ok(["slow", "fast"].map(|name| Variant::new(name, |_| plan())).into())
    })
}

fn executor(device: Scripted) -> Executor<Scripted> {
    let properties = Properties::from([
        ("CL_DEVICE_GLOBAL_MEM_SIZE", Value::Number(GIB)),
        ("CL_DEVICE_MAX_MEM_ALLOC_SIZE", Value::Number(GIB)),
        ("CL_DEVICE_MAX_WORK_GROUP_SIZE", Value::Number(256)),
        // At the usual pace, the probe kernel does two operations per clock.
        ("CL_DEVICE_MAX_CLOCK_FREQUENCY", Value::Number(1393)),
    ]);
    Executor::new(device, Limits::new(&properties, &Host::default()), OutputCache::default(), drop)
}

impl Executor<Scripted> {
    fn trials(&mut self, benchmark: &Benchmark) -> Vec<Result<Batch, Failure>> {
        self.probe(self.timer.probe.clone());
        let variants = benchmark.variants(&self.timer.limits).unwrap();
        variants
            .iter()
            .map(|variant| self.measure(benchmark, Choice::first_try(variant), Goal::FirstPilots))
            .collect()
    }

    fn search(&mut self, benchmark: &Benchmark) -> Result<Choice, Failure> {
        let speed = |trial: &Result<Batch, _>| trial.as_ref().map_or(0.0, Batch::best_speed);
        let fastest = self.trials(benchmark).into_iter().max_by(|a, b| speed(a).total_cmp(&speed(b)));
        Ok(fastest.unwrap()?.choice)
    }

    /// Finds the best variant, and measures one round of it.
    fn read(&mut self, benchmark: &Benchmark) -> Result<Reading, Failure> {
        let choice = self.search(benchmark)?;
        Reading::of(&[self.measure(benchmark, choice.clone(), Goal::Round)?], benchmark.unit)
    }
}

fn read(device: Scripted) -> Reading {
    executor(device).read(&benchmark()).unwrap()
}

#[test]
fn good_events_give_the_exact_value_of_the_best_variant() {
    let reading = read(Scripted::default());
    assert_eq!((reading.value, reading.clock, reading.variant.as_str()), (100.0, Clock::Event, "fast"));
    assert_eq!((reading.interval, reading.notes), (None, vec![]));
}

#[test]
fn bad_events_give_the_true_value_by_the_host_clock() {
    let clocks: [(EventClock, &str); 10] = [
        (|_, _| None, "no event times"),
        (|_, _| Some((0, 0)), "zero or reversed"),
        (|_, _| Some((2, 3)), "stand still"),
        (|start, end| Some((end, start)), "zero or reversed"),
        (|start, end| Some((start / 42, end / 42)), "0.024 of the host's"),
        (|start, end| Some((start * 92 / 100, end * 92 / 100)), "0.919 of the host's"),
        (|start, end| Some((start, end + (end - start) / 70)), "1.013 of the host's"),
        (|start, end| Some((start * 42, end * 42)), "41.7"),
        (|start, end| Some((start / 1_000_000 * 1_000_000, end / 1_000_000 * 1_000_000)), "event times"),
        (|start, end| Some((start / 25_000 * 25_000, end / 25_000 * 25_000)), "steps of 25 us"),
    ];
    for (events, why) in clocks {
        let reading = read(Scripted { events, ..Scripted::default() });
        assert_eq!(reading.clock, Clock::Host, "{why}");
        assert!(reading.notes[0].contains(why), "{:?} does not say: {why}", reading.notes);
        assert!((99.0..=100.0).contains(&reading.value), "{why}: {}", reading.value);
    }
}

#[test]
fn preempted_launches_trip_neither_the_clock_check_nor_calibration() {
    let reading = read(Scripted {
        preemption: |launch| if launch % 3 == 1 { 3_000_000 } else { 0 },
        ..Scripted::default()
    });
    assert_eq!((reading.value, reading.clock), (100.0, Clock::Event));
}

#[test]
fn an_occasional_short_event_time_cannot_flatter_the_value() {
    let events: EventClock =
        |start, end| Some((start, if start % 3 == 0 { start + (end - start) / 42 } else { end }));
    assert_eq!(read(Scripted { events, ..Scripted::default() }).samples.max, 100.0);
}

#[test]
fn launches_last_a_few_milliseconds_on_fast_and_slow_devices() {
    for pace in [|_: &str, _| 300, |_: &str, _| 900_000] as [fn(&str, u64) -> u64; 2] {
        let mut executor = executor(Scripted { pace, ..Scripted::default() });
        executor.read(&benchmark()).unwrap();
        let longest = executor.timer.backend.launches.take().into_iter().max().unwrap();
        assert!((1_500_000..4_000_000).contains(&longest), "{longest}");
    }
}

#[test]
fn a_clock_that_ramps_up_is_waited_for() {
    let pace = |_: &str, now: u64| 10_000 + 40_000 * 400_000_000u64.saturating_sub(now) / 400_000_000;
    assert_eq!(read(Scripted { pace, ..Scripted::default() }).samples.min, 100.0);
}

#[test]
fn the_wiping_of_freed_memory_is_waited_for() {
    let (mut executor, stream) = (executor(Scripted::default()), pass(150, Span::Device));
    let choice = executor.search(&stream).unwrap();
    executor.timer.backend.freed_at = Some(executor.timer.backend.now);
    let round = executor.measure(&stream, choice.clone(), Goal::Round).unwrap();
    assert_eq!(Reading::of(&[round], stream.unit).unwrap().samples.min, 100.0);
}

#[test]
fn a_variant_that_cheats_loses_however_fast_it_looks() {
    let trials = executor(Scripted { cheats: |variant, _| variant == "fast", ..Scripted::default() })
        .trials(&benchmark());
    assert_eq!(trials[0].as_ref().unwrap().choice.variant, "slow");
    assert_eq!(trials[1].as_ref().unwrap_err().status, Status::WrongResult);
}

#[test]
fn one_cheating_launch_voids_its_round() {
    let mut executor = executor(Scripted { cheats: |_, launch| launch == 10_002, ..Scripted::default() });
    let choice = executor.search(&benchmark()).unwrap();
    executor.timer.backend.launches.replace(vec![0; 10_000]);
    assert_eq!(
        executor.measure(&benchmark(), choice.clone(), Goal::Round).unwrap_err().status,
        Status::WrongResult
    );
}

#[test]
fn throttling_and_disagreeing_rounds_are_noted_with_a_remedy() {
    let reading = |paces: &[fn(&str, u64) -> u64]| {
        let choice = Choice { variant: "fast".into(), iterations: 200, max_group: 1, memory_bytes: GIB };
        let round = |&pace| {
            executor(Scripted { pace, ..Scripted::default() })
                .measure(&benchmark(), choice.clone(), Goal::Samples(9))
                .unwrap()
        };
        Reading::of(&paces.iter().map(round).collect::<Vec<_>>(), Unit::Gflops).unwrap()
    };
    let throttling: fn(&str, u64) -> u64 = |_, now| 10_000 + now / 3000;
    assert!(
        reading(&[throttling; 3]).notes[0].ends_with("over time; `clgauge soak` shows whether that lasts")
    );
    let disturbed = reading(&[|_, _| 10_000, |_, _| 20_000, |_, _| 10_000]);
    assert!(disturbed.notes[0].ends_with("raise --rounds"));
    assert_eq!(disturbed.value, 100.0);
}

#[test]
fn an_unlisted_extension_that_does_not_build_is_no_failure() {
    let hopeful = Benchmark::new("test/half", Unit::Gflops, "", |_| {
        Variant::only("fast", |_| Plan { support: Support::Unlisted("cl_khr_fp16"), ..plan() })
    });
    assert_eq!(executor(Scripted::default()).read(&hopeful).unwrap_err().status, Status::Unsupported);
}

#[test]
fn a_wrong_result_counts_against_a_driver_unless_the_code_is_untried() {
    let status = |support| {
        let vendors = Benchmark::new("test/matrix", Unit::Gflops, "", move |_| {
            Variant::only("fast", move |_| Plan { support, ..plan() })
        });
        executor(Scripted { cheats: |variant, _| variant == "fast", ..Scripted::default() })
            .read(&vendors)
            .unwrap_err()
            .status
    };
    assert_eq!([Support::Vendor, Support::Untried].map(status), [Status::WrongResult, Status::Unsupported]);
}

#[test]
fn a_plan_that_cannot_be_right_is_refused() {
    fn launch(plan: &mut Plan) -> &mut Launch {
        let [Command::Launch(launch)] = &mut plan.timed[..] else { unreachable!() };
        launch
    }
    type Spoil = fn(&mut Plan);
    let flaws: [(Spoil, &str); 6] = [
        (|plan| launch(plan).args.truncate(1), "has no `Arg::Trips`"),
        (|plan| launch(plan).args[0] = Arg::Memory(1), "an allocation that is not there"),
        (|plan| launch(plan).range = Range::new(&[10]).in_groups(&[4]), "which its groups divide"),
        (|plan| plan.outputs.clear(), "no output"),
        (|plan| plan.outputs[0].offset = 1, "does not lie within"),
        (|plan| plan.outputs[0] = Output::new(1, 1, |_, _| 7), "the same for any number of trips"),
    ];
    for (spoil, cause) in flaws {
        let spoilt = move |_: &Limits| {
            let mut plan = plan();
            spoil(&mut plan);
            plan
        };
        let benchmark =
            Benchmark::new("test/flawed", Unit::Gflops, "", move |_| Variant::only("fast", spoilt));
        let failure = executor(Scripted::default()).read(&benchmark).unwrap_err();
        assert!(failure.status == Status::Internal && failure.reason.contains(cause), "{failure}");
    }
}

/// A benchmark of one pass, which takes as long as this many trips. Its true value is 100.
fn pass(trips: u64, span: Span) -> Benchmark {
    let plan = move |_: &Limits| {
        let launch = Launch::new(Source::default(), "k", Range::line(trips, 1), [Arg::Memory(0)]);
        let work = Work { operation: Operation::GlobalAccess, count: trips * WORK_PER_TRIP, worth: 1 };
        Plan { span, ..Plan::new(launch, work, Output::new(1, 1, |_, _| 7)) }
    };
    Benchmark::new("test/pass", Unit::Gbps, "", move |_| Variant::only("fast", plan))
}

#[test]
fn short_passes_are_batched_until_the_wait_does_not_count() {
    let apple = || Scripted {
        overhead: 150_007,
        events: |start, end| Some((start / 42, end / 42)),
        ..Scripted::default()
    };
    assert_eq!(executor(apple()).read(&pass(100, Span::Device)).unwrap().value, 100.0);
    // A row that is about the host's time counts the wait.
    let with_wait = executor(apple()).read(&pass(100, Span::Host)).unwrap().value;
    assert!((99.0..100.0).contains(&with_wait), "{with_wait}");
    // Events leave the wait out by themselves.
    let mut executor = executor(Scripted { overhead: 150_007, ..Scripted::default() });
    assert_eq!(executor.read(&pass(100, Span::Device)).unwrap().value, 100.0);
    assert!(executor.timer.backend.launches.take().iter().all(|&length| length == MS));
}

#[test]
fn passes_that_a_driver_merges_are_not_batched() {
    let mut executor =
        executor(Scripted { overhead: 150_007, cheats: |_, launch| launch == 2, ..Scripted::default() });
    executor.timer.is_warm = true;
    assert_eq!(executor.search(&pass(100, Span::Host)).unwrap().iterations, 1);
}

#[test]
fn compute_units_that_the_driver_hides_are_found() {
    let found =
        |units, events| executor(Scripted { units, events, ..Scripted::default() }).probe(None).compute_units;
    for events in [Scripted::default().events, |_, _| None] {
        assert_eq!([1, 2, 80, 132].map(|units| found(units, events)), [None, Some(2), Some(80), Some(132)]);
    }
}

#[test]
fn every_family_fills_a_titan_v_that_clvk_reports_with_one_unit() {
    let mut executor = executor(Scripted { units: 80, ..Scripted::default() });
    (executor.timer.limits.memory_bytes, executor.timer.limits.max_buffer_bytes) = (4 * GIB, 4 * GIB);
    executor.timer.limits.local_bytes = 48 << 10;
    executor.probe(None);
    // A swap loop on one address has few rivals on purpose.
    let fills = |benchmark: &&Benchmark| benchmark.unit.is_rate() && !benchmark.id.ends_with("f32/contended");
    for benchmark in Suite::built_in().benchmarks().filter(fills) {
        for plan in benchmark.plans(&executor.timer.limits).into_iter().flatten() {
            let groups = plan.launch().map(|launch| launch.items() / launch.range.group().unwrap());
            assert!(groups.is_none_or(|groups| groups >= 80), "{} has {groups:?}", benchmark.id);
        }
    }
}

#[test]
fn beside_another_process_short_launches_give_the_true_value_and_the_rest_none() {
    let mut executor = executor(Scripted { is_shared: |_| true, ..Scripted::default() });
    executor.detector.retries = 1;
    let reading = executor.read(&benchmark()).unwrap();
    assert_eq!((reading.value, reading.clock), (100.0, Clock::Event));
    assert!(reading.notes[0].contains("another process"));
    assert_eq!(executor.read(&pass(50, Span::Device)).unwrap().value, 100.0);
    for too_long in [pass(300, Span::Device), pass(50, Span::Host)] {
        assert_eq!(executor.read(&too_long).unwrap_err().status, Status::Busy);
    }
}

#[test]
fn a_process_that_comes_during_a_round_voids_it_and_the_next_is_true() {
    let mut executor = executor(Scripted { is_shared: |launch| launch > 10_000, ..Scripted::default() });
    let choice = executor.search(&benchmark()).unwrap();
    executor.timer.backend.launches.replace(vec![0; 10_000]);
    assert_eq!(executor.measure(&benchmark(), choice.clone(), Goal::Round).unwrap_err().status, Status::Busy);
    assert_eq!(executor.measure(&benchmark(), choice.clone(), Goal::Round).unwrap().best_speed(), 100.0);
}

#[test]
fn a_neighbour_that_lowers_the_clock_leaves_no_value() {
    let throttled = |variant: &str, now| (Scripted::default().pace)(variant, now) * 115 / 100;
    let mut never_alone = executor(Scripted { is_shared: |_| true, pace: throttled, ..Scripted::default() });
    let mut alone_at_first = executor(Scripted::default());
    alone_at_first.probe(None);
    (alone_at_first.timer.backend.is_shared, alone_at_first.timer.backend.pace) = (|_| true, throttled);
    for executor in [&mut never_alone, &mut alone_at_first] {
        executor.detector.retries = 1;
        assert_eq!(executor.read(&benchmark()).unwrap_err().status, Status::Busy);
    }
}

#[test]
fn a_driver_that_is_just_slow_to_launch_is_not_taken_for_a_busy_gpu() {
    let mut executor = executor(Scripted { overhead: 900_007, ..Scripted::default() });
    assert_eq!(executor.read(&pass(300, Span::Device)).unwrap().value, 100.0);
}

#[test]
fn sampling_stops_once_the_fastest_samples_agree() {
    let samples = |pace| read(Scripted { pace, ..Scripted::default() }).samples.count;
    assert_eq!(samples(|_, _| 10_000), 3);
    assert!(samples(|_, now| 10_000 + now * 7919 % 3001) > 5);
}

#[test]
fn a_host_that_hears_late_of_long_launches_is_not_taken_for_a_slow_clock() {
    let latenesses: [fn(u64) -> u64; 2] = [|length| 30 * length.isqrt(), |length| (length / 3).min(800_000)];
    for lateness in latenesses {
        let device = || Scripted { overhead: 100_007, lateness, ..Scripted::default() };
        for benchmark in [benchmark(), pass(270, Span::Device)] {
            let reading = executor(device()).read(&benchmark).unwrap();
            assert_eq!((reading.value, reading.clock), (100.0, Clock::Event));
        }
        for events in [
            |start, end| Some((start * 92 / 100, end * 92 / 100)),
            |start, end| Some((start, end - (end - start) / 25)),
        ] as [EventClock; 2]
        {
            assert_eq!(read(Scripted { events, ..device() }).clock, Clock::Host);
        }
    }
}

#[test]
fn the_host_clock_counts_neither_the_wait_nor_the_gaps_between_passes() {
    let device = Scripted { overhead: 150_007, gap: 200_000, events: |_, _| None, ..Scripted::default() };
    let mut executor = executor(device);
    assert!(executor.search(&pass(100, Span::Device)).unwrap().iterations > 1);
    assert_eq!(executor.read(&pass(100, Span::Device)).unwrap().value, 100.0);
}

#[test]
fn a_launch_that_pays_for_late_compilation_is_no_sample() {
    let choice = Choice { iterations: 200, ..Choice::first_try("fast") };
    let compiling = |launch| if launch == 10_000 { 30 * MS } else { 0 };
    let mut executor = executor(Scripted { preemption: compiling, ..Scripted::default() });
    executor.probe(None);
    executor.timer.backend.launches.replace(vec![0; 10_000]);
    let round = executor.measure(&benchmark(), choice, Goal::Round).unwrap();
    assert_eq!(Reading::of(&[round], Unit::Gflops).unwrap().samples.min, 100.0);
}

#[test]
fn quick_waits_now_and_then_do_not_make_a_slow_driver_busy() {
    let now_and_then: [fn(usize, usize) -> u64; 2] = [
        |_, wait| if wait % 5 == 0 { 50_007 } else { 900_007 },
        |launches, _| if launches < 3 { 50_007 } else { 900_007 },
    ];
    for waits in now_and_then {
        let mut executor = executor(Scripted { waits: Some(waits), ..Scripted::default() });
        executor.detector.retries = 0;
        assert_eq!(executor.read(&pass(300, Span::Device)).unwrap().value, 100.0);
    }
}
