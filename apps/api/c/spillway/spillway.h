/* Spillway for C, and for any language that can call it.
 *
 * A function that can fail returns a status, and leaves its reason for spillway_message(). Handles may be freed in any
 * order, and freeing NULL does nothing. One thread at a time may use a handle, but any may call spillway_job_stop().
 * Text that a handle returns is valid until the same function is next called on it. Jobs run on threads of their own,
 * which take no signals; these functions install no signal handler and print nothing. */
#ifndef SPILLWAY_SPILLWAY_H
#define SPILLWAY_SPILLWAY_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum spillway_status {
  SPILLWAY_OK = 0,
  SPILLWAY_FAILED = 1,
  SPILLWAY_BAD_INPUT = 2, /* The same call would fail again. */
  SPILLWAY_WAITING = 3,   /* The time was up first. Ask again. */
  SPILLWAY_STOPPED = 4,   /* On request, without a result. */
  SPILLWAY_SUSPENDED = 75 /* With a checkpoint, from which the option "resume" goes on. */
} spillway_status;

/* As `seconds`: for as long as it takes. */
#define SPILLWAY_FOREVER (-1.0)

typedef struct spillway_options spillway_options;
typedef struct spillway_array spillway_array;
typedef struct spillway_job spillway_job;
typedef struct spillway_loader spillway_loader;
typedef struct spillway_batch spillway_batch;
typedef struct spillway_block spillway_block;

const char* spillway_version(void);

/* Why this thread's last failed call failed. */
const char* spillway_message(void);

/* Options are the command line's, without the dashes. A flag takes "true" or "false". Whatever takes options copies
 * them, and takes NULL for none. */

spillway_status spillway_options_create(spillway_options** options);
spillway_status spillway_options_set(spillway_options* options, const char* name, const char* value);
spillway_status spillway_options_set_array(spillway_options* options, const char* name, const spillway_array* array);
void spillway_options_free(spillway_options* options);

/* An array holds only how to get its values. Types have NumPy's names, such as "float32". */

/* `name` is FILE[:NAME]. The options are "sel", "nearest", "decimal" and "dates". */
spillway_status spillway_array_open(const char* name, const spillway_options* options, spillway_array** array);
/* `values` are in C order and are not copied, so they must outlive whatever is made from the array. Those of
 * the type "bool" are read as "uint8", but training does not scale them as pixels. */
spillway_status spillway_array_borrow(const void* values, const char* type, int rank, const int64_t* shape,
                                      spillway_array** array);
/* `expression` is as for `spillway compute`, and calls inputs[i] names[i]. */
spillway_status spillway_array_compute(const char* expression, int count, const char* const* names,
                                       const spillway_array* const* inputs, spillway_array** array);
/* A number, which leaves the type of a result to the arrays beside it. */
spillway_status spillway_array_number(double value, spillway_array** array);
/* One function of an expression, such as "add" or "mean". The options are "axis", as in "0,time", "keepdims",
 * "ddof", and "settings" for any others as an object in JSON, such as {"time": 31, "center": true}. */
spillway_status spillway_array_call(const char* function, int count, const spillway_array* const* inputs,
                                    const spillway_options* options, spillway_array** array);
/* How many arrays a function takes, or 0 if there is none of that name. `takes_axes` may be NULL. */
int spillway_function_inputs(const char* function, int* takes_axes);

/* As the start or the stop of a slice: one that is left out. */
#define SPILLWAY_OPEN_END INT64_MIN

enum { SPILLWAY_INDEX, SPILLWAY_SLICE, SPILLWAY_NEW_AXIS, SPILLWAY_ELLIPSIS };

/* What stands between two commas of NumPy's brackets. An index is in `start`. */
typedef struct spillway_subscript {
  int kind;
  int64_t start, stop, step;
} spillway_subscript;

spillway_status spillway_array_index(const spillway_array* input, int count, const spillway_subscript* subscripts,
                                     spillway_array** array);

/* Selects by coordinates. Each entry is like one of the option "sel", as in "lat=30:60". */
spillway_status spillway_array_select(const spillway_array* input, int count, const char* const* entries, int nearest,
                                      spillway_array** array);
/* The names of its axes, its attributes and perhaps its coordinates, as JSON. */
spillway_status spillway_array_labels(const spillway_array* array, int with_coordinates, const char** json);
/* The same values with the labels that such JSON gives. */
spillway_status spillway_array_label(const spillway_array* input, const char* json, spillway_array** array);

/* Whether its values, of the type "uint8", are truth values. */
int spillway_array_is_boolean(const spillway_array* array);
int spillway_array_rank(const spillway_array* array);
const int64_t* spillway_array_shape(const spillway_array* array);
const char* spillway_array_type(const spillway_array* array);
void spillway_array_free(spillway_array* array);

/* A rule is the program's own function on blocks of arrays. A block is some planes, which are places along the first
 * axis, and all of the other axes. Its values have their arrays' types, but 16-bit floats come as "float32". */

typedef struct spillway_place {
  int64_t first_plane, planes;
  int64_t step; /* How many came before. */
  int on_gpu;
} spillway_place;

/* A job calls these on its own thread, one at a time. The first two return 0, or else a code that fails the job.
 * The last two may be NULL. `context` must outlive whatever is made from the rule. */
