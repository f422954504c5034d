//! One row of a manifest, and the plan of each of its variants.

use std::sync::Arc;

use itertools::Itertools;

use super::buffers::{Buffers, fits};
use super::expression::{Expression, Literal};
use super::include::split_options;
use super::keys::{LaunchKeys, Number, Sizes};
use super::space::Point;
use super::{Manifest, Mistake};
use crate::device::{Limits, Value as Property};
use crate::plan::{
    Arg, Command, Declared, Element, Foreign, Launch, Operation, Plan, Range, Source, Unsupported, Work,
    checksum,
};
use crate::units::Unit;

/// No count may be larger, which keeps sums of sizes from overflowing.
const MAX_COUNT: i128 = 1 << 48;

/// A manifest at one combination of its sizes.
#[derive(Clone)]
pub struct Case {
    pub(super) manifest: Arc<Manifest>,
    pub(super) sizes: Point,
}

impl Case {
    /// Such as `user/gemm/4096`.
    pub fn id(&self) -> String {
        let sizes = self.manifest.sizes.at(&self.sizes).map(|(_, value)| value).join("x");
        format!("user/{}/{sizes}", self.manifest.name()).trim_end_matches('/').into()
    }

    /// The manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// It changes with the manifest, the source, what that includes, and the arrays.
    pub fn fingerprint(&self) -> &str {
        &self.manifest.fingerprint
    }

    /// Whether the two are one version of a kernel.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.fingerprint() == other.fingerprint()
    }

    /// Fails if this version of a kernel has no answers of its own, and the `first` cannot give them.
    pub fn must_be_checkable(&self, first: &Self, limits: &Limits) -> Result<(), Mistake> {
        if self.is_same_as(first) || self.authority().is_some() {
            return Ok(());
        }
        let question = |case: &Self| {
            let variants = case.variants(limits, None).ok()?;
            variants.iter().find_map(|variant| Some(case.plan(variant, limits).ok()?.foreign?.question))
        };
        if question(self).zip(question(first)).is_none_or(|(mine, theirs)| mine == theirs) {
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
    pub fn authority(&self) -> Option<String> {
        let keys = &self.manifest.keys;
        let outputs =
            keys.args.get_ref().iter().map(|argument| argument.get_ref()).filter(|argument| argument.output);
        let reference =
            keys.reference.0.iter().map(|call| format!("the kernel {}", call.kernel.get_ref())).next_back();
        let sources = outputs
            .map(|output| output.expected.as_ref().map(|file| file.get_ref().clone()).or(reference.clone()));
        Some(sources.collect::<Option<Vec<_>>>()?.iter().unique().join(" and "))
    }

    /// The operations per byte, with the type that they are taken to be in, if the manifest gives both.
    pub fn intensity(&self, limits: &Limits) -> Option<(f64, Element)> {
        let (keys, scope) = (&self.manifest.keys, self.scope(&[], limits));
        let [flops, bytes] = [&keys.flops, &keys.bytes].map(|work| scope.amount(work.as_ref()?).ok());
        let has_doubles = keys.args.get_ref().iter().any(|argument| {
            argument.get_ref().is_buffer() && argument.get_ref().kind.element == Element::Double
        });
        Some((flops? as f64 / bytes? as f64, if has_doubles { Element::Double } else { Element::Float }))
    }

    /// The names of the variants that meet `require`: all of them, or only the one that is `wanted`.
    pub fn variants(&self, limits: &Limits, wanted: Option<&str>) -> Result<Vec<String>, Unsupported> {
        let (tune, rules) = (&self.manifest.tune, &self.manifest.keys.require);
        let points = match wanted {
            Some(variant) => Vec::from_iter(tune.point_named(variant)),
            None => tune.points().collect(),
        };
        let mut names = Vec::new();
        for point in points {
            if self.scope(&point, limits).meets(rules)? {
                names.push(tune.name_of(&point));
            }
        }
        match rules.first().filter(|_| names.is_empty() && wanted.is_none()) {
            Some(rule) => Err(self.manifest.texts.mistake(rule.span(), "no variant meets `require`").into()),
            None => Ok(names),
        }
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
            calls.iter().map(|call| scope.launch(call, &buffers).map(Command::Launch)).collect()
        };
        let (setup, timed, reference) =
            (commands(&keys.setup.0)?, commands(&keys.launches.0)?, commands(&keys.reference.0)?);
        buffers.setup.extend(setup.into_iter().chain(buffers.after_setup));
        let local_bytes = timed.iter().filter_map(Command::launch).map(local_bytes).max().unwrap_or(0);
        let count = self.work().map_or(Ok(1), |(_, work)| scope.amount(work))?;
        let work = Work { operation: Operation::Host, count, worth: 1 };
        // Versions of a kernel must give one answer wherever their inputs are alike.
        let question = checksum(format!("{} {}", self.id(), buffers.description).as_bytes());
        let foreign =
            Foreign { question, reference, expected: buffers.expected, untouched: buffers.untouched };
        let usual = Plan::of_command(timed[0].clone(), work, buffers.outputs[0].clone());
        Ok(Plan {
            memory: buffers.memory,
            setup: buffers.setup,
            restore: buffers.restore,
            timed,
            outputs: buffers.outputs,
            local_bytes,
            foreign: Some(foreign),
            ..usual
        })
    }

    /// The work of one launch, if the manifest gives it and no device has a say in it.
    pub fn amount_of_work(&self) -> Option<f64> {
        let sizes = self.manifest.sizes.at(&self.sizes).collect_vec();
        let size = |name: &str| look_up(&sizes, name);
        self.work()?.1.get_ref().evaluate(&size).and_then(|value| value.real()).ok()
    }

    fn work(&self) -> Option<(Unit, &Number)> {
        let keys = &self.manifest.keys;
        let kinds = [(Unit::Gflops, &keys.flops), (Unit::Gops, &keys.operations), (Unit::Gbps, &keys.bytes)];
        kinds.into_iter().find_map(|(unit, work)| Some((unit, work.as_ref()?)))
    }

    fn scope<'a>(&'a self, tuned: &'a [usize], limits: &'a Limits) -> Scope<'a> {
        let macros = self.manifest.sizes.at(&self.sizes).chain(self.manifest.tune.at(tuned)).collect();
        Scope { manifest: &self.manifest, macros, limits }
    }
}

