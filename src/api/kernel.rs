//! A user's kernel, from a manifest or from code. The code only writes a manifest.
//!
//! That text is hashed into the kernel's fingerprint, which saved runs hold. So it must not change by
//! a byte, and no TOML library chooses its quotes or its order.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use crate::manifest::{Manifest, Mistake};

/// A kernel of your own. Each method sets the manifest's key of that name, as `docs/kernels.md` has them.
///
/// Where a method takes a number, it also takes an expression such as `"N / 4"`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Kernel {
    file: PathBuf,
    /// Without a source, `file` holds the manifest.
    source: Option<String>,
    keys: BTreeMap<String, String>,
    /// In their order, which makes the names of rows and variants.
    choices: Vec<String>,
    args: Vec<Arg>,
    rules: Vec<String>,
}

/// An argument of a [`Kernel`]. Its type is one of OpenCL C, such as `"float4"`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Arg(BTreeMap<&'static str, String>);

/// A string of TOML, whose escapes include those of JSON.
fn text(value: impl Display) -> String {
    serde_json::Value::from(value.to_string()).to_string()
}

fn list(values: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", values.into_iter().map(text).join(", "))
}

impl Kernel {
    /// The manifest at `path`, or all those in a folder. It takes no further settings.
    pub fn from_manifest(path: impl Into<PathBuf>) -> Self {
        Self { file: path.into(), ..Self::default() }
    }

    /// The kernel called `name` in some OpenCL C. Its row is `user/name`.
    pub fn new(name: &str, source: &str) -> Self {
        let kernel = Self { source: Some(source.into()), ..Self::from_manifest(format!("{name}.toml")) };
        kernel.with("source", text(format!("{name}.cl"))).with("kernel", text(name))
    }

    /// The work-items in each of one to three dimensions.
    pub fn global(self, sizes: impl IntoIterator<Item = impl Display>) -> Self {
        self.with("global", list(sizes))
    }

    /// Those of a work-group. Without them, the driver chooses.
    pub fn local(self, sizes: impl IntoIterator<Item = impl Display>) -> Self {
        self.with("local", list(sizes))
    }

    /// Adds the next argument.
    pub fn arg(mut self, arg: Arg) -> Self {
        self.args.push(arg);
        self
    }

    /// The floating-point operations of one launch.
    pub fn flops(self, count: impl Display) -> Self {
        self.with("flops", text(count))
    }

    /// The bytes that one launch reads and writes.
    pub fn bytes(self, count: impl Display) -> Self {
        self.with("bytes", text(count))
    }

    /// Options for the compiler.
    pub fn options(self, options: &str) -> Self {
        self.with("options", text(options))
    }

    /// Empties the caches before each launch.
    pub fn cold(self) -> Self {
        self.with("cold", "true".into())
    }

    /// A kernel in the same source, with the same arguments, that gives the right outputs.
    pub fn reference(self, kernel: &str, global: impl IntoIterator<Item = impl Display>) -> Self {
        self.with("reference", format!("{{ kernel = {}, global = {} }}", text(kernel), list(global)))
    }

    /// Adds a macro that has a row for each of its values.
    pub fn size(mut self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        self.choices.push(format!("sizes.{} = {}", text(name), list(values)));
        self
    }

    /// Adds a macro whose values are searched for the fastest.
    pub fn tune(mut self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        self.choices.push(format!("tune.{} = {}", text(name), list(values)));
        self
    }

    /// Leaves out the variants that do not meet a condition.
    pub fn require(mut self, condition: &str) -> Self {
        self.rules.push(condition.into());
        self
    }

    fn with(mut self, key: &str, value: String) -> Self {
        self.keys.insert(key.into(), value);
        self
    }

