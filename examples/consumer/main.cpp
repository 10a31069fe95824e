// Plans the model that it is given, for 4 MiB of VTCM.
#include <hexfit/hexfit.h>

#include <iostream>

int main(int argc, char** argv) {
  const hexfit::Result result = hexfit::invoke({"plan", argc > 1 ? argv[1] : "model.onnx", "--vtcm", "4"});
  std::cout << result.text;
  if (!result.error.empty()) std::cerr << result.error << '\n';
  return static_cast<int>(result.status);
}
