//! The vendors' compilers build every GPU kernel for cards that CI lacks, and the assembly of each
//! peak must hold the work that its plan declares. Nothing is run.

use std::collections::HashMap;
use std::fs;

use clgauge::internals::{AMD, Arg, Benchmark, Command, INTEL, Limits, Plan, Source, Suite, Value};
use itertools::Itertools;

use crate::support::{Machine, Outcome, Unpacked, gpu};

const XMX: &str = "cl_intel_subgroup_matrix_multiply_accumulate";

/// What a compiler has made of a kernel.
struct Assembly {
    /// The instructions of its longest loop.
    hot_loop: Vec<String>,
    spills: bool,
    /// The work-items that share an instruction.
    lanes: u64,
}

/// Compiles the source, which is in the file `kernel.cl`.
type Compiler = dyn Fn(&Machine, &Source) -> Assembly;

/// A card and its compiler.
struct Target {
    limits: Limits,
    compile: Box<Compiler>,
    /// The operations that an instruction does for all lanes together, if it is one that peaks count.
    worth: fn(&str, u64) -> Option<u64>,
}

fn amd(name: &'static str, lanes: u64) -> Target {
    let extensions = "cl_khr_fp16 cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_subgroups";
    let compile = move |machine: &Machine, source: &Source| {
        let mut clang = machine.command("clang-19");
        clang.args(["-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O3", "-S", "-o", "-", "kernel.cl"]);
        clang.arg(format!("-mcpu={name}")).args(source.options.split_whitespace());
        let text = Outcome::of(&mut clang).expect(0).stdout;
        let spills = text.lines().any(|line| line.contains("_spill_count:") && !line.ends_with(" 0"));
        Assembly { hot_loop: longest_loop(&text, ";"), spills, lanes }
    };
    Target { limits: gpu(name, AMD, "OpenCL 2.0", extensions), compile: Box::new(compile), worth: amd_worth }
}

fn amd_worth(instruction: &str, lanes: u64) -> Option<u64> {
    let name = instruction.split_whitespace().next()?;
    let starts = |prefix| name.starts_with(prefix);
    if starts("v_wmma_") || starts("v_mfma_") {
        let sides = name.split('_').nth(3)?.split(|c: char| !c.is_ascii_digit()).take(3);
        return Some(2 * sides.map(|side| side.parse::<u64>().unwrap()).product::<u64>());
    }
    let each = match () {
        () if starts("v_dot4_u32_u8") => 8,
        () if starts("v_pk_fma") => 4,
        () if starts("v_dual_fma") || starts("v_fma") => 2 * instruction.matches("fma").count() as u64,
        () => return None,
    };
    Some(each * lanes)
}

fn arc() -> Target {
    let extensions = format!("cl_khr_fp16 cl_khr_subgroups cl_khr_subgroup_shuffle {XMX}");
    let mut limits = gpu("Intel(R) Arc(TM) A770 Graphics", INTEL, "OpenCL 3.0", &extensions);
    limits.properties.0.insert("CL_DEVICE_SUB_GROUP_SIZES_INTEL".into(), Value::Numbers(vec![8, 16, 32]));
    Target { limits, compile: Box::new(for_arc), worth: arc_worth }
}

fn for_arc(machine: &Machine, source: &Source) -> Assembly {
    let mut ocloc = Unpacked::new("arc").command(machine, "ocloc");
    ocloc.envs([("IGC_ShaderDumpEnable", "1"), ("IGC_DumpToCurrentDir", "1")]);
    // Without the card, this compiler does not know that it has the extension.
    let options = format!("{} -D{XMX}", source.options);
    Outcome::of(ocloc.args(["compile", "-file", "kernel.cl", "-device", "dg2", "-options", &options]))
        .expect(0);
    let files = fs::read_dir(&machine.folder).unwrap().map(|entry| entry.unwrap().file_name());
    let dump = files.filter_map(|name| name.into_string().ok()).find(|name| name.ends_with(".asm")).unwrap();
    let lanes = dump.split('_').find_map(|part| part.strip_prefix("simd")?.parse().ok()).unwrap();
    let text = machine.read(&dump);
    Assembly { hot_loop: longest_loop(&text, "//"), spills: text.contains("//.spill size"), lanes }
}

