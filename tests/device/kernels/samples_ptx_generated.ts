// Generated from samples.cu by `deno task generate:ptx`. Do not edit.
// SHA-256 of the source: 422080a2d1377ee5c522efd5dd271e2aeba84f059fa031d116357989fb37a8ff
// Compiler: nvcc 13.0.88
// deno-fmt-ignore-file

export const PTX = `
.version 7.0
.target sm_70
.address_size 64
.extern .shared .align 16 .b8 staged[];
.visible .entry scaleAndAdd(
.param .u64 scaleAndAdd_param_0,
.param .u32 scaleAndAdd_param_1,
.param .f32 scaleAndAdd_param_2,
.param .f64 scaleAndAdd_param_3
)
{
.reg .pred %p<2>;
.reg .f32 %f<6>;
.reg .b32 %r<6>;
.reg .f64 %fd<2>;
.reg .b64 %rd<5>;
ld.param.u64 %rd1, [scaleAndAdd_param_0];
ld.param.u32 %r2, [scaleAndAdd_param_1];
ld.param.f32 %f1, [scaleAndAdd_param_2];
ld.param.f64 %fd1, [scaleAndAdd_param_3];
mov.u32 %r3, %ctaid.x;
mov.u32 %r4, %ntid.x;
mov.u32 %r5, %tid.x;
mad.lo.s32 %r1, %r3, %r4, %r5;
setp.ge.s32 %p1, %r1, %r2;
@%p1 bra $L__BB0_2;
cvta.to.global.u64 %rd2, %rd1;
mul.wide.s32 %rd3, %r1, 4;
add.s64 %rd4, %rd2, %rd3;
ld.global.f32 %f2, [%rd4];
mul.rn.f32 %f3, %f2, %f1;
cvt.rn.f32.f64 %f4, %fd1;
add.rn.f32 %f5, %f3, %f4;
st.global.f32 [%rd4], %f5;
$L__BB0_2:
ret;
}
.visible .entry writeIndices(
.param .u64 writeIndices_param_0
)
{
.reg .b32 %r<22>;
.reg .b64 %rd<5>;
ld.param.u64 %rd1, [writeIndices_param_0];
cvta.to.global.u64 %rd2, %rd1;
mov.u32 %r1, %ctaid.z;
mov.u32 %r2, %nctaid.y;
mov.u32 %r3, %ctaid.y;
mad.lo.s32 %r4, %r1, %r2, %r3;
mov.u32 %r5, %nctaid.x;
mov.u32 %r6, %ctaid.x;
mad.lo.s32 %r7, %r4, %r5, %r6;
mov.u32 %r8, %tid.z;
mov.u32 %r9, %ntid.y;
mov.u32 %r10, %tid.y;
mov.u32 %r11, %ntid.x;
mov.u32 %r12, %tid.x;
mad.lo.s32 %r13, %r3, 10000, %r12;
mad.lo.s32 %r14, %r1, 100000, %r13;
mad.lo.s32 %r15, %r6, 1000, %r14;
mad.lo.s32 %r16, %r8, 100, %r15;
mad.lo.s32 %r17, %r10, 10, %r16;
mov.u32 %r18, %ntid.z;
mad.lo.s32 %r19, %r7, %r18, %r8;
mad.lo.s32 %r20, %r19, %r9, %r10;
mad.lo.s32 %r21, %r20, %r11, %r12;
mul.wide.u32 %rd3, %r21, 4;
add.s64 %rd4, %rd2, %rd3;
st.global.u32 [%rd4], %r17;
ret;
}
.visible .entry reverse(
.param .u64 reverse_param_0,
.param .u32 reverse_param_1
)
{
.reg .pred %p<11>;
.reg .b32 %r<86>;
.reg .b64 %rd<25>;
.shared .align 4 .b8 _ZZ7reverseE7indices[256];
ld.param.u64 %rd14, [reverse_param_0];
ld.param.u32 %r33, [reverse_param_1];
cvta.to.global.u64 %rd1, %rd14;
mov.u32 %r83, %tid.x;
shl.b32 %r34, %r83, 2;
mov.u32 %r35, _ZZ7reverseE7indices;
add.s32 %r36, %r35, %r34;
st.shared.u32 [%r36], %r83;
setp.ge.s32 %p1, %r83, %r33;
@%p1 bra $L__BB2_7;
not.b32 %r37, %r83;
add.s32 %r2, %r37, %r33;
shr.u32 %r38, %r2, 6;
add.s32 %r39, %r38, 1;
and.b32 %r76, %r39, 3;
setp.eq.s32 %p2, %r76, 0;
mov.u32 %r77, %r83;
@%p2 bra $L__BB2_4;
mov.u32 %r41, staged;
add.s32 %r74, %r41, %r34;
mul.wide.s32 %rd15, %r83, 4;
add.s64 %rd21, %rd1, %rd15;
mov.u32 %r77, %r83;
$L__BB2_3:
.pragma "nounroll";
ld.global.u32 %r42, [%rd21];
st.shared.u32 [%r74], %r42;
add.s32 %r77, %r77, 64;
add.s32 %r74, %r74, 256;
add.s64 %rd21, %rd21, 256;
add.s32 %r76, %r76, -1;
setp.ne.s32 %p3, %r76, 0;
@%p3 bra $L__BB2_3;
$L__BB2_4:
setp.lt.u32 %p4, %r2, 192;
@%p4 bra $L__BB2_7;
shl.b32 %r43, %r77, 2;
mov.u32 %r44, staged;
add.s32 %r45, %r44, %r43;
add.s32 %r78, %r45, 512;
mul.wide.s32 %rd16, %r77, 4;
add.s64 %rd17, %rd1, %rd16;
add.s64 %rd22, %rd17, 512;
$L__BB2_6:
ld.global.u32 %r46, [%rd22+-512];
st.shared.u32 [%r78+-512], %r46;
ld.global.u32 %r47, [%rd22+-256];
st.shared.u32 [%r78+-256], %r47;
ld.global.u32 %r48, [%rd22];
st.shared.u32 [%r78], %r48;
ld.global.u32 %r49, [%rd22+256];
st.shared.u32 [%r78+256], %r49;
add.s32 %r78, %r78, 1024;
add.s64 %rd22, %rd22, 1024;
add.s32 %r77, %r77, 256;
setp.lt.s32 %p5, %r77, %r33;
@%p5 bra $L__BB2_6;
$L__BB2_7:
bar.sync 0;
@%p1 bra $L__BB2_14;
mov.u32 %r50, 63;
sub.s32 %r51, %r50, %r83;
shl.b32 %r52, %r51, 2;
add.s32 %r54, %r35, %r52;
ld.shared.u32 %r17, [%r54];
not.b32 %r55, %r83;
add.s32 %r18, %r55, %r33;
shr.u32 %r56, %r18, 6;
add.s32 %r57, %r56, 1;
and.b32 %r82, %r57, 3;
setp.eq.s32 %p7, %r82, 0;
@%p7 bra $L__BB2_11;
mul.wide.s32 %rd18, %r83, 4;
add.s64 %rd23, %rd1, %rd18;
shl.b32 %r58, %r18, 2;
mov.u32 %r59, staged;
add.s32 %r80, %r59, %r58;
$L__BB2_10:
.pragma "nounroll";
ld.shared.u32 %r60, [%r80];
add.s32 %r61, %r17, %r60;
st.global.u32 [%rd23], %r61;
add.s32 %r83, %r83, 64;
add.s64 %rd23, %rd23, 256;
add.s32 %r80, %r80, -256;
add.s32 %r82, %r82, -1;
setp.ne.s32 %p8, %r82, 0;
@%p8 bra $L__BB2_10;
$L__BB2_11:
setp.lt.u32 %p9, %r18, 192;
@%p9 bra $L__BB2_14;
mul.wide.s32 %rd19, %r83, 4;
add.s64 %rd20, %rd1, %rd19;
add.s64 %rd24, %rd20, 512;
add.s32 %r62, %r33, -65;
sub.s32 %r63, %r62, %r83;
shl.b32 %r64, %r63, 2;
mov.u32 %r65, staged;
add.s32 %r84, %r65, %r64;
$L__BB2_13:
ld.shared.u32 %r66, [%r84+256];
add.s32 %r67, %r17, %r66;
st.global.u32 [%rd24+-512], %r67;
ld.shared.u32 %r68, [%r84];
add.s32 %r69, %r17, %r68;
st.global.u32 [%rd24+-256], %r69;
ld.shared.u32 %r70, [%r84+-256];
add.s32 %r71, %r17, %r70;
st.global.u32 [%rd24], %r71;
ld.shared.u32 %r72, [%r84+-512];
add.s32 %r73, %r17, %r72;
st.global.u32 [%rd24+256], %r73;
add.s64 %rd24, %rd24, 1024;
add.s32 %r84, %r84, -1024;
add.s32 %r83, %r83, 256;
setp.lt.s32 %p10, %r83, %r33;
@%p10 bra $L__BB2_13;
$L__BB2_14:
ret;
}
.visible .entry writeRange(
.param .u64 writeRange_param_0,
.param .align 4 .b8 writeRange_param_1[12]
)
{
.reg .pred %p<6>;
.reg .b32 %r<39>;
.reg .b64 %rd<11>;
ld.param.u64 %rd7, [writeRange_param_0];
ld.param.u32 %r1, [writeRange_param_1];
ld.param.u32 %r2, [writeRange_param_1+4];
ld.param.u32 %r3, [writeRange_param_1+8];
cvta.to.global.u64 %rd1, %rd7;
setp.lt.s32 %p1, %r3, 1;
@%p1 bra $L__BB3_7;
add.s32 %r27, %r3, -1;
and.b32 %r38, %r3, 3;
setp.lt.u32 %p2, %r27, 3;
mov.u32 %r36, 0;
@%p2 bra $L__BB3_4;
add.s32 %r34, %r1, %r2;
shl.b32 %r6, %r2, 2;
shl.b32 %r29, %r2, 1;
add.s32 %r33, %r1, %r29;
mad.lo.s32 %r32, %r2, 3, %r1;
sub.s32 %r9, %r38, %r3;
mov.u32 %r36, 0;
mov.u32 %r31, %r1;
mov.u64 %rd9, %rd1;
$L__BB3_3:
st.global.u32 [%rd9], %r31;
st.global.u32 [%rd9+4], %r34;
st.global.u32 [%rd9+8], %r33;
st.global.u32 [%rd9+12], %r32;
add.s64 %rd9, %rd9, 16;
add.s32 %r34, %r34, %r6;
add.s32 %r33, %r33, %r6;
add.s32 %r32, %r32, %r6;
add.s32 %r31, %r31, %r6;
add.s32 %r36, %r36, 4;
add.s32 %r30, %r9, %r36;
setp.ne.s32 %p3, %r30, 0;
@%p3 bra $L__BB3_3;
$L__BB3_4:
setp.eq.s32 %p4, %r38, 0;
@%p4 bra $L__BB3_7;
mul.wide.s32 %rd8, %r36, 4;
add.s64 %rd10, %rd1, %rd8;
mad.lo.s32 %r37, %r2, %r36, %r1;
$L__BB3_6:
.pragma "nounroll";
st.global.u32 [%rd10], %r37;
add.s64 %rd10, %rd10, 4;
add.s32 %r37, %r37, %r2;
add.s32 %r38, %r38, -1;
setp.ne.s32 %p5, %r38, 0;
@%p5 bra $L__BB3_6;
$L__BB3_7:
ret;
}
`;
