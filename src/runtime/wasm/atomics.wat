;; Sequentially consistent operations on 32-bit words of the heap, by byte offset.
;; V8 inlines these into optimized JavaScript, whereas each Atomics call costs 26 ns.
(module
  (import "job" "heap" (memory 32767 32767 shared))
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
  ;; Reads a word until it is no longer $old, at most $times more, and returns what it last held.
  (func (export "spinWhile") (param $at i32) (param $old i32) (param $times i32) (result i32)
    (local $value i32)
    (loop $again
      (local.set $value (i32.atomic.load (local.get $at)))
      (br_if $again (i32.and
        (i32.eq (local.get $value) (local.get $old))
        (i32.ge_s (local.tee $times (i32.sub (local.get $times) (i32.const 1))) (i32.const 0)))))
    (local.get $value)))
