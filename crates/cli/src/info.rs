use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};
use soundward::{
    MicArray,
    crnn::Input,
    io::{AudioReader, FeatureFile, has_extension, read_sofa},
    nn::{ModelFile, Weights},
    track::TrackerConfig,
};

use crate::{inputs, models::AnyModel, print::say};

#[derive(clap::Args)]
pub struct Arguments {
    /// A file, or the name of a built-in model or array
    #[arg(value_name = "FILE|NAME")]
    subject: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let facts = describe(&self.subject)?;
        if self.json {
            say!("{facts}");
            return Ok(());
        }
        for (name, value) in facts.as_object().into_iter().flatten() {
            say!(
                "{name}: {}",
                value.as_str().map_or(value.to_string(), |text| text.replace(char::is_control, " "))
            );
        }
        Ok(())
    }
}

fn describe(subject: &Path) -> Result<Value> {
    let name = subject.to_string_lossy().to_lowercase();
    if inputs::is_ambix(subject) {
        return Ok(
            json!({ "kind": "ambisonics", "channels": ["W", "Y", "Z", "X"], "normalisation": "SN3D", "ambiguity": "none" }),
        );
    }
    if MicArray::preset(&name).is_some() || has_extension(subject, &["toml"]) {
        return array(&inputs::array(subject)?);
    }
    if has_extension(subject, &["sofa"]) {
        let sofa = read_sofa(subject)?;
        let (directions, rate) = (sofa.head.directions(), sofa.head.sample_rate_hz());
        return Ok(json!({
            "kind": "head", "directions": directions.len(), "receivers": 2, "taps": sofa.taps, "sample_rate": rate, "elevation_range_deg": sofa.head.elevation_range_deg().map(|angle| angle.round() + 0.0), "mirrored_in_file": sofa.mirrored,
        }));
    }
    if has_extension(subject, &["h5", "hdf5"]) {
        let file = FeatureFile::open(subject)?;
        return Ok(json!({ "kind": "features", "shape": file.shape()?, "settings": file.settings() }));
    }
    if has_extension(subject, &["checkpoint"]) {
        let file = ModelFile::load(subject)?;
        return Ok(
            json!({ "kind": file.kind(), "step": file.description()["step"], "settings": file.description()["config"] }),
        );
    }
    if AnyModel::BUILT_IN.contains(&name.as_str()) || has_extension(subject, &["safetensors"]) {
        return model(AnyModel::load(subject)?);
    }
    match AudioReader::open(subject) {
        Ok(reader) => {
            let (frames, rate) = (reader.frames()?, reader.sample_rate_hz());
            Ok(
                json!({ "kind": "audio", "channels": reader.channels(), "sample_rate": rate, "frames": frames, "duration_s": frames as f64 / f64::from(rate) }),
            )
        }
        // A model file can have any name.
        Err(error) => AnyModel::load(subject).map_or(Err(error.into()), model),
    }
}

/// Goes through text, so that single-precision numbers stay short.
fn settings(value: &impl serde::Serialize) -> Result<Value> {
    Ok(serde_json::from_str(&serde_json::to_string(value)?)?)
}

fn array(array: &MicArray) -> Result<Value> {
    let (band_hz, mut facts) = (TrackerConfig::new(array.clone(), 48_000).band_hz, settings(array)?);
    (facts["kind"], facts["ambiguity"]) = ("array".into(), array.ambiguity().to_string().into());
    (facts["aperture_m"], facts["phase_wraps_from_hz"]) =
        (settings(&((array.aperture_m() * 1e4).round() / 1e4))?, (array.wrapping_hz() as u32).into());
    facts["usable_band_hz"] = json!([band_hz.start as u32, band_hz.end as u32]);
    Ok(facts)
}

fn model(model: AnyModel) -> Result<Value> {
    let count = |weights: &Weights| weights.values().map(|tensor| tensor.elem_count()).sum::<usize>();
    Ok(match model {
        AnyModel::Crnn(model) => {
            let blueprint = model.blueprint();
            let features = match &blueprint.input {
                Input::Salsa(config, _) => settings(config)?,
                Input::Bands(bands) => settings(bands.config())?,
            };
            json!({
                "kind": "crnn", "channels": blueprint.array.stream_channels(), "sample_rate": blueprint.input.sample_rate_hz(), "classes": blueprint.classes,
                "weights": count(model.weights()), "trained_on": blueprint.trained_on, "array": settings(&blueprint.array)?,
                "detection": settings(&blueprint.detection)?, "features": features, "network": settings(&blueprint.network)?,
            })
        }
        AnyModel::Sphere(model) => {
            let blueprint = model.blueprint();
            json!({
                "kind": "binaural", "channels": 2, "sample_rate": blueprint.features.sample_rate_hz, "head": blueprint.head.as_deref().unwrap_or("any"),
                "weights": count(model.weights()), "trained_on": blueprint.trained_on, "features": settings(&blueprint.features)?,
                "network": settings(&blueprint.network)?, "calibration": settings(&blueprint.calibration)?,
            })
        }
        AnyModel::Tracker(model) => {
            json!({ "kind": "tracker", "weights": count(model.weights()), "trained_on": model.blueprint().trained_on })
        }
        AnyModel::Elevation(model) => {
            let blueprint = model.blueprint();
            json!({
                "kind": "elevation", "channels": 2, "sample_rate": blueprint.cues.sample_rate_hz, "head": blueprint.head, "weights": count(model.weights()),
                "trained_on": blueprint.trained_on, "features": settings(&blueprint.cues)?, "network": settings(&blueprint.network)?,
            })
        }
    })
}
