// The checker: it wraps the library's public methods and each communicator's channel. Only a rank of
// a checked job loads this folder, so the others pay nothing.

import type { RankBackend } from "../backends/backend.ts";
import type { Context } from "../comm/context.ts";
import { MpiError } from "../core/errors.ts";
import { lookout } from "../runtime/deadlock.ts";
import { mail } from "../runtime/deadlock_report.ts";
import { clock } from "./clock.ts";
import { unwatched, watchContexts } from "./contexts.ts";
import { addUp, conveneCouncil } from "./council.ts";
import { watchFiles } from "./files.ts";
import { watchKinds } from "./kinds.ts";
import { auditRest, countUnaudited } from "./ledger.ts";
import { TreeLookout } from "./lookout.ts";
import { watchMessages } from "./messages.ts";
import { closeNotes, openNotes } from "./notes.ts";
import { refuseForgotten, watchFreeing } from "./obligations.ts";
import { forgetPaths } from "./paths.ts";
import { watchRequests } from "./requests.ts";
import { findUnreceived, forgetRoutes, latestMail, messages } from "./routes.ts";
import { refuseOpenAccesses } from "./watched_window.ts";
import { watchWindows } from "./windows.ts";

export class Checker {
  readonly #backend: RankBackend;
  #council: Context | undefined;
  #lookout: TreeLookout | undefined;

  /** Make it before this thread's first communicator. */
  constructor(backend: RankBackend) {
    this.#backend = backend;
    watchContexts();
    watchKinds();
    watchFreeing();
    watchRequests();
    watchMessages();
    watchFiles();
    watchWindows();
    mail.latest = latestMail;
  }

  /** Collective, before the rank's function. */
  beginCall(world: Context): void {
    const { soundings } = this.#backend, { rank, size } = world;
    if (world.channel.backend === "mpi" && !soundings) {
      throw new MpiError(
        "UNSUPPORTED",
        'Cannot check: every rank must be mpi4deno\'s, but the job has others or says peers: "any"; run it without check',
      );
    }
    // A pool's failed call frees every communicator but the world.
    if (!this.#council || this.#council.freed) {
      this.#council = unwatched(() => conveneCouncil(world));
      clock.reset(size);
    }
    forgetRoutes();
    forgetPaths(this.#council);
    openNotes(this.#council.channel);
    lookout.posted = this.#lookout ??= soundings && new TreeLookout(soundings, rank, size);
  }

  /** Collective, once the rank's function has returned. */
  endCall(isLast: boolean): void {
    const council = this.#council!;
    refuseForgotten();
    const [unreceived = 0, unaudited = 0] = addUp(council, messages.balance, countUnaudited());
    lookout.posted = undefined;
    if (unaudited > 0) auditRest(council);
    if (unreceived > 0) throw findUnreceived(council, unreceived);
    refuseOpenAccesses(isLast);
    closeNotes();
  }
}
