use soundward_core::Label;

/// Pairs references with estimates so that the total angle is least. Calls `on_match` with each
/// pair's indices and its angle in degrees.
pub(crate) fn pair(references: &[&Label], estimates: &[&Label], mut on_match: impl FnMut([usize; 2], f64)) {
    let angle =
        |reference: &Label, estimate: &Label| f64::from(reference.direction.angle_to_deg(estimate.direction));
    match (references, estimates) {
        ([], _) | (_, []) => {}
        ([reference], [estimate]) => on_match([0, 0], angle(reference, estimate)),
        _ => {
            let angles: Vec<f64> = references
                .iter()
                .flat_map(|reference| estimates.iter().map(|estimate| angle(reference, estimate)))
                .collect();
            let (rows, columns) =
                lsap::solve(references.len(), estimates.len(), &angles, false).expect("angles are finite");
            rows.into_iter()
                .zip(columns)
                .for_each(|(row, column)| on_match([row, column], angles[row * estimates.len() + column]));
        }
    }
}

/// The labels in the order of a key. Those with equal keys keep their order.
pub(crate) fn sorted<'a, K: Ord>(
    labels: impl IntoIterator<Item = &'a Label>,
    key: impl Fn(&Label) -> K,
) -> Vec<&'a Label> {
    let mut labels: Vec<&Label> = labels.into_iter().collect();
    labels.sort_by_key(|label| key(label));
    labels
}

/// Walks two lists that are sorted by `key`, giving both sides' labels for each key in either.
pub(crate) fn groups<'a, K: Ord>(
    mut references: &'a [&'a Label],
    mut estimates: &'a [&'a Label],
    key: impl Fn(&Label) -> K,
) -> impl Iterator<Item = (K, &'a [&'a Label], &'a [&'a Label])> {
    std::iter::from_fn(move || {
        let next = references.first().into_iter().chain(estimates.first()).map(|label| key(label)).min()?;
        let [own_references, own_estimates] = [&mut references, &mut estimates].map(|labels| {
            let group;
            (group, *labels) = labels.split_at(labels.iter().take_while(|label| key(label) == next).count());
            group
        });
        Some((next, own_references, own_estimates))
    })
}
