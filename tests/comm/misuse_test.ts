import { testRankChecks } from "../support/rank_checks.ts";

testRankChecks("options and buffers", import.meta.resolve("./programs/misuse.ts"), 2);
