;; The two halves of a meeting on a board, in a third of the instructions that JavaScript needs.
;; A slot begins with its round, then the signature's word, detail, index and length.
(module
  (import "job" "heap" (memory 32767 32767 shared))
  ;; Signs a slot and publishes it. Returns the word at $watchers, as it is afterwards.
  (func (export "post")
    (param $slot i32) (param $round i32) (param $word i32) (param $detail i32) (param $index i32)
    (param $length f64) (param $watchers i32) (result i32)
    (i32.store offset=4 (local.get $slot) (local.get $word))
    (i32.store offset=8 (local.get $slot) (local.get $detail))
    (i32.store offset=12 (local.get $slot) (local.get $index))
    (f64.store offset=16 (local.get $slot) (local.get $length))
    (i32.atomic.store (local.get $slot) (local.get $round))
    (i32.atomic.load (local.get $watchers)))
  ;; Looks at the slots from $slot up to $end, and returns the first that is not yet of $round after
  ;; $glances more looks, or is signed differently from $ours. Returns 0 if there is none.
  (func (export "firstAmiss")
    (param $slot i32) (param $end i32) (param $stride i32) (param $ours i32) (param $round i32)
    (param $glances i32) (result i32)
    (loop $look
      (if (i32.ne (local.get $slot) (local.get $ours))
        (then
          (if (i32.ne (i32.atomic.load (local.get $slot)) (local.get $round))
            (then
              (local.set $glances (i32.sub (local.get $glances) (i32.const 1)))
              (br_if $look (i32.ge_s (local.get $glances) (i32.const 0)))
              (return (local.get $slot))))
          (if (v128.any_true
                (v128.xor (v128.load offset=4 (local.get $slot)) (v128.load offset=4 (local.get $ours))))
            (then (return (local.get $slot))))
          (if (i32.ne (i32.load offset=20 (local.get $slot)) (i32.load offset=20 (local.get $ours)))
            (then (return (local.get $slot))))))
      (local.set $slot (i32.add (local.get $slot) (local.get $stride)))
      (br_if $look (i32.lt_u (local.get $slot) (local.get $end))))
    (i32.const 0)))
