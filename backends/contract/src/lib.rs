//! What the record API promises, as tests that hold for every backend. They use the public API alone.
//!
//! Describe a [`Format`], and [`contract_tests!`] makes a `#[test]` of each check. For a backend of your own,
//! add it to the options with [`Options::backend`](openpmd::Options::backend).
//!
//! ```no_run
//! use openpmd::{Datatype, Options};
//! use openpmd_contract::{Format, contract_tests};
//!
//! contract_tests!(Format::new(Options::new(), "bp5").with_steps().without(&[Datatype::F16]));
//! ```

#![allow(missing_docs, clippy::missing_panics_doc, reason = "a check is named for what it asserts")]

/// Asserts that a call fails with an error of the given pattern.
#[macro_export]
macro_rules! assert_fails {
    ($result:expr, $error:pat $(if $guard:expr)?) => {
        match $result.map(drop) {
            Err($error) $(if $guard)? => {}
            other => panic!("expected {}, got {other:?}", stringify!($error $(if $guard)?)),
        }
    };
}

pub mod attributes;
pub mod crashes;
mod format;
pub mod iterations;
pub mod loads;
pub mod meshes;
pub mod model;
pub mod particles;
pub mod refusals;
pub mod restarts;
mod strides;
pub mod team;
pub mod types;

pub use format::{Case, Format};

/// Defines a test for each check of the contract. The argument is an expression for the [`Format`].
#[macro_export]
macro_rules! contract_tests {
    ($format:expr) => {
        fn contract_format() -> $crate::Format {
            $format
        }

        $crate::contract_tests! { @modules
            attributes: defaults_make_a_valid_series, every_object_takes_attributes, text_stays_as_it_is,
                attributes_belong_to_their_iteration, groups_can_be_renamed, late_changes_are_reported,
                empty_lists_are_kept_or_refused;
            iterations: iterations_keep_their_numbers, a_series_may_be_empty, appending_keeps_what_is_there,
                creating_replaces_nothing, overwriting_replaces_everything, a_failed_overwrite_keeps_the_old,
                dropped_iterations_are_absent, closed_iterations_outlive_their_writer,
                only_files_can_be_open_together, records_come_and_go, handles_work_across_threads;
            loads: holes_are_never_invented, conversion_is_on_request, si_scales_values_but_not_fills,
                bad_requests_are_refused, unknown_names_list_the_known;
            meshes: every_geometry_round_trips, scalar_constant_and_empty, components_grow,
                chunks_are_the_written_boxes, fortran_order_is_not_transposed, any_axis_can_be_joined;
            model: small_stores_match, large_stores_match, joins_match, large_joins_match;
            particles: rows_keep_their_order, no_particles_is_ordinary, columns_join_singly,
                patches_bound_their_particles, own_patches_are_kept;
            refusals: bad_stores_change_nothing, bad_rows_change_nothing, misaligned_records_can_be_mended,
                bad_declarations_change_nothing, layout_attributes_are_protected, closed_handles_refuse,
                a_change_of_type_loses_nothing;
            restarts: resuming_drops_the_abandoned_run, a_failed_resume_keeps_everything, iterations_can_be_replaced,
                a_second_writer_is_refused;
            team: ranks_write_together, threads_append_in_the_order_of_their_parts;
            types: every_type_is_carried_or_refused, extreme_values_keep_their_bits;
        }
    };
    (@modules $($module:ident: $($check:ident),+;)+) => {
        $(mod $module {
            $(#[test]
            fn $check() {
                super::contract_format().check($crate::$module::$check);
            })+
        })+
    };
}
