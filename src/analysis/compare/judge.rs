//! Decides the verdict on one benchmark.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::interval::{Evidence, level};
use super::speed::{self, Thresholds};
use super::{Design, Options, RowComparison, Uncertainty, Verdict, remarks};
use crate::analysis::Observation;
use crate::analysis::failures::{Subject, rows};
use crate::analysis::observation::usable;
use crate::measure::Status;
use crate::suite::curve_of;
use crate::table::rounded;

/// A curve has changed only where this many neighbouring points have.
const NEIGHBOURS: usize = 3;

/// What the rows of one pair of builds are judged by.
pub struct Judge<'a> {
    pub design: Design,
    /// How many rows share the chance of a false alarm.
    pub tests: usize,
    pub options: &'a Options,
}

impl Judge<'_> {
    pub fn row(&self, base: &[Observation], new: &[Observation]) -> RowComparison {
        let mut row = self.by_speed(base, new);
        self.by_failures(&mut row, base, new);
        row
    }

    fn by_speed(&self, all_base: &[Observation], all_new: &[Observation]) -> RowComparison {
        let (id, unit) = (&all_base[0].row.benchmark, all_base[0].row.unit);
        let (base, new, design) = self.comparable(all_base, all_new);
        let row = RowComparison {
            benchmark: id.clone(),
            unit,
            base: value(&base),
            new: value(&new),
            ratio: None,
            interval: None,
            detectable: None,
            threshold: self.options.threshold,
            verdict: Verdict::Incomparable,
            uncertainty: Uncertainty::None,
            reason: String::new(),
            changes: remarks::changes(&base, &new),
            warnings: remarks::warnings(all_base, all_new),
            broken_variant: None,
            slow_runners: Vec::new(),
            collapses: Vec::new(),
            rounds_needed: None,
        };
        if base.is_empty() || new.is_empty() {
            return without_a_ratio(row, all_base, all_new);
        }
        let evidence = Evidence { base: &base, new: &new, design, options: self.options };
        if let Some(obstacle) = obstacle(evidence) {
            let ratio = Some(evidence.difference().exp());
            return RowComparison { ratio, reason: obstacle.into(), uncertainty: Uncertainty::Open, ..row };
        }
        let row = self.by_interval(
            RowComparison { collapses: remarks::collapses(evidence), ..row },
            evidence,
            self.tests,
        );
        (row.verdict != Verdict::Slower)
            .then(|| self.on_slow_runners(&row, evidence))
            .flatten()
            .unwrap_or(row)
    }

    /// The row as it is on its worst runner, if some are slower by themselves.
    fn on_slow_runners(&self, row: &RowComparison, evidence: Evidence) -> Option<RowComparison> {
        let runners = evidence.runner_by_runner();
        let tests = self.tests * runners.len();
        let looks_slower = |own: &Evidence| own.difference() < self.thresholds(own.new).0.floor;
        let judged = runners.iter().map(|sides| evidence.of(sides)).filter(looks_slower).map(|own| {
            // Among many runners, some drift further between two runs than that allowance expects.
            let design = if own.design == Design::TwoRuns { Design::LoneRunner } else { own.design };
            (self.by_interval(row.clone(), Evidence { design, ..own }, tests), own.new[0].record.card_name())
        });
        let slower = judged.filter(|(row, _)| row.verdict == Verdict::Slower);
        let (rows, slow_runners): (Vec<_>, Vec<_>) = slower.sorted_by(|a, b| a.0.worst_first(&b.0)).unzip();
        let reason = format!("on {} of {} runners: {}", rows.len(), runners.len(), slow_runners.join(", "));
        Some(RowComparison {
            slow_runners,
            reason,
            uncertainty: Uncertainty::None,
            ..rows.into_iter().next()?
        })
    }

    fn by_interval(&self, mut row: RowComparison, evidence: Evidence, tests: usize) -> RowComparison {
        let (thresholds, accepted) = self.thresholds(evidence.new);
        (row.base, row.new) = (value(evidence.base), value(evidence.new));
        (row.ratio, row.threshold) =
            (Some(evidence.difference().exp()), rounded(thresholds.threshold.exp_m1()));
        let row = speed::judge(row, evidence, thresholds, tests);
        let reason = match (row.verdict, accepted) {
            (Verdict::Accepted, Some((down_to, reason))) => format!("down to {down_to}: {reason}"),
            (Verdict::Slower, Some((down_to, _))) => format!("it fell below the accepted {down_to}"),
            _ => return row,
        };
        RowComparison { reason, ..row }
    }

    /// A row's thresholds and its accepted loss. Where those differ between runners, the strictest hold.
    fn thresholds(&self, new: &[Observation]) -> (Thresholds, Option<(f64, &str)>) {
        let Options { accepted, threshold, .. } = self.options;
        let floor = |run: &Observation| accepted.floor(run.record, &run.row.benchmark, *threshold).ln();
        let strictest = new.iter().max_by(|a, b| floor(a).total_cmp(&floor(b))).expect("it has a value");
        let (record, id) = (strictest.record, &strictest.row.benchmark);
        let threshold = accepted.threshold(record, id).unwrap_or(*threshold).ln_1p();
        (Thresholds { threshold, floor: floor(strictest).min(-threshold) }, accepted.loss(record, id))
    }

    /// A failure outranks what the speed says.
    fn by_failures(&self, row: &mut RowComparison, base: &[Observation], new: &[Observation]) {
        let base = if self.design == Design::OtherHardware { &[] } else { base };
        let worst = |base, tested| {
            let findings = rows::against(base, tested, &self.options.accepted);
            findings.into_iter().min_by_key(|finding| finding.accepted.is_some())
        };
        if let Some(finding) = worst(base, new) {
            let mut reason = format!("now {}", finding.what);
            if !new.iter().map(|observation| observation.runner()).all_equal() {
                reason += &format!(" (on {})", finding.record.origin.runner);
            }
            if kernel_differs(base, new) {
                reason += "; the kernel changed too";
            }
            if let Subject::Row(_, variant) = finding.subject {
                row.broken_variant = variant.map(String::from);
            }
            match finding.accepted {
                None => {
                    (row.verdict, row.uncertainty, row.reason) = (Verdict::Broken, Uncertainty::None, reason)
                }
                Some(_) if row.verdict == Verdict::Slower => (),
                Some(why) => (row.verdict, row.reason) = (Verdict::Accepted, format!("{reason}; {why}")),
            }
        } else if row.verdict > Verdict::Accepted
            && row.uncertainty == Uncertainty::None
            && row.new.is_some()
            && let Some(finding) = worst(new, base)
        {
            (row.verdict, row.reason) = (Verdict::Fixed, format!("before, {}", finding.what));
        }
    }

    /// The values whose speeds are compared, and the design that they amount to. Where runners are
    /// paired, those without a value on both sides are left out.
    fn comparable<'a>(
        &self,
        base: &[Observation<'a>],
        new: &[Observation<'a>],
    ) -> (Vec<Observation<'a>>, Vec<Observation<'a>>, Design) {
        let (base, new) = (usable(base), usable(new));
        if !matches!(self.design, Design::TwoRuns | Design::PairedRunners) {
            return (base, new, self.design);
        }
        let runners = |side: &[Observation<'a>]| {
            side.iter().map(|observation| observation.runner()).collect::<BTreeSet<_>>()
        };
        let shared = &runners(&base) & &runners(&new);
        if shared.is_empty() {
            return (base, new, Design::LoneRunner);
        }
        let [base, new] = [base, new].map(|side| {
            side.into_iter().filter(|observation| shared.contains(&observation.runner())).collect()
        });
        (base, new, self.design)
    }
}

