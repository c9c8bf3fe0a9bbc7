// The tests of lines, ordered writes and .npy files that an emulator can run, in a given directory.
import { type Communicator, launch } from "../../../mod.ts";
import * as tests from "../../io/programs/text_and_arrays.ts";

const NOT_UNDER_WINE: Record<string, string> = {
  aSaveKeepsLinksAndPermissions: "Wine makes no symbolic links",
  regionsAreWrittenWithoutTheirGaps: "Wine cannot replace a file that is open",
};

export default function main(comm: Communicator, directory: string) {
  for (const [name, test] of Object.entries(tests)) {
    if (name === "default") continue;
    const reason = Deno.build.os === "windows" && NOT_UNDER_WINE[name];
    if (!reason) test(comm, `${directory}/${name}`);
    else if (comm.rank === 0) console.log(`${name} is skipped: ${reason}`);
  }
}

if (import.meta.main) await launch(import.meta.url, { ranks: 2, args: [Deno.args[0]] });
