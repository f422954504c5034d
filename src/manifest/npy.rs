//! NumPy's `.npy` files, as plain runs of numbers.
//!
//! The npyz crate would bring C and assembly into release builds, through its parser of Python.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use strum::IntoEnumIterator;

use super::read::{MAX_ARRAY_BYTES, read_bytes};
use crate::plan::{Array, Element, Unsupported, checksum};

const MAGIC: &[u8] = b"\x93NUMPY";
const ALIGNMENT: usize = 64;

/// NumPy's name for a type, such as `f4`.
fn code(element: Element) -> String {
    let kind = match element {
        Element::Half | Element::Float | Element::Double => 'f',
        Element::Uchar | Element::Ushort | Element::Uint | Element::Ulong => 'u',
        _ => 'i',
    };
    format!("{kind}{}", element.bytes())
}

pub fn read(path: &Path) -> Result<Array> {
    let file = read_bytes(path, MAX_ARRAY_BYTES)?;
    let (header, start) = header(&file).context("it is not a .npy file; write it with numpy.save")?;
    let header: String = header.chars().filter(|c| !" '\"".contains(*c)).collect();
    let entry = |key: &str, end| Some(header.split_once(key)?.1.split(end).next()?.to_owned());
    let (kind, shape) =
        entry("descr:", [',', '}']).zip(entry("shape:(", [')'; 2])).context("its header is damaged")?;
    let element = Element::iter().find(|&element| kind.strip_prefix(['<', '|', '=']) == Some(&code(element)));
    let element =
        element.with_context(|| format!("it holds '{kind}', and not plain little-endian numbers"))?;
    ensure!(
        !header.contains("fortran_order:True"),
        "it is in Fortran order; save numpy.ascontiguousarray of it"
    );
    let sides: Vec<_> = shape.split(',').filter(|side| !side.is_empty()).collect();
    let needed = sides.iter().try_fold(element.bytes(), |bytes, side| bytes.checked_mul(side.parse().ok()?));
    let bytes = file.len() - start;
    ensure!(
        bytes > 0 && needed == Some(bytes),
        "its shape ({shape}) is empty, or does not match its {bytes} bytes"
    );
    let path = fs::canonicalize(path)?;
    // Workers are told of it in JSON.
    ensure!(path.to_str().is_some(), "the name of a folder on its path is not UTF-8");
    Ok(Array {
        path,
        start,
        element,
        count: (bytes / element.bytes()) as u64,
        columns: sides.iter().skip(1).next_back().and_then(|side| side.parse().ok()),
        checksum: checksum(&file[start..]),
        needs_padding: false,
    })
}

/// The header's text, and where the numbers start.
fn header(file: &[u8]) -> Option<(&str, usize)> {
    let (length, start) = match *file.strip_prefix(MAGIC)? {
        [1, _, a, b, ..] => (u32::from_le_bytes([a, b, 0, 0]), 10),
        [2 | 3, _, a, b, c, d, ..] => (u32::from_le_bytes([a, b, c, d]), 12),
        _ => return None,
    };
    let end = start + length as usize;
    Some((std::str::from_utf8(file.get(start..end)?).ok()?, end))
}

/// The file that holds these numbers in one dimension.
pub fn file(element: Element, numbers: Vec<u8>) -> Vec<u8> {
    let count = numbers.len() / element.bytes();
    with_header(element, &format!("{count},"), numbers)
}

/// A file with the same numbers in the same columns.
pub fn copy(array: &Array) -> Result<Vec<u8>, Unsupported> {
    Ok(match array.columns {
        Some(columns) => {
            with_header(array.element, &format!("{}, {columns}", array.count / columns), array.read()?)
        }
        None => file(array.element, array.read()?),
    })
}

fn with_header(element: Element, shape: &str, mut numbers: Vec<u8>) -> Vec<u8> {
    let header = format!("{{'descr': '<{}', 'fortran_order': False, 'shape': ({shape}), }}", code(element));
    let width = (header.len() + 11).next_multiple_of(ALIGNMENT) - 11;
    let header = format!("{header:width$}\n");
    // The numbers may be gigabytes, which a new vector would hold a second time.
    numbers.splice(..0, [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat());
    numbers
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reread(bytes: &[u8]) -> Result<Array> {
        let saved = tempfile::NamedTempFile::new().unwrap();
        fs::write(&saved, bytes).unwrap();
        read(saved.path())
    }

    #[test]
    fn every_type_reads_back_and_other_files_name_their_cause() {
        for element in Element::iter() {
            let array = reread(&file(element, vec![7; 24])).unwrap();
            assert_eq!(
                (array.element, array.count, array.start),
                (element, 24 / element.bytes() as u64, 128)
            );
        }
        let good = file(Element::Int, vec![0; 24]);
        let edited = |from, to| {
            [&good[..10], String::from_utf8_lossy(&good[10..]).replace(from, to).as_bytes()].concat()
        };
        assert_eq!(reread(&edited("(6,), ", "(2, 3)")).unwrap().count, 6);
        let spoilt = [
            (edited("<i4", ">i4"), "little-endian"),
            (edited("False", "True "), "Fortran"),
            (good[..140].to_vec(), "does not match"),
            (b"1,2,3".to_vec(), "numpy.save"),
        ];
        for (bytes, cause) in spoilt {
            assert!(reread(&bytes).unwrap_err().to_string().contains(cause), "{cause}");
        }
    }
}