    pub(super) fn manifests(&self) -> Result<Vec<Arc<Manifest>>, Mistake> {
        let arg = |Arg(keys): &Arg| {
            format!("{{ {} }}", keys.iter().map(|(key, value)| format!("{key} = {value}")).join(", "))
        };
        let lists = [
            format!("args = [{}]", self.args.iter().map(arg).join(", ")),
            format!("require = {}", list(&self.rules)),
        ];
        let mut lines = self
            .keys
            .iter()
            .map(|(key, value)| format!("{key} = {value}"))
            .chain(lists)
            .chain(self.choices.clone());
        let has_settings = self.keys.len() + self.choices.len() + self.args.len() + self.rules.len() > 0;
        match &self.source {
            Some(source) => match Manifest::of_text(&self.file, lines.join("\n"), source) {
                Ok(manifest) => Ok(vec![manifest]),
                Err(mut mistake) => {
                    // The lines are of a text that the caller never sees.
                    (mistake.file, mistake.line) = (self.file.with_extension(""), None);
                    Err(mistake)
                }
            },
            None if has_settings => {
                Err(Mistake::in_file(&self.file, "a kernel from a manifest takes no further settings"))
            }
            None => Manifest::read_all(std::slice::from_ref(&self.file), &[]),
        }
    }
}

impl Arg {
    /// A buffer of `count` random elements.
    pub fn input(kind: &str, count: impl Display) -> Self {
        Self::of(kind).with("count", text(count)).fill("random")
    }

    /// A buffer with the numbers of a `.npy` file.
    pub fn file(kind: &str, path: impl AsRef<Path>) -> Self {
        Self::of(kind).with("file", text(path.as_ref().display()))
    }

    /// A buffer of `count` elements that the kernel writes, and that is checked. With a [fill](Arg::fill),
    /// the kernel works on it in place.
    pub fn output(kind: &str, count: impl Display) -> Self {
        Self::of(kind).with("count", text(count)).with("output", "true".into())
    }

    /// A scalar, or a vector with this value in every lane.
    pub fn value(kind: &str, value: impl Display) -> Self {
        Self::of(kind).with("value", text(value))
    }

    /// Local memory for `count` elements.
    pub fn local(kind: &str, count: impl Display) -> Self {
        Self::of(kind).with("local", text(count))
    }

    /// Fills a buffer with a number, with `"random"` numbers, or with each number's `"index"`.
    pub fn fill(self, fill: impl Display) -> Self {
        self.with("fill", text(fill))
    }

    /// Checks an output against a `.npy` file.
    pub fn expected(self, path: impl AsRef<Path>) -> Self {
        self.with("expected", text(path.as_ref().display()))
    }

    /// Allows an output this error, as a share of its values.
    pub fn tolerance(self, share: f64) -> Self {
        self.with("tolerance", format!("{share:?}"))
    }

    /// Allows each element of an output an `absolute` error, plus a `relative` one times its right value.
    pub fn within(self, absolute: f64, relative: f64) -> Self {
        self.with("tolerance", format!("{{ absolute = {absolute:?}, relative = {relative:?} }}"))
    }

    /// States that most of an output is meant to be unwritten, unchanged or NaN.
    pub fn partial(self) -> Self {
        self.with("partial", "true".into())
    }

    /// States whether all drivers must give the same output. They must, unless this says otherwise.
    pub fn portable(self, is_portable: bool) -> Self {
        self.with("portable", is_portable.to_string())
    }

    fn of(kind: &str) -> Self {
        Self(BTreeMap::new()).with("type", text(kind))
    }

    fn with(mut self, key: &'static str, value: String) -> Self {
        self.0.insert(key, value);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fingerprint_of_a_kernel_in_code_is_that_of_saved_runs() {
        let kernel =
            Kernel::new("k", "// k").global(["N"]).options("-DA=\"b\"").tune("T", [1, 2]).size("N", [64]);
        let kernel =
            kernel.arg(Arg::output("float", "N").tolerance(1e-5)).reference("r", [1]).require("T < 2");
        let case = kernel.manifests().unwrap()[0].cases().next().unwrap();
        assert_eq!(case.fingerprint(), "k2139558cf471");
    }
}
