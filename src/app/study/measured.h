// A device's profile, gathered into the layers of hexfit's estimate.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/answer/answer.h"
#include "qualcomm/compiler/profile.h"

namespace hexfit {

struct MeasuredLayer {
  std::string layer;  ///< The model's name; or the profile's, for a node that the model lacks.
  std::string op;
  double share = 0;
  std::optional<double> ms;            ///< Only a critical path gives times.
  std::optional<double> estimated_ms;  ///< Nothing if hexfit has no such layer.
  std::vector<std::string> nodes;      ///< The profile's: the layer's own, and those that hexfit fuses into it.
};

struct Measured {
  Profile profile;
  double ms = 0;
  std::vector<MeasuredLayer> layers;  ///< The largest share first.
};

[[nodiscard]] Measured match_profile(const Answer& answer, Profile profile);

}  // namespace hexfit
