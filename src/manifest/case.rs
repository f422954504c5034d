//! One row of a manifest, and the plan of each of its variants.

use std::sync::Arc;

use itertools::Itertools;
use toml::Spanned;

use super::buffers::Buffers;
use super::expression::{Expression, Literal};
use super::keys::LaunchKeys;
use super::sample::{SpaceSampler, VariantSample};
use super::scope::{Scope, local_bytes, look_up};
use super::space::Combination;
use super::{Manifest, Mistake};
use crate::device::Limits;
use crate::plan::{Command, Element, Operation, Plan, Unsupported, Work, checksum};
use crate::units::Unit;

/// A manifest at one combination of its sizes.
#[derive(Clone)]
pub struct Case {
    pub(super) manifest: Arc<Manifest>,
    pub(super) sizes: Combination,
}

impl Manifest {
    /// Its rows: one for each combination of sizes.
    pub fn cases(self: &Arc<Self>) -> impl Iterator<Item = Case> {
        self.sizes.points().map(|sizes| Case { manifest: self.clone(), sizes })
    }
}

impl Case {
    /// Such as `user/gemm/4096`.
    pub fn id(&self) -> String {
        let sizes = self.manifest.sizes.at(&self.sizes).map(|(_, value)| value).join("x");
        format!("user/{}/{sizes}", self.manifest.name()).trim_end_matches('/').into()
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// It changes with the manifest, the source, what that includes, and the arrays.
    pub fn fingerprint(&self) -> &str {
        &self.manifest.fingerprint
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.fingerprint() == other.fingerprint()
    }

    /// Fails if this version of a kernel has no answers of its own, and the `first` cannot give them.
    pub fn must_be_checkable(&self, first: &Self, limits: &Limits) -> Result<(), Mistake> {
        if self.is_same_as(first) || self.checked_against().is_some() {
            return Ok(());
        }
        let inputs_id = |case: &Self| {
            let variants = case.sample(limits, VariantSample::MOST).ok()?.names;
            variants.iter().find_map(|variant| Some(case.plan(variant, limits).ok()?.inputs_id))
        };
        if inputs_id(self).zip(inputs_id(first)).is_none_or(|(mine, theirs)| mine == theirs) {
            return Ok(());
        }
        let cause = "nothing can check this version, since its inputs or outputs are not those of the \
                     first side's; give it a `reference`, or its outputs an `expected` file";
        Err(self.manifest.texts.mistake(self.manifest.keys.args.span(), cause))
    }

    /// A rate if the manifest counts its work, else a time.
    pub fn unit(&self) -> Unit {
        self.work().map_or(Unit::Microseconds, |(unit, _)| unit)
    }

    /// What the manifest gives to check its outputs against. Without it, variants check each other.
    pub fn checked_against(&self) -> Option<String> {
        let keys = &self.manifest.keys;
        let outputs = keys.arguments().filter(|argument| argument.output);
        let reference =
            keys.reference.0.iter().map(|call| format!("the kernel {}", call.kernel.get_ref())).next_back();
        let sources = outputs
            .map(|output| output.expected.as_ref().map(|file| file.get_ref().clone()).or(reference.clone()));
        Some(sources.collect::<Option<Vec<_>>>()?.iter().unique().join(" and "))
    }

    /// The operations per byte, if the manifest gives both.
    pub fn intensity(&self, limits: &Limits) -> Option<f64> {
        let (keys, scope) = (&self.manifest.keys, self.scope(&[], limits));
        let [operations, bytes] = [keys.flops.as_ref().or(keys.operations.as_ref()), keys.bytes.as_ref()]
            .map(|work| scope.amount(work?.get_ref()).ok());
        Some(operations? as f64 / bytes? as f64)
    }

    /// The built-in benchmarks that bound its `flops` and its `bytes`, for those that the manifest gives.
    pub fn peaks(&self, limits: &Limits) -> [Option<&'static str>; 2] {
        let (keys, scope) = (&self.manifest.keys, self.scope(&[], limits));
        let has_doubles = keys
            .arguments()
            .any(|argument| argument.is_buffer() && scope.kind_of(argument).element == Element::Double);
        let arithmetic = if has_doubles { "flops/f64" } else { "flops/f32" };
        [keys.flops.as_ref().map(|_| arithmetic), keys.bytes.as_ref().map(|_| "global/read")]
    }

    /// Up to `most` of the variants that meet `require`.
    pub fn sample(&self, limits: &Limits, most: usize) -> Result<VariantSample, Mistake> {
        SpaceSampler::new(self.scope(&self.manifest.tune.first(), limits), 0).sample(most)
    }

    /// Up to `most` of them at random, from all or from those that are like the variant `near`.
    pub fn draw(
        &self,
        limits: &Limits,
        most: usize,
        near: Option<&str>,
        seed: u64,
    ) -> Result<Vec<String>, Mistake> {
        let near = near.map(|variant| self.point(variant));
        SpaceSampler::new(self.scope(&self.manifest.tune.first(), limits), seed)
            .draw_names(most, near.as_deref())
    }

    pub fn has_variant(&self, variant: &str, limits: &Limits) -> Result<bool, Mistake> {
        let Manifest { tune, keys, .. } = &*self.manifest;
        tune.point_named(variant).map_or(Ok(false), |point| self.scope(&point, limits).meets(&keys.require))
    }

    /// The index of each of a variant's values among those of its parameter.
    pub fn point(&self, variant: &str) -> Vec<usize> {
        self.manifest.tune.point_named(variant).expect("it is one of its variants")
    }

    /// The plan of a variant. It is held to what the driver reports, since its sizes are not ours to lower.
    pub fn plan(&self, variant: &str, limits: &Limits) -> Result<Plan, Mistake> {
        let (keys, point) = (&self.manifest.keys, self.point(variant));
        let scope = self.scope(&point, limits);
        let mut buffers = Buffers::of(&scope)?;
        let commands = |calls: &[LaunchKeys]| -> Result<Vec<Command>, Mistake> {
            calls.iter().map(|call| scope.launch(call, &buffers.args).map(Command::Launch)).collect()
        };
        let (setup, timed, reference) =
            (commands(&keys.setup.0)?, commands(&keys.launches.0)?, commands(&keys.reference.0)?);
        buffers.setup.extend(setup.into_iter().chain(buffers.after_setup));
        let local_bytes = timed.iter().filter_map(Command::launch).map(local_bytes).max().unwrap_or(0);
        let count = self
            .work()
            .map_or(Ok(1), |(_, work)| scope.amount(work.get_ref()).map_err(scope.at(work.span())))?;
        let work = Work { operation: Operation::Host, count, worth: 1 };
        // Versions of a kernel must give one answer wherever their inputs are alike.
        let inputs_id = checksum(format!("{} {}", self.id(), buffers.description).as_bytes());
        let usual = Plan::of_command(timed[0].clone(), work, buffers.outputs[0].clone());
        Ok(Plan {
            memory: buffers.memory,
            setup: buffers.setup,
            restore: buffers.restore,
            timed,
            outputs: buffers.outputs,
            local_bytes,
            is_resizable: false,
            guards: buffers.guards,
            unfilled: buffers.unfilled,
            reference,
            inputs_id,
            ..usual
        })
    }

    /// The work of one launch, if the manifest gives it and no device has a say in it.
    pub fn amount_of_work(&self) -> Option<f64> {
        let size = |name: &str| look_up(&self.macros(&[]), name);
        self.work()?.1.get_ref().evaluate(&size).and_then(|value| value.real()).ok()
    }

    fn work(&self) -> Option<(Unit, &Spanned<Expression>)> {
        let keys = &self.manifest.keys;
        let kinds = [(Unit::Gflops, &keys.flops), (Unit::Gops, &keys.operations), (Unit::Gbps, &keys.bytes)];
        kinds.into_iter().find_map(|(unit, work)| Some((unit, work.as_ref()?)))
    }

    /// The sizes and the tuning parameters, with their values.
    pub(super) fn macros<'a>(&'a self, tuned: &'a [usize]) -> Vec<(&'a str, &'a Literal)> {
        self.manifest.sizes.at(&self.sizes).chain(self.manifest.tune.at(tuned)).collect()
    }

    fn scope<'a>(&'a self, tuned: &'a [usize], limits: &'a Limits) -> Scope<'a> {
        Scope { manifest: &self.manifest, macros: self.macros(tuned), limits }
    }
}

impl From<Mistake> for Unsupported {
    fn from(mistake: Mistake) -> Self {
        Self(mistake.to_string())
    }
}
