//! The gate's error rates, on seeded made-up machines. `--nocapture` prints them.

use fastrand::Rng;

use self::Layout::*;
use super::*;
use crate::results::Round;
use crate::stats::{median, normal};

/// A kind of machine. Noise is the standard deviation of a logarithm.
#[derive(Clone, Copy)]
struct Machine {
    name: &'static str,
    kind: Kind,
    between_runners: f64,
    between_runs: f64,
    /// In the ratio of two sides in one round: of most rows, of memory rows and of launch rows.
    between_rounds: [f64; 3],
    /// The chance that a side's round is disturbed, and runs at as little as a tenth of its speed.
    wild: f64,
    /// Whether memory switches between two speeds, a factor of two apart.
    two_speeds: bool,
}

const GPU: Machine = Machine {
    name: "GPU",
    kind: Kind::Gpu,
    between_runners: 0.01,
    between_runs: 0.003,
    between_rounds: [0.002, 0.004, 0.004],
    wild: 0.005,
    two_speeds: false,
};
const JUMPY_GPU: Machine = Machine { name: "jumpy GPU", between_rounds: [0.14; 3], wild: 0.0, ..GPU };
const CPU: Machine = Machine {
    name: "shared CPU",
    kind: Kind::Cpu,
    between_runners: 0.10,
    between_runs: 0.05,
    between_rounds: [0.01, 0.025, 0.10],
    wild: 0.02,
    two_speeds: true,
};

const MEMORY: usize = 1;
const LAUNCH: usize = 2;

/// A tenth of the rows are memory rows, and a twentieth launch rows.
fn class(row: usize) -> usize {
    match row % 20 {
        0 | 10 => MEMORY,
        19 => LAUNCH,
        _ => 0,
    }
}

/// A run in the making.
struct Run {
    machine: Machine,
    records: Vec<Record>,
    /// Each row's true speed on each side.
    speeds: Vec<Vec<f64>>,
    /// How much of the time memory is slow.
    slow_share: f64,
}

impl Run {
    /// `sides` holds each side's driver and its speeds, and `runner` the runner's name and its effect on each row.
    fn new(
        machine: Machine,
        runner: &(String, Vec<f64>),
        sides: &[(&str, &[f64])],
        random: &mut Rng,
    ) -> Self {
        let (id, (name, effects)) = (random.u64(..).to_string(), runner);
        let effects =
            effects.iter().map(|effect| (effect + machine.between_runs * normal(random)).exp()).collect_vec();
        let empty = |row| Row { benchmark: format!("row/{row}"), ..measured("flops/f32", &[1.0]) };
        let side = |(index, (driver, _)): (usize, &(&str, _))| {
            let mut side = record(&id, name, driver, (0..effects.len()).map(empty).collect());
            side.rows.iter_mut().for_each(|row| row.measured.as_mut().unwrap().rounds.clear());
            (side.index, side.identity.kind) = (index, machine.kind);
            side
        };
        Self {
            machine,
            records: sides.iter().enumerate().map(side).collect(),
            speeds: sides
                .iter()
                .map(|(_, speeds)| speeds.iter().zip(&effects).map(|(a, b)| a * b).collect())
                .collect(),
            slow_share: if machine.two_speeds { random.f64() } else { 0.0 },
        }
    }

    fn add_round(&mut self, row: usize, random: &mut Rng) {
        let slow_share = if class(row) == MEMORY { self.slow_share } else { 0.0 };
        let memory = |random: &mut Rng| if random.f64() < slow_share { 0.5 } else { 1.0 };
        let shared = memory(random);
        // Now and then, memory switches between one side's launches and the other's, or the control's.
        let mostly_shared = |random: &mut Rng| if random.f64() < 0.1 { memory(random) } else { shared };
        for (record, speeds) in self.records.iter_mut().zip(&self.speeds) {
            let noise = self.machine.between_rounds[class(row)] / 2f64.sqrt() * normal(random);
            let wild = if random.f64() < self.machine.wild { 0.1f64.powf(random.f64()) } else { 1.0 };
            let measured = record.rows[row].measured.as_mut().unwrap();
            measured.rounds.push(Round {
                number: measured.rounds.len() as u32 + 1,
                value: speeds[row] * mostly_shared(random) * noise.exp() * wild,
                control: (self.machine.kind == Kind::Cpu).then(|| mostly_shared(random)),
            });
            measured.value = median(&measured.rounds.iter().map(|round| round.value).collect_vec()).unwrap();
        }
    }

