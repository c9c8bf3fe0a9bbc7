// The words that say where and how figures were measured.
import { cpus, type as systemName } from "node:os";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { describePiscina, piscinaMissing } from "./piscina.ts";

export function describeRounds(rounds: number): string {
  return rounds === 1 ? "One round" : `From ${rounds} interleaved rounds`;
}

export async function describeMachine(
  libraries = MPI_INSTALLS,
  withPiscina = false,
): Promise<string> {
  const software = [systemName(), `Deno ${Deno.version.deno}`];
  for (const mpi of libraries) {
    if (!mpi.missing) software.push(`${mpi.name} ${await mpi.version()}`);
  }
  if (withPiscina && !piscinaMissing()) software.push(await describePiscina());
  const processor = cpus()[0]?.model.replace(/\((R|TM)\)/g, "") ?? "an unknown processor";
  return `${navigator.hardwareConcurrency} cores (${processor}), with ${software.join(", ")}`;
}
