;; Adds Float64 values into a fixed-point number that is wide enough for all of them (Neal, 2015).
;; Limb k is a signed 64-bit word worth 2^(32k - 1075). Its upper half is room for carries.
(module
  (import "job" "heap" (memory MAX_PAGES MAX_PAGES shared))

  ;; Adds terms, each of which changes a limb by up to 2^52. Returns the sum of those that are not finite, or 0.
  (func (export "addTerms") (param $limbs i32) (param $at i32) (param $end i32) (result f64)
    (local $bits i64) (local $mantissa i64) (local $sign i64) (local $shift i64)
    (local $exponent i32) (local $limb i32) (local $others f64)
    (loop $next
      (local.set $bits (i64.load (local.get $at)))
      (local.set $exponent
        (i32.wrap_i64 (i64.shr_u (i64.shl (local.get $bits) (i64.const 1)) (i64.const 53))))
      ;; A subnormal has no leading one, but is worth double at exponent 0.
      (local.set $mantissa (i64.and (local.get $bits) (i64.const 0xfffffffffffff)))
      (local.set $mantissa (i64.add (local.get $mantissa)
        (select (i64.const 0x10000000000000) (local.get $mantissa) (local.get $exponent))))
      (local.set $sign (i64.shr_s (local.get $bits) (i64.const 63)))
      (local.set $mantissa
        (i64.sub (i64.xor (local.get $mantissa) (local.get $sign)) (local.get $sign)))
      (if (i32.eq (local.get $exponent) (i32.const 0x7ff))
        (then (local.set $others
          (f64.add (local.get $others) (f64.reinterpret_i64 (local.get $bits))))))
      (local.set $shift (i64.extend_i32_u (i32.and (local.get $exponent) (i32.const 31))))
      (local.set $limb (i32.add (local.get $limbs)
        (i32.shl (i32.shr_u (local.get $exponent) (i32.const 5)) (i32.const 3))))
      (i64.store offset=8 (local.get $limb) (i64.add (i64.load offset=8 (local.get $limb))
        (i64.shr_s (local.get $mantissa) (i64.sub (i64.const 32) (local.get $shift)))))
      (i64.store (local.get $limb) (i64.add (i64.load (local.get $limb))
        (i64.extend_i32_u (i32.shl (i32.wrap_i64 (local.get $mantissa)) (local.get $exponent)))))
      (br_if $next
        (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end))))
    (local.get $others))

  ;; The greatest magnitude among the terms, four at a time. NaN is passed over.
  (func (export "greatest") (param $at i32) (param $end i32) (result f64)
    (local $even v128) (local $odd v128)
    (loop $next
      (local.set $even (f64x2.pmax (local.get $even) (f64x2.abs (v128.load (local.get $at)))))
      (local.set $odd
        (f64x2.pmax (local.get $odd) (f64x2.abs (v128.load offset=16 (local.get $at)))))
      (br_if $next
        (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 32))) (local.get $end))))
    (local.set $even (f64x2.pmax (local.get $even) (local.get $odd)))
    (f64.max (f64x2.extract_lane 0 (local.get $even)) (f64x2.extract_lane 1 (local.get $even))))

  ;; Takes each term's upper 80 bits or so off it, in two slices whose sums are exact (Rump, 2008),
  ;; and stores those four sums at $sums. $ceiling is at least 2048 times any term. Returns whether
  ;; anything is left of the terms.
  (func (export "skim") (param $sums i32) (param $at i32) (param $end i32) (param $ceiling f64)
    (result i32)
    (local $high v128) (local $low v128) (local $highs v128) (local $lows v128)
    (local $term v128) (local $slice v128) (local $left v128)
    (local.set $high (f64x2.splat (local.get $ceiling)))
    (local.set $low (f64x2.splat (f64.mul (local.get $ceiling) (f64.const 0x1p-41))))
    (loop $next
      (local.set $term (v128.load (local.get $at)))
      (local.set $slice (f64x2.sub (f64x2.add (local.get $term) (local.get $high)) (local.get $high)))
      (local.set $highs (f64x2.add (local.get $highs) (local.get $slice)))
      (local.set $term (f64x2.sub (local.get $term) (local.get $slice)))
      (local.set $slice (f64x2.sub (f64x2.add (local.get $term) (local.get $low)) (local.get $low)))
      (local.set $lows (f64x2.add (local.get $lows) (local.get $slice)))
      (local.set $term (f64x2.sub (local.get $term) (local.get $slice)))
      (v128.store (local.get $at) (local.get $term))
      (local.set $left (v128.or (local.get $left) (local.get $term)))
      (br_if $next
        (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 16))) (local.get $end))))
    (v128.store (local.get $sums) (local.get $highs))
    (v128.store offset=16 (local.get $sums) (local.get $lows))
    (v128.any_true (i64x2.shl (local.get $left) (i32.const 1))))

  ;; Leaves each limb a signed 32-bit number, so that those above a negative sum are 0 too.
  (func (export "carry") (param $at i32) (param $end i32)
    (local $limb i64) (local $carry i64)
    (loop $next
      (local.set $limb (i64.add (i64.load (local.get $at)) (local.get $carry)))
      (i64.store (local.get $at) (i64.extend32_s (local.get $limb)))
      (local.set $carry (i64.shr_s
        (i64.sub (local.get $limb) (i64.extend32_s (local.get $limb))) (i64.const 32)))
      (br_if $next
        (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end)))))

  ;; Turns Float32 values into Float64 ones, two at a time.
  (func (export "widen") (param $to i32) (param $at i32) (param $end i32)
    (loop $next
      (v128.store (local.get $to) (f64x2.promote_low_f32x4 (v128.load64_zero (local.get $at))))
      (local.set $to (i32.add (local.get $to) (i32.const 16)))
      (br_if $next
        (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 8))) (local.get $end))))))
