// The tests of lines, ordered writes and .npy files that an emulator can run, in a given directory.
import { type Communicator, launch } from "../../../mod.ts";
import * as tests from "../../io/programs/text_and_arrays.ts";

export default function main(comm: Communicator, directory: string) {
  for (const [name, test] of Object.entries(tests)) {
    if (test === tests.default) continue;
    if (test !== tests.aSaveKeepsLinksAndPermissions || Deno.build.os !== "windows") {
      test(comm, `${directory}/${name}`);
    } else if (comm.rank === 0) console.log(`${name} is skipped: Wine makes no symbolic links`);
  }
}

if (import.meta.main) await launch(import.meta.url, { ranks: 2, args: [Deno.args[0]] });
