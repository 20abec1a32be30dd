// The C interface.
// Usage: interface EXTENSION, in an empty folder
#include <openpmd.h>

#include "check.h"

#include <math.h>
#include <string.h>

#define GIVES(status, call)                                                                                  \
    CHECK((call) == (status) || (fprintf(stderr, "%s\n", openpmd_error_message()), false))
#define OK(call) GIVES(OPENPMD_OK, call)
#define SIDES(...) ((const uint64_t[]){__VA_ARGS__})

static const char *extension;

static const char *named(const char *stem) {
    static char path[64];
    snprintf(path, sizeof path, "%s.%s", stem, extension);
    return path;
}

static openpmd_object *opened(const char *stem, openpmd_access access) {
    openpmd_object *series;
    OK(openpmd_open(named(stem), access, NULL, &series));
    return series;
}

static openpmd_object *find(const openpmd_object *series, uint64_t index, const char *path) {
    openpmd_object *iteration, *found;
    OK(openpmd_iteration(series, index, &iteration));
    OK(openpmd_descend(iteration, path, &found));
    openpmd_release(iteration);
    return found;
}

static void end(openpmd_object *object) {
    OK(openpmd_close(object));
    openpmd_release(object);
}

static void count_call(void *calls) { ++*(int *)calls; }

// Cell (i, j) gets 10 i + j, from another layout for each pair of rows. The last pair is never written.
static void write_layouts(void) {
    openpmd_object *series = opened("layouts", OPENPMD_CREATE), *x = find(series, 0, "meshes/E/x");
    OK(openpmd_declare(x, OPENPMD_FLOAT64, 2, SIDES(10, 3), NULL));
    openpmd_block block = {.datatype = OPENPMD_FLOAT64, .rank = 2, .extent = SIDES(2, 3)};
    OK(openpmd_store(x, &block, (double[]){0, 1, 2, 10, 11, 12}));

    block.offset = SIDES(2, 0);
    block.order = OPENPMD_COLUMN_MAJOR;
    OK(openpmd_store(x, &block, (double[]){20, 30, 21, 31, 22, 32}));

    const double padded_and_reversed[2][4] = {{-1, 50, 51, 52}, {-1, 40, 41, 42}};
    block.offset = SIDES(4, 0);
    block.strides = (int64_t[]){-32, 8};
    OK(openpmd_store(x, &block, &padded_and_reversed[1][1]));

    double late[6] = {0};
    int calls = 0;
    block =
        (openpmd_block){.datatype = OPENPMD_FLOAT64, .rank = 2, .offset = SIDES(6, 0), .extent = SIDES(2, 3)};
    OK(openpmd_store_deferred(x, &block, late, count_call, &calls));
    memcpy(late, (double[]){60, 61, 62, 70, 71, 72}, sizeof late);
    CHECK(calls == 0);
    OK(openpmd_flush(x, NULL));
    CHECK(calls == 1);
    GIVES(OPENPMD_ERROR_ARGUMENT, openpmd_store_deferred(NULL, &block, late, count_call, &calls));
    CHECK(calls == 2);
    end(series);
    openpmd_release(x);
}

