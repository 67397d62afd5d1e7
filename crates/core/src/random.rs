use rand_xoshiro::rand_core::SeedableRng;

/// A generator whose output is the same on every platform.
pub type Random = rand_xoshiro::Xoshiro256PlusPlus;

/// An independent generator for the `index`-th item of one `purpose` under a seed.
///
/// Nothing depends on the order in which items are made, so work can be shared among threads or
/// resumed and still give the same result.
pub fn seeded(seed: u64, purpose: &str, index: u64) -> Random {
    let mix = |state: u64, word: u64| {
        let state = (state ^ word).wrapping_add(0x9E37_79B9_7F4A_7C15).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        state ^ (state >> 29)
    };
    Random::seed_from_u64(
        [seed].into_iter().chain(purpose.bytes().map(u64::from)).chain([index]).fold(0, mix),
    )
}
