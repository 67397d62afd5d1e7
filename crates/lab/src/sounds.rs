use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use rayon::prelude::*;
use soundward_core::{Audio, Fingerprint, Fingerprinter};
use soundward_dsp::resample;
use soundward_io::{AUDIO_EXTENSIONS, AudioReader, find_files};
use soundward_sim::Sounds;

use crate::Error;

/// Decoded clips are kept up to this many samples (220 MB); the others are read each time.
const CACHED_SAMPLES: usize = 55_000_000;

/// A longer file counts as several clips, so that none is too large to read for one event.
const MAX_CLIP_S: u64 = 120;

struct Clip {
    path: PathBuf,
    frames: Range<u64>,
    samples: OnceLock<Arc<[f32]>>,
}

/// Sounds from a folder per class, read as they are needed. A clone shares the cache.
#[derive(Clone)]
pub struct FolderSounds {
    sample_rate_hz: u32,
    classes: Vec<String>,
    clips: Arc<Vec<Vec<Clip>>>,
    cached: Arc<AtomicUsize>,
}

soundward_core::brief_debug!(FolderSounds, classes, sample_rate_hz);

impl FolderSounds {
    /// Each subfolder is a class, in the order of their names; a folder without any is one class.
    /// `only` chooses classes by name, unless it is empty. Of several channels the loudest is used.
    pub fn open(folder: impl AsRef<Path>, only: &[String], sample_rate_hz: u32) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let own_name = std::path::absolute(folder)
            .ok()
            .and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .unwrap_or_default();
        let mut classes: BTreeMap<Option<String>, Vec<PathBuf>> = BTreeMap::new();
        for path in find_files(folder, AUDIO_EXTENSIONS)? {
            let subfolder =
                path.strip_prefix(folder).ok().and_then(Path::parent).and_then(|parent| parent.iter().next());
            classes.entry(subfolder.map(|name| name.to_string_lossy().into())).or_default().push(path);
        }
        if let Some(loose) = classes.get(&None).filter(|_| classes.len() > 1) {
            return Err(Error::refused(
                &loose[0],
                "it is beside the class folders, so its class is unknown: move it into one",
            ));
        }
        let mut classes: Vec<_> =
            classes.into_iter().map(|(name, clips)| (name.unwrap_or(own_name.clone()), clips)).collect();
        if let Some(missing) = only.iter().find(|wanted| classes.iter().all(|(name, _)| name != *wanted)) {
            return Err(Error::refused(folder, format!("it has no class `{missing}`")));
        }
        classes.retain(|(name, _)| only.is_empty() || only.contains(name));
        Self::of_files(folder, classes, sample_rate_hz)
    }

    /// All sounds at any depth, as the one class `sounds`.
    pub fn open_unclassed(folder: impl AsRef<Path>, sample_rate_hz: u32) -> Result<Self, Error> {
        Self::of_files(
            folder.as_ref(),
            vec![("sounds".into(), find_files(&folder, AUDIO_EXTENSIONS)?)],
            sample_rate_hz,
        )
    }

    /// The classes named in `only`, or else all sounds as one class.
    pub fn open_any(folder: impl AsRef<Path>, only: &[String], sample_rate_hz: u32) -> Result<Self, Error> {
        if only.is_empty() {
            Self::open_unclassed(folder, sample_rate_hz)
        } else {
            Self::open(folder, only, sample_rate_hz)
        }
    }

    /// Finds every file's length, so that a bad one stops a run now rather than hours in.
    pub(crate) fn of_files(
        folder: &Path,
        classes: Vec<(String, Vec<PathBuf>)>,
        sample_rate_hz: u32,
    ) -> Result<Self, Error> {
        if classes.iter().all(|(_, files)| files.is_empty()) {
            return Err(Error::refused(folder, "it has no audio files"));
        }
        let clips_of = |path: &PathBuf| {
            let mut reader = AudioReader::open(path)?;
            let frames = reader.skip_to_end()?;
            let pieces = frames.div_ceil(MAX_CLIP_S * u64::from(reader.sample_rate_hz())).max(1);
            let clip = |piece| Clip {
                path: path.clone(),
                frames: piece * frames / pieces..(piece + 1) * frames / pieces,
                samples: OnceLock::new(),
            };
            Ok(Vec::from_iter((0..pieces).map(clip)))
        };
        let clips_of_class = |(_, files): &(String, Vec<PathBuf>)| {
            let each_files = files.par_iter().map(clips_of).collect::<Result<Vec<_>, Error>>()?;
            Ok(each_files.into_iter().flatten().collect())
        };
        let clips = Arc::new(classes.iter().map(clips_of_class).collect::<Result<_, Error>>()?);
        Ok(Self {
            sample_rate_hz,
            classes: classes.into_iter().map(|(name, _)| name).collect(),
            clips,
            cached: Arc::default(),
        })
    }

    fn read(&self, clip: &Clip) -> Result<Arc<[f32]>, Error> {
        let audio =
            AudioReader::open(&clip.path)?.read(clip.frames.start, clip.frames.end - clip.frames.start)?;
        let energy = |channel: usize| audio.channel(channel).map(|sample| sample * sample).sum::<f32>();
        let loudest = (0..audio.channels()).max_by(|&a, &b| energy(a).total_cmp(&energy(b))).unwrap_or(0);
        let mono = Audio::new(audio.channel(loudest).collect(), 1, audio.sample_rate_hz())?;
        Ok(resample(&mono, self.sample_rate_hz)?.samples().into())
    }
}

