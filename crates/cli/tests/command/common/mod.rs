//! Runs the binary in a folder of its own.

use std::{
    path::PathBuf,
    process::{Child, Command, Output},
};

use soundward::{
    Audio,
    io::write_wav,
    sim::{Sounds, Synthetic},
};

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        soundward::PendingFile::write(&self.path(name), contents.as_ref()).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// Writes a hiss, which each channel hears a sample later than the one before.
    pub fn hiss(&self, name: &str, channels: usize, rate_hz: u32, frames: usize) -> Audio {
        let clip = Synthetic::new(rate_hz).clip(0, 0).unwrap();
        let signals: Vec<Vec<f32>> = (0..channels)
            .map(|channel| clip.iter().cycle().skip(channels - channel).take(frames).copied().collect())
            .collect();
        let audio = Audio::from_channels(&signals, rate_hz).unwrap();
        write_wav(self.path(name), &audio).unwrap();
        audio
    }

    /// Writes `sounds/`, with three classes and some stray files.
    pub fn sounds(&self) {
        let sounds = Synthetic::new(16_000);
        for (class, name) in sounds.classes().iter().enumerate() {
            write_wav(
                self.path(&format!("sounds/{name}/één clip.WAV")),
                &Audio::new(sounds.clip(class, 0).unwrap().to_vec(), 1, 16_000).unwrap(),
            )
            .unwrap();
        }
        ["sounds/.DS_Store", "sounds/hum/._clip.wav", "sounds/notes.txt"]
            .into_iter()
            .for_each(|name| self.write(name, "stray"));
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_soundward"));
        command.current_dir(self.0.path()).args(arguments.split(' '));
        command
    }

    /// Returns what a successful run printed.
    pub fn run(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        assert!(status.success(), "{arguments}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// Returns what a successful run said besides its results.
    pub fn notes(&self, arguments: &str) -> String {
        let Output { status, stderr, .. } = self.command(arguments).output().unwrap();
        let notes = String::from_utf8(stderr).unwrap();
        assert!(status.success(), "{arguments}: {notes}");
        notes
    }

    pub fn json(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json"))).unwrap()
    }

    /// Checks that a run fails with one line that names the cause, and prints no results.
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        let message = String::from_utf8_lossy(&stderr);
        let errors = Vec::from_iter(message.lines().filter(|line| !line.starts_with("note: ")));
        assert_eq!(status.code(), Some(1), "{arguments}: {message}");
        assert_eq!(stdout, b"", "{arguments}");
        assert!(matches!(errors[..], [error] if error.contains(cause)), "{arguments}: {message}");
    }
}

/// A file that the project keeps for its tests.
pub fn stored(name: &str) -> Vec<u8> {
    std::fs::read(PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored").join(name)).unwrap()
}

/// Sends what Ctrl-C does. Unix only.
pub fn interrupt(child: &Child) {
    assert!(
        Command::new("sh").arg("-c").arg(format!("kill -INT {}", child.id())).status().unwrap().success()
    );
}
