//! `data`, against a loopback server that misbehaves in the ways that real ones do.

use std::{
    io::{BufRead, BufReader, Cursor, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
};

use crate::common::Folder;
use sha2::Digest;

#[derive(Clone, Copy)]
enum Answer {
    Whole,
    /// Closes the connection after this many bytes.
    Drop(usize),
    IgnoreRange,
    Redirect,
    Status(u16),
    /// Asks to wait so many seconds.
    Busy(u32),
    /// A login page, with this content type.
    Page(&'static str),
}

/// Serves files by the last part of their path, with each of `answers` in turn and then properly.
/// Returns its address, and the first byte that each request asked for.
fn serve(files: Vec<(&'static str, Vec<u8>)>, answers: &[Answer]) -> (String, Arc<Mutex<Vec<usize>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let starts = Arc::new(Mutex::new(Vec::new()));
    let mut answers = Vec::from(answers).into_iter();
    let (address, seen) = (format!("http://{}", listener.local_addr().unwrap()), starts.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().take(40) {
            let request: Vec<String> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let (name, file) =
                files.iter().find(|(name, _)| request[0].contains(&format!("/{name} "))).unwrap();
            let start = request
                .iter()
                .find_map(|line| {
                    line.to_lowercase().strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok()
                })
                .unwrap_or(0);
            let names_itself = |line: &String| line.to_lowercase().starts_with("user-agent: soundward/");
            assert!(request.iter().any(names_itself), "{request:?}");
            seen.lock().unwrap().push(start);
            let answer = answers.next().unwrap_or(Answer::Whole);
            let (head, body) = match answer {
                Answer::Redirect => (format!("302 Found\r\nLocation: /moved/{name}"), &[][..]),
                Answer::Status(status) => (format!("{status} No"), &[][..]),
                Answer::Busy(wait_s) => (format!("429 Busy\r\nRetry-After: {wait_s}"), &[][..]),
                Answer::Page(kind) => {
                    (format!("200 OK\r\nContent-Type: {kind}"), &b"<!DOCTYPE html><p>Log in"[..])
                }
                Answer::Whole | Answer::Drop(_) if start > 0 => (
                    format!("206 Part\r\nContent-Range: bytes {start}-{}/{}", file.len() - 1, file.len()),
                    &file[start..],
                ),
                _ => ("200 OK".into(), &file[..]),
            };
            let sent = if let Answer::Drop(count) = answer { &body[..count] } else { body };
            let _ = stream.write_all(
                &[
                    format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())
                        .as_bytes(),
                    sent,
                ]
                .concat(),
            );
        }
    });
    (address, starts)
}

/// Serves one archive as the set `x`.
fn offer(
    parts: Vec<(&'static str, Vec<u8>)>,
    answers: &[Answer],
    extra: &str,
) -> (Folder, Arc<Mutex<Vec<usize>>>) {
    let folder = Folder::new();
    let (address, starts) = serve(parts.clone(), answers);
    let listed: Vec<_> = parts
        .iter()
        .map(|(name, bytes)| format!("{{ url = '{address}/{name}', md5 = '{:x}' }}", md5::Md5::digest(bytes)))
        .collect();
    folder.write("sets.toml", format!("[[set]]\nname = 'x'\ntitle = 't'\nlicence = 'CC0'\ncredit = 'c'\nlayout = 'l'\n{extra}\narchives = [[{}]]", listed.join(",")));
    (folder, starts)
}

/// Whether it succeeded, and what it said.
fn data(folder: &Folder, action: &str) -> (bool, String) {
    let output = folder
        .command(&format!("data {action} x --catalogue sets.toml"))
        .env("NO_PROXY", "*")
        .output()
        .unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stderr).into())
}

