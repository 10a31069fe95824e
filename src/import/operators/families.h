// Each file of this folder translates one family of ONNX operators. A new one is named here and in translators.cpp.
#pragma once

#include "import/translators.h"

namespace hexfit {}  // namespace hexfit
