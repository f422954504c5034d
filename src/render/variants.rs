//! What the search of a user's kernel found: its variants by rank, and what each parameter does.

use itertools::{Itertools, chain};

use super::{Block, right};
use crate::analysis::ordered_groups;
use crate::device::compare_versions;
use crate::manifest::settings_of;
use crate::measure::{Footprint, Status};
use crate::results::{Measured, Roofline, Row, UserKernel};
use crate::stats::median;
use crate::table::{Table, table};
use crate::units::{figure, percent, size};

/// This many of the fastest variants are listed, and then the slowest.
const LISTED: usize = 10;

/// What the names of built-in variants mean.
pub const KEY: &str = "A variant is one way to write a benchmark's kernel, and the fastest gives the value. \
                       In its name, w is the vector width, c the independent chains and g the group size.";

/// A variant that worked.
struct Ranked<'a> {
    name: &'a str,
    value: f64,
    /// Its speed as a share of the fastest one's.
    share: f64,
}

/// The key to the variants' names, if some row has a name that needs it.
pub fn key<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<String> {
    let built_in = rows.into_iter().filter(|row| row.user.is_none() && row.point.is_none());
    let mut names = built_in.filter_map(|row| Some(&row.measured.as_ref()?.variant));
    names.any(|name| name.contains(|c: char| c.is_ascii_digit())).then(|| KEY.into())
}

/// The blocks on a row, if it is a user's kernel and has a value.
pub fn blocks(row: &Row) -> Vec<Block> {
    let (Some(user), Some(measured)) = (&row.user, &row.measured) else { return Vec::new() };
    let ranked = ranked(row, measured);
    let facts = chain!(
        [format!("Checked against {}.", user.checked_against)],
        coverage(row, user, ranked.len()),
        user.roofline.map(|roofline| against_roofline(roofline, measured.value)),
        footprint(user.footprint),
    );
    let mut blocks = vec![Block::Heading(row.benchmark.clone()), Block::List(facts.collect())];
    if ranked.len() > 1 {
        blocks.extend([Block::Table(ranking(row, &ranked)), Block::Table(effects(&ranked))]);
    }
    blocks
}

fn ranked<'a>(row: &Row, measured: &'a Measured) -> Vec<Ranked<'a>> {
    let fastest = measured.pilots.iter().map(|(_, value)| row.unit.speed(*value)).fold(0.0, f64::max);
    let all = measured.pilots.iter().map(|(name, value)| Ranked {
        name,
        value: *value,
        share: row.unit.speed(*value) / fastest,
    });
    all.sorted_by(|a, b| b.share.total_cmp(&a.share)).collect()
}

fn coverage(row: &Row, user: &UserKernel, verified: usize) -> Option<String> {
    let failures = ordered_groups(&row.failed_variants, |(_, status)| status.to_string());
    let failures = failures.iter().map(|alike| match alike[0].1 {
        Status::Unsupported => format!("{} that did not fit", alike.len()),
        status => format!("{} {status}", alike.len()),
    });
    let untried = user.variants.saturating_sub((verified + row.failed_variants.len()) as u64);
    let untried = match untried {
        0 => None,
        _ if user.variants_estimated => Some("the others untried (--search gives it more time)".into()),
        _ => Some(format!("{untried} untried (--search gives it more time)")),
    };
    let outcomes = [format!("{verified} verified")].into_iter().chain(failures).chain(untried).join(", ");
    let about = if user.variants_estimated { "About " } else { "" };
    (user.variants > 1).then(|| format!("{about}{} variants: {outcomes}.", user.variants))
}

fn against_roofline(roofline: Roofline, value: f64) -> String {
    let share = value / roofline.attainable();
    let bound = if roofline.is_bound_by_memory() { "memory" } else { "arithmetic" };
    let beyond = match (share > 1.05, roofline.is_bound_by_memory()) {
        (false, _) => "",
        (true, true) => {
            " That is above the roof of plain reads: caches or writes may help it, or `bytes` counts too many."
        }
        (true, false) => " That is above the roof: it may use other units, or `flops` counts too many.",
    };
    format!(
        "Roofline: {} of the attainable {} GFLOP/s, bound by {bound} ({} operations per byte; the device reached {} GFLOP/s and {} GB/s).{beyond}",
        percent(share),
        figure(roofline.attainable()),
        figure(roofline.intensity),
        figure(roofline.arithmetic),
        figure(roofline.memory),
    )
}

fn footprint(Footprint { private_bytes, local_bytes }: Footprint) -> Option<String> {
    let parts = [(private_bytes, "private memory per work-item"), (local_bytes, "local memory per group")];
    let parts =
        parts.iter().filter_map(|(bytes, what)| Some(format!("{} of {what}", size((*bytes)?)))).join(" and ");
    (!parts.is_empty()).then(|| format!("The driver reports {parts}."))
}

fn ranking(row: &Row, ranked: &[Ranked]) -> Table {
    let listed = ranked.iter().zip(1usize..).filter(|&(_, rank)| rank <= LISTED || rank == ranked.len());
    table! { for (variant, rank) in listed;
        "rank" => rank,
        "variant" => variant.name,
        format!("{} in the search", row.unit) => right(figure(variant.value)),
        "of the fastest" => right(percent(variant.share)),
    }
}

/// For each value of each parameter, how fast the variants with that value are.
fn effects(ranked: &[Ranked]) -> Table {
    let settings = ranked
        .iter()
        .flat_map(|variant| settings_of(variant.name).map(|(name, value)| (name, value, variant.share)));
    let lines = ordered_groups(settings, |(name, ..)| name).into_iter().flat_map(|parameter| {
        let values = ordered_groups(parameter, |(_, value, _)| value).into_iter();
        values.sorted_by(|a, b| compare_versions(a[0].1, b[0].1)).enumerate()
    });
    let lines =
        lines.map(|(index, alike)| (index, alike[0], alike.iter().map(|&(.., share)| share).collect_vec()));
    table! { for (index, (name, value, best), shares) in lines;
        "parameter" => (index == 0).then_some(name),
        "value" => right(value),
        "best" => right(percent(best)),
        "median" => median(&shares).map(percent).map(right),
        "variants" => shares.len(),
    }
}