fn value(side: &[Observation]) -> Option<f64> {
    side.first().map(|first| first.row.unit.value(level(side).exp()))
}

/// A side has no value. If it was kept from having one, the row stays open.
fn without_a_ratio(row: RowComparison, base: &[Observation], new: &[Observation]) -> RowComparison {
    let status = |side: &[Observation]| {
        let statuses = side.iter().map(|observation| observation.row.status);
        statuses
            .min_by_key(|&status| (status != Status::Ok, !status.spares_the_driver()))
            .expect("both sides ran it")
    };
    let (base, new) = (status(base), status(new));
    let reason = format!("{base} in BASE, and {new} in NEW");
    if base.spares_the_driver() || (base == Status::Ok && new.spares_the_driver()) {
        RowComparison { verdict: Verdict::Inconclusive, uncertainty: Uncertainty::Open, reason, ..row }
    } else {
        RowComparison { reason, ..row }
    }
}

/// Why the two sides' values do not mean the same, if they do not.
fn obstacle(Evidence { base, new, design, .. }: Evidence) -> Option<&'static str> {
    let all = || base.iter().chain(new);
    let values = || all().filter_map(|observation| observation.measured());
    let runs = |side: &[Observation]| {
        side.iter().map(|observation| observation.record.origin.run.clone()).collect::<BTreeSet<_>>()
    };
    if design == Design::OtherHardware {
        Some("the hardware differs")
    } else if !all().map(|observation| (observation.row.revision, observation.row.unit)).all_equal() {
        Some("the benchmark's revision differs; measure both sides with one release")
    } else if kernel_differs(base, new) && runs(base) != runs(new) {
        Some(
            "the kernel, its inputs or its manifest changed; to compare two versions, give each a --side 'NAME kernels=PATH'",
        )
    } else if values().any(|measured| measured.may_fit_cache)
        && !values().map(|measured| measured.working_set).all_equal()
    {
        Some("one side had less memory, and its working set may fit in cache")
    } else {
        None
    }
}

