/** The signals that stop a job, with the exit code that a shell gives for each. */
export const STOP_SIGNALS: ReadonlyMap<Deno.Signal, number> = new Map(
  Deno.build.os === "windows" ? [["SIGINT", 130]] : [["SIGINT", 130], ["SIGTERM", 143]],
);
