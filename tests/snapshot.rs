//! The one way in which tests hold text against a file.

/// Holds text against `snapshots/NAME.snap`. `INSTA_UPDATE=always cargo test` rewrites the files.
macro_rules! snapshot {
    ($name:expr, $text:expr) => {
        insta::with_settings!(
            { snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"), prepend_module_to_snapshot => false, omit_expression => true },
            { insta::assert_snapshot!($name, $text) }
        )
    };
}
