//! The properties of each piece of hardware across the drivers that it was seen under.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Itertools, chain};

use super::ordered_groups;
use crate::device::queries::{self, Query};
use crate::device::{Device, Encoding, Properties, Value, compare_versions};

/// A property with more distinct values than this is shown as a range.
const MOST_VALUES: usize = 6;

/// One piece of hardware.
#[derive(Clone, Debug)]
pub struct Profile {
    pub hardware: String,
    /// The drivers that it was seen under, in the order of their versions.
    pub drivers: Vec<String>,
    /// Its properties, those that vary first.
    pub properties: Vec<Property>,
}

/// One property of one piece of hardware.
#[derive(Clone, Debug)]
pub struct Property {
    pub query: &'static Query,
    pub varies: bool,
    /// What was seen, each with the drivers that gave it.
    pub findings: Vec<(Finding, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Value(Value),
    /// Too many values to list.
    Range {
        least: Value,
        most: Value,
        count: usize,
    },
    /// How a list differs from that of the driver before.
    Change {
        added: Vec<String>,
        removed: Vec<String>,
    },
}

pub fn profiles(devices: &[Device]) -> Vec<Profile> {
    let by_hardware = ordered_groups(devices, |device| &device.identity.hardware);
    by_hardware.into_iter().map(profile).sorted_by(|a, b| a.hardware.cmp(&b.hardware)).collect()
}

fn profile(devices: Vec<&Device>) -> Profile {
    let mut by_driver =
        ordered_groups(devices, |device| (&device.identity.platform, &device.identity.driver));
    by_driver.sort_by(|a, b| a[0].identity.order(&b[0].identity));
    let drivers = by_driver.iter().map(|devices| devices[0].identity.driver_label()).collect_vec();
    let property = |query: &'static Query| {
        let mut values: BTreeMap<Value, BTreeSet<usize>> = BTreeMap::new();
        for (driver, devices) in by_driver.iter().enumerate() {
            for value in devices.iter().filter_map(|device| device.limits.properties.0.get(query.1)).dedup() {
                values.entry(comparable(value)).or_default().insert(driver);
            }
        }
        (!values.is_empty()).then(|| Property {
            query,
            varies: values.len() > 1,
            findings: findings(query.2, values.into_iter(), &drivers),
        })
    };
    let properties = queries::all().filter_map(property).sorted_by_key(|property| !property.varies).collect();
    Profile { hardware: by_driver[0][0].identity.hardware.clone(), drivers, properties }
}

/// A value of a property, and the indices of the drivers that gave it.
type Reported = (Value, BTreeSet<usize>);

fn findings(
    form: Encoding,
    values: impl Iterator<Item = Reported>,
    drivers: &[String],
) -> Vec<(Finding, String)> {
    let (refusals, answers): (Vec<_>, Vec<_>) =
        values.partition(|(value, _)| matches!(value, Value::Refused { .. }));
    let each = |values: Vec<Reported>| {
        let in_order = values.into_iter().sorted_by_key(|(_, indices)| indices.first().copied());
        in_order.map(|(value, indices)| (Finding::Value(value), spans(&indices, drivers))).collect_vec()
    };
    let answers = match answers.len() {
        2.. if matches!(form, Encoding::Words | Encoding::NamedVersions) => changes(&answers, drivers),
        count if count > MOST_VALUES => vec![range(&answers, drivers)],
        _ => each(answers),
    };
    [answers, each(refusals)].concat()
}

/// A list under the first driver, and then how each driver changed it.
fn changes(lists: &[Reported], drivers: &[String]) -> Vec<(Finding, String)> {
    let lists = lists.iter().flat_map(|(list, indices)| indices.iter().map(move |&index| (index, list)));
    let (indices, lists): (Vec<_>, Vec<_>) = lists.sorted().unzip();
    let changes = lists.array_windows().map(|[before, after]| change(before, after));
    let findings = chain!([Some(Finding::Value(lists[0].clone()))], changes).zip(indices);
    findings.filter_map(|(finding, index)| Some((finding?, drivers[index].clone()))).collect()
}

fn range(values: &[Reported], drivers: &[String]) -> (Finding, String) {
    let ends = values.iter().minmax_by(|a, b| compare_versions(&a.0.to_string(), &b.0.to_string()));
    let ((least, _), (most, _)) = ends.into_option().expect("there are values");
    let indices = values.iter().flat_map(|(_, indices)| indices).copied().collect();
    (
        Finding::Range { least: least.clone(), most: most.clone(), count: values.len() },
        spans(&indices, drivers),
    )
}

