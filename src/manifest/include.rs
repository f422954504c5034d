//! Puts a kernel's file and all that it includes into one text.
//!
//! Left to the driver, a header would be in no fingerprint, and some drivers' caches miss its changes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indexmap::IndexSet;
use itertools::Itertools;

use super::read::{MAX_SOURCE_BYTES, read_text};
use crate::units::size;

const DEEPEST: usize = 50;

pub struct Expander<'a> {
    /// The manifest's folder, which all names are relative to.
    home: &'a Path,
    searched: Vec<PathBuf>,
    /// The files that are being expanded.
    open: Vec<PathBuf>,
    /// Those with `#pragma once`.
    once: IndexSet<PathBuf>,
    /// The whole text, and then each branch of a condition that the present line is in.
    branches: Vec<Branch>,
    text: String,
}

#[derive(Default)]
struct Branch {
    /// The files with `#pragma once` that it has included so far.
    included: HashSet<PathBuf>,
    /// Whether it is a header's include guard, which is skipped only if it has been taken before.
    is_guard: bool,
}

impl<'a> Expander<'a> {
    /// An expander that also looks in the folders that `-I` names among `options`.
    pub fn new(home: &'a Path, options: &str) -> Self {
        let searched = split_options(options).0;
        let (open, once, text) = Default::default();
        Self { home, searched, open, once, branches: vec![Branch::default()], text }
    }

    /// The whole text. `#line` keeps the compiler's messages true to the files.
    pub fn expand(mut self, name: &Path, text: &str) -> Result<String> {
        self.append(name, text).map(|()| self.text)
    }

    fn append(&mut self, name: &Path, text: &str) -> Result<()> {
        let identity = self.home.join(name).canonicalize().unwrap_or_else(|_| name.into());
        if self.open.contains(&identity)
            || self.branches.iter().any(|branch| branch.included.contains(&identity))
        {
            return Ok(());
        }
        self.open.push(identity.clone());
        let mark =
            |line| format!("#line {line} \"{}\"\n", name.to_string_lossy().replace(['\\', '"', '\n'], "/"));
        let start = self.text.len();
        self.text += &mark(1);
        let (mut in_comment, mut has_included) = (false, false);
        let guard = include_guard(text).filter(|_| self.open.len() > 1);
        for (line, number) in text.lines().zip(1..) {
            let directive =
                line.trim_start().strip_prefix('#').filter(|_| !in_comment).unwrap_or_default().trim();
            in_comment = ends_in_comment(line, in_comment);
            let rest = if in_comment { "/*\n" } else { "\n" };
            if let Some(wanted) = directive.strip_prefix("include") {
                self.include(name, wanted.trim())?;
                self.text += &(mark(number) + rest);
                has_included = true;
            } else if directive.split_whitespace().take(2).eq(["pragma", "once"]) {
                self.once.insert(identity.clone());
                self.text += rest;
            } else {
                self.text.extend([line, "\n"]);
                // The mark after an include is skipped with its branch.
                if self.ends_a_branch(directive, guard)
                    && has_included
                    && !in_comment
                    && !line.ends_with('\\')
                {
                    self.text += &mark(number + 1);
                }
            }
            if self.text.len() as u64 > MAX_SOURCE_BYTES || self.open.len() > DEEPEST {
                bail!(
                    "its includes take more than {}, or nest more than {DEEPEST} deep",
                    size(MAX_SOURCE_BYTES)
                );
            }
        }
        self.open.pop();
        self.guard(identity, start);
        Ok(())
    }

    fn branch(&mut self) -> &mut Branch {
        self.branches.last_mut().expect("the whole text is one")
    }

    /// Follows a directive into or out of a branch.
    fn ends_a_branch(&mut self, directive: &str, guard: Option<&str>) -> bool {
        let is = |word| directive.starts_with(word);
        let ends = (is("else") || is("elif") || is("endif")) && self.branches.len() > 1;
        if ends && let Some(Branch { included, is_guard: true }) = self.branches.pop() {
            self.branch().included.extend(included);
        }
        if is("if") || (ends && !is("endif")) {
            self.branches.push(Branch { is_guard: guard == Some(directive), ..Branch::default() });
        }
        ends
    }

    /// Only the compiler knows which branch it takes. So a file with `#pragma once`, whose text is all
    /// from `start` on, gets a macro that tells whether it has been included.
    fn guard(&mut self, file: PathBuf, start: usize) {
        let Some(number) = self.once.get_index_of(&file) else { return };
        self.text
            .insert_str(start, &format!("#ifndef CLGAUGE_ONCE_{number}\n#define CLGAUGE_ONCE_{number}\n"));
        self.text += "#endif\n";
        self.branch().included.insert(file);
    }

