// Generated from data_parallel.cu by `deno task generate:ptx`. Do not edit.
// SHA-256 of the source: 85cc874eab554bd207ce1e2b4a394e62dc1d3ae9f757ac7b7e2be1ee714c69f1
// Compiler: nvcc 13.0.88
// deno-fmt-ignore-file

export const PTX = `
.version 7.0
.target sm_70
.address_size 64
.visible .entry findErrors(
.param .u64 findErrors_param_0,
.param .u64 findErrors_param_1,
.param .u64 findErrors_param_2,
.param .u64 findErrors_param_3,
.param .u32 findErrors_param_4,
.param .u32 findErrors_param_5
)
{
.reg .pred %p<7>;
.reg .b32 %r<23>;
.reg .f64 %fd<37>;
.reg .b64 %rd<37>;
ld.param.u64 %rd18, [findErrors_param_0];
ld.param.u64 %rd16, [findErrors_param_1];
ld.param.u64 %rd19, [findErrors_param_2];
ld.param.u64 %rd17, [findErrors_param_3];
ld.param.u32 %r12, [findErrors_param_4];
ld.param.u32 %r11, [findErrors_param_5];
cvta.to.global.u64 %rd1, %rd19;
cvta.to.global.u64 %rd2, %rd18;
mov.u32 %r13, %ntid.x;
mov.u32 %r14, %ctaid.x;
mov.u32 %r15, %tid.x;
mad.lo.s32 %r1, %r14, %r13, %r15;
setp.ge.s32 %p1, %r1, %r12;
@%p1 bra $L__BB0_9;
setp.lt.s32 %p2, %r11, 1;
cvt.s64.s32 %rd3, %r1;
mov.f64 %fd36, 0d0000000000000000;
@%p2 bra $L__BB0_8;
cvt.s64.s32 %rd4, %r11;
and.b32 %r22, %r11, 3;
add.s32 %r17, %r11, -1;
setp.lt.u32 %p3, %r17, 3;
mov.f64 %fd36, 0d0000000000000000;
mov.u32 %r21, 0;
@%p3 bra $L__BB0_5;
sub.s32 %r20, %r11, %r22;
mul.lo.s64 %rd20, %rd4, %rd3;
shl.b64 %rd21, %rd20, 3;
add.s64 %rd22, %rd2, %rd21;
add.s64 %rd33, %rd22, 16;
mov.f64 %fd36, 0d0000000000000000;
mov.u32 %r21, 0;
mov.u64 %rd34, %rd1;
$L__BB0_4:
ld.global.f64 %fd12, [%rd34];
ld.global.f64 %fd13, [%rd33+-16];
mul.rn.f64 %fd14, %fd13, %fd12;
add.rn.f64 %fd15, %fd36, %fd14;
ld.global.f64 %fd16, [%rd34+8];
ld.global.f64 %fd17, [%rd33+-8];
mul.rn.f64 %fd18, %fd17, %fd16;
add.rn.f64 %fd19, %fd15, %fd18;
ld.global.f64 %fd20, [%rd34+16];
ld.global.f64 %fd21, [%rd33];
mul.rn.f64 %fd22, %fd21, %fd20;
add.rn.f64 %fd23, %fd19, %fd22;
ld.global.f64 %fd24, [%rd34+24];
ld.global.f64 %fd25, [%rd33+8];
mul.rn.f64 %fd26, %fd25, %fd24;
add.rn.f64 %fd36, %fd23, %fd26;
add.s32 %r21, %r21, 4;
add.s64 %rd34, %rd34, 32;
add.s64 %rd33, %rd33, 32;
add.s32 %r20, %r20, -4;
setp.ne.s32 %p4, %r20, 0;
@%p4 bra $L__BB0_4;
$L__BB0_5:
setp.eq.s32 %p5, %r22, 0;
@%p5 bra $L__BB0_8;
cvt.s64.s32 %rd23, %r21;
mul.wide.s32 %rd24, %r21, 8;
add.s64 %rd36, %rd1, %rd24;
mul.lo.s64 %rd25, %rd4, %rd3;
add.s64 %rd26, %rd25, %rd23;
shl.b64 %rd27, %rd26, 3;
add.s64 %rd35, %rd2, %rd27;
$L__BB0_7:
.pragma "nounroll";
ld.global.f64 %fd27, [%rd36];
ld.global.f64 %fd28, [%rd35];
mul.rn.f64 %fd29, %fd28, %fd27;
add.rn.f64 %fd36, %fd36, %fd29;
add.s64 %rd36, %rd36, 8;
add.s64 %rd35, %rd35, 8;
add.s32 %r22, %r22, -1;
setp.ne.s32 %p6, %r22, 0;
@%p6 bra $L__BB0_7;
$L__BB0_8:
cvta.to.global.u64 %rd28, %rd16;
shl.b64 %rd29, %rd3, 3;
add.s64 %rd30, %rd28, %rd29;
ld.global.f64 %fd30, [%rd30];
sub.rn.f64 %fd31, %fd36, %fd30;
cvta.to.global.u64 %rd31, %rd17;
add.s64 %rd32, %rd31, %rd29;
st.global.f64 [%rd32], %fd31;
$L__BB0_9:
ret;
}
.visible .entry findGradient(
.param .u64 findGradient_param_0,
.param .u64 findGradient_param_1,
.param .u64 findGradient_param_2,
.param .u32 findGradient_param_3,
.param .u32 findGradient_param_4,
.param .u32 findGradient_param_5
)
{
.reg .pred %p<7>;
.reg .b32 %r<24>;
.reg .f64 %fd<35>;
.reg .b64 %rd<36>;
ld.param.u64 %rd18, [findGradient_param_0];
ld.param.u64 %rd19, [findGradient_param_1];
ld.param.u64 %rd17, [findGradient_param_2];
ld.param.u32 %r13, [findGradient_param_3];
ld.param.u32 %r11, [findGradient_param_4];
ld.param.u32 %r12, [findGradient_param_5];
cvta.to.global.u64 %rd1, %rd19;
cvta.to.global.u64 %rd2, %rd18;
mov.u32 %r14, %ntid.x;
mov.u32 %r15, %ctaid.x;
mov.u32 %r16, %tid.x;
mad.lo.s32 %r1, %r15, %r14, %r16;
setp.ge.s32 %p1, %r1, %r13;
@%p1 bra $L__BB1_10;
setp.gt.s32 %p2, %r11, 0;
@%p2 bra $L__BB1_3;
bra.uni $L__BB1_2;
$L__BB1_3:
cvt.s64.s32 %rd3, %r12;
cvt.s64.s32 %rd4, %r1;
and.b32 %r23, %r11, 3;
add.s32 %r18, %r11, -1;
setp.lt.u32 %p3, %r18, 3;
mov.f64 %fd34, 0d0000000000000000;
mov.u32 %r22, 0;
@%p3 bra $L__BB1_6;
sub.s32 %r21, %r11, %r23;
shl.b64 %rd20, %rd4, 3;
add.s64 %rd33, %rd2, %rd20;
shl.b64 %rd6, %rd3, 3;
mov.f64 %fd34, 0d0000000000000000;
mov.u32 %r22, 0;
mov.u64 %rd32, %rd1;
$L__BB1_5:
ld.global.f64 %fd12, [%rd32];
ld.global.f64 %fd13, [%rd33];
mul.rn.f64 %fd14, %fd13, %fd12;
add.rn.f64 %fd15, %fd34, %fd14;
add.s64 %rd21, %rd33, %rd6;
ld.global.f64 %fd16, [%rd32+8];
ld.global.f64 %fd17, [%rd21];
mul.rn.f64 %fd18, %fd17, %fd16;
add.rn.f64 %fd19, %fd15, %fd18;
add.s64 %rd22, %rd21, %rd6;
ld.global.f64 %fd20, [%rd32+16];
ld.global.f64 %fd21, [%rd22];
mul.rn.f64 %fd22, %fd21, %fd20;
add.rn.f64 %fd23, %fd19, %fd22;
add.s64 %rd23, %rd22, %rd6;
add.s64 %rd33, %rd23, %rd6;
ld.global.f64 %fd24, [%rd32+24];
ld.global.f64 %fd25, [%rd23];
mul.rn.f64 %fd26, %fd25, %fd24;
add.rn.f64 %fd34, %fd23, %fd26;
add.s32 %r22, %r22, 4;
add.s64 %rd32, %rd32, 32;
add.s32 %r21, %r21, -4;
setp.ne.s32 %p4, %r21, 0;
@%p4 bra $L__BB1_5;
$L__BB1_6:
setp.eq.s32 %p5, %r23, 0;
@%p5 bra $L__BB1_9;
cvt.s64.s32 %rd34, %r22;
mul.wide.s32 %rd24, %r22, 8;
add.s64 %rd35, %rd1, %rd24;
$L__BB1_8:
.pragma "nounroll";
mul.lo.s64 %rd25, %rd34, %rd3;
add.s64 %rd26, %rd25, %rd4;
shl.b64 %rd27, %rd26, 3;
add.s64 %rd28, %rd2, %rd27;
ld.global.f64 %fd27, [%rd35];
ld.global.f64 %fd28, [%rd28];
mul.rn.f64 %fd29, %fd28, %fd27;
add.rn.f64 %fd34, %fd34, %fd29;
add.s64 %rd35, %rd35, 8;
add.s64 %rd34, %rd34, 1;
add.s32 %r23, %r23, -1;
setp.ne.s32 %p6, %r23, 0;
@%p6 bra $L__BB1_8;
bra.uni $L__BB1_9;
$L__BB1_2:
mov.f64 %fd34, 0d0000000000000000;
$L__BB1_9:
cvta.to.global.u64 %rd29, %rd17;
mul.wide.s32 %rd30, %r1, 8;
add.s64 %rd31, %rd29, %rd30;
st.global.f64 [%rd31], %fd34;
$L__BB1_10:
ret;
}
.visible .entry descend(
.param .u64 descend_param_0,
.param .u64 descend_param_1,
.param .f64 descend_param_2,
.param .u32 descend_param_3
)
{
.reg .pred %p<2>;
.reg .b32 %r<6>;
.reg .f64 %fd<6>;
.reg .b64 %rd<8>;
ld.param.u64 %rd1, [descend_param_0];
ld.param.u64 %rd2, [descend_param_1];
ld.param.f64 %fd1, [descend_param_2];
ld.param.u32 %r2, [descend_param_3];
mov.u32 %r3, %ctaid.x;
mov.u32 %r4, %ntid.x;
mov.u32 %r5, %tid.x;
mad.lo.s32 %r1, %r3, %r4, %r5;
setp.ge.s32 %p1, %r1, %r2;
@%p1 bra $L__BB2_2;
cvta.to.global.u64 %rd3, %rd2;
mul.wide.s32 %rd4, %r1, 8;
add.s64 %rd5, %rd3, %rd4;
ld.global.f64 %fd2, [%rd5];
mul.rn.f64 %fd3, %fd2, %fd1;
cvta.to.global.u64 %rd6, %rd1;
add.s64 %rd7, %rd6, %rd4;
ld.global.f64 %fd4, [%rd7];
sub.rn.f64 %fd5, %fd4, %fd3;
st.global.f64 [%rd7], %fd5;
$L__BB2_2:
ret;
}
`;