fn zipped(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn a_download_survives_drops_errors_redirects_and_an_ignored_range() {
    let file: Vec<u8> = (0..100_000u32).map(|n| (n % 251) as u8).collect();
    let answers =
        [Answer::Drop(1_000), Answer::Status(503), Answer::Redirect, Answer::Drop(500), Answer::IgnoreRange];
    let (folder, starts) = offer(vec![("head.sofa", file.clone())], &answers, "");
    let (fetched, said) = data(&folder, "fetch");
    assert!(fetched, "{said}");
    assert!(said.contains("Licence: CC0"), "{said}");
    assert!(folder.read("data/x/head.sofa") == file, "{said}");
    assert_eq!(*starts.lock().unwrap(), [0, 1_000, 1_000, 1_000, 1_500]);

    assert!(data(&folder, "verify").0);
    assert!(data(&folder, "fetch").0);
    assert_eq!(starts.lock().unwrap().len(), 5);
    folder.write("data/x/head.sofa", "damaged");
    assert!(data(&folder, "verify").1.contains("head.sofa: it has changed"));
    folder.write("data/x/.fetched/head.sofa.part", "the start of another file");
    assert!(data(&folder, "fetch").0);
    assert!(folder.read("data/x/head.sofa") == file);
}

#[test]
fn a_busy_server_is_given_the_time_that_it_asks_for() {
    let (folder, _) = offer(vec![("a.wav", vec![1; 99])], &[Answer::Busy(2)], "");
    let start = std::time::Instant::now();
    assert!(data(&folder, "fetch").0);
    assert!(start.elapsed().as_secs() >= 2);

    let (folder, starts) = offer(vec![("a.wav", vec![1; 99])], &[Answer::Busy(7_200)], "");
    assert!(data(&folder, "fetch").1.contains("asks to wait 120 minutes"));
    assert_eq!(starts.lock().unwrap().len(), 1);
}

#[test]
fn a_web_page_is_never_kept_as_data_even_with_no_checksum() {
    for kind in ["text/html; charset=utf-8", "application/octet-stream"] {
        let (folder, _) = offer(vec![("a.sofa", vec![1; 99])], &[Answer::Page(kind)], "");
        let listed = String::from_utf8(folder.read("sets.toml")).unwrap();
        folder.write("sets.toml", format!("{} }}]]", listed.split(", md5").next().unwrap()));
        let (fetched, said) = data(&folder, "fetch");
        assert!(!fetched, "{said}");
        assert!(said.contains("an HTML page"), "{said}");
        assert!(!folder.path("data/x/a.sofa").exists());
        assert!(data(&folder, "fetch").0);
        assert_eq!(folder.read("data/x/a.sofa"), [1; 99]);
    }
}

#[test]
fn a_wrong_checksum_or_a_missing_file_leaves_nothing() {
    let (folder, starts) = offer(vec![("a.wav", vec![1; 99])], &[Answer::Status(404)], "");
    assert!(data(&folder, "fetch").1.contains("404"));
    assert_eq!(starts.lock().unwrap().len(), 1);
    folder.write(
        "sets.toml",
        String::from_utf8(folder.read("sets.toml")).unwrap().replace("md5 = '", "sha256 = '0"),
    );
    let (fetched, said) = data(&folder, "fetch");
    assert!(!fetched, "{said}");
    assert!(said.contains("its checksum is"), "{said}");
    assert!(!folder.path("data/x/a.wav").exists(), "{said}");
    assert!(!data(&folder, "verify").0, "{said}");
}

#[test]
fn a_split_zip_unpacks_into_a_set_that_trains() {
    let source = Folder::new();
    source.hiss("a.wav", 4, 24_000, 24_000);
    let whole = [
        b"PK\x07\x08",
        &zipped(&[
            ("mic_dev/dev-train/fold1_a.wav", &source.read("a.wav")),
            ("metadata_dev/dev-train/fold1_a.csv", b"3,1,0,90,0\n"),
        ])[..],
    ]
    .concat();
    let (folder, _) =
        offer(vec![("mic.z01", whole[..5_000].into()), ("mic.zip", whole[5_000..].into())], &[], "");
    assert!(data(&folder, "fetch").0);
    folder.run("train crnn --data data/x --width 2 --batch-size 1 --steps 1 --out model");
}

#[test]
fn sounds_are_sorted_into_splits_and_classes() {
    let table = b"filename,fold,target,category\n1-a.wav,1,0,dog\n4-b.wav,4,0,dog\n5-c.wav,5,1,rain\n";
    let archive = zipped(&[
        ("m/audio/1-a.wav", b"a"),
        ("m/audio/4-b.wav", b"b"),
        ("m/audio/5-c.wav", b"c"),
        ("m/meta.csv", table),
    ]);
    let (folder, _) = offer(vec![("master.zip", archive)], &[], "sort_by = 'm/meta.csv'");
    assert!(data(&folder, "fetch").0);
    assert_eq!(
        ["train/dog/1-a.wav", "validation/dog/4-b.wav", "test/rain/5-c.wav"]
            .map(|name| folder.read(&format!("data/x/{name}"))),
        [b"a", b"b", b"c"]
    );
}

#[test]
fn no_entry_lands_outside_the_folder() {
    let (folder, _) = offer(vec![("a.zip", zipped(&[("../../escaped", b"x")]))], &[], "");
    assert!(data(&folder, "fetch").1.contains("outside the folder"));
    assert!(!folder.path("escaped").exists());

    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(1);
    archive.append_data(&mut header.clone(), "speech/a.flac", &b"a"[..]).unwrap();
    let mut link = tar::Header::new_gnu();
    link.set_size(0);
    link.set_entry_type(tar::EntryType::Symlink);
    archive.append_link(&mut link, "up", "../..").unwrap();
    archive.append_data(&mut header, "up/escaped", &b"x"[..]).unwrap();
    let (folder, _) = offer(vec![("a.tar.gz", archive.into_inner().unwrap().finish().unwrap())], &[], "");
    assert!(data(&folder, "fetch").0);
    assert!(folder.read("data/x/speech/a.flac") == b"a");
    assert!(!folder.path("escaped").exists());
}

#[test]
fn the_built_in_list_reads_and_completions_print() {
    let folder = Folder::new();
    assert!(folder.run("data list").contains("tau2021: TAU-NIGENS"));
    folder.refuses("data fetch timit", "needs a licence");
    assert!(folder.run("completions bash").contains("--hrtf"));
}
