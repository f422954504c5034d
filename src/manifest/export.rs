//! Writes a plan as a manifest with its files, so that it runs without the benchmark that made it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{Case, npy, settings_of};
use crate::plan::{
    Arg, Command, Element, Launch, Memory, Output, Parameter, Plan, Source, Type, Unsupported, require,
};
use crate::units::{MIB, Unit};

/// Answers that do not repeat are left out beyond this size.
const LARGEST_ANSWERS: u64 = 16 * MIB;

/// The name and the contents of each file.
pub type Files = Vec<(String, Vec<u8>)>;

/// Text as a string of TOML, whose escapes include those of JSON.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A built-in benchmark's plan on its way to becoming files.
pub struct Export<'a> {
    plan: &'a Plan,
    iterations: u64,
    /// What a driver tells of each kernel, by its name.
    parameters: &'a HashMap<String, Vec<Parameter>>,
    files: Files,
    sources: Vec<&'a Source>,
    /// The entries of `args`, their names, and the name that each allocation has there.
    args: Vec<String>,
    names: HashSet<String>,
    buffers: HashMap<usize, String>,
}

impl<'a> Export<'a> {
    /// An export in which the kernel's loop, if it has one, makes `iterations` trips.
    pub fn new(plan: &'a Plan, iterations: u64, parameters: &'a HashMap<String, Vec<Parameter>>) -> Self {
        let (files, sources, args, names, buffers) = Default::default();
        Self { plan, iterations, parameters, files, sources, args, names, buffers }
    }

    /// The manifest `stem.toml` and all that it names. `title` becomes its first comment, and a
    /// side's `options` join the kernel's own.
    pub fn files(mut self, stem: &str, title: &str, unit: Unit, options: &str) -> Result<Files, Unsupported> {
        let plan = self.plan;
        let has_buffers_only = plan.memory.iter().all(|memory| matches!(memory, Memory::Device(_)));
        require(has_buffers_only, "a manifest cannot describe its image")?;
        let (timed, setup) = (self.calls(&plan.timed), self.calls(&plan.setup));
        let key = match unit {
            Unit::Gflops => "flops",
            Unit::Gbps => "bytes",
            _ => "operations",
        };
        let lines = [
            title.lines().map(|line| format!("# {line}\n")).join(""),
            "source = \"kernel.cl\"\n".into(),
            format!("options = {}\n", joined(&self.sources[0].options, options)),
            format!("{key} = {}\n", plan.amount(self.iterations)),
            // Margins would move the buffers against each other, and a GPU's caches feel that.
            "guard = false\n".into(),
            list("setup", &setup),
            list("launches", &timed),
            list("args", &self.args),
        ];
        self.files.push((format!("{stem}.toml"), lines.concat().into()));
        Ok(self.files)
    }

    fn calls(&mut self, commands: &'a [Command]) -> Vec<String> {
        commands.iter().filter_map(Command::launch).map(|launch| self.call(launch)).collect()
    }

    fn call(&mut self, launch: &'a Launch) -> String {
        let index =
            self.sources.iter().position(|known| **known == launch.source).unwrap_or(self.sources.len());
        let file = if index == 0 { "kernel.cl".into() } else { format!("kernel-{}.cl", index + 1) };
        let source = if index == 0 { String::new() } else { format!("source = \"{file}\", ") };
        if index == self.sources.len() {
            self.sources.push(&launch.source);
            self.files.push((file, launch.source.text.clone().into()));
        }
        let parameters = self.parameters.get(&launch.kernel);
        let names = launch.args.iter().enumerate();
        let names = names
            .map(|(index, arg)| self.argument(arg, parameters.and_then(|all| all.get(index))))
            .collect_vec();
        let local =
            launch.range.local.as_ref().map(|local| format!(", local = {local:?}")).unwrap_or_default();
        format!(
            "{source}kernel = {:?}, global = {:?}{local}, args = {names:?}",
            launch.kernel, launch.range.global
        )
    }

    /// Adds an entry to `args`, unless it is there, and gives its name.
    fn argument(&mut self, arg: &Arg, parameter: Option<&Parameter>) -> String {
        if let Arg::Memory(memory) = arg
            && let Some(name) = self.buffers.get(memory)
        {
            return name.clone();
        }
        let wanted = parameter.map_or("arg", |parameter| &parameter.name);
        let mut names =
            [wanted.to_owned()].into_iter().chain((2..).map(|number| format!("{wanted}_{number}")));
        let name = names.find(|name| self.names.insert(name.clone())).expect("there are always more");
        let told: Option<Type> = parameter.and_then(|parameter| parameter.type_name.parse().ok());
        let entry = match arg {
            Arg::Memory(memory) => {
                self.buffers.insert(*memory, name.clone());
                self.buffer(*memory, &name, told.map(|kind| kind.element))
            }
            Arg::Local(bytes) => {
                let element = told.map_or(Element::Uchar, |kind| kind.element);
                format!("type = \"{element}\", local = {}", bytes / element.bytes() as u64)
            }
            Arg::Value(bytes) => value(bytes, told),
            Arg::Trips | Arg::Salt => value(&(self.iterations as u32).to_ne_bytes(), told),
        };
        self.args.push(format!("name = {name:?}, {entry}"));
        name
    }

