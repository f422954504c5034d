//! What a manifest's names mean in one variant on one device, and the launches that follow from that.

use std::ops;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use toml::Spanned;

use super::expression::{Expression, Literal};
use super::keys::{Argument, LaunchKeys, Sizes};
use super::{Manifest, Mistake};
use crate::device::{Limits, Value};
use crate::plan::{Arg, Declared, Launch, Passing, Range, Source, Type, split_options};
use crate::units::size;

/// No count may be larger, which keeps sums of sizes from overflowing.
const MAX_COUNT: i128 = 1 << 48;

pub struct Scope<'a> {
    pub manifest: &'a Manifest,
    pub macros: Vec<(&'a str, &'a Literal)>,
    pub limits: &'a Limits,
}

impl Scope<'_> {
    pub fn value(&self, expression: &Expression) -> Result<Literal> {
        let properties = &self.limits.properties;
        let number = |name: &str| properties.number(name).or(properties.flag(name).map(u64::from));
        let limit = |name: &str| number(name).map(|number| Literal::Whole(number.into()));
        expression.evaluate(&|name| look_up(&self.macros, name).or_else(|| limit(name)))
    }

    pub fn depends_on_device(&self, expression: &Expression) -> bool {
        expression.names().iter().any(|name| look_up(&self.macros, name).is_none())
    }

    pub fn kind_of(&self, argument: &Argument) -> Type {
        argument.kind.resolve(|name| look_up(&self.macros, name)).expect("the rules have tried each size")
    }

    /// A whole number from `least` on.
    pub fn count(&self, expression: &Expression, least: i128) -> Result<u64> {
        match self.value(expression)? {
            Literal::Whole(count) if (least..=MAX_COUNT).contains(&count) => Ok(count as u64),
            other => bail!("a size comes to {other}, and must be a whole number from {least} to 2^48"),
        }
    }

    /// What the driver reports as a limit, if it does.
    pub fn limit(&self, name: &str) -> u64 {
        self.limits.properties.number(name).unwrap_or(u64::MAX)
    }

    /// Turns an error into a mistake at this part of the manifest.
    pub fn at(&self, span: ops::Range<usize>) -> impl FnOnce(anyhow::Error) -> Mistake {
        |cause| self.manifest.texts.mistake(span, cause)
    }

    pub fn amount(&self, work: &Expression) -> Result<u64> {
        let amount = self.value(work)?.real()?;
        ensure!((1.0..1e19).contains(&amount), "the work comes to {amount}, and must be from 1 to 10^19");
        Ok(amount.round() as u64)
    }

    pub fn meets(&self, rules: &[Spanned<Expression>]) -> Result<bool, Mistake> {
        let holds = |rule: &Spanned<Expression>| {
            self.value(rule.get_ref()).and_then(|value| value.is_true()).map_err(self.at(rule.span()))
        };
        rules.iter().map(holds).process_results(|mut all| all.all(|holds| holds))
    }

    pub fn launch(&self, call: &LaunchKeys, args: &[Arg]) -> Result<Launch, Mistake> {
        let Manifest { keys, texts, .. } = self.manifest;
        let mut range = Range::new(&self.sizes(&call.global).map_err(self.at(call.global.span()))?);
        if let Some(local) = &call.local {
            let group = self.group(local, &range.global).map_err(self.at(local.span()))?;
            range = range.in_groups(&group);
        }
        let taken = keys.taken_by(call);
        let declare = |&index: &usize| {
            let argument = &keys.args.get_ref()[index];
            (passing(&args[index]), self.kind_of(argument.get_ref()), texts.origin(argument.span()))
        };
        let declared =
            Declared { origin: texts.origin(call.kernel.span()), args: taken.iter().map(declare).collect() };
        let args = taken.iter().map(|&index| args[index].clone()).collect_vec();
        let launch = Launch::new(self.source(call), call.kernel.get_ref(), range, args);
        self.fits_locally(local_bytes(&launch)).map_err(self.at(call.kernel.span()))?;
        Ok(Launch { declared: Some(declared), ..launch })
    }

    pub fn fits_locally(&self, bytes: u64) -> Result<()> {
        fits(bytes, self.limit("CL_DEVICE_LOCAL_MEM_SIZE"), "local memory")
    }

    fn source(&self, call: &LaunchKeys) -> Source {
        let file = call.source.as_ref().unwrap_or(&self.manifest.keys.source);
        let options = split_options(self.manifest.keys.options()).1;
        let start = Source { options, ..Source::default() }.telling_parameters(self.limits.version());
        let defined = self.macros.iter().fold(start, |source, (name, value)| source.define(name, value));
        self.manifest.texts.append_to(defined, file.get_ref())
    }

    fn sizes(&self, listed: &Sizes) -> Result<Vec<u64>> {
        let sizes: Vec<u64> = listed.get_ref().iter().map(|size| self.count(size, 1)).try_collect()?;
        let items: f64 = sizes.iter().map(|&size| size as f64).product();
        ensure!(items <= MAX_COUNT as f64, "the limit is 2^48 work-items");
        Ok(sizes)
    }

    fn group(&self, listed: &Sizes, global: &[u64]) -> Result<Vec<u64>> {
        let (local, most) = (self.sizes(listed)?, self.limit("CL_DEVICE_MAX_WORK_GROUP_SIZE"));
        for (all, each) in global.iter().zip(&local) {
            ensure!(all % each == 0, "the local size {each} does not divide the global size {all}");
        }
        let too_wide = match self.limits.properties.0.get("CL_DEVICE_MAX_WORK_ITEM_SIZES") {
            Some(Value::Numbers(widest)) => local.iter().zip(widest).any(|(each, widest)| each > widest),
            _ => false,
        };
        ensure!(
            !too_wide && local.iter().product::<u64>() <= most,
            "the device allows no group of {} work-items; its largest has {most}",
            local.iter().join(" x ")
        );
        Ok(local)
    }
}

pub fn fits(bytes: u64, limit: u64, what: &str) -> Result<()> {
    ensure!(bytes <= limit, "this needs {} of {what}, and the device has {}", size(bytes), size(limit));
    Ok(())
}

pub fn local_bytes(launch: &Launch) -> u64 {
    launch.args.iter().map(|arg| if let Arg::Local(bytes) = arg { *bytes } else { 0 }).sum()
}

pub fn look_up(macros: &[(&str, &Literal)], name: &str) -> Option<Literal> {
    macros.iter().find(|(known, _)| *known == name).map(|&(_, value)| value.clone())
}

fn passing(arg: &Arg) -> Passing {
    match arg {
        Arg::Memory(_) => Passing::Buffer,
        Arg::Local(_) => Passing::Local,
        _ => Passing::Value,
    }
}
