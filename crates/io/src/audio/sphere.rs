//! NIST SPHERE, which TIMIT's `.WAV` files are.

use super::{
    Encoding, Format,
    input::Input,
    marker::Marker,
    pcm::{Layout, Pcm},
};
use crate::Cause;

const MAX_HEADER_BYTES: usize = 1 << 14;

pub(super) fn open(input: &mut Input) -> Result<Pcm, Cause> {
    let text = String::from_utf8_lossy(input.peek(MAX_HEADER_BYTES)?).into_owned();
    let (header, _) =
        text.split_once("end_head").ok_or_else(|| Cause::malformed("SPHERE", "its header has no end"))?;
    // Each field is a line of a name, a type and a value.
    let field = |name: &str| {
        header.lines().find(|line| line.split(' ').next() == Some(name))?.split_whitespace().nth(2)
    };
    let number = |text: Option<&str>, name: &str| {
        text.and_then(|text| text.trim().parse::<u32>().ok())
            .ok_or_else(|| Cause::malformed("SPHERE", format!("it has no usable {name}")))
    };
    let [channels, sample_rate_hz, width] =
        ["channel_count", "sample_rate", "sample_n_bytes"].map(|name| number(field(name), name));
    let encoding = match (field("sample_coding").unwrap_or("pcm"), width?, field("sample_byte_format")) {
        ("pcm", 2, Some("01")) => Encoding::I16,
        ("pcm", 2, Some("10")) => Encoding::I16BigEndian,
        ("ulaw" | "mu-law", 1, _) => Encoding::MuLaw,
        ("alaw", 1, _) => Encoding::ALaw,
        (coding, width, order) => {
            return Err(Cause::Unsupported(format!(
                "SPHERE with {width}-byte samples coded as `{coding}` in the order `{}`",
                order.unwrap_or("?")
            )));
        }
    };
    let format = Format::new(channels? as usize, sample_rate_hz?)?;
    // A writer to a pipe leaves the count out.
    let frames = field("sample_count").map(|count| number(Some(count), "sample_count")).transpose()?;
    let frame_bytes = (format.channels * encoding.bytes()) as u64;
    let declared_bytes = frames.map(|frames| u64::from(frames) * frame_bytes);
    input.skip(number(header.lines().nth(1), "header length")?.into())?;
    Ok(Pcm::new(
        Layout { format, encoding, declared_bytes, trailer: None, markers: &[Marker::SPHERE] },
        input,
    ))
}
