#include "plan/run/vtcm.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "plan/cores.h"
#include "plan/run/ddr.h"

namespace hexfit {

Vtcm::Vtcm(const Plan& plan) : plan_(&plan), cores_(plan.machine.cores) {
  for (auto& core : cores_) core.resize(plan.machine.vtcm.count(), kPoison);
  sizes_.reserve(plan.stays.size());
  for (const Stay& stay : plan.stays) {
    sizes_.push_back(held_size(plan, stay.buffer));
    if (stay.address < 0 || stay.address > plan.machine.vtcm.count() - sizes_.back()) {
      throw Unmet(
          fmt::format("the plan puts a buffer of \"{}\" outside VTCM", printable(plan.graph[stay.buffer.tensor].name)));
    }
  }
}

void Vtcm::begin_stay(std::int32_t stay) { present_[key(plan_->stays[stay].buffer)] = stay; }

void Vtcm::end_stay(std::int32_t stay) {
  poison(stay);
  present_.erase(key(plan_->stays[stay].buffer));
}

void Vtcm::poison(std::int32_t stay) {
  for (int core = 0; core < plan_->machine.cores; ++core) std::fill_n(bytes(stay, core).begin(), sizes_[stay], kPoison);
}

void Vtcm::move_to(std::int32_t stay) {
  const std::int32_t source = stay_of(plan_->stays[stay].buffer);
  for (int core = 0; core < plan_->machine.cores; ++core) {
    const std::span<std::byte> from = bytes(source, core);
    const std::vector<std::byte> moving(from.begin(), from.end());
    std::ranges::fill(from, kPoison);
    std::ranges::copy(moving, bytes(stay, core).begin());
  }
  begin_stay(stay);
}

std::int32_t Vtcm::stay_of(const BufferRef& buffer) const {
  const auto found = present_.find(key(buffer));
  if (found == present_.end()) {
    throw Unmet(fmt::format("the plan uses a buffer of \"{}\" that has no address",
                            printable(plan_->graph[buffer.tensor].name)));
  }
  return found->second;
}

std::span<std::byte> Vtcm::bytes(std::int32_t stay, int core) {
  return std::span(cores_[core]).subspan(plan_->stays[stay].address, sizes_[stay]);
}

std::vector<CoreShare> Vtcm::shares(std::int32_t stay) {
  const BufferRef& buffer = plan_->stays[stay].buffer;
  const Tensor& tensor = plan_->graph[buffer.tensor];
  const Tiling& tiling = plan_->tilings[index(buffer.tensor)];
  const Box tile = tiling.tiles.box(buffer.cell);
  std::vector<CoreShare> shares;
  for (int core = 0; core < plan_->machine.cores; ++core) {
    const Box box = share(tensor, tile, tiling.stripe_axis, plan_->machine.cores, core);
    if (!box.empty())
      shares.push_back({core, box, {bytes(stay, core).data(), Addressing::of(box, tensor.layout.block)}});
  }
  return shares;
}

}  // namespace hexfit
