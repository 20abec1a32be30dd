"""Records chunks that c-blosc, c-blosc2, zfp and HDF5 make of the arrays in ../recorded.rs.

Run it with the Python of `make test`.
"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
from hdf5plugin import Blosc, Blosc2, Zfp

HERE = Path(__file__).parent


def record(name: str, values: Any, filters: Any) -> None:
    with h5py.File("memory", "w", driver="core", backing_store=False) as file:
        dataset = file.create_dataset(name, data=values, chunks=values.shape, **filters)
        file.flush()
        skipped, chunk = dataset.id.read_direct_chunk((0,) * values.ndim)
        assert not skipped
        (HERE / name).write_bytes(chunk)
        if name == "zfp":
            words = dataset.id.get_create_plist().get_filter(0)[2]
            (HERE / "zfp_header").write_bytes(np.array(words, "<u4").tobytes())


def ramp(*shape: int) -> Any:
    """The second byte is constant and the third is zero, which Blosc2 stores as runs."""
    return (np.arange(np.prod(shape)) // 5 % 251 + 0x0700).astype("<u4").reshape(shape)


for compressor in ("blosclz", "lz4", "zlib", "zstd"):
    record(f"blosc1_{compressor}", ramp(5003), Blosc(compressor, 5, Blosc.SHUFFLE))
    record(f"frame_{compressor}", ramp(5003), Blosc2(compressor, 5, Blosc2.SHUFFLE))
record("blosc1_snappy", ramp(5003), Blosc("snappy", 5, Blosc.SHUFFLE))
record("blosc1_bits", ramp(5000), Blosc("zstd", 5, Blosc.BITSHUFFLE))
record("blosc1_odd_bits", ramp(5003), Blosc("zstd", 5, Blosc.BITSHUFFLE))
record("frame_odd_bits", ramp(5003), Blosc2("zstd", 5, Blosc2.BITSHUFFLE))
record("frame_delta", ramp(5003), Blosc2("zstd", 5, Blosc2.DELTA))
record("frame_array", ramp(37, 45, 70), Blosc2("zstd", 5, Blosc2.SHUFFLE))
record("frame_zeros", np.zeros(5003, "<u4"), Blosc2("lz4", 5, Blosc2.SHUFFLE))
record("frame_zero_array", np.zeros((37, 45, 70), "<u4"), Blosc2("lz4", 5, Blosc2.SHUFFLE))
record("fletcher32", ramp(2501).view("u1")[:10001] ^ 0xFF, {"fletcher32": True})
record("zfp", ramp(6, 1, 9, 14).astype("<f8"), Zfp(accuracy=0.5))
