// The ways in which a program sees a request end.

import { MpiRequest } from "../runtime/request.ts";
import { see } from "./obligations.ts";
import { replaceMethod } from "./wrapping.ts";

export function watchRequests(): void {
  const { prototype } = MpiRequest;
  // `waitAny` and `completed` end in `wait`.
  for (const name of ["wait", "test", "cancel"]) {
    replaceMethod<MpiRequest>(prototype, name, (request, invoke, _args, method) => {
      let result: unknown;
      try {
        return result = invoke();
      } finally {
        if (result !== false) see(request, method);
      }
    });
  }
  replaceMethod(MpiRequest, "waitAll", (_class, invoke, [requests], method) => {
    try {
      return invoke();
    } finally {
      if (Array.isArray(requests)) { for (const request of requests) see(request, method); }
    }
  });

  const thenOf = Object.getOwnPropertyDescriptor(prototype, "then")!.get!;
  Object.defineProperty(prototype, "then", {
    get(this: MpiRequest): MpiRequest["then"] {
      const then: MpiRequest["then"] = thenOf.call(this);
      // A request that fails is waited for inside the library's own promise.
      return (onFulfilled, onRejected) =>
        then((value) => (see(this), value)).then(onFulfilled, onRejected);
    },
  });
  prototype.catch = function (onRejected) {
    return this.then(undefined, onRejected);
  };
  prototype.finally = function (onFinally) {
    return this.then().finally(onFinally);
  };
}
