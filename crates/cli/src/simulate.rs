use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use soundward::{
    Receiver,
    io::{find_files, read_labels, write_labels, write_wav},
    lab::{FolderSounds, Split},
    sim::{SceneConfig, Simulator, Sounds, Span},
};

use crate::{
    batch::{self, Shard, protect},
    inputs,
    test_data::SplitName,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("receiver").required(true), allow_negative_numbers = true)]
pub struct Arguments {
    /// The array: a built-in name, `ambix`, or a TOML file
    #[arg(long, value_name = "NAME|FILE", group = "receiver")]
    array: Option<PathBuf>,
    /// A measured head instead
    #[arg(long, value_name = "FILE.sofa", group = "receiver")]
    hrtf: Option<PathBuf>,
    /// A folder with a subfolder of sounds for each class
    #[arg(long, value_name = "DIR")]
    sounds: PathBuf,
    /// The data set's folder. Scenes that it has already are not made again
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The number of scenes [default: 10, or one for each label file]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    scenes: Option<u32>,
    /// The length of a scene, up to 3600 [default: 60, or as long as longer labels]
    #[arg(long, value_name = "S")]
    seconds: Option<f64>,
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Replay the timing, classes and trajectories of these label files
    #[arg(long, value_name = "FILE|DIR")]
    labels: Option<PathBuf>,
    /// The split that the scenes go into
    #[arg(long, value_enum, default_value = "train")]
    split: SplitName,
    /// Add unlabelled sources from this folder
    #[arg(long, value_name = "DIR")]
    interferers: Option<PathBuf>,
    /// The reverberation time in seconds; 0 is a free field [default: 0.3,0.9]
    #[arg(long, value_name = "MIN[,MAX]", value_parser = span)]
    t60: Option<Span>,
    /// The events over the diffuse ambience, in dB [default: 6,30]
    #[arg(long, value_name = "MIN[,MAX]", value_parser = span, allow_hyphen_values = true)]
    snr: Option<Span>,
    /// Add white noise to each channel, this many dB below the scene
    #[arg(long, value_name = "MIN[,MAX]", value_parser = span, allow_hyphen_values = true)]
    white_noise_snr: Option<Span>,
    /// Where sources start, in degrees [default: -45,45]
    #[arg(long, value_name = "MIN[,MAX]", value_parser = span, allow_hyphen_values = true)]
    elevation: Option<Span>,
    /// The most events at once
    #[arg(long, value_name = "N", default_value_t = 3)]
    max_overlap: usize,
    /// The share of events that move
    #[arg(long, value_name = "P", default_value_t = 0.5)]
    moving: f32,
    #[arg(long, value_name = "HZ", default_value_t = 24_000)]
    sample_rate: u32,
    /// Do only part I of N, counting from 0
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

fn span(text: &str) -> Result<Span, std::num::ParseFloatError> {
    let (low, high) = text.split_once(',').unwrap_or((text, text));
    Ok(Span(low.trim().parse()?, high.trim().parse()?))
}

impl Arguments {
    pub fn run(self) -> Result<()> {
        let frames = self.seconds.map(|seconds| (seconds * 10.0).round() as usize);
        ensure!(
            frames.is_none_or(|frames| (1..=soundward::sim::MAX_SCENE_FRAMES).contains(&frames)),
            "--seconds must be from 0.1 to 3600"
        );
        let receiver =
            inputs::receiver(self.array.as_deref(), self.hrtf.as_deref())?.context("no receiver")?;
        let array = if let Receiver::Array(array) = &receiver { Some(array) } else { None };
        let sounds = FolderSounds::open(&self.sounds, &[], self.sample_rate)?;
        let (classes, split) = (sounds.classes().join("\n") + "\n", Split::from(self.split));
        let clips: Vec<_> = (0..sounds.classes().len()).map(|class| sounds.clips(class)).collect();
        let mut simulator = Simulator::new(&receiver, sounds, self.config())?;
        if let Some(folder) = &self.interferers {
            simulator = simulator.with_interferers(FolderSounds::open(folder, &[], self.sample_rate)?)?;
        }
        let jobs = self.jobs(split)?;
        let paths = |name: &Path| {
            [("mic_dev", "wav"), ("metadata_dev", "csv")].map(|(part, extension)| {
                self.out.join(part).join(split.folder()).join(name).with_extension(extension)
            })
        };
        jobs.iter().try_for_each(|(_, name, replayed)| protect(&paths(name)[1], replayed))?;
        let file_name = |path: &Option<PathBuf>| {
            path.as_ref().and_then(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
        };
        let settings = json!({
            "scenes": simulator.config(), "array": array, "head": file_name(&self.hrtf), "interferers": file_name(&self.interferers),
            "sounds": file_name(&self.sounds.canonicalize().ok()), "clips": clips,
            "labels": file_name(&self.labels), "frames": frames, "seed": self.seed, "sample_rate_hz": self.sample_rate,
        });
        let occupied = jobs.iter().flat_map(|(_, name, _)| paths(name)).any(|path| path.exists());
        batch::record(
            &self.out.join(format!("{}.json", split.folder())),
            &format!("{settings:#}\n"),
            occupied,
        )?;
        batch::record(&self.out.join("classes.txt"), &classes, self.out.join("classes.txt").exists())?;

        batch::run(&self.shard.unwrap_or(Shard::WHOLE).of(jobs), |(index, name, replayed)| {
            let [audio, labels] = paths(name);
            if audio.exists() && labels.exists() {
                return Ok(());
            }
            // Under one seed, training scenes are not those of another split.
            let own_index = u64::from(split.fold()) << 32 | index;
            let scene = match replayed {
                None => simulator.scene(self.seed, own_index, frames.unwrap_or(600))?,
                Some(path) => {
                    let labels = read_labels(path)?;
                    simulator
                        .replay(
                            self.seed,
                            if split == Split::Train { own_index } else { *index },
                            frames.unwrap_or(Simulator::frames_for(&labels)),
                            &labels,
                        )
                        .with_context(|| path.display().to_string())?
                }
            };
            write_wav(audio, &array.iter().try_fold(scene.audio, |audio, array| array.stream_of(audio))?)?;
            Ok(write_labels(labels, &scene.labels)?)
        })
    }

    fn config(&self) -> SceneConfig {
        let usual = SceneConfig::default();
        SceneConfig {
            t60_s: self.t60.unwrap_or(usual.t60_s),
            ambience_snr_db: self.snr.or(usual.ambience_snr_db),
            white_noise_share: self.white_noise_snr.is_some().into(),
            white_noise_snr_db: self.white_noise_snr.unwrap_or(usual.white_noise_snr_db),
            elevation_deg: self.elevation.unwrap_or(usual.elevation_deg),
            max_overlap: self.max_overlap,
            moving_share: self.moving,
            ..usual
        }
    }

    /// Each scene's index, its file name, and the labels that it replays.
    fn jobs(&self, split: Split) -> Result<Vec<(u64, PathBuf, Option<PathBuf>)>> {
        let Some(labels) = &self.labels else {
            let name = |index: u64| format!("fold{}_room1_mix{:03}.csv", split.fold(), index + 1).into();
            return Ok((0..self.scenes.unwrap_or(10).into())
                .map(|index| (index, name(index), None))
                .collect());
        };
        let files = find_files(labels, &["csv"])?;
        ensure!(!files.is_empty(), "{}: it has no label files", labels.display());
        let name = |path: &Path| {
            path.strip_prefix(labels)
                .ok()
                .filter(|_| labels.is_dir())
                .unwrap_or(path.file_name().unwrap_or_default().as_ref())
                .to_owned()
        };
        Ok((0..self.scenes.map_or(u64::MAX, u64::from))
            .zip(files)
            .map(|(index, path)| (index, name(&path), Some(path)))
            .collect())
    }
}
