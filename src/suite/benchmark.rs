//! A benchmark: one row of the results, and the variants that compete for it.

use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::id::curve_of;
use super::resource::Resource;
use crate::device::Limits;
use crate::manifest::{Case, VariantSample};
use crate::plan::{Plan, PlanError, Support, Unsupported, require};
use crate::units::{Unit, size};

/// One way to run a benchmark. Its plan is made only when it is needed.
pub struct Variant {
    name: String,
    planner: Box<Planner>,
}

type Planner = dyn Fn(&Limits) -> Result<Plan, Unsupported>;

/// Gives the variants of a built-in benchmark on a device.
type Offer = dyn Fn(&Limits) -> Variants + Send + Sync;

impl Variant {
    /// A variant that `planner` sizes for a device. Its name must not change when limits are lowered.
    pub fn new(name: impl Into<String>, planner: impl Fn(&Limits) -> Plan + 'static) -> Self {
        let fitting = move |limits: &Limits| {
            let plan = planner(limits);
            plan.fits(limits).map(|()| plan)
        };
        Self { name: name.into(), planner: Box::new(fitting) }
    }

    pub fn only(name: impl Into<String>, planner: impl Fn(&Limits) -> Plan + 'static) -> Variants {
        Ok(vec![Self::new(name, planner)])
    }

    /// A variant for each of some shapes.
    pub(super) fn each<S: Copy + 'static>(
        shapes: &[S],
        name: impl Fn(S) -> String,
        planner: impl Fn(S, &Limits) -> Plan + Copy + 'static,
    ) -> Variants {
        Ok(shapes.iter().map(|&shape| Self::new(name(shape), move |limits| planner(shape, limits))).collect())
    }

    pub(super) fn on(self, support: Support) -> Self {
        Self {
            name: self.name,
            planner: Box::new(move |limits| Ok(Plan { support, ..(self.planner)(limits)? })),
        }
    }

    fn plan(&self, limits: &Limits) -> Result<Plan, Unsupported> {
        Ok(Plan { variant: self.name.clone(), ..(self.planner)(limits)? })
    }
}

/// A benchmark's variants on one device, most promising first, or why it has none.
pub type Variants = Result<Vec<Variant>, Unsupported>;

/// What the points of a curve differ in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
pub enum Axis {
    #[strum(to_string = "working set")]
    WorkingSet,
    #[strum(to_string = "operations per byte")]
    Intensity,
    #[strum(to_string = "stride (4-byte words)")]
    Stride,
    #[strum(to_string = "addresses")]
    Addresses,
    #[strum(to_string = "size")]
    Size,
}

impl Axis {
    /// A point as people write it.
    pub fn text(self, point: f64) -> String {
        if matches!(self, Self::WorkingSet | Self::Size) { size(point as u64) } else { point.to_string() }
    }
}

/// One row of the results.
#[derive(Clone)]
pub struct Benchmark {
    /// Its public name, such as `flops/f32`.
    pub id: String,
    pub unit: Unit,
    pub about: String,
    /// For ordinary code, the kind of code that it stands for.
    pub topic: Option<&'static str>,
    /// Whether it runs without `--all`.
    pub default: bool,
    /// Whether it draws so much power that the device's clock is off for a while afterwards.
    pub power_hungry: bool,
    /// Goes up when the meaning of the value changes, which makes older runs incomparable.
    pub revision: u32,
    /// What limits it, if that is known.
    pub resource: Option<Resource>,
    /// Whether it is about a kernel, and not about the runtime's calls.
    pub has_kernel: bool,
    /// For a point of a curve, the horizontal axis and its position on that.
    pub axis: Option<Axis>,
    pub point: Option<f64>,
    /// Whether its kernels are known to stay within their memory and to end. A crash or a hang is then the
    /// driver's doing. The tests audit the built-in ones under Oclgrind.
    pub is_audited: bool,
    /// Whether its search tries every variant, however long that takes. Else it samples them until time is up.
    pub is_exhaustive: bool,
    /// For a user's kernel, its manifest and sizes.
    pub user: Option<Case>,
    variants: Arc<Offer>,
    /// The one variant that it is limited to.
    pinned: Option<String>,
}

impl Benchmark {
    /// A benchmark of the default set.
    pub(crate) fn new(
        id: impl Into<String>,
        unit: Unit,
        about: impl Into<String>,
        variants: impl Fn(&Limits) -> Variants + Send + Sync + 'static,
    ) -> Self {
        Self {
            id: id.into(),
            unit,
            about: about.into(),
            topic: None,
            default: true,
            power_hungry: false,
            revision: 1,
            resource: None,
            has_kernel: true,
            axis: None,
            point: None,
            is_audited: true,
            is_exhaustive: true,
            user: None,
            variants: Arc::new(variants),
            pinned: None,
        }
    }

    /// A benchmark that has the same single variant on every device.
    pub(super) fn single(
        id: &str,
        unit: Unit,
        about: &str,
        variant: &'static str,
        planner: fn(&Limits) -> Plan,
    ) -> Self {
        Self::new(id, unit, about, move |_| Variant::only(variant, planner))
    }

    pub fn of_case(case: Case) -> Self {
        let plain = Self::new(case.id(), case.unit(), "Your own kernel", |_| Ok(Vec::new()));
        Self { is_audited: false, is_exhaustive: false, user: Some(case), ..plain }
    }

