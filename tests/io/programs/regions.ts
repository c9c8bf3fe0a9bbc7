// `regions.ts DIRECTORY [KIND]`: Regions through every transfer, against the file's bytes.
import { type Communicator, launch, Region } from "../../../mod.ts";
import { Context } from "../../conformance/context.ts";
import { expectElements, expectEqual, expectError } from "../../conformance/expect.ts";
import { concat, sample } from "../../conformance/oracle.ts";
import { TestPart } from "../../conformance/random_regions.ts";

export default function main(comm: Communicator, directory: string, kind = "array+mpi:alloc_mem") {
  const ctx = new Context(comm, { kinds: [kind] }), { rank, size } = comm, type = Int32Array;
  ctx.begin("files");
  for (
    const [round, way] of ["writeAt", "iwriteAt", "writeAtAll"].flatMap((way) => [way, way])
      .entries()
  ) {
    const path = `${directory}/${round}`, rows = round % 2 ? 1500 : 6, length = 4 * rows;
    using file = comm.openFile(path, { read: true, write: true, create: true });
    file.setView({
      type,
      subarray: { shape: [rows, 4 * size], start: [0, 4 * rank], count: [rows, 4] },
    });
    const all = ctx.ranks.map((r) => sample(type, length, [r, round]));
    const transfer = (name, { part }) =>
      name[0] === "i" ? file[name](0, part).wait() : file[name](0, part);
    expectEqual(transfer(way, new TestPart(ctx, all[rank], true)), length);
    file.sync();
    const inRows = Array.from(
      { length: rows },
      (_, row) => all.map((own) => own.subarray(4 * row, 4 * row + 4)),
    );
    expectElements(new type(Deno.readFileSync(path).buffer), concat(inRows.flat()));

    const target = TestPart.target(ctx, type, length + 24, true);
    expectEqual(transfer(way.replace("write", "read"), target), length);
    target.expect(all[rank]);
    expectError(() => file.readAt(0, Region.indexed(ctx.ints(1), [0, 0])), RangeError, "twice");
    ctx.release();
  }
}

if (import.meta.main) {
  const cuda = Deno.args[1]?.includes("cuda") && { memoryAllocKinds: "cuda" };
  await launch(import.meta.url, { ranks: 2, args: Deno.args, ...cuda });
}
