"""openPMD-api reads the BP4 that we write, and we read its own. The scenarios are those of BP5."""

import pytest
import test_our_output
import test_their_output


@pytest.fixture
def series(tmp_path, encoding):
    return str(tmp_path / ("run_%06T.bp4" if encoding == "fileBased" else "run.bp4"))


# Variable-based files need linear access: otherwise ADIOS2 gives each BP4 step the last one's attributes.
@pytest.mark.parametrize(
    ("encoding", "access"),
    [(encoding, "read_linear") for encoding in ["fileBased", "groupBased", "variableBased"]]
    + [(encoding, "read_only") for encoding in ["fileBased", "groupBased"]],
)
def test_openpmd_api_reads_every_feature(ours, isolated, series, encoding, access):
    test_our_output.test_openpmd_api_reads_every_feature(ours, isolated, series, encoding, access)


@pytest.mark.parametrize("encoding", ["fileBased", "groupBased"])
def test_both_sides_see_the_same(ours, digest, series, encoding):
    test_our_output.test_both_sides_see_the_same_boxes_patches_and_attributes(ours, digest, series, encoding)


@test_our_output.ACCESS
def test_overlapping_boxes(ours, isolated, tmp_path, series, encoding, access):
    test_our_output.test_overlapping_boxes_in_several_subfiles(
        ours, isolated, tmp_path, series, encoding, access
    )


def test_ranks_write_their_own_bytes(ours, isolated, tmp_path, series, encoding):
    test_our_output.test_ranks_write_their_own_bytes(
        ours, isolated, tmp_path, series, encoding, "read_only", 2
    )


@pytest.mark.parametrize("parameters", [{}, {"StatsLevel": "1"}], ids=str)
def test_we_read_their_flushes_and_joined_arrays(ours, isolated, series, encoding, parameters):
    test_their_output.test_flushes_within_a_step_and_joined_arrays(
        ours, isolated, series, encoding, parameters
    )


def test_we_read_their_appended_files(ours, isolated, series, encoding):
    test_their_output.test_their_appended_files(ours, isolated, series, encoding)
