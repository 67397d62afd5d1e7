use soundward_core::{Audio, Error, Estimate, Locator};

use crate::resample;

/// Runs a locator over a whole clip, which is resampled if need be: the usual [`Locator::locate`].
pub fn locate_clip(locator: &mut impl Locator, audio: &Audio) -> Result<Vec<Estimate>, Error> {
    audio.expect_channels(locator.channels())?;
    let mut estimates = Vec::new();
    locator.reset();
    locator.push(resample(audio, locator.sample_rate_hz())?.samples(), &mut estimates)?;
    locator.finish(&mut estimates)?;
    Ok(estimates)
}
