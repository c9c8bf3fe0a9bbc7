// The policy of the `shared` component: which calls are posted, which go by address, and which it
// leaves to messages. Every choice depends only on what the ranks must agree on anyway.

import { addressOf } from "../../../../ffi/libc.ts";
import { FLOAT64 } from "../../../core/element_types.ts";
import * as op from "../../../core/signature.ts";
import { heap } from "../../../runtime/heap.ts";
import { failJob } from "../../../runtime/job.ts";
import { type Steps, StepsTask } from "../../../runtime/progress.ts";
import { setup } from "../../../runtime/rank_state.ts";
import { complete } from "../../../runtime/wait.ts";
import { type Board, payloadOffset } from "../board.ts";
import { ThreadsChannel } from "../channel.ts";
import { allgatherNumbers, barrier } from "../../../calls/basic/movement.ts";
import { Peers } from "../../../calls/basic/peers.ts";
import { type Call, type Collectives, overlapsBadly, type Shortcuts } from "../../../calls/call.ts";
import type { Component } from "../../../calls/component.ts";
import { Scratch } from "../../../calls/scratch.ts";
import { type Addresses, DIRECT_BYTES, doShare, runByAddress } from "./direct.ts";
import * as posted from "./posted.ts";
import { BoardShortcuts } from "./shortcuts.ts";

const { doubles } = heap;
const { ffi } = setup;
const { board_bytes, shared_buffer_bytes } = setup.tuning;
const NUMBERS = payloadOffset(16);

/** The bytes that one rank contributes, or -1 for a call that this component has no algorithm for. */
function contribution(call: Call): number {
  if (call.operation >= op.SCATTER || call.reduction?.combine) return -1;
  return call.length * call.type.bytes;
}

class SharedCollectives implements Collectives {
  readonly shortcuts: Shortcuts | undefined;
  readonly #channel: ThreadsChannel;
  readonly #board: Board | undefined;
  readonly #next: Collectives;

  constructor(channel: ThreadsChannel, next: Collectives) {
    this.#channel = channel;
    this.#board = channel.board;
    this.#next = next;
    this.shortcuts = channel.board && new BoardShortcuts(channel.board);
  }

  run(call: Call): void {
    const board = this.#board;
    if (board === undefined) return complete(new StepsTask(this.steps(call), call));
    if (call.operation === op.BARRIER) return board.barrier(call);
    const bytes = contribution(call);
    if (bytes < 0) {
      // Posting the signature lets ranks that are in another collective see the disagreement.
      board.post(board.begin(), call);
      this.#next.run(call);
    } else if (bytes >= DIRECT_BYTES) this.#runDirect(board, call);
    // A call of one round has posted all its input before it writes, so any overlap is harmless.
    else if (bytes <= board_bytes) post(board, call);
    else if (!ffi && bytes >= shared_buffer_bytes && allShared(board, call)) this.#next.run(call);
    else runProtected(board, call, post);
  }

  #runDirect(board: Board, call: Call): void {
    const { input, output } = call, from = addressOf(input!);
    const to = output === input ? from : output === undefined ? 0 : addressOf(output);
    // No output is longer than all inputs together. This test saves the exact one's 200 ns.
    const span = call.length * call.type.bytes;
    const near = call.operation !== op.BCAST && to - from < span && from - to < span * board.size;
    if (near && overlapsBadly(call, board.rank)) {
      runProtected(board, call, () => this.#runDirect(board, call));
    } else runByAddress(board, call, from, to);
  }

  steps(call: Call): Steps {
    const direct = call.operation !== op.BARRIER && contribution(call) >= DIRECT_BYTES;
    return direct ? this.#directSteps(call) : this.#next.steps(call);
  }

  /** As `#runDirect`, but meeting through messages: in log2(p) steps, and without blocking. */
  *#directSteps(call: Call): Steps {
    using peers = new Peers(this.#channel, call);
    peers.protectInput(call, peers.rank);
    const ours = Float64Array.of(addressOf(call.input!), call.output ? addressOf(call.output) : 0);
    const addresses = yield* allgatherNumbers(peers, FLOAT64, ours);
    doShare(call, peers.rank, peers.size, addresses as Addresses);
    yield* barrier(peers);
  }
}

/** Runs an algorithm, on a copy of the input if the output would spoil it. */
function runProtected(board: Board, call: Call, algorithm: typeof post): void {
  using scratch = new Scratch();
  try {
    scratch.protectInput(call, board.rank);
    algorithm(board, call);
  } catch (error) {
    throw failJob(error);
  }
}

function post(board: Board, call: Call): void {
  if (call.reduction) posted.reduce(board, call);
  else if (call.operation === op.BCAST) posted.bcast(board, call);
  else if (call.operation === op.ALLTOALL) posted.alltoall(board, call);
  else posted.gather(board, call);
}

/** Whether every rank's input is in a SharedArrayBuffer, which messages move in a single copy. */
function allShared(board: Board, call: Call): boolean {
  // A reduction copies its operands to the heap in any case.
  if (call.reduction) return false;
  const slot = board.begin();
  doubles[slot + NUMBERS >> 3] = Number(call.input!.buffer instanceof SharedArrayBuffer);
  board.post(slot, call);
  board.waitForAll();
  for (let peer = 0; peer < board.size; peer++) {
    if (doubles[board.slotOf(peer) + NUMBERS >> 3] === 0) return false;
  }
  return true;
}

export const sharedComponent: Component = (channel, _policy, next) => {
  if (!(channel instanceof ThreadsChannel)) return { reason: "the ranks are separate processes" };
  const small = channel.board
    ? "small calls meet in shared memory"
    : `small calls are left to basic on ${channel.size} ranks`;
  if (!ffi && !channel.board) return { reason: `${small}, and large ones need --allow-ffi` };
  const large = ffi
    ? "large ones use each other's buffers directly"
    : "large ones pass through it, since a single copy needs --allow-ffi";
  return { reason: `${small}; ${large}`, collectives: new SharedCollectives(channel, next) };
};
