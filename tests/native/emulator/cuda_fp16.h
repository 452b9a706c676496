// Stands in for CUDA's header of this name.
#pragma once

#include <cstdint>
#include <cstring>

struct __half_raw {
  uint16_t x;
};

inline __half_raw __float2half_rn(float value) {
  const _Float16 half = _Float16(value);
  __half_raw raw;
  std::memcpy(&raw, &half, sizeof raw);
  return raw;
}

inline float __half2float(__half_raw raw) {
  _Float16 half;
  std::memcpy(&half, &raw, sizeof raw);
  return half;
}
