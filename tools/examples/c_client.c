/* Usage: c_client JOB...
 * Runs each argument as a JSON job, and prints the events.
 *
 *   cc c_client.c $(pkg-config --cflags --libs ringfence) */
#include <ringfence/ringfence.h>
#include <stdio.h>

static int report(char* message) {
  (void)fprintf(stderr, "c_client: %s\n", message);
  ringfence_free(message);
  return 1;
}

int main(int argc, char** argv) {
  char* text = NULL;
  int status = 0;
  ringfence_supervisor* supervisor = ringfence_create("{\"concurrency\": 4}", &text);
  if (supervisor == NULL) return report(text);

  for (int index = 1; index < argc; ++index) {
    if (ringfence_submit(supervisor, argv[index], 0, &text) == 0) {
      ringfence_free(text);
    } else {
      status = report(text);
    }
  }
  while ((text = ringfence_next(supervisor, -1)) != NULL) {
    puts(text);
    ringfence_free(text);
  }
  ringfence_destroy(supervisor);
  return status;
}
