//! Every case is read as a file, and as a pipe that gives a few bytes at a time.
//!
//! The stored samples are sines. In `levels*.ogg`, channel `k` has the amplitude `(k + 1) / 10`.

use std::{
    fs::File,
    io::{Cursor, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use soundward_core::Audio;
use tempfile::TempDir;

use super::*;
use crate::{AUDIO_EXTENSIONS, Cause, Concern, Error, find_files};

const RATE_HZ: u32 = 16_000;
const LIST_CHUNK: &[u8] = b"LIST\x0e\0\0\0INFOISFT\x02\0\0\0x\0";
const ID3V2_TAG: &[u8] = b"ID3\x04\0\0\0\0\0\x02\0\0";
/// In a header that `Wav` writes with a plain format.
const RIFF_SIZE_AT: usize = 4;
const DATA_SIZE_AT: usize = 40;

fn stored(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored").join(name)).unwrap()
}

fn id3v1_tag() -> Vec<u8> {
    format!("{:<128}", "TAGtitle").into()
}

fn ramp(samples: i16) -> Vec<f32> {
    (0..samples).map(|sample| f32::from(sample) / 32_768.0).collect()
}

fn ramp_bytes(samples: i16) -> Vec<u8> {
    (0..samples).flat_map(i16::to_le_bytes).collect()
}

fn chunk(id: &[u8], body: &[u8]) -> Vec<u8> {
    [id, &(body.len() as u32).to_le_bytes(), body, &[0][..body.len() % 2]].concat()
}

fn patched(mut bytes: Vec<u8>, at: usize, patch: &[u8]) -> Vec<u8> {
    bytes[at..at + patch.len()].copy_from_slice(patch);
    bytes
}

#[derive(Clone, Copy)]
struct Wav {
    channels: u16,
    rate_hz: u32,
    bits: u16,
    sample_bytes: u16,
    guid: Option<&'static [u8; 16]>,
}

const STEREO: Wav = Wav { channels: 2, rate_hz: RATE_HZ, bits: 16, sample_bytes: 2, guid: None };
const MONO: Wav = Wav { channels: 1, ..STEREO };

impl Wav {
    fn format_chunk(self) -> Vec<u8> {
        let block_align = self.channels * self.sample_bytes;
        let fmt = waveadapter::FmtChunk {
            format_code: if self.guid.is_some() { 0xFFFE } else { 1 },
            channels: self.channels,
            sample_rate: self.rate_hz,
            byte_rate: self.rate_hz * u32::from(block_align),
            block_align,
            bits_per_sample: if self.guid.is_some() { 8 * self.sample_bytes } else { self.bits },
            extension: self.guid.map(|guid| [&self.bits.to_le_bytes()[..], &[0; 4], guid].concat()),
        };
        chunk(b"fmt ", &fmt.to_bytes().unwrap())
    }

    fn with_trailer(self, samples: &[u8], trailer: &[u8]) -> Vec<u8> {
        chunk(b"RIFF", &[b"WAVE", &self.format_chunk()[..], &chunk(b"data", samples), trailer].concat())
    }

    fn whole(self, samples: &[u8]) -> Vec<u8> {
        self.with_trailer(samples, &[])
    }

    /// As if the header had last been written after `declared_bytes`.
    fn claiming(self, declared_bytes: u32, samples: &[u8]) -> Vec<u8> {
        let riff_bytes = declared_bytes.saturating_add(36);
        let header = patched(self.whole(&[]), RIFF_SIZE_AT, &riff_bytes.to_le_bytes());
        [&patched(header, DATA_SIZE_AT, &declared_bytes.to_le_bytes()), samples].concat()
    }

    fn rf64(self, declared_bytes: u64, samples: &[u8]) -> Vec<u8> {
        let ds64 = chunk(b"ds64", &[&[0; 8][..], &declared_bytes.to_le_bytes(), &[0; 12]].concat());
        [b"RF64\xff\xff\xff\xffWAVE", &ds64[..], &self.format_chunk(), b"data\xff\xff\xff\xff", samples]
            .concat()
    }
}

struct Trickle(Cursor<Vec<u8>>);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        (&mut self.0).take(7).read(buffer)
    }
}

