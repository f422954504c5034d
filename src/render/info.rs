//! The results of `clgauge info`: live devices, and the catalogue of saved ones.

use std::iter::{once, repeat};

use itertools::Itertools;

use super::{Block, View, abridged, health, quiet};
use crate::analysis::catalogue::{self, Finding, Profile};
use crate::device::queries::{self, Query};
use crate::device::{Device, Encoding, Value};
use crate::results::Record;
use crate::results::lists::settings;
use crate::table::{Cell, table};
use crate::units::{counted, size};

/// The properties whose change can move a result.
const RELEVANT_PROPERTIES: &[&str] = &[
    "CL_DEVICE_MAX_COMPUTE_UNITS",
    "CL_DEVICE_MAX_CLOCK_FREQUENCY",
    "CL_DEVICE_MAX_WORK_GROUP_SIZE",
    "CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE",
    "CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT",
    "CL_DEVICE_MAX_MEM_ALLOC_SIZE",
    "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE",
    "CL_DEVICE_LOCAL_MEM_SIZE",
    "CL_DEVICE_LOCAL_MEM_TYPE",
    "CL_DEVICE_ERROR_CORRECTION_SUPPORT",
    "CL_DEVICE_HOST_UNIFIED_MEMORY",
    "CL_DEVICE_SINGLE_FP_CONFIG",
    "CL_DEVICE_OPENCL_C_VERSION",
    "CL_DEVICE_EXTENSIONS",
];

/// The facts that matter most, under the names that people use.
const FACTS: &[(&str, &str)] = &[
    ("name", "CL_DEVICE_NAME"),
    ("vendor", "CL_DEVICE_VENDOR"),
    ("type", "CL_DEVICE_TYPE"),
    ("OpenCL", "CL_DEVICE_VERSION"),
    ("OpenCL C", "CL_DEVICE_OPENCL_C_VERSION"),
    ("driver", "CL_DRIVER_VERSION"),
    ("compute units", "CL_DEVICE_MAX_COMPUTE_UNITS"),
    ("clock (MHz)", "CL_DEVICE_MAX_CLOCK_FREQUENCY"),
    ("largest group", "CL_DEVICE_MAX_WORK_GROUP_SIZE"),
    ("global memory", "CL_DEVICE_GLOBAL_MEM_SIZE"),
    ("largest buffer", "CL_DEVICE_MAX_MEM_ALLOC_SIZE"),
    ("cache", "CL_DEVICE_GLOBAL_MEM_CACHE_SIZE"),
    ("local memory", "CL_DEVICE_LOCAL_MEM_SIZE"),
    ("local memory type", "CL_DEVICE_LOCAL_MEM_TYPE"),
    ("unified memory", "CL_DEVICE_HOST_UNIFIED_MEMORY"),
];
const PRECISIONS: [(&str, &str); 2] = [("half", "cl_khr_fp16"), ("double", "cl_khr_fp64")];

pub fn devices(devices: &[Device], full: bool) -> View {
    let (mut document, mut all) = (Vec::new(), Vec::new());
    for Device { identity, limits } in devices {
        let answered =
            |&Query(_, name, form): &Query| Some((name, name, form, limits.properties.0.get(name)?.clone()));
        let fact = |&(label, name): &(&'static str, &str)| {
            answered(queries::all().find(|query| query.1 == name)?)
                .map(|(_, name, form, value)| (label, name, form, value))
        };
        let precisions = PRECISIONS
            .map(|(label, extension)| (label, extension, Encoding::Bool, Value::Bool(limits.has(extension))));
        let shown = if full {
            queries::all().filter_map(answered).collect_vec()
        } else {
            FACTS.iter().filter_map(fact).chain(precisions).collect()
        };
        let table = table! { for (label, _, form, value) in &shown;
            "property" => *label,
            "value" => readable(*form, value),
        };
        document.extend([Block::Heading(identity.title()), Block::Table(table)]);
        all.extend(repeat(identity).zip(shown));
    }
    let data = table! { for (identity, (_, name, _, value)) in all;
        "device" => &identity.device,
        "driver" => &identity.driver,
        "property" => name,
        "value" => raw(&value),
    };
    View::listing(document, data)
}

pub fn catalogue(profiles: &[Profile]) -> View {
    let properties = profiles.iter().flat_map(|profile| repeat(profile).zip(&profile.properties));
    let findings =
        properties.flat_map(|(profile, property)| repeat((profile, property)).zip(&property.findings));
    let data = table! { for ((profile, property), (finding, drivers)) in findings;
        "hardware" => &profile.hardware,
        "property" => property.query.1,
        "varies" => property.varies,
        "value" => match finding {
            Finding::Value(value) => raw(value),
            _ => describe(finding, Value::to_string, usize::MAX).into(),
        },
        "drivers" => drivers,
    };
    let section = |each: &Profile| once(Block::Heading(each.hardware.clone())).chain(profile(each, true));
    View::listing(profiles.iter().flat_map(section).collect(), data)
}

