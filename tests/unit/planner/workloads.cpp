#include "planner/workloads.h"

#include <algorithm>
#include <map>
#include <random>
#include <stdexcept>

namespace hexfit::testing {

std::int32_t WorkloadBuilder::buffer(Origin origin, std::int64_t blocks) {
  const auto id = static_cast<std::int32_t>(workload.buffers.size());
  workload.buffers.push_back({{.cell = id}, origin, blocks * kBlock, blocks * kBlock});
  return id;
}

void WorkloadBuilder::task(const std::vector<std::int32_t>& reads, const std::vector<std::int32_t>& creates) {
  workload.reads.add(reads);
  workload.creates.add(creates);
}

Workload random_workload(unsigned seed, int tasks, int largest, int reach) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) { return static_cast<int>(random() % limit); };
  WorkloadBuilder builder;
  std::vector<std::int32_t> readable;
  for (int task = 0; task < tasks; ++task) {
    std::vector<std::int32_t> reads;
    for (int i = 0; i < 2 && !readable.empty(); ++i) {
      const std::int32_t old = readable.rbegin()[below(std::min<std::size_t>(reach, readable.size()))];
      if (reads.empty() || reads[0] != old) reads.push_back(old);
    }
    if (below(2) == 0) {
      reads.push_back(builder.buffer(below(3) == 0 ? Origin::kInput : Origin::kWeight, 1 + below(largest)));
      builder.workload.buffers.back().moved -= below(kBlock);  // Padding does not cross DDR.
      readable.push_back(reads.back());
    }
    const int kind = below(8);
    const Origin origin = kind == 0 ? Origin::kOutput : kind == 1 ? Origin::kAccumulator : Origin::kComputed;
    std::vector<std::int32_t> creates{builder.buffer(origin, 1 + below(largest))};
    readable.push_back(creates[0]);
    if (below(4) == 0) {
      creates.push_back(builder.buffer(below(2) == 0 ? Origin::kRows : Origin::kScratch, 1 + below(largest)));
    }
    builder.task(reads, creates);
  }
  return builder.workload;
}

Memory memory_for(const Workload& workload, double share) {
  std::int64_t least = 0;
  for (std::size_t task = 0; task < workload.tasks(); ++task) {
    std::int64_t needed = 0;
    for (const std::int32_t buffer : workload.reads[task]) needed += workload.buffers[buffer].size;
    for (const std::int32_t buffer : workload.creates[task]) needed += workload.buffers[buffer].size;
    least = std::max(least, needed);
  }
  const auto more =
      static_cast<std::int64_t>(share * static_cast<double>(placing::peak_without_eviction(workload) - least));
  return {.capacity = Bytes{(least + more) / kBlock * kBlock}, .block = kBlock};
}

namespace {

void require(bool condition, const char* fault) {
  if (!condition) throw std::runtime_error(fault);
}

/// Labels each block with the buffer, the version and the block of it that it holds.
class Replay {
 public:
  Replay(const Workload& workload, const Memory& memory, const Placement& placement)
      : workload_(workload),
        placement_(placement),
        vtcm_(memory.capacity.count() / kBlock),
        version_(workload.buffers.size()),
        in_ddr_(workload.buffers.size()),
        current_(workload.buffers.size(), -1) {}

  void run() {
    require(std::ranges::is_sorted(placement_.stays, {}, &Stay::first), "stays out of order");
    require(std::ranges::is_sorted(placement_.transfers, {}, &Transfer::issue), "transfers out of order");
    for (step_ = 0; step_ <= workload_.tasks(); ++step_) {
      std::vector<Transfer> issued;
      while (next_transfer_ < placement_.transfers.size() && placement_.transfers[next_transfer_].issue == step_) {
        issued.push_back(placement_.transfers[next_transfer_++]);
      }
      for (const Transfer& transfer : issued) {
        if (outgoing(transfer)) start(transfer);
      }
      complete_due();
      for (const Transfer& transfer : issued) {
        if (transfer.kind == TransferKind::kMove) move(transfer);
      }
      turn_over_stays();
      for (const Transfer& transfer : issued) {
        if (!outgoing(transfer) && transfer.kind != TransferKind::kMove) start(transfer);
      }
      complete_due();
      if (step_ < workload_.tasks()) run_task();
    }
    require(in_flight_.empty(), "a transfer is never awaited");
    for (std::size_t id = 0; id < workload_.buffers.size(); ++id) {
      require(workload_.buffers[id].origin != Origin::kOutput || in_ddr_[id], "an output is not stored");
    }
    require(traffic_ == placement_.traffic, "wrong traffic");
    require(peak_ == placement_.peak_vtcm_bytes, "wrong peak");
  }

 private:
  using Label = std::array<std::int64_t, 3>;

  static bool outgoing(const Transfer& transfer) {
    return transfer.kind == TransferKind::kSpill || transfer.kind == TransferKind::kStore;
  }
  [[nodiscard]] int buffer_of(int stay) const { return placement_.stays[stay].buffer.cell; }
  [[nodiscard]] std::int64_t blocks(int stay) const { return workload_.buffers[buffer_of(stay)].size / kBlock; }
  Label& at(int stay, std::int64_t block) { return vtcm_.at(placement_.stays[stay].address / kBlock + block); }
  void write(int stay, std::int64_t version) {
    for (int block = 0; block < blocks(stay); ++block) at(stay, block) = {buffer_of(stay) + 1, version, block};
  }
  void read(int stay) {
    require(stay >= 0, "an operand has no stay");
    for (int block = 0; block < blocks(stay); ++block) {
      require(at(stay, block) == Label{buffer_of(stay) + 1, version_[buffer_of(stay)], block}, "wrong bytes");
    }
  }

