//! What the search of a user's kernel found: its variants by rank, and what each parameter does.

use itertools::{Itertools, chain};

use super::{Answer, Block, right};
use crate::analysis::ordered_groups;
use crate::device::compare_versions;
use crate::manifest::settings_of;
use crate::measure::{Footprint, Status};
use crate::results::{Measured, Roofline, Row, UserKernel};
use crate::stats::median;
use crate::table::{Table, table};
use crate::units::{Unit, counted, figure, percent, size};

/// This many of the fastest variants are listed, and then the slowest.
const LISTED: usize = 10;
/// A share beyond this is not just noise.
const ABOVE_THE_ROOF: f64 = 1.05;
/// The answer names this many ties, and counts the others.
const NAMED_TIES: usize = 3;
/// A few pilots cannot show a smaller difference, however steady the device is.
const LEAST_NOISE: f64 = 0.01;

/// What the names of built-in variants mean.
pub const KEY: &str = "A variant is one way to write a benchmark's kernel, and the fastest gives the value. \
                       In its name, w is the vector width, c the independent chains and g the group size.";

/// A variant that worked.
struct Ranked<'a> {
    name: &'a str,
    value: f64,
    /// Its speed as a share of the fastest one's.
    share: f64,
    /// Whether it is the winner, or cannot be told from it.
    is_tied: bool,
}

/// One value of one parameter.
struct Setting<'a> {
    parameter: &'a str,
    value: &'a str,
    /// Those that have it, the fastest first.
    variants: Vec<&'a Ranked<'a>>,
}

/// The key to the variants' names, if some row has a name that needs it.
pub fn key<'a>(rows: impl IntoIterator<Item = &'a Row>) -> Option<String> {
    let built_in = rows.into_iter().filter(|row| row.user.is_none() && row.point.is_none());
    let mut names = built_in.filter_map(|row| Some(&row.measured.as_ref()?.variant));
    names.any(|name| name.contains(|c: char| c.is_ascii_digit())).then(|| KEY.into())
}

/// The answer and the details of a row, if it is a user's kernel and has a value.
pub fn blocks(row: &Row) -> Vec<Block> {
    let mut details = details(row).into_iter();
    chain!(details.next(), answer(row), details).collect()
}

/// The winner, its share of what the device can do, the parameter that matters most, and the ties.
pub fn answer(row: &Row) -> Vec<Block> {
    let (Some(user), Some(measured)) = (&row.user, &row.measured) else { return Vec::new() };
    let ranked = ranked(row, measured);
    let verb = match (ranked.len(), settings_of(&measured.variant).next()) {
        (2.., _) => format!(": {} wins with", measured.variant),
        (_, Some(_)) if !row.is_pinned() => format!(": {} has", measured.variant),
        _ => " has".into(),
    };
    let share = user.roofline.map_or_default(|roofline| {
        let share = measured.value / roofline.attainable();
        let whole = match (share > ABOVE_THE_ROOF, roofline.is_bound_by_memory()) {
            (false, _) => "what the device can do",
            (true, true) => "what plain reads from the device's memory allow",
            (true, false) => "the device's plain arithmetic",
        };
        format!(", {} of {whole}", percent(share))
    });
    let value = format!("{}{verb} {} {}{share}.", row.benchmark, figure(measured.value), row.unit);
    let text = chain!([value], weightiest_parameter(&ranked)).join(" ");
    vec![Block::Answer(Answer::good(text)), Block::List(ties(&ranked, &measured.variant))]
}

/// What stands behind the answer, under a heading.
pub fn details(row: &Row) -> Vec<Block> {
    let (Some(user), Some(measured)) = (&row.user, &row.measured) else { return Vec::new() };
    let ranked = ranked(row, measured);
    let facts = chain!(
        [format!("Checked against {}.", user.checked_against)],
        coverage(row, user, ranked.len()),
        user.roofline.map(|roofline| against_roofline(roofline, measured.value, row.unit)),
        footprint(user.footprint),
    );
    let mut blocks = vec![Block::Heading(row.benchmark.clone()), Block::List(facts.collect())];
    if ranked.len() > 1 {
        blocks
            .extend([Block::Table(ranking(row, &ranked, &measured.variant)), Block::Table(effects(&ranked))]);
    }
    blocks
}

