import { CUDA, STICKY_ERRORS } from "../../ffi/cudart.ts";
import { MpiError } from "../core/errors.ts";
import { failJob } from "../runtime/job.ts";
import { rankState, setup } from "../runtime/rank_state.ts";
import { errorText, requireRuntime } from "./status.ts";

/**
 * The error for a failed call. `action` completes "Cannot ...", `text` replaces the runtime's name
 * for the code, and `detail` ends the message. A sticky failure also ends the job, since all ranks
 * share the context that it spoiled.
 */
export function cudaError(
  action: string,
  call: string,
  code: number,
  { text, detail = "" }: { text?: string; detail?: string } = {},
): MpiError {
  const { api } = requireRuntime(action);
  const { rank } = rankState;
  // Otherwise the next library to ask would take this failure for its own.
  api.cudaGetLastError();
  const message = `Cannot ${action}: ${call} returned ${text ?? errorText(api, code)}${detail}`;
  if (code === CUDA.cudaErrorMemoryAllocation) {
    return new MpiError("OUT_OF_MEMORY", message, { rank });
  }
  if (!STICKY_ERRORS.includes(code)) return new MpiError("CUDA", message, { rank });
  const spoiled = "work on the device has failed, and CUDA is unusable until the process restarts";
  const error = new MpiError("CUDA", `${message}; ${spoiled}`, { rank });
  return setup.memory ? failJob(error) : error;
}

/** Throws unless `code`, the result of `call`, is success. */
export function check(action: string, call: string, code: number): void {
  if (code !== 0) throw cudaError(action, call, code);
}
