//! Chooses devices as `--device` does.

use itertools::Itertools;

use super::Identity;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoDevice(pub String);

/// For each device, whether any of `selectors` names it. Without selectors, all are chosen.
///
/// A selector is an index, a type such as `gpu`, or part of a device's or a driver's name.
pub fn select(devices: &[&Identity], selectors: &[String]) -> Result<Vec<bool>, NoDevice> {
    let names = |selector: &str, index: usize| match (selector.parse::<usize>(), selector.parse()) {
        // Longer numbers are parts of names, as in 4090.
        (Ok(wanted), _) if selector.len() < 3 => index == wanted,
        (_, Ok(kind)) => devices[index].kind == kind,
        _ => devices[index].is_named(selector),
    };
    let indices = || 0..devices.len();
    if let Some(unmatched) = selectors.iter().find(|selector| !indices().any(|index| names(selector, index)))
    {
        let choices = indices()
            .map(|index| format!("\n  {index}: {} ({})", devices[index].title(), devices[index].kind))
            .join("");
        return Err(NoDevice(format!("no device matches '{unmatched}'; the choices are:{choices}")));
    }
    Ok(indices()
        .map(|index| selectors.is_empty() || selectors.iter().any(|selector| names(selector, index)))
        .collect())
}
