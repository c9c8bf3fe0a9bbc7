import { testRankChecks } from "../support/rank_checks.ts";

testRankChecks("wrong arguments", import.meta.resolve("./programs/arguments.ts"), 3);
