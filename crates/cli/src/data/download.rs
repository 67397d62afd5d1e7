//! Downloads that resume, retry and check their sums.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::{Result, anyhow, bail};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::Digest;
use ureq::{
    http::HeaderMap,
    tls::{RootCerts, TlsConfig},
};

use super::catalogue::Part;
use crate::print::note;

/// Failures in a row that brought no new bytes.
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A server that sends nothing for this long has stalled, and is asked again.
const STALL: Duration = Duration::from_secs(30);
/// If a server asks for a longer wait, the run ends and says so.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// Zenodo has blocked the names of HTTP libraries.
const USER_AGENT: &str = concat!("Soundward/", env!("CARGO_PKG_VERSION"));

enum Failure {
    Passing(anyhow::Error),
    /// The server says how long to wait.
    Busy(anyhow::Error, Duration),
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

/// It trusts the system's roots, and takes its proxy from the usual environment variables.
#[allow(
    deprecated,
    reason = "ring has no post-quantum ciphers, but builds quickly, and files are checked by sum"
)]
fn agent() -> ureq::Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(USER_AGENT)
        .http_status_as_error(false)
        .timeout_connect(Some(STALL))
        .timeout_per_read(Some(STALL))
        .build()
        .new_agent()
}

fn download(url: &str, path: &Path) -> Result<()> {
    let agent = agent();
    let mut file = File::options().create(true).append(true).open(path)?;
    let mut furthest = 0;
    let mut failures = 0;
    loop {
        let (error, asked_wait) = match transfer(&agent, url, path, &mut file) {
            Ok(()) => return Ok(file.sync_all()?),
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Passing(error)) => (error, Duration::ZERO),
            Err(Failure::Busy(error, wait)) if wait <= LONGEST_WAIT => (error, wait),
            Err(Failure::Busy(error, wait)) => {
                bail!(
                    "{error}, and asks to wait {} minutes; the same command then resumes",
                    wait.as_secs().div_ceil(60)
                )
            }
        };
        let length = file.metadata()?.len();
        (failures, furthest) = if length > furthest { (1, length) } else { (failures + 1, furthest) };
        if failures == ATTEMPTS {
            return Err(error.context("gave up; the same command resumes"));
        }
        let pause = asked_wait.max(FIRST_PAUSE * (1 << failures) / 2);
        note(format_args!("retrying in {:.1} s: {error}", pause.as_secs_f32()));
        std::thread::sleep(pause);
    }
}

fn transfer(agent: &ureq::Agent, url: &str, path: &Path, file: &mut File) -> Result<(), Failure> {
    let mut have = file.metadata()?.len();
    let request =
        if have > 0 { agent.get(url).header("Range", format!("bytes={have}-")) } else { agent.get(url) };
    let response = request.call().map_err(|error| Failure::Passing(error.into()))?;
    let status = response.status();
    let range =
        response.headers().get("Content-Range").and_then(|range| range.to_str().ok()).unwrap_or_default();
    // Before anything is written over: a portal's or a login's page must not cost the part that has come.
    if status.is_success()
        && response.body().mime_type().is_some_and(|kind| kind.eq_ignore_ascii_case("text/html"))
    {
        return Err(Failure::Final(web_page()));
    }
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
        408 | 429 | 500.. => {
            let error = anyhow!("the server answered {status}");
            return Err(Failure::Busy(error, retry_after(response.headers()).unwrap_or_default()));
        }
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
    let mut body = bar.wrap_read(response.into_body().into_reader());
    let mut buffer = vec![0; 1 << 16];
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

/// In seconds, or as a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get("Retry-After")?.to_str().ok()?.trim();
    // A date has whole seconds, and the server's clock may differ from this one.
    let now = || headers.get("Date").and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
    let until_date =
        || httpdate::parse_http_date(value).ok()?.duration_since(now().unwrap_or_else(SystemTime::now)).ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date)
}

fn web_page() -> anyhow::Error {
    anyhow!(
        "the server sent an HTML page, and not the data: it may want a login, or the address may have moved"
    )
}

/// Servers do not always say that a page is one.
fn is_web_page(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(1024).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start).to_lowercase();
    let is_markup = start.trim_start_matches('\u{feff}').trim_start().starts_with('<');
    Ok(is_markup && ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| start.contains(tag)))
}

/// Why a file is not the part.
fn mismatch(part: &Part, path: &Path) -> io::Result<Option<String>> {
    if is_web_page(path)? {
        return Ok(Some(web_page().to_string()));
    }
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
