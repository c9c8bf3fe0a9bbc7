// Ranks on one device of 64 MiB.
import { assertEquals, assertThrows } from "@std/assert";
import { Memory, MpiError } from "../../../mod.ts";
import { assertAll, filled } from "./ranks.ts";

const LENGTH = 10 * 2 ** 20;
const reserved = () => Memory.stats("cuda:device").reservedBytes;

export function ranksTakeTurnsWithMostOfTheDevice(comm) {
  for (let turn = 0; turn < 2 * comm.size; turn++) {
    const isOwn = comm.rank === turn % comm.size;
    if (isOwn) {
      using block = filled(LENGTH, turn);
      assertAll(block.subarray(-8), turn);
    }
    comm.barrier();
    // In the first round the others do not look, and so meet the loss when they allocate.
    if (turn >= comm.size) assertEquals(reserved(), isOwn ? 4 * LENGTH : 0);
    comm.barrier();
  }
}

export function liveMemoryIsLeftAlone(comm) {
  using block = comm.rank === 0 ? filled(LENGTH, 7) : undefined;
  comm.barrier();
  if (!block) assertEquals(assertThrows(() => filled(LENGTH, 1), MpiError).code, "OUT_OF_MEMORY");
  comm.barrier();
  if (block) assertAll(block.subarray(-8), 7);
}
