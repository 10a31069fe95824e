// The kinds of operator that serve one family of ONNX operators each. The notation is that of ir/ops/catalogue.h.
#pragma once

#include <string_view>

namespace hexfit::kind {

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