    fn buffer(&mut self, memory: usize, name: &str, told: Option<Element>) -> String {
        let (plan, bytes) = (self.plan, self.plan.memory[memory].bytes());
        let output = plan.outputs.iter().find(|output| output.memory == memory);
        let element = told.or(output.map(|output| output.element)).unwrap_or(Element::Uint);
        let each = element.bytes() as u64;
        let mut entry = format!("type = \"{element}\", count = {}, repeat = true", bytes / each);
        let pattern = plan.commands().find_map(|command| match command {
            Command::Fill(index, pattern) if *index == memory => Some(pattern),
            _ => None,
        });
        if let Some(pattern) = pattern {
            entry += &self.array("file", name, element, pattern, bytes);
        } else if output.is_some_and(Output::is_accumulated) {
            entry += ", fill = 0";
        }
        let Some(output) = output else { return entry };
        let tolerance = output.tolerance.unwrap_or_default();
        entry += &format!(
            ", output = true, tolerance = {{ absolute = {:?}, relative = {:?} }}",
            tolerance.absolute, tolerance.relative
        );
        if output.words * 4 != bytes {
            entry += &format!(", part = [{}, {}]", output.offset * 4 / each, output.words * 4 / each);
        }
        match self.answers(output) {
            Some(words) => {
                entry
                    + &self.array(
                        "expected",
                        &format!("{name}-expected"),
                        element,
                        bytemuck::cast_slice(&words),
                        output.words * 4,
                    )
            }
            None => entry,
        }
    }

    /// The right words, or one period of them. Where OpenCL allows several, drivers check each other.
    fn answers(&self, output: &Output) -> Option<Vec<u32>> {
        let answers = output.models.iter().map(|model| model(self.iterations)).all_equal_value().ok()?;
        if answers.step == 0 {
            return Some(answers.first.to_vec());
        }
        (output.words * 4 <= LARGEST_ANSWERS)
            .then(|| (0..output.words).map(|index| answers.word(index)).collect())
    }

    /// Adds a file with a pattern that repeats through `bytes`, and gives the key that names it.
    fn array(&mut self, key: &str, name: &str, element: Element, pattern: &[u8], bytes: u64) -> String {
        let mut whole =
            pattern.repeat(if pattern.len().is_multiple_of(element.bytes()) { 1 } else { element.bytes() });
        whole.truncate(bytes as usize);
        self.files.push((format!("{name}.npy"), npy::file(element, whole)));
        format!(", {key} = \"{name}.npy\"")
    }
}

fn joined(options: &str, more: &str) -> String {
    quoted(format!("{options} {more}").trim())
}

fn list(key: &str, entries: &[String]) -> String {
    let lines = entries.iter().map(|entry| format!("    {{ {entry} }},\n")).join("");
    if entries.is_empty() { lines } else { format!("{key} = [\n{lines}]\n") }
}

fn value(bytes: &[u8], told: Option<Type>) -> String {
    let element = if bytes.len().is_multiple_of(4) { Element::Uint } else { Element::Uchar };
    let kind = told.unwrap_or(Type { element, lanes: (bytes.len() / element.bytes()) as u64 });
    let lane = |bytes| match kind.element {
        element if element.is_float() => format!("{:?}", element.value(bytes)).to_lowercase(),
        // TOML's own integers end at 2^63.
        Element::Ulong => quoted(&kind.element.text(bytes)),
        element => element.text(bytes),
    };
    let lanes = bytes.chunks(kind.element.bytes()).take(kind.lanes as usize).map(lane).join(", ");
    format!("type = \"{kind}\", value = {}", if kind.lanes == 1 { lanes } else { format!("[{lanes}]") })
}

impl Case {
    /// The manifest at this row's sizes and with one variant, its sources with their includes, and its arrays.
    /// A side's `options` join the manifest's own.
    pub fn files(&self, variant: &str, options: &str) -> Result<Files, Unsupported> {
        let (keys, texts) = (&self.manifest.keys, &self.manifest.texts);
        let (mut files, mut edits) = (Files::new(), Vec::new());
        for (name, number) in keys.sources().zip(1..) {
            let file = if number == 1 { "kernel.cl".into() } else { format!("kernel-{number}.cl") };
            edits.push((name.span(), quoted(&file)));
            files.push((file, texts.sources[name.get_ref()].clone().into()));
        }
        for (name, number) in keys.arrays().zip(1..) {
            let (array, file) = (&texts.arrays[name.get_ref()], format!("array-{number}.npy"));
            edits.push((name.span(), quoted(&file)));
            files.push((file, npy::file(array.element, array.read()?)));
        }
        let sizes = self.manifest.sizes.name_of(&self.sizes);
        for (name, value) in settings_of(&sizes).chain(settings_of(variant)) {
            let listed = keys.sizes.get(name).or(keys.tune.get(name)).expect("the name is the manifest's");
            let value = if value.parse::<f64>().is_ok() { value.into() } else { quoted(value) };
            edits.push((listed.span(), format!("[{value}]")));
        }
        match &keys.options {
            _ if options.is_empty() => (),
            Some(written) => edits.push((written.span(), joined(written.get_ref(), options))),
            None => edits.push((0..0, format!("options = {}\n", quoted(options)))),
        }
        let mut manifest = texts.manifest.clone();
        for (span, text) in edits.into_iter().sorted_by_key(|(span, _)| span.start).rev() {
            manifest.replace_range(span, &text);
        }
        files.push((format!("{}.toml", self.manifest.name()), manifest.into()));
        Ok(files)
    }
}
