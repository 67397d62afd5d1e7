use std::{ops::Range, sync::OnceLock};

use soundward_core::{Direction, LABEL_RATE_HZ, Random, Receiver};
use soundward_dsp::{Convolver, PlaneWaves, vector::add_scaled, window};

use crate::{
    Acoustics, Error, Room,
    diffuse::{DiffuseField, Noise},
    room::Arrival,
    signals::convolved_to_length,
};

/// Places sounds in rooms, as one receiver hears them. Signals are a `Vec` per channel.
///
/// The direct sound has a gain of 1 at any distance. Each arrival is delayed to the nearest sample
/// as a whole; the delays between channels are exact.
pub struct Renderer {
    waves: PlaneWaves,
    /// From one frame's centre to that of the next but one.
    fade: Vec<f32>,
    field: OnceLock<DiffuseField>,
    /// White, pink, and independent in each channel. Each is made when it is first needed.
    noises: [OnceLock<Noise>; 3],
}

soundward_core::brief_debug!(Renderer);

impl Renderer {
    /// Prepares the receiver's responses.
    pub fn new(receiver: &Receiver, sample_rate_hz: u32) -> Result<Self, Error> {
        if !(sample_rate_hz as usize).is_multiple_of(LABEL_RATE_HZ) {
            return Err(Error::SampleRate(sample_rate_hz));
        }
        Ok(Self {
            waves: PlaneWaves::new(receiver, sample_rate_hz)?,
            fade: window::hann(2 * sample_rate_hz as usize / LABEL_RATE_HZ),
            field: OnceLock::new(),
            noises: Default::default(),
        })
    }

    /// The receiver's responses in a free field.
    pub fn waves(&self) -> &PlaneWaves {
        &self.waves
    }

    /// Samples in a 100 ms frame.
    pub fn frame_length(&self) -> usize {
        self.waves.sample_rate_hz() as usize / LABEL_RATE_HZ
    }

    /// The impulse response from a still source.
    pub fn response(
        &self,
        room: &Room,
        direction: Direction,
        distance_m: f32,
        random: &mut Random,
    ) -> Result<Vec<Vec<f32>>, Error> {
        room.check(direction, distance_m)?;
        let mut response = self.tail(room, distance_m, random);
        self.add_arrivals(room, &Acoustics::default(), direction, distance_m, &mut response);
        Ok(response)
    }

