//! Writes a plan as a manifest with its files, so that it runs without the benchmark that made it.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use toml_edit::{Array, DocumentMut, InlineTable, Table, Value, value};

use super::expression::Literal;
use super::{Case, npy};
use crate::plan::{
    Arg, Command, Element, Launch, Memory, Output, Parameter, Plan, Source, Tolerance, Type, Unsupported,
    require, split_options,
};
use crate::units::{MIB, Unit};

/// Answers that do not repeat are left out beyond this size.
const LARGEST_ANSWERS: u64 = 16 * MIB;

/// The folder of a user's sources, if they include anything.
const TREE: &str = "source";

pub type Files = Vec<(String, Vec<u8>)>;

/// A built-in benchmark's plan on its way to becoming files.
pub struct Export<'a> {
    plan: &'a Plan,
    iterations: u64,
    /// What a driver tells of each kernel, by its name.
    parameters: &'a HashMap<String, Vec<Parameter>>,
    files: Files,
    sources: Vec<&'a Source>,
    /// The entries of `args`, their names, and the name that each allocation has there.
    args: Vec<InlineTable>,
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
    /// side's `options` are added to the kernel's.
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
        let mut manifest = DocumentMut::new();
        manifest["source"] = value(source_file(0));
        manifest["options"] = value(joined(&self.sources[0].options, options));
        manifest[key] = value(plan.amount(self.iterations) as i64);
        // Margins would move the buffers against each other, and a GPU's caches feel that.
        manifest["guard"] = value(false);
        let lists = [("setup", setup), ("launches", timed), ("args", self.args)];
        for (key, entries) in lists.into_iter().filter(|(_, entries)| !entries.is_empty()) {
            manifest[key] = value(one_per_line(entries));
        }
        let comments = title.lines().map(|line| format!("# {line}\n")).join("");
        self.files.push((format!("{stem}.toml"), format!("{comments}{manifest}").into()));
        Ok(self.files)
    }

    fn calls(&mut self, commands: &'a [Command]) -> Vec<InlineTable> {
        commands.iter().filter_map(Command::launch).map(|launch| self.call(launch)).collect()
    }

    fn call(&mut self, launch: &'a Launch) -> InlineTable {
        let index =
            self.sources.iter().position(|known| **known == launch.source).unwrap_or(self.sources.len());
        if index == self.sources.len() {
            self.sources.push(&launch.source);
            self.files.push((source_file(index), launch.source.text.clone().into()));
        }
        let mut entry = InlineTable::from_iter((index > 0).then(|| ("source", source_file(index))));
        entry.insert("kernel", launch.kernel.as_str().into());
        entry.insert("global", integers(&launch.range.global));
        entry.extend(launch.range.local.as_ref().map(|local| ("local", integers(local))));
        let parameters = self.parameters.get(&launch.kernel).map_or_default(Vec::as_slice);
        let names =
            launch.args.iter().enumerate().map(|(index, arg)| self.argument(arg, parameters.get(index)));
        entry.insert("args", names.collect());
        entry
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
        let mut entry = InlineTable::from_iter([("name", &name)]);
        match arg {
            Arg::Memory(memory) => {
                self.buffers.insert(*memory, name.clone());
                entry.extend(self.buffer(*memory, &name, told.map(|kind| kind.element)));
            }
            Arg::Local(bytes) => {
                let element = told.map_or(Element::Uchar, |kind| kind.element);
                entry.insert("type", element.to_string().into());
                entry.insert("local", integer(bytes / element.bytes() as u64));
            }
            Arg::Value(bytes) => entry.extend(by_value(bytes, told)),
            Arg::Trips | Arg::Salt => entry.extend(by_value(&(self.iterations as u32).to_ne_bytes(), told)),
        }
        self.args.push(entry);
        name
    }

    fn buffer(&mut self, memory: usize, name: &str, told: Option<Element>) -> InlineTable {
        let (plan, bytes) = (self.plan, self.plan.memory[memory].bytes());
        let output = plan.outputs.iter().find(|output| output.memory == memory);
        let element = told.or(output.map(|output| output.element)).unwrap_or(Element::Uint);
        let each = element.bytes() as u64;
        let mut entry = InlineTable::from_iter([("type", element.to_string())]);
        entry.extend([("count", integer(bytes / each)), ("repeat", true.into())]);
        let pattern = plan.commands().find_map(|command| match command {
            Command::Fill(index, pattern) if *index == memory => Some(pattern),
            _ => None,
        });
        if let Some(pattern) = pattern {
            entry.insert("file", self.array(format!("{name}.npy"), element, pattern, bytes));
        } else if output.is_some_and(Output::is_accumulated) {
            entry.insert("fill", 0.into());
        }
        let Some(output) = output else { return entry };
        let Tolerance { absolute, relative } = output.tolerance.unwrap_or_default();
        entry.insert("output", true.into());
        entry.insert(
            "tolerance",
            Value::from_iter([("absolute", float(absolute)), ("relative", float(relative))]),
        );
        if output.words * 4 != bytes {
            entry.insert("part", integers(&[output.offset * 4 / each, output.words * 4 / each]));
        }
        if let Some(words) = self.answers(output) {
            let file = format!("{name}-expected.npy");
            entry.insert(
                "expected",
                self.array(file, element, bytemuck::cast_slice(&words), output.words * 4),
            );
        }
        entry
    }

    /// The right words, or one period of them. Where OpenCL allows several, drivers check each other.
    fn answers(&self, output: &Output) -> Option<Vec<u32>> {
        let answers = output.models().iter().map(|model| model(self.iterations)).all_equal_value().ok()?;
        if answers.step == 0 {
            return Some(answers.first.to_vec());
        }
        (output.words * 4 <= LARGEST_ANSWERS)
            .then(|| (0..output.words).map(|index| answers.word(index)).collect())
    }

    /// Adds a file with a pattern that repeats through `bytes`, and gives its name.
    fn array(&mut self, file: String, element: Element, pattern: &[u8], bytes: u64) -> Value {
        let mut whole =
            pattern.repeat(if pattern.len().is_multiple_of(element.bytes()) { 1 } else { element.bytes() });
        whole.truncate(bytes as usize);
        self.files.push((file.clone(), npy::file(element, whole)));
        file.into()
    }
}

