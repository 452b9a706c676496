#include "continuous/step_engine.h"

#include <cfloat>

#include "core/finite.h"

namespace mpgcn {
namespace {

constexpr int kLongAway = 1 << 20;

template <class T>
Span<T> span_of(const std::vector<T>& values) {
  return {values.data(), values.size()};
}

}  // namespace

StepEngine::StepEngine(const Plan& plan, const CausalNetwork& network, int most_rows,
                       int most_scenes)
    : shape(plan.shape),
      stride(plan.continuous->feed.stride),
      capacity{larger(most_rows / plan.shape.clip.joints, plan.shape.clip.people), most_scenes},
      reader_(plan, network),
      term_width_(network.term_width) {
  for (const CausalBlock& block : network.scene)
    scene_reach_ += remembered_steps(block.dilation) - 1;
}

std::unique_ptr<Past> StepEngine::make_past() const {
  auto past = std::make_unique<Past>();
  past->engine_ = this;
  past->scene_.memory = make_memory(true);
  const size_t things = shape.clip.objects * shape.clip.channels, frames = scene_reach_ * stride;
  for (Past::Frame& frame : past->last_frames_) frame.objects.resize(things);
  // A start is like the end of a long gap, in which the scene's blocks have come to rest.
  const std::vector<float> no_objects(frames * things);
  std::vector<float> logits(size_t(scene_reach_) * shape.classes);
  const Chunk nobody{past.get(), int(frames),   0,      nullptr, no_objects.data(),
                     nullptr,    logits.data(), nullptr};
  run({&nobody, 1});
  return past;
}

void StepEngine::require_sound(Span<Chunk> chunks, Lists& lists) const {
  const ClipShape& clip = shape.clip;
  lists.pasts.clear();
  for (const Chunk& chunk : chunks) {
    if (chunk.past->engine_ != this) fail(ErrorKind::kBadInput, "a stream is of another model");
    if (chunk.frames < 0 || chunk.frames % stride) {
      fail(ErrorKind::kBadInput, "the frames must be a multiple of ", stride, ", got ",
           chunk.frames);
    }
    if (chunk.slots < 0 || chunk.slots > clip.people) {
      fail(ErrorKind::kBadInput, "this model takes up to ", clip.people, " people, got ",
           chunk.slots);
    }
    require_coordinates(chunk.poses,
                        size_t(chunk.frames) * chunk.slots * clip.joints * clip.channels);
    require_coordinates(chunk.objects, size_t(chunk.frames) * clip.objects * clip.channels);
    lists.pasts.push_back(chunk.past);
  }
  std::sort(lists.pasts.begin(), lists.pasts.end());
  if (std::adjacent_find(lists.pasts.begin(), lists.pasts.end()) != lists.pasts.end()) {
    fail(ErrorKind::kBadInput, "a stream is in the batch twice");
  }
}

// The two frames before a chunk are the past's.
SlotFrame StepEngine::frame_of(const Chunk& chunk, int frame) const {
  if (frame < 0) {
    const Past::Frame& kept = chunk.past->last_frames_[-1 - frame];
    return {kept.slots, kept.poses.data(), kept.objects.data(), nullptr};
  }
  const ClipShape& clip = shape.clip;
  const size_t people = size_t(frame) * chunk.slots;
  return {chunk.slots, chunk.poses + people * clip.joints * clip.channels,
          chunk.objects + size_t(frame) * clip.objects * clip.channels,
          chunk.facts + people * shape.facts};
}

void StepEngine::run(Span<Chunk> chunks) const {
  bool is_finite = true;
  const auto run_all = [&](Lists& lists) {
    require_sound(chunks, lists);
    int people = 0, scenes = 0;
    for (const Chunk& chunk : chunks) {
      for (int step = 0; step < chunk.frames / stride; ++step) {
        const SlotFrame frame = frame_of(chunk, (step + 1) * stride - 1);
        int present = 0;
        for (int slot = 0; slot < chunk.slots; ++slot) present += reader_.is_present(frame, slot);
        if (people + present > capacity.people || scenes == capacity.scenes) {
          is_finite &= run_pieces(lists);
          people = scenes = 0;
        }
        if (lists.pieces.empty() || lists.pieces.back().chunk != &chunk) {
          lists.pieces.push_back({&chunk, step, 0});
        }
        ++lists.pieces.back().steps, ++scenes, people += present;
      }
    }
    if (scenes) is_finite &= run_pieces(lists);
    for (const Chunk& chunk : chunks) keep_last_frames(chunk);
  };
  lists_.with([] { return std::make_unique<Lists>(); }, run_all);
  if (!is_finite) {
    fail(ErrorKind::kNonFinite, "the network overflowed; run it on the CPU in fp32");
  }
}

void StepEngine::list_entries(const Piece& piece, Lists& lists) const {
  const Chunk& chunk = *piece.chunk;
  Past& past = *chunk.past;
  const int first_row = int(lists.scenes.size());
  const auto entry = [&](Past::Track& track, int step) {
    const int64_t now = past.step_ + step, skipped = now - 1 - track.last_step;
    track.last_step = now;
    return Entry{track.memory.get(), now, int(smaller<int64_t>(skipped, kLongAway)),
                 first_row + step};
  };
  for (int step = 0; step < piece.steps; ++step) lists.scenes.push_back(entry(past.scene_, step));
  lists.scene_starts.push_back(int(lists.scenes.size()));

  const size_t first_cell = lists.entry_of.size();
  lists.entry_of.resize(first_cell + size_t(piece.steps) * chunk.slots, -1);
  int32_t* const entry_of = lists.entry_of.data() + first_cell;
  for (int slot = 0; slot < chunk.slots; ++slot) {
    Past::Track& track = past.people_[slot];
    for (int step = 0; step < piece.steps; ++step) {
      const SlotFrame frame = frame_of(chunk, (piece.first_step + step + 1) * stride - 1);
      if (!reader_.is_present(frame, slot)) continue;
      if (!track.memory) track.memory = make_memory(false);
      entry_of[step * chunk.slots + slot] = int(lists.people.size());
      lists.people.push_back(entry(track, step));
    }
    if (int(lists.people.size()) > lists.person_starts.back()) {
      lists.person_starts.push_back(int(lists.people.size()));
    }
  }
  read_terms(piece, entry_of, lists);
}

void StepEngine::read_terms(const Piece& piece, const int32_t* entry_of, Lists& lists) const {
  const Chunk& chunk = *piece.chunk;
  const size_t each = size_t(shape.clip.joints) * term_width_;
  lists.terms.resize(larger(lists.terms.size(), lists.people.size() * each));
  for (int step = 0; step < piece.steps; ++step, entry_of += chunk.slots) {
    float* out[kMaxPeople];
    for (int slot = 0; slot < chunk.slots; ++slot) {
      if (entry_of[slot] < 0) continue;
      out[slot] = lists.terms.data() + entry_of[slot] * each;
      lists.members.push_back(entry_of[slot]);
    }
    lists.member_starts.push_back(int(lists.members.size()));
    const int last = (piece.first_step + step + 1) * stride - 1;
    const SlotFrame frames[] = {frame_of(chunk, last), frame_of(chunk, last - 1),
                                frame_of(chunk, last - 2)};
    reader_.read(frames, chunk.past->step_++, chunk.past->sizes_, out, lists.scratch);
  }
}

bool StepEngine::run_pieces(Lists& lists) const {
  lists.people.clear(), lists.scenes.clear(), lists.members.clear(), lists.entry_of.clear();
  for (auto* starts : {&lists.person_starts, &lists.scene_starts, &lists.member_starts})
    starts->assign(1, 0);
  for (const Piece& piece : lists.pieces) list_entries(piece, lists);
  const size_t classes = shape.classes, person_classes = shape.person_classes;
  lists.logits.resize(lists.scenes.size() * classes);
  lists.person_logits.resize(lists.people.size() * person_classes);
  compute({{span_of(lists.people), span_of(lists.person_starts)},
           {span_of(lists.scenes), span_of(lists.scene_starts)},
           lists.terms.data(),
           span_of(lists.member_starts),
           span_of(lists.members),
           lists.logits.data(),
           lists.person_logits.data()});

  const float* logits = lists.logits.data();
  const int32_t* entry_of = lists.entry_of.data();
  for (const auto& [chunk, first_step, steps] : lists.pieces) {
    std::copy_n(logits, steps * classes, chunk->logits + first_step * classes);
    const size_t cells = size_t(steps) * chunk->slots,
                 first_cell = size_t(first_step) * chunk->slots;
    for (size_t cell = 0; chunk->person_logits && cell < cells; ++cell) {
      float* const out = chunk->person_logits + (first_cell + cell) * person_classes;
      std::fill_n(out, person_classes, 0.f);
      if (entry_of[cell] < 0) continue;
      std::copy_n(lists.person_logits.data() + entry_of[cell] * person_classes, person_classes,
                  out);
    }
    logits += steps * classes, entry_of += cells;
  }
  lists.pieces.clear();
  return all_within(lists.logits.data(), lists.logits.size(), FLT_MAX);
}

void StepEngine::keep_last_frames(const Chunk& chunk) const {
  const ClipShape& clip = shape.clip;
  auto& [latest, older] = chunk.past->last_frames_;
  for (int number = larger(chunk.frames - 2, 0); number < chunk.frames; ++number) {
    const SlotFrame frame = frame_of(chunk, number);
    std::swap(latest, older);
    latest.slots = frame.slots;
    latest.poses.assign(frame.poses, frame.poses + frame.slots * clip.joints * clip.channels);
    latest.objects.assign(frame.objects, frame.objects + clip.objects * clip.channels);
  }
}

}  // namespace mpgcn
