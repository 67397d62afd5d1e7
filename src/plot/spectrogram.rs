use kuva::prelude::*;
use soundward_core::Error;
use soundward_dsp::{Framer, Framing, Padding, forward_fft, window};

const ROWS: usize = 48;
const TOP_HZ: f64 = 8_000.0;
/// At this many columns, neighbours are merged.
const MAX_COLUMNS: usize = 500;
const RANGE_DB: f64 = 70.0;

/// The power of a stream over time and frequency, coarse enough for a plot and for constant memory.
pub struct Spectrogram {
    framer: Framer,
    window: Vec<f32>,
    channels: usize,
    sample_rate_hz: f64,
    columns: Vec<[f64; ROWS]>,
    frames: usize,
    frames_per_column: usize,
}

soundward_core::brief_debug!(Spectrogram, channels);

impl Spectrogram {
    /// Starts empty.
    pub fn new(channels: usize, sample_rate_hz: u32) -> Self {
        let size = (sample_rate_hz as usize / 64).next_power_of_two().max(2 * ROWS);
        let framer = Framer::new(Framing { window: size, hop: size, padding: Padding::None }, channels);
        Self {
            framer,
            window: window::hann(size),
            channels,
            sample_rate_hz: sample_rate_hz.into(),
            columns: Vec::new(),
            frames: 0,
            frames_per_column: 1,
        }
    }

    /// Takes whole interleaved frames. The channels' powers are added.
    pub fn push(&mut self, block: &[f32]) -> Result<(), Error> {
        let bins = (self.top_hz() / self.sample_rate_hz * self.window.len() as f64) as usize;
        self.framer.push(block, |frame| {
            if self.frames == MAX_COLUMNS * self.frames_per_column {
                self.columns = self
                    .columns
                    .chunks(2)
                    .map(|pair| std::array::from_fn(|row| pair[0][row] + pair[1][row]))
                    .collect();
                self.frames_per_column *= 2;
            }
            self.columns.resize(1 + self.frames / self.frames_per_column, [0.0; ROWS]);
            for channel in 0..self.channels {
                let spectrum = forward_fft(
                    &frame
                        .channel(channel)
                        .iter()
                        .zip(&self.window)
                        .map(|(sample, weight)| sample * weight)
                        .collect::<Vec<_>>(),
                    self.window.len(),
                );
                for (row, power) in self.columns[self.frames / self.frames_per_column].iter_mut().enumerate()
                {
                    let band = &spectrum[row * bins / ROWS..=(row + 1) * bins / ROWS];
                    *power +=
                        band.iter().map(|bin| f64::from(bin.norm_sqr())).sum::<f64>() / band.len() as f64;
                }
            }
            self.frames += 1;
        })
    }

    pub(super) fn duration_s(&self) -> f64 {
        (self.columns.len().max(1) * self.frames_per_column * self.window.len()) as f64 / self.sample_rate_hz
    }

    fn top_hz(&self) -> f64 {
        TOP_HZ.min(self.sample_rate_hz / 2.0)
    }

    pub(super) fn panel(&self) -> (Vec<Plot>, Layout) {
        let loudest = self.columns.iter().flatten().fold(1e-20, |loudest: f64, &power| loudest.max(power));
        let row = |row: usize| {
            self.columns
                .iter()
                .map(|column| (10.0 * (column[row] / loudest).log10()).max(-RANGE_DB))
                .collect::<Vec<_>>()
        };
        let end_s = self.duration_s();
        let top_khz = self.top_hz() / 1000.0;
        let map = Heatmap::new()
            .with_data((0..ROWS).map(row))
            .with_x_range(0.0, end_s)
            .with_y_range(0.0, top_khz)
            .with_cell_size(1.0);
        let layout = Layout::new((0.0, end_s), (0.0, top_khz))
            .with_x_axis_min(0.0)
            .with_x_axis_max(end_s)
            .with_y_axis_min(0.0)
            .with_y_axis_max(top_khz);
        (vec![Plot::Heatmap(map)], layout.with_x_label("time (s)").with_y_label("frequency (kHz)"))
    }
}
