#pragma once

namespace nightjar {

// Runs `loop` compiled for AVX2 where the processor has it: x86's baseline cannot swap bytes in vectors.
template <class Loop>
auto Vectorised(Loop loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    return [&]() __attribute__((target("avx2"), flatten)) {
      return loop();
    }
    ();
  }
#endif
  return loop();
}

}  // namespace nightjar