static void read_layouts(void) {
    openpmd_object *series = opened("layouts", OPENPMD_READ), *x = find(series, 0, "meshes/E/x");
    openpmd_release(series);
    openpmd_dataset dataset;
    OK(openpmd_describe(x, &dataset));
    CHECK(dataset.datatype == OPENPMD_FLOAT64 && !dataset.is_constant && dataset.rank == 2 &&
          dataset.shape[0] == 10);

    openpmd_chunks *chunks;
    OK(openpmd_available_chunks(x, &chunks));
    uint64_t cells = 0;
    for (size_t i = 0; i < chunks->count; ++i) {
        CHECK(chunks->rank == 2 && chunks->items[i].offset[0] < 8);
        cells += chunks->items[i].extent[0] * chunks->items[i].extent[1];
    }
    CHECK(cells == 24);
    openpmd_free_chunks(chunks);

    float columns[3][10];
    openpmd_block block = {
        .datatype = OPENPMD_FLOAT32, .order = OPENPMD_COLUMN_MAJOR, .rank = 2, .extent = dataset.shape};
    GIVES(OPENPMD_ERROR_UNWRITTEN, openpmd_load(x, &block, columns));
    OK(openpmd_load_masked(x, &block, columns, &(float){-5}));
    OK(openpmd_load_written(x, &block, columns));
    for (int i = 0; i < 10; ++i) {
        for (int j = 0; j < 3; ++j) CHECK(columns[j][i] == (i < 8 ? 10 * i + j : -5));
    }
    OK(openpmd_load_masked(x, &block, columns, NULL));
    CHECK(isnan(columns[0][9]));

    int8_t spread[4] = {0};
    block = (openpmd_block){OPENPMD_INT8, OPENPMD_ROW_MAJOR, 2, SIDES(7, 1), SIDES(1, 2), (int64_t[]){0, 2}};
    OK(openpmd_load(x, &block, spread));
    CHECK(memcmp(spread, (int8_t[]){71, 0, 72, 0}, 4) == 0);
    block.strides = (int64_t[]){0, 0};
    GIVES(OPENPMD_ERROR_ARGUMENT, openpmd_load(x, &block, spread));
    block.strides = NULL;
    block.offset = SIDES(UINT64_MAX, 0);
    GIVES(OPENPMD_ERROR_USAGE, openpmd_load(x, &block, spread));
    openpmd_release(x);
}

static void attributes(void) {
    openpmd_object *series = opened("attributes", OPENPMD_CREATE), *rho = find(series, 5, "meshes/rho");
    OK(openpmd_declare(rho, OPENPMD_INT32, 1, SIDES(4), NULL));
    OK(openpmd_make_constant(rho, OPENPMD_INT32, &(int32_t){3}));
    OK(openpmd_set_text(series, "author", "Zo\xc3\xab"));
    OK(openpmd_set_number(rho, "count", OPENPMD_INT16, &(int16_t){300}));
    OK(openpmd_set_list(rho, "names", OPENPMD_STRING, (const char *[]){"a", "bc"}, 2));
    OK(openpmd_set_unit_power(rho, 0, -3));
    end(series);
    openpmd_release(rho);

    series = opened("attributes", OPENPMD_READ);
    rho = find(series, 5, "meshes/rho");
    openpmd_value *author, *count, *names, *unit, *wide, *none;
    OK(openpmd_attribute(series, "author", &author));
    OK(openpmd_attribute(rho, "count", &count));
    OK(openpmd_attribute(rho, "names", &names));
    OK(openpmd_attribute(rho, "unitDimension", &unit));
    OK(openpmd_convert_value(count, OPENPMD_FLOAT64, &wide));
    CHECK(strcmp(*(const char **)author->data, "Zo\xc3\xab") == 0 &&
          strcmp(((const char **)names->data)[1], "bc") == 0);
    CHECK(count->datatype == OPENPMD_INT16 && !count->is_list && *(double *)wide->data == 300);
    CHECK(unit->count == 7 && *(double *)unit->data == -3);
    GIVES(OPENPMD_ERROR_TYPE, openpmd_convert_value(count, OPENPMD_INT8, &none));
    GIVES(OPENPMD_ERROR_NOT_FOUND, openpmd_attribute(rho, "cuont", &none));
    CHECK(none == NULL && strstr(openpmd_error_message(), "cuont"));
    GIVES(OPENPMD_ERROR_USAGE, openpmd_set_text(rho, "comment", "read only"));
    openpmd_value *all[] = {author, count, names, unit, wide, NULL};
    for (int i = 0; i < 6; ++i) openpmd_free_value(all[i]);
    openpmd_release(rho);
    end(series);
}

static void releasing_gives_up_what_is_open(void) {
    openpmd_object *series = opened("released", OPENPMD_CREATE), *rho = find(series, 2, "meshes/rho");
    end(find(series, 1, ""));
    OK(openpmd_declare(rho, OPENPMD_FLOAT64, 1, SIDES(1), NULL));
    int calls = 0;
    const openpmd_block block = {.datatype = OPENPMD_FLOAT64, .rank = 1, .extent = SIDES(1)};
    double *gone = malloc(sizeof *gone);
    OK(openpmd_store_deferred(rho, &block, memset(gone, 0, sizeof *gone), count_call, &calls));
    free(gone);
    openpmd_release(series);
    CHECK(calls == 1);
    GIVES(OPENPMD_ERROR_USAGE, openpmd_store(rho, &block, &(double){1}));
    openpmd_release(rho);

    series = opened("released", OPENPMD_READ);
    openpmd_value *indices;
    OK(openpmd_iterations(series, &indices));
    CHECK(indices->count == 1 && *(uint64_t *)indices->data == 1);
    openpmd_free_value(indices);
    openpmd_release(series);
}

