//! Downloads that resume, retry and check their sums.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::Digest;

use super::catalogue::Part;
use crate::print::note;

/// Failures in a row that brought no new bytes.
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// ureq cannot notice a stall, so a transfer is cut after this long, and resumes.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(900);

enum Failure {
    Passing(anyhow::Error),
    Final(anyhow::Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Final(error.into())
    }
}

/// Leaves the checked file at `path`.
pub fn fetch(part: &Part, path: &Path) -> Result<()> {
    let partial = path.with_added_extension("part");
    if path.exists() && mismatch(part, path)?.is_none() {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    note(format_args!(
        "fetching {}{}",
        part.url,
        if part.md5.is_none() && part.sha256.is_none() { ", for which no checksum is known" } else { "" }
    ));
    let resumed = partial.exists();
    download(&part.url, &partial)?;
    match mismatch(part, &partial)? {
        None => Ok(fs::rename(partial, path)?),
        Some(reason) => {
            fs::remove_file(partial)?;
            // What an earlier run left may have been of another file.
            if resumed { fetch(part, path) } else { bail!("{reason}, so the download was removed") }
        }
    }
}

fn download(url: &str, path: &Path) -> Result<()> {
    let config =
        ureq::Agent::config_builder().http_status_as_error(false).timeout_connect(Some(ANSWER_TIMEOUT));
    let agent = config
        .timeout_recv_response(Some(ANSWER_TIMEOUT))
        .timeout_recv_body(Some(TRANSFER_TIMEOUT))
        .build()
        .new_agent();
    let (mut file, mut furthest, mut failures) =
        (File::options().create(true).append(true).open(path)?, 0, 0);
    loop {
        let error = match transfer(&agent, url, path, &mut file) {
            Ok(()) => return Ok(file.sync_all()?),
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Passing(error)) => error,
        };
        let length = file.metadata()?.len();
        (failures, furthest) = if length > furthest { (1, length) } else { (failures + 1, furthest) };
        if failures == ATTEMPTS {
            return Err(error.context("gave up; the same command resumes"));
        }
        note(format_args!("retrying: {error}"));
        std::thread::sleep(FIRST_PAUSE * (1 << failures) / 2);
    }
}

fn transfer(agent: &ureq::Agent, url: &str, path: &Path, file: &mut File) -> Result<(), Failure> {
    let mut have = file.metadata()?.len();
    let request =
        if have > 0 { agent.get(url).header("Range", format!("bytes={have}-")) } else { agent.get(url) };
    let response = request.call().map_err(|error| Failure::Passing(error.into()))?;
    let (status, range) = (
        response.status(),
        response.headers().get("Content-Range").and_then(|range| range.to_str().ok()).unwrap_or_default(),
    );
    match status.as_u16() {
        206 if range.starts_with(&format!("bytes {have}-")) => {}
        416 if range == format!("bytes */{have}") => return Ok(()),
        // The server ignored the range, or cannot give it.
        200 | 206 | 416 => {
            have = File::create(path).map(|_| 0)?;
            if status != 200 {
                return Err(Failure::Passing(anyhow!("the server gave another range than was asked for")));
            }
        }
        408 | 429 | 500.. => return Err(Failure::Passing(anyhow!("the server answered {status}"))),
        _ => return Err(Failure::Final(anyhow!("the server answered {status}"))),
    }
    let total = range
        .rsplit('/')
        .next()
        .and_then(|total| total.parse().ok())
        .or(response.body().content_length().map(|left| have + left));
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left")
        .unwrap_or(ProgressStyle::default_bar());
    let bar =
        total.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style).with_position(have);
    let (mut body, mut buffer) = (bar.wrap_read(response.into_body().into_reader()), vec![0; 1 << 16]);
    loop {
        match body.read(&mut buffer).map_err(|error| Failure::Passing(error.into()))? {
            0 if total.is_some_and(|total| bar.position() < total) => {
                return Err(Failure::Passing(anyhow!("the answer ended early")));
            }
            0 => return Ok(()),
            count => file.write_all(&buffer[..count])?,
        }
    }
}

fn mismatch(part: &Part, path: &Path) -> io::Result<Option<String>> {
    let (found, expected) = match (&part.sha256, &part.md5) {
        (Some(expected), _) => (sha256(path)?, expected),
        (_, Some(expected)) => (digest::<md5::Md5>(path)?, expected),
        _ => return Ok(None),
    };
    Ok((!found.eq_ignore_ascii_case(expected)).then(|| format!("its checksum is {found}, not {expected}")))
}

pub fn sha256(path: &Path) -> io::Result<String> {
    digest::<sha2::Sha256>(path)
}

fn digest<D: Digest + Write>(path: &Path) -> io::Result<String> {
    let mut hasher = D::new();
    io::copy(&mut io::BufReader::with_capacity(1 << 16, File::open(path)?), &mut hasher)?;
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}
