# The fuzzers. Every build has `fuzz_replay`, which needs no libFuzzer; the sanitizer build has `fuzz` too.
add_library(fuzzers STATIC fuzzers.cpp onnx_mutator.cpp text_mutator.cpp)
target_link_libraries(fuzzers PUBLIC hexfit ONNX::onnx_proto protobuf::libprotobuf)

add_executable(fuzz_replay replay.cpp)
target_link_libraries(fuzz_replay PRIVATE fuzzers)

add_library(fuzz_entry OBJECT libfuzzer.cpp)
target_link_libraries(fuzz_entry PUBLIC fuzzers)

if(HEXFIT_SANITIZE)
  set_source_files_properties(onnx_mutator.cpp text_mutator.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
  add_executable(fuzz)
  target_link_libraries(fuzz PRIVATE fuzz_entry)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(fuzzers PRIVATE -O0)  # They take longer to optimise than to run.
endif()
