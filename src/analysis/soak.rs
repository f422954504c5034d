//! What a soak shows: whether each load kept its rate, and since when and why not.

use itertools::Itertools;

use super::ordered_groups;
use crate::device::{Device, Kind};
use crate::measure::Status;
use crate::results::{Period, Soak};
use crate::sensors::Throttle;
use crate::stats::median;

/// The start is this many periods, and a slowdown or a throttle must last as many.
const FEW: usize = 3;
/// A load has slowed down if it has lost this share, on a card and on the host's processor.
const LOSS_ON_CARD: f64 = 0.05;
const LOSS_ON_HOST: f64 = 0.15;
/// Power sensors average over about a second, so a shorter period's power is partly another load's.
const SECONDS_FOR_POWER: f64 = 1.5;

pub struct DeviceSoak<'a> {
    pub index: usize,
    pub device: Device,
    pub loads: Vec<LoadSeries<'a>>,
    /// When its last period ended.
    pub seconds: f64,
}

pub struct LoadSeries<'a> {
    /// Its periods. There is at least one.
    pub periods: Vec<&'a Period>,
    /// Those that have a value, each with its speed.
    pub speeds: Vec<(&'a Period, f64)>,
    /// The share of its speed that it may lose.
    tolerance: f64,
    period_seconds: f64,
}

/// Something that went wrong with a load, the gravest first.
#[derive(Clone, Copy, Debug)]
pub enum Problem<'a> {
    /// It failed, first in this period, and this many times in all.
    Failed(&'a Period, usize),
    /// It ended slower than it began, and was first slow in this period.
    Slowed(&'a Period),
    /// From this period on, the device held its clock down to protect itself.
    Throttled(&'a Period, Throttle),
    TooShort,
}

impl Problem<'_> {
    /// Its position in that order, where a wrong result comes before any other failure.
    pub fn rank(self) -> u8 {
        match self {
            Self::Failed(period, _) => u8::from(period.status() != Status::WrongResult),
            Self::Slowed(_) => 2,
            Self::Throttled(..) => 3,
            Self::TooShort => 4,
        }
    }
}

impl<'a> DeviceSoak<'a> {
    pub fn all(soak: &'a Soak) -> Vec<Self> {
        let device_soak = |index: usize| {
            let device = soak.devices.device(index)?;
            let periods = soak.periods.iter().filter(move |period| period.device == index);
            let loads = ordered_groups(periods.clone(), |period| &period.load);
            let seconds = periods.clone().map(|period| period.seconds).fold(0.0, f64::max);
            let each = seconds / periods.count() as f64;
            let loads = loads
                .into_iter()
                .map(|periods| LoadSeries::new(periods, device.identity.kind, each))
                .collect();
            Some(Self { index, device, loads, seconds })
        };
        (0..).map_while(device_soak).collect()
    }

    pub fn each_load(&self) -> impl Iterator<Item = (&Self, &LoadSeries<'a>)> {
        self.loads.iter().map(move |series| (self, series))
    }

    /// Whether it ran some load, and had no problem with any.
    pub fn passed(&self) -> bool {
        self.loads.iter().any(|series| !series.speeds.is_empty())
            && self.loads.iter().all(|series| series.problem().is_none())
    }
}

impl<'a> LoadSeries<'a> {
    fn new(periods: Vec<&'a Period>, kind: Kind, period_seconds: f64) -> Self {
        let speed = |&period: &&'a Period| Some((period, period.unit.speed(period.value()?)));
        let tolerance = if kind == Kind::Cpu { LOSS_ON_HOST } else { LOSS_ON_CARD };
        Self { speeds: periods.iter().filter_map(speed).collect(), periods, tolerance, period_seconds }
    }

    /// The speed of the first seconds.
    pub fn first(&self) -> Option<f64> {
        median_speed(&self.speeds[..FEW.min(self.speeds.len())])
    }

    /// The last quarter of the periods with a value, or the last few.
    pub fn end(&self) -> &[(&'a Period, f64)] {
        &self.speeds[self.speeds.len().saturating_sub((self.speeds.len() / 4).max(FEW))..]
    }

    /// The speed of those.
    pub fn sustained(&self) -> Option<f64> {
        median_speed(self.end())
    }

    /// Their work per joule, in 10^9 operations or bytes. All the power counts, also between launches.
    pub fn per_joule(&self) -> Option<f64> {
        let per_joule = |&(period, speed): &(&Period, f64)| {
            Some(speed * period.outcome.as_ref().ok()?.1 / period.sensed.watts.filter(|&watts| watts > 0.0)?)
        };
        let is_measurable = self.periods[0].unit.is_rate() && self.period_seconds >= SECONDS_FOR_POWER;
        median(&self.end().iter().filter_map(per_joule).collect_vec()).filter(|_| is_measurable)
    }

    /// The period from which it was first slow for a while, even if it recovered.
    pub fn first_slow(&self) -> Option<&'a Period> {
        let least = (1.0 - self.tolerance) * self.first()?;
        self.speeds.windows(FEW).find(|few| few.iter().all(|&(_, speed)| speed < least)).map(|few| few[0].0)
    }

    /// The period from which the device first gave a reason to throttle for a while, for the gravest reason.
    pub fn first_throttled(&self) -> Option<(&'a Period, Throttle)> {
        let lasting = self.speeds.windows(FEW).flat_map(|few| {
            let lasts = |why: &&Throttle| few.iter().all(|(period, _)| period.sensed.throttles.contains(why));
            few[0].0.sensed.throttles.iter().filter(lasts).map(|&why| (few[0].0, why)).collect_vec()
        });
        lasting.min_by_key(|&(_, why)| why)
    }

    /// What went wrong, if anything did. A card is made to run at its power limit, so that alone is nothing.
    pub fn problem(&self) -> Option<Problem<'a>> {
        let failed = self.periods.iter().filter(|period| period.status().is_fault());
        if let Some(gravest) = failed.clone().min_by_key(|period| period.status() != Status::WrongResult) {
            return Some(Problem::Failed(gravest, failed.count()));
        }
        if self.speeds.len() < 2 * FEW || 2 * self.speeds.len() < self.periods.len() {
            return (self.periods[0].status() != Status::Unsupported).then_some(Problem::TooShort);
        }
        if self.sustained()? < (1.0 - self.tolerance) * self.first()? {
            return Some(Problem::Slowed(self.first_slow().unwrap_or(self.end()[0].0)));
        }
        let protects =
            self.first_throttled().filter(|(_, why)| matches!(why, Throttle::Heat | Throttle::Hardware));
        protects.map(|(period, why)| Problem::Throttled(period, why))
    }
}