static void bad_arguments(void) {
    openpmd_object *series = opened("bad", OPENPMD_CREATE), *x = find(series, 0, "meshes/x"), *none = series;
    openpmd_value *value;
    const openpmd_status bad = OPENPMD_ERROR_ARGUMENT;
    GIVES(bad, openpmd_open(NULL, OPENPMD_READ, NULL, &none));
    CHECK(none == NULL && strstr(openpmd_error_message(), "`path` is NULL"));
    GIVES(bad, openpmd_open(named("bad"), 99, NULL, &none));
    GIVES(bad, openpmd_open(named("bad"), OPENPMD_READ, NULL, NULL));
    GIVES(OPENPMD_ERROR_NO_SERIES, openpmd_open(named("absent"), OPENPMD_READ, NULL, &none));
    GIVES(OPENPMD_ERROR_OPTION, openpmd_open(named("other"), OPENPMD_CREATE, "{", &none));
    // MPI is not running.
    GIVES(OPENPMD_ERROR_USAGE, openpmd_open_parallel(named("other"), OPENPMD_CREATE, NULL, 0, &none));
    GIVES(bad, openpmd_close(NULL));
    GIVES(bad, openpmd_close(x));
    GIVES(bad, openpmd_finish(x));
    GIVES(bad, openpmd_set_encoding(series, -1));
    GIVES(bad, openpmd_child(x, "\xff", &none));
    GIVES(bad, openpmd_set_text(x, "comment", NULL));
    GIVES(bad, openpmd_set_number(x, "a", OPENPMD_STRING, "text"));
    GIVES(bad, openpmd_set_number(x, "a", OPENPMD_INT8, NULL));
    GIVES(bad, openpmd_set_list(x, "a", OPENPMD_STRING, (const char *[]){NULL}, 1));
    GIVES(bad, openpmd_set_list(x, "a", OPENPMD_FLOAT64, SIDES(1), SIZE_MAX));
    GIVES(bad, openpmd_declare(x, 77, 1, SIDES(1), NULL));
    GIVES(bad, openpmd_declare(x, OPENPMD_INT8, 1, NULL, NULL));
    GIVES(bad, openpmd_declare(x, OPENPMD_INT8, 1000, SIDES(1), NULL));
    GIVES(bad, openpmd_append_rows(x, NULL, 1));
    GIVES(bad, openpmd_restart_state(series, &value));
    GIVES(bad, openpmd_load_rows(x, "id", &value));
    GIVES(OPENPMD_ERROR_USAGE, openpmd_set_unit_power(x, 7, 1));
    GIVES(OPENPMD_ERROR_USAGE, openpmd_commit_checkpoint(x, NULL, 0, NULL, 0));

    OK(openpmd_declare(x, OPENPMD_UINT64, 2, SIDES(1, 2), NULL));
    openpmd_block block = {.datatype = OPENPMD_UINT64, .rank = 2, .extent = SIDES(1, 2)};
    GIVES(bad, openpmd_store(x, NULL, SIDES(1, 2)));
    GIVES(bad, openpmd_store(x, &block, NULL));
    GIVES(OPENPMD_ERROR_USAGE, openpmd_store(x, &block, (const char *)SIDES(1, 2, 3) + 1));
    block.offset = SIDES(0, UINT64_MAX);
    GIVES(OPENPMD_ERROR_USAGE, openpmd_store(x, &block, SIDES(1, 2)));
    block.extent = SIDES(UINT64_MAX, UINT64_MAX);
    GIVES(OPENPMD_ERROR_USAGE, openpmd_store(x, &block, SIDES(1, 2)));
    GIVES(OPENPMD_ERROR_MEMORY, openpmd_allocate(&block, &value));
    block.order = 2;
    GIVES(bad, openpmd_store(x, &block, SIDES(1, 2)));
    openpmd_release(x);
    openpmd_release(NULL);
    end(series);
}

