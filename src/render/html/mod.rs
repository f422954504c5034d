//! One self-contained page. It has no script and loads nothing, and maud escapes all text.

mod bars;
mod devices;
mod document;
mod history;
mod layout;
mod page;
mod plot;
mod ratios;
mod soak;

pub use page::{PageKind, page};
pub use soak::soak_page;
