/* Runs a simulation with its progress shown, and reads a result back. */
#include <spillway/spillway.h>
#include <stdio.h>
#include <stdlib.h>

static void check(spillway_status status) {
  if (status == SPILLWAY_OK) return;
  puts(spillway_message());
  exit((int)status);
}

int main(void) {
  spillway_options* options = NULL;
  check(spillway_options_create(&options));
  check(spillway_options_set(options, "case", "thermal"));
  check(spillway_options_set(options, "grid", "64x32"));
  check(spillway_options_set(options, "until", "100"));
  check(spillway_options_set(options, "out", "thermal.nc"));
  check(spillway_options_set(options, "force", "true"));

  spillway_job* job = NULL;
  check(spillway_start("simulate", options, &job));
  spillway_options_free(options);
  spillway_status status = SPILLWAY_WAITING;
  while ((status = spillway_job_wait(job, 1)) == SPILLWAY_WAITING) puts(spillway_job_progress(job));
  check(status);
  double steps = 0;
  check(spillway_job_number(job, "result.steps", &steps));
  spillway_job_free(job);

  const char* name = "w";
  spillway_array* wind = NULL;
  spillway_array* strongest = NULL;
  check(spillway_array_open("thermal.nc:w", NULL, &wind));
  check(spillway_array_compute("max(w[-1])", 1, &name, (const spillway_array* const*)&wind, &strongest));
  double updraught = 0;
  check(spillway_start_read(strongest, &updraught, sizeof updraught, "float64", NULL, &job));
  check(spillway_job_wait(job, SPILLWAY_FOREVER));
  printf("after %.0f steps the air rises at %.6f m/s\n", steps, updraught);

  spillway_job_free(job);
  spillway_array_free(strongest);
  spillway_array_free(wind);
  return 0;
}