impl From<Mistake> for Unsupported {
    fn from(mistake: Mistake) -> Self {
        Self(mistake.to_string())
    }
}

fn local_bytes(launch: &Launch) -> u64 {
    launch.args.iter().map(|arg| if let Arg::Local(bytes) = arg { *bytes } else { 0 }).sum()
}

fn look_up(macros: &[(&str, &Literal)], name: &str) -> Option<Literal> {
    macros.iter().find(|(known, _)| *known == name).map(|&(_, value)| value.clone())
}

/// What the names mean in one variant on one device.
pub(super) struct Scope<'a> {
    pub manifest: &'a Manifest,
    macros: Vec<(&'a str, &'a Literal)>,
    limits: &'a Limits,
}

impl Scope<'_> {
    pub fn value(&self, expression: &Expression) -> Result<Literal, String> {
        let properties = &self.limits.properties;
        let number = |name: &str| properties.number(name).or(properties.flag(name).map(u64::from));
        let limit = |name: &str| number(name).map(|number| Literal::Whole(number.into()));
        expression.evaluate(&|name| look_up(&self.macros, name).or_else(|| limit(name)))
    }

    /// Whether an expression has another value on another device.
    pub fn depends_on_device(&self, expression: &Expression) -> bool {
        expression.names().iter().any(|name| look_up(&self.macros, name).is_none())
    }

    /// A whole number from `least` on.
    pub fn count(&self, expression: &Expression, least: i128) -> Result<u64, String> {
        match self.value(expression)? {
            Literal::Whole(count) if (least..=MAX_COUNT).contains(&count) => Ok(count as u64),
            other => Err(format!("a size comes to {other}, and must be a whole number from {least} to 2^48")),
        }
    }

    /// What the driver reports as a limit, if it does.
    pub fn limit(&self, name: &str) -> u64 {
        self.limits.properties.number(name).unwrap_or(u64::MAX)
    }

    pub fn mistake(&self, span: std::ops::Range<usize>, cause: String) -> Mistake {
        self.manifest.texts.mistake(span, cause)
    }

    fn amount(&self, work: &Number) -> Result<u64, Mistake> {
        match self.value(work.get_ref()).and_then(|value| value.real()) {
            Ok(amount) if (1.0..1e19).contains(&amount) => Ok(amount.round() as u64),
            Ok(amount) => Err(format!("the work comes to {amount}, and must be from 1 to 10^19")),
            Err(cause) => Err(cause),
        }
        .map_err(|cause| self.mistake(work.span(), cause))
    }

    fn meets(&self, rules: &[Number]) -> Result<bool, Mistake> {
        let holds = |rule: &Number| {
            self.value(rule.get_ref())
                .and_then(|value| value.is_true())
                .map_err(|cause| self.mistake(rule.span(), cause))
        };
        rules.iter().map(holds).process_results(|mut all| all.all(|holds| holds))
    }

    fn source(&self, call: &LaunchKeys) -> Source {
        let file = call.source.as_ref().unwrap_or(&self.manifest.keys.source);
        let options = split_options(self.manifest.keys.options()).1;
        let start = Source { options, ..Source::default() }.telling_parameters(self.limits.version());
        let defined = self.macros.iter().fold(start, |source, (name, value)| source.define(name, value));
        defined.append(&self.manifest.texts.sources[file.get_ref()])
    }

    fn launch(&self, call: &LaunchKeys, buffers: &Buffers) -> Result<Launch, Mistake> {
        let mut range = Range::new(&self.sizes(&call.global)?);
        if let Some(local) = &call.local {
            range = range.in_groups(&self.sizes(local)?);
            self.check_groups(&range).map_err(|cause| self.mistake(local.span(), cause))?;
        }
        let (indices, arguments) = (self.manifest.indices(call), self.manifest.keys.args.get_ref());
        let origin = |span| self.mistake(span, String::new()).to_string();
        let declared = Declared {
            origin: origin(call.kernel.span()),
            args: indices
                .iter()
                .map(|&index| (arguments[index].get_ref().kind, origin(arguments[index].span())))
                .collect(),
        };
        let args = indices.iter().map(|&index| buffers.args[index].clone()).collect_vec();
        let launch = Launch::new(self.source(call), call.kernel.get_ref(), range, args);
        fits(local_bytes(&launch), self.limit("CL_DEVICE_LOCAL_MEM_SIZE"), "local memory")
            .map_err(|cause| self.mistake(call.kernel.span(), cause))?;
        Ok(Launch { declared: Some(declared), ..launch })
    }

    fn sizes(&self, listed: &Sizes) -> Result<Vec<u64>, Mistake> {
        let sizes: Result<Vec<u64>, String> =
            listed.get_ref().iter().map(|size| self.count(size, 1)).collect();
        let is_in_reach =
            |sizes: &[u64]| sizes.iter().map(|&size| size as f64).product::<f64>() <= MAX_COUNT as f64;
        sizes
            .and_then(|sizes| {
                if is_in_reach(&sizes) { Ok(sizes) } else { Err("the limit is 2^48 work-items".into()) }
            })
            .map_err(|cause| self.mistake(listed.span(), cause))
    }

    fn check_groups(&self, range: &Range) -> Result<(), String> {
        let (local, most) =
            (range.local.as_deref().unwrap_or_default(), self.limit("CL_DEVICE_MAX_WORK_GROUP_SIZE"));
        if let Some((all, each)) = range.global.iter().zip(local).find(|&(all, each)| all % each != 0) {
            return Err(format!("the local size {each} does not divide the global size {all}"));
        }
        let too_wide = match self.limits.properties.0.get("CL_DEVICE_MAX_WORK_ITEM_SIZES") {
            Some(Property::Numbers(widest)) => local.iter().zip(widest).any(|(each, widest)| each > widest),
            _ => false,
        };
        if too_wide || range.group() > Some(most) {
            return Err(format!(
                "the device allows no group of {} work-items; its largest has {most}",
                local.iter().join(" x ")
            ));
        }
        Ok(())
    }
}
