import { type Communicator, launch } from "../../../mod.ts";

export default (comm: Communicator) => console.log(comm.allreduce(1, "sum"));

if (import.meta.main) await launch(import.meta.url);
