;; One queue of cells for each ordered pair of threads: one writer, one reader, no lock, no bound.
;; queues.ts describes the exports, and cells.ts the layout.
(module
  (import "job" "heap" (memory MAX_PAGES MAX_PAGES shared))
  (import "job" "thread" (global $thread i32))
  (import "job" "threads" (global $threads i32))
  (import "job" "fenced" (global $fenced i32))
  ;; This thread's ends of its queues with thread 0. Those before them stand for any thread.
  (import "job" "ends" (global $ends i32))
  (import "job" "allocBlock" (func $allocBlock (param i32 i32) (result i32)))
  (import "job" "freeBlock" (func $freeBlock (param i32 i32 i32)))
  (import "job" "wake" (func $wake (param i32)))
  ;; Where the next search begins, so that a sender who never pauses cannot starve the others.
  (global $nextPeer (mut i32) (i32.const 0))

  (func $endsWith (param $peer i32) (result i32)
    (i32.add (global.get $ends) (i32.mul (local.get $peer) (i32.const ENDS_BYTES))))

  ;; Links a segment of empty cells to a queue, and returns the first.
  (func $grow (param $ends i32) (param $limit i32) (result i32)
    (local $segment i32) (local $cell i32)
    (local.set $segment (call $allocBlock (i32.const SEGMENT_BYTES) (local.get $limit)))
    (loop $next
      (i32.store offset=HEAD (i32.add (local.get $segment) (local.get $cell)) (i32.const 0))
      (br_if $next (i32.le_u
        (local.tee $cell (i32.add (local.get $cell) (i32.const CELL_BYTES))) (i32.const LINK))))
    (i32.atomic.store (i32.load offset=WRITE_AT (local.get $ends)) (local.get $segment))
    (i32.store offset=WRITE_AT (local.get $ends) (local.get $segment))
    (i32.store offset=WRITE_END (local.get $ends) (i32.add (local.get $segment) (i32.const LINK)))
    (local.get $segment))

  (func (export "reserve") (param $to i32) (param $bytes i32) (param $limit i32) (result i32)
    (local $ends i32) (local $cell i32) (local $block i32)
    (local.set $ends (call $endsWith (local.get $to)))
    (local.set $cell (i32.load offset=WRITE_AT (local.get $ends)))
    (if (i32.eq (local.get $cell) (i32.load offset=WRITE_END (local.get $ends)))
      (then (local.set $cell (call $grow (local.get $ends) (local.get $limit)))))
    (if (i32.le_u (local.get $bytes) (i32.const INLINE_BYTES))
      (then (return (i32.add (local.get $cell) (i32.const INLINE)))))
    (call $allocBlock (local.get $bytes) (local.get $limit)))

  (func (export "publish")
    (param $to i32) (param $context i32) (param $tag i32) (param $head i32) (param $payload i32)
    (local $ends i32) (local $cell i32)
    (local.set $ends (call $endsWith (local.get $to)))
    (local.set $cell (i32.load offset=WRITE_AT (local.get $ends)))
    (i32.store offset=WRITE_AT (local.get $ends) (i32.add (local.get $cell) (i32.const CELL_BYTES)))
    (if (i32.ne (local.get $payload) (i32.add (local.get $cell) (i32.const INLINE)))
      (then (i32.store offset=BLOCK (local.get $cell) (local.get $payload))))
    (i32.store offset=CONTEXT (local.get $cell) (local.get $context))
    (i32.store offset=TAG (local.get $cell) (local.get $tag))
    (i32.store offset=FROM (local.get $cell) (global.get $thread))
    (if (global.get $fenced)
      (then (i32.atomic.store offset=HEAD (local.get $cell) (local.get $head)))
      (else (i32.store offset=HEAD (local.get $cell) (local.get $head))))
    (if (i32.atomic.load offset=THREADS (i32.mul (local.get $to) (i32.const THREAD_BYTES)))
      (then (call $wake (local.get $to)))))

  (func (export "take") (param $glances i32) (result i32)
    (local $peer i32) (local $ends i32) (local $any i32) (local $cell i32) (local $head i32)
    (local.set $any (i32.load offset=WANTED (call $endsWith (i32.const -1))))
    (local.set $glances (i32.add (local.get $glances) (global.get $threads)))
    (local.set $peer (global.get $nextPeer))
    (loop $look
      (if (i32.eq (local.get $peer) (global.get $threads)) (then (local.set $peer (i32.const 0))))
      (local.set $ends
        (i32.add (global.get $ends) (i32.mul (local.get $peer) (i32.const ENDS_BYTES))))
      (if (i32.or (local.get $any) (i32.load offset=WANTED (local.get $ends)))
        (then
          (local.set $cell (i32.load offset=READ_AT (local.get $ends)))
          (local.set $head (i32.atomic.load offset=HEAD (local.get $cell)))
          (if (i32.and (local.get $head) (i32.const 63))
            (then
              (i32.store offset=READ_AT (local.get $ends)
                (i32.add (local.get $cell) (i32.const CELL_BYTES)))
              (global.set $nextPeer (i32.add (local.get $peer) (i32.const 1)))
              (return (local.get $cell))))
          (if (local.get $head)
            (then
              (call $follow (local.get $ends) (local.get $peer) (local.get $head))
              (br $look)))))
      (local.set $peer (i32.add (local.get $peer) (i32.const 1)))
      (br_if $look (local.tee $glances (i32.sub (local.get $glances) (i32.const 1)))))
    (i32.const 0))

  ;; Goes on to the next segment, and gives the last back to its writer.
  (func $follow (param $ends i32) (param $from i32) (param $segment i32)
    (local $last i32)
    (if (local.tee $last (i32.load offset=READ_SEGMENT (local.get $ends)))
      (then (call $freeBlock (local.get $last) (i32.const SEGMENT_BYTES) (local.get $from))))
    (i32.store offset=READ_SEGMENT (local.get $ends) (local.get $segment))
    (i32.store offset=READ_AT (local.get $ends) (local.get $segment))))