/// The properties that differ between two devices, each with what it became, or how.
pub fn differences<'a>(
    base: &'a Properties,
    new: &'a Properties,
) -> impl Iterator<Item = (&'static Query, &'a Value, Finding)> {
    queries::all().filter_map(|query| {
        let (before, after) = base.0.get(query.1).zip(new.0.get(query.1))?;
        let finding = || change(before, after).unwrap_or_else(|| Finding::Value(after.clone()));
        (comparable(before) != comparable(after)).then(|| (query, before, finding()))
    })
}

fn change(before: &Value, after: &Value) -> Option<Finding> {
    let (Value::List(before), Value::List(after)) = (before, after) else { return None };
    let only_in = |list: &[String], other: &[String]| {
        list.iter().filter(|name| !other.contains(name)).cloned().collect_vec()
    };
    (before != after)
        .then(|| Finding::Change { added: only_in(after, before), removed: only_in(before, after) })
}

/// The order of a list means nothing, and nor do the spaces that drivers pad a text with.
fn comparable(value: &Value) -> Value {
    match value {
        Value::List(names) => Value::List(names.iter().cloned().sorted().dedup().collect()),
        Value::Text(text) => Value::Text(text.trim().to_owned()),
        other => other.clone(),
    }
}

/// Names drivers briefly: consecutive versions as `first to last`.
fn spans(indices: &BTreeSet<usize>, drivers: &[String]) -> String {
    const MOST_SPANS: usize = 4;
    if indices.len() == drivers.len() && drivers.len() > 1 {
        return format!("all {} drivers", drivers.len());
    }
    let indices = indices.iter().copied().collect_vec();
    let spans = indices.chunk_by(|a, b| a + 1 == *b).collect_vec();
    let name = |span: &[usize]| match span {
        [first, _, .., last] => format!("{} to {} ({} drivers)", drivers[*first], drivers[*last], span.len()),
        _ => span.iter().map(|&index| &drivers[index]).join(", "),
    };
    if spans.len() > MOST_SPANS
        && let [first, .., last] = indices[..]
    {
        return format!("{} drivers between {} and {}", indices.len(), drivers[first], drivers[last]);
    }
    spans.into_iter().map(name).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::device::{Host, Listing};

    /// One GPU under 68 drivers, with a memory size per machine.
    fn fleet() -> Vec<Device> {
        let device = |(version, machine): (u64, u64)| {
            let mut extensions = ["cl_a", "cl_b", if version < 10 { "cl_old" } else { "cl_new" }];
            extensions.rotate_left(machine as usize % 3);
            let properties = Properties::from([
                ("CL_DEVICE_NAME", Value::Text("UHD Graphics 630".into())),
                ("CL_PLATFORM_NAME", Value::Text("NEO".into())),
                ("CL_DRIVER_VERSION", Value::Text(format!("{version}.0"))),
                ("CL_DEVICE_MAX_COMPUTE_UNITS", Value::Number(24)),
                ("CL_DEVICE_MAX_WORK_GROUP_SIZE", Value::Number(if version < 40 { 256 } else { 512 })),
                ("CL_DEVICE_GLOBAL_MEM_SIZE", Value::Number(900 + version * 5 + machine)),
                ("CL_DEVICE_EXTENSIONS", Encoding::Words.of_text(&extensions.join(" "))),
            ]);
            Device::new(&Listing { properties, ..Listing::default() }, &Host::default())
        };
        (1..=68).rev().cartesian_product(0..5).map(device).collect()
    }

    #[test]
    fn a_large_fleet_collapses_to_a_few_lines() {
        let [profile] = &profiles(&fleet())[..] else { panic!("it is one piece of hardware") };
        let findings = |name: &str| {
            profile.properties.iter().find(|property| property.query.1 == name).unwrap().findings.clone()
        };
        let range = Finding::Range { least: Value::Number(905), most: Value::Number(1244), count: 340 };
        assert_eq!(findings("CL_DEVICE_GLOBAL_MEM_SIZE"), [(range, "all 68 drivers".into())]);
        assert_eq!(findings("CL_DEVICE_MAX_WORK_GROUP_SIZE")[0].1, "NEO 1.0 to NEO 39.0 (39 drivers)");
        let change = Finding::Change { added: vec!["cl_new".into()], removed: vec!["cl_old".into()] };
        assert_eq!(findings("CL_DEVICE_EXTENSIONS")[1..], [(change, "NEO 10.0".into())]);
        assert_eq!(
            profile.properties.iter().map(|property| property.varies).collect_vec(),
            [true, true, true, true, false, false, false]
        );
    }
}
