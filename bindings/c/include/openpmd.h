// The C interface of openpmd. `make header` generates this file from bindings/c/src.
//
// - A call that can fail returns a status, and openpmd_error_message() tells more. A result pointer is then NULL.
// - Pointers are not NULL unless that is said, or the array has no elements. A NULL gives an error.
// - Strings end with a zero byte, and all but paths are UTF-8.
// - Arguments are not kept after the call returns, except by openpmd_store_deferred().
// - Any thread can use any object.

#ifndef OPENPMD_H
#define OPENPMD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The most axes of a component.
#define OPENPMD_MAX_RANK 32

// The length of an axis that grows with each store, in the order of ranks and then of storing.
#define OPENPMD_JOINED 18446744073709551615ull

// A series, anything in it, or a part of a checkpoint. Release each with openpmd_release(), in any order.
typedef struct openpmd_object openpmd_object;

// The outcome of a call: OPENPMD_OK, or an OPENPMD_ERROR code.
typedef int openpmd_status;

// The type of the elements of a component or attribute.
typedef int openpmd_type;

// Numbers or strings from the library. Free them with openpmd_free_value().
typedef struct {
    // The type of the elements.
    openpmd_type datatype;
    // False for a single value, as opposed to a list of one.
    bool is_list;
    // The number of elements.
    size_t count;
    // The elements.
    void *data;
} openpmd_value;

// How a series is opened.
typedef int openpmd_access;

// How the iterations are stored.
typedef int openpmd_encoding;

// What a component holds.
typedef struct {
    // OPENPMD_NO_TYPE if it has no dataset.
    openpmd_type datatype;
    // Whether one value stands for all cells, or there are none.
    bool is_constant;
    // The number of axes.
    size_t rank;
    // The number of cells along each, slowest first.
    uint64_t shape[OPENPMD_MAX_RANK];
} openpmd_dataset;

// A box of a component.
typedef struct {
    // The first cell.
    const uint64_t *offset;
    // The number of cells along each axis.
    const uint64_t *extent;
    // The MPI rank that wrote it, or -1 if that is not known.
    int64_t writer;
} openpmd_chunk;

// Boxes from the library. Free them with openpmd_free_chunks().
typedef struct {
    // The number of axes of each.
    size_t rank;
    // The number of boxes.
    size_t count;
    // The boxes.
    const openpmd_chunk *items;
} openpmd_chunks;

// Which axis of a packed array is the fastest in memory.
typedef int openpmd_order;

// A box of a component, and how its values lie in the caller's array. All lists follow the component's axes.
typedef struct {
    // The type of the array's elements.
    openpmd_type datatype;
    // The layout, if there are no strides.
    openpmd_order order;
    // The number of axes.
    size_t rank;
    // The first cell. NULL stands for zeros, and is what a joined component takes.
    const uint64_t *offset;
    // The number of cells along each axis.
    const uint64_t *extent;
    // The bytes from one cell to the next along each axis, of either sign. NULL for a packed array.
    const int64_t *strides;
} openpmd_block;

// The values of one component for some particles.
typedef struct {
    // Within the species, such as "position/x" or "weighting".
    const char* path;
    // The type of the values.
    openpmd_type datatype;
    // The first value.
    const void *data;
    // The number of values.
    size_t count;
    // The bytes from one value to the next, or 0 for a packed array.
    int64_t stride;
} openpmd_column;

// Where and how a run keeps its checkpoints. Zero is the default of all but the path.
typedef struct {
    // A pattern for BP5 or HDF5 files, such as "checkpoints/run_%06T.bp5".
    const char* path;
    // An option string, or NULL.
    const char* options;
    // How many to keep. The default is 2.
    size_t keep;
    // If not 0, a thread finishes each checkpoint, and holds copies of at most this many bytes. With several ranks,
    // that needs MPI_THREAD_MULTIPLE.
    size_t overlap;
    // The Fortran handle of an MPI communicator, or NULL.
    const int *communicator;
    // Whether a new run may start over checkpoints. They stay until its first one is safe.
    bool overwrite;
} openpmd_checkpoint_settings;