fn pipe(bytes: &[u8], raw: Option<RawFormat>) -> Result<AudioReader, Error> {
    AudioReader::live("pipe", Trickle(Cursor::new(bytes.to_vec())), raw)
}

fn save(folder: &TempDir, name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    samples: Vec<f32>,
    concerns: Vec<Concern>,
    /// Empty if there was none.
    error: String,
}

impl Outcome {
    fn of(reader: Result<AudioReader, Error>) -> Self {
        let mut outcome = Self::default();
        let result = reader.and_then(|mut reader| {
            while let Some(block) = reader.next_block()? {
                outcome.samples.extend(block);
            }
            outcome.concerns = reader.take_warnings().into_iter().map(|warning| warning.concern).collect();
            Ok(())
        });
        outcome.error = result.err().map(|error| error.cause.to_string()).unwrap_or_default();
        outcome
    }

    fn clean(samples: Vec<f32>) -> Self {
        Self { samples, ..Self::default() }
    }

    fn warned(samples: Vec<f32>, concern: Concern) -> Self {
        Self { concerns: vec![concern], ..Self::clean(samples) }
    }
}

/// Also checks that a file and a pipe agree, and that `frames` foretells the length.
#[track_caller]
fn read(bytes: &[u8]) -> Outcome {
    let folder = TempDir::new().unwrap();
    let path = save(&folder, "audio", bytes);
    let outcome = Outcome::of(AudioReader::open(&path));
    assert_eq!(Outcome::of(pipe(bytes, None)), outcome);
    if !outcome.samples.is_empty() {
        let reader = AudioReader::open(&path).unwrap();
        assert_eq!(reader.frames().unwrap() as usize * reader.channels(), outcome.samples.len());
    }
    outcome
}

#[track_caller]
fn assert_names(message: &str, cause: &str) {
    assert!(message.contains(cause), "`{message}` lacks `{cause}`");
}

#[test]
fn a_header_that_is_too_short_loses_no_audio() {
    for declared_bytes in [0, 400, 402] {
        let expected = Outcome::warned(
            ramp(1_000),
            Concern::UnfinishedHeader { declared: u64::from(declared_bytes) / 4 },
        );
        let wav = STEREO.claiming(declared_bytes, &ramp_bytes(1_000));
        assert_eq!(read(&wav), expected);
        assert_eq!(read(&STEREO.rf64(declared_bytes.into(), &ramp_bytes(1_000))), expected);
        for trailer in [LIST_CHUNK, &chunk(b"id3 ", ID3V2_TAG), &chunk(b"ID3 ", ID3V2_TAG), &id3v1_tag()] {
            assert_eq!(read(&[&wav, trailer].concat()), expected);
        }
    }
}

#[test]
fn a_placeholder_for_the_length_is_no_fault() {
    for placeholder in [0x7FFF_F000, 0x8000_0000, u32::MAX] {
        let wav = STEREO.claiming(placeholder, &ramp_bytes(1_000));
        assert_eq!(read(&wav), Outcome::clean(ramp(1_000)));
        assert_eq!(read(&[&wav, LIST_CHUNK].concat()), Outcome::clean(ramp(1_000)));
    }
}

#[test]
fn samples_that_spell_an_id_stay_audio() {
    let samples = b"abcdefghLISTENS RIFFS TAGS ID3 id3 ".repeat(20);
    assert_eq!(read(&MONO.claiming(0, &samples)).samples, read(&MONO.whole(&samples)).samples);
}

