//! Turns a manifest's arguments into memory, its contents, and what is checked of it.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use toml::Spanned;

use super::Mistake;
use super::expression::{Expression, Literal};
use super::keys::{Argument, Fill, WrittenTolerance};
use super::scope::{Scope, fits};
use crate::device::Limits;
use crate::plan::{
    self, Arg, Array, Command, ContentSource, Contents, Element, Expected, Guard, Launch, Memory, Output,
    Source, Transfer, Type,
};
use crate::units::{GIB, KIB};

/// Each buffer is this much longer than asked, so that an overrun does no harm. Behind inputs and
/// outputs it is also caught.
const MARGIN: u64 = 64 * KIB;
/// The checks count words in 32 bits.
const LARGEST_BUFFER: u64 = 16 * GIB - 2 * MARGIN;

/// The parts of a plan that follow from the arguments.
#[derive(Default)]
pub struct Buffers {
    pub args: Vec<Arg>,
    pub memory: Vec<Memory>,
    pub setup: Vec<Command>,
    /// Keeps copies of what the manifest's `setup` has made, to restore it from.
    pub after_setup: Vec<Command>,
    pub restore: Vec<Command>,
    pub outputs: Vec<Output>,
    pub guards: Vec<Guard>,
    pub unfilled: Vec<Guard>,
    /// The inputs and the shapes of the outputs, which tell whether two kernels do the same job.
    pub description: String,
}

impl Buffers {
    pub fn of(scope: &Scope) -> Result<Self, Mistake> {
        let mut buffers = Self::default();
        for (index, argument) in scope.manifest.keys.args.get_ref().iter().enumerate() {
            let bound = BoundArgument::new(scope, index, argument);
            let arg = buffers.add(&bound).map_err(scope.at(argument.span()))?;
            buffers.args.push(arg);
        }
        if scope.manifest.keys.cold {
            buffers.add_eviction(scope).map_err(scope.at(scope.manifest.keys.args.span()))?;
        }
        Ok(buffers)
    }

    fn add(&mut self, bound: &BoundArgument) -> Result<Arg> {
        let BoundArgument { scope, argument, kind, .. } = *bound;
        if let Some(count) = &argument.local {
            let bytes = scope.count(count, 1)? * kind.bytes();
            scope.fits_locally(bytes)?;
            return Ok(Arg::Local(bytes));
        }
        if let Some(numbers) = &argument.value {
            let lanes = bound.encode(&numbers.0)?;
            // A new version may pass as an argument what was a constant.
            if numbers.0.iter().any(|expression| scope.depends_on_device(expression)) {
                bound.describe(&lanes, &mut self.description);
            }
            return Ok(Arg::Value(lanes.into_iter().cycle().take(kind.bytes() as usize).collect()));
        }
        self.add_buffer(bound).map(Arg::Memory)
    }

    fn add_buffer(&mut self, bound: &BoundArgument) -> Result<usize> {
        let BoundArgument { scope, index, argument, .. } = *bound;
        let bytes = bound.bytes()?;
        let largest = scope.limit("CL_DEVICE_MAX_MEM_ALLOC_SIZE").min(LARGEST_BUFFER);
        fits(bytes, largest, "memory in one buffer")?;
        let margin = if scope.manifest.keys.guard == Some(false) { 0 } else { MARGIN };
        let (data_words, all_words) = (bytes.div_ceil(4), (bytes + margin).min(largest).div_ceil(4));
        let memory = self.allocate(all_words * 4, scope)?;
        let is_set_up = scope.manifest.keys.is_taken_by(&scope.manifest.keys.setup, index);
        if !argument.has_contents() && !argument.output && !is_set_up {
            // What an earlier launch left in a scratch buffer must not help a later one.
            self.restore.push(Command::Fill(memory, vec![0]));
            let complaint = "nothing fills this buffer, so the kernel only reads zeros. Give it a `fill` or a \
                             `file`; if it is scratch memory, add `restore = true`";
            self.unfilled
                .extend(bound.may_be_an_input().then(|| bound.guard(memory, 0..data_words, complaint)));
            return Ok(memory);
        }
        self.setup.push(Command::Fill(memory, Output::UNWRITTEN.to_ne_bytes().into()));
        let complaint = "the kernel writes past the end of this buffer";
        self.guards.push(bound.guard(memory, data_words..all_words, complaint));
        let contents = bound.contents(bytes)?;
        bound.describe(&(bytes, contents.as_ref().map(Contents::identity)), &mut self.description);
        // With a `part`, what `setup` makes is taken to lie beside the output.
        let works_in_place =
            argument.output && (contents.is_some() || (is_set_up && argument.part.is_none()));
        let mut filled = memory;
        let is_restored = works_in_place || (argument.restore && (contents.is_some() || is_set_up));
        if is_restored {
            let pristine = self.allocate(data_words * 4, scope)?;
            self.restore.push(Command::Copy(Transfer { from: pristine, to: memory, bytes }));
            if is_set_up {
                self.after_setup.push(Command::Copy(Transfer { from: memory, to: pristine, bytes }));
            } else {
                filled = pristine;
            }
        }
        self.setup.extend(contents.map(|data| Command::Write(filled, data)));
        if argument.output {
            let part = self.add_output(bound, memory, bytes, is_restored)?;
            let complaint =
                "the kernel changes what `setup` made beside the `part`; if it should, add `restore = true`";
            let beside =
                [0..part.start, part.end..data_words].map(|words| bound.guard(memory, words, complaint));
            if is_set_up && !is_restored && margin > 0 {
                self.guards.extend(beside);
            }
            // The check wipes only the part, and the rest could help a later launch.
            if !is_set_up && !is_restored && argument.part.is_some() {
                self.restore.push(Command::Fill(memory, Output::UNWRITTEN.to_ne_bytes().into()));
            }
        } else if !argument.restore {
            let complaint =
                "the kernel changes this input; if it should, add `restore = true` or `output = true`";
            self.guards.push(bound.guard(memory, 0..data_words, complaint));
        }
        Ok(memory)
    }

