//! The right outputs that devices have computed, kept in a folder for the workers of later rounds.

use std::fs;
use std::io::{self, Read};
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::MeasureError;
use crate::plan::{Output, Plan};

/// The words of each output that the device has to compute.
pub type Computed = Vec<Rc<Vec<u32>>>;

/// One driver's view of the folder that all workers of a run share.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OutputCache {
    pub folder: PathBuf,
    /// Tells this device and driver from the others, since each finds the right outputs for itself.
    pub owner: usize,
}

impl OutputCache {
    /// The owner of the outputs that this driver holds a plan to, once it has any.
    pub fn source_of(&self, plan: &Plan) -> Option<usize> {
        fs::read_to_string(self.path(plan, self.owner)).ok()?.parse().ok()
    }

    pub fn read(&self, plan: &Plan) -> Result<Computed, MeasureError> {
        let source = self.source_of(plan).unwrap_or(self.owner);
        let read = |(index, output): (usize, &Output)| {
            let mut words = vec![0u32; output.words as usize];
            let mut file = fs::File::open(self.path(plan, source).with_extension(index.to_string()))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut words)).map(|()| Rc::new(words))
        };
        plan.computed_outputs().enumerate().map(read).collect::<io::Result<_>>().map_err(cache_error)
    }

    pub(super) fn write(&self, plan: &Plan, computed: &Computed) -> Result<(), MeasureError> {
        let markers = [self.path(plan, self.owner), self.path(plan, FIRST)];
        for (index, words) in computed.iter().enumerate() {
            fs::write(markers[0].with_extension(index.to_string()), bytemuck::cast_slice(words))
                .map_err(cache_error)?;
        }
        // The markers come last, so they also say that all outputs are whole.
        let mut missing = markers.iter().filter(|path| !path.exists());
        missing.try_for_each(|path| fs::write(path, self.owner.to_string())).map_err(cache_error)
    }

    /// Has this driver use the first outputs that any other has found, and tells whether there are some.
    pub(super) fn adopt_first(&self, plan: &Plan) -> bool {
        fs::copy(self.path(plan, FIRST), self.path(plan, self.owner)).is_ok()
    }

    /// A marker, which names an owner. That one's outputs are beside its own marker.
    fn path(&self, plan: &Plan, owner: impl std::fmt::Display) -> PathBuf {
        self.folder.join(format!("{:x}-{owner}", plan.inputs_id))
    }
}

const FIRST: &str = "first";

fn cache_error(error: io::Error) -> MeasureError {
    MeasureError::Host(format!(
        "cannot keep the right outputs in a temporary file; set TMPDIR to a folder with room: {error}"
    ))
}
