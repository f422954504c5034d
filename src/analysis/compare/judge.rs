//! Decides the verdict on one benchmark.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::failures::{breakage, failing_variant, may_recover};
use super::interval::{Evidence, level};
use super::speed::{self, Thresholds};
use super::{Design, Options, RowComparison, Uncertainty, Verdict, remarks};
use crate::analysis::Observation;
use crate::measure::Status;
use crate::suite::curve_of;

/// A curve has changed only where this many neighbouring points have.
const NEIGHBOURS: usize = 3;

/// What the rows of one pair of builds are judged by.
pub struct Judge<'a> {
    pub design: Design,
    /// The names of the hardware and of the new build.
    pub device: String,
    /// How many rows the whole comparison has.
    pub rows: usize,
    pub options: &'a Options,
}

impl Judge<'_> {
    pub fn row(&self, base: &[Observation], new: &[Observation]) -> RowComparison {
        let all = || base.iter().chain(new);
        let mut row = self.by_speed(base, new);
        if self.design != Design::OtherHardware {
            self.by_failures(&mut row, base, new);
        }
        let is_internal = |observation: &Observation| {
            observation.row.status == Status::Internal
                || observation.row.lost_rounds.iter().any(|&(_, status)| status == Status::Internal)
        };
        if all().any(is_internal) {
            row.uncertainty = Uncertainty::InternalError;
        }
        row.wants_rounds = row.verdict == Verdict::Inconclusive || all().any(may_recover);
        row
    }

    fn by_speed(&self, all_base: &[Observation], all_new: &[Observation]) -> RowComparison {
        let (id, unit) = (&all_base[0].row.benchmark, all_base[0].row.unit);
        let (base, new, design) = self.comparable(all_base, all_new);
        let value = |side: &[Observation]| (!side.is_empty()).then(|| unit.value(level(side).exp()));
        let row = RowComparison {
            benchmark: id.clone(),
            unit,
            base: value(&base),
            new: value(&new),
            ratio: None,
            interval: None,
            detectable: None,
            threshold: self.options.threshold_of(id, &self.device),
            verdict: Verdict::Incomparable,
            uncertainty: Uncertainty::None,
            reason: String::new(),
            changes: remarks::changes(&base, &new),
            warnings: remarks::warnings(all_base, all_new),
            broken_variant: None,
            collapses: Vec::new(),
            wants_rounds: false,
            rounds_needed: None,
        };
        if base.is_empty() || new.is_empty() {
            return without_a_ratio(row, all_base, all_new);
        }
        let evidence = Evidence { base: &base, new: &new, design, options: self.options };
        let row = RowComparison { ratio: Some(evidence.difference().exp()), ..row };
        match obstacle(evidence) {
            Some(obstacle) => {
                RowComparison { reason: obstacle.into(), uncertainty: Uncertainty::Open, ..row }
            }
            None => self.by_interval(row, evidence),
        }
    }

    fn by_interval(&self, row: RowComparison, evidence: Evidence) -> RowComparison {
        let known = self
            .options
            .known_regressions(&row.benchmark, &self.device)
            .find_map(|known| Some((known.down_to?, &known.reason)));
        let threshold = row.threshold.ln_1p();
        let floor = known.map_or(-threshold, |(down_to, _)| down_to.ln().min(-threshold));
        let speed = speed::judge(evidence, Thresholds { threshold, floor }, self.rows);
        let may_hide_a_loss = speed.verdict == Verdict::Inconclusive
            && speed.interval.is_none_or(|interval| interval.low < floor);
        RowComparison {
            interval: speed.interval.map(|interval| (interval.low.exp(), interval.high.exp())),
            detectable: speed.detectable,
            rounds_needed: speed.rounds_needed,
            verdict: speed.verdict,
            uncertainty: match (speed.suspicious, may_hide_a_loss) {
                (true, _) => Uncertainty::LargeDrop,
                (_, true) => Uncertainty::Open,
                _ => Uncertainty::None,
            },
            reason: match (speed.verdict, known) {
                (Verdict::Accepted, Some((down_to, reason))) => format!("down to {down_to}: {reason}"),
                (Verdict::Slower, Some((down_to, _))) => format!("it fell below the accepted {down_to}"),
                _ => speed.advice.into(),
            },
            collapses: remarks::collapses(evidence),
            ..row
        }
    }

    /// A failure outranks what the speed says.
    fn by_failures(&self, row: &mut RowComparison, base: &[Observation], new: &[Observation]) {
        if let Some(mut failure) = breakage(base, new) {
            let variant = new.iter().find_map(|&observation| failing_variant(base, observation));
            row.broken_variant = variant.map(|(name, _)| name.clone());
            if kernel_differs(base, new) {
                failure += "; the kernel changed too";
            }
            match self.options.known_regressions(&row.benchmark, &self.device).find(|known| known.broken) {
                None => (row.verdict, row.uncertainty) = (Verdict::Broken, Uncertainty::None),
                Some(_) if row.verdict == Verdict::Slower => return,
                Some(known) => {
                    (row.verdict, failure) = (Verdict::Accepted, format!("{failure}; {}", known.reason))
                }
            }
            row.reason = format!("now {failure}");
        } else if row.verdict > Verdict::Accepted
            && row.new.is_some()
            && let Some(failure) = breakage(new, base)
        {
            (row.verdict, row.reason) = (Verdict::Fixed, format!("before, {failure}"));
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

/// The observations with a value. Those that may come from the cache count only if all may.
fn usable<'a>(side: &[Observation<'a>]) -> Vec<Observation<'a>> {
    let measured = side.iter().copied().filter(Observation::has_value);
    measured.max_set_by_key(Observation::has_uncached_value)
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