#[test]
fn what_follows_the_samples_is_not_audio() {
    // Three frames of three bytes need a pad byte.
    let odd = Wav { bits: 24, sample_bytes: 3, ..MONO };
    let samples = [0, 0, 0x40].repeat(3);
    let expected = Outcome::clean(vec![0.5; 3]);
    let unusual = chunk(b"wxyz", b"odd");
    assert_eq!(read(&odd.with_trailer(&samples, &[&unusual, LIST_CHUNK].concat())), expected);
    for appended in [&[], LIST_CHUNK, ID3V2_TAG, &id3v1_tag(), &unusual] {
        assert_eq!(read(&[&odd.whole(&samples), appended].concat()), expected);
        assert_eq!(read(&[&odd.claiming(9, &samples), appended].concat()), expected, "with no pad byte");
    }
    assert_names(&read(&STEREO.with_trailer(&[], LIST_CHUNK)).error, "no samples");
}

#[test]
fn what_is_left_is_named() {
    let partial = Outcome::warned(ramp(100), Concern::PartialFrame { bytes: 2 });
    assert_eq!(read(&STEREO.whole(&ramp_bytes(101))), partial);
    assert_eq!(read(&STEREO.claiming(u32::MAX, &ramp_bytes(101))), partial);
    let raw = RawFormat { channels: 2, sample_rate_hz: RATE_HZ, encoding: Encoding::I16 };
    assert_eq!(Outcome::of(pipe(&ramp_bytes(101), Some(raw))), partial);

    let unread = Outcome::warned(ramp(100), Concern::UnreadBytes { frame: 50, bytes: 48 });
    assert_eq!(read(&[STEREO.with_trailer(&ramp_bytes(100), LIST_CHUNK), vec![1; 48]].concat()), unread);
    assert_eq!(read(&STEREO.with_trailer(&ramp_bytes(100), &chunk(b"data", &[1; 40]))), unread);
}

#[test]
#[cfg(unix)] // Elsewhere the file would not be sparse.
fn a_wav_past_4_gib_is_read_to_its_end() {
    let folder = TempDir::new().unwrap();
    let header = STEREO.claiming(400, &[]);
    let path = save(&folder, "long.wav", &header);
    let mut file = File::options().write(true).open(&path).unwrap();
    file.seek(SeekFrom::Start(header.len() as u64 + (1 << 32))).unwrap();
    file.write_all(&ramp_bytes(200)).unwrap();
    let reader = AudioReader::open(&path).unwrap();
    assert_eq!(reader.frames().unwrap(), (1 << 30) + 100);
    assert_eq!(reader.read(1 << 30, 999).unwrap().samples(), ramp(200));
}

#[test]
fn the_format_may_follow_the_samples_in_a_file() {
    let wav =
        chunk(b"RIFF", &[&b"WAVE"[..], &chunk(b"data", &ramp_bytes(100)), &STEREO.format_chunk()].concat());
    let folder = TempDir::new().unwrap();
    assert_eq!(Outcome::of(AudioReader::open(save(&folder, "late.wav", &wav))), Outcome::clean(ramp(100)));
}

