// Stores the tensors of a float model as its encodings file says.
#pragma once

#include "onnx/import/encodings.h"
#include "onnx/import/session.h"

namespace hexfit {

/// From here on `session` stores each tensor that has an encoding so. Warns of encodings that name no tensor of
/// `graph`, and throws BadInput if none names one.
void apply_encodings(Encodings encodings, const file::Graph& graph, Session& session);

}  // namespace hexfit
