"""Fast, safe reading and writing of openPMD data, with the interface of openPMD-api.

>>> import openpmd as io
>>> series = io.Series("diags", io.Access.read_only)
>>> ex = series.iterations[100].meshes["E"]["x"][:, ::2]
"""

from . import _native
from ._base import Attributable, AttributablePath
from ._checkpoints import Checkpoint, Checkpoints, Restart
from ._dask import particles_to_daskdataframe, record_component_to_daskarray
from ._enums import (
    Access,
    Datatype,
    Geometry,
    Iteration_Encoding,
    Unit_Dimension,
    determine_datatype,
)
from ._errors import (
    DamagedFileError,
    Error,
    ErrorBackendConfigSchema,
    ErrorIllegalInOpenPMDStandard,
    ErrorInternal,
    ErrorNoSuchAttribute,
    ErrorOperationUnsupportedInBackend,
    ErrorWrongAPIUsage,
    UnknownNameError,
    UnwrittenCellsError,
)
from ._iterations import Iteration, Iteration_Container, follow
from ._native import (
    Dataset,
    Dynamic_Memory_View,
    Field,
    Hierarchy,
    WrittenChunkInfo,
    __version__,
    merge_json,
)
from ._pandas import iterations_to_dataframe, particles_to_dataframe
from ._particles import Particle_Container, Particle_Patches, ParticleSpecies
from ._records import (
    ChunkTable,
    Mesh,
    Mesh_Container,
    Mesh_Record_Component,
    Patch_Record,
    Patch_Record_Component,
    Record,
    Record_Component,
)
from ._series import Series

# openPMD-api's other names for these.
Access_Type = Access
Base_Record_Component = Record_Component
ChunkInfo = WrittenChunkInfo
IndexedIteration = Iteration
Snapshots = Iteration_Container

file_extensions = list(_native.FILE_EXTENSIONS)
variants = {
    "adios1": False,
    "adios2": True,
    "hdf5": "h5" in file_extensions,
    "json": True,
    "mpi": _native.HAS_MPI,
    "toml": True,
}

# In the order of `Kind` in openpmd-compat.
_native.register_classes(
    [
        Series,
        Iteration_Container,
        Iteration,
        Mesh_Container,
        Particle_Container,
        Mesh,
        Mesh_Record_Component,
        ParticleSpecies,
        Record,
        Record_Component,
        Particle_Patches,
        Patch_Record,
        Patch_Record_Component,
    ]
)

__all__ = [
    "Access",
    "Access_Type",
    "Attributable",
    "AttributablePath",
    "Base_Record_Component",
    "Checkpoint",
    "Checkpoints",
    "ChunkInfo",
    "ChunkTable",
    "DamagedFileError",
    "Dataset",
    "Datatype",
    "Dynamic_Memory_View",
    "Error",
    "ErrorBackendConfigSchema",
    "ErrorIllegalInOpenPMDStandard",
    "ErrorInternal",
    "ErrorNoSuchAttribute",
    "ErrorOperationUnsupportedInBackend",
    "ErrorWrongAPIUsage",
    "Field",
    "Geometry",
    "Hierarchy",
    "IndexedIteration",
    "Iteration",
    "Iteration_Container",
    "Iteration_Encoding",
    "Mesh",
    "Mesh_Container",
    "Mesh_Record_Component",
    "ParticleSpecies",
    "Particle_Container",
    "Particle_Patches",
    "Patch_Record",
    "Patch_Record_Component",
    "Record",
    "Record_Component",
    "Restart",
    "Series",
    "Snapshots",
    "Unit_Dimension",
    "UnknownNameError",
    "UnwrittenCellsError",
    "WrittenChunkInfo",
    "__version__",
    "determine_datatype",
    "file_extensions",
    "follow",
    "iterations_to_dataframe",
    "merge_json",
    "particles_to_daskdataframe",
    "particles_to_dataframe",
    "record_component_to_daskarray",
    "variants",
]