#[test]
fn other_formats_are_read_past_a_short_header() {
    let aiff = stored("tone.aiff");
    let size_at = memchr::memmem::find(&aiff, b"SSND").unwrap() + 4;
    let expected = Outcome::warned(read(&aiff).samples, Concern::UnfinishedHeader { declared: 0 });
    assert_eq!(expected.samples, read(&stored("tone.wav")).samples);
    assert_eq!(read(&patched(patched(aiff, size_at, &[0; 4]), 4, &[0; 4])), expected);

    let sphere = |count: &str| {
        let fields =
            "sample_n_bytes -i 2\nchannel_count -i 2\nsample_byte_format -s2 01\nsample_rate -i 16000";
        [format!("{:<256}", format!("NIST_1A\n   256\n{count}{fields}\nend_head\n")).into(), ramp_bytes(100)]
            .concat()
    };
    assert_eq!(read(&sphere("")), Outcome::clean(ramp(100)));
    assert_eq!(
        read(&sphere("sample_count -i 9\n")),
        Outcome::warned(ramp(100), Concern::UnfinishedHeader { declared: 9 })
    );

    const FLAC_LENGTH_AT: usize = 22;
    let flac = |frames: u32| patched(stored("ramp.flac"), FLAC_LENGTH_AT, &frames.to_be_bytes());
    assert_eq!(read(&flac(0)), Outcome::clean(ramp(30_000)));
    let last_packet = memchr::memmem::rfind(&flac(0), b"\xff\xf8").unwrap();
    let crashed = &flac(0)[..last_packet + 20];
    assert_eq!(read(crashed), Outcome::warned(ramp(7 * 4_096), Concern::PartialFrame { bytes: 20 }));
    assert_eq!(
        read(&flac(5_000)),
        Outcome::warned(ramp(30_000), Concern::UnfinishedHeader { declared: 5_000 })
    );
}

#[test]
fn joined_files_are_read_in_full() {
    let names = ["tone.wav", "tone.aiff", "ramp.flac", "tone.ogg", "pages.ogg", "tone.mp3"];
    let streamed = STEREO.claiming(u32::MAX, &ramp_bytes(100));
    for file in names.map(stored).into_iter().chain([streamed]) {
        let expected = Outcome::clean(read(&file).samples.repeat(3));
        assert!(!expected.samples.is_empty());
        assert_eq!(read(&file.repeat(3)), expected);
        assert_eq!(read(&[ID3V2_TAG, &file, &file, ID3V2_TAG, &file, &id3v1_tag()].concat()), expected);
    }
}

#[test]
fn mpeg_audio_keeps_its_length() {
    assert_eq!(read(&stored("tone.mp3")).samples.len(), 8_000);
    // Without a header, the encoder's delay and padding remain.
    for name in ["tone-bare.mp3", "tone.mp2"] {
        let frames = read(&stored(name)).samples.len();
        assert!((8_000..10_000).contains(&frames), "{name}: {frames}");
        assert_eq!(read(&stored(name).repeat(2)).samples.len(), 2 * frames, "{name}");
    }
}

#[test]
fn a_joint_that_changes_the_format_is_an_error_after_the_first_part() {
    let first = STEREO.whole(&ramp_bytes(100));
    for (next, cause) in
        [(MONO, "frame 50 on 1 at 16000 Hz"), (Wav { rate_hz: 8_000, ..STEREO }, "on 2 at 8000 Hz")]
    {
        let outcome = read(&[first.clone(), next.whole(&ramp_bytes(100))].concat());
        assert_eq!(outcome.samples, ramp(100));
        assert_names(&outcome.error, cause);
    }
    assert_names(&read(&[stored("tone.ogg"), stored("pages.ogg")].concat()).error, "parts that differ");
    assert_names(&read(&[stored("tone.flac"), stored("ramp.flac")].concat()).error, "parts that differ");
}

#[test]
fn a_part_is_read_from_its_frame() {
    let folder = TempDir::new().unwrap();
    let joined = [MONO.claiming(0, &ramp_bytes(10_000)), MONO.whole(&ramp_bytes(30_000)[20_000..])].concat();
    for bytes in [joined, stored("ramp.flac"), [ID3V2_TAG, &stored("ramp.flac")].concat()] {
        let path = save(&folder, "ramp", &bytes);
        for start in [1, 4_096, 9_990, 17_001, 29_990] {
            let part = AudioReader::open(&path).unwrap().read(start as u64, 20).unwrap();
            assert_eq!(part.samples(), &ramp(30_000)[start..30_000.min(start + 20)]);
        }
    }
}