  void start(const Transfer& transfer) {
    const int id = buffer_of(transfer.stay);
    const Buffer& buffer = workload_.buffers[id];
    require(current_[id] == transfer.stay, "a transfer outside its stay");
    in_flight_.push_back(transfer);
    if (outgoing(transfer)) {
      read(transfer.stay);
    } else {
      write(transfer.stay, -1);
    }
    if (transfer.kind == TransferKind::kSpill) {
      const std::int64_t offset = transfer.spill_offset;
      require(offset >= 0 && offset + buffer.moved <= placement_.spill_buffer_bytes, "outside the spill buffer");
      std::erase_if(spilled_, [&](const auto& slot) {
        return slot.first < offset + buffer.moved && offset < slot.first + workload_.buffers[slot.second[0]].moved;
      });
    }
  }

  void complete(const Transfer& transfer) {
    const int id = buffer_of(transfer.stay);
    const Buffer& buffer = workload_.buffers[id];
    require(current_[id] == transfer.stay, "a transfer outlives its stay");
    if (outgoing(transfer)) {
      read(transfer.stay);
    } else {
      write(transfer.stay, version_[id]);
    }
    if (transfer.kind == TransferKind::kSpill) {
      spilled_[transfer.spill_offset] = {id, version_[id]};
      traffic_.spill += buffer.moved;
    } else if (transfer.kind == TransferKind::kFill) {
      const auto slot = spilled_.find(transfer.spill_offset);
      require(slot != spilled_.end() && slot->second == Label{id, version_[id]}, "a fill of the wrong bytes");
      traffic_.fill += buffer.moved;
    } else if (transfer.kind == TransferKind::kStore) {
      traffic_.outputs += buffer.moved;
    } else if (in_ddr_[id]) {
      traffic_.reread += buffer.moved;
    } else {
      require(version_[id] == 0, "a load of what is not in DDR");
      (buffer.origin == Origin::kInput ? traffic_.inputs : traffic_.weights) += buffer.moved;
    }
    if (transfer.kind == TransferKind::kStore || transfer.kind == TransferKind::kLoad) in_ddr_[id] = true;
  }

  void complete_due() {
    for (const Transfer& transfer : in_flight_) {
      if (transfer.wait == step_) complete(transfer);
    }
    std::erase_if(in_flight_, [&](const Transfer& transfer) { return transfer.wait == step_; });
  }

  void move(const Transfer& transfer) {
    const int id = buffer_of(transfer.stay);
    read(current_[id]);
    require(placement_.stays[current_[id]].last + 1 == step_, "a move from a stay that goes on");
    write(transfer.stay, version_[id]);
  }

  void turn_over_stays() {
    std::erase_if(live_, [&](int stay) {
      if (placement_.stays[stay].last >= step_) return false;
      current_[buffer_of(stay)] = -1;
      return true;
    });
    for (; next_stay_ < placement_.stays.size() && placement_.stays[next_stay_].first == step_; ++next_stay_) {
      require(current_[buffer_of(next_stay_)] < 0, "a buffer in two places");
      require(placement_.stays[next_stay_].address % kBlock == 0, "an address inside a block");
      current_[buffer_of(next_stay_)] = next_stay_;
      live_.push_back(next_stay_);
    }
    std::vector<char> taken(vtcm_.size());
    std::int64_t held = 0;
    for (const int stay : live_) {
      for (int block = 0; block < blocks(stay); ++block, held += kBlock) {
        require(taken.at(placement_.stays[stay].address / kBlock + block)++ == 0, "two stays on one block");
      }
    }
    peak_ = std::max(peak_, held);
  }

  void run_task() {
    for (const int id : workload_.reads[step_]) {
      read(current_[id]);
      if (workload_.buffers[id].origin == Origin::kAccumulator) write(current_[id], ++version_[id]);
    }
    for (const int id : workload_.creates[step_]) {
      require(current_[id] >= 0, "a result has no stay");
      if (workload_.buffers[id].origin == Origin::kRows) {
        read(current_[id]);
      } else {
        write(current_[id], ++version_[id]);
      }
    }
  }

  const Workload& workload_;
  const Placement& placement_;
  std::vector<Label> vtcm_;
  std::map<std::int64_t, Label> spilled_;
  std::vector<std::int64_t> version_;
  std::vector<bool> in_ddr_;
  std::vector<int> current_;
  std::vector<int> live_;
  std::vector<Transfer> in_flight_;
  Traffic traffic_;
  std::int64_t peak_ = 0;
  int step_ = 0;
  int next_stay_ = 0;
  std::size_t next_transfer_ = 0;
};

}  // namespace

Placement place(const Workload& workload, const Memory& memory, Effort effort, Placer placer) {
  using namespace placing;
  Solver solver;
  const Policy policy{.effort = effort, .methods = {.placer = placer}};
  const Residency residency = improve_residency(workload, quick_residency(workload, memory), memory, policy, solver);
  return write_placement(workload, residency, assign_addresses(workload, residency, memory, policy, solver));
}

std::string replay(const Workload& workload, const Memory& memory, const Placement& placement) {
  try {
    Replay(workload, memory, placement).run();
  } catch (const std::exception& fault) {
    return fault.what();
  }
  return {};
}

}  // namespace hexfit::testing
