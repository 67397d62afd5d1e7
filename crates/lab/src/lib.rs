#![doc = include_str!("../README.md")]

mod cache;
mod crnn;
mod ears;
mod elevation;
mod error;
mod markdown;
mod models;
mod sounds;
mod tracker;
mod training;

pub use crnn::{
    chunks::{Chunks, RecordedChunks, SimulatedScenes},
    derivative::{DerivativeExperiment, DerivativeReport, MethodScores, Scale, Trajectories},
    evaluation::{Evaluation, WhiteNoise, evaluate_crnn, evaluate_tracker},
    examples::ChunkExamples,
    fusion::{FusionScores, compare_fusions},
    preset::CrnnPreset,
    recordings::{Recordings, TestSet},
};
pub use ears::{
    clips::HeadClips,
    evaluation::{Condition, EarsEvaluation, HeadTrials, evaluate_ears, leave_out},
    trials::{Trial, Trials},
};
pub use elevation::{
    experiment::ElevationExperiment,
    frames::{HeadFrames, HeadFramesConfig},
    preset::ElevationPreset,
    renderer::{HeadRenderer, paper_directions},
    report::{Accuracy, CueScores, ElevationReport, RoomScores},
    rooms::RoomResponse,
    speech::Speech,
};
pub use error::Error;
pub use markdown::table_cell;
pub use models::AnyModel;
pub use sounds::FolderSounds;
pub use tracker::{
    model::{TrackerBlueprint, TrackerModel, TrackerWeights},
    scenes::TrackerScenes,
    train::{tracker_recipe, train_tracker},
};
pub use training::{
    CrnnData, CrnnTraining, EarsTraining, ElevationTraining, FitChanges, ModelOutput, Monitor, Running,
    TrackerTraining, TrainingRun,
};
