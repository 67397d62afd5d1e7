use std::ops::Range;

use ndarray::{Array2, s};
use rayon::prelude::*;
use soundward_binaural::interaural::{InterauralConfig, PooledStatistics, mirror};
use soundward_core::{Direction, Fingerprint, Head, seeded};
use soundward_ears::Clips;
use soundward_nn::Examples;
use soundward_sim::{
    Sounds,
    spectral::{Listener, MeasuredHead, SpectralNoise, SpectralScene},
};

use crate::{
    Error,
    cache::EpochCache,
    sounds::{check_rate, describe, fingerprint},
};

/// Clips that share one sound and room.
const SCENE_CLIPS: usize = 64;
const EPOCH_SCENES: usize = 256;
/// Of this many heads, one is set aside for validation.
const SET_ASIDE: usize = 12;

/// Endless training clips: sounds, rooms and noise, through one head or through heads invented from several.
pub struct HeadClips {
    config: InterauralConfig,
    heads: Vec<MeasuredHead>,
    set_aside: usize,
    noise: SpectralNoise,
    /// Of the heads and the validation sounds.
    fingerprint: Fingerprint,
    sounds: Box<dyn Sounds>,
    seed: u64,
    validation: Clips,
    epoch: EpochCache<Clips>,
}

soundward_core::brief_debug!(HeadClips, config, sounds, seed);

impl HeadClips {
    /// Every twelfth head is set aside for validation, which uses the training sounds unless it has
    /// its own. The sounds must have the settings' rate.
    pub fn new(
        heads: &[Head],
        config: InterauralConfig,
        sounds: impl Sounds + 'static,
        validation: Option<&dyn Sounds>,
        seed: u64,
    ) -> Result<Self, Error> {
        config.validate()?;
        check_rate(&sounds, validation, config.sample_rate_hz)?;
        if heads.is_empty() {
            return Err(Error::Settings("clips need at least one head".into()));
        }
        let fingerprint = fingerprint(validation, &Vec::from_iter(heads.iter().map(Head::fingerprint)))?;
        let measured = heads.par_iter().map(MeasuredHead::new).collect::<Result<Vec<_>, _>>()?;
        let (mut heads, mut set_aside) = (Vec::new(), Vec::new());
        for (count, head) in (1usize..).zip(measured) {
            if count.is_multiple_of(SET_ASIDE) { &mut set_aside } else { &mut heads }.push(head);
        }
        let mut clips = Self {
            noise: SpectralNoise::new(&config)?,
            fingerprint,
            config,
            heads,
            set_aside: set_aside.len(),
            sounds: Box::new(sounds),
            seed,
            validation: Clips::default(),
            epoch: EpochCache::new(),
        };
        let validation_heads = if set_aside.is_empty() { &clips.heads } else { &set_aside };
        clips.validation = clips.make_clips(validation.unwrap_or(&*clips.sounds), validation_heads, None)?;
        Ok(clips)
    }

    /// The data, in words.
    pub fn describe(&self) -> String {
        format!(
            "{} directions of {} head(s), with {} more set aside, in simulated rooms and noise, with these sounds (clips): {}",
            self.heads.iter().map(|head| head.directions()).sum::<usize>(),
            self.heads.len(),
            self.set_aside,
            describe(&*self.sounds)
        )
    }

    /// An epoch of training clips or, with `None`, the validation clips, whose heads are as measured.
    fn make_clips(
        &self,
        sounds: &dyn Sounds,
        heads: &[MeasuredHead],
        epoch: Option<usize>,
    ) -> Result<Clips, Error> {
        let width = self.config.width();
        let pool = PooledStatistics::new(self.config.clone())?;
        let mut summaries = vec![0.0; EPOCH_SCENES * SCENE_CLIPS * width];
        let mut directions = vec![None; EPOCH_SCENES * SCENE_CLIPS];
        let scenes =
            summaries.par_chunks_mut(SCENE_CLIPS * width).zip(directions.par_chunks_mut(SCENE_CLIPS));
        scenes.enumerate().try_for_each_with(pool, |pool, (index, (summaries, directions))| {
            let random = &mut match epoch {
                Some(epoch) => seeded(self.seed, "stage", (epoch * EPOCH_SCENES + index) as u64),
                None => seeded(0, "validation stage", index as u64),
            };
            let scene = SpectralScene::new(&self.config, &self.noise, sounds, random)?;
            for (clip, (summary, direction)) in summaries.chunks_exact_mut(width).zip(directions).enumerate()
            {
                let listener = match epoch {
                    Some(_) if heads.len() > 1 => Listener::invented(heads, random),
                    _ => Listener::as_measured(&heads[(index * SCENE_CLIPS + clip) % heads.len()]),
                };
                *direction = scene.summarise_clip(&listener, pool, summary, random);
            }
            Ok::<_, Error>(())
        })?;
        Ok(Clips {
            summaries: Array2::from_shape_vec((directions.len(), width), summaries)
                .expect("sized to the shape"),
            directions,
        })
    }
}

impl Examples<Clips> for HeadClips {
    fn identity(&self) -> String {
        let mark = self.validation.summaries.fold(0.0, |sum, &value| sum + f64::from(value.abs()));
        soundward_nn::identity(&(self.describe(), format!("{mark:.3e}")))
    }

    fn fingerprint(&self) -> soundward_nn::Result<Fingerprint> {
        Ok(fingerprint([&*self.sounds], std::slice::from_ref(&self.fingerprint))?)
    }

    fn training(&self, indices: Range<usize>) -> soundward_nn::Result<Clips> {
        let mut batch =
            Clips { summaries: Array2::zeros((indices.len(), self.config.width())), directions: Vec::new() };
        for (clip, mut summary) in indices.zip(batch.summaries.rows_mut()) {
            // A clip costs as much to make as to learn from, so each serves twice: mirrored, if the head may be.
            let pass = clip / (EPOCH_SCENES * SCENE_CLIPS);
            let epoch = pass / 2;
            let mirrored = pass % 2 == 1 && self.heads.len() > 1;
            let clips = self.epoch.get(epoch, || self.make_clips(&*self.sounds, &self.heads, Some(epoch)))?;
            // Neighbours in the sequence come from different scenes.
            let row = clip % EPOCH_SCENES * SCENE_CLIPS + clip / EPOCH_SCENES % SCENE_CLIPS;
            summary.assign(&clips.summaries.row(row));
            if mirrored {
                mirror(summary.as_slice_mut().expect("standard layout"));
            }
            batch.directions.push(
                clips.directions[row]
                    .map(|direction| if mirrored { direction.mirrored(Direction::LEFT) } else { direction }),
            );
        }
        Ok(batch)
    }

    fn validation_count(&self) -> usize {
        self.validation.directions.len()
    }

    fn validation(&self, indices: Range<usize>) -> soundward_nn::Result<Clips> {
        let summaries = self.validation.summaries.slice(s![indices.clone(), ..]).to_owned();
        Ok(Clips { summaries, directions: self.validation.directions[indices].into() })
    }
}