fn arc_worth(instruction: &str, _: u64) -> Option<u64> {
    let (name, rest) = instruction.split_once(" (")?;
    let channels: u64 = rest.split_once('|')?.0.parse().ok()?;
    let depth = if rest.contains(":b ") { 32 } else { 16 };
    match name {
        "mad" => Some(2 * channels),
        "dpas.8x8" => Some(2 * 8 * depth * channels),
        _ => None,
    }
}

/// The most instructions from a label to a jump back to it. Whole lines of comment are left out.
fn longest_loop(assembly: &str, comment: &str) -> Vec<String> {
    let lines = assembly.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(comment));
    let (mut instructions, mut labels, mut longest) = (Vec::new(), HashMap::new(), 0..0);
    for line in lines {
        let mut words = line.split_whitespace();
        if let Some(label) = words.next().and_then(|word| word.strip_suffix(':')) {
            labels.insert(label, instructions.len());
            continue;
        }
        instructions.push(line.to_owned());
        let is_jump = ["branch", "jmpi", "goto", "while"].iter().any(|name| line.contains(name));
        let back = words
            .find_map(|word| labels.get(word))
            .filter(|_| is_jump)
            .map(|&start| start..instructions.len());
        longest = back.filter(|back| back.len() > longest.len()).unwrap_or(longest);
    }
    instructions[longest].to_vec()
}

/// The points of a curve differ only in numbers, so its ends stand for them.
fn benchmarks() -> Vec<&'static Benchmark> {
    let all = Suite::built_in().benchmarks().collect_vec();
    let ends =
        all.chunk_by(|a, b| a.name() == b.name()).flat_map(|points| [points[0], points[points.len() - 1]]);
    ends.unique_by(|benchmark| &benchmark.id).collect()
}

/// The peaks whose loop should be one kind of instruction, and next to nothing else.
fn is_one_instruction(id: &str, variant: &str) -> bool {
    ["flops/f16", "flops/f32", "flops/f64"].contains(&id)
        || id.starts_with("matrix/")
        || (id == "int/dot-i8" && !variant.starts_with("plain"))
}

fn compile(target: &Target, source: &Source) -> Assembly {
    let machine = Machine::new();
    machine.write("kernel.cl", &source.text);
    (target.compile)(&machine, source)
}

/// Compiles everything, checks the peaks, and gives the hot loops by `id@variant`.
fn hot_loops(target: &Target) -> HashMap<String, Vec<String>> {
    let (mut compiled, mut loops) = (HashMap::new(), HashMap::new());
    for benchmark in benchmarks() {
        for plan in benchmark.plans(&target.limits).into_iter().flatten() {
            let name = format!("{}@{}", benchmark.id, plan.variant);
            println!("{name}");
            for launch in plan.commands().filter_map(Command::launch) {
                compiled.entry(launch.source.clone()).or_insert_with(|| {
                    let salt = if launch.args.contains(&Arg::Salt) { "#define SALT 1\n" } else { "" };
                    compile(
                        target,
                        &Source { text: format!("{salt}{}", launch.source.text), ..launch.source.clone() },
                    )
                });
            }
            let Some(assembly) = plan.launch().map(|launch| &compiled[&launch.source]) else { continue };
            if is_one_instruction(&benchmark.id, &plan.variant) {
                assert_does_its_work(target, &plan, assembly, &name);
            }
            loops.insert(name, assembly.hot_loop.clone());
        }
    }
    let checks = Source::default().define("LANES", 256).define("FACTOR_1", "3u").define("FACTOR_2", "5u");
    compile(target, &checks.append(include_str!("../../kernels/check.cl")));
    assert!(compiled.len() > 80, "{}", compiled.len());
    loops
}

