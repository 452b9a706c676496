/* mpgcn-fast's C API: runs a plan from `mpgcn export MODEL -o model.mpgcn`.
 * Several threads may use one model at once. */
#ifndef MPGCN_MPGCN_H_
#define MPGCN_MPGCN_H_

#include <stddef.h>

#define MPGCN_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum mpgcn_status {
  MPGCN_OK = 0,
  MPGCN_BAD_PLAN = 1,    /* the file is missing, damaged, foreign or too new */
  MPGCN_BAD_INPUT = 2,   /* a null pointer, or a coordinate that is not finite */
  MPGCN_UNSUPPORTED = 3, /* this build or processor cannot do that */
  MPGCN_DEVICE = 4,      /* a CUDA call or the engine's probe failed */
  MPGCN_NON_FINITE = 5,  /* the network overflowed; the logits mean nothing */
  MPGCN_SYSTEM = 6       /* out of memory or threads */
} mpgcn_status;

typedef enum mpgcn_backend {
  MPGCN_CPU_FP32 = 0,
  MPGCN_CPU_BF16 = 1,
  MPGCN_CUDA_FP16 = 2
} mpgcn_backend;

/* All zeros means the CPU in fp32, with one thread for each core, up to 16. */
typedef struct mpgcn_options {
  mpgcn_backend backend;
  int threads; /* on the CPU */
  int gpu;     /* the CUDA device's index */
} mpgcn_options;

/* poses are [clips, frames, people, joints, channels] and objects [clips, frames, objects,
 * channels], as raw coordinates with zeros for whatever is missing. logits are [clips, classes]. */
typedef struct mpgcn_shape {
  int frames, people, joints, objects, channels, classes;
  int left_to_right; /* if 1, sort a clip's people by mean x, the empty slots last */
  int frame_height;  /* if not 0, scale x and y to a frame of this height */
} mpgcn_shape;

typedef struct mpgcn_model mpgcn_model;

/* `options` may be null. On failure *model is null. The plan's bytes are not needed afterwards. */
MPGCN_API mpgcn_status mpgcn_load(const char* path, const mpgcn_options* options,
                                  mpgcn_model** model);
MPGCN_API mpgcn_status mpgcn_load_memory(const void* plan, size_t bytes,
                                         const mpgcn_options* options, mpgcn_model** model);
MPGCN_API void mpgcn_free(mpgcn_model* model);

/* These last as long as the model. They are null for a null model or an index out of range. */
MPGCN_API const mpgcn_shape* mpgcn_get_shape(const mpgcn_model* model);
MPGCN_API const char* mpgcn_class_name(const mpgcn_model* model, int index); /* UTF-8 */
MPGCN_API const char* mpgcn_metadata(const mpgcn_model* model);              /* JSON */

/* Host memory, on any back end. `objects` may be null if the model has none. */
MPGCN_API mpgcn_status mpgcn_run(const mpgcn_model* model, size_t clips, const float* poses,
                                 const float* objects, float* logits);

/* Device memory, queued on a cudaStream_t without waiting. So bad input and overflow cannot be
 * reported: they give NaN logits, which the caller must test for. */
MPGCN_API mpgcn_status mpgcn_run_cuda(const mpgcn_model* model, size_t clips, const float* poses,
                                      const float* objects, float* logits, void* stream);

/* Why this thread's last call failed, as one line. It lasts until the thread's next call. */
MPGCN_API const char* mpgcn_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
