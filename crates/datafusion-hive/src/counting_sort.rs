//! A stable sort by small integer keys.

/// Returns `values` in the order of their `keys`, which are below `key_count`, and the offset at which
/// the values of each key end.
pub(crate) fn sort_by_keys<T: Copy + Default>(
    key_count: usize,
    keys: impl Iterator<Item = usize> + Clone,
    values: impl IntoIterator<Item = T>,
) -> (Vec<T>, Vec<usize>) {
    let mut offsets = vec![0; key_count];
    keys.clone().for_each(|key| offsets[key] += 1);
    let mut end = 0;
    for offset in &mut offsets {
        end += std::mem::replace(offset, end);
    }
    let mut sorted = vec![T::default(); end];
    for (key, value) in keys.zip(values) {
        sorted[offsets[key]] = value;
        offsets[key] += 1;
    }
    (sorted, offsets)
}
