;; Operations on the heap, by byte offset. Those on words are sequentially consistent. V8 inlines
;; them into optimized JavaScript, where they take a third of the time of a call of Atomics.
(module
  (import "job" "heap" (memory MAX_PAGES MAX_PAGES shared))
  (func (export "load") (param $at i32) (result i32)
    (i32.atomic.load (local.get $at)))
  (func (export "store") (param $at i32) (param $value i32)
    (i32.atomic.store (local.get $at) (local.get $value)))
  (func (export "add") (param $at i32) (param $value i32) (result i32)
    (i32.atomic.rmw.add (local.get $at) (local.get $value)))
  (func (export "exchange") (param $at i32) (param $value i32) (result i32)
    (i32.atomic.rmw.xchg (local.get $at) (local.get $value)))
  (func (export "compareExchange") (param $at i32) (param $expected i32) (param $value i32) (result i32)
    (i32.atomic.rmw.cmpxchg (local.get $at) (local.get $expected) (local.get $value)))
  ;; Stores a word, and returns the word at $then as it is afterwards.
  (func (export "storeThenLoad") (param $at i32) (param $value i32) (param $then i32) (result i32)
    (i32.atomic.store (local.get $at) (local.get $value))
    (i32.atomic.load (local.get $then)))
  ;; Copies a few bytes, in whole vectors of 16. Returns $to.
  (func (export "copyShort") (param $to i32) (param $from i32) (param $bytes i32) (result i32)
    (local $done i32)
    (loop $next
      (v128.store (i32.add (local.get $to) (local.get $done))
        (v128.load (i32.add (local.get $from) (local.get $done))))
      (br_if $next
        (i32.lt_s (local.tee $done (i32.add (local.get $done) (i32.const 16))) (local.get $bytes))))
    (local.get $to)))
