//! The scalar types of OpenCL C.

use std::slice::ChunksExact;

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use half::f16;
use num_traits::AsPrimitive;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// A Rust type with the bits of an OpenCL C type.
pub trait Number: Pod {
    const ELEMENT: Element;
}

macro_rules! elements {
    ($($element:ident = $rust:ty),*) => {
        /// A scalar type, spelt as in OpenCL C.
        #[derive(Clone, Copy, Debug, Display, EnumIter, EnumString, PartialEq, Eq, Serialize, Deserialize)]
        #[strum(serialize_all = "lowercase")]
        pub enum Element {
            $($element,)*
        }

        impl Element {
            pub fn bytes(self) -> usize {
                match self {
                    $(Self::$element => size_of::<$rust>(),)*
                }
            }

            /// One element as people write it.
            pub fn text(self, bytes: &[u8]) -> String {
                match self {
                    $(Self::$element => format!("{:?}", pod_read_unaligned::<$rust>(bytes)),)*
                }
            }

            /// The value of one element. The widest integers lose their last digits.
            pub fn value(self, bytes: &[u8]) -> f64 {
                match self {
                    $(Self::$element => pod_read_unaligned::<$rust>(bytes).as_(),)*
                }
            }

            /// The bytes of these numbers, each as near as the type gets.
            pub fn encode(self, numbers: impl Iterator<Item = f64>) -> Vec<u8> {
                match self {
                    $(Self::$element => cast_slice(&numbers.map(f64::as_).collect::<Vec<$rust>>()).to_vec(),)*
                }
            }
        }

        $(impl Number for $rust {
            const ELEMENT: Element = Element::$element;
        })*
    };
}

elements!(
    Char = i8,
    Uchar = u8,
    Short = i16,
    Ushort = u16,
    Int = i32,
    Uint = u32,
    Long = i64,
    Ulong = u64,
    Half = f16,
    Float = f32,
    Double = f64
);

impl Element {
    pub fn is_float(self) -> bool {
        matches!(self, Self::Half | Self::Float | Self::Double)
    }

    /// The bytes of each element in some words.
    pub fn all_in(self, words: &[u32]) -> ChunksExact<'_, u8> {
        cast_slice(words).chunks_exact(self.bytes())
    }

    /// The bytes of one of them.
    pub fn at(self, words: &[u32], index: usize) -> &[u8] {
        &cast_slice(words)[index * self.bytes()..][..self.bytes()]
    }

    /// The bytes of an integer, if this integer type holds it.
    pub fn encode_whole(self, whole: i128) -> Option<Vec<u8>> {
        let bytes = whole.to_le_bytes()[..self.bytes()].to_vec();
        (self.text(&bytes) == whole.to_string()).then_some(bytes)
    }
}
