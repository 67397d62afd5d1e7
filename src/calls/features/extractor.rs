use std::{
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use serde_json::{Value, json};
use soundward_binaural::Binaural;
use soundward_core::{MicArray, check_length};
use soundward_io::{AudioReader, FeatureWriter, Notify, open_array, write_scaler};
use soundward_salsa::{
    self as salsa, Salsa, ScalerFit,
    ndarray::{ArrayView2, Axis, aview1},
};

use super::Features;
use crate::{
    RunError,
    calls::{
        plans::Plans,
        recording::{expect_channels, pass_on_warnings},
    },
};

/// Streams each recording's features into its file.
pub(super) enum Extractor {
    Salsa(Box<SalsaFiles>),
    Binaural(Box<Binaural>),
}

pub(super) struct SalsaFiles {
    /// For two microphones, whatever the recordings have.
    config: salsa::Config,
    array: Option<MicArray>,
    /// By the number of microphones.
    planned: Plans<usize, Salsa>,
    scaler_path: Option<PathBuf>,
    /// The statistics of all recordings so far, with their settings.
    total: Mutex<Option<(salsa::Config, ScalerFit)>>,
}

impl Extractor {
    pub fn new(features: &Features) -> Result<Self, RunError> {
        Ok(match features {
            Features::Binaural(config) => Self::Binaural(Binaural::new(config.clone())?.into()),
            Features::Salsa { config, array, scaler } => {
                let config = salsa::Config { microphones: 2, ..config.clone() };
                config.validate()?;
                let array = array.as_deref().map(open_array).transpose()?;
                let files = SalsaFiles {
                    config,
                    array,
                    planned: Plans::new(),
                    scaler_path: scaler.clone(),
                    total: Mutex::default(),
                };
                Self::Salsa(files.into())
            }
        })
    }

    pub fn settings(&self) -> Value {
        match self {
            Self::Salsa(files) => json!({ "salsa": files.config, "array": files.array }),
            Self::Binaural(cues) => json!({ "binaural": cues.config() }),
        }
    }

    /// The settings as the marker in a folder of that release's has them. A test on stored markers guards this text.
    pub fn as_release_0_1_wrote_it(&self) -> String {
        let array_text = |array: &MicArray| {
            format!(
                "Some(MicArray {{ positions_m: {:?}, sphere_radius_m: {:?}, channels: {:?}, stream_channels: {} }})",
                array.positions_m(),
                array.sphere_radius_m(),
                array.channels(),
                array.stream_channels()
            )
        };
        match self {
            Self::Salsa(files) => {
                format!("({:?}, {})", files.config, files.array.as_ref().map_or("None".into(), array_text))
            }
            Self::Binaural(cues) => format!("{:?}", cues.config()),
        }
    }

    /// With no `out`, the recording's file is there already, and only a scaler still needs it.
    pub fn extract(&self, input: &[PathBuf], out: Option<&Path>, notify: Notify) -> Result<(), RunError> {
        if out.is_none() && !matches!(self, Self::Salsa(files) if files.scaler_path.is_some()) {
            return Ok(());
        }
        let mut reader = AudioReader::open_channels(input)?;
        let outcome = match self {
            Self::Salsa(files) => files.extract(&mut reader, out),
            Self::Binaural(planned) => {
                out.map_or(Ok(()), |out| extract_cues((**planned).clone(), &mut reader, out))
            }
        };
        pass_on_warnings(&mut reader, notify);
        outcome.map_err(|cause| RunError::in_file(reader.name(), cause))
    }

    /// Writes the scaler, if one was asked for.
    pub fn finish(self) -> Result<(), RunError> {
        let Self::Salsa(files) = self else { return Ok(()) };
        if let (Some(path), Ok(Some((config, fit)))) = (files.scaler_path, files.total.into_inner()) {
            let scaler = fit.finish()?;
            write_scaler(path, scaler.mean(), scaler.deviation(), &config)?;
        }
        Ok(())
    }
}

impl SalsaFiles {
    fn extract(&self, reader: &mut AudioReader, out: Option<&Path>) -> Result<(), RunError> {
        let array = self.array.as_ref();
        expect_channels(reader, "the array", array.map_or(reader.channels(), MicArray::stream_channels))?;
        let microphones = array.map_or(reader.channels(), |array| array.channels().len());
        let mut salsa = self
            .planned
            .get(microphones, || Salsa::new(salsa::Config { microphones, ..self.config.clone() }))?;
        let config = salsa.config().clone();
        let frames = config.frames(length(reader, config.sample_rate_hz, salsa.latency())?);
        let create =
            |out| FeatureWriter::create(out, Some(config.channels()), frames, config.bins(), &config);
        let mut writer = out.map(create).transpose()?;
        let mut fit = self.scaler_path.as_ref().map(|_| ScalerFit::new(&config));
        let mut store = |frame: ArrayView2<f32>| {
            if let Some(writer) = &mut writer {
                writer.push(frame);
            }
            if let Some(fit) = &mut fit {
                fit.add(frame.insert_axis(Axis(1))).expect("made with the same settings");
            }
        };
        let mut selected = Vec::new();
        reader.stream(config.sample_rate_hz, |block| {
            let microphones = array.map_or(block, |array| array.select(block, &mut selected));
            Ok::<_, RunError>(salsa.push(microphones, &mut store)?)
        })?;
        salsa.finish(store);
        writer.map(FeatureWriter::finish).transpose()?;
        match (&mut *self.total.lock().unwrap_or_else(PoisonError::into_inner), fit) {
            (Some((_, total)), Some(fit)) => total.merge(&fit)?,
            (total, fit) => *total = fit.map(|fit| (config, fit)),
        }
        Ok(())
    }
}

fn extract_cues(mut cues: Binaural, reader: &mut AudioReader, out: &Path) -> Result<(), RunError> {
    expect_channels(reader, "a binaural cue", 2)?;
    let config = cues.config().clone();
    let frames = config.frames(length(reader, config.sample_rate_hz, cues.latency())?);
    let mut writer = FeatureWriter::create(out, None, frames, config.width(), &config)?;
    reader.stream(config.sample_rate_hz, |block| {
        Ok::<_, RunError>(cues.push(block, |frame| writer.push(aview1(frame.features).insert_axis(Axis(0))))?)
    })?;
    Ok(writer.finish()?)
}

/// The frames of a recording at another rate, which must be at least `needed`.
fn length(reader: &mut AudioReader, rate_hz: u32, needed: usize) -> Result<usize, RunError> {
    let frames =
        reader.frames()?.saturating_mul(rate_hz.into()).div_ceil(reader.sample_rate_hz().into()) as usize;
    if let Err(too_short) = check_length(frames, needed, rate_hz) {
        // If it is short because it is truncated, that is the better message.
        reader.skip_to_end()?;
        return Err(too_short.into());
    }
    Ok(frames)
}
