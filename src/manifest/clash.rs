//! Explains a build that fails because the source declares a name that the manifest makes a macro.

use itertools::Itertools;

use super::{Manifest, Mistake};
use crate::plan::Type;

impl Manifest {
    /// The mistake, if a compiler's `complaint` is about a line such as `int N`, and `N` is a size or a
    /// tuning parameter. Whether the line is compiled at all, only the compiler knows.
    pub fn name_clash(&self, complaint: &str) -> Option<Mistake> {
        let files = match &self.texts.tree {
            Some(tree) => tree.files.iter().map(|(path, text)| (path, text)).collect_vec(),
            None => self.texts.sources.iter().collect(),
        };
        let mut lines = files.into_iter().filter_map(|(path, text)| {
            let number: usize =
                complaint.split_once(&format!("{path}:"))?.1.split(':').next()?.parse().ok()?;
            Some((path, number, text.lines().nth(number.checked_sub(1)?)?))
        });
        lines.find_map(|(path, number, line)| {
            let (name, listed) =
                declared_in(line).find_map(|name| Some((name, self.keys.sizes.get(name).or(self.keys.tune.get(name))?)))?;
            let cause = format!(
                "`{name}` reaches the kernel as a macro, so {path}:{number} cannot also declare it; rename it \
                 here, say to `{name}_VALUE`, and pass an argument with value = \"{name}_VALUE\""
            );
            Some(self.texts.mistake(listed.span(), cause))
        })
    }
}

/// The words that follow a type.
fn declared_in(line: &str) -> impl Iterator<Item = &str> {
    let is_type = |word: &str| {
        word.parse::<Type>().is_ok()
            || word.ends_with("_t")
            || ["unsigned", "const", "restrict"].contains(&word)
    };
    let is_in_declaration = |c: char| c.is_ascii_alphanumeric() || "_* \t".contains(c);
    line.split(move |c| !is_in_declaration(c)).flat_map(move |part| {
        let words = part.split([' ', '\t', '*']).filter(|word| !word.is_empty());
        words.array_windows().filter(move |[before, _]| is_type(before)).map(|[_, word]| word)
    })
}
