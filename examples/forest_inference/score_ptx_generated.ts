// Generated from score.cu by `deno task generate:ptx`. Do not edit.
// SHA-256 of the source: 99e3550a05ab0b220aac946e9b3f752202ab078bf0496358764762d5c9caad02
// Compiler: nvcc 13.0.88
// deno-fmt-ignore-file

export const PTX = `
.version 7.0
.target sm_70
.address_size 64
.extern .shared .align 16 .b8 tile[];
.visible .entry score(
.param .u64 score_param_0,
.param .u64 score_param_1,
.param .u64 score_param_2,
.param .u64 score_param_3,
.param .u32 score_param_4,
.param .u64 score_param_5,
.param .u32 score_param_6,
.param .u32 score_param_7,
.param .u32 score_param_8,
.param .u32 score_param_9,
.param .u64 score_param_10
)
.maxntid 1024, 1, 1
{
.reg .pred %p<22>;
.reg .f32 %f<27>;
.reg .b32 %r<155>;
.reg .b64 %rd<82>;
.shared .align 4 .b8 _ZZ5scoreE6leaves[4096];
ld.param.u64 %rd16, [score_param_0];
ld.param.u64 %rd11, [score_param_1];
ld.param.u64 %rd12, [score_param_2];
ld.param.u64 %rd13, [score_param_3];
ld.param.u32 %r48, [score_param_4];
ld.param.u64 %rd14, [score_param_5];
ld.param.u32 %r49, [score_param_6];
ld.param.u32 %r50, [score_param_7];
ld.param.u32 %r51, [score_param_8];
ld.param.u32 %r52, [score_param_9];
ld.param.u64 %rd15, [score_param_10];
cvta.to.global.u64 %rd1, %rd16;
mov.u32 %r53, %ctaid.x;
mul.lo.s32 %r54, %r53, %r51;
sub.s32 %r55, %r49, %r54;
min.s32 %r1, %r55, %r51;
cvt.s64.s32 %rd2, %r54;
cvt.s64.s32 %rd3, %r50;
mul.lo.s32 %r56, %r1, %r52;
mov.u32 %r57, %tid.x;
setp.ge.s32 %p1, %r57, %r56;
@%p1 bra $L__BB0_7;
mov.u32 %r145, %tid.x;
not.b32 %r58, %r145;
mad.lo.s32 %r63, %r1, %r52, %r58;
mov.u32 %r64, %ntid.x;
div.u32 %r3, %r63, %r64;
add.s32 %r65, %r3, 1;
and.b32 %r144, %r65, 3;
setp.eq.s32 %p2, %r144, 0;
@%p2 bra $L__BB0_4;
mov.u32 %r145, %tid.x;
or.b32 %r6, %r52, 1;
cvta.to.global.u64 %rd4, %rd14;
mul.lo.s64 %rd6, %rd2, %rd3;
$L__BB0_3:
.pragma "nounroll";
div.u32 %r68, %r145, %r52;
mul.lo.s32 %r69, %r68, %r52;
sub.s32 %r70, %r145, %r69;
cvt.s64.s32 %rd17, %r68;
mul.lo.s64 %rd18, %rd17, %rd3;
cvt.s64.s32 %rd19, %r70;
add.s64 %rd20, %rd18, %rd6;
add.s64 %rd21, %rd20, %rd19;
shl.b64 %rd22, %rd21, 2;
add.s64 %rd23, %rd4, %rd22;
ld.global.nc.f32 %f14, [%rd23];
mad.lo.s32 %r71, %r68, %r6, %r70;
shl.b32 %r72, %r71, 2;
mov.u32 %r73, tile;
add.s32 %r74, %r73, %r72;
st.shared.f32 [%r74], %f14;
add.s32 %r145, %r145, %r64;
add.s32 %r144, %r144, -1;
setp.ne.s32 %p3, %r144, 0;
@%p3 bra $L__BB0_3;
$L__BB0_4:
setp.lt.u32 %p4, %r3, 3;
@%p4 bra $L__BB0_7;
or.b32 %r13, %r52, 1;
cvta.to.global.u64 %rd7, %rd14;
mul.lo.s64 %rd9, %rd2, %rd3;
$L__BB0_6:
.pragma "nounroll";
div.u32 %r75, %r145, %r52;
mul.lo.s32 %r76, %r75, %r52;
sub.s32 %r77, %r145, %r76;
cvt.s64.s32 %rd24, %r75;
mul.lo.s64 %rd25, %rd24, %rd3;
cvt.s64.s32 %rd26, %r77;
add.s64 %rd27, %rd25, %rd9;
add.s64 %rd28, %rd27, %rd26;
shl.b64 %rd29, %rd28, 2;
add.s64 %rd30, %rd7, %rd29;
ld.global.nc.f32 %f15, [%rd30];
mad.lo.s32 %r78, %r75, %r13, %r77;
shl.b32 %r79, %r78, 2;
mov.u32 %r80, tile;
add.s32 %r81, %r80, %r79;
st.shared.f32 [%r81], %f15;
add.s32 %r82, %r145, %r64;
div.u32 %r83, %r82, %r52;
mul.lo.s32 %r84, %r83, %r52;
sub.s32 %r85, %r82, %r84;
cvt.s64.s32 %rd31, %r83;
mul.lo.s64 %rd32, %rd31, %rd3;
cvt.s64.s32 %rd33, %r85;
add.s64 %rd34, %rd32, %rd9;
add.s64 %rd35, %rd34, %rd33;
shl.b64 %rd36, %rd35, 2;
add.s64 %rd37, %rd7, %rd36;
ld.global.nc.f32 %f16, [%rd37];
mad.lo.s32 %r86, %r83, %r13, %r85;
shl.b32 %r87, %r86, 2;
add.s32 %r88, %r80, %r87;
st.shared.f32 [%r88], %f16;
add.s32 %r89, %r82, %r64;
div.u32 %r90, %r89, %r52;
mul.lo.s32 %r91, %r90, %r52;
sub.s32 %r92, %r89, %r91;
cvt.s64.s32 %rd38, %r90;
mul.lo.s64 %rd39, %rd38, %rd3;
cvt.s64.s32 %rd40, %r92;
add.s64 %rd41, %rd39, %rd9;
add.s64 %rd42, %rd41, %rd40;
shl.b64 %rd43, %rd42, 2;
add.s64 %rd44, %rd7, %rd43;
ld.global.nc.f32 %f17, [%rd44];
mad.lo.s32 %r93, %r90, %r13, %r92;
shl.b32 %r94, %r93, 2;
add.s32 %r95, %r80, %r94;
st.shared.f32 [%r95], %f17;
add.s32 %r96, %r89, %r64;
div.u32 %r97, %r96, %r52;
mul.lo.s32 %r98, %r97, %r52;
sub.s32 %r99, %r96, %r98;
cvt.s64.s32 %rd45, %r97;
mul.lo.s64 %rd46, %rd45, %rd3;
cvt.s64.s32 %rd47, %r99;
add.s64 %rd48, %rd46, %rd9;
add.s64 %rd49, %rd48, %rd47;
shl.b64 %rd50, %rd49, 2;
add.s64 %rd51, %rd7, %rd50;
ld.global.nc.f32 %f18, [%rd51];
mad.lo.s32 %r100, %r97, %r13, %r99;
shl.b32 %r101, %r100, 2;
add.s32 %r102, %r80, %r101;
st.shared.f32 [%r102], %f18;
add.s32 %r145, %r96, %r64;
setp.lt.s32 %p5, %r145, %r56;
@%p5 bra $L__BB0_6;
$L__BB0_7:
bar.sync 0;
mov.u32 %r103, 1024;
div.s32 %r18, %r103, %r1;
setp.lt.s32 %p6, %r48, 1;
@%p6 bra $L__BB0_26;
cvta.to.global.u64 %rd52, %rd12;
ld.global.nc.u32 %r149, [%rd52];
mov.u32 %r148, 0;
cvta.to.global.u64 %rd56, %rd13;
cvta.to.global.u64 %rd58, %rd11;
cvta.to.global.u64 %rd67, %rd14;
cvt.s64.s32 %rd75, %r48;
cvta.to.global.u64 %rd79, %rd15;
$L__BB0_9:
mul.wide.s32 %rd54, %r148, 4;
add.s64 %rd55, %rd52, %rd54;
add.s64 %rd57, %rd56, %rd54;
ld.global.nc.f32 %f25, [%rd57];
ld.global.nc.u32 %r22, [%rd55+4];
setp.le.s32 %p7, %r22, %r149;
@%p7 bra $L__BB0_23;
$L__BB0_10:
sub.s32 %r105, %r22, %r149;
min.s32 %r106, %r105, %r18;
mul.lo.s32 %r24, %r106, %r1;
setp.ge.s32 %p8, %r57, %r24;
@%p8 bra $L__BB0_19;
mov.u32 %r150, %tid.x;
$L__BB0_12:
div.u32 %r27, %r150, %r1;
add.s32 %r108, %r27, %r149;
mul.wide.s32 %rd59, %r108, 4;
add.s64 %rd60, %rd58, %rd59;
ld.global.nc.u32 %r109, [%rd60];
mul.wide.s32 %rd61, %r109, 16;
add.s64 %rd62, %rd1, %rd61;
ld.global.nc.v4.u32 {%r110, %r151, %r152, %r153}, [%rd62];
mov.b32 %f23, %r110;
setp.eq.s32 %p9, %r152, 0;
@%p9 bra $L__BB0_18;
mul.lo.s32 %r114, %r27, %r1;
sub.s32 %r115, %r150, %r114;
mul.wide.s32 %rd63, %r54, %r50;
mul.wide.s32 %rd64, %r115, %r50;
add.s64 %rd10, %rd64, %rd63;
or.b32 %r118, %r52, 1;
mul.lo.s32 %r35, %r115, %r118;
$L__BB0_14:
setp.lt.s32 %p10, %r151, %r52;
@%p10 bra $L__BB0_16;
bra.uni $L__BB0_15;
$L__BB0_16:
add.s32 %r119, %r151, %r35;
shl.b32 %r120, %r119, 2;
mov.u32 %r121, tile;
add.s32 %r122, %r121, %r120;
ld.shared.f32 %f22, [%r122];
bra.uni $L__BB0_17;
$L__BB0_15:
cvt.s64.s32 %rd65, %r151;
add.s64 %rd66, %rd10, %rd65;
shl.b64 %rd68, %rd66, 2;
add.s64 %rd69, %rd67, %rd68;
ld.global.nc.f32 %f22, [%rd69];
$L__BB0_17:
setp.ge.f32 %p11, %f22, %f23;
selp.u32 %r123, 1, 0, %p11;
add.s32 %r124, %r152, %r123;
setp.nan.f32 %p12, %f22, %f22;
selp.b32 %r125, %r153, %r124, %p12;
mul.wide.s32 %rd70, %r125, 16;
add.s64 %rd71, %rd1, %rd70;
ld.global.nc.v4.u32 {%r126, %r151, %r152, %r153}, [%rd71];
mov.b32 %f23, %r126;
setp.ne.s32 %p13, %r152, 0;
@%p13 bra $L__BB0_14;
$L__BB0_18:
shl.b32 %r131, %r150, 2;
mov.u32 %r132, _ZZ5scoreE6leaves;
add.s32 %r133, %r132, %r131;
st.shared.f32 [%r133], %f23;
mov.u32 %r134, %ntid.x;
add.s32 %r150, %r150, %r134;
setp.lt.s32 %p14, %r150, %r24;
@%p14 bra $L__BB0_12;
$L__BB0_19:
setp.ge.s32 %p16, %r57, %r1;
bar.sync 0;
or.pred %p17, %p16, %p8;
@%p17 bra $L__BB0_22;
mov.u32 %r154, %r57;
$L__BB0_21:
shl.b32 %r136, %r154, 2;
mov.u32 %r137, _ZZ5scoreE6leaves;
add.s32 %r138, %r137, %r136;
ld.shared.f32 %f19, [%r138];
add.rn.f32 %f25, %f25, %f19;
add.s32 %r154, %r154, %r1;
setp.lt.s32 %p18, %r154, %r24;
@%p18 bra $L__BB0_21;
$L__BB0_22:
bar.sync 0;
add.s32 %r149, %r149, %r18;
setp.gt.s32 %p19, %r22, %r149;
@%p19 bra $L__BB0_10;
$L__BB0_23:
setp.ge.s32 %p20, %r57, %r1;
@%p20 bra $L__BB0_25;
cvt.s64.s32 %rd73, %r57;
add.s64 %rd74, %rd2, %rd73;
mul.lo.s64 %rd76, %rd74, %rd75;
cvt.s64.s32 %rd77, %r148;
add.s64 %rd78, %rd76, %rd77;
shl.b64 %rd80, %rd78, 2;
add.s64 %rd81, %rd79, %rd80;
st.global.f32 [%rd81], %f25;
$L__BB0_25:
add.s32 %r148, %r148, 1;
setp.lt.s32 %p21, %r148, %r48;
mov.u32 %r149, %r22;
@%p21 bra $L__BB0_9;
$L__BB0_26:
ret;
}
`;