fn source_file(index: usize) -> String {
    if index == 0 { "kernel.cl".into() } else { format!("kernel-{}.cl", index + 1) }
}

fn joined(options: &str, more: &str) -> Value {
    format!("{options} {more}").trim().into()
}

fn one_per_line(entries: Vec<InlineTable>) -> Array {
    let mut list =
        Array::from_iter(entries.into_iter().map(|entry| Value::from(entry).decorated("\n    ", "")));
    list.set_trailing_comma(true);
    list.set_trailing("\n");
    list
}

/// TOML's integers end at 2^63, and a manifest takes larger ones in quotes.
fn integer(whole: impl Into<i128>) -> Value {
    let whole = whole.into();
    i64::try_from(whole).map_or_else(|_| whole.to_string().into(), Value::from)
}

fn integers(numbers: &[u64]) -> Value {
    numbers.iter().copied().map(integer).collect()
}

/// With an exponent where that is shorter, which `Value::from` never writes.
fn float(number: f64) -> Value {
    format!("{number:?}").to_lowercase().parse().expect("TOML spells floats as Rust does")
}

fn by_value(bytes: &[u8], told: Option<Type>) -> [(&'static str, Value); 2] {
    let element = if bytes.len().is_multiple_of(4) { Element::Uint } else { Element::Uchar };
    let kind = told.unwrap_or(Type { element, lanes: (bytes.len() / element.bytes()) as u64 });
    let lane = |bytes| match kind.element {
        element if element.is_float() => float(element.value(bytes)),
        element => integer(element.text(bytes).parse::<i128>().expect("it is an integer")),
    };
    let lanes = bytes.chunks(kind.element.bytes()).take(kind.lanes as usize).map(lane);
    [("type", kind.to_string().into()), ("value", lanes.exactly_one().unwrap_or_else(Value::from_iter))]
}

impl Case {
    /// The manifest at this row's sizes and with one variant, its sources, their headers and its arrays.
    /// A side's `options` are added to the manifest's.
    pub fn files(&self, variant: &str, options: &str) -> Result<Files, Unsupported> {
        let (keys, texts) = (&self.manifest.keys, &self.manifest.texts);
        let (mut files, mut edits) = (Files::new(), Vec::new());
        let mut options = options.to_owned();
        if let Some(tree) = &texts.tree {
            files.extend(
                tree.files.iter().map(|(path, text)| (format!("{TREE}/{path}"), text.clone().into())),
            );
            edits.extend(
                keys.sources()
                    .map(|name| (name.span(), format!("{TREE}/{}", tree.sources[name.get_ref()]).into())),
            );
            options.extend(tree.searched.iter().map(|folder| format!(" -I \"{TREE}/{folder}\"")));
        } else {
            for (index, name) in keys.sources().enumerate() {
                edits.push((name.span(), source_file(index).into()));
                files.push((source_file(index), texts.marked(name.get_ref()).into()));
            }
        }
        for (name, number) in keys.arrays().zip(1..) {
            let (array, file) = (&texts.arrays[name.get_ref()], format!("array-{number}.npy"));
            edits.push((name.span(), Value::from(&file)));
            files.push((file, npy::copy(array)?));
        }
        for (name, literal) in self.macros(&self.point(variant)) {
            let listed = keys.sizes.get(name).or(keys.tune.get(name)).expect("the name is the manifest's");
            let only = match literal {
                Literal::Whole(whole) => integer(*whole),
                Literal::Real(real) => float(*real),
                Literal::Word(word) => word.into(),
            };
            edits.push((listed.span(), Value::from_iter([only])));
        }
        let mut manifest = String::new();
        match &keys.options {
            _ if options.is_empty() => (),
            Some(written) => {
                edits.push((written.span(), joined(&split_options(written.get_ref()).1, &options)))
            }
            None => manifest = DocumentMut::from(Table::from_iter([("options", options.trim())])).to_string(),
        }
        // All else stays as the user wrote it.
        let mut copied = 0;
        for (span, value) in edits.into_iter().sorted_by_key(|(span, _)| span.start) {
            manifest += &format!("{}{value}", &texts.manifest[copied..span.start]);
            copied = span.end;
        }
        manifest += &texts.manifest[copied..];
        files.push((format!("{}.toml", self.manifest.name()), manifest.into()));
        Ok(files)
    }
}
