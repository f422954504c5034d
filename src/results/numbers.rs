//! The ways in which a file may spell its numbers.

/// How all numbers in one file are spelt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NumberFormat {
    decimal_mark: char,
    /// Whether there may be marks between the thousands.
    grouped: bool,
}

impl NumberFormat {
    pub const OURS: Self = Self { decimal_mark: '.', grouped: false };

    /// Every format. Of those that fit a file, the first is taken.
    pub const ALL: [Self; 4] = [
        Self::OURS,
        Self { decimal_mark: ',', grouped: false },
        Self { decimal_mark: '.', grouped: true },
        Self { decimal_mark: ',', grouped: true },
    ];

    pub fn parse(self, text: &str) -> Option<f64> {
        let number = if self == Self::OURS { text.parse() } else { self.respelt(text)?.parse() };
        number.ok().filter(|number: &f64| number.is_finite())
    }

    /// The text in our format.
    fn respelt(self, text: &str) -> Option<String> {
        let (whole, fraction) = text.split_once(self.decimal_mark).unwrap_or((text, ""));
        let groups: Vec<_> = whole.split(['.', ',', ' ', '\'', '’', '\u{a0}', '\u{202f}']).collect();
        let (first, thousands) = groups.split_first()?;
        let may_lead = self.grouped && (1..=3).contains(&first.len()) && *first != "0";
        let well_grouped = thousands.iter().all(|group| may_lead && group.len() == 3);
        let point = if fraction.is_empty() { "" } else { "." };
        well_grouped.then(|| format!("{}{point}{fraction}", groups.concat()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn readings(text: &str) -> Vec<f64> {
        let mut readings: Vec<_> = NumberFormat::ALL.iter().filter_map(|format| format.parse(text)).collect();
        readings.dedup();
        readings
    }

    #[test]
    fn numbers_are_read_as_spreadsheets_spell_them() {
        for text in ["66123.4", "66123,4", "66.123,4", "66,123.4", "66 123,4", "66'123.4", "6,61234E+04"] {
            assert_eq!(readings(text), [66123.4], "{text}");
        }
        assert_eq!(readings("1.234"), [1.234, 1234.0]);
        assert_eq!(readings("0,123"), [0.123]);
    }

    #[test]
    fn other_text_is_no_number_in_any_format() {
        for text in ["inf", "NaN", "1.2.3", "2-Jan", ""] {
            assert!(readings(text).is_empty(), "{text}");
        }
    }
}