    /// Gives the words of the buffer that are the output.
    fn add_output(
        &mut self,
        bound: &BoundArgument,
        memory: usize,
        whole: u64,
        is_restored: bool,
    ) -> Result<Range<u64>> {
        let (kind, Argument { tolerance, partial, portable, .. }) = (bound.kind, bound.argument);
        let (start, bytes) = match &bound.argument.part {
            Some([first, count]) => {
                (bound.scope.count(first, 0)? * kind.bytes(), bound.scope.count(count, 1)? * kind.bytes())
            }
            None => (0, whole),
        };
        if start + bytes > whole || start % 4 != 0 || (bytes % 4 != 0 && start + bytes != whole) {
            bail!("`part` must lie within the buffer, and start and end on multiples of 4 bytes");
        }
        let allowed =
            tolerance.unwrap_or(WrittenTolerance::Share(usual_tolerance(kind.element, bound.scope.limits)));
        let file =
            bound.argument.expected.as_ref().map(|name| bound.array(name.get_ref(), bytes)).transpose()?;
        self.description += &format!("{start} {bytes} {} {};", kind.element, file.is_some());
        let expected = file.map_or(Expected::Computed, Expected::File);
        let mut output = Output::expecting(bytes.div_ceil(4), expected).at(memory, start / 4);
        output.scales_tolerance = matches!(allowed, WrittenTolerance::Share(_));
        output.is_padded = kind.lanes == 3;
        output.is_wiped_whole = !is_restored;
        output.is_partial = *partial;
        output.is_portable = *portable != Some(false);
        output.origin = bound.origin.clone();
        output.element = kind.element;
        // Compared as floats, the widest integers would lose their last digits.
        output.tolerance = Some(allowed.tolerance())
            .filter(|&tolerance| kind.element.is_float() || tolerance != Default::default());
        self.outputs.push(output);
        Ok(start / 4..(start + bytes).div_ceil(4))
    }

    /// Has the caches emptied as the last thing before each launch. Few caches evict strictly by age, so
    /// that takes more than their size.
    fn add_eviction(&mut self, scope: &Scope) -> Result<()> {
        const BYTES_PER_ITEM: u64 = 16;
        let bytes =
            (4 * scope.limits.cache_bytes).min(scope.limits.max_buffer_bytes).next_multiple_of(64 * KIB);
        let memory = self.allocate(bytes, scope)?;
        let source = Source::default().append(include_str!("../../kernels/evict.cl"));
        let range = plan::Range::new(&[bytes / BYTES_PER_ITEM]);
        self.setup.push(Command::Fill(memory, (1..=u8::MAX).collect()));
        self.restore.push(Command::Launch(Launch::new(source, "evict", range, [Arg::Memory(memory)])));
        Ok(())
    }

    fn allocate(&mut self, bytes: u64, scope: &Scope) -> Result<usize> {
        self.memory.push(Memory::Device(bytes));
        let total = self.memory.iter().map(|memory| memory.bytes()).sum();
        fits(total, scope.limit("CL_DEVICE_GLOBAL_MEM_SIZE"), "memory with the buffers before it")?;
        Ok(self.memory.len() - 1)
    }
}

/// Compilers may round differently, so floats are never held to their last bit unless asked.
fn usual_tolerance(element: Element, limits: &Limits) -> f64 {
    match element {
        Element::Half => 1e-2,
        // A relaxed function may have only 11 right bits.
        Element::Float if limits.relaxed_math => 1e-3,
        Element::Float => 1e-4,
        Element::Double => 1e-10,
        _ => 0.0,
    }
}

