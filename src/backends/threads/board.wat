;; Meeting on a board. board.ts describes the protocol and the exports, and slots.ts the layout.
;; $lane is always this rank's own.
(module
  (import "job" "heap" (memory MAX_PAGES MAX_PAGES shared))
  (import "job" "thread" (global $thread i32))
  (import "job" "fenced" (global $fenced i32))
  (import "job" "limit" (global $limit i32))
  (import "job" "folds" (table 0 funcref))
  (import "job" "allocBlock" (func $allocBlock (param i32 i32) (result i32)))
  (import "job" "freeBlock" (func $freeBlock (param i32 i32 i32)))
  (import "job" "wake" (func $wake (param $thread i32)))
  (import "job" "disagree" (func $disagree (param $lane i32) (param $rank i32) (param $round i32)))

  (type $fold (func (param $to i32) (param $left i32) (param $right i32) (param $bytes i32)))

  ;; Where in a lane the slot of a round is.
  (func $slotIn (param $round i32) (result i32)
    (i32.add (i32.const LANE_SLOTS) (i32.mul (i32.const SLOT_BYTES)
      (i32.rem_u (i32.shr_u (local.get $round) (i32.const 1)) (i32.const BOARD_SLOTS)))))

  (func $count (param $lane i32) (param $field i32) (param $by i32)
    (i32.store (local.tee $field (i32.add (local.get $lane) (local.get $field)))
      (i32.add (i32.load (local.get $field)) (local.get $by))))

  ;; Whether the ranks from $begin up to $end have all made $mark. Each must have signed as this did.
  (func $arrived
    (param $lane i32) (param $begin i32) (param $end i32) (param $mark i32) (param $glances i32)
    (result i32)
    (local $ours i32) (local $theirs i32) (local $ahead i32)
    (local.set $ours (call $slotIn (local.get $mark)))
    (local.set $theirs (i32.add (i32.add (local.get $ours) (i32.load offset=FIRST_LANE (local.get $lane)))
      (i32.mul (local.get $begin) (i32.const LANE_BYTES))))
    (local.set $ours (i32.add (local.get $ours) (local.get $lane)))
    (loop $look
      (if (i32.ge_s (local.get $begin) (local.get $end)) (then (return (i32.const 1))))
      (local.set $ahead (i32.sub (i32.atomic.load offset=MARK (local.get $theirs)) (local.get $mark)))
      (if (i32.ge_s (i32.add (local.get $ahead) (i32.and (local.get $mark) (i32.const 1))) (i32.const 0))
        (then
          (if (v128.any_true (v128.xor
                (v128.load offset=WORD (local.get $theirs)) (v128.load offset=WORD (local.get $ours))))
            (then (call $disagree (local.get $lane) (local.get $begin) (local.get $mark))))
          (if (i32.ge_s (local.get $ahead) (i32.const 0))
            (then
              (local.set $begin (i32.add (local.get $begin) (i32.const 1)))
              (local.set $theirs (i32.add (local.get $theirs) (i32.const LANE_BYTES)))
              (br $look)))))
      (br_if $look (i32.ge_s (local.tee $glances (i32.sub (local.get $glances) (i32.const 1))) (i32.const 0))))
    (i32.store offset=AWAITED_MARK (local.get $lane) (local.get $mark))
    (i32.store offset=AWAITED_BEGIN (local.get $lane) (local.get $begin))
    (i32.store offset=AWAITED_END (local.get $lane) (local.get $end))
    (i32.const 0))

  ;; Checks every rank's post in each round, until this rank is no more than $lag ahead of that.
  (func $catchUp (export "catchUp") (param $lane i32) (param $lag i32) (param $glances i32) (result i32)
    (local $checked i32)
    (loop $next
      (local.set $checked (i32.load offset=CHECKED (local.get $lane)))
      (if (i32.le_s (i32.sub (i32.load offset=ROUND (local.get $lane)) (local.get $checked)) (local.get $lag))
        (then (return (i32.const 1))))
      (local.set $checked (i32.add (local.get $checked) (i32.const 2)))
      (if (call $arrived (local.get $lane) (i32.const 0) (i32.load offset=SIZE (local.get $lane))
            (local.get $checked) (local.get $glances))
        (then
          (i32.store offset=CHECKED (local.get $lane) (local.get $checked))
          (call $count (local.get $lane) (i32.const MOVES) (i32.const 1))
          (br $next))))
    (i32.const 0))

  ;; Frees the blocks of a lane's payloads in the rounds before $end.
  (func $release (export "release") (param $lane i32) (param $end i32) (param $owner i32)
    (local $round i32) (local $slot i32) (local $bytes i32)
    (loop $next
      (local.set $round (i32.add (i32.load offset=RELEASED (local.get $lane)) (i32.const 2)))
      (if (i32.ge_s (i32.sub (local.get $round) (local.get $end)) (i32.const 0)) (then (return)))
      (i32.store offset=RELEASED (local.get $lane) (local.get $round))
      (local.set $slot (i32.add (local.get $lane) (call $slotIn (local.get $round))))
      (local.set $bytes (i32.load offset=PAYLOAD_BYTES (local.get $slot)))
      (if (i32.gt_u (local.get $bytes) (i32.const INLINE_BYTES))
        (then (call $freeBlock
          (i32.load offset=PAYLOAD (local.get $slot)) (local.get $bytes) (local.get $owner))))
      (br $next)))

  (func (export "claim") (param $lane i32) (param $bytes i32) (param $glances i32) (result i32)
    (local $payload i32)
    ;; Rounds go up by 2, so this is half the ring. A quarter is checked at once, which lets the
    ;; processor fetch those slots together.
    (if (i32.ge_s (i32.sub (i32.load offset=ROUND (local.get $lane)) (i32.load offset=CHECKED (local.get $lane)))
          (i32.const BOARD_SLOTS))
      (then
        (if (i32.eqz (call $catchUp
              (local.get $lane) (i32.shr_u (i32.const BOARD_SLOTS) (i32.const 1)) (local.get $glances)))
          (then (return (i32.const 0))))))
    (call $release (local.get $lane) (i32.load offset=CHECKED (local.get $lane)) (global.get $thread))
    (local.set $payload
      (if (result i32) (i32.gt_u (local.get $bytes) (i32.const INLINE_BYTES))
        (then (call $allocBlock (local.get $bytes) (global.get $limit)))
        (else (i32.add (i32.add (local.get $lane) (i32.const INLINE))
          (call $slotIn (i32.add (i32.load offset=ROUND (local.get $lane)) (i32.const 2)))))))
    (i32.store offset=CLAIM (local.get $lane) (local.get $payload))
    (i32.store offset=CLAIM_BYTES (local.get $lane) (local.get $bytes))
    (local.get $payload))

  (func $mark (export "mark") (param $lane i32) (param $stage i32)
    (local $round i32) (local $slot i32)
    (local.set $round (i32.load offset=ROUND (local.get $lane)))
    (local.set $slot (i32.add (local.get $lane) (call $slotIn (local.get $round))))
    (local.set $round (i32.add (local.get $round) (local.get $stage)))
    (if (global.get $fenced)
      (then (i32.atomic.store offset=MARK (local.get $slot) (local.get $round)))
      (else (i32.store offset=MARK (local.get $slot) (local.get $round))))
    (call $count (local.get $lane) (i32.const MOVES) (i32.const 1))
    (if (i32.atomic.load offset=WATCHERS (i32.load offset=FIRST_LANE (local.get $lane)))
      (then (call $wakeWatchers (local.get $lane)))))

  (func (export "watch") (param $lane i32)
    (if (i32.eqz (i32.atomic.rmw.xchg offset=WATCHING (local.get $lane) (i32.const 1)))
      (then (drop (i32.atomic.rmw.add offset=WATCHERS
        (i32.load offset=FIRST_LANE (local.get $lane)) (i32.const 1))))))

  ;; Wakes the watching ranks that await no more marks, so that each sleeps only once in a round.
  (func $wakeWatchers (param $lane i32)
    (local $first i32) (local $left i32) (local $mark i32) (local $rank i32) (local $end i32)
    ;; A rank that has been found not to have made $lackedMark, which most watchers then await too.
    (local $lacking i32) (local $lackedMark i32)
    (local.set $left (i32.load offset=SIZE (local.get $lane)))
    (local.set $lane (local.tee $first (i32.load offset=FIRST_LANE (local.get $lane))))
    (local.set $lacking (i32.const -1))
    ;; Of two ranks that mark at once, one must see the other's.
    (atomic.fence)
    (loop $nextLane
      (block $done
        (br_if $done (i32.eqz (i32.atomic.load offset=WATCHING (local.get $lane))))
        (local.set $mark (i32.load offset=AWAITED_MARK (local.get $lane)))
        (local.set $rank (i32.load offset=AWAITED_BEGIN (local.get $lane)))
        (local.set $end (i32.load offset=AWAITED_END (local.get $lane)))
        (br_if $done (i32.and (i32.eq (local.get $mark) (local.get $lackedMark))
          (i32.and (i32.ge_s (local.get $lacking) (local.get $rank)) (i32.lt_s (local.get $lacking) (local.get $end)))))
        (loop $nextRank
          (if (i32.lt_s (i32.sub (i32.atomic.load offset=MARK (i32.add (call $slotIn (local.get $mark))
                (i32.add (local.get $first) (i32.mul (local.get $rank) (i32.const LANE_BYTES)))))
                (local.get $mark)) (i32.const 0))
            (then
              (local.set $lacking (local.get $rank))
              (local.set $lackedMark (local.get $mark))
              (br $done)))
          (br_if $nextRank (i32.lt_s (local.tee $rank (i32.add (local.get $rank) (i32.const 1))) (local.get $end))))
        (br_if $done (i32.eqz (i32.atomic.rmw.xchg offset=WATCHING (local.get $lane) (i32.const 0))))
        (drop (i32.atomic.rmw.sub offset=WATCHERS (local.get $first) (i32.const 1)))
        (call $wake (i32.load offset=THREAD (local.get $lane))))
      (local.set $lane (i32.add (local.get $lane) (i32.const LANE_BYTES)))
      (br_if $nextLane (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))

  (func (export "post")
    (param $lane i32) (param $count i32) (param $word i32) (param $detail i32) (param $length f64)
    (local $slot i32)
    (call $count (local.get $lane) (i32.const ROUND) (i32.const 2))
    (local.set $slot (i32.add (local.get $lane) (call $slotIn (i32.load offset=ROUND (local.get $lane)))))
    (i32.store offset=PAYLOAD (local.get $slot) (i32.load offset=CLAIM (local.get $lane)))
    (i32.store offset=PAYLOAD_BYTES (local.get $slot) (i32.load offset=CLAIM_BYTES (local.get $lane)))
    (i32.store offset=COUNT (local.get $slot) (local.get $count))
    (i32.store offset=WORD (local.get $slot) (local.get $word))
    (i32.store offset=DETAIL (local.get $slot) (local.get $detail))
    (f64.store offset=LENGTH (local.get $slot) (local.get $length))
    (call $mark (local.get $lane) (i32.const POSTED)))

  (func (export "collect")
    (param $lane i32) (param $begin i32) (param $end i32) (param $stage i32) (param $glances i32)
    (result i32)
    (local $round i32)
    (local.set $round (i32.load offset=ROUND (local.get $lane)))
    ;; A wait for everyone's post is the whole check, which otherwise is left for a later round.
    (if (i32.eqz
          (if (result i32) (i32.or (local.get $stage)
                (i32.sub (i32.load offset=SIZE (local.get $lane)) (i32.sub (local.get $end) (local.get $begin))))
            (then (call $arrived (local.get $lane) (local.get $begin) (local.get $end)
              (i32.add (local.get $round) (local.get $stage)) (local.get $glances)))
            (else (call $catchUp (local.get $lane) (i32.const 0) (local.get $glances)))))
      (then (return (i32.const 0))))
    (call $count (local.get $lane) (i32.const MOVES) (i32.const 1))
    (i32.add (i32.load offset=FIRST_LANE (local.get $lane)) (call $slotIn (local.get $round))))

  (func (export "fold")
    (param $first i32) (param $end i32) (param $offset i32) (param $bytes i32) (param $to i32)
    (param $word i32) (result i32)
    (local $total i32) (local $reduction i32) (local $type i32)
    (local.set $type (i32.and (i32.shr_u (local.get $word) (i32.const TYPE_SHIFT)) (i32.const 15)))
    (local.set $reduction
      (i32.sub (i32.and (i32.shr_u (local.get $word) (i32.const REDUCTION_SHIFT)) (i32.const 15)) (i32.const 1)))
    (local.set $total (i32.add (i32.load offset=PAYLOAD (local.get $first)) (local.get $offset)))
    (if (i32.eq (local.get $end) (i32.const 1))
      (then
        ;; One operand is the result, but a logical one is made 0 or 1 by an "or" with itself.
        (if (i32.gt_u (i32.sub (local.get $reduction) (i32.const LAND_CODE)) (i32.const 2))
          (then (return (local.get $total))))
        (local.set $reduction (i32.const LOR_CODE))
        (local.set $first (i32.sub (local.get $first) (i32.const LANE_BYTES)))))
    (loop $next
      (local.set $first (i32.add (local.get $first) (i32.const LANE_BYTES)))
      (call_indirect (type $fold) (local.get $to) (local.get $total)
        (i32.add (i32.load offset=PAYLOAD (local.get $first)) (local.get $offset)) (local.get $bytes)
        (i32.shl (i32.or (i32.shl (local.get $type) (i32.const 4)) (local.get $reduction)) (i32.const 1)))
      (local.set $total (local.get $to))
      (br_if $next (i32.gt_s (local.tee $end (i32.sub (local.get $end) (i32.const 1))) (i32.const 1))))
    (local.get $to)))
