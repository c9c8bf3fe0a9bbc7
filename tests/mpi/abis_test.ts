// Has the C++ compiler describe each library's own header, and compares the bindings with that.
import { assert, assertEquals } from "@std/assert";
import { join } from "node:path";
import * as abis from "../../ffi/mpi/abis.ts";
import { symbolsFor } from "../../ffi/mpi/symbols.ts";
import { testUnless } from "../support/skip.ts";
import { run, succeeded, tempDir } from "../support/subprocess.ts";
import { type Library, MPICH, OPEN_MPI, STANDARD_ABI } from "./libraries.ts";

const PRELUDE = `
#include <cstddef>
#include <cstdio>
#include <type_traits>
#define TEXT(x) #x
#define EXPANDED(x) TEXT(x)
template <class T> const char *kind() {
  return std::is_pointer<T>::value ? "pointer" : sizeof(T) == 4 ? "i32" : "i64";
}
template <class... A> void signature(const char *name, int (*)(A...)) {
  printf("%s=", name);
  (printf("%s ", kind<A>()), ...);
  puts("");
}`;

async function describeHeader(library: Library, statements: string[]) {
  using directory = tempDir();
  const [source, program] = ["header.cc", "header"].map((name) => join(directory.path, name));
  const header = library.standard ? "mpi_abi.h" : "mpi.h";
  const main = `int main() {\n${statements.join("\n")}\n}`;
  await Deno.writeTextFile(source, `#include <${header}>\n${PRELUDE}\n${main}`);
  const flags = ["-std=c++17", "-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"];
  const include = `-I${library.install.prefix}/include`;
  succeeded(await run(Deno.env.get("CXX") ?? "c++", [...flags, include, source, "-o", program]));
  const { stdout } = succeeded(await run(program, []));
  return Object.fromEntries(stdout.trim().split("\n").map((line) => line.trim().split("=")));
}

const cases = [
  [OPEN_MPI, abis.OPEN_MPI],
  [MPICH, abis.MPICH],
  [STANDARD_ABI, abis.STANDARD],
] as const;

for (const [library, abi] of cases) {
  testUnless(library.missing, `the bindings agree with the header of ${library.name}`, async () => {
    const statements: string[] = [];
    const expected: Record<string, string> = {};
    const expectNumber = (expression: string, value: number) => {
      statements.push(`printf("${expression}=%ld\\n", (long)(${expression}));`);
      expected[expression] = String(value);
    };

    for (const [name, values] of Object.entries({ ...abis.INTEGERS, ...abis.HANDLES })) {
      const value = values[abi.column];
      if (typeof value === "number") expectNumber(`MPI_${name}`, value);
      else {
        const text = `EXPANDED(MPI_${name})`;
        statements.push(`printf("${name}=%d\\n", !!__builtin_strstr(${text}, "(${value})"));`);
        expected[name] = "1";
      }
    }
    expectNumber("offsetof(MPI_Status, MPI_SOURCE)", 4 * abi.status.source);
    expectNumber("offsetof(MPI_Status, MPI_TAG)", 4 * abi.status.tag);
    expectNumber("offsetof(MPI_Status, MPI_ERROR)", 4 * abi.status.error);
    expectNumber("sizeof(MPI_Status)", 4 * abi.status.size);
    expectNumber("sizeof(MPI_Request)", abi.handleType === "i32" ? 4 : 8);
    expectNumber("sizeof(MPI_Aint) + sizeof(MPI_Count)", 16);
    expectNumber(`MPI_MAX_ERROR_STRING < ${abis.MAX_ERROR_STRING + 1}`, 1);
    expectNumber(`MPI_MAX_LIBRARY_VERSION_STRING < ${abis.MAX_LIBRARY_VERSION_STRING + 1}`, 1);

    for (const [key, { parameters, name = key }] of Object.entries(symbolsFor(abi))) {
      if (name.startsWith("MPIX_") || (name.endsWith("_c") && abi === abis.OPEN_MPI)) continue;
      statements.push(`signature("${key}", (decltype(&${name}))nullptr);`);
      expected[key] = parameters.join(" ").replaceAll("buffer", "pointer");
    }

    assert(statements.length > 100);
    assertEquals(await describeHeader(library, statements), expected);
  });
}
