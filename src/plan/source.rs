//! Puts a program together from kernel files and the constants that a plan gives them.

use std::fmt::Display;
use std::path::PathBuf;

use itertools::Itertools;

const PARAMETERS_OPTION: &str = " -cl-kernel-arg-info";

/// The text of a program and its build options.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Source {
    /// The definitions, followed by the kernel files.
    pub text: String,
    /// Options for the compiler.
    pub options: String,
    /// The folder with copies of the files that it includes, which messages leave out.
    pub folder: Option<String>,
}

impl Source {
    /// A program that works on vectors of `width` lanes. It can use `WIDTH`, the type `WORDS` of
    /// that many `uint`, their `LANE_NUMBERS`, and `LANE_SUM(v)`.
    pub fn with_width(width: u64) -> Self {
        let lanes = (0..width)
            .map(|lane| if width == 1 { "(v)".into() } else { format!("(v).s{lane:x}") })
            .join(" + ");
        Self::default()
            .define("WIDTH", width)
            .vector("WORDS", "uint", width)
            .define("LANE_NUMBERS", format!("((WORDS)({}))", (0..width).join(", ")))
            .define("LANE_SUM(v)", format!("({lanes})"))
    }

    /// Defines a macro.
    pub fn define(self, name: &str, value: impl Display) -> Self {
        self.append(&format!("#define {name} {value}"))
    }

    /// Defines the type `NAME` of `width` lanes, with `AS_NAME` and `CONVERT_NAME`.
    pub fn vector(self, name: &str, scalar: &str, width: u64) -> Self {
        let vector = if width == 1 { scalar.to_owned() } else { format!("{scalar}{width}") };
        self.define(name, &vector)
            .define(&format!("AS_{name}"), format!("as_{vector}"))
            .define(&format!("CONVERT_{name}"), format!("convert_{vector}"))
    }

    /// Defines `NAME` as `count`, and `FOR_NAME(m)` as `m(0) m(1) ...`. Unlike a pragma, this
    /// unrolls under every compiler.
    pub fn unroll(self, name: &str, count: u64) -> Self {
        let calls = (0..count).map(|index| format!("m({index})")).join(" ");
        self.define(name, count).define(&format!("FOR_{name}(m)"), calls)
    }

    /// Enables an extension.
    pub fn enable(self, extension: &str) -> Self {
        self.append(&format!("#pragma OPENCL EXTENSION {extension} : enable"))
    }

    /// Asks for the newest OpenCL C of a device with this version of OpenCL, from 2.0 on.
    pub fn modern(self, version: (u32, u32)) -> Self {
        let option = if version >= (3, 0) { "-cl-std=CL3.0" } else { "-cl-std=CL2.0" };
        Self { options: option.into(), ..self }
    }

    /// Has a device with this version of OpenCL keep the names and types of the kernels' parameters.
    pub fn telling_parameters(self, version: (u32, u32)) -> Self {
        let option = if version >= (1, 2) { PARAMETERS_OPTION } else { "" };
        Self { options: self.options + option, ..self }
    }

    /// Whether the driver can be asked about the kernels' parameters. OpenCL 1.1 has no such call.
    pub fn tells_parameters(&self) -> bool {
        self.options.contains(PARAMETERS_OPTION)
    }

    /// Appends a kernel file.
    pub fn append(mut self, text: &str) -> Self {
        self.text.extend([text, "\n"]);
        self
    }
}

/// The folders that `-I` names among a compiler's options, and the other options as they are written.
pub fn split_options(options: &str) -> (Vec<PathBuf>, String) {
    let mut quote = None;
    let is_between_words = |c: char| {
        quote = match quote {
            None => Some(c).filter(|c| "\"'".contains(*c)),
            Some(opening) => (c != opening).then_some(opening),
        };
        quote.is_none() && c.is_whitespace()
    };
    let mut words = options.split(is_between_words).filter(|word| !word.is_empty());
    let (mut folders, mut others) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        match word.strip_prefix("-I") {
            Some("") => folders.extend(words.next()),
            Some(folder) => folders.push(folder),
            None => others.push(word),
        }
    }
    (folders.iter().map(|folder| folder.trim_matches(['"', '\'']).into()).collect(), others.join(" "))
}
