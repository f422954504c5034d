//! The mistakes that a manifest shows without a device.

use std::ops::Range;

use itertools::Itertools;
use toml::Spanned;

use super::expression::Expression;
use super::keys::{Argument, Fill, Keys, LaunchKeys};
use super::space::Space;
use super::{ManifestFiles, Mistake};
use crate::device::queries;

const MAX_ARGUMENTS: usize = 256;
const MAX_LAUNCHES: usize = 1000;

pub struct Rules<'a> {
    pub texts: &'a ManifestFiles,
    pub keys: &'a Keys,
    pub sizes: &'a Space,
    pub tune: &'a Space,
}

impl Rules<'_> {
    pub fn check(&self) -> Result<(), Mistake> {
        let keys = self.keys;
        let has_output = keys.arguments().any(|argument| argument.output);
        let mut names = keys.arguments().filter_map(|argument| argument.name.as_ref());
        let of_arguments = [
            (keys.arguments().len() <= MAX_ARGUMENTS, &*format!("the limit is {MAX_ARGUMENTS} arguments")),
            (keys.calls().count() <= MAX_LAUNCHES, &*format!("the limit is {MAX_LAUNCHES} launches")),
            (has_output, "no buffer has `output = true`, so nothing could be checked"),
            (names.all_unique(), "two arguments have one name"),
        ];
        self.require(keys.args.span(), &of_arguments)?;
        for (name, values) in &keys.tune {
            self.require(values.span(), &[(!self.sizes.has(name), "this name is also a size")])?;
        }
        keys.calls().try_for_each(|call| self.check_call(call))?;
        for (index, argument) in keys.args.get_ref().iter().enumerate() {
            self.check_argument(index, argument)?;
        }
        keys.require.iter().try_for_each(|rule| self.check_names(rule.span(), [rule.get_ref()]))?;
        for work in [&keys.flops, &keys.operations, &keys.bytes].into_iter().flatten() {
            self.check_names(work.span(), [work.get_ref()])?;
            let is_fixed = !self.tune.is_used_by(work.get_ref());
            let has_one_count = keys.flops.is_none() || keys.operations.is_none();
            let rules = [
                (is_fixed, "the work cannot depend on a tuning parameter, or more of it would look faster"),
                (has_one_count, "give `flops` or `operations`, and not both"),
            ];
            self.require(work.span(), &rules)?;
        }
        Ok(())
    }

    fn check_call(&self, call: &LaunchKeys) -> Result<(), Mistake> {
        for sizes in [&call.global].into_iter().chain(&call.local) {
            let count = sizes.get_ref().len();
            let rules = [
                ((1..=3).contains(&count), "a range has one to three sizes"),
                (count == call.global.get_ref().len(), "`local` needs as many sizes as `global`"),
            ];
            self.require(sizes.span(), &rules)?;
            self.check_names(sizes.span(), sizes.get_ref())?;
        }
        call.args.iter().flatten().try_for_each(|name| {
            let cause = format!("no argument has name = \"{}\"", name.get_ref());
            self.require(name.span(), &[(self.keys.index_of(name.get_ref()).is_some(), &cause)])
        })
    }

    fn check_argument(&self, index: usize, spanned: &Spanned<Argument>) -> Result<(), Mistake> {
        let argument = spanned.get_ref();
        let Argument { output, .. } = *argument;
        let kinds = argument.kind.all(&self.keys.sizes);
        let kinds = kinds.map_err(|cause| self.texts.mistake(spanned.span(), cause))?;
        let has_size = argument.count.is_some() || argument.files().next().is_some();
        let forms = [argument.value.is_some(), argument.local.is_some(), has_size];
        let is_checked =
            argument.expected.is_some() || argument.tolerance.is_some() || argument.part.is_some();
        let is_buffer_like = output || argument.has_contents() || argument.restore || argument.repeat;
        let tolerance = argument.tolerance.map(|allowed| allowed.tolerance()).unwrap_or_default();
        let mut extent = argument.count.iter().chain(argument.part.iter().flatten());
        let reference = &self.keys.reference;
        let lacks_answers = !reference.0.is_empty()
            && argument.expected.is_none()
            && !self.keys.is_taken_by(reference, index);
        let rules = [
            (
                forms.iter().filter(|&&form| form).count() == 1,
                "an argument needs one of `value` (a scalar), `local` (local memory) and `count` or `file` (a buffer)",
            ),
            (argument.is_buffer() || !is_buffer_like, "only a buffer can be filled or be an output"),
            (argument.fill.is_none() || argument.file.is_none(), "give `fill` or `file`, and not both"),
            (
                argument.range.is_none() || matches!(argument.fill, Some(Fill::Random)),
                "`range` needs fill = \"random\"",
            ),
            (output || !is_checked, "`expected`, `tolerance` and `part` need `output = true`"),
            (
                output || (!argument.partial && argument.portable.is_none()),
                "`partial` and `portable` need `output = true`",
            ),
            (
                (0.0..1.0).contains(&tolerance.relative) && (0.0..f64::MAX).contains(&tolerance.absolute),
                "a tolerance is 0 or more, and a relative one is below 1",
            ),
            (
                argument.value.as_ref().is_none_or(|value| {
                    kinds.iter().all(|kind| [1, kind.lanes].contains(&(value.0.len() as u64)))
                }),
                "`value` needs one number, or one for each lane of its type",
            ),
            (
                !output || !extent.any(|size| self.tune.is_used_by(size)),
                "an output's size cannot depend on a tuning parameter",
            ),
            (!output || self.keys.is_taken_by(&self.keys.launches, index), "no launch takes this output"),
            (!output || !lacks_answers, "the reference does not take this output"),
        ];
        self.require(spanned.span(), &rules)?;
        for (name, kind) in argument.files().cartesian_product(&kinds) {
            let held = self.texts.arrays[name.get_ref()].element;
            let cause = format!("{} holds {held}, and the argument's type is {kind}", name.get_ref());
            self.require(name.span(), &[(held == kind.element, &cause)])?;
        }
        self.check_names(spanned.span(), argument.expressions())
    }

    fn check_names<'a>(
        &self,
        span: Range<usize>,
        expressions: impl IntoIterator<Item = &'a Expression>,
    ) -> Result<(), Mistake> {
        let is_limit = |name| queries::all().any(|query| query.1 == name);
        let mut names = expressions.into_iter().flat_map(Expression::names);
        let Some(unknown) =
            names.find(|&name| !self.sizes.has(name) && !self.tune.has(name) && !is_limit(name))
        else {
            return Ok(());
        };
        let known = self.sizes.names().chain(self.tune.names()).map(|name| format!("{name}, ")).join("");
        let cause = format!(
            "`{unknown}` is not known. An expression may use {known}the device's limits, such as CL_DEVICE_LOCAL_MEM_SIZE. A `fill` may also be random or index"
        );
        Err(self.texts.mistake(span, cause))
    }

    fn require(&self, span: Range<usize>, rules: &[(bool, &str)]) -> Result<(), Mistake> {
        let broken = rules.iter().find(|(holds, _)| !holds);
        broken.map_or(Ok(()), |(_, cause)| Err(self.texts.mistake(span, cause)))
    }
}
