use crate::{MAX_CHANNELS, SAMPLE_RATES_HZ};

/// Why audio, an array or a head was refused, or a [`Locator`](crate::Locator) stopped.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    #[error("{0} channels is outside the supported 1 to {MAX_CHANNELS}")]
    ChannelCount(usize),
    #[error(
        "a sample rate of {0} Hz is outside the supported {min} to {max} Hz",
        min = SAMPLE_RATES_HZ.start(), max = SAMPLE_RATES_HZ.end()
    )]
    SampleRate(u32),
    #[error("{samples} samples do not make whole frames of {channels} channels")]
    PartialFrame { samples: usize, channels: usize },
    #[error("frame {frame} of channel {channel} is {value:e}, which is not a usable sample")]
    BadSample { frame: u64, channel: usize, value: f32 },
    #[error("the audio has {found} channel(s), but {expected} are needed")]
    ChannelMismatch { expected: usize, found: usize },
    #[error(
        "resampling {channels} channels from {from_hz} to {to_hz} Hz would take too much memory, as the rates share so few factors"
    )]
    Resampling { channels: usize, from_hz: u32, to_hz: u32 },
    #[error("the audio is too short: {found_s:.3} s, where {needed_s:.3} s are needed")]
    TooShort { found_s: f64, needed_s: f64 },
    #[error("channel {0} (counting from 0) is dead: it is 50 dB under the loudest")]
    DeadChannel(usize),
    #[error("the {0} ear is dead: it is 50 dB under the other")]
    DeadEar(&'static str),
    #[error(
        "the microphones' channels are identical, so they hold no direction: the device may be giving its processed signal in place of the raw ones"
    )]
    IdenticalChannels,
    #[error("the head's orientations must come in the order of their times, and {0} s does not")]
    OrientationTime(f64),
    #[error("{0}")]
    Inference(String),
    #[error("an array needs 2 to {MAX_CHANNELS} microphones, not {0}")]
    MicrophoneCount(usize),
    #[error(
        "the array is {0} m across, which is implausible: positions are in metres. From 3 m up to the limit of 10 m, an array file needs `wide = true`"
    )]
    ArraySize(f32),
    #[error("a speed of sound of {0} is implausible: it is in metres a second, from 100 to 7000")]
    SpeedOfSound(f32),
    #[error("microphones {0} and {1} have the same position")]
    SamePosition(usize, usize),
    #[error("microphone {microphone} is {distance_m} m from the centre, off the {radius_m} m sphere")]
    OffSphere { microphone: usize, distance_m: f32, radius_m: f32 },
    #[error(
        "channels {channels:?} must name {microphones} different channels below {stream_channels}, counting from 0"
    )]
    ChannelMap { channels: Vec<usize>, microphones: usize, stream_channels: usize },
    #[error(
        "a head needs a pair of responses for each of its {directions} directions, not an array of shape {shape:?}"
    )]
    HeadShape { directions: usize, shape: [usize; 3] },
    #[error("the head's responses are all zero or not finite")]
    HeadValues,
}