    fn five_rounds(mut self, random: &mut Rng) -> Self {
        (0..5).cartesian_product(0..self.speeds[0].len()).for_each(|(_, row)| self.add_round(row, random));
        self
    }

    /// Gives open rows further rounds, until the time for `extra` rounds of all rows is up.
    fn settle(mut self, threshold: f64, extra: usize, random: &mut Rng) -> Vec<Record> {
        const MOST_ROUNDS: usize = 40;
        self.records.iter_mut().for_each(|record| record.origin.adaptive = true);
        let mut budget = extra * self.speeds[0].len();
        for _ in 5..MOST_ROUNDS {
            let open = open_rows(&self.records, threshold)
                .into_iter()
                .map(|row| (row.record, row.benchmark))
                .filter(|&(side, _)| side == 0)
                .collect_vec();
            if open.is_empty() || open.len() > budget {
                break;
            }
            budget -= open.len();
            open.iter().for_each(|(_, id)| self.add_round(id["row/".len()..].parse().unwrap(), random));
        }
        self.records
    }
}

fn runner(machine: Machine, rows: usize, random: &mut Rng) -> (String, Vec<f64>) {
    (random.u64(..).to_string(), (0..rows).map(|_| machine.between_runners * normal(random)).collect())
}

/// A paired run in which NEW has these speeds, with time for `extra` further rounds of all rows.
fn paired_run(
    machine: Machine,
    speeds: &[f64],
    threshold: f64,
    extra: usize,
    random: &mut Rng,
) -> Vec<Record> {
    let (runner, same) = (runner(machine, speeds.len(), random), vec![1.0; speeds.len()]);
    Run::new(machine, &runner, &[("1", &same), ("2", speeds)], random)
        .five_rounds(random)
        .settle(threshold, extra, random)
}

/// How the runs of a comparison are laid out.
#[derive(Clone, Copy, Debug)]
enum Layout {
    /// Each of these runners has the sides take turns.
    InTurns(usize),
    /// The same on one runner, with further rounds for open rows.
    EarlyStopping,
    /// This many runners run BASE, and the first so many of them then run NEW.
    SameRunners(usize, usize),
    /// Each side has so many runners of its own.
    OwnRunners(usize, usize),
}

const LAYOUTS: [Layout; 12] = [
    InTurns(1),
    InTurns(3),
    EarlyStopping,
    SameRunners(1, 1),
    SameRunners(2, 2),
    SameRunners(8, 7),
    SameRunners(8, 1),
    OwnRunners(1, 1),
    OwnRunners(1, 3),
    OwnRunners(2, 2),
    OwnRunners(8, 2),
    OwnRunners(8, 8),
];

/// BASE and NEW with 20 rows, all of which have this speed in NEW.
fn sides(machine: Machine, layout: Layout, speed: f64, random: &mut Rng) -> (Vec<Record>, Vec<Record>) {
    let (same, changed) = ([1.0; 20], [speed; 20]);
    let (old, new) = (("1", &same[..]), ("2", &changed[..]));
    let runners = (0..16).map(|_| runner(machine, same.len(), random)).collect_vec();
    let mut runs = |runners: &[_], sides: &[_]| {
        runners
            .iter()
            .flat_map(|runner| Run::new(machine, runner, sides, random).five_rounds(random).records)
            .collect_vec()
    };
    match layout {
        InTurns(count) => {
            runs(&runners[..count], &[old, new]).into_iter().partition(|record| record.index == 0)
        }
        EarlyStopping => {
            paired_run(machine, &changed, 0.05, 3, random).into_iter().partition(|record| record.index == 0)
        }
        SameRunners(all, some) => (runs(&runners[..all], &[old]), runs(&runners[..some], &[new])),
        OwnRunners(first, second) => {
            (runs(&runners[..first], &[old]), runs(&runners[first..][..second], &[new]))
        }
    }
}

fn gate(machine: Machine, layout: Layout, speed: f64, random: &mut Rng) -> Gate {
    let (base, new) = sides(machine, layout, speed, random);
    Comparison::between(&base, &new, &Options::default()).gate()
}