// The parts of space that a rank owns.
typedef struct {
    // The number of axes.
    size_t rank;
    // Their names, which are those of the components of position.
    const char *const *axes;
    // The number of regions.
    size_t count;
    // For each region, and in it for each axis, the start and the end.
    const double *bounds;
} openpmd_regions;

// Success.
#define OPENPMD_OK 0

// A NULL, an unknown constant, or text that is not UTF-8.
#define OPENPMD_ERROR_ARGUMENT 1

// The call does not fit the object, the standard or an earlier call.
#define OPENPMD_ERROR_USAGE 2

// There is no iteration, object or attribute of that name.
#define OPENPMD_ERROR_NOT_FOUND 3

// There is no series, or no checkpoint, at the path.
#define OPENPMD_ERROR_NO_SERIES 4

// Something would be replaced unasked.
#define OPENPMD_ERROR_EXISTS 5

// The operating system refused or failed.
#define OPENPMD_ERROR_IO 6

// A file is cut short, fails its checksum or breaks its format.
#define OPENPMD_ERROR_DAMAGED 7

// The request is beyond this backend or this build.
#define OPENPMD_ERROR_UNSUPPORTED 8

// An option is misspelt, or has a value that it cannot take.
#define OPENPMD_ERROR_OPTION 9

// A load met cells that nobody wrote.
#define OPENPMD_ERROR_UNWRITTEN 10

// The element type is wrong, or a value does not fit in it.
#define OPENPMD_ERROR_TYPE 11

// The memory cannot be had.
#define OPENPMD_ERROR_MEMORY 12

// A collective call failed, on every rank alike.
#define OPENPMD_ERROR_COLLECTIVE 13

// A fault in the library.
#define OPENPMD_ERROR_INTERNAL 14

// The type of a component that has no dataset.
#define OPENPMD_NO_TYPE 0

// bool
#define OPENPMD_BOOL 1

// char
#define OPENPMD_CHAR 2

// int8_t
#define OPENPMD_INT8 3

// int16_t
#define OPENPMD_INT16 4

// int32_t
#define OPENPMD_INT32 5

// int64_t
#define OPENPMD_INT64 6

// uint8_t
#define OPENPMD_UINT8 7

// uint16_t
#define OPENPMD_UINT16 8

// uint32_t
#define OPENPMD_UINT32 9

// uint64_t
#define OPENPMD_UINT64 10

// _Float16
#define OPENPMD_FLOAT16 11

// float
#define OPENPMD_FLOAT32 12

// double
#define OPENPMD_FLOAT64 13

// The long double of x86-64.
#define OPENPMD_LONG_DOUBLE 14

// A pair of floats.
#define OPENPMD_COMPLEX64 15

// A pair of doubles.
#define OPENPMD_COMPLEX128 16

// A pair of OPENPMD_LONG_DOUBLE.
#define OPENPMD_COMPLEX_LONG_DOUBLE 17

// const char *, for attributes and names.
#define OPENPMD_STRING 18

// Reads the iterations that exist.
#define OPENPMD_READ 0

// Reads the stored iterations, which cannot change, and adds new ones.
#define OPENPMD_READ_WRITE 1

// Replaces a single file once the new one has an iteration. With %T, replaces only the iterations that it writes.
#define OPENPMD_CREATE 2

// Adds iterations, and refuses those that exist. A missing series is created.
#define OPENPMD_APPEND 3

// A file for each iteration; the name has %T.
#define OPENPMD_FILE_BASED 0

// One file, with a group for each iteration.
#define OPENPMD_GROUP_BASED 1

// One BP file, with a step for each iteration.
#define OPENPMD_VARIABLE_BASED 2

// The last, as in C.
#define OPENPMD_ROW_MAJOR 0

// The first, as in Fortran and Julia.
#define OPENPMD_COLUMN_MAJOR 1

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The message of this thread's last failure, which is valid until its next one.
const char *openpmd_error_message(void);

// Gives the same numbers in another type. Floats round, and any other loss is an error.
openpmd_status openpmd_convert_value(const openpmd_value *value,
                                     openpmd_type datatype,
                                     openpmd_value **result);

