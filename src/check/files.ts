// The calls of a file, as the checker watches them.

import { Communicator } from "../comm/communicator.ts";
import { type Access, isContiguous, offsetOf } from "../core/layout.ts";
import { encodeText } from "../io/lines.ts";
import { type FileView, identityOf, ParallelFile } from "../io/parallel_file.ts";
import { checkAccess, checkView, type View, wholeFile } from "../io/view.ts";
import { selectionIn } from "../memory/region.ts";
import { clock } from "./clock.ts";
import { keepingChannel, newestContext } from "./contexts.ts";
import { end, Ledger } from "./ledger.ts";
import { seeAllOf } from "./obligations.ts";
import { filled, none, read, type Reader } from "./operands.ts";
import { ledgersFor, noteOpening } from "./paths.ts";
import type { Touch } from "./races.ts";
import type { UserCall } from "./user_call.ts";
import { replaceMethod, type Verb, watchMethods } from "./wrapping.ts";

/** The ranks take turns to judge stripes of this many bytes. */
const STRIPE_BYTES = 2 ** 20;

interface Opening {
  readonly key: string;
  readonly ledger: Ledger;
  view: View;
}

const files = new WeakMap<ParallelFile, Opening>();

/** For a write that has been accepted. */
function accessOf(view: View, position: unknown, data: unknown): Access {
  const buffer = selectionIn(
    "check",
    "the data",
    typeof data === "string" ? encodeText("check", data) : data,
  );
  return checkAccess("check", view, position as number, buffer, true);
}

function record(opening: Opening, call: UserCall, access: Access, begun = clock.now()): Touch[] {
  const { layout, begin, end } = access;
  if (begin === end) return [];
  const low = offsetOf(layout, begin), high = offsetOf(layout, end - 1) + 1;
  const first = Math.floor(low / STRIPE_BYTES), stripes = Math.ceil(high / STRIPE_BYTES) - first;
  const runs = isContiguous(access) ? undefined : access;
  return ledgersFor(opening.key, opening.ledger).flatMap((ledger) => {
    const { size } = ledger.context;
    const judges = Array.from({ length: Math.min(stripes, size) }, (_, i) => (first + i) % size);
    return ledger.record({ call, manner: "writes", part: 0, low, high, runs, judges }, begun) ?? [];
  });
}

const written: Reader = (args) => read(args, 1), readInto: Reader = (args) => filled(args, 1);

const writeAlone: Verb<ParallelFile>["run"] = (file, invoke, [position, data], call) => {
  const opening = files.get(file)!, result = invoke();
  const touches = record(opening, call, accessOf(opening.view, position, data));
  call.whenSeen(() => end(touches));
  return result;
};

/** The rounds inside a collective write order it before what follows, but not its ranks' parts. */
function writeTogether(
  accessIn: (view: View, args: readonly unknown[], result: unknown) => Access,
): Verb<ParallelFile>["run"] {
  return (file, invoke, args, call) => {
    const opening = files.get(file)!, begun = clock.now(), ended = clock.tick();
    const result = invoke(), access = accessIn(opening.view, args, result);
    for (const touch of record(opening, call, access, begun)) touch.ended = ended;
    return result;
  };
}

function completeRequests(file: ParallelFile, invoke: () => unknown): void {
  try {
    invoke();
  } finally {
    seeAllOf(file);
  }
}

function completeTogether(file: ParallelFile, invoke: () => unknown): void {
  const { ledger } = files.get(file)!;
  if (ledger.context.freed) return void invoke();
  keepingChannel(ledger.context, () => {
    completeRequests(file, invoke);
    ledger.audit();
  });
}

export function watchFiles(): void {
  const { prototype } = ParallelFile, isRemembered = true, givesRequest = true;
  replaceMethod(Communicator.prototype, "openFile", (_comm, invoke, [path]) => {
    const file = invoke() as ParallelFile;
    const ledger = new Ledger(newestContext("file"), {
      name: (_part, byte) => `byte ${byte} of "${path}"`,
      advice: "give each rank bytes of its own, or put a sync or a message between the writes",
    });
    // Hosts may each have a file of one name, and a file that is removed leaves its number to another.
    const key = `${ledger.context.channel.hostname()} ${identityOf(file)} ${path}`;
    noteOpening(key, ledger);
    files.set(file, { key, ledger, view: wholeFile() });
    return file;
  });
  watchMethods<ParallelFile>(prototype, "file.", {
    readAt: { operands: readInto },
    readAtAll: { operands: readInto },
    ireadAt: { operands: readInto, givesRequest },
    writeAt: { operands: written, isRemembered, run: writeAlone },
    iwriteAt: { operands: written, givesRequest, run: writeAlone },
    writeAtAll: {
      operands: written,
      isRemembered,
      run: writeTogether((view, [position, data]) => accessOf(view, position, data)),
    },
    writeOrdered: {
      operands: (args) => read(args, 0),
      isRemembered,
      run: writeTogether((_view, [data], start) => accessOf(wholeFile(), start, data)),
    },
    setView: {
      operands: none,
      run(file, invoke, [view]) {
        invoke();
        files.get(file)!.view = checkView("check", view as FileView);
      },
    },
    setInfo: { operands: none },
    setSize: { operands: none },
    sync: { operands: none, run: completeTogether },
    close: { operands: none, run: completeTogether },
  });
  replaceMethod<ParallelFile>(prototype, Symbol.dispose, completeRequests);
}