#[test]
fn in_every_design_a_slower_round_never_weakens_slower() {
    let mut random = Rng::with_seed(7);
    for layout in LAYOUTS {
        let mut held = 0;
        // Near the edge of what each machine can show, many verdicts hang by a thread.
        for (machine, speed) in [(GPU, 0.93), (GPU, 0.88), (JUMPY_GPU, 0.6), (CPU, 0.85), (CPU, 0.5)] {
            let (base, mut new) = sides(machine, layout, speed, &mut random);
            let mut slower = Vec::new();
            for _ in 0..12 {
                let comparison = Comparison::between(&base, &new, &Options::default());
                let now = comparison.rows().positions(|row| row.verdict == Verdict::Slower).collect_vec();
                assert!(slower.iter().all(|row| now.contains(row)), "{}, {layout:?}", machine.name);
                (held, slower) = (held + slower.len(), now);
                for row in &mut random.choice(&mut new).unwrap().rows {
                    let measured = row.measured.as_mut().unwrap();
                    random.choice(&mut measured.rounds).unwrap().value *= 1e-3f64.powf(random.f64().powi(3));
                    measured.value =
                        median(&measured.rounds.iter().map(|it| it.value).collect_vec()).unwrap();
                }
            }
        }
        assert!(held > 200, "{layout:?} had only {held} verdicts to keep");
    }
}

/// The share of `tries` in which `happens` is true.
fn share(what: &str, tries: usize, mut happens: impl FnMut(&mut Rng) -> bool) -> f64 {
    let mut random = Rng::with_seed(7);
    let count = (0..tries).filter(|_| happens(&mut random)).count();
    println!("{what}: {count} of {tries}");
    count as f64 / tries as f64
}

#[test]
fn in_every_design_the_gate_rarely_fails_without_a_difference_and_does_on_a_large_loss() {
    let mut misses = Vec::new();
    for (machine, layout) in [GPU, JUMPY_GPU, CPU].into_iter().cartesian_product(LAYOUTS) {
        let name = format!("{}, {layout:?}", machine.name);
        let false_alarms = share(&format!("{name}: false alarms"), 200, |random| {
            !gate(machine, layout, 1.0, random).passes()
        });
        let caught = share(&format!("{name}: halved speeds caught"), 20, |random| {
            gate(machine, layout, 0.5, random) == Gate::Regression
        });
        misses.extend((false_alarms > 0.05 || caught < 1.0).then_some(name));
    }
    assert!(misses.is_empty(), "{misses:?}");
}

/// With the truth right on the threshold, only the statistics stand between noise and a wrong verdict.
#[test]
fn repeated_looks_keep_the_error_rates_at_the_threshold() {
    for (machine, extra) in [GPU, CPU].into_iter().cartesian_product([0, 35]) {
        let name = format!("{} with up to {} rounds", machine.name, 5 + extra);
        let verdicts = |rows: usize, random: &mut Rng| {
            let mut run = paired_run(machine, &vec![1.0 / 1.05; rows], 0.05, extra, random);
            run.iter_mut().for_each(|record| record.origin.adaptive = extra > 0);
            Comparison::within(&run, [None; 2], &Options::default())
                .unwrap()
                .rows()
                .map(|row| row.verdict)
                .collect_vec()
        };
        let alarms = share(&format!("{name}: any of 10 rows slower"), 120, |random| {
            verdicts(10, random).contains(&Verdict::Slower)
        });
        let passes = share(&format!("{name}: a row equivalent"), 600, |random| {
            verdicts(2, random)[1] == Verdict::Equivalent
        });
        assert!(alarms <= 0.05 && passes <= 0.06, "{name}");
    }
}

#[test]
fn a_default_paired_run_settles_most_rows_and_catches_a_small_loss() {
    const ROWS: usize = 52;
    for (machine, threshold, longer) in [(CPU, 0.05, 1.10), (GPU, 0.01, 1.02)] {
        let options = Options { threshold, ..Options::default() };
        let mut equivalent = 0;
        let alarms = share(&format!("{}: one driver fails the gate", machine.name), 100, |random| {
            let run = paired_run(machine, &[1.0; ROWS], threshold, 3, random);
            let comparison = Comparison::within(&run, [None; 2], &options).unwrap();
            equivalent += comparison.rows().filter(|row| row.verdict == Verdict::Equivalent).count();
            !comparison.gate().passes()
        });
        println!("{}: {equivalent} of {} rows are equivalent", machine.name, 100 * ROWS);
        assert!(alarms <= 0.05 && equivalent >= 80 * ROWS);

        let mut one_slow = [1.0; ROWS];
        one_slow[1] = 1.0 / longer;
        for (which, speeds) in [("all rows", [1.0 / longer; ROWS]), ("one row", one_slow)] {
            let caught = share(
                &format!("{}: caught {which} taking {longer} times as long", machine.name),
                100,
                |random| {
                    let run = paired_run(machine, &speeds, threshold, 3, random);
                    Comparison::within(&run, [None; 2], &options).unwrap().gate() == Gate::Regression
                },
            );
            assert!(caught >= 0.9);
        }
    }
}