fn ranked<'a>(row: &Row, measured: &'a Measured) -> Vec<Ranked<'a>> {
    let fastest = measured.pilots.iter().map(|(_, value)| row.unit.speed(*value)).fold(0.0, f64::max);
    let slowest_tie = slowest_tie(row.unit, measured);
    let all = measured.pilots.iter().map(|(name, value)| Ranked {
        name,
        value: *value,
        share: row.unit.speed(*value) / fastest,
        is_tied: row.unit.speed(*value) >= slowest_tie,
    });
    all.sorted_by(|a, b| b.share.total_cmp(&a.share)).collect()
}

/// The speed that the winner itself might have shown in the search, with a little less luck.
fn slowest_tie(unit: Unit, measured: &Measured) -> f64 {
    let Measured { samples, pilots, variant: winner, .. } = measured;
    let own_pilot = pilots.iter().filter(|(name, _)| name == winner).map(|(_, value)| unit.speed(*value));
    let noise = samples.stddev.map_or(0.0, |stddev| stddev / samples.mean).max(LEAST_NOISE);
    own_pilot.fold(unit.speed(samples.median), f64::min) / (1.0 + noise)
}

fn ties(ranked: &[Ranked], winner: &str) -> Vec<String> {
    let tied = ranked.iter().filter(|variant| variant.is_tied && variant.name != winner).collect_vec();
    let named =
        tied.iter().take(NAMED_TIES).map(|variant| format!("A tie, within the noise: {}", variant.name));
    let others = tied.len().saturating_sub(NAMED_TIES);
    named.chain((others > 0).then(|| format!("And {}.", counted(others, "more tie")))).collect()
}

/// The parameter with the value that costs most, even with the other parameters at their best.
fn weightiest_parameter(ranked: &[Ranked]) -> Option<String> {
    let settings = settings(ranked);
    let share = |setting: &Setting| setting.variants[0].share;
    let worst = settings.iter().min_by(|a, b| share(a).total_cmp(&share(b))).filter(|_| ranked.len() > 1)?;
    let Setting { parameter, value, variants } = worst;
    Some(if variants[0].is_tied {
        "No parameter makes a clear difference.".into()
    } else {
        let share = percent(share(worst));
        format!(
            "{parameter} matters most: the best variant with {parameter}:{value} has {share} of the top speed."
        )
    })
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

fn against_roofline(roofline: Roofline, value: f64, unit: Unit) -> String {
    let share = value / roofline.attainable();
    let bound = if roofline.is_bound_by_memory() { "memory" } else { "arithmetic" };
    let beyond = match (share > ABOVE_THE_ROOF, roofline.is_bound_by_memory()) {
        (false, _) => "",
        (true, true) => {
            " That is above the roof of plain reads: caches or writes may help it, or `bytes` counts too many."
        }
        (true, false) => " That is above the roof: it may use other units, or `flops` counts too many.",
    };
    let peaks = [(roofline.arithmetic, Unit::Gflops), (roofline.memory, Unit::Gbps)];
    let peaks =
        peaks.iter().filter_map(|(peak, unit)| Some(format!("{} {unit}", figure((*peak)?)))).join(" and ");
    let Some(intensity) = roofline.intensity else {
        return format!("The device reached {peaks}. Give both `flops` and `bytes` for a roofline.{beyond}");
    };
    format!(
        "Roofline: {} of the attainable {} {unit}, bound by {bound} ({} operations per byte; the device reached {peaks}).{beyond}",
        percent(share),
        figure(roofline.attainable()),
        figure(intensity),
    )
}

fn footprint(Footprint { private_bytes, local_bytes }: Footprint) -> Option<String> {
    let parts = [(private_bytes, "private memory per work-item"), (local_bytes, "local memory per group")];
    let parts =
        parts.iter().filter_map(|(bytes, what)| Some(format!("{} of {what}", size((*bytes)?)))).join(" and ");
    (!parts.is_empty()).then(|| format!("The driver reports {parts}."))
}

fn ranking(row: &Row, ranked: &[Ranked], winner: &str) -> Table {
    let listed = ranked.iter().zip(1usize..).filter(|&(_, rank)| rank <= LISTED || rank == ranked.len());
    table! { for (variant, rank) in listed;
        "rank" => rank,
        "variant" => variant.name,
        format!("{} in the search", row.unit) => right(figure(variant.value)),
        "of the fastest" => right(percent(variant.share)),
        "result" => variant.is_tied.then_some(if variant.name == winner { "winner" } else { "tie" }),
    }
}

/// The values of each parameter, in order.
fn settings<'a>(ranked: &'a [Ranked]) -> Vec<Setting<'a>> {
    let all =
        ranked.iter().flat_map(|variant| settings_of(variant.name).map(move |setting| (setting, variant)));
    let by_value = ordered_groups(all, |(setting, _)| setting).into_iter().map(|alike| {
        let (parameter, value) = alike[0].0;
        Setting { parameter, value, variants: alike.into_iter().map(|(_, variant)| variant).collect() }
    });
    let mut settings = by_value.collect_vec();
    let parameters = settings.iter().map(|setting| setting.parameter).unique().collect_vec();
    let position =
        |setting: &Setting| parameters.iter().position(|&parameter| parameter == setting.parameter);
    settings.sort_by(|a, b| position(a).cmp(&position(b)).then_with(|| compare_versions(a.value, b.value)));
    settings
}

