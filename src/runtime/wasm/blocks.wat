;; The quick part of blocks.ts. A free block's first word is the next in its list. A list is only
;; ever taken whole, so a stale top cannot be mistaken for a new one, and any thread may take it.
(module
  (import "job" "heap" (memory MAX_PAGES MAX_PAGES shared))
  (import "job" "record" (global $record i32))
  (import "job" "newBlock" (func $newBlock (param $sizeClass i32) (param $limit i32) (result i32)))

  ;; The base-2 logarithm of the size of a block that holds $bytes.
  (func $sizeClass (param $bytes i32) (result i32)
    (i32.sub (i32.const 32)
      (i32.clz (i32.or (i32.sub (local.get $bytes) (i32.const 1)) (i32.const 127)))))

  (func (export "allocBlock") (param $bytes i32) (param $limit i32) (result i32)
    (local $sizeClass i32) (local $lists i32) (local $block i32)
    (local.set $sizeClass (call $sizeClass (local.get $bytes)))
    (local.set $lists (i32.add (global.get $record) (i32.shl (local.get $sizeClass) (i32.const 2))))
    (local.set $block (i32.atomic.rmw.xchg offset=FREE_BLOCKS (local.get $lists) (i32.const 0)))
    (if (i32.eqz (local.get $block))
      (then (local.set $block
        (i32.atomic.rmw.xchg offset=RETURNED_BLOCKS (local.get $lists) (i32.const 0)))))
    (if (i32.eqz (local.get $block))
      (then (return (call $newBlock (local.get $sizeClass) (local.get $limit)))))
    (i32.atomic.store offset=FREE_BLOCKS (local.get $lists) (i32.load (local.get $block)))
    (local.get $block))

  (func (export "freeBlock") (param $block i32) (param $bytes i32) (param $owner i32)
    (local $list i32) (local $top i32)
    (local.set $list (i32.add (i32.mul (local.get $owner) (i32.const THREAD_BYTES))
      (i32.add (i32.shl (call $sizeClass (local.get $bytes)) (i32.const 2)) (i32.const THREADS))))
    (loop $again
      (i32.store (local.get $block) (local.get $top))
      (br_if $again (i32.ne (local.get $top) (local.tee $top
        (i32.atomic.rmw.cmpxchg offset=RETURNED_BLOCKS
          (local.get $list) (local.get $top) (local.get $block))))))))
