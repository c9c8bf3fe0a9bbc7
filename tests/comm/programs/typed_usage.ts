// Type-checked, never run.
import { launch, Memory, MpiError, MpiRequest, Pool, Region } from "../../../mod.ts";
import type * as mpi from "../../../mod.ts";

type Same<A, B> = [A, B] extends [B, A] ? (0 extends 1 & A ? false : true) : false;
/** `typeOf(value).is<T>()` compiles only if the value's type is exactly T. */
declare function typeOf<A>(value: A): {
  is<B>(...differs: Same<A, B> extends true ? [] : [never]): void;
};

export type PublicTypes = [
  ...[mpi.TypedArray, mpi.ArrayType, mpi.Data, mpi.AllocatedKind, mpi.MemoryKind, mpi.InfoInit],
  ...[mpi.AllocatorStats, mpi.Explanation, mpi.Stats, mpi.LaunchOptions, mpi.RankFunction],
  ...[mpi.RankArgs<typeof main>, mpi.RankResult<typeof main>, mpi.BuiltinOp, mpi.Op<Int8Array>],
  ...[mpi.UserOp<Int8Array>, mpi.Message<1>, mpi.Envelope, mpi.Pieces<1>, mpi.SendOptions],
  ...[mpi.RecvOptions, mpi.SendrecvOptions, mpi.RootOptions, mpi.IntoOptions<1>, mpi.Grid],
  ...[mpi.RecvCountsOptions, mpi.ObjectCommunicator, mpi.OpenOptions, mpi.FileView, mpi.Kernel],
];

export async function main(comm: mpi.Communicator, _label: string, _steps: number) {
  const floats = new Float32Array(4);
  const memory = Memory.alloc(Float32Array, 4);
  type Floats = typeof floats;

  typeOf(comm.allreduce(1, "sum")).is<number>();
  typeOf(comm.scan(1n, "bor")).is<bigint>();
  typeOf(comm.exscan(1n, "sum")).is<bigint>();
  typeOf(comm.reduce(1n, "max", { root: 1 })).is<bigint | undefined>();
  typeOf(comm.allreduce(floats, "sum")).is<Floats>();
  typeOf(comm.allreduce(floats, "sum", { into: memory })).is<typeof memory>();
  typeOf(comm.gather(memory)).is<typeof memory | undefined>();
  typeOf(comm.allgatherv(floats)).is<mpi.Pieces<Floats>>();
  typeOf(comm.scatter(undefined, Float32Array)).is<Floats>();
  typeOf(comm.recv(Float32Array).data).is<Floats>();
  typeOf(comm.sendrecv(floats, 0, memory).data).is<typeof memory>();
  typeOf(await comm.ireduce(floats, "min")).is<Floats | undefined>();
  typeOf(await comm.ialltoallv(floats, [4])).is<mpi.Pieces<Floats>>();
  typeOf(await comm.iscatterv(floats, Float32Array, { sendCounts: [4] })).is<Floats>();
  typeOf(comm.split(0)).is<mpi.Communicator>();
  typeOf(comm.split(comm.rank ? 0 : undefined)).is<mpi.Communicator | undefined>();
  typeOf(comm.objects.allgather({ n: 1 })).is<{ n: number }[]>();
  typeOf(comm.objects.recv<string>().data).is<string>();
  comm.allreduce(floats, { combine: (accumulator, _next) => typeOf(accumulator).is<Floats>() });

  const requests = [comm.irecv(floats), comm.ibarrier()] as const;
  typeOf(MpiRequest.waitAll(requests)).is<[mpi.Message<Floats>, void]>();
  typeOf(MpiRequest.waitAny([comm.ibcast(floats)]).value).is<Floats>();

  const region = Region.indexed(floats, [0]), graph = comm.graph({ dests: [] });
  typeOf(comm.recv(region).data).is<typeof region>();
  typeOf(comm.allreduce(region, "sum")).is<Floats>();
  typeOf(comm.allgatherv(floats, { into: region, recvOffsets: [0] }).data).is<typeof region>();
  typeOf(graph.ialltoall(region).wait()).is<Floats>();

  // @ts-expect-error: a plain array is not a buffer
  comm.send([1, 2], 0);
  // @ts-expect-error: there is no such operation
  comm.allreduce(floats, "mean");
  // @ts-expect-error: a user operation has no identity
  comm.exscan(floats, { combine() {} });
  // @ts-expect-error: a tag is an option
  comm.send(floats, 0, 7);
  // @ts-expect-error: the rank is read-only
  comm.rank = 1;
  return comm.rank === 0;
}

export async function start(error: unknown) {
  typeOf(await launch<typeof main>("app.ts", { args: ["label", 3] })).is<boolean[]>();
  // @ts-expect-error: the arguments are those of the rank function
  await launch<typeof main>("app.ts", { args: [3] });

  await using pool = await Pool.start<{ main: typeof main }>("app.ts");
  typeOf(await pool.run("main", ["label", 3])).is<boolean[]>();
  // @ts-expect-error: the module has no such export
  await pool.run("other");

  await using tasks = await Pool.start<{ size(text: string): Promise<number> }>("app.ts");
  typeOf(await tasks.submit("size", ["text"])).is<number>();
  typeOf(await tasks.map("size", new Set(["text"]))).is<number[]>();
  typeOf(tasks.stream("size", ["text"], { ordered: false })).is<AsyncIterable<number>>();
  // @ts-expect-error: the arguments are those of the task's function
  await tasks.submit("size", [3]);
  // @ts-expect-error: and so are the items
  await tasks.map("size", [3]);
  await using untyped = await Pool.start("app.ts");
  typeOf(await untyped.map("size", [3])).is<unknown[]>();
  if (error instanceof MpiError) typeOf(error.rank).is<number | undefined>();
}