/// One argument in one variant.
struct BoundArgument<'a> {
    scope: &'a Scope<'a>,
    index: usize,
    argument: &'a Argument,
    kind: Type,
    /// The file, the line and its name, to start a message with.
    origin: String,
}

impl<'a> BoundArgument<'a> {
    fn new(scope: &'a Scope<'a>, index: usize, spanned: &'a Spanned<Argument>) -> Self {
        let argument = spanned.get_ref();
        let name = argument.name.as_ref().map_or_else(|| (index + 1).to_string(), |name| format!("`{name}`"));
        let origin = format!("{}argument {name}: ", scope.manifest.texts.origin(spanned.span()));
        Self { scope, index, argument, kind: scope.kind_of(argument), origin }
    }

    fn bytes(&self) -> Result<u64> {
        if let Some(count) = &self.argument.count {
            return Ok(self.scope.count(count, 1)? * self.kind.bytes());
        }
        let name = self.argument.files().next().expect("a buffer has a count or a file");
        Ok(self.file(name.get_ref()).bytes().next_multiple_of(self.kind.bytes()))
    }

    /// Whether a buffer without contents could be one whose `fill` was forgotten. Data that launches pass
    /// to each other has to come from somewhere.
    fn may_be_an_input(&self) -> bool {
        let keys = &self.scope.manifest.keys;
        let takers = keys.launches.0.iter().filter(|call| keys.taken_by(call).contains(&self.index)).count();
        let has_inputs = keys.arguments().any(Argument::has_contents) || !keys.setup.0.is_empty();
        !self.argument.restore && (takers == 1 || (takers > 1 && !has_inputs))
    }

    fn file(&self, name: &str) -> Array {
        let array = &self.scope.manifest.texts.arrays[name];
        Array { needs_padding: self.kind.lanes == 3 && array.columns == Some(3), ..array.clone() }
    }

    fn contents(&self, bytes: u64) -> Result<Option<Contents>> {
        let values = match (&self.argument.file, &self.argument.fill) {
            (Some(name), _) => return self.array(name.get_ref(), bytes).map(Some),
            (None, None) => return Ok(None),
            (None, Some(Fill::Index)) => ContentSource::Index,
            (None, Some(Fill::With(numbers))) => ContentSource::Repeated(self.encode(&numbers.0)?),
            (None, Some(Fill::Random)) => ContentSource::Random { seed: self.seed(), range: self.range()? },
        };
        Ok(Some(Contents { element: self.kind.element, bytes, values }))
    }

    /// Only random buffers are counted, so that a version with further arguments has the same inputs.
    fn seed(&self) -> u64 {
        let earlier = self.scope.manifest.keys.arguments().take(self.index);
        earlier.filter(|argument| matches!(argument.fill, Some(Fill::Random))).count() as u64
    }

    fn range(&self) -> Result<Option<(f64, f64)>> {
        let Some(ends) = &self.argument.range else { return Ok(None) };
        let [low, high] = ends.each_ref().map(|end| self.scope.value(end)?.real());
        let (low, high) = (low?, high?);
        ensure!(low < high, "the range from {low} to {high} is empty");
        Ok(Some((low, high)))
    }

    fn array(&self, name: &str, bytes: u64) -> Result<Contents> {
        let array = self.file(name);
        if array.bytes() != bytes && !(self.argument.repeat && array.bytes() < bytes) {
            let each = if array.needs_padding { 3 } else { self.kind.lanes.next_power_of_two() };
            bail!("{name} has {} numbers, and {} are needed", array.count, bytes / self.kind.bytes() * each);
        }
        Ok(Contents { element: array.element, bytes, values: ContentSource::File(array) })
    }

    fn encode(&self, numbers: &[Expression]) -> Result<Vec<u8>> {
        let Type { element, .. } = self.kind;
        let encode = |expression| {
            let value = self.scope.value(expression)?;
            let bytes = match value {
                _ if element.is_float() => Some(element.encode([value.real()?].into_iter())),
                Literal::Whole(whole) => element.encode_whole(whole),
                _ => None,
            };
            bytes.with_context(|| format!("{value} does not fit the type {element}"))
        };
        numbers.iter().map(encode).flatten_ok().collect()
    }

    /// What depends on a tuning parameter is left out, since all variants must give one answer.
    fn describe(&self, what: &impl std::fmt::Debug, description: &mut String) {
        if !self.argument.expressions().any(|expression| self.scope.manifest.tune.is_used_by(expression)) {
            *description += &format!("{what:?};");
        }
    }

    fn guard(&self, memory: usize, words: Range<u64>, complaint: &str) -> Guard {
        Guard { memory, words, complaint: format!("{}{complaint}", self.origin) }
    }
}
