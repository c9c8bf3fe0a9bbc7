// Finding out whether every rank of the job is one of ours, without a word to any that is not.

import { MpiError } from "../../core/errors.ts";
import type { Peers } from "../backend.ts";
import type { Handover, Register } from "./handover.ts";
import { showsSeveralPrograms } from "./launcher.ts";
import { answer, check, handleArray, MPI, mpi, nap, request, Slot, status } from "./library.ts";
import { hasSigned } from "./register.ts";

/** Up to this many ranks, each reads every name. */
const FEW_RANKS = 8;
/** Ranks come to their first duplicate straight from MPI_Init, which they leave together. */
const ANSWER_MS = 8000;

const parentOf = (rank: number) => (rank - 1) >> 1;

/**
 * The ranks form a binary tree. Each reads the names of its children and ancestors, and those with
 * no stranger above them pass the verdict up and down: log2(p) + 2 names, and three messages.
 */
function haveAllSigned(register: Register, rank: number, size: number): boolean {
  const signed = (peer: number) => peer === rank || hasSigned(register, peer);
  if (size <= FEW_RANKS) return Array.from({ length: size }).every((_, peer) => signed(peer));
  for (let above = rank; above > 0;) if (!signed(above = parentOf(above))) return false;
  const children = [2 * rank + 1, 2 * rank + 2].filter((child) => child < size);
  const present = children.filter(signed), action = "call the roll";
  const tell = (peer: number, all: boolean) =>
    check(mpi.MPI_Send(Uint8Array.of(+all), 1, MPI.BYTE, peer, 0, MPI.COMM_WORLD), action);
  const hear = (peer: number) => {
    answer.ints[0] = 0;
    const { pointer } = answer;
    check(mpi.recvToPointer(pointer, 1, MPI.BYTE, peer, 0, MPI.COMM_WORLD, status.pointer), action);
    return answer.ints[0] !== 0;
  };
  let all = present.filter(hear).length === children.length;
  if (rank > 0) {
    tell(parentOf(rank), all);
    all = hear(parentOf(rank));
  }
  for (const child of present) tell(child, all);
  return all;
}

/** Collective. It is nonblocking underneath, since a rank that is not ours never joins in. */
function duplicateWorld(size: number): Int32Array {
  const twin = new Slot(2), action = "duplicate the world", limit = ANSWER_MS + size;
  check(mpi.MPI_Comm_idup(MPI.COMM_WORLD, twin.pointer, request.pointer), action);
  for (let polls = 0, start = performance.now(); performance.now() - start < limit; polls++) {
    check(mpi.MPI_Test(request.pointer, answer.pointer, status.pointer), action);
    if (answer.ints[0]) return handleArray([twin.handle]);
    if (polls % 16 === 15) nap(0.1);
  }
  throw new MpiError(
    "TIMEOUT",
    `Cannot launch: some of the ${size} ranks did not answer; if they are not mpi4deno's, pass peers: "any" on every rank that is`,
  );
}

/** Who is in the job. Making it is collective among our ranks. */
export class RollCall {
  readonly #register: Register | undefined;
  readonly #size: number;
  /** Undefined if there was no way to find out. */
  readonly #isAllOurs: boolean | undefined;
  #duplicates: Handover["duplicates"];

  constructor(register: Register | undefined, { rank, size }: { rank: number; size: number }) {
    this.#register = register;
    this.#size = size;
    this.#isAllOurs = size === 1 || (register && haveAllSigned(register, rank, size));
  }

  #decide(peers: Peers): [isChecked: boolean, why: string] {
    if (this.#isAllOurs === false) {
      return [false, "the roll call found ranks that are not mpi4deno's"];
    }
    if (peers) return [peers === "ours", `the launch says peers: "${peers}"`];
    if (this.#isAllOurs) return [true, "the roll call found that all ranks are ours"];
    if (showsSeveralPrograms()) return [false, "the launcher has started several programs"];
    return [true, "this launcher allows no roll call, so all ranks are taken to be ours"];
  }

  /** How a launch is to run. The first one that is checked is collective. */
  arrange(peers: Peers): Pick<Handover, "reason" | "duplicates" | "register"> {
    const [isChecked, why] = this.#decide(peers);
    if (!isChecked && peers === "ours") {
      throw new MpiError("UNSUPPORTED", `Cannot launch with peers: "ours": ${why}; leave it out`);
    }
    if (isChecked) this.#duplicates ??= [duplicateWorld(this.#size), duplicateWorld(this.#size)];
    return {
      reason: `calls are ${isChecked ? "checked" : "not checked"}, because ${why}`,
      duplicates: isChecked ? this.#duplicates : undefined,
      register: this.#isAllOurs === false ? this.#register : undefined,
    };
  }
}