impl Sounds for FolderSounds {
    fn sample_rate_hz(&self) -> u32 {
        self.sample_rate_hz
    }

    fn classes(&self) -> &[String] {
        &self.classes
    }

    fn clips(&self, class: usize) -> usize {
        self.clips[class].len()
    }

    fn clip(&self, class: usize, index: usize) -> Result<Arc<[f32]>, soundward_sim::Error> {
        let clip = &self.clips[class][index];
        if let Some(samples) = clip.samples.get() {
            return Ok(samples.clone());
        }
        let samples = self.read(clip).map_err(|error| soundward_sim::Error::Sounds(error.into()))?;
        if self.cached.load(Ordering::Relaxed) + samples.len() <= CACHED_SAMPLES
            && clip.samples.set(samples.clone()).is_ok()
        {
            self.cached.fetch_add(samples.len(), Ordering::Relaxed);
        }
        Ok(samples)
    }

    /// Of the files' bytes, which is far quicker than decoding them.
    fn fingerprint(&self) -> Result<Fingerprint, soundward_sim::Error> {
        let of_file = |clip: &Clip| match Fingerprinter::default().add_file(&clip.path) {
            Ok(contents) => Ok(contents.finish()),
            Err(cause) => {
                Err(soundward_sim::Error::Sounds(soundward_io::Error::new(&clip.path, cause).into()))
            }
        };
        let mut all = Fingerprinter::default();
        for (name, clips) in self.classes.iter().zip(&*self.clips) {
            all.add(name);
            let files = clips.par_iter().filter(|clip| clip.frames.start == 0);
            for file in files.map(of_file).collect::<Result<Vec<_>, _>>()? {
                all.add(file.to_string());
            }
        }
        Ok(all.finish())
    }
}

/// Of training sounds, any validation sounds, and any heads that they are heard through.
pub(crate) fn fingerprint<'a>(
    sounds: impl IntoIterator<Item = &'a dyn Sounds>,
    heads: &[Fingerprint],
) -> Result<Fingerprint, Error> {
    let mut all = Fingerprinter::default();
    for sounds in sounds {
        all.add(sounds.fingerprint()?.to_string());
    }
    for head in heads {
        all.add(head.to_string());
    }
    Ok(all.finish())
}

/// Each class with its number of clips, for a model's record of its data.
pub(crate) fn describe(sounds: &dyn Sounds) -> String {
    let classes =
        sounds.classes().iter().enumerate().map(|(class, name)| format!("{name} ({})", sounds.clips(class)));
    classes.collect::<Vec<_>>().join(", ")
}

/// Fails unless the training and any validation sounds have the features' rate.
pub(crate) fn check_rate(
    sounds: &dyn Sounds,
    validation: Option<&dyn Sounds>,
    rate_hz: u32,
) -> Result<(), Error> {
    match validation
        .into_iter()
        .chain([sounds])
        .map(Sounds::sample_rate_hz)
        .find(|&found_hz| found_hz != rate_hz)
    {
        Some(found_hz) => Err(Error::Settings(format!(
            "the sounds are at {found_hz} Hz, but the features need {rate_hz} Hz"
        ))),
        None => Ok(()),
    }
}