/// One profile for people. With `brief`, long lists that vary are cut.
pub(super) fn profile(profile: &Profile, brief: bool) -> [Block; 3] {
    let table = |title: &str, varies: bool| {
        let properties = profile.properties.iter().filter(|property| property.varies == varies);
        let findings =
            properties.flat_map(|property| repeat(property.query).zip(&property.findings).enumerate());
        Block::Table(table! { for (index, (query, (found, drivers))) in findings;
            title => (index == 0).then_some(query.1),
            "value" => finding(query, found, brief && varies),
            "drivers" => varies.then(|| quiet(drivers)),
        })
    };
    let drivers = abridged(&profile.drivers, if brief { 6 } else { usize::MAX });
    let drivers = format!("Seen under {}: {drivers}.", counted(profile.drivers.len(), "driver"));
    [Block::Text(drivers), table("property that varies", true), table("property", false)]
}

/// How the clocks and the properties that can move a result differ between two records' devices.
pub(super) fn property_changes(
    base: &Record,
    new: &Record,
    device: impl Fn(&Record) -> Option<Device>,
) -> Vec<String> {
    let sensed = health::changes(base, new);
    let Some((base, new)) = device(base).zip(device(new)) else { return sensed };
    let differences = catalogue::differences(&base.limits.properties, &new.limits.properties);
    let line = |(&Query(_, name, form), before, after)| match after {
        Finding::Value(after) => format!("{name} {} → {}", readable(form, before), readable(form, &after)),
        change => format!("{name} {}", describe(&change, ToString::to_string, 4)),
    };
    let lines = differences.filter(|(query, ..)| RELEVANT_PROPERTIES.contains(&query.1)).map(line);
    sensed.into_iter().chain(lines).collect()
}

/// What differs below the driver's names: its library and the system's kernel, where both runs saved them.
pub(super) fn system_changes(base: &Record, new: &Record) -> Vec<String> {
    let aspects = [
        ("library", &base.driver_files.loaded, &new.driver_files.loaded),
        ("the system's kernel", &base.origin.os_kernel, &new.origin.os_kernel),
    ];
    let changed =
        aspects.into_iter().filter(|(_, old, new)| old != new && !old.is_empty() && !new.is_empty());
    changed.map(|(what, old, new)| format!("{what} {old} → {new}")).collect()
}

/// How two runs of one card were set up differently.
pub(super) fn setup_changes(before: &Record, after: &Record) -> Vec<String> {
    let aspects = |Record { identity, origin, side, .. }: &Record| {
        [
            ("driver", identity.driver.clone()),
            ("device", identity.device.clone()),
            (".icd file", identity.icd.clone()),
            ("options", side.options.clone()),
            ("variables", settings(&side.variables)),
            ("tags", settings(&origin.tags)),
            ("machine", origin.machine.clone()),
        ]
    };
    let shown = |text: String| if text.is_empty() { "(none)".into() } else { text };
    let changed = aspects(before).into_iter().zip(aspects(after)).filter(|(old, new)| old != new);
    let changed = changed.map(|((what, old), (_, new))| format!("{what} {} → {}", shown(old), shown(new)));
    changed.chain(system_changes(before, after)).collect()
}

/// A finding for people. With `brief`, long lists are cut, except for changes of the device's extensions.
fn finding(&Query(_, name, form): &Query, finding: &Finding, brief: bool) -> String {
    const FEW: usize = 4;
    match finding {
        Finding::Value(Value::List(names)) if brief && names.len() > 2 * FEW => abridged(names, FEW),
        _ => describe(
            finding,
            |value| readable(form, value),
            if brief && name != "CL_DEVICE_EXTENSIONS" { FEW } else { usize::MAX },
        ),
    }
}

fn describe(finding: &Finding, show: impl Fn(&Value) -> String, most_names: usize) -> String {
    match finding {
        Finding::Value(value) => show(value),
        Finding::Range { least, most, count } => {
            format!("{} to {} ({count} values)", show(least), show(most))
        }
        Finding::Change { added, removed } => {
            let parts =
                [("added", added), ("removed", removed)].into_iter().filter(|(_, names)| !names.is_empty());
            parts.map(|(what, names)| format!("{what}: {}", abridged(names, most_names))).join("; ")
        }
    }
}

fn readable(form: Encoding, value: &Value) -> String {
    match (form, value) {
        (Encoding::Bytes, Value::Number(bytes)) => size(*bytes),
        (_, Value::Bool(yes)) => Cell::from(*yes).text().into_owned(),
        _ if value.to_string().is_empty() => "(none)".into(),
        _ => value.to_string(),
    }
}

fn raw(value: &Value) -> Cell {
    match value {
        Value::Number(number) => (*number).into(),
        other => other.to_string().into(),
    }
}