// Frees a value that the library gave. NULL is ignored.
void openpmd_free_value(openpmd_value *value);

// The version of the library.
const char *openpmd_version(void);

// The extensions of the files that this build reads, without a dot.
openpmd_status openpmd_file_extensions(openpmd_value **result);

// Lays one option string over another, and gives JSON. Tables are merged, and null removes a key.
openpmd_status openpmd_merge_options(const char* defaults, const char* overrides, openpmd_value **result);

// Opens a file or a pattern such as "run_%06T.bp5". `options` is JSON, TOML, "@file" or NULL.
openpmd_status openpmd_open(const char* path,
                            openpmd_access access,
                            const char* options,
                            openpmd_object **result);

// Opens a series on all ranks of an MPI communicator, which is given by its Fortran handle: MPI_Comm_c2f(comm) in C.
//
// These are then collective: opening and ending the series, setting its encoding, the first lookup of a new
// iteration, and closing or abandoning one.
openpmd_status openpmd_open_parallel(const char* path,
                                     openpmd_access access,
                                     const char* options,
                                     int communicator,
                                     openpmd_object **result);

// Opens a series as OPENPMD_APPEND does, after a restart. Its iterations from `first` on belong to the abandoned run,
// and go all at once when the first new one is closed, or the series is closed with none.
openpmd_status openpmd_resume(const char* path,
                              uint64_t first,
                              const char* options,
                              openpmd_object **result);

// As openpmd_resume(), on all ranks of a communicator; see openpmd_open_parallel().
openpmd_status openpmd_resume_parallel(const char* path,
                                       uint64_t first,
                                       const char* options,
                                       int communicator,
                                       openpmd_object **result);

// As openpmd_close() on a series, for a destructor: a failure is printed, and a new series that has no iteration
// does not replace an old one.
openpmd_status openpmd_finish(const openpmd_object *series);

// Stores what openpmd_store_deferred() was given for any iteration of the object's series. It involves no other
// rank, and publishes nothing. `options` may be NULL; they are checked, and have no effect.
openpmd_status openpmd_flush(const openpmd_object *object,
                             const char* options);

// The backend of the object's series: "ADIOS2", "HDF5", "JSON" or "TOML".
openpmd_status openpmd_backend(const openpmd_object *object, openpmd_value **result);

// The encoding of the object's series.
openpmd_status openpmd_get_encoding(const openpmd_object *object, openpmd_encoding *result);

// Changes the encoding of a new series, before its first iteration.
openpmd_status openpmd_set_encoding(const openpmd_object *series, openpmd_encoding encoding);

// The numbers of the iterations, ascending, as uint64_t. A new series lists only its own.
openpmd_status openpmd_iterations(const openpmd_object *series, openpmd_value **result);

// Whether the series has that iteration.
openpmd_status openpmd_has_iteration(const openpmd_object *series, uint64_t index, bool *result);

// The iteration of that number. When writing, a missing one is created, and any number can be open.
openpmd_status openpmd_iteration(const openpmd_object *series, uint64_t index, openpmd_object **result);

// As openpmd_iteration(), after closing the one that the previous call gave, if that is another.
openpmd_status openpmd_write_iteration(const openpmd_object *series, uint64_t index, openpmd_object **result);

// Reads the description of a stored iteration now. Otherwise its first use does.
openpmd_status openpmd_open_iteration(const openpmd_object *iteration);

// The object of that name in another. In an open iteration, a missing one is created.
//
// A series has "iterations", for the attributes of that group. An iteration has "meshes" and "particles", whatever
// the file calls them, and a species has "particlePatches" beside its records. A scalar record serves as its own
// component, and lists that as "\vScalar".
openpmd_status openpmd_child(const openpmd_object *parent,
                             const char* name,
                             openpmd_object **result);

// As openpmd_child(), for a path such as "meshes/E/x".
openpmd_status openpmd_descend(const openpmd_object *parent, const char* path, openpmd_object **result);

// The names of the children, sorted.
openpmd_status openpmd_children(const openpmd_object *parent, openpmd_value **result);

// Whether a name is among those of openpmd_children().
openpmd_status openpmd_has_child(const openpmd_object *parent, const char* name, bool *result);

