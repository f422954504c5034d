//! Files that are derived from the code or the reference runs stay in step with them.

use std::fs;

use clgauge::internals::{Filter, Suite, summary_table};

use crate::support::{Machine, assert_has, project};

#[test]
fn the_table_of_benchmarks_matches_the_suite() {
    let page = fs::read_to_string(project("docs/benchmarks.md")).unwrap();
    let lines = page
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
    let mut documented = vec![0; Suite::built_in().benchmarks().len()];
    for cells in lines {
        let filter: Filter = cells[1].trim_matches('`').parse().unwrap();
        filter.must_match(Suite::built_in().benchmarks().map(|benchmark| benchmark.id.as_str())).unwrap();
        assert!(
            cells[4].len() > 10 && cells[5].len() > 10,
            "{} must say what it counts and when it misleads",
            cells[1]
        );
        for (place, benchmark) in
            Suite::built_in().benchmarks().enumerate().filter(|(_, benchmark)| filter.matches(&benchmark.id))
        {
            assert_eq!(
                (cells[2], cells[3] == "yes"),
                (benchmark.unit.into(), benchmark.default),
                "{}",
                benchmark.id
            );
            documented[place] += 1;
        }
    }
    for (benchmark, lines) in Suite::built_in().benchmarks().zip(documented) {
        assert_eq!(lines, 1, "{} needs one line in docs/benchmarks.md", benchmark.id);
    }
}

#[test]
fn every_column_of_the_summary_is_documented() {
    let page = fs::read_to_string(project("docs/results.md")).unwrap();
    summary_table(&[]).columns.iter().for_each(|column| assert_has(&page, &format!("`{column}`")));
}

#[test]
fn the_built_in_tuning_table_is_that_of_the_reference_runs() {
    let made = Machine::new()
        .clgauge(&format!("tuning '{}' --format csv", project("results/reference").display()))
        .expect(0);
    assert!(made.rows().len() > 20);
    let remedy = "run: clgauge tuning results/reference --format csv > results/tuning.csv";
    assert_eq!(made.stdout, Machine::new().clgauge("tuning --format csv").expect(0).stdout, "{remedy}");
}
