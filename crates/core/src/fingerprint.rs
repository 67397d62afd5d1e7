use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

/// Tells contents apart, whatever their name or date: 128 bits of XXH3. It is the same in every release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

/// Makes the [`Fingerprint`] of several parts, in their order.
#[derive(Clone, Default)]
pub struct Fingerprinter(Xxh3);

impl Fingerprinter {
    /// Adds bytes or text.
    pub fn add(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.update(bytes.as_ref());
        self.end_part(bytes.as_ref().len())
    }

    /// Adds numbers.
    pub fn add_values<'a>(&mut self, values: impl IntoIterator<Item = &'a f32>) -> &mut Self {
        self.add(Vec::from_iter(values.into_iter().flat_map(|value| value.to_le_bytes())))
    }

    /// Adds a file's contents, in constant memory.
    pub fn add_file(&mut self, path: &Path) -> io::Result<&mut Self> {
        let mut reader = BufReader::with_capacity(1 << 16, File::open(path)?);
        let mut total = 0;
        while let block @ [_, ..] = reader.fill_buf()? {
            let length = block.len();
            self.0.update(block);
            reader.consume(length);
            total += length;
        }
        Ok(self.end_part(total))
    }

    /// The fingerprint of all that was added.
    pub fn finish(&self) -> Fingerprint {
        Fingerprint(format!("{:032x}", self.0.digest128()))
    }

    /// The length keeps `ab, c` apart from `a, bc`.
    fn end_part(&mut self, length: usize) -> &mut Self {
        self.0.update(&(length as u64).to_le_bytes());
        self
    }
}

impl fmt::Debug for Fingerprinter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.finish().fmt(formatter)
    }
}
