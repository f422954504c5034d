use itertools::Itertools;
use proptest::prelude::*;

use super::devices;
use crate::device::{Host, Identity, Listing, Properties};

const PLAIN: &str = "\
Number of platforms                               1
  Platform Name                                   NVIDIA CUDA
  Platform Version                                OpenCL 3.0 CUDA 12.4

  Platform Name                                   NVIDIA CUDA
Number of devices                                 1
a driver's warning
  Device Name                                     NVIDIA TITAN V
  Device Vendor ID                                0x10de
  Driver Version                                  550.54
  Device Type                                     GPU
  Linker Available                                <printDeviceInfo:31: get CL_DEVICE_LINKER_AVAILABLE : error -30>
  Max compute units                               80
  Compute Capability (NV)                         7.0
  Max work item sizes                             1024x1024x64
  Max work group size                             1024
  Max work group size (AMD)                       2048
  Single-precision Floating-point support         (core)
    Denormals                                     No
    IEEE754-2008 fused multiply-add               Yes
  Address bits                                    64, Little-Endian
  Global memory size                              12884901888 (12GiB)
  Max memory allocation                           3221225472 (3GiB)
    Max 2D image size                             131072x65536 pixels
  Local memory type                               Local
  Device Extensions                               cl_khr_fp64 cl_khr_icd cl_nv_pragma_unroll
";

/// The same device, as AMD's program prints it.
const BY_AMD: &str = "\
  Platform Name:\t\t\t\t NVIDIA CUDA
Number of devices:\t\t\t\t 1
  Device Type:\t\t\t\t\t CL_DEVICE_TYPE_GPU
  Vendor ID:\t\t\t\t\t 10deh
  Max compute units:\t\t\t\t 80
  Max work items dimensions:\t\t\t 3
    Max work items[0]:\t\t\t\t 1024
    Max work items[1]:\t\t\t\t 1024
    Max work items[2]:\t\t\t\t 64
  Max work group size:\t\t\t\t 1024
  Address bits:\t\t\t\t\t 64
  Max memory allocation:\t\t\t 3221225472
  Max image 2D width:\t\t\t\t 131072
  Single precision floating point capability
    Denorms:\t\t\t\t\t No
    IEEE754-2008 fused multiply-add:\t\t Yes
  Global memory size:\t\t\t\t 12884901888
  Local memory type:\t\t\t\t Scratchpad
  Device endianess:\t\t\t\t Little
  Name:\t\t\t\t\t\t NVIDIA TITAN V
  Driver version:\t\t\t\t 550.54
  Extensions:\t\t\t\t\t cl_khr_fp64 cl_khr_icd cl_nv_pragma_unroll
";

const JSON: &str = include_str!("../../../tests/all/data/clinfo/nvidia-h100.json");

fn only(text: &str) -> Properties {
    devices(text).unwrap().into_iter().exactly_one().unwrap().properties
}

#[test]
fn plain_text_gives_the_values_that_the_driver_gave() {
    let shared = [
        ("CL_PLATFORM_NAME", "NVIDIA CUDA"),
        ("CL_DEVICE_NAME", "NVIDIA TITAN V"),
        ("CL_DRIVER_VERSION", "550.54"),
        ("CL_DEVICE_VENDOR_ID", "4318"),
        ("CL_DEVICE_TYPE", "CL_DEVICE_TYPE_GPU"),
        ("CL_DEVICE_MAX_WORK_ITEM_SIZES", "1024 1024 64"),
        ("CL_DEVICE_MAX_WORK_GROUP_SIZE", "1024"),
        ("CL_DEVICE_SINGLE_FP_CONFIG", "CL_FP_FMA"),
        ("CL_DEVICE_ENDIAN_LITTLE", "true"),
        ("CL_DEVICE_GLOBAL_MEM_SIZE", "12884901888"),
        ("CL_DEVICE_IMAGE2D_MAX_WIDTH", "131072"),
        ("CL_DEVICE_LOCAL_MEM_TYPE", "CL_LOCAL"),
        ("CL_DEVICE_EXTENSIONS", "cl_khr_fp64 cl_khr_icd cl_nv_pragma_unroll"),
    ];
    for (text, (name, value)) in [PLAIN, BY_AMD].into_iter().cartesian_product(shared) {
        assert_eq!(only(text).0[name].to_string(), value, "{name}");
    }
    let device = only(PLAIN);
    assert_eq!(device.nvidia_capability(), Some(70));
    assert_eq!(device.text("CL_PLATFORM_VERSION"), "OpenCL 3.0 CUDA 12.4");
    assert_eq!(device.0["CL_DEVICE_LINKER_AVAILABLE"].to_string(), "refused (error -30)");
}

