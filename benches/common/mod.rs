//! What the benchmarks share. `benches/peers` times the same work under the same names.

use std::time::Duration;

use criterion::{Criterion, SamplingMode};
use rand::Rng;

/// Uniform noise at a tenth of full scale.
pub fn noise(length: usize) -> Vec<f32> {
    let mut random = soundward::seeded(0, "benchmark", 0);
    (0..length).map(|_| random.random_range(-0.1..0.1)).collect()
}

/// Times the work that `prepare` returns, inside rayon's pool. A filtered-out case prepares nothing.
pub fn case<W: FnMut() -> R + Send, R>(
    criterion: &mut Criterion,
    group: &str,
    name: &str,
    prepare: impl Fn() -> W,
) {
    let mut group = criterion.benchmark_group(group);
    let mut work = None;
    group
        .sampling_mode(SamplingMode::Flat)
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(1));
    group.bench_function(name, |bencher| {
        let work = work.get_or_insert_with(&prepare);
        bencher.iter_custom(|runs| {
            rayon::scope(|_| {
                let start = std::time::Instant::now();
                (0..runs).for_each(|_| drop(std::hint::black_box(work())));
                start.elapsed()
            })
        });
    });
}
