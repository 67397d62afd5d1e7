/// A zeroed buffer for a large result.
///
/// Faulting a feature array in 4 KiB at a time takes longer than computing it, so on Linux this
/// asks for huge pages, as NumPy does.
pub fn zeroed(length: usize) -> Vec<f32> {
    let buffer = vec![0.0; length];
    #[cfg(target_os = "linux")]
    advise_huge_pages(&buffer);
    buffer
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn advise_huge_pages(buffer: &[f32]) {
    const HUGE_PAGE: usize = 2 << 20;
    let bytes: &[u8] = bytemuck::cast_slice(buffer);
    let aligned = bytes.get(bytes.as_ptr().align_offset(HUGE_PAGE)..).unwrap_or_default();
    let length = aligned.len() / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies inside `buffer`, and this advice never changes memory's contents.
        unsafe { libc::madvise(aligned.as_ptr().cast_mut().cast(), length, libc::MADV_HUGEPAGE) };
    }
}
