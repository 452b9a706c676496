#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <optional>

#include "core/engine.h"
#include "core/error.h"

namespace py = pybind11;

namespace mpgcn {

using Array = py::array_t<float, py::array::c_style>;

inline Plan parse_buffer(const py::buffer_info& bytes) {
  return parse_plan(bytes.ptr, size_t(bytes.size * bytes.itemsize));
}

inline void require_size(const char* name, const py::array& array, size_t size) {
  if (size_t(array.size()) != size) {
    fail(ErrorKind::kBadInput, name, " must hold ", size, " values, got ", array.size());
  }
}

inline Batch host_batch(const NetworkShape& shape, const Array& poses, const Array& objects) {
  const size_t clips = size_t(poses.shape(0));
  require_size("poses", poses, clips * shape.clip.pose_values());
  require_size("objects", objects, clips * shape.clip.object_values());
  return {clips, poses.data(), objects.data(), nullptr, nullptr};
}

template <class T>
T* at_address(uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

void bind_cuda(py::module_& module);
void bind_fitting(py::module_& module);
void bind_steps(py::module_& module);
void bind_training(py::module_& module);

}  // namespace mpgcn