#[test]
fn a_part_of_joined_flac_files_comes_from_the_right_one() {
    let folder = TempDir::new().unwrap();
    let path = save(&folder, "joined.flac", &stored("ramp.flac").repeat(9));
    for start in [5_000, 25_000, 35_000] {
        let rest = AudioReader::open(&path).unwrap().read(start as u64, u64::MAX).unwrap();
        assert_eq!(rest.frames(), 9 * 30_000 - start);
        assert_eq!(rest.samples()[0], ramp(30_000)[start % 30_000]);
    }
}

#[test]
fn files_longer_than_the_buffers_are_read_alike() {
    const STREAMINFO_END: usize = 42;
    let flac = stored("ramp.flac");
    let padding_block = [&b"\x01\x02\0\0"[..], &vec![0; 1 << 17]].concat();
    let padded = [&flac[..STREAMINFO_END], &padding_block, &flac[STREAMINFO_END..]].concat();
    assert_eq!(read(&padded), Outcome::clean(ramp(30_000)));
    // The next header lies across the end of the first block.
    let wav = MONO.claiming(u32::MAX, &ramp_bytes(32_745));
    assert_eq!(read(&wav.repeat(2)), Outcome::clean(ramp(32_745).repeat(2)));
}

#[test]
fn junk_may_precede_compressed_audio_in_a_file() {
    let folder = TempDir::new().unwrap();
    for name in ["tone.mp3", "tone-bare.mp3", "tone.flac", "tone.ogg"] {
        let path = save(&folder, name, &[vec![0; 500], stored(name)].concat());
        assert_eq!(Outcome::of(AudioReader::open(path)), read(&stored(name)), "{name}");
    }
}

#[test]
fn a_truncated_file_gives_its_audio_and_then_an_error() {
    let files = ["ramp.flac", "pages.ogg", "tone.mp3", "tone.aiff", "tone.wav"].map(stored);
    for file in files {
        let cut = read(&file[..file.len() - 300]);
        assert_names(&cut.error, "truncated");
        assert!(!cut.samples.is_empty(), "{}", cut.error);
        assert!(read(&file).samples.starts_with(&cut.samples), "{}", cut.error);
    }
    let folder = TempDir::new().unwrap();
    let path = save(&folder, "cut.wav", &STEREO.claiming(400, &ramp_bytes(100)));
    let open = || AudioReader::open(&path).unwrap();
    assert!(matches!(open().skip_to_end().unwrap_err().cause, Cause::Truncated { declared: 100, found: 50 }));
    assert!(matches!(open().read(0, 10).unwrap_err().cause, Cause::Truncated { declared: 100, found: 50 }));
}

#[test]
fn an_ogg_file_with_a_damaged_page_is_not_taken_for_whole() {
    let ogg = stored("pages.ogg");
    let last_page = memchr::memmem::rfind(&ogg, b"OggS").unwrap();
    let folder = TempDir::new().unwrap();
    let path = save(&folder, "damaged.ogg", &patched(ogg, last_page - 9, b"damage"));
    assert_names(&read_audio(path).unwrap_err().to_string(), "of its 8000 frames");
}

#[test]
fn a_stream_empties_the_resampler_before_a_late_error() {
    let folder = TempDir::new().unwrap();
    let cut = MONO.claiming(9_000, &ramp_bytes(1_000));
    for reader in [AudioReader::open(save(&folder, "cut.wav", &cut)), pipe(&cut, None)] {
        let mut frames = 0;
        let outcome = reader.unwrap().stream::<Box<dyn std::error::Error>>(3 * RATE_HZ, |block| {
            frames += block.len();
            Ok(())
        });
        assert_names(&outcome.unwrap_err().to_string(), "truncated");
        assert_eq!(frames, 3_000);
    }
}

#[test]
fn the_frames_before_a_nan_are_given() {
    let raw = RawFormat { channels: 1, sample_rate_hz: RATE_HZ, encoding: Encoding::F32 };
    let bytes = [0.25, 0.5, f32::NAN, 0.75].map(f32::to_le_bytes).concat();
    let outcome = Outcome::of(pipe(&bytes, Some(raw)));
    assert_eq!(outcome.samples, [0.25, 0.5]);
    assert_names(&outcome.error, "frame 2");
    assert_names(&pipe(&bytes, Some(raw)).unwrap().read(0, 4).unwrap_err().to_string(), "frame 2");
}