    /// What cannot be included becomes an `#error`, since a condition may leave it out.
    fn include(&mut self, from: &Path, wanted: &str) -> Result<()> {
        let Some((name, _)) = wanted.strip_prefix(['"', '<']).and_then(|rest| rest.split_once(['"', '>']))
        else {
            self.text += "#error an include needs a name in quotes here, and not a macro\n";
            return Ok(());
        };
        let folders = from.parent().into_iter().chain(self.searched.iter().map(PathBuf::as_path));
        match folders.map(|folder| folder.join(name)).find(|path| self.home.join(path).is_file()) {
            Some(path) => {
                let text = read_text(&self.home.join(&path), MAX_SOURCE_BYTES);
                self.append(&path, &text.with_context(|| path.display().to_string())?)
            }
            None => {
                self.text +=
                    &format!("#error cannot find \"{name}\" beside this file or in a folder of -I\n");
                Ok(())
            }
        }
    }
}

/// The directive `ifndef X`, if a text's directives start with that and `define X`.
fn include_guard(text: &str) -> Option<&str> {
    let directives = text.lines().filter_map(|line| Some(line.trim_start().strip_prefix('#')?.trim()));
    let (first, second) = directives.filter(|directive| !directive.starts_with("pragma")).next_tuple()?;
    let name = first.strip_prefix("ifndef")?.split_whitespace().next()?;
    second.split_whitespace().eq(["define", name]).then_some(first)
}

pub fn split_options(options: &str) -> (Vec<PathBuf>, String) {
    let (mut folders, mut others, mut words) = (Vec::new(), Vec::new(), options.split_whitespace());
    while let Some(word) = words.next() {
        match word.strip_prefix("-I") {
            Some("") => folders.extend(words.next().map(PathBuf::from)),
            Some(folder) => folders.push(folder.into()),
            None => others.push(word),
        }
    }
    (folders, others.join(" "))
}

fn ends_in_comment(line: &str, mut in_comment: bool) -> bool {
    let (mut chars, mut quote) = (line.chars().peekable(), None);
    while let Some(c) = chars.next() {
        match (c, quote) {
            _ if in_comment => in_comment = !(c == '*' && chars.next_if_eq(&'/').is_some()),
            ('\\', Some(_)) => drop(chars.next()),
            (_, Some(_)) => quote = quote.filter(|&opening| opening != c),
            ('"' | '\'', None) => quote = Some(c),
            ('/', None) if chars.peek() == Some(&'/') => break,
            ('/', None) => in_comment = chars.next_if_eq(&'*').is_some(),
            _ => (),
        }
    }
    in_comment
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn headers_are_found_once_and_comments_are_left_alone() {
        let home = tempfile::tempdir().unwrap();
        fs::create_dir(home.path().join("lib")).unwrap();
        fs::write(home.path().join("lib/a.h"), "#pragma once\n#include \"b.h\"\nA").unwrap();
        fs::write(home.path().join("lib/b.h"), "#include \"a.h\"\r\nB").unwrap();
        let source = "#include <a.h>\n # include \"lib/a.h\"\n/*\n#include \"lib/b.h\"\n*/\n#include \"c.h\"";
        let text = Expander::new(home.path(), "-DX -I lib").expand("k.cl".as_ref(), source).unwrap();
        let code: Vec<_> =
            text.lines().filter(|line| !line.is_empty() && !line.starts_with("#line")).skip(2).collect();
        assert_eq!(code[..6], ["B", "A", "#endif", "/*", "#include \"lib/b.h\"", "*/"]);
        assert!(code[6].starts_with("#error cannot find \"c.h\""));
    }

    #[test]
    fn headers_that_all_include_each_other_stay_short_in_a_branch_and_with_guards() {
        for guard in [false, true] {
            let home = tempfile::tempdir().unwrap();
            for header in 0..30 {
                let earlier = (0..header).rev().map(|other| format!("#include \"{other}.h\"\n")).join("");
                let guarded = format!("#ifndef H{header}\n#define H{header}\n{earlier}#endif");
                let text = format!("#pragma once\n{}", if guard { guarded } else { earlier });
                fs::write(home.path().join(format!("{header}.h")), text).unwrap();
            }
            let source = "#if A\n#include \"29.h\"\n#else\n#include \"29.h\"\n#endif";
            let text = Expander::new(home.path(), "").expand("k.cl".as_ref(), source).unwrap();
            assert_eq!(text.matches("#define CLGAUGE_ONCE").count(), 2 * 30);
        }
    }

    #[test]
    fn only_a_mark_outside_of_strings_and_line_comments_opens_a_comment() {
        for (line, opens) in
            [("s = \"/*\";", false), ("s = \"\\\"/*\"; // /*", false), ("c = '\"'; /* \"", true)]
        {
            assert_eq!(ends_in_comment(line, false), opens, "{line}");
        }
        assert!(!ends_in_comment("it's over */ s = \"/*\";", true));
    }
}