    /// Takes the benchmark out of the default set.
    pub fn extra(self) -> Self {
        Self { default: false, ..self }
    }

    pub fn power_hungry(self) -> Self {
        Self { power_hungry: true, ..self }
    }

    pub(super) fn on_topic(self, topic: &'static str) -> Self {
        Self { topic: Some(topic), ..self }
    }

    pub(super) fn limited_by(self, resource: Resource) -> Self {
        Self { resource: Some(resource), ..self }
    }

    pub(super) fn about_the_runtime(self) -> Self {
        Self { has_kernel: false, ..self }
    }

    /// Makes the benchmark a point of the curve that its id names.
    pub(super) fn at(self, axis: Axis, point: f64) -> Self {
        let id = format!("{}/{}", self.id, axis.text(point).replace(' ', ""));
        Self { id, axis: Some(axis), point: Some(point), ..self.extra() }
    }

    /// The benchmark with only one of its variants, under an id such as `flops/f32@square-w1-c12`.
    pub fn pinned(&self, variant: &str) -> Self {
        Self {
            id: format!("{}@{variant}", self.id),
            axis: None,
            point: None,
            pinned: Some(variant.into()),
            ..self.clone()
        }
    }

    /// The id without the point: the name that all points of a curve share.
    pub fn name(&self) -> &str {
        curve_of(&self.id).unwrap_or(&self.id)
    }

    /// The names of its variants on a device. Some may turn out not to fit. Of a user's kernel with
    /// more than `most`, it gives that many.
    pub fn sample(&self, limits: &Limits, most: usize) -> Result<VariantSample, Unsupported> {
        require_usable(limits)?;
        let variants = match (&self.pinned, &self.user) {
            (Some(name), _) => vec![self.variant(name, limits)?],
            (None, Some(case)) => return Ok(case.sample(limits, most)?),
            (None, None) => (self.variants)(limits)?,
        };
        require(!variants.is_empty(), "it has no variant for this device")?;
        Ok(VariantSample::whole(variants.into_iter().map(|variant| variant.name).collect()))
    }

    /// The names of all variants of a built-in benchmark, or of the first few of a user's kernel.
    pub fn variants(&self, limits: &Limits) -> Result<Vec<String>, Unsupported> {
        Ok(self.sample(limits, VariantSample::FEW)?.names)
    }

    pub fn has_variant(&self, name: &str, limits: &Limits) -> bool {
        self.variant(name, limits).is_ok()
    }

    /// A variant's position among the values of each tuning parameter, if there are any.
    pub fn point_of(&self, variant: &str) -> Vec<usize> {
        self.user.as_ref().map_or_default(|case| case.point(variant))
    }

    /// The plans of those of its [`Benchmark::variants`] that fit within `limits`, to look at.
    #[cfg(any(test, feature = "internals"))]
    pub fn plans(&self, limits: &Limits) -> Result<Vec<Plan>, Unsupported> {
        Ok(self.fitting(self.variants(limits)?, limits)?.collect())
    }

    /// The plans of those of some variants that fit or, if none does, the first one's reason.
    pub fn fitting(
        &self,
        names: Vec<String>,
        limits: &Limits,
    ) -> Result<impl Iterator<Item = Plan>, Unsupported> {
        let mut outcomes = names.into_iter().map(move |name| self.variant(&name, limits)?.plan(limits));
        let first = outcomes.by_ref().find_or_first(Result::is_ok).expect("there is some variant")?;
        Ok([first].into_iter().chain(outcomes.flatten()))
    }

    /// Fails, with the first one's reason, unless some variant fits within `limits`.
    pub fn must_fit(&self, limits: &Limits) -> Result<(), Unsupported> {
        let among = |most| self.fitting(self.sample(limits, most)?.names, limits).map(drop);
        among(VariantSample::FEW).or_else(|_| among(VariantSample::MOST))
    }

    pub fn plan(&self, variant: &str, limits: &Limits) -> Result<Rc<Plan>, PlanError> {
        let plan = self.variant(variant, limits)?.plan(limits)?;
        plan.validate().map(|()| Rc::new(plan))
    }

    fn variant(&self, name: &str, limits: &Limits) -> Result<Variant, Unsupported> {
        require_usable(limits)?;
        let found = match self.user.clone() {
            _ if self.pinned.as_ref().is_some_and(|pinned| pinned != name) => None,
            Some(case) => case.has_variant(name, limits)?.then(|| {
                let planned = name.to_owned();
                Variant {
                    name: name.into(),
                    planner: Box::new(move |limits| Ok(case.plan(&planned, limits)?)),
                }
            }),
            None => (self.variants)(limits)?.into_iter().find(|variant| variant.name == name),
        };
        found.ok_or_else(|| Unsupported(format!("it has no variant {name} on this device")))
    }
}

fn require_usable(limits: &Limits) -> Result<(), Unsupported> {
    let flag = |name| limits.properties.flag(name);
    require(flag("CL_DEVICE_AVAILABLE") != Some(false), "the device is not available")?;
    require(flag("CL_DEVICE_COMPILER_AVAILABLE") != Some(false), "the driver has no compiler")?;
    require(limits.version() >= (1, 1), "needs OpenCL 1.1")?;
    let same_order =
        flag("CL_DEVICE_ENDIAN_LITTLE").is_none_or(|little| little == cfg!(target_endian = "little"));
    require(same_order, "the device's byte order is not the host's")
}
