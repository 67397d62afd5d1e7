use serde::{Deserialize, Serialize};
use soundward_core::Receiver;
use soundward_io::Split;
use soundward_lab::{Evaluation, TestSet, WhiteNoise, evaluate_crnn, evaluate_tracker};
use soundward_metrics::Detections;
use soundward_nn::Architecture;

use super::{Engine, Method};
use crate::RunError;

/// A method's scores on a test set, in each noise.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluated {
    /// Their number and kind, in words.
    pub recordings: String,
    /// The scores that need classes. The tracker has none.
    pub by_class: Vec<Evaluation>,
    /// P_d of the tracks found, matched one to one whatever their class.
    pub classless: Vec<Detections>,
}

impl Method {
    /// Scores a CRNN, or the tracker on an array, on one split of a test set in each noise.
    pub fn evaluate(
        &self,
        set: &TestSet,
        split: Split,
        noises: &[WhiteNoise],
    ) -> Result<Evaluated, RunError> {
        let recordings = |array| set.recordings(split, array);
        match &self.engine {
            Engine::Crnn(network, detection) => {
                let recordings = recordings(&network.blueprint().array)?;
                let by_class = evaluate_crnn(network, *detection, &recordings, noises)?;
                let classless = by_class.iter().map(|evaluation| evaluation.classless.clone()).collect();
                Ok(Evaluated { recordings: recordings.to_string(), by_class, classless })
            }
            Engine::Tracker { receiver: Receiver::Array(array), .. } => {
                let recordings = recordings(array)?;
                let classless = evaluate_tracker(|usual| self.tracker_config(usual), &recordings, noises)?;
                Ok(Evaluated { recordings: recordings.to_string(), by_class: Vec::new(), classless })
            }
            _ => Err(RunError::Settings(
                "a data set is for a CRNN, or for the tracker on an array of microphones".into(),
            )),
        }
    }
}
