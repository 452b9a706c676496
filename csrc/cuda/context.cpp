#include "cuda/context.h"

namespace mpgcn::cuda {
namespace {

float* floats_in(const Memory& memory) { return reinterpret_cast<float*>(memory.get()); }

// Adds launches to a graph as a chain. Unlike capture, this cannot be upset by other threads.
struct GraphBuilder final : LaunchVisitor {
  cudaGraph_t graph = nullptr;
  cudaGraphNode_t last = nullptr;

  void visit(const Launch& launch, const Output&) override {
    void* arguments[] = {const_cast<void*>(launch.params)};
    cudaKernelNodeParams node{};
    node.func = const_cast<void*>(launch.kernel);
    node.gridDim = launch.grid;
    node.blockDim = dim3(launch.threads);
    node.sharedMemBytes = launch.shared_bytes;
    node.kernelParams = arguments;
    const cudaGraphNode_t before = last;
    const size_t waits = before && !launch.overlaps;
    MPGCN_CHECK(cudaGraphAddKernelNode(&last, graph, waits ? &before : nullptr, waits, &node));
    if (launch.overlaps) add_overlapping_edge(graph, before, last);
  }
};

}  // namespace

void Context::reserve(size_t clips, bool with_features) {
  if (clips <= clips_ && (features_ || !with_features)) return;
  MPGCN_CHECK(cudaEventSynchronize(last_use_.get()));
  graphs_.clear();
  for (Memory* memory : {&poses_, &objects_, &logits_, &features_, &workspace_}) memory->reset();
  clips_ = larger(clips, clips_);
  const NetworkShape& shape = network_.shape;
  const auto for_clips = [&](size_t values) { return allocate(clips_ * values * sizeof(float)); };
  poses_ = for_clips(shape.clip.pose_values());
  objects_ = for_clips(shape.clip.object_values());
  logits_ = for_clips(shape.classes);
  if (with_features) features_ = for_clips(shape.feature_values());
  workspace_ = allocate(network_.workspace_bytes(clips_));
}

Batch Context::stage(const Batch& batch, cudaStream_t stream) {
  const ClipShape& clip = network_.shape.clip;
  reserve(batch.clips, batch.features);
  if (network_.wants_tuning(batch.clips)) {
    MPGCN_CHECK(cudaEventSynchronize(last_use_.get()));
    network_.tune(batch.clips, workspace(), own_stream());
  }
  // The last caller may have used another stream, and not waited.
  MPGCN_CHECK(cudaStreamWaitEvent(stream, last_use_.get(), 0));
  copy(floats_in(poses_), batch.poses, batch.clips * clip.pose_values(), stream);
  copy(floats_in(objects_), batch.objects, batch.clips * clip.object_values(), stream);
  return {batch.clips, floats_in(poses_), floats_in(objects_), floats_in(logits_),
          batch.features ? floats_in(features_) : nullptr};
}

GraphExec Context::build_graph(const Batch& staged) const {
  GraphBuilder builder;
  MPGCN_CHECK(cudaGraphCreate(&builder.graph, 0));
  const Graph graph(builder.graph);
  network_.for_each_launch(staged, workspace(), builder);
  cudaGraphExec_t executable;
  MPGCN_CHECK(cudaGraphInstantiateWithFlags(&executable, graph.get(), 0));
  return GraphExec(executable);
}

void Context::enqueue(const Batch& batch, cudaStream_t stream) {
  const NetworkShape& shape = network_.shape;
  const Batch staged = stage(batch, stream);
  GraphExec& graph = graphs_[{batch.clips, batch.features}];
  if (!graph) graph = build_graph(staged);
  MPGCN_CHECK(cudaGraphLaunch(graph.get(), stream));
  copy(batch.logits, staged.logits, batch.clips * shape.classes, stream);
  if (batch.features)
    copy(batch.features, staged.features, batch.clips * shape.feature_values(), stream);
  MPGCN_CHECK(cudaEventRecord(last_use_.get(), stream));
}

}  // namespace mpgcn::cuda
