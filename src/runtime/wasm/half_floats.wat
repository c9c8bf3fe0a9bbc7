;; Float16 arithmetic, for which WebAssembly has no instructions: a part of the kernels' module.
;; A Float32 has more than twice the digits, so rounding to it first never changes a result.
;; No step makes a subnormal Float32, on which some processors are a hundred times slower.

;; Four halves, one in the low bits of each lane, as Float32.
(func $widen (param $halves v128) (result v128) (local $magnitude v128)
  (local.set $magnitude
    (i32x4.shl (v128.and (local.get $halves) (i32x4.splat (i32.const 0x7fff))) (i32.const 13)))
  (v128.or
    (i32x4.shl (v128.and (local.get $halves) (i32x4.splat (i32.const 0x8000))) (i32.const 16))
    (v128.bitselect
      ;; Subnormal: give it a leading 1, worth 2^-14, and subtract that again.
      (f32x4.sub
        (i32x4.add (local.get $magnitude) (i32x4.splat (i32.const 0x38800000)))
        (i32x4.splat (i32.const 0x38800000)))
      ;; Otherwise change the exponent's bias, and for infinity and NaN fill the exponent.
      (v128.or
        (i32x4.add (local.get $magnitude) (i32x4.splat (i32.const 0x38000000)))
        (v128.and
          (i32x4.gt_s (local.get $magnitude) (i32x4.splat (i32.const 0x0f7fffff)))
          (i32x4.splat (i32.const 0x7f800000))))
      (i32x4.lt_s (local.get $magnitude) (i32x4.splat (i32.const 0x00800000))))))

;; The reverse, rounding to the nearest, and ties to even.
(func $narrow (param $floats v128) (result v128) (local $magnitude v128)
  (local.set $magnitude (v128.and (local.get $floats) (i32x4.splat (i32.const 0x7fffffff))))
  (v128.or
    (v128.or
      (v128.and (i32x4.shr_u (local.get $floats) (i32.const 16)) (i32x4.splat (i32.const 0x8000)))
      ;; This bit turns infinity into NaN.
      (v128.and (f32x4.ne (local.get $floats) (local.get $floats)) (i32x4.splat (i32.const 0x200))))
    (v128.bitselect
      ;; Subnormal: adding 0.5 rounds it, and leaves it in the lowest bits.
      (i32x4.sub
        (f32x4.add (local.get $magnitude) (i32x4.splat (i32.const 0x3f000000)))
        (i32x4.splat (i32.const 0x3f000000)))
      ;; Otherwise change the bias, add just under half a unit, or half if it is odd, and cap it.
      (i32x4.min_s
        (i32x4.shr_u
          (i32x4.add
            (i32x4.sub (local.get $magnitude) (i32x4.splat (i32.const 0x37fff001)))
            (v128.and (i32x4.shr_u (local.get $magnitude) (i32.const 13)) (i32x4.splat (i32.const 1))))
          (i32.const 13))
        (i32x4.splat (i32.const 0x7c00)))
      (i32x4.lt_s (local.get $magnitude) (i32x4.splat (i32.const 0x38800000))))))
