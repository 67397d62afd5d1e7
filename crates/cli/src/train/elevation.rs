use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use soundward::{
    Head,
    binaural::{Cue, interaural},
    elevation::{self, sphere},
    lab::{
        ElevationPreset, FolderSounds,
        sphere::{HeadClips, leave_out},
    },
};

use super::Shared;
use crate::{inputs, models::AnyModel};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum PresetName {
    /// Azimuth and elevation all round, in rooms and noise: the network of `binaural`
    Sphere,
    /// Elevation in front, by the paper's network: whitened features, the absolute error and Adam
    Tuned,
    /// The same as the paper trains it: raw features, the squared error and SGD
    Paper,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The head. A folder, or the option repeated, gives a model for any head
    #[arg(long, value_name = "FILE.sofa|DIR", required = true)]
    hrtf: Vec<PathBuf>,
    /// A folder of speech or other sounds, at any depth
    #[arg(long, value_name = "DIR")]
    sounds: PathBuf,
    /// [default: sphere; or tuned with --cues, or with --from a model of the paper's network]
    #[arg(long, value_enum)]
    preset: Option<PresetName>,
    /// The features of the paper's network: any of ild, itd, ccf, gfe and mfcc [default: mfcc,ccf]
    #[arg(long, value_delimiter = ',', conflicts_with = "from")]
    cues: Vec<Cue>,
    /// Keep this share of the directions out of training, for `evaluate --left-out`
    #[arg(long, value_name = "SHARE", value_parser = inputs::probability)]
    leave_out: Option<f32>,
    #[command(flatten)]
    shared: Shared,
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        self.shared.output.check(self.hrtf.iter().chain(&self.shared.from))?;
        self.shared.running.prepare()?;
        let start = self.shared.from.as_deref().map(AnyModel::load).transpose()?;
        let is_frontal = !self.cues.is_empty() || matches!(start, Some(AnyModel::Elevation(_)));
        let preset =
            match self.preset.unwrap_or(if is_frontal { PresetName::Tuned } else { PresetName::Sphere }) {
                PresetName::Sphere => None,
                PresetName::Tuned => Some(ElevationPreset::Tuned),
                PresetName::Paper => Some(ElevationPreset::Paper),
            };
        ensure!(preset.is_some() || self.cues.is_empty(), "--cues is for the presets tuned and paper");
        ensure!(preset.is_none() || self.leave_out.is_none(), "--leave-out is for the preset sphere");
        match (preset, start) {
            (None, None) => self.train_sphere(None),
            (None, Some(AnyModel::Sphere(model))) => self.train_sphere(Some(*model)),
            (Some(preset), None) => self.train_frontal(preset, None),
            (Some(preset), Some(AnyModel::Elevation(model))) => self.train_frontal(preset, Some(*model)),
            _ => bail!("--from names another kind of network than this preset trains"),
        }
    }

    fn heads(&self) -> Result<(Vec<String>, Vec<Head>)> {
        let kept = |(name, head)| match self.leave_out {
            Some(share) => Ok((name, leave_out(&head, share).map(|[kept, _]| kept)?)),
            None => Ok((name, head)),
        };
        inputs::heads(&self.hrtf)?.into_iter().map(kept).collect()
    }

    fn sounds(&self, sample_rate_hz: u32) -> Result<(FolderSounds, Option<FolderSounds>)> {
        let open = |folder: &PathBuf| inputs::sounds(folder, &self.shared.classes, sample_rate_hz);
        Ok((open(&self.sounds)?, self.shared.validation.as_ref().map(open).transpose()?))
    }

    fn train_sphere(&self, start: Option<sphere::Model>) -> Result<()> {
        let (shared, (mut names, heads)) = (&self.shared, self.heads()?);
        let usual = if heads.len() > 1 { sphere::Recipe::any_head() } else { sphere::Recipe::one_head() };
        let recipe = sphere::Recipe { fit: shared.adjust(usual.fit)? };
        let (features, network, weights): (interaural::Config, sphere::NetworkConfig, _) =
            start.map_or_else(Default::default, |model| {
                (
                    model.blueprint().features.clone(),
                    model.blueprint().network.clone(),
                    model.weights().clone(),
                )
            });
        let (sounds, validation) = self.sounds(features.sample_rate_hz)?;
        let clips = HeadClips::new(
            &heads,
            features.clone(),
            sounds,
            validation.as_ref().map(|sounds| sounds as _),
            shared.seed,
        )?;
        drop(heads);
        let head = names.pop().filter(|_| names.is_empty());
        let blueprint = sphere::Blueprint {
            features,
            network,
            head,
            calibration: Default::default(),
            trained_on: clips.describe(),
        };
        shared.run(true, |session| {
            Ok(sphere::train(blueprint, &recipe, &clips, weights, session)?.0.save(&shared.output.out)?)
        })
    }

    fn train_frontal(&self, preset: ElevationPreset, start: Option<elevation::Model>) -> Result<()> {
        let (shared, (names, heads)) = (&self.shared, self.heads()?);
        let ([name], [head]) = (&names[..], &heads[..]) else {
            bail!("the paper's network learns one head, not {}", heads.len())
        };
        let (cues, network, weights) = match start {
            Some(model) => {
                (model.blueprint().cues.clone(), model.blueprint().network.clone(), model.weights().clone())
            }
            None => (
                preset.cues(if self.cues.is_empty() { &[Cue::Mfcc, Cue::Ccf] } else { &self.cues }),
                preset.network(),
                Default::default(),
            ),
        };
        let (sounds, validation) = self.sounds(cues.sample_rate_hz)?;
        let frames = preset.frames(head, cues.clone(), sounds, validation.as_ref(), shared.seed)?;
        let mut recipe = preset.recipe(&frames);
        recipe.fit = shared.adjust(recipe.fit)?;
        let blueprint =
            elevation::Blueprint { cues, network, head: name.clone(), trained_on: frames.describe() };
        shared.run(validation.is_some(), |session| {
            Ok(elevation::train(blueprint, &recipe, &frames, weights, session)?.0.save(&shared.output.out)?)
        })
    }
}
