//! What a file, or a built-in name, stands for.

use std::path::Path;

use serde_json::{Value, json};
use soundward_core::MicArray;
use soundward_crnn::Input;
use soundward_io::{
    AudioReader, FeatureFile, Notify, has_extension, is_ambisonic, is_fuma, open_array, read_sofa,
};
use soundward_lab::AnyModel;
use soundward_nn::ModelFile;
use soundward_track::TrackerConfig;

use crate::{MethodSettings, RunError, calls::recording::pass_on_warnings};

/// The facts about a model, an array, a checkpoint, or an audio, SOFA or feature file. They have a `kind`.
pub fn describe(subject: impl AsRef<Path>, notify: Notify) -> Result<Value, RunError> {
    let subject = subject.as_ref();
    let named = MethodSettings::named(subject);
    let is_built_in_model =
        AnyModel::BUILT_IN.iter().any(|name| subject.as_os_str().eq_ignore_ascii_case(name));
    if is_ambisonic(subject) {
        let (channels, gains) =
            if is_fuma(subject) { (["W", "X", "Y", "Z"], "FuMa") } else { (["W", "Y", "Z", "X"], "SN3D") };
        Ok(json!({ "kind": "ambisonics", "channels": channels, "normalisation": gains, "ambiguity": "none" }))
    } else if named.array.is_some() {
        Ok(array(&open_array(subject)?))
    } else if named.hrtf.is_some() {
        head(subject)
    } else if has_extension(subject, &["h5", "hdf5"]) {
        let file = FeatureFile::open(subject)?;
        Ok(json!({ "kind": "features", "shape": file.shape()?, "settings": file.settings() }))
    } else if has_extension(subject, &["checkpoint"]) {
        let file = ModelFile::load(subject)?;
        Ok(
            json!({ "kind": file.kind(), "step": file.description()["step"], "settings": file.description()["config"] }),
        )
    } else if is_built_in_model || has_extension(subject, &["safetensors"]) {
        Ok(model(&AnyModel::open(subject)?))
    } else {
        // A model file can have any name.
        audio(subject, notify)
            .or_else(|error| AnyModel::open(subject).map(|found| model(&found)).map_err(|_| error))
    }
}

/// Goes through text, so that single-precision numbers stay short.
fn settings(value: &impl serde::Serialize) -> Value {
    serde_json::from_str(&soundward_nn::identity(value)).unwrap_or_default()
}

fn audio(path: &Path, notify: Notify) -> Result<Value, RunError> {
    let mut reader = AudioReader::open(path)?;
    let frames = reader.skip_to_end()?;
    pass_on_warnings(&mut reader, notify);
    Ok(json!({
        "kind": "audio",
        "channels": reader.channels(),
        "sample_rate": reader.sample_rate_hz(),
        "frames": frames,
        "duration_s": frames as f64 / f64::from(reader.sample_rate_hz()),
    }))
}

fn head(path: &Path) -> Result<Value, RunError> {
    let sofa = read_sofa(path)?;
    Ok(json!({
        "kind": "head",
        "directions": sofa.head.directions().len(),
        "receivers": 2,
        "taps": sofa.taps,
        "sample_rate": sofa.head.sample_rate_hz(),
        "elevation_range_deg": sofa.head.elevation_range_deg().map(|angle| angle.round() + 0.0),
        "mirrored_in_file": sofa.mirrored,
        "distance_m": settings(&sofa.distance_m),
        "unused_distances_m": settings(&sofa.other_distances_m),
    }))
}

fn array(array: &MicArray) -> Value {
    let band_hz = TrackerConfig::new(array.clone(), 48_000).band_hz;
    let mut facts = settings(array);
    facts["kind"] = "array".into();
    facts["ambiguity"] = array.ambiguity().to_string().into();
    facts["aperture_m"] = settings(&((array.aperture_m() * 1e4).round() / 1e4));
    facts["phase_wraps_from_hz"] = (array.wrapping_hz() as u32).into();
    facts["usable_band_hz"] = json!([band_hz.start as u32, band_hz.end as u32]);
    facts
}

fn model(model: &AnyModel) -> Value {
    let mut facts = match model {
        AnyModel::Crnn(model) => {
            let blueprint = model.blueprint();
            json!({
                "kind": "crnn",
                "channels": blueprint.array.stream_channels(),
                "sample_rate": blueprint.input.sample_rate_hz(),
                "classes": blueprint.classes,
                "trained_on": blueprint.trained_on,
                "array": settings(&blueprint.array),
                "detection": settings(&blueprint.detection),
                "features": match &blueprint.input {
                    Input::Salsa(config, _) => settings(config),
                    Input::Bands(bands) => settings(bands.config()),
                },
                "network": settings(&blueprint.network),
            })
        }
        AnyModel::Ears(model) => {
            let blueprint = model.blueprint();
            json!({
                "kind": "binaural",
                "channels": 2,
                "sample_rate": blueprint.features.sample_rate_hz,
                "head": blueprint.head.as_deref().unwrap_or("any"),
                "trained_on": blueprint.trained_on,
                "features": settings(&blueprint.features),
                "network": settings(&blueprint.network),
                "calibration": settings(&blueprint.calibration),
            })
        }
        AnyModel::Elevation(model) => {
            let blueprint = model.blueprint();
            json!({
                "kind": "elevation",
                "channels": 2,
                "sample_rate": blueprint.cues.sample_rate_hz,
                "head": blueprint.head,
                "trained_on": blueprint.trained_on,
                "features": settings(&blueprint.cues),
                "network": settings(&blueprint.network),
            })
        }
        AnyModel::Tracker(model) => json!({ "kind": "tracker", "trained_on": model.blueprint().trained_on }),
    };
    facts["weights"] = model.weights().values().map(|tensor| tensor.elem_count()).sum::<usize>().into();
    facts
}
