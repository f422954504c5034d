//! Floating-point multiply-add on the host, in each way that OpenCL lets a device round it.

use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatFormat {
    Bf16,
    F16,
    F32,
    F64,
}

impl FloatFormat {
    /// The bits of a value that the format holds exactly.
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
        }
    }

    /// The value in the low bits of `bits`.
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Bf16 => bf16::from_bits(bits as u16).into(),
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
        }
    }

    /// The property that tells how a device computes in it.
    pub fn config(self) -> &'static str {
        match self {
            Self::Bf16 | Self::F16 => "CL_DEVICE_HALF_FP_CONFIG",
            Self::F32 => "CL_DEVICE_SINGLE_FP_CONFIG",
            Self::F64 => "CL_DEVICE_DOUBLE_FP_CONFIG",
        }
    }

    /// The gap between 1 and the next value, and the smallest normal value.
    fn epsilon_and_smallest(self) -> (f64, f64) {
        match self {
            Self::Bf16 => (bf16::EPSILON.into(), bf16::MIN_POSITIVE.into()),
            Self::F16 => (f16::EPSILON.into(), f16::MIN_POSITIVE.into()),
            Self::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
            Self::F64 => (f64::EPSILON, f64::MIN_POSITIVE),
        }
    }
}

/// When `a * b + c` is rounded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fusion {
    /// Once, at the end.
    Fused,
    /// After the product too.
    Unfused,
    /// To float and then to half, as on processors without half arithmetic.
    ThroughFloat,
}

#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    pub format: FloatFormat,
    pub fusion: Fusion,
    /// Embedded devices may truncate instead of rounding to nearest.
    pub truncates: bool,
    /// Devices may turn subnormal results into zero.
    pub flushes: bool,
}

impl Rounding {
    /// Rounding to nearest, with subnormals.
    pub fn nearest(format: FloatFormat, fusion: Fusion) -> Self {
        Self { format, fusion, truncates: false, flushes: false }
    }

    /// The ways in which a device with this `CL_DEVICE_*_FP_CONFIG` may compute, likeliest first.
    pub fn allowed(format: FloatFormat, config: &[String]) -> Vec<Self> {
        let lacks = |flag: &str| !config.is_empty() && !config.iter().any(|listed| listed == flag);
        let truncates = lacks("CL_FP_ROUND_TO_NEAREST");
        // The orbits come near the subnormal range in half only.
        let (fusions, flushing): (&[_], &[_]) = match format {
            FloatFormat::F16 => (&[Fusion::Fused, Fusion::ThroughFloat, Fusion::Unfused], &[false, true]),
            _ => (&[Fusion::Fused, Fusion::Unfused], &[false]),
        };
        itertools::iproduct!(flushing, fusions)
            .map(|(&flushes, &fusion)| Self { format, fusion, truncates, flushes })
            .collect()
    }

    /// `a * b + c`. Products of the narrow formats are exact in `f64`.
    pub fn multiply_add(self, a: f64, b: f64, c: f64) -> f64 {
        match (self.format, self.fusion) {
            (FloatFormat::F64, Fusion::Fused) => libm::fma(a, b, c),
            (FloatFormat::F64, _) => a * b + c,
            // This sum is not exact in `f64`, and rounding it twice would now and then differ.
            (FloatFormat::F32, Fusion::Fused) if !self.truncates => {
                libm::fmaf(a as f32, b as f32, c as f32).into()
            }
            (_, Fusion::Fused) => self.round(a * b + c),
            (_, Fusion::Unfused) => self.round(self.round(a * b) + c),
            (_, Fusion::ThroughFloat) => self.round(((a * b + c) as f32).into()),
        }
    }

    fn round(self, value: f64) -> f64 {
        const EXPONENT: u64 = 0x7ff << 52;
        let (epsilon, smallest) = self.format.epsilon_and_smallest();
        let unit = f64::from_bits(value.to_bits() & EXPONENT).max(smallest) * epsilon;
        // Adding a large number pushes the unwanted bits out, and the processor rounds to even.
        let large = unit * (1.5 / f64::EPSILON);
        let rounded = if self.truncates { (value / unit).trunc() * unit } else { value + large - large };
        if self.flushes && rounded.abs() < smallest { 0.0 } else { rounded }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn rounding_agrees_with_conversions(mantissa in -2f32..2.0, exponent in -26i32..14) {
            let value = mantissa * 2f32.powi(exponent);
            let round = |format| Rounding::nearest(format, Fusion::Fused).round(value.into());
            prop_assert_eq!(round(FloatFormat::F16), f64::from(f16::from_f32(value)));
            prop_assert_eq!(round(FloatFormat::Bf16), f64::from(bf16::from_f32(value)));
        }
    }

    #[test]
    fn an_embedded_device_truncates() {
        let rounding = Rounding::allowed(FloatFormat::F32, &["CL_FP_ROUND_TO_ZERO".into()])[0];
        let almost_a_unit = 0.75 * f64::from(f32::EPSILON);
        assert_eq!(rounding.multiply_add(-1.0, 1.0, -almost_a_unit), -1.0);
    }
}