    /// Adds to a free-field response a diffuse tail of the same energy, with no distinct reflections.
    /// It starts 5 ms after the response's peak.
    pub fn reverberate(&self, response: &mut [Vec<f32>], t60_s: f32, random: &mut Random) {
        let energy = |channels: &[Vec<f32>]| channels.iter().flatten().map(|tap| tap * tap).sum::<f32>();
        let taps = response.iter().flat_map(|channel| channel.iter().enumerate());
        let start =
            taps.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).map_or(0, |(n, _)| n) + self.samples(0.005);
        let end = start + self.samples(t60_s).max(1);
        let mut tail = vec![vec![0.0; end]; self.waves.channels()];
        self.add_decay(&mut tail, start..end, [1.0, 1e-3], random);
        let gain = (energy(response) / energy(&tail)).sqrt();
        for (channel, tail) in response.iter_mut().zip(tail) {
            channel.resize(channel.len().max(end), 0.0);
            add_scaled(channel, &tail, gain);
        }
    }

    /// A sound with its reverberation. `path` is the source's direction in the middle of each
    /// 100 ms frame, and its last entry holds from then on: one entry is a still source.
    pub fn render(
        &self,
        room: &Room,
        sound: &[f32],
        path: &[Direction],
        distance_m: f32,
        random: &mut Random,
    ) -> Result<Vec<Vec<f32>>, Error> {
        self.render_with(room, &Acoustics::default(), sound, path, distance_m, random)
    }

    /// The same in a room that is not an ideal box.
    pub fn render_with(
        &self,
        room: &Room,
        acoustics: &Acoustics,
        sound: &[f32],
        path: &[Direction],
        distance_m: f32,
        random: &mut Random,
    ) -> Result<Vec<Vec<f32>>, Error> {
        let &first = path.first().ok_or(Error::OutsideRoom)?;
        path.iter().try_for_each(|&direction| room.check(direction, distance_m))?;
        let still = path.iter().all(|&direction| direction == first);
        let mut response = self.tail(room, distance_m, random);
        if still {
            self.add_arrivals(room, acoustics, first, distance_m, &mut response);
        } else {
            acoustics.colour_echoes(&mut response, self.waves.sample_rate_hz());
        }
        let mut output = with_whole_tail(sound, &response);
        if !still {
            // Only the early response moves: the tail is the same everywhere.
            add_moving(sound, &self.fade, &mut output, |frame| {
                let mut early = vec![vec![0.0; self.early_length(room, distance_m)]; self.waves.channels()];
                self.add_arrivals(room, acoustics, path[frame.min(path.len() - 1)], distance_m, &mut early);
                early
            });
        }
        Ok(output)
    }

    /// Only the diffuse tail of a sound.
    pub(crate) fn reverberation(&self, room: &Room, sound: &[f32], random: &mut Random) -> Vec<Vec<f32>> {
        with_whole_tail(sound, &self.tail(room, 1.0, random))
    }

    /// `response` may hold the tail, which is coloured with the other echoes.
    fn add_arrivals(
        &self,
        room: &Room,
        acoustics: &Acoustics,
        direction: Direction,
        distance_m: f32,
        response: &mut [Vec<f32>],
    ) {
        let arrivals = room.arrivals(acoustics, direction, distance_m);
        arrivals
            .iter()
            .filter(|arrival| !arrival.is_direct)
            .for_each(|echo| self.add_arrival(echo, response));
        acoustics.colour_echoes(response, self.waves.sample_rate_hz());
        arrivals
            .iter()
            .filter(|arrival| arrival.is_direct)
            .for_each(|direct| self.add_arrival(direct, response));
    }

    fn add_arrival(&self, arrival: &Arrival, response: &mut [Vec<f32>]) {
        let start = self.samples(arrival.delay_s);
        let heard = match arrival.curved_from_m {
            Some(distance_m) => self.waves.near_response(arrival.direction, distance_m),
            None if arrival.is_direct => self.waves.response(arrival.direction),
            None => return self.waves.add_response(arrival.direction, arrival.gain, response, start),
        };
        for (channel, taps) in response.iter_mut().zip(heard) {
            add_scaled(&mut channel[start..], &taps, arrival.gain);
        }
    }

    fn tail(&self, room: &Room, distance_m: f32, random: &mut Random) -> Vec<Vec<f32>> {
        let mixing_s = room.mixing_time_s(distance_m);
        let rate_hz = self.waves.sample_rate_hz() as f32;
        let start = self.samples(mixing_s) + self.waves.taps() / 2;
        let length = self.samples(room.t60_s - mixing_s);
        let mut response =
            vec![vec![0.0; self.early_length(room, distance_m).max(start + length)]; self.waves.channels()];
        if length > 0 {
            let level = |n: f32| (room.diffuse_power(distance_m, mixing_s + n / rate_hz) / rate_hz).sqrt();
            self.add_decay(&mut response, start..start + length, [level(0.0), level(length as f32)], random);
        }
        response
    }

    /// Adds diffuse noise that fades evenly in decibels from one level to another.
    fn add_decay(
        &self,
        response: &mut [Vec<f32>],
        taps: Range<usize>,
        [first, last]: [f32; 2],
        random: &mut Random,
    ) {
        let ratio = f64::from(last / first).powf(1.0 / taps.len() as f64);
        let envelope: Vec<f32> = std::iter::successors(Some(f64::from(first)), |level| Some(level * ratio))
            .take(taps.len())
            .map(|level| level as f32)
            .collect();
        self.diffuse_white().excerpt(taps.len(), random, |channel, at, noise| {
            for ((tap, noise), level) in
                response[channel][taps.start + at..].iter_mut().zip(noise).zip(&envelope[at..])
            {
                *tap += noise * level;
            }
        });
    }

    fn early_length(&self, room: &Room, distance_m: f32) -> usize {
        self.samples(room.mixing_time_s(distance_m)) + self.waves.taps() + 1
    }

    fn samples(&self, time_s: f32) -> usize {
        (time_s * self.waves.sample_rate_hz() as f32).round() as usize
    }

    fn field(&self) -> &DiffuseField {
        self.field.get_or_init(|| DiffuseField::new(&self.waves))
    }

    pub(crate) fn diffuse_white(&self) -> &Noise {
        self.noises[0].get_or_init(|| self.field().noise("tail", |_| 1.0))
    }

    /// Has a power of 1 in the channels.
    pub(crate) fn diffuse_pink(&self) -> &Noise {
        self.noises[1].get_or_init(|| {
            let mut noise =
                self.field().noise("ambience", |hz| if hz < 20.0 { 0.0 } else { hz.sqrt().recip() });
            let scale = noise.power().sqrt().recip();
            noise.0.iter_mut().flatten().for_each(|sample| *sample *= scale);
            noise
        })
    }

    pub(crate) fn independent_white(&self) -> &Noise {
        self.noises[2].get_or_init(|| Noise::independent(self.waves.channels(), self.waves.sample_rate_hz()))
    }
}

/// Adds a sound whose response changes. `fade` is a Hann window of two frames, with which each frame's
/// `response` gives way to the next's.
pub fn add_moving(
    sound: &[f32],
    fade: &[f32],
    output: &mut [Vec<f32>],
    mut response: impl FnMut(usize) -> Vec<Vec<f32>>,
) {
    let hop = fade.len() / 2;
    let frames = sound.len().div_ceil(hop);
    for frame in 0..frames {
        let centre = frame * hop + hop / 2;
        let start = centre.saturating_sub(hop);
        let has_no_neighbour = |n: usize| (frame == 0 && n < centre) || (frame + 1 == frames && n > centre);
        let faded = |n: usize| if has_no_neighbour(n) { sound[n] } else { sound[n] * fade[n + hop - centre] };
        let piece: Vec<f32> = (start..sound.len().min(centre + hop)).map(faded).collect();
        let response = response(frame);
        Convolver::new(&piece, response[0].len()).add_each_to(&response, output, start);
    }
}

fn with_whole_tail(sound: &[f32], response: &[Vec<f32>]) -> Vec<Vec<f32>> {
    convolved_to_length(sound, response, sound.len() + response[0].len() - 1)
}