fn assert_does_its_work(target: &Target, plan: &Plan, assembly: &Assembly, name: &str) {
    let Assembly { hot_loop, spills, lanes } = assembly;
    let counted = hot_loop.iter().filter_map(|line| (target.worth)(line, *lanes)).collect_vec();
    let declared = plan.work.count * plan.work.worth * lanes / plan.launch().unwrap().items();
    assert_eq!(counted.iter().sum::<u64>(), declared, "{name} in a trip:\n{}", hot_loop.join("\n"));
    // AMD's scalar instructions and Intel's waits take no turn of the arithmetic units.
    let is_free = |line: &&String| line.starts_with("s_") || line.starts_with("sync.");
    let others = hot_loop.len() - hot_loop.iter().filter(is_free).count() - counted.len();
    assert!(
        others <= 6 + counted.len() / 20,
        "{name} has {others} other instructions:\n{}",
        hot_loop.join("\n")
    );
    assert!(!spills, "{name} spills registers");
}

/// The share of the multiply-add instructions in a loop that hold `part`.
fn share_with(hot_loop: &[String], part: &str) -> f64 {
    let multiply_adds =
        hot_loop.iter().filter(|line| line.contains("fma") || line.starts_with("mad")).collect_vec();
    multiply_adds.iter().filter(|line| line.contains(part)).count() as f64 / multiply_adds.len() as f64
}

fn assert_has_matrix_rows(loops: &HashMap<String, Vec<String>>, types: &[&str]) {
    let rows = loops.keys().filter_map(|name| name.strip_prefix("matrix/")?.split('@').next());
    assert_eq!(rows.sorted().dedup().collect_vec(), types);
}

fn assert_reaches_rdna(name: &'static str, matrix_types: &[&str]) {
    let loops = hot_loops(&amd(name, 32));
    for spelling in ["shear", "square-literal"] {
        for row in [
            format!("flops/f32@{spelling}-w4-c2"),
            format!("curve/roofline/256@{spelling}-block-w4-g256-16x4"),
        ] {
            assert!(share_with(&loops[&row], ":: v_dual_fma") > 0.9, "{row} is not issued in pairs");
        }
    }
    assert_eq!(share_with(&loops["flops/f16@square-w2-c8"], "v_pk_fma_f16"), 1.0);
    assert!(loops.contains_key("int/dot-i8@amd-w1-c8"));
    assert_has_matrix_rows(&loops, matrix_types);
}

#[test]
#[ignore = "needs clang 19"]
fn debian_rdna_3_gets_the_intended_instructions() {
    assert_reaches_rdna("gfx1100", &["bf16", "f16", "i8"]);
}

#[test]
#[ignore = "needs clang 19"]
fn debian_rdna_4_gets_the_intended_instructions() {
    assert_reaches_rdna("gfx1201", &["bf16", "f16", "fp8", "i8"]);
}

#[test]
#[ignore = "needs clang 19"]
fn debian_cdna_3_gets_the_intended_instructions() {
    let loops = hot_loops(&amd("gfx942", 64));
    assert_eq!(share_with(&loops["flops/f32@square-w4-c2"], "v_pk_fma_f32"), 1.0);
    assert!(loops.contains_key("int/dot-i8@amd-w1-c8"));
    assert_has_matrix_rows(&loops, &["bf16", "f16", "fp8", "i8", "tf32"]);
}

#[test]
#[ignore = "needs Intel's offline compiler"]
fn debian_arc_gets_the_intended_instructions() {
    let loops = hot_loops(&arc());
    for row in ["flops/f32@rotate-literal-w4-c2", "curve/roofline/256@rotate-literal-block-w4-g256-16x4"] {
        assert!(share_with(&loops[row], "{BC=") < 0.05, "{row} has bank conflicts");
    }
    assert_has_matrix_rows(&loops, &["bf16", "f16", "i8"]);
}
