//! The library's log, for programs that have no other way to hear of it.

use std::sync::Once;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// From now on, prints what the library skips or does not store to the standard error stream.
///
/// A caller that `reports_skipped` files and checkpoints itself is spared those. Only the first call counts.
pub fn print_warnings(reports_skipped: bool) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let of_skipped = if reports_skipped { Level::ERROR } else { Level::WARN };
        let modules = ["openpmd::read::series", "openpmd::checkpoint::search"];
        let levels =
            Targets::new().with_default(Level::WARN).with_targets(modules.map(|it| (it, of_skipped)));
        let printer = tracing_subscriber::fmt::layer().without_time().with_writer(std::io::stderr);
        // If Rust code in the same program listens already, it gets them.
        let _ = tracing_subscriber::registry().with(printer).with(levels).try_init();
    });
}