// Removes a child that has no values yet.
openpmd_status openpmd_remove_child(const openpmd_object *parent, const char* name);

// Closes an iteration, a series or a run's checkpoints. It has to be released all the same.
//
// A new iteration is stored and becomes visible, whole, whichever others are open. A series closes all its open
// iterations first.
openpmd_status openpmd_close(const openpmd_object *object);

// Gives up an open iteration, of which nothing is then stored. On a series, gives up and prints all that are open,
// and finishes the files with the others.
openpmd_status openpmd_abandon(const openpmd_object *object);

// Whether the object's series is closed, or its iteration was written and takes no more changes.
openpmd_status openpmd_is_closed(const openpmd_object *object, bool *result);

// Frees an object; NULL is ignored. A series that is still being written is abandoned.
void openpmd_release(openpmd_object *object);

// Sets an attribute to a string, at any time before the object's iteration or series is closed.
openpmd_status openpmd_set_text(const openpmd_object *object, const char* name, const char* text);

// Sets an attribute to one number.
openpmd_status openpmd_set_number(const openpmd_object *object,
                                  const char* name,
                                  openpmd_type datatype,
                                  const void *value);

// Sets an attribute to a list of numbers or strings.
openpmd_status openpmd_set_list(const openpmd_object *object,
                                const char* name,
                                openpmd_type datatype,
                                const void *values,
                                size_t count);

// Sets one power in a record's unitDimension. From 0 to 6, `base` is length, mass, time, current, temperature, amount
// and luminous intensity.
openpmd_status openpmd_set_unit_power(const openpmd_object *record,
                                      size_t base,
                                      double power);

// An attribute in its stored type; see openpmd_convert_value(). An object being written has the standard's defaults.
openpmd_status openpmd_attribute(const openpmd_object *object,
                                 const char* name,
                                 openpmd_value **result);

// Whether the object has that attribute.
openpmd_status openpmd_has_attribute(const openpmd_object *object, const char* name, bool *result);

// The names of the attributes, sorted.
openpmd_status openpmd_attributes(const openpmd_object *object, openpmd_value **result);

// Removes an attribute, and tells whether it had been set. One that the standard requires returns to its default.
openpmd_status openpmd_remove_attribute(const openpmd_object *object,
                                        const char* name,
                                        bool *result);

// Sets the type and shape of a component. Once it has values, it can only grow; OPENPMD_NO_TYPE keeps its type.
//
// One axis may be OPENPMD_JOINED. `options` is NULL, or an option string whose dataset table replaces the series'.
openpmd_status openpmd_declare(const openpmd_object *component,
                               openpmd_type datatype,
                               size_t rank,
                               const uint64_t *shape,
                               const char* options);

// Gives all cells of a declared component one value. With the shape {OPENPMD_JOINED}, it gets its species' length.
openpmd_status openpmd_make_constant(const openpmd_object *component,
                                     openpmd_type datatype,
                                     const void *value);

// The type and shape of a component.
openpmd_status openpmd_describe(const openpmd_object *component, openpmd_dataset *result);

// The boxes that were written. When writing, those of this rank.
openpmd_status openpmd_available_chunks(const openpmd_object *component, openpmd_chunks **result);

// Frees boxes that the library gave. NULL is ignored.
void openpmd_free_chunks(openpmd_chunks *chunks);

// Stores a box, and is done with the array when it returns.
openpmd_status openpmd_store(const openpmd_object *component, const openpmd_block *block, const void *data);

// Stores what the array holds at the next openpmd_flush(), or when the iteration is closed. It is not read before.
// This is the fastest way for many boxes, since all cores then write them with no copy.
//
// Unless it is NULL, `release` is called once with `context`, by the call that is done with the array. That is this
// one if it fails.
openpmd_status openpmd_store_deferred(const openpmd_object *component,
                                      const openpmd_block *block,
                                      const void *data,
                                      void (*release)(void *context),
                                      void *context);

// Stores one value of a 1-D component, converted to its type. For a joined one the index is 0.
openpmd_status openpmd_store_value(const openpmd_object *component,
                                   uint64_t index,
                                   openpmd_type datatype,
                                   const void *value);

