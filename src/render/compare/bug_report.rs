//! The command that writes out the kernel of the worst row, as NEW built it.

use itertools::{Itertools, chain};

use crate::analysis::compare::Comparison;
use crate::analysis::failures::Subject;
use crate::render::side_arguments;
use crate::results::{Record, Row};
use crate::suite::has_kernel;

pub fn command(comparison: &Comparison) -> Option<String> {
    let broken = comparison.findings.iter().filter(|finding| finding.is_broken());
    let broken = broken.filter_map(|finding| match finding.subject {
        Subject::Row(row, variant) => export(finding.record, row, variant),
        _ => None,
    });
    let rows =
        comparison.pairs.iter().flat_map(|pair| pair.rows.iter().map(move |row| (pair.new.latest(), row)));
    let worse = rows.filter(|(_, row)| row.verdict.is_regression()).sorted_by(|a, b| a.1.worst_first(b.1));
    let worse = worse.filter_map(|(record, row)| {
        export(record, record.row(&row.benchmark)?, row.broken_variant.as_deref())
    });
    broken.chain(worse).next()
}

/// There is no command if the run did not save where its driver or the kernel's manifest was.
fn export(record: &Record, row: &Row, variant: Option<&str>) -> Option<String> {
    let Record { identity, side, driver_files, .. } = record;
    let icd = Some(driver_files.named.as_str()).filter(|path| !path.is_empty());
    let manifest = row.user.as_ref().map(|user| user.manifest.as_str());
    if !has_kernel(&row.benchmark) || manifest == Some("") || (icd.is_none() && !side.name.is_empty()) {
        return None;
    }
    let variant = variant.or(row.measured.as_ref().map(|measured| measured.variant.as_str()));
    let variant =
        variant.filter(|_| !row.is_pinned() && (row.was_searched() || !row.failed_variants.is_empty()));
    let device = if icd.is_some() { identity.device.clone() } else { identity.driver_label() };
    let side = side_arguments(side, icd);
    let folder = row.benchmark.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let options = [
        ("--variant", variant),
        ("--kernels", manifest),
        ("--device", Some(&device)),
        ("--out", Some(&folder)),
    ];
    let options = options.into_iter().filter_map(|(name, value)| Some([name, value?])).flatten();
    let words = chain!(["clgauge", "export", &row.benchmark], side.iter().map(String::as_str), options);
    shlex::try_join(words).ok()
}