fn median_speed(speeds: &[(&Period, f64)]) -> Option<f64> {
    median(&speeds.iter().map(|&(_, speed)| speed).collect_vec())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::Failure;
    use crate::sensors::SensorReading;
    use crate::units::Unit;

    /// Forty periods at 100 GFLOP/s and 200 W, two seconds apart, as `change` leaves them.
    fn periods(change: impl Fn(u32, &mut Period)) -> Vec<Period> {
        let period = |number: u32| {
            let sensed = SensorReading { watts: Some(200.0), ..SensorReading::default() };
            let (load, seconds) = ("flops/f32".into(), f64::from(2 * number));
            let mut period =
                Period { device: 0, load, unit: Unit::Gflops, seconds, outcome: Ok((100.0, 0.8)), sensed };
            change(number, &mut period);
            period
        };
        (1..=40).map(period).collect()
    }

    fn series(periods: &[Period]) -> LoadSeries<'_> {
        LoadSeries::new(periods.iter().collect(), Kind::Gpu, periods[0].seconds)
    }

    fn slow_in(numbers: std::ops::Range<u32>) -> Vec<Period> {
        periods(|number, period| {
            period.outcome = Ok((if numbers.contains(&number) { 90.0 } else { 100.0 }, 0.8))
        })
    }

    #[test]
    fn a_lasting_loss_is_a_problem_and_a_dip_is_only_noted() {
        assert!(
            matches!(series(&slow_in(10..41)).problem(), Some(Problem::Slowed(period)) if period.seconds == 20.0)
        );
        assert!(series(&slow_in(10..15)).problem().is_none());
        assert_eq!(series(&slow_in(10..15)).first_slow().unwrap().seconds, 20.0);
        assert!(series(&slow_in(40..41)).first_slow().is_none());
        assert!(matches!(series(&slow_in(0..0)[..5]).problem(), Some(Problem::TooShort)));
    }

    #[test]
    fn a_load_that_was_busy_for_most_of_the_time_cannot_be_judged() {
        let busy_from = |first| {
            periods(|number, period| {
                if number >= first {
                    period.outcome = Err(Failure::new(Status::Busy, ""));
                }
            })
        };
        assert!(matches!(series(&busy_from(7)).problem(), Some(Problem::TooShort)));
        assert!(series(&busy_from(35)).problem().is_none());
    }

    #[test]
    fn heat_is_a_problem_at_a_steady_rate_and_the_power_limit_is_not() {
        let always = |why| periods(|_, period| period.sensed.throttles = vec![why]);
        assert!(matches!(
            series(&always(Throttle::Heat)).problem(),
            Some(Problem::Throttled(_, Throttle::Heat))
        ));
        assert!(series(&always(Throttle::Power)).problem().is_none());
    }

    #[test]
    fn one_wrong_result_is_a_problem_and_is_named_before_a_crash() {
        let failing = periods(|number, period| match number {
            5 => period.outcome = Err(Failure::new(Status::Crashed, "")),
            30 => period.outcome = Err(Failure::new(Status::WrongResult, "")),
            _ => (),
        });
        assert!(
            matches!(series(&failing).problem(), Some(Problem::Failed(period, 2)) if period.seconds == 60.0)
        );
    }

    #[test]
    fn work_per_joule_counts_the_pauses_and_needs_long_periods() {
        assert_eq!(series(&periods(|_, _| ())).per_joule(), Some(0.4));
        assert_eq!(series(&periods(|_, period| period.seconds /= 10.0)).per_joule(), None);
    }
}
