//! A scenario as people save and type it runs like a clean one.

use crate::sandbox::{HEALTHY, KILL, Sandbox};

fn digest(scenario: impl AsRef<[u8]>) -> String {
    Sandbox::with(scenario).rankfall("run job.toml --json").exits(0).json()["digest"].to_string()
}

#[test]
fn line_ends_and_encodings_make_no_difference() {
    let windows = format!("\u{feff}{}", HEALTHY.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    for saved in [windows.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(digest(saved), digest(HEALTHY));
    }
}

#[test]
fn case_spaces_and_other_spellings_make_no_difference() {
    let clean = format!("{HEALTHY}{KILL}");
    let expected = digest(&clean);
    for (old, new) in [
        ("8KiB", "8K"),
        ("8KiB", " 8 kib "),
        ("\"8KiB\"", "8192"),
        ("intel-2021.11", "Intel-2021.11"),
        ("\"ring\"", "'RING'"),
        ("nodes = 2", "nodes = '2'"),
        ("nodes = 2", "hosts = 'n[1-2]'"),
        ("rank = 3", "rank = 'Last'\nsignal = 'sigkill'"),
        ("rank = 3", "rank = 3\nsignal = 9"),
        ("step = \"work\"", "step = 2"),
    ] {
        assert_eq!(digest(clean.replace(old, new)), expected, "{new}");
    }
    assert_ne!(digest(HEALTHY.replace("8KiB", "8KB")), digest(HEALTHY));
}