/// For each value of each parameter, how fast the variants with that value are.
fn effects(ranked: &[Ranked]) -> Table {
    let settings = settings(ranked);
    let lines =
        settings.chunk_by(|a, b| a.parameter == b.parameter).flat_map(|values| values.iter().enumerate());
    let shares = |variants: &[&Ranked]| variants.iter().map(|variant| variant.share).collect_vec();
    table! { for (index, Setting { parameter, value, variants }) in lines;
        "parameter" => (index == 0).then_some(*parameter),
        "value" => right(*value),
        "best" => right(percent(variants[0].share)),
        "median" => median(&shares(variants)).map(percent).map(right),
        "variants" => variants.len(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::testing::measured;

    /// The answer on a row whose first variant won, with samples that scatter by `noise`.
    fn answered(speeds: [f64; 4], noise: f64, roofline: Option<Roofline>) -> String {
        let mut row = Row { benchmark: "user/k".into(), ..measured("flops/f32", &[speeds[0]]) };
        row.user = Some(Box::new(UserKernel { roofline, ..UserKernel::default() }));
        let value = row.measured.as_mut().unwrap();
        value.pilots =
            ["A:1,B:1", "A:1,B:2", "A:2,B:1", "A:2,B:2"].map(String::from).into_iter().zip(speeds).collect();
        (value.variant, value.samples.stddev) = ("A:1,B:1".into(), Some(noise * speeds[0]));
        let [Block::Answer(answer), Block::List(ties)] = &answer(&row)[..] else { panic!("it has a value") };
        chain!([&answer.text], ties).join(" | ")
    }

    #[test]
    fn the_answer_has_the_winner_its_share_the_weightiest_parameter_and_the_ties() {
        let roofline = Roofline { intensity: None, arithmetic: Some(400.0), memory: None };
        assert_eq!(
            answered([100.0, 40.0, 99.5, 30.0], 0.0, Some(roofline)),
            "user/k: A:1,B:1 wins with 100.0 GFLOP/s, 25% of what the device can do. \
             B matters most: the best variant with B:2 has 40% of the top speed. | A tie, within the noise: A:2,B:1"
        );
    }

    #[test]
    fn noise_decides_what_is_a_tie() {
        let speeds = [100.0, 96.0, 95.0, 50.0];
        assert!(answered(speeds, 0.02, None).ends_with("A:2 has 95% of the top speed."));
        let noisy = answered(speeds, 0.1, None);
        assert!(
            noisy.contains("No parameter makes a clear") && noisy.matches("A tie").count() == 2,
            "{noisy}"
        );
    }
}
