//! Holds the right outputs that each side and device has found for itself against those of the others.
//! A driver that miscompiles a kernel is likely to miscompile its reference too.

use std::collections::HashSet;
use std::rc::Rc;

use itertools::Itertools;

use super::side::SideRun;
use crate::drivers::{Target, has_relaxing_option};
use crate::measure::{Comparison, Computed, Failure, Provenance, Status};
use crate::plan::{Output, Plan, Tolerance};
use crate::worker::RowId;

/// How far two drivers' maths may differ, as a share of the values. Relaxed functions have 11 right bits.
const BETWEEN_DRIVERS: f64 = 1e-3;
const UNDER_RELAXED_MATH: f64 = 1e-2;

/// A side on which some variant gives the outputs that the side takes to be right.
struct Witness<'a> {
    /// Its index among the sides.
    side: usize,
    target: &'a Target,
    plan: Rc<Plan>,
    /// Sides with one source have the very same outputs.
    source: usize,
}

impl Witness<'_> {
    fn relaxes_math(&self) -> bool {
        self.target.device.limits.relaxed_math
            || self.plan.launch().is_some_and(|launch| has_relaxing_option(&launch.source.options))
    }
}

/// Sides whose outputs agree with those of the first of them.
struct Party<'a> {
    witnesses: Vec<Witness<'a>>,
    outputs: Computed,
}

impl Party<'_> {
    /// Versions and settings of one driver may well share a fault, so they have one vote.
    fn votes(&self) -> usize {
        self.witnesses.iter().map(|witness| &witness.target.device.identity.platform).unique().count()
    }
}

/// Fails the rows whose outputs are outvoted, and tells whether it has changed any. `compared` has the
/// records and rows that earlier calls have seen.
pub fn compare_outputs(sides: &mut [&mut SideRun], compared: &mut HashSet<(usize, RowId)>) -> bool {
    sides.sort_by_key(|side| side.record);
    let mut has_changed = false;
    for id in sides.iter().flat_map(|side| side.rows.keys()).unique().cloned().collect_vec() {
        let witnesses = (0..sides.len()).filter_map(|index| witness(index, sides[index], &id)).collect_vec();
        let known = compared.len();
        compared.extend(witnesses.iter().map(|witness| (sides[witness.side].record, id.clone())));
        if compared.len() == known {
            continue;
        }
        for alike in witnesses.into_iter().into_group_map_by(|witness| witness.plan.inputs_id).into_values() {
            if !alike.iter().map(|witness| witness.source).all_equal() {
                judge(sides, &id, alike);
                has_changed = true;
            }
        }
    }
    has_changed
}

fn witness<'a>(index: usize, side: &SideRun<'a>, id: &RowId) -> Option<Witness<'a>> {
    let row = side.rows.get(id).filter(|row| row.is_open())?;
    row.provenance.filter(|&provenance| provenance != Provenance::Host)?;
    let plan = row.benchmark.plan(&row.choice.as_ref()?.variant, &side.target.device.limits).ok()?;
    let source = side.pool.output_cache().source_of(&plan)?;
    plan.computed_outputs().any(|output| output.is_portable).then(|| Witness {
        side: index,
        target: side.target,
        plan: plan.clone(),
        source,
    })
}

fn judge(sides: &mut [&mut SideRun], id: &RowId, witnesses: Vec<Witness>) {
    let mut parties = Vec::<Party>::new();
    for witness in witnesses {
        let outputs = sides[witness.side].pool.output_cache().read(&witness.plan);
        let row = &mut sides[witness.side].rows[id];
        if let (Some(Provenance::Vote(1)), Some(user)) = (row.provenance, &mut row.user) {
            user.checked_against = "the output of another side or device".into();
        }
        match outputs {
            Ok(outputs) => {
                match parties.iter_mut().find(|party| difference(&witness, &outputs, party).is_none()) {
                    Some(party) => party.witnesses.push(witness),
                    None => parties.push(Party { witnesses: vec![witness], outputs }),
                }
            }
            Err(error) => drop(row.add_failure(error.into())),
        }
    }
    // In a tie the first side is believed, as the base of a comparison is.
    parties.sort_by_key(|party| std::cmp::Reverse(party.votes()));
    let Some((believed, others)) = parties.split_first() else { return };
    let names = believed.witnesses.iter().map(|witness| name_of(witness.target)).unique().join(" and ");
    for party in others {
        let Some(difference) = difference(&party.witnesses[0], &party.outputs, believed) else { continue };
        let doubt = if party.votes() < believed.votes() {
            ""
        } else {
            " That one is believed because it comes first; another vendor's driver or an `expected` file would tell."
        };
        let reason = format!(
            "{difference}, as held against {names}.{doubt} If drivers may differ in this output, add `portable = false`"
        );
        for witness in &party.witnesses {
            sides[witness.side].rows[id].add_failure(Failure::new(Status::WrongResult, &reason));
        }
    }
}

fn name_of(target: &Target) -> String {
    match target.side.name.as_str() {
        "" => target.device.identity.device.clone(),
        side => format!("the side '{side}'"),
    }
}

/// How a side's outputs differ from a party's, if rounding cannot explain it.
fn difference(witness: &Witness, outputs: &Computed, party: &Party) -> Option<String> {
    let is_relaxed = witness.relaxes_math() || party.witnesses[0].relaxes_math();
    // Without a reference, the other sides are all that checks this one, so the manifest's tolerance holds.
    let rounding = match (is_relaxed, witness.plan.reference.is_empty()) {
        (true, _) => Some(UNDER_RELAXED_MATH),
        (false, false) => Some(BETWEEN_DRIVERS),
        (false, true) => None,
    };
    let all = itertools::izip!(witness.plan.computed_outputs(), outputs, &party.outputs);
    all.filter(|(output, ..)| output.is_portable).find_map(|(output, found, right)| {
        let held_to = rounding.map_or_else(|| output.clone(), |rounding| allowing(output, rounding));
        let comparison = Comparison::new(held_to, right.clone());
        let wrong = comparison.differences_of_all(found).wrong;
        // Rounding can tip a comparison, and so change a few elements by any amount.
        let example = wrong.example().filter(|_| rounding.is_none() || !comparison.are_few(wrong.count))?;
        Some(format!("{}{example}, and {} differ in all", output.origin, wrong.count))
    })
}

/// An integer may have been rounded from a float, and so be off by one.
fn allowing(output: &Output, rounding: f64) -> Output {
    let Tolerance { absolute, relative } = output.tolerance.unwrap_or_default();
    let absolute = if output.element.is_float() { absolute } else { absolute.max(1.0) };
    let tolerance = Tolerance { absolute, relative: relative.max(rounding) };
    Output { scales_tolerance: true, ..output.clone() }.within(tolerance)
}