fn kernel_differs(base: &[Observation], new: &[Observation]) -> bool {
    !base.iter().chain(new).map(|observation| observation.row.fingerprint()).all_equal()
}

/// Points on the edge of a cache jump about, so a change there needs its neighbours' support.
pub fn demote_isolated_points(rows: &mut [RowComparison]) {
    let mut points = rows.iter_mut().filter(|row| curve_of(&row.benchmark).is_some()).collect_vec();
    for curve in points.chunk_by_mut(|a, b| curve_of(&a.benchmark) == curve_of(&b.benchmark)) {
        let needed = NEIGHBOURS.min(curve.len());
        let has_dropped = |point: &RowComparison| {
            point.verdict == Verdict::Slower || point.uncertainty == Uncertainty::LargeDrop
        };
        for point in in_short_stretches(curve, needed, has_dropped)
            .filter(|point| point.uncertainty == Uncertainty::LargeDrop)
        {
            point.uncertainty = Uncertainty::Open;
        }
        for point in in_short_stretches(curve, needed, |point| point.verdict) {
            let uncertainty = match point.verdict {
                Verdict::Slower => Uncertainty::Open,
                Verdict::Faster => Uncertainty::None,
                _ => continue,
            };
            point.reason = format!(
                "{}, but fewer than {needed} neighbouring points are; compare it alone with --only",
                point.verdict
            );
            (point.verdict, point.uncertainty) = (Verdict::Inconclusive, point.uncertainty.max(uncertainty));
        }
    }
}

/// The points that are among fewer than `needed` neighbours with the same `key`.
fn in_short_stretches<'a, K: PartialEq>(
    curve: &'a mut [&mut RowComparison],
    needed: usize,
    key: impl Fn(&RowComparison) -> K,
) -> impl Iterator<Item = &'a mut RowComparison> {
    let stretches = curve.chunk_by_mut(move |a, b| key(a) == key(b));
    stretches.filter(move |stretch| stretch.len() < needed).flatten().map(|point| &mut **point)
}
