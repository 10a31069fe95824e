#include "rewrite/repairs/pooling.h"

#include <algorithm>
#include <string>

#include "base/ranges.h"

namespace hexfit::rewrite::restate {

std::int64_t Window::overhang() const {
  return std::max<std::int64_t>(0, (output - 1) * stride + span() - input - before);
}

std::vector<Window> windows_of(Value pooled) {
  const Dims extents = pooled->input(0)->shape.sub(kFirstSpatialAxis);
  const auto listed_or = [&](std::string_view key, int index, std::int64_t otherwise) {
    const Attributes::Ints list = pooled->attributes().ints(key);
    return index < std::ssize(list) ? list[index] : otherwise;
  };
  const std::string padding = pooled->attributes().text("auto_pad");
  std::vector<Window> windows;
  for (int i = 0; i < extents.size(); ++i) {
    Window window{extents[i], pooled->shape[kFirstSpatialAxis + i], listed_or("kernel_shape", i, extents[i]),
                  listed_or("strides", i, 1), listed_or("dilations", i, 1)};
    if (padding.starts_with("SAME")) {
      const std::int64_t total = window.overhang();
      window.before = padding == "SAME_UPPER" ? total / 2 : total - total / 2;
      window.after = total - window.before;
    } else if (padding != "VALID") {
      window.before = listed_or("pads", i, 0);
      window.after = listed_or("pads", extents.size() + i, 0);
    }
    windows.push_back(window);
  }
  return windows;
}

NewAttributes window_attributes(const std::vector<Window>& windows) {
  Places pads = mapped(windows, &Window::before);
  for (const Window& window : windows) pads.push_back(window.overhang());
  return {{"kernel_shape", mapped(windows, &Window::kernel)},
          {"strides", mapped(windows, &Window::stride)},
          {"pads", pads}};
}

}  // namespace hexfit::rewrite::restate