#[test]
fn twenty_four_bits_in_four_bytes_are_low_unless_the_header_is_extensible() {
    let expected = Outcome::clean(vec![0.5, -0.5, -0.5]);
    // The top byte may or may not extend the sign.
    let low = [0x0040_0000, 0xFFC0_0000, 0x00C0_0000].map(u32::to_le_bytes).concat();
    let plain = Wav { bits: 24, sample_bytes: 4, ..MONO };
    assert_eq!(read(&plain.whole(&low)), expected);
    let raw = RawFormat { channels: 1, sample_rate_hz: RATE_HZ, encoding: Encoding::I24In32 };
    assert_eq!(Outcome::of(pipe(&low, Some(raw))), expected);

    let high = [0x4000_0000, 0xC000_0000, 0xC000_0000].map(u32::to_le_bytes).concat();
    let guid = Some(b"\x01\0\0\0\0\0\x10\0\x80\0\0\xaa\0\x38\x9b\x71");
    assert_eq!(read(&Wav { guid, ..plain }.whole(&high)), expected);
}

#[test]
fn b_format_is_marked_and_read_as_stored() {
    let integer =
        Wav { channels: 4, guid: Some(b"\x01\0\0\0\x21\x07\xd3\x11\x86\x44\xc8\xc1\xca\0\0\0"), ..STEREO };
    let guid = Some(b"\x03\0\0\0\x21\x07\xd3\x11\x86\x44\xc8\xc1\xca\0\0\0");
    let float = Wav { bits: 32, sample_bytes: 4, guid, ..integer };
    for bytes in [integer.whole(&ramp_bytes(8)), float.whole(bytemuck::cast_slice(&ramp(8)))] {
        assert!(pipe(&bytes, None).unwrap().is_fuma());
        assert_eq!(read(&bytes), Outcome::clean(ramp(8)));
    }
    assert!(!pipe(&stored("tone.wav"), None).unwrap().is_fuma());
}

#[test]
fn vorbis_channels_keep_their_order_or_are_refused() {
    let libsndfile = [3, 5, 6, 7, 8].map(|channels| (channels, format!("levels{channels}-libsndfile.ogg")));
    for (channels, name) in libsndfile.into_iter().chain([(6, "levels6-ffmpeg.ogg".into())]) {
        let samples = read(&stored(&name)).samples;
        assert_eq!(samples.len(), 2_000 * channels, "{name}");
        for channel in 0..channels {
            let energy: f32 =
                samples.iter().skip(channel).step_by(channels).map(|sample| sample * sample).sum();
            let amplitude = (2.0 * energy / 2_000.0).sqrt();
            assert!((amplitude - (channel + 1) as f32 / 10.0).abs() < 0.04, "{name}, {channel}: {amplitude}");
        }
    }
    assert_names(&read(&stored("levels6-sox.ogg")).error, "order of its 6 channels");
}