static void save(openpmd_object *checkpoints, uint64_t step, bool commits) {
    openpmd_object *checkpoint, *electrons, *rho;
    OK(openpmd_begin_checkpoint(checkpoints, step, 1, 1, &checkpoint));
    OK(openpmd_descend(checkpoint, "particles/e", &electrons));
    OK(openpmd_append_rows(electrons,
                           &(openpmd_column){"position/x", OPENPMD_FLOAT32, (float[]){1, step}, 2, 0}, 1));
    OK(openpmd_descend(checkpoint, "meshes/rho", &rho));
    OK(openpmd_declare(rho, OPENPMD_FLOAT64, 1, SIDES(8), NULL));
    OK(openpmd_store_value(rho, 6, OPENPMD_UINT64, &step));
    if (commits) OK(openpmd_commit_checkpoint(checkpoint, &step, sizeof step, "own", 3));
    openpmd_release(rho);
    openpmd_release(electrons);
    openpmd_release(checkpoint);
}

static void checkpoints(void) {
    const openpmd_checkpoint_settings settings = {.path = named("checkpoints/run_%T"), .overlap = 1 << 20};
    openpmd_object *all, *restart, *rows;
    GIVES(OPENPMD_ERROR_NO_SERIES, openpmd_restart(&settings, &restart, &all));
    OK(openpmd_create_checkpoints(&settings, &all));
    for (uint64_t step = 1; step <= 4; ++step) save(all, step, step < 4);
    OK(openpmd_wait_for_checkpoints(all));
    openpmd_release(all);
    GIVES(OPENPMD_ERROR_EXISTS, openpmd_create_checkpoints(&settings, &all));

    OK(openpmd_restart(&settings, &restart, NULL));
    uint64_t index;
    size_t writers;
    openpmd_value *state, *own, *x;
    openpmd_chunks *boxes;
    OK(openpmd_restart_index(restart, &index));
    OK(openpmd_restart_writers(restart, &writers));
    OK(openpmd_restart_state(restart, &state));
    OK(openpmd_restart_rank_state(restart, 0, &own));
    OK(openpmd_restart_boxes(restart, "meshes/rho", &boxes));
    OK(openpmd_restart_rows(restart, "e", &(openpmd_regions){1, (const char *[]){"x"}, 1, (double[]){0, 9}},
                            &rows));
    OK(openpmd_load_rows(rows, "position/x", &x));
    CHECK(index == 3 && writers == 1 && *(uint64_t *)state->data == 3 && own->count == 3 &&
          !memcmp(own->data, "own", 3));
    CHECK(boxes->count == 1 && boxes->items->offset[0] == 6 && x->count == 2 && ((float *)x->data)[1] == 3);
    openpmd_free_value(state);
    openpmd_free_value(own);
    openpmd_free_value(x);
    openpmd_free_chunks(boxes);
    openpmd_release(rows);
    openpmd_release(restart);
}

static void resuming_drops_the_later_iterations(void) {
    openpmd_object *series = opened("resumed", OPENPMD_CREATE), *none;
    for (uint64_t index = 1; index <= 3; ++index) openpmd_release(find(series, index, "meshes"));
    end(series);
    OK(openpmd_resume(named("resumed"), 2, NULL, &series));
    openpmd_release(find(series, 2, "meshes"));
    end(series);
    series = opened("resumed", OPENPMD_READ);
    for (uint64_t index = 1; index <= 3; ++index) {
        bool is_there;
        OK(openpmd_has_iteration(series, index, &is_there));
        CHECK(is_there == (index < 3));
    }
    end(series);
    GIVES(OPENPMD_ERROR_USAGE, openpmd_resume_parallel(named("resumed"), 2, NULL, 0, &none));
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    extension = argv[1];
    write_layouts();
    read_layouts();
    attributes();
    releasing_gives_up_what_is_open();
    resuming_drops_the_later_iterations();
    bad_arguments();
    if (strcmp(extension, "json") != 0) checkpoints();
}
