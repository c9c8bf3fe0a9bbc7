/** Values of $MPI4DENO_TUNING that make short buffers and few ranks reach every algorithm. */
const LOW =
  "eager_bytes:4096,help_bytes:64,stream_bytes:64,shared_buffer_bytes:64,segment_bytes:256," +
  "records_bytes:1024";

export const TUNINGS = {
  "default thresholds": "",
  "low thresholds": `${LOW},board_bytes:256,direct_bytes:64,gathered_bytes:64`,
  "nothing by address": `${LOW},board_bytes:256,direct_bytes:${2 ** 30}`,
};
