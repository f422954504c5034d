//! The mistakes that a manifest shows without a device.

use std::ops::Range;

use itertools::Itertools;
use toml::Spanned;

use super::expression::Expression;
use super::keys::{Argument, Fill, LaunchKeys};
use super::{Manifest, Mistake};
use crate::device::queries;

const MAX_ARGUMENTS: usize = 256;
const MAX_LAUNCHES: usize = 1000;

impl Manifest {
    pub(super) fn check_rules(&self) -> Result<(), Mistake> {
        let keys = &self.keys;
        let arguments = || keys.args.get_ref().iter().map(Spanned::get_ref);
        let of_arguments = [
            (arguments().len() <= MAX_ARGUMENTS, &*format!("the limit is {MAX_ARGUMENTS} arguments")),
            (keys.calls().count() <= MAX_LAUNCHES, &*format!("the limit is {MAX_LAUNCHES} launches")),
            (
                arguments().any(|argument| argument.output),
                "no buffer has `output = true`, so nothing could be checked",
            ),
            (
                arguments().filter_map(|argument| argument.name.as_ref()).all_unique(),
                "two arguments have one name",
            ),
        ];
        self.require(keys.args.span(), &of_arguments)?;
        for (name, values) in &keys.tune {
            self.require(values.span(), &[(!self.sizes.has(name), "this name is also a size")])?;
        }
        keys.calls().try_for_each(|call| self.check_call(call))?;
        keys.args
            .get_ref()
            .iter()
            .enumerate()
            .try_for_each(|(index, argument)| self.check_argument(index, argument))?;
        keys.require.iter().try_for_each(|rule| self.check_names(rule.span(), [rule.get_ref()]))?;
        for work in [&keys.flops, &keys.operations, &keys.bytes].into_iter().flatten() {
            self.check_names(work.span(), [work.get_ref()])?;
            let rules = [
                (
                    !self.is_tuned(work.get_ref()),
                    "the work cannot depend on a tuning parameter, or more of it would look faster",
                ),
                (
                    keys.flops.is_none() || keys.operations.is_none(),
                    "give `flops` or `operations`, and not both",
                ),
            ];
            self.require(work.span(), &rules)?;
        }
        Ok(())
    }

    /// The indices of the arguments that a launch takes.
    pub(super) fn indices(&self, call: &LaunchKeys) -> Vec<usize> {
        match &call.args {
            Some(names) => names.iter().filter_map(|name| self.index_of(name.get_ref())).collect(),
            None => (0..self.keys.args.get_ref().len()).collect(),
        }
    }

    pub(super) fn is_taken_by(&self, calls: &[LaunchKeys], index: usize) -> bool {
        calls.iter().any(|call| self.indices(call).contains(&index))
    }

    pub(super) fn is_tuned(&self, expression: &Expression) -> bool {
        expression.names().iter().any(|name| self.tune.has(name))
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.keys.args.get_ref().iter().position(|argument| argument.get_ref().name.as_deref() == Some(name))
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
        match call.args.iter().flatten().find(|name| self.index_of(name.get_ref()).is_none()) {
            Some(name) => {
                Err(self.texts.mistake(name.span(), format!("no argument has name = \"{}\"", name.get_ref())))
            }
            None => Ok(()),
        }
    }

    fn check_argument(&self, index: usize, spanned: &Spanned<Argument>) -> Result<(), Mistake> {
        let argument = spanned.get_ref();
        let Argument { kind, output, .. } = *argument;
        let has_size = argument.count.is_some() || argument.files().next().is_some();
        let forms = [argument.value.is_some(), argument.local.is_some(), has_size];
        let is_checked =
            argument.expected.is_some() || argument.tolerance.is_some() || argument.part.is_some();
        let is_buffer_like = output || argument.has_contents() || argument.restore || argument.repeat;
        let tolerance = argument.tolerance.map(|allowed| allowed.tolerance()).unwrap_or_default();
        let mut extent = argument.count.iter().chain(argument.part.iter().flatten());
        let reference = &self.keys.reference.0;
        let lacks_answers =
            !reference.is_empty() && argument.expected.is_none() && !self.is_taken_by(reference, index);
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
                (0.0..1.0).contains(&tolerance.relative) && (0.0..f64::MAX).contains(&tolerance.absolute),
                "a tolerance is 0 or more, and a relative one is below 1",
            ),
            (
                argument.value.as_ref().is_none_or(|value| [1, kind.lanes].contains(&(value.0.len() as u64))),
                "`value` needs one number, or one for each lane of its type",
            ),
            (
                !output || !extent.any(|size| self.is_tuned(size)),
                "an output's size cannot depend on a tuning parameter",
            ),
            (!output || self.is_taken_by(&self.keys.launches.0, index), "no launch takes this output"),
            (!output || !lacks_answers, "the reference does not take this output"),
        ];
        self.require(spanned.span(), &rules)?;
        for name in argument.files() {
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
        rules
            .iter()
            .find(|(holds, _)| !holds)
            .map_or(Ok(()), |(_, cause)| Err(self.texts.mistake(span, cause)))
    }
}
