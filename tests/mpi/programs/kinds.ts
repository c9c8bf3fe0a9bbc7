import { type Communicator, launch } from "../../../mod.ts";

export default function main(comm: Communicator) {
  console.log(comm.getInfo().get("mpi_memory_alloc_kinds"));
}

if (import.meta.main) await launch(import.meta.url);
