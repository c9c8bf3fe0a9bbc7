// What the table's programs share. Each runs on three ranks, and is given a path for a file.
import { type Communicator, Region } from "../../../mod.ts";

export const RANKS = 3;

export type Program = (comm: Communicator, path: string) => unknown;

export const ints = (length = 4, value = 1) => new Int32Array(length).fill(value);
/** Just over the 4 KiB that never wait, and under what libraries buffer. */
export const over4KiB = () => ints(1025);
export const long = () => ints(100_000);

export const next = ({ rank, size }: Communicator) => (rank + 1) % size;
export const previous = ({ rank, size }: Communicator) => (rank + size - 1) % size;

/** A column of a matrix that is four wide. */
export const column = (matrix: Int32Array, offset: number) =>
  Region.strided(matrix, { offset, count: [matrix.length / 4], strides: [4] });

/** A ring of ranks, each with four cells between two ghosts. */
export const ringHalo = (comm: Communicator) =>
  comm.cartesian([0], { periodic: [true] }).halo({ shape: [6] });

export const ringGraph = (comm: Communicator) => comm.graph({ dests: [next(comm)] });

export const create = (comm: Communicator, path: string) =>
  comm.openFile(path, { read: true, write: true, create: true, truncate: true });

export const delay = (ms: number) => new Promise((done) => setTimeout(done, ms));
