import { testRankChecks } from "../support/rank_checks.ts";

await testRankChecks(import.meta.resolve("./programs/arguments.ts"), { ranks: 3 });
