use ndarray::Array2;
use rayon::prelude::*;
use soundward_binaural::interaural::{Config, Pool, mirror};
use soundward_core::{Direction, Head, seeded};
use soundward_dsp::vector::Lanes;
use soundward_elevation::{
    self as elevation,
    sphere::{Clips, Examples},
};
use soundward_sim::Sounds;

use super::{
    listener::Listener,
    measured::Measured,
    stage::{self, Stage},
};
use crate::{
    Error,
    cache::EpochCache,
    sounds::{check_rate, describe},
};

/// Clips that share one sound and room.
const STAGE_CLIPS: usize = 64;
const EPOCH_STAGES: usize = 256;
/// Of this many heads, one is set aside for validation.
const SET_ASIDE: usize = 12;

/// Endless training clips: sounds, rooms and noise, through one head or through heads invented from several.
pub struct HeadClips {
    config: Config,
    heads: Vec<Measured>,
    set_aside: usize,
    noise: Vec<[Lanes; 2]>,
    sounds: Box<dyn Sounds>,
    seed: u64,
    validation: Clips,
    epoch: EpochCache<Clips>,
}

impl HeadClips {
    /// Every twelfth head is set aside for validation, which uses the training sounds unless it has
    /// its own. The sounds must have the settings' rate.
    pub fn new(
        heads: &[Head],
        config: Config,
        sounds: impl Sounds + 'static,
        validation: Option<&dyn Sounds>,
        seed: u64,
    ) -> Result<Self, Error> {
        config.validate()?;
        check_rate(&sounds, validation, config.sample_rate_hz)?;
        if heads.is_empty() {
            return Err(Error::Settings("clips need at least one head".into()));
        }
        let measured = heads.par_iter().map(Measured::new).collect::<Result<Vec<_>, _>>()?;
        let (mut heads, mut set_aside) = (Vec::new(), Vec::new());
        for (count, head) in (1usize..).zip(measured) {
            if count.is_multiple_of(SET_ASIDE) { &mut set_aside } else { &mut heads }.push(head);
        }
        let mut clips = Self {
            noise: stage::noise(&config)?,
            config,
            heads,
            set_aside: set_aside.len(),
            sounds: Box::new(sounds),
            seed,
            validation: Clips::default(),
            epoch: EpochCache::new(),
        };
        let judges = if set_aside.is_empty() { &clips.heads } else { &set_aside };
        clips.validation = clips.perform(validation.unwrap_or(&*clips.sounds), judges, None)?;
        Ok(clips)
    }

    /// The data, in words.
    pub fn describe(&self) -> String {
        format!(
            "{} directions of {} head(s), with {} more set aside, in simulated rooms and noise, with these sounds (clips): {}",
            self.heads.iter().map(|head| head.measurements.len()).sum::<usize>(),
            self.heads.len(),
            self.set_aside,
            describe(&*self.sounds)
        )
    }

    /// An epoch of training clips or, with `None`, the validation clips, whose heads are as measured.
    fn perform(&self, sounds: &dyn Sounds, heads: &[Measured], epoch: Option<usize>) -> Result<Clips, Error> {
        let (width, pool) = (self.config.width(), Pool::new(self.config.clone())?);
        let (mut summaries, mut directions) =
            (vec![0.0; EPOCH_STAGES * STAGE_CLIPS * width], vec![None; EPOCH_STAGES * STAGE_CLIPS]);
        let stages =
            summaries.par_chunks_mut(STAGE_CLIPS * width).zip(directions.par_chunks_mut(STAGE_CLIPS));
        stages.enumerate().try_for_each_with(pool, |pool, (index, (summaries, directions))| {
            let random = &mut match epoch {
                Some(epoch) => seeded(self.seed, "stage", (epoch * EPOCH_STAGES + index) as u64),
                None => seeded(0, "validation stage", index as u64),
            };
            let stage = Stage::new(&self.config, &self.noise, sounds, random)?;
            for (clip, (summary, direction)) in summaries.chunks_exact_mut(width).zip(directions).enumerate()
            {
                let listener = match epoch {
                    Some(_) if heads.len() > 1 => Listener::invented(heads, random),
                    _ => Listener::faithful(&heads[(index * STAGE_CLIPS + clip) % heads.len()]),
                };
                *direction = stage.perform(&listener, pool, summary, random);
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

impl Examples for HeadClips {
    fn identity(&self) -> String {
        let mark = self.validation.summaries.fold(0.0, |sum, &value| sum + f64::from(value.abs()));
        soundward_nn::identity(&(self.describe(), format!("{mark:.3e}")))
    }

    fn training(&self, first: usize, count: usize) -> Result<Clips, elevation::Error> {
        let mut batch =
            Clips { summaries: Array2::zeros((count, self.config.width())), directions: Vec::new() };
        for (clip, mut summary) in (first..).zip(batch.summaries.rows_mut()) {
            // A clip costs as much to make as to learn from, so each serves twice: mirrored, if the head may be.
            let pass = clip / (EPOCH_STAGES * STAGE_CLIPS);
            let (epoch, mirrored) = (pass / 2, pass % 2 == 1 && self.heads.len() > 1);
            let clips = self.epoch.get(epoch, || self.perform(&*self.sounds, &self.heads, Some(epoch)));
            let clips = clips.map_err(|error| elevation::Error::Examples(error.into()))?;
            // Neighbours in the sequence come from different stages.
            let row = clip % EPOCH_STAGES * STAGE_CLIPS + clip / EPOCH_STAGES % STAGE_CLIPS;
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

    fn validation(&self) -> &Clips {
        &self.validation
    }
}