#[test]
fn a_dump_is_the_same_however_it_was_posted() {
    let each_line = |text: &str, change: fn(&str) -> String| text.lines().map(change).join("\n");
    for text in [PLAIN, BY_AMD, JSON] {
        for posted in [
            format!(
                "Hi!\nName: Kim\nDriver version: 1\n```\n$ clinfo\n{text}\n```\nDevice name is odd {{\"a\": 1}}"
            ),
            format!("[code]\n{}[/code] Thanks", text.trim_end()),
            text.replace('\n', "\r\n"),
            text.replace('\n', "\n\n"),
            text.replace("  ", " \u{a0}"),
            each_line(text, |line| format!("\x1b[32m{line}\x1b[0m")),
            each_line(text, |line| format!("> > {line}")),
            each_line(text, |line| format!("2026-01-02T03:04:05.678Z {line}")),
            each_line(text, |line| format!("Oct 01 02:00:00 host clinfo[123]: {line}")),
            each_line(text, |line| format!("build\tList devices\t2026-01-02T03:04:05Z {line}")),
            each_line(text, |line| format!("app-1  | {line}")),
            each_line(text, |line| line.split_whitespace().join(" ")),
        ] {
            assert_eq!(only(&posted), only(text), "{posted}");
        }
    }
}

#[test]
fn a_wrapped_line_of_extensions_is_joined() {
    assert_eq!(only(&PLAIN.replace(" cl_khr_icd ", " cl_k\nhr_icd\n")), only(PLAIN));
}

#[test]
fn a_dump_whose_values_were_wrapped_is_refused() {
    let plain = PLAIN.replace("TITAN V", "GeForce GTX 1080 with Max-Q Design");
    let anywhere = |line: &str, width| line.as_bytes().chunks(width).map(String::from_utf8_lossy).join("\n");
    let by_words = |line: &str, width| textwrap::fill(line, width);
    let wraps = [(&*plain, anywhere as fn(&str, usize) -> String), (&plain, by_words), (JSON, anywhere)];
    for ((text, wrap), width) in wraps.into_iter().cartesian_product([64, 72, 76, 80]) {
        let wrapped = text.lines().map(|line| wrap(line, width)).join("\n");
        assert!(devices(&wrapped).is_err_and(|why| why.to_string().contains("were wrapped")), "{wrapped}");
        assert!(devices(&format!("{plain}{wrapped}")).is_err(), "after a whole dump: {wrapped}");
    }
}

#[test]
fn dumps_with_different_prefixes_count_once_each() {
    let prefixed = |prefix| PLAIN.lines().map(|line| format!("{prefix}{line}\n")).join("");
    assert_eq!(devices(&["", "Oct 01 02:00 ", "a b | "].map(prefixed).concat()).unwrap().len(), 3);
}

#[test]
fn json_that_is_not_valid_is_read() {
    let key = "\"CL_DEVICE_MAX_COMPUTE_UNITS\"";
    for broken in [
        JSON.replace(key, &format!("\"CL_DEVICE_P2P_DEVICES_AMD\" : [ 0x55aa00001000 ], {key}")),
        JSON.replace(key, &format!("MESA: warning: a \"message\nfrom the driver\n{key}")),
        JSON.replace("\"online\" : [", "\"online\" : [,"),
        JSON.replace("cl_khr_fp64 ", "cl_khr_fp64\n"),
    ] {
        assert_ne!(broken, JSON);
        assert_eq!(only(&broken), only(JSON));
    }
}

#[test]
fn a_device_without_its_platform_still_names_its_driver() {
    let label = |text: &str| Identity::of(&devices(text).unwrap()[0], &Host::default()).driver_label();
    for text in [
        JSON,
        include_str!("../../../tests/all/data/clinfo/pocl-7.1.json"),
        include_str!("../../../tests/all/data/clinfo/intel-cpu.json"),
        include_str!("../../../tests/all/data/clinfo/rusticl-llvmpipe.json"),
    ] {
        assert_eq!(label(&text[text.find("\"devices\"").unwrap()..]), label(text));
    }
}

#[test]
fn twins_are_numbered_within_their_platform() {
    for (text, first_line) in [(PLAIN, "  Device Name"), (BY_AMD, "  Device Type")] {
        let twins = format!("{text}{}", &text[text.find(first_line).unwrap()..]);
        let ordinals = devices(&twins.repeat(2)).unwrap().into_iter().map(|Listing { ordinal, .. }| ordinal);
        assert_eq!(ordinals.collect_vec(), [0, 1, 0, 1]);
    }
}

#[test]
fn a_dump_that_is_cut_short_is_refused() {
    for text in [PLAIN, BY_AMD, JSON] {
        let cut = &text[..text.rfind("cl_khr_fp64 ").unwrap()];
        let cut = cut.rsplit_once('\n').map_or(cut, |(whole_lines, _)| whole_lines);
        assert!(devices(cut).unwrap_err().to_string().contains("lacks CL_DEVICE_EXTENSIONS"));
    }
    assert!(devices(&PLAIN.replace(" GPU", "")).unwrap_err().to_string().contains("lacks CL_DEVICE_TYPE"));
}

proptest! {
    #![proptest_config(crate::seeded())]
    #[test]
    fn stray_text_anywhere_never_makes_up_a_device(
        text in prop::sample::select(vec![PLAIN, BY_AMD, JSON]),
        index: prop::sample::Index,
        stray in "([\":\\[{<é\n ]|0x|İ|9{20}){1,6}",
    ) {
        let (before, after) = text.split_at(index.index(text.len()));
        let read = devices(&[before, &stray, after].concat());
        prop_assert!(read.unwrap_or_default().len() <= 1);
    }
}
