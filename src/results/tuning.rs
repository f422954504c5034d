//! The tuning table as a file.

use std::path::Path;

use super::format::read_text;
use super::lists::pairs;
use super::numbers::NumberFormat;
use super::sheet::Sheet;
use crate::device::Identity;
use crate::files::FileError;
use crate::table::{Table, table};

/// The columns by which the header is found.
const KEY_COLUMNS: &[&str] = &["benchmark", "variant", "scores"];

/// How one benchmark's variants did on one piece of hardware under one driver.
#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    pub benchmark: String,
    /// The hardware, its type and the driver. The other names are empty.
    pub identity: Identity,
    /// Each variant's speed relative to the best, best first.
    pub scores: Vec<(String, f64)>,
}

impl Ranking {
    /// By what share the best variant beats the runner-up.
    pub fn margin(&self) -> Option<f64> {
        self.scores.get(1).map(|(_, runner_up)| 1.0 / runner_up - 1.0)
    }
}

pub fn tuning_table(rankings: &[Ranking]) -> Table {
    table! { for ranking @ Ranking { benchmark, identity, scores } in rankings;
        "benchmark" => benchmark,
        "hardware" => &identity.hardware,
        "device_type" => identity.kind.to_string(),
        "platform" => &identity.platform,
        "driver" => &identity.driver,
        "variant" => &scores[0].0,
        "margin_percent" => ranking.margin().map(|margin| (margin * 1000.0).round() / 10.0),
        "scores" => pairs(scores.iter().map(|(variant, score)| (variant, format!("{score:.3}")))),
    }
}

/// The rankings made from the reference runs.
pub fn built_in_rankings() -> Vec<Ranking> {
    let sheet = Sheet::find(Path::new("tuning.csv"), include_str!("../../results/tuning.csv"), KEY_COLUMNS);
    sheet.and_then(|sheet| read(&sheet)).expect("a test keeps it valid")
}

/// The rankings in a file, or nothing if it is no tuning table.
pub fn read_rankings(path: &Path) -> Result<Option<Vec<Ranking>>, FileError> {
    let text = read_text(path)?;
    Sheet::find(path, &text, KEY_COLUMNS).ok().map(|sheet| read(&sheet)).transpose()
}

/// The column `variant` outranks the scores, so that people can edit it.
fn read(sheet: &Sheet) -> Result<Vec<Ranking>, FileError> {
    let mut rankings = Vec::new();
    sheet.each_line(NumberFormat::OURS, |line| {
        let (best, mut scores) = (line.text("variant")?, line.pairs::<String, f64>("scores")?);
        scores.retain(|(variant, _)| variant != best);
        scores.insert(0, (best.to_owned(), 1.0));
        let identity = Identity {
            hardware: line.text("hardware")?.into(),
            kind: line.word("device_type")?,
            platform: line.text("platform")?.into(),
            driver: line.version("driver")?,
            ..Identity::default()
        };
        rankings.push(Ranking { benchmark: line.text("benchmark")?.into(), identity, scores });
        Ok(())
    })?;
    Ok(rankings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_table_reads_back() {
        let written = tuning_table(&built_in_rankings()).csv();
        assert_eq!(
            read(&Sheet::find(Path::new("t.csv"), &written, KEY_COLUMNS).unwrap()).unwrap(),
            built_in_rankings()
        );
    }
}
