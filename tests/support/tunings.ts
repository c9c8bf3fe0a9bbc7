/** Values of $MPI4DENO_TUNING that make short buffers and few ranks reach every algorithm. */
const LOW =
  "eager_bytes:4096,help_bytes:64,stream_bytes:64,shared_buffer_bytes:64,segment_bytes:256";

export const TUNINGS = {
  "default thresholds": "",
  "low thresholds": `${LOW},board_bytes:256,direct_bytes:64,gathered_bytes:64`,
  "boards in many rounds": `${LOW},board_bytes:256,direct_bytes:${2 ** 30}`,
  "the algorithms for many ranks": `${LOW},board_ranks:0,direct_bytes:1024,gathered_bytes:128`,
  "messages alone": `${LOW},board_ranks:0,direct_bytes:${2 ** 30},gathered_bytes:0`,
};
