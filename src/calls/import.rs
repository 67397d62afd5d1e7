//! From SALSA's own files to a model.

use std::path::PathBuf;

use soundward_core::LABEL_RATE_HZ;
use soundward_crnn::{FrequencyPooling, Model, SalsaVariant, import_salsa};
use soundward_io::{FeatureFile, Notice, Notify, open_array, read_scaler};
use soundward_lab::ModelOutput;
use soundward_nn::ForeignCheckpoint;
use soundward_salsa::{Config, Kind, Scaler};

use crate::RunError;

/// The import of weights that SALSA's code trained.
#[derive(Clone, Debug)]
pub struct SalsaImport {
    /// A PyTorch or Lightning zip checkpoint, or safetensors.
    pub weights: PathBuf,
    /// The scaler that they were trained with.
    pub scaler: PathBuf,
    /// The features that they were trained on. The default is the scaler's, or else SALSA-Lite.
    pub features: Option<Kind>,
    /// The name or file of the array that they were trained for.
    pub array: PathBuf,
    /// A name for each class. The default is their indices.
    pub classes: Option<Vec<String>>,
    /// SALSA's `freq_pool`. The default is the mean, as published.
    pub freq_pool: Option<FrequencyPooling>,
    /// Whether SALSA's `output_format` was `accdoa`. The default is no.
    pub output_format_is_accdoa: Option<bool>,
}

impl SalsaImport {
    /// For the published model's settings and array.
    pub fn new(weights: impl Into<PathBuf>, scaler: impl Into<PathBuf>) -> Self {
        Self {
            weights: weights.into(),
            scaler: scaler.into(),
            features: None,
            array: "tau".into(),
            classes: None,
            freq_pool: None,
            output_format_is_accdoa: None,
        }
    }

    /// Makes the model, and saves it. A checkpoint that shows other settings than these is refused.
    pub fn run(&self, output: &ModelOutput, notify: Notify) -> Result<Model, RunError> {
        let _lock = output.claim([&self.weights, &self.scaler, &self.array])?;
        let checkpoint = ForeignCheckpoint::read(&self.weights)?;
        let (features, scaler) =
            self.read_scaler().map_err(|cause| RunError::in_file(&self.scaler, cause))?;
        let variant = SalsaVariant {
            frequency_pooling: self.freq_pool.unwrap_or_default(),
            is_accdoa: self.output_format_is_accdoa.unwrap_or_default(),
        };
        let assumed = self.check_settings(&checkpoint, variant, &features)?;
        let model = import_salsa(
            &checkpoint.weights,
            variant,
            features,
            scaler,
            open_array(&self.array)?,
            self.classes.clone(),
        )
        .map_err(|cause| RunError::in_file(&self.weights, cause))?;
        output.save(&model)?;
        if !assumed.is_empty() {
            let name = self.weights.display();
            notify(Notice::Note(format!(
                "{name} does not say how it was trained, so it is taken to have {}",
                assumed.join(", and ")
            )));
        }
        Ok(model)
    }

    fn read_scaler(&self) -> Result<(Config, Scaler), RunError> {
        let file = FeatureFile::open(&self.scaler)?;
        let [mean, deviation] = read_scaler(&file)?;
        let stored = file.settings().map(|settings| serde_json::from_value(settings.clone())).transpose();
        let stored = stored.map_err(|cause| RunError::Settings(cause.to_string()))?;
        let mut features = stored.unwrap_or(Config::lite(mean.nrows()));
        features.kind = self.features.unwrap_or(features.kind);
        let scaler = Scaler::new(mean, deviation)?;
        scaler.check(&features)?;
        Ok((features, scaler))
    }

    /// Returns the settings that neither the user nor the checkpoint gave.
    fn check_settings(
        &self,
        checkpoint: &ForeignCheckpoint,
        variant: SalsaVariant,
        features: &Config,
    ) -> Result<Vec<String>, RunError> {
        let shown = |key: &str| checkpoint.settings.get(key);
        let mut assumed = Vec::new();
        let mut check = |name: &str, found: Option<&String>, used: &str, is_given: bool| {
            match found {
                Some(found) if found != used => {
                    let reason = format!(
                        "it was trained with `{name}: {found}`, not `{used}`: say so with the setting `{name}`"
                    );
                    return Err(RunError::refused(&self.weights, reason));
                }
                None if !is_given => assumed.push(format!("`{used}` for the setting `{name}`")),
                _ => {}
            }
            Ok(())
        };
        let pooling = match variant.frequency_pooling {
            FrequencyPooling::Max => "max",
            FrequencyPooling::MeanPlusMax => "avg_max",
            _ => "avg",
        };
        check("freq_pool", shown("freq_pool"), pooling, self.freq_pool.is_some())?;
        let outputs = if variant.is_accdoa { "accdoa" } else { "reg_xyz" };
        check(
            "output_format",
            shown("output_format").or(shown("doa_format")),
            outputs,
            self.output_format_is_accdoa.is_some(),
        )?;

        if let Some(decoder) = shown("decoder_type").filter(|decoder| *decoder != "bigru") {
            return Err(RunError::refused(
                &self.weights,
                format!("its decoder is `{decoder}`, and only `bigru` is supported"),
            ));
        }
        let frame_rate_hz = f64::from(features.sample_rate_hz) / features.hop as f64;
        let numbers = [
            ("feature_rate", frame_rate_hz),
            ("label_rate", LABEL_RATE_HZ as f64),
            ("fs", features.sample_rate_hz.into()),
            ("n_fft", features.fft_size as f64),
            ("hop_len", features.hop as f64),
        ];
        for (name, used) in numbers {
            if let Some(found) = shown(name).filter(|found| found.parse() != Ok(used)) {
                return Err(RunError::refused(
                    &self.weights,
                    format!("it was trained with `{name}: {found}`, and this model would have {used}"),
                ));
            }
        }
        let other_kind = if features.kind == Kind::Lite { "salsa_ipd" } else { "salsa_lite" };
        if shown("feature_type").is_some_and(|found| found == other_kind) {
            let reason = format!("it was trained on `{other_kind}`: say so with the setting `features`");
            return Err(RunError::refused(&self.weights, reason));
        }
        Ok(assumed)
    }
}