// Adds particles to a species, with no offset and no total, and is done with the arrays when it returns. The columns
// have one length, and every call has the same ones. Rows are ordered by rank, then by call.
openpmd_status openpmd_append_rows(const openpmd_object *species,
                                   const openpmd_column *columns,
                                   size_t count);

// Fills an array with a box, converted to the array's type: floats round, and any other loss is an error.
// Cells that nobody wrote give OPENPMD_ERROR_UNWRITTEN.
openpmd_status openpmd_load(const openpmd_object *component, const openpmd_block *block, void *data);

// As openpmd_load(), and unwritten cells get `fill`, which has the array's type. NULL stands for NaN, where that
// type has it.
openpmd_status openpmd_load_masked(const openpmd_object *component,
                                   const openpmd_block *block,
                                   void *data,
                                   const void *fill);

// As openpmd_load(), and unwritten cells stay as they are in the array.
openpmd_status openpmd_load_written(const openpmd_object *component, const openpmd_block *block, void *data);

// Zeroed memory for a packed block. If it is large it has huge pages, and so fills faster than that of malloc().
openpmd_status openpmd_allocate(const openpmd_block *block,
                                openpmd_value **result);

// Starts the checkpoints of a new run. End them with openpmd_close(). With a communicator, that and the next four
// calls are collective, like this one.
openpmd_status openpmd_create_checkpoints(const openpmd_checkpoint_settings *settings,
                                          openpmd_object **result);

// Finds the newest checkpoint that is whole, which is then read like any iteration, and opens the run's checkpoints
// for more. If `checkpoints` is NULL, it only reads. With no checkpoint it gives OPENPMD_ERROR_NO_SERIES.
openpmd_status openpmd_restart(const openpmd_checkpoint_settings *settings,
                               openpmd_object **restart,
                               openpmd_object **checkpoints);

// Begins a checkpoint, which is filled like any iteration. If it is released uncommitted, it is not stored.
openpmd_status openpmd_begin_checkpoint(const openpmd_object *checkpoints,
                                        uint64_t index,
                                        double time,
                                        double dt,
                                        openpmd_object **result);

// Stores a checkpoint durably, with rank 0's `state` and each rank's `rank_state`, and removes those that are no
// longer kept. Sizes are in bytes.
openpmd_status openpmd_commit_checkpoint(const openpmd_object *checkpoint,
                                         const void *state,
                                         size_t state_size,
                                         const void *rank_state,
                                         size_t rank_state_size);

// Waits until all committed checkpoints are on the disk, and reports a failure of the thread that writes them.
openpmd_status openpmd_wait_for_checkpoints(const openpmd_object *checkpoints);

// The number of the checkpoint.
openpmd_status openpmd_restart_index(const openpmd_object *restart, uint64_t *result);

// The number of ranks that wrote the checkpoint.
openpmd_status openpmd_restart_writers(const openpmd_object *restart, size_t *result);

// The bytes of the whole simulation's state, aligned for any struct.
openpmd_status openpmd_restart_state(const openpmd_object *restart, openpmd_value **result);

// The bytes of the state of one of the ranks that wrote the checkpoint.
openpmd_status openpmd_restart_rank_state(const openpmd_object *restart, size_t rank, openpmd_value **result);

// This rank's boxes of a component such as "meshes/E/x": those that it stored, or on another number of ranks an even
// share.
openpmd_status openpmd_restart_boxes(const openpmd_object *restart,
                                     const char* path,
                                     openpmd_chunks **result);

// This rank's particles of a species, for openpmd_load_rows(). If `regions` is NULL, they are those that it stored, or
// on another number of ranks an even share. Otherwise the call is collective, and each particle goes to the one rank
// whose region holds it or is nearest.
openpmd_status openpmd_restart_rows(const openpmd_object *restart,
                                    const char* species,
                                    const openpmd_regions *regions,
                                    openpmd_object **result);

// The values of a component such as "position/x" for these particles, in its stored type.
openpmd_status openpmd_load_rows(const openpmd_object *rows, const char* path, openpmd_value **result);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* OPENPMD_H */
