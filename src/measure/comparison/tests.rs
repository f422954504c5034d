use std::ops::Range;

use fastrand::Rng;

use super::*;
use crate::plan::Expected;

const COUNT: usize = 2048;
const TERMS: usize = 128;

/// What a kernel makes of the sum at an index.
type Epilogue = fn(usize, f32) -> f32;
/// Whether the element with an index and a right value is in a part of the output.
type Part = fn(usize, f32) -> bool;

const KINDS: [(&str, Epilogue); 12] = [
    ("plain", |_, sum| sum),
    ("mask", |index, sum| if index % 8 < 6 { -1e9 } else { sum }),
    ("infinite mask", |index, sum| if index % 8 < 6 { f32::NEG_INFINITY } else { sum }),
    ("added mask", |index, sum| if index % 8 < 6 { sum - 1e4 } else { sum }),
    ("ReLU", |_, sum| (sum - 3.0).max(0.0)),
    ("clamp", |_, sum| sum.clamp(-1.0, 1.0)),
    ("padding", |index, sum| if index < COUNT / 10 { sum } else { 0.0 }),
    ("sparse", |index, sum| if index % 101 == 0 { sum } else { 0.0 }),
    ("exponential", |_, sum| (2.0 * sum).exp()),
    ("rows of many sizes", |index, sum| sum * 10f32.powi(index as i32 / 128 - 8)),
    ("columns of many sizes", |index, sum| sum * 10f32.powi(index as i32 % 16 - 8)),
    ("a few small among large", |index, sum| if index % 16 == 7 { sum * 1e-6 } else { sum * 1e6 }),
];

const PARTS: [(&str, Part); 7] = [
    ("the first rows", |index, _| index < COUNT / 16),
    ("the last rows", |index, _| index >= COUNT - COUNT / 16),
    ("the first column", |index, _| index % 16 == 0),
    ("a middle column", |index, _| index % 16 == 7),
    ("the last column", |index, _| index % 16 == 15),
    ("the values below 1", |_, right| right.abs() < 1.0),
    ("the values above 1", |_, right| right.abs() > 1.0),
];

fn comparison(right: &[f32]) -> Comparison {
    let mut output = Output::expecting(right.len() as u64, Expected::Computed).of_type::<f32>();
    output.scales_tolerance = true;
    let output = output.within(Tolerance { absolute: 0.0, relative: 1e-4 });
    Comparison::new(output, Rc::new(bytemuck::cast_slice(right).to_vec()))
}

fn accepts(comparison: &Comparison, found: &[f32]) -> bool {
    comparison.accepts(bytemuck::cast_slice(found))
}

/// The same sums of both signs in three orders.
fn sums(seed: u64) -> [Vec<f32>; 3] {
    let mut random = Rng::with_seed(seed);
    let rows = (0..COUNT).map(|_| [(); TERMS].map(|()| random.f32() - 0.5)).collect_vec();
    let orders: [fn(&[f32; TERMS]) -> f32; 3] = [
        |terms| terms.iter().sum(),
        |terms| terms.iter().rev().sum(),
        |terms| terms.chunks(8).map(|chunk| chunk.iter().sum::<f32>()).sum(),
    ];
    orders.map(|order| rows.iter().map(order).collect())
}

#[test]
fn reordered_sums_pass_and_an_error_of_one_percent_in_any_part_fails() {
    for seed in 0..4 {
        let sums = sums(seed);
        for (kind, epilogue) in KINDS {
            let finish = |sums: &Vec<f32>| (0..COUNT).map(|index| epilogue(index, sums[index])).collect_vec();
            let [right, reversed, blocked] = sums.each_ref().map(finish);
            let comparison = comparison(&right);
            assert!(right != reversed && right != blocked, "{kind} has no rounding to allow");
            assert!(accepts(&comparison, &reversed) && accepts(&comparison, &blocked), "{kind}, {seed}");
            for (part, has) in PARTS {
                let spoil = |index| blocked[index] * if has(index, right[index]) { 1.01 } else { 1.0 };
                let spoilt = (0..COUNT).map(spoil).collect_vec();
                // A part may be all zeros, or all mask.
                assert_eq!(accepts(&comparison, &spoilt), spoilt == blocked, "{kind}, {part}, {seed}");
            }
        }
    }
}

#[test]
fn one_wrong_element_fails_beside_a_mask() {
    let [right, ..] = sums(0);
    for (kind, epilogue) in &KINDS[..8] {
        let mut values = (0..COUNT).map(|index| epilogue(index, right[index])).collect_vec();
        let comparison = comparison(&values);
        let index = values.iter().position(|value| (0.5..100.0).contains(value)).unwrap();
        values[index] *= 1.01;
        assert!(!accepts(&comparison, &values), "{kind}");
    }
}

#[test]
fn zeros_may_be_rounding_noise_but_not_values_like_the_others() {
    let [sums, ..] = sums(0);
    let with_zeros = |zero: f32| {
        let value =
            |index| if index % 4 == 0 { sums[index] * 10f32.powi(index as i32 % 9 - 4) } else { zero };
        (0..COUNT).map(value).collect_vec()
    };
    let comparison = comparison(&with_zeros(0.0));
    assert!(accepts(&comparison, &with_zeros(1e-6)) && !accepts(&comparison, &with_zeros(1e-3)));
}

#[test]
fn a_prefix_sum_may_keep_its_error_where_it_crosses_zero() {
    for seed in 0..4 {
        let mut random = Rng::with_seed(seed);
        let terms = (0..1 << 15).map(|_| random.f32() * 2.2 - 1.1).collect_vec();
        let scan = |range: Range<usize>| {
            terms[range].iter().scan(0.0, |sum: &mut f32, term| {
                *sum += term;
                Some(*sum)
            })
        };
        let mut in_blocks = Vec::new();
        for start in (0..terms.len()).step_by(256) {
            let before = in_blocks.last().copied().unwrap_or(0.0);
            in_blocks.extend(scan(start..start + 256).map(|sum| before + sum));
        }
        assert!(accepts(&comparison(&scan(0..terms.len()).collect_vec()), &in_blocks), "{seed}");
    }
}

#[test]
fn any_nan_matches_any_other_but_not_a_number_or_an_unwritten_element() {
    let comparison = comparison(&[1.0, f32::NAN]);
    let other_nan = f32::from_bits(0xffc0_0123);
    assert!(accepts(&comparison, &[1.0, other_nan]));
    for wrong in [[1.0, 1.0], [f32::NAN; 2], [1.0, f32::from_bits(Output::UNWRITTEN)]] {
        assert!(!accepts(&comparison, &wrong), "{wrong:?}");
    }
}
