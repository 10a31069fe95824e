// The kinds of operator, with their inputs and attributes. Axes are never negative; `?` marks what is optional.
// Import translates each ONNX operator into one or more of these. Most new ONNX operators need only that: see
// onnx/import/translators.h. An elementwise one also needs a row in ir/ops/scalar_functions.cpp.
//
// To add a kind:
//   1. Name it here.
//   2. Derive a class from `ops::Primitive` in a file of this folder; local_response.cpp is a short one to copy. It
//      states its shape, `footprint`, `work` and `compute`, from which it is tiled, priced, checked and run.
//   3. Declare its factory in registry.h, and give it a row in registry.cpp and in tests/unit/ir/examples.cpp.
#pragma once

#include <string_view>

namespace hexfit::kind {

/// (x...) with NumPy broadcasting: a small program, built with ir/ops/program.h.
inline constexpr std::string_view kElementwise = "elementwise";
/// (main's inputs..., extra...): an operator with an elementwise epilogue, built with ir/ops/fused.h.
inline constexpr std::string_view kFused = "fused";

/// (x) shape.
inline constexpr std::string_view kReshape = "reshape";
/// (x) perm.
inline constexpr std::string_view kTranspose = "transpose";
/// (x) starts, steps, shape: one of each for every axis; a step may be negative.
inline constexpr std::string_view kSlice = "slice";
/// (x...) axis.
inline constexpr std::string_view kConcat = "concat";
/// (x) shape: NumPy broadcasting to exactly this shape.
inline constexpr std::string_view kExpand = "expand";
/// (x, scalar value?) before, after, mode? = constant | reflect | edge | wrap, value?.
inline constexpr std::string_view kPad = "pad";

/// (x[N,C,...], w[M,C/group,...], bias[M]?) strides?, dilations?, before?, after?, group?.
inline constexpr std::string_view kConv = "conv";
/// (x[N,C,...], w[C,M/group,...], bias[M]?) as conv, where `before` and `after` crop and may be negative.
inline constexpr std::string_view kConvTranspose = "conv_transpose";
/// (x[N,C,...]) function = max | average | lp | argmax, kernel, strides?, dilations?, before?, after?, ceil_mode?,
/// count_include_pad?, p?, storage_order?.
inline constexpr std::string_view kPool = "pool";
/// (x) shape, scales (reals), and ONNX Resize's attributes under their own names, with roi (reals, for all axes).
inline constexpr std::string_view kResize = "resize";

/// (a[...,M,K], b[...,K,N]), both of rank 2 or more, batch axes broadcast; transpose_b? reads b as [...,N,K].
inline constexpr std::string_view kMatMul = "matmul";
/// (x[T,1 or S,K], w[E,K,N], experts[T,S]) -> [T,S,N]; transpose_b? reads w as [E,N,K]. `w` is indexed: a task
/// fetches min(E, its tokens x slots) experts.
inline constexpr std::string_view kExpertMatMul = "expert_matmul";
/// (q[B,H,S,D], k[B,Hkv,T,D], v[B,Hkv,T,Dv], bias?) -> [B,H,S,Dv], by online softmax over a chain along T.
/// `bias`, of rank 4, broadcasts to [B,H,S,T] and is added to the scaled scores. scale, softcap?, causal? with
/// offset? (query i sees keys up to i + offset), window? (and only the last `window` of those), in_doubles?
/// (scores are not rounded to float32, which suits only a task that is a whole chain).
inline constexpr std::string_view kAttention = "attention";
/// (x[...,D], cos, sin): the first `rotary_dim`? channels of x are rotated in pairs, (i, i + rotary_dim/2) or with
/// interleaved? (2i, 2i + 1). cos and sin have x's rank, broadcast to it, and end in rotary_dim or half of it.
inline constexpr std::string_view kRope = "rope";

/// (x) axes (ascending), function = sum | mean | max | min | prod | l1 | l2 | sum_square | mean_square | log_sum |
/// log_sum_exp | variance | argmax | argmin, select_last_index?. Reduced axes stay, with extent 1.
inline constexpr std::string_view kReduce = "reduce";
/// (x) axes (ascending), function = softmax | log_softmax | layer_norm | rms_norm, epsilon?. A task covers those
/// axes whole. Scale and bias are an epilogue.
inline constexpr std::string_view kNormalize = "normalize";
/// (x) axis, k, largest?: the indices of the top k, best first, ties to the lower index.
inline constexpr std::string_view kTopK = "top_k";

/// (table, indices) axis, as ONNX Gather. The table is indexed, and its axis is also the reduction, so that a
/// table computed on chip can be visited piece by piece.
inline constexpr std::string_view kGather = "gather";
/// (x, indices) axis, as ONNX GatherElements.
inline constexpr std::string_view kGatherElements = "gather_elements";
/// (x, indices) batch_dims?, as ONNX GatherND.
inline constexpr std::string_view kGatherNd = "gather_nd";
/// (x, indices, updates) axis, reduction?, as ONNX ScatterElements.
inline constexpr std::string_view kScatterElements = "scatter_elements";
/// (x, indices, updates) reduction?, as ONNX ScatterND.
inline constexpr std::string_view kScatterNd = "scatter_nd";
/// (x) axis, exclusive?, reverse?, function? = sum | prod.
inline constexpr std::string_view kCumulative = "cumulative";

/// (gates[B,T,G*H], r[G*H,H], initial[B,S,H], bias[G*H], lengths[B], peepholes[3*H]?) -> [B,T+S,H]: the hidden state
/// after each step, then the final state. `gates` is the input's product with its weights, in ONNX's order of gates.
/// cell = rnn (G = 1, S = 1) | gru (3, 1) | lstm (4, 2); reverse?, linear_before_reset?, input_forget?, and programs
/// of one input for ONNX's activations `f`, `g` and `h`. Steps at or past a row's length keep its state and give 0.
inline constexpr std::string_view kRecurrent = "recurrent";
/// (q[B,H,T*G,Dk], k[B,H,T,Dk], v[B,H,T,Dv], initial[B,H,Dk,Dv], decay[B,H,T,Dk], beta[B,H,T,1]?) -> [B,H,T*G+Dk,Dv]:
/// the result of each of a step's G queries, then the final state. `decay` is a logarithm, and `beta` selects the delta
/// rule; both broadcast. scale.
inline constexpr std::string_view kLinearAttention = "linear_attention";

/// (x[N,C,...], points[N,...,D]) -> [N,C,...], by a chain over the rows of x; ONNX GridSample's mode?, padding_mode?
/// and align_corners?. With pixels?, a point holds plain coordinates, in the order of x's axes.
inline constexpr std::string_view kGridSample = "grid_sample";
/// (x[N,C,H,W], boxes[R,4], images[R]) -> [R,C,height,width], by a chain over N and H. function = average | max, as
/// ONNX RoiAlign with sampling_ratio? and half_pixel?, | cell_max, as MaxRoiPool; spatial_scale?.
inline constexpr std::string_view kRoiPool = "roi_pool";

/// (boxes[B,N,4], scores[B,C,N]) -> [count,3], as ONNX NonMaxSuppression, cut or padded with zeros to `count` rows.
/// per_class, iou_threshold?, score_threshold?, center_point_box?.
inline constexpr std::string_view kSuppression = "suppression";

/// (x[N,C,...]) size, alpha, beta, bias, as ONNX LRN.
inline constexpr std::string_view kLocalResponse = "local_response";
/// (x[...,M,M]) -> [...].
inline constexpr std::string_view kDeterminant = "determinant";

}  // namespace hexfit::kind
