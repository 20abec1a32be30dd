"""Small HDF5 files with every structure that has no checksum, each in iteration 1."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5f, h5p, h5s, h5t, h5z

RAMP = np.arange(24).reshape(4, 6)


def create_with(group: h5py.Group, name: str, stored: Any, settings: Any) -> None:
    dataset = h5d.create(group.id, name.encode(), stored, h5s.create_simple(RAMP.shape), settings)
    h5py.Dataset(dataset)[...] = RAMP


def layouts(group: h5py.Group) -> None:
    group["contiguous"], group["swapped"] = RAMP.astype("f4"), RAMP.astype(">f8")
    group.create_dataset("filled", RAMP.shape, "i2", fillvalue=7)
    compact = h5p.create(h5p.DATASET_CREATE)
    compact.set_layout(h5d.COMPACT)
    create_with(group, "compact", h5t.STD_I32LE, compact)
    raw = Path(group.file.filename).with_name("values.raw")
    group.create_dataset("external", data=RAMP, external=[(raw, 0, 96), (raw, 96, 96)])


def types(group: h5py.Group) -> None:
    for dtype in ["?", ">c8", ">f2", "g", h5py.enum_dtype({"a": 0, "b": 1, "c": 23}, ">i2")]:
        group[f"of{len(group)}"] = RAMP.astype(dtype)
    group.create_dataset("array", (4,), np.dtype((">i4", (6,))))[...] = RAMP
    group.file["named"] = np.dtype(">f4")
    group.create_dataset("named", data=RAMP, dtype=group.file["named"])
    group.attrs.create("named", [1, 2], dtype=group.file["named"])


def attributes(group: h5py.Group) -> None:
    group.attrs.update(text="one", texts=["two", "", "x" * 40], fixed=np.bytes_("three"), flag=True)
    group.attrs.update(complex=1j, matrix=np.eye(2, dtype=">f4"), nothing=h5py.Empty("i4"), place=group.ref)
    group.attrs["record"] = np.array(
        (1, "four", [1, 2]), [("a", "i2"), ("b", h5py.string_dtype()), ("c", "2f4")]
    )
    group.attrs["ragged"] = np.array([np.arange(2), np.arange(3)], h5py.vlen_dtype(int))
    group.attrs["opaque"] = np.void(b"five")
    group.id.set_comment(b".", b"a comment")


def chunks(group: h5py.Group) -> None:
    # More than one node holds.
    group.create_dataset("many", data=np.arange(70, dtype="u1"), chunks=(1,))
    group.create_dataset("swapped", data=RAMP, dtype=">i4", chunks=(3, 4), maxshape=(None, 6))
    group.create_dataset("holes", (40, 60), "f4", chunks=(4, 6), fillvalue=1)[4:8, 6:12] = RAMP


def filters(group: h5py.Group) -> None:
    for name, dtype in [("ours", "<f4"), ("theirs", ">f4")]:
        options = {"compression": "gzip", "shuffle": True, "fletcher32": True}
        group.create_dataset(name, data=RAMP, dtype=dtype, chunks=(4, 4), **options)
    group.create_dataset("scaled", data=RAMP, dtype="i4", chunks=(4, 3), scaleoffset=0)
    group.create_dataset("rounded", data=RAMP, dtype="f8", scaleoffset=2, compression="gzip")
    group.create_dataset("szip", data=np.resize(RAMP // 9, (8, 16)), dtype="i2", compression="szip")
    narrow, packed = h5t.STD_I32LE.copy(), h5p.create(h5p.DATASET_CREATE)
    narrow.set_precision(20)
    packed.set_chunk((2, 6))
    packed.set_filter(h5z.FILTER_NBIT)
    create_with(group, "packed", narrow, packed)


def many_links(group: h5py.Group) -> None:
    group.file["values"] = RAMP
    # More than one node of the tree holds.
    for number in range(140):
        group[f"f{number:03}"] = group.file["values"] if number % 20 else h5py.SoftLink("/values")


def indirection(group: h5py.Group) -> None:
    source = group.create_dataset("source", data=RAMP, chunks=(2, 6), compression="gzip")
    layout = h5py.VirtualLayout((8, 6), source.dtype)
    layout[2:6] = h5py.VirtualSource(".", source.name, source.shape)
    group.create_virtual_dataset("virtual", layout, fillvalue=3)
    # With an external link, the links of the group become messages.
    group["soft"] = h5py.SoftLink(source.name)
    group["far"] = h5py.ExternalLink(Path(group.file.filename).name, source.name)


def mixture(group: h5py.Group) -> None:
    dataset = group.create_dataset("f", data=RAMP, chunks=(2, 4), compression="gzip")
    # In the format of HDF5 1.8, so many leave the header.
    dataset.attrs.update({f"text{number}": "x" * number for number in range(10)})


CONTENTS: dict[str, Callable[[h5py.Group], None]] = {
    **{
        each.__name__: each for each in [layouts, types, attributes, chunks, filters, many_links, indirection]
    },
    "short_addresses": mixture,
    "user_block": mixture,
    "format_1_8": mixture,
}


def write(path: Path, name: str) -> int:
    """Gives the position from which all bytes belong to iteration 1 alone."""
    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    is_newer = name == "format_1_8"
    access.set_libver_bounds(h5f.LIBVER_V18 if is_newer else h5f.LIBVER_EARLIEST, h5f.LIBVER_V110)
    creation.set_obj_track_times(False)
    if name == "short_addresses":
        creation.set_sizes(4, 4)
    if name == "user_block":
        creation.set_userblock(512)
    with h5py.File(h5f.create(bytes(path), fcpl=creation, fapl=access)) as file:
        file.attrs.update(openPMD="1.1.0", basePath="/data/%T/", meshesPath="meshes/")
        file["data/0/meshes/f"] = [1.0, 2.0]
    start = path.stat().st_size
    with h5py.File(path, "r+", libver=("v108" if is_newer else "earliest", "v110")) as file:
        CONTENTS[name](file.create_group("data/1/meshes"))
    return start
