// Reductions of one number or bigint.
import type { Communicator } from "../../mod.ts";
import type { Context } from "../conformance/context.ts";
import { expectEqual, labelled } from "../conformance/expect.ts";
import { builtinOps, fold, identity, range, sample } from "../conformance/oracle.ts";
import { Random } from "../support/random.ts";

export function checkScalarCall(ctx: Context, comm: Communicator) {
  const random = ctx.shared, { rank, size } = comm;
  const name = random.pick(["allreduce", "allreduce", "reduce", "scan", "exscan"]);
  const type = random.pick([Float64Array, BigInt64Array]), op = random.pick(builtinOps(type));
  const [root, seed] = [random.int(0, size - 1), random.uint32()];
  // A bigint that overflows is an error, so these are small.
  const bound = op === "prod" ? 2 : 2 ** 40;
  const inputs = range(size).map((r) =>
    type === Float64Array
      ? sample(type, 1, [seed, r], op, !ctx.ordered)
      : BigInt64Array.of(BigInt(new Random(seed, r).int(-bound, bound)))
  );
  const operands = inputs.slice(0, { scan: rank + 1, exscan: rank }[name]);
  const [result] = operands.length > 0 ? fold(op, operands) : identity(op, type, 1);
  return labelled({ name, type, op, root, seed }, () => {
    const returned = comm[name](inputs[rank][0], op, name === "reduce" ? { root } : undefined);
    expectEqual(returned, name === "reduce" && rank !== root ? undefined : result);
  });
}
