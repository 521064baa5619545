/* The C interface. Jobs, options and events are JSON, as in the manual. A handle makes no thread,
 * and takes one call at a time. Every `char*` that is returned is the caller's, to be released
 * with ringfence_free. */
#ifndef RINGFENCE_RINGFENCE_H
#define RINGFENCE_RINGFENCE_H

#include <stddef.h> /* NOLINT(modernize-deprecated-headers): this is C */

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ringfence_supervisor ringfence_supervisor; /* NOLINT(modernize-use-using) */

/* Flags for ringfence_submit: the events wanted besides `result`. */
#define RINGFENCE_STARTED 1U
#define RINGFENCE_OUTPUT 2U

/* The release, such as "0.1.0". Not to be freed. */
const char* ringfence_version(void); /* NOLINT(modernize-redundant-void-arg) */

/* Opts in to this executable serving as its own shim. Call it first in main: if the process was
 * started as a shim, it never returns. Then put "self_exec":true in the options. */
void ringfence_run_shim_if_asked(int argc, char** argv);

/* Returns NULL on failure, with the reason in `*error`. `options` and `error` may be NULL. */
ringfence_supervisor* ringfence_create(const char* options, char** error);

/* Kills what still runs, and waits until it is gone. NULL is allowed. */
void ringfence_destroy(ringfence_supervisor* supervisor);

/* Returns 0, with the job's id in `*answer`. Or returns an errno value, with the reason there:
 * EAGAIN if the queue is full, EEXIST if the id is live, EINVAL for a bad job, ESHUTDOWN after
 * ringfence_drain, or ENOMEM. `answer` may be NULL. */
int ringfence_submit(ringfence_supervisor* supervisor, const char* job, unsigned flags,
                     char** answer);

/* As ringfence_submit, with your descriptors as the job's stdin, stdout and stderr; -1 leaves a
 * stream as the job defines it. They are duplicated, so you may then close your own. */
int ringfence_submit_with_streams(ringfence_supervisor* supervisor, const char* job, unsigned flags,
                                  int in, int out, int err, char** answer);

/* The next four return 0, or ESRCH if no such job is live, or EINVAL if the job lacks the key that
 * the call needs (`interactive` or `tty`). */

/* Appends to the stdin of an `interactive` job. If 16 MiB are buffered already, it takes nothing
 * and returns EAGAIN: call ringfence_next, and try again. */
int ringfence_write_input(ringfence_supervisor* supervisor, const char* id, const void* data,
                          size_t size);
int ringfence_close_input(ringfence_supervisor* supervisor, const char* id);
/* Signals the job's main process. Returns ENOTCONN while the job is queued. */
int ringfence_signal(ringfence_supervisor* supervisor, const char* id, int number);
/* Sizes the terminal of a job with `tty`. */
int ringfence_resize(ringfence_supervisor* supervisor, const char* id, unsigned rows,
                     unsigned columns);

/* Returns a `stats` event. */
char* ringfence_stats(const ringfence_supervisor* supervisor);

/* Returns a JSON array of the jobs that have no result yet, as `ringfence ctl ps` lists them. */
char* ringfence_jobs(const ringfence_supervisor* supervisor);

/* Accepts no more jobs. Call ringfence_next until it returns NULL, to finish those accepted. */
void ringfence_drain(ringfence_supervisor* supervisor);

/* Stops one job, or all if `id` is NULL. Returns 0, or ESRCH if no such job is live. */
int ringfence_cancel(ringfence_supervisor* supervisor, const char* id);

/* Does the work that is ready, and returns the next event. Waits up to `timeout_ms` for one, or
 * without limit if that is negative. Returns NULL when the time is up or no job is live.
 * Deadlines are enforced only during this call. */
char* ringfence_next(ringfence_supervisor* supervisor, int timeout_ms);

/* When this descriptor is readable, call ringfence_next with a timeout of 0 until it returns NULL.
 */
int ringfence_descriptor(ringfence_supervisor* supervisor);

/* Jobs accepted whose result has not been pulled. */
size_t ringfence_live(const ringfence_supervisor* supervisor);

void ringfence_free(char* text);

#ifdef __cplusplus
}
#endif

#endif
