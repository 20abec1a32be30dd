// Moves particles, keeps checkpoints, and goes on from the newest one when it is run again, on any number of
// ranks. Usage: restart CHECKPOINTS LAST_STEP, such as restart checkpoints/run_%06T.bp5 40
#include <mpi.h>
#include <openpmd.h>
#include <stdio.h>
#include <stdlib.h>

enum { PARTICLES = 1000, STEPS_PER_CHECKPOINT = 10 };

typedef struct {
    double x;
    uint64_t id;
} Particle;

static void check(openpmd_status status) {
    if (status != OPENPMD_OK) {
        fprintf(stderr, "%s\n", openpmd_error_message());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void save(openpmd_object *checkpoints, uint64_t step, double time, const Particle *particles,
                 size_t count) {
    openpmd_object *checkpoint, *electrons;
    check(openpmd_begin_checkpoint(checkpoints, step, time, 0.5, &checkpoint));
    check(openpmd_descend(checkpoint, "particles/electrons", &electrons));
    const openpmd_column columns[] = {
        {"position/x", OPENPMD_FLOAT64, &particles->x, count, sizeof(Particle)},
        {"id", OPENPMD_UINT64, &particles->id, count, sizeof(Particle)},
    };
    check(openpmd_append_rows(electrons, columns, 2));
    check(openpmd_commit_checkpoint(checkpoint, &time, sizeof time, NULL, 0));
    openpmd_release(electrons);
    openpmd_release(checkpoint);
}

// Gives the number of this rank's particles.
static size_t restore(openpmd_object *restart, double *time, Particle *particles) {
    openpmd_object *rows;
    openpmd_value *state, *x, *id;
    check(openpmd_restart_state(restart, &state));
    check(openpmd_restart_rows(restart, "electrons", NULL, &rows));
    check(openpmd_load_rows(rows, "position/x", &x));
    check(openpmd_load_rows(rows, "id", &id));
    const size_t count = x->count;
    if (count > PARTICLES || state->count != sizeof *time || x->datatype != OPENPMD_FLOAT64 ||
        id->datatype != OPENPMD_UINT64) {
        fputs("these checkpoints are another program's\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    *time = *(double *)state->data;
    for (size_t i = 0; i < count; ++i)
        particles[i] = (Particle){((double *)x->data)[i], ((uint64_t *)id->data)[i]};
    openpmd_free_value(state);
    openpmd_free_value(x);
    openpmd_free_value(id);
    openpmd_release(rows);
    return count;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: restart CHECKPOINTS LAST_STEP\n", stderr);
        return 2;
    }
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    static Particle particles[PARTICLES];
    size_t count = 0;
    uint64_t step = 0;
    double time = 0;

    const int communicator = MPI_Comm_c2f(MPI_COMM_WORLD);
    const openpmd_checkpoint_settings settings = {.path = argv[1], .communicator = &communicator};
    openpmd_object *restart, *checkpoints;
    const openpmd_status found = openpmd_restart(&settings, &restart, &checkpoints);
    if (found == OPENPMD_ERROR_NO_SERIES) {
        check(openpmd_create_checkpoints(&settings, &checkpoints));
        for (int id = rank; id < PARTICLES; id += ranks) particles[count++] = (Particle){0, id};
    } else {
        check(found);
        check(openpmd_restart_index(restart, &step));
        count = restore(restart, &time, particles);
        openpmd_release(restart);
    }

    const uint64_t first = step, last = strtoull(argv[2], NULL, 10);
    while (step < last) {
        for (size_t i = 0; i < count; ++i) particles[i].x += 0.5 * (double)particles[i].id;
        time += 0.5;
        if (++step % STEPS_PER_CHECKPOINT == 0) save(checkpoints, step, time, particles, count);
    }
    check(openpmd_close(checkpoints));
    openpmd_release(checkpoints);

    double own = 0, sum = 0;
    for (size_t i = 0; i < count; ++i) own += particles[i].x;
    MPI_Reduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("from step %llu to time %g: mean x %g\n", (unsigned long long)first, time, sum / PARTICLES);
    MPI_Finalize();
}