#[test]
fn a_format_that_is_not_read_is_found_in_a_folder_and_refused_by_name() {
    let raw = RawFormat { channels: 2, sample_rate_hz: RATE_HZ, encoding: Encoding::I16 };
    let cases: [(&str, &[u8], &str); 8] = [
        ("opus", &stored("tone.opus"), "Opus"),
        ("w64", b"riff\x2e\x91\xcf\x11\xa5\xd6\x28\xdb\x04\xc1\0\0", "Wave64"),
        ("caf", b"caff\0\x01\0\0desc", "CAF"),
        ("m4a", b"\0\0\0\x1cftypM4A \0\0\x02\0", "m4a"),
        ("wv", b"wvpk\0\0\0\0", "WavPack"),
        ("mka", b"\x1a\x45\xdf\xa3\0\0\0\0", "Matroska"),
        ("aac", &[ID3V2_TAG, b"\xff\xf1\x50\x80"].concat(), "Advanced Audio Coding"),
        ("wav", b"RIFX\0\0\0\0WAVE", "RIFX"),
    ];
    for (extension, bytes, name) in cases {
        let folder = TempDir::new().unwrap();
        let path = save(&folder, &format!("sound.{extension}"), bytes);
        assert_eq!(find_files(folder.path(), AUDIO_EXTENSIONS).unwrap(), [path]);
        assert_names(&read(bytes).error, name);
        assert_names(&Outcome::of(pipe(bytes, Some(raw))).error, name);
    }
}

#[test]
fn a_header_is_believed_over_a_raw_format_but_a_sample_is_not_a_header() {
    let raw = RawFormat { channels: 1, sample_rate_hz: RATE_HZ, encoding: Encoding::I16 };
    for name in ["tone.wav", "tone.aiff", "tone.flac", "tone.ogg", "tone.mp3"] {
        assert_eq!(Outcome::of(pipe(&stored(name), Some(raw))), read(&stored(name)), "{name}");
    }
    // The signatures of MP3, AAC and AC-3.
    for first_sample in [b"\xff\xfb", b"\xff\xf1", b"\x0b\x77"] {
        let bytes = [first_sample, &ramp_bytes(99)[..]].concat();
        assert_eq!(Outcome::of(pipe(&bytes, Some(raw))).samples.len(), 100);
        assert!(matches!(pipe(&bytes, None).unwrap_err().cause, Cause::RawFormat));
    }
}

#[test]
#[cfg(unix)]
fn a_pipe_is_opened_by_its_path_and_gives_what_has_arrived() {
    use std::os::fd::AsRawFd;
    let (output, mut input) = std::io::pipe().unwrap();
    input.write_all(&STEREO.claiming(u32::MAX, &ramp_bytes(200))).unwrap();
    let mut reader = AudioReader::open(format!("/dev/fd/{}", output.as_raw_fd())).unwrap();
    assert!(reader.is_live());
    assert_eq!(reader.next_block().unwrap().unwrap(), ramp(200));
    drop(input);
    assert_eq!(reader.next_block().unwrap(), None);
}

#[test]
fn mono_files_become_channels() {
    let folder = TempDir::new().unwrap();
    let flac = save(&folder, "ramp.flac", &stored("ramp.flac"));
    let longer = folder.path().join("longer.wav");
    write_wav(&longer, &Audio::new(vec![-0.5; 30_001], 1, RATE_HZ).unwrap()).unwrap();
    let mut reader = AudioReader::open_channels(&[longer.clone(), flac.clone()]).unwrap();
    assert_eq!(reader.frames().unwrap(), 30_000);
    let expected: Vec<f32> = ramp(30_000).into_iter().flat_map(|sample| [-0.5, sample]).collect();
    assert_eq!(reader.read_to_end().unwrap(), Audio::new(expected, 2, RATE_HZ).unwrap());
    let concern = Concern::LongerChannel { frames: 30_000, shortest: flac.clone() };
    assert_eq!(reader.take_warnings(), [crate::ReadWarning::new(&longer, concern)]);

    let refusal = |other: Wav| {
        let paths = [flac.clone(), save(&folder, "other.wav", &other.whole(&ramp_bytes(8)))];
        AudioReader::open_channels(&paths).unwrap_err().to_string()
    };
    assert_names(&refusal(STEREO), "other.wav: it has 2 channels");
    let rates = refusal(Wav { rate_hz: 8_000, ..MONO });
    assert_names(&rates, "other.wav: its sample rate is 8000 Hz");
    assert_names(&rates, "ramp.flac is 16000 Hz");
    assert!(AudioReader::open_channels(&[]).is_err());
}