typedef struct spillway_rule {
  /* Reads the block's inputs, and writes all its outputs. */
  int (*apply)(void* context, spillway_block* block, const spillway_place* place);
  /* Sets `*key` to a text that tells the rule and its parameters from all others. Only checkpoints need it. */
  int (*describe)(void* context, const char** key);
  /* Frees what the rule keeps for this thread, however the job has ended. */
  void (*leave)(void* context);
  void* context;
} spillway_rule;

/* Sets `count` results to the first `count` of `fields` after some steps. `fixed` more follow those in `fields`. The
 * options are "steps", "reach", "boundary", "every", "dt", "start" and "device", as in docs/equations.md. */
spillway_status spillway_array_evolve(const spillway_rule* rule, int count, int fixed,
                                      const spillway_array* const* fields, const spillway_options* options,
                                      spillway_array** results);
/* The same without neighbours or steps. There is a result for each of `types`, such as "float32,bool". The only option
 * is "device". */
spillway_status spillway_array_map_blocks(const spillway_rule* rule, int count, const spillway_array* const* inputs,
                                          const char* types, const spillway_options* options, spillway_array** results);
/* An input in C order, with "reach" more cells on every side. On the CPU it is copied to `*values`. On a GPU `*values`
 * is set to a copy on the card, which is ready for any stream and lasts until the rule returns. */
spillway_status spillway_block_read(spillway_block* block, int input, void** values);
/* Copies an output, which has no more cells than the block. `steps` has the distance in elements between neighbours
 * along each axis, or is NULL for C order. On a GPU, `values` are on the card and the kernels that make them have
 * finished. */
spillway_status spillway_block_write(spillway_block* block, int output, const void* values, const int64_t* steps);
/* If this thread's last failed call failed through a rule, the code that the rule returned. Otherwise 0. */
int spillway_rule_failure(void);

/* These start a job and return at once. */

/* `command` is one of the command line's, such as "train", but not "run". */
spillway_status spillway_start(const char* command, const spillway_options* options, spillway_job** job);
/* Fills `buffer` in C order. `type` is the array's own, "float32" or "float64". */
spillway_status spillway_start_read(const spillway_array* array, void* buffer, size_t bytes, const char* type,
                                    const spillway_options* options, spillway_job** job);
/* `file` ends in .npy, .csv, .h5[:NAME] or .nc[:NAME]. */
spillway_status spillway_start_save(const spillway_array* array, const char* file, const spillway_options* options,
                                    spillway_job** job);

/* Returns how the job ended, or SPILLWAY_WAITING. */
spillway_status spillway_job_wait(spillway_job* job, double seconds);
/* Asks it to end soon. A signal handler may call this. */
void spillway_job_stop(spillway_job* job);
/* The lines that the job has had to say since the last call. */
const char* spillway_job_notes(spillway_job* job);
/* Its progress bar as it stands, or "". */
const char* spillway_job_progress(spillway_job* job);
/* What --json prints, once spillway_job_wait() has returned SPILLWAY_OK; until then "". */
const char* spillway_job_summary(const spillway_job* job);
/* One number of that, by a path such as "result.epochs.0.loss". */
spillway_status spillway_job_number(const spillway_job* job, const char* path, double* number);
/* After "predict" with the option "keep-answers" and no "out": the descriptor of a file without a name, which holds the
 * answers as npy until the job is freed. Otherwise -1. */
int spillway_job_answers(const spillway_job* job);
/* Stops the job if it still runs, and waits for that. */
void spillway_job_free(spillway_job* job);

/* A loader cuts arrays with equally many rows into shuffled batches. The options are "batch-size", "shuffle",
 * "shuffle-window", "drop-last", "seed", "ram", "scratch" and "threads". */

spillway_status spillway_loader_create(int count, const spillway_array* const* arrays, const spillway_options* options,
                                       spillway_loader** loader);
/* In an epoch. */
int64_t spillway_loader_batches(const spillway_loader* loader);
/* JSON with the "shape" and the "type" of each of its "arrays". A loader that was given no arrays, and the options "x"
 * and "y" as train is, also has its "classes", its "columns", "notes", and a "preparation" for another's option "like".
 */
const char* spillway_loader_description(const spillway_loader* loader);
/* At the end of an epoch the batch is NULL, and the next call begins the next epoch. */
spillway_status spillway_loader_next(spillway_loader* loader, double seconds, spillway_batch** batch);
/* That of the next batch, counted from 0. */
int64_t spillway_loader_epoch(const spillway_loader* loader);
spillway_status spillway_loader_start_epoch(spillway_loader* loader, int64_t epoch);
/* The position as JSON, for a loader that is made in the same way. */
spillway_status spillway_loader_save(spillway_loader* loader, const char** position);
spillway_status spillway_loader_restore(spillway_loader* loader, const char* position);
void spillway_loader_free(spillway_loader* loader);

int64_t spillway_batch_rows(const spillway_batch* batch);
/* The rows of the loader's array number `index`, in its own type, aligned to 64 bytes. They may be written to. */
void* spillway_batch_values(const spillway_batch* batch, int index);
void spillway_batch_free(spillway_batch* batch);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
